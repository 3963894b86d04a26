//! Clamps `d` in a product `p(d) * exp(d)`, where the exponential has long since made it zero.
//!
//! Entropies and divergences are sums of such products, and `d` alone may be as large as any float.

use super::{Goal, Log, substitute};
use crate::Ranges;
use crate::rewrite::rewrite;
use crate::stabilise::Law;
use actlow_ir::{Builder, Error, Func, Graph, Node, NodeId, Op, Value};

const VANISH: Law = Law::new(
    "vanishing-factor",
    "clamp d in p(d) * exp(d), which is 0 far below",
);

/// `exp` of this is 2^-369, which not even the square of the largest float brings back.
const FLOOR: f64 = -256.0;

/// A sum of 2^31 smaller products fits without help.
const HARMLESS: f64 = (1_u128 << 94) as f64;

const REACH: u32 = 4;

pub fn repair<'b>(
    graph: &Graph,
    builder: &'b Builder,
    _: Goal<'_>,
    log: &mut Log,
) -> Result<Graph, Error> {
    let ranges = Ranges::of(graph);
    let step = |id: NodeId, node: &Node, args: &[Value<'b>]| {
        let mut args = args.to_vec();
        if node.op == Op::Map(Func::Mul) && ranges[id].magnitude() > HARMLESS {
            for (weight, other) in [(0, 1), (1, 0)] {
                let is_small = ranges[node.args[weight]].magnitude() <= 2.0;
                if let Some(d) = exponent(args[weight], REACH)
                    .filter(|&d| is_small && is_linear_in(args[other], d, REACH))
                {
                    log.note(VANISH, node.origin);
                    args[other] = substitute(args[other], d, d.maximum(FLOOR));
                }
            }
        }
        builder.copy(node, &args)
    };
    rewrite(graph, builder, step, |_, value| value)
}

/// The `d` of `exp(d)` over a sum.
fn exponent(value: Value<'_>, reach: u32) -> Option<Value<'_>> {
    match value.definition()? {
        (Op::Map(Func::Exp), args) => Some(args[0]),
        (Op::Map(Func::Div), args) => exponent(args[0], reach.checked_sub(1)?),
        _ => None,
    }
}

/// Whether `d` is a term of `value`.
fn is_linear_in(value: Value<'_>, d: Value<'_>, reach: u32) -> bool {
    value == d
        || matches!(value.definition(), Some((Op::Map(Func::Add | Func::Sub | Func::Neg), args))
            if reach > 0 && args.iter().any(|&arg| is_linear_in(arg, d, reach - 1)))
}
