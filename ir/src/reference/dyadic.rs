//! Binary floats whose exponent is a big integer too, as that of `exp(3e38)` must be.

use astro_float::{BigFloat, Sign as FloatSign, WORD_BIT_SIZE, Word};
use num_bigint::{BigInt, Sign};
use num_traits::{Float, Signed, ToPrimitive, Zero};
use std::cmp::Ordering;

/// `mantissa · 2^exponent`.
#[derive(Clone, Debug)]
pub(super) struct Dyadic {
    mantissa: BigInt,
    exponent: BigInt,
}

/// How to round a result: to how many bits, and whether towards +∞ or −∞.
#[derive(Clone, Copy)]
pub(super) struct Round {
    pub(super) bits: u64,
    pub(super) up: bool,
}

impl Dyadic {
    pub(super) fn new(mantissa: impl Into<BigInt>, exponent: impl Into<BigInt>) -> Self {
        Self {
            mantissa: mantissa.into(),
            exponent: exponent.into(),
        }
    }

    pub(super) fn from_f64(x: f64) -> Self {
        let (mantissa, exponent, sign) = x.integer_decode();
        Self::new(mantissa as i64 * i64::from(sign), exponent)
    }

    pub(super) fn to_f64(&self, up: bool) -> f64 {
        if self.is_zero() {
            return 0.0;
        }
        let Self { mantissa, exponent } = self.clone().round(Round {
            bits: f64::MANTISSA_DIGITS.into(),
            up,
        });
        let exponent = exponent
            .clamp((-4096).into(), 4096.into())
            .to_i32()
            .unwrap_or(0);
        let nearest = libm::scalbn(mantissa.to_f64().unwrap_or(f64::NAN), exponent);
        match (nearest.is_normal(), up) {
            (true, _) => nearest,
            (false, true) => nearest.next_up(),
            (false, false) => nearest.next_down(),
        }
    }

    /// The same value for the library. The exponent must be of an ordinary size.
    pub(super) fn to_big_float(&self) -> Option<BigFloat> {
        let padding =
            self.mantissa.bits().next_multiple_of(WORD_BIT_SIZE as u64) - self.mantissa.bits();
        let bytes = (self.mantissa.magnitude() << padding).to_bytes_le();
        let words: Vec<_> = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| Word::from_le_bytes(word))
            .collect();
        let sign = if self.is_negative() {
            FloatSign::Neg
        } else {
            FloatSign::Pos
        };
        Some(BigFloat::from_words(
            &words,
            sign,
            self.order().to_i16()?.into(),
        ))
    }

    pub(super) fn from_big_float(x: &BigFloat) -> Option<Self> {
        let (words, _, sign, order, _) = x.as_raw_parts()?;
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let sign = if sign.is_negative() {
            Sign::Minus
        } else {
            Sign::Plus
        };
        Some(Self::new(
            BigInt::from_bytes_le(sign, &bytes),
            i64::from(order) - 8 * bytes.len() as i64,
        ))
    }

    pub(super) fn is_zero(&self) -> bool {
        self.mantissa.is_zero()
    }

    pub(super) fn is_negative(&self) -> bool {
        self.mantissa.is_negative()
    }

    pub(super) fn is_positive(&self) -> bool {
        self.mantissa.is_positive()
    }

    /// The `n` for which `2^(n-1) <= |self| < 2^n`, if `self` is not zero.
    pub(super) fn order(&self) -> BigInt {
        &self.exponent + self.mantissa.bits()
    }

    /// Whether `|self| < 2^order`.
    pub(super) fn is_below(&self, order: i64) -> bool {
        self.is_zero() || self.order() <= order.into()
    }

    pub(super) fn neg(&self) -> Self {
        Self::new(-&self.mantissa, self.exponent.clone())
    }

    /// `self · 2^power`
    pub(super) fn scaled(&self, power: &BigInt) -> Self {
        Self::new(self.mantissa.clone(), &self.exponent + power)
    }

    pub(super) fn floor(&self) -> Self {
        if !self.exponent.is_negative() {
            return self.clone();
        }
        let dropped = self.exponent.magnitude().to_u64().unwrap_or(u64::MAX);
        Self::new(&self.mantissa >> dropped.min(self.mantissa.bits() + 1), 0)
    }

    /// The whole number at or below `self`, unless it is too long to write out.
    pub(super) fn to_integer(&self) -> Option<BigInt> {
        const MAX_SHIFT: u16 = 4096;
        let Self { mantissa, exponent } = self.floor();
        if mantissa.is_zero() {
            return Some(mantissa);
        }
        Some(mantissa << exponent.to_u16().filter(|&shift| shift <= MAX_SHIFT)?)
    }

    pub(super) fn round(self, round: Round) -> Self {
        let excess = self.mantissa.bits().saturating_sub(round.bits);
        if excess == 0 {
            return self;
        }
        // A right shift rounds down.
        let mantissa = if round.up {
            -(-self.mantissa >> excess)
        } else {
            self.mantissa >> excess
        };
        Self::new(mantissa, self.exponent + excess)
    }

    pub(super) fn add(&self, other: &Self, round: Round) -> Self {
        let (large, small) = match (self.is_zero(), other.is_zero()) {
            (true, _) => return other.clone(),
            (_, true) => return self.clone(),
            _ if self.order() >= other.order() => (self, other),
            _ => (other, self),
        };
        // An addend below every bit that is kept only decides the rounding, as any such would.
        let negligible = large.order() - (round.bits.max(large.mantissa.bits()) + 2);
        let stand_in;
        let small = if small.order() < negligible {
            stand_in = Self::new(small.mantissa.signum(), negligible);
            &stand_in
        } else {
            small
        };
        let exponent = (&large.exponent).min(&small.exponent);
        Self::new(
            large.mantissa_at(exponent) + small.mantissa_at(exponent),
            exponent.clone(),
        )
        .round(round)
    }

    pub(super) fn mul(&self, other: &Self, round: Round) -> Self {
        Self::new(
            &self.mantissa * &other.mantissa,
            &self.exponent + &other.exponent,
        )
        .round(round)
    }

    /// `self / divisor`, for a positive divisor.
    pub(super) fn div(&self, divisor: &Self, round: Round) -> Self {
        let shift = (round.bits + divisor.mantissa.bits()).saturating_sub(self.mantissa.bits()) + 1;
        let dividend = &self.mantissa << shift;
        let quotient = &dividend / &divisor.mantissa;
        let rest = dividend - &quotient * &divisor.mantissa;
        Self::between(quotient, &rest, &self.exponent - &divisor.exponent - shift).round(round)
    }

    /// The root of a number that is not negative.
    pub(super) fn sqrt(&self, round: Round) -> Self {
        let shift = 2 * round.bits + u64::from(self.exponent.bit(0));
        let square = &self.mantissa << shift;
        let root = square.sqrt();
        let rest = square - &root * &root;
        Self::between(root, &rest, (&self.exponent - shift) / 2).round(round)
    }

    /// `whole`, moved half a unit towards the sign of `rest`, so that it rounds as the true value does.
    fn between(whole: BigInt, rest: &BigInt, exponent: BigInt) -> Self {
        Self::new((whole << 1) + rest.signum(), exponent - 1)
    }

    /// The mantissa under a lower exponent that is near its own.
    fn mantissa_at(&self, exponent: &BigInt) -> BigInt {
        &self.mantissa << (&self.exponent - exponent).to_u64().unwrap_or(0)
    }
}

impl Ord for Dyadic {
    fn cmp(&self, other: &Self) -> Ordering {
        let signs = self.mantissa.sign().cmp(&other.mantissa.sign());
        if signs.is_ne() || self.is_zero() {
            return signs;
        }
        let orders = self.order().cmp(&other.order());
        let orders = if self.is_negative() {
            orders.reverse()
        } else {
            orders
        };
        orders.then_with(|| {
            let exponent = (&self.exponent).min(&other.exponent);
            self.mantissa_at(exponent).cmp(&other.mantissa_at(exponent))
        })
    }
}

impl PartialOrd for Dyadic {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Dyadic {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Dyadic {}
