//! Arithmetic, comparisons and casts.

use super::{Call, Definition, one};
use crate::net::{Format, Library, Term, formula};
use actlow_ir::Func::{self, *};
use actlow_ir::{DType, Error, Number};

pub(super) const OPS: &[Definition] = &[
    one("Identity", |c| c.input(0)),
    one("Abs", |c| wrapped(c, c.input(0)?.map(Abs)?)),
    one("Neg", |c| wrapped(c, c.input(0)?.map(Neg)?)),
    one("Sign", |c| c.input(0)?.map(Sign)),
    one("Floor", |c| c.input(0)?.map(Floor)),
    one("Ceil", |c| formula(c.inputs()?, |[x]| -(-x).floor())),
    one("Round", |c| c.input(0)?.library(Library::Round, None)),
    one("Reciprocal", |c| c.input(0)?.map(Recip)),
    one("Sqrt", |c| c.input(0)?.map(Sqrt)),
    one("Exp", |c| c.input(0)?.map(Exp)),
    one("Log", |c| c.input(0)?.map(Log)),
    one("Sin", |c| c.input(0)?.map(Sin)),
    one("Cos", |c| c.input(0)?.map(Cos)),
    one("Tan", |c| {
        formula(c.inputs()?, |[x]| x.map(Sin) / x.map(Cos))
    }),
    one("Atan", |c| c.input(0)?.library(Library::Atan, None)),
    one("Sinh", |c| c.input(0)?.map(Sinh)),
    one("Cosh", |c| c.input(0)?.map(Cosh)),
    one("Tanh", |c| c.input(0)?.map(Tanh)),
    one("Asinh", |c| c.input(0)?.map(Asinh)),
    one("Atanh", |c| c.input(0)?.map(Atanh)),
    one("Erf", |c| c.input(0)?.map(Erf)),
    one("Add", |c| wrapped(c, folded(c, Add)?)),
    one("Sub", |c| wrapped(c, folded(c, Sub)?)),
    one("Mul", |c| wrapped(c, folded(c, Mul)?)),
    one("Div", |c| divide(c.input(0)?, c.input(1)?)),
    one("Mod", |c| {
        let function = if c.flag("fmod") {
            Library::Remainder
        } else {
            Library::Modulo
        };
        c.input(0)?.library(function, Some(c.input(1)?))
    }),
    one("Pow", power),
    one("Sum", |c| folded(c, Add)),
    one("Max", |c| folded(c, Max)),
    one("Min", |c| folded(c, Min)),
    one("Mean", |c| {
        formula([folded(c, Add)?], |[sum]| sum / c.operands.len() as f64)
    }),
    one("Clip", clip),
    one("Equal", |c| folded(c, Eq)),
    one("Less", |c| folded(c, Lt)),
    one("LessOrEqual", |c| folded(c, Le)),
    one("Greater", |c| formula(c.inputs()?, |[a, b]| a.gt(b))),
    one("GreaterOrEqual", |c| formula(c.inputs()?, |[a, b]| a.ge(b))),
    one("Not", |c| c.input(0)?.map(Not)),
    one("And", |c| folded(c, And)),
    one("Or", |c| folded(c, Or)),
    one("Xor", |c| folded(c, Ne)),
    one("IsNaN", |c| formula(c.inputs()?, |[x]| x.with(Ne, x))),
    one("IsInf", is_infinite),
    one("Where", |c| {
        c.format.set(c.operand(1).map(|arm| arm.format));
        formula(c.inputs()?, |[condition, yes, no]| {
            condition.select(yes, no)
        })
    }),
    one("Cast", |c| cast(c, c.named_format("to")?)),
    one("CastLike", |c| {
        cast(c, c.operand(1).map(|like| like.format))
    }),
];

/// Combines the operands from the left.
fn folded<'d>(c: &Call<'_, 'd>, func: Func) -> Result<Term<'d>, Error> {
    let (first, rest) = c.variadic()?;
    rest.into_iter()
        .try_fold(first, |all, one| all.with(func, one))
}

/// A quotient, which for integers is rounded toward zero.
pub(super) fn divide<'d>(a: Term<'d>, b: Term<'d>) -> Result<Term<'d>, Error> {
    if a.dtype().is_int() {
        a.library(Library::Quotient, Some(b))
    } else {
        a.with(Div, b)
    }
}

/// Wraps the result of arithmetic on narrow integers, which the net has done in a wider type.
fn wrapped<'d>(c: &Call<'_, 'd>, x: Term<'d>) -> Result<Term<'d>, Error> {
    c.operand(0)
        .map_or(Ok(x), |operand| wrap(x, operand.format))
}

fn wrap(x: Term<'_>, format: Format) -> Result<Term<'_>, Error> {
    if matches!(format, Format::Plain(_) | Format::Unsigned(64)) {
        return Ok(x);
    }
    let limits = format.limits();
    let values = x.draft.scalar(limits.hi - limits.lo + 1.0, x.dtype());
    let raised = formula([x], |[x]| x - limits.lo)?.library(Library::Modulo, Some(values))?;
    formula([raised], |[x]| x + limits.lo)
}

fn cast<'d>(c: &Call<'_, 'd>, to: Option<Format>) -> Result<Term<'d>, Error> {
    c.ignore(&["saturate", "round_mode"]);
    let (x, to) = (
        c.input(0)?,
        to.ok_or_else(|| Error::new("it names no type"))?,
    );
    c.format.set(Some(to));
    let fits = c
        .operand(0)
        .is_some_and(|from| from.format.limits().within(to.limits()));
    if fits {
        x.cast(to.dtype())
    } else {
        wrap(x.cast(to.dtype())?, to)
    }
}

fn power<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let [base, exponent] = c.inputs()?;
    let dtype = if base.dtype().is_int() {
        DType::F64
    } else {
        base.dtype()
    };
    let power = match exponent.splat().and_then(Number::from_f64) {
        Some(number) => base
            .cast(dtype)?
            .power(number)?
            .broadcast(base.joint(&exponent.shape())?)?,
        None => base.cast(dtype)?.with(Pow, exponent.cast(dtype)?)?,
    };
    power.cast(base.dtype())
}

fn clip<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let mut x = c.input(0)?;
    for (func, number, name) in [(Max, 1, "min"), (Min, 2, "max")] {
        let attribute = c
            .attribute(name)
            .map(|_| c.scalar(c.float(name, 0.0), x.dtype()));
        if let Some(bound) = c.optional(number).or(attribute) {
            x = x.with(func, bound)?;
        }
    }
    Ok(x)
}

fn is_infinite<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let signs = ["detect_negative", "detect_positive"].map(|name| c.int(name) != Some(0));
    formula(c.inputs()?, |[x]| match signs {
        [true, true] => x.map(IsInf),
        [true, false] => x.map(IsInf) & x.lt(0.0),
        [false, true] => x.map(IsInf) & x.gt(0.0),
        [false, false] => x.map(IsInf) & !x.map(IsInf),
    })
}
