//! Picks one term from each e-class: fewest faults, then least error, then lowest cost.

use super::Search;
use super::samples::{COUNT, Samples};
use super::term::{Term, Terms};
use crate::stabilise::estimate::{self, NEGLIGIBLE, is_known};
use crate::stabilise::{Caution, Law};
use actlow_ir::{DType, Fold, Func, Op, Target};
use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// What the result is for.
#[derive(Clone, Copy)]
pub struct Goal<'t> {
    pub target: &'t Target,
    /// The most precise type that the result reaches. Error below its rounding is free.
    pub precision: DType,
    pub caution: Caution,
    /// The caller's rules, tried beside the built-in ones.
    pub own: &'t super::OwnRules,
}

/// One term of the chosen spelling. Its operands are positions of earlier steps.
#[derive(Clone, Debug)]
pub struct Step {
    pub term: Term,
    /// The rule that brought it in.
    pub rule: Option<Law>,
    /// The term of the region that it stands for, or helps to.
    pub source: usize,
}

/// A term with its operands chosen. Choices point only to older ones, so they hold no cycle.
struct Choice {
    /// The id that the term was added under.
    term: Id,
    args: Vec<Rc<Choice>>,
    /// What f32 arithmetic would give.
    computed: Samples,
    /// The bits lost at each point.
    losses: Vec<f32>,
    faults: usize,
    /// Whether an op in it may fault by the ranges, whatever the samples say.
    is_doubtful: bool,
    /// The cost of each distinct term below and including this one, sorted by term.
    costs: Vec<(Id, u32)>,
}

impl Choice {
    fn cost(&self) -> u32 {
        self.costs.iter().map(|&(_, cost)| cost).sum()
    }
}

/// A cycle in the e-graph hides some candidates from the first pass.
const PASSES: usize = 2;

/// Error bounds are loose, so a candidate must lose this many bits more than the best to count as worse.
const MARGIN: f32 = 1.5;

/// The best spelling of `root`, operands first.
pub fn best(search: &Search, root: Id, goal: Goal<'_>) -> Vec<Step> {
    let terms = search.terms.borrow();
    let mut members = FxHashMap::<Id, Vec<Id>>::default();
    for id in (0..terms.nodes().len()).map(Id::from) {
        members.entry(terms.find(id)).or_default().push(id);
    }
    let mut extractor = Extractor {
        terms: &terms,
        goal,
        members,
        tried: FxHashMap::default(),
        chosen: FxHashMap::default(),
    };
    for _ in 0..PASSES {
        extractor.choose(terms.find(root), &mut FxHashSet::default());
    }
    let mut steps = Vec::new();
    flatten(
        search,
        &extractor.chosen[&terms.find(root)],
        &mut steps,
        &mut FxHashMap::default(),
    );
    steps
}

/// Appends the steps of `choice` that are not `done`, and gives the position of its own.
fn flatten(
    search: &Search,
    choice: &Rc<Choice>,
    steps: &mut Vec<Step>,
    done: &mut FxHashMap<*const Choice, Id>,
) -> Id {
    if let Some(&position) = done.get(&Rc::as_ptr(choice)) {
        return position;
    }
    let op = search.terms.borrow().id_to_node(choice.term).op.clone();
    let term = Term::new(
        op,
        choice
            .args
            .iter()
            .map(|arg| flatten(search, arg, steps, done)),
    );
    let lineage = search.lineage.borrow()[usize::from(choice.term)];
    steps.push(Step {
        term,
        rule: lineage.rule,
        source: lineage.source,
    });
    *done
        .entry(Rc::as_ptr(choice))
        .or_insert(Id::from(steps.len() - 1))
}

/// The best of the candidates for one class; the first, among equals.
fn fittest(candidates: &[Rc<Choice>]) -> Option<&Rc<Choice>> {
    let least_loss = |index: usize| {
        let losses = candidates.iter().map(|choice| choice.losses[index]);
        losses.fold(f32::MAX, f32::min)
    };
    let least: Vec<_> = (0..COUNT).map(least_loss).collect();
    let excess = |choice: &Choice| -> f32 {
        let losses = choice.losses.iter().zip(&least);
        losses
            .map(|(loss, least)| (loss - least - MARGIN).max(0.0))
            .sum()
    };
    candidates.iter().min_by_key(|choice| {
        let error = (excess(choice) / 4.0) as u32;
        (choice.faults, choice.is_doubtful, error, choice.cost())
    })
}

struct Extractor<'a> {
    terms: &'a Terms,
    goal: Goal<'a>,
    /// The terms of each class, oldest first, so that the user's spelling wins a tie.
    members: FxHashMap<Id, Vec<Id>>,
    tried: FxHashMap<Id, Rc<Choice>>,
    chosen: FxHashMap<Id, Rc<Choice>>,
}

impl Extractor<'_> {
    fn choose(&mut self, class: Id, seen: &mut FxHashSet<Id>) {
        if !seen.insert(class) {
            return;
        }
        let mut candidates = Vec::new();
        for term in self.members[&class].clone() {
            for &arg in &self.terms.id_to_node(term).args {
                self.choose(self.terms.find(arg), seen);
            }
            candidates.extend(self.candidate(class, term));
            // An operand of a later term may lead back here, and can then use this one.
            if let Some(first) = candidates.first() {
                self.chosen.entry(class).or_insert_with(|| first.clone());
            }
        }
        if let Some(best) = fittest(&candidates) {
            self.chosen.insert(class, best.clone());
        }
    }

    /// The term `id` on the operands chosen so far; `None` if it lacks one, or leads back to `class`.
    fn candidate(&mut self, class: Id, id: Id) -> Option<Rc<Choice>> {
        let term = self.terms.id_to_node(id);
        let mut args: Vec<_> = term
            .args
            .iter()
            .map(|&arg| self.chosen.get(&self.terms.find(arg)).cloned())
            .collect::<Option<_>>()?;
        if let Some(extreme) = self.extreme_of_minuend(term) {
            args[1] = self.candidate(self.terms.find(extreme), extreme)?;
        }
        let unchanged = |old: &&Rc<Choice>| {
            old.args
                .iter()
                .zip(&args)
                .all(|(old, new)| Rc::ptr_eq(old, new))
        };
        if let Some(old) = self.tried.get(&id).filter(unchanged) {
            return Some(old.clone());
        }
        let mut costs: Vec<_> = args
            .iter()
            .flat_map(|arg| arg.costs.iter().copied())
            .collect();
        if costs
            .iter()
            .any(|&(below, _)| self.terms.find(below) == class)
        {
            return None;
        }
        let operands: Vec<_> = args.iter().map(|arg| &arg.computed).collect();
        let round = match self.goal.caution {
            Caution::Measured => estimate::round_to_f32,
            Caution::Thorough => estimate::round_warily,
        };
        let computed = self
            .terms
            .analysis
            .points
            .evaluate(&term.op, &operands, round);
        costs.push((id, self.cost(class, term, &computed)));
        costs.sort_unstable();
        costs.dedup_by_key(|&mut (term, _)| term);
        let (losses, faults) = self.judge(class, &computed);
        let is_doubtful = self.is_doubtful(class, term) || args.iter().any(|arg| arg.is_doubtful);
        let choice = Rc::new(Choice {
            term: id,
            args,
            computed,
            losses,
            faults,
            is_doubtful,
            costs,
        });
        self.tried.insert(id, choice.clone());
        Some(choice)
    }

    /// The checker may know no more than the ranges do, as when one activation feeds another.
    fn is_doubtful(&self, class: Id, term: &Term) -> bool {
        let operand = || self.terms[term.args[0]].data.range;
        let facts = &self.terms[class].data;
        self.goal.caution == Caution::Thorough
            && match term.op {
                Op::Map(func @ (Func::Exp | Func::Exp2 | Func::Expm1)) => {
                    operand().map(func).magnitude() > DType::F32.largest()
                }
                Op::Map(Func::Log1p) => operand().lo <= -1.0,
                // Its normal form has taken an exponential out, which may underflow here.
                Op::Map(Func::Log) => {
                    operand().lo < DType::F32.min_normal()
                        && facts.form.as_ref().is_some_and(|form| form.len() > 1)
                }
                _ => false,
            }
    }

    /// In `x - m`, the term that spells `m` as `max(x)` or `min(x)`. No other spelling of `m` rounds
    /// as `x` does, so with any other the difference could have the wrong sign.
    fn extreme_of_minuend(&self, term: &Term) -> Option<Id> {
        let (Op::Map(Func::Sub), &[x, m]) = (&term.op, &term.args[..]) else {
            return None;
        };
        self.members[&self.terms.find(m)]
            .iter()
            .copied()
            .find(|&member| {
                let Term { op, args } = self.terms.id_to_node(member);
                matches!(op, Op::Reduce(Fold::Max | Fold::Min, _))
                    && self.terms.find(args[0]) == self.terms.find(x)
            })
    }

    /// The bits lost at each point, and the number of points with no finite result.
    fn judge(&self, class: Id, computed: &Samples) -> (Vec<f32>, usize) {
        // The bar is 8 units of f32, and half a unit of a narrower type is left for its rounding.
        let free = (4.0 * DType::F32.epsilon()).max(self.goal.precision.epsilon() / 64.0);
        let mut faults = 0;
        let loss = |(truth, computed): (actlow_ir::Ball, actlow_ir::Ball)| {
            if !is_known(truth) || truth.value.abs() > DType::F32.largest() {
                return 0.0;
            }
            faults += usize::from(!computed.value.is_finite());
            let error = computed.error + (computed.value - truth.value).abs();
            let error = if truth.value.abs() < NEGLIGIBLE {
                error / NEGLIGIBLE * free
            } else {
                error / truth.value.abs()
            };
            if error <= free {
                0.0
            } else {
                libm::log2f((error.min(16.0) / free) as f32)
            }
        };
        let losses = self.terms[class]
            .data
            .truth
            .iter()
            .zip(computed.iter())
            .map(loss)
            .collect();
        (losses, faults)
    }

    /// In sixteenths of an addition on every element.
    fn cost(&self, class: Id, term: &Term, computed: &Samples) -> u32 {
        const EXPANDED: u32 = 16;
        const REDUCTION: u32 = 8;
        const REPAIR: u32 = 2;
        let overflows = computed
            .iter()
            .any(|ball| ball.value.abs() > DType::F32.largest());
        let own = match term.op {
            // A sign is a free modifier on the next instruction.
            Op::Map(Func::Neg | Func::Abs) => return 1,
            Op::Map(Func::Div)
                if self
                    .terms
                    .id_to_node(self.terms[term.args[1]].data.eldest)
                    .ratio()
                    .is_some() =>
            {
                1
            }
            Op::Map(Func::Exp) => 5,
            Op::Map(Func::Tanh | Func::Log | Func::Pow) => EXPANDED,
            Op::Map(func) => self
                .goal
                .target
                .builtin(func)
                .map_or(EXPANDED, |builtin| builtin.cost),
            Op::Reduce(..) | Op::Scan { .. } | Op::Recurrence(_) => {
                // A sum that overflows takes another pass to rescale.
                return 16 * REDUCTION * (1 + 2 * u32::from(overflows));
            }
            _ => return 0,
        };
        let varying = self.terms[class].data.varying;
        let mut extents = self.terms.analysis.setting.extents.iter();
        let per_element =
            !varying.is_empty() && extents.all(|extent| varying.contains(extent.axis));
        (own + REPAIR * u32::from(overflows)) * if per_element { 16 } else { 2 }
    }
}
