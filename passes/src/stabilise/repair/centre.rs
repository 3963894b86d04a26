//! Subtracts a mean in two steps.
//!
//! A rounded mean is off by a part in 2^24 of the elements, which may be all of their spread. What
//! is left after subtracting it is small, so its own mean is that error, accurately.

use super::{Goal, Log};
use crate::Ranges;
use crate::ranges::Relations;
use crate::rewrite::rewrite;
use crate::stabilise::Law;
use actlow_ir::{Builder, DType, Error, Fold, Func, Graph, Node, Op, Value};

const CENTRE_TWICE: Law = Law::new("centre-twice", "subtract the rounding error of a mean too");

pub fn repair<'b>(
    graph: &Graph,
    builder: &'b Builder,
    goal: Goal<'_>,
    log: &mut Log,
) -> Result<Graph, Error> {
    let ranges = Ranges::of(graph);
    let relations = Relations {
        graph,
        ranges: &ranges,
    };
    let step = |_, node: &Node, args: &[Value<'b>]| {
        let rough: Value<'_> = builder.copy(node, args);
        // The spread of 16-bit elements is far above the rounding of an f32 mean.
        if node.op != Op::Map(Func::Sub) || goal.precision != DType::F32 {
            return rough;
        }
        let centred = [(0, 1), (1, 0)].into_iter().find_map(|(x, mean)| {
            relations
                .as_mean(&graph[node.args[mean]])
                .filter(|&(operand, _)| operand == node.args[x])
        });
        let Some((_, axes)) = centred else {
            return rough;
        };
        log.note(CENTRE_TWICE, node.origin);
        // In this order a constant row gives exact zeros, however the division rounds.
        let count = builder.size(&node.ty.count(axes), DType::F32);
        (rough * count - rough.reduce(Fold::Sum, axes)) / count
    };
    rewrite(graph, builder, step, |_, value| value)
}
