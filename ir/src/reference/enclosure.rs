//! The later attempts: intervals of [`Dyadic`] numbers, rounded outwards.

use super::MAX_BITS;
use super::arithmetic::{Arithmetic, Class};
use super::dyadic::{Dyadic, Round};
use super::functions::PI;
use crate::{Func, Interval, Number};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};
use std::cmp::Ordering;

/// A real number lies from `lo` to `hi`.
#[derive(Clone, Debug)]
pub(super) struct Enclosure {
    pub(super) lo: Dyadic,
    pub(super) hi: Dyadic,
}

impl Enclosure {
    pub(super) fn point(x: Dyadic) -> Self {
        Self {
            lo: x.clone(),
            hi: x,
        }
    }

    pub(super) fn whole(x: impl Into<BigInt>) -> Self {
        Self::point(Dyadic::new(x, 0))
    }

    pub(super) fn neg(&self) -> Self {
        Self {
            lo: self.hi.neg(),
            hi: self.lo.neg(),
        }
    }

    pub(super) fn abs(&self) -> Self {
        let zero = Dyadic::new(0, 0);
        Self {
            lo: self.lo.clone().max(self.hi.neg()).max(zero),
            hi: self.hi.clone().max(self.lo.neg()),
        }
    }

    pub(super) fn hull(&self, other: &Self) -> Self {
        Self {
            lo: (&self.lo).min(&other.lo).clone(),
            hi: (&self.hi).max(&other.hi).clone(),
        }
    }

    /// `self · 2^power`
    pub(super) fn scaled(&self, power: impl Into<BigInt>) -> Self {
        let power = power.into();
        Self {
            lo: self.lo.scaled(&power),
            hi: self.hi.scaled(&power),
        }
    }

    pub(super) fn bounds(&self) -> Interval {
        Interval::new(self.lo.to_f64(false), self.hi.to_f64(true))
    }
}

/// How finely an attempt works.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    pub(super) bits: u64,
    /// Whether `libm` computes the small remainder that is left of a function's operand, once its
    /// bulk is taken out. That is far quicker, and settles overflow and most cancellation.
    pub(super) quick: bool,
    /// How many elements it computes in a second or so, where many are exponentials.
    pub(super) affordable: usize,
}

impl Precision {
    /// The first has room for the cube of any `f32` as an exponent.
    pub(super) const LADDER: [Self; 3] = [
        Self {
            bits: 448,
            quick: true,
            affordable: 1 << 20,
        },
        Self {
            bits: 256,
            quick: false,
            affordable: 1 << 15,
        },
        Self {
            bits: MAX_BITS,
            quick: false,
            affordable: 1 << 11,
        },
    ];

    fn down(self) -> Round {
        Round {
            bits: self.bits,
            up: false,
        }
    }

    fn up(self) -> Round {
        Round {
            bits: self.bits,
            up: true,
        }
    }

    pub(super) fn trim(self, x: &Enclosure) -> Enclosure {
        Enclosure {
            lo: x.lo.clone().round(self.down()),
            hi: x.hi.clone().round(self.up()),
        }
    }

    pub(super) fn add(self, a: &Enclosure, b: &Enclosure) -> Enclosure {
        Enclosure {
            lo: a.lo.add(&b.lo, self.down()),
            hi: a.hi.add(&b.hi, self.up()),
        }
    }

    pub(super) fn sub(self, a: &Enclosure, b: &Enclosure) -> Enclosure {
        self.add(a, &b.neg())
    }

    pub(super) fn mul(self, a: &Enclosure, b: &Enclosure) -> Enclosure {
        if b.hi.is_negative() {
            return self.mul(a, &b.neg()).neg();
        }
        if b.lo.is_negative() {
            let part = |end: &Dyadic| self.mul(a, &Enclosure::point(end.clone()));
            return part(&b.lo).hull(&part(&b.hi));
        }
        Enclosure {
            lo: a
                .lo
                .mul(if a.lo.is_negative() { &b.hi } else { &b.lo }, self.down()),
            hi: a
                .hi
                .mul(if a.hi.is_negative() { &b.lo } else { &b.hi }, self.up()),
        }
    }

    /// The quotient, unless `b` may be zero.
    pub(super) fn div(self, a: &Enclosure, b: &Enclosure) -> Option<Enclosure> {
        if b.hi.is_negative() {
            return Some(self.div(a, &b.neg())?.neg());
        }
        b.lo.is_positive().then(|| Enclosure {
            lo: a
                .lo
                .div(if a.lo.is_negative() { &b.lo } else { &b.hi }, self.down()),
            hi: a
                .hi
                .div(if a.hi.is_negative() { &b.hi } else { &b.lo }, self.up()),
        })
    }

    /// The root of the part that is not negative.
    pub(super) fn sqrt(self, x: &Enclosure) -> Enclosure {
        let zero = Dyadic::new(0, 0);
        Enclosure {
            lo: (&x.lo).max(&zero).sqrt(self.down()),
            hi: (&x.hi).max(&zero).sqrt(self.up()),
        }
    }

    fn ratio(self, ratio: BigRational) -> Wide {
        let [top, bottom] =
            [ratio.numer(), ratio.denom()].map(|part| Enclosure::whole(part.clone()));
        let short = !self.quick && ratio.numer().bits() + ratio.denom().bits() <= self.bits;
        self.div(&top, &bottom)
            .map_or(Wide::Unknown, |x| Wide::Finite(x, short.then_some(ratio)))
    }

    /// The exact result, where the operands are ratios and `func` keeps them so.
    fn apply_to_ratios(self, func: Func, a: &Wide, b: &Wide) -> Option<Wide> {
        if self.quick {
            return None;
        }
        let (a, b) = (a.ratio()?, b.ratio()?);
        Some(self.ratio(match func {
            Func::Add => a + b,
            Func::Sub => a - b,
            Func::Mul => a * b,
            Func::Div if !b.is_zero() => a / b,
            Func::Neg => -a,
            Func::Abs => a.abs(),
            _ => return None,
        }))
    }
}

/// A number of the later attempts.
#[derive(Clone, Debug)]
pub(super) enum Wide {
    /// The ratio is the exact value, while it is short. It shows that `10 * 0.1` is 1.
    Finite(Enclosure, Option<BigRational>),
    NonFinite(f64),
    Unknown,
}

impl Wide {
    fn ratio(&self) -> Option<BigRational> {
        match self {
            Self::Finite(_, Some(ratio)) => Some(ratio.clone()),
            Self::Finite(x, None) => {
                let Interval { lo, hi } = x.bounds();
                if lo == hi {
                    BigRational::from_float(lo)
                } else {
                    None
                }
            }
            _ => None,
        }
    }
}

impl Arithmetic for Precision {
    type Real = Wide;

    const UNKNOWN: Wide = Wide::Unknown;

    fn exact(x: f64) -> Wide {
        if x.is_finite() {
            Wide::Finite(Enclosure::point(Dyadic::from_f64(x)), None)
        } else {
            Wide::NonFinite(x)
        }
    }

    fn number(&self, number: &Number) -> Wide {
        match number {
            Number::Ratio(ratio) => self.ratio((**ratio).clone()),
            Number::Pi => Wide::Finite(self.trim(&PI), None),
            _ => Wide::NonFinite(number.to_f64()),
        }
    }

    fn apply(&self, func: Func, [a, b]: [&Wide; 2]) -> Wide {
        let (Wide::Finite(x, _), Wide::Finite(y, _)) = (a, b) else {
            return Wide::Unknown;
        };
        if func == Func::Pow && x.hi.is_negative() && y.hi.floor() < y.lo {
            return Wide::NonFinite(f64::NAN);
        }
        self.apply_to_ratios(func, a, b)
            .or_else(|| Some(Wide::Finite(self.function(func, x, y)?, None)))
            .unwrap_or(Wide::Unknown)
    }

    fn compare(a: &Wide, b: &Wide) -> Option<Ordering> {
        match (a, b) {
            (Wide::Finite(a, _), Wide::Finite(b, _)) if a.hi < b.lo => Some(Ordering::Less),
            (Wide::Finite(a, _), Wide::Finite(b, _)) if a.lo > b.hi => Some(Ordering::Greater),
            (Wide::Finite(a, _), Wide::Finite(b, _)) if a.lo == b.hi && a.hi == b.lo => {
                Some(Ordering::Equal)
            }
            _ => Some(a.ratio()?.cmp(&b.ratio()?)),
        }
    }

    fn either(a: &Wide, b: &Wide) -> Wide {
        match (a, b) {
            (Wide::Finite(a, _), Wide::Finite(b, _)) => Wide::Finite(a.hull(b), None),
            _ => Wide::Unknown,
        }
    }

    fn class(x: &Wide) -> Class {
        match x {
            Wide::Finite(x, _) if x.lo.is_zero() && x.hi.is_zero() => Class::Zero,
            Wide::Finite(..) => Class::Ordinary,
            Wide::NonFinite(x) => Class::of_exact(*x),
            Wide::Unknown => Class::Unknown,
        }
    }

    fn bounds(x: &Wide) -> Interval {
        match x {
            Wide::Finite(x, _) => x.bounds(),
            Wide::NonFinite(x) => Interval::point(*x),
            Wide::Unknown => Interval::ALL,
        }
    }

    fn whole(x: &Wide) -> Option<i64> {
        match x {
            Wide::Finite(x, _) if x.lo == x.hi => {
                x.lo.to_integer()?
                    .clamp(i64::MIN.into(), i64::MAX.into())
                    .to_i64()
            }
            _ => None,
        }
    }
}
