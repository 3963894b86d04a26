//! Laws of sums and quotients of exponentials: sigmoids, hyperbolic functions and their slopes.

use super::rational::Rational;
use super::shift::{Sides, factor_shifted, shift_factors};
use super::{Rule, as_arithmetic, as_sum};
use crate::stabilise::algebra::{Fraction, Monomial, Sum, factor, spell, spell_product};
use crate::stabilise::search::Expr;
use actlow_ir::{DType, Func, Op};

pub const RULES: &[Rule] = &[
    Rule::reveals(
        "shift-maximum",
        "take the larger exponential out of a maximum",
        shift_maximum,
    ),
    Rule::offers(
        "cancel-exponentials",
        "one quotient in exp(u), with expm1 for exp(u) - 1",
        cancel_exponentials,
    ),
    Rule::offers(
        "reflect-exponentials",
        "one quotient in exp(-|u|), which cannot overflow",
        reflect_exponentials,
    ),
    Rule::offers(
        "shift-quotient",
        "divide through by the largest exponential",
        shift_quotient,
    ),
    Rule::offers("form-expm1", "exp(a) - 1 + b = expm1(a) + b", form_expm1),
];

/// `max(p * exp(a), q * exp(b)) = exp(m) * max(p * exp(a - m), q * exp(b - m))`, for `m = max(a, b)`.
fn shift_maximum(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let (Op::Map(Func::Max), args) = class.definition() else {
        return None;
    };
    let is_needed =
        class.range().hi > DType::F32.largest() && args.iter().all(|arg| arg.range().lo >= 0.0);
    is_needed.then_some(())?;
    let [a, b] =
        [0, 1].map(|side| factor_shifted(search, &args[side].form(), |_, power| power > 0));
    let gap = Some(&a.0.exponent - &b.0.exponent).filter(|gap| !gap.is_zero())?;
    let sides = Sides::of(spell(search, &gap));
    let [p, q] =
        [&a, &b].map(|(monomial, scale)| spell_product(search, &monomial.algebraic(), scale, None));
    let top = spell(search, &a.0.exponent).with(Func::Max, spell(search, &b.0.exponent));
    let lesser = sides.pick(q, p) * sides.descent().map(Func::Exp);
    Some(top.map(Func::Exp) * sides.pick(p, q).with(Func::Max, lesser))
}

/// Writes a rational function of `t = exp(u)` as one quotient, with `t - 1` as `expm1(u)`.
fn cancel_exponentials(class: Expr<'_>) -> Option<Expr<'_>> {
    if let Some(rational) = Rational::of(class) {
        return Some(rational.spell(Sides::Below(rational.u)));
    }
    let sum = as_sum(class)?;
    let Fraction {
        numerator,
        denominator,
    } = Fraction::of_exponentials(class.search, &sum)?;
    (denominator.is_empty() && numerator.len() < sum.len()).then(|| spell(class.search, &numerator))
}

/// The same in `exp(-|u|)`, which cannot overflow: above zero, divide through by the top power of `t`.
fn reflect_exponentials(class: Expr<'_>) -> Option<Expr<'_>> {
    let rational = Rational::of(class)?;
    Some(rational.spell(Sides::of(rational.u)))
}

/// Divides a quotient through by the largest exponential of each sum in it.
fn shift_quotient(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let form = as_arithmetic(class)?;
    let rational = Rational::of(class);
    let quotient = match form.len() {
        1 if rational.as_ref().is_none_or(|it| !it.offset.is_zero()) => form,
        _ if rational.is_none() => one_quotient(class, &form)?,
        _ => return None,
    };
    let (monomial, coefficient) = factor(search, &quotient);
    let (shifted, scale) = shift_factors(search, &monomial, |_, _| true)?;
    Some(spell_product(
        search,
        &shifted,
        &(coefficient * scale),
        None,
    ))
}

/// A sum of quotients of exponentials over one denominator, if terms then cancel.
fn one_quotient(class: Expr<'_>, sum: &Sum) -> Option<Sum> {
    const SURVIVORS: usize = 3;
    let fraction = Fraction::of_exponentials(class.search, sum)?;
    let below = fraction
        .denominator
        .keys()
        .map(|divisor| divisor.exponents().len());
    let cancels =
        fraction.numerator.len() <= SURVIVORS && fraction.numerator.len() < below.product();
    cancels.then(|| fraction.factored(class.search))
}

/// `w * exp(a) - w + b = w * expm1(a) + b`
fn form_expm1(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let sum = as_sum(class).filter(|sum| sum.len() > 2)?;
    let (monomial, coefficient) = sum.terms().find(|&(monomial, coefficient)| {
        sum.coefficient(&monomial.algebraic()) == Some(&-coefficient)
    })?;
    let weight = Sum::term(monomial.algebraic(), coefficient.clone());
    let pair = &Sum::term(monomial.clone(), coefficient.clone()) - &weight;
    let exponent = spell(search, &monomial.exponent);
    let (mut rest, mut near_zero) = (&sum - &pair, exponent.map(Func::Expm1));
    // With its linear term it is a function of the exponent alone, which may take a series.
    let linear = &weight * &monomial.exponent;
    if rest.contains(&-&linear) {
        (rest, near_zero) = (&rest + &linear, near_zero - exponent);
    }
    Some(spell(
        search,
        &(&rest + &weight.times(&Monomial::atom(near_zero.key()))),
    ))
}
