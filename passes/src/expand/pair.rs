//! Arithmetic that keeps what each rounding loses, in a second float.
//!
//! An exponential turns the absolute error of its operand into relative error, so rounding an
//! operand near 100 costs about 100 units in the last place. A pair has bits to spare. It needs a
//! target that rounds to nearest, does not regroup, and has a true fused multiply-add.

use super::expander::{Ranged, is_power_of_two};
use actlow_ir::{DType, Func, Interval, Operand, Value};

/// `high + low`, where `low` is of the size of the rounding error of `high`.
#[derive(Clone, Copy)]
pub(super) struct Pair<'b> {
    pub(super) high: Value<'b>,
    pub(super) low: Option<Value<'b>>,
}

impl<'b> Pair<'b> {
    pub(super) fn exact(high: Value<'b>) -> Self {
        Self { high, low: None }
    }

    pub(super) fn constant(beside: Value<'b>, x: f64) -> Self {
        let constant = |x: f64| x.into_value(beside.builder()).concrete();
        let high = DType::F32.round(x);
        Self {
            high: constant(high),
            low: (x != high).then(|| constant(x - high)),
        }
    }

    pub(super) fn neg(self) -> Self {
        Self {
            high: -self.high,
            low: self.low.map(|low| -low),
        }
    }

    pub(super) fn abs(self) -> Self {
        Self {
            high: self.high.abs(),
            low: self.low.map(|low| self.high.lt(0.0).select(-low, low)),
        }
    }

    /// `Max` or `Min` against a bound.
    pub(super) fn limit(self, func: Func, bound: f64) -> Self {
        let high = self.high.with(func, bound);
        Self {
            high,
            low: self.low.map(|low| high.equals(self.high).select(low, 0.0)),
        }
    }

    /// Knuth's two-sum.
    pub(super) fn add(self, other: Self) -> Self {
        let high = self.high + other.high;
        let share = high - self.high;
        let lost = (self.high - (high - share)) + (other.high - share);
        let lows = self.low.into_iter().chain(other.low);
        Self {
            high,
            low: Some(lows.fold(lost, |sum, low| sum + low)),
        }
    }

    pub(super) fn mul(self, other: Self) -> Self {
        let high = self.high * other.high;
        let lost = self.high.fma(other.high, -high);
        let cross = [(self.low, other.high), (other.low, self.high)].into_iter();
        let low = cross.fold(lost, |sum, (low, factor)| {
            low.map_or(sum, |low| low.fma(factor, sum))
        });
        Self {
            high,
            low: Some(low),
        }
    }

    pub(super) fn scale(self, factor: f64) -> Self {
        match factor {
            1.0 => self,
            _ if is_power_of_two(factor) => Self {
                high: self.high * factor,
                low: self.low.map(|low| low * factor),
            },
            _ => self.mul(Self::constant(self.high, factor)),
        }
    }
}

/// The operand of an exponential: `factor · (x + low)`, so that constants fold into one.
#[derive(Clone, Copy)]
pub(super) struct Scaled<'b> {
    pub(super) factor: f64,
    pub(super) x: Ranged<'b>,
    pub(super) low: Option<Value<'b>>,
    /// Whether to go on in pairs.
    pub(super) paired: bool,
}

impl<'b> Scaled<'b> {
    pub(super) fn new(factor: f64, x: Ranged<'b>) -> Self {
        Self {
            factor,
            x,
            low: None,
            paired: false,
        }
    }

    pub(super) fn range(self) -> Interval {
        Interval::point(self.factor) * self.x.range
    }

    /// Clamps `x` so that the product keeps to about `bounds`, and leaves `low` as it is.
    pub(super) fn within(self, bounds: Interval) -> Self {
        let [a, b] = [bounds.lo, bounds.hi].map(|end| end / self.factor);
        Self {
            x: self.x.within(Interval::new(a.min(b), a.max(b))),
            ..self
        }
    }

    pub(super) fn pair(self) -> Pair<'b> {
        Pair {
            high: self.x.value,
            low: self.low,
        }
    }
}
