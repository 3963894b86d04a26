//! Lines of MLIR, and the names and types of the values in them.

use crate::mlir::tree::ValueType;
use actlow_ir::{DType, Dim, Error, Type};
use half::{bf16, f16};
use rustc_hash::{FxHashMap, FxHashSet};

/// An SSA value.
#[derive(Clone)]
pub(crate) struct Handle {
    pub name: String,
    pub ty: ValueType,
}

impl Handle {
    pub fn new(name: String, ty: ValueType) -> Self {
        Self { name, ty }
    }

    /// The names, and the types, with commas between.
    pub fn lists(handles: &[Self]) -> (String, String) {
        let names = handles.iter().map(|it| &it.name);
        (commas(names), commas(handles.iter().map(|it| &it.ty)))
    }
}

pub(super) fn commas(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// Makes names that no other value has.
pub(crate) struct Names {
    stem: &'static str,
    next: usize,
    taken: FxHashSet<String>,
}

impl Names {
    pub fn new<'t>(stem: &'static str, taken: impl IntoIterator<Item = &'t str>) -> Self {
        let taken = taken.into_iter().map(Into::into).collect();
        Self {
            stem,
            next: 0,
            taken,
        }
    }

    pub fn fresh(&mut self) -> String {
        loop {
            let name = format!("%{}{}", self.stem, self.next);
            self.next += 1;
            if !self.taken.contains(&name) {
                return name;
            }
        }
    }

    /// `wish`, if that is a legal name and is free.
    pub fn like(&mut self, wish: &str) -> String {
        let is_legal = wish.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
            && wish
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '_');
        let name = format!("%{wish}");
        match is_legal && self.taken.insert(name.clone()) {
            true => name,
            false => self.fresh(),
        }
    }
}

pub(crate) struct Sheet<'n> {
    pub text: String,
    /// The values from whose shapes a size can be had.
    pub measures: Vec<(Handle, Vec<Dim>)>,
    names: &'n mut Names,
    indent: String,
    /// What follows each op: its location, or nothing.
    suffix: &'n str,
    /// The values made by [`Sheet::shared`], by their text.
    known: FxHashMap<String, Handle>,
}

impl<'n> Sheet<'n> {
    pub fn new(names: &'n mut Names, indent: &str, suffix: &'n str) -> Self {
        Self {
            text: String::new(),
            measures: Vec::new(),
            names,
            indent: indent.into(),
            suffix,
            known: FxHashMap::default(),
        }
    }

    /// Ends an op.
    pub fn line(&mut self, text: &str) {
        self.text += &format!("{}{text}{}\n", self.indent, self.suffix);
    }

    /// Adds an op with one result.
    pub fn value(&mut self, text: &str, ty: ValueType) -> Handle {
        let name = self.names.fresh();
        self.line(&format!("{name} = {text}"));
        Handle { name, ty }
    }

    /// The same, unless an equal op is in scope.
    pub fn shared(&mut self, text: &str, ty: ValueType) -> Handle {
        let known = self.known.get(text).cloned();
        let handle = known.unwrap_or_else(|| self.value(text, ty));
        self.known.insert(text.into(), handle.clone());
        handle
    }

    /// Adds an op in generic form.
    pub fn generic(
        &mut self,
        op: &str,
        args: &[Handle],
        properties: &str,
        ty: ValueType,
    ) -> Handle {
        let (names, types) = Handle::lists(args);
        let properties = match properties {
            "" => String::new(),
            _ => format!(" <{{{properties}}}>"),
        };
        self.shared(
            &format!("\"{op}\"({names}){properties} : ({types}) -> {ty}"),
            ty,
        )
    }

    /// Adds an op whose region, between `head` and `tail`, has arguments of these types.
    pub fn with_region(
        &mut self,
        [head, tail]: [&str; 2],
        arguments: Vec<ValueType>,
        ty: ValueType,
        body: impl FnOnce(&mut Self, &[Handle]) -> Result<(), Error>,
    ) -> Result<Handle, Error> {
        let name = self.names.fresh();
        let arguments = arguments
            .into_iter()
            .map(|ty| Handle::new(self.names.fresh(), ty));
        let arguments: Vec<_> = arguments.collect();
        let listed = commas(arguments.iter().map(|it| format!("{}: {}", it.name, it.ty)));
        let indent = self.indent.clone();
        self.text += &format!("{indent}{name} = {head}\n{indent}^bb0({listed}):\n");
        let outer = std::mem::take(&mut self.known);
        self.indent += "  ";
        body(self, &arguments)?;
        (self.indent, self.known) = (indent, outer);
        self.line(tail);
        Ok(Handle { name, ty })
    }

    /// A tensor in another type, by way of a dialect's own `cast` of elements.
    pub fn recast(&mut self, cast: &str, x: &Handle, to: &ValueType) -> Result<Handle, Error> {
        if x.ty.shape.is_none() || to.shape.is_none() {
            return Err(Error::new(format!("`{cast}` takes no scalar")));
        }
        let mut x = x.clone();
        let halfway = ValueType::tensor(&to.element, x.ty.sizes().into());
        for (op, ty) in [(cast, halfway), ("tensor.cast", to.clone())] {
            if x.ty != ty {
                x = self.generic(op, &[x], "", ty);
            }
        }
        Ok(x)
    }

    /// A value, and the axis of it that has this size.
    pub fn measure(&self, size: &Dim) -> Result<(Handle, usize), Error> {
        let axis = |(handle, shape): &(Handle, Vec<Dim>)| {
            Some((handle.clone(), shape.iter().position(|own| own == size)?))
        };
        let found = self.measures.iter().find_map(axis);
        found.ok_or_else(|| Error::new(format!("no input gives the size of `{size}`")))
    }
}

pub(super) fn element(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "i1",
        other => other.name(),
    }
}

pub(super) fn shaped(element: &str, shape: &[Dim]) -> ValueType {
    ValueType::tensor(element, shape.iter().map(Dim::as_whole).collect())
}

pub(super) fn tensor_type(ty: &Type) -> ValueType {
    shaped(element(ty.dtype), &ty.shape)
}

/// A value of `dtype`, as MLIR reads it.
pub(super) fn literal(x: f64, dtype: DType) -> String {
    // MLIR reads an `f64` and rounds that.
    let reads_back = |short: &String| short.parse().map(|read| dtype.round(read)) == Ok(x);
    let decimal = match dtype {
        DType::Bool => return (x != 0.0).to_string(),
        _ if dtype.is_int() => return (x as i64).to_string(),
        DType::F16 if x.is_infinite() => return format!("{:#06X}", f16::from_f64(x).to_bits()),
        DType::Bf16 if x.is_infinite() => return format!("{:#06X}", bf16::from_f64(x).to_bits()),
        DType::F32 if x.is_infinite() => return format!("{:#010X}", (x as f32).to_bits()),
        _ if x.is_infinite() => return format!("{:#018X}", x.to_bits()),
        _ if x.abs() >= 1e7 => Some(format!("{:e}", x as f32))
            .filter(reads_back)
            .unwrap_or_else(|| format!("{x:e}")),
        _ => Some(format!("{:?}", x as f32))
            .filter(reads_back)
            .unwrap_or_else(|| format!("{x:?}")),
    };
    match decimal.contains('.') {
        true => decimal,
        false => decimal.replace('e', ".0e"),
    }
}

/// `array<i64: 1, 2>`
pub(super) fn array(element: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    match commas(items) {
        none if none.is_empty() => format!("array<{element}>"),
        listed => format!("array<{element}: {listed}>"),
    }
}
