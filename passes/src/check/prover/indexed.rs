//! The state of an op that data steers, whatever the indices, so long as they pass their checks.
//!
//! No relation survives such an op, since nothing is known of which elements meet.

use super::effect::Effect;
use super::rules::Call;
use super::sets::{Floats, Reals};
use super::{Prover, State};
use crate::check::Kind;
use actlow_ir::{Combine, DType, Func, Interval, Node, NodeId, Op, Rule};

impl Prover<'_> {
    pub(super) fn indexed(&self, node: &Node) -> State {
        let most = |size| self.graph.size_range(size).hi;
        let positions = |first: f64, last: f64| {
            Effect::from(Floats::admitting(
                DType::I32,
                Interval::new(first, last.max(0.0)),
            ))
        };
        let zero = Floats::from(Reals::ZERO);
        State::from(match node.op {
            Op::Checked(ref check) => match check.rule {
                Rule::Index | Rule::Signed => positions(0.0, most(&check.limit) - 1.0),
                Rule::Ignoring(_) => positions(Rule::NOWHERE.into(), most(&check.limit) - 1.0),
                Rule::Offsets => positions(0.0, most(&check.limit)),
                _ => positions(DType::I32.lowest(), DType::I32.largest()),
            },
            Op::ArgSort { axis, .. } => positions(0.0, most(&node.ty.shape[axis]) - 1.0),
            Op::Gather(axis) if self.never_misses(node, axis) => self.bits(node.args[0]).into(),
            Op::Gather(_) => self.bits(node.args[0]).union(zero).into(),
            Op::Segments(fold, _) => {
                let mut bags = self.combined(fold.into(), node.args[0], self.most_terms(node));
                bags.add(zero);
                bags
            }
            Op::Scatter {
                combine,
                include_self,
                ..
            } => self.scattered(node, combine, include_self),
            _ => unreachable!("`{}` is not an indexed op", node.op.name()),
        })
    }

    /// A sum in which at most one term is not 0.
    pub(super) fn picked(&self, sum: &Node) -> State {
        let mut picked = self.combined(Combine::Sum, sum.args[0], 1.0);
        picked.add(Reals::ZERO);
        picked.into()
    }

    /// An operand's values, where they are only moved.
    fn bits(&self, id: NodeId) -> Floats {
        self.value(id).floats.untainted()
    }

    fn never_misses(&self, gather: &Node, axis: usize) -> bool {
        let (size, index) = (&self.graph[gather.args[0]].ty.shape[axis], gather.args[1]);
        let always = Interval::new(0.0, self.graph.size_range(size).lo - 1.0);
        self.graph.axis_indexed_by(index) == Some(size)
            || self.bits(index).finite.span().within(always)
    }

    /// A slot holds its base, or its updates, or those combined with the base in one last step.
    fn scattered(&self, node: &Node, combine: Combine, include_self: bool) -> Effect {
        let base = self.bits(node.args[0]);
        let mut slots = self.combined(combine, node.args[2], self.most_terms(node));
        if let Some(func) = combine.func().filter(|_| include_self) {
            let updates = std::mem::take(&mut slots.floats);
            slots.add(
                self.rules
                    .apply(Call::new(func, node.ty.dtype), &[base, updates]),
            );
        }
        slots.add(base);
        slots
    }

    fn most_terms(&self, node: &Node) -> f64 {
        self.graph.size_range(&self.graph.terms(node)).hi.max(1.0)
    }

    /// Any tree over from one to `most` of the elements of `operand`.
    fn combined(&self, combine: Combine, operand: NodeId, most: f64) -> Effect {
        let Some(func) = combine.func() else {
            return self.bits(operand).into();
        };
        let dtype = self.graph[operand].ty.dtype;
        let mut terms = self.bits(operand);
        terms.finite = self.rules.flushed(dtype, terms.finite);
        let mut effect = self.rules.read(terms, func);
        if !self.rules.target.defines_non_finite {
            terms.infinite = [false; 2];
        }
        effect.add(match combine {
            Combine::Sum => self.sum_of_any(dtype, terms, most),
            Combine::Prod => self.product(dtype, terms, most),
            _ => terms.into(),
        });
        effect
    }

    /// Any tree of products of up to `most` of the `factors`.
    fn product(&self, dtype: DType, factors: Floats, most: f64) -> Effect {
        let magnitudes = factors.finite.magnitudes();
        // Rounding is monotonic, so factors on one side of 1 keep their product there.
        let lo = if magnitudes.lo >= 1.0 { 1.0 } else { 0.0 };
        let hi = match magnitudes.hi {
            ..=1.0 => 1.0,
            hi => {
                let rounded = hi * (1.0 + self.rules.relative_error(Func::Mul, dtype).min(1.0));
                let factor = if dtype.is_float() { rounded } else { hi };
                Func::Pow.eval([factor, most, 0.0]) * (1.0 + 1e-9)
            }
        };
        let mut real = Reals::with_magnitudes(Interval::new(lo, hi));
        real.sides[0] = real.sides[0].filter(|_| factors.finite.sides[0].is_some());
        let rounded = self.rules.round(dtype, real);
        let mut effect = Effect::from(rounded.floats.finite);
        if rounded.fault.is_some() {
            effect.add(Effect::wrong(rounded.fault));
        }
        // An infinity may meet a zero, or a product that has underflowed to one.
        if !factors.is_plain() {
            effect.add(Effect::wrong(Some(Kind::Invalid)));
            effect.floats.infinite = [true; 2];
        }
        effect
    }
}
