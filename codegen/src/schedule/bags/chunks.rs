//! Spreads long bags over many teams.
//!
//! A *chunk* of the first level is [`RADIX`] steps of a bag, and one of each further level is as many
//! chunks of the level below, always counted from the start of the bag. A launch for each level
//! combines the full ones. They do not overlap, so each has a *seat* of its own in scratch: its start,
//! divided by its length. The team of the bag is then left with a few of each level.

use super::source::Bag;
use super::{Bags, Worker};
use crate::emit::{Code, Element, RADIX, accumulate, words};
use crate::kernel::Operand;
use crate::manifest::{Size, Slot};
use crate::schedule::strip::{Evaluator, Strip};
use crate::schedule::{Draft, allocate};
use actlow_ir::{Dim, Op};

/// With this many, a bag of 2^31 terms leaves its team 2^14 chunks to read.
const MOST_LEVELS: u32 = 3;

/// A scratch buffer with a partial result for each level, layer, seat, column and member.
pub(super) struct Chunks {
    pub is_used: Size,
    slot: Slot,
    levels: Vec<Level>,
}

struct Level {
    /// The terms in a chunk.
    length: u32,
    /// In each layer.
    seats: Size,
    /// The partial results of the levels below.
    start: Size,
}

/// A member's place in the buffer, apart from the level and the seat.
#[derive(Clone, Copy)]
struct Lane {
    layer: Operand,
    column: Operand,
    member: Operand,
}

impl Chunks {
    /// Adds the buffer to `scratch`, unless no launch would use it.
    pub fn new(bags: &Bags, scratch: &mut Vec<Size>) -> Option<Self> {
        let source = &bags.source;
        let (length, longest) = (Size::from(&source.length), source.length.as_fixed());
        let lengths = (1..=MOST_LEVELS).map(|level| bags.step_length() * RADIX.pow(level));
        let each_seat =
            Size::from(&source.layers * &source.columns) * u64::from(bags.tiling.formation.members);
        let (mut levels, mut count) = (Vec::new(), Size::Fixed(0));
        for own in lengths.filter(|&own| longest.is_none_or(|longest| longest >= own.into())) {
            let seats = length.clone() / u64::from(own);
            let start = count.clone();
            count = count + seats.clone() * each_seat.clone();
            levels.push(Level {
                length: own,
                seats,
                start,
            });
        }
        // Segments have whole teams, and keep to one launch unless they are long on average.
        let is_used = match bags.node.op {
            Op::Segments(..) => Size::from(&source.count).at_most(levels.first()?.seats.clone()),
            _ => Size::Fixed(1),
        };
        if levels.is_empty()
            || is_used == Size::Fixed(0)
            || bags.keeps_last()
            || !source.is_in_order()
        {
            return None;
        }
        let bytes = is_used.clone() * count * (4 * words(bags.node.ty.dtype) as u64);
        Some(Self {
            is_used,
            slot: allocate(scratch, bytes),
            levels,
        })
    }

    pub fn kernels(&self, bags: &Bags) -> Vec<Draft> {
        let results = bags.results(
            ", with the chunks of long ones",
            |code, worker, row, bag| {
                let own = self.total(code, bags, worker, row, bag);
                bags.totals(code, worker, own)
            },
        );
        let levels = (0..self.levels.len()).map(|level| self.combine(bags, level));
        levels.chain([results]).collect()
    }

    /// A team for each seat, which finds the chunk that covers the last place before the next seat.
    fn combine(&self, bags: &Bags, nth: usize) -> Draft {
        let (level, source, Evaluator { layout, .. }) =
            (&self.levels[nth], &bags.source, bags.eval);
        let rows = Size::from(&source.layers * &source.columns) * level.seats.clone();
        let draft = bags.kernel(rows * Size::from(&source.count).min(1), |code, worker| {
            let (lane, seat) = Lane::of(code, bags, worker, level.seats.clone());
            let each_layer = code.size(&source.count * &source.columns);
            let first = code.mad(lane.layer, each_layer, lane.column);
            let row = (bags.eval).row_for(code, first, layout.lanes, worker.exists, &[bags.term]);
            let place = code.mad(seat, level.length, level.length - 1);
            let bag = source.bag_at(code, &row, first, place);
            let passed = code.sub(place, bag.start);
            let [own, full] = [passed, bag.length].map(|terms| code.div(terms, level.length));
            let (start, is_full) = (code.mad(own, level.length, bag.start), code.lt(own, full));
            code.when(is_full, |code| {
                let partials = match nth.checked_sub(1) {
                    None => {
                        let length = level.length.into();
                        bags.fold(code, worker, &row, Bag { start, length }, RADIX.into())
                    }
                    Some(below) => self.join(code, bags, lane, &self.levels[below], start),
                };
                let indices = self.indices(code, bags, lane, level, seat);
                for (index, &value) in indices.into_iter().zip(partials.iter().flatten()) {
                    code.store_word(self.slot, index, value);
                }
            });
        });
        Draft {
            summary: format!(
                "long bags in chunks of {}, {}",
                level.length,
                layout.describe()
            ),
            // What a chunk reads, the team of its bag does not.
            bytes_moved: Size::Fixed(0),
            ..draft
        }
    }

    /// Combines [`RADIX`] chunks of `level`, from the one at the place `start`.
    fn join(
        &self,
        code: &mut Code,
        bags: &Bags,
        lane: Lane,
        level: &Level,
        start: Operand,
    ) -> Vec<Element> {
        let first = code.div(start, level.length);
        accumulate(
            code,
            &bags.monoids(),
            RADIX.into(),
            RADIX.into(),
            &mut |code, turn, _| {
                let seat = code.add(first, turn);
                self.load(code, bags, lane, level, seat)
            },
        )
    }

    /// The member's share of `bag`. At each level, what is left over comes after the full chunks.
    fn total<'a>(
        &self,
        code: &mut Code<'a>,
        bags: &Bags<'a>,
        worker: &Worker,
        row: &Strip,
        bag: Bag,
    ) -> Vec<Element> {
        let length = code.rem(bag.length, self.levels[0].length);
        let covered = code.sub(bag.length, length);
        let start = code.add(bag.start, covered);
        let tail = bags.fold(code, worker, row, Bag { start, length }, RADIX.into());
        let is_long = code.lt(0, covered);
        elements_or_else(code, is_long, &tail, |code| {
            let (lane, _) = Lane::of(code, bags, worker, (&bags.source.count).into());
            let mut rest = tail.clone();
            for (nth, level) in self.levels.iter().enumerate() {
                let [first, full] =
                    [bag.start, bag.length].map(|terms| code.div(terms, level.length));
                let longest = bags.source.length.as_fixed().unwrap_or(Dim::MAX);
                let (count, most) = match nth + 1 == self.levels.len() {
                    true => (full, longest / u64::from(level.length) + 1),
                    false => (code.rem(full, RADIX), RADIX.into()),
                };
                let (above, turns) = (code.sub(full, count), code.add(count, 1));
                let first = code.add(first, above);
                rest = accumulate(code, &bags.monoids(), turns, most, &mut |code, turn, _| {
                    let (seat, is_full) = (code.add(first, turn), code.lt(turn, count));
                    elements_or_else(code, is_full, &rest, |code| {
                        self.load(code, bags, lane, level, seat)
                    })
                });
            }
            rest
        })
    }

    fn load(
        &self,
        code: &mut Code,
        bags: &Bags,
        lane: Lane,
        level: &Level,
        seat: Operand,
    ) -> Vec<Element> {
        let indices = self.indices(code, bags, lane, level, seat);
        let elements = indices.chunks(words(bags.node.ty.dtype)).map(|indices| {
            let words: Element = indices
                .iter()
                .map(|&at| code.load_word(self.slot, at))
                .collect();
            bags.eval.monoid(bags.value).typed(code, words)
        });
        elements.collect()
    }

    /// The words of the member's partial results in a seat, one column after another.
    fn indices(
        &self,
        code: &mut Code,
        bags: &Bags,
        lane: Lane,
        level: &Level,
        seat: Operand,
    ) -> Vec<Operand> {
        let (seats, columns) = (
            code.size(level.seats.clone()),
            code.size(&bags.source.columns),
        );
        let seat = code.mad(lane.layer, seats, seat);
        let share = code.mad(seat, bags.tiling.formation.members, lane.member);
        let (within, start) = (
            code.mad(share, columns, lane.column),
            code.size(level.start.clone()),
        );
        let (first, words) = (code.add(start, within), words(bags.node.ty.dtype) as u32);
        let all = 0..words * bags.eval.layout.lanes;
        all.map(|word| code.mad(first, words, word)).collect()
    }
}

impl Lane {
    /// Takes the worker's row apart, in a tensor of shape `[layers, middle, columns]`. Also returns its
    /// coordinate in the middle.
    fn of(code: &mut Code, bags: &Bags, worker: &Worker, middle: Size) -> (Self, Operand) {
        let (columns, middle) = (code.divisor(&bags.source.columns), code.divisor(middle));
        let outer = code.div(worker.first, columns);
        let lane = Self {
            layer: code.div(outer, middle),
            column: code.rem(worker.first, columns),
            member: worker.team.member,
        };
        (lane, code.rem(outer, middle))
    }
}

/// [`Code::or_else`] for elements of one length.
fn elements_or_else<'a>(
    code: &mut Code<'a>,
    condition: Operand,
    otherwise: &[Element],
    body: impl FnOnce(&mut Code<'a>) -> Vec<Element>,
) -> Vec<Element> {
    let flat = |elements: &[Element]| -> Vec<_> { elements.iter().flatten().copied().collect() };
    let chosen = code.or_else(condition, &flat(otherwise), |code| flat(&body(code)));
    chosen
        .chunks(otherwise[0].len())
        .map(Element::from)
        .collect()
}
