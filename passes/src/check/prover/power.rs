//! Relations that bound quotients, such as `x / max(|x|)` and `x * rsqrt(mean(x * x) + eps)`.

use super::effect::Error;
use super::relations::{Anchor, Form, Operand};
use super::sets::Reals;
use actlow_ir::{DType, Func, Interval};

const INFINITY: f64 = f64::INFINITY;

/// Covers the rounding of the few `f64` steps that make one relation from others.
const MARGIN: f64 = 1e-12;

/// With `t = |anchor|^power`, the value's magnitude is at most `hi * t + excess`. It is at least
/// `lo * t` wherever `|anchor|` is in `valid`; elsewhere something may have underflowed.
#[derive(Clone, Copy, Debug)]
pub struct Power {
    power: f64,
    lo: f64,
    hi: f64,
    excess: f64,
    valid: Interval,
}

/// A product of upper bounds, in which an absent bound stays absent.
fn times(a: f64, b: f64) -> f64 {
    if !a.is_finite() || !b.is_finite() {
        INFINITY
    } else if a == 0.0 || b == 0.0 {
        0.0
    } else {
        (a * b * (1.0 + MARGIN)).max(f64::MIN_POSITIVE)
    }
}

/// Makes a lower bound of an `f64` result that may have overflowed, or be `0 * ∞`.
fn at_least(x: f64) -> f64 {
    if x > f64::MIN_POSITIVE {
        x.min(f64::MAX) * (1.0 - MARGIN)
    } else {
        0.0
    }
}

fn raise(x: f64, power: f64) -> f64 {
    match power {
        0.0 => 1.0,
        1.0 => x,
        -1.0 => 1.0 / x,
        2.0 => x * x,
        0.5 => x.sqrt(),
        _ => Func::Pow.eval([x, power, 0.0]),
    }
}

fn raised(magnitudes: Interval, power: f64) -> Interval {
    let [a, b] = [magnitudes.lo, magnitudes.hi].map(|x| raise(x, power));
    Interval::new(
        at_least(a.min(b)),
        times(a.max(b), 1.0).max(f64::MIN_POSITIVE),
    )
}

impl Power {
    /// The relation that the bounds on a value and on the anchor imply by themselves.
    fn implied(values: Reals, power: f64, anchor: &Anchor) -> Self {
        let (own, t) = (values.magnitudes(), raised(anchor.magnitudes, power));
        Self {
            power,
            lo: at_least(own.lo / t.hi),
            hi: times(own.hi, 1.0 / t.lo),
            ..Self::IDENTITY
        }
    }

    /// The upper bound alone.
    pub fn above(self) -> Self {
        Self { lo: 0.0, ..self }
    }

    /// The lower bound alone.
    pub fn below(self) -> Self {
        Self {
            hi: INFINITY,
            ..self
        }
    }

    /// The lower bound alone, and only where the value related by `guard` exceeds `magnitude`.
    pub fn guarded(self, guard: Self, magnitude: f64) -> Option<Self> {
        let guard = guard.except_below(magnitude);
        let valid = both_valid(self, guard);
        (self.lo > 0.0 && guard.lo > 0.0).then_some(Self {
            valid,
            ..self.below()
        })
    }

    /// The relation of the sum of `count` magnitudes, where this one's `hi` holds for all together.
    pub fn summed(self, count: f64) -> Self {
        Self {
            excess: self.excess * count,
            ..self.above()
        }
    }

    /// The relation after a product with any magnitude in `by`.
    pub fn scaled(self, by: Interval) -> Self {
        Self {
            lo: at_least(self.lo * by.lo),
            hi: times(self.hi, by.hi),
            excess: if self.excess == 0.0 {
                0.0
            } else {
                times(self.excess, by.hi)
            },
            ..self
        }
    }

    /// Gives up the lower bound wherever it is less than `magnitude`.
    pub fn except_below(mut self, magnitude: f64) -> Self {
        if magnitude > 0.0 && self.lo > 0.0 {
            let threshold = times(magnitude, 1.0 / self.lo);
            if self.power > 0.0 {
                self.valid.lo = self.valid.lo.max(raise(threshold, 1.0 / self.power));
            } else if self.power < 0.0 {
                self.valid.hi = self.valid.hi.min(raise(threshold, 1.0 / self.power));
            } else if threshold > 1.0 {
                self.lo = 0.0;
            }
        }
        self
    }

    /// The relation of a magnitude that may be up to `loss` smaller.
    pub fn less(self, loss: f64) -> Self {
        /// How much larger than the loss the bound must be, for the loss to count as relative.
        const RATIO: f64 = 256.0;
        if loss == 0.0 {
            return self;
        }
        (self.except_below(RATIO * loss)).scaled(Interval::new(1.0 - 1.0 / RATIO, 1.0))
    }

    /// Bounds that hold everywhere and need no excess, for magnitudes of at least `least`.
    fn unconditional(self, anchor: &Anchor, least: f64) -> Interval {
        let all = anchor.magnitudes;
        let before = Interval::new(all.lo, self.valid.lo.min(all.hi));
        let after = Interval::new(self.valid.hi.max(all.lo), all.hi);
        let left_out = [
            (all.lo < self.valid.lo, before),
            (all.hi > self.valid.hi, after),
        ];
        let lo = (left_out.into_iter().filter(|(exists, _)| *exists))
            .map(|(_, part)| at_least(least / raised(part, self.power).hi))
            .fold(self.lo, f64::min);
        let hi = match self.excess {
            0.0 => self.hi,
            excess if 2.0 * excess < least => times(self.hi, least / (least - excess)),
            _ => INFINITY,
        };
        Interval::new(lo, hi)
    }

    fn product(a: Self, b: Self, [a_most, b_most]: [f64; 2]) -> Self {
        let carried = |excess: f64, by| {
            if excess == 0.0 {
                0.0
            } else {
                times(excess, by)
            }
        };
        Self {
            power: a.power + b.power,
            lo: at_least(a.lo * b.lo),
            hi: times(a.hi, b.hi),
            excess: carried(a.excess, b_most) + carried(b.excess, a_most),
            valid: both_valid(a, b),
        }
    }

    fn sum(a: Self, b: Self, [first, second]: [Reals; 2]) -> Self {
        let upper = Self {
            hi: times(a.hi + b.hi, 1.0),
            excess: a.excess + b.excess,
            ..a
        };
        // How far the terms reach on the side of zero that they mostly keep off.
        let opposed = [0, 1].map(|side| first.reach()[side] + second.reach()[side]);
        let opposed = opposed[0].min(opposed[1]);
        let (large, small) = if a.lo >= b.lo { (a, b) } else { (b, a) };
        let (lo, valid, loss) = if opposed > 0.0 && large.lo > small.hi {
            (large.lo - times(small.hi, 1.0), large.valid, small.excess)
        } else {
            (large.lo + small.lo, both_valid(a, b), 2.0 * opposed)
        };
        let lo = at_least(lo);
        Self { lo, valid, ..upper }.less(loss)
    }

    /// The relation of a value that is one or the other, as `func` picks.
    fn choice(func: Func, a: Self, b: Self, values: [Reals; 2]) -> Self {
        let either = Self {
            power: a.power,
            lo: a.lo.min(b.lo),
            hi: a.hi.max(b.hi),
            excess: a.excess.max(b.excess),
            valid: both_valid(a, b),
        };
        let negative = values.map(|values| values.reach()[0]);
        let larger = usize::from(b.lo > a.lo);
        match func {
            Func::Max if negative[larger] < DType::F32.epsilon() => {
                let Self { lo, valid, .. } = [a, b][larger];
                Self {
                    lo,
                    valid,
                    ..either
                }
                .less(2.0 * negative[larger])
            }
            Func::Min if negative == [0.0; 2] => Self {
                hi: a.hi.min(b.hi),
                ..either
            },
            _ => either,
        }
    }
}

/// Where the lower bounds of both hold. One of zero holds everywhere.
fn both_valid(a: Power, b: Power) -> Interval {
    let [a, b] = [a, b].map(|form| {
        if form.lo > 0.0 {
            form.valid
        } else {
            Interval::NON_NEGATIVE
        }
    });
    Interval::new(a.lo.max(b.lo), a.hi.min(b.hi))
}

impl Form for Power {
    const IDENTITY: Self = Self {
        power: 1.0,
        lo: 1.0,
        hi: 1.0,
        excess: 0.0,
        valid: Interval::NON_NEGATIVE,
    };

    fn unary(self, func: Func, anchor: &Anchor, values: Reals) -> Option<Self> {
        Some(match func {
            Func::Neg | Func::Abs => self,
            Func::Binade => {
                (self.except_below(DType::F32.min_normal())).scaled(Interval::new(0.5, 1.0))
            }
            Func::Sqrt => Self {
                power: 0.5 * self.power,
                lo: at_least(self.lo.sqrt()),
                hi: times(self.hi.sqrt(), 1.0),
                excess: times(self.excess.sqrt(), 1.0),
                ..self
            },
            Func::Recip | Func::Rsqrt => {
                let exponent = if func == Func::Recip { -1.0 } else { -0.5 };
                let bounds = self.unconditional(anchor, values.magnitudes().lo);
                let Interval { lo, hi } = raised(bounds, exponent);
                let power = exponent * self.power;
                Self {
                    power,
                    lo,
                    hi,
                    ..Self::IDENTITY
                }
            }
            _ => return None,
        })
    }

    fn binary(func: Func, anchor: &Anchor, a: Operand<Self>, b: Operand<Self>) -> Option<Self> {
        let values = [a.values, b.values];
        if func == Func::Mul {
            return Some(match (a.form, b.form) {
                (Some(a), Some(b)) => Self::product(a, b, values.map(|it| it.magnitudes().hi)),
                (Some(form), None) => form.scaled(b.values.magnitudes()),
                (None, form) => form?.scaled(a.values.magnitudes()),
            });
        }
        let power = a.form.or(b.form)?.power;
        let [a, b] = [a, b].map(|operand| {
            let own = operand.form.filter(|form| form.power == power);
            own.unwrap_or_else(|| Self::implied(operand.values, power, anchor))
        });
        Some(match func {
            Func::Add => Self::sum(a, b, values),
            _ => Self::choice(func, a, b, values),
        })
    }

    fn inexact(self, error: Error, _: Reals) -> Self {
        let spread = Interval::new((1.0 - error.relative).max(0.0), 1.0 + error.relative);
        let mut form = self.except_below(error.underflow).scaled(spread);
        form.excess += error.enlarged();
        form.less(error.absolute)
    }

    fn limit(self, anchor: &Anchor) -> Reals {
        let t = raised(anchor.magnitudes, self.power);
        let holds = anchor.magnitudes.within(self.valid);
        let lo = if holds { at_least(self.lo * t.lo) } else { 0.0 };
        Reals::with_magnitudes(Interval::new(
            lo,
            times(times(self.hi, t.hi) + self.excess, 1.0),
        ))
    }

    fn is_useful(self, anchor: &Anchor) -> bool {
        let relates = self.power != 0.0 || !anchor.summed.is_empty();
        relates && self.power.abs() <= 8.0 && (self.lo > 0.0 || self.hi < INFINITY)
    }
}
