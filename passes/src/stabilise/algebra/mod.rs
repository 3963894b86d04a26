//! A normal form for sums and products, on which rules match.
//!
//! A [`Sum`] of [`Monomial`]s forgets order, grouping and where the constants stood, and merges
//! exponentials. It does not multiply out: a sum inside a product is an *atom*, an e-class that the
//! form treats as a variable. A [`Fraction`] multiplies out on request.

mod form;
mod fraction;
mod monomial;
mod spell;
mod sum;

pub use form::{factor, form, is_positive, log_operand, product};
pub use fraction::{Fraction, Fractions};
pub use monomial::Monomial;
pub use spell::{spell, spell_product};
pub use sum::Sum;

use num_traits::ToPrimitive;

/// An exact coefficient.
pub type Ratio = num_rational::BigRational;

/// The ratio of two small integers.
pub fn ratio(numerator: i64, denominator: i64) -> Ratio {
    Ratio::new(numerator.into(), denominator.into())
}

/// The value of a ratio, if it is a small integer.
pub fn small_integer(value: &Ratio) -> Option<i32> {
    value
        .is_integer()
        .then(|| value.to_i8())
        .flatten()
        .map(i32::from)
        .filter(|whole| whole.abs() <= 16)
}
