//! What the schedules of reductions and scans share: a team at work on its rows.

use super::classes::Tiling;
use super::realign::Realigner;
use super::strip::{Evaluator, Strip, contributions};
use super::team::Team;
use super::{Draft, Grid, below};
use crate::emit::{Code, Element, Monoid, TRUE};
use crate::fuse::{Kind, ValueId};
use crate::kernel::{LANES, Operand};
use crate::manifest::Size;
use std::slice;

/// What a team does if its group runs out of rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spare {
    /// Nothing, so that every step is under a guard.
    Idles,
    /// It works on the last row again and stores nothing, so that only stores need a guard.
    Repeats,
}

/// One thread's view of the row that its team works on. Across strided rows it has a vector of them.
pub(super) struct Rows<'a> {
    pub eval: Evaluator<'a>,
    pub tiling: Tiling,
    pub team: Team,
    pub strip: Strip,
    /// Whether the row is the team's own to write. The strip's guard may hold without that.
    pub exists: Operand,
    /// The number of the first row in `strip`.
    pub first: Operand,
    /// The tile that the team is to take, where several teams share a row.
    pub tile: Operand,
    /// Moves rows at any alignment in whole vectors, where that is worth it.
    pub realigner: Option<Realigner>,
}

impl<'a> Rows<'a> {
    /// A kernel with `tiles` teams for each row. Its summary so far says how it meets memory.
    pub fn kernel(
        eval: Evaluator<'a>,
        tiling: Tiling,
        tiles: Size,
        body: impl FnOnce(&mut Code<'a>, &mut Self),
    ) -> Draft {
        Self::kernel_where(Spare::Idles, eval, tiling, tiles, body)
    }

    /// The same, with a choice of what the teams after the last row do.
    pub fn kernel_where(
        spare: Spare,
        eval: Evaluator<'a>,
        tiling: Tiling,
        tiles: Size,
        body: impl FnOnce(&mut Code<'a>, &mut Self),
    ) -> Draft {
        let (mut formation, space) = (tiling.formation, &eval.region.space);
        let lanes = if formation.across {
            eval.layout.lanes
        } else {
            1
        };
        if formation.across && lanes == 1 {
            // Without vectors, it takes more teams to fill a line of the cache.
            let room = eval.cx.limits.roomy_threads() / formation.members;
            formation.teams = formation.teams.max(room.min(LANES));
        }
        let together = formation.teams * lanes;
        let blocks = Size::from(space.rows()).div_ceil(u64::from(together));
        let grid = Grid {
            threads: formation.threads(),
            cluster: formation.cluster,
            groups: blocks.clone() * tiles.clone() * u64::from(formation.cluster),
        };
        let mut summary = eval.layout.describe();
        let draft = grid.kernel(eval.cx, |code, group| {
            let team = Team::new(code, &eval.cx.limits, formation, group);
            let cluster = code.div(group, formation.cluster);
            // Groups that start together read neighbouring memory.
            let (block, tile) = if formation.across && tiles != Size::Fixed(1) {
                let blocks = code.divisor(blocks);
                (code.rem(cluster, blocks), code.div(cluster, blocks))
            } else {
                let tiles = code.divisor(tiles);
                (code.div(cluster, tiles), code.rem(cluster, tiles))
            };
            let slot = code.mad(block, formation.teams, team.number);
            let first = code.mul(slot, lanes);
            let exists = below(code, first, &space.rows().into(), together.into());
            let strip = if spare == Spare::Repeats && exists != TRUE {
                let last = code.size(Size::from(space.rows()) - u64::from(lanes));
                let row = code.min(first, last);
                eval.strip(code, None, &[row], lanes, TRUE)
            } else {
                eval.strip(code, None, &[first], lanes, exists)
            };
            let mut rows = Self {
                eval,
                tiling,
                team,
                strip,
                exists,
                first,
                tile,
                realigner: None,
            };
            let loads: Vec<_> = eval.region.of_kind(Kind::Load).collect();
            eval.fetch(code, slice::from_mut(&mut rows.strip), &loads, false);
            body(code, &mut rows);
            if rows.realigner.is_some() {
                summary = "realigned".into();
            }
        });
        Draft { summary, ..draft }
    }

    pub fn length(&self) -> Size {
        self.eval.region.space.row_length().into()
    }

    /// The lanes in a strip along the row, and how many of those are elements of one row.
    pub fn lanes(&self) -> (u32, u32) {
        let lanes = self.eval.layout.lanes;
        (
            lanes,
            if self.tiling.formation.across {
                1
            } else {
                lanes
            },
        )
    }

    /// The thread's strips in a tile, if it is to have consecutive elements of a row of `length`.
    pub fn consecutive_strips(
        &self,
        code: &mut Code,
        tile: Operand,
        length: &Size,
    ) -> Vec<(Operand, Strip)> {
        let (lanes, step) = self.lanes();
        let member = self.team.position(code);
        let slot = code.mad(tile, self.tiling.formation.size(), member);
        let strip = |nth| {
            let column = code.mad(slot, self.tiling.depth, nth);
            let exists = below(code, column, length, self.tiling.length());
            (
                column,
                self.eval
                    .strip(code, Some(&self.strip), &[column], lanes, exists),
            )
        };
        (0..self.tiling.depth)
            .step_by(step as usize)
            .map(strip)
            .collect()
    }

    /// Computes those of `needed` that do not vary along the row.
    pub fn prepare(&mut self, code: &mut Code, needed: &[ValueId]) {
        code.when(self.strip.guard, |code| {
            self.eval.compute(code, None, &mut self.strip, needed)
        });
    }

    /// The monoid of each reduction in `stage`, for each of the thread's rows.
    pub fn monoids(&self, stage: &[ValueId]) -> Vec<Monoid> {
        let each = |&id: &ValueId| vec![self.eval.monoid(id); self.strip.lanes as usize];
        stage.iter().flat_map(each).collect()
    }

    /// What the thread's `strips` give to each of [`Rows::monoids`]. The row must be prepared.
    pub fn partials(
        &self,
        code: &mut Code,
        stage: &[ValueId],
        strips: &mut [Strip],
    ) -> Vec<Element> {
        let (eval, row) = (&self.eval, &self.strip);
        let needed = eval.region.needed(eval.region.operands(stage));
        eval.fetch(code, strips, &needed, true);
        self.fold(code, stage, strips, |code, strip| {
            eval.compute(code, Some(row), strip, &needed);
            let mut partials = Vec::new();
            for &id in stage {
                let terms = eval.terms(code, row, strip, id);
                for of_one_row in terms.chunks(self.lanes().1 as usize) {
                    partials.push(eval.monoid(id).tree(code, of_one_row.to_vec()));
                }
            }
            partials
        })
    }

    /// Combines what `each` strip gives to each of [`Rows::monoids`].
    pub fn fold(
        &self,
        code: &mut Code,
        stage: &[ValueId],
        strips: &mut [Strip],
        each: impl FnMut(&mut Code, &mut Strip) -> Vec<Element>,
    ) -> Vec<Element> {
        let monoids = self.monoids(stage);
        let given = contributions(code, strips, &monoids, each);
        let tree = |(nth, monoid): (usize, &Monoid)| {
            monoid.tree(code, given.iter().map(|strip| strip[nth].clone()).collect())
        };
        monoids.iter().enumerate().map(tree).collect()
    }

    /// Combines the members' `partials`.
    pub fn totals(
        &mut self,
        code: &mut Code,
        stage: &[ValueId],
        partials: Vec<Element>,
    ) -> Vec<Element> {
        let partials = self.monoids(stage).into_iter().zip(partials).collect();
        self.team.reduce(code, partials)
    }

    /// Makes the combination of the members' `partials` the value of each reduction in `stage`.
    pub fn conclude(&mut self, code: &mut Code, stage: &[ValueId], partials: Vec<Element>) {
        let totals = self.totals(code, stage, partials);
        let length = code.size(self.length());
        let is_empty = code.eq(length, 0);
        for (&id, totals) in stage.iter().zip(totals.chunks(self.strip.lanes as usize)) {
            let nothing = self.eval.monoid(id).of_nothing(code);
            let value = |total| code.choose(is_empty, &nothing, total);
            self.strip.values[id] = totals.iter().map(value).collect();
        }
    }

    /// Emits `body` for one member of each team that has a row.
    pub fn once(&self, code: &mut Code, body: impl FnOnce(&mut Code)) {
        let position = self.team.position(code);
        let leads = code.eq(position, 0);
        let condition = code.both(self.exists, leads);
        code.when(condition, body);
    }

    /// Computes all that the writes need and that does not vary along the row.
    pub fn prepare_writes(&mut self, code: &mut Code) {
        let region = self.eval.region;
        self.prepare(code, &region.needed(region.results()));
    }

    /// Stores the results that have one element for the row, which must be prepared.
    pub fn write_row(&self, code: &mut Code) {
        self.once(code, |code| {
            for write in self.eval.region.writes_that(false) {
                self.eval.store(code, None, &self.strip, write);
            }
        });
    }

    /// Stores the results that vary along the row, which must be prepared.
    pub fn write_strips(&self, code: &mut Code, strips: &mut [Strip]) {
        let writes = self.eval.region.writes_that(true);
        self.eval.finish(code, Some(&self.strip), strips, &writes);
    }
}
