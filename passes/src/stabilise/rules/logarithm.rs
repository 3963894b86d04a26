//! Laws of logarithms.

use super::shift::factor_shifted;
use super::{Rule, as_sum};
use crate::stabilise::algebra::{
    Fraction, Monomial, Ratio, Sum, factor, is_positive, log_operand, product, ratio, spell,
    spell_product,
};
use crate::stabilise::search::Expr;
use actlow_ir::{DType, Func, Op};
use num_traits::{Signed, Zero};

pub const RULES: &[Rule] = &[
    Rule::reveals(
        "log-of-exponential",
        "log(exp(a) * r) = a + log(r)",
        log_of_exponential,
    ),
    Rule::offers(
        "log-of-product",
        "log(a * b) = log(a) + log(b)",
        log_of_product,
    ),
    Rule::offers("form-log1p", "log(1 + a) = log1p(a)", form_log1p),
    Rule::offers(
        "log1p-near-one",
        "log(a) = log1p(a - 1) where a is near 1",
        log1p_near_one,
    ),
    Rule::offers(
        "log-of-mixture",
        "log(p * exp(a) + q * exp(b)), where p or q may be 0",
        log_of_mixture,
    ),
    Rule::offers("merge-logs", "log(a) - log(b) = log(a / b)", merge_logs),
    Rule::offers(
        "log-of-small",
        "log(f(exp(a))) = a where exp(a) is tiny and f(t) = t",
        log_of_small,
    ),
];

/// `log(exp(a) * r) = a + log(r)`, once each sum of exponentials has given up its largest.
fn log_of_exponential(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let operand = log_operand(class)?;
    // A plain sum keeps its own exponents, which are exact where their differences are not.
    let plain = operand.factors().into_iter().all(|atom| {
        search.class(atom).form() == Sum::atom(atom) && !is_hyperbolic(search.class(atom))
    });
    let fraction = Fraction::of_exponentials(search, &operand).filter(|_| !plain);
    let operand = fraction.map_or(operand, |fraction| fraction.factored(search));
    let (monomial, coefficient) = factor_shifted(search, &operand, |_, _| true);
    if monomial.exponent.is_zero() {
        return None;
    }
    let rest = monomial.algebraic();
    let flip = if !rest.is_one() && rest.powers.values().all(|&power| power < 0) {
        -1
    } else {
        1
    };
    let rest = spell_product(search, &rest.pow(flip), &coefficient.pow(flip), None);
    let logarithm = if rest == search.whole(1) {
        Sum::default()
    } else {
        rest.map(Func::Log).form()
    };
    Some(spell(
        search,
        &(&monomial.exponent + &logarithm.scaled(&ratio(flip.into(), 1))),
    ))
}

fn is_hyperbolic(atom: Expr<'_>) -> bool {
    [Func::Tanh, Func::Sinh, Func::Cosh, Func::Expm1]
        .into_iter()
        .any(|func| atom.operand_of(func).is_some())
}

/// `log(a^k * b) = k log|a| + log(b)`, where `a^k` cannot be negative. The product may overflow or
/// vanish although its logarithm is modest.
fn log_of_product(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let (monomial, coefficient) = factor(search, &class.operand_of(Func::Log)?.form());
    if monomial.as_atom().is_some()
        || monomial.powers.is_empty()
        || !monomial.exponent.is_zero()
        || !coefficient.is_positive()
    {
        return None;
    }
    let mut total = if coefficient == ratio(1, 1) {
        Sum::default()
    } else {
        search.constant(coefficient).map(Func::Log).form()
    };
    for (&atom, &power) in &monomial.powers {
        let base = match search.class(atom) {
            base if base.range().lo >= 0.0 => base,
            base if power % 2 == 0 => base.map(Func::Abs),
            _ => return None,
        };
        total = &total + &base.map(Func::Log).form().scaled(&ratio(power.into(), 1));
    }
    Some(spell(search, &total))
}

/// `a - 1` for `log(a)`, where the 1 cancels.
fn excess_over_one(class: Expr<'_>) -> Option<(Expr<'_>, Expr<'_>)> {
    let search = class.search;
    let operand = class.operand_of(Func::Log)?;
    let (whole, excess) = (operand.form(), &operand.form() - &Sum::one());
    let has_complement = |atom| {
        [Func::Erf, Func::Erfc, Func::Cos]
            .into_iter()
            .any(|func| search.class(atom).operand_of(func).is_some())
    };
    if excess.len() < whole.len() || whole.factors().into_iter().any(has_complement) {
        return Some((operand, spell(search, &excess)));
    }
    let (whole, excess) = (
        Fraction::of_exponentials(search, &whole)?,
        Fraction::of_exponentials(search, &excess)?,
    );
    let cancels =
        excess.numerator.len() < whole.numerator.len() + usize::from(!whole.denominator.is_empty());
    cancels.then(|| (operand, spell(search, &excess.factored(search))))
}

/// `log(a) = log1p(a - 1)`
fn form_log1p(class: Expr<'_>) -> Option<Expr<'_>> {
    Some(excess_over_one(class)?.1.map(Func::Log1p))
}

/// The same only near `a = 1`, since near 0 it is `a - 1` that has lost the digits.
fn log1p_near_one(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let from_log1p = || {
        let excess = class
            .operand_of(Func::Log1p)
            .filter(|excess| excess.range().lo < -0.5)?;
        let form = Some(excess.form()).filter(|form| form.exponents() != [Sum::default()])?;
        Some((spell(search, &(&form + &Sum::one())), excess))
    };
    let (operand, excess) = excess_over_one(class)
        .or_else(from_log1p)
        .filter(|(operand, _)| operand.range().lo < 0.5)?;
    let [half, less_half] = [1, -1].map(|sign| search.constant(ratio(sign, 2)));
    let near_zero = operand.with(Func::Min, half).map(Func::Log);
    Some(operand.with(Func::Lt, half).select(
        near_zero,
        excess.with(Func::Max, less_half).map(Func::Log1p),
    ))
}

/// `log(p * exp(a) + q * exp(b)) = log(q) + b` where `p` is 0, and likewise for `q`, if the two weights
/// cannot both be 0. Otherwise the larger exponential may be the one that counts for nothing.
fn log_of_mixture(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let fraction = Fraction::of_exponentials(search, &class.operand_of(Func::Log)?.form())?;
    let exponents: [Sum; 2] = fraction.numerator.exponents().try_into().ok()?;
    let forms = exponents
        .each_ref()
        .map(|exponent| fraction.numerator.weight_of(exponent));
    let [p, q] = forms.each_ref().map(|weight| spell(search, weight));
    let least = search.number(DType::F32.min_normal());
    let is_mixture = p.range().lo.min(q.range().lo) == 0.0
        && spell(search, &(&forms[0] + &forms[1])).range().lo >= 2.0 * least.range().lo;
    is_mixture.then_some(())?;
    let [first, second] = [(p, &exponents[0]), (q, &exponents[1])].map(|(weight, exponent)| {
        let floored = Monomial::atom(weight.with(Func::Max, least).key());
        Sum::from(&floored * &Monomial::exp(exponent.clone()))
    });
    let below = Fraction {
        numerator: Sum::one(),
        ..fraction
    }
    .factored(search);
    let below = Some(below)
        .filter(|below| *below != Sum::one())
        .map(|below| spell(search, &below));
    below.is_none_or(is_positive).then_some(())?;
    let below = below.map_or(Sum::default(), |below| below.map(Func::Log).form());
    let [both, first, second] = [&first + &second, first, second].map(|above| {
        spell(
            search,
            &(&spell(search, &above).map(Func::Log).form() + &below),
        )
    });
    Some(
        p.with(Func::Lt, least)
            .select(second, q.with(Func::Lt, least).select(first, both)),
    )
}

/// `log(f(exp(a))) = a` far below zero, for an `f` that starts as the identity, since `exp(a)` flushes.
fn log_of_small(class: Expr<'_>) -> Option<Expr<'_>> {
    /// `exp` of this is lost beside 1 even in `f64`.
    const SMALL: f64 = -40.0;
    let search = class.search;
    let inner = class.operand_of(Func::Log)?;
    let small = match inner.definition() {
        (Op::Map(Func::Expm1 | Func::Tanh), args) => args[0].form(),
        _ => &log_operand(inner)? - &Sum::one(),
    };
    small
        .as_term()
        .filter(|(monomial, scale)| monomial.powers.is_empty() && scale.is_positive())?;
    let exponent = spell(search, &spell(search, &small).map(Func::Log).form());
    (exponent.range().lo < 2.0 * SMALL).then(|| {
        let floored = inner.with(Func::Max, search.number(libm::exp(SMALL - 1.0)));
        let is_small = exponent.with(Func::Lt, search.number(SMALL));
        is_small.select(exponent, floored.map(Func::Log))
    })
}

/// `k log(a) - k log(b) = k log(a / b)`, which `form-log1p` finishes when `a` is near `b`.
fn merge_logs(class: Expr<'_>) -> Option<Expr<'_>> {
    let search = class.search;
    let form = as_sum(class)?;
    let sum = Fraction::of(search, &form)
        .filter(|fraction| fraction.denominator.is_empty())
        .map_or(form, |whole| whole.numerator);
    let mut logs: Vec<(Sum, Sum, Sum)> = Vec::new();
    for (monomial, coefficient) in sum.terms() {
        for (&atom, _) in monomial.powers.iter().filter(|&(_, &power)| power == 1) {
            let Some(operand) = log_operand(search.class(atom)) else {
                continue;
            };
            let term = Sum::term(monomial.clone(), coefficient.clone());
            logs.push((term.times(&Monomial::power(atom, -1)), operand, term));
        }
    }
    let mut pairs = logs
        .iter()
        .flat_map(|above| logs.iter().map(move |below| (above, below)));
    let ((weight, above, plus), (_, below, minus)) = pairs.find(|(above, below)| {
        above
            .0
            .largest_coefficient()
            .is_some_and(Ratio::is_positive)
            && above.0 == -&below.0
            && (&above.1 - &below.1).len() < above.1.len() + below.1.len()
    })?;
    if factor(search, below).1.is_zero() {
        return None;
    }
    let merged = (spell(search, above) / spell(search, below)).map(Func::Log);
    let rest = &(&sum - plus) - minus;
    Some(spell(
        search,
        &(&rest + &product(search, weight, &Sum::atom(merged.key()))),
    ))
}
