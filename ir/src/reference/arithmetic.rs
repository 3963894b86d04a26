//! What the evaluator asks of a number system.

use super::activations::Activation;
use crate::{Func, Interval, Number};
use std::cmp::Ordering;

/// Real numbers that are known to some precision. Each is finite, or exactly ±∞ or NaN, or unknown.
pub(super) trait Arithmetic {
    type Real: Clone;

    /// A number of which nothing is known, not even that it is finite.
    const UNKNOWN: Self::Real;

    fn exact(x: f64) -> Self::Real;

    fn number(&self, number: &Number) -> Self::Real;

    /// Applies an arithmetic or transcendental function to finite operands inside its domain.
    fn apply(&self, func: Func, args: [&Self::Real; 2]) -> Self::Real;

    /// The order of two finite numbers, if it is certain.
    fn compare(a: &Self::Real, b: &Self::Real) -> Option<Ordering>;

    /// A number that may be either of two finite ones.
    fn either(a: &Self::Real, b: &Self::Real) -> Self::Real;

    fn class(x: &Self::Real) -> Class;

    /// Holds `x`, and is a point only if `x` is that point.
    fn bounds(x: &Self::Real) -> Interval;

    /// The value saturated to an `i64`, if it is exactly a whole number.
    fn whole(x: &Self::Real) -> Option<i64>;

    /// A way to compute named ops without their definitions, if there is one.
    const DIRECT: Option<Direct<Self::Real>> = None;
}

pub(super) type Direct<R> = fn(Activation, &R) -> R;

/// The kinds of number that follow different rules.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    /// Finite, and not known to be zero.
    Ordinary,
    Zero,
    Infinite,
    Nan,
    Unknown,
}

impl Class {
    pub(super) fn of_exact(x: f64) -> Self {
        match x {
            0.0 => Self::Zero,
            _ if x.is_finite() => Self::Ordinary,
            _ if x.is_nan() => Self::Nan,
            _ => Self::Infinite,
        }
    }

    pub(super) fn is_finite(self) -> bool {
        matches!(self, Self::Ordinary | Self::Zero)
    }
}
