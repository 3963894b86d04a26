//! Reverse-mode differentiation.
//!
//! A gradient is built twice, from one table of slopes and adjoints. The graph holds the
//! [`literal`] chain rule, which is what a framework runs and what `check` judges. Its meaning is
//! the [`careful`] form, which [`Graph::meaning`] puts in its place for the reference and the
//! stabiliser. Both are plain core ops, so no other pass knows of gradients, and either can be
//! differentiated again.

mod adjoint;
mod careful;
mod indexed;
mod literal;
mod slope;
mod tape;

use crate::{Attribute, Builder, Call, Error, Graph, NodeId, Op, Operand, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use tape::Tape;

impl<'b> Value<'b> {
    /// The gradient of `sum(self)` with respect to `x`, which is an input or comes from
    /// [`Value::watch`].
    ///
    /// ```
    /// # use actlow_ir::{Builder, DType, Type};
    /// let graph = Builder::new();
    /// let x = graph.input("x", Type::new(DType::F32, ["n"]));
    /// let u = (2.0 * x).watch();
    /// let slope = u.tanh().grad(u);
    /// graph.output("bend", slope.grad(x));
    /// assert!(graph.finish().is_ok());
    /// ```
    pub fn grad(self, x: Self) -> Self {
        self.call("grad", [("x", x.into())])
    }

    /// The gradient of `sum(seed * self)` with respect to `x`, with `seed` held constant.
    pub fn grad_with_seed(self, x: Self, seed: impl Operand<'b>) -> Self {
        let seed = seed.into_value(self.builder());
        self.call("grad", [("x", x.into()), ("seed", seed.into())])
    }
}

/// The literal gradient, on a node of its own so that its call can be told from any equal value.
pub(crate) fn gradient<'b>(
    y: Value<'b>,
    x: Value<'b>,
    seed: Option<Value<'b>>,
) -> Result<Value<'b>, Error> {
    let y = y.concrete();
    for (name, value) in [("y", y), ("x", x.concrete())] {
        if !value.dtype().is_float() {
            let message = format!("`grad` needs floats as `{name}`, not {}", value.dtype());
            return Err(Error::new(message).with_help("convert it with `cast(x, f32)`"));
        }
    }
    if !is_watched(x) && !matches!(x.definition(), Some((Op::Input(_), _))) {
        let error = Error::new("`grad` needs an input or a named value as `x`");
        return Err(error.with_help(
            "bind it to a name, or call `watch` on a builder's value, and compute `y` from that",
        ));
    }
    if let Some(seed) = seed {
        let (own, wanted) = (seed.ty(), y.ty());
        let mut sizes = own.shape.iter().rev().zip(wanted.shape.iter().rev());
        if own.rank() > wanted.rank() || !sizes.all(|(own, wanted)| own.is_one() || own == wanted) {
            return Err(Error::new(format!(
                "mismatched shapes: the seed {own} does not broadcast to {wanted}"
            )));
        }
    }
    y.builder()
        .differentiate(y.id().index().saturating_sub(x.id().index()))?;
    Ok(literal::gradient(&Tape::new(y, x), seed).watch())
}

/// Whether `value` comes from [`Value::watch`].
fn is_watched(value: Value<'_>) -> bool {
    matches!(value.definition(), Some((Op::Cast, args)) if args[0].dtype() == value.dtype())
}

#[doc(hidden)]
impl Graph {
    /// The graph with each gradient in the form that keeps the conventions, such as the subgradient
    /// 0 of a norm at 0, and not as the literal chain rule. It adds nodes and moves the outputs to
    /// them, so every [`NodeId`] stays valid. A copy of a graph's nodes must be made from this.
    pub fn meaning(&self) -> Result<Cow<'_, Self>, Error> {
        Ok(self.meaning_of(&[])?.0)
    }

    /// The same, and the node that holds the meaning of each of `nodes`.
    pub fn meaning_of(&self, nodes: &[NodeId]) -> Result<(Cow<'_, Self>, Vec<NodeId>), Error> {
        let gradients: FxHashMap<_, _> = self.gradients().map(|it| (it.result, it)).collect();
        if gradients.is_empty() {
            return Ok((Cow::Borrowed(self), nodes.to_vec()));
        }
        let operands = |id: NodeId| match gradients.get(&id) {
            Some(call) => tensors(call),
            None => self[id].args.to_vec(),
        };
        let outputs = self.outputs.iter().map(|output| output.node);
        let mut needed: FxHashSet<_> = outputs.chain(nodes.iter().copied()).collect();
        for (id, _) in self.nodes().rev() {
            if needed.contains(&id) {
                needed.extend(operands(id));
            }
        }

        let (builder, detached) = (Builder::resuming(self.clone()), self.detached());
        let mut meant: Vec<_> = self.nodes().map(|(id, _)| id).collect();
        for (id, node) in self.nodes().filter(|(id, _)| needed.contains(id)) {
            let (written, value) = (operands(id), |id| Value::new(&builder, id));
            let args: Vec<_> = written.iter().map(|id| value(meant[id.index()])).collect();
            builder.at(node.origin);
            meant[id.index()] = match args[..] {
                [y, x, ..] if gradients.contains_key(&id) => {
                    careful::gradient(&Tape::new(y, x), args.get(2).copied()).watch()
                }
                _ if args.iter().map(|arg| arg.id()).eq(written) => continue,
                [x] if detached.contains(&id) => x.detach(),
                [x] if is_watched(value(id)) => x.watch(),
                _ => builder.copy(node, &args),
            }
            .id();
        }
        let mut graph = builder.finish()?;
        graph.calls.retain(|call| call.name != "grad");
        for output in &mut graph.outputs {
            output.node = meant[output.node.index()];
        }
        let nodes = nodes.iter().map(|id| meant[id.index()]);
        Ok((Cow::Owned(graph), nodes.collect()))
    }

    /// For each node, whether some `grad` differentiates through it. An equal formula may not take
    /// its place, since a kink such as `abs` would change the slope.
    pub fn differentiated(&self) -> Vec<bool> {
        let mut varies = vec![false; self.nodes.len()];
        let mut results = Vec::new();
        for call in self.gradients() {
            let tensors = tensors(call);
            results.push(tensors[0]);
            varies[tensors[1].index()] = true;
        }
        let needed = self.needed_by(results);
        for (id, node) in self.nodes() {
            let inherits = node.args.iter().any(|arg| varies[arg.index()]);
            varies[id.index()] = needed[id.index()] && (varies[id.index()] || inherits);
        }
        varies
    }

    /// The values that gradients are of, which their literal forms may not need.
    pub(crate) fn gradient_operands(&self) -> impl Iterator<Item = NodeId> {
        self.gradients().flat_map(tensors)
    }

    fn gradients(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.name == "grad")
    }

    fn detached(&self) -> FxHashSet<NodeId> {
        let calls = self.calls.iter().filter(|call| call.name == "detach");
        calls.map(|call| call.result).collect()
    }
}

/// The `y`, the `x` and any seed of a call of `grad`.
fn tensors(call: &Call) -> Vec<NodeId> {
    let tensor = |(_, given): &(_, Attribute<NodeId>)| match given {
        Attribute::Value(id) => Some(*id),
        _ => None,
    };
    call.arguments.iter().filter_map(tensor).collect()
}
