//! Holds a new form of some nodes to the old one, on the reference.

use super::{Input, Model, execute};
use crate::{Dim, Error, Interval, Tensor};
use actlow_import::net::Run;
use std::collections::BTreeSet;

/// The size of a named dimension.
const SIZE: usize = 5;

/// Whether two small models agree on data of a few magnitudes, and with each named size at 1,
/// where it may broadcast.
pub(super) fn agree(original: &Model, form: &Model) -> bool {
    let mut random = fastrand::Rng::with_seed(0);
    let mut trial = |scale, unit: Option<&str>| -> Result<bool, Error> {
        let inputs = original
            .inputs()
            .iter()
            .map(|input| draw(input, scale, unit, &mut random));
        let inputs: Vec<_> = inputs.collect::<Result<_, _>>()?;
        let [right, got] = [original, form].map(|model| Run::reference(&model.net_on(&inputs)?));
        if right.is_err() && unit.is_some() {
            return Ok(true);
        }
        Ok(got?
            .iter()
            .zip(&right?)
            .all(|(got, right)| is_close(got, right)))
    };
    let names: BTreeSet<_> = original
        .inputs()
        .iter()
        .flat_map(dims)
        .filter_map(Dim::as_name)
        .collect();
    let trials = [0.01, 1.0, 25.0].map(|scale| (scale, None)).into_iter();
    let mut trials = trials.chain(names.into_iter().map(|name| (1.0, Some(name))));
    trials.all(|(scale, unit)| trial(scale, unit).unwrap_or(false))
}

fn dims(input: &Input) -> impl Iterator<Item = &Dim> {
    input.shape.iter().flatten().flatten()
}

/// Values up to `scale`, with the signs that `input` admits, and some masked if it admits that.
fn draw(
    input: &Input,
    scale: f64,
    unit: Option<&str>,
    random: &mut fastrand::Rng,
) -> Result<Tensor, Error> {
    let size = |dim: &Dim| match dim.as_fixed() {
        Some(size) => size as usize,
        None if dim.as_name() == unit => 1,
        None => SIZE,
    };
    let (shape, Interval { lo, hi }) = (Vec::from_iter(dims(input).map(size)), input.admitted);
    let least = if lo < 0.0 { -scale } else { 0.0 };
    let most = if hi > 0.0 { scale } else { 0.0 };
    let values = (0..shape.iter().product()).map(|_| match random.u8(..4) {
        0 if lo == f64::NEG_INFINITY => lo,
        _ => least + random.f64() * (most - least),
    });
    Tensor::from_values(input.format.dtype(), &shape, values)
}

fn is_close(got: &Tensor, right: &Tensor) -> bool {
    let differs = |(got, right): (f64, f64)| right.is_finite() && execute::differs(got, right);
    got.shape() == right.shape() && !got.values().zip(right.values()).any(differs)
}
