//! The activations, as their papers spell them. Making them safe is the stabiliser's work.

use super::parameter::{X, Y, optional};
use super::{Arguments, Definition, Kind, Parameter, formula};
use crate::{Error, Number, Value};

const APPROXIMATE: Parameter =
    Parameter::new("approximate", Kind::Choice(&["none", "tanh", "sigmoid"]));
const THRESHOLD: Parameter = optional("threshold");

/// The fixed point of Klambauer et al., "Self-Normalizing Neural Networks", to the digits of an `f64`.
const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;
const SELU_SCALE: f64 = 1.050_700_987_355_480_5;

pub(super) const OPS: &[Definition] = &[
    formula("gelu", &[X, APPROXIMATE], gelu),
    formula("sigmoid", &[X], |a| Ok(1.0 / (1.0 + (-a.x()).exp()))),
    formula("log_sigmoid", &[X], |a| Ok(-(-a.x()).softplus())),
    formula("silu", &[X], |a| Ok(a.x() * a.x().sigmoid())),
    formula("mish", &[X], |a| Ok(a.x() * a.x().softplus().tanh())),
    formula(
        "softplus",
        &[X, Parameter::number("beta", 1.0), THRESHOLD],
        softplus,
    ),
    formula("relu", &[X], |a| Ok(a.x().le(0.0).select(0.0, a.x()))),
    formula(
        "leaky_relu",
        &[X, Parameter::number("negative_slope", 0.01)],
        |a| {
            Ok(a.x()
                .gt(0.0)
                .select(a.x(), a.value("negative_slope") * a.x()))
        },
    ),
    formula("elu", &[X, Parameter::number("alpha", 1.0)], |a| {
        Ok(a.x()
            .gt(0.0)
            .select(a.x(), scaled(a, "alpha", a.x().expm1())))
    }),
    formula("selu", &[X], |a| {
        Ok(SELU_SCALE * a.x().call("elu", [("alpha", a.number(SELU_ALPHA).into())]))
    }),
    formula("hardswish", &[X], |a| {
        Ok(a.x() * (a.x() + 3.0).clamp(0.0, 6.0) / 6.0)
    }),
    formula("logaddexp", &[X, Y], |a| {
        Ok((a.x().exp() + a.value("y").exp()).log())
    }),
];

fn gelu<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let x = a.x();
    Ok(match a.choice("approximate") {
        "tanh" => {
            let u = (2.0 / a.builder.literal(Number::Pi)).sqrt() * (x + 0.044715 * x.pow(3.0));
            0.5 * x * (1.0 + u.tanh())
        }
        "sigmoid" => x * (1.702 * x).sigmoid(),
        _ => 0.5 * x * (1.0 + (x / a.number(2.0).sqrt()).erf()),
    })
}

fn softplus<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let u = scaled(a, "beta", a.x());
    let smooth = u.exp().log1p();
    let smooth = if a.is("beta", 1.0) {
        smooth
    } else {
        smooth / a.value("beta")
    };
    Ok(match a.optional("threshold") {
        Some(threshold) => u.gt(threshold).select(a.x(), smooth),
        None => smooth,
    })
}

/// `x` times the argument `factor`, which is left out if it is 1.
fn scaled<'b>(a: &Arguments<'b>, factor: &str, x: Value<'b>) -> Value<'b> {
    if a.is(factor, 1.0) {
        x
    } else {
        a.value(factor) * x
    }
}
