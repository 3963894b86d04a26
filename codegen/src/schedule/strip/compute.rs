//! Computes a region's values at a strip's places, from what has been loaded there.

use super::{Evaluator, Place, Strip};
use crate::emit::{Code, Element, Monoid, Stream};
use crate::fuse::{Kind, ValueId};
use crate::index::Index;
use actlow_ir::philox::BLOCK;
use actlow_ir::{Dim, Op};
use smallvec::{SmallVec, smallvec};

impl Evaluator<'_> {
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

    pub(super) fn compute_all(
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
                let index = at.position(code, &value.position.along(&node.ty.shape, *axis));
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
        let first = at.position(code, &value.position);
        let words = code.random_words(&Stream { seed, offset }, first, count, is_aligned);
        let dtype = self.cx.graph[value.node].ty.dtype;
        let draw = |word| smallvec![code.uniform(dtype, word)];
        words.into_iter().map(draw).collect()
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

    /// The same, for an op that ends its tree of arithmetic.
    pub fn sealed_elements_of(
        &self,
        code: &mut Code,
        row: Option<&Strip>,
        strip: &Strip,
        id: ValueId,
    ) -> Vec<Element> {
        let lane = |lane| self.sealed(code, Place { row, strip, lane }, id);
        (0..strip.lanes).map(lane).collect()
    }

    pub(super) fn get(&self, at: Place, id: ValueId) -> Element {
        let shared = at.row.filter(|_| !self.region.values[id].varies);
        let holder = shared.unwrap_or(at.strip);
        holder.values[id][(at.lane % holder.lanes) as usize].clone()
    }

    pub(super) fn sealed(&self, code: &mut Code, at: Place, id: ValueId) -> Element {
        let op = &self.cx.graph[self.region.values[id].node].op;
        code.sealed(op, self.get(at, id))
    }
}
