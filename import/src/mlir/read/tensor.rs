//! `tensor`.

use super::layout::{Term, listed, positions};
use super::sizes::{mixed_sizes, shape_of, sizes_of};
use super::{Read, Reader, malformed, unknown, unread};
use crate::mlir::tree::{OpId, Operation};
use actlow_ir::{DType, Dim};

impl<'b> Reader<'_, 'b> {
    pub(super) fn tensor(&mut self, id: OpId, args: &[Term<'b>]) -> Read<Term<'b>> {
        let op = &self.tree[id];
        let (ty, dtype) = self.result_type(op)?;
        match (&*op.name, args) {
            ("tensor.empty", _) => {
                let value = self.hollow(id, dtype, "is read before it is written");
                Ok(Term::new(value, shape_of(ty, args)?))
            }
            ("tensor.splat", [x, sizes @ ..]) => Ok(Term::new(x.value, shape_of(ty, sizes)?)),
            ("tensor.from_elements", [_, ..]) => {
                let elements: Vec<_> = args.iter().map(|arg| arg.value).collect();
                Ok(listed(&elements, shape_of(ty, &[])?))
            }
            ("shape.shape_of", [x]) if !x.shape.is_empty() => {
                let sizes = x.shape.iter().map(|dim| self.size(Some(dim), dtype));
                let rank = Dim::fixed(x.shape.len() as i64);
                Ok(listed(&sizes.collect::<Read<Vec<_>>>()?, vec![rank]))
            }
            ("tensor.generate", _) => self.generated(id, shape_of(ty, args)?),
            ("tensor.cast", [x]) => Ok(x.clone()),
            ("tensor.reshape", [x, shape]) => self.reshape(x, sizes_of(shape)?),
            ("tensor.collapse_shape", [x]) => self.reshape(x, collapsed(op, &x.shape)?),
            ("tensor.expand_shape", [x, sizes @ ..]) => {
                let listed = op.integers("static_output_shape")?;
                self.reshape(x, mixed_sizes(listed, &mut sizes.iter())?)
            }
            ("tensor.concat", [first, ..]) => self.concat(args, op.axis("dim", first.shape.len())?),
            ("tensor.extract_slice", [x, sizes @ ..]) => {
                let [starts, lengths, steps] = lists(op, SLICE, sizes)?;
                let part = self.slice(x, [&starts, &lengths, &steps])?;
                self.reshape(&part, rank_reduced(&lengths, ty.sizes()))
            }
            ("tensor.insert_slice", [patch, base, sizes @ ..]) => {
                let [starts, lengths, steps] = lists(op, SLICE, sizes)?;
                if !steps.iter().all(Dim::is_one) {
                    return unread("has a stride");
                }
                let patch = self.reshape(patch, lengths)?.full();
                self.is_fixed = true;
                Ok(Term::of(self.overwritten(base.full(), patch, 0, &starts)))
            }
            ("tensor.pad", [x, sizes @ ..]) => {
                let [low, high] = lists(op, ["static_low", "static_high"], sizes)?;
                let filler = self.generated(id, x.shape.clone())?.value;
                if filler.rank() > 0 {
                    return unread("pads with values that vary");
                }
                self.pad(x, filler, [&low, &high])
            }
            _ => unknown(),
        }
    }

    /// What a body gives for each position in `shape`.
    fn generated(&mut self, op: OpId, shape: Vec<Dim>) -> Read<Term<'b>> {
        let indices =
            (0..shape.len()).map(|axis| positions(self.builder, &shape, axis, DType::I64));
        match self.body(op, &shape, &indices.collect::<Vec<_>>())?[..] {
            [value] => Ok(Term::new(value, shape)),
            _ => malformed(),
        }
    }
}

const SLICE: [&str; 3] = ["static_offsets", "static_sizes", "static_strides"];

/// The sizes in some attributes, whose dynamic entries are `operands`.
fn lists<const N: usize>(
    op: &Operation,
    names: [&str; N],
    operands: &[Term<'_>],
) -> Read<[Vec<Dim>; N]> {
    let (mut lists, mut operands) = (names.map(|_| Vec::new()), operands.iter());
    for (list, name) in lists.iter_mut().zip(names) {
        *list = mixed_sizes(op.integers(name)?, &mut operands)?;
    }
    Ok(lists)
}

fn collapsed(op: &Operation, shape: &[Dim]) -> Read<Vec<Dim>> {
    let groups = op.attribute("reassociation").unwrap_or_default().split(']');
    let groups = groups.map(super::attributes::integers);
    let size = |group: Vec<i64>| {
        let axes = super::attributes::axes(&group, shape.len())?;
        Ok(Dim::product(axes.iter().map(|&axis| &shape[axis])))
    };
    groups.filter(|group| !group.is_empty()).map(size).collect()
}

/// `lengths`, less the axes of size 1 that the `declared` result drops.
fn rank_reduced(lengths: &[Dim], declared: &[Option<i64>]) -> Vec<Dim> {
    let mut kept = Vec::new();
    for (axis, length) in lengths.iter().enumerate() {
        let is_spare = kept.len() + lengths.len() - axis > declared.len();
        if !(is_spare && length.is_one() && declared.get(kept.len()) != Some(&Some(1))) {
            kept.push(length.clone());
        }
    }
    kept
}
