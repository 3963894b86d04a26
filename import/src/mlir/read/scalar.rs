//! Functions of scalars, folded where that changes nothing, and the ops that give indices.

use super::attributes::{Linear, Map};
use super::layout::{Term, positions};
use super::sizes::{range_of, size_of, size_value};
use super::values::{exact, number};
use super::{Read, Reader, malformed, unread};
use crate::mlir::tree::Operation;
use actlow_ir::{DType, Dim, Func, Op, Value};

/// Applies `func` to at least one operand.
pub(super) fn apply<'b>(func: Func, args: &[Value<'b>]) -> Value<'b> {
    let simpler = of_sizes(func, args).or_else(|| of_constants(func, args));
    let simpler = simpler.or_else(|| simplified(func, args));
    simpler.unwrap_or_else(|| args[0].builder().map(func, args))
}

/// Arithmetic on sizes, and the comparisons that hold whatever they are.
pub(super) fn of_sizes<'b>(func: Func, args: &[Value<'b>]) -> Option<Value<'b>> {
    let &[x, y] = args else { return None };
    let (builder, a, b) = (x.builder(), size_of(x)?, size_of(y)?);
    let range = range_of(builder, &(&a - &b));
    // Large numbers are rounded in a range, but a whole difference is exact.
    let is_apart = range.lo > 0.0 || range.hi < 0.0;
    let decided =
        |yes: bool, no: bool| (yes || no).then(|| number(builder, yes.into(), DType::Bool));
    let size = match func {
        Func::Add => &a + &b,
        Func::Sub => &a - &b,
        Func::Mul => &a * &b,
        Func::Div => match (a.as_whole(), b.as_whole()) {
            (Some(a), Some(b)) => a.checked_div(b)?.into(),
            _ => a.divide(&b)?,
        },
        Func::Max | Func::Min if range.lo >= 0.0 || range.hi <= 0.0 => {
            return Some(if (range.lo >= 0.0) == (func == Func::Max) {
                x
            } else {
                y
            });
        }
        Func::Lt => return decided(range.hi < 0.0, range.lo >= 0.0),
        Func::Le => return decided(range.hi <= 0.0, range.lo > 0.0),
        Func::Eq => return decided(a == b, is_apart),
        Func::Ne => return decided(is_apart, a == b),
        _ => return None,
    };
    size_value(builder, &size, x.dtype())
}

/// The result on constants, if no target would round it.
fn of_constants<'b>(func: Func, args: &[Value<'b>]) -> Option<Value<'b>> {
    use Func::*;
    let mut operands = [0.0; 3];
    for (operand, &arg) in operands.iter_mut().zip(args) {
        *operand = exact(arg).filter(|x| x.is_finite())?;
    }
    let (result, dtype) = (func.eval(operands), args[0].dtype());
    let is_whole = |x: f64| x.fract() == 0.0 && x.abs() < 1.0 / f64::from(f32::EPSILON);
    let dtype = match func {
        _ if args.len() != func.arity() => return None,
        _ if func.is_predicate() => DType::Bool,
        Neg | Abs | Floor | Max | Min => dtype,
        Add | Sub | Mul if operands.into_iter().all(is_whole) => dtype,
        _ => return None,
    };
    (dtype.round(result) == result).then(|| number(args[0].builder(), result, dtype))
}

fn simplified<'b>(func: Func, args: &[Value<'b>]) -> Option<Value<'b>> {
    let is = |value: Value<'b>, x: f64| exact(value) == Some(x);
    let operands_of = |value: Value<'b>, func| {
        let definition = value.definition().filter(|it| it.0 == Op::Map(func));
        definition.map(|(_, args)| args)
    };
    match (func, args) {
        (Func::Select, &[test, yes, no]) => match exact(test) {
            Some(truth) => Some(if truth == 0.0 { no } else { yes }),
            None => operands_of(test, Func::Not).map(|opposite| opposite[0].select(no, yes)),
        },
        (Func::Not, &[x]) => operands_of(x, Func::Not).map(|inner| inner[0]),
        // An infinity that only starts a maximum or a minimum is no operand.
        (Func::Max, &[start, x] | &[x, start]) if is(start, f64::NEG_INFINITY) => Some(x),
        (Func::Min, &[start, x] | &[x, start]) if is(start, f64::INFINITY) => Some(x),
        // This is `x`, but it ends a tree of arithmetic. The writer spells a fence so.
        (Func::Max, &[x, least]) if x.dtype().is_float() => {
            let inner = operands_of(least, Func::Min)?;
            (inner[0] == x && is(inner[1], 0.0)).then(|| x.fence())
        }
        _ => None,
    }
}

/// Converts as C does: toward zero for an integer, and by a comparison for a truth value.
pub(super) fn converted(x: Value<'_>, dtype: DType) -> Value<'_> {
    let builder = x.builder();
    let size = size_of(x).filter(|dim| dtype.is_int() || dim.as_whole().is_none());
    match exact(x).filter(|&held| dtype.round(held) == held) {
        _ if x.dtype() == dtype => x,
        _ if dtype == DType::Bool => apply(Func::Ne, &[x, number(builder, 0.0, x.dtype())]),
        Some(held) => number(builder, held, dtype),
        None => {
            (size.and_then(|dim| size_value(builder, &dim, dtype))).unwrap_or_else(|| x.cast(dtype))
        }
    }
}

impl<'b> Reader<'_, 'b> {
    /// The ops that give a scalar from a tensor or a position, in a body or outside one.
    pub(super) fn scalar(&mut self, op: &Operation, args: &[Term<'b>]) -> Read<Option<Term<'b>>> {
        let values: Vec<_> = args.iter().map(|arg| arg.value).collect();
        let value = match (&*op.name, args, &self.loops) {
            ("linalg.index", [], Some(loops)) => {
                let axis = op.axis("dim", loops.len())?;
                positions(self.builder, loops, axis, DType::I64)
            }
            ("tensor.extract", [tensor, ..], _) => self.pick(tensor, &values[1..])?,
            ("tensor.dim", [tensor, axis], _) => {
                let dim = exact(axis.value).and_then(|axis| tensor.shape.get(axis as usize));
                self.size(dim, DType::I64)?
            }
            ("affine.apply", ..) => {
                let maps = Map::all(op.attribute("map").unwrap_or_default())?;
                match maps.first().and_then(|map| map.results.first()) {
                    Some(sum) => self.evaluate(sum, &values)?,
                    None => return malformed(),
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(Term::scalar(value)))
    }

    pub(super) fn size(&self, dim: Option<&Dim>, dtype: DType) -> Read<Value<'b>> {
        let size = dim.and_then(|dim| size_value(self.builder, dim, dtype));
        size.map_or_else(|| unread("asks for a size that is not known"), Ok)
    }

    pub(super) fn evaluate(&self, sum: &Linear, variables: &[Value<'b>]) -> Read<Value<'b>> {
        let whole = |x: i64| self.builder.constant(x.into(), DType::I64);
        let mut total = whole(sum.constant);
        for &(variable, factor) in &sum.terms {
            let Some(&variable) = variables.get(variable) else {
                return malformed();
            };
            total = apply(
                Func::Add,
                &[total, apply(Func::Mul, &[variable, whole(factor)])],
            );
        }
        Ok(total)
    }
}
