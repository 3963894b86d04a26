//! Logarithms and inverse hyperbolic functions.

use super::coefficients::LOG;
use super::expander::{Expander, Ranged, two_to};
use actlow_ir::target::Accuracy;
use actlow_ir::{Func, Interval, Value};
use std::f64::consts::{LN_2, LOG2_E};

/// Where a fast built-in has only an absolute error bound, and so no correct digit beside 1.
const AROUND_ONE: Interval = Interval::new(0.5, 2.0);

impl Expander<'_> {
    /// `Log` or `Log2`.
    pub(super) fn logarithm(self, func: Func, x: Ranged<'_>) -> Value<'_> {
        let builtin = self.target.builtin(func);
        if builtin.is_some_and(|builtin| matches!(builtin.accuracy, Accuracy::Ulp { .. })) {
            return x.value.map(func);
        }
        let near = |x| self.log1p_near_zero(self.sealed(x - 1.0));
        match func {
            Func::Log => self.regimes(x, AROUND_ONE, near, |x| self.builtin_log(x.value)),
            _ => self.regimes(
                x,
                AROUND_ONE,
                |x| self.sealed(near(x)) * LOG2_E,
                |x| x.value.log2(),
            ),
        }
    }

    pub(super) fn log1p(self, x: Ranged<'_>) -> Value<'_> {
        let near = AROUND_ONE - Interval::point(1.0);
        self.regimes(
            x,
            near,
            |x| self.log1p_near_zero(x),
            |x| self.builtin_log(plus_one(x)),
        )
    }

    /// `log1p(x + x² / (1 + √(1 + x²)))`, and `log(x) + log(2)` once the ones are lost.
    pub(super) fn asinh(self, magnitude: Ranged<'_>) -> Value<'_> {
        let moderate = Interval::symmetric(two_to(12));
        let near = |x| {
            let square = self.sealed(x * x);
            let excess = square * ((square + 1.0).sqrt() + 1.0).recip();
            let range = magnitude.range.clamp(moderate) * Interval::new(1.0, 2.0);
            self.log1p(Ranged::new(x + excess, range))
        };
        self.regimes(magnitude, moderate, near, |x| {
            self.builtin_log(x.at_least(moderate.hi).value) + LN_2
        })
    }

    /// `log1p(2x / (1 - x)) / 2`, which is invalid past 1.
    pub(super) fn atanh(self, magnitude: Ranged<'_>) -> Value<'_> {
        let (x, range) = (self.sealed(magnitude.value), magnitude.range);
        let ratio = (x + x) / self.sealed(1.0 - x);
        let range = (range + range) / (Interval::point(1.0) - range);
        self.sealed(self.log1p(Ranged::new(ratio, range))) * 0.5
    }

    fn builtin_log(self, x: Value<'_>) -> Value<'_> {
        if self.target.builtin(Func::Log).is_some() {
            x.log()
        } else {
            x.log2() * LN_2
        }
    }

    /// With `s = x / (2 + x)`, the logarithm is `2s + s³·P(s²)`. Writing `2s` as `x - s·x` leaves
    /// the error of the division in the smaller term.
    fn log1p_near_zero(self, x: Value<'_>) -> Value<'_> {
        let s = self.sealed(x * (x + 2.0).recip());
        let square = self.sealed(s * s);
        let rest = square.fma(self.sealed(self.fitted(&LOG, square)), -x);
        s.fma(self.sealed(rest), x)
    }
}

/// `1 + x`, which must not round up from the largest float.
fn plus_one(x: Ranged<'_>) -> Value<'_> {
    if x.range.hi < two_to(127) {
        x.value + 1.0
    } else {
        (x.value.minimum(two_to(25)) + 1.0).maximum(x.value)
    }
}
