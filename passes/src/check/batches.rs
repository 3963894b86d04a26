//! The named dimensions that a caller may cut a batch along.

use super::axes::Rows;
use actlow_ir::{Dim, Graph, Op};

/// The named dimensions that only count rows: at each position along one, the outputs depend on the
/// inputs at that position alone, and not on how many there are.
pub fn batch_dimensions(graph: &Graph) -> Vec<String> {
    let rows = Rows::of([graph; 2]);
    let only_counts = |name: &&String| {
        let is_in = |dim: &Dim| dim.names().any(|own| own == *name);
        let is_kept_apart = graph.live().all(|(id, node)| {
            let is_read = match &node.op {
                Op::Size(dim) | Op::Slice { start: dim, .. } => is_in(dim),
                Op::Checked(check) => is_in(&check.limit),
                _ => false,
            };
            let mut axes = node.ty.shape.iter().enumerate();
            let counts =
                |axis, dim: &Dim| dim.as_name().is_some() && rows.counted_by(0, id, axis).is_some();
            !is_read && axes.all(|(axis, dim)| !is_in(dim) || counts(axis, dim))
        });
        let mut results = graph.outputs().iter().map(|output| &graph[output.node].ty);
        let mut declared = graph.inputs().iter().flat_map(|input| &input.ty.shape);
        is_kept_apart
            && results.any(|ty| ty.shape.iter().any(is_in))
            && declared.all(|dim| !is_in(dim) || dim.as_name().is_some())
    };
    graph.dims().keys().filter(only_counts).cloned().collect()
}
