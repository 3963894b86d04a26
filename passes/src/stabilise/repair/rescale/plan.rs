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
    /// The values to scale, and how far each shares one scale.
    pub seeds: BTreeMap<NodeId, Span>,
    /// The nodes between the seeds and the ends.
    pub inside: BTreeSet<NodeId>,
    /// The roots, quotients and logarithms that bring a value back into range.
    pub ends: BTreeSet<NodeId>,
}

/// The elements that share a scale.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub axes: Axes,
    /// An axis along which each element also heeds those before it, and none after.
    pub running: Option<usize>,
}

impl Span {
    /// What `op` combines.
    fn of(op: &Op) -> Self {
        match *op {
            Op::Reduce(_, axes) => Self {
                axes,
                running: None,
            },
            Op::Scan { axis, .. } => Self {
                running: Some(axis),
                ..Self::default()
            },
            _ => Self::default(),
        }
    }

    fn join(self, other: Self) -> Self {
        let axes = self.axes.union(other.axes);
        let running = self
            .running
            .or(other.running)
            .filter(|&axis| !axes.contains(axis));
        Self { axes, running }
    }
}

impl Plan {
    pub fn new(graph: &Graph, ranges: &Ranges) -> Self {
        let mut plan = Self::default();
        for (id, node) in graph.live() {
            let Some((limit, fears_underflow)) = plan.as_end(graph, ranges, id) else {
                continue;
            };
            let mut cone = Cone {
                graph,
                ranges,
                vanishes: false,
                inside: BTreeSet::new(),
                visited: BTreeSet::new(),
                seeds: BTreeMap::new(),
            };
            let operand = node.args[usize::from(node.op == Op::Map(Func::Div))];
            cone.vanishes = fears_underflow && cone.may_vanish(operand, MAX_CONE / 6);
            node.args
                .iter()
                .for_each(|&arg| cone.descend(arg, Span::default(), Use::Plain));
            let explodes = cone.inside.iter().any(|&inner| {
                excess(ranges[inner]) > limit && ranges[inner].magnitude().is_finite()
            });
            let is_unfinished =
                |inner: &NodeId| plan.ends.contains(inner) && excess(ranges[*inner]) > 1.0;
            let follows_an_end = cone.inside.iter().any(is_unfinished);
            if (cone.vanishes || explodes || follows_an_end)
                && !cone.seeds.is_empty()
                && cone.inside.len() < MAX_CONE
            {
                plan.ends.insert(id);
                plan.inside.extend(cone.inside);
                for (seed, span) in cone.seeds {
                    let known = plan.seeds.entry(seed).or_default();
                    *known = known.join(span);
                }
            }
        }
        plan
    }

    /// If `id` could be an end: how many times over f32 the values under it may be with no need of
    /// a scale, and whether their underflow does harm.
    fn as_end(&self, graph: &Graph, ranges: &Ranges, id: NodeId) -> Option<(f64, bool)> {
        let node = &graph[id];
        Some(match node.op {
            Op::Map(Func::Sqrt | Func::Rsqrt | Func::Log | Func::Log2 | Func::Recip) => {
                (MAX_SHRINK, true)
            }
            Op::Map(Func::Pow) if is_uniform(graph, node.args[1]) => (MAX_SHRINK, true),
            Op::Map(Func::Div) => (MAX_SHRINK, !is_uniform(graph, node.args[1])),
            Op::Map(Func::Mul) if node.args.iter().any(|arg| self.ends.contains(arg)) => {
                (MAX_SHRINK, false)
            }
            Op::Map(Func::Mul | Func::Log1p | Func::Lt | Func::Le) if excess(ranges[id]) <= 1.0 => {
                (MAX_SHRINK, false)
            }
            Op::Map(func) if saturates(func) => (MAX_SHRINK_OF_EXPONENT, false),
            _ => return None,
        })
    }
}

/// Whether a value is made only of constants, sizes and positions.
fn is_uniform(graph: &Graph, id: NodeId) -> bool {
    let is_leaf = |id: NodeId| {
        let uncast = if graph[id].op == Op::Cast {
            graph[id].args[0]
        } else {
            id
        };
        matches!(graph[uncast].op, Op::Const(_) | Op::Size(_) | Op::Iota(_))
    };
    is_leaf(id)
        || (matches!(graph[id].op, Op::Map(_)) && graph[id].args.iter().all(|&arg| is_leaf(arg)))
}

/// The ops under one end that scale with their operands.
struct Cone<'g> {
    graph: &'g Graph,
    ranges: &'g Ranges,
    /// Whether the end divides by a product that may underflow, or takes its root or logarithm.
    vanishes: bool,
    inside: BTreeSet<NodeId>,
    visited: BTreeSet<(NodeId, Span)>,
    seeds: BTreeMap<NodeId, Span>,
}

/// What is made of a value on the way to an end.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Use {
    Plain,
    Multiplied,
    Squared,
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
            | Op::Reduce(Fold::Sum | Fold::Max, _)
            | Op::Scan {
                fold: Fold::Sum,
                exclusive: false,
                ..
            } => true,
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
    fn descend(&mut self, id: NodeId, span: Span, usage: Use) {
        if is_uniform(self.graph, id) || self.inside.len() >= MAX_CONE {
            return;
        }
        let (node, multiplied) = (&self.graph[id], usage != Use::Plain);
        if node.op == Op::Map(Func::Expm1)
            && self.vanishes
            && multiplied
            && self.is_tiny_product(node.args[0])
        {
            self.inside.insert(id);
            return self.descend(node.args[0], span, Use::Plain);
        }
        let ops = self.below(id).0;
        let reduces = ops.iter().any(|&op| {
            matches!(
                self.graph[op].op,
                Op::Reduce(Fold::Sum, _) | Op::Scan { .. }
            )
        });
        let mut products = ops.iter().filter(|&&op| self.is_product(op));
        // A product of different values is scaled whole if it fits, since each may be large only
        // where the other is small.
        let is_whole = multiplied && excess(self.ranges[id]) <= 1.0;
        let has_product =
            products.any(|&op| !is_whole || self.graph[op].args[0] == self.graph[op].args[1]);
        let is_sign = matches!(node.op, Op::Map(Func::Abs | Func::Neg));
        let fears_tiny = usage == Use::Squared || (multiplied && self.vanishes);
        match self.scaling_operands(id) {
            Some(operands) if has_product || is_sign || (reduces && !multiplied) => {
                let inner = match operands[..] {
                    [a, b] if a == b && self.is_product(id) => Use::Squared,
                    _ if self.is_product(id) && !multiplied => Use::Multiplied,
                    _ => usage,
                };
                self.inside.insert(id);
                if self.visited.insert((id, span)) {
                    for operand in operands {
                        self.descend(operand, span.join(Span::of(&node.op)), inner);
                    }
                }
            }
            _ if self.ranges[id].magnitude() > MAX_SHRINK
                || (fears_tiny && self.may_be_tiny(id)) =>
            {
                let known = self.seeds.entry(id).or_default();
                *known = known.join(span);
            }
            _ => {}
        }
    }

    /// Whether `id` is a product that fits, but may underflow.
    fn is_tiny_product(&self, id: NodeId) -> bool {
        self.is_product(id)
            && excess(self.ranges[id]) <= 1.0
            && self.graph[id]
                .args
                .iter()
                .all(|&factor| self.may_be_tiny(factor))
    }

    fn may_be_tiny(&self, id: NodeId) -> bool {
        let is_half = |source: &NodeId| {
            self.graph[*source].op == Op::Cast
                && self.graph[self.graph[*source].args[0]].ty.dtype != DType::Bf16
        };
        // A shifted exponential is never tiny throughout its row, and neither is a share of their sum.
        let is_raw = |&source: &NodeId| {
            let is_share = self.graph[source].op == Op::Map(Func::Div);
            let top = if is_share {
                self.graph[source].args[0]
            } else {
                source
            };
            self.graph[top].op != Op::Map(Func::Exp)
                && self.graph[source].op != Op::Map(Func::Select)
        };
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
