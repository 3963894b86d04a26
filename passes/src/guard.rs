//! Clamps the operands of built-ins that level off, for a graph that will run as written.

use crate::Ranges;
use crate::rewrite::rewrite;
use actlow_ir::{Builder, Error, Func, Graph, Node, Op, Value};

/// From here on `tanh` rounds to 1, and a target that computes it from exponentials may overflow.
const TANH_IS_FLAT: f64 = 10.0;

/// Below this power, either exponential rounds to 0, and a target's error bound grows past all use.
const EXP_IS_ZERO: f64 = -160.0;

/// The graph with a clamp before each built-in whose operand can pass the point where it is flat.
/// No result changes by as much as its rounding.
pub fn guard_builtins(graph: &Graph) -> Result<Graph, Error> {
    guard_in(graph, &Builder::new())
}

fn guard_in<'b>(graph: &Graph, builder: &'b Builder) -> Result<Graph, Error> {
    let ranges = Ranges::of(graph);
    let step = |_, node: &Node, args: &[Value<'b>]| match node.op {
        Op::Map(Func::Tanh) if ranges[node.args[0]].magnitude() > TANH_IS_FLAT => {
            args[0].clamp(-TANH_IS_FLAT, TANH_IS_FLAT).tanh()
        }
        Op::Map(func @ (Func::Exp | Func::Exp2))
            if ranges[node.args[0]].lo < 64.0 * EXP_IS_ZERO =>
        {
            args[0].maximum(EXP_IS_ZERO).map(func)
        }
        _ => builder.copy(node, args),
    };
    rewrite(graph, builder, step, |_, value| value)
}
