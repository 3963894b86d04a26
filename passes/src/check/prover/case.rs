//! Evaluating the elementwise ops that lead to a node anew, under assumptions about one position.

use super::affine::Affine;
use super::effect::Error;
use super::relations::Form;
use super::sets::{Floats, Reals};
use super::structure::is_elementwise;
use super::{Prover, State};
use actlow_ir::{Fold, Interval, NodeId};
use std::collections::{BTreeMap, BTreeSet};

/// What one case supposes of a node.
#[derive(Clone, Copy)]
pub enum Assumption {
    /// It has one of these values. No fault may have touched the node.
    Among(Floats),
    /// It is equal to this node, which it picks.
    Picks(NodeId),
    /// It is at least this earlier node, for `Max`, or at most.
    Beyond(NodeId, Fold),
}

pub type Case = Vec<(NodeId, Assumption)>;

/// The elementwise ops that lead to a node. They all work on the same position.
pub struct Cone {
    pub root: NodeId,
    /// The ops and their operands, with how often each is used here.
    pub uses: BTreeMap<NodeId, u32>,
    /// The first op. Nodes before it are only operands.
    first: NodeId,
}

/// The nodes to evaluate anew in each case, with what is known of them in all cases.
pub type Replay = Vec<(NodeId, State)>;

impl Prover<'_> {
    const MOST_OPS: usize = 128;

    pub(super) fn cone(&self, root: NodeId) -> Cone {
        let mut cone = Cone {
            root,
            uses: [(root, 0)].into(),
            first: root,
        };
        let mut next = Some(root);
        for _ in 0..Self::MOST_OPS {
            let Some(id) = next else { break };
            cone.first = id;
            let operands = self.operands_in(&cone, id);
            for (index, arg) in operands.iter().enumerate() {
                *cone.uses.entry(*arg).or_default() += u32::from(!operands[..index].contains(arg));
            }
            next = cone.uses.range(..id).next_back().map(|(&id, _)| id);
        }
        cone
    }

    pub(super) fn operands_in(&self, cone: &Cone, id: NodeId) -> &[NodeId] {
        let node = &self.graph[id];
        if id >= cone.first && is_elementwise(node) {
            &node.args
        } else {
            &[]
        }
    }

    pub(super) fn replay(&self, cone: &Cone, case: &[(NodeId, Assumption)]) -> Replay {
        let mut affected: BTreeSet<_> = case.iter().map(|&(id, _)| id).collect();
        for &id in cone.uses.keys() {
            if self
                .operands_in(cone, id)
                .iter()
                .any(|arg| affected.contains(arg))
            {
                affected.insert(id);
            }
        }
        let with_state = |id: NodeId| (id, self.states[id.index()].clone());
        affected.into_iter().map(with_state).collect()
    }

    pub(super) fn restore(&mut self, replay: Replay) {
        for (id, state) in replay {
            self.states[id.index()] = state;
        }
    }

    /// Evaluates the nodes of `replay` in one case.
    pub(super) fn suppose(&mut self, replay: &Replay, case: &[(NodeId, Assumption)]) {
        for (id, always) in replay {
            let assumption = case.iter().find(|(own, _)| own == id);
            let mut state = match assumption {
                Some((_, Assumption::Among(_))) => always.clone(),
                _ if !is_elementwise(&self.graph[*id]) => always.clone(),
                _ => self.step(*id),
            };
            state.value.floats = self.surviving(state.value.floats);
            narrow(&mut state, always.subject().floats);
            match assumption {
                Some(&(_, Assumption::Among(values))) => narrow(&mut state, values),
                Some(&(_, Assumption::Picks(operand))) => self.pick(&mut state, operand),
                Some(&(_, Assumption::Beyond(other, fold))) => self.exceed(&mut state, other, fold),
                None => {}
            }
            self.states[id.index()] = state;
            self.finish(*id);
        }
    }

    /// Makes a maximum or minimum equal to one of the values that it picks from.
    fn pick(&self, state: &mut State, operand: NodeId) {
        let mut picked = self.read(operand, self.rules.target.flushes).into_owned();
        if picked.floats.is_plain() && state.value.floats.is_plain() {
            picked.floats = picked.floats.meet(state.value.floats);
            picked.affine.supplement(&state.value.affine);
            picked.power.supplement(&state.value.power);
            state.value = picked;
        }
    }

    /// Puts a value on one side of `other`, as an op that compares the two sees them.
    fn exceed(&self, state: &mut State, other: NodeId, fold: Fold) {
        let (flushes, dtype) = (self.rules.target.flushes, self.graph[other].ty.dtype);
        let (value, other) = (&mut state.value, self.read(other, flushes));
        if !other.floats.is_plain() || value.floats.is_tainted() || state.tree.is_some() {
            return;
        }
        let beyond = other.floats.beyond(fold);
        let flushed = Error {
            underflow: if flushes { dtype.min_normal() } else { 0.0 },
            ..Error::default()
        };
        let mut allowed = beyond;
        if flushes && beyond.finite.zero {
            let subnormals = Interval::symmetric(flushed.underflow);
            allowed.finite = beyond.finite.union(subnormals.into());
        }
        value.floats = value.floats.meet(allowed);
        if value.floats.is_plain() {
            let shifted =
                |at, form: Affine| Some((at, form.extreme(fold).inexact(flushed, Reals::ZERO)));
            value.affine.supplement(&other.affine.map(shifted));
        }
    }
}

pub fn narrow(state: &mut State, values: Floats) {
    let known = state
        .tree
        .as_mut()
        .map_or(&mut state.value, |tree| &mut tree.real);
    known.floats = known.floats.meet(values);
}
