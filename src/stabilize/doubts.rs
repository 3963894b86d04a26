//! What the prover cannot prove of a graph as written, in terms of what the user wrote.

use crate::{Error, Graph, Origin, Target};
use actlow_passes::check::prove;
use actlow_passes::expand;
use std::collections::HashSet;

/// The ops that are not proved on some target.
#[derive(Clone, Default)]
pub(crate) struct Doubts {
    /// The doubted ops and the outputs that depend on one, summed over the targets. So it also falls
    /// when one output of a shared fault is cured.
    pub count: usize,
    pub origins: HashSet<Origin>,
}

impl Doubts {
    pub fn of(graph: &Graph, targets: &[Target]) -> Result<Self, Error> {
        let mut all = Self::default();
        for target in targets {
            let program = expand::as_written(graph, target)?;
            let (expanded, doubts) = (program.graph(), prove(&program).doubts);
            let mut spoiled = vec![false; expanded.nodes().len()];
            for doubt in &doubts {
                spoiled[doubt.node.index()] = true;
                all.origins.insert(expanded[doubt.node].origin);
            }
            for (id, node) in expanded.nodes() {
                spoiled[id.index()] |= node.args.iter().any(|arg| spoiled[arg.index()]);
            }
            let outputs = expanded.outputs().iter();
            all.count += doubts.len() + outputs.filter(|it| spoiled[it.node.index()]).count();
        }
        Ok(all)
    }

    pub fn holds(&self, origin: Origin) -> bool {
        self.origins.contains(&origin)
    }
}
