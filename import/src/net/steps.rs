//! Cuts a net into regions of core arithmetic, and the single ops between them.

use super::{Id, Net, Op};
use actlow_ir::{DType, Dim, Func};
use std::collections::BTreeMap;

/// Some nodes that are computed together, from the results of earlier steps.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// Its nodes, operands first.
    pub nodes: Vec<Id>,
    /// Those that later steps or the caller read.
    pub outputs: Vec<Id>,
    /// Whether it is connected arithmetic that [`Net::extract`] makes a graph of. If not, it is one node.
    pub is_region: bool,
}

impl Net {
    /// What the outputs and the unread nodes need, in an order that it can be computed in.
    ///
    /// A node's stage counts the regions that have ended before it. A region is connected within
    /// one stage, so no path leaves it and comes back, and a residual stream does not join layers.
    pub fn steps(&self) -> Vec<Step> {
        let live = self.live();
        let (mut inside, mut stage) = (vec![false; self.nodes.len()], vec![0; self.nodes.len()]);
        let mut leaders = Vec::from_iter(0..self.nodes.len());
        for &id in &live {
            inside[id.0] = self.belongs_in_region(id, &inside);
            let after = |arg: &Id| stage[arg.0] + usize::from(inside[arg.0] && !inside[id.0]);
            stage[id.0] = self[id].args.iter().map(after).max().unwrap_or(0);
            for arg in &self[id].args {
                if inside[id.0] && inside[arg.0] && stage[arg.0] == stage[id.0] {
                    let joined = leader(&mut leaders, arg.0);
                    leaders[joined] = id.0;
                }
            }
        }
        let leaders = Vec::from_iter((0..leaders.len()).map(|node| leader(&mut leaders, node)));
        let is_read = self.read_outside(&live, &leaders);
        let mut steps = BTreeMap::<_, Step>::new();
        for id in live {
            let step = steps
                .entry((stage[id.0], inside[id.0], leaders[id.0]))
                .or_default();
            step.is_region = inside[id.0];
            step.nodes.push(id);
            step.outputs.extend(is_read[id.0].then_some(id));
        }
        steps.into_values().collect()
    }

    /// Whether each node is an output, or is read by a `live` node that has another leader.
    fn read_outside(&self, live: &[Id], leaders: &[usize]) -> Vec<bool> {
        let mut is_read = vec![false; self.nodes.len()];
        for output in &self.outputs {
            is_read[output.id.0] = true;
        }
        for &id in live {
            for arg in &self[id].args {
                is_read[arg.0] |= leaders[arg.0] != leaders[id.0];
            }
        }
        is_read
    }

    /// The nodes that the outputs and the unread nodes need.
    pub(crate) fn live(&self) -> Vec<Id> {
        let mut needed =
            Vec::from_iter(self.nodes.iter().map(|node| matches!(node.op, Op::Unknown)));
        for output in &self.outputs {
            needed[output.id.0] = true;
        }
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if needed[index] {
                node.args.iter().for_each(|arg| needed[arg.0] = true);
            }
        }
        (0..needed.len())
            .filter(|&index| needed[index])
            .map(Id)
            .collect()
    }

    /// Arithmetic does, and so does a layout op on it that leaves the elements in their places.
    fn belongs_in_region(&self, id: Id, inside: &[bool]) -> bool {
        let node = &self[id];
        match node.op {
            Op::Reshape | Op::Broadcast => inside[node.args[0].0] && self.stays_in_place(id),
            // Narrowing an integer wraps it, which is defined, and so is not for the checker.
            Op::Cast if (self.dtype(node.args[0]), node.ty.dtype) == (DType::I64, DType::I32) => {
                false
            }
            _ => node.op.is_core() && !node.is_weight,
        }
    }

    /// Whether a reshape or a broadcast only adds, drops or widens axes of size 1.
    pub(crate) fn stays_in_place(&self, id: Id) -> bool {
        let (from, to) = (&self[self[id].args[0]].ty.shape, &self[id].ty.shape);
        let varies = |dim: &&Dim| !dim.is_one();
        match self[id].op {
            Op::Reshape => from.iter().filter(varies).eq(to.iter().filter(varies)),
            _ => from
                .iter()
                .zip(to)
                .all(|(from, to)| from.is_one() || from == to),
        }
    }

    /// Whether a step is an activation, a softmax or a norm, and not just sums, masks or casts.
    pub fn is_nonlinear(&self, step: &Step) -> bool {
        use Func::*;
        let bends = |&id: &Id| match self[id].op {
            Op::Map(Div) => self.splat(self[id].args[1]).is_none(),
            Op::Map(Select) => self[id].args[1..]
                .iter()
                .any(|&arm| self.splat(arm).is_none()),
            Op::Map(func) => !matches!(func, Add | Sub | Mul | Neg),
            Op::Reduce(..) | Op::Scan { .. } => true,
            _ => false,
        };
        step.is_region
            && step
                .nodes
                .iter()
                .filter(|&&id| self.dtype(id).is_float())
                .any(bends)
    }
}

/// The node that stands for the set that holds `node`.
fn leader(leaders: &mut [usize], mut node: usize) -> usize {
    while leaders[node] != node {
        leaders[node] = leaders[leaders[node]];
        node = leaders[node];
    }
    node
}
