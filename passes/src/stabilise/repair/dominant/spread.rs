//! Keeps `w * (g - sum(w * g))` in range for a `g` that fills its type.
//!
//! That is a quarter of the width of `g` at most, though its parts are up to twice as large as `g`.

use super::weights::Weights;
use crate::Ranges;
use crate::stabilise::repair::direction::settled;
use crate::stabilise::repair::{Context, LARGEST, MAX_SCALE, open, overflows};
use actlow_ir::{DType, Fold, Func, Value};

/// `(g - sum(w * g)) * factor`, where `factor` is a multiple of `w`; `None` if that needs no help.
pub fn product<'b>(
    cx: Context<'b>,
    g: Value<'b>,
    weights: &Weights<'b>,
    factor: Value<'b>,
    ranges: &mut Ranges,
) -> Option<Value<'b>> {
    let (range, axes) = (ranges.get(g), weights.axes);
    let longest = cx.graph.size_range(&weights.each.ty().count(axes)).hi;
    let is_wide = 4.0 * range.magnitude() * longest > LARGEST;
    let is_tight = 2.0 * range.magnitude() > cx.goal.precision.largest();
    let (factor, each) = (open(factor), open(weights.each));
    ((is_wide || is_tight) && !overflows(range) && factor.contains(&each)).then_some(())?;

    let weighed = |g: Value<'b>, most: f64| {
        let terms = g * weights.each;
        let mended = g * weights.complement() - weights.others(terms);
        let plain = g - terms.reduce(Fold::Sum, axes);
        let deviation = weights.is_dominant.select(mended, plain);
        (deviation * weights.each).clamp(-most, most).fence()
    };
    let (g, most) = (settled(g.cast(DType::F32)), (range.hi - range.lo) / 4.0);
    let product = if is_wide {
        // No further down than its sum needs, since small results flush by as much.
        let kept = Func::Binade.eval([MAX_SCALE / 16.0 / longest; 3]);
        let size = g.abs().reduce(Fold::Max, axes).map(Func::Binade);
        let scale = (size.clamp(kept, MAX_SCALE) * kept.recip()).fence();
        let scaled = g * (1.0 / scale).minimum(1.0).fence();
        let largest = Func::Binade.eval([range.magnitude(); 3]).min(MAX_SCALE);
        let scaled = scaled.clamp(-8.0 * kept, 8.0 * kept).fence();
        (weighed(scaled, (most / largest).max(1.0) * kept) * scale).fence()
    } else {
        weighed(g, most)
    };
    Some(product * factor.times(&each, -1).value(cx.builder))
}
