//! Laws of the error function and the cosine, near the values at which they level off.

use super::shift::Sides;
use super::{Rule, as_sum};
use crate::stabilise::algebra::{Fraction, Monomial, Sum, ratio, spell};
use crate::stabilise::search::Expr;
use actlow_ir::{Func, Op};

pub const RULES: &[Rule] = &[
    Rule::offers("complement-erf", "1 - erf(a) = erfc(a)", complement_erf),
    Rule::offers(
        "erf-of-tails",
        "erf(a) - erf(b) = erfc(b) - erfc(a), in the nearer tail",
        erf_of_tails,
    ),
    Rule::offers("half-angle", "1 - cos(a) = 2 * sin(a / 2) ** 2", half_angle),
];

/// `erf(a) = 1 - erfc(a) = erfc(-a) - 1`, and `erfc(a) = 1 - erf(a) = 2 - erfc(-a)`.
fn complement_erf(class: Expr<'_>) -> Option<Expr<'_>> {
    shorten(class, |func, operand| {
        let mirrored = || {
            spell(class.search, &-&operand.form())
                .map(Func::Erfc)
                .form()
        };
        match func {
            Func::Erf => vec![
                &Sum::one() - &operand.map(Func::Erfc).form(),
                &mirrored() - &Sum::one(),
            ],
            Func::Erfc => vec![
                &Sum::one() - &operand.map(Func::Erf).form(),
                &Sum::constant(ratio(2, 1)) - &mirrored(),
            ],
            _ => Vec::new(),
        }
    })
}

/// `erf(a) - erf(b) = erfc(b) - erfc(a) = erfc(-a) - erfc(-b)`, by the sign of `a + b`.
fn erf_of_tails(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let sum = as_sum(class)?;
    let [(first, scale), (second, opposite)] = Vec::from_iter(sum.terms())[..] else {
        return None;
    };
    let operand = |term: &Monomial| search.class(term.as_atom()?).operand_of(Func::Erf);
    let (a, b) = operand(first)
        .zip(operand(second))
        .filter(|_| *opposite == -scale)?;
    let sides = Sides::of(a + b);
    let [near, far] = [sides.pick(b, -a), sides.pick(a, -b)].map(|end| end.map(Func::Erfc));
    Some((near - far).scaled(scale))
}

/// `cos(a) = 1 - 2 sin²(a / 2) = 2 cos²(a / 2) - 1`
fn half_angle(class: Expr<'_>) -> Option<Expr<'_>> {
    shorten(class, |func, operand| {
        let twice_square = |func| {
            let wave = spell(class.search, &operand.form().scaled(&ratio(1, 2)))
                .map(func)
                .form();
            (&wave * &wave).scaled(&ratio(2, 1))
        };
        match func {
            Func::Cos => vec![
                &Sum::one() - &twice_square(Func::Sin),
                &twice_square(Func::Cos) - &Sum::one(),
            ],
            _ => Vec::new(),
        }
    })
}

/// Replaces a function in a sum by one of its `spellings`, if terms then cancel.
fn shorten<'s>(
    class: Expr<'s>,
    spellings: impl Fn(Func, Expr<'s>) -> Vec<Sum>,
) -> Option<Expr<'s>> {
    let search = class.search;
    let fraction = Fraction::of(search, &as_sum(class)?)?;
    let numerator = fraction.numerator.factors().into_iter().find_map(|atom| {
        let (Op::Map(func), args) = search.class(atom).definition() else {
            return None;
        };
        let replaced = spellings(func, args[0])
            .into_iter()
            .map(|spelling| fraction.numerator.substitute(atom, &spelling));
        replaced
            .into_iter()
            .find(|replaced| replaced.len() < fraction.numerator.len())
    })?;
    Some(spell(
        search,
        &Fraction {
            numerator,
            ..fraction
        }
        .factored(search),
    ))
}
