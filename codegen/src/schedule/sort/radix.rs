//! Sorts rows too long for a group, by one digit of their keys after another from the lowest.
//!
//! A pass takes three launches, and leaves the records where it found them. No thread counts with
//! atomics or waits for another group.
//!
//! 1. Each tile is sorted by the digit into the spare records, and notes where each digit starts.
//! 2. For each digit, those starts become the distance that its records in each tile must move.
//! 3. The records move back, in runs of neighbours.

use super::THREADS;
use super::network::Slots;
use super::records::{Records, TILE, Tiles};
use crate::emit::{Code, Monoid, ZERO};
use crate::kernel::{Expr, Operand};
use crate::manifest::{Size, Slot};
use crate::schedule::team::{Formation, Team};
use crate::schedule::{Context, Draft, Grid, allocate};
use actlow_ir::NodeId;
use smallvec::smallvec;

pub(super) const DIGIT_BITS: u32 = 8;
/// As many as the threads of a group, each of which finds the start of one.
const DIGITS: u32 = 1 << DIGIT_BITS;
/// One tile's part of a table with a word for each digit.
const TABLE_BYTES: u64 = 4 * DIGITS as u64;
const TILE_BITS: u32 = TILE.ilog2();
/// The most tiles in a row that one thread goes through for a digit.
const FEW_TILES: u64 = 128;

pub(super) struct Radix<'a> {
    cx: &'a Context<'a>,
    tiles: &'a Tiles,
    /// Adds words.
    sum: Monoid,
    records: Records,
    spare: Records,
    /// A word for each digit of each tile.
    starts: Slot,
    moves: Slot,
}

impl<'a> Radix<'a> {
    /// Adds its buffers to `scratch`, with no size unless it `is_used`.
    pub fn new(
        cx: &'a Context<'a>,
        node: NodeId,
        tiles: &'a Tiles,
        records: Records,
        is_used: &Size,
        scratch: &mut Vec<Size>,
    ) -> Self {
        let table = is_used.clone() * tiles.count() * TABLE_BYTES;
        let [starts, moves] = [table.clone(), table].map(|bytes| allocate(scratch, bytes));
        Self {
            cx,
            tiles,
            sum: Monoid::counting(node),
            records,
            spare: Records::new(is_used.clone() * tiles.elements(), records.words, scratch),
            starts,
            moves,
        }
    }

    /// The launches that sort by the digit from bit `lowest` of the key, keeping ties in order.
    pub fn pass(&self, lowest: u32) -> Vec<Draft> {
        let is_few = self.tiles.each_row().at_most(FEW_TILES);
        let mut kernels = vec![self.sort_tiles(lowest)];
        kernels.extend(self.measure(1).only_if(&is_few));
        kernels.extend(self.measure(THREADS).only_if(&(Size::Fixed(1) - is_few)));
        kernels.push(self.move_back(lowest));
        kernels
    }

    fn table_bytes(&self) -> Size {
        self.tiles.count() * TABLE_BYTES
    }

    fn sort_tiles(&self, lowest: u32) -> Draft {
        let draft = self.tiles.kernel(self.cx, |code, tile| {
            let records = tile.load(code, self.records);
            let entries = records.iter().zip(&tile.places).map(|(record, place)| {
                let digit = digit(code, record, lowest);
                let entry = code.mad(digit, TILE, place.slot);
                smallvec![code.select(place.exists, entry, u32::MAX)]
            });
            let entries = entries.collect();
            let slots = Slots::sorted(code, THREADS, entries, THREADS.ilog2().into());
            let sorted = tile.places.iter().map(|place| {
                let entry = slots.read(code, place.slot)[0];
                let origin = code.rem(entry, TILE);
                let origin = code.add(tile.first, origin);
                self.records.load(code, origin, place.exists)
            });
            for (record, place) in sorted.collect::<Vec<_>>().iter().zip(&tile.places) {
                let index = code.add(tile.first, place.slot);
                code.when(place.exists, |code| self.spare.store(code, index, record));
            }
            let digit = code.eval(Expr::Thread);
            let least = code.shl(digit, TILE_BITS);
            let start = code.partition_point(TILE.into(), |code, slot| {
                let entry = slots.read(code, slot)[0];
                code.lt(entry, least)
            });
            let index = code.mad(tile.number, DIGITS, digit);
            code.store_word(self.starts, index, start);
        });
        Draft {
            summary: format!("radix sort: each tile by the digit from bit {lowest}"),
            bytes_moved: self.tiles.bytes(self.records) * 2 + self.table_bytes(),
            ..draft
        }
    }

    /// A team takes one digit of one row, and each of its `members` some consecutive tiles. The digit's
    /// records go after all with lower digits, whose number is the sum of its starts.
    fn measure(&self, members: u32) -> Draft {
        let formation = Formation {
            members,
            teams: THREADS / members,
            cluster: 1,
            across: true,
        };
        let grid = Grid {
            threads: THREADS,
            cluster: 1,
            groups: self.tiles.rows.clone() * u64::from(members),
        };
        let draft = grid.kernel(self.cx, |code, group| {
            let mut team = Team::new(code, &self.cx.limits, formation, group);
            let column = code.mad(group, formation.teams, team.number);
            let stretch = self.stretch(code, column, team.member, members);
            let [starts, count] = [ZERO; 2].map(|zero| code.cell(zero));
            self.each_tile(code, &stretch, |code, _, start, own| {
                code.increase(starts, start);
                code.increase(count, own);
            });
            let [starts, count] = [starts, count].map(|cell| smallvec![code.get(cell)]);
            let lower = team.reduce(code, vec![(self.sum, starts)])[0][0];
            let earlier = match members {
                1 => ZERO,
                _ => team.scan(code, self.sum, count)[0][0],
            };
            let first = code.add(lower, earlier);
            let next = code.cell(first);
            self.each_tile(code, &stretch, |code, index, start, own| {
                let target = code.get(next);
                let distance = code.sub(target, start);
                code.store_word(self.moves, index, distance);
                code.increase(next, own);
            });
        });
        Draft {
            summary: "radix sort: where the digits of each tile go".into(),
            bytes_moved: self.table_bytes() * 3,
            ..draft
        }
    }

    fn stretch(&self, code: &mut Code, column: Operand, member: Operand, members: u32) -> Stretch {
        let each_row = self.tiles.each_row();
        let share = code.size(each_row.clone().div_ceil(u64::from(members)));
        let (tiles, first) = (code.size(each_row), code.mul(member, share));
        let first = code.min(first, tiles);
        let (left, row) = (code.sub(tiles, first), code.div(column, DIGITS));
        Stretch {
            digit: code.rem(column, DIGITS),
            row_start: code.mul(row, tiles),
            first,
            count: code.min(left, share),
        }
    }

    /// Gives `body` each tile's place in the tables, the digit's start there, and its count.
    fn each_tile(
        &self,
        code: &mut Code,
        stretch: &Stretch,
        body: impl FnOnce(&mut Code, Operand, Operand, Operand),
    ) {
        code.repeat(stretch.count, |code, turn| {
            let tile = code.add(stretch.first, turn);
            let number = code.add(stretch.row_start, tile);
            let index = code.mad(number, DIGITS, stretch.digit);
            let (length, passed) = (
                code.size(self.tiles.length.clone()),
                code.shl(tile, TILE_BITS),
            );
            let left = code.sub(length, passed);
            let filled = code.min(left, TILE);
            // The last digit reads its own start again, which keeps the loop free of branches.
            let has_next = code.lt(stretch.digit, DIGITS - 1);
            let step = code.select(has_next, 1, 0);
            let next = code.add(index, step);
            let [start, end] = [index, next].map(|index| code.load_word(self.starts, index));
            let end = code.select(has_next, end, filled);
            let count = code.sub(end, start);
            body(code, index, start, count);
        });
    }

    fn move_back(&self, lowest: u32) -> Draft {
        let draft = self.tiles.kernel(self.cx, |code, tile| {
            let records = tile.load(code, self.spare);
            let targets = records.iter().zip(&tile.places).map(|(record, place)| {
                let digit = digit(code, record, lowest);
                let index = code.mad(tile.number, DIGITS, digit);
                let distance = code.load_word(self.moves, index);
                let column = code.add(place.slot, distance);
                code.add(tile.row_start, column)
            });
            let targets: Vec<_> = targets.collect();
            for ((record, place), target) in records.iter().zip(&tile.places).zip(targets) {
                code.when(place.exists, |code| {
                    self.records.store(code, target, record)
                });
            }
        });
        Draft {
            summary: format!("radix sort: each row by the digit from bit {lowest}"),
            bytes_moved: self.tiles.bytes(self.records) * 2 + self.table_bytes(),
            ..draft
        }
    }
}

/// The tiles of one row that a thread goes through, and its digit.
struct Stretch {
    digit: Operand,
    /// The number of the row's first tile among all.
    row_start: Operand,
    first: Operand,
    count: Operand,
}

/// No digit straddles two words of a key.
fn digit(code: &mut Code, record: &[Operand], lowest: u32) -> Operand {
    let shifted = code.shr(
        record[1 + (lowest / u32::BITS) as usize],
        lowest % u32::BITS,
    );
    code.rem(shifted, DIGITS)
}
