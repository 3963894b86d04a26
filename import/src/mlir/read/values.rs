//! The values that no op computes: arguments, constants, and what stands for the unknown.

use super::layout::{Term, listed};
use super::sizes::shape_of;
use super::{Read, Reader, Stop, malformed, unread};
use crate::mlir::constant::numbers;
use crate::mlir::parse::RANGE;
use crate::mlir::tree::{Block, OpId, Operation, ValueId, ValueType};
use actlow_ir::{Builder, DType, Dim, Error, Number, Origin, Tensor, Type, Value};
use std::sync::Arc;

/// A constant with more elements than this becomes an input, with their range as its promise.
const MAX_LISTED: usize = 64;

impl<'a, 'b> Reader<'a, 'b> {
    /// Declares each argument whose type is read, and counts them.
    pub(super) fn declare_arguments(&mut self, function: OpId, entry: &Block) -> Read<usize> {
        for (position, &value) in entry.arguments.iter().enumerate() {
            // Printers number the arguments across a whole module, so only a chosen name is kept.
            let own = self.tree.argument_name(value).map(|name| &name[1..]);
            let own = own.filter(|name| name.trim_start_matches("arg").parse::<u64>().is_err());
            let name = own.map_or_else(|| format!("arg{position}"), Into::into);
            let token = self.tree[value].token.unwrap_or(self.tree[function].token);
            self.builder.at(self.tree.text.span(token));
            if let Some(term) = self.input(&name, value) {
                self.promise(&name, value);
                self.bind(function, value, term, 0);
            }
        }
        self.builder.at(Origin::default());
        self.builder.status().map_err(Stop::Fatal)?;
        Ok(self.builder.inspect(|graph| graph.inputs().len()))
    }

    fn promise(&self, name: &str, argument: ValueId) {
        let Some(text) = &self.tree[argument].promise else {
            return;
        };
        let bounds = text
            .strip_prefix("array<f64:")
            .and_then(|it| it.strip_suffix('>'));
        match bounds.and_then(|it| numbers(it, "f64")).as_deref() {
            Some(&[lo, hi]) => self.builder.promise(name, lo, hi),
            _ => {
                let error = Error::new(format!("the `{RANGE}` of `{name}` is not two numbers"));
                let help = format!("write it as `{RANGE} = array<f64: -1.0, 1.0>`");
                self.builder.fail(error.with_help(help));
            }
        }
    }

    /// Any finite value for each result of an op that is not read.
    pub(super) fn stand_ins(&mut self, op: OpId) -> Vec<Option<Term<'b>>> {
        let results = self.tree[op].results.iter();
        let stand_in = |&value| self.input(&self.fresh_name("unknown"), value);
        results.map(stand_in).collect()
    }

    fn fresh_name(&self, stem: &str) -> String {
        self.builder.inspect(|graph| {
            let names = (graph.inputs().len()..).map(|number| format!("{stem}{number}"));
            let mut fresh = names.filter(|name| graph.inputs().iter().all(|it| it.name != *name));
            fresh.next().unwrap_or_default()
        })
    }

    fn input(&mut self, name: &str, value: ValueId) -> Option<Term<'b>> {
        let ty = &self.tree[value].ty;
        let (dtype, shape) = (ty.dtype()?, self.named_shape(name, ty));
        let value = self.builder.input(name, Type::new(dtype, shape));
        if let Some(range) = ty.narrow_range() {
            self.builder.promise(name, range.lo, range.hi);
        }
        Some(Term::of(value))
    }

    /// A value for what `op` gives, of which an output must need nothing.
    pub(super) fn hollow(&mut self, op: OpId, dtype: DType, why: &'static str) -> Value<'b> {
        let value = number(self.builder, 0.0, dtype).watch();
        self.hollows.insert(value.id(), (op, why));
        value
    }

    /// The type of an op's first result, and that of its elements.
    pub(super) fn result_type(&self, op: &Operation) -> Read<(&'a ValueType, DType)> {
        let Some(&result) = op.results.first() else {
            return malformed();
        };
        let ty = &self.tree[result].ty;
        match ty.dtype() {
            Some(dtype) => Ok((ty, dtype)),
            None => unread(format!("is not read with a result of type {ty}")),
        }
    }

    /// The same, for an op that computes its elements.
    pub(super) fn computed_type(&self, op: &Operation) -> Read<DType> {
        match self.result_type(op)? {
            (ty, dtype) if ty.narrow_range().is_none() => Ok(dtype),
            (ty, _) => unread(format!("computes in {}, which is not read", ty.element)),
        }
    }

    pub(super) fn constant(&mut self, op: &Operation, args: &[Term<'b>]) -> Read<Option<Term<'b>>> {
        let is_constant = matches!(
            op.name.split_once('.'),
            Some((
                "arith" | "index" | "stablehlo" | "mhlo" | "chlo",
                "constant" | "constant_like"
            )) | Some(("tosa", "const" | "const_shape"))
        );
        if !is_constant {
            return Ok(None);
        }
        let (ty, dtype) = self.result_type(op)?;
        let data = match &op.constant {
            Some(Ok(data)) => data,
            Some(Err(why)) => return unread(*why),
            None => return malformed(),
        };
        let shape = match args {
            [like] => like.shape.clone(),
            _ => shape_of(ty, &[])?,
        };
        let values = data.values().map(|x| number(self.builder, x, dtype));
        self.is_fixed |= self.loops.is_none();
        Ok(Some(match values.len() {
            0 => Term::new(number(self.builder, 0.0, dtype), shape),
            1..=MAX_LISTED => listed(&values.collect::<Vec<_>>(), shape),
            _ => Term::of(self.weight(data, dtype, shape)?),
        }))
    }

    fn weight(&mut self, data: &Arc<Tensor>, dtype: DType, shape: Vec<Dim>) -> Read<Value<'b>> {
        let is_held = |x: f64| x.is_infinite() || dtype.round(x).is_finite();
        if !data.values().all(is_held) {
            return unread("holds NaN, or a number too large for f32");
        }
        let data = match data.dtype() {
            DType::F64 => Tensor::from_values(dtype, data.shape(), data.values())
                .map_err(Stop::Fatal)?
                .into(),
            _ => Arc::clone(data),
        };
        if let Some(&(.., value)) = self.weights.iter().find(|(_, known, _)| *known == data) {
            return Ok(value);
        }
        let name = self.fresh_name("constant");
        let value = self.builder.input(&name, Type::new(dtype, shape));
        let lo = data.values().fold(f64::INFINITY, f64::min);
        let hi = data.values().fold(lo, f64::max);
        self.builder.promise(&name, lo, hi);
        self.weights.push((name, data, value));
        Ok(value)
    }
}

/// A scalar. A graph holds no NaN, so that is `0 / 0`.
pub(super) fn number(builder: &Builder, x: f64, dtype: DType) -> Value<'_> {
    match Number::from_f64(x) {
        Some(number) if dtype.is_float() => builder.constant(number, dtype),
        Some(_) => builder.constant((x as i64).into(), dtype),
        None => number(builder, 0.0, dtype) / number(builder, 0.0, dtype),
    }
}

/// The value of a constant that its type holds exactly.
pub(super) fn exact(value: Value<'_>) -> Option<f64> {
    let x = value.as_number()?.to_f64();
    let is_held = value.dtype().is_float() || x.abs() < 1.0 / f64::EPSILON;
    (is_held && value.dtype().round(x) == x).then_some(x)
}
