//! Finds the maxima that only keep exponentials in range.
//!
//! A softmax is the same whatever is subtracted from its row, so the cotangent of that maximum adds
//! up to exactly 0. Computed, it would be rounding error, and a kink at every tie.

use crate::grad::tape::Tape;
use crate::{Dim, Fold, Func, NodeId, Op, Operand, Product, Value};
use num_traits::Zero;
use std::collections::{BTreeMap, BTreeSet};

/// The most values that one shift is followed through.
const MAX_AFFECTED: usize = 64;

/// What adding `δ` to a maximum does to a later value.
#[derive(Clone, PartialEq)]
struct Effect<'b> {
    /// Whether the value is multiplied by `exp(rate * δ)`. If not, `rate * δ` is added to it.
    scales: bool,
    rate: Product<'b>,
    /// A value laid out as `δ` is here.
    delta: Value<'b>,
}

impl<'b> Effect<'b> {
    /// The same effect after a reshape, if its parts can follow that.
    fn reshaped(self, from: &[Dim], to: &[Dim]) -> Option<Self> {
        let moved = |value: Value<'b>| {
            if value.ty().varying().is_empty() {
                Some(value)
            } else {
                value.reshape_within(from, to)
            }
        };
        let moved_atom = |atom| moved(atom).map(Product::atom);
        Some(Self {
            rate: self.rate.try_map(moved_atom)?,
            delta: moved(self.delta)?,
            ..self
        })
    }
}

pub struct Shifts<'t, 'b> {
    tape: &'t Tape<'b>,
    /// For each node on the way from `x` to `y`, those that read it.
    users: BTreeMap<NodeId, Vec<NodeId>>,
}

impl<'t, 'b> Shifts<'t, 'b> {
    pub fn new(tape: &'t Tape<'b>) -> Self {
        let mut users = BTreeMap::<_, Vec<_>>::new();
        let mut next = Some(tape.y.id()).filter(|&y| tape.varies(y));
        while let Some(id) = next {
            let definition = Value::new(tape.x.builder(), id).definition();
            let args = definition.into_iter().flat_map(|(_, args)| args);
            for arg in args.filter(|arg| tape.varies(arg.id())) {
                users.entry(arg.id()).or_default().push(id);
            }
            next = users.range(..id).next_back().map(|(&id, _)| id);
        }
        Self { tape, users }
    }

    /// Whether `node` is an extreme, and `y` would be the same whatever its value.
    pub fn cancels(&self, node: Value<'b>) -> bool {
        let is_extreme = matches!(
            node.definition(),
            Some((
                Op::Reduce(Fold::Max | Fold::Min, _) | Op::Map(Func::Max | Func::Min),
                _
            ))
        );
        is_extreme && self.dies_out(node).is_some()
    }

    /// `Some` if what is added to `node` has no effect left before it reaches `y`.
    fn dies_out(&self, node: Value<'b>) -> Option<()> {
        let start = Effect {
            scales: false,
            rate: Product::one(),
            delta: node,
        };
        let mut effects = BTreeMap::from([(node.id(), start)]);
        let users = |id| self.users.get(&id).cloned();
        let mut pending: BTreeSet<_> = users(node.id())?.into_iter().collect();
        while let Some(id) = pending.pop_first() {
            let value = Value::new(self.tape.x.builder(), id);
            let effect = effect_on(value, |arg| effects.get(&arg.id()).cloned())?;
            if !effect.rate.coefficient.is_zero() {
                pending.extend(users(id).filter(|_| effects.len() < MAX_AFFECTED)?);
                effects.insert(id, effect);
            }
        }
        Some(())
    }
}

/// The effect on `value`, from those on its operands; `None` if it is of neither kind.
fn effect_on<'b>(
    value: Value<'b>,
    on: impl Fn(Value<'b>) -> Option<Effect<'b>>,
) -> Option<Effect<'b>> {
    use Func::*;
    let (op, args) = value.definition()?;
    let effects: Vec<_> = args.iter().map(|&arg| on(arg)).collect();
    let first = effects.iter().flatten().next()?.clone();
    let is_alike = |it: &Effect<'b>| it.scales == first.scales && it.delta == first.delta;
    if !effects.iter().flatten().all(is_alike) {
        return None;
    }
    let rate = |index: usize| {
        let none = || Product::constant(Zero::zero());
        effects[index].clone().map_or_else(none, |it| it.rate)
    };
    let open = |value| Product::of(value, &|_| false);
    let ln_2 = || open(2.0.into_value(value.builder()).log());
    let with = |scales, rate| {
        let delta = first.delta;
        Some(Effect {
            scales,
            rate,
            delta,
        })
    };
    // An arm of 0 scales as any value does, and one of −∞ shifts as any does.
    let neutral = if first.scales { 0.0 } else { f64::NEG_INFINITY };
    let agrees = |index: usize| rate(index) == first.rate || args[index].as_f64() == Some(neutral);
    match (op, first.scales) {
        (Op::Map(Add), false) | (Op::Map(Mul), true) => with(first.scales, plus(rate(0), rate(1))?),
        (Op::Map(Sub), false) | (Op::Map(Div), true) => {
            with(first.scales, plus(rate(0), rate(1).negated())?)
        }
        (Op::Map(Neg), false) | (Op::Map(Recip), true) => with(first.scales, rate(0).negated()),
        (Op::Map(Mul), false) => {
            let factor = open(args[effects.iter().position(Option::is_none)?]);
            with(false, first.rate.clone().times(&factor, 1))
        }
        (Op::Map(Div), false) if effects[1].is_none() => {
            let divisor = Some(open(args[1])).filter(|it| !it.coefficient.is_zero())?;
            with(false, rate(0).times(&divisor, -1))
        }
        (Op::Map(Exp), false) | (Op::Map(Log), true) => with(!first.scales, rate(0)),
        (Op::Map(Exp2), false) => with(true, rate(0).times(&ln_2(), 1)),
        (Op::Map(Log2), true) => with(false, rate(0).times(&ln_2(), -1)),
        (Op::Map(Add | Sub), true) => (agrees(0) && agrees(1)).then_some(first),
        (Op::Map(Select), _) => (agrees(1) && agrees(2)).then_some(first),
        (Op::Map(Neg), true) | (Op::Map(Fence) | Op::Cast | Op::Broadcast, _) => Some(first),
        (Op::Reduce(Fold::Sum, axes), true) => {
            let mut atoms = first.rate.powers().iter().map(|&(atom, _)| atom);
            let varies = |value: Value<'b>| value.ty().varying().meets(axes);
            (!varies(first.delta) && !atoms.any(varies)).then_some(first)
        }
        (Op::Reshape, _) => first.reshaped(&args[0].ty().shape, &value.ty().shape),
        _ => None,
    }
}

/// The sum of two rates, if it is one product.
fn plus<'b>(mut a: Product<'b>, b: Product<'b>) -> Option<Product<'b>> {
    if a.coefficient.is_zero() {
        return Some(b);
    }
    (b.coefficient.is_zero() || a.powers() == b.powers()).then(|| {
        a.coefficient += b.coefficient;
        a
    })
}
