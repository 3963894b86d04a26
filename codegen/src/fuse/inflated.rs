//! Values that are larger than what they are made from, such as the product inside a `matmul`.
//!
//! Fusion cuts elsewhere if it can. One that is never stored may pass the limit on a tensor's size.

use super::{Kind, Region, Role};
use actlow_ir::{Dim, Graph, NodeId, Op};
use rustc_hash::FxHashSet;

/// For each node, whether all its operands have another number of elements, or are such nodes too.
pub(crate) fn inflated(graph: &Graph) -> Vec<bool> {
    let mut inflated: Vec<bool> = Vec::new();
    for (_, node) in graph.nodes() {
        let grows = |&arg: &NodeId| {
            let (own, operand) = (&node.ty.shape, &graph[arg].ty.shape);
            inflated[arg.index()] || own != operand && Dim::product(own) != Dim::product(operand)
        };
        inflated.push(match node.op {
            Op::Gather(_) => grows(&node.args[0]),
            Op::Map(_) | Op::Cast | Op::Broadcast | Op::Reshape | Op::Transpose(_) => {
                node.args.iter().all(grows)
            }
            _ => false,
        });
    }
    inflated
}

impl Region {
    /// What to cut in place of `cut`: the computed nodes that it inflates, or itself if there are none.
    pub(super) fn deflated(&self, cut: NodeId, inflated: &[bool]) -> Vec<NodeId> {
        let (mut reached, mut sources) = (FxHashSet::from_iter([cut]), Vec::new());
        for value in self.values.iter().rev() {
            if !reached.contains(&value.node) || value.args.is_empty() {
                continue;
            }
            match inflated[value.node.index()] {
                true => reached.extend(value.args.iter().map(|&arg| self.values[arg].node)),
                false => sources.push(value.node),
            }
        }
        if sources.is_empty() {
            sources.push(cut);
        }
        sources
    }

    /// The numbers of elements that its threads count through, if an inflated value may make them
    /// larger than any tensor that the limit covers.
    pub fn extents(&self, inflated: &[bool]) -> Vec<Vec<Dim>> {
        if !self.values.iter().any(|value| inflated[value.node.index()]) {
            return Vec::new();
        }
        let space = &self.space;
        let mut extents = vec![space.rows(), space.row_length()];
        extents.extend(matches!(space.role, Role::Sort(_)).then(|| space.count()));
        let addressed = self.values.iter().filter(|value| {
            value.kind == Kind::Load || value.args.is_empty() || !inflated[value.node.index()]
        });
        for source in addressed.flat_map(|value| value.position.sources()) {
            extents.push(source.limit().unwrap_or_else(|| space.count()));
        }
        let written = self.writes.iter().map(|write| write.ty.shape.clone());
        let counted = extents.into_iter().map(|extent| vec![extent]);
        written.chain(counted).collect()
    }
}
