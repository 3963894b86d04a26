//! Exact constants.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Pow, Signed, ToPrimitive, Zero};
use std::hash::{Hash, Hasher};
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

/// The exact value of a literal.
#[derive(Clone, Debug, PartialOrd, Ord, Eq)]
#[non_exhaustive]
pub enum Number {
    /// A ratio of integers, as every decimal is.
    #[doc(hidden)]
    Ratio(Arc<BigRational>),
    /// π.
    Pi,
    /// +∞.
    Infinity,
    /// −∞.
    NegInfinity,
}

impl Number {
    /// The largest power of ten, either way, that a literal may carry.
    pub(crate) const MAX_EXPONENT: u32 = 1000;

    /// Reads a decimal such as `-12.5e-3`.
    pub fn parse(text: &str) -> Option<Self> {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let exponent = exponent
            .parse::<i32>()
            .ok()?
            .checked_sub(fraction.len().try_into().ok()?)?;
        if exponent.unsigned_abs() > Self::MAX_EXPONENT {
            return None;
        }
        let mantissa: BigInt = [whole, fraction].concat().parse().ok()?;
        let scale = BigRational::from(BigInt::from(10)).pow(exponent);
        Some((BigRational::from(mantissa) * scale).into())
    }

    /// The shortest decimal that rounds to `x`, which is what its author typed; `None` for NaN.
    pub fn from_f64(x: f64) -> Option<Self> {
        match x {
            f64::INFINITY => Some(Self::Infinity),
            f64::NEG_INFINITY => Some(Self::NegInfinity),
            // Powers of two are meant exactly, however many digits they take.
            _ if x.abs() == crate::types::binade(x) => BigRational::from_float(x).map(Self::from),
            _ => Self::parse(&format!("{x:e}")),
        }
    }

    /// The nearest `f64`.
    pub fn to_f64(&self) -> f64 {
        match self {
            Self::Ratio(ratio) => ratio.to_f64().unwrap_or(f64::NAN),
            Self::Pi => std::f64::consts::PI,
            Self::Infinity => f64::INFINITY,
            Self::NegInfinity => f64::NEG_INFINITY,
        }
    }

    /// The value, if it is a whole number that fits.
    pub fn to_i64(&self) -> Option<i64> {
        match self {
            Self::Ratio(ratio) if ratio.is_integer() => ratio.to_integer().to_i64(),
            _ => None,
        }
    }

    /// The negation, if a `Number` can hold it.
    pub(crate) fn negated(&self) -> Option<Self> {
        match self {
            Self::Ratio(ratio) => Some((-&**ratio).into()),
            Self::Pi => None,
            Self::Infinity => Some(Self::NegInfinity),
            Self::NegInfinity => Some(Self::Infinity),
        }
    }

    /// The quotient of two whole numbers.
    pub(crate) fn fraction(&self, divisor: &Self) -> Option<Self> {
        match (self, divisor) {
            (Self::Ratio(a), Self::Ratio(b))
                if a.is_integer() && b.is_integer() && !b.is_zero() =>
            {
                Some((&**a / &**b).into())
            }
            _ => None,
        }
    }

    /// A whole power, if it is a ratio of moderate length.
    pub(crate) fn power(&self, exponent: i64) -> Option<Self> {
        const MAX_BITS: u64 = 2400;
        let Self::Ratio(base) = self else { return None };
        let bits = base.numer().bits().max(base.denom().bits());
        let short = bits.saturating_mul(exponent.unsigned_abs()) <= MAX_BITS;
        (short && !base.is_zero()).then(|| Pow::pow(&**base, exponent).into())
    }

    /// Whether the value is below zero.
    #[doc(hidden)]
    pub fn is_negative(&self) -> bool {
        match self {
            Self::Ratio(ratio) => ratio.is_negative(),
            other => *other == Self::NegInfinity,
        }
    }

    /// A ratio is in lowest terms, so its parts tell it apart. Its own `Eq` and `Hash` divide.
    fn parts(&self) -> (Discriminant<Self>, Option<[&BigInt; 2]>) {
        let terms = match self {
            Self::Ratio(ratio) => Some([ratio.numer(), ratio.denom()]),
            _ => None,
        };
        (discriminant(self), terms)
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
    }
}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts().hash(state);
    }
}

#[doc(hidden)]
impl From<BigRational> for Number {
    fn from(ratio: BigRational) -> Self {
        Self::Ratio(Arc::new(ratio))
    }
}

impl From<i64> for Number {
    fn from(whole: i64) -> Self {
        BigRational::from(BigInt::from(whole)).into()
    }
}
