//! Runs a few rows apart from their batch, where they must have the same bits.

use super::outcome::first_drift;
use super::{Case, Drift};
use crate::{Error, Executable, Graph, RunError, Tensor, Type};
use actlow_ir::{Check, NodeId, Op, Rule};
use std::collections::BTreeMap;
use std::ops::Range;

/// The positions to keep along each named dimension that is cut.
type Windows<'g> = BTreeMap<&'g str, Range<usize>>;

/// The first drift from `outputs`, which the `sets` gave whole; `None` if there is no batch to cut.
pub(super) fn compare(
    case: &Case,
    kernels: &Executable,
    sets: &[Vec<Tensor>],
    outputs: &[Vec<Tensor>],
) -> Option<Result<Option<Drift>, RunError>> {
    let graph = &case.graph;
    let sizes = graph.bind(sets.first()?).ok()?;
    let mut cuts = Vec::new();
    for name in &case.batches {
        let windows = windows(graph, name, *sizes.get(name)? as usize);
        cuts.extend(windows.map(|window| (name, window)));
    }
    (!cuts.is_empty()).then(|| {
        for (inputs, whole) in sets.iter().zip(outputs) {
            for (name, window) in &cuts {
                if let drift @ Some(_) = apart(graph, kernels, inputs, whole, name, window)? {
                    return Ok(drift);
                }
            }
        }
        Ok(None)
    })
}

/// Rows alone and in company, which move to other addresses, threads and groups. A draw depends on
/// its position, so the rows of a graph that has one stay where they are.
fn windows(graph: &Graph, name: &str, size: usize) -> impl Iterator<Item = Range<usize>> {
    let draws = graph.live().any(|(_, node)| node.op == Op::Uniform);
    // A promise of one size leaves no smaller batch, and the kernels take any.
    let promised = *graph.dims()[name].start() as usize;
    let least = if promised < size { promised } else { 1 };
    let most = least.max(size / 2);
    let starts = if draws {
        [0, 0]
    } else {
        [size.saturating_sub(least), 1]
    };
    let windows = starts.into_iter().zip([least, most]);
    windows
        .map(|(start, length)| start..start + length)
        .filter(move |window| window.len() < size)
}

fn apart(
    graph: &Graph,
    kernels: &Executable,
    inputs: &[Tensor],
    whole: &[Tensor],
    name: &str,
    window: &Range<usize>,
) -> Result<Option<Drift>, RunError> {
    let mut windows = Windows::from([(name, window.clone())]);
    let inputs = with_bags_cut(graph, inputs, &mut windows)?;
    let declared = graph.inputs().iter().zip(&inputs);
    let inputs = declared.map(|(input, tensor)| cut(tensor, &input.ty, &windows));
    let got = kernels.run(&inputs.collect::<Result<Vec<_>, _>>()?)?;
    for (output, (whole, got)) in graph.outputs().iter().zip(whole.iter().zip(&got.outputs)) {
        let ty = &graph[output.node].ty;
        let is_batch = |axis: &usize| ty.shape[*axis].as_name() == Some(name);
        let axes: Vec<_> = (0..ty.rank()).filter(is_batch).collect();
        if !axes.is_empty()
            && let Some(mut drift) = first_drift([(output, (&cut(whole, ty, &windows)?, got))])
        {
            axes.iter().for_each(|&it| drift.index[it] += window.start);
            return Ok(Some(drift));
        }
    }
    Ok(None)
}

/// Where the rows are bags, adds a window for their elements, and counts the offsets from its start.
fn with_bags_cut<'g>(
    graph: &'g Graph,
    inputs: &[Tensor],
    windows: &mut Windows<'g>,
) -> Result<Vec<Tensor>, Error> {
    let sizes = graph.bind(inputs)?;
    let mut inputs = inputs.to_vec();
    for (input, offsets) in graph.inputs().iter().zip(&mut inputs) {
        let starts_bags = |&(id, check): &(NodeId, &Check)| {
            check.rule == Rule::Offsets && graph[id].args[0] == input.node
        };
        if let [bags] = &input.ty.shape[..]
            && let Some(bags) = bags.as_name().and_then(|name| windows.get(name))
            && let Some((_, check)) = graph.checks().into_iter().find(starts_bags)
            && let Some(elements) = check.limit.as_name()
        {
            let mut bounds = offsets.to_vec();
            bounds.push(sizes[elements] as f64);
            let (start, end) = (bounds[bags.start], bounds[bags.end]);
            let moved = offsets.values().map(|offset| offset - start);
            *offsets = Tensor::from_values(offsets.dtype(), offsets.shape(), moved)?;
            windows.insert(elements, start as usize..end as usize);
        }
    }
    Ok(inputs)
}

fn cut(tensor: &Tensor, ty: &Type, windows: &Windows<'_>) -> Result<Tensor, Error> {
    let (mut shape, mut bytes) = (tensor.shape().to_vec(), tensor.bytes().to_vec());
    for (axis, dim) in ty.shape.iter().enumerate() {
        if let Some(window) = dim.as_name().and_then(|name| windows.get(name)) {
            let stride = shape[axis + 1..].iter().product::<usize>() * ty.dtype.bytes();
            let slabs = bytes.chunks((shape[axis] * stride).max(1));
            let kept = slabs.flat_map(|slab| &slab[window.start * stride..window.end * stride]);
            bytes = kept.copied().collect();
            shape[axis] = window.len();
        }
    }
    Tensor::from_bytes(ty.dtype, &shape, bytes)
}
