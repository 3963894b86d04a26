//! Moves a layout op or a gather down through arithmetic, or the former up past the op that reads it.

use super::{apply, build, is_computed, is_constant, select_for_indicator};
use actlow_ir::{Axes, Dim, Fold, NodeId, Op, Type, Value};
use rustc_hash::FxHashMap;

/// A layout op sinks through at most this many ops, since it may copy them.
const SINK_BUDGET: usize = 64;

/// Moves the layout op that makes `value` below the arithmetic under it, if it can pass all of it.
pub fn sink(value: Value<'_>) -> Value<'_> {
    let Some((layout, args)) = value.definition().filter(|(op, args)| sinks(op, args)) else {
        return value;
    };
    let inner = sink_below(args[0]);
    let layout = as_transpose(&inner.ty(), &value.ty())
        .filter(|_| layout == Op::Reshape)
        .unwrap_or(layout);
    // On an axis of size 1, an operand that is sliced looks like one that broadcasts.
    if matches!(layout, Op::Slice { axis, .. } | Op::Gather(axis) if inner.ty().shape[axis].is_one())
    {
        return value;
    }
    let mut sinking = Sinking {
        layout,
        index: args.get(1).copied(),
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

/// Whether `op` commutes with elementwise ops. A gather that may miss does not, since it gives 0 there.
fn sinks(op: &Op, args: &[Value<'_>]) -> bool {
    match *op {
        Op::Transpose(_) | Op::Reshape | Op::Slice { .. } => true,
        Op::Gather(axis) => {
            let size = &args[0].ty().shape[axis];
            (args[0].builder()).inspect(|graph| graph.axis_indexed_by(args[1].id()) == Some(size))
        }
        _ => false,
    }
}

/// Looks under one more layout op, as a transpose of a reshape needs.
fn sink_below(value: Value<'_>) -> Value<'_> {
    match value.definition() {
        Some((op, args)) if sinks(&op, &args) && is_computed(args[0]) => sink(value),
        _ => value,
    }
}

struct Sinking<'b> {
    layout: Op,
    /// What a gather goes by.
    index: Option<Value<'b>>,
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
        let untouched = matches!(self.layout, Op::Slice { axis, .. } | Op::Gather(axis) if value.rank() > 0 && value.ty().shape[axis].is_one());
        let is_passed = self.index.is_none() || matches!(value.definition(), Some((Op::Map(_), _)));
        let result =
            if untouched || (value.rank() == 0 && (self.from.rank() > 0 || is_constant(value))) {
                value
            } else if is_computed(value) && is_passed {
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
            &Op::Gather(axis) if let Some(index) = self.index => leaf.gather(axis, index),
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
    // This also serves the operand of a reduction, which is larger than `from`.
    if to
        .strip_suffix(from)
        .is_some_and(|added| added.iter().all(Dim::is_one))
    {
        return operand.with_rank(to.len());
    }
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
pub fn hoist<'b>(op: &Op, args: &[Value<'b>]) -> Option<Value<'b>> {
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
            (Op::Reduce(Fold::Max | Fold::Min, axes), Op::Broadcast)
                if axes
                    .iter()
                    .all(|axis| own[axis] == below[axis] || own[axis].as_fixed() > Some(0)) =>
            {
                Some(with(inner[0]).broadcast_to(&shape()))
            }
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
