//! Finds which reduction a body computes.
//!
//! The body is read once, with a marked value for each accumulator. What it yields must be a chain
//! of sums or of extremes that ends at the accumulator, or a choice. A choice depends only on how
//! its operands are ordered, so trying each order tells what it is, however it is spelled.

use super::layout::Term;
use super::scalar::apply;
use super::values::{exact, number};
use super::{Read, Reader, unread};
use crate::mlir::tree::OpId;
use actlow_ir::{Axes, DType, Dim, Fold, Func, NodeId, Op, Value};
use rustc_hash::FxHashSet;

/// The most nodes visited in trying a choice once.
const MAX_STEPS: u32 = 256;

/// One result of a loop nest. Its values have the rank of the loops.
#[derive(Clone, Copy)]
pub(super) struct Accumulator<'b> {
    pub start: Value<'b>,
    /// The loops that it runs over.
    pub axes: Axes,
}

/// A body that has been read.
struct Body<'l, 'b> {
    loops: &'l [Dim],
    accumulators: &'l [Accumulator<'b>],
    marks: Vec<Value<'b>>,
    yielded: Vec<Value<'b>>,
    /// The marks, and all that depends on one.
    carried: FxHashSet<NodeId>,
    /// Whether its extremes pass over NaN, which may then start one.
    skips_nan: bool,
}

impl<'b> Reader<'_, 'b> {
    /// The results of the body of `op`, whose arguments `arrange` makes of the accumulators.
    pub(super) fn fold(
        &mut self,
        op: OpId,
        loops: &[Dim],
        accumulators: &[Accumulator<'b>],
        arrange: impl FnOnce(&[Value<'b>]) -> Vec<Value<'b>>,
    ) -> Read<Vec<Value<'b>>> {
        let first_new = self.builder.inspect(|graph| graph.nodes().len());
        let mut carried = FxHashSet::default();
        let mark = |it: &Accumulator<'b>| {
            if it.axes.is_empty() {
                return it.start;
            }
            let mark = number(self.builder, 0.0, it.start.dtype()).watch();
            carried.insert(mark.id());
            mark
        };
        let marks: Vec<_> = accumulators.iter().map(mark).collect();
        let yielded = self.body(op, loops, &arrange(&marks))?;
        if yielded.len() != marks.len() {
            return super::malformed();
        }
        self.builder.inspect(|graph| {
            let new = graph.nodes().rev().take(graph.nodes().len() - first_new);
            for (id, node) in new.collect::<Vec<_>>().into_iter().rev() {
                if node.args.iter().any(|arg| carried.contains(arg)) {
                    carried.insert(id);
                }
            }
        });
        let body = Body {
            loops,
            accumulators,
            marks,
            yielded,
            carried,
            skips_nan: (self.tree.descendants(op)).any(|it| it.name.ends_with("numf")),
        };
        let results: Option<_> = (0..accumulators.len()).map(|it| body.result(it)).collect();
        let why = "reduces by other than a sum, a maximum, a minimum or the position of one";
        results.map_or_else(|| unread(why), Ok)
    }
}

impl<'b> Body<'_, 'b> {
    fn is_carried(&self, value: Value<'b>) -> bool {
        self.carried.contains(&value.id())
    }

    fn result(&self, which: usize) -> Option<Value<'b>> {
        let Accumulator { start, axes } = self.accumulators[which];
        if axes.is_empty() {
            return Some(self.yielded[which]).filter(|&it| !self.is_carried(it));
        }
        let Some((fold, term)) = self.reduction(which) else {
            return (0..self.marks.len()).find_map(|best| self.position(which, best));
        };
        let total = self.terms(term, axes).reduce(fold, axes);
        Some(match self.starts_empty(which, fold) {
            true => total,
            false => apply(combiner(fold, total.dtype()), &[total, start]),
        })
    }

    fn terms(&self, term: Value<'b>, axes: Axes) -> Value<'b> {
        Term::new(term, self.loops.into()).full_along(axes)
    }

    /// Whether an accumulator starts from the fold's identity.
    fn starts_empty(&self, which: usize, fold: Fold) -> bool {
        let start = self.accumulators[which].start;
        let (builder, dtype) = (start.builder(), start.dtype());
        match dtype {
            DType::Bool => exact(start) == Some(f64::from(fold == Fold::Min)),
            _ if dtype.is_float() && self.skips_nan && fold != Fold::Sum => {
                start == number(builder, f64::NAN, dtype) || exact(start) == Some(fold.identity())
            }
            _ => exact(start) == Some(dtype.round(fold.identity())),
        }
    }

    /// The fold, and what each turn brings to it.
    fn reduction(&self, which: usize) -> Option<(Fold, Value<'b>)> {
        self.chain(which).or_else(|| self.extreme(which))
    }

    fn chain(&self, which: usize) -> Option<(Fold, Value<'b>)> {
        let (mut rest, mut found) = (self.yielded[which], None::<(Fold, Value<'b>)>);
        while rest != self.marks[which] {
            let (Op::Map(func), args) = rest.definition()? else {
                return None;
            };
            let carried: Vec<_> = args.iter().map(|&arg| self.is_carried(arg)).collect();
            let (next, term) = match (func, &carried[..]) {
                (Func::Fma, [false, false, true]) => (args[2], args[0] * args[1]),
                (Func::Sub, [true, false]) => (args[0], -args[1]),
                (Func::Sub, _) => return None,
                (_, [true, false]) => (args[0], args[1]),
                (_, [false, true]) => (args[1], args[0]),
                _ => return None,
            };
            let fold = match func {
                Func::Add | Func::Sub | Func::Fma => Fold::Sum,
                Func::Max | Func::Or => Fold::Max,
                Func::Min | Func::And => Fold::Min,
                _ => return None,
            };
            found = match found {
                None => Some((fold, term)),
                Some((same, _)) if same != fold => return None,
                Some((_, later)) => Some((fold, term.with(combiner(fold, term.dtype()), later))),
            };
            rest = next;
        }
        found
    }

    /// What an accumulator becomes where it does not stay as it is.
    fn rival(&self, which: usize) -> Option<Value<'b>> {
        let (Op::Map(Func::Select), args) = self.yielded[which].definition()? else {
            return None;
        };
        let is_rival = |&(own, other): &(usize, usize)| {
            args[own] == self.marks[which] && !self.is_carried(args[other])
        };
        let (_, other) = [(1, 2), (2, 1)].into_iter().find(is_rival)?;
        Some(args[other])
    }

    fn extreme(&self, which: usize) -> Option<(Fold, Value<'b>)> {
        let (mark, rival) = (self.marks[which], self.rival(which)?);
        let outcome = |[a, b]: [f64; 2]| outcome(self.yielded[which], &[(mark, a), (rival, b)]);
        match [[1.0, 2.0], [2.0, 1.0]].map(outcome) {
            [Some(2.0), Some(2.0)] => Some((Fold::Max, rival)),
            [Some(1.0), Some(1.0)] => Some((Fold::Min, rival)),
            _ => None,
        }
    }

    /// The first position of the extreme that accumulator `best` finds, if `which` holds that.
    fn position(&self, which: usize, best: usize) -> Option<Value<'b>> {
        let (Accumulator { start, axes }, index) = (self.accumulators[which], self.rival(which)?);
        let (fold, term) = self.reduction(best).filter(|it| it.0 != Fold::Sum)?;
        let [axis] = axes.iter().collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_plain = exact(start) == Some(0.0) && self.accumulators[best].axes == axes;
        let (kept, taken, sign) = (10.0, 20.0, if fold == Fold::Max { 1.0 } else { -1.0 });
        let outcome = |lead: f64| {
            let values = [(self.marks[best], 0.0), (term, sign * lead)];
            let positions = [(self.marks[which], kept), (index, taken)];
            outcome(self.yielded[which], &[values, positions].concat())
        };
        let is_first = [-1.0, 0.0, 1.0].map(outcome) == [kept, kept, taken].map(Some);
        if !is_plain || !is_first || !term.dtype().is_float() || !counts_along(index, axes) {
            return None;
        }
        let terms = self.terms(if fold == Fold::Max { term } else { -term }, axes);
        let options = [("axis", (axis as i64).into()), ("keepdims", true.into())];
        let position = terms.call("argmax", options).cast(index.dtype());
        Some(match self.starts_empty(best, fold) {
            true => position,
            false => {
                (self.result(best)?.equals(self.accumulators[best].start)).select(start, position)
            }
        })
    }
}

fn combiner(fold: Fold, dtype: DType) -> Func {
    match (fold, dtype) {
        (Fold::Max, DType::Bool) => Func::Or,
        (Fold::Min, DType::Bool) => Func::And,
        _ => fold.func(),
    }
}

/// Whether `index` is the position along the one loop in `axes`.
fn counts_along(mut index: Value<'_>, axes: Axes) -> bool {
    let is_along = index.ty().varying().without(axes).is_empty();
    while let Some((Op::Cast | Op::Reshape, inner)) = index.definition() {
        index = inner[0];
    }
    is_along && matches!(index.definition(), Some((Op::Iota(_), _)))
}

/// The value of a choice among the `given` values.
fn outcome<'b>(choice: Value<'b>, given: &[(Value<'b>, f64)]) -> Option<f64> {
    fn evaluate<'b>(value: Value<'b>, given: &[(Value<'b>, f64)], steps: &mut u32) -> Option<f64> {
        *steps = steps.checked_sub(1)?;
        if let Some(&(_, known)) = given.iter().find(|(known, _)| *known == value) {
            return Some(known);
        }
        let (Op::Map(func), args) = value.definition()? else {
            return None;
        };
        let mut operands = [0.0; 3];
        for (operand, &arg) in operands.iter_mut().zip(&args) {
            *operand = evaluate(arg, given, steps)?;
        }
        let only_orders = matches!(func, Func::Select | Func::Max | Func::Min);
        (only_orders || func.is_predicate()).then(|| func.eval(operands))
    }
    evaluate(choice, given, &mut { MAX_STEPS })
}
