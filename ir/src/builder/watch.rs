//! Gives a value a node of its own, which differentiation can tell from every equal one.

use super::Value;
use crate::{Node, NodeId, Op};

impl Value<'_> {
    /// The same tensor, as a variable that [`Value::grad`] can vary. Only what is built from the
    /// result depends on it.
    ///
    /// Without this, an intermediate value has no identity: the builder merges equal expressions,
    /// and folds a reshape into the one before it. It costs nothing in a kernel.
    pub fn watch(self) -> Self {
        self.builder().attempt(|| {
            let value = self.concrete();
            // No other cast is to its operand's own type, so every pass that copies this drops it.
            let node = Node {
                op: Op::Cast,
                args: [value.id()].into_iter().collect(),
                ty: value.ty(),
                origin: self.builder().origin.get(),
            };
            let mut graph = self.builder().graph.borrow_mut();
            let id = NodeId(graph.nodes.len() as u32);
            graph.nodes.push(node);
            Ok(Self::new(self.builder(), id))
        })
    }

    /// The same tensor, through which no gradient passes.
    pub fn detach(self) -> Self {
        self.call("detach", [])
    }
}
