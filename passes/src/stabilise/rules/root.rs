//! Laws of square roots.

use super::shift::{Sides, factor_shifted};
use super::{Rule, as_sum};
use crate::stabilise::algebra::{Fraction, ratio, spell, spell_product};
use crate::stabilise::search::Expr;
use actlow_ir::{DType, Func};

pub const RULES: &[Rule] = &[
    Rule::reveals(
        "root-of-exponential",
        "sqrt(exp(a) * r) = exp(a / 2) * sqrt(r)",
        root_of_exponential,
    ),
    Rule::offers("conjugate", "p - q = (p*p - q*q) / (p + q)", conjugate),
];

/// `sqrt(exp(a) * r) = exp(a / 2) * sqrt(r)`
fn root_of_exponential(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let (monomial, coefficient) =
        factor_shifted(search, &class.operand_of(Func::Sqrt)?.form(), |_, _| true);
    if monomial.exponent.is_zero() {
        return None;
    }
    let root = spell_product(search, &monomial.algebraic(), &coefficient, None).map(Func::Sqrt);
    Some(spell(search, &monomial.exponent.scaled(&ratio(1, 2))).map(Func::Exp) * root)
}

/// `p + q = (p² - q²) / (p - q)` where the signs differ, for a `p` with a root that squaring removes.
fn conjugate(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let sum = as_sum(class)?;
    let is_root = |atom| search.class(atom).operand_of(Func::Sqrt).is_some();
    let root = sum.factors().into_iter().rfind(|&atom| is_root(atom))?;
    let (p, q) = sum.partition(|monomial| monomial.power_of(root) % 2 != 0);
    if p.len() != 1 || q.is_zero() {
        return None;
    }
    let squares = Fraction::of(search, &(&(&p * &p) - &(&q * &q)))?;
    if squares.numerator.factors().into_iter().any(is_root) {
        return None;
    }
    let (p, q) = (Sides::of(spell(search, &p)), Sides::of(spell(search, &q)));
    if matches!(
        (p, q),
        (Sides::Above(_), Sides::Above(_)) | (Sides::Below(_), Sides::Below(_))
    ) {
        return None;
    }
    let apart = p.magnitude() + q.magnitude();
    // Where both are zero, so is the dividend.
    let tiny = DType::F32.min_normal();
    let divisor = if apart.range().lo < tiny {
        apart.with(Func::Max, search.number(tiny))
    } else {
        apart
    };
    let near = spell(search, &squares.factored(search)) / divisor;
    Some(p.pick(q.pick(apart, near), -q.pick(near, apart)))
}
