//! The model's own names for the parts of a region's graph.

use actlow_import::net::{Extract, Net, Step};
use serde::Serialize;
use std::collections::BTreeMap;

/// Where a model uses a [`Region`](super::Region).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Use {
    /// The nodes whose arithmetic it does. Of a `Gemm` or a `Conv`, that is only the bias.
    pub nodes: Vec<String>,
    /// The tensor that each of the graph's inputs stands for.
    pub inputs: BTreeMap<String, String>,
    /// The tensor that each of its outputs stands for.
    pub outputs: BTreeMap<String, String>,
    /// The size that each of its named dimensions stands for.
    pub dims: BTreeMap<String, String>,
}

impl Use {
    pub(super) fn of(net: &Net, step: &Step, extract: &Extract) -> Self {
        let mut sites: Vec<_> = step.nodes.iter().filter_map(|&id| net.site(id)).collect();
        sites.dedup();
        let nodes = sites.iter().map(|&site| net.sites[site].name.clone());
        let (graph, describe) = (&extract.graph, |&id| net.describe(id));
        let inputs = graph.inputs().iter().map(|input| input.name.clone());
        let outputs = graph.outputs().iter().map(|output| output.name.clone());
        let dims = (extract.dims.iter()).map(|(name, dim)| (name.clone(), dim.to_string()));
        Self {
            nodes: nodes.collect(),
            inputs: inputs.zip(extract.inputs.iter().map(describe)).collect(),
            outputs: outputs.zip(step.outputs.iter().map(describe)).collect(),
            dims: dims.collect(),
        }
    }

    /// The model's name for an input, an output or a dimension of the graph.
    pub(super) fn translate(&self, name: &str) -> String {
        let tables = [&self.inputs, &self.outputs, &self.dims];
        let known = tables.into_iter().find_map(|table| table.get(name));
        known.map_or(name, String::as_str).into()
    }
}
