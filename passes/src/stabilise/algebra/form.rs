//! The normal form of a term, from the normal forms of its operands.

use super::{Monomial, Ratio, Sum, ratio, small_integer, spell};
use crate::stabilise::search::{Expr, Search, Term};
use actlow_ir::{Func, Op};
use num_traits::{Signed, ToPrimitive, Zero};

/// A longer sum, a higher power or a finer coefficient stays an atom, which bounds every rule's work.
const MAX_TERMS: usize = 12;
const MAX_POWER: i32 = 16;
const MAX_COEFFICIENT_BITS: u64 = 1024;

pub fn form(class: Expr<'_>) -> Sum {
    let modest = |(monomial, coefficient): (&Monomial, &Ratio)| {
        monomial
            .powers
            .values()
            .all(|power| power.abs() <= MAX_POWER)
            && monomial.exponent.len() <= MAX_TERMS
            && coefficient.numer().bits() + coefficient.denom().bits() <= MAX_COEFFICIENT_BITS
    };
    let sum = compound(class).filter(|sum| sum.len() <= MAX_TERMS && sum.terms().all(modest));
    sum.unwrap_or_else(|| Sum::atom(class.key()))
}

fn compound(class: Expr<'_>) -> Option<Sum> {
    let search = class.search;
    let (op, args) = class.definition();
    let Op::Map(func) = op else {
        return Term::new(op, []).ratio().map(Sum::constant);
    };
    let forms: Vec<_> = args.iter().map(|arg| arg.form()).collect();
    let reciprocal = |divisor: &Sum| {
        let (monomial, coefficient) = factor(search, divisor);
        (!coefficient.is_zero()).then(|| Sum::term(monomial.pow(-1), coefficient.recip()))
    };
    Some(match (func, &forms[..]) {
        (Func::Add, [a, b]) => a + b,
        (Func::Sub, [a, b]) => a - b,
        (Func::Neg, [a]) => -a,
        (Func::Mul, [a, b]) => product(search, a, b),
        (Func::Fma, [a, b, c]) => &product(search, a, b) + c,
        (Func::Div, [a, b]) => product(search, a, &reciprocal(b)?),
        (Func::Recip, [a]) => reciprocal(a)?,
        _ if forms.iter().all(|form| form.as_constant().is_some()) => fold(func, &forms)?,
        (Func::Exp, [a]) => undone_logarithm(args[0]).unwrap_or_else(|| exponential(search, a)),
        (Func::Exp2, [a]) => exponential(
            search,
            &a.scaled(&Ratio::from_float(std::f64::consts::LN_2)?),
        ),
        (Func::Log2, [_]) => args[0]
            .map(Func::Log)
            .form()
            .scaled(&Ratio::from_float(std::f64::consts::LOG2_E)?),
        (Func::Rsqrt, [_]) => reciprocal(&args[0].map(Func::Sqrt).form())?,
        (Func::Pow, [base, power]) => power_of(search, base, power)?,
        _ => return None,
    })
}

/// A function of constants, to `f64`'s precision.
fn fold(func: Func, args: &[Sum]) -> Option<Sum> {
    let mut values = [0.0; 3];
    for (value, arg) in values.iter_mut().zip(args) {
        *value = arg.as_constant()?.to_f64()?;
    }
    let value = func.eval(values);
    let smooth = func.slopes(values, value)[0] != 0.0 && func != Func::Select;
    (smooth && value.is_normal()).then(|| Ratio::from_float(value).map(Sum::constant))?
}

/// A power of a constant or of an exponential, as an exponential.
fn power_of(search: &Search, base: &Sum, power: &Sum) -> Option<Sum> {
    let (monomial, coefficient) = base
        .as_term()
        .filter(|(monomial, _)| monomial.powers.is_empty())?;
    let logarithm = Sum::constant(Ratio::from_float(libm::log(coefficient.to_f64()?))?);
    Some(exponential(
        search,
        &product(search, &(&logarithm + &monomial.exponent), power),
    ))
}

/// `exp(log(a))` or `exp(-log(a))`, where the logarithm is already known by some other form.
fn undone_logarithm(exponent: Expr<'_>) -> Option<Sum> {
    let (logarithm, power) = exponent
        .operand_of(Func::Neg)
        .map_or((exponent, 1), |negated| (negated, -1));
    let (base, scale) = factor(exponent.search, &nonnegative_log_operand(logarithm)?);
    (!scale.is_zero()).then(|| Sum::term(base.pow(power), scale.pow(power)))
}

/// A base that may be negative keeps its logarithm, whose fault is the user's to see.
fn nonnegative_log_operand(class: Expr<'_>) -> Option<Sum> {
    log_operand(class).filter(|base| spell(class.search, base).range().lo >= 0.0)
}

/// Multiplies without multiplying out, unless by a constant.
pub fn product(search: &Search, a: &Sum, b: &Sum) -> Sum {
    match (a.as_constant(), b.as_constant()) {
        (Some(scale), _) => scaled(search, b, &scale),
        (_, Some(scale)) => scaled(search, a, &scale),
        _ => {
            let ((a, p), (b, q)) = (factor(search, a), factor(search, b));
            let monomial = &a * &b;
            // A sum that has lost its cofactors is a sum again.
            let alone = monomial.as_atom().map(|atom| search.class(atom).form());
            scaled(search, &alone.unwrap_or_else(|| monomial.into()), &(p * q))
        }
    }
}

/// A large multiple of `1 - m` is a mask. Multiplied out, its terms would swamp their neighbours
/// before they cancelled, so it stays a multiple of an atom.
fn scaled(search: &Search, sum: &Sum, scale: &Ratio) -> Sum {
    const LARGE: i64 = 64;
    let has_offset = sum.len() > 1 && sum.coefficient(&Monomial::default()).is_some();
    if has_offset && scale.abs() >= ratio(LARGE, 1) {
        let (monomial, coefficient) = factor(search, sum);
        return Sum::term(monomial, coefficient * scale);
    }
    sum.scaled(scale)
}

/// A sum as one term: its common factors, times an atom for what remains. Sums that differ only by
/// a factor share that atom.
pub fn factor(search: &Search, sum: &Sum) -> (Monomial, Ratio) {
    let Some(scale) = sum.largest_coefficient() else {
        return (Monomial::default(), Ratio::zero());
    };
    if let Some((monomial, coefficient)) = sum.as_term() {
        return (monomial.clone(), coefficient.clone());
    }
    let common = sum.common_factor();
    let rest = sum.times(&common.pow(-1));
    let scale = rest.largest_coefficient().unwrap_or(scale).clone();
    let atom = spell(search, &rest.scaled(&scale.recip()));
    (&common * &Monomial::atom(atom.key()), scale)
}

/// `exp(exponent)`, where whole multiples of logarithms become powers.
fn exponential(search: &Search, exponent: &Sum) -> Sum {
    let mut result = Sum::one();
    let mut rest = Vec::new();
    for (monomial, coefficient) in exponent.terms() {
        let base = monomial
            .as_atom()
            .and_then(|atom| nonnegative_log_operand(search.class(atom)));
        match base
            .map(|base| factor(search, &base))
            .zip(small_integer(coefficient))
        {
            Some(((base, scale), power)) if !scale.is_zero() => {
                result = product(
                    search,
                    &result,
                    &Sum::term(base.pow(power), scale.pow(power)),
                );
            }
            _ => rest.push((monomial.clone(), coefficient.clone())),
        }
    }
    product(
        search,
        &result,
        &Monomial::exp(rest.into_iter().collect()).into(),
    )
}

/// The `x` for which a class was first made as `log(x)`.
pub fn log_operand(class: Expr<'_>) -> Option<Sum> {
    match class.definition() {
        (Op::Map(Func::Log), args) => Some(args[0].form()),
        (Op::Map(Func::Log1p), args) => Some(&args[0].form() + &Sum::one()),
        _ => None,
    }
}
