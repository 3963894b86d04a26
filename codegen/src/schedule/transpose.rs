//! The schedule for elementwise work that reads a tensor across its rows.
//!
//! The elements form a matrix along whose rows the results are contiguous, and down whose columns
//! that tensor is. A group takes a tile of it: its threads load down the columns, trade elements
//! through shared memory, and work along the rows.

use super::elementwise::bytes_moved;
use super::layout::Layout;
use super::strip::{Evaluator, Strip, guarded};
use super::{Choice, Context, Draft, Grid, below};
use crate::emit::{Code, Fetched};
use crate::fuse::{Kind, Region, Run, Space, ValueId};
use crate::index::Index;
use crate::kernel::{Expr, Operand, Scope};
use crate::manifest::Size;
use actlow_ir::Dim;
use smallvec::smallvec;
use std::rc::Rc;

const THREADS: u32 = 256;
/// The rows and the columns of a tile.
const SIDES: [u32; 2] = [32, 64];
/// With this many shared words to a row, the elements of a column lie in different banks.
const PITCH: u32 = SIDES[1] + 1;
/// A thinner matrix would leave most of a tile empty, and wastes little of a cache line without.
const THINNEST: u64 = 16;

/// Adds the variants for `region`, if it has a load that gains by them.
pub(super) fn offer(cx: &Context, region: &Region, choices: &mut Vec<Choice>) {
    let mut loads = region.of_kind(Kind::Load);
    let Some((region, crossing)) = &loads.find_map(|load| as_matrix(cx, region, load)) else {
        return;
    };
    let sides = region.space.runs.iter();
    let is_thick = Size::all(sides.map(|run| Size::Fixed(THINNEST).at_most(&run.extent)));
    let (vector, scalar) = (Layout::vector_for_fold(cx, region), Layout::scalar(cx));
    for layout in vector.iter().chain([&scalar]) {
        let when = Size::all([is_thick.clone(), layout.condition.clone()]);
        cx.offer(choices, when, || {
            vec![kernel(Evaluator { cx, region, layout }, crossing)]
        });
    }
}

/// A flat region over the matrix down whose columns `load` is contiguous, and every load that is.
fn as_matrix(cx: &Context, flat: &Region, load: ValueId) -> Option<(Region, Vec<ValueId>)> {
    let period = |id: ValueId| flat.values[id].position.period();
    let width = period(load).filter(|width| !width.is_one())?;
    let runs = [flat.space.count().divide(&width)?, width.clone()].map(|extent: Dim| Run {
        extent,
        folded: false,
    });
    let space = Space {
        runs: runs.into(),
        role: flat.space.role.clone(),
    };
    let element = space.element();
    let crosses = |&id: &ValueId| {
        let position = flat.values[id].position.with_coordinate(&element);
        // A value that is repeated along a row has the same period, and needs no help.
        period(id).as_ref() == Some(&width)
            && cx.load(flat, id).ty.dtype.bytes() <= 4
            && position.is_some_and(|position: Index| position.depends_on(&|run| run == 1))
    };
    if !crosses(&load) || !flat.picks.is_empty() {
        return None;
    }
    let mut region = flat.clone();
    for value in &mut region.values {
        value.position = Rc::new(value.position.with_coordinate(&element)?);
    }
    for write in &mut region.writes {
        write.position = write.position.with_coordinate(&element)?;
    }
    region.space = space;
    Some((region, flat.of_kind(Kind::Load).filter(crosses).collect()))
}

fn kernel(eval: Evaluator, crossing: &[ValueId]) -> Draft {
    let runs = &eval.region.space.runs;
    let [down, along] =
        [0, 1].map(|run| Size::from(&runs[run].extent).div_ceil(u64::from(SIDES[run])));
    let grid = Grid {
        threads: THREADS,
        cluster: 1,
        groups: down * along.clone(),
    };
    let draft = grid.kernel(eval.cx, |code, group| {
        let along = code.divisor(along);
        let tile = [code.div(group, along), code.rem(group, along)];
        let corner = [0, 1].map(|run| code.mul(tile[run], SIDES[run]));
        let mut columns = Share::new(code, eval, corner, 0, 1);
        let mut rows = Share::new(code, eval, corner, 1, eval.layout.lanes);
        let others = eval.region.of_kind(Kind::Load);
        let others: Vec<_> = others.filter(|id| !crossing.contains(id)).collect();
        eval.fetch(code, &mut columns.strips, crossing, false);
        eval.fetch(code, &mut rows.strips, &others, false);
        code.reserve_shared(SIDES[0] * PITCH);
        for (nth, &load) in crossing.iter().enumerate() {
            if nth > 0 {
                code.barrier(Scope::Group);
            }
            trade(code, eval, load, &mut columns, &mut rows);
        }
        eval.finish(
            code,
            None,
            &mut rows.strips,
            &eval.region.writes_that(false),
        );
    });
    Draft {
        summary: format!(
            "elementwise, transposed in tiles of {} by {}, {}",
            SIDES[0],
            SIDES[1],
            eval.layout.describe()
        ),
        bytes_moved: bytes_moved(eval),
        ..draft
    }
}

/// Hands each element of `load` from the thread that fetched it to the one that needs it.
fn trade(code: &mut Code, eval: Evaluator, load: ValueId, from: &mut Share, to: &mut Share) {
    let dtype = eval.cx.load(eval.region, load).ty.dtype;
    from.each(code, |code, strip, word| {
        let value = code.isolate(dtype, &strip.fetched(load)[0]);
        code.share(word, value);
    });
    code.barrier(Scope::Group);
    to.each(code, |code, strip, word| {
        let lanes = (0..strip.lanes).map(|lane| Fetched::alone(code.shared(word, lane)));
        *strip.fetched(load) = lanes.collect();
    });
}

/// A thread's share of a tile.
struct Share {
    strips: Vec<Strip>,
    /// The shared word of the first strip, and the distance to that of the next.
    word: Operand,
    spacing: u32,
}

impl Share {
    /// Neighbouring threads take neighbouring strips of `lanes` along the run `near`.
    fn new(
        code: &mut Code,
        eval: Evaluator,
        corner: [Operand; 2],
        near: usize,
        lanes: u32,
    ) -> Self {
        let (far, in_line) = (1 - near, SIDES[near] / lanes);
        let (thread, lines) = (code.eval(Expr::Thread), THREADS / in_line);
        let mut within = [code.div(thread, in_line); 2];
        let place = code.rem(thread, in_line);
        within[near] = code.mul(place, lanes);
        let first = [0, 1].map(|run| code.add(corner[run], within[run]));
        let strip = |step: u32| {
            let steps = [0, 1].map(|run| Operand::from(if run == far { step } else { 0 }));
            let [row, column] = [0, 1].map(|run| {
                let coordinate = code.add(first[run], steps[run]);
                let extent = Size::from(&eval.region.space.runs[run].extent);
                below(code, coordinate, &extent, SIDES[run].into())
            });
            let coordinates = [0, 1].map(|run| smallvec![first[run], steps[run]]);
            eval.strip_at(coordinates.into(), lanes, code.both(row, column))
        };
        Self {
            strips: (0..SIDES[far]).step_by(lines as usize).map(strip).collect(),
            word: code.mad(within[0], PITCH, within[1]),
            spacing: lines * [PITCH, 1][far],
        }
    }

    /// Visits each strip that exists, with its shared word.
    fn each(&mut self, code: &mut Code, mut visit: impl FnMut(&mut Code, &mut Strip, Operand)) {
        let mut step = 0;
        guarded(code, &mut self.strips, |code, strip| {
            let word = code.add(self.word, step);
            visit(code, strip, word);
            step += self.spacing;
        });
    }
}
