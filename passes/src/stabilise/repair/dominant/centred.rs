//! The same for a row that is centred first, as in a layer norm.
//!
//! An outlier drags the mean along, so in the centred row `c` the others have lost their digits.
//! They are centred again among themselves, as `y`. The outlier's gradient is then
//! `(g - mean(g)) * (w * sum((y / c) ** 2) + spare) - w * sum(g * y / c)`.

use super::weights::Weights;
use crate::stabilise::repair::direction::scaled;
use actlow_ir::{DType, Fold, Product, Value};

/// Scaled elements are smaller than this.
const SPAN: f64 = 8.0;

/// An outlier among scaled elements is further than this from their mean.
const NEAREST: f64 = 1.0 / (1_u64 << 40) as f64;

/// `centred_g - a * sum(g * factor)` for the dominant element, if `factor` is a centred row.
pub fn left_out<'b>(
    centred_g: Value<'b>,
    g: Value<'b>,
    factor: &Product<'b>,
    weights: &Weights<'b>,
) -> Option<Value<'b>> {
    let (axes, root) = (weights.axes, weights.root?);
    let (varying, _) = factor.partition(|atom| atom.ty().varying().meets(axes));
    (varying == Product::atom(root)).then_some(())?;
    let (x, _) = scaled(root.uncentred(axes)?.cast(DType::F32), axes);

    let count = x.builder().size(&x.ty().count(axes), DType::F32);
    let others = (count - 1.0).maximum(1.0);
    let centre = (weights.others(x) / others).clamp(-SPAN, SPAN).fence();
    let outlier = weights.is_dominant.select(x, 0.0).reduce(Fold::Sum, axes);
    let gap = ((outlier - centre).fence() * (others / count)).fence();
    let inverse = (1.0 / gap.abs().lt(NEAREST).select(1.0, gap)).fence();
    let y = ((x - centre).fence() * inverse).clamp(-2.0, 2.0).fence();

    let weight = weights.each.minimum(1.0);
    let share = weights.with_spare(weight * weights.others(y * y));
    let pull = weights.others(g.cast(DType::F32) * y);
    Some(centred_g.cast(DType::F32) * share - weight * pull)
}
