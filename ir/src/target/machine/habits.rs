//! The choices that a seed makes wherever a target leaves one open.

use crate::DType;
use crate::hash::scramble;
use crate::target::{Formula, Rounding};

/// The choices for one op on one set of operands. Without a seed, each is the default.
///
/// The worst cases need many ops to err the same way, which independent draws would hardly ever
/// give. So a seed makes most kinds of choice once for every op, or once for each kind of op, and
/// only the rest anew for each set of operands.
pub(super) struct Dice(Option<Draws>);

struct Draws {
    seed: u64,
    op: u64,
    operands: u64,
}

/// The kinds of choice.
#[derive(Clone, Copy)]
enum Choice {
    Flush,
    Formula,
    Direction,
    Error,
}

impl Dice {
    #[inline]
    pub(super) fn new(habits: Option<u64>, op: u64, operands: [f64; 3]) -> Self {
        Self(habits.map(|seed| Draws {
            seed,
            op,
            operands: operands.iter().fold(op, |hash, x| mix(hash, x.to_bits())),
        }))
    }

    #[inline]
    fn draw(&self, choice: Choice) -> Option<u64> {
        let draws = self.0.as_ref()?;
        let everywhere = mix(draws.seed, choice as u64);
        let scope = match everywhere % 3 {
            0 => 0,
            1 => draws.op,
            _ => draws.operands,
        };
        Some(mix(everywhere, scope))
    }

    /// Whether subnormals become zero, on a target where they may.
    #[inline]
    pub(super) fn flushes(&self) -> bool {
        self.draw(Choice::Flush).is_none_or(|draw| draw % 2 == 0)
    }

    /// The formula to follow; `None` to compute the function directly.
    #[inline]
    pub(super) fn formula(&self, formulas: &[Formula]) -> Option<Formula> {
        let first = *formulas.first()?;
        self.draw(Choice::Formula).map_or(Some(first), |draw| {
            let index = draw % (formulas.len() as u64 + 1);
            formulas.get(index as usize).copied()
        })
    }

    /// One of the neighbours of `real` that `rounding` allows.
    pub(super) fn round(&self, rounding: Rounding, dtype: DType, real: f64) -> f64 {
        let ways: &[fn(f64) -> f64] = match rounding {
            Rounding::Nearest => &[f64::round_ties_even],
            Rounding::NearestOrTowardZero => &[f64::round_ties_even, f64::trunc],
            Rounding::EitherWay => &[
                f64::round_ties_even,
                f64::trunc,
                f64::floor,
                f64::ceil,
                |x| x.abs().ceil().copysign(x),
            ],
        };
        let index = self.draw(Choice::Direction).unwrap_or(0) % ways.len() as u64;
        to_grid(dtype, real, ways[index as usize])
    }

    /// An f32 within `bound` of `real`, and often as far from it as that allows.
    #[inline]
    pub(super) fn stray(&self, real: f64, bound: impl FnOnce() -> f64) -> f64 {
        let nearest = DType::F32.round(real);
        let Some(draw) = self.draw(Choice::Error).filter(|_| nearest.is_finite()) else {
            return nearest;
        };
        let share = match draw % 8 {
            0..3 => 1.0,
            3..6 => -1.0,
            _ => f64::from((draw >> 32) as i32) / -f64::from(i32::MIN),
        };
        let bound = bound();
        if bound.is_infinite() {
            // Only sine and cosine go unbounded: their phase is lost, but not their range.
            return DType::F32.round(share);
        }
        let inward = if share > 0.0 { f64::floor } else { f64::ceil };
        let strayed = real + share * bound;
        let value = to_grid(DType::F32, strayed, inward);
        if (value - real).abs() <= bound || value.is_infinite() {
            value
        } else {
            nearest
        }
    }
}

/// Rounds `x` to `dtype` by applying `to_whole` to its count of units in the last place.
fn to_grid(dtype: DType, x: f64, to_whole: fn(f64) -> f64) -> f64 {
    let ulp = dtype.ulp(x);
    dtype.round(to_whole(x / ulp) * ulp)
}

/// Folds `word` into `hash`.
pub(super) fn mix(hash: u64, word: u64) -> u64 {
    scramble((hash.rotate_left(23) ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15))
}
