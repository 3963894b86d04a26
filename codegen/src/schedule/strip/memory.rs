//! Loads and stores at a strip's places.

use super::{Evaluator, Strip, evaluate, guarded};
use crate::emit::{Code, Fetched, ZERO};
use crate::fuse::{Kind, Value, ValueId, Write};
use crate::kernel::Operand;
use crate::manifest::{Size, Slot};
use crate::schedule::layout::{Access, Stepping};
use actlow_ir::Dim;

impl Evaluator<'_> {
    /// Issues the loads among `needed` that vary along a row, or else those that do not.
    pub fn fetch(&self, code: &mut Code, strips: &mut [Strip], needed: &[ValueId], varying: bool) {
        self.pick_all(code, strips, varying);
        self.issue(code, strips, needed, varying);
    }

    /// [`Evaluator::fetch`], where the picks in the positions are known.
    pub(super) fn issue(
        &self,
        code: &mut Code,
        strips: &mut [Strip],
        needed: &[ValueId],
        varying: bool,
    ) {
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
}
