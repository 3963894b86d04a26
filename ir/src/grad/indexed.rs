//! Pulls a cotangent back through the ops that data steers. Every sum here is an ordered one.

use super::adjoint::{positions, zeros};
use super::slope::{settled, share};
use super::tape::Edge;
use crate::{Combine, DType, Fold, Op, Value};

/// The cotangent of the operand, in the type of `g`, which is the node's.
pub fn adjoint<'b>(edge: &Edge<'_, 'b>, g: Value<'b>) -> Option<Value<'b>> {
    let operand = edge.operand();
    Some(match *edge.op {
        Op::Gather(axis) => {
            let empty = zeros(g, axis, &operand.ty().shape[axis]);
            empty.scatter(axis, edge.args[1], g, Combine::Sum, true)
        }
        Op::Segments(fold, axis) => of_bags(operand, fold, axis, edge.args[1], g),
        Op::Scatter {
            axis,
            combine,
            include_self,
        } => {
            let scatter = Scatter {
                axis,
                combine,
                include_self,
                base: edge.args[0],
                index: edge.args[1],
                updates: edge.args[2],
            };
            let [of_base, of_updates] = match combine {
                Combine::Sum => [scatter.kept(g, 0.0), scatter.read(g)],
                Combine::Last => scatter.of_store(g),
                Combine::Max | Combine::Min => scatter.of_extreme(g),
                Combine::Prod => scatter.of_product(g),
            };
            if edge.index == 0 { of_base } else { of_updates }
        }
        _ => return None,
    })
}

fn of_bags<'b>(
    values: Value<'b>,
    fold: Fold,
    axis: usize,
    offsets: Value<'b>,
    g: Value<'b>,
) -> Value<'b> {
    let bag = offsets.segment_of(axis, &values.ty().shape[axis]);
    if fold == Fold::Sum {
        return g.gather(axis, bag);
    }
    let values = settled(values);
    let attains = values.equals(values.segments(fold, axis, offsets).gather(axis, bag));
    let ties = attains.cast(DType::F32).segments(Fold::Sum, axis, offsets);
    attains.select((g * share(ties).cast(g.dtype())).gather(axis, bag), 0.0)
}

/// The parts of an [`Op::Scatter`]. Its adjoints are those of the base and of the updates.
#[derive(Clone, Copy)]
struct Scatter<'b> {
    axis: usize,
    combine: Combine,
    include_self: bool,
    base: Value<'b>,
    index: Value<'b>,
    updates: Value<'b>,
}

impl<'b> Scatter<'b> {
    /// For each update, the element of `slots` that it goes to.
    fn read(self, slots: Value<'b>) -> Value<'b> {
        slots.gather(self.axis, self.index)
    }

    /// The same scatter of other values.
    fn again(self, base: Value<'b>, updates: Value<'b>) -> Value<'b> {
        let (combine, include_self) = (self.combine, self.include_self);
        base.scatter(self.axis, self.index, updates, combine, include_self)
    }

    /// For each slot, the position of its last update, or −1.
    fn last(self) -> Value<'b> {
        let none = self.base.builder().constant((-1).into(), DType::I32);
        let mut shape = self.index.ty().shape;
        shape[self.axis] = self.base.ty().shape[self.axis].clone();
        let own = positions(self.index, self.axis);
        (none.broadcast_to(&shape)).scatter(self.axis, self.index, own, Combine::Last, false)
    }

    /// `value` in the slots whose own element takes part, and `otherwise` in the rest.
    fn kept(self, value: Value<'b>, otherwise: f64) -> Value<'b> {
        if self.include_self {
            value
        } else {
            self.last().lt(0.0).select(value, otherwise)
        }
    }

    /// For each slot, how many of its values have a property, as an `f32`.
    fn count(self, in_base: Value<'b>, in_updates: Value<'b>) -> Value<'b> {
        let [own, others] = [in_base, in_updates].map(|holds| holds.cast(DType::F32));
        (self.kept(own, 0.0)).scatter(self.axis, self.index, others, Combine::Sum, true)
    }

    /// An update that a later one overwrites has no effect.
    fn of_store(self, g: Value<'b>) -> [Value<'b>; 2] {
        let wins = positions(self.index, self.axis).equals(self.read(self.last()));
        [self.kept(g, 0.0), wins.select(self.read(g), 0.0)]
    }

    /// The values that attain a slot's extreme share its cotangent evenly.
    fn of_extreme(self, g: Value<'b>) -> [Value<'b>; 2] {
        let [base, updates] = [self.base, self.updates].map(settled);
        let extreme = self.again(base, updates);
        let attains = [base.equals(extreme), updates.equals(self.read(extreme))];
        let part = g * share(self.count(attains[0], attains[1])).cast(g.dtype());
        [
            self.kept(attains[0].select(part, 0.0), 0.0),
            attains[1].select(self.read(part), 0.0),
        ]
    }

    /// The slope by one factor is the product of the others, which is found with the zeros left out.
    /// One other zero stays in as a factor, since a second derivative needs its slope.
    fn of_product(self, g: Value<'b>) -> [Value<'b>; 2] {
        let factors = [self.base, self.updates].map(|factor| factor.cast(g.dtype()));
        let is_zero = factors.map(|factor| factor.equals(0.0));
        let nonzero = [0, 1].map(|side| is_zero[side].select(1.0, factors[side]));
        let zeros = self.count(is_zero[0], is_zero[1]);
        let product = self.again(nonzero[0], nonzero[1]);
        let zero = [0, 1].map(|side| is_zero[side].select(factors[side], 0.0));
        let own = self.kept(zero[0], 0.0);
        let all_zeros = own.scatter(self.axis, self.index, zero[1], Combine::Sum, true);
        let by = |side: usize, [g, zeros, all_zeros, product]: [Value<'b>; 4]| {
            let others = zeros - is_zero[side].cast(DType::F32);
            // The clamp changes no value, and tells the checker so.
            let other_zero = (all_zeros - zero[side]).clamp(-1.0, 1.0);
            let rest = others.equals(0.0).select(1.0, other_zero);
            (others.lt(2.0)).select(g * (product / nonzero[side] * rest), 0.0)
        };
        let slots = [g, zeros, all_zeros, product];
        [
            self.kept(by(0, slots), 0.0),
            by(1, slots.map(|slot| self.read(slot))),
        ]
    }
}
