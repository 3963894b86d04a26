//! Cuts what one statement needs out of a graph, so that it can be lowered alone.

use super::doubts::Doubts;
use crate::{Builder, DType, Error, Graph, NodeId, Value};
use actlow_ir::Op;
use actlow_passes::Ranges;
use std::collections::{BTreeMap, BTreeSet};

/// How many proved statements to look through, in turn. The first cure found changes least.
const REACHES: [usize; 4] = [0, 1, 3, usize::MAX];

/// A graph with one output, whose inputs stand for nodes of a larger one.
pub(crate) struct Part {
    pub graph: Graph,
    pub operands: Vec<NodeId>,
}

impl Part {
    /// All that `root` needs.
    pub fn whole(graph: &Graph, root: NodeId) -> Result<Self, Error> {
        Region::around(graph, root, 0, |_| false).extract(graph, root)
    }

    /// Ever more of what `root` needs. Each holds all that depends on a doubt.
    pub(super) fn growing(
        graph: &Graph,
        root: NodeId,
        doubts: &Doubts,
    ) -> Result<Vec<Self>, Error> {
        let distances = doubts.distances(graph);
        let is_proved_statement = |id: NodeId| {
            let node = &graph[id];
            let is_computed =
                !node.args.is_empty() && node.ty.dtype.is_float() && node.ty.dtype != DType::F64;
            is_computed && graph.name(id).is_some() && distances[id.index()].is_none()
        };
        let mut regions =
            Vec::from(REACHES.map(|reach| Region::around(graph, root, reach, is_proved_statement)));
        regions.dedup();
        regions
            .iter()
            .map(|region| region.extract(graph, root))
            .collect()
    }
}

/// Some nodes, and those at which they stop.
#[derive(Default, PartialEq)]
struct Region {
    inside: BTreeSet<NodeId>,
    cuts: BTreeSet<NodeId>,
}

impl Region {
    /// What `root` depends on, through at most `reach` boundaries.
    fn around(
        graph: &Graph,
        root: NodeId,
        reach: usize,
        is_boundary: impl Fn(NodeId) -> bool,
    ) -> Self {
        let mut region = Self::default();
        let mut pending = BTreeMap::from([(root, reach)]);
        while let Some((id, reach)) = pending.pop_last() {
            let Some(left) = reach.checked_sub(usize::from(id != root && is_boundary(id))) else {
                region.cuts.insert(id);
                continue;
            };
            region.inside.insert(id);
            for &arg in &graph[id].args {
                pending
                    .entry(arg)
                    .and_modify(|other| *other = left.max(*other))
                    .or_insert(left);
            }
        }
        region
    }

    /// Each cut becomes an input, with its real range as a promise.
    fn extract(&self, graph: &Graph, root: NodeId) -> Result<Part, Error> {
        let builder = Builder::new();
        builder.declare_inputs_of(graph);
        let mut values = BTreeMap::<NodeId, Value<'_>>::new();
        let (ranges, may_be_infinite) = (Ranges::of(graph), infinite_sources(graph));
        for &id in &self.cuts {
            // No file can hold this name, so no input has it.
            let name = format!("%{}", id.index());
            builder.at(graph[id].origin);
            values.insert(id, builder.input(&name, graph[id].ty.clone()));
            let limit = if may_be_infinite[id.index()] {
                f64::INFINITY
            } else {
                f64::MAX
            };
            builder.promise(&name, ranges[id].lo.max(-limit), ranges[id].hi.min(limit));
        }
        for &id in &self.inside {
            let args: Vec<_> = graph[id].args.iter().map(|arg| values[arg]).collect();
            builder.at(graph[id].origin);
            values.insert(id, builder.copy(&graph[id], &args));
        }
        builder.output("y", values[&root]);
        let inputs = graph.inputs().iter().map(|input| input.node);
        Ok(Part {
            graph: builder.finish()?,
            operands: inputs.chain(self.cuts.iter().copied()).collect(),
        })
    }
}

/// For each node, whether an infinite constant or an input that admits one comes before it.
fn infinite_sources(graph: &Graph) -> Vec<bool> {
    let mut infinite: Vec<bool> = Vec::new();
    for (_, node) in graph.nodes() {
        infinite.push(match &node.op {
            Op::Input(index) => graph.inputs()[*index].admitted().magnitude().is_infinite(),
            Op::Const(number) => number.to_f64().is_infinite(),
            _ => node.args.iter().any(|arg| infinite[arg.index()]),
        });
    }
    infinite
}
