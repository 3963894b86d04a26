//! Where each bag lies along the folded run.

use crate::emit::{Code, TRUE, ZERO};
use crate::fuse::{Grouping, ValueId};
use crate::index::Index;
use crate::kernel::Operand;
use crate::manifest::Size;
use crate::schedule::strip::{Evaluator, Strip};
use actlow_ir::{Dim, Graph, NodeId, Op, Rule};

/// A stretch of places. A row that does not exist has an empty one.
#[derive(Clone, Copy)]
pub(super) struct Bag {
    pub start: Operand,
    pub length: Operand,
}

/// The rows are a tensor of shape `[layers, count, columns]`, and the terms one of
/// `[layers, length, columns]`.
pub(super) struct Source<'a> {
    eval: Evaluator<'a>,
    kind: Kind<'a>,
    pub layers: Dim,
    pub count: Dim,
    pub columns: Dim,
    pub length: Dim,
    /// Which of the `count` bags a row is.
    number: Index,
}

enum Kind<'a> {
    /// Each bag starts at its offset, and ends at the next.
    Offsets(ValueId),
    /// A bag is the records of one value in a sorted index, and each of those names a term.
    Sorted {
        grouping: &'a Grouping,
        /// The row of the index that steers a row of the result.
        row: Index,
        /// Whether columns have different indices.
        by_column: bool,
    },
    /// Each bag starts at 0, and has this many more terms than its number.
    Prefixes(u32),
    /// One bag has every term.
    Whole,
}

impl<'a> Source<'a> {
    pub fn new(eval: Evaluator<'a>, value: ValueId) -> Self {
        let (graph, region, own) = (eval.cx.graph, eval.region, &eval.region.values[value]);
        let (node, row) = (&graph[own.node], region.space.row());
        let shape = &node.ty.shape;
        let (kind, axis) = match (&node.op, &region.grouping) {
            (&Op::Segments(_, axis), _) => (Kind::Offsets(own.args[0]), axis),
            (&Op::Scatter { axis, .. }, Some(grouping)) => {
                let mut rows = graph[node.args[1]].ty.shape.clone();
                rows[axis] = 1.into();
                let kind = Kind::Sorted {
                    grouping,
                    row: row.through(&Op::Broadcast, shape, &rows),
                    by_column: !rows[axis..].iter().all(Dim::is_one),
                };
                (kind, axis)
            }
            (
                &Op::Scan {
                    axis, exclusive, ..
                },
                _,
            ) => (Kind::Prefixes((!exclusive).into()), axis),
            _ => (Kind::Whole, 0),
        };
        Self {
            eval,
            kind,
            layers: Dim::product(&shape[..axis]),
            count: shape[axis].clone(),
            columns: Dim::product(&shape[axis + 1..]),
            length: region.space.row_length(),
            number: row.along(shape, axis),
        }
    }

    /// Whether there are several columns, and they all have the same bags.
    pub fn is_shared_by_columns(&self) -> bool {
        !self.columns.is_one() && !matches!(self.kind, Kind::Sorted { by_column, .. } if by_column)
    }

    /// Whether the bags follow one another in every run that ends without an error, so that
    /// [`Source::bag_at`] finds them.
    pub fn is_in_order(&self) -> bool {
        match self.kind {
            Kind::Offsets(offsets) => {
                let node = self.eval.region.values[offsets].node;
                are_checked_offsets(self.eval.cx.graph, node, &self.length)
            }
            Kind::Sorted { .. } => true,
            Kind::Prefixes(_) | Kind::Whole => false,
        }
    }

    /// What a pass over all bags reads beside the region's own tensors.
    pub fn bytes(&self) -> Size {
        match self.kind {
            Kind::Sorted { grouping, .. } => grouping.bytes(),
            _ => Size::Fixed(0),
        }
    }

    /// The bag of `row`, whose first has the number `first`.
    pub fn bag(&self, code: &mut Code, row: &Strip, first: Operand) -> Bag {
        let (number, length) = (row.position(code, &self.number), code.size(&self.length));
        let [start, end] = match self.kind {
            Kind::Offsets(offsets) => {
                self.between_offsets(code, offsets, (first, number), row.guard)
            }
            Kind::Sorted {
                grouping,
                row: ref own,
                ..
            } => {
                let own = row.position(code, own);
                grouping.find(code, own, number, row.guard)
            }
            Kind::Prefixes(more) => [ZERO, code.add(number, more)],
            Kind::Whole => [ZERO, length],
        };
        let is_wrong = [(end, start), (length, end)].map(|(a, b)| code.lt(a, b));
        let (is_wrong, span) = (code.either(is_wrong[0], is_wrong[1]), code.sub(end, start));
        let span = code.select(is_wrong, 0, span);
        Bag {
            start,
            length: code.select(row.guard, span, 0),
        }
    }

    /// The last bag that starts at or before `place`, in the layer and column of `row`. That is the
    /// row of the first bag there, and has the number `first`.
    pub fn bag_at(&self, code: &mut Code, row: &Strip, first: Operand, place: Operand) -> Bag {
        let (count, columns) = (code.size(&self.count), code.size(&self.columns));
        let number = match self.kind {
            Kind::Offsets(offsets) => {
                let started = code.partition_point(count, |code, number| {
                    let other = code.mad(number, columns, first);
                    let start = self.offset(code, offsets, other, row.guard);
                    let is_later = code.lt(place, start);
                    code.not(is_later)
                });
                code.sub(started, 1)
            }
            _ => self.record(code, row, place, row.guard)[1],
        };
        let is_bag = code.lt(number, count);
        let (other, exists) = (
            code.mad(number, columns, first),
            code.both(row.guard, is_bag),
        );
        let strip = self.eval.strip(code, None, &[other], 1, exists);
        self.bag(code, &strip, other)
    }

    /// The coordinate along the folded run of the term at `place` in a bag of `row`.
    pub fn column(&self, code: &mut Code, row: &Strip, place: Operand, exists: Operand) -> Operand {
        self.record(code, row, place, exists)[0]
    }

    /// The coordinate at `place`, and the number of its bag if the index is sorted.
    fn record(
        &self,
        code: &mut Code,
        row: &Strip,
        place: Operand,
        exists: Operand,
    ) -> [Operand; 2] {
        let Kind::Sorted {
            grouping, row: own, ..
        } = &self.kind
        else {
            return [place, ZERO];
        };
        let own = row.position(code, own);
        let record = grouping.record(code, own, place, exists);
        [record[0], record[1]]
    }

    fn between_offsets(
        &self,
        code: &mut Code,
        offsets: ValueId,
        (first, number): (Operand, Operand),
        exists: Operand,
    ) -> [Operand; 2] {
        let (count, columns) = (code.size(&self.count), code.size(&self.columns));
        let (next, number) = (code.add(first, columns), code.add(number, 1));
        let has_next = code.lt(number, count);
        // The last bag reads its own offset again, so that both loads are issued together.
        let rows = [first, code.select(has_next, next, first)];
        let [start, end] = rows.map(|row| self.offset(code, offsets, row, exists));
        let length = code.size(&self.length);
        [start, code.select(has_next, end, length)]
    }

    /// The offset of the row with this number, or 0 unless it `exists`.
    fn offset(&self, code: &mut Code, offsets: ValueId, row: Operand, exists: Operand) -> Operand {
        let load = |code: &mut Code| {
            let strip = self.eval.row_for(code, row, 1, TRUE, &[offsets]);
            vec![strip.values[offsets][0][0]]
        };
        code.or_else(exists, &[ZERO], load)[0]
    }
}

/// Whether `node` holds offsets into an axis of this `length` that have been checked, or some of them.
fn are_checked_offsets(graph: &Graph, mut node: NodeId, length: &Dim) -> bool {
    while let Op::Reshape | Op::Slice { .. } = graph[node].op {
        node = graph[node].args[0];
    }
    matches!(&graph[node].op, Op::Checked(check) if check.rule == Rule::Offsets && check.limit == *length)
}
