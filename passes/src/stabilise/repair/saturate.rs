//! Clamps a value beyond which a function of it has levelled off, or become a straight line.
//!
//! The clamp is as wide as overflow allows, where a formula has long run out of features.

use super::curve::{Curve, Pivots};
use super::headroom::MAX_SHRINK;
use super::{Context, confine, excess, is_constant, overflows, substitute};
use crate::Ranges;
use crate::stabilise::Law;
use crate::stabilise::estimate::{is_known, round_to_f64};
use actlow_ir::{Ball, DType, Error, Func, Graph, Interval, NodeId, Op, Value};

const SATURATE: Law = Law::new(
    "saturate",
    "clamp an operand beyond which the result has levelled off",
);

/// Room for rounding, and for use as a divisor.
const CEILING: f64 = (1_u128 << 120) as f64;

/// No clamp is nearer to zero than this.
const NEAREST: f64 = 16.0;

/// What a curve does past the clamp, on one side.
#[derive(Clone, Copy)]
enum Tail {
    Flat,
    Slope(f64),
}

/// How to evaluate one curve.
struct Saturation {
    /// The range of the variable.
    range: Interval,
    bounds: Interval,
    /// Each edge of `bounds` that the variable can pass, and what the curve does beyond it.
    tails: Vec<(f64, Tail)>,
}

pub fn repair(cx: Context<'_>) -> Result<Graph, Error> {
    saturate(cx, grows)
}

/// Only for a polynomial times a decay, as slopes are. One clamp does for all its terms and arms.
pub fn decaying(cx: Context<'_>) -> Result<Graph, Error> {
    saturate(cx, |graph, ranges, id| {
        let is_large = |&arg: &NodeId| {
            let is_sum = matches!(graph[arg].op, Op::Map(Func::Add | Func::Sub));
            is_sum && excess(ranges[arg]) > 0.98
        };
        let decays =
            |&arg: &NodeId| graph[arg].op == Op::Map(Func::Exp) && ranges[arg].magnitude() <= 1.0;
        let args = &graph[id].args;
        graph[id].op == Op::Map(Func::Mul) && args.iter().any(is_large) && args.iter().any(decays)
    })
}

/// Whether a node may overflow in a way that a clamp should cure.
type Risk = fn(&Graph, &Ranges, NodeId) -> bool;

fn saturate(cx: Context<'_>, is_risk: Risk) -> Result<Graph, Error> {
    let Context { graph, ranges, .. } = cx;
    let pivots = Pivots::of(graph);
    let risks = latest_risks(graph, &pivots, |id| is_risk(graph, ranges, id));
    let plans = pivots.outermost(graph, |id| {
        let fitting = pivots.below(id).find(|&pivot| !overflows(ranges[pivot]));
        let variable = fitting.or_else(|| pivots.below(id).last());
        let variable = variable.filter(|&variable| risks[id.index()] > Some(variable))?;
        let curve = Curve::new(graph, id, variable)?;
        let plan = Saturation::fit(&curve, ranges[variable], graph[id].ty.dtype)?;
        Some((curve, plan))
    });
    plans.rewrite(cx, SATURATE, Saturation::apply)
}

/// A power or an exponential. A fixed fraction is the cheaper cure for a sum or a multiple.
fn grows(graph: &Graph, ranges: &Ranges, id: NodeId) -> bool {
    let node = &graph[id];
    let operands = node.args.iter().map(|&arg| excess(ranges[arg]));
    let is_product =
        node.op == Op::Map(Func::Mul) && !node.args.iter().any(|&arg| is_constant(graph, arg));
    excess(ranges[id]) > operands.fold(1.0, f64::max) * if is_product { 1.0 } else { MAX_SHRINK }
}

/// For each node, the latest risk between it and its pivots.
fn latest_risks(
    graph: &Graph,
    pivots: &Pivots,
    is_risk: impl Fn(NodeId) -> bool,
) -> Vec<Option<NodeId>> {
    let mut risks = vec![None; graph.nodes().len()];
    for (id, node) in graph
        .live()
        .filter(|&(id, _)| pivots.below(id).next().is_some())
    {
        let inherited = node.args.iter().filter_map(|arg| risks[arg.index()]).max();
        risks[id.index()] = if is_risk(id) { Some(id) } else { inherited };
    }
    risks
}

impl Saturation {
    fn fit(curve: &Curve, range: Interval, result: DType) -> Option<Self> {
        let both = widest(curve, |edge| range.clamp(Interval::symmetric(edge)));
        // One side may overflow long before the other has levelled off.
        let side = |end: f64| {
            let beyond = |edge: f64| {
                Interval::point(NEAREST.copysign(end)).hull(Interval::point(edge.copysign(end)))
            };
            let is_safe =
                end.abs() <= NEAREST || curve.bounds(beyond(end.abs()), CEILING).is_some();
            if is_safe {
                Some(f64::INFINITY)
            } else {
                widest(curve, beyond)
            }
        };
        both.and_then(|edge| Self::within(Interval::symmetric(edge), curve, range, result))
            .or_else(|| {
                let bounds = Interval::new(-side(range.lo.min(0.0))?, side(range.hi.max(0.0))?);
                Self::within(bounds, curve, range, result)
            })
    }

    fn within(bounds: Interval, curve: &Curve, range: Interval, result: DType) -> Option<Self> {
        let ends = [(bounds.lo, range.lo), (bounds.hi, range.hi)]
            .into_iter()
            .filter(|(edge, end)| end / edge > 1.0);
        let tails: Vec<_> = ends
            .map(|(edge, end)| Some((edge, tail(curve, edge, end)?)))
            .collect::<Option<_>>()?;
        let may_slope = result == DType::F32 && !overflows(range);
        let usable = !tails.is_empty()
            && tails
                .iter()
                .all(|(_, tail)| may_slope || matches!(tail, Tail::Flat));
        usable.then_some(Self {
            range,
            bounds,
            tails,
        })
    }

    fn apply<'b>(&self, value: Value<'b>, x: Value<'b>) -> Value<'b> {
        let range = self.range;
        let inside = substitute(value, x, confine(x, range, self.bounds));
        self.tails
            .iter()
            .fold(inside, |inside, &(edge, tail)| match tail {
                Tail::Flat => inside,
                Tail::Slope(1.0) => {
                    if edge > 0.0 { x.gt(edge) } else { x.lt(edge) }.select(x, inside)
                }
                Tail::Slope(slope) if edge > 0.0 => {
                    x.gt(edge).select(x.maximum(edge) * slope, inside)
                }
                Tail::Slope(slope) => x.lt(edge).select(x.minimum(edge) * slope, inside),
            })
    }
}

/// The largest power of two for which no step of the curve overflows on the `span` up to it.
fn widest(curve: &Curve, span: impl Fn(f64) -> Interval) -> Option<f64> {
    let doubled = std::iter::successors(Some(NEAREST), |edge| Some(2.0 * edge));
    let edges: Vec<_> = doubled.take_while(|&edge| edge < CEILING).collect();
    // On one side of zero at a time, `-x * x` is seen to be negative.
    let sides = |span: Interval| {
        [-Interval::NON_NEGATIVE, Interval::NON_NEGATIVE].map(|side| side.clamp(span))
    };
    let is_safe = |side: &Interval| curve.bounds(*side, CEILING).is_some();
    let safe = edges.partition_point(|&edge| sides(span(edge)).iter().all(is_safe));
    Some(edges[safe.checked_sub(1)?])
}

/// Lets an exponential that is past even `f64` be absorbed, as by a minimum.
fn absorbing(func: Option<Func>, args: [Ball; 3], exact: Ball) -> Ball {
    // Where the product has not vanished, that shows long before either factor leaves `f64`.
    let is_outrun = func == Some(Func::Mul) && exact.value.is_nan();
    if exact.value.is_infinite() {
        Ball::exact(exact.value)
    } else if is_outrun && args[..2].iter().all(|arg| !arg.value.is_nan()) {
        Ball::exact(0.0)
    } else {
        round_to_f64(func, args, exact)
    }
}

/// Compares the curve, twice in each binade from `edge` to `end`, with its value and slope at `edge`.
fn tail(curve: &Curve, edge: f64, end: f64) -> Option<Tail> {
    // Far enough below the smallest f32 that it is computed as zero, whatever multiplies it later.
    const VANISHED: f64 = 1e-50;
    let end = end.clamp(-1e60, 1e60);
    let follows = |line: &dyn Fn(f64) -> f64| {
        let points = std::iter::successors(Some(edge), |x| Some(x * 1.37))
            .take_while(|x| x.abs() < end.abs());
        points.chain([end]).all(|x| {
            let exact = curve.at(x, absorbing);
            let close =
                (exact.value - line(x)).abs() <= DType::F32.epsilon() / 16.0 * exact.value.abs();
            (is_known(exact) && close) || exact.value.abs() + exact.error + line(x).abs() < VANISHED
        })
    };
    let last = curve.at(edge, round_to_f64).value;
    let slope = DType::F32.round(last / edge);
    if follows(&|_| last) {
        Some(Tail::Flat)
    } else {
        (slope.abs() <= 1.0 && follows(&|x| x * (last / edge))).then_some(Tail::Slope(slope))
    }
}
