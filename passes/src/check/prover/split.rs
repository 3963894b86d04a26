//! Taking cases, to recover the correlation between the operands of elementwise ops.

use super::sets::{Floats, Reals};
use super::structure::is_elementwise;
use super::{Prover, State};
use actlow_ir::{Axes, DType, Fold, Func, Interval, NodeId, Op};
use std::collections::{BTreeMap, BTreeSet};

/// What must hold of a node in every case.
#[derive(Clone, Copy)]
pub enum Goal {
    /// The op itself does not fault.
    NoFault,
    /// It may pass an overflow on, but does not turn it into a wrong value.
    NotWrong,
    /// No fault has touched its value.
    Untainted,
}

/// What one case supposes of a node.
#[derive(Clone, Copy)]
enum Assumption {
    /// It has one of these values.
    Among(Floats),
    /// It is equal to this node, which it picks.
    Picks(NodeId),
}

type Case = Vec<(NodeId, Assumption)>;

/// The elementwise ops that lead to a node. They all work on the same position.
struct Cone {
    root: NodeId,
    /// The ops and their operands, with how often each is used here.
    uses: BTreeMap<NodeId, u32>,
    /// The first op. Nodes before it are only operands.
    first: NodeId,
}

/// The nodes to evaluate anew in each case, with what is known of them in all cases.
type Replay = Vec<(NodeId, State)>;

impl Prover<'_> {
    const MOST_OPS: usize = 128;
    const MOST_CASES: usize = 400;
    const MOST_CHOICES: usize = 32;

    /// Tries to reach `goal` by cases, and keeps what they show if it does.
    pub(super) fn look_closer(&mut self, id: NodeId, goal: Goal) {
        let cone = self.cone(id);
        for cases in self.strategies(&cone) {
            if let Ok([subject, computed]) = self.cover(&cone, goal, cases) {
                if self.role(id).in_tree && !matches!(goal, Goal::NotWrong) {
                    self.structure.roles[id.index()].cleared = true;
                    self.states[id.index()] = self.step(id);
                }
                let state = &mut self.states[id.index()];
                state.fault = state.fault.filter(|_| matches!(goal, Goal::NotWrong));
                narrow(state, subject);
                if let Some(tree) = &mut state.tree {
                    tree.limit = tree.limit.meet(computed.finite);
                }
                return self.finish(id);
            }
        }
    }

    /// Values of inputs near which the op `id` may fault, as seeds for a search.
    pub fn suspects(&mut self, id: NodeId) -> Vec<(usize, Interval)> {
        let cone = self.cone(id);
        let input = |id: NodeId| match self.graph[id].op {
            Op::Input(index) => Some(index),
            _ => None,
        };
        let inputs = cone.uses.keys().copied().filter(|&id| input(id).is_some());
        let case = self.everything(inputs.take(3));
        self.budget = self.budget.max(Self::BUDGET / 16);
        let failed = self.cover(&cone, Goal::NoFault, vec![case]).err();
        let ranges = failed
            .into_iter()
            .flatten()
            .filter_map(|(id, assumption)| match assumption {
                Assumption::Among(values) => input(id).zip(values.hull()),
                Assumption::Picks(_) => None,
            });
        ranges.collect()
    }

    /// The values of `id` at the positions along `axes` where a maximum or minimum that it depends
    /// on is attained. Every row has such a position.
    pub(super) fn at_peak(&mut self, id: NodeId, axes: Axes) -> Reals {
        let cone = self.cone(id);
        let peak = cone.uses.keys().rev().find_map(|&leaf| {
            let node = match &self.graph[leaf] {
                scalar if scalar.op == Op::Reshape && scalar.ty.rank() == 0 => {
                    &self.graph[scalar.args[0]]
                }
                node => node,
            };
            let Op::Reduce(Fold::Max | Fold::Min, own) = node.op else {
                return None;
            };
            let operand = &self.graph[node.args[0]].ty;
            let aligned = operand.shape == self.graph[id].ty.shape && own.without(axes).is_empty();
            aligned.then_some((leaf, Assumption::Picks(node.args[0])))
        });
        let Some(peak) = peak.filter(|_| self.value(id).floats.infinite == [false; 2]) else {
            return Reals::ALL;
        };
        let replay = self.replay(&cone, &[peak]);
        self.suppose(&replay, &[peak]);
        let values = self.read(id, self.rules.target.flushes).finite();
        self.restore(replay);
        if values.is_empty() {
            Reals::ALL
        } else {
            values
        }
    }

    fn cone(&self, root: NodeId) -> Cone {
        let mut cone = Cone {
            root,
            uses: [(root, 0)].into(),
            first: root,
        };
        let mut next = Some(root);
        for _ in 0..Self::MOST_OPS {
            let Some(id) = next else { break };
            let node = &self.graph[id];
            if is_elementwise(node) {
                let operands: BTreeSet<_> = node.args.iter().copied().collect();
                operands
                    .into_iter()
                    .for_each(|arg| *cone.uses.entry(arg).or_default() += 1);
            }
            cone.first = id;
            next = cone.uses.range(..id).next_back().map(|(&id, _)| id);
        }
        cone
    }

    fn operands_in(&self, cone: &Cone, id: NodeId) -> &[NodeId] {
        let node = &self.graph[id];
        if id >= cone.first && is_elementwise(node) {
            &node.args
        } else {
            &[]
        }
    }

    /// Lists of cases, each of which covers everything.
    fn strategies(&self, cone: &Cone) -> Vec<Vec<Case>> {
        // Correlation starts at the earliest shared nodes, and a later one may sum it all up.
        let (mut earliest, mut later) = (Vec::new(), Vec::new());
        let mut correlated = BTreeSet::new();
        for &id in cone.uses.keys() {
            let follows = self
                .operands_in(cone, id)
                .iter()
                .any(|arg| correlated.contains(arg));
            if self.is_shared(cone, id) {
                if follows { &mut later } else { &mut earliest }.push(id);
            }
            if follows || self.is_shared(cone, id) {
                correlated.insert(id);
            }
        }
        let mut strategies = Vec::new();
        strategies.extend(Some(self.choices(cone, &correlated)).filter(|cases| cases.len() > 1));
        if !earliest.is_empty() {
            strategies.push(vec![self.everything(earliest.into_iter().rev().take(4))]);
        }
        strategies.extend(
            later
                .into_iter()
                .rev()
                .take(2)
                .map(|id| vec![self.everything([id])]),
        );
        strategies
    }

    /// Whether a node varies, and reaches the root along more than one path.
    fn is_shared(&self, cone: &Cone, id: NodeId) -> bool {
        let values = self.states[id.index()].subject().floats;
        cone.uses[&id] > 1 && !values.is_tainted() && values.hull().is_some_and(|it| it.lo < it.hi)
    }

    /// A case for each way in which the shared maxima and minima of `correlated` values may pick.
    fn choices(&self, cone: &Cone, correlated: &BTreeSet<NodeId>) -> Vec<Case> {
        let mut cases = vec![Case::new()];
        let mut picked_from = BTreeSet::<NodeId>::new();
        for &id in cone.uses.keys().rev() {
            let operands = self.operands_in(cone, id);
            let chooses = matches!(self.graph[id].op, Op::Map(Func::Max | Func::Min))
                && (self.is_shared(cone, id) || picked_from.contains(&id))
                && operands.iter().any(|arg| correlated.contains(arg));
            if chooses && cases.len() < Self::MOST_CHOICES {
                picked_from.extend(operands);
                let picking = |&arg: &NodeId| {
                    let pick = [(id, Assumption::Picks(arg))];
                    cases.iter().map(move |case| [&case[..], &pick].concat())
                };
                cases = operands.iter().flat_map(picking).collect();
            }
        }
        cases
    }

    /// The case that lets each of `variables` have any of its values.
    fn everything(&self, variables: impl IntoIterator<Item = NodeId>) -> Case {
        let any = |id: NodeId| {
            (
                id,
                Assumption::Among(self.states[id.index()].subject().floats),
            )
        };
        variables.into_iter().map(any).collect()
    }

    /// Bisects `cases` until each reaches `goal`. Gives the values of the root's subject and
    /// those computed for it, or else a case that fails.
    fn cover(&mut self, cone: &Cone, goal: Goal, cases: Vec<Case>) -> Result<[Floats; 2], Case> {
        let replay = self.replay(cone, &cases[0]);
        let outcome = self.bisect_all(&replay, cone.root, goal, cases);
        self.restore(replay);
        outcome
    }

    fn bisect_all(
        &mut self,
        replay: &Replay,
        root: NodeId,
        goal: Goal,
        mut cases: Vec<Case>,
    ) -> Result<[Floats; 2], Case> {
        let [mut subject, mut computed] = [Floats::default(); 2];
        let mut failures = 0_usize;
        while let Some(case) = cases.pop() {
            if failures == Self::MOST_CASES || self.budget < replay.len() {
                return Err(case);
            }
            if self.holds(replay, root, goal, &case) {
                let root = &self.states[root.index()];
                subject = subject.union(root.subject().floats);
                computed = computed.union(root.value.floats);
                continue;
            }
            // A real fault usually shows at a corner, long before bisection would narrow down on it.
            failures += 1;
            if failures.is_power_of_two() {
                let mut corners = corners(&case).into_iter();
                if let Some(corner) = corners.find(|corner| !self.holds(replay, root, goal, corner))
                {
                    return Err(corner);
                }
            }
            match self.bisect(&case) {
                Some(parts) => cases.extend(parts),
                None => return Err(case),
            }
        }
        Ok([subject, computed])
    }

    fn holds(&mut self, replay: &Replay, root: NodeId, goal: Goal, case: &Case) -> bool {
        self.budget = self.budget.saturating_sub(replay.len());
        self.suppose(replay, case);
        let root = &self.states[root.index()];
        match goal {
            Goal::NoFault => root.fault.is_none(),
            Goal::NotWrong => !root.value.floats.wrong,
            Goal::Untainted => !root.value.floats.is_tainted(),
        }
    }

    fn replay(&self, cone: &Cone, case: &[(NodeId, Assumption)]) -> Replay {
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

    fn restore(&mut self, replay: Replay) {
        for (id, state) in replay {
            self.states[id.index()] = state;
        }
    }

    /// Evaluates the nodes of `replay` in one case.
    fn suppose(&mut self, replay: &Replay, case: &[(NodeId, Assumption)]) {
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

    /// Splits the widest variable of a case, unless all are down to single values.
    fn bisect(&self, case: &Case) -> Option<Vec<Case>> {
        let splits = case
            .iter()
            .enumerate()
            .filter_map(|(index, &(id, assumption))| {
                let Assumption::Among(values) = assumption else {
                    return None;
                };
                let on_grid = !self.role(id).in_tree;
                let (width, parts) = halves(values, self.graph[id].ty.dtype, on_grid)?;
                Some((width, index, parts))
            });
        let (_, index, parts) = splits.max_by_key(|&(width, ..)| width)?;
        let with_part = |part| {
            let mut case = case.clone();
            case[index].1 = Assumption::Among(part);
            case
        };
        Some(parts.into_iter().map(with_part).collect())
    }
}

/// The cases in which every variable of `case` is at its lowest, and at its highest.
fn corners(case: &Case) -> [Case; 2] {
    [0, 1].map(|end| {
        let at_end = |&(id, assumption): &(NodeId, Assumption)| match assumption {
            Assumption::Among(values) => {
                let Interval { lo, hi } = values.finite.span();
                (
                    id,
                    Assumption::Among(values.meet(Interval::point([lo, hi][end]).into())),
                )
            }
            Assumption::Picks(_) => (id, assumption),
        };
        case.iter().map(at_end).collect()
    })
}

fn narrow(state: &mut State, values: Floats) {
    let known = state
        .tree
        .as_mut()
        .map_or(&mut state.value, |tree| &mut tree.real);
    known.floats = known.floats.meet(values);
}

/// The width of a set in ordered bits, and parts that cover it: its pieces, or the halves of its one
/// piece. `on_grid` is whether it holds only values of `dtype`.
fn halves(values: Floats, dtype: DType, on_grid: bool) -> Option<(u64, Vec<Floats>)> {
    let mut pieces: Vec<Floats> = values.finite.pieces().map(Floats::from).collect();
    if values.infinite != [false; 2] {
        pieces.push(Floats {
            finite: Reals::NONE,
            ..values
        });
    }
    if pieces.len() > 1 {
        return Some((u64::MAX, pieces));
    }
    let Interval { lo, hi } = values.finite.magnitudes();
    let start = lo.max(dtype.ulp(0.0)).min(hi);
    let middle = dtype.round(f64::from_bits(start.to_bits().midpoint(hi.to_bits())));
    let middle = if middle < hi { middle } else { start };
    let beyond = if on_grid {
        middle + dtype.ulp(middle)
    } else {
        middle
    };
    if !(lo <= middle && middle < hi && lo < beyond && middle.is_finite()) {
        return None;
    }
    let halves = [Interval::new(beyond.min(hi), hi), Interval::new(lo, middle)];
    let halves = halves.map(|half| values.finite.meet(Reals::with_magnitudes(half)).into());
    Some((hi.to_bits() - start.to_bits(), halves.into()))
}
