//! Laws of reductions and scans.

use super::Rule;
use super::shift::factor_shifted;
use crate::stabilise::algebra::{Monomial, Ratio, Sum, factor, product, spell, spell_product};
use crate::stabilise::search::{Expr, Search};
use actlow_ir::{Axes, Fold, Func, Op};
use egg::Id;
use num_traits::{One, Signed};

pub const RULES: &[Rule] = &[
    Rule::reveals(
        "hoist-from-extreme",
        "max(k * x + c) = k * max(x) + c",
        hoist_from_extreme,
    ),
    Rule::reveals(
        "shift-sum",
        "sum(exp(a)) = exp(max(a)) * sum(exp(a - max(a)))",
        shift_sum,
    ),
    Rule::reveals("hoist-from-sum", "sum(k * x) = k * sum(x)", hoist_from_sum),
    Rule::reveals(
        "shift-running-sum",
        "shift each prefix by its own maximum",
        shift_running_sum,
    ),
];

fn constant_along(search: &Search, axes: Axes) -> impl Fn(Id) -> bool + Copy {
    move |atom| !search.class(atom).varying().meets(axes)
}

/// `max(k * x + c) = k * max(x) + c`, for `k` and `c` constant along the axes. A negative `k` turns
/// the maximum into a minimum.
fn hoist_from_extreme(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let (Op::Reduce(fold @ (Fold::Max | Fold::Min), axes), args) = class.definition() else {
        return None;
    };
    let constant = constant_along(search, axes);
    let (addend, varying) = args[0]
        .form()
        .partition(|monomial| monomial.atoms().into_iter().all(constant));
    // Terms of different weights stay as they were added: rescaled, one may round another away.
    let weight = varying.largest_coefficient()?.abs();
    if varying
        .terms()
        .any(|(_, coefficient)| coefficient.abs() != weight)
    {
        return None;
    }
    let (monomial, coefficient) = factor(search, &varying);
    let (outer, inner) =
        monomial.partition(|atom| constant(atom) && search.class(atom).range().lo >= 0.0);
    let fold = if coefficient.is_negative() == (fold == Fold::Max) {
        Fold::Min
    } else {
        Fold::Max
    };
    let extreme = match &inner.exponent {
        exponent if inner.powers.is_empty() => {
            spell(search, exponent).reduce(fold, axes).map(Func::Exp)
        }
        _ => spell_product(search, &inner, &Ratio::one(), None).reduce(fold, axes),
    };
    Some(spell(
        search,
        &(&product(search, &Sum::term(outer, coefficient), &extreme.form()) + &addend),
    ))
}

/// The operand of a sum, as a factor that is constant along the axes and one that is not.
fn split_summand(summand: Expr<'_>, axes: Axes) -> (Sum, Monomial) {
    let constant = constant_along(summand.search, axes);
    // A sum of sigmoids may vanish as one of exponentials does, if no term is negative.
    let is_shifted = |atom, power| power > 0 || (summand.range().lo >= 0.0 && !constant(atom));
    let (monomial, coefficient) = factor_shifted(summand.search, &summand.form(), is_shifted);
    let (outer, inner) = monomial.partition(constant);
    // An offset may be what cancels one of several terms, as in `x + 1e9 * m - 1e9`.
    let offset = outer
        .exponent
        .partition(|monomial| monomial.is_one() && inner.exponent.len() > 1)
        .0;
    let offset = Monomial::exp(offset);
    (
        Sum::term(&outer * &offset.pow(-1), coefficient),
        &inner * &offset,
    )
}

/// `sum(k * x) = k * sum(x)`, for `k` constant along the axes.
fn hoist_from_sum(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let (Op::Reduce(Fold::Sum, axes), args) = class.definition() else {
        return None;
    };
    let (outer, inner) = split_summand(args[0], axes);
    if outer == Sum::one() || !inner.exponent.is_zero() {
        return None;
    }
    let total = if inner.is_one() {
        search.count(axes)?
    } else {
        spell(search, &inner.into()).reduce(Fold::Sum, axes)
    };
    Some(spell(search, &product(search, &outer, &total.form())))
}

/// `sum(w * exp(a)) = exp(m) * sum(w * exp(a - m))`, where `m = max(a)`.
fn shift_sum(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let (Op::Reduce(Fold::Sum, axes), args) = class.definition() else {
        return None;
    };
    let (outer, inner) =
        Some(split_summand(args[0], axes)).filter(|(_, inner)| !inner.exponent.is_zero())?;
    let top = Monomial::exp(
        spell(search, &inner.exponent)
            .reduce(Fold::Max, axes)
            .form(),
    );
    let total = spell(search, &(&inner * &top.pow(-1)).into()).reduce(Fold::Sum, axes);
    // A softmax sums to 1, but not in a row that is masked throughout.
    if outer.factors().contains(&total.key()) {
        return None;
    }
    Some(spell(
        search,
        &outer.times(&top).times(&Monomial::atom(total.key())),
    ))
}

/// The same for each prefix, under the running maximum: when that rises, the sum so far decays.
fn shift_running_sum(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let (
        Op::Scan {
            fold: Fold::Sum,
            axis,
            exclusive: false,
        },
        args,
    ) = class.definition()
    else {
        return None;
    };
    let (outer, inner) = Some(split_summand(args[0], Axes::one(axis)))
        .filter(|(_, inner)| !inner.exponent.is_zero())?;
    let (unit, scale) = factor(search, &inner.exponent);
    let (unit, scale) = (spell(search, &Sum::term(unit, scale.signum())), scale.abs());
    let [top, before] = [false, true].map(|exclusive| {
        search.add(
            Op::Scan {
                fold: Fold::Max,
                axis,
                exclusive,
            },
            [unit],
        )
    });
    let [decay, term] = [before, unit].map(|x| (x - top).scaled(&scale).map(Func::Exp));
    let term = spell_product(search, &inner.algebraic(), &Ratio::one(), Some(term));
    let total = search.add(Op::Recurrence(axis), [decay, term]);
    let top = Monomial::exp(Sum::atom(top.key()).scaled(&scale));
    Some(spell(
        search,
        &outer.times(&top).times(&Monomial::atom(total.key())),
    ))
}
