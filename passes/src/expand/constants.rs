//! Folds what is known before launch, in `f64`.

use actlow_ir::{Builder, DType, Func, Graph, Node, NodeId, Number, Op, Value};

/// The unrounded value of each node that has one.
pub(super) struct Constants(Vec<Option<Number>>);

impl Constants {
    /// Folds literals, up to where they take a tensor's type.
    pub(super) fn of_literals(graph: &Graph) -> Self {
        Self::folding(graph, |dtype| matches!(dtype, DType::F64 | DType::Bool))
    }

    /// Folds all float arithmetic on constants.
    pub(super) fn of(graph: &Graph) -> Self {
        Self::folding(graph, |dtype| !dtype.is_int())
    }

    fn folding(graph: &Graph, folds: fn(DType) -> bool) -> Self {
        let mut constants = Self(vec![None; graph.nodes().len()]);
        for (id, node) in graph.live() {
            if node.args.iter().all(|&arg| folds(graph[arg].ty.dtype)) {
                constants.0[id.index()] = constants.fold(graph, node);
            }
        }
        constants
    }

    fn fold(&self, graph: &Graph, node: &Node) -> Option<Number> {
        let mut args = [0.0; 3];
        for (slot, &arg) in args.iter_mut().zip(&node.args) {
            *slot = self.get(arg)?;
        }
        let dtype = node.ty.dtype;
        let value = match &node.op {
            Op::Const(number) => return Some(number.clone()),
            Op::Map(Func::Keep) => dtype.round(args[0]),
            Op::Map(func) => func.eval(args),
            Op::Cast if dtype.is_float() => args[0],
            Op::Cast => dtype.round(graph[node.args[0]].ty.dtype.round(args[0])),
            _ => return None,
        };
        // An infinity that arithmetic makes is a fault, which is left for the checker to find.
        let is_fault = !value.is_finite() && args.iter().all(|arg| arg.is_finite());
        Number::from_f64(value).filter(|_| !is_fault)
    }

    pub(super) fn get(&self, id: NodeId) -> Option<f64> {
        self.0[id.index()].as_ref().map(Number::to_f64)
    }

    pub(super) fn build<'b>(
        &self,
        builder: &'b Builder,
        id: NodeId,
        dtype: DType,
    ) -> Option<Value<'b>> {
        Some(builder.constant(self.0[id.index()].clone()?, dtype))
    }
}
