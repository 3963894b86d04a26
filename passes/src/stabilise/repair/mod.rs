//! What identities cannot do. Each repair is one pass over the chosen form, and changes nothing
//! where the ranges show that it is not needed.

mod arms;
mod centre;
mod curve;
mod headroom;
mod masks;
mod pin;
mod rescale;
mod saturate;
mod series;
mod taylor;
mod vanish;

use super::Log;
use super::search::Goal;
use actlow_ir::{Builder, DType, Error, Func, Graph, Interval, NodeId, Op, Value};
use rustc_hash::FxHashMap;

type Repair = fn(&Graph, &Builder, Goal<'_>, &mut Log) -> Result<Graph, Error>;

/// In order: those that keep values in range come last, since the others add arithmetic.
pub const ALL: &[Repair] = &[
    centre::repair,
    series::repair,
    arms::repair,
    vanish::repair,
    masks::repair,
    saturate::repair,
    rescale::repair,
    pin::repair,
    headroom::repair,
];

const LARGEST: f64 = f32::MAX as f64;
const TINY: f64 = f32::MIN_POSITIVE as f64;

/// The most ops that a repair looks through or copies at once.
const MAX_CONE: usize = 48;

/// How many times over a range exceeds f32, with room for the rounding of the range itself.
fn excess(range: Interval) -> f64 {
    range.magnitude() / (LARGEST * (1.0 + 1e-9))
}

fn overflows(range: Interval) -> bool {
    excess(range) > 1.0
}

fn is_constant(graph: &Graph, id: NodeId) -> bool {
    matches!(graph[id].op, Op::Const(_))
}

/// Whether a function levels off, or overflows, long before its operand does.
fn saturates(func: Func) -> bool {
    matches!(
        func,
        Func::Exp | Func::Exp2 | Func::Expm1 | Func::Tanh | Func::Erf | Func::Erfc
    )
}

/// An f32 scalar.
fn scalar(beside: Value<'_>, x: f64) -> Value<'_> {
    actlow_ir::Operand::into_value(x, beside.builder()).cast(DType::F32)
}

/// Clamps `value`, whose range is `range`, on each side where that passes `bounds`.
fn confine(value: Value<'_>, range: Interval, bounds: Interval) -> Value<'_> {
    let floored = if range.lo < bounds.lo {
        value.maximum(bounds.lo)
    } else {
        value
    };
    if range.hi > bounds.hi {
        floored.minimum(bounds.hi)
    } else {
        floored
    }
}

/// Rebuilds the elementwise ops that lead from `from` up to `value`, on `to` instead.
fn substitute<'b>(value: Value<'b>, from: Value<'b>, to: Value<'b>) -> Value<'b> {
    fn visit<'b>(
        value: Value<'b>,
        from: NodeId,
        depth: usize,
        done: &mut FxHashMap<NodeId, Value<'b>>,
    ) -> Value<'b> {
        if let Some(&known) = done.get(&value.id()) {
            return known;
        }
        let Some((Op::Map(func), args)) = value
            .definition()
            .filter(|_| value.id() > from && depth < MAX_CONE)
        else {
            return value;
        };
        let args: Vec<_> = args
            .into_iter()
            .map(|arg| visit(arg, from, depth + 1, done))
            .collect();
        let builder = value.builder();
        let outer = builder.at(builder.inspect(|graph| graph[value.id()].origin));
        let result = builder.map(func, &args);
        builder.at(outer);
        done.insert(value.id(), result);
        result
    }
    visit(
        value,
        from.id(),
        0,
        &mut [(from.id(), to)].into_iter().collect(),
    )
}
