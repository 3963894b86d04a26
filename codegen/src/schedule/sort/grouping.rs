//! Finds the records of one value in a sorted index.

use super::THREADS;
use super::network::Entry;
use super::records::Records;
use crate::emit::{Code, TRUE, ZERO};
use crate::fuse::Grouping;
use crate::kernel::{Expr, Operand};
use crate::manifest::Size;
use crate::schedule::{Context, Draft, Grid, below};

impl Grouping {
    /// What a pass over its records and marks reads.
    pub fn bytes(&self) -> Size {
        self.record_bytes() + self.mark_bytes()
    }

    /// The kernel that sets the marks, a thread to each, once the records are sorted.
    pub(super) fn mark(&self, cx: &Context) -> Draft {
        let count = self.rows.clone() * self.marks_in_a_row();
        let grid = Grid {
            threads: THREADS,
            cluster: 1,
            groups: count.clone().div_ceil(u64::from(THREADS)),
        };
        let draft = grid.kernel(cx, |code, group| {
            let thread = code.eval(Expr::Thread);
            let number = code.mad(group, THREADS, thread);
            let (each_row, stride) = (code.size(self.marks_in_a_row()), code.size(self.stride()));
            let (row, nth) = (code.div(number, each_row), code.rem(number, each_row));
            let (value, exists) = (
                code.mul(nth, stride),
                below(code, number, &count, THREADS.into()),
            );
            code.when(exists, |code| {
                let length = code.size(self.length.clone());
                let mark = self.first_from(code, row, [ZERO, length], value);
                code.store_word(self.marks, number, mark);
            });
        });
        Draft {
            summary: "where the updates of each slot start".into(),
            bytes_moved: self.bytes(),
            ..draft
        }
    }

    /// Where the records of `value` start and end in a `row`, or zeros unless it `exists`.
    pub(in crate::schedule) fn find(
        &self,
        code: &mut Code,
        row: Operand,
        value: Operand,
        exists: Operand,
    ) -> [Operand; 2] {
        let (each_row, stride) = (code.size(self.marks_in_a_row()), code.size(self.stride()));
        let nth = code.div(value, stride);
        let first = code.mad(row, each_row, nth);
        let indices = [first, code.add(first, 1)];
        let found = code.or_else(exists, &[ZERO; 2], |code| {
            let marks = indices.map(|index| code.load_word(self.marks, index));
            if stride == 1.into() {
                return marks.into();
            }
            let (is_coarse, holds_any) = (code.lt(1, stride), code.lt(marks[0], marks[1]));
            let searches = code.both(is_coarse, holds_any);
            code.or_else(searches, &marks, |code| {
                let values = [value, code.add(value, 1)];
                Vec::from(values.map(|value| self.first_from(code, row, marks, value)))
            })
        });
        [found[0], found[1]]
    }

    /// Where the element at `place` of a sorted `row` was, and its value; zeros unless it `exists`.
    pub(in crate::schedule) fn record(
        &self,
        code: &mut Code,
        row: Operand,
        place: Operand,
        exists: Operand,
    ) -> Entry {
        let length = code.size(self.length.clone());
        let index = code.mad(row, length, place);
        Records::from(self).load(code, index, exists)
    }

    /// The first place from `start` whose value is at least `value`, or `end`.
    fn first_from(
        &self,
        code: &mut Code,
        row: Operand,
        [start, end]: [Operand; 2],
        value: Operand,
    ) -> Operand {
        let count = code.sub(end, start);
        let lower = code.partition_point(count, |code, nth| {
            let place = code.add(start, nth);
            let record = self.record(code, row, place, TRUE);
            code.lt(record[1], value)
        });
        code.add(start, lower)
    }
}
