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
use crate::emit::{Code, Element, TRUE, words};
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
    let longest = u64::from(sort.threads() * DEPTH);
    let is_short = sort.tiles.length.clone().at_most(longest);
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

/// One thread's places in a row.
struct Share {
    /// The row's number.
    number: Operand,
    row: Strip,
    places: Vec<Place>,
    /// One for each place.
    strips: Vec<Strip>,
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

    /// The threads that share a short row, the least power of two that holds it, and their logarithm.
    fn members(&self) -> (Size, Size) {
        let (mut members, mut merges) = (Size::Fixed(1), Size::Fixed(0));
        for merge in 0..self.threads().ilog2() {
            let least = Size::Fixed(u64::from(DEPTH << merge) + 1);
            let doubles = least.at_most(self.tiles.length.clone());
            members = members + doubles.clone() * (1 << merge);
            merges = merges + doubles;
        }
        (members, merges)
    }

    fn short_rows(&self) -> Draft {
        let (threads, (members, merges)) = (self.threads(), self.members());
        let teams = self.tiles.rows.clone() * self.tiles.length.clone().min(1);
        let grid = Grid {
            threads,
            cluster: 1,
            groups: (teams * members).div_ceil(u64::from(threads)),
        };
        let draft = grid.kernel(self.eval.cx, |code, group| {
            let merges = code.size(merges);
            let mut share = self.share_of_short_row(code, group, merges);
            let records = self.records(code, &mut share);
            let slots = Slots::sorted(code, threads, records, merges);
            let sorted = share.places.iter().map(|at| slots.read(code, at.slot));
            let sorted: Vec<_> = sorted.collect();
            match &self.eval.region.grouping {
                Some(grouping) => self.keep(code, grouping.into(), &share, &sorted),
                None => self.deliver(code, &mut share, &sorted),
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
        if region.grouping.is_none() {
            kernels.push(self.write_positions(records));
        }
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
                ((source.epsilon() / DType::F32.epsilon()) as u32).ilog2()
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
            let mut share = self.share(code, tile.row, TRUE, tile.places.clone());
            let made = self.records(code, &mut share);
            self.keep(code, records, &share, &made);
        });
        Draft {
            summary: "radix sort: the keys".into(),
            bytes_moved: self.bytes_read() + self.tiles.bytes(records),
            ..draft
        }
    }

    fn write_positions(&self, records: Records) -> Draft {
        let draft = self.tiles.kernel(self.eval.cx, |code, tile| {
            let mut share = self.share(code, tile.row, TRUE, tile.places.clone());
            let sorted = tile.load(code, records);
            self.deliver(code, &mut share, &sorted);
        });
        Draft {
            summary: "radix sort: the positions".into(),
            bytes_moved: self.tiles.bytes(records) + self.bytes_delivered(),
            ..draft
        }
    }

    fn share_of_short_row(&self, code: &mut Code, group: Operand, merges: Operand) -> Share {
        let (thread, length) = (
            code.eval(Expr::Thread),
            code.size(self.tiles.length.clone()),
        );
        let member = low_bits(code, thread, merges);
        let (leader, among_all) = (
            code.sub(thread, member),
            code.mad(group, self.threads(), thread),
        );
        let number = code.shr(among_all, merges);
        let exists = below(code, number, &self.tiles.rows, self.threads().into());
        let place = |nth: u32| {
            let ahead = code.shl(nth, merges);
            let column = code.add(member, ahead);
            Place {
                slot: code.mad(leader, DEPTH, column),
                column,
                exists: code.lt(column, length),
            }
        };
        let places = (0..DEPTH).map(place).collect();
        self.share(code, number, exists, places)
    }

    fn share(
        &self,
        code: &mut Code,
        number: Operand,
        exists: Operand,
        places: Vec<Place>,
    ) -> Share {
        let eval = self.eval;
        let row = eval.row_for(code, number, 1, exists, &[self.key]);
        let strip = |at: &Place| eval.strip(code, Some(&row), &[at.column], 1, at.exists);
        Share {
            number,
            strips: places.iter().map(strip).collect(),
            row,
            places,
        }
    }

    /// The record at each place, which is the largest possible where there is no element. Makes the
    /// reports of the checks on the way.
    fn records(&self, code: &mut Code, share: &mut Share) -> Vec<Entry> {
        let (eval, row) = (self.eval, Some(&share.row));
        let needed = eval.region.needed([self.key]);
        let reports = || (eval.region.writes.iter()).filter(|write| write.slot == Slot::Status);
        let last = vec![u32::MAX.into(); self.record_words() as usize];
        eval.fetch(code, &mut share.strips, &needed, true);
        let record = |(strip, place): (&mut Strip, &Place)| {
            Entry::from(code.or_else(strip.guard, &last, |code| {
                eval.compute(code, row, strip, &needed);
                reports().for_each(|write| eval.store(code, row, strip, write));
                let element = &eval.sealed_elements_of(code, row, strip, self.key)[0];
                [&[place.column], &self.key_of(code, element)[..]].concat()
            }))
        };
        share
            .strips
            .iter_mut()
            .zip(&share.places)
            .map(record)
            .collect()
    }

    fn key_of(&self, code: &mut Code, element: &Element) -> Element {
        if let Some(extent) = self.extent() {
            let extent = code.size(extent);
            return smallvec![code.min(element[0], extent)];
        }
        let descending = matches!(self.node.op, Op::ArgSort { descending, .. } if descending);
        code.sort_key(self.key_node().ty.dtype, element, descending)
    }

    /// Stores the thread's `own` records.
    fn keep(&self, code: &mut Code, records: Records, share: &Share, own: &[Entry]) {
        let length = code.size(self.tiles.length.clone());
        for ((strip, place), record) in share.strips.iter().zip(&share.places).zip(own) {
            let index = code.mad(share.number, length, place.column);
            code.when(strip.guard, |code| records.store(code, index, record));
        }
    }

    /// Writes the position in each of the `sorted` records as the argsort's element at its place.
    fn deliver(&self, code: &mut Code, share: &mut Share, sorted: &[Entry]) {
        let writes = || (self.eval.region.writes.iter()).filter(|write| write.value == self.value);
        for (strip, record) in share.strips.iter_mut().zip(sorted) {
            strip.values[self.value] = vec![smallvec![record[0]]];
            code.when(strip.guard, |code| {
                writes().for_each(|write| self.eval.store(code, Some(&share.row), strip, write));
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
