//! Pulls a cotangent back through the ops that move elements or combine them along an axis.

use super::indexed;
use super::slope::{settled, share};
use super::tape::Edge;
use crate::{DType, Dim, Fold, Op, Value};

/// The cotangent of the operand, in the type of `g`, which is the node's. It is linear in `g`.
pub fn adjoint<'b>(edge: &Edge<'_, 'b>, g: Value<'b>) -> Option<Value<'b>> {
    let (operand, g) = (edge.operand(), g.broadcast_to(&edge.y.ty().shape));
    let shape = operand.ty().shape;
    Some(match *edge.op {
        Op::Reshape => g.reshape(&shape),
        Op::Transpose(ref perm) => g.transpose(&inverse(perm)),
        Op::Concat(axis) => {
            let before = edge.args[..edge.index].iter();
            let start = before.fold(Dim::default(), |at, part| &at + &part.ty().shape[axis]);
            g.slice(axis, &start, &shape[axis], 1)
        }
        Op::Slice {
            axis,
            ref start,
            step,
        } => padded(spaced(g, axis, step), axis, start, &shape[axis]),
        Op::Scan {
            fold,
            axis,
            exclusive,
        } => {
            let g = if exclusive { shifted(g, axis, 1) } else { g };
            match fold {
                Fold::Sum => reversed(reversed(g, axis).scan(Fold::Sum, axis, false), axis),
                _ => of_running_extreme(operand, fold, axis, g),
            }
        }
        Op::Recurrence(axis) => {
            let [decay, y] = [edge.args[0], edge.y].map(|value| value.cast(g.dtype()));
            let carried = backwards(shifted(decay, axis, 1), g, axis);
            match edge.index {
                0 => carried * shifted(y, axis, -1),
                _ => carried,
            }
        }
        _ => return indexed::adjoint(edge, g),
    })
}

/// The order of axes that undoes `perm`.
pub fn inverse(perm: &[usize]) -> Vec<usize> {
    let mut axes: Vec<_> = (0..perm.len()).collect();
    axes.sort_by_key(|&axis| perm[axis]);
    axes
}

/// The size of one axis of `x`. A value built after a mistake has no axes, and counts as empty.
fn length(x: Value<'_>, axis: usize) -> Dim {
    x.ty().shape.get(axis).cloned().unwrap_or_default()
}

/// Zeros in the type and shape of `like`, but for the size of `axis`.
pub fn zeros<'b>(like: Value<'b>, axis: usize, size: &Dim) -> Value<'b> {
    let mut ty = like.ty();
    if let Some(own) = ty.shape.get_mut(axis) {
        *own = size.clone();
    }
    let zero = like.builder().constant(0.into(), ty.dtype);
    zero.broadcast_to(&ty.shape)
}

/// `g` with `step - 1` zeros between its elements.
fn spaced(g: Value<'_>, axis: usize, step: u64) -> Value<'_> {
    let (mut shape, one) = (g.ty().shape, Dim::fixed(1));
    let (length, step) = (length(g, axis), Dim::fixed(step as i64));
    if step.is_one() || length.as_fixed().is_some_and(|length| length <= 1) {
        return g;
    }
    let gap = &step - &one;
    let column = g.reshape(&[&shape[..=axis], &[one], &shape[axis + 1..]].concat());
    let parts = [column, zeros(column, axis + 1, &gap)];
    shape[axis] = &length * &step;
    let whole = g.builder().concat(&parts, axis + 1).reshape(&shape);
    whole.slice(axis, &Dim::default(), &(&shape[axis] - &gap), 1)
}

/// `g` at `start` in an axis of `size`, with zeros around it.
fn padded<'b>(g: Value<'b>, axis: usize, start: &Dim, size: &Dim) -> Value<'b> {
    let rest = &(size - start) - &length(g, axis);
    let mut parts = vec![zeros(g, axis, start), g, zeros(g, axis, &rest)];
    parts.retain(|part| length(*part, axis).as_fixed() != Some(0));
    g.builder().concat(&parts, axis)
}

/// The positions along `axis` of `x`, with size 1 along the others.
pub fn positions(x: Value<'_>, axis: usize) -> Value<'_> {
    let mut shape = vec![Dim::fixed(1); x.rank().max(axis + 1)];
    shape[axis] = length(x, axis);
    x.builder().iota(&shape, axis, DType::I32)
}

fn reversed(x: Value<'_>, axis: usize) -> Value<'_> {
    let last = &length(x, axis) - &Dim::fixed(1);
    if last.as_whole().is_some_and(|last| last <= 0) {
        return x;
    }
    let last = x.builder().size(&last, DType::I32);
    x.gather(axis, last - positions(x, axis))
}

/// `x[i + by]` along `axis` for a `by` of ±1, and 0 past the end.
pub fn shifted(x: Value<'_>, axis: usize, by: i8) -> Value<'_> {
    // The last of 2^31 positions has no successor in an `i32`, so a step up is a mirrored step down.
    if by > 0 {
        return reversed(shifted(reversed(x, axis), axis, -1), axis);
    }
    x.gather(axis, positions(x, axis) - 1.0)
}

/// `s[i] = decay[i] * s[i + 1] + term[i]`, from the end of `axis`.
pub fn backwards<'b>(decay: Value<'b>, term: Value<'b>, axis: usize) -> Value<'b> {
    let recurrence = reversed(decay, axis).recurrence(reversed(term, axis), axis);
    reversed(recurrence, axis)
}

/// The elements that attain a prefix's extreme share its cotangent evenly. They lie in one run of
/// prefixes with that extreme, along which ties are counted forwards and cotangents backwards.
fn of_running_extreme<'b>(x: Value<'b>, fold: Fold, axis: usize, g: Value<'b>) -> Value<'b> {
    let x = settled(x);
    let extreme = x.scan(fold, axis, false);
    let attains = x.equals(extreme);
    let goes_on = shifted(extreme, axis, -1).equals(extreme).cast(DType::F32);
    let ties = goes_on.recurrence(attains.cast(DType::F32), axis);
    let [goes_on, share] = [shifted(goes_on, axis, 1), share(ties)].map(|it| it.cast(g.dtype()));
    attains.select(backwards(goes_on, g * share, axis), 0.0)
}
