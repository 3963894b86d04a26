//! Exponentials and hyperbolic functions, all from the target's `exp2`.

use super::coefficients::{EXPM1, SINH, TANH};
use super::expander::{Expander, Ranged, two_to};
use super::pair::{Pair, Scaled};
use actlow_ir::{Interval, Value};
use std::f64::consts::{LN_2, LOG2_E};

/// Two to this power overflows, and its reciprocal rounds to zero.
pub(super) const SATURATED: f64 = 160.0;

/// Where the series give way to exponentials, whose differences no longer cancel.
const NEAR: Interval = Interval::symmetric(1.0);

impl Expander<'_> {
    pub(super) fn exp2(self, power: Scaled<'_>) -> Value<'_> {
        if power.paired && power.range().magnitude() > 1.0 {
            return exp2_of_pair(power);
        }
        // Far enough out, the product overflows, or the target's error bound grows past all use.
        let power = if power.range().lo < -two_to(20) {
            power.within(Interval::new(-SATURATED, f64::INFINITY))
        } else {
            power
        };
        match power.factor {
            1.0 => power.x.value.exp2(),
            factor => (self.sealed(power.x.value) * factor).exp2(),
        }
    }

    pub(super) fn expm1(self, x: Ranged<'_>) -> Value<'_> {
        self.regimes(
            x,
            NEAR,
            |x| (x * self.sealed(self.fitted(&EXPM1, x))).fma(x, x),
            |x| self.exp2(Scaled::new(LOG2_E, x)) - 1.0,
        )
    }

    pub(super) fn sinh(self, magnitude: Ranged<'_>) -> Value<'_> {
        self.regimes(
            magnitude,
            NEAR,
            |x| self.odd_series(&SINH, x),
            |x| half_exp(x.value, 1.0) - half_exp(x.value, -1.0),
        )
    }

    pub(super) fn cosh(self, magnitude: Ranged<'_>) -> Value<'_> {
        let x = self.sealed(magnitude.value);
        half_exp(x, 1.0) + half_exp(x, -1.0)
    }

    pub(super) fn tanh<'b>(self, magnitude: Ranged<'b>) -> Value<'b> {
        /// From here on the result rounds to 1.
        const FLAT: f64 = 10.0;
        let far = |x: Ranged<'b>| {
            let growth = self.exp2(Scaled::new(2.0 * LOG2_E, x.at_most(FLAT)));
            self.sealed((growth + 1.0).recip()).fma(-2.0, 1.0)
        };
        self.regimes(magnitude, NEAR, |x| self.odd_series(&TANH, x), far)
            .minimum(1.0)
    }
}

/// `e^(sign·x) / 2`, which fits a little further than the exponential does.
fn half_exp(x: Value<'_>, sign: f64) -> Value<'_> {
    x.fma(sign * LOG2_E, -1.0).exp2()
}

/// `2^(high + low) = 2^high · (1 + low·ln 2)`
fn exp2_of_pair(power: Scaled<'_>) -> Value<'_> {
    let may_overflow = power.range().hi >= 128.0;
    let power = power.within(Interval::symmetric(SATURATED));
    let Pair { high, low } = power.pair().scale(power.factor);
    let rough = high.exp2();
    let Some(low) = low else {
        return rough;
    };
    // It is this small wherever the power was not clamped, but intervals cannot see that.
    let correction = (low * LN_2).clamp(-two_to(-10), two_to(-10));
    if may_overflow {
        // The other form would make NaN of an infinity.
        rough * (correction + 1.0)
    } else {
        rough.fma(correction, rough)
    }
}
