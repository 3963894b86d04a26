//! Takes the largest exponential out of a sum, so that those that remain are at most 1.

use crate::stabilise::algebra::{
    Fraction, Monomial, Ratio, Sum, factor, product, spell, spell_product,
};
use crate::stabilise::search::{Expr, Search};
use actlow_ir::Func;
use egg::Id;
use num_traits::One;

/// The two sides of zero for some `u`. Where the range of `u` settles the side, nothing is chosen
/// at run time.
#[derive(Clone, Copy)]
pub enum Sides<'s> {
    Above(Expr<'s>),
    Below(Expr<'s>),
    Either(Expr<'s>),
}

impl<'s> Sides<'s> {
    pub fn of(u: Expr<'s>) -> Self {
        match u.range() {
            range if range.lo >= 0.0 => Self::Above(u),
            range if range.hi <= 0.0 => Self::Below(u),
            _ => Self::Either(u),
        }
    }

    /// `above` where `u > 0`, and `below` where `u < 0`.
    pub fn pick(self, above: Expr<'s>, below: Expr<'s>) -> Expr<'s> {
        match self {
            Self::Above(_) => above,
            Self::Below(_) => below,
            Self::Either(u) => u.is_positive().select(above, below),
        }
    }

    /// `|u|`
    pub fn magnitude(self) -> Expr<'s> {
        match self {
            Self::Above(u) => u,
            Self::Below(u) => -u,
            Self::Either(u) => u.map(Func::Abs),
        }
    }

    /// `-|u|`
    pub fn descent(self) -> Expr<'s> {
        if let Self::Below(u) = self {
            u
        } else {
            -self.magnitude()
        }
    }
}

/// A term with each sum of exponentials whose atom and power pass `test` shifted; `None` if it has none.
pub fn shift_factors(
    search: &Search,
    monomial: &Monomial,
    test: impl Fn(Id, i32) -> bool,
) -> Option<(Monomial, Ratio)> {
    let mut result = Sum::from(monomial.clone());
    for (&atom, &power) in monomial
        .powers
        .iter()
        .filter(|&(&atom, &power)| test(atom, power))
    {
        // The class may be known by a spelling, such as `expm1`, that hides its exponentials.
        let form = search.class(atom).form();
        let unfolded = Fraction::of_exponentials(search, &form)
            .filter(|whole| form.len() == 1 && whole.denominator.is_empty());
        if let Some((shifted, scale)) =
            shift(search, &unfolded.map_or(form, |whole| whole.numerator))
        {
            let exchange = &shifted.pow(power) * &Monomial::power(atom, -power);
            result = result.times(&exchange).scaled(&scale.pow(power));
        }
    }
    Some(factor(search, &result)).filter(|(shifted, _)| shifted != monomial)
}

/// Any sum as one term, with every sum of exponentials in it shifted.
pub fn factor_shifted(
    search: &Search,
    sum: &Sum,
    test: impl Fn(Id, i32) -> bool,
) -> (Monomial, Ratio) {
    let (monomial, coefficient) = factor(search, sum);
    match shift_factors(search, &monomial, test) {
        Some((shifted, scale)) => (shifted, coefficient * scale),
        None => (monomial, coefficient),
    }
}

/// `Σ c·exp(a) = exp(m) · Σ c·exp(a - m)`, where `m` is the largest `a`.
fn shift(search: &Search, sum: &Sum) -> Option<(Monomial, Ratio)> {
    let exponents = sum.exponents();
    let spelled = exponents.iter().map(|exponent| spell(search, exponent));
    // Exponentials that are at most 1, beside a plain term, are shifted already.
    if exponents.first()?.is_zero() && spelled.clone().all(|exponent| exponent.range().hi <= 0.0) {
        return None;
    }
    let (top, rest) = match &exponents[..] {
        [] | [_] => return None,
        [a, b] => {
            let sides = Sides::of(spell(search, &(b - a)));
            let weights = [sum.weight_of(b), sum.weight_of(a)];
            let [of_b, of_a] = [0, 1].map(|index| spell(search, &weights[index]));
            // Two terms need only one exponential.
            let rest = if weights[0] == -&weights[1] {
                sides.pick(of_a, of_b) * sides.descent().map(Func::Expm1)
            } else {
                sides.pick(of_b, of_a) + sides.pick(of_a, of_b) * sides.descent().map(Func::Exp)
            };
            let top = match sides {
                Sides::Above(_) => b.clone(),
                Sides::Below(_) => a.clone(),
                Sides::Either(_) => spelled.reduce(|a, b| a.with(Func::Max, b))?.form(),
            };
            (top, rest)
        }
        _ => {
            let top = spelled.reduce(|a, b| a.with(Func::Max, b))?.form();
            // Term by term and as an atom, or the shift would be factored straight out again.
            let shifted = sum.times(&Monomial::exp(-&top));
            let terms = shifted
                .terms()
                .map(|(monomial, coefficient)| spell_product(search, monomial, coefficient, None));
            let rest = terms.reduce(|a, b| a + b)?;
            return Some((
                &Monomial::exp(top) * &Monomial::atom(rest.key()),
                Ratio::one(),
            ));
        }
    };
    Some(factor(
        search,
        &product(search, &Monomial::exp(top).into(), &rest.form()),
    ))
}
