//! Ops on infinities: those that are meant, and those that an overflow has left.

use super::effect::Effect;
use super::rules::Rules;
use super::sets::{Floats, SIGNS, overlap};
use crate::check::{Kind, harmless_near};
use actlow_ir::target::{Accuracy, Builtin};
use actlow_ir::{DType, Func, Interval};
use smallvec::SmallVec;

/// One kind of value that an operand may hold.
#[derive(Clone, Copy)]
pub enum Piece {
    Finite(Interval),
    Infinite(f64),
    Spilled(Interval),
}

impl Piece {
    pub fn all(floats: Floats) -> SmallVec<[Self; 3]> {
        let mut pieces: SmallVec<_> = floats.finite.pieces().map(Self::Finite).collect();
        for (side, sign) in SIGNS.into_iter().enumerate() {
            pieces.extend(floats.infinite[side].then_some(Self::Infinite(sign)));
            pieces.extend(floats.spilled[side].map(|least| Self::Spilled(beyond(sign, least))));
        }
        pieces
    }

    pub fn reals(self) -> Interval {
        match self {
            Self::Finite(range) | Self::Spilled(range) => range,
            Self::Infinite(sign) => beyond(sign, f64::MAX),
        }
    }

    /// The extremes of what a device holds.
    fn ends(self) -> [f64; 2] {
        match self {
            Self::Finite(range) => [range.lo, range.hi],
            _ => [self.reals().hi.signum() * f64::INFINITY; 2],
        }
    }
}

fn beyond(sign: f64, magnitude: f64) -> Interval {
    Interval::point(sign * magnitude).hull(Interval::point(sign * f64::INFINITY))
}

impl Rules<'_> {
    /// Applies `func` where an operand has overflowed.
    pub fn absorb(self, func: Func, builtin: &Builtin, pieces: [Piece; 3]) -> Effect {
        let reals = pieces.map(Piece::reals);
        let real = Interval::apply(func, reals);
        let passes_over = matches!(func, Func::Max | Func::Min)
            && real.magnitude().is_finite()
            && overlap(reals[0], reals[1]).is_none();
        if corners(func, pieces).any(f64::is_nan) {
            Effect::wrong(None)
        } else if passes_over || func.is_predicate() && real.lo == real.hi {
            real.into()
        } else if real.magnitude().is_infinite() && real.least_magnitude() >= 1.0 {
            let rounded = real.least_magnitude() * (1.0 - 2.0 * DType::Bf16.epsilon());
            let saturates = builtin.accuracy == Accuracy::Rounded
                && reals
                    .iter()
                    .all(|it| self.may_saturate(it.least_magnitude()));
            let most = if saturates {
                DType::F32.largest()
            } else {
                f64::MAX
            };
            Effect::spilled(real.hi, rounded.min(most), None)
        } else if real.magnitude().is_finite()
            && real.hi - real.lo <= harmless_near(real.magnitude())
        {
            let largest = Interval::point(DType::F32.largest());
            self.stray(func, builtin.accuracy, largest, real.into())
        } else {
            Effect::wrong(None)
        }
    }
}

fn corners(func: Func, pieces: [Piece; 3]) -> impl Iterator<Item = f64> {
    let ends = pieces.map(Piece::ends);
    (0..1 << func.arity())
        .map(move |corner| func.eval([0, 1, 2].map(|arg| ends[arg][corner >> arg & 1])))
}

/// Applies `func` where an operand is an infinity that is meant, and none has overflowed.
pub fn on_infinities(func: Func, pieces: [Piece; 3]) -> Effect {
    if corners(func, pieces).any(f64::is_nan) {
        return Effect::wrong(Some(Kind::Invalid));
    }
    let range = corners(func, pieces)
        .map(Interval::point)
        .reduce(Interval::hull);
    let range = range.unwrap_or(Interval::ALL);
    let dtype = if func.is_predicate() {
        DType::Bool
    } else {
        DType::F32
    };
    Floats::admitting(dtype, range).into()
}
