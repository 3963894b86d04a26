//! Averages a bag or a slot whose sum is far too large for f32.
//!
//! A row is divided by its own largest element, but that would take a bag a second pass over its
//! table. Here the huge terms are summed apart, at a fixed fraction of their size.

use super::headroom::MAX_SHRINK;
use super::{Context, LARGEST, excess, overflows};
use crate::stabilise::Law;
use actlow_ir::{Error, Graph, Node, NodeId, Value};

const SPLIT_MEAN: Law = Law::new(
    "split-mean",
    "sum the huge terms of a bag apart, at a fraction of their size",
);

/// No sum of 2^32 terms up to this overflows.
const HUGE: f64 = (1_u128 << 88) as f64;

/// Brings any f32 near enough to [`HUGE`].
const FRACTION: f64 = (1_u64 << 36) as f64;

/// Beside this, a mean of terms up to [`HUGE`] is lost in rounding.
const DOMINANT: f64 = (1_u128 << 116) as f64;

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let step = |id: NodeId, node: &Node, args: &[Value<'b>]| {
        let is_needed = cx.relations().counted_mean(node).is_some()
            && !overflows(cx.ranges[id])
            && excess(cx.ranges[node.args[0]]) > MAX_SHRINK;
        match args.first().and_then(|total| total.definition()) {
            Some((_, operands)) if is_needed => {
                cx.note(SPLIT_MEAN, node);
                split_mean(&cx.graph[node.args[0]], &operands, args[1])
            }
            _ => cx.builder.copy(node, args),
        }
    };
    cx.rewrite(step, |value| value)
}

/// The `sum` of these `operands`, divided by `count`.
fn split_mean<'b>(sum: &Node, operands: &[Value<'b>], count: Value<'b>) -> Value<'b> {
    let mean = |part: fn(Value<'b>) -> Value<'b>| {
        let of = |&operand: &Value<'b>| match operand.dtype().is_float() {
            true => part(operand),
            false => operand,
        };
        let parts: Vec<_> = operands.iter().map(of).collect();
        count.builder().copy(sum, &parts) / count
    };
    let usual = mean(|x| x.abs().gt(HUGE).select(0.0, x));
    let huge = mean(|x| x.abs().gt(HUGE).select(x / FRACTION, 0.0));
    let huge = huge.clamp(-LARGEST / FRACTION, LARGEST / FRACTION) * FRACTION;
    (huge.abs().gt(DOMINANT)).select(huge, huge.clamp(-DOMINANT, DOMINANT) + usual)
}
