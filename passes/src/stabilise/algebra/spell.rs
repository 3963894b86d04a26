//! Turns a normal form back into terms, in the order that rounds best.

use super::{Monomial, Ratio, Sum};
use crate::stabilise::search::{Expr, Search};
use actlow_ir::{Fold, Func, Op};
use egg::Id;
use num_traits::{One, Signed, ToPrimitive, Zero};
use std::collections::BTreeMap;

/// Factors out what terms share, subtracts before it scales, and adds the largest parts first,
/// since those are the ones that can cancel.
pub fn spell<'s>(search: &'s Search, sum: &Sum) -> Expr<'s> {
    let mut by_scale = BTreeMap::<Ratio, Vec<(bool, Expr<'s>)>>::new();
    for (coefficient, part) in parts(search, sum) {
        by_scale
            .entry(coefficient.abs())
            .or_default()
            .push((coefficient.is_negative(), part));
    }
    if sum.len() == 1 || by_scale.is_empty() {
        let (monomial, coefficient) = super::factor(search, sum);
        return spell_product(search, &monomial, &coefficient, None);
    }
    let scaled = by_scale.into_iter().map(|(scale, parts)| {
        let (negative, total) = add_up(parts);
        (
            negative,
            if total == search.whole(1) {
                search.constant(scale)
            } else {
                total.scaled(&scale)
            },
        )
    });
    let (negative, total) = add_up(scaled.collect());
    if negative { -total } else { total }
}

/// Adds signed parts, of which there is at least one.
fn add_up(mut parts: Vec<(bool, Expr<'_>)>) -> (bool, Expr<'_>) {
    parts.sort_by(|a, b| b.1.typical_size().total_cmp(&a.1.typical_size()));
    parts[1..]
        .iter()
        .fold(parts[0], |(negative, total), &(minus, part)| {
            match (negative, minus) {
                (false, true) => (false, total - part),
                (true, false) => (false, part - total),
                _ => (negative, total + part),
            }
        })
}

/// Groups the terms of a sum into scaled expressions.
fn parts<'s>(search: &'s Search, sum: &Sum) -> Vec<(Ratio, Expr<'s>)> {
    let mut parts = Vec::new();
    let mut rest = sum.clone();
    while rest.len() > 1 {
        let Some((taken, scale, part)) =
            gap_to_extreme(search, &rest).or_else(|| shared_factor(search, &rest))
        else {
            break;
        };
        rest = &rest - &taken;
        parts.push((scale, part));
    }
    if sum.len() > 1 {
        let alone = |(monomial, coefficient): (_, &Ratio)| {
            (
                coefficient.clone(),
                spell_product(search, monomial, &Ratio::one(), None),
            )
        };
        parts.extend(rest.terms().map(alone));
    }
    parts
}

/// Finds `k * (x - max(x))`, whose sign is exact only if it is computed in just that way.
fn gap_to_extreme<'s>(search: &'s Search, sum: &Sum) -> Option<(Sum, Ratio, Expr<'s>)> {
    sum.terms().find_map(|(monomial, coefficient)| {
        let extreme = search.class(monomial.as_atom()?);
        let scale = -coefficient;
        let (op, args) = extreme.definition();
        let gap = |operand: &Expr<'s>| {
            let taken = (&operand.form() - &Sum::atom(extreme.key())).scaled(&scale);
            (!taken.is_zero() && sum.contains(&taken)).then_some((taken, *operand))
        };
        let (taken, operand) = match op {
            Op::Reduce(Fold::Max | Fold::Min, _)
            | Op::Scan {
                fold: Fold::Max | Fold::Min,
                ..
            } => gap(&args[0])?,
            Op::Map(Func::Max | Func::Min) => args
                .iter()
                .filter_map(gap)
                .max_by_key(|(taken, _)| taken.len())?,
            _ => return None,
        };
        (taken.len() > 1).then(|| (taken, scale, operand - extreme))
    })
}

/// Finds the terms that share the most common factor, as Horner's rule does.
fn shared_factor<'s>(search: &'s Search, sum: &Sum) -> Option<(Sum, Ratio, Expr<'s>)> {
    let mut uses = BTreeMap::<(Id, i32), usize>::new();
    for (&atom, power) in sum.terms().flat_map(|(monomial, _)| &monomial.powers) {
        *uses.entry((atom, power.signum())).or_default() += 1;
    }
    let taken = match uses
        .into_iter()
        .filter(|&(_, uses)| uses > 1)
        .max_by_key(|&(_, uses)| uses)
    {
        Some(((atom, sign), _)) => {
            sum.partition(|monomial| monomial.power_of(atom).signum() == sign)
                .0
        }
        None => sum.clone(),
    };
    let common = taken.common_factor();
    if common.is_one() {
        return None;
    }
    let cofactor = spell(search, &taken.times(&common.pow(-1)));
    Some((
        taken,
        Ratio::one(),
        spell_product(search, &common, &Ratio::one(), Some(cofactor)),
    ))
}

/// Spells `coefficient * monomial * cofactor`. Factors that vary least are multiplied first, so
/// that their product is computed once for a row.
pub fn spell_product<'s>(
    search: &'s Search,
    monomial: &Monomial,
    coefficient: &Ratio,
    cofactor: Option<Expr<'s>>,
) -> Expr<'s> {
    let (mut above, mut below): (Vec<_>, Vec<_>) = (cofactor.into_iter().collect(), Vec::new());
    for (&atom, &power) in &monomial.powers {
        let side = if power > 0 { &mut above } else { &mut below };
        side.push(whole_power(search.class(atom), power.unsigned_abs()));
    }
    if !monomial.exponent.is_zero() {
        above.push(spell(search, &monomial.exponent).map(Func::Exp));
    }
    let multiply = |mut factors: Vec<Expr<'s>>, scale: &Ratio| {
        factors.sort_by_key(|factor| factor.varying().iter().count());
        let (first, rest) = factors.split_first()?;
        // A constant that enlarges goes last, where it cannot overflow before a small factor comes.
        let early = scale.to_f64().is_some_and(|scale| scale.abs() < 1.0);
        let product = rest.iter().fold(
            if early { first.scaled(scale) } else { *first },
            |product, &next| product * next,
        );
        Some(if early {
            product
        } else {
            product.scaled(scale)
        })
    };
    if coefficient.is_zero() {
        return search.whole(0);
    }
    // A sum over its count stays together, so that it is known for a mean.
    if let ([sum], [count]) = (&above[..], &below[..])
        && matches!(count.definition().0, Op::Size(_))
    {
        return (*sum / *count).scaled(coefficient);
    }
    let dividend =
        multiply(above, coefficient).unwrap_or_else(|| search.constant(coefficient.clone()));
    multiply(below, &Ratio::one()).map_or(dividend, |divisor| dividend / divisor)
}

fn whole_power(base: Expr<'_>, power: u32) -> Expr<'_> {
    if power == 1 {
        return base;
    }
    let root = whole_power(base, power / 2);
    if power.is_multiple_of(2) {
        root * root
    } else {
        root * root * base
    }
}
