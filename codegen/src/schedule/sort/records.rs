//! Records in scratch, and the tiles in which groups go through them.

use super::THREADS;
use super::network::{DEPTH, Entry};
use crate::emit::{Code, ZERO};
use crate::fuse::Grouping;
use crate::kernel::{Expr, Operand, Statement};
use crate::manifest::{Size, Slot};
use crate::schedule::{Context, Draft, Grid, allocate, below};

pub(super) const TILE: u32 = THREADS * DEPTH;

/// A scratch buffer of records, row after row: the position, and then the words of the key.
#[derive(Clone, Copy)]
pub(super) struct Records {
    slot: Slot,
    pub words: u32,
}

impl From<&Grouping> for Records {
    fn from(grouping: &Grouping) -> Self {
        Self {
            slot: grouping.records,
            words: 2,
        }
    }
}

impl Records {
    /// Adds a buffer for `count` records to `scratch`.
    pub fn new(count: Size, words: u32, scratch: &mut Vec<Size>) -> Self {
        let slot = allocate(scratch, count * u64::from(4 * words.next_power_of_two()));
        Self { slot, words }
    }

    fn width(self) -> u32 {
        4 * self.words.next_power_of_two()
    }

    /// The record at `index`, or zeros unless it `exists`.
    pub fn load(self, code: &mut Code, index: Operand, exists: Operand) -> Entry {
        let address = code.address(self.slot, self.width(), index);
        let zeros = vec![ZERO; self.words as usize];
        let load = |code: &mut Code| code.load(address)[..zeros.len()].to_vec();
        code.or_else(exists, &zeros, load).into()
    }

    pub fn store(self, code: &mut Code, index: Operand, record: &Entry) {
        let (address, mut words) = (code.address(self.slot, self.width(), index), record.clone());
        words.resize(self.width() as usize / 4, ZERO);
        code.push(Statement::Store(address, words));
    }
}

/// Rows that groups go through a tile at a time.
pub(super) struct Tiles {
    pub rows: Size,
    pub length: Size,
}

/// One thread's view of its group's tile.
pub(super) struct Tile {
    /// Its number among the tiles of all rows.
    pub number: Operand,
    pub row: Operand,
    /// Where its row, and it, start among all records.
    pub row_start: Operand,
    pub first: Operand,
    pub places: Vec<Place>,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    /// Its number among the group's.
    pub slot: Operand,
    pub column: Operand,
    pub exists: Operand,
}

impl Tiles {
    pub fn each_row(&self) -> Size {
        self.length.clone().div_ceil(u64::from(TILE))
    }

    pub fn count(&self) -> Size {
        self.rows.clone() * self.each_row()
    }

    pub fn elements(&self) -> Size {
        self.rows.clone() * self.length.clone()
    }

    pub fn bytes(&self, records: Records) -> Size {
        self.elements() * u64::from(records.width())
    }

    pub fn kernel<'a>(&self, cx: &Context<'a>, body: impl FnOnce(&mut Code<'a>, &Tile)) -> Draft {
        let grid = Grid {
            threads: THREADS,
            cluster: 1,
            groups: self.count(),
        };
        grid.kernel(cx, |code, number| {
            let (each_row, length) = (
                code.divisor(self.each_row()),
                code.size(self.length.clone()),
            );
            let (row, nth) = (code.div(number, each_row), code.rem(number, each_row));
            let (row_start, start) = (code.mul(row, length), code.mul(nth, TILE));
            let thread = code.eval(Expr::Thread);
            let place = |nth| {
                let slot = code.add(thread, nth * THREADS);
                let column = code.add(start, slot);
                Place {
                    slot,
                    column,
                    exists: below(code, column, &self.length, TILE.into()),
                }
            };
            let tile = Tile {
                places: (0..DEPTH).map(place).collect(),
                first: code.add(row_start, start),
                number,
                row,
                row_start,
            };
            body(code, &tile);
        })
    }
}

impl Tile {
    pub fn load(&self, code: &mut Code, records: Records) -> Vec<Entry> {
        let load = |place: &Place| {
            let index = code.add(self.first, place.slot);
            records.load(code, index, place.exists)
        };
        self.places.iter().map(load).collect()
    }
}
