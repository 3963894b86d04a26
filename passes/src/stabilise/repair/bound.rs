//! Clamps a fenced value to its real range, while the relation that gives it can still be seen.
//!
//! A gradient multiplies such values together. Once a quotient is rescaled, the checker may know it
//! only to within 2^85, which proves a forward pass but not that product. And a slope of at most 1
//! must not round above it, if its seed may be the largest float.

use super::{Context, confine};
use crate::stabilise::{Caution, Law};
use actlow_ir::{Error, Func, Graph, Interval, Node, NodeId, Op, Value};

const BOUND: Law = Law::new("bound-quotient", "clamp a fenced factor to its real range");

/// A wider range would leave no room for the product.
const MODEST: f64 = (1_u64 << 50) as f64;

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let step = |id: NodeId, node: &Node, args: &[Value<'b>]| {
        let is_factor = node.op == Op::Map(Func::Fence)
            && matches!(cx.graph[node.args[0]].op, Op::Map(func) if func.is_arithmetic());
        let magnitude = cx.ranges[id].magnitude();
        let is_modest = (1.0 / MODEST..MODEST).contains(&magnitude);
        if cx.goal.caution != Caution::Thorough || !is_factor || !is_modest {
            return cx.builder.copy(node, args);
        }
        cx.note(BOUND, node);
        confine(args[0], Interval::ALL, Interval::symmetric(magnitude)).fence()
    };
    cx.rewrite(step, |value| value)
}
