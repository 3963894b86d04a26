//! A module as plain data, and where each op and value is in its text.

use super::text::Text;
use actlow_ir::{DType, Interval, Origin, Tensor, Type};
use std::ops::{Index, Range};
use std::sync::Arc;

/// An op's position in the order of the text. It is the `id` of an [`Origin`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct OpId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ValueId(pub usize);

#[derive(Debug)]
pub(super) struct Tree {
    pub text: Text,
    pub ops: Vec<Operation>,
    pub slots: Vec<Slot>,
}

#[derive(Debug)]
pub(super) struct Operation {
    pub name: String,
    pub operands: Vec<ValueId>,
    pub results: Vec<ValueId>,
    /// As MLIR prints them.
    pub attributes: Vec<(&'static str, String)>,
    /// Its `value`, which is a scalar if one number fills it, or why that cannot be read.
    pub constant: Option<Result<Arc<Tensor>, &'static str>>,
    /// Those of all its regions.
    pub blocks: Vec<Block>,
    /// The token of its name.
    pub token: usize,
    pub parent: Option<OpId>,
    pub next: Option<OpId>,
}

#[derive(Debug)]
pub(super) struct Block {
    pub arguments: Vec<ValueId>,
    pub ops: Vec<OpId>,
}

/// What is known of an SSA value.
#[derive(Debug)]
pub(super) struct Slot {
    pub ty: ValueType,
    /// An argument's own token, or that of a result's op.
    pub token: Option<usize>,
    /// An argument's range, as MLIR prints it.
    pub promise: Option<String>,
}

impl Operation {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        let found = self.attributes.iter().find(|(own, _)| *own == name);
        found.map(|(_, text)| text.as_str())
    }

    /// The name of a symbol that an attribute holds or refers to.
    pub fn symbol(&self, attribute: &str) -> Option<&str> {
        self.attribute(attribute).map(symbol)
    }

    /// A function that has a body.
    pub fn is_function(&self) -> bool {
        matches!(&*self.name, "func.func" | "util.func") && !self.blocks.is_empty()
    }

    /// The function that it stands for, if it is a call.
    pub fn callee(&self) -> Option<&str> {
        match &*self.name {
            "func.call" | "util.call" => self.symbol("callee"),
            "stablehlo.composite" => self.symbol("decomposition"),
            _ => None,
        }
    }

    pub fn dialect(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }
}

/// `@"name"` as `name`.
pub(super) fn symbol(text: &str) -> &str {
    text.trim_start_matches('@').trim_matches('"')
}

impl Tree {
    pub fn ids(&self) -> impl Iterator<Item = OpId> {
        (0..self.ops.len()).map(OpId)
    }

    pub fn origin(&self, op: OpId) -> Origin {
        let mut origin = Origin::from(self.text.span(self[op].token));
        origin.id = Some(op.0 as u64);
        origin
    }

    /// The function that a call names, if its body is in the same module.
    pub fn called_by(&self, call: OpId) -> Option<OpId> {
        let name = self[call].callee()?;
        let mut around = self.ancestors(call);
        let module = around.find(|&op| self[op].name == "builtin.module")?;
        let mut members = self[module].blocks.first()?.ops.iter().copied();
        members.find(|&op| self[op].is_function() && self[op].symbol("sym_name") == Some(name))
    }

    /// An op, and then those around it.
    pub fn ancestors(&self, op: OpId) -> impl Iterator<Item = OpId> {
        std::iter::successors(Some(op), |&op| self[op].parent)
    }

    /// An op, and then those inside it.
    pub fn descendants(&self, op: OpId) -> impl Iterator<Item = &Operation> {
        let inside = move |inner: &&Operation| inner.parent >= Some(op);
        let rest = self.ops[op.0 + 1..].iter().take_while(inside);
        [&self[op]].into_iter().chain(rest)
    }

    /// The name of a block's argument, such as `%x`.
    pub fn argument_name(&self, value: ValueId) -> Option<&str> {
        Some(self.text.word(self[value].token?)).filter(|word| word.starts_with('%'))
    }

    /// The name of a result of `op`, or of an argument of its block.
    pub fn name(&self, op: OpId, value: ValueId) -> Option<String> {
        match self[op].results.iter().position(|&it| it == value) {
            Some(number) => self.head(op).1.into_iter().nth(number),
            None => self.argument_name(value).map(Into::into),
        }
    }

    /// The first token of an op, and the names of its results, in which `%a#0` is `%a`.
    pub fn head(&self, op: OpId) -> (usize, Vec<String>) {
        let (text, mut first, mut names) = (&self.text, self[op].token, Vec::new());
        let mut separator = "=";
        while text.before(first, 1) == separator {
            let count = text.before(first, 2).parse::<usize>().ok();
            first = first.saturating_sub(if count.is_some() { 4 } else { 2 });
            let name = text.word(first);
            let later = (1..count.unwrap_or(1)).rev();
            names.extend(later.map(|number| format!("{name}#{number}")));
            names.push(name.into());
            separator = ",";
        }
        names.reverse();
        (first, names)
    }

    /// The tokens of an op, and of the `loc(...)` with which they end.
    pub fn extent(&self, op: OpId) -> (Range<usize>, Option<Range<usize>>) {
        let text = &self.text;
        let limit = self[op].next.map_or(text.len(), |next| self.head(next).0);
        let (mut end, mut location) = (self[op].token, None);
        while end < limit && !matches!(text.word(end), "}" | "{-#") && !text.defines_alias(end) {
            if text.starts_location(end) {
                location = Some(end..text.after_group(end + 1));
            }
            end = text.after_group(end);
        }
        (self.head(op).0..end, location.filter(|it| it.end == end))
    }
}

impl Index<OpId> for Tree {
    type Output = Operation;

    fn index(&self, op: OpId) -> &Operation {
        &self.ops[op.0]
    }
}

impl Index<ValueId> for Tree {
    type Output = Slot;

    fn index(&self, value: ValueId) -> &Slot {
        &self.slots[value.0]
    }
}

/// A scalar or a ranked tensor. Any other type is a scalar of which no [`DType`] is known.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ValueType {
    pub element: String,
    /// A tensor's sizes, with `None` for `?`.
    pub shape: Option<Vec<Option<i64>>>,
}

impl ValueType {
    pub fn parse(text: String) -> Self {
        let inside = |prefix| text.strip_prefix(prefix)?.strip_suffix('>');
        if let Some(rank) = inside("!tosa.shape<").and_then(|rank| rank.parse().ok()) {
            return Self::tensor("index", vec![Some(rank)]);
        }
        let (mut shape, Some(mut rest)) = (Vec::new(), inside("tensor<")) else {
            return Self::scalar(&text);
        };
        let is_size = |(size, _): &(&str, &str)| *size == "?" || size.parse::<i64>().is_ok();
        while let Some((size, after)) = rest.split_once('x').filter(is_size) {
            shape.push(size.parse().ok());
            rest = after;
        }
        match shape.len() {
            0..=Type::MAX_RANK => Self::tensor(rest, shape),
            _ => Self::scalar(&text),
        }
    }

    pub fn scalar(element: &str) -> Self {
        let element = element.into();
        Self {
            element,
            shape: None,
        }
    }

    pub fn tensor(element: &str, shape: Vec<Option<i64>>) -> Self {
        let shape = Some(shape);
        Self {
            shape,
            ..Self::scalar(element)
        }
    }

    pub fn sizes(&self) -> &[Option<i64>] {
        self.shape.as_deref().unwrap_or_default()
    }

    /// The type that holds its elements in a graph. No target has `f64`.
    pub fn dtype(&self) -> Option<DType> {
        Some(match &*self.element {
            "f32" | "f64" => DType::F32,
            "f16" => DType::F16,
            "bf16" => DType::Bf16,
            "i1" => DType::Bool,
            "i32" | "si32" => DType::I32,
            "i64" | "si64" | "index" => DType::I64,
            _ => self.narrow_range().map(|_| DType::I32)?,
        })
    }

    /// The values of an integer of 8 or 16 bits, which may be moved and widened, but not computed.
    pub fn narrow_range(&self) -> Option<Interval> {
        Some(match &*self.element {
            "i8" | "si8" => Interval::new(-128.0, 127.0),
            "ui8" => Interval::new(0.0, 255.0),
            "i16" | "si16" => Interval::new(-32768.0, 32767.0),
            "ui16" => Interval::new(0.0, 65535.0),
            _ => return None,
        })
    }
}

impl std::fmt::Display for ValueType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Some(shape) = &self.shape else {
            return f.write_str(&self.element);
        };
        let size = |size: &Option<i64>| size.map_or("?x".into(), |size| format!("{size}x"));
        let sizes: String = shape.iter().map(size).collect();
        write!(f, "tensor<{sizes}{}>", self.element)
    }
}

/// The width of a scalar type in bits.
pub(super) fn bits(element: &str) -> usize {
    let width = element.trim_start_matches(char::is_alphabetic);
    width.parse().unwrap_or(64)
}
