//! Leaves an element's own share out of the weighted total that is subtracted from it.
//!
//! The gradient of a softmax, of its logarithm and of a normalisation is `g - a * sum(b * g)`,
//! where the weights `w = a * b` add up to at most 1. An element that has nearly all the weight
//! is subtracted from itself, and loses every digit. Its value is also
//! `g * (1 - w) - a * sum(b * g over the others)`, where `1 - w` is the others' weight.

use super::Context;
use crate::stabilise::Law;
use actlow_ir::{Axes, Error, Fold, Func, Graph, Node, Op, Product, Value};
use num_traits::{Signed, Zero};

const DOMINANT: Law = Law::new(
    "leave-one-out",
    "take 1 - w from the other weights where w is near 1",
);

/// No rounding lets two weights of one row pass this.
const MOST: f64 = 0.625;

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let step = |_, node: &Node, args: &[Value<'b>]| {
        let value = cx.builder.copy(node, args);
        let sides = match node.op {
            Op::Map(Func::Sub) => [(args[0], args[1], false), (args[1], args[0], true)],
            _ => return value,
        };
        let mended = sides.into_iter().find_map(|(own, total, is_negated)| {
            let (is_dominant, mended) = left_out(own, total)?;
            cx.note(DOMINANT, node);
            Some(is_dominant.select(if is_negated { -mended } else { mended }, value))
        });
        mended.unwrap_or(value)
    };
    cx.rewrite(step, |value| value)
}

fn open(value: Value<'_>) -> Product<'_> {
    Product::of(value, &|_| false)
}

/// Where an element has most of the weight, and `own - total` there.
fn left_out<'b>(own: Value<'b>, total: Value<'b>) -> Option<(Value<'b>, Value<'b>)> {
    let product = open(total);
    let divisor = Some(open(own)).filter(|own| !own.coefficient.is_zero())?;
    let sums = product.powers().iter().filter(|(_, power)| *power == 1);
    sums.copied().find_map(|(sum, _)| {
        let axes = axes_of(sum)?;
        let summand = sum.summand(axes)?;
        let beside = product.clone().times(&Product::atom(sum), -1);
        let share = beside.clone().times(&open(summand), 1).times(&divisor, -1);
        let Weights { each, spare } = Weights::of(&share, axes)?;
        let each = each.fence();
        let is_dominant = each.gt(MOST);
        let others = |x: Value<'b>| is_dominant.select(0.0, x).reduce(Fold::Sum, axes);
        let complement = spare.map_or(others(each), |spare| others(each) + spare);
        // The factor beside the sum keeps the spelling, and the fences, that it had.
        let total = super::substitute(total, sum_in_place(sum), others(summand));
        let is_replaced = open(total).power_of(sum) == 0;
        is_replaced.then(|| (is_dominant, own * complement.minimum(1.0).fence() - total))
    })
}

/// A sum as the graph has it, before [`Product`] made it a scalar.
fn sum_in_place(sum: Value<'_>) -> Value<'_> {
    match sum.definition() {
        Some((Op::Reshape, args)) => args[0],
        _ => sum,
    }
}

fn axes_of(sum: Value<'_>) -> Option<Axes> {
    match sum_in_place(sum).definition()? {
        (Op::Reduce(Fold::Sum, axes), _) => Some(axes),
        _ => None,
    }
}

/// Values that are not negative, and that add up to 1 with a spare weight, as of an epsilon.
struct Weights<'b> {
    each: Value<'b>,
    spare: Option<Value<'b>>,
}

impl<'b> Weights<'b> {
    /// If `share` is `w / (sum(w) + c)` along `axes`, where the divisor may be a root squared.
    fn of(share: &Product<'b>, axes: Axes) -> Option<Self> {
        let divisors = share.powers().iter().filter(|(_, power)| *power < 0);
        divisors.copied().find_map(|(atom, power)| {
            let divisor = sum_in_place(atom);
            let (whole, degree) = divisor.as_root().unwrap_or((divisor, 1));
            (power == -degree).then_some(())?;
            let (multiple, constant) = less_constant(whole);
            let (sum, factor) = open(multiple).partition(|atom| !atom.is_uniform());
            let &[(sum, 1)] = sum.powers() else {
                return None;
            };
            let term = open(sum.summand(axes)?).times(&factor, 1);
            let (base, scale) = term.partition(|atom| !atom.is_uniform());
            let is_share = term.clone().times(&Product::atom(atom), power) == *share;
            (is_share && scale.coefficient.is_positive() && is_positive(&base)).then_some(())?;

            let builder = divisor.builder();
            let ratio = base.root(degree)?.value(builder) / divisor;
            let ratio = if degree == 1 { ratio } else { ratio.fence() };
            let inverse = (1.0 / divisor).fence();
            let each = Product::atom(ratio);
            Some(Self {
                each: scale.times(&each, degree).value(builder),
                spare: constant.map(|it| (0..degree).fold(it, |it, _| (it * inverse).fence())),
            })
        })
    }
}

/// `value` as a part that varies and any positive constant that is added to it.
fn less_constant(value: Value<'_>) -> (Value<'_>, Option<Value<'_>>) {
    let is_constant = |it: &Value<'_>| it.as_number().is_some_and(|it| !it.is_negative());
    match value.definition() {
        Some((Op::Map(Func::Add), args)) if let Some(at) = args.iter().position(is_constant) => {
            (args[1 - at], Some(args[at]))
        }
        _ => (value, None),
    }
}

fn is_positive(product: &Product<'_>) -> bool {
    product.powers().iter().all(|&(atom, power)| {
        power % 2 == 0
            || matches!(
                atom.definition(),
                Some((Op::Map(Func::Exp | Func::Exp2), _))
            )
    })
}
