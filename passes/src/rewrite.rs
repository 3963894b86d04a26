//! Copies a graph node by node, so that a pass says only what it changes.

use actlow_ir::{Builder, Error, Graph, Node, NodeId, Value};

/// Rebuilds the live nodes of `graph` in `builder`. `step` is given a node and what its operands
/// became, and `finish` turns what an output's node became into a value.
pub(crate) fn rewrite<'b, T: Clone>(
    graph: &Graph,
    builder: &'b Builder,
    mut step: impl FnMut(NodeId, &Node, &[T]) -> T,
    mut finish: impl FnMut(NodeId, T) -> Value<'b>,
) -> Result<Graph, Error> {
    builder.declare_inputs_of(graph);
    let mut made: Vec<Option<T>> = vec![None; graph.nodes().len()];
    for (id, node) in graph.live() {
        builder.at(node.origin);
        let args: Vec<T> = node
            .args
            .iter()
            .filter_map(|arg| made[arg.index()].clone())
            .collect();
        made[id.index()] = Some(step(id, node, &args));
    }
    for output in graph.outputs() {
        builder.at(graph[output.node].origin);
        if let Some(result) = made[output.node.index()].clone() {
            builder.output(&output.name, finish(output.node, result));
        }
    }
    builder.finish()
}
