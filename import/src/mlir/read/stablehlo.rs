//! The ops of StableHLO that are not elementwise. MLIR has verified none of them.

use super::attributes::{axes, integers};
use super::fold::Accumulator;
use super::layout::{Term, others, positions};
use super::sizes::{shape_of, sizes_of};
use super::{Read, Reader, malformed, unknown, unread};
use crate::mlir::tree::{OpId, Operation};
use actlow_ir::{Axes, DType, Dim, Fold, Value};

impl<'b> Reader<'_, 'b> {
    pub(super) fn stablehlo(&mut self, id: OpId, args: &[Term<'b>]) -> Read<Vec<Term<'b>>> {
        let op = &self.tree[id];
        let name = op.name.split_once('.').unwrap_or_default().1;
        // These take their shape from their last operand, and the others from their type.
        let (name, args, shape) = match (name, args.split_last()) {
            (
                "dynamic_iota" | "dynamic_reshape" | "dynamic_broadcast_in_dim",
                Some((shape, args)),
            ) => (name.trim_start_matches("dynamic_"), args, sizes_of(shape)),
            _ => (
                name,
                args,
                self.result_type(op).and_then(|it| shape_of(it.0, &[])),
            ),
        };
        let dims = |name| {
            Ok(Vec::from_iter(
                op.integers(name)?.into_iter().map(Dim::fixed),
            ))
        };
        let result = match (name, args) {
            ("reduce", _) => return self.reduce(id, args),
            ("optimization_barrier", _) => return Ok(args.iter().map(barred).collect()),
            ("iota", []) => {
                let (shape, dtype) = (shape?, self.computed_type(op)?);
                let axis = op.axis("iota_dimension", shape.len())?;
                Term::new(positions(self.builder, &shape, axis, dtype), shape)
            }
            ("broadcast_in_dim", [x]) => {
                let shape = shape?;
                self.broadcast(x, &op.axes("broadcast_dimensions", shape.len())?, shape)?
            }
            ("broadcast", [x]) => Term::new(
                x.value,
                [dims("broadcast_sizes")?, x.shape.clone()].concat(),
            ),
            ("reshape", [x]) => self.reshape(x, shape?)?,
            ("transpose", [x]) => self.transpose(x, &op.axes("permutation", x.shape.len())?)?,
            ("concatenate", [x, ..]) => self.concat(args, op.axis("dimension", x.shape.len())?)?,
            ("slice", [x]) => {
                self.slice(x, [&dims("start_indices")?, &shape?, &dims("strides")?])?
            }
            ("pad", [x, filler]) if filler.shape.is_empty() => {
                if op.integers("interior_padding")?.iter().any(|&it| it != 0) {
                    return unread("pads between elements");
                }
                let sides = [dims("edge_padding_low")?, dims("edge_padding_high")?];
                self.pad(x, filler.value, [&sides[0], &sides[1]])?
            }
            ("get_dimension_size", [x]) => {
                let dim = x.shape.get(op.axis("dimension", x.shape.len())?);
                Term::scalar(self.size(dim, DType::I32)?)
            }
            ("dot", [x, y]) => {
                let inner = [vec![x.shape.len() as i64 - 1], vec![0]];
                self.contract(op, [x, y], Default::default(), inner)?
            }
            ("dot_general", [x, y]) => {
                let both = |kind| ["lhs", "rhs"].map(|side| dot_axes(op, side, kind));
                self.contract(op, [x, y], both("batching"), both("contracting"))?
            }
            _ => return unknown(),
        };
        Ok(vec![result])
    }

    fn broadcast(&mut self, x: &Term<'b>, targets: &[usize], shape: Vec<Dim>) -> Read<Term<'b>> {
        if targets.len() != x.shape.len() {
            return malformed();
        }
        for (size, &target) in x.shape.iter().zip(targets).filter(|it| !it.0.is_one()) {
            self.equate(size, &shape[target])?;
        }
        Ok(x.spread(targets, shape))
    }

    fn reduce(&mut self, id: OpId, args: &[Term<'b>]) -> Read<Vec<Term<'b>>> {
        let (inputs, starts) = args.split_at(args.len() / 2);
        let are_scalars = starts.iter().all(|start| start.shape.is_empty());
        let Some(first) = inputs.first().filter(|_| are_scalars) else {
            return malformed();
        };
        for input in inputs {
            self.equate_shapes(&first.shape, &input.shape)?;
        }
        let axes = self.tree[id].axes("dimensions", first.shape.len())?;
        let axes: Axes = axes.into_iter().collect();
        let accumulator = |start: &Term<'b>| Accumulator {
            start: start.value,
            axes,
        };
        let accumulators: Vec<_> = starts.iter().map(accumulator).collect();
        let elements: Vec<_> = inputs.iter().map(|input| input.value).collect();
        let arrange = |marks: &[Value<'b>]| [marks, &elements].concat();
        let results = self.fold(id, &first.shape, &accumulators, arrange)?;
        let squeezed = |value| Term::new(value, first.shape.clone()).without(axes);
        Ok(results.into_iter().map(squeezed).collect())
    }

    /// Sums of products, which accumulate in `f32`. The axes of the result are the `batch` ones, then
    /// the others of each operand that are not `inner`.
    pub(super) fn contract(
        &mut self,
        op: &Operation,
        operands: [&Term<'b>; 2],
        batch: [Vec<i64>; 2],
        inner: [Vec<i64>; 2],
    ) -> Read<Term<'b>> {
        let dtype = self.computed_type(op)?;
        let wide = if dtype.is_float() { DType::F32 } else { dtype };
        let (batches, shared) = (batch[0].len(), batch[0].len() + inner[0].len());
        if batches != batch[1].len() || inner[0].len() != inner[1].len() {
            return malformed();
        }
        // The terms have the batch axes, the inner ones, and then each operand's own.
        let (mut shape, mut factors) = (Vec::new(), Vec::new());
        for (side, operand) in operands.into_iter().enumerate() {
            let rank = operand.shape.len();
            let paired = axes(&[&batch[side][..], &inner[side]].concat(), rank)?;
            let own = others(paired.iter().copied().collect(), rank);
            let sorted = operand.picking(&[paired, own].concat());
            if side == 0 {
                shape = sorted.shape[..shared].to_vec();
            }
            self.equate_shapes(&shape[..shared], &sorted.shape[..shared])?;
            let targets = (0..shared).chain(shape.len()..).take(rank);
            shape.extend_from_slice(&sorted.shape[shared..]);
            factors.push((sorted, targets.collect::<Vec<_>>()));
        }
        let [x, y] = [0, 1].map(|side| {
            let (factor, targets) = &factors[side];
            factor.spread(targets, shape.clone()).value.cast(wide)
        });
        self.is_fixed = true;
        let summed: Axes = (batches..shared).collect();
        let terms = Term::new(x * y, shape.clone()).full_along(summed);
        let sums = terms.reduce(Fold::Sum, summed).cast(dtype);
        Ok(Term::new(sums, shape).without(summed))
    }
}

fn barred<'b>(term: &Term<'b>) -> Term<'b> {
    match term.value.dtype().is_float() {
        true => Term::new(term.value.fence(), term.shape.clone()),
        false => term.clone(),
    }
}

/// One list of `#stablehlo.dot<lhs_contracting_dimensions = [1], ...>`, which leaves out empty ones.
fn dot_axes(op: &Operation, side: &str, kind: &str) -> Vec<i64> {
    let text = op.attribute("dot_dimension_numbers").unwrap_or_default();
    let (_, after) = (text.split_once(&format!("{side}_{kind}_dimensions"))).unwrap_or_default();
    integers(after.split(']').next().unwrap_or_default())
}
