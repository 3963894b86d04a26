//! Puts nodes in an order that they can be computed in.

use super::proto::Node;
use actlow_ir::Error;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The positions of `nodes`, each after those that it reads, and otherwise in their own order.
pub(super) fn sorted(nodes: &[Node]) -> Result<Vec<usize>, Error> {
    let mut makers = FxHashMap::default();
    for (position, node) in nodes.iter().enumerate() {
        for name in node.output.iter().filter(|name| !name.is_empty()) {
            if makers.insert(name.as_str(), position).is_some() {
                return Err(Error::new(format!("two nodes make the tensor `{name}`")));
            }
        }
    }
    let needs = |node: &Node| {
        Vec::from_iter(
            node.reads()
                .iter()
                .filter_map(|name| makers.get(name).copied()),
        )
    };
    let needs: Vec<_> = nodes.iter().map(needs).collect();
    let mut readers = vec![Vec::new(); nodes.len()];
    for (reader, needed) in needs.iter().enumerate() {
        needed.iter().for_each(|&maker| readers[maker].push(reader));
    }
    let mut waiting: Vec<_> = needs.iter().map(Vec::len).collect();
    let mut ready: BTreeSet<_> = (0..nodes.len())
        .filter(|&node| waiting[node] == 0)
        .collect();
    let mut order = Vec::new();
    while let Some(next) = ready.pop_first() {
        order.push(next);
        for &reader in &readers[next] {
            waiting[reader] -= 1;
            ready.extend((waiting[reader] == 0).then_some(reader));
        }
    }
    // Each node that is left waits for another, so a long enough walk ends on the cycle itself.
    let is_left = |node: &usize| waiting[*node] > 0;
    let walk = std::iter::successors((0..nodes.len()).find(is_left), |&node| {
        needs[node].iter().copied().find(is_left)
    });
    match walk.take(nodes.len()).last() {
        Some(node) => Err(Error::new(format!(
            "the model has a cycle: node `{}` depends on its own output",
            nodes[node].label()
        ))),
        None => Ok(order),
    }
}
