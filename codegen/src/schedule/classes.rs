//! The cost model of reductions: which schedule suits which length of row.
//!
//! These kernels are bound by memory, so the cheapest schedule is the one with the fewest passes
//! over it. A row stays in registers whenever they can hold it, with few enough threads that each
//! has several loads in flight. The choice looks at the row's length and never at the number of
//! rows, so that a row's bits do not depend on its batch.

use super::Context;
use super::layout::vector_lanes;
use super::team::Formation;
use crate::emit::words;
use crate::fuse::{Kind, Region};
use actlow_ir::Dim;
use std::fmt;

/// The longest row that one group reads again for each stage, in the hope that the cache holds it.
const LONGEST_STREAMED: u64 = 1 << 17;
const LONGEST_STREAMED_ACROSS: u64 = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    /// A team holds its row in registers, and reads it once.
    Resident,
    /// A team goes over its row a tile at a time, once for each stage.
    Streamed,
    /// A team takes one tile, and another launch combines the tiles, for each stage.
    Split,
}

/// How threads cover a stretch of a row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub formation: Formation,
    /// The elements of a row that each thread takes.
    pub depth: u32,
}

impl Tiling {
    /// Teams whose members take neighbouring elements of a row.
    pub fn along(members: u32, depth: u32, cluster: u32) -> Self {
        let formation = Formation {
            members,
            teams: (128 / members).max(1),
            cluster,
            across: false,
        };
        Self { formation, depth }
    }

    /// Teams side by side on strided rows: at least four, whose vectors fill 64 bytes.
    pub fn across(members: u32, depth: u32) -> Self {
        let formation = Formation {
            members,
            teams: (256 / members).max(4),
            cluster: 1,
            across: true,
        };
        Self { formation, depth }
    }

    /// The elements in a tile.
    pub fn length(self) -> u64 {
        u64::from(self.formation.size() * self.depth)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Class {
    pub method: Method,
    pub tiling: Tiling,
    /// The longest row that it can take.
    pub longest: u64,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let formation = self.tiling.formation;
        let strided = if formation.across { "strided " } else { "" };
        let how = match self.method {
            Method::Resident => "in registers",
            Method::Streamed => "streamed",
            Method::Split => "split",
        };
        write!(f, "{strided}rows of up to {} {how}, ", self.longest)?;
        match (formation.size(), formation.cluster) {
            (1, _) => write!(f, "1 thread to a row"),
            (size, 1) => write!(f, "{size} threads to a row"),
            (size, groups) => write!(f, "{size} threads to a row in a cluster of {groups}"),
        }
    }
}

/// The classes for `region`, shortest rows first. The last takes any length, and the one before is
/// streamed.
pub(super) fn classes(cx: &Context, region: &Region) -> Vec<Class> {
    let (limits, lanes) = (&cx.limits, vector_lanes(cx, region));
    // An element that is written where it was read keeps its address in a register too.
    let is_read = |slot| region.homes.values().any(|&home| home == slot);
    let is_in_place = region.writes.iter().any(|write| is_read(write.slot));
    let held = words_held(cx, region) + u32::from(is_in_place);
    let across = !region.space.innermost().folded;
    let (rows_each, least_depth) = if across { (lanes, 1) } else { (1, lanes) };
    let fits =
        |tiling: &Tiling| limits.holds(tiling.formation.threads(), tiling.depth * rows_each * held);
    let shrunk = |mut tiling: Tiling| {
        while !fits(&tiling) && tiling.depth > least_depth {
            tiling.depth /= 2;
        }
        tiling
    };
    let (resident, streamed, split, longest_streamed) = if across {
        let tiling = |members| Tiling::across(members, 32 / lanes);
        let members = limits.roomy_threads() / 4;
        let largest = Tiling::across(members, 4096 / lanes / members);
        let resident = vec![tiling(1), tiling(8), tiling(32), largest];
        (resident, tiling(32), tiling(32), LONGEST_STREAMED_ACROSS)
    } else {
        let streamed = Tiling::along(limits.roomy_threads(), 16, 1);
        (
            resident_along(cx),
            streamed,
            Tiling::along(256, 32, 1),
            LONGEST_STREAMED,
        )
    };
    let class = |method, tiling, longest| Class {
        method,
        tiling,
        longest,
    };
    let resident = resident.into_iter().filter(fits);
    let mut classes: Vec<_> = resident
        .map(|tiling| class(Method::Resident, tiling, tiling.length()))
        .collect();
    classes.push(class(Method::Streamed, shrunk(streamed), longest_streamed));
    classes.push(class(Method::Split, shrunk(split), Dim::MAX));
    classes
}

/// The members, depth and cluster of each tiling that holds a contiguous row, shortest first.
fn resident_along(cx: &Context) -> Vec<Tiling> {
    let short = [
        (1, 8, 1),
        (4, 16, 1),
        (16, 16, 1),
        (64, 16, 1),
        (256, 16, 1),
        (256, 32, 1),
    ];
    let long: &[_] = match cx.limits.threads {
        // Several small groups to a multiprocessor hide each other's barriers; one large one cannot.
        _ if cx.limits.clusters => &[(256, 32, 4), (256, 32, 8), (512, 32, 8)],
        ..=256 => &[(256, 64, 1)],
        257..=512 => &[(512, 32, 1), (512, 64, 1)],
        _ => &[(512, 32, 1), (1024, 32, 1)],
    };
    let tilings = short.iter().chain(long);
    tilings
        .map(|&(members, depth, cluster)| Tiling::along(members, depth, cluster))
        .collect()
}

/// The most words that a thread keeps for one element: those that earlier stages left for later
/// ones, and those that a stage loads before it starts.
fn words_held(cx: &Context, region: &Region) -> u32 {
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
                Some(made) if made == phase => value.varies && value.kind == Kind::Load,
                Some(made) => value.varies && made < phase && phase <= last_read[id],
                None => false,
            });
        held.map(|(_, value)| words(cx.graph[value.node].ty.dtype) as u32)
            .sum()
    };
    (0..phases.len()).map(held_in).fold(1, u32::max)
}
