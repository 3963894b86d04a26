//! Subtracts a mean in two steps.
//!
//! A rounded mean is off by a part in 2^24 of the elements, which may be all of their spread. What
//! is left after subtracting it is small, so its own mean is that error, accurately.

use super::Context;
use crate::stabilise::Law;
use actlow_ir::{DType, Error, Fold, Func, Graph, Node, Op, Value};

const CENTRE_TWICE: Law = Law::new("centre-twice", "subtract the rounding error of a mean too");

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let Context { graph, builder, .. } = cx;
    let step = |_, node: &Node, args: &[Value<'b>]| {
        let rough: Value<'_> = builder.copy(node, args);
        // The spread of 16-bit elements is far above the rounding of an f32 mean.
        if node.op != Op::Map(Func::Sub) || cx.goal.precision != DType::F32 {
            return rough;
        }
        let centred = [(0, 1), (1, 0)].into_iter().find_map(|(x, mean)| {
            cx.relations()
                .as_mean(&graph[node.args[mean]])
                .filter(|&(operand, _)| operand == node.args[x])
        });
        let Some((_, axes)) = centred else {
            return rough;
        };
        cx.note(CENTRE_TWICE, node);
        // In this order a constant row gives exact zeros, however the division rounds.
        let count = builder.size(&node.ty.count(axes), DType::F32);
        (rough * count - rough.reduce(Fold::Sum, axes)) / count
    };
    cx.rewrite(step, |value| value)
}
