//! Computes the direction of a vector, `x / norm(x)` and 0 at 0, with no branch.
//!
//! This is the slope of every norm and standard deviation. It does not depend on the size of `x`,
//! so `x` is first brought near 1. The sum of its powers is then far from both ends of f32 unless
//! it is 0, and a floor under that sum gives the 0.

mod centred;

use super::{Context, MAX_SCALE, open, scalar};
use crate::stabilise::Law;
use actlow_ir::{Axes, Error, Fold, Func, Graph, Node, Op, Product, Value};
use num_traits::ToPrimitive;

const DIRECTION: Law = Law::new(
    "direction",
    "x / norm(x) from x divided by a power of two, and 0 at 0",
);

/// Below every sum of scaled powers but 0.
const FLOOR: f64 = 1.0 / (1_u128 << 80) as f64;

/// The most terms under one root.
const MAX_TERMS: usize = 8;

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let step = |_, node: &Node, args: &[Value<'b>]| {
        let value = cx.builder.copy(node, args);
        let direction = guarded_quotient(value).and_then(|(x, norm)| direction(cx, x, norm));
        direction.map_or(value, |direction| {
            cx.note(DIRECTION, node);
            direction.broadcast_to(&node.ty.shape)
        })
    };
    cx.rewrite(step, |value| value)
}

/// The `x` and `norm` of `where(norm == 0, 0, x / norm)`, however that test is spelled.
fn guarded_quotient(value: Value<'_>) -> Option<(Value<'_>, Value<'_>)> {
    let (Op::Map(Func::Select), args) = value.definition()? else {
        return None;
    };
    let is_zero = |value: &Value<'_>| value.as_number() == Some(0.into());
    let (Op::Map(test), compared) = args[0].definition()? else {
        return None;
    };
    let side = compared.iter().position(is_zero)?;
    let (zero, quotient) = match (test, side) {
        (Func::Eq, _) | (Func::Le, 1) => (args[1], args[2]),
        (Func::Ne, _) | (Func::Lt, 0) => (args[2], args[1]),
        _ => return None,
    };
    let (Op::Map(Func::Div), parts) = quotient.definition()? else {
        return None;
    };
    (is_zero(&zero) && parts[1] == compared[1 - side]).then(|| (parts[0], parts[1]))
}

/// `weight * sum(base ** degree)` along some axes, which may be none.
struct Term<'b> {
    weight: f64,
    base: Product<'b>,
    axes: Axes,
}

fn terms(sum: Value<'_>, degree: i32) -> Option<Vec<Term<'_>>> {
    /// Weights further from 1 could take a sum that is not 0 below the floor.
    const SPAN: f64 = (1 << 20) as f64;
    let (mut terms, mut pending) = (Vec::new(), vec![sum]);
    while let Some(value) = pending.pop() {
        (terms.len() + pending.len() < MAX_TERMS).then_some(())?;
        let (power, axes) = match value.definition()? {
            (Op::Map(Func::Add), args) => {
                pending.extend(args);
                continue;
            }
            (Op::Reduce(Fold::Sum, axes), args) => (args[0], axes),
            _ => (value, Axes::default()),
        };
        let product = open(power);
        let (weight, base) = (product.coefficient.to_f64()?, product.root(degree)?);
        let spread = base.value(sum.builder()).ty().varying();
        let is_plain = (1.0 / SPAN..=SPAN).contains(&weight) && base != Product::one();
        (is_plain && axes.without(spread).is_empty()).then_some(())?;
        terms.push(Term { weight, base, axes });
    }
    Some(terms)
}

/// `None` unless `x` is a multiple of one of the values whose powers add up under `norm`.
fn direction<'b>(cx: Context<'b>, x: Value<'b>, norm: Value<'b>) -> Option<Value<'b>> {
    let (sum, degree) = norm.as_root()?;
    let terms = terms(sum, degree)?;
    let x = open(x);
    let own = terms.iter().position(|it| it.base.powers() == x.powers())?;
    let bases: Vec<_> = terms.iter().map(|it| it.base.value(cx.builder)).collect();
    let unit = match (&terms[..], bases[own].uncentred(terms[own].axes)) {
        ([term], Some(raw)) if degree == 2 => centred::direction(cx, raw, term.axes),
        _ => plain(&terms, &bases, own, degree)?,
    };
    let factor = x.coefficient.to_f64()? / libm::pow(terms[own].weight, 1.0 / f64::from(degree));
    Some(if factor == 1.0 {
        unit
    } else {
        scalar(unit, factor) * unit
    })
}

/// The direction's component along the term at `own`, with that term's weight taken as 1.
fn plain<'b>(
    terms: &[Term<'b>],
    bases: &[Value<'b>],
    own: usize,
    degree: i32,
) -> Option<Value<'b>> {
    let bases: Vec<_> = bases.iter().map(|&base| settled(base)).collect();
    let sizes = bases.iter().zip(terms);
    let sizes = sizes.map(|(base, term)| base.abs().reduce(Fold::Max, term.axes));
    let scale = scale_of(sizes.reduce(Value::maximum)?);
    let scaled: Vec<_> = bases.iter().map(|&base| (base / scale).fence()).collect();
    let sums = scaled.iter().zip(terms).map(|(base, term)| {
        let sum = base.pow(f64::from(degree)).reduce(Fold::Sum, term.axes);
        sum * (term.weight / terms[own].weight)
    });
    let inverse = inverse_root(sums.reduce(|a, b| a + b)?, degree);
    Some(normalised(scaled[own], inverse))
}

/// `sum ** (-1 / degree)`, for a sum of scaled powers.
fn inverse_root(sum: Value<'_>, degree: i32) -> Value<'_> {
    let floored = sum.maximum(FLOOR).fence();
    match degree {
        2 => floored.rsqrt().fence(),
        _ => floored.pow(-1.0 / f64::from(degree)).fence(),
    }
}

/// An element over the length of its vector, which is within ±1.
fn normalised<'b>(x: Value<'b>, inverse_length: Value<'b>) -> Value<'b> {
    (x * inverse_length).clamp(-1.0, 1.0)
}

/// `x` over a power of two near its largest element along `axes`, and that scale.
pub fn scaled(x: Value<'_>, axes: Axes) -> (Value<'_>, Value<'_>) {
    let x = settled(x);
    let scale = scale_of(x.abs().reduce(Fold::Max, axes));
    ((x / scale).fence(), scale)
}

/// A power of two near `magnitude`.
fn scale_of(magnitude: Value<'_>) -> Value<'_> {
    let binade = magnitude.map(Func::Binade);
    binade.clamp(1.0 / MAX_SCALE, MAX_SCALE)
}

/// `x`, as one value for its scale and for its quotient by that scale.
pub fn settled(x: Value<'_>) -> Value<'_> {
    match x.definition() {
        Some((Op::Map(func), _)) if func != Func::Fence => x.fence(),
        _ => x,
    }
}
