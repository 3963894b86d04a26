//! Clamps a fenced quotient to its real range, while the relation that gives it can still be seen.
//!
//! A gradient multiplies such quotients together. Once they are rescaled, the checker may know each
//! only to within 2^85, which proves a forward pass but not that product.

use super::{Context, confine};
use crate::stabilise::{Caution, Law};
use actlow_ir::{DType, Error, Func, Graph, Interval, Node, NodeId, Op, Value};

const BOUND: Law = Law::new("bound-quotient", "clamp a quotient to its real range");

/// A wider range would leave no room for the product.
const MODEST: f64 = (1_u64 << 50) as f64;

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let step = |id: NodeId, node: &Node, args: &[Value<'b>]| {
        let value = cx.builder.copy(node, args);
        let is_quotient = node.op == Op::Map(Func::Fence)
            && cx.graph[node.args[0]].op == Op::Map(Func::Div)
            && node.ty.dtype == DType::F32;
        let magnitude = cx.ranges[id].magnitude();
        if cx.goal.caution != Caution::Thorough || !is_quotient || magnitude > MODEST {
            return value;
        }
        cx.note(BOUND, node);
        confine(value, Interval::ALL, Interval::symmetric(magnitude)).fence()
    };
    cx.rewrite(step, |value| value)
}
