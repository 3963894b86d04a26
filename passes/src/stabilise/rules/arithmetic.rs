//! Laws of `+ - * /`, `max` and `min`.

use super::{Rule, as_arithmetic, as_sum};
use crate::stabilise::algebra::{Fraction, Monomial, Sum, spell};
use crate::stabilise::search::Expr;
use actlow_ir::{Func, Op};
use num_traits::Signed;

pub const RULES: &[Rule] = &[
    Rule::offers(
        "collect-terms",
        "like terms cancel and exponentials merge",
        collect_terms,
    ),
    Rule::offers(
        "common-denominator",
        "a/b + c/d = (ad + cb) / bd",
        common_denominator,
    ),
    Rule::offers(
        "add-to-extreme",
        "max(a, b) - b = max(a - b, 0)",
        add_to_extreme,
    ),
];

/// Spells the normal form, in which like terms have cancelled and exponentials have merged.
fn collect_terms(class: Expr<'_>) -> Option<Expr<'_>> {
    let form = class.form();
    (form != Sum::atom(class.key())).then(|| spell(class.search, &form))
}

/// `a/b + c/d = (ad + cb) / bd`, multiplied out, where few terms survive.
fn common_denominator(class: Expr<'_>) -> Option<Expr<'_>> {
    const SURVIVORS: usize = 4;
    let form = as_arithmetic(class)?;
    let fraction = Fraction::of(class.search, &form)?;
    let worthwhile = fraction.numerator != form && fraction.numerator.len() <= SURVIVORS;
    let exponential = fraction
        .denominator
        .keys()
        .any(|divisor| divisor.exponents().len() > 1);
    (worthwhile && !exponential).then(|| spell(class.search, &fraction.factored(class.search)))
}

/// `k * max(a, b) + r = max(k * a + r, k * b + r)`, for the terms `r` that cancel in an arm. A
/// negative `k` turns a maximum into a minimum.
fn add_to_extreme(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let sum = as_sum(class)?;
    sum.terms().find_map(|(monomial, scale)| {
        let (Op::Map(func @ (Func::Max | Func::Min)), args) =
            search.class(monomial.as_atom()?).definition()
        else {
            return None;
        };
        let rest = &sum - &Sum::term(monomial.clone(), scale.clone());
        let mut arms = [args[0], args[1]].map(|arm| arm.form().scaled(scale));
        let opposed = |arm: &Sum| {
            let is_opposed = |monomial: &Monomial| {
                let pair = rest.coefficient(monomial).zip(arm.coefficient(monomial));
                pair.is_some_and(|(own, other)| {
                    (own * other).is_negative() && own.abs() <= other.abs()
                })
            };
            Some(rest.partition(is_opposed).0).filter(|terms| terms.as_constant().is_none())
        };
        arms.sort_by_key(|arm| opposed(arm).map(|terms| terms.len()));
        let taken = opposed(&arms[1])?;
        let func = if scale.is_positive() == (func == Func::Max) {
            Func::Max
        } else {
            Func::Min
        };
        let [a, b] = arms.map(|arm| spell(search, &(&arm + &taken)));
        let gap = a.with(func, b);
        Some(spell(search, &(&(&rest - &taken) + &Sum::atom(gap.key()))))
    })
}
