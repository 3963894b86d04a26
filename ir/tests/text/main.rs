//! Graph files: what they mean, how they are refused, and that printing loses nothing.

mod errors;
mod format;
mod gradients;
mod indexed;
mod limits;
mod ops;
mod pasted;
mod print;
mod syntax;

use actlow_ir::{Graph, NodeId, Op, Type, text};
use std::collections::HashMap;

fn parsed(source: &str) -> Graph {
    text::parse(source).unwrap_or_else(|error| panic!("{error:?} in\n{source}"))
}

/// Asserts that two graphs have the same inputs, and the same nodes under each output.
fn assert_same(left: &Graph, right: &Graph) {
    let mut numbers: HashMap<(Op, Vec<usize>, Type), usize> = HashMap::new();
    let mut describe = |graph: &Graph| {
        let mut own: HashMap<NodeId, usize> = HashMap::new();
        for (id, node) in graph.live() {
            let key = (
                node.op.clone(),
                node.args.iter().map(|arg| own[arg]).collect(),
                node.ty.clone(),
            );
            let next = numbers.len();
            own.insert(id, *numbers.entry(key).or_insert(next));
        }
        let inputs: Vec<_> = graph
            .inputs()
            .iter()
            .map(|input| (input.ty.clone(), input.promise))
            .collect();
        let outputs: Vec<_> = graph
            .outputs()
            .iter()
            .map(|output| own[&output.node])
            .collect();
        (
            inputs,
            graph.dims().values().cloned().collect::<Vec<_>>(),
            outputs,
        )
    };
    assert_eq!(
        describe(left),
        describe(right),
        "\n{}\nis not\n{}",
        text::print(left),
        text::print(right)
    );
}
