//! Reads back values that are known before any launch.

use super::Value;
use crate::{DType, Dim, Func, Number, Op};

/// The most nodes visited for one value. Sizes and bounds are short, and this ends the recursion.
const MAX_STEPS: u32 = 128;

/// The most terms in a size, which keeps a product of sums from exploding.
const MAX_TERMS: usize = 64;

impl Value<'_> {
    /// Its exact value, if it is a constant that has met no tensor.
    pub(crate) fn as_literal(self) -> Option<Number> {
        self.as_number().filter(|_| self.dtype() == DType::F64)
    }

    /// Its value as a size, if it is made of whole numbers and dimensions.
    pub(crate) fn as_dim(self) -> Option<Dim> {
        self.evaluate(&mut { MAX_STEPS }, |op, args: &[Dim]| {
            let dim = match (op, args) {
                (Op::Const(number), []) => Dim::fixed(number.to_i64()?),
                (Op::Size(dim), []) => dim.clone(),
                (Op::Map(Func::Neg), [a]) => &Dim::default() - a,
                (Op::Map(Func::Add), [a, b]) => a + b,
                (Op::Map(Func::Sub), [a, b]) => a - b,
                (Op::Map(Func::Mul), [a, b]) => a * b,
                (Op::Map(Func::Div), [a, b]) => a.divide(b)?,
                _ => return None,
            };
            let exact = dim
                .terms()
                .all(|(factor, _)| factor.unsigned_abs() < i64::MAX as u64);
            let is_short = dim.terms().count() <= MAX_TERMS && dim.degree() <= Dim::MAX_DEGREE;
            (exact && is_short).then_some(dim)
        })
    }

    /// Its value in `f64`, if it is made of constants.
    pub(crate) fn as_f64(self) -> Option<f64> {
        self.evaluate(&mut { MAX_STEPS }, |op, args: &[f64]| match op {
            Op::Const(number) => Some(number.to_f64()),
            Op::Map(func) => {
                Some(func.eval([0, 1, 2].map(|i| args.get(i).copied().unwrap_or(0.0))))
            }
            _ => None,
        })
    }

    fn evaluate<T>(self, steps: &mut u32, apply: fn(&Op, &[T]) -> Option<T>) -> Option<T> {
        *steps = steps.checked_sub(1)?;
        let (op, args) = self.definition()?;
        if op == Op::Cast && self.dtype().is_float() {
            return args[0].evaluate(steps, apply);
        }
        let args: Option<Vec<T>> = args.iter().map(|arg| arg.evaluate(steps, apply)).collect();
        apply(&op, &args?)
    }
}
