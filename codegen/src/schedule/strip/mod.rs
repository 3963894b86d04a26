//! The places that a schedule gives a thread, and the work of a region at them.

mod compute;
mod indexed;
mod memory;

use super::Context;
use super::layout::Layout;
use crate::emit::{Code, Element, Fetched, Monoid, TRUE, ZERO};
use crate::fuse::{Region, ValueId, Write};
use crate::index::{Atom, Index};
use crate::kernel::Operand;
use smallvec::{SmallVec, smallvec};

/// A coordinate as terms still to be added, with those that strips share first. Adding each strip's
/// own last keeps it from taking a register for as long as the strip lives.
pub(super) type Coordinate = SmallVec<[Operand; 4]>;

/// Neighbouring places along the innermost run that all exist, or all do not, and what a thread
/// knows there. A strip without a row strip is one itself, and holds the values that do not vary.
pub(super) struct Strip {
    /// Whether the places exist. Nothing is loaded, computed or stored for them otherwise.
    pub guard: Operand,
    pub lanes: u32,
    /// Those of the first place, along each run.
    coordinates: Vec<Coordinate>,
    /// The coordinate that each of the region's picks gives, in each lane.
    picked: Vec<Vec<Operand>>,
    fetched: Vec<Vec<Fetched>>,
    /// Each value, in each lane so far.
    pub values: Vec<Vec<Element>>,
}

impl Strip {
    /// Whether a load is still to be issued.
    pub fn lacks(&self, load: ValueId) -> bool {
        self.fetched[load].is_empty()
    }

    /// What a load gave in each lane, or is to have given.
    pub fn fetched(&mut self, load: ValueId) -> &mut Vec<Fetched> {
        &mut self.fetched[load]
    }

    /// Frees the registers of all but the `kept` loads, from which values will be computed again.
    pub fn forget(&mut self, code: &mut Code, kept: &[ValueId]) {
        self.values.iter_mut().for_each(Vec::clear);
        for (id, lanes) in self.fetched.iter_mut().enumerate() {
            match kept.contains(&id) {
                true => lanes.iter_mut().for_each(|lane| code.refresh(lane)),
                false => lanes.clear(),
            }
        }
    }

    /// The value of `index` in the first lane.
    pub fn position(&self, code: &mut Code, index: &Index) -> Operand {
        evaluate(code, index, &self.coordinates_of(0), ZERO)
    }

    fn coordinates_of(&self, lane: u32) -> Vec<Coordinate> {
        let mut coordinates = self.coordinates.clone();
        if let Some(innermost) = coordinates.last_mut() {
            innermost.push(lane.into());
        }
        let picked = self.picked.iter().map(|lanes| lanes.get(lane as usize));
        coordinates.extend(picked.map(|own| own.into_iter().copied().collect()));
        coordinates
    }
}

/// One lane of a strip.
#[derive(Clone, Copy)]
struct Place<'s> {
    row: Option<&'s Strip>,
    strip: &'s Strip,
    lane: u32,
}

impl Place<'_> {
    /// The value of `index` here.
    fn position(self, code: &mut Code, index: &Index) -> Operand {
        evaluate(code, index, &self.strip.coordinates_of(self.lane), ZERO)
    }
}

/// Runs `each` on every strip under its guard, testing once for neighbours that share one.
pub(super) fn guarded(
    code: &mut Code,
    strips: &mut [Strip],
    mut each: impl FnMut(&mut Code, &mut Strip),
) {
    for group in strips.chunk_by_mut(|a, b| a.guard == b.guard) {
        code.when(group[0].guard, |code| {
            group.iter_mut().for_each(|strip| each(code, strip))
        });
    }
}

/// The element of each monoid that `each` gives for every strip, or padding where it does not exist.
pub(super) fn contributions(
    code: &mut Code,
    strips: &mut [Strip],
    monoids: &[Monoid],
    mut each: impl FnMut(&mut Code, &mut Strip) -> Vec<Element>,
) -> Vec<Vec<Element>> {
    let padding: Vec<_> = monoids.iter().map(|monoid| monoid.padding(code)).collect();
    let mut all = Vec::new();
    for group in strips.chunk_by_mut(|a, b| a.guard == b.guard) {
        let otherwise: Vec<_> = group
            .iter()
            .flat_map(|_| padding.iter().flatten())
            .copied()
            .collect();
        let given = code.or_else(group[0].guard, &otherwise, |code| {
            group
                .iter_mut()
                .flat_map(|strip| each(code, strip))
                .flatten()
                .collect()
        });
        let mut given = given.into_iter();
        let mut next = |like: &Element| given.by_ref().take(like.len()).collect();
        for _ in group {
            all.push(padding.iter().map(&mut next).collect());
        }
    }
    all
}

/// Emits the work of one region, under one layout.
#[derive(Clone, Copy)]
pub(super) struct Evaluator<'a> {
    pub cx: &'a Context<'a>,
    pub region: &'a Region,
    pub layout: &'a Layout,
}

impl Evaluator<'_> {
    /// The strip at the sum of `index` among the folded runs if there is a `row`, and else among the others.
    pub fn strip(
        &self,
        code: &mut Code,
        row: Option<&Strip>,
        index: &[Operand],
        lanes: u32,
        guard: Operand,
    ) -> Strip {
        let runs = &self.region.space.runs;
        let mut coordinates = row.map_or(vec![Coordinate::new(); runs.len()], |row| {
            row.coordinates.clone()
        });
        let own: Vec<_> = (0..runs.len())
            .filter(|&run| runs[run].folded == row.is_some())
            .collect();
        let mut outer = Coordinate::from(index);
        for &run in own.iter().skip(1).rev() {
            let sum = outer.iter().fold(ZERO, |sum, &term| code.add(sum, term));
            let extent = code.divisor(&runs[run].extent);
            coordinates[run] = smallvec![code.rem(sum, extent)];
            outer = smallvec![code.div(sum, extent)];
        }
        if let Some(&first) = own.first() {
            coordinates[first] = outer;
        }
        let guard = code.both(row.map_or(TRUE, |row| row.guard), guard);
        let mut strip = self.strip_at(coordinates, lanes, guard);
        if let Some(row) = row {
            strip.inherit(row);
        }
        strip
    }

    /// The strip with these coordinates along the runs.
    pub fn strip_at(&self, coordinates: Vec<Coordinate>, lanes: u32, guard: Operand) -> Strip {
        Strip {
            guard,
            lanes,
            coordinates,
            picked: vec![Vec::new(); self.region.picks.len()],
            fetched: vec![Vec::new(); self.region.values.len()],
            values: vec![Vec::new(); self.region.values.len()],
        }
    }

    /// The strip of rows from number `first`, with their loads issued and what `targets` need of them.
    pub fn row_for(
        &self,
        code: &mut Code,
        first: Operand,
        lanes: u32,
        exists: Operand,
        targets: &[ValueId],
    ) -> Strip {
        let mut row = self.strip(code, None, &[first], lanes, exists);
        let all: Vec<_> = (0..self.region.values.len()).collect();
        self.fetch(code, std::slice::from_mut(&mut row), &all, false);
        let needed = self.region.needed(targets.iter().copied());
        code.when(row.guard, |code| {
            self.compute(code, None, &mut row, &needed)
        });
        row
    }

    /// Loads what `writes` need, computes them and stores them, in every strip.
    pub fn finish(
        &self,
        code: &mut Code,
        row: Option<&Strip>,
        strips: &mut [Strip],
        writes: &[&Write],
    ) {
        let needed = self.region.needed(writes.iter().map(|write| write.value));
        let common = match strips {
            [first, rest @ ..] if rest.iter().all(|strip| strip.guard == first.guard) => {
                first.guard
            }
            _ => TRUE,
        };
        code.when(common, |code| {
            self.fetch(code, strips, &needed, row.is_some());
            guarded(code, strips, |code, strip| {
                self.compute(code, row, strip, &needed);
                for write in writes {
                    self.store(code, row, strip, write);
                }
            });
        });
    }
}

/// `start + index`, summed outermost first so that places in one row share the first terms, and
/// with the constants last so that they can join an address.
fn evaluate(code: &mut Code, index: &Index, coordinates: &[Coordinate], start: Operand) -> Operand {
    let (mut sum, mut constant) = (start, 0_u32);
    let mut add = |code: &mut Code, term| match term {
        Operand::U32(known) => constant = constant.wrapping_add(known),
        _ => sum = code.add(sum, term),
    };
    let own = code.size(&index.constant);
    add(code, own);
    for (atom, factor) in &index.terms {
        let terms = match atom {
            Atom::Coordinate(run, _) | Atom::Picked(run, ..) => coordinates[*run].clone(),
            Atom::Previous(inner) => {
                let inner = evaluate(code, inner, coordinates, ZERO);
                let step = code.min(inner, 1);
                smallvec![code.sub(inner, step)]
            }
            Atom::Quotient(inner, divisor) | Atom::Remainder(inner, divisor) => {
                let inner = evaluate(code, inner, coordinates, ZERO);
                let divisor = code.divisor(divisor);
                smallvec![match atom {
                    Atom::Quotient(..) => code.div(inner, divisor),
                    _ => code.rem(inner, divisor),
                }]
            }
        };
        let factor = code.size(factor);
        for term in terms {
            let product = code.mul(term, factor);
            add(code, product);
        }
    }
    code.ahead(sum, constant)
}
