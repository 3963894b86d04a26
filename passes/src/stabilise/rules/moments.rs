//! Laws of sums of squares that have been multiplied out.

use super::{Rule, as_sum};
use crate::stabilise::algebra::{Monomial, Ratio, Sum, product, ratio, spell};
use crate::stabilise::search::{Expr, Search};
use actlow_ir::{Axes, Fold, Op};
use egg::Id;
use num_traits::One;

pub const RULES: &[Rule] = &[
    Rule::reveals(
        "centre-moments",
        "mean(a * a) - mean(a) ** 2 = mean((a - mean(a)) ** 2)",
        centre_moments,
    ),
    Rule::reveals(
        "complete-square",
        "sum(a * a) - 2 * sum(a * b) + sum(b * b) = sum((a - b) ** 2)",
        complete_square,
    ),
];

/// The axes and the summand of an atom that is a sum.
fn as_total(search: &Search, atom: Id) -> Option<(Axes, Sum)> {
    match search.class(atom).definition() {
        (Op::Reduce(Fold::Sum, axes), args) => Some((axes, args[0].form())),
        _ => None,
    }
}

/// The `a`, `b` and `w` of `w * a * b`. Only a square can be told from its weight.
fn as_pair(term: &Monomial) -> Option<([Id; 2], Monomial)> {
    let with_power = |wanted: i32| {
        term.powers
            .iter()
            .filter(move |&(_, &power)| power == wanted)
    };
    let pair = match (with_power(2).next(), &Vec::from_iter(with_power(1))[..]) {
        (Some((&a, _)), _) => [a, a],
        (None, &[(&a, _), (&b, _)]) => [a, b],
        _ => return None,
    };
    let weight = pair.iter().fold(term.clone(), |rest, &atom| {
        &rest * &Monomial::power(atom, -1)
    });
    Some((pair, weight))
}

/// `sum(w * a * b) - sum(w * a) * sum(w * b) / sum(w) = sum(w * (a - p) * (b - q))`, where `p` and `q`
/// are the means of `a` and `b` under the weights `w`.
fn centre_moments(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let sum = as_sum(class)?;
    let centred = |monomial: &Monomial, coefficient: &Ratio, moment: Id| {
        let (axes, summand) = as_total(search, moment)?;
        let (pair, weight) = as_pair(summand.as_term().filter(|(_, scale)| scale.is_one())?.0)?;
        let total =
            |factor: Monomial| spell(search, &(&weight * &factor).into()).reduce(Fold::Sum, axes);
        let count = if weight.is_one() {
            search.count(axes)?
        } else {
            total(Monomial::default())
        };
        let [p, q] = pair.map(|atom| total(Monomial::atom(atom)) / count);
        let outer = Sum::term(monomial * &Monomial::power(moment, -1), coefficient.clone());
        let cross = product(search, &outer, &(p * q * count).form());
        // Weights may add up to zero, so the formula must divide by their sum already.
        let divides = |atom| {
            cross
                .terms()
                .all(|(monomial, _)| monomial.power_of(atom) < 0)
        };
        let is_defined = weight.is_one()
            || count.range().lo > 0.0
            || count.form().factors().into_iter().all(divides);
        (is_defined && sum.contains(&-&cross)).then_some(())?;
        let spread = (search.class(pair[0]) - p) * (search.class(pair[1]) - q);
        let terms = if weight.is_one() {
            spread
        } else {
            spell(search, &weight.clone().into()) * spread
        };
        let central = Monomial::atom(terms.reduce(Fold::Sum, axes).key());
        let raw = Sum::term(monomial.clone(), coefficient.clone());
        Some(&(&(&sum - &raw) + &cross) + &outer.times(&central))
    };
    let mut moments = sum.terms().flat_map(|(monomial, coefficient)| {
        let simple = monomial.powers.iter().filter(|&(_, &power)| power == 1);
        simple.map(move |(&atom, _)| (monomial, coefficient, atom))
    });
    let centred =
        moments.find_map(|(monomial, coefficient, atom)| centred(monomial, coefficient, atom));
    Some(spell(search, &centred?))
}

/// `sum(a * a) + 2k * sum(a * b) + k² * sum(b * b) = sum((a + k * b) ** 2)`, times any common factor.
fn complete_square(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let sum = as_sum(class)?;
    let is_total = |atom| as_total(search, atom).is_some();
    let (totals, rest) = sum.partition(|monomial| monomial.powers.keys().copied().any(is_total));
    let outer = Some(totals.common_factor()).filter(|_| totals.len() == 3)?;
    let (mut summand, mut along) = (Sum::default(), None);
    for (monomial, coefficient) in totals.times(&outer.pow(-1)).terms() {
        let (axes, terms) = as_total(search, monomial.as_atom()?)?;
        (*along.get_or_insert(axes) == axes).then_some(())?;
        summand = &summand + &terms.scaled(coefficient);
    }
    let axes = along.filter(|&axes| search.count(axes).is_some())?;
    let (pair, cross) = summand
        .terms()
        .find(|(monomial, _)| monomial.powers.len() == 2)?;
    let [a, b] = as_pair(pair)?.0;
    let scale = summand.coefficient(&Monomial::power(a, 2))?;
    let root = &Sum::atom(a) + &Sum::atom(b).scaled(&(cross / scale * ratio(1, 2)));
    ((&root * &root).scaled(scale) == summand).then_some(())?;
    let root = spell(search, &root);
    let squares = Monomial::atom((root * root).reduce(Fold::Sum, axes).key());
    Some(spell(
        search,
        &(&rest + &Sum::term(&outer * &squares, scale.clone())),
    ))
}
