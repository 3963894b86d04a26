//! Type and shape inference for elementwise functions and casts.

use super::{Builder, Operand, Value};
use crate::{DType, Dim, Error, Func, Number, Op, Type};

impl Builder {
    /// Applies `func`. Literals and truth values take their neighbour's type, and shapes broadcast
    /// as in NumPy.
    pub fn map<'b>(&'b self, func: Func, args: &[Value<'b>]) -> Value<'b> {
        let args: Vec<_> = args.iter().map(|arg| arg.into_value(self)).collect();
        self.attempt(|| {
            if args.len() != func.arity() {
                return Err(Error::new(format!(
                    "`{}` takes {} operands, not {}",
                    func.name(),
                    func.arity(),
                    args.len()
                )));
            }
            if let Some(simpler) = self.spelled_otherwise(func, &args) {
                return Ok(simpler);
            }
            let (conditions, numbers) = conditions_and_numbers(func, &args)?;
            let shape = broadcast_shape(&args)?;
            let dtype = match common_dtype(func, numbers)? {
                DType::F64 if !stays_literal(func, &args) => DType::F32,
                dtype => dtype,
            };
            let aligned = |arg: Value<'b>| match arg.rank() {
                0 => arg,
                _ => arg.with_rank(shape.len()),
            };
            let cast = numbers.iter().map(|arg| arg.cast(dtype));
            let operands: Vec<_> = conditions
                .iter()
                .copied()
                .chain(cast)
                .map(aligned)
                .collect();
            let dtype = if func.is_predicate() {
                DType::Bool
            } else {
                dtype
            };
            let weak = !matches!(dtype, DType::F64 | DType::Bool)
                && !numbers.iter().any(|arg| arg.is_typed());
            Ok(self
                .push(Op::Map(func), &operands, Type { dtype, shape })?
                .weak(weak))
        })
    }

    /// A negative literal, a fraction and a power of a literal are each one constant, and a constant
    /// whole power is a product.
    fn spelled_otherwise<'b>(&'b self, func: Func, args: &[Value<'b>]) -> Option<Value<'b>> {
        match (func, args) {
            (Func::Neg, [x]) if x.dtype() != DType::Bool => {
                let (negated, dtype) = (x.as_number()?.negated()?, x.dtype());
                // The least integer has no negative in its type, and the checker must see that.
                let fits = dtype.is_float() || fits_integer(&negated, dtype);
                fits.then(|| self.constant(negated, dtype))
            }
            (Func::Div, [a, b]) => Some(self.literal(a.as_literal()?.fraction(&b.as_literal()?)?)),
            (Func::Pow, &[base, exponent]) => {
                let exponent = exponent
                    .as_dim()
                    .filter(|_| exponent.rank() == 0)?
                    .as_whole()?;
                if let Some(power) = base.as_literal().and_then(|base| base.power(exponent)) {
                    return Some(self.literal(power));
                }
                let power = base.whole_power(exponent.unsigned_abs());
                Some(if exponent < 0 { 1.0 / power } else { power })
            }
            _ => None,
        }
    }
}

impl<'b> Value<'b> {
    /// Changes the element type.
    pub fn cast(self, dtype: DType) -> Self {
        let builder = self.builder();
        if self.dtype() == dtype {
            return self.weak(false);
        }
        builder.attempt(|| match self.as_number() {
            Some(number)
                if self.dtype() == DType::F64
                    && (dtype.is_float() || fits_integer(&number, dtype)) =>
            {
                Ok(builder.constant(number, dtype))
            }
            _ => builder.push(Op::Cast, &[self], Type { dtype, ..self.ty() }),
        })
    }

    /// Gives a value made only of literals the default type, `f32`.
    #[doc(hidden)]
    pub fn concrete(self) -> Self {
        if self.dtype() == DType::F64 {
            self.cast(DType::F32)
        } else {
            self
        }
    }

    fn whole_power(self, exponent: u64) -> Self {
        match exponent {
            0 => self
                .builder()
                .constant(1.into(), self.dtype())
                .broadcast_to(&self.ty().shape),
            1 => self,
            _ => {
                let root = self.whole_power(exponent / 2);
                if exponent.is_multiple_of(2) {
                    root * root
                } else {
                    root * root * self
                }
            }
        }
    }
}

/// Splits the operands of `func` after those that must be truth values. Fails if one is not.
fn conditions_and_numbers<'a, 'b>(
    func: Func,
    args: &'a [Value<'b>],
) -> Result<(&'a [Value<'b>], &'a [Value<'b>]), Error> {
    let (conditions, numbers) = args.split_at(match func {
        Func::And | Func::Or | Func::Not => args.len(),
        Func::Select => 1,
        _ => 0,
    });
    if let Some(wrong) = conditions.iter().find(|arg| arg.dtype() != DType::Bool) {
        let (name, given) = (func.name(), describe(wrong.dtype()));
        let error = Error::new(format!("`{name}` needs a bool, not {given}"));
        return Err(error.with_help("make one with a comparison, such as `x > 0`"));
    }
    Ok((conditions, numbers))
}

fn fits_integer(number: &Number, dtype: DType) -> bool {
    number
        .to_i64()
        .is_some_and(|whole| (dtype.lowest()..=dtype.largest()).contains(&(whole as f64)))
}

fn describe(dtype: DType) -> &'static str {
    if dtype == DType::F64 {
        "a number"
    } else {
        dtype.name()
    }
}

/// Whether the result is still a number that is known before any launch. Nothing else is `F64`.
fn stays_literal(func: Func, args: &[Value<'_>]) -> bool {
    let needs_type = func.is_predicate() || matches!(func, Func::Keep | Func::Fence | Func::Binade);
    !needs_type && args.iter().all(|arg| arg.dtype() == DType::F64)
}

/// The type in which `func` works on these operands.
fn common_dtype(func: Func, args: &[Value<'_>]) -> Result<DType, Error> {
    let dtypes =
        |wanted: fn(&Value<'_>) -> bool| args.iter().copied().filter(wanted).map(Value::dtype);
    let mut typed = dtypes(|arg| arg.is_typed());
    let first_typed = typed.next();
    let Some(dtype) = first_typed.or(dtypes(|arg| arg.is_weak()).next()) else {
        let all_truths = args.iter().all(|arg| arg.dtype() == DType::Bool);
        return match func {
            Func::And | Func::Or | Func::Not => Ok(DType::Bool),
            Func::Select | Func::Eq | Func::Ne if all_truths => Ok(DType::Bool),
            _ if !all_truths || func == Func::Mul => Ok(DType::F64),
            _ => Err(
                Error::new(format!("`{}` needs numbers, not bool", func.name()))
                    .with_help("convert it with `cast(x, f32)`"),
            ),
        };
    };
    if let Some(other) = typed.find(|&other| other != dtype) {
        let wider = if (other.is_float(), other.bytes()) > (dtype.is_float(), dtype.bytes()) {
            other
        } else {
            dtype
        };
        let error = Error::new(format!(
            "mismatched types: `{}` of {dtype} and {other}",
            func.name()
        ));
        return Err(error.with_help(format!("convert one side with `cast(x, {wider})`")));
    }
    let all_whole = args.iter().filter(|arg| arg.dtype().is_float()).all(|arg| {
        arg.as_literal()
            .is_some_and(|number| fits_integer(&number, dtype))
    });
    match func {
        _ if dtype.is_float() || (func.takes_integers() && all_whole) => Ok(dtype),
        // As in Python, a true quotient of integers is a float, and so is one beside a fraction.
        _ if func.takes_integers() || func == Func::Div || first_typed.is_none() => Ok(DType::F32),
        _ => Err(
            Error::new(format!("`{}` needs a float, not {dtype}", func.name()))
                .with_help("convert it with `cast(x, f32)`"),
        ),
    }
}

pub(crate) fn broadcast_shape(args: &[Value<'_>]) -> Result<Vec<Dim>, Error> {
    let rank = args.iter().map(|arg| arg.rank()).max().unwrap_or(0);
    let mut shape = vec![Dim::fixed(1); rank];
    for arg in args {
        for (joint, own) in shape.iter_mut().rev().zip(arg.ty().shape.into_iter().rev()) {
            if joint.is_one() {
                *joint = own;
            } else if !own.is_one() && own != *joint {
                let shapes: Vec<_> = args
                    .iter()
                    .filter(|arg| arg.rank() > 0)
                    .map(|arg| Dim::list(&arg.ty().shape))
                    .collect();
                return Err(Error::new(format!(
                    "mismatched shapes: {} do not broadcast, since {joint} is not {own}",
                    shapes.join(" and ")
                )));
            }
        }
    }
    Ok(shape)
}
