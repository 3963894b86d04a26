//! The ops of TOSA that are not elementwise.

use super::layout::Term;
use super::sizes::sizes_of;
use super::values::exact;
use super::{Read, Reader, malformed, unknown, unread};
use crate::mlir::tree::Operation;
use actlow_ir::{Axes, Dim, Fold, Rule, Value};

impl<'b> Reader<'_, 'b> {
    pub(super) fn tosa(&mut self, op: &Operation, args: &[Term<'b>]) -> Read<Term<'b>> {
        let Some((x, rest)) = args.split_first() else {
            return unknown();
        };
        let rank = x.shape.len();
        match (op.name.trim_start_matches("tosa."), rest) {
            ("identity", []) => Ok(x.clone()),
            ("reduce_sum", []) => self.along(op, x, |x, axis| x.reduce(Fold::Sum, axis)),
            ("reduce_max" | "reduce_any", []) => {
                self.along(op, x, |x, axis| x.reduce(Fold::Max, axis))
            }
            ("reduce_min" | "reduce_all", []) => {
                self.along(op, x, |x, axis| x.reduce(Fold::Min, axis))
            }
            ("argmax", []) => {
                let (axis, dtype) = (op.axis("axis", rank)?, self.computed_type(op)?);
                let options = [("axis", (axis as i64).into()), ("keepdims", true.into())];
                let kept = self.along(op, x, |x, _| x.call("argmax", options).cast(dtype))?;
                Ok(kept.without(Axes::one(axis)))
            }
            ("reshape", [shape]) => self.reshape(x, inferred(sizes_of(shape)?, &x.shape)?),
            ("transpose", []) => self.transpose(x, &op.axes("perms", rank)?),
            ("concat", _) => self.concat(args, op.axis("axis", rank)?),
            ("slice", [starts, lengths]) => {
                let (starts, mut lengths) = (sizes_of(starts)?, sizes_of(lengths)?);
                for ((length, start), size) in lengths.iter_mut().zip(&starts).zip(&x.shape) {
                    if length.as_whole() == Some(-1) {
                        *length = size - start;
                    }
                }
                self.slice(x, [&starts, &lengths, &vec![Dim::fixed(1); rank]])
            }
            ("pad", [sizes, filler]) => {
                let sizes = sizes_of(sizes)?;
                let side = |first| {
                    sizes
                        .iter()
                        .skip(first)
                        .step_by(2)
                        .cloned()
                        .collect::<Vec<_>>()
                };
                self.pad(x, filler.value.reshape(&[]), [&side(0), &side(1)])
            }
            ("tile", [counts]) => self.tile(x, &sizes_of(counts)?),
            ("matmul", [y, zero_points @ ..]) => {
                if zero_points.iter().any(|it| exact(it.value) != Some(0.0)) {
                    return unread("has a zero point");
                }
                self.contract(op, [x, y], [vec![0], vec![0]], [vec![2], vec![1]])
            }
            ("gather", [indices]) if rank == 3 && indices.shape.len() == 2 => {
                self.equate(&x.shape[0], &indices.shape[0])?;
                self.is_fixed = true;
                let shape = [&indices.shape[..], &[Dim::fixed(1)]].concat();
                let index = indices.full().checked("index", Rule::Index, &x.shape[1]);
                Ok(Term::of(x.full().gather(1, index.reshape(&shape))))
            }
            _ => unknown(),
        }
    }

    /// A reduction along the op's axis, which stays with size 1.
    fn along(
        &mut self,
        op: &Operation,
        x: &Term<'b>,
        reduce: impl FnOnce(Value<'b>, Axes) -> Value<'b>,
    ) -> Read<Term<'b>> {
        self.computed_type(op)?;
        let (axis, mut shape) = (op.axis("axis", x.shape.len())?, x.shape.clone());
        shape[axis] = Dim::fixed(1);
        let axes = Axes::one(axis);
        Ok(Term::new(reduce(x.full_along(axes), axes), shape))
    }

    fn tile(&mut self, x: &Term<'b>, counts: &[Dim]) -> Read<Term<'b>> {
        if counts.len() != x.shape.len() {
            return malformed();
        }
        let pairs = || counts.iter().zip(&x.shape);
        let shape = pairs().map(|(count, size)| count * size).collect();
        if pairs().all(|(count, size)| count.is_one() || size.is_one()) {
            return Ok(Term::new(x.value, shape));
        }
        let split = pairs().flat_map(|(count, size)| [count.clone(), size.clone()]);
        let targets: Vec<_> = (0..counts.len()).map(|axis| 2 * axis + 1).collect();
        self.reshape(&x.spread(&targets, split.collect()), shape)
    }
}

/// `shape`, in which a size of -1 is whatever holds the elements of `from`.
fn inferred(mut shape: Vec<Dim>, from: &[Dim]) -> Read<Vec<Dim>> {
    if let Some(axis) = shape.iter().position(|dim| dim.as_whole() == Some(-1)) {
        shape[axis] = Dim::fixed(1);
        let Some(size) = Dim::product(from).divide(&Dim::product(&shape)) else {
            return unread("splits a size that may not divide");
        };
        shape[axis] = size;
    }
    Ok(shape)
}
