//! Tames the second factor of `p * log(p)`, where the first has long since made the product zero.
//!
//! Entropies and divergences are sums of such products. By convention `0 * log(0)` is 0, and where
//! `p` is `exp(d)`, `d` alone may be as large as any float.

use super::{Context, TINY, substitute};
use crate::Ranges;
use crate::stabilise::Law;
use actlow_ir::{DType, Error, Func, Graph, Node, NodeId, Op, Value};

const VANISH: Law = Law::new(
    "vanishing-factor",
    "bound log(p) in p * log(p), which is 0 at p = 0",
);

/// `exp` of this is 2^-369, which not even the square of the largest float brings back.
const LEAST_EXPONENT: f64 = -256.0;

/// A sum of 2^31 smaller products fits without help.
const HARMLESS: f64 = (1_u128 << 94) as f64;

/// A quotient that cannot pass this has a divisor that is built from its dividend.
const MAX_SHARE: f64 = (1 << 24) as f64;

const MAX_PARTS: usize = 8;

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let mut ranges = Ranges::default();
    let step = |id: NodeId, node: &Node, args: &[Value<'b>]| {
        let mut args = args.to_vec();
        if node.op == Op::Map(Func::Mul) {
            let is_large = cx.ranges[id].magnitude() > HARMLESS;
            for (weight, other) in [(0, 1), (1, 0)] {
                let weights = divisors(args[weight]);
                let tame = |term| {
                    let exponent = is_large.then(|| tame_exponent(term, &weights, &mut ranges));
                    exponent
                        .flatten()
                        .or_else(|| tame_logarithm(term, &weights, &mut ranges))
                };
                if let Some((operand, tamed)) = terms(args[other]).into_iter().find_map(tame) {
                    cx.note(VANISH, node);
                    args[other] = substitute(args[other], operand, tamed);
                }
            }
        }
        cx.builder.copy(node, &args)
    };
    cx.rewrite(step, |value| value)
}

fn is_made<'b>(value: Value<'b>, func: Func, operands: &[Value<'b>]) -> bool {
    value.definition() == Some((Op::Map(func), operands.to_vec()))
}

/// If one of `weights` is `exp(term)`, the term and its clamped form.
fn tame_exponent<'b>(
    term: Value<'b>,
    weights: &[Value<'b>],
    ranges: &mut Ranges,
) -> Option<(Value<'b>, Value<'b>)> {
    let is_exponent = weights
        .iter()
        .any(|&weight| is_made(weight, Func::Exp, &[term]));
    (is_exponent && ranges.get(term).lo < LEAST_EXPONENT)
        .then(|| (term, term.maximum(LEAST_EXPONENT)))
}

/// If `term` is the logarithm of one of `weights`, its operand and the clamped form of that.
fn tame_logarithm<'b>(
    term: Value<'b>,
    weights: &[Value<'b>],
    ranges: &mut Ranges,
) -> Option<(Value<'b>, Value<'b>)> {
    let (Op::Map(func), args) = term.definition()? else {
        return None;
    };
    let operand = args[0];
    let least = ranges.get(operand).lo;
    match func {
        Func::Log | Func::Log2 if (0.0..TINY).contains(&least) => {
            // A product of two small values may vanish while either is far from it.
            let multiples = parts(operand, |func, args| match func {
                Func::Mul if args.iter().any(|arg| arg.as_number().is_some()) => args,
                Func::Div => vec![args[0]],
                _ => Vec::new(),
            });
            let shared = multiples
                .into_iter()
                .any(|p| p.as_number().is_none() && weights.contains(&p));
            shared.then(|| (operand, with_safe_divisor(operand, ranges).maximum(TINY)))
        }
        Func::Log1p if least == -1.0 => {
            let (Op::Map(Func::Neg), negated) = operand.definition()? else {
                return None;
            };
            let complement = [super::scalar(term, 1.0), negated[0]];
            let shared = weights
                .iter()
                .any(|&weight| is_made(weight, Func::Sub, &complement));
            shared.then(|| (operand, operand.maximum(DType::F32.epsilon() / 2.0 - 1.0)))
        }
        _ => None,
    }
}

/// Floors the divisor of `p / m`, if it is zero only where `p` is, as a mixture that holds `p` is.
fn with_safe_divisor<'b>(value: Value<'b>, ranges: &mut Ranges) -> Value<'b> {
    match value.definition() {
        Some((Op::Map(Func::Div), args))
            if ranges.get(value).hi <= MAX_SHARE && ranges.get(args[1]).lo < TINY =>
        {
            args[0] / args[1].maximum(TINY)
        }
        _ => value,
    }
}

/// The value, and those of which it is a multiple.
fn divisors(value: Value<'_>) -> Vec<Value<'_>> {
    parts(value, |func, args| match func {
        Func::Mul | Func::Neg => args,
        Func::Div => vec![args[0]],
        _ => Vec::new(),
    })
}

/// The value, and those that are added up to make it.
fn terms(value: Value<'_>) -> Vec<Value<'_>> {
    parts(value, |func, args| match func {
        Func::Add | Func::Sub | Func::Neg => args,
        Func::Mul | Func::Div if args[1].as_number().is_some() => args,
        Func::Mul if args[0].as_number().is_some() => args,
        _ => Vec::new(),
    })
}

fn parts<'b>(
    value: Value<'b>,
    open: impl Fn(Func, Vec<Value<'b>>) -> Vec<Value<'b>>,
) -> Vec<Value<'b>> {
    let mut parts = vec![value];
    for index in 0..MAX_PARTS {
        if let Some((Op::Map(func), args)) = parts.get(index).and_then(|part| part.definition()) {
            parts.extend(open(func, args));
        }
    }
    parts
}
