//! Leaves an element's own share out of the weighted total that is subtracted from it.
//!
//! The gradient of a softmax, of its logarithm and of a normalisation is `g - a * sum(b * g)`,
//! where the weights `w = a * b` add up to at most 1. An element that has nearly all the weight
//! is subtracted from itself, and loses every digit. Its value is also
//! `g * (1 - w) - a * sum(b * g over the others)`, where `1 - w` is the others' weight.

mod centred;
mod spread;
mod weights;

use super::{Context, open, substitute};
use crate::Ranges;
use crate::stabilise::Law;
use actlow_ir::{DType, Error, Func, Graph, Node, Op, Product, Value};
use num_traits::Zero;
use rustc_hash::FxHashMap;
use weights::{Weights, sum_in};

const DOMINANT: Law = Law::new(
    "leave-one-out",
    "take 1 - w from the other weights where w is near 1",
);

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let mut ranges = Ranges::default();
    // For each difference from a plain weighted mean, what was averaged and with what weights.
    let mut deviations = FxHashMap::default();
    let step = |_, node: &Node, args: &[Value<'b>]| {
        let value = cx.builder.copy(node, args);
        let sides = match (&node.op, args) {
            (Op::Map(Func::Sub | Func::Mul), &[a, b]) if node.ty.rank() > 0 => [(a, b), (b, a)],
            _ => return value,
        };
        let mended = sides.into_iter().find_map(|(own, other)| {
            if node.op == Op::Map(Func::Mul) {
                let (g, weights) = deviations.get(&own.id())?;
                return spread::product(cx, *g, weights, other, &mut ranges);
            }
            let (weights, mended) = left_out(own, other, &mut ranges)?;
            let is_negated = own != args[0];
            let mended = if is_negated { -mended } else { mended };
            let mended = (weights.is_dominant).select(mended.cast(node.ty.dtype), value);
            // A difference of two totals has no element to leave out.
            (mended.ty().shape == node.ty.shape).then_some(())?;
            let is_mean = sum_in(other).is_some() && weights.spare.is_none();
            deviations.extend((is_mean && !is_negated).then_some((mended.id(), (own, weights))));
            cx.note(DOMINANT, node);
            Some(mended)
        });
        mended.map_or(value, |mended| mended.cast(node.ty.dtype))
    };
    cx.rewrite(step, |value| value)
}

/// The weights in `own - total`, and that difference for an element that has most of them.
fn left_out<'b>(
    own: Value<'b>,
    total: Value<'b>,
    ranges: &mut Ranges,
) -> Option<(Weights<'b>, Value<'b>)> {
    let product = Some(total).filter(|it| it.dtype().is_float()).map(open)?;
    let mut sums = product.powers().iter().filter(|(_, power)| *power == 1);
    sums.find_map(|&(atom, _)| {
        let (sum, summand, axes) = sum_in(atom)?;
        let beside = product.clone().times(&Product::atom(atom), -1);
        let factor_of = |g| {
            let g = Some(open(g)).filter(|g| !g.coefficient.is_zero())?;
            Some(open(summand).times(&g, -1))
        };
        let mut weights_of =
            |factor: &Product<'b>| Weights::of(&beside.clone().times(factor, 1), axes, ranges);
        if let Some(g) = own.uncentred(axes) {
            let factor = factor_of(g)?;
            let weights = weights_of(&factor)?;
            return Some((weights, centred::left_out(own, g, &factor, &weights)?));
        }
        let weights = weights_of(&factor_of(own)?)?;
        // The factor beside the sum keeps the spelling, and the fences, that it had.
        let rest = substitute(total, sum, weights.others(summand));
        let mended = own.cast(DType::F32) * weights.complement() - rest.cast(DType::F32);
        (open(rest).power_of(atom) == 0).then_some((weights, mended))
    })
}
