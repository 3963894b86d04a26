//! Laws of `+ - * /`, `max` and `min`.

use super::{Rule, as_arithmetic};
use crate::stabilise::algebra::{Fraction, Sum, spell};
use crate::stabilise::search::Expr;
use actlow_ir::{Func, Op};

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
        "gap-to-extreme",
        "a - max(a, b) = min(a - b, 0)",
        gap_to_extreme,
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

/// `a - max(a, b) = min(a - b, 0)`, and likewise for `min`.
fn gap_to_extreme(class: Expr<'_>) -> Option<Expr<'_>> {
    let (Op::Map(Func::Sub), args) = class.definition() else {
        return None;
    };
    let (Op::Map(extreme @ (Func::Max | Func::Min)), pair) = args[1].definition() else {
        return None;
    };
    let other = pair[1 - pair.iter().position(|&operand| operand == args[0])?];
    let opposite = if extreme == Func::Max {
        Func::Min
    } else {
        Func::Max
    };
    Some(
        spell(class.search, &(&args[0].form() - &other.form()))
            .with(opposite, class.search.whole(0)),
    )
}
