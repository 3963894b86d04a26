//! The schedule for rows too long for one team.
//!
//! Each stage of reductions takes two launches: one reduces every tile, and one combines each row's
//! tiles in a fixed order. A last launch writes the results that vary along the row, if there are any.

use super::classes::Tiling;
use super::layout::Layout;
use super::rows::Rows;
use super::strip::Evaluator;
use super::{Context, Draft};
use crate::emit::{Code, Element, Monoid, accumulate, words};
use crate::fuse::{Kind, Region, ValueId};
use crate::kernel::{Address, Operand, Statement};
use crate::manifest::{Size, Slot};
use actlow_ir::Dim;
use smallvec::smallvec;
use std::collections::BTreeMap;
use std::ops::Range;

/// A matrix product has far more terms than its factors have elements. With a partial result for each
/// tile, its scratch would outgrow them.
const TILES_OF_A_PRODUCT: u32 = 16;

/// A scratch buffer of words. For each word of each reduction it holds every row's total, and then
/// the partial result of every tile of every row.
pub(super) struct Workspace {
    slot: Slot,
    tiling: Tiling,
    /// The neighbouring tiles that one team takes, and that count as one here.
    together: u32,
    words: BTreeMap<ValueId, Range<u32>>,
    rows: Size,
    tiles: Size,
}

impl Workspace {
    /// Adds the buffer to `scratch`. It is empty for rows no longer than `unsplit`.
    pub fn new(
        cx: &Context,
        region: &Region,
        tiling: Tiling,
        unsplit: u64,
        scratch: &mut Vec<Size>,
    ) -> Self {
        let mut count = 0;
        let words = region.of_kind(Kind::Reduce).map(|id| {
            let first = count;
            count += words(cx.graph[region.values[id].node].ty.dtype) as u32;
            (id, first..count)
        });
        let length = Size::from(region.space.row_length());
        let together = match tiling.formation.across && is_product(region) {
            true => TILES_OF_A_PRODUCT,
            false => 1,
        };
        let workspace = Self {
            together,
            slot: Slot::Scratch(scratch.len()),
            tiling,
            words: words.collect(),
            rows: region.space.rows().into(),
            tiles: length
                .clone()
                .div_ceil(tiling.length() * u64::from(together)),
        };
        let is_used = if unsplit == 0 {
            Size::Fixed(1)
        } else {
            Size::Fixed(unsplit + 1).at_most(length)
        };
        let each_word = workspace.rows.clone() * (workspace.tiles.clone() + 1);
        scratch.push(is_used * each_word * u64::from(4 * count));
        workspace
    }

    pub fn kernels(&self, eval: Evaluator) -> Vec<Draft> {
        let scalar = Layout::scalar(eval.cx);
        let stages = eval.region.stages();
        let mut kernels = Vec::new();
        for stage in 0..stages.len() {
            kernels.push(self.reduce_tiles(eval, &stages, stage));
            kernels.push(self.combine_tiles(
                Evaluator {
                    layout: &scalar,
                    ..eval
                },
                &stages,
                stage,
            ));
        }
        if !eval.region.writes_that(true).is_empty() {
            kernels.push(self.write_tiles(eval, &stages));
        }
        kernels
    }

    fn reduce_tiles(&self, eval: Evaluator, stages: &[Vec<ValueId>], number: usize) -> Draft {
        let (region, stage) = (eval.region, &stages[number]);
        let draft = Rows::kernel(eval, self.tiling, self.tiles.clone(), |code, rows| {
            self.recall(code, rows, &stages[..number]);
            rows.prepare(code, &region.needed(region.operands(stage)));
            rows.realign(code, 1, false);
            let first = code.mul(rows.tile, self.together);
            let all = code.size(rows.length().div_ceil(self.tiling.length()));
            let left = code.sub(all, first);
            let (count, monoids) = (code.min(left, self.together), rows.monoids(stage));
            let partials = accumulate(
                code,
                &monoids,
                count,
                self.together.into(),
                &mut |code, nth, _| {
                    let number = code.add(first, nth);
                    let mut tile = rows.tile_at(code, number);
                    rows.reduce_tile(code, stage, &mut tile)
                },
            );
            let totals = rows.totals(code, stage, partials);
            rows.once(code, |code| {
                self.store(code, rows, stage, Some(rows.tile), &totals)
            });
        });
        Draft {
            summary: self.summary(&format!("stage {} of each tile", number + 1), &draft),
            bytes_moved: eval.cx.bytes_read(region, region.operands(stage))
                + self.partial_bytes(stage),
            ..draft
        }
    }

    fn combine_tiles(&self, eval: Evaluator, stages: &[Vec<ValueId>], number: usize) -> Draft {
        let (region, stage) = (eval.region, &stages[number]);
        let is_last = number + 1 == stages.len();
        let tiling = match self.tiling.formation.across {
            true => Tiling::across(32, 4),
            false => Tiling::along(256, 8, 1),
        };
        let rounds = self.tiles.clone().div_ceil(tiling.length());
        let most = rounds
            .as_fixed()
            .unwrap_or(Dim::MAX.div_ceil(self.tiling.length() * tiling.length()));
        let draft = Rows::kernel(eval, tiling, Size::Fixed(1), |code, rows| {
            let rounds = code.size(rounds);
            let partials = accumulate(
                code,
                &rows.monoids(stage),
                rounds,
                most,
                &mut |code, round, _| {
                    let (tiles, mut strips): (Vec<_>, Vec<_>) = rows
                        .consecutive_strips(code, round, &self.tiles)
                        .into_iter()
                        .unzip();
                    let mut tiles = tiles.into_iter();
                    rows.fold(code, stage, &mut strips, |code, _| {
                        self.load(code, rows, stage, tiles.next())
                    })
                },
            );
            rows.conclude(code, stage, partials);
            if is_last {
                self.recall(code, rows, &stages[..number]);
                rows.prepare_writes(code);
                rows.write_row(code);
            }
            if !is_last || !region.writes_that(true).is_empty() {
                let totals: Vec<_> = stage
                    .iter()
                    .flat_map(|&id| rows.strip.values[id].clone())
                    .collect();
                rows.once(code, |code| self.store(code, rows, stage, None, &totals));
            }
        });
        let written = region
            .writes
            .iter()
            .filter(|write| is_last && !write.varies);
        Draft {
            summary: format!("split rows: stage {} across the tiles", number + 1),
            bytes_moved: self.partial_bytes(stage) + eval.cx.bytes_written(region, written),
            ..draft
        }
    }

    fn write_tiles(&self, eval: Evaluator, stages: &[Vec<ValueId>]) -> Draft {
        let Evaluator { cx, region, .. } = eval;
        let draft = Rows::kernel(eval, self.tiling, self.tiles.clone(), |code, rows| {
            self.recall(code, rows, stages);
            rows.prepare_writes(code);
            rows.realign(code, 1, false);
            let mut tile = rows.tile_at(code, rows.tile);
            rows.write_tile(code, &mut tile);
        });
        let writes = region.writes_that(true);
        let read = cx.bytes_read(region, writes.iter().map(|write| write.value).collect());
        Draft {
            summary: self.summary("the results of each tile", &draft),
            bytes_moved: read + cx.bytes_written(region, writes),
            ..draft
        }
    }

    fn summary(&self, work: &str, draft: &Draft) -> String {
        format!(
            "split rows: {work} of {}, {}",
            self.tiling.length() * u64::from(self.together),
            draft.summary
        )
    }

    fn partial_bytes(&self, stage: &[ValueId]) -> Size {
        let words: usize = stage.iter().map(|id| self.words[id].len()).sum();
        self.rows.clone() * self.tiles.clone() * (4 * words as u64)
    }

    /// Loads the totals of finished stages.
    fn recall(&self, code: &mut Code, rows: &mut Rows, stages: &[Vec<ValueId>]) {
        code.when(rows.strip.guard, |code| {
            for &id in stages.iter().flatten() {
                rows.strip.values[id] = self.load(code, rows, &[id], None);
            }
        });
    }

    /// The partial results of a tile, or else the totals, in the order of [`Rows::monoids`].
    fn load(
        &self,
        code: &mut Code,
        rows: &Rows,
        stage: &[ValueId],
        tile: Option<Operand>,
    ) -> Vec<Element> {
        let places = self.addresses(code, rows, stage, tile);
        let load = |(monoid, addresses): (Monoid, Vec<Address>)| {
            let words: Element = addresses
                .into_iter()
                .map(|address| code.load(address)[0])
                .collect();
            monoid.typed(code, words)
        };
        rows.monoids(stage)
            .into_iter()
            .zip(places)
            .map(load)
            .collect()
    }

    fn store(
        &self,
        code: &mut Code,
        rows: &Rows,
        stage: &[ValueId],
        tile: Option<Operand>,
        elements: &[Element],
    ) {
        let addresses = self
            .addresses(code, rows, stage, tile)
            .into_iter()
            .flatten();
        for (address, &value) in addresses.zip(elements.iter().flatten()) {
            let word = code.bits(value);
            code.push(Statement::Store(address, smallvec![word]));
        }
    }

    fn addresses(
        &self,
        code: &mut Code,
        rows: &Rows,
        stage: &[ValueId],
        tile: Option<Operand>,
    ) -> Vec<Vec<Address>> {
        let (count, tiles) = (code.size(self.rows.clone()), code.size(self.tiles.clone()));
        let word_stride = code.size(self.rows.clone() * (self.tiles.clone() + 1));
        let mut elements = Vec::new();
        for id in stage {
            for lane in 0..rows.strip.lanes {
                let row = code.add(rows.first, lane);
                let place = tile.map_or(row, |tile| {
                    let partial = match self.tiling.formation.across {
                        true => code.mad(tile, count, row),
                        false => code.mad(row, tiles, tile),
                    };
                    code.add(count, partial)
                });
                let addresses = self.words[id].clone().map(|word| {
                    let index = code.mad(word_stride, word, place);
                    code.address(self.slot, 4, index)
                });
                elements.push(addresses.collect());
            }
        }
        elements
    }
}

/// Whether neighbouring rows share a factor and only their totals are written, as in a `matmul` of
/// any batch.
fn is_product(region: &Region) -> bool {
    let innermost = |run| run + 1 == region.space.runs.len();
    let mut loads = region.loads();
    region.writes_that(true).is_empty()
        && loads.any(|load| load.varies && !load.position.depends_on(&innermost))
}
