//! The laws that the search may use, filed by family. `docs/rules.md` says how to add one.

mod arithmetic;
mod choice;
mod exponential;
mod logarithm;
mod moments;
mod rational;
mod reduction;
mod root;
mod shift;
mod special;

#[cfg(test)]
mod tests;

use super::Law;
use super::algebra::Sum;
use super::search::Expr;
use actlow_ir::{Func, Op};

/// An identity of real numbers.
pub struct Rule {
    pub law: Law,
    pub effect: Effect,
    pub apply: Apply,
}

/// Builds an equal expression, defined wherever the given one is, if the rule's guard holds.
type Apply = for<'s> fn(Expr<'s>) -> Option<Expr<'s>>;

/// What a rule's result is used for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It is one more candidate for extraction.
    Offers,
    /// It also becomes the normal form that enclosing terms see, so that they can cancel its parts.
    Reveals,
}

impl Rule {
    const fn offers(name: &'static str, summary: &'static str, apply: Apply) -> Self {
        Self {
            law: Law::new(name, summary),
            effect: Effect::Offers,
            apply,
        }
    }

    const fn reveals(name: &'static str, summary: &'static str, apply: Apply) -> Self {
        Self {
            law: Law::new(name, summary),
            effect: Effect::Reveals,
            apply,
        }
    }
}

/// Every family, in the order tried. A rule that reveals a product comes before `collect-terms`,
/// whose respelling of the product would otherwise take the result first.
pub const ALL: &[&[Rule]] = &[
    reduction::RULES,
    moments::RULES,
    logarithm::RULES,
    root::RULES,
    special::RULES,
    choice::RULES,
    arithmetic::RULES,
    exponential::RULES,
];

/// The normal form of a sum or a difference.
fn as_sum(class: Expr<'_>) -> Option<Sum> {
    matches!(
        class.definition().0,
        Op::Map(Func::Add | Func::Sub | Func::Fma)
    )
    .then(|| class.form())
}

/// The normal form of any of `+ - * /`.
fn as_arithmetic(class: Expr<'_>) -> Option<Sum> {
    matches!(class.definition().0, Op::Map(func) if func.is_arithmetic() && func != Func::Neg)
        .then(|| class.form())
}
