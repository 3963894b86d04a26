//! The choices of a lowered program that look at more than one node.

use super::Built;
use super::constants::Constants;
use super::demand::Demand;
use super::expander::{Expander, Ranged, two_to};
use super::pair::{Pair, Scaled};
use crate::ranges::Ranges;
use actlow_ir::target::Rounding;
use actlow_ir::{Builder, DType, Func, Graph, Interval, NodeId, Op, Operand, Target, Value};
use std::f64::consts::LOG2_E;

/// How many operands deep constant factors are gathered, and an exponent is carried in pairs.
const REACH: u32 = 8;

/// Factors and pairs keep below two to this power, so that no product of them overflows.
const HEADROOM: i32 = 60;

pub(super) struct Lowering<'a, 'b> {
    graph: &'a Graph,
    target: &'a Target,
    builder: &'b Builder,
    ranges: Ranges,
    constants: Constants,
    demands: Vec<Demand>,
    uses: Vec<u32>,
    /// Whether a node depends on a reduction, and so on more rounding than a pair could undo.
    reduced: Vec<bool>,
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
                Op::Reduce(..) | Op::Scan { .. } | Op::Recurrence(_)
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
            (Op::Input(_), _) => self.builder.copy(node, &[]).cast(dtype),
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
            (Func::Div, _, Some(divisor))
                if let Some(factor) = expander.reciprocal_of(divisor)
                    && !matches!(self.graph[ids[0]].op, Op::Reduce(..)) =>
            {
                args[0].value * factor
            }
            (Func::Div, ..) => self.divide(expander, id, args[0], args[1]),
            (Func::Recip, ..) => {
                let one = Ranged::new(1.0.into_value(self.builder), Interval::point(1.0));
                self.divide(expander, id, one, args[0])
            }
            (Func::Add | Func::Sub, ..) if let Some(fused) = self.fused(func, id, built) => fused,
            _ => expander.apply(func, &args),
        }
    }

    fn divide(
        &self,
        expander: Expander<'_>,
        id: NodeId,
        a: Ranged<'b>,
        b: Ranged<'b>,
    ) -> Value<'b> {
        let is_mean = matches!(self.graph[self.graph[id].args[0]].op, Op::Reduce(..));
        let demand = if is_mean {
            Demand::Rounded
        } else {
            expander.demand
        };
        Expander { demand, ..expander }.divide(a, b, self.ranges[id])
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

    /// `factor` times a node, as the operand of an exponential.
    fn scaled(&self, factor: f64, id: NodeId, demand: Demand, built: &Built<'b>) -> Scaled<'b> {
        let exact_residuals = !self.target.regroups && self.target.rounding == Rounding::Nearest;
        let paired = exact_residuals && demand >= Demand::Full && !self.reduced[id.index()];
        let (factor, mut id) = self.without_factors(factor, id);
        // |c·x| is |c|·|x|, and constants are gathered from under it too.
        let (mut factor, mut magnitude) = (factor, false);
        if let (Op::Map(Func::Abs), &[inner]) = (&self.graph[id].op, &self.graph[id].args[..]) {
            let (gathered, rest) = self.without_factors(factor, inner);
            (factor, id, magnitude) = (gathered.abs().copysign(factor), rest, true);
        }
        let mut pair = self.pair(id, if paired { REACH } else { 0 }, built);
        let mut range = self.ranges[id];
        if magnitude {
            (pair, range) = (pair.abs(), range.map(Func::Abs));
        }
        Scaled {
            factor,
            x: Ranged::new(pair.high, range),
            low: pair.low,
            paired,
        }
    }

    /// Moves the constant factors of a node into `factor`, and returns that and what is left.
    fn without_factors(&self, mut factor: f64, mut id: NodeId) -> (f64, NodeId) {
        for _ in 0..REACH {
            match self.constant_factor(id) {
                Some((more, rest))
                    if (two_to(-HEADROOM)..two_to(HEADROOM)).contains(&(factor * more).abs()) =>
                {
                    (factor, id) = (factor * more, rest);
                }
                _ => break,
            }
        }
        (factor, id)
    }

    fn constant_factor(&self, id: NodeId) -> Option<(f64, NodeId)> {
        let node = &self.graph[id];
        let constant = |id| self.constants.get(id);
        match (&node.op, &node.args[..]) {
            (Op::Map(Func::Neg), &[x]) => Some((-1.0, x)),
            (Op::Map(Func::Mul), &[a, b]) => constant(a).zip(Some(b)).or(constant(b).zip(Some(a))),
            (Op::Map(Func::Div), &[a, b]) => Some((constant(b)?.recip(), a)),
            (Op::Cast, &[x]) if self.graph[x].ty.dtype.is_float() => Some((1.0, x)),
            _ => None,
        }
    }

    /// A node with its rounding error, as far as it is a polynomial within `reach`.
    fn pair(&self, id: NodeId, reach: u32, built: &Built<'b>) -> Pair<'b> {
        let node = &self.graph[id];
        let rounded = built.get(id);
        let is_moderate = |id: NodeId| self.ranges[id].magnitude() < two_to(HEADROOM);
        if reach == 0 || !is_moderate(id) {
            return Pair::exact(rounded);
        }
        if let Some(constant) = self.constants.get(id) {
            return Pair::constant(rounded, constant);
        }
        let pair = |id| self.pair(id, reach - 1, built);
        let is_constant = |id| self.constants.get(id).is_some();
        match (&node.op, &node.args[..]) {
            (Op::Map(Func::Neg), &[x]) => pair(x).neg(),
            (Op::Map(Func::Abs), &[x]) => pair(x).abs(),
            (&Op::Map(func @ (Func::Max | Func::Min)), &[x, bound] | &[bound, x])
                if is_constant(bound) =>
            {
                pair(x).limit(func, built.get(bound))
            }
            _ if let Some((factor, x)) = self.constant_factor(id)
                && factor.abs() < two_to(HEADROOM) =>
            {
                pair(x).scale(factor)
            }
            (_, args) if !args.iter().all(|&arg| is_moderate(arg)) => Pair::exact(rounded),
            (Op::Map(Func::Add), &[a, b]) => pair(a).add(pair(b)),
            (Op::Map(Func::Sub), &[a, b]) => pair(a).add(pair(b).neg()),
            (Op::Map(Func::Mul), &[a, b]) => pair(a).mul(pair(b)),
            (Op::Map(Func::Fma), &[a, b, c]) => pair(a).mul(pair(b)).add(pair(c)),
            _ => Pair::exact(rounded),
        }
    }
}
