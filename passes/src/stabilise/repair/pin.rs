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
        let dtype = node.ty.dtype;
        let plain = cx.builder.copy(node, args);
        // Relations that the checker is known not to find.
        let is_unseen = is_exclusive_gap(graph, node) || relations.centred_bound(node).is_some();
        let pinned = match node.op {
            Op::Cast
                if matches!(dtype, DType::F16 | DType::Bf16) && rounded[node.args[0].index()] =>
            {
                narrowed(cx, &pivots, node, args[0]).unwrap_or(plain)
            }
            // A decay just above 1 would compound.
            Op::Recurrence(axis) if ranges[node.args[0]].within(Interval::new(0.0, 1.0)) => {
                args[0].clamp(0.0, 1.0).recurrence(args[1], axis)
            }
            Op::Map(Func::Add) if let Some(least) = relations.least_shifted_weight(node) => {
                plain.maximum(least)
            }
            Op::Map(func @ (Func::Add | Func::Sub | Func::Mul | Func::Div))
                if dtype == DType::F32
                    && (thorough || is_unseen)
                    && ranges[id].magnitude() > 0.0 =>
            {
                let [a, b] = [0, 1].map(|side| ranges[node.args[side]]);
                let (unrelated, real) = (Interval::apply(func, [a, b, a]), ranges[id]);
                let is_share = func == Func::Div && real.magnitude() <= 1.0 && b.lo > 0.0;
                let value = if is_share && overflows(unrelated) {
                    share(args[0], a, args[1])
                } else {
                    plain
                };
                confine(value, unrelated, real)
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

/// The `cast` of `operand` to 16 bits, with a clamp before it; `None` if the real value may not fit.
fn narrowed<'b>(
    cx: Context<'b>,
    pivots: &Pivots,
    cast: &Node,
    operand: Value<'b>,
) -> Option<Value<'b>> {
    let (source, dtype) = (cast.args[0], cast.ty.dtype);
    let fits = |range: &Interval| dtype.round(range.magnitude()).is_finite();
    let real = Some(cx.ranges[source])
        .filter(fits)
        .or_else(|| pivots.image(cx.graph, cx.ranges, source).filter(fits))?;
    let feared = match cx.goal.caution {
        Caution::Measured => real * DRIFT,
        Caution::Thorough => Interval::ALL,
    };
    Some(confine(operand, feared, Interval::symmetric(dtype.largest())).cast(dtype))
}

/// `part / whole` within ±1, for a `part` in `range`. A clamp on the quotient would come after the
/// overflow.
fn share<'b>(part: Value<'b>, range: Interval, whole: Value<'b>) -> Value<'b> {
    let floored = if range.lo < 0.0 {
        part.maximum(-whole)
    } else {
        part
    };
    floored.minimum(whole) / whole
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
