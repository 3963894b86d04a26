//! The data of each batch, which depends on nothing but its number.

use super::Coverage;
use actlow_ir::{DType, Error, Graph, Input, Interval, Tensor, Valid};
use actlow_runtime::{choose_sizes, draw_indices};
use fastrand::Rng;
use std::ops::RangeInclusive;

/// Small enough for the reference's columns to stay in a cache, and large enough to hide a launch.
const BATCH: u64 = 1 << 14;

#[derive(Clone, Debug)]
pub(super) enum Inputs {
    /// The only input's values, by [`position`].
    Every(RangeInclusive<i64>),
    Sampled {
        shapes: Vec<Vec<usize>>,
        /// What each input that is an index may hold.
        indices: Vec<Option<Valid>>,
        batches: u64,
        seed: u64,
    },
}

impl Inputs {
    pub(super) fn new(
        graph: &Graph,
        is_elementwise: bool,
        coverage: Coverage,
    ) -> Result<Self, Error> {
        let every = match graph.inputs() {
            [only] if is_elementwise && only.ty.dtype.is_float() => {
                Some(positions(only.ty.dtype, only.admitted()))
            }
            _ => None,
        };
        match (coverage, every) {
            (Coverage::Exhaustive, Some(every)) => Ok(Self::Every(every)),
            (Coverage::Exhaustive, None) => Err(Error::new(
                "only an elementwise graph with one float input can be swept exhaustively",
            )
            .with_help("sample it instead")),
            (Coverage::Sampled { elements, .. }, Some(every)) if count(&every) <= elements => {
                Ok(Self::Every(every))
            }
            (Coverage::Sampled { elements, seed }, _) => Self::sampled(graph, elements, seed),
        }
    }

    fn sampled(graph: &Graph, elements: u64, seed: u64) -> Result<Self, Error> {
        let kinds = Spread::KINDS;
        let in_batch = (elements / kinds).clamp(1, BATCH);
        let sizes = choose_sizes(graph, &Default::default(), in_batch as usize);
        let shapes = graph.inputs().iter().map(|input| input.ty.resolve(&sizes));
        let shapes: Vec<_> = shapes.collect::<Result<_, _>>()?;
        let largest = shapes
            .iter()
            .map(|shape| shape.iter().product())
            .fold(1, usize::max);
        if largest > actlow_ir::reference::MAX_ELEMENTS {
            let message = format!("an input of {largest} elements is too large for the reference");
            return Err(Error::new(message).with_help("give one of its axes a name, not a size"));
        }
        // Every batch costs as much to set up as a few hundred elements do to judge.
        let batches = elements.div_ceil(largest.max(256) as u64).max(kinds);
        Ok(Self::Sampled {
            shapes,
            indices: graph.valid_indices(&sizes),
            batches,
            seed,
        })
    }

    pub(super) fn batches(&self) -> u64 {
        match self {
            Self::Every(every) => count(every).div_ceil(BATCH),
            Self::Sampled { batches, .. } => *batches,
        }
    }

    pub(super) fn batch(&self, graph: &Graph, index: u64) -> Result<Vec<Tensor>, Error> {
        match self {
            Self::Every(every) => {
                let dtype = graph.inputs()[0].ty.dtype;
                let first = every.start() + (index * BATCH) as i64;
                let positions = first..(first + BATCH as i64).min(every.end() + 1);
                let shape = [(positions.end - first) as usize];
                let values = positions.map(move |position| float_at(dtype, position));
                Ok(vec![Tensor::from_values(dtype, &shape, values)?])
            }
            Self::Sampled {
                shapes,
                indices,
                seed,
                ..
            } => {
                let mut rng = Rng::with_seed(Rng::with_seed(index).u64(..) ^ seed);
                let inputs = graph.inputs().iter().zip(shapes).zip(indices);
                inputs
                    .map(|((input, shape), &valid)| sample(input, shape, valid, index, &mut rng))
                    .collect()
            }
        }
    }
}

/// One input of a sampled `batch`. If it is an index, its values are `valid`.
fn sample(
    input: &Input,
    shape: &[usize],
    valid: Option<Valid>,
    batch: u64,
    rng: &mut Rng,
) -> Result<Tensor, Error> {
    let (dtype, count) = (input.ty.dtype, shape.iter().product());
    if let Some(valid) = valid {
        return Tensor::from_values(dtype, shape, draw_indices(valid, count, rng.u64(..)));
    }
    let spread = Spread::of_batch(batch, dtype, rng);
    Tensor::from_values(dtype, shape, (0..count).map(|_| spread.draw(input, rng)))
}

/// How one input's values are spread in one batch.
#[derive(Clone, Copy)]
enum Spread {
    /// Every admitted float is as likely, but for the ends of the range and zero, which are likelier.
    Anywhere,
    /// Evenly over as much of this interval as is admitted.
    Over(Interval),
}

impl Spread {
    const KINDS: u64 = 8;

    fn of_batch(index: u64, dtype: DType, rng: &mut Rng) -> Self {
        let mut scale = |exponents: RangeInclusive<i32>| 2_f64.powi(rng.i32(exponents));
        let top = dtype.largest().log2() as i32;
        Self::Over(match index % Self::KINDS {
            0 | 1 => return Self::Anywhere,
            // Where activations bend, and where exponentials leave the floats.
            2 => Interval::symmetric(2.0),
            3 => Interval::symmetric(16.0),
            4 => Interval::symmetric(128.0),
            5 => Interval::symmetric(scale(-16..=3)),
            6 => Interval::symmetric(scale(-top..=top)),
            // Close together and far from zero, where moments cancel.
            _ => {
                let centre = scale(2..=14);
                Interval::new(centre - 1.0, centre + 1.0)
            }
        })
    }

    fn draw(self, input: &Input, rng: &mut Rng) -> f64 {
        let (dtype, admitted) = (input.ty.dtype, input.admitted());
        let wanted = match self {
            Self::Over(wanted) => wanted,
            Self::Anywhere if rng.u8(..) == 0 => {
                return [admitted.lo, admitted.hi, 0.0][rng.usize(..3)]
                    .clamp(admitted.lo, admitted.hi);
            }
            Self::Anywhere if dtype.is_float() => {
                return float_at(dtype, rng.i64(positions(dtype, admitted)));
            }
            Self::Anywhere => admitted,
        };
        let misses = wanted.hi <= admitted.lo || admitted.hi <= wanted.lo;
        let Interval { lo, hi } = if misses {
            admitted
        } else {
            wanted.clamp(admitted)
        };
        let (lo, hi) = (lo.max(dtype.lowest()), hi.min(dtype.largest()));
        let x = lo + (hi - lo) * rng.f64();
        if dtype.is_float() { x } else { x.round() }
    }
}

fn count(positions: &RangeInclusive<i64>) -> u64 {
    positions.start().abs_diff(*positions.end()) + 1
}

/// The positions of the values in `admitted`, with both zeros if it holds zero.
fn positions(dtype: DType, admitted: Interval) -> RangeInclusive<i64> {
    let lo = if admitted.lo == 0.0 {
        -0.0
    } else {
        admitted.lo
    };
    position(dtype, lo)..=position(dtype, admitted.hi + 0.0)
}

/// Numbers the values of a float type in rising order, with +0 at 0 and −0 at −1.
fn position(dtype: DType, x: f64) -> i64 {
    let bits = match dtype {
        DType::F16 => half::f16::from_f64(x.abs()).to_bits().into(),
        DType::Bf16 => half::bf16::from_f64(x.abs()).to_bits().into(),
        _ => i64::from((x.abs() as f32).to_bits()),
    };
    if x.is_sign_negative() { !bits } else { bits }
}

#[inline]
fn float_at(dtype: DType, position: i64) -> f64 {
    let (bits, sign) = if position < 0 {
        (!position, -1.0)
    } else {
        (position, 1.0)
    };
    sign * match dtype {
        DType::F16 => half::f16::from_bits(bits as u16).to_f64(),
        DType::Bf16 => half::bf16::from_bits(bits as u16).to_f64(),
        _ => f32::from_bits(bits as u32).into(),
    }
}
