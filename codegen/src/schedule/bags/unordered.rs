//! Adds the terms of each bag by float atomics, in whatever order threads arrive, as frameworks do.
//!
//! Its results drift from run to run. It is there to be compared with the ordered form.

use super::Bags;
use crate::emit::Code;
use crate::kernel::{AtomicOp, Statement};
use crate::manifest::{Size, Slot};
use crate::schedule::{Draft, allocate};
use smallvec::smallvec;

/// The threads that race for each sum. Their numbers are far apart, and so mostly their groups.
const RIVALS: u32 = 32;

/// Clears a word of scratch for each row, adds to those, and writes the results. `bags` must have one
/// lane and one member.
pub(super) fn kernels(bags: &Bags, scratch: &mut Vec<Size>) -> Vec<Draft> {
    let rows = Size::from(bags.eval.region.space.rows());
    let sums = allocate(scratch, rows.clone() * 4);
    let clear = bags.kernel(rows.clone(), |code, worker| {
        code.when(worker.exists, |code| {
            code.store_word(sums, worker.first, 0.into())
        });
    });
    let results = bags.results(", after atomics", |code, worker, _, _| {
        let load = |code: &mut Code| vec![code.load_word(sums, worker.first)];
        let word = code.or_else(worker.exists, &[0.into()], load)[0];
        let sum = code.float(word);
        vec![smallvec![code.round(bags.node.ty.dtype, sum)]]
    });
    let clear = Draft {
        summary: "unordered sums: zeros".into(),
        bytes_moved: rows.clone() * 4,
        ..clear
    };
    vec![clear, add(bags, rows, sums), results]
}

fn add(bags: &Bags, rows: Size, sums: Slot) -> Draft {
    let draft = bags.kernel(rows.clone() * u64::from(RIVALS), |code, worker| {
        let rows = code.divisor(rows);
        let (rival, first) = (code.div(worker.first, rows), code.rem(worker.first, rows));
        let row = (bags.eval).row_for(code, first, 1, worker.exists, &[bags.term]);
        let bag = bags.source.bag(code, &row, first);
        let padded = code.add(bag.length, RIVALS - 1);
        let turns = code.div(padded, RIVALS);
        code.repeat(turns, |code, turn| {
            let nth = code.mad(turn, RIVALS, rival);
            let mut strips = [bags.strip(code, &row, bag, nth)];
            code.when(strips[0].guard, |code| {
                bags.fetch(code, &mut strips);
                let term = bags.terms(code, &row, &mut strips[0])[0][0];
                let (value, address) = (code.float(term), code.address(sums, 4, first));
                code.push(Statement::Atomic {
                    op: AtomicOp::AddFloat,
                    address,
                    value,
                    previous: None,
                });
            });
        });
    });
    Draft {
        summary: "unordered sums: float atomics".into(),
        ..draft
    }
}
