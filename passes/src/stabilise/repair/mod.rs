//! What identities cannot do. Each repair is one pass over the chosen form, and changes nothing
//! where the ranges show that it is not needed.

mod arms;
mod bags;
mod bound;
mod centre;
mod curve;
mod damp;
mod direction;
mod dominant;
mod headroom;
mod masks;
mod pin;
mod rescale;
mod saturate;
mod series;
mod taylor;
#[cfg(test)]
mod tests;
mod vanish;
mod weigh;

use super::search::Goal;
use super::{Law, Log};
use crate::Ranges;
use crate::ranges::Relations;
use crate::rewrite::rewrite;
use actlow_ir::{Builder, DType, Error, Func, Graph, Interval, Node, NodeId, Op, Product, Value};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

pub type Repair = fn(Context<'_>) -> Result<Graph, Error>;

/// Those that look for the very terms of a gradient, which raising or the search would respell.
pub const BEFORE_RAISING: &[Repair] = &[dominant::repair];

/// Those that look for a quotient as it was written, once layout ops are out of the way.
pub const BEFORE_SEARCH: &[Repair] = &[direction::repair, bound::repair];

/// In order: those that keep values in range come last, since the others add arithmetic.
pub const AFTER_SEARCH: &[Repair] = &[
    bound::repair,
    centre::repair,
    series::repair,
    saturate::decaying,
    arms::repair,
    vanish::repair,
    masks::repair,
    saturate::repair,
    weigh::repair,
    rescale::repair,
    bags::repair,
    damp::repair,
    pin::repair,
    headroom::repair,
];

/// Runs `repairs` in turn.
pub fn run(
    repairs: &[Repair],
    mut graph: Graph,
    goal: Goal<'_>,
    log: &RefCell<Log>,
) -> Result<Graph, Error> {
    for repair in repairs {
        graph = repair(Context {
            graph: &graph,
            ranges: &Ranges::of(&graph),
            builder: &Builder::new(),
            goal,
            log,
        })?;
    }
    Ok(graph)
}

/// What one repair reads, and where it builds.
#[derive(Clone, Copy)]
pub struct Context<'b> {
    graph: &'b Graph,
    /// Of `graph`.
    ranges: &'b Ranges,
    /// Empty at first. It receives the repaired graph.
    builder: &'b Builder,
    goal: Goal<'b>,
    log: &'b RefCell<Log>,
}

impl<'b> Context<'b> {
    fn relations(self) -> Relations<'b> {
        Relations {
            graph: self.graph,
            ranges: self.ranges,
        }
    }

    /// Reports that `law` applied at `node`.
    fn note(self, law: Law, node: &Node) {
        self.log.borrow_mut().note(law, node.origin);
    }

    /// Rebuilds the graph. `step` is given a node and what its operands became, and `finish` turns
    /// what an output became into a value.
    fn rewrite<T: Clone>(
        self,
        step: impl FnMut(NodeId, &Node, &[T]) -> T,
        finish: impl Fn(T) -> Value<'b>,
    ) -> Result<Graph, Error> {
        rewrite(self.graph, self.builder, step, |_, result| finish(result))
    }
}

const LARGEST: f64 = f32::MAX as f64;
const TINY: f64 = f32::MIN_POSITIVE as f64;

/// Every target can divide by a scale between this and its reciprocal.
const MAX_SCALE: f64 = (1_u128 << 125) as f64;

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

/// The values that are multiplied to make `product`, as far as a few steps show.
fn factors(product: Value<'_>) -> Vec<Value<'_>> {
    const MOST: usize = 6;
    let (mut factors, mut pending) = (Vec::new(), vec![product]);
    while let Some(value) = pending.pop() {
        match value.definition() {
            Some((Op::Map(Func::Mul), args)) if factors.len() + pending.len() + 2 <= MOST => {
                pending.extend(args.into_iter().rev())
            }
            _ => factors.push(value),
        }
    }
    factors
}

/// `value` as a product, opened as far as it goes.
fn open(value: Value<'_>) -> Product<'_> {
    Product::of(value, &|_| false)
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
