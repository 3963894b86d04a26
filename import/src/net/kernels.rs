//! The loops of the primitives, on operands whose shapes have been checked.

use super::{Array, Indexing, Op, count};
use actlow_ir::{Axes, Error, Func, IndexError, Rule};
use std::borrow::Cow;

/// The elements of a layout op's result, which has this `shape`.
pub(super) fn moved(op: &Op, args: &[Array], shape: &[usize]) -> Result<Vec<f64>, Error> {
    Ok(match op {
        Op::Broadcast => broadcast(&args[0], shape).into_owned(),
        Op::Transpose(perm) => transpose(&args[0], perm),
        Op::Concat(axis) => concat(args, *axis),
        Op::Gather(axis) => gather(&args[0], *axis, &args[1])?,
        _ => args[0].values().into_owned(),
    })
}

fn strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len())
        .map(|axis| count(&shape[axis + 1..]))
        .collect()
}

/// For each element of `shape`, the sum of its coordinates times `strides`.
fn offsets(shape: &[usize], strides: &[usize]) -> Vec<usize> {
    shape
        .iter()
        .zip(strides)
        .fold(vec![0], |outer, (&size, &stride)| {
            let run = |start: usize| (0..size).map(move |step| start + step * stride);
            outer.into_iter().flat_map(run).collect()
        })
}

fn strided(values: &[f64], shape: &[usize], strides: &[usize]) -> Vec<f64> {
    let (Some((&size, outer)), Some(&stride)) = (shape.split_last(), strides.last()) else {
        return values.to_vec();
    };
    if shape.contains(&0) {
        return Vec::new();
    }
    let mut result = Vec::with_capacity(count(shape));
    for start in offsets(outer, strides) {
        result.extend((0..size).map(|step| values[start + step * stride]));
    }
    result
}

/// The strides of `own` as an operand that broadcasts.
fn spreading(own: &[usize]) -> Vec<usize> {
    let axes = strides(own).into_iter().zip(own);
    axes.map(|(stride, &size)| if size == 1 { 0 } else { stride })
        .collect()
}

fn broadcast<'a>(x: &'a Array, shape: &[usize]) -> Cow<'a, [f64]> {
    match x.len() {
        length if length == count(shape) => x.values(),
        1 => vec![x.values()[0]; count(shape)].into(),
        _ => strided(&x.values(), shape, &spreading(x.shape())).into(),
    }
}

fn transpose(x: &Array, perm: &[usize]) -> Vec<f64> {
    let permuted = |of: &[usize]| Vec::from_iter(perm.iter().map(|&axis| of[axis]));
    strided(
        &x.values(),
        &permuted(x.shape()),
        &permuted(&strides(x.shape())),
    )
}

/// The elements before an axis, along it and after it.
fn around(shape: &[usize], axis: usize) -> (usize, usize, usize) {
    (
        count(&shape[..axis]),
        shape[axis],
        count(&shape[axis + 1..]),
    )
}

fn concat(parts: &[Array], axis: usize) -> Vec<f64> {
    let mut result = Vec::new();
    for lap in 0..count(&parts[0].shape()[..axis]) {
        for part in parts {
            let run = count(&part.shape()[axis..]);
            result.extend_from_slice(&part.slice(lap * run..(lap + 1) * run));
        }
    }
    result
}

/// Where element `at` of `indices` points, in an axis of this size. The caller names the tensor.
fn position(indices: &Array, at: usize, index: f64, size: usize) -> Result<usize, Error> {
    let from_start = if index < 0.0 {
        index + size as f64
    } else {
        index
    };
    if (0.0..size as f64).contains(&from_start) {
        return Ok(from_start as usize);
    }
    Err(IndexError::new(
        "",
        Rule::Signed,
        size as u64,
        indices.shape(),
        at,
        index as i64,
    )
    .into())
}

fn gather(x: &Array, axis: usize, indices: &Array) -> Result<Vec<f64>, Error> {
    let (outer, size, inner) = around(x.shape(), axis);
    let positions: Result<Vec<_>, _> = indices
        .values()
        .iter()
        .enumerate()
        .map(|(at, &index)| position(indices, at, index, size))
        .collect();
    let (positions, mut result) = (positions?, Vec::new());
    for lap in 0..outer {
        for start in positions.iter().map(|at| (lap * size + at) * inner) {
            result.extend_from_slice(&x.slice(start..start + inner));
        }
    }
    Ok(result)
}

pub(super) fn locate(
    indexing: Indexing,
    shape: &[usize],
    indices: &Array,
) -> Result<Vec<f64>, Error> {
    let (mut strides, values) = (strides(shape), indices.values());
    let mut positions = Vec::new();
    match indexing {
        Indexing::Along(axis) => {
            let stride = std::mem::take(&mut strides[axis]);
            for (at, start) in offsets(indices.shape(), &strides).iter().enumerate() {
                positions.push(
                    (start + position(indices, at, values[at], shape[axis])? * stride) as f64,
                );
            }
        }
        Indexing::Tuples(shared) => {
            let width = indices.shape()[indices.shape().len() - 1];
            let (per_batch, run) = (
                count(&indices.shape()[shared..]) / width,
                strides[shared + width - 1],
            );
            for (number, tuple) in values.chunks(width).enumerate() {
                let mut start = number / per_batch * count(&shape[shared..]);
                for (axis, &index) in (shared..).zip(tuple) {
                    start += position(indices, number * width + axis - shared, index, shape[axis])?
                        * strides[axis];
                }
                positions.extend((start..start + run).map(|at| at as f64));
            }
        }
    }
    Ok(positions)
}

pub(super) fn scatter(
    combine: Option<Func>,
    base: &Array,
    positions: &Array,
    updates: &Array,
) -> Vec<f64> {
    let mut result = base.values().into_owned();
    for (&at, &update) in positions.values().iter().zip(&*updates.values()) {
        let slot = &mut result[at as usize];
        *slot = combine.map_or(update, |func| func.eval([*slot, update, 0.0]));
    }
    result
}

/// Applies `func` to one element of each operand at a time.
pub(super) fn each(args: &[Array], shape: &[usize], func: impl Fn([f64; 3]) -> f64) -> Vec<f64> {
    let spread: Vec<_> = args.iter().map(|arg| broadcast(arg, shape)).collect();
    let [a, b, c] = [0, 1, 2].map(|arg| spread.get(arg).unwrap_or(&spread[0]).iter());
    a.zip(b)
        .zip(c)
        .map(|((&a, &b), &c)| func([a, b, c]))
        .collect()
}

pub(super) fn reduce(x: &Array, axes: Axes, func: Func, identity: f64) -> Vec<f64> {
    let kept = Axes::all(x.shape().len()).without(axes);
    let sizes = |axes: Axes| Vec::from_iter(axes.iter().map(|axis| x.shape()[axis]));
    let (groups, length) = (count(&sizes(kept)), count(&sizes(axes)));
    let values = transpose(x, &Vec::from_iter(kept.iter().chain(axes.iter())));
    let fold = |group: usize| {
        let members = values[group * length..][..length].iter();
        members.fold(identity, |all, &one| func.eval([all, one, 0.0]))
    };
    (0..groups).map(fold).collect()
}

/// Lets `change` rewrite each line of elements along an axis.
pub(super) fn lines(x: &Array, axis: usize, change: impl Fn(&mut [f64])) -> Vec<f64> {
    let ((outer, size, inner), mut values) = (around(x.shape(), axis), x.values().into_owned());
    for start in offsets(&[outer, inner], &[size * inner, 1]) {
        let mut line: Vec<_> = (0..size).map(|step| values[start + step * inner]).collect();
        change(&mut line);
        for (step, value) in line.into_iter().enumerate() {
            values[start + step * inner] = value;
        }
    }
    values
}

/// Reads `b` a row at a time, so that a weight is never converted whole.
pub(super) fn matmul(a: &Array, b: &Array, transposed: bool, shape: &[usize]) -> Vec<f64> {
    /// The rows of `a` that share one reading of `b`.
    const BLOCK: usize = 64;
    let stack = shape.len() - 2;
    let (rows, depth, columns) = (shape[stack], a.shape()[stack + 1], shape[stack + 1]);
    let mut result = vec![0.0; count(shape)];
    if result.is_empty() || depth == 0 {
        return result;
    }
    let [lefts, rights] = [a, b].map(|x| offsets(&shape[..stack], &spreading(x.shape())));
    let (lines, width) = if transposed {
        (columns, depth)
    } else {
        (depth, columns)
    };
    for ((out, left), right) in result.chunks_mut(rows * columns).zip(lefts).zip(rights) {
        let left = a.slice(left..left + rows * depth);
        for (out, left) in out
            .chunks_mut(BLOCK * columns)
            .zip(left.chunks(BLOCK * depth))
        {
            for number in 0..lines {
                let line = b.slice(right + number * width..right + (number + 1) * width);
                for (out, row) in out.chunks_mut(columns).zip(left.chunks(depth)) {
                    if transposed {
                        out[number] = dot(row, &line);
                    } else {
                        let factor = row[number];
                        out.iter_mut()
                            .zip(&*line)
                            .for_each(|(sum, x)| *sum += factor * x);
                    }
                }
            }
        }
    }
    result
}

/// Keeps several sums, which lets the loop vectorise.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums.iter_mut()
            .zip(a)
            .zip(b)
            .for_each(|((sum, a), b)| *sum += a * b);
    }
    a_rest
        .iter()
        .zip(b_rest)
        .map(|(a, b)| a * b)
        .chain(sums)
        .sum()
}
