//! Ways to cover everything with cases.

use super::Prover;
use super::case::{Assumption, Case, Cone};
use actlow_ir::{Fold, Func, Interval, NodeId, Op};
use std::collections::BTreeSet;

impl Prover<'_> {
    const MOST_CHOICES: usize = 32;
    const MOST_COMPARISONS: usize = 3;

    /// Lists of cases, each of which covers everything.
    pub(super) fn strategies(&self, cone: &Cone) -> Vec<Vec<Case>> {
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
        let mut strategies = Vec::from_iter(self.unmasked(cone).map(|case| vec![case]));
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
        strategies.extend(Some(self.orderings(cone)).filter(|cases| cases.len() > 1));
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
    pub(super) fn everything(&self, variables: impl IntoIterator<Item = NodeId>) -> Case {
        let any = |id: NodeId| {
            (
                id,
                Assumption::Among(self.states[id.index()].subject().floats),
            )
        };
        variables.into_iter().map(any).collect()
    }

    /// A case for each outcome of the comparisons between two values that vary.
    fn orderings(&self, cone: &Cone) -> Vec<Case> {
        let varies = |id: NodeId| self.value(id).floats.hull().is_some_and(|it| it.lo < it.hi);
        let comparisons = cone.uses.keys().rev().filter_map(|&id| {
            let (Op::Map(Func::Lt | Func::Le), &[a, b]) =
                (&self.graph[id].op, self.operands_in(cone, id))
            else {
                return None;
            };
            let is_open = a != b && [a, b, id].into_iter().all(varies);
            (is_open && !self.value(id).floats.is_tainted()).then_some((id, a, b))
        });
        let mut cases = vec![Case::new()];
        for (id, a, b) in comparisons.take(Self::MOST_COMPARISONS) {
            let outcomes = [true, false].map(|holds| {
                let fold = if holds == (a < b) {
                    Fold::Max
                } else {
                    Fold::Min
                };
                let truth = Interval::point(holds.into()).into();
                [
                    (id, Assumption::Among(truth)),
                    (a.max(b), Assumption::Beyond(a.min(b), fold)),
                ]
            });
            let both = |case: &Case| outcomes.map(|outcome| [&case[..], &outcome].concat());
            cases = cases.iter().flat_map(both).collect();
        }
        cases
    }

    /// A value that may be infinite has no relations. This case gives back the one between it and its
    /// row's extreme, once bisection has set the infinity apart.
    fn unmasked(&self, cone: &Cone) -> Option<Case> {
        cone.uses.keys().rev().find_map(|&leaf| {
            let extreme = self.extremes(leaf).find(|extreme| {
                let values = self.value(extreme.of).floats;
                cone.uses.contains_key(&extreme.of) && !values.is_tainted() && !values.is_plain()
            })?;
            let mut case = self.everything([extreme.of]);
            case.push((leaf, Assumption::Beyond(extreme.of, extreme.fold)));
            Some(case)
        })
    }
}
