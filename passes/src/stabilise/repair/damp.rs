//! Multiplies the large factors of a product first, and the small ones after.
//!
//! In `sigmoid(a) * b` the first factor may flush to zero although `b` would bring it back. Taken the
//! other way round, and with an exponential as two equal halves, nothing flushes before the result does.

use super::curve::Pivots;
use super::{Context, factors, overflows};
use crate::Ranges;
use crate::stabilise::Law;
use actlow_ir::{DType, Error, Func, Graph, Node, NodeId, Op, Value};

const DAMP_LAST: Law = Law::new("damp-last", "multiply by what may underflow last");

/// No smaller factor brings a flushed value back above 2^-100.
const REVIVES: f64 = (1 << 26) as f64;

/// How many ops deep an exponential is looked for.
const DEPTH: u32 = 3;

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let (pivots, results) = (Pivots::of(cx.graph), results(cx.graph));
    let mut ranges = Ranges::default();
    let step = |id: NodeId, node: &Node, args: &[Value<'b>]| {
        let plain = cx.builder.copy(node, args);
        // In a function of one value, the small factor vanishes long before the other is large.
        let is_suspect = node.op == Op::Map(Func::Mul)
            && cx.goal.precision == DType::F32
            && cx.ranges[id].magnitude() > REVIVES
            && results[id.index()]
            && pivots.below(id).next().is_none();
        let reordered = is_suspect.then(|| reorder(plain, &mut ranges)).flatten();
        reordered
            .inspect(|_| cx.note(DAMP_LAST, node))
            .unwrap_or(plain)
    };
    cx.rewrite(step, |value| value)
}

/// For each node, whether it is only moved on its way to an output.
fn results(graph: &Graph) -> Vec<bool> {
    let mut results = vec![false; graph.nodes().len()];
    for output in graph.outputs() {
        results[output.node.index()] = true;
    }
    for (id, node) in graph.live().rev() {
        if node.op.is_layout() || matches!(node.op, Op::Map(Func::Select | Func::Neg)) {
            let is_result = results[id.index()];
            node.args
                .iter()
                .for_each(|arg| results[arg.index()] |= is_result);
        }
    }
    results
}

fn reorder<'b>(product: Value<'b>, ranges: &mut Ranges) -> Option<Value<'b>> {
    let (small, large): (Vec<_>, Vec<_>) = factors(product).into_iter().partition(|&factor| {
        ranges.get(factor).magnitude() <= 1.0 && decays(factor, DEPTH, ranges)
    });
    let large = large
        .into_iter()
        .reduce(|a, b| a * b)
        .filter(|_| !small.is_empty())?;
    (!overflows(ranges.get(large))).then(|| {
        small.into_iter().fold(large, |product, factor| {
            times(product, factor, DEPTH, ranges)
        })
    })
}

/// Whether `factor` is proportional to an exponential that may flush.
fn decays(factor: Value<'_>, depth: u32, ranges: &mut Ranges) -> bool {
    let Some(((Op::Map(func), args), depth)) = factor.definition().zip(depth.checked_sub(1)) else {
        return false;
    };
    match func {
        Func::Exp => {
            ranges.get(factor).lo < DType::F32.min_normal() && ranges.get(args[0]).hi <= 0.0
        }
        Func::Div => ranges.get(args[1]).lo >= 1.0 && decays(args[0], depth, ranges),
        Func::Select => args[1..].iter().any(|&arm| decays(arm, depth, ranges)),
        _ => false,
    }
}

/// `large * factor`, with `large` taken inside the factor.
fn times<'b>(large: Value<'b>, factor: Value<'b>, depth: u32, ranges: &mut Ranges) -> Value<'b> {
    let definition = factor
        .definition()
        .filter(|_| decays(factor, depth, ranges));
    match definition {
        Some((Op::Map(Func::Exp), args)) => {
            let half = (args[0] * 0.5).exp();
            large * half * half
        }
        Some((Op::Map(Func::Div), args)) => times(large, args[0], depth - 1, ranges) / args[1],
        Some((Op::Map(Func::Select), args)) => {
            let [yes, no] = [1, 2].map(|arm| times(large, args[arm], depth - 1, ranges));
            args[0].select(yes, no)
        }
        _ if factor.as_number() == Some(1.into()) => large,
        _ => large * factor,
    }
}
