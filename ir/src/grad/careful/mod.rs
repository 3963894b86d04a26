//! The gradient as it is meant.
//!
//! A cotangent is held as a sum of products of forward values, and is multiplied out only when it
//! must be. Until then, equal factors cancel, so the slope of `log(softmax(x))` never divides by a
//! probability, and a gate stays outside every slope that follows it, so an arm that was not taken
//! contributes exactly 0.
//!
//! - [`term`] is that algebra, and [`spell`] turns it into values.
//! - [`ratio`] keeps an element together with the sum or the length that bounds it.
//! - [`total`] sums along the axes of a broadcast.
//! - [`shift`] finds the maxima that only keep exponentials in range.

mod ratio;
mod shift;
mod spell;
mod term;
mod total;

use super::adjoint::{adjoint, backwards, inverse, shifted};
use super::slope::{Crossing, Slope, crossing};
use super::tape::{Cotangents, Edge, Tape};
use crate::{Combine, DType, Fold, Func, NodeId, Op, Product, Value};
use num_traits::Zero;
use rustc_hash::{FxHashMap, FxHashSet};
use shift::Shifts;
use term::Term;

pub fn gradient<'b>(tape: &Tape<'b>, seed: Option<Value<'b>>) -> Value<'b> {
    let mut careful = Careful {
        tape,
        shifts: Shifts::new(tape),
        carried: FxHashSet::default(),
        finished: FxHashSet::default(),
        guarded: FxHashMap::default(),
        quotients: FxHashMap::default(),
    };
    let seed = match seed.map(|seed| seed.cast(DType::F32)) {
        Some(seed) if seed.is_uniform() => careful.open(seed),
        Some(seed) => careful.carry(seed.with_rank(tape.y.rank())),
        None => Product::one(),
    };
    let terms = tape.unwind(&mut careful, vec![seed.into()]);
    tape.result(terms.map(|terms| careful.spell(terms)))
}

/// What one walk has learnt about the atoms of its products.
struct Careful<'t, 'b> {
    tape: &'t Tape<'b>,
    shifts: Shifts<'t, 'b>,
    /// Cotangents that have been multiplied out.
    carried: FxHashSet<NodeId>,
    /// Bounded quotients, which are never taken apart again.
    finished: FxHashSet<NodeId>,
    /// For each reciprocal that is 0 where its root is, that root.
    guarded: FxHashMap<NodeId, Value<'b>>,
    /// For a divisor, a forward quotient of one statistic of a row by it.
    quotients: FxHashMap<NodeId, Value<'b>>,
}

impl<'b> Cotangents<'b> for Careful<'_, 'b> {
    type Part = Vec<Term<'b>>;

    fn join(&mut self, node: Value<'b>, parts: Vec<Self::Part>) -> Option<Self::Part> {
        if self.shifts.cancels(node) {
            return None;
        }
        self.note_quotient(node);
        Some(self.collect(node, parts.concat())).filter(|terms| !terms.is_empty())
    }

    fn pull(&mut self, edge: &Edge<'_, 'b>, terms: &Self::Part) -> Option<Self::Part> {
        match crossing(edge) {
            Crossing::Scaled(slope) => {
                let scaled = self.scaled(edge, slope, terms);
                Some(self.total(scaled, edge))
            }
            Crossing::Moved => (self.relaid(edge, terms))
                .or_else(|| self.through_running_sum(edge, terms))
                .or_else(|| Some(vec![self.moved(edge, terms)?])),
            Crossing::Stopped => None,
        }
    }
}

impl<'b> Careful<'_, 'b> {
    /// The factors of a forward value that can meet others on the way back to `x`.
    fn open(&self, value: Value<'b>) -> Product<'b> {
        let is_closed = |value: Value<'b>| {
            self.is_finished(value) || (self.is_carried(value) && !value.is_uniform())
        };
        Product::of(value, &is_closed)
    }

    /// Whether an atom is no function of the elements around it, as a seed or a weight is not.
    fn is_carried(&self, atom: Value<'b>) -> bool {
        let id = unmoved(atom).id();
        self.carried.contains(&id) || !self.tape.varies(id)
    }

    fn is_finished(&self, atom: Value<'b>) -> bool {
        self.finished.contains(&unmoved(atom).id())
    }

    fn carry(&mut self, value: Value<'b>) -> Product<'b> {
        self.carried.insert(unmoved(value).id());
        Product::atom(value)
    }

    fn scaled(
        &mut self,
        edge: &Edge<'_, 'b>,
        slope: Slope<'b>,
        terms: &[Term<'b>],
    ) -> Vec<Term<'b>> {
        let gates: Vec<_> = slope
            .gate
            .into_iter()
            .chain(ratio::root_gate(edge))
            .collect();
        let factor = self.slope_of_root(edge).unwrap_or_else(|| {
            let times = |product: Product<'b>, &(factor, power)| match self.open(factor) {
                zero if power < 0 && zero.coefficient.is_zero() => {
                    product.times(&Product::atom(factor), power)
                }
                factor => product.times(&factor, power),
            };
            slope.factors.iter().fold(Product::one(), times)
        });
        let scale = |term: &Term<'b>| {
            // Two signs of one value are 1 on both sides of its kink, and so at it.
            let twice = *edge.op == Op::Map(Func::Abs) && term.product.contains(&factor);
            let product = (term.product.clone()).times(&factor, if twice { -1 } else { 1 });
            term.with(self.with_quotients(product)).gated(&gates)
        };
        terms.iter().filter_map(scale).collect()
    }

    /// Moves each factor through a reshape or a transpose, so that it can still cancel beyond.
    fn relaid(&mut self, edge: &Edge<'_, 'b>, terms: &[Term<'b>]) -> Option<Vec<Term<'b>>> {
        if !matches!(edge.op, Op::Reshape | Op::Transpose(_)) {
            return None;
        }
        let (from, to) = (edge.y.ty().shape, edge.operand().ty().shape);
        let relay = |value: Value<'b>| match edge.op {
            Op::Reshape => value.reshape_within(&from, &to),
            Op::Transpose(_) if value.rank() == 0 => Some(value),
            Op::Transpose(perm) => Some(value.transpose(&inverse(perm))),
            _ => None,
        };
        let pair = |term: &Term<'b>| term.with(self.paired(term.product.clone()));
        let terms: Vec<_> = terms.iter().map(pair).collect();
        // A row's gradient is a difference that must be taken before anything scales its terms.
        let has = |test: &dyn Fn(Value<'b>, i32) -> bool| {
            let mut atoms = terms.iter().flat_map(|term| term.product.powers());
            atoms.any(|&(atom, power)| test(atom, power))
        };
        let is_complete = has(&|atom, _| self.is_finished(atom))
            && !has(&|atom, power| power < 0 && ratio::is_statistic(atom));
        if terms.len() != 1 && is_complete {
            return None;
        }
        let relaid = |term: &Term<'b>| {
            let reopened = |atom| Some(self.reopen(relay(atom)?));
            (term.with(term.product.try_map(reopened)?)).with_conditions(relay)
        };
        terms.iter().map(relaid).collect()
    }

    /// A moved atom may be a forward product again.
    fn reopen(&self, atom: Value<'b>) -> Product<'b> {
        let opened = self.open(atom);
        if opened.coefficient.is_zero() {
            Product::atom(atom)
        } else {
            opened
        }
    }

    /// Multiplies the cotangent out, and takes it through the op's adjoint.
    fn moved(&mut self, edge: &Edge<'_, 'b>, terms: &[Term<'b>]) -> Option<Term<'b>> {
        let pulled = adjoint(edge, sealed(self.spell(terms.to_vec())))?;
        let mut term = Term::from(self.carry(pulled));
        let reached = reach_count(edge, terms);
        term.supports.extend(reached.map(|count| count.gt(0.0)));
        Some(term)
    }

    /// For a running sum of exponentials that divides its cotangent, as in `logcumsumexp`, sums
    /// backwards under the running maximum, so that no exponential is above 1.
    fn through_running_sum(
        &mut self,
        edge: &Edge<'_, 'b>,
        terms: &[Term<'b>],
    ) -> Option<Vec<Term<'b>>> {
        let (Op::Map(Func::Exp), exponent) = edge.operand().definition()? else {
            return None;
        };
        let Op::Scan {
            fold: Fold::Sum,
            axis,
            exclusive: false,
        } = *edge.op
        else {
            return None;
        };
        let divides = |term: &Term<'b>| term.product.power_of(edge.y) < 0;
        if !terms.iter().all(divides) {
            return None;
        }
        let top = exponent[0].scan(Fold::Max, axis, false).detach();
        let before = exponent[0].scan(Fold::Max, axis, true).detach();
        let decay = shifted((before - top).exp().cast(DType::F32), axis, 1);
        let scale = Product::atom(top.exp());
        let scaled = |term: &Term<'b>| term.with(term.product.clone().times(&scale, 1));
        let scaled = self.spell(terms.iter().map(scaled).collect());
        let total = self.carry(backwards(decay, scaled, axis));
        Some(vec![total.times(&scale, -1).into()])
    }
}

/// Above 0 at the elements of the operand that `terms` reach; `None` if that may be all of them.
fn reach_count<'b>(edge: &Edge<'_, 'b>, terms: &[Term<'b>]) -> Option<Value<'b>> {
    let one = edge.y.builder().constant(1.into(), DType::F32);
    let count = match (edge.op, term::where_any_open(terms)) {
        (Op::Recurrence(_), _) => None,
        (Op::Scatter { combine, .. }, _) if *combine == Combine::Prod => None,
        (_, Some(open)) => adjoint(edge, open.select(one, 0.0)),
        (
            Op::Concat(_)
            | Op::Scan {
                fold: Fold::Sum,
                exclusive: false,
                ..
            },
            None,
        ) => None,
        (_, None) => adjoint(edge, one),
    };
    count.filter(|count| unmoved(*count).as_number().is_none())
}

/// Keeps the stabiliser from multiplying a difference out into what reads it.
fn sealed(value: Value<'_>) -> Value<'_> {
    match value.definition() {
        Some((Op::Map(Func::Mul), _)) if !value.is_uniform() => value.fence(),
        _ => value,
    }
}

/// The value whose elements `value` only moves about.
fn unmoved(mut value: Value<'_>) -> Value<'_> {
    while let Some((Op::Reshape | Op::Transpose(_) | Op::Broadcast, args)) = value.definition() {
        value = args[0];
    }
    value
}
