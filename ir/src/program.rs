//! Graphs that a target can run op for op.

use crate::{DType, Error, Graph, Op, Target};

/// A graph that uses only what its target has, and whose every op is meant as the target computes
/// it, in the node's own type. The checker judges exactly this, and code generation only arranges it.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    graph: Graph,
    target: Target,
}

impl Program {
    /// Fails if a live node needs a function or a type that `target` lacks.
    pub fn new(graph: Graph, target: Target) -> Result<Self, Error> {
        for (_, node) in graph.live() {
            let lacking = match node.op {
                _ if node.ty.dtype == DType::F64 => "f64",
                Op::Map(func) if target.builtin(func).is_none() => func.name(),
                _ => continue,
            };
            return Err(Error::new(format!("{} has no {lacking}", target.name)).at(node.origin));
        }
        Ok(Self { graph, target })
    }

    /// The operations.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The float rules that they run under.
    pub fn target(&self) -> &Target {
        &self.target
    }
}
