//! `erf` and `erfc`, which no target has.

use super::coefficients::{ERF, ERF_TAIL, ERFC_DIVISOR, ERFC_EXPONENT};
use super::demand::Demand;
use super::expander::{Expander, Ranged, horner};
use super::pair::Scaled;
use actlow_ir::{Interval, Value};
use std::f64::consts::{LOG2_E, PI};

/// From here on `erf` rounds to 1.
const ERF_FLAT: f64 = 4.0;

/// From here on `erfc` rounds to 0.
const ERFC_FLAT: f64 = 10.5;

impl Expander<'_> {
    pub(super) fn erf<'b>(self, magnitude: Ranged<'b>) -> Value<'b> {
        let near = |x| self.sealed(self.fitted(&ERF, self.sealed(x * x))).fma(x, x);
        let far = |x: Ranged<'b>| 1.0 - falling(self.fitted(&ERF_TAIL, x.at_most(ERF_FLAT).value));
        self.regimes(magnitude, Interval::symmetric(1.0), near, far)
            .minimum(1.0)
    }

    pub(super) fn erfc(self, operand: Scaled<'_>) -> Value<'_> {
        let tail = if self.demand == Demand::Half {
            self.short_tail(operand)
        } else {
            self.tail(operand)
        };
        // An error bound alone lets an exponential fall just below zero.
        let tail = tail.maximum(0.0);
        let Scaled { factor, x, .. } = operand;
        let signed = if factor < 0.0 { -x.value } else { x.value };
        Ranged::new(signed, operand.range()).by_sign(2.0 - tail, tail)
    }

    /// `erfc |x|` to the accuracy of a 16-bit result, as one exponential.
    fn short_tail(self, operand: Scaled<'_>) -> Value<'_> {
        let x = self.magnitude(operand);
        falling(x * self.sealed(horner(ERFC_EXPONENT, x)))
    }

    /// `erfc |x|` as `e^(-x²)` over a divisor that is nearly a straight line.
    fn tail(self, operand: Scaled<'_>) -> Value<'_> {
        let x = self.magnitude(operand);
        let q = self.sealed(x * (x + 2.0).recip());
        let bend = q.fma(self.sealed(horner(ERFC_DIVISOR, q)), 1.0);
        // It is never below 1, but intervals cannot see that.
        let divisor = x.fma(PI.sqrt(), self.sealed(bend)).maximum(1.0);
        if !operand.paired {
            let square = Ranged::new(x * x, Interval::new(0.0, ERFC_FLAT * ERFC_FLAT));
            return self.exp2(Scaled::new(-LOG2_E, square)) * divisor.recip();
        }
        let operand = operand.within(Interval::symmetric(ERFC_FLAT));
        let square = operand.pair().mul(operand.pair());
        let exponent = Scaled {
            factor: -LOG2_E * operand.factor * operand.factor,
            x: Ranged::new(square.high, operand.x.range.square()),
            low: square.low,
            paired: true,
        };
        self.exp2(exponent) / divisor
    }

    fn magnitude(self, operand: Scaled<'_>) -> Value<'_> {
        let factor = operand.factor.abs();
        let x = if operand.paired {
            // The clamp is shared with the square, which needs the sign for its low part.
            operand.within(Interval::symmetric(ERFC_FLAT)).x.abs()
        } else {
            operand.x.abs().at_most(ERFC_FLAT / factor)
        };
        let x = self.sealed(x.value);
        if factor == 1.0 {
            x
        } else {
            self.sealed(x * factor)
        }
    }
}

/// `2^power` for a polynomial that is never positive, which intervals cannot see.
fn falling(power: Value<'_>) -> Value<'_> {
    power.minimum(0.0).exp2()
}
