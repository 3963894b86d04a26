//! The first attempt: `f64` with a running bound on the error.

use super::activations::Activation;
use super::arithmetic::{Arithmetic, Class, Direct};
use crate::{Ball, Func, Interval, Number};
use num_rational::BigRational;
use std::cmp::Ordering;

/// Values stay below this, and errors above its reciprocal, so that no slope that matters overflows
/// or underflows.
const RANGE: f64 = 1e150;

/// Four units in the last place, which covers every function of `libm`.
const LIBRARY_ERROR: f64 = 4.0 * f64::EPSILON;

/// A slope describes a function that bends, such as the cosine, only this close to its operand.
const SLOPE_REACH: f64 = 1e-8;

pub(super) struct Plain;

impl Arithmetic for Plain {
    type Real = Ball;

    const UNKNOWN: Ball = Ball {
        value: 0.0,
        error: f64::INFINITY,
    };

    #[inline]
    fn exact(x: f64) -> Ball {
        Ball::exact(x)
    }

    fn number(&self, number: &Number) -> Ball {
        let value = number.to_f64();
        let exact = match number {
            Number::Ratio(ratio) => BigRational::from_float(value).as_ref() == Some(ratio),
            _ => value.is_infinite(),
        };
        if exact {
            Ball::exact(value)
        } else {
            rounded(Ball::exact(value), f64::EPSILON)
        }
    }

    #[inline]
    fn apply(&self, func: Func, [a, b]: [&Ball; 2]) -> Ball {
        use Func::*;
        let result = Ball::propagate(func, [*a, *b, *b]);
        let was_exact = || a.error == 0.0 && b.error == 0.0;
        match func {
            Neg | Abs | Floor => result,
            Add | Sub | Mul | Div | Sqrt
                if was_exact() && is_exact(func, a.value, b.value, result.value) =>
            {
                result
            }
            Add | Sub | Mul | Div | Sqrt | Recip => rounded(result, f64::EPSILON / 2.0),
            Sin | Cos | Sinh | Cosh | Asinh | Atanh | Log1p | Pow
                if a.error.max(b.error) > SLOPE_REACH =>
            {
                Self::UNKNOWN
            }
            _ => rounded(result, LIBRARY_ERROR),
        }
    }

    #[inline]
    fn compare(a: &Ball, b: &Ball) -> Option<Ordering> {
        let slack = a.error + b.error;
        let certain = slack == 0.0 || (a.value - b.value).abs() > slack;
        a.value.partial_cmp(&b.value).filter(|_| certain)
    }

    fn either(a: &Ball, b: &Ball) -> Ball {
        Ball {
            value: a.value,
            error: a.error.max((a.value - b.value).abs() + b.error),
        }
    }

    #[inline]
    fn class(x: &Ball) -> Class {
        match x.error {
            0.0 => Class::of_exact(x.value),
            f64::INFINITY => Class::Unknown,
            _ => Class::Ordinary,
        }
    }

    #[inline]
    fn bounds(x: &Ball) -> Interval {
        if x.error == 0.0 {
            return Interval::point(x.value);
        }
        let reach = x.error + x.value.abs() * f64::EPSILON;
        Interval::new(x.value - reach, x.value + reach)
    }

    fn whole(x: &Ball) -> Option<i64> {
        (x.error == 0.0).then_some(x.value as i64)
    }

    const DIRECT: Option<Direct<Ball>> = Some(|activation, x| {
        if !Self::class(x).is_finite() {
            return Self::UNKNOWN;
        }
        let value = activation.eval(x.value);
        let change = |x: f64| (activation.eval(x) - value).abs();
        let Interval { lo, hi } = Self::bounds(x);
        let error = if lo == hi {
            0.0
        } else {
            change(lo).max(change(hi))
        };
        rounded(Ball { value, error }, Activation::RELATIVE_ERROR)
    });
}

#[inline]
fn rounded(ball: Ball, relative_error: f64) -> Ball {
    let error = ball.error + ball.value.abs() * relative_error + 1.0 / RANGE;
    if ball.value.abs() + error < RANGE {
        Ball { error, ..ball }
    } else {
        Plain::UNKNOWN
    }
}

/// Whether `result` came from `a` and `b` with no rounding.
#[inline]
fn is_exact(func: Func, a: f64, b: f64, result: f64) -> bool {
    let in_range = (1.0 / RANGE..RANGE).contains(&result.abs());
    let adds_up = |b: f64| (in_range || result == 0.0) && result - a == b && result - b == a;
    match func {
        Func::Add => adds_up(b),
        Func::Sub => adds_up(-b),
        Func::Mul => in_range && a.mul_add(b, -result) == 0.0,
        Func::Div => in_range && result.mul_add(b, -a) == 0.0,
        _ => in_range && result.mul_add(result, -a) == 0.0,
    }
}
