//! The choices of a lowered program that look at more than one node.

use super::Built;
use super::constants::Constants;
use super::demand::Demand;
use super::expander::{Expander, Ranged};
use crate::ranges::Ranges;
use actlow_ir::{Builder, DType, Func, Graph, Interval, NodeId, Op, Operand, Target, Value};
use std::f64::consts::LOG2_E;

pub(super) struct Lowering<'a, 'b> {
    pub(super) graph: &'a Graph,
    pub(super) target: &'a Target,
    builder: &'b Builder,
    pub(super) ranges: Ranges,
    pub(super) constants: Constants,
    demands: Vec<Demand>,
    uses: Vec<u32>,
    /// Whether a node depends on a reduction, and so on more rounding than a pair could undo.
    pub(super) reduced: Vec<bool>,
}

impl<'a, 'b> Lowering<'a, 'b> {
    pub(super) fn new(graph: &'a Graph, target: &'a Target, builder: &'b Builder) -> Self {
        let ranges = Ranges::of(graph);
        let mut uses = vec![0; graph.nodes().len()];
        let mut reduced = vec![false; graph.nodes().len()];
        for (id, node) in graph.live() {
            node.args.iter().for_each(|arg| uses[arg.index()] += 1);
            reduced[id.index()] = matches!(
                node.op,
                Op::Reduce(..) | Op::Scan { .. } | Op::Recurrence(_) | Op::Segments(..)
            ) || node.args.iter().any(|arg| reduced[arg.index()]);
        }
        Self {
            graph,
            target,
            builder,
            constants: Constants::of(graph),
            demands: Demand::of(graph, &ranges),
            ranges,
            uses,
            reduced,
        }
    }

    /// The value of a node, in `f32` if it is a float.
    pub(super) fn node(&self, id: NodeId, built: &Built<'b>) -> Value<'b> {
        let node = &self.graph[id];
        let declared = node.ty.dtype;
        let dtype = if declared.is_float() {
            DType::F32
        } else {
            declared
        };
        if let Some(constant) = self.constants.build(self.builder, id, dtype) {
            return constant;
        }
        let args = built.operands(node);
        let operand_dtype = node.args.last().map(|&arg| self.graph[arg].ty.dtype);
        match (&node.op, operand_dtype) {
            (Op::Input(_) | Op::Uniform, _) => self.builder.copy(node, &args).cast(dtype),
            (Op::Size(dim), _) => self.builder.size(dim, dtype),
            (Op::Iota(axis), _) => self.builder.iota(&node.ty.shape, *axis, dtype),
            (Op::Cast, Some(from @ (DType::F16 | DType::Bf16))) if dtype.is_int() => {
                args[0].cast(from).cast(dtype)
            }
            (Op::Cast, _) => args[0].cast(dtype),
            (Op::Map(Func::Keep), _) if dtype.is_float() => {
                args[0].cast(declared).cast(dtype).fence()
            }
            (Op::Map(Func::Keep), _) => args[0],
            (Op::Map(func), _) if dtype.is_float() => self.map(*func, id, built),
            _ if let Some(truth) = self.compared(id, built) => truth,
            _ => self.builder.copy(node, &args),
        }
    }

    fn map(&self, func: Func, id: NodeId, built: &Built<'b>) -> Value<'b> {
        let expander = Expander {
            target: self.target,
            demand: self.demands[id.index()],
        };
        let ids = &self.graph[id].args;
        let args: Vec<_> = ids.iter().map(|&arg| self.ranged(arg, built)).collect();
        let scaled = |factor, operand| self.scaled(factor, operand, expander.demand, built);
        let constant = |index: usize| ids.get(index).and_then(|&arg| self.constants.get(arg));
        match (func, constant(0), constant(1)) {
            (Func::Exp, ..) => expander.sealed(expander.exp2(scaled(LOG2_E, ids[0]))),
            (Func::Exp2, ..) => expander.sealed(expander.exp2(scaled(1.0, ids[0]))),
            (Func::Erfc, ..) => expander.erfc(scaled(1.0, ids[0])),
            (Func::Pow, Some(base), _) if base > 0.0 && base != 1.0 && base.is_finite() => {
                expander.exp2(scaled(libm::log2(base), ids[1]))
            }
            // A mean is divided once for its whole row, and is then exact where it can be.
            (Func::Div, ..) if matches!(self.graph[ids[0]].op, Op::Reduce(..)) => {
                let exactly = Expander {
                    demand: Demand::Rounded,
                    ..expander
                };
                exactly.divide(args[0], args[1], self.ranges[id])
            }
            (Func::Div, _, Some(divisor)) if let Some(factor) = expander.reciprocal_of(divisor) => {
                args[0].value * factor
            }
            (Func::Div, ..) => expander.divide(args[0], args[1], self.ranges[id]),
            (Func::Recip, ..) => {
                let one = Ranged::new(1.0.into_value(self.builder), Interval::point(1.0));
                expander.divide(one, args[0], self.ranges[id])
            }
            (Func::Add | Func::Sub, ..) if let Some(fused) = self.fused(func, id, built) => fused,
            _ => expander.apply(func, &args),
        }
    }

    fn ranged(&self, id: NodeId, built: &Built<'b>) -> Ranged<'b> {
        Ranged::new(
            built.get(id),
            self.constants
                .get(id)
                .map_or(self.ranges[id], Interval::point),
        )
    }

    /// A sum with a product that nothing else reads, as one op, where the compiler would not do it.
    fn fused(&self, func: Func, id: NodeId, built: &Built<'b>) -> Option<Value<'b>> {
        let node = &self.graph[id];
        let signed = |value: Value<'b>, side: usize| {
            if side == 1 && func == Func::Sub {
                -value
            } else {
                value
            }
        };
        (0..2).filter(|_| !self.target.fuses).find_map(|side| {
            let term = node.args[side];
            let (Op::Map(Func::Mul), factors) = built.get(term).definition()? else {
                return None;
            };
            let alone = self.uses[term.index()] == 1 && self.graph[term].op != Op::Cast;
            (alone && self.graph[term].ty == node.ty).then(|| {
                let addend = signed(built.get(node.args[1 - side]), 1 - side);
                signed(factors[0], side).fma(factors[1], addend)
            })
        })
    }
}
