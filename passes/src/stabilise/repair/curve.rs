//! Parts of a graph that are functions of one value.

use super::{Context, MAX_CONE};
use crate::Ranges;
use crate::stabilise::{Law, estimate};
use actlow_ir::{Ball, DType, Error, Func, Graph, Interval, Node, NodeId, Op, Value};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// For each node, the nearest value that it is an elementwise function of, alone.
pub struct Pivots(Vec<Option<NodeId>>);

impl Pivots {
    pub fn of(graph: &Graph) -> Self {
        let mut pivots = Self(vec![None; graph.nodes().len()]);
        for (id, node) in graph.live() {
            let plain = |id: NodeId| matches!(graph[id].ty.dtype, DType::F32 | DType::Bool);
            if matches!(node.op, Op::Map(func) if func != Func::Keep)
                && node.args.iter().all(|&arg| plain(arg))
            {
                let mut variables = node
                    .args
                    .iter()
                    .copied()
                    .filter(|&arg| !super::is_constant(graph, arg));
                pivots.0[id.index()] = variables
                    .next()
                    .and_then(|first| variables.try_fold(first, |a, b| pivots.common(a, b)));
            }
        }
        pivots
    }

    fn common(&self, mut a: NodeId, mut b: NodeId) -> Option<NodeId> {
        for _ in 0..MAX_CONE {
            if a == b {
                return Some(a);
            }
            (a, b) = (self.0[a.max(b).index()]?, a.min(b));
        }
        None
    }

    /// Offers each node to `fit`, outermost first, and skips those inside a curve that it has taken.
    pub fn outermost<T>(
        &self,
        graph: &Graph,
        mut fit: impl FnMut(NodeId) -> Option<(Curve, T)>,
    ) -> Fitted<T> {
        let mut needed = vec![false; self.0.len()];
        for output in graph.outputs() {
            needed[output.node.index()] = true;
        }
        let mut fitted = FxHashMap::default();
        for (id, node) in graph.live().rev() {
            if !needed[id.index()] {
                continue;
            }
            match fit(id) {
                Some((curve, plan)) => {
                    needed[curve.variable.index()] = true;
                    fitted.insert(id, (curve.variable, plan));
                }
                None => node.args.iter().for_each(|arg| needed[arg.index()] = true),
            }
        }
        Fitted(fitted)
    }

    /// The range of `id` as a function of one value, which may be narrower than its operands' suggest.
    pub fn image(&self, graph: &Graph, ranges: &Ranges, id: NodeId) -> Option<Interval> {
        let variable = self.below(id).last()?;
        Some(Curve::new(graph, id, variable)?.image(ranges[variable]))
    }

    /// Every value that `id` is a function of, nearest first.
    pub fn below(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.0[id.index()], |pivot| self.0[pivot.index()]).take(MAX_CONE)
    }
}

/// For some nodes, the variable of their curve and a plan for it.
pub struct Fitted<T>(FxHashMap<NodeId, (NodeId, T)>);

impl<T> Fitted<T> {
    /// Copies the graph, with each fitted node replaced by `apply(plan, value, variable)`.
    pub fn rewrite<'b>(
        &self,
        cx: Context<'b>,
        law: Law,
        mut apply: impl FnMut(&T, Value<'b>, Value<'b>) -> Value<'b>,
    ) -> Result<Graph, Error> {
        let mut made = FxHashMap::default();
        let step = |id: NodeId, node: &Node, args: &[Value<'b>]| {
            let mut value = cx.builder.copy(node, args);
            if let Some((variable, plan)) = self.0.get(&id) {
                cx.note(law, node);
                value = apply(plan, value, made[variable]);
            }
            made.insert(id, value);
            value
        };
        cx.rewrite(step, |value| value)
    }
}

/// One value as a function of one of its pivots.
pub struct Curve {
    /// After the variable and the constants, operands first.
    steps: Vec<(Func, [usize; 3])>,
    constants: Vec<f64>,
    variable: NodeId,
}

impl Curve {
    /// `None` if it takes too many ops, or the variable is not a number.
    pub fn new(graph: &Graph, result: NodeId, variable: NodeId) -> Option<Self> {
        let (mut inside, mut pending) = (BTreeSet::new(), vec![result]);
        while let Some(id) = pending.pop() {
            if id != variable && inside.insert(id) {
                pending.extend(&graph[id].args);
            }
            (inside.len() <= MAX_CONE && graph[variable].ty.dtype == DType::F32).then_some(())?;
        }
        let (constants, nodes): (Vec<_>, Vec<_>) = inside
            .into_iter()
            .partition(|&id| super::is_constant(graph, id));
        let slot = |id: NodeId| {
            [variable]
                .iter()
                .chain(&constants)
                .chain(&nodes)
                .position(|&other| other == id)
                .unwrap_or(0)
        };
        let step = |&id: &NodeId| match graph[id].op {
            Op::Map(func) => Some((
                func,
                std::array::from_fn(|index| graph[id].args.get(index).map_or(0, |&arg| slot(arg))),
            )),
            _ => None,
        };
        let value = |&id: &NodeId| {
            if let Op::Const(number) = &graph[id].op {
                number.to_f64()
            } else {
                f64::NAN
            }
        };
        Some(Self {
            steps: nodes.iter().map(step).collect::<Option<_>>()?,
            constants: constants.iter().map(value).collect(),
            variable,
        })
    }

    /// Evaluates the curve in any arithmetic. `apply` also learns whether its first two operands are one value.
    pub fn fold<T: Clone>(
        &self,
        variable: T,
        constant: impl Fn(f64) -> T,
        mut apply: impl FnMut(Func, [&T; 3], bool) -> Option<T>,
    ) -> Option<T> {
        let mut slots: Vec<T> = [variable]
            .into_iter()
            .chain(self.constants.iter().map(|&x| constant(x)))
            .collect();
        for &(func, args) in &self.steps {
            slots.push(apply(
                func,
                args.map(|slot| &slots[slot]),
                args[0] == args[1],
            )?);
        }
        slots.pop()
    }

    /// The value at `x` under a model of rounding.
    pub fn at(&self, x: f64, round: fn(Option<Func>, [Ball; 3], Ball) -> Ball) -> Ball {
        let constant = |value| estimate::constant(value, round);
        let apply = |func, args: [&Ball; 3], _| {
            Some(round(
                Some(func),
                args.map(|&arg| arg),
                Ball::propagate(func, args.map(|&arg| arg)),
            ))
        };
        self.fold(Ball::exact(x), constant, apply)
            .unwrap_or(Ball::exact(f64::NAN))
    }

    /// Holds every value for a variable in `range`, which is split by magnitude to keep correlation.
    fn image(&self, range: Interval) -> Interval {
        let steps = (-8..64).map(|step| 4_f64.powi(step));
        let mut cuts: Vec<_> = steps
            .flat_map(|x| [-x, x])
            .chain([0.0, range.lo, range.hi])
            .filter(|&x| range.contains(x))
            .collect();
        cuts.sort_by(f64::total_cmp);
        let pieces = cuts
            .windows(2)
            .map(|ends| self.bounds(Interval::new(ends[0], ends[1]), f64::INFINITY));
        pieces
            .map(|piece| piece.unwrap_or(Interval::ALL))
            .reduce(Interval::hull)
            .unwrap_or(Interval::ALL)
    }

    /// Bounds on the value for a variable in `range`, unless some step's magnitude can pass `limit`.
    pub fn bounds(&self, range: Interval, limit: f64) -> Option<Interval> {
        let apply = |func, args: [&Interval; 3], same: bool| {
            let range = if func == Func::Mul && same {
                args[0].square()
            } else {
                Interval::apply(func, args.map(|&arg| arg))
            };
            (range.magnitude() <= limit).then_some(range)
        };
        self.fold(range, Interval::point, apply)
    }
}
