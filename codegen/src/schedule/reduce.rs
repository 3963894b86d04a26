//! Schedules for regions with reductions, in which one team has a whole row.

use super::classes::{Class, Method, classes};
use super::layout::Layout;
use super::rows::Rows;
use super::strip::Evaluator;
use super::{Choice, Context, Draft, split};
use crate::emit::{Code, ZERO, accumulate};
use crate::fuse::{Kind, Region};
use crate::kernel::Operand;
use crate::manifest::Size;
use actlow_ir::Dim;
use std::ops::Add;

/// The most words that a thread loads at its start for the sake of later stages.
const MOST_EARLY_WORDS: usize = 48;

/// A variant for each class of the lengths promised, with vectors and without.
pub(super) fn variants(cx: &Context, region: &Region, scratch: &mut Vec<Size>) -> Vec<Choice> {
    let length = region.space.row_length();
    let promised = cx.graph.size_range(&length);
    let (length, classes) = (Size::from(length), classes(cx, region));
    let (vector, scalar) = (Layout::vector_for_fold(cx, region), Layout::scalar(cx));
    let (mut choices, mut covered) = (Vec::new(), 0);
    for class in &classes {
        let is_last = class.method == Method::Split;
        let is_promised = promised.lo <= class.longest as f64 || is_last;
        if class.longest <= covered || covered as f64 >= promised.hi || !is_promised {
            continue;
        }
        let workspace =
            is_last.then(|| split::Workspace::new(cx, region, class.tiling, covered, scratch));
        let fits = if is_last {
            Size::Fixed(1)
        } else {
            length.clone().at_most(class.longest)
        };
        for layout in vector.iter().chain([&scalar]) {
            let eval = Evaluator { cx, region, layout };
            choices.push(Choice {
                when: Size::all([fits.clone(), layout.condition.clone()]),
                kernels: match &workspace {
                    Some(workspace) => workspace.kernels(eval),
                    None => vec![whole_rows(eval, class)],
                },
            });
        }
        covered = class.longest;
    }
    if choices
        .last()
        .is_none_or(|choice| choice.when != Size::Fixed(1))
    {
        // A row longer than promised has no proof, but it still runs.
        let class = Class {
            longest: Dim::MAX,
            ..classes[classes.len() - 2]
        };
        let eval = Evaluator {
            cx,
            region,
            layout: &scalar,
        };
        choices.push(Choice {
            when: Size::Fixed(1),
            kernels: vec![whole_rows(eval, &class)],
        });
    }
    choices
}

fn whole_rows(eval: Evaluator, class: &Class) -> Draft {
    let Evaluator { cx, region, layout } = eval;
    // If no result has an element for the row, an empty row leaves nothing to do.
    let teams = match region.writes_that(false).is_empty() {
        true => Size::from(region.space.row_length()).min(1),
        false => Size::Fixed(1),
    };
    let is_resident = class.method == Method::Resident;
    let draft = Rows::kernel(eval, class.tiling, Size::Fixed(1), |code, rows| {
        if is_resident {
            resident(code, rows);
        } else {
            streamed(code, rows, class.longest);
        }
    });
    let passes = region.passes();
    let read = if is_resident {
        cx.bytes_read(region, passes.concat())
    } else {
        let each = passes.into_iter().map(|pass| cx.bytes_read(region, pass));
        each.fold(Size::Fixed(0), Add::add)
    };
    Draft {
        summary: format!("{class}, {}", layout.describe()),
        bytes_moved: read + cx.bytes_written(region, &region.writes),
        groups: [draft.groups[0].clone(), draft.groups[1].clone() * teams],
        ..draft
    }
}

fn resident(code: &mut Code, rows: &mut Rows) {
    let Evaluator { cx, region, layout } = rows.eval;
    let mut strips = rows.strips(code, ZERO);
    let loads: Vec<_> = region
        .of_kind(Kind::Load)
        .filter(|&id| region.values[id].varies)
        .collect();
    let words = loads.len() * strips.len() * layout.lanes as usize;
    let threads = rows.tiling.formation.threads();
    if words <= MOST_EARLY_WORDS && cx.limits.holds(threads, 2 * words as u32) {
        rows.eval.fetch(code, &mut strips, &loads, true);
    }
    for stage in region.stages() {
        let needed = region.needed(region.operands(&stage));
        rows.eval.fetch(code, &mut strips, &needed, true);
        rows.prepare(code, &needed);
        let partials = rows.partials(code, &stage, &mut strips);
        rows.conclude(code, &stage, partials);
    }
    rows.prepare_writes(code);
    rows.write_strips(code, &mut strips);
    rows.write_row(code);
}

fn streamed(code: &mut Code, rows: &mut Rows, longest: u64) {
    let region = rows.eval.region;
    let tiles = rows.length().div_ceil(rows.tiling.length());
    let most = tiles
        .as_fixed()
        .unwrap_or(longest.div_ceil(rows.tiling.length()));
    let tiles = code.size(tiles);
    // Each pass starts where the one before ended, on what the cache is likeliest to hold.
    let tile_of = |code: &mut Code, pass: usize, step: Operand| match pass % 2 {
        0 => step,
        _ => {
            let last = code.sub(tiles, 1);
            code.sub(last, step)
        }
    };
    let stages = region.stages();
    for (pass, stage) in stages.iter().enumerate() {
        rows.prepare(code, &region.needed(region.operands(stage)));
        let partials = accumulate(
            code,
            &rows.monoids(stage),
            tiles,
            most,
            &mut |code, step, _| {
                let tile = if most > 1 {
                    tile_of(code, pass, step)
                } else {
                    step
                };
                let mut strips = rows.strips(code, tile);
                rows.partials(code, stage, &mut strips)
            },
        );
        rows.conclude(code, stage, partials);
    }
    rows.prepare_writes(code);
    code.repeat(tiles, |code, step| {
        let tile = tile_of(code, stages.len(), step);
        let mut strips = rows.strips(code, tile);
        rows.write_strips(code, &mut strips);
    });
    rows.write_row(code);
}
