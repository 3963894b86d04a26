//! Sorts within a group: a bitonic network, of which a thread does three stages at a time in its
//! registers. Entries are distinct, so the network's lack of stability does not show.

use crate::emit::{Code, ZERO};
use crate::kernel::{Expr, Operand, Scope};
use smallvec::SmallVec;

/// Unsigned words that compare as one number, lowest first.
pub(super) type Entry = SmallVec<[Operand; 4]>;

/// The entries that a thread holds.
pub(super) const DEPTH: u32 = 8;
const DEPTH_BITS: u32 = DEPTH.ilog2();

/// Batcher's odd-even merge sort of eight.
#[rustfmt::skip]
const SORT: [(usize, usize); 19] = [
    (0, 1), (2, 3), (4, 5), (6, 7), (0, 2), (1, 3), (4, 6), (5, 7), (1, 2), (5, 6),
    (0, 4), (1, 5), (2, 6), (3, 7), (2, 4), (3, 5), (1, 2), (3, 4), (5, 6),
];

/// Three stages of a bitonic merge.
#[rustfmt::skip]
const MERGE: [(usize, usize); 12] = [
    (0, 4), (1, 5), (2, 6), (3, 7), (0, 2), (1, 3), (4, 6), (5, 7), (0, 1), (2, 3), (4, 5), (6, 7),
];

/// Shared memory with a slot for each entry of a group.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    count: u32,
    words: u32,
}

impl Slots {
    /// Sorts the entries of each `1 << merges` neighbouring threads into as many times [`DEPTH`]
    /// neighbouring slots. Every thread of the group must give the same `merges`.
    pub fn sorted(code: &mut Code, threads: u32, mut own: Vec<Entry>, merges: Operand) -> Self {
        let slots = Self {
            count: threads * DEPTH,
            words: own[0].len() as u32,
        };
        code.reserve_shared(slots.count * slots.words);
        exchange(code, &mut own, &SORT);
        let first = window(code, ZERO, ZERO, merges);
        slots.write(code, &first, &own);
        code.repeat(merges, |code, merge| {
            // The stages go through the bits of a slot's number from the top, three to a round. The
            // last round may repeat a stage, which changes nothing.
            let (merged, stages) = (code.add(merge, 1), code.add(merge, 2 * DEPTH_BITS));
            let rounds = code.div(stages, DEPTH_BITS);
            code.repeat(rounds, |code, round| {
                let passed = code.mul(round, DEPTH_BITS);
                let passed = code.min(passed, merged);
                let lowest = code.sub(merged, passed);
                let places = window(code, lowest, merged, merges);
                let mut own: Vec<_> = places.iter().map(|&at| slots.read(code, at)).collect();
                exchange(code, &mut own, &MERGE);
                slots.write(code, &places, &own);
            });
        });
        slots
    }

    pub fn read(self, code: &mut Code, slot: Operand) -> Entry {
        let word = |word| {
            let index = self.index(code, slot, word);
            code.eval(Expr::Shared(index))
        };
        (0..self.words).map(word).collect()
    }

    fn write(self, code: &mut Code, places: &[Operand], entries: &[Entry]) {
        for (&slot, entry) in places.iter().zip(entries) {
            for (word, &value) in (0..).zip(entry) {
                let index = self.index(code, slot, word);
                code.share(index, value);
            }
        }
        code.barrier(Scope::Group);
    }

    /// Whichever window is in use, 32 neighbouring threads meet 32 different banks.
    fn index(self, code: &mut Code, slot: Operand, word: u32) -> Operand {
        let high = code.shr(slot, DEPTH_BITS);
        let spread = code.xor(slot, high);
        code.add(spread, word * self.count)
    }
}

/// The thread's slots, whose numbers differ in the three bits from `lowest`. They are listed backwards
/// if its run is to fall after `merged` of the `merges`, so that the next merge meets a bitonic run.
fn window(code: &mut Code, lowest: Operand, merged: Operand, merges: Operand) -> Vec<Operand> {
    let thread = code.eval(Expr::Thread);
    let (member, below) = (
        low_bits(code, thread, merges),
        low_bits(code, thread, lowest),
    );
    let (run, above) = (code.shr(member, merged), code.sub(thread, below));
    let falls = code.and(run, 1);
    let (first, flip) = (code.mad(above, DEPTH, below), code.mul(falls, DEPTH - 1));
    let slot = |nth| {
        let nth = code.xor(flip, nth);
        let offset = code.shl(nth, lowest);
        code.add(first, offset)
    };
    (0..DEPTH).map(slot).collect()
}

/// The lowest `count` bits of `word`.
pub(super) fn low_bits(code: &mut Code, word: Operand, count: Operand) -> Operand {
    let power = code.shl(1, count);
    let mask = code.sub(power, 1);
    code.and(word, mask)
}

/// Puts each of `pairs` in order, one after another.
fn exchange(code: &mut Code, entries: &mut [Entry], pairs: &[(usize, usize)]) {
    for &(low, high) in pairs {
        let (a, b) = (entries[low].clone(), entries[high].clone());
        let mut swaps = code.lt(b[0], a[0]);
        for (&a, &b) in a.iter().zip(&b).skip(1) {
            let (is_tied, is_less) = (code.eq(a, b), code.lt(b, a));
            let still = code.both(is_tied, swaps);
            swaps = code.either(is_less, still);
        }
        for (word, (a, b)) in a.into_iter().zip(b).enumerate() {
            entries[low][word] = code.select(swaps, b, a);
            entries[high][word] = code.select(swaps, a, b);
        }
    }
}
