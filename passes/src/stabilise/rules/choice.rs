//! Laws of `where`, and of the masks that are made with it.

use super::{Rule, as_sum};
use crate::stabilise::algebra::{
    Fraction, Monomial, Ratio, Sum, is_positive, spell, spell_product,
};
use crate::stabilise::search::{Expr, Search};
use actlow_ir::{DType, Func, Op};

pub const RULES: &[Rule] = &[
    Rule::reveals(
        "mask-exponent",
        "where(c, exp(a), 0) = exp(where(c, a, -inf))",
        mask_exponent,
    ),
    Rule::reveals(
        "mask-by-weight",
        "w * exp(a) = w * exp(where(w > 0, a, -inf))",
        mask_by_weight,
    ),
    Rule::offers(
        "log-of-choice",
        "log(where(c, a, b)) = where(c, log(a), log(b))",
        log_of_choice,
    ),
    Rule::offers(
        "add-to-choice",
        "where(c, a, b) + k = where(c, a + k, b + k)",
        add_to_choice,
    ),
];

/// `where(c, exp(a), 0) = exp(where(c, a, -inf))`, so that a shift sees only the kept exponents.
fn mask_exponent(class: Expr<'_>) -> Option<Expr<'_>> {
    let (Op::Map(Func::Select), args) = class.definition() else {
        return None;
    };
    let dropped = args[1..].iter().position(|arm| arm.form().is_zero())?;
    let kept = args[2 - dropped].form();
    let (monomial, coefficient) = kept
        .as_term()
        .filter(|(monomial, _)| monomial.powers.is_empty() && !monomial.is_one())?;
    Some(masked(args[0], dropped, monomial, coefficient))
}

/// `w * exp(a) = w * exp(where(w > 0, a, -inf))`, for a given `w` that may be a mask of ones and
/// zeros. A subnormal `w` counts as zero.
fn mask_by_weight(class: Expr<'_>) -> Option<Expr<'_>> {
    /// Exponentials that differ by less than this power stay normal beside the largest.
    const NARROW: f64 = 60.0;
    let search = class.search;
    matches!(class.definition().0, Op::Map(Func::Mul | Func::Exp)).then_some(())?;
    let form = class.form();
    let (monomial, coefficient) = form.as_term().filter(|(it, _)| !it.exponent.is_zero())?;
    let inside = Monomial::exp(monomial.exponent.clone()).atoms();
    let weight = monomial.powers.iter().find_map(|(&atom, &power)| {
        let weight = search.class(atom);
        let may_be_mask =
            weight.is_leaf() && weight.range().lo == 0.0 && search.folds(weight.varying());
        (power == 1 && may_be_mask && !inside.contains(&atom)).then_some(weight)
    })?;
    let spread = spell(search, &monomial.exponent).range();
    (spread.hi - spread.lo > NARROW).then_some(())?;
    let least = search.number(DType::F32.min_normal());
    let floored = Monomial::atom(weight.with(Func::Max, least).key());
    let term = &(monomial * &Monomial::power(weight.key(), -1)) * &floored;
    Some(masked(weight.with(Func::Lt, least), 0, &term, coefficient))
}

/// A term with `-inf` for its exponent in the arm `dropped` of a `where`. A shift by a row's
/// maximum stays outside, where a later one can cancel it.
fn masked<'s>(
    condition: Expr<'s>,
    dropped: usize,
    term: &Monomial,
    coefficient: &Ratio,
) -> Expr<'s> {
    let search = condition.search;
    let (shift, own) = match term
        .exponent
        .partition(|monomial| is_shift(search, monomial))
    {
        (shift, own) if own.is_zero() => (own, shift),
        parts => parts,
    };
    let mut arms = [spell(search, &own); 2];
    arms[dropped] = search.number(f64::NEG_INFINITY);
    let exponent = &Sum::atom(condition.select(arms[0], arms[1]).key()) + &shift;
    spell_product(
        search,
        &(&term.algebraic() * &Monomial::exp(exponent)),
        coefficient,
        None,
    )
}

fn is_shift(search: &Search, monomial: &Monomial) -> bool {
    let is_reduced = |atom| matches!(search.class(atom).definition().0, Op::Reduce(..));
    monomial.as_atom().is_some_and(is_reduced)
}

/// `log(where(c, a, b)) = where(c, log(a), log(b))`, where both arms are positive everywhere.
fn log_of_choice(class: Expr<'_>) -> Option<Expr<'_>> {
    let [condition, yes, no] = class.operand_of(Func::Log)?.as_choice()?;
    (is_positive(yes) && is_positive(no))
        .then(|| condition.select(yes.map(Func::Log), no.map(Func::Log)))
}

/// `k * where(c, a, b) + r = where(c, k * a + r, k * b + r)`, where `r` cancels in an arm.
fn add_to_choice(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let sum = as_sum(class).filter(|sum| sum.len() == 2)?;
    let length = |sum: &Sum| Fraction::of_exponentials(search, sum).map(|it| it.numerator.len());
    sum.terms().find_map(|(monomial, scale)| {
        let (Op::Map(Func::Select), args) = search.class(monomial.as_atom()?).definition() else {
            return None;
        };
        let rest = &sum - &Sum::term(monomial.clone(), scale.clone());
        let arms = [args[1], args[2]].map(|arm| arm.form().scaled(scale));
        let cancels = |arm: &Sum| {
            length(&(arm + &rest)).is_some_and(|after| after > 0 && Some(after) < length(arm))
        };
        arms.iter().any(cancels).then_some(())?;
        let [yes, no] = arms.map(|arm| spell(search, &(&arm + &rest)));
        Some(args[0].select(yes, no))
    })
}
