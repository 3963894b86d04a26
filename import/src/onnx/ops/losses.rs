//! Losses over classes.

use super::reductions::sum;
use super::{Call, Definition, many, one};
use crate::net::{Indexing, Term, formula};
use actlow_ir::{Axes, Dim, Error, Func};

pub(super) const OPS: &[Definition] = &[
    one("NegativeLogLikelihoodLoss", |c| likelihood(c, c.input(0)?)),
    many("SoftmaxCrossEntropyLoss", |c| {
        let logarithms = formula(c.inputs()?, |[scores]| scores.log_softmax(1))?;
        Ok(vec![likelihood(c, logarithms)?, logarithms])
    }),
];

fn likelihood<'d>(c: &Call<'_, 'd>, logarithms: Term<'d>) -> Result<Term<'d>, Error> {
    let (targets, dtype) = (c.input(1)?, logarithms.dtype());
    let counts = match c.int("ignore_index") {
        Some(ignored) => targets.with(Func::Ne, c.scalar(ignored as f64, targets.dtype()))?,
        None => targets.with(Func::Eq, targets)?,
    };
    let classes = formula([counts, targets], |[counts, target]| {
        counts.select(target, 0.0)
    })?;
    let column = classes.regroup(0..1, &[classes.dim(0)?, Dim::fixed(1)])?;
    let picked = logarithms
        .pick(Indexing::Along(logarithms.axis(1)?), column)?
        .reshape(targets.shape())?;
    let weights = c.optional(2).map_or(Ok(c.scalar(1.0, dtype)), |weights| {
        weights.along(0, 1)?.gather(0, classes)
    })?;
    let losses = formula([counts, weights, picked], |[counts, weight, picked]| {
        counts.select(-picked * weight, 0.0)
    })?;
    let total = |x: Term<'d>| sum(x, Axes::all(x.rank()))?.reshape(Vec::new());
    match c.text("reduction", "mean").as_str() {
        "none" => Ok(losses),
        "sum" => total(losses),
        _ => total(losses)?.with(
            Func::Div,
            total(formula([counts, weights], |[counts, weight]| {
                counts.select(weight, 0.0)
            })?)?,
        ),
    }
}
