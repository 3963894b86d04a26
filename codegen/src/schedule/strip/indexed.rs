//! Follows and checks indices at a strip's places.

use super::{Evaluator, Place, Strip, guarded};
use crate::emit::{Checked, Code, Element};
use crate::fuse::{ValueId, Write};
use actlow_ir::{Check, Op};

impl Strip {
    /// Takes over what the `row` has picked, and the loads from which the strip's own picks may start.
    pub(super) fn inherit(&mut self, row: &Strip) {
        fn spread<T: Clone>(each: &[Vec<T>], lanes: u32) -> Vec<Vec<T>> {
            let repeat = |own: &Vec<T>| own.iter().cycle().take(lanes as usize).cloned().collect();
            each.iter().map(repeat).collect()
        }
        if !row.picked.is_empty() {
            self.picked = spread(&row.picked, self.lanes);
            self.fetched = spread(&row.fetched, self.lanes);
        }
    }
}

impl Evaluator<'_> {
    /// Works out the picks that vary along a row, or else those that do not. Finishing the kernel
    /// drops any that nothing reads.
    pub(super) fn pick_all(&self, code: &mut Code, strips: &mut [Strip], varying: bool) {
        for nth in 0..self.region.picks.len() {
            self.pick(code, strips, nth, varying);
        }
    }

    /// All strips load their indices before any waits for one.
    fn pick(&self, code: &mut Code, strips: &mut [Strip], nth: usize, varying: bool) {
        let (region, pick) = (self.region, &self.region.picks[nth]);
        let is_known = strips.iter().all(|strip| !strip.picked[nth].is_empty());
        if is_known || region.values[pick.index].varies != varying {
            return;
        }
        let needed = region.needed([pick.index]);
        for &id in &needed {
            for coordinate in region.values[id].position.picked() {
                self.pick(code, strips, coordinate - region.space.runs.len(), varying);
            }
        }
        self.issue(code, strips, &needed, varying);
        guarded(code, strips, |code, strip| {
            self.compute_all(code, None, strip, &needed);
            let extent = code.size(&pick.extent);
            let inside = strip.values[pick.index].iter().map(|index| {
                let is_inside = code.lt(index[0], extent);
                code.select(is_inside, index[0], 0)
            });
            strip.picked[nth] = inside.collect();
        });
    }

    pub(super) fn gathered(&self, code: &mut Code, at: Place, id: ValueId, axis: usize) -> Element {
        let (graph, args) = (self.cx.graph, &self.region.values[id].args);
        let data = &graph[self.region.values[args[0]].node].ty;
        let (element, extent) = (self.sealed(code, at, args[0]), code.size(&data.shape[axis]));
        let is_inside = code.lt(self.get(at, args[1])[0], extent);
        let zero = code.constant(data.dtype, 0.0);
        code.choose(is_inside, &element, &zero)
    }

    pub(super) fn checked(
        &self,
        code: &mut Code,
        at: Place,
        id: ValueId,
        check: &Check,
    ) -> Checked {
        let value = &self.region.values[id];
        let elements: Vec<_> = value.args.iter().map(|&arg| self.get(at, arg)).collect();
        let place = at.position(code, &value.position);
        let is_first = code.eq(place, 0);
        code.check(check, &elements, is_first)
    }

    /// Makes a write to the status buffer, once for lanes that share their index.
    pub(super) fn report(
        &self,
        code: &mut Code,
        row: Option<&Strip>,
        strip: &Strip,
        write: &Write,
    ) {
        let value = &self.region.values[write.value];
        let node = value.node;
        let (Op::Checked(check), Some(nth)) = (
            &self.cx.graph[node].op,
            self.cx.checks.iter().position(|&known| known == node),
        ) else {
            unreachable!("only a live check writes the status");
        };
        let mut last = None;
        for lane in 0..strip.lanes {
            let at = Place { row, strip, lane };
            let checked = self.checked(code, at, write.value, check);
            if last.replace(checked.is_bad) != Some(checked.is_bad) {
                let place = at.position(code, &value.position);
                code.report(nth as u32, place, &checked);
            }
        }
    }
}
