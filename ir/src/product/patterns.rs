//! Recognises the values that products treat specially: constants, sums, roots and centred rows.

use super::{Product, REACH};
use crate::{Axes, DType, Dim, Fold, Func, Op, Value};
use num_traits::{One, ToPrimitive};

#[doc(hidden)]
impl Value<'_> {
    /// Whether it is made only of constants and sizes.
    pub fn is_uniform(self) -> bool {
        fn within(value: Value<'_>, reach: u32) -> bool {
            match value.definition().filter(|_| reach > 0) {
                Some((Op::Const(_) | Op::Size(_), _)) => true,
                Some((Op::Map(_) | Op::Cast, args)) => {
                    args.into_iter().all(|arg| within(arg, reach - 1))
                }
                _ => false,
            }
        }
        self.rank() == 0 && within(self, REACH)
    }

    /// Reshapes a value that broadcasts to `from`, so that it broadcasts alike to `to`, if that
    /// needs no copy of it.
    pub(crate) fn reshape_within(self, from: &[Dim], to: &[Dim]) -> Option<Self> {
        let own = self.ty().shape;
        if own.is_empty() {
            return Some(self);
        }
        if own == from {
            return Some(self.reshape(to));
        }
        let mut long = from.iter().zip(own).filter(|(dim, _)| !dim.is_one());
        let size = |dim: &Dim| {
            if dim.is_one() {
                return Some(dim.clone());
            }
            long.next().filter(|(old, _)| *old == dim).map(|it| it.1)
        };
        let shape: Vec<_> = to.iter().map(size).collect::<Option<_>>()?;
        Some(self.reshape(&shape))
    }

    /// The `x` of a sum along `axes`, which may have become a scalar.
    pub(crate) fn summand(self, axes: Axes) -> Option<Self> {
        match self.definition()? {
            (Op::Reshape, args) if self.rank() == 0 => args[0].summand(axes),
            (op, args) => (op == Op::Reduce(Fold::Sum, axes)).then(|| args[0]),
        }
    }

    /// The `x` of `x - mean(x)` along `axes`.
    pub fn uncentred(self, axes: Axes) -> Option<Self> {
        let (Op::Map(Func::Sub), args) = self.definition()? else {
            return None;
        };
        let open = |value| Product::of(value, &|_| false);
        let count = self.builder().size(&self.ty().count(axes), DType::F32);
        let (sum, rest) = open(args[1]).partition(|atom| !atom.is_uniform());
        let is_sum = matches!(sum.powers[..], [(sum, 1)] if sum.summand(axes) == Some(args[0]));
        (is_sum && rest.times(&open(count), 1) == Product::one()).then_some(args[0])
    }

    /// The `s` and the whole `p` of `s ** (1 / p)`.
    pub fn as_root(self) -> Option<(Self, i32)> {
        match self.definition()? {
            (Op::Map(Func::Sqrt), args) => Some((args[0], 2)),
            (Op::Map(Func::Pow), args) => {
                let exponent = Product::constant_of(args[1]).filter(|it| it.numer().is_one())?;
                Some((args[0], exponent.denom().to_i8()?.into()))
            }
            _ => None,
        }
    }

    /// The highest `p` for which it is a sum of multiples of `p`-th powers; 0 beside a constant.
    pub fn order(self) -> f64 {
        self.order_within(REACH)
    }

    fn order_within(self, reach: u32) -> f64 {
        let Some((op, args)) = self.definition().filter(|_| reach > 0) else {
            return 1.0;
        };
        let of = |value: Self| value.order_within(reach - 1);
        match (op, &args[..]) {
            _ if self.is_uniform() => 0.0,
            (Op::Map(Func::Add), &[a, b]) => of(a).min(of(b)),
            (Op::Map(Func::Mul), &[a, b]) if a == b => 2.0 * of(a).max(1.0),
            (Op::Map(Func::Mul), &[a, b]) => {
                let repeats = match a.definition() {
                    Some((Op::Map(Func::Mul), inner)) => inner.contains(&b),
                    _ => false,
                };
                if repeats {
                    of(a) + 1.0
                } else {
                    of(a).max(of(b))
                }
            }
            (Op::Map(Func::Pow), &[_, exponent]) => exponent.as_f64().unwrap_or(1.0),
            (Op::Map(Func::Select), &[_, a, b]) => {
                let arms = [a, b].into_iter();
                let arms = arms.filter(|arm| arm.as_f64() != Some(0.0));
                arms.map(of).reduce(f64::min).unwrap_or(0.0)
            }
            (Op::Map(Func::Div) | Op::Reduce(Fold::Sum, _) | Op::Reshape | Op::Cast, &[a, ..]) => {
                of(a)
            }
            (
                Op::Scan {
                    fold: Fold::Sum, ..
                }
                | Op::Segments(Fold::Sum, _),
                &[a, ..],
            ) => of(a),
            _ => 1.0,
        }
    }
}
