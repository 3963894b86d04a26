//! Values at a fixed set of points, which estimate error and expose an unsound merge.
//!
//! A sample is a tiny tensor. Each reduced axis takes a bit or two of a sample's index, and a sum
//! is weighted as if those few elements repeated to fill the real axis.

use super::term::{Leaf, Setting};
use crate::stabilise::estimate::{self, NEGLIGIBLE, is_known};
use actlow_ir::{Axes, Ball, Dim, Fold, Func, Interval, Op};
use std::rc::Rc;

/// The number of values that each e-class carries.
pub const COUNT: usize = 128;

/// The index bits that the reduced axes share.
const LANE_BITS: usize = 4;

/// A value at every point.
#[derive(Clone, Debug)]
pub struct Samples(Rc<[Ball]>);

impl Samples {
    fn from_fn(at: impl FnMut(usize) -> Ball) -> Self {
        Self((0..COUNT).map(at).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = Ball> {
        self.0.iter().copied()
    }

    /// At each point, the better known of two values for the same number.
    pub fn sharpened_by(&self, other: &Self) -> Self {
        let better = |index: usize| {
            is_known(other.0[index])
                && (other.0[index].error < self.0[index].error || !is_known(self.0[index]))
        };
        Self::from_fn(|index| {
            if better(index) {
                other.0[index]
            } else {
                self.0[index]
            }
        })
    }

    /// Whether both are known at some point, and differ there by more than may flush to zero.
    pub fn contradicts(&self, other: &Self) -> bool {
        self.iter().zip(other.iter()).any(|(a, b)| {
            let slack = 64.0 * (a.error + b.error) + 1e-9 * a.value.abs() + NEGLIGIBLE;
            is_known(a) && is_known(b) && (a.value - b.value).abs() > slack
        })
    }
}

/// A reduced axis in miniature.
#[derive(Debug)]
struct Lanes {
    axis: usize,
    /// The bits of a sample's index that step along the axis.
    mask: usize,
    dim: Option<Dim>,
    sizes: Interval,
}

impl Lanes {
    fn count(&self) -> f64 {
        f64::from(1 << self.mask.count_ones())
    }

    /// The size of the real axis at a point: as short as the miniature, or the longest promised.
    fn size(&self, index: usize) -> f64 {
        if (index >> LANE_BITS) % 4 == 3 {
            self.sizes.hi
        } else {
            self.count().clamp(self.sizes.lo, self.sizes.hi)
        }
    }
}

/// The points at which a region is sampled.
#[derive(Debug)]
pub struct Points {
    leaves: Vec<Samples>,
    lanes: Vec<Lanes>,
    sizes: Vec<(Dim, Interval)>,
}

impl Points {
    pub fn new(setting: &Setting) -> Self {
        let share = if setting.extents.len() <= 2 { 2 } else { 1 };
        let mut used = 0;
        let mut lanes = Vec::new();
        for extent in &setting.extents {
            let bits = share
                .min(LANE_BITS - used)
                .min(extent.sizes.hi.max(1.0).log2() as usize);
            lanes.push(Lanes {
                axis: extent.axis,
                mask: ((1 << bits) - 1) << used,
                dim: extent.dim.clone(),
                sizes: extent.sizes,
            });
            used += bits;
        }
        let mut points = Self {
            leaves: Vec::new(),
            lanes,
            sizes: setting.sizes.clone(),
        };
        points.leaves = setting
            .leaves
            .iter()
            .enumerate()
            .map(|(index, leaf)| points.draw(leaf, index as u64, used))
            .collect();
        points
    }

    fn mask(&self, axes: Axes) -> usize {
        self.lanes
            .iter()
            .filter(|lanes| axes.contains(lanes.axis))
            .map(|lanes| lanes.mask)
            .sum()
    }

    fn draw(&self, leaf: &Leaf, number: u64, lane_bits: usize) -> Samples {
        // A mask holds nothing but the ends of its range, while the other leaves are ordinary.
        let may_be_mask = leaf.range.hi == 0.0 || leaf.range == Interval::new(0.0, 1.0);
        let fixed = self.mask(Axes::all(32).without(leaf.varying));
        Samples::from_fn(|index| {
            let (row, index) = ((index >> lane_bits) as u64, (index & !fixed) as u64);
            let mut own = fastrand::Rng::with_seed(1 + (number << 32) + index);
            // Every other row is alike in all leaves, since cancellation needs near neighbours.
            let mut shared =
                fastrand::Rng::with_seed(u64::MAX - row - ((row / 8 % 2 * number) << 32));
            Ball::exact(if leaf.boolean {
                f64::from(own.u8(..4) > 0)
            } else if may_be_mask && row / 8 % 2 == 1 && row.is_multiple_of(2) {
                let end = if own.bool() {
                    leaf.range.lo
                } else {
                    leaf.range.hi
                };
                f64::from(end as f32)
            } else {
                draw(leaf.range, row, &mut shared, &mut own)
            })
        })
    }

    /// Applies an op at every point. `round` is given the function (`None` for a constant), its
    /// operands and its unrounded result.
    pub fn evaluate(
        &self,
        op: &Op,
        args: &[&Samples],
        round: impl Fn(Option<Func>, [Ball; 3], Ball) -> Ball,
    ) -> Samples {
        let apply =
            |func: Func, args: [Ball; 3]| round(Some(func), args, Ball::propagate(func, args));
        let join = |func: Func, a: Ball, b: Ball| apply(func, [a, b, Ball::default()]);
        match *op {
            Op::Input(index) => self.leaves[index].clone(),
            Op::Const(ref number) => {
                let rounded = estimate::constant(number.to_f64(), &round);
                Samples::from_fn(|_| rounded)
            }
            Op::Size(ref dim) => Samples::from_fn(|index| Ball::exact(self.size(dim, index))),
            Op::Map(func) => Samples::from_fn(|index| {
                apply(
                    func,
                    std::array::from_fn(|slot| {
                        args.get(slot).map_or(Ball::default(), |arg| arg.0[index])
                    }),
                )
            }),
            Op::Reduce(fold, axes) => self.reduce(args[0], fold, axes, join),
            Op::Scan {
                fold,
                axis,
                exclusive,
            } => {
                let start = Ball::exact(fold.identity().clamp(f32::MIN.into(), f32::MAX.into()));
                self.scan(axis, |index, before| match (exclusive, before) {
                    (true, None) => start,
                    (true, Some((at, total))) => join(fold.func(), total, args[0].0[at]),
                    (false, None) => args[0].0[index],
                    (false, Some((_, total))) => join(fold.func(), total, args[0].0[index]),
                })
            }
            Op::Recurrence(axis) => self.scan(axis, |index, before| {
                let (decay, term) = (args[0].0[index], args[1].0[index]);
                before.map_or(term, |(_, total)| apply(Func::Fma, [decay, total, term]))
            }),
            _ => Samples::from_fn(|_| Ball {
                value: f64::NAN,
                error: f64::INFINITY,
            }),
        }
    }

    /// Combines the lanes along `axes` with `join`, and weights a sum to the real axes' sizes.
    fn reduce(
        &self,
        operand: &Samples,
        fold: Fold,
        axes: Axes,
        join: impl Fn(Func, Ball, Ball) -> Ball,
    ) -> Samples {
        let mask = self.mask(axes);
        let mut rows = vec![Ball::default(); COUNT];
        for (index, element) in operand.iter().enumerate() {
            let row = &mut rows[index & !mask];
            *row = if index & mask == 0 {
                element
            } else {
                join(fold.func(), *row, element)
            };
        }
        Samples::from_fn(|index| {
            let reduced = self
                .lanes
                .iter()
                .filter(|lanes| fold == Fold::Sum && axes.contains(lanes.axis));
            let weight: f64 = reduced
                .map(|lanes| lanes.size(index) / lanes.count())
                .product();
            let Ball { value, error } = rows[index & !mask];
            Ball {
                value: value * weight,
                error: error * weight,
            }
        })
    }

    /// Steps along an axis. `step` is given an index, and the index and result before it.
    fn scan(&self, axis: usize, step: impl Fn(usize, Option<(usize, Ball)>) -> Ball) -> Samples {
        let mask = self.mask(Axes::one(axis));
        let mut results: Vec<Ball> = Vec::with_capacity(COUNT);
        for index in 0..COUNT {
            let before = (index & mask != 0).then(|| index - (1 << mask.trailing_zeros()));
            results.push(step(index, before.map(|before| (before, results[before]))));
        }
        Samples(results.into())
    }

    fn size(&self, dim: &Dim, index: usize) -> f64 {
        let (mut rest, mut size) = (dim.clone(), 1.0);
        for lanes in &self.lanes {
            let Some(own) = lanes.dim.as_ref().filter(|own| own.as_fixed().is_none()) else {
                continue;
            };
            if let Some(quotient) = rest
                .divide(own)
                .or_else(|| (rest == *own).then(|| Dim::fixed(1)))
            {
                (rest, size) = (quotient, size * lanes.size(index));
            }
        }
        let unrelated = || {
            self.sizes
                .iter()
                .find(|(other, _)| other == dim)
                .map_or(1.0, |(_, sizes)| sizes.hi)
        };
        rest.as_fixed()
            .map_or_else(unrelated, |factor| size * factor as f64)
    }
}

/// One f32 in `range`. Rows take turns at the scales where formulas go wrong.
fn draw(range: Interval, row: u64, shared: &mut fastrand::Rng, own: &mut fastrand::Rng) -> f64 {
    let range = range.clamp(Interval::symmetric(f32::MAX.into()));
    let signed = |rng: &mut fastrand::Rng, magnitude: f64| {
        if range.hi <= 0.0 || (range.lo < 0.0 && rng.bool()) {
            -magnitude
        } else {
            magnitude
        }
    };
    let scaled = |rng: &mut fastrand::Rng, lo: f64, hi: f64| {
        let hi = hi.min(range.magnitude().log2());
        let lo = lo.max(range.least_magnitude().log2()).min(hi);
        let magnitude = libm::exp2(lo + (hi - lo) * rng.f64());
        signed(rng, magnitude)
    };
    let value = match row % 8 {
        0 => scaled(own, -3.0, 3.0),
        1 => scaled(own, 2.0, 7.5),
        2 => scaled(shared, -26.0, -3.0) * (0.5 + own.f64()),
        3 => scaled(shared, 6.0, 30.0) + 8.0 * own.f64(),
        4 => scaled(own, -60.0, 128.0),
        5 => scaled(shared, 1.0, 12.0) * (1.0 + 0.01 * own.f64()),
        6 if row % 32 == 6 => [range.lo, range.hi, 0.0, 1.0][own.usize(..4)],
        6 => scaled(own, -12.0, 12.0),
        _ if own.bool() => range.lo + (range.hi - range.lo) * libm::exp2(-24.0 * own.f64()),
        _ => range.hi - (range.hi - range.lo) * libm::exp2(-24.0 * own.f64()),
    };
    let inside = if range.contains(value) {
        value
    } else {
        range.lo + (range.hi - range.lo) * own.f64()
    };
    f64::from(inside as f32)
}
