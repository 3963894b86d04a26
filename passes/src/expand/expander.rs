//! The table of expansions, and the pieces that they share.

use super::demand::Demand;
use super::pair::Scaled;
use actlow_ir::{Func, Interval, Op, Target, Value};
use std::f64::consts::LOG2_E;

/// The smallest `f32` that no target flushes.
pub(super) const TINY: f64 = f32::MIN_POSITIVE as f64;

/// An `f32` value and the real numbers that it stands for.
#[derive(Clone, Copy)]
pub(super) struct Ranged<'b> {
    pub(super) value: Value<'b>,
    pub(super) range: Interval,
}

impl<'b> Ranged<'b> {
    pub(super) fn new(value: Value<'b>, range: Interval) -> Self {
        Self { value, range }
    }

    /// Whether this is the scalar `number`.
    pub(super) fn is(self, number: f64) -> bool {
        self.value.rank() == 0 && self.range == Interval::point(number)
    }

    /// Clamps to `bounds`, on each side where the range passes them.
    pub(super) fn within(self, bounds: Interval) -> Self {
        let mut value = self.value;
        if self.range.lo < bounds.lo {
            value = value.maximum(bounds.lo);
        }
        if self.range.hi > bounds.hi {
            value = value.minimum(bounds.hi);
        }
        Self::new(value, self.range.clamp(bounds))
    }

    pub(super) fn at_least(self, lo: f64) -> Self {
        self.within(Interval::new(lo, f64::INFINITY))
    }

    pub(super) fn at_most(self, hi: f64) -> Self {
        self.within(Interval::new(f64::NEG_INFINITY, hi))
    }

    pub(super) fn abs(self) -> Self {
        if self.range.lo >= 0.0 {
            self
        } else {
            Self::new(self.value.abs(), self.range.map(Func::Abs))
        }
    }

    /// `negative` where the value is below zero, and `otherwise` elsewhere.
    pub(super) fn by_sign(self, negative: Value<'b>, otherwise: Value<'b>) -> Value<'b> {
        if self.range.lo >= 0.0 {
            otherwise
        } else {
            self.value.lt(0.0).select(negative, otherwise)
        }
    }

    /// Extends a function of the magnitude to an odd one.
    pub(super) fn odd(self, of_magnitude: impl FnOnce(Self) -> Value<'b>) -> Value<'b> {
        let result = of_magnitude(self.abs());
        self.by_sign(-result, result)
    }
}

/// The coefficients of one polynomial, for an `f32` result and for a 16-bit one.
pub(super) struct Fit {
    pub(super) single: &'static [f32],
    pub(super) half: &'static [f32],
}

/// Expands functions of `f32` values for one target.
#[derive(Clone, Copy)]
pub(super) struct Expander<'t> {
    pub(super) target: &'t Target,
    pub(super) demand: Demand,
}

impl Expander<'_> {
    pub(super) fn apply<'b>(self, func: Func, args: &[Ranged<'b>]) -> Value<'b> {
        let x = args[0];
        let expansion = match func {
            Func::Sqrt => self.sqrt(x),
            Func::Rsqrt => x.value.rsqrt(),
            Func::Pow => self.pow(x, args[1]),
            Func::Exp => self.exp2(Scaled::new(LOG2_E, x)),
            Func::Exp2 => self.exp2(Scaled::new(1.0, x)),
            Func::Expm1 => self.expm1(x),
            Func::Sinh => x.odd(|x| self.sinh(x)),
            Func::Cosh => self.cosh(x.abs()),
            Func::Tanh => x.odd(|x| self.tanh(x)),
            Func::Log | Func::Log2 => self.logarithm(func, x),
            Func::Log1p => self.log1p(x),
            Func::Asinh => x.odd(|x| self.asinh(x)),
            Func::Atanh => x.odd(|x| self.atanh(x)),
            Func::Erf => x.odd(|x| self.erf(x)),
            Func::Erfc => self.erfc(Scaled::new(1.0, x)),
            Func::Sin | Func::Cos => self.wave(func, x),
            _ => {
                let args: Vec<_> = args.iter().map(|arg| arg.value).collect();
                return x.value.builder().map(func, &args);
            }
        };
        self.sealed(expansion)
    }

    /// Ends the tree of arithmetic that `x` belongs to, on a target that might regroup it.
    pub(super) fn sealed(self, x: Value<'_>) -> Value<'_> {
        match x.definition() {
            Some((Op::Map(func), _)) if self.target.regroups && func.is_arithmetic() => x.fence(),
            _ => x,
        }
    }

    /// `near` where `x` is inside `bounds`, and `far` elsewhere and for NaN. Both arms are always
    /// computed, so `near` gets a clamped operand, and `far` must be harmless inside.
    pub(super) fn regimes<'b>(
        self,
        x: Ranged<'b>,
        bounds: Interval,
        near: impl FnOnce(Value<'b>) -> Value<'b>,
        far: impl FnOnce(Ranged<'b>) -> Value<'b>,
    ) -> Value<'b> {
        let x = Ranged::new(self.sealed(x.value), x.range);
        let above = (x.range.lo < bounds.lo).then(|| x.value.ge(bounds.lo));
        let below = (x.range.hi > bounds.hi).then(|| x.value.le(bounds.hi));
        match above.into_iter().chain(below).reduce(|a, b| a & b) {
            None => near(x.value),
            Some(_) if x.range.lo > bounds.hi || x.range.hi < bounds.lo => far(x),
            Some(inside) => inside.select(near(x.within(bounds).value), far(x)),
        }
    }

    /// The polynomial of `fit` that meets the demand.
    pub(super) fn fitted<'b>(self, fit: &Fit, x: Value<'b>) -> Value<'b> {
        horner(
            if self.demand == Demand::Half {
                fit.half
            } else {
                fit.single
            },
            x,
        )
    }

    /// `x + x³·P(x²)`
    pub(super) fn odd_series<'b>(self, fit: &Fit, x: Value<'b>) -> Value<'b> {
        let square = self.sealed(x * x);
        (square * self.sealed(self.fitted(fit, square))).fma(x, x)
    }
}

/// A polynomial with at least two coefficients, the constant term first.
pub(super) fn horner<'b>(coefficients: &[f32], x: Value<'b>) -> Value<'b> {
    let mut rest = coefficients
        .iter()
        .rev()
        .map(|&coefficient| f64::from(coefficient));
    let first = x.fma(rest.next().unwrap_or(0.0), rest.next().unwrap_or(0.0));
    rest.fold(first, |sum, coefficient| sum.fma(x, coefficient))
}

pub(super) fn two_to(power: i32) -> f64 {
    2_f64.powi(power)
}

pub(super) fn is_power_of_two(x: f64) -> bool {
    x.abs() == Func::Binade.eval([x; 3])
}
