//! Random draws, all made of the core's uniform one.

use super::parameter::X;
use super::reductions::{argmax, max, sum};
use super::{Arguments, Definition, Kind, Parameter, core, formula};
use crate::{Axes, DType, Dim, Error, Value};

const SEED: Parameter = Parameter::new("seed", Kind::Tensor);
const OFFSET: Parameter = Parameter::number("offset", 0.0);

const DRAW: &[Parameter] = &[
    Parameter::new("shape", Kind::Wholes),
    SEED,
    OFFSET,
    Parameter::new("dtype", Kind::DType).optional(),
];

pub(super) const OPS: &[Definition] = &[
    core("uniform", DRAW, |a| {
        let dtype = a.dtype().unwrap_or(DType::F32);
        Ok(uniform(a, &a.dims("shape"), dtype))
    }),
    formula("exponential", DRAW, |a| {
        let draws = exponential(a, &a.dims("shape"));
        match a.dtype().unwrap_or(DType::F32) {
            // The least draws are subnormal in `f16`, and a target may flush those to 0.
            DType::F16 => Ok(draws.maximum(DType::F16.min_normal()).cast(DType::F16)),
            dtype if dtype.is_float() => Ok(draws.cast(dtype)),
            dtype => Err(a.misused(format!("needs a float type as `dtype`, not {dtype}"))),
        }
    }),
    formula(
        "gumbel_softmax",
        &[
            X,
            SEED,
            Parameter::number("tau", 1.0),
            Parameter::new("hard", Kind::Flag),
            Parameter::new("axis", Kind::Whole).or(-1.0),
            OFFSET,
        ],
        gumbel_softmax,
    ),
];

fn uniform<'b>(a: &Arguments<'b>, shape: &[Dim], dtype: DType) -> Value<'b> {
    a.builder
        .uniform(shape, a.value("seed"), a.value("offset"), dtype)
}

/// Not `-log(u)`: beside 1, a fast built-in logarithm may give 0 or the wrong sign.
fn exponential<'b>(a: &Arguments<'b>, shape: &[Dim]) -> Value<'b> {
    -(-uniform(a, shape, DType::F32)).log1p()
}

/// It works in `f32`, since the noise of a 16-bit type is too coarse for rare classes. The noise is
/// fenced, so that it is rewritten apart from the logits: a power of it would not fit.
fn gumbel_softmax<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let (ty, tau) = (a.x().concrete().ty(), a.value("tau"));
    if !ty.dtype.is_float() {
        return Err(a.misused(format!("needs float logits, not {}", ty.dtype)));
    }
    if tau
        .as_f64()
        .is_some_and(|tau| !(tau > 0.0 && tau.is_finite()))
    {
        return Err(a.misused("needs a finite `tau` above 0"));
    }
    let axis = a.axis(ty.rank())?;
    let (x, classes) = (a.x().cast(DType::F32), Axes::one(axis));
    let waits = exponential(a, &ty.shape);
    // This is `exp(x - log(waits))` but for a scale, without the second logarithm or its rounding.
    let weights = (x - max(x, classes).detach()).exp() * waits.recip().fence();
    let soft = if a.is("tau", 1.0) {
        weights / sum(weights, classes)
    } else {
        ((x - waits.log().fence()) / tau.cast(DType::F32)).softmax(axis as i64)
    };
    if !a.flag("hard") {
        return Ok(soft.cast(ty.dtype));
    }
    let class = a.builder.iota(&ty.shape, axis, DType::I32);
    let is_open = max(weights, classes).gt(0.0);
    let chosen = class.equals(argmax(weights, classes).cast(DType::I32)) & is_open;
    // Nothing but the soft sample's slope. The fences keep it exactly 0 as written too.
    let soft = soft.fence();
    let slope = (soft - soft.detach()).fence();
    Ok((chosen.cast(DType::F32) + slope).cast(ty.dtype))
}
