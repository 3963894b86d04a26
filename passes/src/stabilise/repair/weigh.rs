//! Moves a weight or a mask inside a square, so that `rescale` sees how much each element counts.

use super::headroom::MAX_SHRINK;
use super::{Context, factors, overflows};
use crate::Ranges;
use crate::stabilise::Law;
use actlow_ir::{Error, Fold, Func, Graph, Node, Op, Value};

const WEIGH: Law = Law::new("weigh-first", "w * x * x = (sqrt(w) * x) ** 2");

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let mut ranges = Ranges::default();
    let step = |_, node: &Node, args: &[Value<'b>]| {
        let is_sum = matches!(
            node.op,
            Op::Reduce(Fold::Sum, _)
                | Op::Scan {
                    fold: Fold::Sum,
                    ..
                }
        );
        let terms = args
            .first()
            .filter(|_| is_sum && overflows(cx.ranges[node.args[0]]));
        match terms.and_then(|&terms| Some((terms, root(terms, &mut ranges)?))) {
            Some((terms, root)) if root * root != terms => {
                cx.note(WEIGH, node);
                cx.builder.copy(node, &[root * root])
            }
            _ => cx.builder.copy(node, args),
        }
    };
    cx.rewrite(step, |value| value)
}

/// A value whose square is `terms`.
fn root<'b>(terms: Value<'b>, ranges: &mut Ranges) -> Option<Value<'b>> {
    let is_zero = |arm: Value<'b>| arm.as_number() == Some(0.into());
    match terms.definition()? {
        (Op::Map(Func::Select), args) if is_zero(args[2]) => {
            Some(args[0].select(product_root(args[1], ranges)?, args[2]))
        }
        (Op::Map(Func::Select), args) if is_zero(args[1]) => {
            Some(args[0].select(args[1], product_root(args[2], ranges)?))
        }
        _ => product_root(terms, ranges),
    }
}

fn product_root<'b>(product: Value<'b>, ranges: &mut Ranges) -> Option<Value<'b>> {
    if let Some((Op::Map(Func::Mul), args)) = product.definition()
        && args[0] == args[1]
    {
        return Some(args[0]);
    }
    let is_weight = |&factor: &Value<'b>| {
        let range = ranges.get(factor);
        range.lo >= 0.0 && range.hi <= MAX_SHRINK
    };
    let (weights, large): (Vec<_>, Vec<_>) = factors(product).into_iter().partition(is_weight);
    match large[..] {
        [x, same] if x == same => Some(x * weights.into_iter().reduce(|a, b| a * b)?.sqrt()),
        _ => None,
    }
}
