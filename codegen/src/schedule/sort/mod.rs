//! The schedules for a stable sort of each row: of an argsort's keys, or of a scatter's index.
//!
//! Each element becomes a *record* of its position and its key. Short rows are sorted by a
//! [network] in one launch, several to a group, and long ones by [radix] in scratch.

mod grouping;
mod network;
mod radix;
mod records;

use super::layout::Layout;
use super::limits::SHARED_WORDS;
use super::strip::{Evaluator, Strip};
use super::{Choice, Context, Draft, Grid, below};
use crate::emit::{Code, TRUE, words};
use crate::fuse::{Region, ValueId};
use crate::kernel::{Expr, Operand};
use crate::manifest::{Size, Slot};
use actlow_ir::{DType, Dim, Node, Op};
use network::{DEPTH, Entry, Slots, low_bits};
use radix::{DIGIT_BITS, Radix};
use records::{Place, Records, Tiles};
use smallvec::smallvec;

const THREADS: u32 = 256;

pub(super) fn variants(
    cx: &Context,
    region: &Region,
    value: ValueId,
    scratch: &mut Vec<Size>,
) -> Vec<Choice> {
    let layout = &Layout::scalar(cx);
    let sort = Sort::new(Evaluator { cx, region, layout }, value);
    let is_short = sort
        .tiles
        .length
        .clone()
        .at_most(u64::from(sort.threads() * DEPTH));
    let marks = region.grouping.as_ref().map(|grouping| grouping.mark(cx));
    let marked = |kernels: Vec<Draft>| kernels.into_iter().chain(marks.clone()).collect();
    let (is_long, mut choices) = (Size::Fixed(1) - is_short.clone(), Vec::new());
    cx.offer(&mut choices, is_short, || marked(vec![sort.short_rows()]));
    cx.offer(&mut choices, Size::Fixed(1), || {
        marked(sort.long_rows(&is_long, scratch))
    });
    choices
}

struct Sort<'a> {
    eval: Evaluator<'a>,
    value: ValueId,
    /// The argsort or the scatter.
    node: &'a Node,
    key: ValueId,
    tiles: Tiles,
}

impl<'a> Sort<'a> {
    fn new(eval: Evaluator<'a>, value: ValueId) -> Self {
        let (space, own) = (&eval.region.space, &eval.region.values[value]);
        Self {
            eval,
            value,
            node: &eval.cx.graph[own.node],
            key: own.args[0],
            tiles: Tiles {
                rows: space.rows().into(),
                length: space.row_length().into(),
            },
        }
    }

    fn key_node(&self) -> &'a Node {
        &self.eval.cx.graph[self.eval.region.values[self.key].node]
    }

    /// The size of the axis that a scatter's index points into. Any value outside counts as this.
    fn extent(&self) -> Option<&'a Dim> {
        match self.node.op {
            Op::Scatter { axis, .. } => Some(&self.node.ty.shape[axis]),
            _ => None,
        }
    }

    fn record_words(&self) -> u32 {
        1 + words(self.key_node().ty.dtype) as u32
    }

    /// The threads whose records fit in shared memory.
    fn threads(&self) -> u32 {
        SHARED_WORDS / self.record_words().next_power_of_two() / DEPTH
    }

    fn short_rows(&self) -> Draft {
        let (threads, length) = (self.threads(), &self.tiles.length);
        let passes =
            |merge: u32| Size::Fixed(u64::from(DEPTH << merge) + 1).at_most(length.clone());
        let (mut merges, mut members) = (Size::Fixed(0), Size::Fixed(1));
        for merge in 0..threads.ilog2() {
            merges = merges + passes(merge);
            members = members + passes(merge) * (1 << merge);
        }
        let teams = self.tiles.rows.clone() * length.clone().min(1);
        let grid = Grid {
            threads,
            cluster: 1,
            groups: (teams * members).div_ceil(u64::from(threads)),
        };
        let draft = grid.kernel(self.eval.cx, |code, group| {
            let (thread, merges) = (code.eval(Expr::Thread), code.size(merges));
            let (number, member) = (
                code.mad(group, threads, thread),
                low_bits(code, thread, merges),
            );
            let (number, leader) = (code.shr(number, merges), code.sub(thread, member));
            let exists = below(code, number, &self.tiles.rows, threads.into());
            let place = |nth: u32| {
                let ahead = code.shl(nth, merges);
                let (column, length) = (code.add(member, ahead), code.size(length.clone()));
                Place {
                    slot: code.mad(leader, DEPTH, column),
                    column,
                    exists: code.lt(column, length),
                }
            };
            let places: Vec<_> = (0..DEPTH).map(place).collect();
            let (row, mut strips) = self.strips(code, number, exists, &places);
            let records = self.records(code, &row, &mut strips, &places);
            let slots = Slots::sorted(code, threads, records, merges);
            let sorted: Vec<_> = places.iter().map(|at| slots.read(code, at.slot)).collect();
            match &self.eval.region.grouping {
                Some(grouping) => {
                    self.keep(code, grouping.into(), number, &strips, &places, &sorted)
                }
                None => self.deliver(code, &row, &mut strips, &sorted),
            }
        });
        let kept = self.eval.region.grouping.as_ref();
        let written = kept.map_or(self.bytes_delivered(), |kept| kept.record_bytes());
        Draft {
            summary: format!(
                "a sort of rows of up to {} in shared memory",
                threads * DEPTH
            ),
            bytes_moved: self.bytes_read() + written,
            ..draft
        }
    }

    fn long_rows(&self, is_used: &Size, scratch: &mut Vec<Size>) -> Vec<Draft> {
        let Evaluator { cx, region, .. } = self.eval;
        let records = match &region.grouping {
            Some(grouping) => grouping.into(),
            None => Records::new(
                is_used.clone() * self.tiles.elements(),
                self.record_words(),
                scratch,
            ),
        };
        let node = region.values[self.value].node;
        let radix = Radix::new(cx, node, &self.tiles, records, is_used, scratch);
        let mut kernels = vec![self.make_records(records)];
        for (lowest, is_needed) in self.digits() {
            let pass = radix.pass(lowest).into_iter();
            kernels.extend(pass.filter_map(|draft| draft.only_if(&is_needed)));
        }
        kernels.extend(
            region
                .grouping
                .is_none()
                .then(|| self.write_positions(records)),
        );
        kernels
    }

    /// The lowest bit of each digit, and whether keys can differ in it.
    fn digits(&self) -> Vec<(u32, Size)> {
        let (key, graph) = (self.key_node(), self.eval.cx.graph);
        let source = match key.op {
            Op::Cast => graph[key.args[0]].ty.dtype,
            _ => key.ty.dtype,
        };
        let zeros = match source {
            DType::F16 | DType::Bf16 if key.ty.dtype.is_float() => {
                (source.epsilon() / DType::F32.epsilon()).log2() as u32
            }
            _ => 0,
        };
        let differs = |lowest: u32| match self.extent() {
            Some(extent) => Size::Fixed(1 << lowest).at_most(extent),
            None => Size::Fixed(1),
        };
        let lowest = (zeros..u32::BITS * (self.record_words() - 1)).step_by(DIGIT_BITS as usize);
        lowest.map(|lowest| (lowest, differs(lowest))).collect()
    }

    fn make_records(&self, records: Records) -> Draft {
        let draft = self.tiles.kernel(self.eval.cx, |code, tile| {
            let (row, mut strips) = self.strips(code, tile.row, TRUE, &tile.places);
            let made = self.records(code, &row, &mut strips, &tile.places);
            self.keep(code, records, tile.row, &strips, &tile.places, &made);
        });
        Draft {
            summary: "radix sort: the keys".into(),
            bytes_moved: self.bytes_read() + self.tiles.bytes(records),
            ..draft
        }
    }

    fn write_positions(&self, records: Records) -> Draft {
        let draft = self.tiles.kernel(self.eval.cx, |code, tile| {
            let (row, mut strips) = self.strips(code, tile.row, TRUE, &tile.places);
            let sorted = tile.load(code, records);
            self.deliver(code, &row, &mut strips, &sorted);
        });
        Draft {
            summary: "radix sort: the positions".into(),
            bytes_moved: self.tiles.bytes(records) + self.bytes_delivered(),
            ..draft
        }
    }

    fn strips(
        &self,
        code: &mut Code,
        number: Operand,
        exists: Operand,
        places: &[Place],
    ) -> (Strip, Vec<Strip>) {
        let row = self.eval.row_for(code, (number, 1, exists), &[self.key]);
        let strip = |at: &Place| {
            self.eval
                .strip(code, Some(&row), &[at.column], 1, at.exists)
        };
        let strips = places.iter().map(strip).collect();
        (row, strips)
    }

    /// The record at each place, which is the largest possible where there is no element. Makes the
    /// reports of the checks on the way.
    fn records(
        &self,
        code: &mut Code,
        row: &Strip,
        strips: &mut [Strip],
        places: &[Place],
    ) -> Vec<Entry> {
        let (eval, needed) = (self.eval, self.eval.region.needed([self.key]));
        let reports = || (eval.region.writes.iter()).filter(|write| write.slot == Slot::Status);
        let last = vec![u32::MAX.into(); self.record_words() as usize];
        eval.fetch(code, strips, &needed, true);
        let record = |(strip, place): (&mut Strip, &Place)| {
            let made = code.or_else(strip.guard, &last, |code| {
                eval.compute(code, Some(row), strip, &needed);
                reports().for_each(|write| eval.store(code, Some(row), strip, write));
                let element = &eval.lanes_of(code, Some(row), strip, self.key)[0];
                let key = if let Some(extent) = self.extent() {
                    let extent = code.size(extent);
                    smallvec![code.min(element[0], extent)]
                } else {
                    let descending =
                        matches!(self.node.op, Op::ArgSort { descending, .. } if descending);
                    code.sort_key(self.key_node().ty.dtype, element, descending)
                };
                [place.column].into_iter().chain(key).collect()
            });
            Entry::from(made)
        };
        strips.iter_mut().zip(places).map(record).collect()
    }

    fn keep(
        &self,
        code: &mut Code,
        records: Records,
        row: Operand,
        strips: &[Strip],
        places: &[Place],
        own: &[Entry],
    ) {
        let length = code.size(self.tiles.length.clone());
        for ((strip, place), record) in strips.iter().zip(places).zip(own) {
            let index = code.mad(row, length, place.column);
            code.when(strip.guard, |code| records.store(code, index, record));
        }
    }

    /// Writes the position in each of the `sorted` records as the argsort's element in its strip.
    fn deliver(&self, code: &mut Code, row: &Strip, strips: &mut [Strip], sorted: &[Entry]) {
        let writes = || (self.eval.region.writes.iter()).filter(|write| write.value == self.value);
        for (strip, record) in strips.iter_mut().zip(sorted) {
            strip.values[self.value] = vec![smallvec![record[0]]];
            code.when(strip.guard, |code| {
                writes().for_each(|write| self.eval.store(code, Some(row), strip, write));
            });
        }
    }

    fn bytes_read(&self) -> Size {
        self.eval.cx.bytes_read(self.eval.region, vec![self.key])
    }

    fn bytes_delivered(&self) -> Size {
        let Evaluator { cx, region, .. } = self.eval;
        cx.bytes_written(region, &region.writes)
    }
}
