//! Finds the values to scale, and the ops that bring them back into range.

use crate::Ranges;
use crate::stabilise::estimate::NEGLIGIBLE;
use crate::stabilise::repair::headroom::{MAX_SHRINK, MAX_SHRINK_OF_EXPONENT};
use crate::stabilise::repair::{MAX_CONE, excess, saturates};
use actlow_ir::{Axes, DType, Fold, Func, Graph, NodeId, Op};
use std::collections::{BTreeMap, BTreeSet};

/// Where scaling starts and ends.
#[derive(Default)]
pub struct Plan {
    /// The values to scale, and the axes along which each shares one scale.
    pub seeds: BTreeMap<NodeId, Axes>,
    /// The nodes between the seeds and the ends.
    pub inside: BTreeSet<NodeId>,
    /// The roots, quotients and logarithms that bring a value back into range.
    pub ends: BTreeSet<NodeId>,
}

impl Plan {
    pub fn new(graph: &Graph, ranges: &Ranges) -> Self {
        let mut plan = Self::default();
        for (id, node) in graph.live() {
            let (limit, fears_underflow) = match node.op {
                Op::Map(Func::Sqrt | Func::Rsqrt | Func::Log | Func::Log2 | Func::Recip) => {
                    (MAX_SHRINK, true)
                }
                Op::Map(Func::Pow) if is_uniform(graph, node.args[1]) => (MAX_SHRINK, true),
                Op::Map(Func::Div) => (MAX_SHRINK, !is_uniform(graph, node.args[1])),
                Op::Map(Func::Mul) if node.args.iter().any(|arg| plan.ends.contains(arg)) => {
                    (MAX_SHRINK, false)
                }
                Op::Map(Func::Mul | Func::Log1p | Func::Lt | Func::Le)
                    if excess(ranges[id]) <= 1.0 =>
                {
                    (MAX_SHRINK, false)
                }
                Op::Map(func) if saturates(func) => (MAX_SHRINK_OF_EXPONENT, false),
                _ => continue,
            };
            let mut cone = Cone {
                graph,
                ranges,
                inside: BTreeSet::new(),
                seeds: BTreeMap::new(),
            };
            let operand = node.args[usize::from(node.op == Op::Map(Func::Div))];
            let vanishes = fears_underflow && cone.may_vanish(operand, MAX_CONE / 6);
            node.args
                .iter()
                .for_each(|&arg| cone.descend(arg, Axes::default(), false));
            let explodes = cone.inside.iter().any(|&inner| {
                excess(ranges[inner]) > limit && ranges[inner].magnitude().is_finite()
            });
            let is_unfinished =
                |inner: &NodeId| plan.ends.contains(inner) && excess(ranges[*inner]) > 1.0;
            let follows_an_end = cone.inside.iter().any(is_unfinished);
            if (vanishes || explodes || follows_an_end)
                && !cone.seeds.is_empty()
                && cone.inside.len() < MAX_CONE
            {
                plan.ends.insert(id);
                plan.inside.extend(cone.inside);
                for (seed, axes) in cone.seeds {
                    plan.seeds
                        .entry(seed)
                        .and_modify(|known| *known = known.union(axes))
                        .or_insert(axes);
                }
            }
        }
        plan
    }
}

/// Whether a value is made only of constants and sizes.
fn is_uniform(graph: &Graph, id: NodeId) -> bool {
    let is_leaf = |id: NodeId| matches!(graph[id].op, Op::Const(_) | Op::Size(_));
    is_leaf(id)
        || (matches!(graph[id].op, Op::Map(_)) && graph[id].args.iter().all(|&arg| is_leaf(arg)))
}

/// The ops under one end that scale with their operands.
struct Cone<'g> {
    graph: &'g Graph,
    ranges: &'g Ranges,
    inside: BTreeSet<NodeId>,
    seeds: BTreeMap<NodeId, Axes>,
}

impl Cone<'_> {
    fn is_product(&self, id: NodeId) -> bool {
        self.graph[id].op == Op::Map(Func::Mul)
            && !self.graph[id]
                .args
                .iter()
                .any(|&arg| is_uniform(self.graph, arg))
    }

    /// The operands that an op is proportional to; `None` for any other op.
    fn scaling_operands(&self, id: NodeId) -> Option<Vec<NodeId>> {
        use Func::*;
        let node = &self.graph[id];
        let scales = match node.op {
            Op::Map(Add | Sub | Neg | Abs | Max | Min | Mul | Sqrt)
            | Op::Reduce(Fold::Sum | Fold::Max, _) => true,
            Op::Map(Div) => is_uniform(self.graph, node.args[1]),
            _ => false,
        };
        scales.then(|| {
            node.args
                .iter()
                .copied()
                .filter(|&arg| !is_uniform(self.graph, arg))
                .collect()
        })
    }

    /// The ops that scale under `id`, and the values that they start from.
    fn below(&self, id: NodeId) -> (BTreeSet<NodeId>, BTreeSet<NodeId>) {
        let (mut ops, mut sources, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![id]);
        while let Some(id) = pending.pop() {
            match self
                .scaling_operands(id)
                .filter(|_| ops.len() < MAX_CONE / 2)
            {
                Some(operands) if ops.insert(id) => pending.extend(operands),
                Some(_) => {}
                None => drop(sources.insert(id)),
            }
        }
        (ops, sources)
    }

    /// Seeds go just under the first product, so that differences are taken exactly and the scale is
    /// that of what is left of them.
    fn descend(&mut self, id: NodeId, axes: Axes, multiplied: bool) {
        if is_uniform(self.graph, id) || self.inside.len() >= MAX_CONE {
            return;
        }
        let ops = self.below(id).0;
        let reduces = ops
            .iter()
            .any(|&op| matches!(self.graph[op].op, Op::Reduce(Fold::Sum, _)));
        let mut products = ops.iter().filter(|&&op| self.is_product(op));
        // A product of different values is scaled whole if it fits, since each may be large only
        // where the other is small.
        let is_whole = multiplied && excess(self.ranges[id]) <= 1.0;
        let has_product =
            products.any(|&op| !is_whole || self.graph[op].args[0] == self.graph[op].args[1]);
        let is_sign = matches!(self.graph[id].op, Op::Map(Func::Abs | Func::Neg));
        let range = self.ranges[id];
        match self.scaling_operands(id) {
            Some(operands) if has_product || is_sign || (reduces && !multiplied) => {
                let own = if let Op::Reduce(_, own) = self.graph[id].op {
                    own
                } else {
                    Axes::default()
                };
                let first_visit = self.inside.insert(id);
                for operand in operands.into_iter().filter(|_| first_visit) {
                    self.descend(operand, axes.union(own), multiplied || self.is_product(id));
                }
            }
            _ if range.magnitude() > MAX_SHRINK || (multiplied && self.may_be_tiny(id)) => {
                self.seeds
                    .entry(id)
                    .and_modify(|known| *known = known.union(axes))
                    .or_insert(axes);
            }
            _ => {}
        }
    }

    fn may_be_tiny(&self, id: NodeId) -> bool {
        let is_half = |source: &NodeId| {
            self.graph[*source].op == Op::Cast
                && self.graph[self.graph[*source].args[0]].ty.dtype != DType::Bf16
        };
        let is_raw =
            |source: &NodeId| !matches!(self.graph[*source].op, Op::Map(Func::Exp | Func::Select));
        let sources = self.below(id).1;
        self.ranges[id].least_magnitude() < NEGLIGIBLE.sqrt()
            && sources
                .iter()
                .any(|source| !is_half(source) && is_raw(source))
    }

    /// Whether `id` may underflow in a product, with no constant added to make that harmless.
    fn may_vanish(&self, id: NodeId, depth: usize) -> bool {
        let Some(operands) = self
            .scaling_operands(id)
            .filter(|_| depth > 0 && self.ranges[id].least_magnitude() < NEGLIGIBLE)
        else {
            return false;
        };
        let is_offset = |&arg: &NodeId| {
            is_uniform(self.graph, arg) && self.ranges[arg].least_magnitude() >= NEGLIGIBLE
        };
        if matches!(self.graph[id].op, Op::Map(Func::Add | Func::Sub))
            && self.graph[id].args.iter().any(is_offset)
        {
            return false;
        }
        (self.is_product(id) && operands.iter().all(|&operand| self.may_be_tiny(operand)))
            || operands
                .iter()
                .any(|&operand| self.may_vanish(operand, depth - 1))
    }
}
