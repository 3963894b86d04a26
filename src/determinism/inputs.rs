//! Inputs on which another order of addition gives other bits.

use super::Case;
use crate::{Interval, RunError, Sizes, Tensor};
use actlow_ir::Valid;
use actlow_runtime::{choose_sizes, draw_inputs};
use fastrand::Rng;

/// The elements in the largest value of a graph whose sizes are left open.
const ELEMENTS: usize = 1 << 16;

/// The largest magnitude drawn, so that a long sum fits `f16`.
const LARGEST: f64 = 64.0;

/// How the magnitudes of floats are mixed.
#[derive(Clone, Copy)]
enum Mix {
    /// Evenly over twelve binades.
    Spread,
    /// Some at the largest, and the rest far below. Where the large ones cancel, their rounding is
    /// left in a small result, and so shows through the rounding of that to 16 bits.
    Cancelling,
}

/// The sets of inputs for `case`: one for each mix, or one alone if nothing is left to draw.
pub(super) fn draw(case: &Case, seed: u64) -> Result<Vec<Vec<Tensor>>, RunError> {
    let graph = &case.graph;
    let sizes = choose_sizes(graph, &Sizes::new(), ELEMENTS);
    let plain = draw_inputs(graph, case.given.clone(), &sizes, seed)?;
    let indices = graph.valid_indices(&graph.bind(&plain)?);
    let mut rng = Rng::with_seed(seed);
    let mut sets = Vec::new();
    for mix in [Mix::Spread, Mix::Cancelling] {
        let mut set = plain.clone();
        for (number, (input, tensor)) in graph.inputs().iter().zip(&mut set).enumerate() {
            let (mut values, admitted) = (tensor.to_vec(), input.admitted());
            match indices[number] {
                _ if matches!(case.given.get(number), Some(Some(_))) => continue,
                Some(valid) if !valid.rises => values.fill_with(|| crowded(valid, &mut rng)),
                _ if input.ty.dtype.is_float() => {
                    values.fill_with(|| float(admitted, mix, &mut rng))
                }
                _ => continue,
            }
            *tensor = Tensor::from_values(input.ty.dtype, tensor.shape(), values)?;
        }
        sets.push(set);
    }
    sets.dedup();
    Ok(sets)
}

fn float(admitted: Interval, mix: Mix, rng: &mut Rng) -> f64 {
    let centre = 0_f64.clamp(admitted.lo, admitted.hi);
    let reach = (admitted.hi - centre).max(centre - admitted.lo);
    let binades_down = match mix {
        Mix::Spread => 12.0 * rng.f64(),
        Mix::Cancelling if rng.u8(..4) == 0 => 0.0,
        Mix::Cancelling => 10.0 + 10.0 * rng.f64(),
    };
    let size = reach.min(LARGEST) * libm::exp2(-binades_down);
    let step = if rng.bool() { size } else { -size };
    let reflects = !admitted.contains(centre + step);
    (centre + if reflects { -step } else { step }).clamp(admitted.lo, admitted.hi)
}

/// A valid index, by Zipf's law, so that most are duplicates of a few.
fn crowded(valid: Valid, rng: &mut Rng) -> f64 {
    let Interval { lo, hi } = valid.range;
    let first = 0_f64.clamp(lo, hi);
    first + libm::pow(hi - first + 2.0, rng.f64()).floor() - 1.0
}
