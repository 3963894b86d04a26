//! What the indexed ops share: reading an index argument, and arithmetic on positions.

use super::Arguments;
use crate::{DType, Dim, Error, Rule, Value};

impl<'b> Arguments<'b> {
    /// The argument `name` as positions in an axis of size `limit`.
    pub(super) fn positions(&self, name: &str, rule: Rule, limit: &Dim) -> Value<'b> {
        checked(self.value(name), name, rule, limit)
    }

    /// The argument `name`, if it was given. It must be known before any launch.
    pub(super) fn fixed(&self, name: &str) -> Result<Option<i64>, Error> {
        let whole = |dim: Dim| {
            dim.as_whole()
                .ok_or_else(|| self.misused(format!("needs a fixed `{name}`")))
        };
        self.dims(name).pop().map(whole).transpose()
    }
}

/// Checks `index` under the name that the user gave it, or else as `unnamed`.
pub(super) fn checked<'b>(index: Value<'b>, unnamed: &str, rule: Rule, limit: &Dim) -> Value<'b> {
    let name =
        (index.builder()).inspect(|graph| graph.name(index.id()).unwrap_or(unnamed).to_owned());
    match index.as_literal().and_then(|number| number.to_i64()) {
        Some(_) => index.cast(DType::I64).checked(&name, rule, limit),
        None => index.checked(&name, rule, limit),
    }
}

/// All of `x` along one axis of a tensor of this rank.
pub(super) fn along(x: Value<'_>, axis: usize, rank: usize) -> Value<'_> {
    let mut shape = vec![Dim::fixed(1); rank.max(axis + 1)];
    shape[axis] = Dim::product(&x.ty().shape);
    x.reshape(&shape)
}

/// The largest value that a size takes under the promises.
pub(super) fn largest(beside: Value<'_>, size: &Dim) -> f64 {
    beside.builder().inspect(|graph| graph.size_range(size).hi)
}

/// Whether `size` is at most `limit` under the promises.
pub(super) fn fits(beside: Value<'_>, size: &Dim, limit: &Dim) -> bool {
    largest(beside, &(size - limit)) <= 0.0
}

/// The narrowest integer type for magnitudes up to `most`.
pub(super) fn integer_for(most: f64) -> DType {
    if most <= DType::I32.largest() {
        DType::I32
    } else {
        DType::I64
    }
}

/// The row-major position of some `coordinates` in `shape`, or none where one is negative. None may
/// be past its axis.
pub(super) fn flattened<'b>(coordinates: &[Value<'b>], shape: &[Dim]) -> Value<'b> {
    let first = coordinates[0];
    if coordinates.len() == 1 {
        return first.cast(DType::I32);
    }
    let dtype = integer_for(largest(first, &Dim::product(shape)));
    let (mut position, mut least) = (first.cast(dtype), first);
    for (&coordinate, size) in coordinates.iter().zip(shape).skip(1) {
        position =
            position.maximum(0.0) * first.builder().size(size, dtype) + coordinate.cast(dtype);
        if dtype == DType::I64 {
            // No tensor is launched with more elements, but the promises alone would allow it.
            position = position.minimum(DType::I32.largest());
        }
        least = least.minimum(coordinate);
    }
    let nowhere = f64::from(Rule::NOWHERE);
    least.lt(0.0).select(nowhere, position).cast(DType::I32)
}

/// Sums of many terms accumulate in `f32`.
pub(super) fn widened(x: Value<'_>) -> Value<'_> {
    if x.dtype().is_float() {
        x.cast(DType::F32)
    } else {
        x
    }
}

/// Refuses an argument that is not a float.
pub(super) fn float<'b>(a: &Arguments<'b>, name: &str) -> Result<Value<'b>, Error> {
    let x = a.value(name).concrete();
    if x.dtype().is_float() {
        return Ok(x);
    }
    let error = a.misused(format!("needs floats as `{name}`, not {}", x.dtype()));
    Err(error.with_help("convert it with `cast(x, f32)`"))
}
