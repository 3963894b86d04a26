//! Loads, computes and stores a region's values at the places that a schedule gives a thread.

mod indexed;

use super::Context;
use super::layout::{Access, Layout, Stepping};
use crate::emit::{Code, Element, Fetched, Monoid, Stream, TRUE, ZERO};
use crate::fuse::{Kind, Region, Value, ValueId, Write};
use crate::index::{Atom, Index};
use crate::kernel::Operand;
use crate::manifest::{Size, Slot};
use actlow_ir::philox::BLOCK;
use actlow_ir::{Dim, Op};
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
        for _ in group {
            all.push(
                padding
                    .iter()
                    .map(|like| given.by_ref().take(like.len()).collect())
                    .collect(),
            );
        }
    }
    all
}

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
        row.inspect(|row| strip.inherit(row));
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

    /// Issues the loads among `needed` that vary along a row, or else those that do not.
    pub fn fetch(&self, code: &mut Code, strips: &mut [Strip], needed: &[ValueId], varying: bool) {
        self.pick_all(code, strips, varying);
        self.issue(code, strips, needed, varying);
    }

    /// [`Evaluator::fetch`], where the picks in the positions are known.
    fn issue(&self, code: &mut Code, strips: &mut [Strip], needed: &[ValueId], varying: bool) {
        let is_wanted = |value: &Value| value.kind == Kind::Load && value.varies == varying;
        guarded(code, strips, |code, strip| {
            for &id in needed {
                if is_wanted(&self.region.values[id]) && strip.lacks(id) {
                    code.node = Some(self.region.values[id].node);
                    strip.fetched[id] =
                        self.load(code, strip, &self.cx.load(self.region, id), varying);
                }
            }
        });
    }

    fn load(&self, code: &mut Code, strip: &Strip, access: &Access, varying: bool) -> Vec<Fetched> {
        let present = self.is_present(code, access, varying);
        let one = |code: &mut Code, lane| {
            let index = self.element(code, strip, lane, access);
            code.fetch_one(self.layout.port(access, false), index, present)
        };
        match self.stepping(strip, access) {
            Stepping::Scattered => (0..strip.lanes).map(|lane| one(code, lane)).collect(),
            Stepping::Constant => vec![one(code, 0); strip.lanes as usize],
            Stepping::Contiguous => {
                let index = self.element(code, strip, 0, access);
                code.fetch_many(self.layout.port(access, true), index, strip.lanes, present)
            }
        }
    }

    /// Whether the tensor has elements. It may have none where the strip exists, as when a row of
    /// length 0 is asked for its first.
    fn is_present(&self, code: &mut Code, access: &Access, varying: bool) -> Operand {
        let space = &self.region.space;
        let places = if varying { space.count() } else { space.rows() };
        let doubtful = (access.ty.shape.iter())
            .filter(|dim| matches!(dim.as_fixed(), None | Some(0)) && places.divide(dim).is_none());
        let count = code.size(Dim::product(doubtful));
        code.lt(0, count)
    }

    fn stepping(&self, strip: &Strip, access: &Access) -> Stepping {
        match strip.lanes {
            1 => Stepping::Scattered,
            _ => self.layout.stepping(access),
        }
    }

    /// The index in its buffer of the element that `access` touches in a lane.
    pub fn element(&self, code: &mut Code, strip: &Strip, lane: u32, access: &Access) -> Operand {
        let coordinates = strip.coordinates_of(lane);
        let start = match access.slot {
            Slot::Scratch(_) => ZERO,
            slot => code.size(Size::Offset(slot)),
        };
        if self.layout.is_dense(access) {
            return evaluate(code, access.position, &coordinates, start);
        }
        let (row, column) = access.position.divide(&access.row_length());
        let row = evaluate(code, &row, &coordinates, ZERO);
        let stride = code.size(Size::RowStride(access.slot));
        let start = code.mad(row, stride, start);
        evaluate(code, &column, &coordinates, start)
    }

    /// Computes those of `needed` that belong to `strip` and that it lacks. Its guard must hold.
    pub fn compute(
        &self,
        code: &mut Code,
        row: Option<&Strip>,
        strip: &mut Strip,
        needed: &[ValueId],
    ) {
        let belongs = |id: &&ValueId| self.region.values[**id].varies == row.is_some();
        let own: Vec<_> = needed.iter().filter(belongs).copied().collect();
        self.compute_all(code, row, strip, &own);
    }

    fn compute_all(
        &self,
        code: &mut Code,
        row: Option<&Strip>,
        strip: &mut Strip,
        ids: &[ValueId],
    ) {
        for lane in 0..strip.lanes {
            for &id in ids {
                let value = &self.region.values[id];
                if strip.values[id].len() == lane as usize {
                    code.node = Some(value.node);
                    let at = Place { row, strip, lane };
                    if value.kind == Kind::Local && self.cx.graph[value.node].op == Op::Uniform {
                        let draws = self.draws(code, at, id);
                        strip.values[id].extend(draws);
                    } else {
                        let element = self.compute_one(code, at, id);
                        strip.values[id].push(element);
                    }
                }
            }
        }
    }

    fn compute_one(&self, code: &mut Code, at: Place, id: ValueId) -> Element {
        let (graph, value) = (self.cx.graph, &self.region.values[id]);
        let node = &graph[value.node];
        let dtype = node.ty.dtype;
        if value.kind == Kind::Load {
            let may_be_infinite = self.cx.infinite[value.node.index()];
            return code.decode(
                dtype,
                &at.strip.fetched[id][at.lane as usize],
                may_be_infinite,
            );
        }
        let args = value.args.iter().map(|&arg| self.get(at, arg));
        let args: SmallVec<[Element; 3]> = args.collect();
        match &node.op {
            Op::Size(dim) => {
                let size = code.size(dim);
                code.count_as(dtype, size)
            }
            Op::Iota(axis) => {
                let coordinates = at.strip.coordinates_of(at.lane);
                let index = value.position.along(&node.ty.shape, *axis);
                let index = evaluate(code, &index, &coordinates, ZERO);
                code.count_as(dtype, index)
            }
            Op::Checked(check) => smallvec![self.checked(code, at, id, check).position],
            Op::Gather(axis) => self.gathered(code, at, id, *axis),
            Op::Reduce(..) => Monoid::of(value.node, node).of_nothing(code),
            _ => {
                let sources = value.args.iter().map(|&arg| self.region.values[arg].node);
                code.apply(graph, node, &sources.collect::<SmallVec<[_; 3]>>(), &args)
            }
        }
    }

    /// The draw at this place, or those of the whole strip if they are neighbours in their stream.
    fn draws(&self, code: &mut Code, at: Place, id: ValueId) -> Vec<Element> {
        let value = &self.region.values[id];
        let [seed, offset] = [0, 1].map(|arg| self.get(at, value.args[arg]));
        let innermost = self.region.space.runs.len() - 1;
        let (count, is_aligned) = match value.position.without_run(innermost) {
            Some(rest) if at.strip.lanes.is_multiple_of(BLOCK) => {
                let (_, spare) = rest.divide(&Dim::fixed(BLOCK.into()));
                (at.strip.lanes, spare == Index::default())
            }
            _ => (1, false),
        };
        let coordinates = at.strip.coordinates_of(at.lane);
        let first = evaluate(code, &value.position, &coordinates, ZERO);
        let words = code.random_words(&Stream { seed, offset }, first, count, is_aligned);
        let dtype = self.cx.graph[value.node].ty.dtype;
        let draw = |word| smallvec![code.uniform(dtype, word)];
        words.into_iter().map(draw).collect()
    }

    fn get(&self, at: Place, id: ValueId) -> Element {
        let shared = at.row.filter(|_| !self.region.values[id].varies);
        let holder = shared.unwrap_or(at.strip);
        holder.values[id][(at.lane % holder.lanes) as usize].clone()
    }

    fn sealed(&self, code: &mut Code, at: Place, id: ValueId) -> Element {
        let op = &self.cx.graph[self.region.values[id].node].op;
        code.sealed(op, self.get(at, id))
    }

    pub fn monoid(&self, fold: ValueId) -> Monoid {
        let node = self.region.values[fold].node;
        Monoid::of(node, &self.cx.graph[node])
    }

    /// What each lane of `strip` gives to a reduction or a scan.
    pub fn terms(
        &self,
        code: &mut Code,
        row: &Strip,
        strip: &Strip,
        fold: ValueId,
    ) -> Vec<Element> {
        let value = &self.region.values[fold];
        code.node = Some(value.node);
        let term = |lane| {
            let at = Place {
                row: Some(row),
                strip,
                lane,
            };
            let args = value
                .args
                .iter()
                .flat_map(|&arg| self.sealed(code, at, arg));
            let args: Element = args.collect();
            self.monoid(fold).typed(code, args)
        };
        (0..strip.lanes).map(term).collect()
    }

    /// The element in each lane of a value that has been computed.
    pub fn elements_of(&self, row: Option<&Strip>, strip: &Strip, id: ValueId) -> Vec<Element> {
        (0..strip.lanes)
            .map(|lane| self.get(Place { row, strip, lane }, id))
            .collect()
    }

    /// Stores a value that has been computed. The guard of `strip` must hold.
    pub fn store(&self, code: &mut Code, row: Option<&Strip>, strip: &Strip, write: &Write) {
        code.node = Some(self.region.values[write.value].node);
        if write.slot == Slot::Status {
            return self.report(code, row, strip, write);
        }
        let access = Access::from(write);
        let elements = self.elements_of(row, strip, write.value);
        let vector = self.stepping(strip, &access) == Stepping::Contiguous;
        let together = if vector { elements.len() } else { 1 };
        for (lane, elements) in (0..).zip(elements.chunks(together)) {
            let index = self.element(code, strip, lane, &access);
            code.store(self.layout.port(&access, vector), index, elements);
        }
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
                writes
                    .iter()
                    .for_each(|write| self.store(code, row, strip, write));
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
