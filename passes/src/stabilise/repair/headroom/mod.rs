//! Holds a value at a fixed fraction of its size while it is too large for f32, and keeps rounding
//! from carrying a value past the largest float.
//!
//! `x - max(x)` is the everyday case: it is computed as a quarter, and clamped before `exp`.

mod edge;
mod shrink;

use super::curve::Pivots;
use super::{Context, TINY, excess, is_constant, overflows, saturates, scalar};
use crate::Ranges;
use crate::stabilise::Law;
use actlow_ir::{Combine, DType, Error, Fold, Func, Graph, Interval, Node, NodeId, Op, Value};

const SHRINK: Law = Law::new(
    "shrink",
    "hold a value at a fixed fraction while it is too large",
);
const EDGE: Law = Law::new(
    "clamp-rounding",
    "keep rounding from passing the largest float",
);

/// The largest fraction that leaves every result above 2^-100 its precision.
pub const MAX_SHRINK: f64 = (1 << 24) as f64;

/// An operand of `exp` needs only absolute accuracy, and may shrink much further.
pub const MAX_SHRINK_OF_EXPONENT: f64 = (1_u128 << 96) as f64;

/// Shrunk values stay below this, which leaves room for rounding and for use as a divisor.
const CEILING: f64 = (1_u128 << 126) as f64;

/// The value `held * scale`.
#[derive(Clone, Copy)]
struct Shrunk<'b> {
    held: Value<'b>,
    scale: f64,
}

impl<'b> Shrunk<'b> {
    fn whole(held: Value<'b>) -> Self {
        Self { held, scale: 1.0 }
    }

    /// The value divided by `scale`.
    fn at(self, scale: f64) -> Value<'b> {
        match self.held.as_number() {
            _ if scale == self.scale => self.held,
            Some(number) => {
                // A floor or an epsilon must not flush to zero.
                let held = number.to_f64() * self.scale / scale;
                scalar(
                    self.held,
                    if held == 0.0 {
                        held
                    } else {
                        held.abs().max(TINY).copysign(held)
                    },
                )
            }
            None => self.held * (self.scale / scale),
        }
    }
}

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let Context { graph, builder, .. } = cx;
    let ranges = &sharpened(cx);
    let limits = limits(graph, ranges);
    let crowded_terms = crowded_terms(graph, ranges);
    let step = |id: NodeId, node: &Node, args: &[Shrunk<'b>]| {
        let site = Site {
            graph,
            ranges,
            node,
            range: ranges[id],
            args,
        };
        if let Some(operand) = site.past_idle_bound() {
            return operand;
        }
        let is_term = crowded_terms[id.index()];
        let rounding = cx.goal.target.rounding;
        let is_allowed = excess(ranges[id]) <= limits[id.index()];
        let wanted = is_allowed && (is_term || needs_room(node, ranges[id]))
            || site.is_nudged_over(rounding);
        if (wanted || args.iter().any(|arg| arg.scale != 1.0))
            && let Some(shrunk) = site.shrink(builder, wanted)
            && shrunk.scale <= CEILING
        {
            cx.note(SHRINK, node);
            return if is_term { shrunk } else { site.settle(shrunk) };
        }
        let args: Vec<_> = args.iter().map(|arg| arg.at(1.0)).collect();
        let guarded = site
            .guard_edge(&args, rounding)
            .inspect(|_| cx.note(EDGE, node));
        Shrunk::whole(guarded.unwrap_or_else(|| builder.copy(node, &args)))
    };
    cx.rewrite(step, |shrunk| shrunk.at(1.0))
}

/// The ranges, with a closer look at each output that seems just too large, as `cosh` from
/// exponentials does: the two are never large together.
fn sharpened(cx: Context<'_>) -> Ranges {
    let (mut ranges, pivots) = (cx.ranges.clone(), Pivots::of(cx.graph));
    for output in cx.graph.outputs() {
        let is_close = overflows(ranges[output.node]) && excess(ranges[output.node]) <= MAX_SHRINK;
        let image = is_close.then(|| pivots.image(cx.graph, cx.ranges, output.node));
        if let Some(image) = image.flatten().filter(|&image| !overflows(image)) {
            ranges.narrow(output.node, image);
        }
    }
    ranges
}

/// A long sum can round a percent above its real value.
fn needs_room(node: &Node, range: Interval) -> bool {
    let is_sum = matches!(
        node.op,
        Op::Reduce(Fold::Sum, _)
            | Op::Segments(Fold::Sum, _)
            | Op::Scatter {
                combine: Combine::Sum,
                ..
            }
            | Op::Scan {
                fold: Fold::Sum,
                ..
            }
    );
    node.ty.dtype == DType::F32
        && range.magnitude().is_finite()
        && excess(range) > if is_sum { 0.98 } else { 1.0 }
}

/// For each node, whether it is a product that only just fits, in a sum that does too. Shrunk, it
/// needs no clamp, which would hide from the checker that one factor is a weight.
fn crowded_terms(graph: &Graph, ranges: &Ranges) -> Vec<bool> {
    let mut crowded = vec![false; graph.nodes().len()];
    for (id, node) in graph.live() {
        if let (Op::Reduce(Fold::Sum, _), &[terms]) = (&node.op, &node.args[..]) {
            crowded[terms.index()] |= graph[terms].op == Op::Map(Func::Mul)
                && needs_room(node, ranges[terms])
                && !overflows(ranges[id]);
        }
    }
    crowded
}

/// How far each value may be shrunk. That is not at all unless something above it fits again, since
/// a result that is too large stays so.
fn limits(graph: &Graph, ranges: &Ranges) -> Vec<f64> {
    let mut limits = vec![0.0_f64; graph.nodes().len()];
    for (id, node) in graph.live().rev() {
        let own = if overflows(ranges[id]) {
            limits[id.index()]
        } else {
            MAX_SHRINK
        };
        let passed = match node.op {
            Op::Map(func) if saturates(func) => MAX_SHRINK_OF_EXPONENT,
            Op::Map(Func::Mul | Func::Div) => own.min(MAX_SHRINK),
            Op::Map(Func::Keep) | Op::Cast | Op::Recurrence(_) => 0.0,
            Op::Scatter {
                combine: Combine::Prod,
                ..
            } => 0.0,
            _ => own,
        };
        node.args
            .iter()
            .for_each(|arg| limits[arg.index()] = limits[arg.index()].max(passed));
    }
    limits
}

/// The f32 values inside `range`, give or take the rounding of the range itself.
fn inner_floats(range: Interval) -> Interval {
    let toward_zero = |x: f64| {
        let nearest = DType::F32.round(x);
        if nearest.abs() > x.abs() * (1.0 + 1e-12) {
            f64::from((nearest.abs() as f32).next_down()).copysign(x)
        } else {
            nearest
        }
    };
    Interval::new(
        toward_zero(range.lo.min(0.0)),
        toward_zero(range.hi.max(0.0)),
    )
}

/// A node, and what its operands have become.
struct Site<'a, 'b> {
    graph: &'a Graph,
    ranges: &'a Ranges,
    node: &'a Node,
    range: Interval,
    args: &'a [Shrunk<'b>],
}

impl Site<'_, '_> {
    fn operand_range(&self, index: usize) -> Interval {
        self.ranges[self.node.args[index]]
    }

    fn constant(&self, index: usize) -> Option<f64> {
        is_constant(self.graph, self.node.args[index]).then(|| self.operand_range(index).lo)
    }
}
