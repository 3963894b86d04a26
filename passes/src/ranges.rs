//! The real range of every value, from the promises on the inputs.
//!
//! These ranges decide where a clamp or a slow path is needed. They ignore rounding, so they prove
//! nothing about a program: that is the checker's work.

use actlow_ir::{Axes, DType, Dim, Fold, Func, Graph, Interval, Node, NodeId, Op, Value};
use std::ops::Index;

/// How many operands deep a relation is looked for.
const REACH: u32 = 8;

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

/// What the structure of a graph says about its values, beyond their separate ranges.
#[derive(Clone, Copy)]
pub(crate) struct Relations<'a> {
    pub graph: &'a Graph,
    pub ranges: &'a Ranges,
}

impl<'a> Relations<'a> {
    fn range(self, node: &Node) -> Interval {
        let arg = |index: usize| self.ranges[node.args[index]];
        let sum_of = |term: Interval, count: Interval| {
            let sum = term * count;
            if self.is_shifted_sum(node) {
                sum.clamp(Interval::new(1.0, f64::INFINITY))
            } else {
                sum
            }
        };
        let prefix = |axis: usize, least: f64| {
            Interval::new(least, self.graph.size_range(&node.ty.shape[axis]).hi)
        };
        match node.op {
            Op::Input(index) => self.graph.inputs()[index].admitted(),
            Op::Const(ref number) => Interval::point(number.to_f64()),
            Op::Size(ref dim) => self.graph.size_range(dim),
            Op::Iota(axis) => Interval::new(0.0, (prefix(axis, 0.0).hi - 1.0).max(0.0)),
            Op::Map(func) => self.map(func, node),
            Op::Cast if node.ty.dtype == DType::Bool => Interval::new(0.0, 1.0),
            Op::Cast if node.ty.dtype.is_int() => {
                Interval::new(arg(0).lo.floor(), arg(0).hi.ceil())
            }
            Op::Reduce(Fold::Sum, axes) => sum_of(
                arg(0),
                self.graph
                    .size_range(&self.graph[node.args[0]].ty.count(axes)),
            ),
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
        if let Some((operand, _)) = self.as_mean(node) {
            return plain.clamp(self.ranges[operand]);
        }
        match func {
            Func::Mul if a == b => self.ranges[a].square(),
            Func::Sub if self.at_most(a, b, REACH) => plain.clamp(-Interval::NON_NEGATIVE),
            Func::Sub if self.at_most(b, a, REACH) => plain.clamp(Interval::NON_NEGATIVE),
            Func::Div => plain.clamp(Interval::symmetric(self.ratio_bound(a, b, REACH))),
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

    fn parts(self, id: NodeId) -> (&'a Op, &'a [NodeId]) {
        (&self.graph[id].op, &self.graph[id].args)
    }

    /// The range of `value` where `condition` is `outcome`.
    fn given(self, condition: NodeId, outcome: bool, value: NodeId) -> Interval {
        let range = self.ranges[value];
        let uncast = match self.parts(value) {
            (Op::Cast, &[stored]) => stored,
            _ => value,
        };
        match self.parts(condition) {
            (Op::Map(Func::IsInf), &[tested]) if !outcome && [value, uncast].contains(&tested) => {
                range.clamp(Interval::symmetric(self.graph[uncast].ty.dtype.largest()))
            }
            (Op::Map(Func::Lt | Func::Le), &[left, right]) => match if outcome {
                (left, right)
            } else {
                (right, left)
            } {
                (low, high) if low == value => {
                    range.clamp(Interval::new(f64::NEG_INFINITY, self.ranges[high].hi))
                }
                (low, high) if high == value => {
                    range.clamp(Interval::new(self.ranges[low].lo, f64::INFINITY))
                }
                _ => range,
            },
            _ => range,
        }
    }

    /// Whether `a <= b` holds at every position.
    pub fn at_most(self, a: NodeId, b: NodeId, reach: u32) -> bool {
        let Some(reach) = reach.checked_sub(1).filter(|_| a != b) else {
            return a == b;
        };
        let from_above = match self.parts(b) {
            (Op::Map(Func::Max | Func::Abs | Func::Fence), below) => {
                below.iter().any(|&x| self.at_most(a, x, reach))
            }
            (Op::Map(Func::Add), &[x, y]) => [(x, y), (y, x)]
                .iter()
                .any(|&(x, y)| self.ranges[y].lo >= 0.0 && self.at_most(a, x, reach)),
            (Op::Reduce(fold, axes), &[x])
                if *fold == Fold::Max || (*fold == Fold::Sum && self.ranges[x].lo >= 0.0) =>
            {
                let sliced = matches!(self.parts(a), (Op::Slice { axis, .. }, &[whole]) if whole == x && axes.contains(*axis));
                sliced || self.at_most(a, x, reach)
            }
            (
                &Op::Scan {
                    fold: Fold::Max,
                    axis,
                    exclusive: false,
                },
                &[x],
            ) => {
                self.parts(a)
                    == (
                        &Op::Scan {
                            fold: Fold::Max,
                            axis,
                            exclusive: true,
                        },
                        &[x],
                    )
                    || self.at_most(a, x, reach)
            }
            _ => false,
        };
        from_above
            || match self.parts(a) {
                (
                    Op::Reduce(Fold::Min, _)
                    | Op::Scan {
                        fold: Fold::Min,
                        exclusive: false,
                        ..
                    },
                    &[x],
                ) => x == b,
                (Op::Map(Func::Min), above) => above.contains(&b),
                _ => false,
            }
    }

    /// A bound on `|a / b|`, where `b` is built to be about as large as `a`.
    fn ratio_bound(self, a: NodeId, b: NodeId, reach: u32) -> f64 {
        let Some(reach) = reach.checked_sub(1) else {
            return f64::INFINITY;
        };
        match self.parts(b) {
            _ if self.ranges[b].lo < 0.0 => f64::INFINITY,
            _ if a == b => 1.0,
            (Op::Map(Func::Abs), &[x]) if x == a => 1.0,
            // A scale is floored at the smallest normal, which covers the binade of a subnormal.
            (Op::Map(Func::Binade), &[x]) => 2.0 * self.ratio_bound(a, x, reach),
            (Op::Map(Func::Max), &[x, y]) => self
                .ratio_bound(a, x, reach)
                .min(self.ratio_bound(a, y, reach)),
            (Op::Map(Func::Min), &[x, cap]) => self
                .ratio_bound(a, x, reach)
                .max(self.ranges[a].magnitude() / self.ranges[cap].lo),
            (Op::Reduce(Fold::Max | Fold::Sum, _), &[x]) => self.ratio_bound(a, x, reach),
            (Op::Map(Func::Add), &[x, y]) if self.ranges[x].lo.min(self.ranges[y].lo) >= 0.0 => {
                self.ratio_bound(a, x, reach)
                    .min(self.ratio_bound(a, y, reach))
            }
            _ => f64::INFINITY,
        }
    }

    /// The operand and axes of a sum that `node` divides by its count.
    pub fn as_mean(self, node: &Node) -> Option<(NodeId, Axes)> {
        let (sum, scale) = match (&node.op, &node.args[..]) {
            (Op::Map(Func::Mul), &[scale, sum]) if matches!(self.graph[sum].op, Op::Reduce(..)) => {
                (sum, scale)
            }
            (Op::Map(Func::Div | Func::Mul), &[sum, scale]) => (sum, scale),
            _ => return None,
        };
        let (&Op::Reduce(Fold::Sum, axes), &[operand]) = self.parts(sum) else {
            return None;
        };
        let count: Dim = self.graph[operand].ty.count(axes);
        let matches = match (&node.op, &self.graph[scale].op, count.as_fixed()) {
            (Op::Map(Func::Div), Op::Size(dim), _) => *dim == count,
            (Op::Map(Func::Div), Op::Const(number), Some(count)) => number.to_f64() == count as f64,
            (Op::Map(Func::Mul), Op::Const(number), Some(count)) => {
                number.to_f64() == 1.0 / count as f64
            }
            _ => false,
        };
        matches.then_some((operand, axes))
    }

    /// Whether `node` sums exponentials of which one is `exp(0)`, so that it is at least 1.
    pub fn is_shifted_sum(self, node: &Node) -> bool {
        let exponent = |id: NodeId| match self.parts(id) {
            (Op::Map(Func::Exp | Func::Exp2), &[exponent]) => Some(exponent),
            _ => None,
        };
        match (&node.op, &node.args[..]) {
            (&Op::Reduce(Fold::Sum, axes), &[term]) => {
                exponent(term).is_some_and(|x| self.touches_zero(x, axes))
            }
            (&Op::Recurrence(axis), &[decay, term]) => {
                let (Some(decay), Some(term)) = (exponent(decay), exponent(term)) else {
                    return false;
                };
                let ((Op::Map(Func::Sub), &[before, top]), (Op::Map(Func::Sub), &[x, same])) =
                    (self.parts(decay), self.parts(term))
                else {
                    return false;
                };
                let running = |id, exclusive| {
                    self.parts(id)
                        == (
                            &Op::Scan {
                                fold: Fold::Max,
                                axis,
                                exclusive,
                            },
                            &[x],
                        )
                };
                top == same && running(top, false) && running(before, true)
            }
            _ => false,
        }
    }

    /// Whether some element of `id` along `axes` is 0, in every row.
    fn touches_zero(self, id: NodeId, axes: Axes) -> bool {
        let extreme = |of: NodeId, x: NodeId| matches!(self.parts(of), (Op::Reduce(Fold::Max | Fold::Min, own), &[y]) if y == x && own.without(axes).is_empty());
        let difference = |id| matches!(self.parts(id), (Op::Map(Func::Sub), &[a, b]) if extreme(b, a) || extreme(a, b));
        let mut pending = vec![id];
        for _ in 0..REACH {
            let Some(id) = pending.pop() else { break };
            match self.parts(id) {
                _ if difference(id) => return true,
                (Op::Map(Func::Mul | Func::Neg), factors) => pending.extend(factors),
                (Op::Map(Func::Div), &[dividend, _]) => pending.push(dividend),
                _ => {}
            }
        }
        false
    }
}
