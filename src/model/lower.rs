//! Kernels for each distinct activation, softmax and norm of a model.

use super::survey::{Survey, identity};
use super::{Model, Use};
use crate::{Error, Graph, Interval, Lowered, Options, Target, lower_with};
use actlow_import::net::{Extract, Id, Net, Reading, Step};
use std::collections::HashMap;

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
    let mut regions = Vec::new();
    for (position, uses) in alike(&net, &steps)?.into_iter().enumerate() {
        let (step, first) = &uses[0];
        let mut graph = first.graph.clone();
        for (nth, input) in first.graph.inputs().iter().enumerate() {
            let ranges = uses.iter().map(|(_, extract)| promise(extract.inputs[nth]));
            let Interval { lo, hi } = ranges.reduce(Interval::hull).unwrap_or(Interval::ALL);
            graph.promise(&input.name, lo, hi)?;
        }
        let name = format!("{}_{position}", telling(&net, step));
        let mut options = options.clone();
        options.name = format!("{} {name}", options.name).trim_start().into();
        let uses = uses.iter().map(|(step, it)| Use::of(&net, step, it));
        regions.push(Region {
            lowered: lower_with(&graph, target, &options)?,
            name,
            graph,
            uses: uses.collect(),
        });
    }
    Ok(regions)
}

/// The regions that are not linear, grouped by their graphs in the order of first use.
fn alike<'s>(net: &Net, steps: &'s [Step]) -> Result<Vec<Vec<(&'s Step, Extract)>>, Error> {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for step in steps.iter().filter(|step| net.is_nonlinear(step)) {
        let extract = net.extract(step, Reading::default())?;
        let key = identity(&extract.graph);
        let position = *positions.entry(key).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[position].push((step, extract));
    }
    Ok(groups)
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
