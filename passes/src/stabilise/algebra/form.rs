//! The normal form of a term, from the normal forms of its operands.

use super::{Fraction, Monomial, Ratio, Sum, ratio, small_integer, spell};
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
        (Func::Pow, [_, power]) if is_positive(args[0]) => exponential(
            search,
            &product(search, &args[0].map(Func::Log).form(), power),
        ),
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

/// Whether a value is above zero everywhere, which the range of an exponential does not show.
pub fn is_positive(class: Expr<'_>) -> bool {
    let search = class.search;
    let has_positive_terms = |sum: &Sum| {
        let is_above_zero = |&atom| search.class(atom).range().lo > 0.0;
        !sum.is_zero()
            && sum.terms().all(|(monomial, coefficient)| {
                coefficient.is_positive() && monomial.powers.keys().all(is_above_zero)
            })
    };
    class.range().lo > 0.0
        || Fraction::of_exponentials(search, &class.form()).is_some_and(|fraction| {
            has_positive_terms(&fraction.numerator)
                && fraction.denominator.keys().all(has_positive_terms)
        })
}

/// `exp(log(a))` or `exp(-log(a))`, where the logarithm is already known by some other form.
fn undone_logarithm(exponent: Expr<'_>) -> Option<Sum> {
    let (logarithm, power) = exponent
        .operand_of(Func::Neg)
        .map_or((exponent, 1), |negated| (negated, -1));
    let base = nonnegative_log_operand(logarithm)?;
    raised(exponent.search, &base, &ratio(power, 1))
}

/// `base` to a small whole power or a half, unless that may leave f32 where the exponential would not.
fn raised(search: &Search, base: &Sum, power: &Ratio) -> Option<Sum> {
    const MODERATE: f64 = 40.0;
    let whole = spell(search, base);
    let Some(power) = small_integer(power) else {
        let halves = small_integer(&(power * ratio(2, 1))).filter(|halves| halves.abs() == 1)?;
        return raised(
            search,
            &whole.map(Func::Sqrt).form(),
            &ratio(halves.into(), 1),
        );
    };
    let size = whole.range().map(Func::Log).magnitude() * f64::from(power.abs());
    let (monomial, scale) = match factor(search, base) {
        // A weight stays in one piece, so that its sign is plain to see.
        (_, scale) if base.len() == 1 && scale.is_negative() => {
            (Monomial::atom(whole.key()), ratio(1, 1))
        }
        parts => parts,
    };
    (!scale.is_zero() && (power.abs() <= 2 || size < MODERATE))
        .then(|| Sum::term(monomial.pow(power), scale.pow(power)))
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

/// `exp(exponent)`, where small multiples of logarithms become powers.
fn exponential(search: &Search, exponent: &Sum) -> Sum {
    let mut result = Sum::one();
    let mut rest = Vec::new();
    for (monomial, coefficient) in exponent.terms() {
        let base = monomial
            .as_atom()
            .and_then(|atom| nonnegative_log_operand(search.class(atom)));
        match base.and_then(|base| raised(search, &base, coefficient)) {
            Some(power) => result = product(search, &result, &power),
            None => rest.push((monomial.clone(), coefficient.clone())),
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
