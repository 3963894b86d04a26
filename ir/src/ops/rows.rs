//! Ops that normalise each row, in the decompositions that frameworks use.

use super::parameter::{X, optional};
use super::reductions::{max, mean, sum};
use super::{Arguments, Definition, Kind, Parameter, formula};
use crate::Value;

const AXES: Parameter = Parameter::new("axis", Kind::Wholes);
const LAST: Parameter = AXES.or(-1.0);

pub(super) const OPS: &[Definition] = &[
    formula("softmax", &[X, AXES], |a| {
        let (x, axes) = (a.x(), a.axes()?);
        let e = (x - max(x, axes)).exp();
        Ok(e / sum(e, axes))
    }),
    formula("log_softmax", &[X, AXES], |a| {
        let (x, axes) = (a.x(), a.axes()?);
        let shifted = x - max(x, axes);
        Ok(shifted - sum(shifted.exp(), axes).log())
    }),
    formula(
        "layer_norm",
        &[
            X,
            optional("w"),
            optional("b"),
            Parameter::number("eps", 1e-5),
            LAST,
        ],
        |a| {
            let (x, axes) = (a.x(), a.axes()?);
            let centred = x - mean(x, axes);
            Ok(affine(
                a,
                centred * (mean(centred * centred, axes) + a.value("eps")).rsqrt(),
            ))
        },
    ),
    formula(
        "rms_norm",
        &[X, optional("w"), optional("eps"), LAST],
        |a| {
            let (x, axes) = (a.x(), a.axes()?);
            let eps = a
                .optional("eps")
                .unwrap_or_else(|| a.number(x.dtype().epsilon()));
            Ok(affine(a, x * (mean(x * x, axes) + eps).rsqrt()))
        },
    ),
];

/// Scales by `w` and adds `b`, where they are given.
fn affine<'b>(a: &Arguments<'b>, x: Value<'b>) -> Value<'b> {
    let scaled = a.optional("w").map_or(x, |w| x * w);
    a.optional("b").map_or(scaled, |b| scaled + b)
}
