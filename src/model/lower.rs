//! Kernels for each distinct activation, softmax and norm of a model.

use super::Model;
use super::survey::{Survey, identity};
use crate::{Error, Graph, Interval, Lowered, Options, Target, lower_with};
use actlow_import::net::{Extract, Id, Net, Reading, Step};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

/// One computation, and each place where the model does it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Region {
    /// A name from its most telling operator, which its kernels carry too.
    pub name: String,
    /// What it computes. Its promises hold at every use.
    pub graph: Graph,
    /// Its kernels, and their verdict.
    pub lowered: Lowered,
    /// Its uses, in the order that they run.
    pub uses: Vec<Use>,
}

/// Where a model uses a [`Region`].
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

/// Stabilises, proves and writes the kernels of each distinct region that is not linear. Any name
/// in `options` goes before the region's own in the names of its kernels.
pub fn lower(model: &Model, target: &Target, options: &Options) -> Result<Vec<Region>, Error> {
    if !options.in_place.is_empty() {
        return Err(Error::new("no output of a model can overwrite an input"));
    }
    let net = model.net()?;
    let steps = net.steps();
    // Ranges are promised as far as an accurate target proves them, with room for another's errors.
    let survey = Survey::as_lowered(&net, &steps)?;
    let promise = |id: Id| match survey.ranges[id] {
        range if net.is_input(id) => range,
        range if survey.follows_doubt(id) => net.admitting(id, range),
        range => (range * Interval::new(0.5, 2.0)).clamp(net.admitting(id, range)),
    };
    let (mut kinds, mut positions) = (Vec::<Vec<(usize, Extract)>>::new(), HashMap::new());
    for (number, step) in steps
        .iter()
        .enumerate()
        .filter(|(_, step)| net.is_nonlinear(step))
    {
        let extract = net.extract(step, Reading::default())?;
        let position = *positions
            .entry(identity(&extract.graph))
            .or_insert(kinds.len());
        kinds.resize_with(kinds.len().max(position + 1), Vec::new);
        kinds[position].push((number, extract));
    }
    let region = |(position, uses): (usize, &Vec<(usize, Extract)>)| {
        let (first, mut graph) = (&steps[uses[0].0], uses[0].1.graph.clone());
        for (input, name) in graph
            .inputs()
            .iter()
            .map(|input| input.name.clone())
            .enumerate()
            .collect::<Vec<_>>()
        {
            let ranges = uses
                .iter()
                .map(|(_, extract)| promise(extract.inputs[input]));
            let Interval { lo, hi } = ranges.reduce(Interval::hull).unwrap_or(Interval::ALL);
            graph.promise(&name, lo, hi)?;
        }
        let (name, mut options) = (
            format!("{}_{position}", telling(&net, first)),
            options.clone(),
        );
        options.name = format!("{} {name}", options.name).trim_start().into();
        let uses = uses
            .iter()
            .map(|(number, extract)| Use::of(&net, &steps[*number], extract))
            .collect();
        Ok(Region {
            lowered: lower_with(&graph, target, &options)?,
            name,
            graph,
            uses,
        })
    };
    kinds.iter().enumerate().map(region).collect()
}

/// The last operator of a region that is more than arithmetic, as a word.
fn telling(net: &Net, step: &Step) -> String {
    const PLAIN: [&str; 9] = [
        "Add",
        "Sub",
        "Mul",
        "Div",
        "Cast",
        "Where",
        "IsNaN",
        "Reshape",
        "Unsqueeze",
    ];
    let mut ops = step
        .nodes
        .iter()
        .rev()
        .filter_map(|&id| net.sites[net.site(id)?].op.rsplit('.').next());
    match ops.find(|op| !PLAIN.contains(op)).unwrap_or("region") {
        "Sqrt" | "Reciprocal" if ops.any(|op| op.starts_with("Reduce")) => "norm".into(),
        op => op.to_lowercase(),
    }
}

impl Use {
    fn of(net: &Net, step: &Step, extract: &Extract) -> Self {
        let mut sites: Vec<_> = step.nodes.iter().filter_map(|&id| net.site(id)).collect();
        sites.dedup();
        let (graph, describe) = (&extract.graph, |&id| net.describe(id));
        Self {
            nodes: sites
                .into_iter()
                .map(|site| net.sites[site].name.clone())
                .collect(),
            inputs: graph
                .inputs()
                .iter()
                .map(|input| input.name.clone())
                .zip(extract.inputs.iter().map(describe))
                .collect(),
            outputs: graph
                .outputs()
                .iter()
                .map(|output| output.name.clone())
                .zip(step.outputs.iter().map(describe))
                .collect(),
            dims: extract
                .dims
                .iter()
                .map(|(name, dim)| (name.clone(), dim.to_string()))
                .collect(),
        }
    }
}
