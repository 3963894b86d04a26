//! Type and shape inference for reductions and scans.

use super::Value;
use super::elementwise::broadcast_shape;
use crate::{Axes, DType, Dim, Error, Fold, Op};

#[doc(hidden)]
impl<'b> Value<'b> {
    /// Combines the elements along `axes`, which stay with size 1. Truth values sum as `i64`.
    pub fn reduce(self, fold: Fold, axes: Axes) -> Self {
        let builder = self.builder();
        builder.attempt(|| {
            axes.iter().try_for_each(|axis| self.check_axis(axis))?;
            if self.dtype() == DType::Bool && fold != Fold::Sum {
                return Ok(self.cast(DType::I32).reduce(fold, axes).cast(DType::Bool));
            }
            let operand = self.countable();
            let mut ty = operand.ty();
            let axes: Axes = axes
                .iter()
                .filter(|&axis| !ty.shape[axis].is_one())
                .collect();
            if axes.is_empty() {
                return Ok(operand);
            }
            axes.iter().for_each(|axis| ty.shape[axis] = Dim::fixed(1));
            builder.push(Op::Reduce(fold, axes), &[operand], ty)
        })
    }

    /// Combines each prefix along `axis`: see [`Op::Scan`].
    pub fn scan(self, fold: Fold, axis: usize, exclusive: bool) -> Self {
        self.builder().attempt(|| {
            self.check_axis(axis)?;
            let operand = self.countable();
            self.builder().push(
                Op::Scan {
                    fold,
                    axis,
                    exclusive,
                },
                &[operand],
                operand.ty(),
            )
        })
    }

    /// A running sum of `term` that decays by `self` at each step: see [`Op::Recurrence`].
    pub fn recurrence(self, term: Self, axis: usize) -> Self {
        self.builder().attempt(|| {
            let shape = broadcast_shape(&[self, term])?;
            let [decay, term] = [self, term].map(|operand| operand.concrete().broadcast_to(&shape));
            term.check_axis(axis)?;
            if !term.dtype().is_float() || decay.dtype() != term.dtype() {
                return Err(Error::new(format!(
                    "`recurrence` needs one float type, not {} and {}",
                    decay.dtype(),
                    term.dtype()
                )));
            }
            self.builder()
                .push(Op::Recurrence(axis), &[decay, term], term.ty())
        })
    }

    /// The tensor in a type that can be summed.
    pub(super) fn countable(self) -> Self {
        if self.dtype() == DType::Bool {
            self.cast(DType::I64)
        } else {
            self.concrete()
        }
    }

    pub(super) fn check_axis(self, axis: usize) -> Result<(), Error> {
        if axis < self.rank() {
            Ok(())
        } else {
            Err(Error::new(format!("{} has no axis {axis}", self.ty())))
        }
    }
}
