//! The schedule for scans and recurrences. A team goes along its row a tile at a time: each thread
//! scans a few consecutive elements, and the team scans the threads' totals.

use super::classes::Tiling;
use super::layout::Layout;
use super::rows::Rows;
use super::strip::{Evaluator, contributions};
use super::{Choice, Context, Draft};
use crate::emit::{Code, Element, accumulate};
use crate::fuse::{Region, ValueId};
use crate::kernel::Operand;
use crate::manifest::Size;
use actlow_ir::{Dim, Op};
use smallvec::smallvec;

const DEPTH: u32 = 8;
/// The longest row for a small team.
const SHORT: u64 = 512;

pub(super) fn variants(cx: &Context, region: &Region, scan: ValueId) -> Vec<Choice> {
    let ([small, large], vector) = if region.space.innermost().folded {
        let tilings = [16, 256].map(|members| Tiling::along(members, DEPTH, 1));
        (tilings, Layout::vector_for_fold(cx, region))
    } else {
        ([8, 64].map(|members| Tiling::across(members, DEPTH)), None)
    };
    let (length, scalar) = (Size::from(region.space.row_length()), Layout::scalar(cx));
    let mut choices = Vec::new();
    for (tiling, longest) in [(small, SHORT), (large, Dim::MAX)] {
        let fits = if longest == Dim::MAX {
            Size::Fixed(1)
        } else {
            length.clone().at_most(longest)
        };
        for layout in vector.iter().chain([&scalar]) {
            let when = Size::all([fits.clone(), layout.condition.clone()]);
            cx.offer(&mut choices, when, || {
                vec![kernel(
                    Evaluator { cx, region, layout },
                    tiling,
                    longest,
                    scan,
                )]
            });
        }
    }
    choices
}

fn kernel(eval: Evaluator, tiling: Tiling, longest: u64, scan: ValueId) -> Draft {
    let Evaluator { cx, region, layout } = eval;
    let operands = region.operands(&[scan]);
    let draft = Rows::kernel(eval, tiling, Size::Fixed(1), |code, rows| {
        rows.prepare(code, &region.needed(operands.clone()));
        let tiles = rows.length().div_ceil(tiling.length());
        let most = tiles
            .as_fixed()
            .unwrap_or(longest.div_ceil(tiling.length()));
        let tiles = code.size(tiles);
        accumulate(
            code,
            &[eval.monoid(scan)],
            tiles,
            most,
            &mut |code, tile, before| vec![scan_tile(code, rows, scan, tile, &before[0])],
        );
    });
    Draft {
        summary: format!(
            "a scan in tiles of {}, {}",
            tiling.length(),
            layout.describe()
        ),
        bytes_moved: cx.bytes_read(region, operands) + cx.bytes_written(region, &region.writes),
        ..draft
    }
}

/// Writes one tile's results, given the combination of the tiles before, and returns its total.
fn scan_tile(
    code: &mut Code,
    rows: &mut Rows,
    scan: ValueId,
    tile: Operand,
    carry: &Element,
) -> Element {
    let (eval, monoid) = (rows.eval, rows.eval.monoid(scan));
    let needed = eval.region.needed(eval.region.operands(&[scan]));
    let (columns, mut strips): (Vec<_>, Vec<_>) = rows
        .consecutive_strips(code, tile, &rows.length())
        .into_iter()
        .unzip();
    eval.fetch(code, &mut strips, &needed, true);
    let lanes = eval.layout.lanes as usize;
    let terms = contributions(code, &mut strips, &vec![monoid; lanes], |code, strip| {
        eval.compute(code, Some(&rows.strip), strip, &needed);
        eval.terms(code, &rows.strip, strip, scan)
    });
    let mut prefixes: Vec<Element> = terms.into_iter().flatten().collect();
    for nth in 1..prefixes.len() {
        prefixes[nth] = monoid.combine(code, &prefixes[nth - 1], &prefixes[nth]);
    }
    let [before, total] = rows
        .team
        .scan(code, monoid, prefixes[prefixes.len() - 1].clone());
    let before = monoid.combine(code, carry, &before);
    let mut results: Vec<_> = prefixes
        .iter()
        .map(|prefix| monoid.combine(code, &before, prefix))
        .collect();
    match eval.cx.graph[eval.region.values[scan].node].op {
        Op::Scan {
            exclusive: true, ..
        } => {
            let (is_first, identity) = (code.eq(columns[0], 0), monoid.finite_identity(code));
            results.insert(0, code.choose(is_first, &identity, &before));
        }
        Op::Recurrence(_) => results
            .iter_mut()
            .for_each(|pair| *pair = smallvec![pair[1]]),
        _ => {}
    }
    for (strip, results) in strips.iter_mut().zip(results.chunks(lanes)) {
        strip.values[scan] = results.to_vec();
    }
    rows.write_strips(code, &mut strips);
    total
}
