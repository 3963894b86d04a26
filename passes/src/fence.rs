//! Stops a target that regroups from undoing a stable form.

use crate::Ranges;
use crate::rewrite::rewrite;
use actlow_ir::{Builder, Combine, DType, Error, Fold, Func, Graph, Interval, Node, NodeId, Op};

/// No product of a few factors within this range, or of their reciprocals, leaves f32.
const MODERATE: f64 = (1 << 20) as f64;

/// Larger trees are split, which bounds what any regrouping of one can reach.
const MAX_LEAVES: usize = 5;

/// Which arithmetic results get a fence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fencing {
    /// Those that cancel, or that may be very large. The rest can still fuse.
    Sensitive,
    /// All that more arithmetic reads.
    All,
}

pub(crate) fn fence(graph: &Graph, fencing: Fencing) -> Result<Graph, Error> {
    let trees = Trees {
        graph,
        ranges: Ranges::of(graph),
    };
    let mut fenced = vec![false; graph.nodes().len()];
    let mut leaves = vec![1; fenced.len()];
    let (mut compared, mut joined) = (fenced.clone(), fenced.clone());
    for (id, node) in graph.live() {
        let picks = matches!(
            node.op,
            Op::Reduce(Fold::Max | Fold::Min, _)
                | Op::Segments(Fold::Max | Fold::Min, _)
                | Op::Scatter {
                    combine: Combine::Max | Combine::Min,
                    ..
                }
                | Op::Scan {
                    fold: Fold::Max | Fold::Min,
                    ..
                }
        );
        node.args
            .iter()
            .for_each(|arg| compared[arg.index()] |= picks);
        if !trees.is_arithmetic(id) {
            continue;
        }
        for &arg in node
            .args
            .iter()
            .filter(|&&arg| trees.has_arithmetic_arm(arg))
        {
            joined[arg.index()] = true;
        }
        let size = |fenced: &[bool]| {
            node.args
                .iter()
                .map(|arg| {
                    if fenced[arg.index()] {
                        1
                    } else {
                        leaves[arg.index()]
                    }
                })
                .sum::<usize>()
        };
        let crowded = size(&fenced) > MAX_LEAVES;
        for &arg in node
            .args
            .iter()
            .filter(|&&arg| trees.is_arithmetic(arg) && !trees.is_plain_negation(arg))
        {
            joined[arg.index()] = true;
            fenced[arg.index()] |=
                fencing == Fencing::All || crowded || trees.is_sensitive(arg, node);
        }
        leaves[id.index()] = size(&fenced);
    }
    let builder = &Builder::new();
    let step = |id: NodeId, node: &Node, args: &[_]| {
        let value = builder.copy(node, args);
        // A value must be the very one that its maximum saw, or their difference can be positive.
        if fenced[id.index()] || (compared[id.index()] && joined[id.index()]) {
            value.fence()
        } else {
            value
        }
    };
    rewrite(graph, builder, step, |_, value| value)
}

struct Trees<'g> {
    graph: &'g Graph,
    ranges: Ranges,
}

impl Trees<'_> {
    fn is_arithmetic(&self, id: NodeId) -> bool {
        self.graph[id].ty.dtype == DType::F32
            && matches!(self.graph[id].op, Op::Map(func) if func.is_arithmetic())
    }

    /// Where a compiler knows the condition of such a choice, it reads the arm itself.
    fn has_arithmetic_arm(&self, id: NodeId) -> bool {
        let node = &self.graph[id];
        node.op == Op::Map(Func::Select) && node.args.iter().any(|&arm| self.is_arithmetic(arm))
    }

    fn is_plain_negation(&self, id: NodeId) -> bool {
        self.graph[id].op == Op::Map(Func::Neg) && !self.is_arithmetic(self.graph[id].args[0])
    }

    fn is_sensitive(&self, operand: NodeId, user: &Node) -> bool {
        let inner = &self.graph[operand];
        let is_sum = matches!(
            inner.op,
            Op::Map(Func::Add | Func::Sub | Func::Fma | Func::Neg)
        );
        !self.is_moderate(inner)
            || !self.is_moderate(user)
            || self.may_cancel(inner)
            || (is_sum && self.may_cancel(user))
    }

    fn is_moderate(&self, node: &Node) -> bool {
        let divides = matches!(node.op, Op::Map(Func::Div | Func::Recip));
        let divisor = node.args.last().filter(|_| divides);
        node.args
            .iter()
            .all(|&arg| self.ranges[arg].magnitude() <= MODERATE)
            && divisor
                .is_none_or(|&divisor| self.ranges[divisor].least_magnitude() >= 1.0 / MODERATE)
    }

    fn may_cancel(&self, node: &Node) -> bool {
        let arg = |index: usize| self.ranges[node.args[index]];
        let (a, b): (Interval, Interval) = match node.op {
            Op::Map(Func::Add) => (arg(0), arg(1)),
            Op::Map(Func::Sub) => (arg(0), -arg(1)),
            Op::Map(Func::Fma) => (arg(0) * arg(1), arg(2)),
            _ => return false,
        };
        let dominates = |a: Interval, b: Interval| a.least_magnitude() >= 2.0 * b.magnitude();
        (a * b).lo < 0.0 && !dominates(a, b) && !dominates(b, a)
    }
}
