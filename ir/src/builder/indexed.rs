//! Type and shape inference for the ops that data steers.

use super::Value;
use crate::{Check, Combine, DType, Dim, Error, Fold, Op, Rule, Type};

#[doc(hidden)]
impl Value<'_> {
    /// These integers as `i32` positions in an axis of size `limit`: see [`Op::Checked`].
    pub fn checked(self, name: &str, rule: Rule, limit: &Dim) -> Self {
        self.builder().attempt(|| {
            let ty = self.ty();
            if !ty.dtype.is_int() {
                return Err(Error::new(format!(
                    "`{name}` must hold i32 or i64, not {}",
                    self.concrete().dtype()
                )));
            }
            let check = Check {
                name: name.into(),
                rule,
                limit: limit.clone(),
            };
            let ty = Type::new(DType::I32, ty.shape);
            self.builder().push(Op::Checked(check.into()), &[self], ty)
        })
    }

    /// The elements at `index` along `axis`: see [`Op::Gather`]. Along the other axes, both broadcast.
    pub fn gather(self, axis: usize, index: Self) -> Self {
        self.builder().attempt(|| {
            self.check_axis(axis)?;
            let mut shape = self.ty().shape;
            for (other, (own, indexed)) in shape.iter_mut().zip(index.ty().shape).enumerate() {
                if other != axis && own.is_one() {
                    *own = indexed;
                }
            }
            let data = self.concrete().broadcast_to(&shape);
            let ty = data.indexed_by(axis, index)?;
            self.builder().push(Op::Gather(axis), &[data, index], ty)
        })
    }

    /// A copy in which `updates` have reached the slots at `index` along `axis`: see
    /// [`Op::Scatter`]. `updates` broadcasts.
    pub fn scatter(
        self,
        axis: usize,
        index: Self,
        updates: Self,
        combine: Combine,
        include_self: bool,
    ) -> Self {
        self.builder().attempt(|| {
            let base = self.concrete();
            let Type { dtype, shape } = base.indexed_by(axis, index)?;
            let op = Op::Scatter {
                axis,
                combine,
                include_self: include_self && combine != Combine::Last,
            };
            if updates.is_typed() && updates.dtype() != dtype {
                let error = Error::new(format!(
                    "mismatched types: {} updates cannot go into {}",
                    updates.dtype(),
                    base.ty()
                ));
                return Err(error.with_help(format!("convert them with `cast(x, {dtype})`")));
            }
            if dtype == DType::Bool && combine != Combine::Last {
                let error = Error::new(format!("`{}` needs numbers, not bool", op.name()));
                return Err(error.with_help("convert it with `cast(x, i32)`"));
            }
            let updates = updates.cast(dtype).broadcast_to(&shape);
            self.builder().push(op, &[base, index, updates], base.ty())
        })
    }

    /// Combines the bags along `axis` that start at the vector `offsets`: see [`Op::Segments`].
    pub fn segments(self, fold: Fold, axis: usize, offsets: Self) -> Self {
        self.builder().attempt(|| {
            let values = self.countable();
            values.check_axis(axis)?;
            let mut shape = vec![Dim::fixed(1); values.rank()];
            shape[axis] = Dim::product(&offsets.ty().shape);
            let offsets = offsets.reshape(&shape);
            let ty = values.indexed_by(axis, offsets)?;
            self.builder()
                .push(Op::Segments(fold, axis), &[values, offsets], ty)
        })
    }

    /// For the offsets of an [`Op::Segments`], the bag of each of the `length` positions along `axis`.
    pub(crate) fn segment_of(self, axis: usize, length: &Dim) -> Self {
        let builder = self.builder();
        builder.attempt(|| {
            self.check_axis(axis)?;
            let mut shape = self.ty().shape;
            shape[axis] = length.clone();
            let numbers = builder.iota(&self.ty().shape, axis, DType::I32);
            let zeros = builder.constant(0.into(), DType::I32).broadcast_to(&shape);
            // Of the bags that start at one position, all but the last are empty.
            let starts = zeros.scatter(axis, self, numbers, Combine::Last, false);
            Ok(starts.scan(Fold::Max, axis, false))
        })
    }

    /// The positions along `axis` in sorted order: see [`Op::ArgSort`].
    pub fn argsort(self, axis: usize, descending: bool) -> Self {
        self.builder().attempt(|| {
            self.check_axis(axis)?;
            let keys = match self.dtype() {
                DType::Bool => self.cast(DType::I32),
                _ => self.concrete(),
            };
            let ty = Type::new(DType::I32, keys.ty().shape);
            self.builder()
                .push(Op::ArgSort { axis, descending }, &[keys], ty)
        })
    }

    /// The type of the elements that `index` picks along `axis`.
    fn indexed_by(self, axis: usize, index: Self) -> Result<Type, Error> {
        self.check_axis(axis)?;
        let (mut ty, index) = (self.ty(), index.ty());
        if index.dtype != DType::I32 {
            let error = Error::new(format!("a position is an i32, not {}", index.dtype));
            return Err(error.with_help("`checked(index, limit)` makes one of any integer"));
        }
        let fits = |other: usize| {
            other == axis || index.shape[other].is_one() || index.shape[other] == ty.shape[other]
        };
        if index.rank() != ty.rank() || !(0..ty.rank()).all(fits) {
            return Err(Error::new(format!(
                "mismatched shapes: {index} cannot index axis {axis} of {ty}"
            )));
        }
        ty.shape[axis] = index.shape[axis].clone();
        Ok(ty)
    }
}
