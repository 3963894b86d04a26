//! Ops that combine the elements along some axes.

use super::parameter::{AXIS, X, Y};
use super::positions::largest;
use super::{Arguments, Definition, Kind, Parameter, core, formula};
use crate::{Axes, DType, Dim, Error, Fold, Func, Value};

const AXES: Parameter = Parameter::new("axis", Kind::Wholes).optional();
const KEEPDIMS: Parameter = Parameter::new("keepdims", Kind::Flag);

const REDUCTION: &[Parameter] = &[X, AXES, KEEPDIMS];
const SPREAD: &[Parameter] = &[X, AXES, Parameter::number("correction", 1.0), KEEPDIMS];
const SCAN: &[Parameter] = &[X, AXIS, Parameter::new("exclusive", Kind::Flag)];

pub(super) const OPS: &[Definition] = &[
    core("sum", REDUCTION, |a| reduced(a, sum)),
    core("max", REDUCTION, |a| reduced(a, max)),
    core("min", REDUCTION, |a| {
        reduced(a, |x, axes| x.reduce(Fold::Min, axes))
    }),
    formula("mean", REDUCTION, |a| reduced(a, mean)),
    formula("var", SPREAD, |a| {
        reduced(a, |x, axes| variance(a, x, axes))
    }),
    formula("std", SPREAD, |a| {
        reduced(a, |x, axes| variance(a, x, axes).sqrt())
    }),
    formula(
        "norm",
        &[X, Parameter::number("p", 2.0), AXES, KEEPDIMS],
        norm,
    ),
    formula("logsumexp", REDUCTION, |a| {
        reduced(a, |x, axes| {
            max(x, axes) + sum((x - max(x, axes)).exp(), axes).log()
        })
    }),
    formula("argmax", &[X, AXIS.optional(), KEEPDIMS], |a| {
        reduced(a, argmax)
    }),
    core("cumsum", SCAN, |a| scanned(a, Fold::Sum)),
    core("cummax", SCAN, |a| scanned(a, Fold::Max)),
    core("cummin", SCAN, |a| scanned(a, Fold::Min)),
    formula("logcumsumexp", &[X, AXIS], |a| {
        Ok(a.x().exp().scan(Fold::Sum, a.axis_of_x()?, false).log())
    }),
    core("recurrence", &[X, Y, AXIS], |a| {
        let (decay, term) = (a.x(), a.value("y"));
        Ok(decay.recurrence(term, a.axis(decay.rank().max(term.rank()))?))
    }),
];

/// Applies `reduce` over the axes given, and drops them unless `keepdims` is set.
fn reduced<'b>(
    a: &Arguments<'b>,
    reduce: impl FnOnce(Value<'b>, Axes) -> Value<'b>,
) -> Result<Value<'b>, Error> {
    let axes = a.axes()?;
    let kept = reduce(a.x(), axes);
    Ok(if a.flag("keepdims") {
        kept
    } else {
        kept.squeeze(axes)
    })
}

fn scanned<'b>(a: &Arguments<'b>, fold: Fold) -> Result<Value<'b>, Error> {
    Ok(a.x().scan(fold, a.axis_of_x()?, a.flag("exclusive")))
}

pub(super) fn sum(x: Value<'_>, axes: Axes) -> Value<'_> {
    x.reduce(Fold::Sum, axes)
}

pub(super) fn max(x: Value<'_>, axes: Axes) -> Value<'_> {
    x.reduce(Fold::Max, axes)
}

pub(super) fn mean(x: Value<'_>, axes: Axes) -> Value<'_> {
    let x = as_float(x);
    sum(x, axes) / count(x, axes)
}

/// The mean of integers or truth values is an `f32`.
fn as_float(x: Value<'_>) -> Value<'_> {
    if x.dtype().is_float() {
        x.concrete()
    } else {
        x.cast(DType::F32)
    }
}

fn count(x: Value<'_>, axes: Axes) -> Value<'_> {
    x.builder().size(&x.ty().count(axes), x.dtype())
}

fn variance<'b>(a: &Arguments<'b>, x: Value<'b>, axes: Axes) -> Value<'b> {
    let x = as_float(x);
    let squares = sum((x - mean(x, axes)).pow(2.0), axes);
    let is_empty = x.ty().count(axes).as_fixed() == Some(0);
    let (count, correction) = (count(x, axes), a.value("correction"));
    match correction.as_f64() {
        Some(0.0) => squares / count,
        Some(..=1.0) if !is_empty => squares / (count - correction),
        _ => squares / (count - correction).maximum(0.0),
    }
}

fn norm<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let p = a.value("p");
    let order = p
        .as_f64()
        .ok_or_else(|| a.misused("needs a constant as `p`"))?;
    reduced(a, |x, axes| match order {
        0.0 => sum(x.with(Func::Ne, 0.0).cast(x.concrete().dtype()), axes),
        1.0 => sum(x.abs(), axes),
        2.0 => sum(x * x, axes).sqrt(),
        f64::INFINITY => max(x.abs(), axes),
        f64::NEG_INFINITY => x.abs().reduce(Fold::Min, axes),
        _ => sum(x.abs().pow(p), axes).pow(1.0 / p),
    })
}

/// The first position of the maximum, or of a NaN. Several axes count as one flattened axis.
pub(super) fn argmax(x: Value<'_>, axes: Axes) -> Value<'_> {
    let (builder, ty) = (x.builder(), x.ty());
    let mut all_axes = axes.iter();
    let (Some(axis), None) = (all_axes.next(), all_axes.next()) else {
        return argmax(x.reshape(&[ty.count(axes)]), Axes::one(0))
            .reshape(&vec![Dim::fixed(1); ty.rank()]);
    };
    let longest = largest(x, &ty.count(axes));
    let dtype = if longest <= Dim::MAX as f64 {
        DType::I32
    } else {
        DType::I64
    };
    let position = builder.iota(&ty.shape, axis, dtype);
    let hit = x.equals(max(x, axes)) | x.with(Func::Ne, x);
    // A miss counts as the last position, so the result is in range whatever a target makes of NaN.
    hit.select(position, max(position, axes))
        .reduce(Fold::Min, axes)
        .cast(DType::I64)
}
