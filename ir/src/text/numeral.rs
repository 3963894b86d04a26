//! Spells exact constants.

use super::lexer;
use super::syntax::Expr;
use crate::{Func, Number};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

/// The most digits in which a power of two is easier to read as a decimal.
const SHORT: usize = 10;

/// An expression that reads back as exactly `number`.
pub(super) fn exact(number: &Number) -> Expr {
    match number {
        Number::Pi => Expr::name("pi"),
        Number::Infinity => Expr::name("inf"),
        Number::NegInfinity => Expr::name("inf").unary(Func::Neg),
        Number::Ratio(ratio) => match (legible(&ratio.abs()), binary_exponent(ratio)) {
            (Some(digits), exponent) if digits.len() <= SHORT || exponent.is_none() => {
                signed(ratio, Expr::number(digits))
            }
            (_, Some(exponent)) => signed(
                ratio,
                Expr::whole(2).infix(Func::Pow, Expr::whole(exponent)),
            ),
            _ => {
                let part = |whole: &BigInt| exact(&BigRational::from(whole.clone()).into());
                part(ratio.numer()).infix(Func::Div, part(ratio.denom()))
            }
        },
    }
}

fn signed(ratio: &BigRational, magnitude: Expr) -> Expr {
    if ratio.is_negative() {
        magnitude.unary(Func::Neg)
    } else {
        magnitude
    }
}

/// The `k` for which `|ratio|` is `2^k`.
fn binary_exponent(ratio: &BigRational) -> Option<i64> {
    let log2 = |whole: &BigInt| {
        whole
            .trailing_zeros()
            .filter(|&zeros| zeros + 1 == whole.bits())
    };
    let exponent = log2(ratio.numer())? as i64 - log2(ratio.denom())? as i64;
    Number::from(2).power(exponent).map(|_| exponent)
}

/// The digits of a ratio that is not negative, if they end within the limits on a number.
fn legible(ratio: &BigRational) -> Option<String> {
    let most = Number::MAX_EXPONENT;
    let whole = || {
        let digits = ratio.is_integer().then(|| ratio.numer().to_string())?;
        let shortened = digits.strip_suffix(&"0".repeat(most as usize));
        Some(shortened.map_or(digits.clone(), |start| format!("{start}e{most}")))
    };
    decimal(ratio)
        .filter(|digits| lexer::is_number(digits))
        .or_else(whole)
}

/// The digits of a ratio that is not negative, if they end.
fn decimal(ratio: &BigRational) -> Option<String> {
    if ratio.is_zero() {
        return Some("0".into());
    }
    // A denominator of only twos and fives has fewer of either than it has bits.
    let places = if ratio.denom().is_one() {
        0
    } else {
        u32::try_from(ratio.denom().bits()).ok()?
    };
    let scaled = Some(ratio * BigInt::from(10).pow(places)).filter(BigRational::is_integer)?;
    let padded = scaled.to_integer().to_string();
    let digits = padded.trim_end_matches('0');
    let point = padded.len() as i64 - i64::from(places);
    let zeros = |count: i64| "0".repeat(count as usize);
    Some(match point - digits.len() as i64 {
        trailing @ 0..=5 => format!("{digits}{}", zeros(trailing)),
        ..0 if point > 0 => format!(
            "{}.{}",
            &digits[..point as usize],
            &digits[point as usize..]
        ),
        ..0 if point > -4 => format!("0.{}{digits}", zeros(-point)),
        _ if digits.len() == 1 => format!("{digits}e{}", point - 1),
        _ => format!("{}.{}e{}", &digits[..1], &digits[1..], point - 1),
    })
}
