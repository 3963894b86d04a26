//! The stretch of a row that a team takes at once, and which thread has which element of it.

use super::classes::Tiling;
use super::layout::{multiple, vector_lanes};
use super::rows::Rows;
use super::strip::{Evaluator, Strip};
use crate::emit::{Code, Element, TRUE, ZERO};
use crate::fuse::ValueId;
use crate::kernel::Operand;
use crate::manifest::Size;
use std::ops::RangeInclusive;

/// The groups of a cluster divide a row at multiples of this, which keeps vectors whole.
const SEGMENT_GRANULE: u64 = 32;

/// The elements whose last loads a thread issues together. More would only take registers.
const WRITTEN_TOGETHER: usize = 8;

/// One thread's view of a tile. In a cluster, each group has tiles of its own segment of the row.
pub(super) struct Tile {
    pub strips: Vec<Strip>,
    /// The tile's first column.
    pub start: Operand,
    /// The elements from there to the end of the segment.
    pub left: Operand,
    /// Bounds on the number of elements in the tile.
    pub elements: RangeInclusive<u32>,
    /// The columns from the start to the thread's first strip.
    pub own: Operand,
    /// The columns from that strip to each.
    pub steps: Vec<Operand>,
}

/// The elements of a row that fall to each group of a cluster. The last may have fewer.
pub(super) fn segment(tiling: Tiling, length: Size) -> Size {
    match u64::from(tiling.formation.cluster) {
        1 => length,
        groups => length.div_ceil(groups * SEGMENT_GRANULE) * SEGMENT_GRANULE,
    }
}

impl Rows<'_> {
    /// The elements in a vector along the row, and how many of them a thread takes together.
    ///
    /// Which elements a thread takes fixes the bits, so it cannot depend on alignment. Threads take
    /// turns by vectors if the length allows those at all, and else by single elements.
    fn turn(&self) -> (u64, Size) {
        let Evaluator { cx, region, layout } = self.eval;
        if self.tiling.formation.across || !region.space.innermost().folded {
            return (1, Size::Fixed(1));
        }
        let vector = vector_lanes(cx, region);
        let by_vectors = match layout.lanes {
            1 if self.tiling.formation.members > 1 => {
                multiple(&region.space.innermost().extent, vector)
            }
            _ => Size::Fixed(1),
        };
        (vector.into(), (by_vectors * u64::from(vector)).max(1))
    }

    /// The thread's part of the tile with this number.
    pub fn tile_at(&self, code: &mut Code, number: Operand) -> Tile {
        let mut tile = self.bounds(code, number);
        let members = u64::from(self.tiling.formation.members);
        let ((lanes, step), (vector, turn)) = (self.lanes(), self.turn());
        let lane_stride = (turn.clone().at_most(1) * members).max(1);
        let spacing = code.size(turn.clone());
        tile.own = code.mul(self.team.member, spacing);
        let first = code.add(tile.start, tile.own);
        let ahead = code.saturating_sub(tile.left, tile.own);
        let [least, most] = [tile.elements.start(), tile.elements.end()].map(|&it| u64::from(it));
        for nth in (0..u64::from(self.tiling.depth)).step_by(step as usize) {
            let (vectors, lane) = (nth / vector * vector * members, nth % vector);
            let lowest = lane_stride.clone() * lane + vectors;
            if lowest.as_fixed().unwrap_or(vectors + lane) >= most {
                break;
            }
            let highest = (lowest + turn.clone() * (members - 1)).as_fixed();
            let stride = code.size(lane_stride.clone());
            let lane = code.mul(stride, lane as u32);
            let step = code.add(lane, vectors as u32);
            let exists = match highest {
                Some(highest) if highest < least => TRUE,
                _ => code.lt(step, ahead),
            };
            let column = [first, lane, (vectors as u32).into()];
            let strip = (self.eval).strip(code, Some(&self.strip), &column, lanes, exists);
            tile.strips.push(strip);
            tile.steps.push(step);
        }
        tile
    }

    /// A tile without strips.
    fn bounds(&self, code: &mut Code, number: Operand) -> Tile {
        let formation = self.tiling.formation;
        let span = formation.members * self.tiling.depth;
        let segment = segment(self.tiling, self.length());
        let shortest = self.length() - segment.clone() * u64::from(formation.cluster - 1);
        let within = |size: &Size, skipped: u32| {
            let left = size.as_fixed()?.saturating_sub(skipped.into());
            Some(left.min(span.into()) as u32)
        };
        let skipped = code.mul(number, span);
        let elements = match skipped {
            Operand::U32(skipped) => {
                within(&shortest, skipped).unwrap_or(0)..=within(&segment, skipped).unwrap_or(span)
            }
            _ if shortest == segment && segment.clone().divisible_by(span) == Size::Fixed(1) => {
                span..=span
            }
            _ => 0..=span,
        };
        let (length, segment) = (code.size(self.length()), code.size(segment));
        let before = code.mul(self.team.rank, segment);
        let mut count = code.saturating_sub(length, before);
        if formation.cluster > 1 {
            count = code.min(count, segment);
        }
        Tile {
            strips: Vec::new(),
            start: code.add(before, skipped),
            left: code.saturating_sub(count, skipped),
            elements,
            own: ZERO,
            steps: Vec::new(),
        }
    }

    /// Issues the loads among `needed` that vary along the row, in every tile.
    pub fn fetch(&mut self, code: &mut Code, tiles: &mut [Tile], needed: &[ValueId]) {
        self.fetch_realigned(code, tiles, needed);
        for tile in tiles {
            self.eval.fetch(code, &mut tile.strips, needed, true);
        }
    }

    /// What the thread's part of `tile` gives to each of [`Rows::monoids`].
    pub fn reduce_tile(
        &mut self,
        code: &mut Code,
        stage: &[ValueId],
        tile: &mut Tile,
    ) -> Vec<Element> {
        let region = self.eval.region;
        let needed = region.needed(region.operands(stage));
        self.fetch(code, std::slice::from_mut(tile), &needed);
        self.partials(code, stage, &mut tile.strips)
    }

    /// Loads and stores what the results need of a tile that the thread has not seen.
    pub fn write_tile(&mut self, code: &mut Code, tile: &mut Tile) {
        let needed = self.needed_by_writes();
        self.fetch(code, std::slice::from_mut(tile), &needed);
        self.write_held(code, tile);
    }

    /// Stores the results in a tile, loading a little at a time whatever the thread lacks.
    pub fn write_held(&mut self, code: &mut Code, tile: &mut Tile) {
        let needed = self.needed_by_writes();
        self.fetch_realigned(code, std::slice::from_mut(tile), &needed);
        let mut direct = self.eval.region.writes_that(true);
        let realigned: Vec<_> = (direct.extract_if(.., |write| self.realigns(write))).collect();
        let together = WRITTEN_TOGETHER.div_ceil(self.lanes().0 as usize);
        for write in realigned {
            self.store_realigned(code, tile, write);
        }
        code.when(self.exists, |code| {
            for strips in tile.strips.chunks_mut(together) {
                (self.eval).finish(code, Some(&self.strip), strips, &direct);
            }
        });
    }

    fn needed_by_writes(&self) -> Vec<ValueId> {
        let writes = self.eval.region.writes_that(true);
        (self.eval.region).needed(writes.iter().map(|write| write.value))
    }
}
