//! Wide loads and stores for rows that start anywhere.
//!
//! Peeling off an unaligned head would change which thread adds which element, and so the bits.
//! Instead a team moves the row's aligned vectors, and the few elements on either side of them,
//! between device memory and shared memory. There each thread finds the elements that are its own.

use super::layout::Access;
use super::limits::VECTOR_BYTES;
use super::rows::Rows;
use super::strip::{Evaluator, guarded};
use super::tile::Tile;
use crate::emit::{Code, Fetched, Port, TRUE};
use crate::fuse::{Kind, ValueId, Write};
use crate::kernel::{Operand, Scope};
use crate::manifest::Slot;
use actlow_ir::Dim;
use std::ops::Range;

/// The elements in the longest vector.
const WIDEST: u32 = VECTOR_BYTES / 2;

/// A thread with more tiles than this has many narrow loads in flight, and would only wait at
/// barriers.
const MOST_TILES: u64 = 2;

/// A team's stretch of shared memory, which has a word for each element of a round.
#[derive(Clone, Copy)]
pub(super) struct Realigner {
    first: Operand,
    /// The strips of each thread that go through it together.
    depth: u32,
    /// Whether a thread may still be reading it.
    is_busy: bool,
}

/// Some neighbouring elements of a row, as one thread helps to move them.
struct Round {
    strips: Range<usize>,
    pieces: Vec<Piece>,
    /// The shared word of the thread's first element in the tile, were that in this round.
    own: Operand,
}

/// An aligned vector, or an element beside those.
struct Piece {
    guard: Operand,
    port: Port,
    /// Its first element's index in the buffer, and its first shared word.
    index: Operand,
    word: Operand,
    lanes: u32,
}

impl Rows<'_> {
    /// Lets the team realign rows of so many `tiles`, some of which it may take in a loop.
    pub fn realign(&mut self, code: &mut Code, tiles: u64, loops: bool) {
        let (Evaluator { cx, region, layout }, formation) = (self.eval, self.tiling.formation);
        let mut accesses = super::layout::accesses(cx, region).into_iter();
        // Atomic stores cost more than any barrier.
        let pays = (tiles <= MOST_TILES || cx.limits.typed_buffers) && formation.members >= WIDEST;
        let suits = accesses.any(|access| self.wide_port(&access).is_some());
        if layout.lanes > 1 || formation.across || !pays || !suits {
            return;
        }
        let length = self.length().as_fixed().unwrap_or(Dim::MAX);
        let words = |depth: u32| {
            let elements = length.min((formation.members * depth).into()) as u32;
            elements.next_multiple_of(WIDEST) + WIDEST
        };
        // The rest is for the team's partial results.
        let room = cx.limits.shared_words * 3 / 4 / formation.teams;
        let mut depths = [32, 16, WIDEST].into_iter();
        if let Some(depth) =
            depths.find(|&depth| depth <= self.tiling.depth && words(depth) <= room)
        {
            self.realigner = Some(Realigner {
                first: self.team.set_aside(code, words(depth)),
                depth,
                is_busy: loops,
            });
        }
    }

    /// The port for whole vectors of an access, if its rows are the space's and it has any to gain.
    fn wide_port(&self, access: &Access) -> Option<Port> {
        let Evaluator { cx, region, layout } = self.eval;
        let (space, narrow) = (&region.space, layout.port(access, false));
        let is_whole = access.slot != Slot::Status
            && *access.position == space.element()
            && Dim::product(&access.ty.shape) == space.count()
            && space.innermost().folded
            && space.innermost().extent == space.row_length()
            && (!access.has_stride() || access.row_length() == space.row_length());
        // A buffer of one width must have that of the elements at the edges. Only stores then gain.
        let width = match (cx.limits.typed_buffers, access.ty.dtype.bytes()) {
            (false, 2 | 4) => VECTOR_BYTES,
            (true, 2) if access.writes => narrow.width,
            _ => return None,
        };
        is_whole.then_some(Port { width, ..narrow })
    }

    pub fn realigns(&self, write: &Write) -> bool {
        self.realigner.is_some() && self.wide_port(&write.into()).is_some()
    }

    /// Loads those of `needed` that can be realigned. It issues them all before it waits for any.
    pub fn fetch_realigned(&mut self, code: &mut Code, tiles: &mut [Tile], needed: &[ValueId]) {
        let Evaluator { cx, region, .. } = self.eval;
        let mut issued = Vec::new();
        for &id in needed
            .iter()
            .filter(|&&id| region.values[id].kind == Kind::Load)
        {
            code.node = Some(region.values[id].node);
            for (number, tile) in tiles.iter().enumerate() {
                if tile.strips.iter().all(|strip| strip.lacks(id)) {
                    for round in self.rounds(code, tile, &cx.load(region, id)) {
                        let each = round.pieces.iter().map(|piece| piece.fetch(code));
                        issued.push((id, number, each.collect::<Vec<_>>(), round));
                    }
                }
            }
        }
        for (id, number, fetched, round) in issued {
            self.claim(code);
            for (piece, lanes) in round.pieces.iter().zip(fetched) {
                piece.publish(code, &lanes);
            }
            code.barrier(Scope::Group);
            let tile = &mut tiles[number];
            let mut steps = tile.steps[round.strips.clone()].iter();
            guarded(code, &mut tile.strips[round.strips], |code, strip| {
                let words = steps.next().map(|&step| code.shared(round.own, step));
                strip.fetched(id).extend(words.map(Fetched::alone));
            });
        }
    }

    /// Computes and stores a result that [can be realigned](Rows::realigns).
    pub fn store_realigned(&mut self, code: &mut Code, tile: &mut Tile, write: &Write) {
        let (eval, dtype) = (self.eval, write.ty.dtype);
        let needed = eval.region.needed([write.value]);
        for round in self.rounds(code, tile, &write.into()) {
            self.claim(code);
            let mut steps = tile.steps[round.strips.clone()].iter();
            for strips in tile.strips[round.strips].chunks_mut(WIDEST as usize) {
                eval.fetch(code, strips, &needed, true);
                guarded(code, strips, |code, strip| {
                    eval.compute(code, Some(&self.strip), strip, &needed);
                    code.node = Some(eval.region.values[write.value].node);
                    let element = eval.elements_of(Some(&self.strip), strip, write.value);
                    for (value, &step) in code.encode(dtype, &element).into_iter().zip(&mut steps) {
                        let word = code.add(round.own, step);
                        code.share(word, value);
                    }
                });
            }
            code.barrier(Scope::Group);
            code.when(self.exists, |code| {
                round.pieces.iter().for_each(|piece| piece.store(code))
            });
        }
    }

    /// Waits until the shared memory may be written.
    fn claim(&mut self, code: &mut Code) {
        if let Some(realigner) = &mut self.realigner
            && std::mem::replace(&mut realigner.is_busy, true)
        {
            code.barrier(Scope::Group);
        }
    }

    /// The rounds in which a tile of `access` is realigned; none if it is not.
    fn rounds(&self, code: &mut Code, tile: &Tile, access: &Access) -> Vec<Round> {
        let (Some(realigner), Some(wide)) = (self.realigner, self.wide_port(access)) else {
            return Vec::new();
        };
        let (members, depth) = (self.tiling.formation.members, realigner.depth as usize);
        let round = |first: usize| {
            let skipped = first as u32 * members;
            let bound = |all: &u32| all.saturating_sub(skipped).min(realigner.depth * members);
            let bounds = [tile.elements.start(), tile.elements.end()].map(bound);
            let left = code.saturating_sub(tile.left, skipped);
            let column = [tile.start, skipped.into()];
            let strip = self.eval.strip(code, Some(&self.strip), &column, 1, TRUE);
            let index = self.eval.element(code, &strip, 0, access);
            let count = code.min(left, bounds[1]);
            let span = Span::new(code, wide, index, count, realigner.first);
            let own = code.add(span.word, tile.own);
            let mut pieces = self.vectors(code, &span, bounds);
            pieces.extend(self.edges(code, &span, self.eval.layout.port(access, false)));
            Round {
                strips: first..tile.strips.len().min(first + depth),
                pieces,
                own: code.sub(own, skipped),
            }
        };
        (0..tile.strips.len()).step_by(depth).map(round).collect()
    }

    /// The thread's share of the whole vectors in a span of between `least` and `most` elements.
    fn vectors(&self, code: &mut Code, span: &Span, [least, most]: [u32; 2]) -> Vec<Piece> {
        let (members, lanes) = (self.tiling.formation.members, span.wide.elements());
        let own = code.mul(self.team.member, lanes);
        let ahead = code.saturating_sub(span.body, own);
        let [index, word] = span.aligned.map(|first| code.add(first, own));
        let piece = |step: u32| {
            let exists = match step + (members + 1) * lanes <= least + 1 {
                true => TRUE,
                false => code.lt(step, ahead),
            };
            Piece {
                guard: code.both(self.strip.guard, exists),
                port: span.wide,
                index: code.ahead(index, step),
                word: code.add(word, step),
                lanes,
            }
        };
        let steps = (0..most / lanes * lanes).step_by((members * lanes) as usize);
        steps.map(piece).collect()
    }

    /// The thread's share of the elements before and after those vectors.
    fn edges(&self, code: &mut Code, span: &Span, port: Port) -> Vec<Piece> {
        let members = self.tiling.formation.members;
        let count = code.sub(span.count, span.body);
        let piece = |step: u32| {
            let nth = code.add(self.team.member, step);
            let (exists, is_head) = (code.lt(nth, count), code.lt(nth, span.head));
            let after = code.add(nth, span.body);
            let column = code.select(is_head, nth, after);
            Piece {
                guard: code.both(self.strip.guard, exists),
                port,
                index: code.add(span.index, column),
                word: code.add(span.word, column),
                lanes: 1,
            }
        };
        let steps = (0..2 * (span.wide.elements() - 1)).step_by(members as usize);
        steps.map(piece).collect()
    }
}

/// Consecutive elements of a buffer: a head, a body of aligned vectors, and a tail.
struct Span {
    wide: Port,
    count: Operand,
    head: Operand,
    body: Operand,
    /// The first element's index and shared word.
    index: Operand,
    word: Operand,
    /// Those of the body, which is aligned in shared memory too.
    aligned: [Operand; 2],
}

impl Span {
    fn new(code: &mut Code, wide: Port, index: Operand, count: Operand, shared: Operand) -> Self {
        let lanes = wide.elements();
        let negated = code.sub(0, index);
        let head = code.rem(negated, lanes);
        let rest = code.saturating_sub(count, head);
        let aligned = [code.add(index, head), code.add(shared, WIDEST)];
        Self {
            wide,
            count,
            head,
            body: code.and(rest, !(lanes - 1)),
            index,
            word: code.sub(aligned[1], head),
            aligned,
        }
    }
}

impl Piece {
    fn fetch(&self, code: &mut Code) -> Vec<Fetched> {
        let mut fetched = Vec::new();
        code.when(self.guard, |code| {
            fetched = match self.lanes {
                1 => vec![code.fetch_one(self.port, self.index, TRUE)],
                lanes => code.fetch_many(self.port, self.index, lanes, TRUE),
            }
        });
        fetched
    }

    fn publish(&self, code: &mut Code, lanes: &[Fetched]) {
        code.when(self.guard, |code| {
            for (lane, fetched) in (0_u32..).zip(lanes) {
                let (word, value) = (
                    code.add(self.word, lane),
                    code.isolate(self.port.dtype, fetched),
                );
                code.share(word, value);
            }
        });
    }

    fn store(&self, code: &mut Code) {
        code.when(self.guard, |code| {
            let lanes = (0..self.lanes).map(|lane| code.shared(self.word, lane));
            let lanes: Vec<_> = lanes.collect();
            code.store_apart(self.port, self.index, &lanes);
        });
    }
}
