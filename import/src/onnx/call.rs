//! One node's operands and attributes, as its operator's definition reads them.

use super::proto::{Attribute, Node, text};
use super::tensor::{self, Files};
use crate::net::{Draft, Format, Op, Symbols, Term};
use actlow_ir::{DType, Dim, Error, Type};
use std::cell::{Cell, RefCell};

/// A tensor, and how the model stores it: a net holds narrow integers in a wider type.
#[derive(Clone, Copy)]
pub(super) struct Operand<'d> {
    pub term: Term<'d>,
    pub format: Format,
}

/// A node that is being read. What its definition does not ask for makes it unsupported, so that
/// an attribute or an operand of a later opset is never passed over in silence.
pub(super) struct Call<'a, 'd> {
    pub draft: &'d Draft,
    pub node: &'a Node,
    pub opset: i64,
    pub files: &'a Files,
    pub operands: Vec<Option<Operand<'d>>>,
    /// The format of the results that it can hold, where that is not the first operand's.
    pub format: Cell<Option<Format>>,
    /// Whether an error says that the node is beyond actlow, and not that it is malformed.
    pub is_unsupported: Cell<bool>,
    asked: RefCell<(Vec<bool>, Vec<&'static str>)>,
}

impl<'a, 'd> Call<'a, 'd> {
    pub fn new(
        draft: &'d Draft,
        node: &'a Node,
        opset: i64,
        files: &'a Files,
        operands: Vec<Option<Operand<'d>>>,
    ) -> Self {
        let asked = RefCell::new((vec![false; operands.len()], Vec::new()));
        Self {
            draft,
            node,
            opset,
            files,
            operands,
            format: Cell::new(None),
            is_unsupported: Cell::new(false),
            asked,
        }
    }

    /// Says that actlow does not read `what`.
    pub fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        self.is_unsupported.set(true);
        Error::new(format!("actlow does not read {what}"))
    }

    /// Fails if the node has more than its definition read, or made `results` for.
    pub fn finish(&self, results: usize) -> Result<(), Error> {
        let (operands, attributes) = &*self.asked.borrow();
        let mut names = self
            .node
            .attribute
            .iter()
            .map(|attribute| text(&attribute.name));
        if let Some(name) = names.find(|name| !attributes.contains(name)) {
            return Err(self.unsupported(format!("its attribute `{name}`")));
        }
        if let Some(number) =
            (0..operands.len()).find(|&number| self.operands[number].is_some() && !operands[number])
        {
            return Err(self.unsupported(format!("its operand `{}`", self.node.input[number])));
        }
        match self
            .node
            .output
            .iter()
            .skip(results)
            .find(|name| !name.is_empty())
        {
            Some(name) => Err(self.unsupported(format!("its output `{name}`"))),
            None => Ok(()),
        }
    }

    pub fn operand(&self, number: usize) -> Option<Operand<'d>> {
        *self.asked.borrow_mut().0.get_mut(number)? = true;
        self.operands[number]
    }

    pub fn optional(&self, number: usize) -> Option<Term<'d>> {
        self.operand(number).map(|operand| operand.term)
    }

    pub fn input(&self, number: usize) -> Result<Term<'d>, Error> {
        self.optional(number)
            .ok_or_else(|| Error::new(format!("it lacks operand {}", number + 1)))
    }

    /// The first `N` operands.
    pub fn inputs<const N: usize>(&self) -> Result<[Term<'d>; N], Error> {
        let mut terms = [self.input(0)?; N];
        for (number, term) in terms.iter_mut().enumerate() {
            *term = self.input(number)?;
        }
        Ok(terms)
    }

    /// The first operand, and all the others.
    pub fn variadic(&self) -> Result<(Term<'d>, Vec<Term<'d>>), Error> {
        let rest: Result<_, _> = (1..self.operands.len())
            .map(|number| self.input(number))
            .collect();
        Ok((self.input(0)?, rest?))
    }

    pub fn attribute(&self, name: &'static str) -> Option<&'a Attribute> {
        self.asked.borrow_mut().1.push(name);
        self.node
            .attribute
            .iter()
            .find(|attribute| text(&attribute.name) == name)
    }

    /// Accepts attributes that do not change the result.
    pub fn ignore(&self, names: &[&'static str]) {
        self.asked.borrow_mut().1.extend(names);
    }

    pub fn int(&self, name: &'static str) -> Option<i64> {
        self.attribute(name)
            .map(|attribute| attribute.i.unwrap_or(0))
    }

    /// An attribute that must be there, and be a count of something.
    pub fn count(&self, name: &'static str) -> Result<i64, Error> {
        let count = self.int(name).filter(|count| (1..1 << 31).contains(count));
        count.ok_or_else(|| Error::new(format!("it needs a positive `{name}`")))
    }

    pub fn flag(&self, name: &'static str) -> bool {
        self.int(name).is_some_and(|value| value != 0)
    }

    /// Accepts an attribute at its default alone.
    pub fn only(&self, name: &'static str, default: i64) -> Result<(), Error> {
        match self.int(name) {
            Some(other) if other != default => Err(self.unsupported(format!("`{name}` = {other}"))),
            _ => Ok(()),
        }
    }

    pub fn float(&self, name: &'static str, default: f32) -> f64 {
        self.attribute(name)
            .map_or(default, |attribute| attribute.f.unwrap_or(0.0))
            .into()
    }

    pub fn ints(&self, name: &'static str) -> Option<&'a [i64]> {
        self.attribute(name).map(|attribute| &attribute.ints[..])
    }

    pub fn text(&self, name: &'static str, default: &str) -> String {
        let bytes = self
            .attribute(name)
            .map(|attribute| attribute.s.clone().unwrap_or_default());
        bytes.map_or(default.into(), |bytes| {
            String::from_utf8_lossy(&bytes).into()
        })
    }

    /// The type that an attribute names by its number.
    pub fn named_format(&self, name: &'static str) -> Result<Option<Format>, Error> {
        let known = |number: i64| {
            tensor::format(number as i32)
                .ok_or_else(|| self.unsupported(format!("the element type {number}")))
        };
        self.int(name)
            .filter(|&number| number != 0)
            .map(known)
            .transpose()
    }

    pub fn tensor(&self, name: &'static str) -> Result<Option<Term<'d>>, Error> {
        let Some(tensor) = self
            .attribute(name)
            .and_then(|attribute| attribute.t.as_ref())
        else {
            return Ok(None);
        };
        let (array, format) = tensor
            .array(self.files)?
            .zip(tensor.format())
            .ok_or_else(|| self.unsupported("the type of its elements"))?;
        self.format.set(Some(format));
        Ok(Some(self.draft.constant(array, format.dtype())))
    }

    /// Keeps in the net an operand that only decides a size or a position, so that the arithmetic
    /// behind it is judged too.
    pub fn heed(&self, term: Term<'d>) {
        if !term.look(|node| node.is_known || matches!(node.op, Op::Sizes(_))) {
            let nothing = Type::scalar(DType::Bool);
            self.draft.append(Op::Unknown, &[term], nothing);
        }
    }

    /// A list that is an operand, or an attribute in early opsets. The data decides each `None`.
    pub fn elements(
        &self,
        number: usize,
        attribute: &'static str,
    ) -> Result<Option<Vec<Option<Dim>>>, Error> {
        let listed = self
            .ints(attribute)
            .map(|ints| ints.iter().map(|&int| Some(Dim::fixed(int))).collect());
        match self.optional(number).inspect(|&term| self.heed(term)) {
            Some(term) => term
                .elements()?
                .ok_or_else(|| self.unsupported("a list whose length depends on the data"))
                .map(Some),
            None => Ok(listed),
        }
    }

    /// Such a list, of constants.
    pub fn wholes(
        &self,
        number: usize,
        attribute: &'static str,
    ) -> Result<Option<Vec<i64>>, Error> {
        let whole = |element: Option<Dim>| {
            element
                .and_then(|dim| dim.as_whole())
                .ok_or_else(|| self.unsupported(format!("{attribute} that depend on the data")))
        };
        self.elements(number, attribute)?
            .map(|elements| elements.into_iter().map(whole).collect())
            .transpose()
    }

    /// Such a list, of sizes. A constant may be negative.
    pub fn sizes(&self, number: usize, attribute: &'static str) -> Result<Vec<Dim>, Error> {
        let elements = self
            .elements(number, attribute)?
            .ok_or_else(|| Error::new(format!("it lacks its {attribute}")))?;
        let is_size =
            |dim: &Dim| dim.as_whole().is_some() || self.draft.symbols().range(dim).lo >= 0.0;
        let size = |(position, element): (usize, Option<Dim>)| {
            let recipe = || format!("{}[{position}]", self.node.input[number]);
            element
                .filter(is_size)
                .unwrap_or_else(|| self.draft.symbols().derive(recipe(), Symbols::OPEN))
        };
        Ok(elements.into_iter().enumerate().map(size).collect())
    }

    /// A size that depends on the data, one for each `number` in this node.
    pub fn open_size(&self, number: usize) -> Dim {
        let recipe = format!("size {number} of site {:?}", self.draft.site.get());
        self.draft.symbols().derive(recipe, Symbols::OPEN)
    }

    pub fn scalar(&self, value: f64, dtype: DType) -> Term<'d> {
        self.draft.scalar(value, dtype)
    }
}
