//! Cuts what one statement needs out of a graph, so that it can be lowered alone.

use crate::{Builder, Error, Graph, Interval, NodeId, Promise, Value};
use actlow_ir::Op;
use actlow_passes::Ranges;
use std::collections::{BTreeMap, BTreeSet};

/// How many sound statements to look through, in turn. The first cure found changes least.
const REACHES: [usize; 4] = [0, 1, 3, 12];

/// Past this many nodes a part ends at any statement, so that the work on a long graph is linear.
const MAX_NODES: usize = 256;

/// A graph with one output, whose inputs stand for nodes of a larger one.
pub(super) struct Part {
    pub graph: Graph,
    pub operands: Vec<NodeId>,
}

/// What a node is to a part that reaches it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It has no name that a form could use.
    Inner,
    /// A statement in which a fault may be at large.
    Doubted,
    /// A statement that is proved, or has been cured.
    Sound,
    /// A statement at which every part ends.
    Fixed,
}

/// Cuts parts out of one graph.
pub(super) struct Cutter<'g> {
    graph: &'g Graph,
    ranges: Ranges,
    /// For each node, whether an infinite constant or an input that admits one comes before it.
    may_be_infinite: Vec<bool>,
}

/// Some nodes, and those at which they stop.
#[derive(Default, PartialEq)]
struct Region {
    inside: BTreeSet<NodeId>,
    cuts: BTreeSet<NodeId>,
}

impl<'g> Cutter<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let mut infinite: Vec<bool> = Vec::new();
        for (_, node) in graph.nodes() {
            infinite.push(match &node.op {
                Op::Input(index) => graph.inputs()[*index].admitted().magnitude().is_infinite(),
                Op::Const(number) => number.to_f64().is_infinite(),
                _ => node.args.iter().any(|arg| infinite[arg.index()]),
            });
        }
        Self {
            graph,
            ranges: Ranges::of(graph),
            may_be_infinite: infinite,
        }
    }

    /// Ever more of what `root` needs.
    pub fn growing(
        &self,
        root: NodeId,
        roles: &[Role],
    ) -> impl Iterator<Item = Result<Part, Error>> {
        let mut regions = Vec::from(REACHES.map(|reach| self.around(root, reach, roles)));
        regions.dedup();
        regions
            .into_iter()
            .map(move |region| self.extract(&region, root))
    }

    /// What `root` depends on, through at most `reach` sound statements.
    fn around(&self, root: NodeId, reach: usize, roles: &[Role]) -> Region {
        let mut region = Region::default();
        let mut pending = BTreeMap::from([(root, reach)]);
        while let Some((id, reach)) = pending.pop_last() {
            let left = match roles.get(id.index()).unwrap_or(&Role::Inner) {
                _ if matches!(self.graph[id].op, Op::Input(_)) => None,
                _ if id == root => Some(reach),
                Role::Inner => Some(reach),
                Role::Fixed => None,
                _ if region.inside.len() > MAX_NODES => None,
                Role::Doubted => Some(reach),
                Role::Sound => reach.checked_sub(1),
            };
            let Some(left) = left else {
                region.cuts.insert(id);
                continue;
            };
            region.inside.insert(id);
            for &arg in &self.graph[id].args {
                let known = pending.entry(arg).or_default();
                *known = left.max(*known);
            }
        }
        region
    }

    /// Each cut becomes an input. They are named by position, so that equal layers give equal parts.
    fn extract(&self, region: &Region, root: NodeId) -> Result<Part, Error> {
        let builder = Builder::new();
        for (name, sizes) in self.graph.dims() {
            builder.dim(name, sizes.clone());
        }
        let mut values = BTreeMap::<NodeId, Value<'_>>::new();
        for (position, &id) in region.cuts.iter().enumerate() {
            let name = format!("%{position}");
            builder.at(self.graph[id].origin);
            values.insert(id, builder.input(&name, self.graph[id].ty.clone()));
            if let Some(Interval { lo, hi }) = self.promise(id) {
                builder.promise(&name, lo, hi);
            }
        }
        for &id in &region.inside {
            let node = &self.graph[id];
            let args: Vec<_> = node.args.iter().map(|arg| values[arg]).collect();
            builder.at(node.origin);
            values.insert(id, builder.copy(node, &args));
        }
        builder.output("y", values[&root]);
        Ok(Part {
            graph: builder.finish()?,
            operands: region.cuts.iter().copied().collect(),
        })
    }

    fn promise(&self, id: NodeId) -> Option<Interval> {
        let node = &self.graph[id];
        if let Op::Input(index) = node.op {
            let promise = self.graph.inputs()[index].promise;
            return promise.map(|Promise { lo, hi }| Interval::new(lo, hi));
        }
        let limit = if self.may_be_infinite[id.index()] {
            f64::INFINITY
        } else {
            f64::MAX
        };
        let Interval { lo, hi } = self.ranges[id];
        let least = node.ty.dtype.min_normal();
        let computed = Interval::new(-above(-lo, least), above(hi, least));
        Some(computed.clamp(Interval::symmetric(limit)))
    }
}

/// A round number a little above a real `bound`, which leaves room for rounding and flushing.
fn above(bound: f64, least: f64) -> f64 {
    match bound {
        _ if bound.is_infinite() => bound,
        _ if -least < bound && bound <= 0.0 => 0.0,
        _ => {
            let step = libm::exp2(f64::from(libm::ilogb(bound.abs().max(least)) - 4));
            (bound / step + 0.25).ceil() * step
        }
    }
}
