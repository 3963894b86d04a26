//! How accurate each value has to be, judging by what is made of it.

use crate::ranges::Ranges;
use actlow_ir::{DType, Fold, Func, Graph, Interval, Node, Op};

/// Each level costs more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Demand {
    /// About 14 bits: only 16-bit outputs depend on it, and nothing on the way magnifies its error.
    Half,
    /// A few `f32` units for each unit of the condition number.
    Single,
    /// A few `f32` units whatever the condition number, where the target makes that cheap.
    Full,
    /// A step, such as `floor`, follows. Whole quotients must stay whole.
    Rounded,
}

impl Demand {
    /// The highest demand on each node.
    pub(super) fn of(graph: &Graph, ranges: &Ranges) -> Vec<Self> {
        let mut demands = vec![Self::Half; graph.nodes().len()];
        for output in graph.outputs() {
            if graph[output.node].ty.dtype == DType::F32 {
                demands[output.node.index()] = Self::Full;
            }
        }
        for (id, node) in graph.live().rev() {
            let on_operands = demands[id.index()].on_operands(node, ranges);
            for arg in &node.args {
                demands[arg.index()] = demands[arg.index()].max(on_operands);
            }
        }
        demands
    }

    fn on_operands(self, node: &Node, ranges: &Ranges) -> Self {
        use Func::*;
        let range = |index: usize| ranges[node.args[index]];
        let one_sign = |range: Interval| range.lo >= 0.0 || range.hi <= 0.0;
        let tests_sign = || [range(0), range(1)].contains(&Interval::point(0.0));
        match node.op {
            Op::Map(Lt | Le) if tests_sign() => self,
            Op::Map(Lt | Le | Eq | Ne | Floor | Keep) => Self::Rounded,
            Op::ArgSort { .. } => Self::Rounded,
            Op::Segments(..) | Op::Scatter { .. } => Self::Single,
            Op::Cast if node.ty.dtype.is_int() => Self::Rounded,
            Op::Map(Add) if one_sign(range(0).hull(range(1))) => self,
            Op::Map(Sub) if one_sign(range(0).hull(-range(1))) => self,
            Op::Map(Mul | Div | Recip | Neg | Abs | Max | Min | Select | Fence | Sqrt | Rsqrt) => {
                self
            }
            Op::Reduce(Fold::Sum, _) if one_sign(range(0)) => self.min(Self::Single),
            Op::Reduce(..) | Op::Scan { .. } | Op::Recurrence(_) => Self::Single,
            Op::Map(_) => self.max(Self::Single),
            _ => self,
        }
    }
}
