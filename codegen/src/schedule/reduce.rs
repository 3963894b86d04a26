//! Schedules for regions with reductions, in which one team has a whole row.
//!
//! The team passes over its row once for each stage, and once more to write. It keeps the first
//! tiles in registers, which are all that there are unless the row is long, and reads the others
//! again.

use super::classes::{Class, Classes};
use super::holding::Holding;
use super::layout::Layout;
use super::rows::{Rows, Spare};
use super::strip::Evaluator;
use super::tile::{Tile, segment};
use super::{Choice, Context, Draft, split};
use crate::emit::{Code, Element, accumulate_onto, combine_each};
use crate::fuse::{Kind, Region, ValueId};
use crate::kernel::Operand;
use crate::manifest::Size;
use actlow_ir::Dim;
use std::ops::Add;

/// The most words that a thread loads at its start for the sake of later stages.
const MOST_EARLY_WORDS: u32 = 48;

/// In a smaller batch, the repeats of the last row could outnumber the rows.
const FEW_ROWS: u64 = 128;

/// A variant for each class of the lengths promised, with vectors and without.
pub(super) fn variants(cx: &Context, region: &Region, scratch: &mut Vec<Size>) -> Vec<Choice> {
    let length = region.space.row_length();
    let promised = cx.graph.size_range(&length);
    let (length, classes) = (Size::from(length), Classes::of(cx, region));
    let vector = classes
        .have_vectors
        .then(|| Layout::vector_for_fold(cx, region));
    let layouts = Vec::from_iter(vector.flatten().into_iter().chain([Layout::scalar(cx)]));
    let evaluators = || {
        layouts
            .iter()
            .map(|layout| Evaluator { cx, region, layout })
    };
    let (mut choices, mut covered) = (Vec::new(), 0);
    for class in &classes.whole {
        if promised.lo <= class.longest as f64 && (covered as f64) < promised.hi.max(1.0) {
            for eval in evaluators() {
                let fits = length.clone().at_most(class.longest);
                let when = Size::all([fits, eval.layout.condition.clone()]);
                cx.offer(&mut choices, when, || vec![whole_rows(eval, class)]);
            }
            covered = class.longest;
        }
    }
    if (covered as f64) < promised.hi {
        let workspace = split::Workspace::new(cx, region, classes.split, covered, scratch);
        // Several passes take many kernels, and realigned ones are nearly as good as any.
        let is_spared = length.as_fixed().is_none()
            && !classes.split.formation.across
            && !region.writes_that(true).is_empty();
        for eval in evaluators().filter(|eval| !is_spared || eval.layout.lanes == 1) {
            let when = eval.layout.condition.clone();
            cx.offer(&mut choices, when, || workspace.kernels(eval));
        }
    }
    // A row longer than promised has no proof, but it still runs.
    let any = Class {
        tiling: classes.split,
        longest: Dim::MAX,
    };
    cx.offer(&mut choices, Size::Fixed(1), || {
        Vec::from_iter(evaluators().next_back().map(|eval| whole_rows(eval, &any)))
    });
    choices
}

fn whole_rows(eval: Evaluator, class: &Class) -> Draft {
    let Evaluator { cx, region, .. } = eval;
    let (holding, length) = (Holding::of(eval, class), region.space.row_length());
    // If no result has an element for the row, an empty row leaves nothing to do.
    let teams = match region.writes_that(false).is_empty() {
        true => Size::from(&length).min(1),
        false => Size::Fixed(1),
    };
    // A row that is overwritten cannot be read by a second team.
    let is_read = |slot| region.homes.values().any(|&home| home == slot);
    let is_in_place = region.writes.iter().any(|write| is_read(write.slot));
    let is_small = region
        .space
        .rows()
        .as_fixed()
        .is_some_and(|rows| rows < FEW_ROWS);
    let spare = if is_in_place || is_small {
        Spare::Idles
    } else {
        Spare::Repeats
    };
    let draft = Rows::kernel_where(spare, eval, class.tiling, Size::Fixed(1), |code, rows| {
        code.registers = holding.registers;
        rows.realign(code, holding.tiles, holding.streamed() > 0);
        Passes::new(code, rows, &holding).run(code);
    });
    let held = holding.held * class.tiling.length();
    let place = match (holding.held, holding.streamed()) {
        (_, 0) => "in registers".into(),
        (0, _) => "streamed".into(),
        _ => format!("streamed but for {held} in registers"),
    };
    Draft {
        summary: format!("{}, {}", class.describe(&place), draft.summary),
        bytes_moved: bytes_read(eval, &holding, held) + cx.bytes_written(region, &region.writes),
        groups: [draft.groups[0].clone(), draft.groups[1].clone() * teams],
        ..draft
    }
}

/// What all the passes read, if `held` elements of each row are read only once.
fn bytes_read(Evaluator { cx, region, .. }: Evaluator, holding: &Holding, held: u64) -> Size {
    let (passes, length) = (region.passes(), Size::from(region.space.row_length()));
    let once = cx.bytes_read(region, passes.concat());
    if holding.streamed() == 0 {
        return once;
    }
    let each = passes.into_iter().map(|pass| cx.bytes_read(region, pass));
    let again = each.fold(Size::Fixed(0), Add::add) - once.clone();
    once + again / length.clone() * (length - held)
}

/// A team's passes over its row.
struct Passes<'r, 'a> {
    rows: &'r mut Rows<'a>,
    holding: &'r Holding,
    held: Vec<Tile>,
    /// The number of tiles after those.
    streamed: Operand,
}

impl<'r, 'a> Passes<'r, 'a> {
    /// Starts to load the tiles that stay in registers.
    fn new(code: &mut Code, rows: &'r mut Rows<'a>, holding: &'r Holding) -> Self {
        let Evaluator { cx, region, layout } = rows.eval;
        let held = (0..holding.held as u32).map(|tile| rows.tile_at(code, tile.into()));
        let mut held: Vec<_> = held.collect();
        let loads = region.of_kind(Kind::Load);
        let loads: Vec<_> = loads.filter(|&id| region.values[id].varies).collect();
        let strips: usize = held.iter().map(|tile| tile.strips.len()).sum();
        let words = (loads.len() * strips) as u32 * layout.lanes;
        let room = cx.limits.room(rows.tiling.formation.threads());
        let is_early = !holding.recomputes && words <= MOST_EARLY_WORDS.min(room / 2);
        rows.fetch(
            code,
            &mut held,
            if is_early { &loads } else { &holding.loads },
        );
        let span = u64::from(rows.tiling.formation.members * rows.tiling.depth);
        let tiles = segment(rows.tiling, rows.length()).div_ceil(span);
        Self {
            streamed: code.size(tiles - holding.held),
            rows,
            holding,
            held,
        }
    }

    fn run(mut self, code: &mut Code<'a>) {
        let region = self.rows.eval.region;
        let stages = region.stages();
        for (pass, stage) in stages.iter().enumerate() {
            self.rows
                .prepare(code, &region.needed(region.operands(stage)));
            let partials = self.reduce(code, stage, pass);
            self.rows.conclude(code, stage, partials);
        }
        self.rows.team.disband(code);
        self.rows.prepare_writes(code);
        for tile in &mut self.held {
            revisit(code, self.holding, tile, stages.len());
            self.rows.write_held(code, tile);
        }
        if self.holding.streamed() > 0 {
            code.repeat(self.streamed, |code, step| {
                let mut tile = self.streamed_tile(code, stages.len(), step);
                self.rows.write_tile(code, &mut tile);
            });
        }
        self.rows.write_row(code);
    }

    /// The thread's partial results. They take in one tile after another, held or not.
    fn reduce(&mut self, code: &mut Code<'a>, stage: &[ValueId], pass: usize) -> Vec<Element> {
        let (monoids, held) = (self.rows.monoids(stage), self.held.len());
        let mut order: Vec<_> = (0..held).map(Some).collect();
        order.extend((self.holding.streamed() > 0).then_some(None));
        if goes_backwards(pass) {
            order.reverse();
        }
        let take_in = |so_far: Option<Vec<Element>>, next: Option<usize>| {
            Some(match next {
                Some(number) => {
                    revisit(code, self.holding, &mut self.held[number], pass);
                    let own = self.rows.reduce_tile(code, stage, &mut self.held[number]);
                    combine_each(code, &monoids, so_far.as_deref(), &own)
                }
                None => {
                    let (count, most) = (self.streamed, self.holding.streamed());
                    accumulate_onto(code, &monoids, so_far, count, most, &mut |code, step, _| {
                        let mut tile = self.streamed_tile(code, pass, step);
                        self.rows.reduce_tile(code, stage, &mut tile)
                    })
                }
            })
        };
        order.into_iter().fold(None, take_in).unwrap_or_default()
    }

    fn streamed_tile(&self, code: &mut Code, pass: usize, mut step: Operand) -> Tile {
        if goes_backwards(pass) && self.holding.streamed() > 1 {
            let last = code.sub(self.streamed, 1);
            step = code.sub(last, step);
        }
        let number = code.add(step, self.holding.held as u32);
        self.rows.tile_at(code, number)
    }
}

/// Each pass starts where the one before ended, on what the cache is likeliest to hold.
fn goes_backwards(pass: usize) -> bool {
    pass % 2 == 1
}

/// Readies a held tile for a pass.
fn revisit(code: &mut Code, holding: &Holding, tile: &mut Tile, pass: usize) {
    if holding.recomputes && pass > 0 {
        for strip in &mut tile.strips {
            strip.forget(code, &holding.loads);
        }
    }
}
