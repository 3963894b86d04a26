//! Shape inference for the ops that only move elements.

use super::{Builder, Value};
use crate::{Axes, DType, Dim, Error, Op, Type};

impl Builder {
    /// A tensor that holds each element's position along `axis`.
    pub fn iota(&self, shape: &[Dim], axis: usize, dtype: DType) -> Value<'_> {
        self.attempt(|| {
            if axis >= shape.len() {
                return Err(Error::new(format!(
                    "the shape {} has no axis {axis}",
                    Dim::list(shape)
                )));
            }
            self.push(
                Op::Iota(axis),
                &[],
                Type {
                    dtype,
                    shape: shape.to_vec(),
                },
            )
        })
    }

    /// Joins tensors along `axis`.
    pub fn concat<'b>(&'b self, parts: &[Value<'b>], axis: usize) -> Value<'b> {
        self.attempt(|| {
            let parts: Vec<_> = parts.iter().map(|part| part.concrete()).collect();
            let (first, rest) = parts
                .split_first()
                .ok_or_else(|| Error::new("`concat` needs at least one tensor"))?;
            first.check_axis(axis)?;
            let mut ty = first.ty();
            for part in rest.iter().map(|part| part.ty()) {
                let agrees = |other: usize| other == axis || part.shape[other] == ty.shape[other];
                if part.dtype != ty.dtype || part.rank() != ty.rank() || !(0..ty.rank()).all(agrees)
                {
                    return Err(Error::new(format!(
                        "mismatched types: {} and {part} cannot be joined along axis {axis}",
                        first.ty()
                    )));
                }
                ty.shape[axis] = &ty.shape[axis] + &part.shape[axis];
            }
            if rest.is_empty() {
                Ok(*first)
            } else {
                self.push(Op::Concat(axis), &parts, ty)
            }
        })
    }
}

impl Value<'_> {
    /// The same elements under another shape.
    pub fn reshape(self, shape: &[Dim]) -> Self {
        self.builder().attempt(|| {
            let ty = self.ty();
            if ty.shape == shape {
                return Ok(self);
            }
            Dim::check_shape(shape)?;
            let (before, after) = (Dim::product(&ty.shape), Dim::product(shape));
            if before != after {
                return Err(Error::new(format!(
                    "mismatched shapes: {ty} has {before} elements, and {} has {after}",
                    Dim::list(shape)
                )));
            }
            match self.definition() {
                Some((Op::Reshape, inner)) => Ok(inner[0].weak(self.is_weak()).reshape(shape)),
                _ => self.relaid(Op::Reshape, shape.to_vec()),
            }
        })
    }

    /// Drops `axes`, which have size 1.
    #[doc(hidden)]
    pub fn squeeze(self, axes: Axes) -> Self {
        let kept = self
            .ty()
            .shape
            .into_iter()
            .enumerate()
            .filter(|&(axis, _)| !axes.contains(axis));
        self.reshape(&kept.map(|(_, dim)| dim).collect::<Vec<_>>())
    }

    /// Adds leading axes of size 1, up to `rank`.
    #[doc(hidden)]
    pub fn with_rank(self, rank: usize) -> Self {
        if self.rank() >= rank {
            return self;
        }
        let mut shape =
            vec![Dim::fixed(1); rank.min(Type::MAX_RANK + 1).saturating_sub(self.rank())];
        shape.extend(self.ty().shape);
        self.reshape(&shape)
    }

    /// Reorders the axes: axis `i` of the result is axis `perm[i]` of `self`.
    pub fn transpose(self, perm: &[usize]) -> Self {
        self.builder().attempt(|| {
            let ty = self.ty();
            if perm.len() != ty.rank()
                || perm.iter().copied().collect::<Axes>() != Axes::all(ty.rank())
            {
                return Err(Error::new(format!(
                    "{perm:?} is not an order of the axes of {ty}"
                )));
            }
            match self.definition() {
                _ if perm.is_sorted() => Ok(self),
                Some((Op::Transpose(first), inner)) => {
                    let both: Vec<_> = perm.iter().map(|&axis| first[axis]).collect();
                    Ok(inner[0].weak(self.is_weak()).transpose(&both))
                }
                _ => self.relaid(
                    Op::Transpose(perm.to_vec()),
                    perm.iter().map(|&axis| ty.shape[axis].clone()).collect(),
                ),
            }
        })
    }

    /// Repeats the tensor along new leading axes and axes of size 1.
    pub fn broadcast_to(self, shape: &[Dim]) -> Self {
        self.builder().attempt(|| {
            let aligned = self.with_rank(shape.len());
            let own = aligned.ty().shape;
            if own.len() != shape.len()
                || own
                    .iter()
                    .zip(shape)
                    .any(|(from, to)| !from.is_one() && from != to)
            {
                return Err(Error::new(format!(
                    "mismatched shapes: {} does not broadcast to {}",
                    self.ty(),
                    Dim::list(shape)
                )));
            }
            if own == shape {
                Ok(aligned)
            } else {
                aligned.relaid(Op::Broadcast, shape.to_vec())
            }
        })
    }

    /// Takes `length` elements along `axis`, `step` apart, from `start`. They must lie inside the
    /// axis at every promised size, except that the first few of a sort are only checked at launch.
    pub fn slice(self, axis: usize, start: &Dim, length: &Dim, step: u64) -> Self {
        self.builder().attempt(|| {
            self.check_axis(axis)?;
            let mut shape = self.ty().shape;
            let stride = i64::try_from(step).ok().filter(|&step| step > 0);
            let stride =
                stride.ok_or_else(|| Error::new(format!("a slice cannot step by {step}")))?;
            let (one, stride) = (Dim::fixed(1), Dim::fixed(stride));
            let last = start + &(&(length - &one) * &stride);
            let room = &(&shape[axis] - &last) - &one;
            let least = |dim: &Dim| self.builder().graph.borrow().size_range(dim).lo;
            let is_top = matches!(self.definition(), Some((Op::ArgSort { .. }, _)))
                && room.as_whole().is_none();
            if least(start) < 0.0 || least(length) < 0.0 || (least(&room) < 0.0 && !is_top) {
                let error = Error::new(format!(
                    "positions {start} to {last} may lie outside axis {axis} of {}",
                    self.ty()
                ));
                return Err(match shape[axis].names().next() {
                    Some(name) => error.with_help(format!(
                        "promise a size that is large enough, with `dim {name} in [lo, hi]` above"
                    )),
                    None => error,
                });
            }
            if *length == shape[axis] {
                return Ok(self);
            }
            shape[axis] = length.clone();
            self.relaid(
                Op::Slice {
                    axis,
                    start: start.clone(),
                    step,
                },
                shape,
            )
        })
    }

    fn relaid(self, op: Op, shape: Vec<Dim>) -> Result<Self, Error> {
        let weak = self.is_weak() || self.dtype() == DType::F64;
        let operand = self.concrete();
        let dtype = operand.dtype();
        Ok(self
            .builder()
            .push(op, &[operand], Type { dtype, shape })?
            .weak(weak))
    }
}
