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

/// `graph` with a fence after each result that must not be regrouped with its users.
pub(crate) fn fence(graph: &Graph, fencing: Fencing) -> Result<Graph, Error> {
    let ranges = Ranges::of(graph);
    let fenced = Trees { graph, ranges }.ends(fencing);
    let builder = &Builder::new();
    let step = |id: NodeId, node: &Node, args: &[_]| {
        let value = builder.copy(node, args);
        if fenced[id.index()] {
            value.fence()
        } else {
            value
        }
    };
    rewrite(graph, builder, step, |_, value| value)
}

/// Whether `op` takes the largest or the smallest of many elements.
fn takes_extreme(op: &Op) -> bool {
    match *op {
        Op::Reduce(fold, _) | Op::Segments(fold, _) | Op::Scan { fold, .. } => {
            matches!(fold, Fold::Max | Fold::Min)
        }
        Op::Scatter { combine, .. } => matches!(combine, Combine::Max | Combine::Min),
        _ => false,
    }
}

/// The trees of `+ - * /` in a graph.
struct Trees<'g> {
    graph: &'g Graph,
    ranges: Ranges,
}

impl Trees<'_> {
    /// For each node, whether its tree must end there.
    fn ends(&self, fencing: Fencing) -> Vec<bool> {
        let mut fenced = vec![false; self.graph.nodes().len()];
        // Whether more arithmetic reads a result, and how many leaves its tree has.
        let (mut joined, mut leaves) = (fenced.clone(), vec![1; fenced.len()]);
        for (id, node) in self.graph.live().filter(|&(id, _)| self.is_arithmetic(id)) {
            let size = |fenced: &[bool]| -> usize {
                let under = |at: usize| if fenced[at] { 1 } else { leaves[at] };
                node.args.iter().map(|arg| under(arg.index())).sum()
            };
            let fences_all = fencing == Fencing::All || size(&fenced) > MAX_LEAVES;
            for &arg in &node.args {
                let is_branch = self.is_arithmetic(arg) && !self.is_plain_negation(arg);
                joined[arg.index()] |= is_branch || self.has_arithmetic_arm(arg);
                fenced[arg.index()] |= is_branch && (fences_all || self.is_sensitive(arg, node));
            }
            leaves[id.index()] = size(&fenced);
        }
        // A value must be the very one that its maximum saw, or their difference can be positive.
        let extremes = self
            .graph
            .live()
            .filter(|(_, node)| takes_extreme(&node.op));
        for arg in extremes.flat_map(|(_, node)| &node.args) {
            fenced[arg.index()] |= joined[arg.index()];
        }
        fenced
    }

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
