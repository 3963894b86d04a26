//! The real range of every value, from the promises on the inputs.
//!
//! These ranges decide where a clamp or a slow path is needed. They ignore rounding, so they prove
//! nothing about a program: that is the checker's work.

mod averages;
mod indexed;
mod relations;
mod shifted;

pub(crate) use relations::Relations;

use actlow_ir::{DType, Fold, Func, Graph, Interval, Node, NodeId, Op, Value, philox};
use relations::REACH;
use std::ops::Index;

/// An interval for each node of one graph. An infinite end is an admitted infinity, or no bound.
#[derive(Clone, Debug, Default)]
pub struct Ranges(Vec<Interval>);

impl Ranges {
    /// The ranges of a finished graph.
    pub fn of(graph: &Graph) -> Self {
        let mut ranges = Self::default();
        ranges.catch_up(graph);
        ranges
    }

    /// The range of a value under construction. Every call must be for the same builder.
    pub fn get(&mut self, value: Value<'_>) -> Interval {
        value.builder().inspect(|graph| self.catch_up(graph));
        self.0
            .get(value.id().index())
            .copied()
            .unwrap_or(Interval::ALL)
    }

    /// Records that a node keeps within `bounds`. The ranges of its users stay as they are.
    pub(crate) fn narrow(&mut self, id: NodeId, bounds: Interval) {
        self.0[id.index()] = self[id].clamp(bounds);
    }

    /// Bounds the nodes that are new since the last call. They are taken from the end, so that the
    /// cost does not grow with the graph.
    fn catch_up(&mut self, graph: &Graph) {
        let fresh = graph.nodes().len() - self.0.len();
        let fresh: Vec<_> = graph.nodes().rev().take(fresh).collect();
        for (_, node) in fresh.into_iter().rev() {
            let range = Relations {
                graph,
                ranges: self,
            }
            .range(node);
            self.0.push(range);
        }
    }
}

impl Index<NodeId> for Ranges {
    type Output = Interval;

    fn index(&self, id: NodeId) -> &Interval {
        &self.0[id.index()]
    }
}

impl Relations<'_> {
    fn range(self, node: &Node) -> Interval {
        let arg = |index: usize| self.ranges[node.args[index]];
        let sum_of = |term: Interval, count: Interval| {
            let sum = term * count;
            sum.clamp(Interval::new(
                self.shifted_sum_floor(node).unwrap_or(sum.lo),
                f64::INFINITY,
            ))
        };
        let prefix = |axis: usize, least: f64| {
            Interval::new(least, self.graph.size_range(&node.ty.shape[axis]).hi)
        };
        match node.op {
            Op::Input(index) => self.graph.inputs()[index].admitted(),
            Op::Const(ref number) => Interval::point(number.to_f64()),
            Op::Size(ref dim) => self.graph.size_range(dim),
            Op::Iota(axis) => Interval::new(0.0, (prefix(axis, 0.0).hi - 1.0).max(0.0)),
            Op::Uniform => philox::range(node.ty.dtype),
            Op::Map(func) => self.map(func, node),
            Op::Cast if node.ty.dtype == DType::Bool => Interval::new(0.0, 1.0),
            Op::Cast if node.ty.dtype.is_int() => {
                Interval::new(arg(0).lo.floor(), arg(0).hi.ceil())
            }
            Op::Reduce(..) if self.graph.picks_one(node) => arg(0).hull(Interval::point(0.0)),
            Op::Reduce(Fold::Sum, axes) => {
                let count = self.graph[node.args[0]].ty.count(axes);
                sum_of(
                    self.mean_range(node.args[0], axes),
                    self.graph.size_range(&count),
                )
                .clamp(self.average_range(node).unwrap_or(Interval::ALL))
            }
            Op::Scan {
                fold: Fold::Sum,
                axis,
                exclusive,
            } => arg(0) * prefix(axis, f64::from(!exclusive)),
            Op::Scan {
                fold,
                exclusive: true,
                ..
            } => arg(0).hull(Interval::point(
                node.ty.dtype.largest().copysign(fold.identity()),
            )),
            Op::Recurrence(axis) if arg(0).within(Interval::new(0.0, 1.0)) => {
                sum_of(arg(1), prefix(axis, 1.0))
            }
            Op::Recurrence(_) => Interval::ALL,
            ref op if op.is_indexed() => self.indexed(node),
            // The rest pick among their operands' elements.
            _ => node
                .args
                .iter()
                .map(|&arg| self.ranges[arg])
                .reduce(Interval::hull)
                .unwrap_or(Interval::ALL),
        }
    }

    fn map(self, func: Func, node: &Node) -> Interval {
        let ids: [NodeId; 3] =
            std::array::from_fn(|index| node.args[index.min(node.args.len() - 1)]);
        let [a, b, c] = ids;
        let plain = Interval::apply(func, ids.map(|id| self.ranges[id]));
        if let Some((terms, axes)) = self.as_mean(node) {
            return plain.clamp(self.mean_range(terms, axes));
        }
        if let Some(terms) = self.counted_mean(node) {
            return plain.clamp(terms);
        }
        if let Some((bound, _)) = self.centred_bound(node) {
            return plain.clamp(Interval::symmetric(bound));
        }
        let plain = self
            .average_range(node)
            .map_or(plain, |range| plain.clamp(range));
        match func {
            Func::Mul if a == b => self.ranges[a].square(),
            Func::Mul => [(a, b), (b, a)]
                .into_iter()
                .fold(plain, |range, (x, factor)| {
                    match (&self.graph[factor].op, &self.graph[factor].args[..]) {
                        (Op::Map(Func::Rsqrt), &[squares]) => {
                            range.clamp(Interval::symmetric(self.normalised_bound(x, squares)))
                        }
                        _ => range,
                    }
                }),
            Func::Sub if self.at_most(a, b, REACH) => plain.clamp(-Interval::NON_NEGATIVE),
            Func::Sub if self.at_most(b, a, REACH) => plain.clamp(Interval::NON_NEGATIVE),
            Func::Add => plain.clamp(Interval::new(
                self.least_shifted_weight(node).unwrap_or(plain.lo),
                f64::INFINITY,
            )),
            Func::Div => plain.clamp(Interval::symmetric(self.ratio_bound(a, b, REACH))),
            Func::Select if self.is_passed_check(a) => self.ranges[b],
            Func::Select => Interval::apply(
                func,
                [
                    self.ranges[a],
                    self.given(a, true, b),
                    self.given(a, false, c),
                ],
            ),
            Func::Keep => {
                Interval::new(node.ty.dtype.round(plain.lo), node.ty.dtype.round(plain.hi))
                    .hull(plain)
            }
            _ => plain,
        }
    }
}
