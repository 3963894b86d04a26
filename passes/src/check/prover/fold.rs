//! The state of a reduction, a scan or a recurrence, under any tree of bounded depth.

use super::affine::Affine;
use super::effect::Error;
use super::relations::{Anchor, Form, Known, Relations};
use super::sets::{Floats, Reals};
use super::{Prover, State};
use actlow_ir::{Axes, DType, Fold, Interval, NodeId, Op};

/// The elements that one fold combines.
pub struct Row {
    pub dtype: DType,
    pub terms: Known,
    /// How many there are.
    pub count: Known,
    /// The axes along which they lie.
    pub axes: Axes,
    /// Values that at least one of them takes.
    pub attained: Reals,
}

impl Prover<'_> {
    pub(super) fn fold(&mut self, id: NodeId) -> State {
        let node = &self.graph[id];
        let operand = node.args[node.args.len() - 1];
        let (fold, axes) = match node.op {
            Op::Reduce(fold, axes) => (fold, axes),
            Op::Scan { fold, axis, .. } => (fold, Axes::one(axis)),
            Op::Recurrence(axis) => (Fold::Sum, Axes::one(axis)),
            _ => return self.step(id),
        };
        let read = self.read(operand, self.rules.target.flushes).into_owned();
        let floats = read.floats.untainted();
        let mut row = Row {
            dtype: node.ty.dtype,
            terms: read.with_floats(floats),
            count: self.size(&self.graph[operand].ty.count(axes)),
            axes,
            attained: floats.finite,
        };
        let longest = row.count.finite().span().hi;
        let mut effect = self.rules.read(floats, fold.func());
        if !self.rules.target.defines_non_finite {
            row.terms.floats.infinite = [false; 2];
        }
        let mut reached = row.terms.floats;
        let mut is_empty = row.count.finite().zero;
        match node.op {
            Op::Reduce(Fold::Sum, _) => {
                let attained = self.attained(operand, axes).into_iter();
                let finite = attained.filter(|it| it.is_plain()).map(|it| it.finite);
                let size = |values: &Reals| values.span().least_magnitude();
                let largest = finite.max_by(|a, b| size(a).total_cmp(&size(b)));
                row.attained = row.attained.meet(largest.unwrap_or(Reals::ALL));
            }
            Op::Reduce(..) => {
                for attained in self.attained(operand, axes) {
                    reached = reached.meet(attained.beyond(fold));
                }
            }
            _ => {
                row.count = Interval::new(1.0, longest.max(1.0)).into();
                is_empty = matches!(
                    node.op,
                    Op::Scan {
                        exclusive: true,
                        ..
                    }
                );
            }
        }
        if let Op::Recurrence(_) = node.op {
            effect.add(self.decay(&mut row, node.args[0]));
        }
        let mut value = match fold {
            Fold::Sum => self.sum(&row, &mut effect),
            _ => extreme(fold, &row, self.rules.target.flushes).with_floats(reached),
        };
        if is_empty {
            value = value
                .floats
                .union(self.identity(fold, &node.op, row.dtype))
                .into();
        }
        if let Some(sibling) = self.role(id).sibling {
            value.affine.supplement(&self.beside(sibling, &node.op));
        }
        if let Op::Reduce(..) = node.op {
            value.release(axes);
        }
        if node.op == Op::Reduce(Fold::Sum, axes) {
            self.share_out(id, &row, self.surviving(value.floats.union(effect.floats)));
        }
        let floats = value.floats.union(effect.floats);
        State::new(value.with_floats(floats), effect.fault)
    }

    /// Relates a running extreme to its sibling: the one that has seen more elements is beyond the other.
    fn beside(&self, sibling: NodeId, op: &Op) -> Relations<Affine> {
        let beyond = match *op {
            Op::Scan {
                fold: Fold::Max,
                exclusive: true,
                ..
            } => Fold::Min,
            Op::Scan {
                fold: Fold::Min,
                exclusive: true,
                ..
            } => Fold::Max,
            Op::Scan { fold, .. } => fold,
            _ => Fold::Sum,
        };
        let flushed = Error {
            underflow: self.graph[sibling].ty.dtype.min_normal(),
            ..Error::default()
        };
        let relations = &self.value(sibling).affine;
        relations
            .map(|anchor, form| Some((anchor, form.extreme(beyond).inexact(flushed, Reals::ZERO))))
    }

    /// The result for no elements.
    fn identity(&self, fold: Fold, op: &Op, dtype: DType) -> Floats {
        let infinite = fold.identity();
        let finite = infinite.clamp(dtype.lowest(), dtype.largest());
        let may_be_infinite = dtype.is_float() && matches!(op, Op::Reduce(..));
        let far = if may_be_infinite { infinite } else { finite };
        Floats::admitting(dtype, Interval::point(finite).hull(Interval::point(far)))
    }
}

/// The largest or the smallest element, which is one of them and beyond all the others.
fn extreme(fold: Fold, row: &Row, flushes: bool) -> Known {
    let terms = &row.terms;
    let varies = |anchor: &Anchor| anchor.alignment.axes().meets(row.axes);
    let [negative, positive] = terms.finite().reach();
    let opposed = if fold == Fold::Max {
        negative
    } else {
        positive
    };
    let flushed = if flushes { row.dtype.min_normal() } else { 0.0 };
    Known {
        floats: terms.floats,
        affine: terms.affine.map(|anchor, form| {
            Some((
                anchor,
                if varies(&anchor) {
                    form.extreme(fold)
                } else {
                    form
                },
            ))
        }),
        power: terms.power.map(|mut anchor, form| {
            anchor.summed = Axes::default();
            let bounded_below = || form.below().except_below(flushed).less(2.0 * opposed);
            match varies(&anchor) {
                true => (opposed < 1.0).then(|| (anchor, bounded_below())),
                false => Some((anchor, form)),
            }
        }),
    }
}
