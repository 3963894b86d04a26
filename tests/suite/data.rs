//! Inputs that keep a graph's promises.

use crate::case::Case;
use actlow_harness::Error;
use actlow_ir::{Input, Sizes, Tensor};
use actlow_runtime::draw_inputs;
use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Data {
    /// A normal distribution.
    Ordinary,
    /// Magnitudes from 2^-8 to 2^8, where activations change their regime.
    Wide,
    /// The ends of what is admitted, in rows that are by turns mixed, huge, tiny and constant.
    Extreme,
    /// Ordinary, but for one NaN in the first float input.
    Nan,
    /// The case's own values, and ordinary ones for other inputs.
    Given,
}

impl Data {
    pub fn draw(self, case: &Case, sizes: &Sizes) -> Result<Vec<Tensor>, Error> {
        let mut rng = Rng::with_seed(1);
        let inputs = case.graph.inputs();
        let first_float = inputs.iter().position(|input| input.ty.dtype.is_float());
        let mut tensors = draw_inputs(&case.graph, Vec::new(), sizes, 1)?;
        let indices = case.graph.valid_indices(&case.graph.bind(&tensors)?);
        for (index, (tensor, input)) in tensors.iter_mut().zip(inputs).enumerate() {
            let mut values: Vec<_> = tensor.values().collect();
            let given = case.data.iter().find(|(name, _)| *name == input.name);
            match (self, given) {
                (Self::Wide, _) => values.fill_with(|| scattered(input, 8.0, &mut rng)),
                (Self::Extreme, _) => {
                    let length = tensor.shape().last().map_or(1, |&length| length.max(1));
                    for (turn, row) in values.chunks_mut(length).enumerate() {
                        make_extreme(row, turn, input, &mut rng);
                    }
                }
                (Self::Nan, _) if first_float == Some(index) && !values.is_empty() => {
                    let position = rng.usize(..values.len());
                    values[position] = f64::NAN;
                }
                (Self::Given, Some((_, given))) => {
                    values = given.iter().copied().cycle().take(values.len()).collect();
                }
                _ => {}
            }
            // Most wide and extreme values are out of range, so they pile up at its ends.
            indices[index].inspect(|valid| valid.admit(&mut values));
            *tensor = Tensor::from_values(input.ty.dtype, tensor.shape(), values)?;
        }
        Ok(tensors)
    }
}

fn make_extreme(row: &mut [f64], turn: usize, input: &Input, rng: &mut Rng) {
    let (dtype, admitted) = (input.ty.dtype, input.admitted());
    let finite = [admitted.lo, admitted.hi].map(|end| end.clamp(dtype.lowest(), dtype.largest()));
    let (huge, tiny) = (finite[1].max(-finite[0]), dtype.min_normal());
    let edges = [admitted.lo, finite[0], admitted.hi, 0.0, 1.0, tiny, -tiny];
    for value in row {
        let extreme = match turn % 4 {
            0 if rng.bool() => edges[rng.usize(..edges.len())],
            0 => scattered(input, dtype.largest().log2(), rng),
            1 => *value * huge / 4.0,
            2 => *value * tiny * 64.0,
            _ => admitted.lo,
        };
        *value = admit(input, extreme);
    }
}

/// A value of either sign, whose logarithm is uniform within ±`exponent`.
fn scattered(input: &Input, exponent: f64, rng: &mut Rng) -> f64 {
    let magnitude = libm::exp2(exponent * (2.0 * rng.f64() - 1.0));
    admit(input, if rng.bool() { magnitude } else { -magnitude })
}

/// The admitted value most like `x`. It is not subnormal, since a target may flush such an input.
fn admit(input: &Input, x: f64) -> f64 {
    let (dtype, admitted) = (input.ty.dtype, input.admitted());
    let x = match x {
        _ if x.abs() < dtype.min_normal() => 0.0,
        _ if x.is_finite() => x.clamp(dtype.lowest(), dtype.largest()),
        _ => x,
    };
    let x = if admitted.contains(-x) && !admitted.contains(x) {
        -x
    } else {
        x
    };
    x.clamp(admitted.lo, admitted.hi)
}
