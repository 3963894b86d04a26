//! The prover: one pass over the graph that bounds every value, and looks closer where in doubt.
//!
//! - [`sets`] and [`rules`] bound one op at a time under the target's error bounds.
//! - [`regroup`] covers every regrouping of a tree of `+ - * /`.
//! - [`relations`] remember how a value depends on earlier ones, across reductions too.
//! - [`attained`] finds values that every row takes somewhere.
//! - [`split`] takes cases where an op seems to fault only because correlation was forgotten.
//!
//! `docs/proofs.md` lists what it assumes.

mod affine;
mod attained;
mod case;
mod effect;
mod elementwise;
mod fold;
mod formula;
mod indexed;
mod non_finite;
mod power;
mod regroup;
mod relations;
mod round;
mod rules;
mod select;
mod sets;
mod split;
mod strategies;
mod structure;
mod sum;
#[cfg(test)]
mod tests;
mod tree;

use super::{Doubt, Kind, Proof};
use actlow_ir::{Dim, Fold, Graph, Interval, Node, NodeId, Number, Op, Target, philox};
use effect::{Effect, Error};
use power::Power;
use relations::{Alignment, Anchor, Form, Known, Relations};
use rules::Rules;
use sets::{Floats, Reals};
use split::Goal;
use structure::{Role, Structure, split_constant};
use tree::InTree;

/// What is known of one node.
#[derive(Clone, Debug, Default)]
struct State {
    /// Its value as anything outside its tree reads it.
    value: Known,
    tree: Option<Box<InTree>>,
    /// How the op itself may fault, and whether only by being regrouped.
    fault: Option<(Kind, bool)>,
}

impl State {
    fn new(value: impl Into<Known>, fault: Option<Kind>) -> Self {
        Self {
            value: value.into(),
            tree: None,
            fault: fault.map(|kind| (kind, false)),
        }
    }

    /// What every use of the node agrees on. Within a tree, that is only its real value.
    fn subject(&self) -> &Known {
        self.tree.as_ref().map_or(&self.value, |tree| &tree.real)
    }
}

impl From<Effect> for State {
    fn from(effect: Effect) -> Self {
        Self::new(effect.floats, effect.fault)
    }
}

pub(super) struct Prover<'a> {
    graph: &'a Graph,
    rules: Rules<'a>,
    structure: Structure,
    states: Vec<State>,
    /// How many more times a node may be evaluated in order to take cases.
    budget: usize,
    exhausted_at: Option<NodeId>,
}

impl<'a> Prover<'a> {
    const BUDGET: usize = 60_000;
    const BUDGET_PER_NODE: usize = 40;

    /// Readies a proof of `graph`, which uses only what `target` has.
    pub fn new(graph: &'a Graph, target: &'a Target) -> Self {
        Self {
            graph,
            rules: Rules { target },
            structure: Structure::of(graph, target),
            states: vec![State::default(); graph.nodes().len()],
            budget: Self::BUDGET + Self::BUDGET_PER_NODE * graph.nodes().len(),
            exhausted_at: None,
        }
    }

    /// Whether all is proved. It stops at the first doubt.
    pub fn proves(mut self) -> bool {
        self.graph.live().all(|(id, _)| !self.visit(id))
    }

    pub fn prove(&mut self) -> Proof {
        let mut blamed = vec![false; self.states.len()];
        let mut ranges = vec![None; self.states.len()];
        for (id, node) in self.graph.live() {
            blamed[id.index()] = self.visit(id);
            // Even an op that only moves a subnormal may flush it.
            let mut floats = self.value(id).floats;
            floats.finite = self.rules.flushed(node.ty.dtype, floats.finite);
            ranges[id.index()] = floats.hull();
        }
        // Where infinities are defined, the blame for a spoiled value goes back to its causes.
        let mut doubts = Vec::new();
        for (id, node) in self.graph.live().rev() {
            if !blamed[id.index()] {
                continue;
            }
            let is_tainted = |arg: &NodeId| self.value(*arg).floats.is_tainted();
            // Harm is never left without a doubt, even if no rule has owned up to it.
            let unexplained = (!node.args.iter().any(is_tainted)).then_some((Kind::Invalid, false));
            if let Some((kind, regrouped)) = self.states[id.index()].fault.or(unexplained) {
                doubts.push(Doubt {
                    node: id,
                    kind,
                    regrouped,
                });
            }
            for &arg in &node.args {
                blamed[arg.index()] |= is_tainted(&arg);
            }
        }
        doubts.reverse();
        Proof {
            doubts,
            ranges,
            exhausted_at: self.exhausted_at,
        }
    }

    /// Bounds a node, and says whether a fault at it or before it does harm here.
    fn visit(&mut self, id: NodeId) -> bool {
        self.states[id.index()] = match self.graph[id].op {
            _ if self.graph.picks_one(&self.graph[id]) => self.picked(&self.graph[id]),
            Op::Reduce(..) | Op::Scan { .. } | Op::Recurrence(_) => self.fold(id),
            _ => self.step(id),
        };
        self.finish(id);
        if self.states[id.index()].fault.is_some() {
            self.look_closer(id, Goal::NoFault);
        }
        if self.is_vacuous(id) {
            let anything =
                Floats::admitting(self.graph[id].ty.dtype, Interval::symmetric(f64::MAX));
            self.states[id.index()] = State::new(anything, Some(Kind::Invalid));
        }
        self.structure.roles[id.index()].cleared = self.states[id.index()].fault.is_none();
        if !self.rules.target.defines_non_finite || self.role(id).in_tree {
            return self.states[id.index()].fault.is_some();
        }
        let is_wrong = |id: NodeId| self.value(id).floats.wrong;
        let is_first_wrong = is_wrong(id) && !self.graph[id].args.iter().copied().any(is_wrong);
        if is_first_wrong && self.states[id.index()].fault.is_none() {
            self.look_closer(id, Goal::NotWrong);
        }
        let Role {
            is_sink, is_moved, ..
        } = self.role(id);
        if (is_sink || is_moved) && self.value(id).floats.is_tainted() {
            self.look_closer(id, Goal::Untainted);
        }
        let floats = self.value(id).floats;
        is_sink && floats.is_tainted() || is_moved && floats.wrong
    }

    /// Whether an op that does not fault is left with no value for operands that have some. Only a
    /// mistaken rule could say so, and all that follows would then be proved.
    fn is_vacuous(&self, id: NodeId) -> bool {
        let has_values = |id: &NodeId| self.value(*id).floats.hull().is_some();
        self.value(id).floats == Floats::default()
            && self.states[id.index()].fault.is_none()
            && self.graph[id].args.iter().all(has_values)
    }

    /// The state of any node but a fold, from those of its operands.
    fn step(&self, id: NodeId) -> State {
        let node = &self.graph[id];
        let dtype = node.ty.dtype;
        match &node.op {
            Op::Input(index) => {
                let admitted = self.graph.inputs()[*index].admitted();
                State::new(Floats::admitting(dtype, admitted), None)
            }
            Op::Const(number) => self.constant(node, number),
            Op::Size(dim) => {
                let size = self.size(dim);
                let effect = self.rules.round(dtype, size.finite());
                let relative = dtype.epsilon();
                let error = Error {
                    relative,
                    ..Error::default()
                };
                State::new(size.inexact(error, effect.floats), effect.fault)
            }
            Op::Iota(axis) => {
                let last = self.graph.size_range(&node.ty.shape[*axis]).hi - 1.0;
                let positions = Reals::ZERO.union(Interval::new(1.0, last).into());
                self.rules.round(dtype, positions).into()
            }
            Op::Uniform => State::new(Floats::admitting(dtype, philox::range(dtype)), None),
            Op::Map(func) if self.role(id).in_tree => self.in_tree(id, *func),
            Op::Map(func) => self.map(node, *func),
            Op::Cast => self.cast(node),
            op if op.is_indexed() => self.indexed(node),
            _ => State::new(self.moved(node), None),
        }
    }

    /// Completes a node's new state, so that later nodes may use it.
    fn finish(&mut self, id: NodeId) {
        let node = &self.graph[id];
        // A sum is also an anchor for its own terms, and a scan for its sibling.
        let is_shared =
            self.role(id).uses > 1 || matches!(node.op, Op::Reduce(Fold::Sum, _) | Op::Scan { .. });
        let floats = self.surviving(self.value(id).floats);
        let state = &mut self.states[id.index()];
        state.value.floats = floats;
        let span = state.subject().finite().span();
        let varies = span.lo < span.hi && !matches!(node.op, Op::Size(_));
        if is_shared && varies && node.ty.dtype.is_float() {
            let known = state
                .tree
                .as_mut()
                .map_or(&mut state.value, |tree| &mut tree.real);
            known.anchor(id, Alignment::identity(node.ty.varying()));
        }
        if let Some(tree) = &state.tree {
            state.value = tree.computed(self.rules, node.ty.dtype);
        }
    }

    fn constant(&self, node: &Node, number: &Number) -> State {
        let (dtype, value) = (node.ty.dtype, node.constant().unwrap_or(f64::NAN));
        if value.is_finite() || matches!(number, Number::Infinity | Number::NegInfinity) {
            State::new(Floats::admitting(dtype, Interval::point(value)), None)
        } else {
            self.rules
                .round(dtype, Interval::point(number.to_f64()).into())
                .into()
        }
    }

    /// The real values of a size, related to the sizes that the graph computes with.
    fn size(&self, dim: &Dim) -> Known {
        let range = self.graph.size_range(dim).clamp(Interval::NON_NEGATIVE);
        let mut size =
            Known::from(Reals::from(range).resize(|it| it.clamp(Interval::new(1.0, f64::MAX))));
        let (named, constant) = split_constant(dim);
        let base = self.graph.size_range(&named);
        if let Some(&node) = self.structure.sizes.get(&named).filter(|_| base.lo > 0.0) {
            let ratio = Interval::point(1.0) + Interval::point(constant as f64) / base;
            let anchor = Anchor {
                is_size: true,
                ..Anchor::new(node, Alignment::default(), base.into())
            };
            let ratio = ratio.clamp(Interval::NON_NEGATIVE);
            size.power = Relations(vec![(anchor, Power::IDENTITY.scaled(ratio))]);
        }
        size
    }

    /// The value of a layout op.
    fn moved(&self, node: &Node) -> Known {
        let first = self.operand(node.args[0]);
        match &node.op {
            Op::Broadcast => first,
            Op::Transpose(perm) => first.moved(|axis| perm.iter().position(|&from| from == axis)),
            Op::Slice { axis: cut, .. } => first.moved(|axis| (axis != *cut).then_some(axis)),
            Op::Reshape => {
                let shapes = [&self.graph[node.args[0]].ty, &node.ty];
                let kept = super::axes::kept_by_reshape(shapes[0], shapes[1]);
                first.moved(|axis| kept.iter().find(|pair| pair.0 == axis).map(|pair| pair.1))
            }
            Op::Concat(_) => {
                let parts = node.args.iter().map(|&arg| self.operand(arg).floats);
                parts.fold(Floats::default(), Floats::union).into()
            }
            op => unreachable!("the prover has no rule for `{}`", op.name()),
        }
    }

    /// A value as a layout op passes it on, without the faults that have been blamed already.
    fn operand(&self, id: NodeId) -> Known {
        let value = self.value(id).clone();
        let floats = value.floats;
        if self.role(id).is_sink || floats.wrong {
            value.with_floats(floats.untainted())
        } else {
            value
        }
    }

    fn value(&self, id: NodeId) -> &Known {
        &self.states[id.index()].value
    }

    fn role(&self, id: NodeId) -> Role {
        self.structure.roles[id.index()]
    }
}
