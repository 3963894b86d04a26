//! What the prover cannot prove of a graph as written, in terms of the graph's text.

use crate::{Error, Graph, Span, Target};
use actlow_passes::check::prove;
use actlow_passes::expand;
use std::collections::BTreeSet;

/// The ops that are not proved on some target.
#[derive(Clone, Default)]
pub(super) struct Doubts {
    /// Summed over the targets and the outputs, so that curing one output of a shared fault counts.
    pub count: usize,
    places: BTreeSet<Option<Span>>,
}

impl Doubts {
    pub fn of(graph: &Graph, targets: &[Target]) -> Result<Self, Error> {
        let mut all = Self::default();
        for target in targets {
            let program = expand::as_written(graph, target)?;
            let (expanded, doubts) = (program.graph(), prove(&program).doubts);
            all.places
                .extend(doubts.iter().map(|doubt| expanded[doubt.node].origin.span));
            for output in expanded.outputs() {
                let needed = expanded.needed_by([output.node]);
                all.count += doubts
                    .iter()
                    .filter(|doubt| needed[doubt.node.index()])
                    .count();
            }
        }
        Ok(all)
    }

    /// For each node of a graph from the same text, the fewest statements between it and a doubted
    /// op that it depends on.
    pub fn distances(&self, graph: &Graph) -> Vec<Option<usize>> {
        let mut distances: Vec<Option<usize>> = Vec::new();
        for (_, node) in graph.nodes() {
            let own = self.places.contains(&node.origin.span).then_some(0);
            let inherited = node.args.iter().filter_map(|&arg| {
                Some(distances[arg.index()]? + usize::from(graph.name(arg).is_some()))
            });
            distances.push(inherited.chain(own).min());
        }
        distances
    }
}
