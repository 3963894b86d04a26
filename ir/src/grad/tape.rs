//! The nodes between a variable and a result, and the walk back along them.

use crate::{Axes, NodeId, Op, Origin, Value};
use std::collections::BTreeMap;

/// What one gradient is of.
pub struct Tape<'b> {
    pub y: Value<'b>,
    pub x: Value<'b>,
    /// For each node from `x` to `y`, whether it varies with `x`.
    varies: Vec<bool>,
}

/// One operand of one node, across which a cotangent is pulled back.
pub struct Edge<'a, 'b> {
    pub op: &'a Op,
    pub args: &'a [Value<'b>],
    /// The node's own value.
    pub y: Value<'b>,
    /// The position of the operand.
    pub index: usize,
}

impl<'b> Edge<'_, 'b> {
    pub fn operand(&self) -> Value<'b> {
        self.args[self.index]
    }

    /// The axes along which the node repeats the operand, so that its cotangent is a sum.
    pub fn repeated(&self) -> Axes {
        match self.op {
            Op::Map(_) | Op::Broadcast => {
                let own = self.operand().ty().varying();
                self.y.ty().varying().without(own)
            }
            _ => Axes::default(),
        }
    }
}

/// A way to hold cotangents and to pull them back.
pub trait Cotangents<'b> {
    /// What one use of a node contributes.
    type Part;

    /// Adds up the parts of a node's cotangent; `None` if nothing is left.
    fn join(&mut self, node: Value<'b>, parts: Vec<Self::Part>) -> Option<Self::Part>;

    /// What the node's cotangent contributes to an operand's; `None` if nothing.
    fn pull(&mut self, edge: &Edge<'_, 'b>, cotangent: &Self::Part) -> Option<Self::Part>;
}

impl<'b> Tape<'b> {
    pub fn new(y: Value<'b>, x: Value<'b>) -> Self {
        let y = y.concrete();
        let mut tape = Self {
            y,
            x,
            varies: vec![true],
        };
        x.builder().inspect(|graph| {
            let detached = graph.detached();
            for id in (x.id().0..y.id().0.min(graph.nodes.len() as u32 - 1)).map(|id| id + 1) {
                let (id, node) = (NodeId(id), &graph.nodes[id as usize]);
                let passes = node.ty.dtype.is_float() && !detached.contains(&id);
                let varies = passes && node.args.iter().any(|&arg| tape.varies(arg));
                tape.varies.push(varies);
            }
        });
        tape
    }

    /// Whether the node varies with `x`. One that is newer than `y` is taken to.
    pub fn varies(&self, id: NodeId) -> bool {
        let offset = id.index().checked_sub(self.x.id().index());
        offset.is_some_and(|offset| self.varies.get(offset).copied().unwrap_or(true))
    }

    /// The cotangent of `x`, given that of `y`.
    pub fn unwind<C: Cotangents<'b>>(&self, cotangents: &mut C, seed: C::Part) -> Option<C::Part> {
        let builder = self.x.builder();
        let mut pending = BTreeMap::from([(self.y.id(), vec![seed])]);
        while let Some((id, parts)) = pending.pop_last().filter(|(id, _)| self.varies(*id)) {
            let y = Value::new(builder, id);
            if y == self.x {
                return cotangents.join(y, parts);
            }
            let (op, args) = y.definition()?;
            // A fault in a slope is shown at the op that has that slope.
            let outer = builder.at(Origin {
                within: Some("grad"),
                ..builder.inspect(|graph| graph[id].origin)
            });
            if let Some(cotangent) = cotangents.join(y, parts) {
                for index in (0..args.len()).filter(|&index| self.varies(args[index].id())) {
                    let (op, args) = (&op, &args[..]);
                    if let Some(part) = cotangents.pull(&Edge { op, args, y, index }, &cotangent) {
                        pending.entry(args[index].id()).or_default().push(part);
                    }
                }
            }
            builder.at(outer);
        }
        None
    }

    /// The gradient in the type of `x`, from its cotangent.
    pub fn result(&self, cotangent: Option<Value<'b>>) -> Value<'b> {
        let ty = self.x.ty();
        let zero = || self.x.builder().constant(0.into(), ty.dtype);
        let gradient = cotangent.unwrap_or_else(zero);
        gradient.cast(ty.dtype).broadcast_to(&ty.shape)
    }
}
