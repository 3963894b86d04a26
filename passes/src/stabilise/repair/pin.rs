//! Clamps a value to its real range, where rounding could take it outside or the checker cannot see
//! why it stays inside. In real numbers these clamps do nothing.

use super::curve::Pivots;
use super::{Context, confine, overflows};
use crate::stabilise::estimate::is_exact;
use crate::stabilise::{Caution, Law};
use actlow_ir::{Combine, DType, Error, Fold, Func, Graph, Interval, Node, NodeId, Op, Value};

const PIN: Law = Law::new(
    "pin-range",
    "clamp a value to the range that it has in real numbers",
);

/// A long sum can round this much above its real value.
const DRIFT: Interval = Interval::point(1.02);

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let Context { graph, ranges, .. } = cx;
    let relations = cx.relations();
    let pivots = Pivots::of(graph);
    let rounded = rounded(graph);
    let thorough = cx.goal.caution == Caution::Thorough;
    let step = |id: NodeId, node: &Node, args: &[Value<'b>]| {
        let operand = node.args.first().map_or(Interval::ALL, |&arg| ranges[arg]);
        let dtype = node.ty.dtype;
        let plain = cx.builder.copy(node, args);
        // Relations that the checker is known not to find.
        let is_unseen = is_exclusive_gap(graph, node) || relations.centred_bound(node).is_some();
        let pinned = match node.op {
            Op::Cast
                if matches!(dtype, DType::F16 | DType::Bf16) && rounded[node.args[0].index()] =>
            {
                let fits = |range: &Interval| dtype.round(range.magnitude()).is_finite();
                match Some(operand)
                    .filter(fits)
                    .or_else(|| pivots.image(graph, ranges, node.args[0]).filter(fits))
                {
                    Some(real) => {
                        let feared = if thorough {
                            Interval::ALL
                        } else {
                            real * DRIFT
                        };
                        confine(args[0], feared, Interval::symmetric(dtype.largest())).cast(dtype)
                    }
                    None => plain,
                }
            }
            // A decay just above 1 would compound.
            Op::Recurrence(axis) if operand.within(Interval::new(0.0, 1.0)) => {
                args[0].clamp(0.0, 1.0).recurrence(args[1], axis)
            }
            Op::Map(Func::Add) if let Some(least) = relations.least_shifted_weight(node) => {
                plain.maximum(least)
            }
            Op::Map(func) if dtype == DType::F32 && (thorough || is_unseen) => {
                let operands = std::array::from_fn(|index| {
                    node.args.get(index).map_or(operand, |&arg| ranges[arg])
                });
                let (unrelated, real) = (Interval::apply(func, operands), ranges[id]);
                let related = matches!(func, Func::Add | Func::Sub | Func::Mul | Func::Div)
                    && real.magnitude() > 0.0;
                if related
                    && func == Func::Div
                    && overflows(unrelated)
                    && real.magnitude() <= 1.0
                    && operands[1].lo > 0.0
                {
                    // A clamp on the quotient would come after the overflow.
                    let floored = if operand.lo < 0.0 {
                        args[0].maximum(-args[1])
                    } else {
                        args[0]
                    };
                    confine(floored.minimum(args[1]) / args[1], unrelated, real)
                } else if related {
                    confine(plain, unrelated, real)
                } else {
                    plain
                }
            }
            _ => plain,
        };
        if pinned != plain {
            cx.note(PIN, node);
        }
        pinned
    };
    cx.rewrite(step, |value| value)
}

/// For each node, whether its value may come from a rounding, and not only from picking among the
/// inputs' elements.
fn rounded(graph: &Graph) -> Vec<bool> {
    let mut rounded = vec![false; graph.nodes().len()];
    for (id, node) in graph.live() {
        let rounds = match node.op {
            Op::Map(func) => !is_exact(func),
            Op::Reduce(fold, _) | Op::Scan { fold, .. } => fold == Fold::Sum,
            Op::Recurrence(_) | Op::Segments(Fold::Sum, _) => true,
            Op::Scatter { combine, .. } => matches!(combine, Combine::Sum | Combine::Prod),
            _ => false,
        };
        rounded[id.index()] = rounds
            || node
                .args
                .iter()
                .any(|arg| rounded[arg.index()] && graph[*arg].ty.dtype.is_float());
    }
    rounded
}

/// Whether `node` is the step from one running maximum to the next.
fn is_exclusive_gap(graph: &Graph, node: &Node) -> bool {
    node.op == Op::Map(Func::Sub)
        && matches!(
            graph[node.args[0]].op,
            Op::Scan {
                exclusive: true,
                ..
            }
        )
}
