//! The cost model of reductions: which schedule suits which length of row.
//!
//! These kernels are bound by memory, so the cheapest schedule is the one with the fewest passes
//! over it. A class has few enough threads to a row that each has several loads in flight, and
//! enough that their registers hold it. The choice looks at the row's length and never at the number of
//! rows, so that a row's bits do not depend on its batch.

use super::Context;
use super::holding::words_held;
use super::layout::vector_lanes;
use super::team::Formation;
use crate::fuse::Region;
use crate::index::Atom;

/// The longest row for one team, beyond which tiles take a team each.
const LONGEST_ALONG: u64 = 1 << 17;
const LONGEST_ACROSS: u64 = 1 << 12;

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

/// The rows of up to some length, each of which goes to one team.
#[derive(Clone, Copy, Debug)]
pub(super) struct Class {
    pub tiling: Tiling,
    pub longest: u64,
}

impl Class {
    /// The class in words, given the `place` of its rows.
    pub fn describe(&self, place: &str) -> String {
        let formation = self.tiling.formation;
        let strided = if formation.across { "strided " } else { "" };
        let team = match (formation.size(), formation.cluster) {
            (1, _) => "1 thread to a row".into(),
            (size, 1) => format!("{size} threads to a row"),
            (size, groups) => format!("{size} threads to a row in a cluster of {groups}"),
        };
        format!("{strided}rows of up to {} {place}, {team}", self.longest)
    }
}

pub(super) struct Classes {
    /// Shortest rows first.
    pub whole: Vec<Class>,
    /// The tiling of longer rows.
    pub split: Tiling,
    /// Whether the teams lie so that a vector of the space's innermost run suits them.
    pub have_vectors: bool,
}

impl Classes {
    pub fn of(cx: &Context, region: &Region) -> Self {
        let (lanes, across) = (vector_lanes(cx, region), lies_across(region));
        let (mut whole, mut split) = match across {
            true => (strided(cx, lanes), Tiling::across(32, 32 / lanes)),
            false => (contiguous(cx), Tiling::along(256, 32, 1)),
        };
        // However many values an element needs, one tile has to fit the registers.
        let (rows, least_depth) = if across { (lanes, 1) } else { (1, lanes) };
        let words = rows * words_held(cx, region);
        let tilings = whole.iter_mut().map(|class| &mut class.tiling);
        for tiling in tilings.chain([&mut split]) {
            let room = cx.limits.room(tiling.formation.threads());
            while tiling.depth * words > room && tiling.depth > least_depth {
                tiling.depth /= 2;
            }
        }
        Self {
            whole,
            split,
            have_vectors: across != region.space.innermost().folded,
        }
    }
}

/// Whether neighbouring rows are closer in memory than neighbouring elements of a row. The space
/// tells, unless a transpose lies between it and every tensor that it goes over.
fn lies_across(region: &Region) -> bool {
    let (space, as_space) = (&region.space, !region.space.innermost().folded);
    let mut moving = region.loads().filter(|load| load.varies).peekable();
    let is_turned = moving.peek().is_some()
        && region.writes_that(true).is_empty()
        && moving.all(|load| match load.position.finest() {
            Some(&Atom::Coordinate(run, _)) => {
                space.runs[run].folded == as_space && load.position.terms.len() > 1
            }
            _ => false,
        });
    as_space != is_turned
}

fn contiguous(cx: &Context) -> Vec<Class> {
    let class = |longest, members, depth, cluster| Class {
        tiling: Tiling::along(members, depth, cluster),
        longest,
    };
    let short = [(1, 16), (8, 32), (32, 32), (256, 32)];
    let short = short.map(|(members, depth)| class((members * depth).into(), members, depth, 1));
    let long = match cx.limits.clusters {
        // Several small groups to a multiprocessor hide each other's barriers; one large one cannot.
        true => vec![class(1 << 15, 256, 32, 4), class(LONGEST_ALONG, 256, 32, 8)],
        false => vec![class(LONGEST_ALONG, cx.limits.roomy_threads(), 16, 1)],
    };
    short.into_iter().chain(long).collect()
}

fn strided(cx: &Context, lanes: u32) -> Vec<Class> {
    let tiling = |members| Tiling::across(members, 32 / lanes);
    let most = cx.limits.roomy_threads() / 4;
    let short = [
        tiling(1),
        tiling(8),
        tiling(32),
        Tiling::across(most, 4096 / lanes / most),
    ];
    let short = short.map(|tiling| (tiling, tiling.length()));
    let all = short.into_iter().chain([(tiling(32), LONGEST_ACROSS)]);
    all.map(|(tiling, longest)| Class { tiling, longest })
        .collect()
}
