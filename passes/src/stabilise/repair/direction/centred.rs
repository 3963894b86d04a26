//! The direction of `x - mean(x)`, from at most two reads of `x`.
//!
//! A row that stays in registers is read once. A longer one is cut into blocks that do, whose
//! moments combine by Chan's formula: the squares about the whole mean are those about each
//! block's mean, and those of the blocks' means.

use super::{Context, inverse_root, normalised, scaled, settled};
use actlow_ir::{Axes, DType, Dim, Fold, Type, Value};

/// The lengths of a block along the last axes, and along others, where fewer stay in registers.
const MAX_BLOCK: [u64; 2] = [8192, 512];

/// Shorter blocks would leave nearly as many moments as elements.
const MIN_BLOCK: u64 = 32;

/// Scaled elements differ by less than this.
const SPAN: f64 = 16.0;

pub fn direction<'b>(cx: Context<'b>, x: Value<'b>, axes: Axes) -> Value<'b> {
    let (x, ty) = (settled(x), x.ty());
    let longest = cx.graph.size_range(&ty.count(axes)).hi;
    let is_last = axes.contains(ty.varying().iter().next_back().unwrap_or(0));
    let resident = match is_last {
        true => cx.goal.target.resident_elements(),
        false => MAX_BLOCK[1],
    };
    let blocks = Blocks::of(&ty, axes, MAX_BLOCK[usize::from(!is_last)]);
    let Some(Blocks {
        shape,
        inner,
        outer,
    }) = blocks.filter(|_| longest > resident as f64)
    else {
        let row = Moments::of(scaled(x, axes).0, None, axes);
        return normalised(row.deviations - row.rest, inverse_root(row.squares, 2));
    };

    let x = x.reshape(&shape);
    let (elements, scales) = scaled(x, inner);
    let block = Moments::of(elements, None, inner);
    let [centres, rests, within] = stored([block.centre, block.rest, block.squares], inner);

    let scale = scales.reduce(Fold::Max, outer).fence();
    let shrink = (scales / scale).minimum(1.0).fence();
    let [centres, rests] = [centres, rests].map(|it| (it.clamp(-SPAN, SPAN) * shrink).fence());
    let whole = Moments::of(centres, Some(rests), outer);
    let within = (within * shrink * shrink).reduce(Fold::Sum, outer);
    let inverse = inverse_root(within + count(x, inner) * whole.squares, 2);
    let [centre, rest, inverse] = stored([whole.centre, whole.rest, inverse], outer);

    let deviations = ((x / scale).fence() - centre).fence();
    normalised(deviations - rest, inverse).reshape(&ty.shape)
}

/// The results of reductions along `axes`, through one tensor. That ends their kernel, which later
/// ones would otherwise each repeat a part of.
fn stored<'b, const N: usize>(results: [Value<'b>; N], axes: Axes) -> [Value<'b>; N] {
    let axis = axes.iter().next().unwrap_or(0);
    let all = results[0].builder().concat(&results, axis);
    std::array::from_fn(|at| all.slice(axis, &Dim::fixed(at as i64), &Dim::fixed(1), 1))
}

fn count(x: Value<'_>, axes: Axes) -> Value<'_> {
    x.builder().size(&x.ty().count(axes), DType::F32)
}

/// A mean as `centre + rest`, to twice the precision of one float, and the squares about it.
struct Moments<'b> {
    centre: Value<'b>,
    /// Each element less `centre`.
    deviations: Value<'b>,
    rest: Value<'b>,
    squares: Value<'b>,
}

impl<'b> Moments<'b> {
    /// Of `x + low`, where `low` is far smaller. The fences keep the search from undoing the order.
    fn of(x: Value<'b>, low: Option<Value<'b>>, axes: Axes) -> Self {
        let mean = |x: Value<'b>| (x.reduce(Fold::Sum, axes) / count(x, axes)).fence();
        // A rounded mean may lie outside its elements. Inside, a constant row gives exact zeros.
        let [least, most] = [Fold::Min, Fold::Max].map(|fold| x.reduce(fold, axes));
        let centre = mean(x).clamp(least, most).fence();
        let high = (x - centre).fence();
        let deviations = low.map_or(high, |low| (high + low).fence());
        let rest = mean(deviations);
        let raw = (deviations * deviations).reduce(Fold::Sum, axes);
        Self {
            centre,
            deviations,
            rest,
            squares: (raw - count(x, axes) * rest * rest).fence(),
        }
    }
}

/// A shape in which a reduction is one within blocks and one across them.
struct Blocks {
    shape: Vec<Dim>,
    inner: Axes,
    outer: Axes,
}

impl Blocks {
    /// Takes the last of `axes` whole while they fit, and then a divisor of the next.
    fn of(ty: &Type, axes: Axes, most: u64) -> Option<Self> {
        let (mut inner, mut length) = (Axes::default(), 1);
        for axis in axes.iter().rev() {
            let Some(size) = ty.shape[axis].as_fixed() else {
                // A named axis cannot be cut. It is a block by itself, unless it only counts them.
                if length < MIN_BLOCK {
                    inner = inner.union(Axes::one(axis));
                }
                let (shape, outer) = (ty.shape.clone(), axes.without(inner));
                return (!outer.is_empty()).then_some(Self {
                    shape,
                    inner,
                    outer,
                });
            };
            let part = (1..=size.min(most / length)).rfind(|part| size % part == 0)?;
            length *= part;
            if part < size {
                return (length >= MIN_BLOCK)
                    .then(|| Self::cut(ty, axes, axis, [size / part, part]));
            }
            inner = inner.union(Axes::one(axis));
        }
        None
    }

    /// With `axis` made two, of which the second starts the blocks.
    fn cut(ty: &Type, axes: Axes, axis: usize, sizes: [u64; 2]) -> Self {
        let mut shape = ty.shape.clone();
        shape.splice(axis..=axis, sizes.map(|size| Dim::fixed(size as i64)));
        let later = axes.iter().filter(|&other| other >= axis);
        Self {
            shape,
            inner: later.map(|other| other + 1).collect(),
            outer: axes.iter().filter(|&other| other <= axis).collect(),
        }
    }
}
