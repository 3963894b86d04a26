//! Values that every row takes somewhere.
//!
//! A row has *landmarks*: its first position, and the one at which a maximum or minimum along it is
//! attained. So `exp(x - max(x))` is about 1 somewhere, and a causal mask leaves an element open.

use super::Prover;
use super::case::{Assumption, Case};
use super::sets::{Floats, Reals};
use super::structure::is_elementwise;
use crate::check::axes::kept_by_reshape;
use actlow_ir::{Axes, Fold, NodeId, Op};

/// The largest or the smallest element of a tensor along some axes.
#[derive(Clone, Copy)]
pub struct Extreme {
    pub fold: Fold,
    pub of: NodeId,
    axes: Axes,
}

impl Prover<'_> {
    /// The most operands of one cone that are looked into, and the most layout ops in a row.
    const MOST_LEAVES: usize = 3;
    const REACH: u32 = 3;

    /// Sets, each of which holds an element of every row of `id` along `axes`, unless that is empty.
    pub(super) fn attained(&mut self, id: NodeId, axes: Axes) -> Vec<Floats> {
        self.attained_within(id, axes, Self::REACH)
    }

    fn attained_within(&mut self, id: NodeId, axes: Axes, reach: u32) -> Vec<Floats> {
        if !self.role(id).has_landmarks || axes.is_empty() {
            return Vec::new();
        }
        let cone = self.cone(id);
        let leaves = cone.uses.keys().rev().copied();
        let is_marked =
            |&leaf: &NodeId| self.role(leaf).has_landmarks && !is_elementwise(&self.graph[leaf]);
        let leaves: Vec<_> = leaves.filter(is_marked).take(Self::MOST_LEAVES).collect();
        let mut found = Vec::new();
        for leaf in leaves {
            let mut cases = Vec::from_iter(self.at_peak(leaf, id, axes));
            let values = self.attained_by_leaf(leaf, axes, reach).into_iter();
            cases.extend(values.map(|values| vec![(leaf, Assumption::Among(values))]));
            for case in cases {
                let replay = self.replay(&cone, &case);
                self.suppose(&replay, &case);
                found.push(self.read(id, self.rules.target.flushes).floats.untainted());
                self.restore(replay);
            }
        }
        found.retain(|values| values.hull().is_some());
        found
    }

    /// The same for a count of positions, or for a layout op.
    fn attained_by_leaf(&mut self, leaf: NodeId, axes: Axes, reach: u32) -> Vec<Floats> {
        let node = &self.graph[leaf];
        let operand = || &self.graph[node.args[0]].ty;
        let pairs = match &node.op {
            _ if self.value(leaf).floats.is_tainted() => return Vec::new(),
            Op::Iota(axis) if axes.contains(*axis) => return vec![Reals::ZERO.into()],
            _ if reach == 0 => return Vec::new(),
            Op::Transpose(perm) => perm.iter().copied().zip(0..).collect(),
            Op::Reshape => kept_by_reshape(operand(), &node.ty),
            Op::Broadcast => operand()
                .varying()
                .iter()
                .map(|axis| (axis, axis))
                .collect(),
            _ => return Vec::new(),
        };
        let before = pairs.iter().filter(|pair| axes.contains(pair.1));
        self.attained_within(node.args[0], before.map(|pair| pair.0).collect(), reach - 1)
    }

    /// The position at which `leaf` is attained, if it is an extreme within each row of `root`.
    fn at_peak(&self, leaf: NodeId, root: NodeId, axes: Axes) -> Option<Case> {
        let shape = &self.graph[root].ty.shape;
        let is_within = |extreme: &Extreme| {
            let own = &self.graph[extreme.of].ty.shape;
            let runs_along = |axis| axes.contains(axis) && own[axis] == shape[axis];
            own.len() == shape.len() && extreme.axes.iter().all(runs_along)
        };
        let Extreme { of, .. } = self.extremes(leaf).take_while(is_within).last()?;
        let mut case = vec![(leaf, Assumption::Picks(of))];
        let (all, peak) = (self.value(of).floats, self.value(leaf).floats);
        if all.infinite != peak.infinite && !all.is_tainted() && !peak.is_tainted() {
            let infinite = peak.infinite;
            case.push((of, Assumption::Among(Floats { infinite, ..all })));
        }
        Some(case)
    }

    /// What `id` is the extreme of, and what that is the extreme of in turn.
    pub(super) fn extremes(&self, mut id: NodeId) -> impl Iterator<Item = Extreme> {
        let repeats = |id: NodeId| match self.graph[id].op {
            Op::Reshape => self.graph[id].ty.rank() == 0,
            ref op => *op == Op::Broadcast,
        };
        while repeats(id) {
            id = self.graph[id].args[0];
        }
        let own = |id: NodeId| match self.graph[id].op {
            Op::Reduce(fold @ (Fold::Max | Fold::Min), axes) => Some(Extreme {
                fold,
                of: self.graph[id].args[0],
                axes,
            }),
            _ => None,
        };
        std::iter::successors(own(id), move |outer| {
            let inner = own(outer.of).filter(|inner| inner.fold == outer.fold)?;
            let axes = inner.axes.union(outer.axes);
            Some(Extreme { axes, ..inner })
        })
    }
}
