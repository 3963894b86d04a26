//! How much of a row a team keeps in registers from one pass to the next, and in what form.
//!
//! This changes the traffic and never the tree, so variants that hold different amounts still give
//! the same bits.

use super::Context;
use super::classes::{Class, Tiling};
use super::layout::Stepping;
use super::limits::OVERHEAD;
use super::strip::Evaluator;
use super::tile::segment;
use crate::emit::{RADIX, words};
use crate::fuse::{Kind, Region, ValueId};

/// With no more words than this to a thread, a multiprocessor still runs several groups.
const FEW_WORDS: u64 = 32;

/// The most guarded strips in a kernel for a named length, which keeps its text short.
const MOST_GUARDED: u64 = 16;

pub(super) struct Holding {
    /// The most tiles in a row.
    pub tiles: u64,
    /// The first tiles, which stay in registers. The others are read again in each pass.
    pub held: u64,
    /// The loads that several passes need.
    pub loads: Vec<ValueId>,
    /// Whether only those stay, as they were loaded, and each pass computes its own values from
    /// them. That halves the registers that a 16-bit row takes.
    pub recomputes: bool,
    /// The registers that should then suffice. A compiler that is not told spends the savings.
    pub registers: Option<u32>,
}

impl Holding {
    pub fn of(eval: Evaluator, class: &Class) -> Self {
        let (Evaluator { cx, region, layout }, tiling) = (eval, class.tiling);
        let (across, depth) = (tiling.formation.across, u64::from(tiling.depth));
        // A strip's lanes belong to as many rows, or else to one.
        let lanes = u64::from(layout.lanes);
        let (rows, vector) = if across { (lanes, 1) } else { (1, lanes) };
        let fixed = region.space.row_length().as_fixed();
        let each_row = share(tiling, fixed.unwrap_or(class.longest)).next_multiple_of(vector);
        let tiles = each_row.div_ceil(depth).max(1);
        let most = match fixed {
            // Nested loops make another tree than tiles in a line.
            _ if tiles > RADIX.into() => 0,
            Some(_) => tiles,
            None => tiles.min((MOST_GUARDED * vector / depth).max(2)),
        };

        let loads = repeated_loads(region);
        let bytes: u64 = loads.iter().map(|&id| bytes_as_loaded(eval, id)).sum();
        let (each, tile) = (u64::from(words_held(cx, region)), depth * rows);
        let room = u64::from(cx.limits.room(cx.limits.roomy_threads()));
        let as_values = each_row * rows * each;
        let as_loads = (each_row * rows * bytes).div_ceil(4) + tile * (each - 1);
        let (held, recomputes) = match tiles == most {
            true if tiles == 1 || as_values <= room.min(as_loads.max(FEW_WORDS)) => (tiles, false),
            true if bytes > 0 && as_loads <= room => (tiles, true),
            // Strided rows are short, and their groups small: several had better share the registers.
            _ if across => (0, true),
            _ => {
                let spare = 4 * room.saturating_sub(tile * each);
                (spare.checked_div(tile * bytes).unwrap_or(0).min(most), true)
            }
        };
        Self {
            tiles,
            held,
            loads,
            recomputes,
            registers: (recomputes && held == tiles && fixed.is_some())
                .then_some(as_loads as u32 + OVERHEAD),
        }
    }

    /// The most tiles that each pass reads again.
    pub fn streamed(&self) -> u64 {
        self.tiles - self.held
    }
}

/// The most elements that fall to one thread in a row of `length`.
fn share(tiling: Tiling, length: u64) -> u64 {
    let each = segment(tiling, length.into()).div_ceil(u64::from(tiling.formation.members));
    each.as_fixed().unwrap_or(length)
}

fn repeated_loads(region: &Region) -> Vec<ValueId> {
    let passes = region.passes().into_iter();
    let passes: Vec<_> = passes.map(|targets| region.needed(targets)).collect();
    let is_repeated = |id: &ValueId| {
        region.values[*id].varies && passes.iter().filter(|pass| pass.contains(id)).count() > 1
    };
    region.of_kind(Kind::Load).filter(is_repeated).collect()
}

/// Elements share a register only if they were loaded together.
fn bytes_as_loaded(eval: Evaluator, load: ValueId) -> u64 {
    let access = eval.cx.load(eval.region, load);
    let bytes = access.ty.dtype.bytes() as u64;
    match eval.layout.stepping(&access) {
        Stepping::Contiguous => bytes,
        _ => bytes.max(4),
    }
}

/// The most words that a thread keeps for one element: those that earlier stages left for later
/// ones, and those that a stage loads before it starts.
pub(super) fn words_held(cx: &Context, region: &Region) -> u32 {
    let phases = region.passes();
    let (mut made, mut last_read) = (
        vec![None; region.values.len()],
        vec![0; region.values.len()],
    );
    for (phase, targets) in phases.iter().enumerate() {
        let mut new = region.needed(targets.iter().copied());
        new.retain(|&id| made[id].is_none());
        new.iter().for_each(|&id| made[id] = Some(phase));
        for &id in region.operands(&new).iter().chain(targets) {
            last_read[id] = phase;
        }
    }
    let held_in = |phase| {
        let held = region
            .values
            .iter()
            .enumerate()
            .filter(|&(id, value)| match made[id] {
                // The last pass loads a little at a time.
                Some(made) if made == phase => {
                    value.varies && value.kind == Kind::Load && phase + 1 < phases.len()
                }
                Some(made) => value.varies && made < phase && phase <= last_read[id],
                None => false,
            });
        held.map(|(_, value)| words(cx.graph[value.node].ty.dtype) as u32)
            .sum()
    };
    (0..phases.len()).map(held_in).fold(1, u32::max)
}
