//! Takes a graph to its real meaning, in which only arithmetic stands between two ops.
//!
//! Every float becomes f32, since casts do not change the meaning, and layout ops move out of the
//! way: towards the inputs where they can, and otherwise towards the outputs.

use crate::rewrite::rewrite;
use actlow_ir::{Axes, Builder, DType, Dim, Error, Func, Graph, Node, NodeId, Op, Type, Value};
use rustc_hash::FxHashMap;

/// A layout op sinks through at most this many ops, since it may copy them.
const SINK_BUDGET: usize = 64;

pub fn raise(graph: &Graph) -> Result<Graph, Error> {
    let builder = &Builder::new();
    let step = |_, node: &Node, args: &[_]| {
        // An op that rounds its operand needs it in its own type again.
        let stored = |index: usize| Value::cast(args[index], graph[node.args[index]].ty.dtype);
        match node.op {
            Op::Input(_) => widen(builder.copy(node, &[])),
            Op::Const(ref number) if node.ty.dtype.is_float() => {
                builder.constant(number.clone(), DType::F32)
            }
            Op::Size(ref dim) => builder.size(dim, DType::F32),
            Op::Iota(_) => widen(builder.copy(node, &[])),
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
            Op::Concat(axis) => {
                under_one_function(args, axis).unwrap_or_else(|| builder.copy(node, args))
            }
            Op::Cast if graph[node.args[0]].ty.dtype == DType::F64 => args[0].cast(node.ty.dtype),
            Op::Cast => stored(0).cast(node.ty.dtype),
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

/// A count such as `iota + 1` is added as a float, where it cannot wrap.
fn to_float(value: Value<'_>) -> Value<'_> {
    let is_step = |x: Value<'_>| x.as_number().is_some_and(|step| !step.is_negative());
    match value.definition() {
        Some((Op::Map(Func::Add), args))
            if value.dtype().is_int() && args.iter().any(|&arg| is_step(arg)) =>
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

/// A constant power that is an odd number of halves, through a square root.
fn half_power<'b>(base: Value<'b>, exponent: Value<'b>) -> Option<Value<'b>> {
    let halves = Some(2.0 * exponent.as_number()?.to_f64())
        .filter(|halves| halves.abs() < 8.0 && halves.fract() == 0.0)?;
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
            (is_indicator && holds_exponential(x, 3)).then(|| parts[0].select(x, parts[2]))
        })
}

fn holds_exponential(value: Value<'_>, depth: u32) -> bool {
    match value.definition() {
        Some((Op::Map(Func::Exp | Func::Exp2 | Func::Expm1), _)) => true,
        Some((Op::Map(_), args)) if depth > 0 => args
            .into_iter()
            .any(|arg| holds_exponential(arg, depth - 1)),
        _ => false,
    }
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
        super::region::is_transparent(&op, args.iter().map(|arg| arg.dtype())) && !args.is_empty()
    })
}

/// Moves the layout op that makes `value` below the arithmetic under it, if it can pass all of it.
fn sink(value: Value<'_>) -> Value<'_> {
    let Some((layout @ (Op::Transpose(_) | Op::Reshape | Op::Slice { .. }), args)) =
        value.definition()
    else {
        return value;
    };
    let inner = sink_below(args[0]);
    let layout = as_transpose(&inner.ty(), &value.ty())
        .filter(|_| layout == Op::Reshape)
        .unwrap_or(layout);
    let mut sinking = Sinking {
        layout,
        from: inner.ty(),
        to: value.ty(),
        done: FxHashMap::default(),
    };
    if is_computed(inner) {
        sinking.relay(inner, 0).unwrap_or(value)
    } else {
        value
    }
}

/// Looks under one more layout op, as a transpose of a reshape needs.
fn sink_below(value: Value<'_>) -> Value<'_> {
    match value.definition() {
        Some((op, args)) if op.is_layout() && is_computed(args[0]) => sink(value),
        _ => value,
    }
}

struct Sinking<'b> {
    layout: Op,
    from: Type,
    to: Type,
    done: FxHashMap<NodeId, Value<'b>>,
}

impl<'b> Sinking<'b> {
    fn relay(&mut self, value: Value<'b>, depth: usize) -> Option<Value<'b>> {
        if let Some(&done) = self.done.get(&value.id()) {
            return Some(done);
        }
        if depth.max(self.done.len()) > SINK_BUDGET {
            return None;
        }
        let untouched = matches!(self.layout, Op::Slice { axis, .. } if value.rank() > 0 && value.ty().shape[axis].is_one());
        let result =
            if untouched || (value.rank() == 0 && (self.from.rank() > 0 || is_constant(value))) {
                value
            } else if is_computed(value) {
                let (op, args) = value.definition()?;
                let op = self.relabel(op)?;
                let args: Vec<_> = args
                    .into_iter()
                    .map(|arg| self.relay(arg, depth + 1))
                    .collect::<Option<_>>()?;
                let origin = value.builder().inspect(|graph| graph[value.id()].origin);
                let outer = value.builder().at(origin);
                let result = build(&op, &args);
                value.builder().at(outer);
                result
            } else {
                self.lay_out(value)
            };
        self.done.insert(value.id(), result);
        Some(result)
    }

    /// The op that does the same to operands in the new layout.
    fn relabel(&self, op: Op) -> Option<Op> {
        match (&self.layout, &op) {
            (_, Op::Map(_)) => Some(op),
            (Op::Transpose(perm), _) => {
                with_axes(&op, |axis| perm.iter().position(|&from| from == axis))
            }
            (Op::Slice { axis: sliced, .. }, _) => {
                with_axes(&op, |axis| Some(axis).filter(|axis| axis != sliced))
            }
            _ => {
                let added = self.to.rank().checked_sub(self.from.rank())?;
                with_axes(&op, |axis| {
                    Some(axis + added).filter(|_| self.to.shape[added..] == self.from.shape)
                })
            }
        }
    }

    fn lay_out(&self, leaf: Value<'b>) -> Value<'b> {
        match &self.layout {
            Op::Transpose(perm) => leaf.transpose(perm),
            Op::Slice { axis, start, step } => {
                leaf.slice(*axis, start, &self.to.shape[*axis], *step)
            }
            _ => reshape_operand(leaf, &self.from.shape, &self.to.shape),
        }
    }
}

fn with_axes(op: &Op, moved: impl Fn(usize) -> Option<usize>) -> Option<Op> {
    match *op {
        Op::Reduce(fold, axes) => Some(Op::Reduce(
            fold,
            axes.iter().map(moved).collect::<Option<Axes>>()?,
        )),
        Op::Scan {
            fold,
            axis,
            exclusive,
        } => Some(Op::Scan {
            fold,
            axis: moved(axis)?,
            exclusive,
        }),
        _ => None,
    }
}

/// Where each axis goes in a reshape that only adds and drops axes of size 1.
fn unit_axis_moves(from: &[Dim], to: &[Dim]) -> Option<Vec<(usize, usize)>> {
    let kept = |shape: &[Dim]| {
        (0..shape.len())
            .filter(|&axis| !shape[axis].is_one())
            .collect::<Vec<_>>()
    };
    let moves: Vec<_> = kept(from).into_iter().zip(kept(to)).collect();
    moves
        .iter()
        .all(|&(old, new)| from[old] == to[new])
        .then_some(moves)
}

/// The transpose that does what a reshape from `[n, 1]` to `[1, n]` does, and can pass a reduction.
fn as_transpose(from: &Type, to: &Type) -> Option<Op> {
    let moves = unit_axis_moves(&from.shape, &to.shape).filter(|_| from.rank() == to.rank())?;
    let mut units = (0..from.rank()).filter(|&axis| from.shape[axis].is_one());
    let source = |axis| {
        moves
            .iter()
            .find(|&&(_, new)| new == axis)
            .map(|&(old, _)| old)
            .or_else(|| units.next())
    };
    (0..to.rank())
        .map(source)
        .collect::<Option<_>>()
        .map(Op::Transpose)
}

/// Reshapes an operand that broadcasts to `from`, so that it broadcasts to `to`.
fn reshape_operand<'b>(operand: Value<'b>, from: &[Dim], to: &[Dim]) -> Value<'b> {
    let Some(moves) = unit_axis_moves(from, to) else {
        return operand.broadcast_to(from).reshape(to);
    };
    let own = operand.with_rank(from.len()).ty().shape;
    let mut shape = vec![Dim::fixed(1); to.len()];
    for (old, new) in moves {
        shape[new] = own[old].clone();
    }
    operand.reshape(&shape)
}

/// Applies `op` under the layout op of one of its operands, and that layout op to the result.
fn hoist<'b>(op: &Op, args: &[Value<'b>]) -> Option<Value<'b>> {
    let shape = || build(op, args).ty().shape;
    args.iter().enumerate().find_map(|(position, arg)| {
        let (layout, inner) = arg.definition().filter(|(layout, inner)| {
            layout.is_layout() && inner.iter().any(|&x| is_computed(x))
        })?;
        let with = |operand: Value<'b>| {
            let mut args = args.to_vec();
            args[position] = operand;
            apply(op, &args)
        };
        let (own, below) = (arg.ty().shape, inner[0].ty().shape);
        match (op, layout) {
            (Op::Map(_), Op::Broadcast) => Some(with(inner[0]).broadcast_to(&shape())),
            (Op::Map(_), Op::Concat(axis))
                if args.iter().filter(|arg| !is_constant(**arg)).count() == 1 =>
            {
                Some(
                    arg.builder()
                        .concat(&inner.into_iter().map(with).collect::<Vec<_>>(), axis),
                )
            }
            (Op::Map(_), Op::Reshape) if own == shape() => {
                let relaid = args.iter().map(|&arg| {
                    if is_constant(arg) {
                        arg
                    } else {
                        sink(reshape_operand(arg, &own, &below))
                    }
                });
                let relaid: Vec<_> = relaid.collect();
                Some(
                    select_for_indicator(op, &relaid)
                        .unwrap_or_else(|| build(op, &relaid))
                        .reshape(&own),
                )
            }
            (_, Op::Reshape) => {
                let moves = unit_axis_moves(&own, &below)?;
                let op = with_axes(op, |axis| {
                    moves
                        .iter()
                        .find(|(old, _)| *old == axis)
                        .map(|&(_, new)| new)
                })?;
                Some(build(&op, &inner).reshape(&shape()))
            }
            _ => None,
        }
    })
}
