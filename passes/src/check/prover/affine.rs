//! Relations that bound differences, such as `x - max(x)` and `x - floor(x)`.

use super::effect::Error;
use super::relations::{Anchor, Form, Operand};
use super::sets::Reals;
use actlow_ir::{Fold, Func, Interval};

/// The value is `slope * anchor + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Affine {
    slope: f64,
    offset: Interval,
}

impl Affine {
    /// The relation of the largest or smallest of several values to the anchor of any one of them.
    pub fn extreme(self, fold: Fold) -> Self {
        let offset = match fold {
            Fold::Max => Interval::new(self.offset.lo, f64::INFINITY),
            Fold::Min => Interval::new(f64::NEG_INFINITY, self.offset.hi),
            _ => Interval::ALL,
        };
        Self { offset, ..self }
    }

    fn of(operand: Operand<Self>) -> Self {
        operand.form.unwrap_or(Self {
            slope: 0.0,
            offset: operand.values.span(),
        })
    }

    /// Restates `slopes * anchor + offset` with the one `slope`.
    fn restate(slopes: Interval, offset: Interval, slope: f64, anchor: &Anchor) -> Self {
        if slopes == Interval::point(slope) {
            return Self { slope, offset };
        }
        let offset = offset + (slopes - Interval::point(slope)) * anchor.range;
        Self { slope, offset }
    }

    fn scaled(self, by: Reals, anchor: &Anchor) -> Option<Self> {
        let by = by.span();
        let slopes = Interval::point(self.slope) * by;
        let constant = by.hi - by.lo <= 1e-6 * by.magnitude() && slopes.magnitude().is_finite();
        constant.then(|| Self::restate(slopes, self.offset * by, slopes.lo, anchor))
    }
}

impl Form for Affine {
    const IDENTITY: Self = Self {
        slope: 1.0,
        offset: Interval::point(0.0),
    };

    fn unary(self, func: Func, _: &Anchor, values: Reals) -> Option<Self> {
        let Self { slope, offset } = self;
        let (slope, offset) = match (func, values.sides) {
            (Func::Abs, [None, _]) => (slope, offset),
            (Func::Neg, _) | (Func::Abs, [_, None]) => (-slope, -offset),
            (Func::Floor, _) => (slope, offset + Interval::new(-1.0, 0.0)),
            _ => return None,
        };
        Some(Self { slope, offset })
    }

    fn binary(func: Func, anchor: &Anchor, a: Operand<Self>, b: Operand<Self>) -> Option<Self> {
        let [first, second] = [a, b].map(Self::of);
        let slopes = [first, second].map(|form| Interval::point(form.slope));
        match func {
            Func::Add => {
                let (sum, offset) = (slopes[0] + slopes[1], first.offset + second.offset);
                Some(Self::restate(sum, offset, sum.lo, anchor))
            }
            Func::Mul => {
                let by_b = a.form.and_then(|form| form.scaled(b.values, anchor));
                by_b.or_else(|| b.form?.scaled(a.values, anchor))
            }
            _ => {
                let slope = a.form.or(b.form)?.slope;
                let first = Self::restate(slopes[0], first.offset, slope, anchor).offset;
                let second = Self::restate(slopes[1], second.offset, slope, anchor).offset;
                let offset = match func {
                    Func::Select => first.hull(second),
                    _ => Interval::apply(func, [first, second, second]),
                };
                Some(Self { slope, offset })
            }
        }
    }

    fn inexact(self, error: Error, real: Reals) -> Self {
        let rounding = error.relative * real.magnitudes().hi;
        let total = (rounding + error.underflow + error.absolute) * (1.0 + 1e-9);
        let total = if total.is_nan() { f64::INFINITY } else { total };
        Self {
            offset: self.offset + Interval::symmetric(total),
            ..self
        }
    }

    fn limit(self, anchor: &Anchor) -> Reals {
        (Interval::point(self.slope) * anchor.range + self.offset).into()
    }

    fn is_useful(self, _: &Anchor) -> bool {
        self.slope != 0.0 && (self.offset.lo.is_finite() || self.offset.hi.is_finite())
    }
}
