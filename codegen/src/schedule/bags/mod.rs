//! The schedule for bags: the segments of an axis, or the updates that a scatter sends to each slot.
//!
//! A small team takes each bag, for a vector of neighbouring columns. Its members go along the bag a
//! *step* at a time, and combine the steps in the tree of [`accumulate`], which depends only on the
//! bag's own length. Earlier launches may work out the full subtrees of long bags as [chunks], in
//! parallel, and that changes no bit.

mod chunks;
mod source;
mod unordered;

use super::classes::Tiling;
use super::layout::Layout;
use super::strip::{Evaluator, Strip, contributions};
use super::team::Team;
use super::{Choice, Context, Draft, Grid, below};
use crate::emit::{Code, Element, Monoid, TRUE, ZERO, accumulate};
use crate::fuse::{Region, ValueId};
use crate::kernel::{Expr, Operand};
use crate::manifest::Size;
use actlow_ir::{Combine, Dim, Node, Op};
use chunks::Chunks;
use source::{Bag, Source};

pub(super) fn variants(
    cx: &Context,
    region: &Region,
    value: ValueId,
    scratch: &mut Vec<Size>,
) -> Vec<Choice> {
    let scalar = Layout::scalar(cx);
    let with = |layout| Bags::new(Evaluator { cx, region, layout }, value);
    let (any, mut choices) = (with(&scalar), Vec::new());
    if region.space.role.is_unordered() {
        cx.offer(&mut choices, Size::Fixed(1), || {
            unordered::kernels(&any, scratch)
        });
        return choices;
    }
    let vector = Layout::vector_for_fold(cx, region).filter(|_| any.source.is_shared_by_columns());
    let chunks = Chunks::new(&any, scratch);
    for bags in vector.iter().chain([&scalar]).map(with) {
        let suits = &bags.eval.layout.condition;
        if let Some(chunks) = &chunks {
            let when = Size::all([chunks.is_used.clone(), suits.clone()]);
            cx.offer(&mut choices, when, || chunks.kernels(&bags));
        }
        cx.offer(&mut choices, suits.clone(), || vec![bags.in_one_launch()]);
    }
    choices
}

struct Bags<'a> {
    eval: Evaluator<'a>,
    value: ValueId,
    node: &'a Node,
    /// What is combined.
    term: ValueId,
    source: Source<'a>,
    tiling: Tiling,
}

/// One thread at work on a vector of rows.
struct Worker {
    team: Team,
    /// The number of the first row.
    first: Operand,
    exists: Operand,
    /// The thread's number in the launch.
    thread: Operand,
}

impl<'a> Bags<'a> {
    fn new(eval: Evaluator<'a>, value: ValueId) -> Self {
        let own = &eval.region.values[value];
        let (node, source) = (&eval.cx.graph[own.node], Source::new(eval, value));
        let tiling = match node.op {
            _ if eval.region.space.role.is_unordered() => Tiling::across(1, 1),
            Op::Segments(..) if source.columns.is_one() => Tiling::along(16, 2, 1),
            Op::Segments(..) => {
                let mut tiling = Tiling::across(4, 8);
                tiling.formation.teams = 32;
                tiling
            }
            // Most slots have an update or two, which would leave other members idle.
            _ => Tiling::across(1, 4),
        };
        Self {
            eval,
            value,
            node,
            term: own.args[own.args.len() - 1],
            source,
            tiling,
        }
    }

    /// Whether the last term of a bag is all that counts.
    fn keeps_last(&self) -> bool {
        matches!(self.node.op, Op::Scatter { combine, .. } if combine == Combine::Last)
    }

    /// One for each lane.
    fn monoids(&self) -> Vec<Monoid> {
        vec![self.eval.monoid(self.value); self.eval.layout.lanes as usize]
    }

    /// The terms that a team takes in one step.
    fn step_length(&self) -> u32 {
        self.tiling.length() as u32
    }

    fn in_one_launch(&self) -> Draft {
        let longest = self.source.length.as_fixed().unwrap_or(Dim::MAX);
        let most = longest.div_ceil(self.tiling.length());
        self.results("", |code, worker, row, bag| {
            if self.keeps_last() {
                return self.last(code, row, bag);
            }
            let own = self.fold(code, worker, row, bag, most);
            self.totals(code, worker, own)
        })
    }

    /// A kernel with a team for each vector of `rows`.
    fn kernel(&self, rows: Size, body: impl FnOnce(&mut Code<'a>, &mut Worker)) -> Draft {
        let (formation, lanes) = (self.tiling.formation, self.eval.layout.lanes);
        let together = u64::from(formation.teams * lanes);
        let grid = Grid {
            threads: formation.threads(),
            cluster: 1,
            groups: rows.clone().div_ceil(together),
        };
        grid.kernel(self.eval.cx, |code, group| {
            let team = Team::new(code, &self.eval.cx.limits, formation, group);
            let (slot, thread) = (
                code.mad(group, formation.teams, team.number),
                code.eval(Expr::Thread),
            );
            let first = code.mul(slot, lanes);
            let mut worker = Worker {
                team,
                first,
                exists: below(code, first, &rows, together),
                thread: code.mad(group, formation.threads(), thread),
            };
            body(code, &mut worker);
        })
    }

    /// The kernel that writes the region's results, given how to find the `total` of a bag in each lane.
    fn results(
        &self,
        remark: &str,
        total: impl FnOnce(&mut Code<'a>, &mut Worker, &Strip, Bag) -> Vec<Element>,
    ) -> Draft {
        let Evaluator { cx, region, layout } = self.eval;
        let draft = self.kernel(region.space.rows().into(), |code, worker| {
            let operands = region.operands(&[self.value]);
            let mut row =
                (self.eval).row_for(code, worker.first, layout.lanes, worker.exists, &operands);
            let bag = self.source.bag(code, &row, worker.first);
            self.check_terms(code, worker);
            let totals = total(code, worker, &row, bag);
            let leads = code.eq(worker.team.member, 0);
            let writes = code.both(row.guard, leads);
            code.when(writes, |code| {
                row.values[self.value] = self.conclude(code, &row, bag, totals);
                (self.eval).compute(code, None, &mut row, &region.needed(region.results()));
                for write in region.writes_that(false) {
                    self.eval.store(code, None, &row, write);
                }
            });
        });
        let read = [region.operands(&[self.value]), region.results()].concat();
        let threads = self.tiling.formation.members;
        Draft {
            summary: match self.node.op {
                Op::Scatter { .. } => {
                    format!("the updates of each slot{remark}, {}", layout.describe())
                }
                _ => format!(
                    "bags{remark}, {threads} threads to a bag, {}",
                    layout.describe()
                ),
            },
            bytes_moved: cx.bytes_read(region, read)
                + self.source.bytes()
                + cx.bytes_written(region, &region.writes),
            ..draft
        }
    }

    /// Reports the checks along the folded run, which all threads of the launch share out. Bags whose
    /// offsets are wrong would miss some.
    fn check_terms(&self, code: &mut Code, worker: &Worker) {
        let Evaluator { region, layout, .. } = self.eval;
        let reports = region.writes_that(true);
        if reports.is_empty() {
            return;
        }
        let (length, rows) = (
            Size::from(&self.source.length),
            Size::from(region.space.rows()),
        );
        let threads = rows / u64::from(layout.lanes) * u64::from(self.tiling.formation.members);
        let stride = threads.min(length.clone());
        let [turns, stride, length] =
            [length.clone().div_ceil(stride.clone()), stride, length].map(|size| code.size(size));
        let helps = code.lt(worker.thread, stride);
        code.when(helps, |code| {
            let checks: Vec<_> = reports.iter().map(|write| write.value).collect();
            let row = self.eval.row_for(code, ZERO, 1, TRUE, &checks);
            code.repeat(turns, |code, turn| {
                let column = code.mad(turn, stride, worker.thread);
                let exists = code.lt(column, length);
                let strip = self.eval.strip(code, Some(&row), &[column], 1, exists);
                self.eval.finish(code, Some(&row), &mut [strip], &reports);
            });
        });
    }

    /// The member's share of `bag`, which is at most `most` steps long.
    fn fold(
        &self,
        code: &mut Code<'a>,
        worker: &Worker,
        row: &Strip,
        bag: Bag,
        most: u64,
    ) -> Vec<Element> {
        let (monoids, members) = (self.monoids(), self.tiling.formation.members);
        let padded = code.add(bag.length, self.step_length() - 1);
        let steps = code.div(padded, self.step_length());
        accumulate(code, &monoids, steps, most, &mut |code, step, _| {
            let first = code.mad(step, self.step_length(), worker.team.member);
            let strip = |nth| {
                let nth = code.add(first, nth * members);
                self.strip(code, row, bag, nth)
            };
            let mut strips: Vec<_> = (0..self.tiling.depth).map(strip).collect();
            self.fetch(code, &mut strips);
            let given = contributions(code, &mut strips, &monoids, |code, strip| {
                let terms = self.terms(code, row, strip).into_iter();
                terms.map(|term| monoids[0].typed(code, term)).collect()
            });
            let lane = |lane: usize| given.iter().map(|strip| strip[lane].clone()).collect();
            let trees = (0..monoids.len()).map(|nth| monoids[0].tree(code, lane(nth)));
            trees.collect()
        })
    }

    fn totals(&self, code: &mut Code, worker: &mut Worker, own: Vec<Element>) -> Vec<Element> {
        let partials = self.monoids().into_iter().zip(own).collect();
        worker.team.reduce(code, partials)
    }

    /// The last term of `bag`, or anything if it has none.
    fn last(&self, code: &mut Code, row: &Strip, bag: Bag) -> Vec<Element> {
        let nth = code.sub(bag.length, 1);
        let (mut strips, mut terms) = ([self.strip(code, row, bag, nth)], Vec::new());
        code.when(strips[0].guard, |code| {
            self.fetch(code, &mut strips);
            terms = self.terms(code, row, &mut strips[0]);
        });
        terms
    }

    /// The strip of the `nth` term of `bag`, which exists if the bag is that long.
    fn strip(&self, code: &mut Code, row: &Strip, bag: Bag, nth: Operand) -> Strip {
        let (place, exists) = (code.add(bag.start, nth), code.lt(nth, bag.length));
        let column = self.source.column(code, row, place, exists);
        (self.eval).strip(code, Some(row), &[column], row.lanes, exists)
    }

    fn fetch(&self, code: &mut Code, strips: &mut [Strip]) {
        (self.eval).fetch(code, strips, &self.eval.region.needed([self.term]), true);
    }

    /// The term in each lane of a strip that has been fetched. Its guard must hold.
    fn terms(&self, code: &mut Code, row: &Strip, strip: &mut Strip) -> Vec<Element> {
        let eval = self.eval;
        eval.compute(code, Some(row), strip, &eval.region.needed([self.term]));
        code.node = Some(eval.region.values[self.value].node);
        eval.sealed_elements_of(code, Some(row), strip, self.term)
    }

    /// The node's elements, from the `totals` of the bags that are not empty.
    fn conclude(
        &self,
        code: &mut Code,
        row: &Strip,
        bag: Bag,
        mut totals: Vec<Element>,
    ) -> Vec<Element> {
        let has_terms = code.lt(0, bag.length);
        let mut otherwise = vec![code.constant(self.node.ty.dtype, 0.0); totals.len()];
        if let Op::Scatter { include_self, .. } = self.node.op {
            let base = self.eval.region.values[self.value].args[0];
            otherwise = self.eval.sealed_elements_of(code, None, row, base);
            if include_self {
                let monoid = self.eval.monoid(self.value);
                code.when(has_terms, |code| {
                    for (total, base) in totals.iter_mut().zip(&otherwise) {
                        *total = monoid.combine(code, base, total);
                    }
                });
            }
        }
        let pairs = totals.iter().zip(&otherwise);
        pairs
            .map(|(total, otherwise)| code.choose(has_terms, total, otherwise))
            .collect()
    }
}
