//! Takes a graph to its real meaning, in which only arithmetic stands between two ops.
//!
//! Every float becomes f32, since casts do not change the meaning, and layout ops move out of the
//! way: towards the inputs where they can, and otherwise towards the outputs.

mod layout;

use crate::Ranges;
use crate::rewrite::rewrite;
use actlow_ir::{Builder, DType, Error, Fold, Func, Graph, Node, Op, Value};
use layout::{hoist, sink};

pub fn raise(graph: &Graph) -> Result<Graph, Error> {
    let builder = &Builder::new();
    let mut ranges = Ranges::default();
    let step = |_, node: &Node, args: &[_]| {
        // An op that rounds its operand needs it in its own type again.
        let stored = |index: usize| Value::cast(args[index], graph[node.args[index]].ty.dtype);
        match node.op {
            Op::Input(_) => widen(builder.copy(node, &[])),
            Op::Const(ref number) if node.ty.dtype.is_float() => {
                builder.constant(number.clone(), DType::F32)
            }
            Op::Size(ref dim) if node.ty.dtype.is_float() => builder.size(dim, DType::F32),
            Op::Iota(_) | Op::Uniform => widen(builder.copy(node, args)),
            Op::Map(Func::Keep) if node.ty.dtype == DType::F64 => args[0].map(Func::Keep),
            Op::Map(Func::Keep) => widen(stored(0).map(Func::Keep)),
            Op::Cast if node.ty.dtype.is_float() && args[0].dtype() == DType::Bool => apply(
                &Op::Map(Func::Select),
                &[
                    args[0],
                    builder.constant(1.into(), DType::F32),
                    builder.constant(0.into(), DType::F32),
                ],
            ),
            Op::Cast if node.ty.dtype.is_float() => to_float(args[0]),
            Op::Map(Func::Pow) => {
                half_power(args[0], args[1]).unwrap_or_else(|| apply(&node.op, args))
            }
            Op::Map(Func::Select) => floored(args).unwrap_or_else(|| apply(&node.op, args)),
            Op::Concat(axis) => {
                under_one_function(args, axis).unwrap_or_else(|| builder.copy(node, args))
            }
            Op::Cast if graph[node.args[0]].ty.dtype == DType::F64 => args[0].cast(node.ty.dtype),
            Op::Cast => stored(0).cast(node.ty.dtype),
            Op::Scan {
                fold: fold @ (Fold::Max | Fold::Min),
                axis,
                exclusive: true,
            } if matches!(node.ty.dtype, DType::F16 | DType::Bf16) => {
                let (scan, largest) = (apply(&node.op, args), node.ty.dtype.largest());
                // It starts from the limit of its own type, which widening must not move.
                let start = largest.copysign(fold.identity());
                match ranges.get(args[0]).magnitude() <= largest {
                    true => scan.with(fold.func(), start),
                    false => is_first(scan, axis).select(start, scan),
                }
            }
            Op::Map(_) | Op::Reduce(..) | Op::Scan { .. } => apply(&node.op, args),
            _ => builder.copy(node, args),
        }
    };
    rewrite(graph, builder, step, |id, value: Value<'_>| {
        value.cast(graph[id].ty.dtype)
    })
}

fn widen(value: Value<'_>) -> Value<'_> {
    if value.dtype().is_float() {
        value.cast(DType::F32)
    } else {
        value
    }
}

fn is_first(value: Value<'_>, axis: usize) -> Value<'_> {
    let builder = value.builder();
    let position = builder.iota(&value.ty().shape, axis, DType::I32);
    position.equals(builder.constant(0.into(), DType::I32))
}

/// A count such as `iota + 1` is added as a float, where it cannot wrap.
fn to_float(value: Value<'_>) -> Value<'_> {
    let is_position = |x: Value<'_>| matches!(x.definition(), Some((Op::Iota(_), _)));
    let is_step = |x: Value<'_>| x.as_number().is_some_and(|step| !step.is_negative());
    match value.definition() {
        Some((Op::Map(Func::Add), args))
            if args.iter().any(|&arg| is_step(arg)) && args.iter().any(|&arg| is_position(arg)) =>
        {
            let [a, b] = [args[0], args[1]].map(|x| {
                x.as_number().map_or_else(
                    || x.cast(DType::F32),
                    |step| x.builder().constant(step, DType::F32),
                )
            });
            a + b
        }
        _ => value.cast(DType::F32),
    }
}

/// `where(x <= c, c, x)` as `maximum(x, c)`.
fn floored<'b>(args: &[Value<'b>]) -> Option<Value<'b>> {
    let floor = Some(args[1]).filter(|it| it.as_number().is_some() && it.dtype() != DType::Bool)?;
    let test = apply(&Op::Map(Func::Le), &[args[2], floor]);
    (test == args[0]).then(|| apply(&Op::Map(Func::Max), &[args[2], floor]))
}

/// A constant power that is an odd number of halves, through a square root.
fn half_power<'b>(base: Value<'b>, exponent: Value<'b>) -> Option<Value<'b>> {
    let halves = Some(2.0 * exponent.as_number()?.to_f64())
        .filter(|halves| halves.abs() < 8.0 && halves.abs() % 2.0 == 1.0)?;
    let root = apply(
        &Op::Map(if halves < 0.0 {
            Func::Rsqrt
        } else {
            Func::Sqrt
        }),
        &[base],
    );
    Some((1..halves.abs() as u32).fold(root, |power, _| apply(&Op::Map(Func::Mul), &[power, root])))
}

/// `concat(f(a), f(b))` as `f(concat(a, b))`.
fn under_one_function<'b>(parts: &[Value<'b>], axis: usize) -> Option<Value<'b>> {
    let (op, _) = parts[0].definition().filter(|(op, args)| {
        is_computed(parts[0]) && matches!(op, Op::Map(_)) && args.len() == 1
    })?;
    let operand = |part: &Value<'b>| {
        part.definition()
            .filter(|(own, _)| *own == op)
            .map(|(_, args)| args[0])
    };
    let operands: Vec<_> = parts.iter().map(operand).collect::<Option<_>>()?;
    Some(build(&op, &[parts[0].builder().concat(&operands, axis)]))
}

/// Builds an elementwise op, a reduction or a scan, with no layout op left between it and the
/// arithmetic that feeds it.
fn apply<'b>(op: &Op, args: &[Value<'b>]) -> Value<'b> {
    let rank = args.iter().map(|arg| arg.rank()).max().unwrap_or(0);
    let args: Vec<_> = args
        .iter()
        .map(|&arg| {
            sink(if is_constant(arg) {
                arg
            } else {
                arg.with_rank(rank)
            })
        })
        .collect();
    hoist(op, &args)
        .or_else(|| select_for_indicator(op, &args))
        .unwrap_or_else(|| build(op, &args))
}

fn build<'b>(op: &Op, args: &[Value<'b>]) -> Value<'b> {
    match *op {
        Op::Reduce(fold, axes) => args[0].reduce(fold, axes),
        Op::Scan {
            fold,
            axis,
            exclusive,
        } => args[0].scan(fold, axis, exclusive),
        Op::Map(func) => args[0].builder().map(func, args),
        _ => args[0],
    }
}

/// `x * where(c, 1, 0)` as `where(c, x, 0)`, for an `x` that may overflow where it is not wanted.
fn select_for_indicator<'b>(op: &Op, args: &[Value<'b>]) -> Option<Value<'b>> {
    (*op == Op::Map(Func::Mul)).then_some(())?;
    [(args[0], args[1]), (args[1], args[0])]
        .into_iter()
        .find_map(|(mask, x)| {
            let (Op::Map(Func::Select), parts) = mask.definition()? else {
                return None;
            };

            let is_indicator =
                parts[1].as_number()? == 1.into() && parts[2].as_number()? == 0.into();
            let is_exponential = |value: Value<'b>| {
                matches!(
                    value.definition(),
                    Some((Op::Map(Func::Exp | Func::Exp2 | Func::Expm1), _))
                )
            };
            (is_indicator && holds(x, &is_exponential, 3)).then(|| {
                match opposite_comparison(parts[0], x) {
                    Some(opposite) => opposite.select(parts[2], x),
                    None => parts[0].select(x, parts[2]),
                }
            })
        })
}

/// The opposite of a comparison of an operand of `x` with a constant. Both fail on a NaN, so with
/// this one a `where` takes `x`, which is NaN as the product was.
fn opposite_comparison<'b>(comparison: Value<'b>, x: Value<'b>) -> Option<Value<'b>> {
    let (Op::Map(func @ (Func::Lt | Func::Le)), sides) = comparison.definition()? else {
        return None;
    };
    let reaches_x = |side: &Value<'b>| is_constant(*side) || holds(x, &|value| value == *side, 6);
    let opposite = if func == Func::Lt { Func::Le } else { Func::Lt };
    sides
        .iter()
        .all(reaches_x)
        .then(|| sides[1].with(opposite, sides[0]))
}

/// Whether `value`, or an operand at most `depth` elementwise ops below it, passes `test`.
fn holds<'b>(value: Value<'b>, test: &dyn Fn(Value<'b>) -> bool, depth: u32) -> bool {
    test(value)
        || matches!(value.definition(), Some((Op::Map(_), args))
            if depth > 0 && args.iter().any(|&arg| holds(arg, test, depth - 1)))
}

fn is_constant(value: Value<'_>) -> bool {
    value.rank() == 0
        && match value.definition() {
            Some((Op::Const(_) | Op::Size(_), _)) => true,
            Some((Op::Map(_), args)) => args
                .iter()
                .all(|arg| matches!(arg.definition(), Some((Op::Const(_) | Op::Size(_), _)))),
            _ => false,
        }
}

/// Whether the search looks inside this value.
fn is_computed(value: Value<'_>) -> bool {
    value.definition().is_some_and(|(op, args)| {
        super::cuts::is_transparent(&op, args.iter().map(|arg| arg.dtype())) && !args.is_empty()
    })
}

#[cfg(test)]
mod tests {
    use super::raise;
    use crate::stabilise::testing::{assert_agree, graph};

    #[test]
    fn only_an_odd_number_of_halves_becomes_a_root() {
        for formula in ["x ** 0.5", "x ** -1.5", "x ** 1e-400"] {
            let written = graph("1, 4", formula);
            assert_agree(&written, &raise(&written).unwrap(), 1e-6, formula);
        }
    }
}
