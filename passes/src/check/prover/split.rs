//! Splitting into cases until each is proved, to recover the correlation between the operands of
//! elementwise ops.

use super::Prover;
use super::case::{Assumption, Case, Cone, Replay, narrow};
use super::sets::{Floats, Reals};
use actlow_ir::{DType, Interval, NodeId, Op};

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

impl Prover<'_> {
    const MOST_CASES: usize = 400;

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
                _ => None,
            });
        ranges.collect()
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
            if self.budget < replay.len() {
                self.exhausted_at.get_or_insert(root);
                return Err(case);
            }
            if failures == Self::MOST_CASES {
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
            _ => (id, assumption),
        };
        case.iter().map(at_end).collect()
    })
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
