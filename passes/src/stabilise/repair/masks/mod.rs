//! Splits each value that may be infinite into a truth value and a finite one, so that no
//! arithmetic meets an infinity.
//!
//! This is also where the conventions for masks live: what is masked stays masked when a maximum is
//! subtracted, `0 * log(0)` is 0, and a fully masked row's shifted sum counts as 1.

mod elementwise;
mod indexed;
mod lift;

use super::{Context, TINY, scalar};
use crate::stabilise::Law;
use actlow_ir::{DType, Error, Fold, Func, Graph, Interval, Node, NodeId, Op, Value};
use lift::Lifter;

const SPLIT_MASK: Law = Law::new(
    "split-mask",
    "carry an infinity as a truth value beside a finite one",
);

/// A value that is `fill` wherever `when` holds, and `finite` elsewhere.
#[derive(Clone, Copy)]
struct Mask<'b> {
    when: Value<'b>,
    /// NaN stands for an infinity of either sign.
    fill: f64,
    finite: Value<'b>,
}

impl<'b> Mask<'b> {
    /// For a result in which the infinity has been used up.
    fn nowhere(finite: Value<'b>) -> Self {
        Self {
            when: finite.builder().constant(0.into(), DType::Bool),
            fill: 0.0,
            finite,
        }
    }
}

#[derive(Clone, Copy)]
struct Lifted<'b> {
    whole: Value<'b>,
    mask: Option<Mask<'b>>,
}

impl<'b> Lifted<'b> {
    fn finite(self) -> Value<'b> {
        self.mask.map_or(self.whole, |mask| mask.finite)
    }
}

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let mut lifter = Lifter::default();
    let (absorbed, divides) = (absorbed(cx), divides(cx.graph));
    let step = |id: NodeId, node: &Node, args: &[Lifted<'b>]| {
        let mut whole = cx
            .builder
            .copy(node, &args.iter().map(|arg| arg.whole).collect::<Vec<_>>());
        if let Some(floor) = cx.relations().shifted_sum_floor(node)
            && (divides[id.index()] || floor == 1.0)
        {
            whole = whole.maximum(floor);
        }
        let is_source = matches!(node.op, Op::Input(_) | Op::Const(_)) && node.ty.dtype.is_float();
        let mask = if is_source {
            source(whole, cx.ranges[id])
        } else if absorbed[id.index()] && is_log_of_zero(cx, node) && args[0].mask.is_none() {
            let (when, finite) = (args[0].whole.lt(TINY), args[0].whole.maximum(TINY));
            Some(Mask {
                when,
                fill: f64::NEG_INFINITY,
                finite: cx.builder.copy(node, &[finite]),
            })
        } else {
            lifter.lift(node, args)
        };
        if let Some(mask) = mask.filter(|mask| mask.when.as_number() == Some(0.into())) {
            return Lifted {
                whole: mask.finite,
                mask: None,
            };
        }
        if let Some(mask) = mask.filter(|_| !is_source) {
            cx.note(SPLIT_MASK, node);
            if !mask.fill.is_nan() && node.op != Op::Cast {
                whole = mask
                    .when
                    .select(scalar(whole, mask.fill), mask.finite)
                    .broadcast_to(&node.ty.shape);
            }
        }
        Lifted { whole, mask }
    };
    cx.rewrite(step, |lifted| lifted.whole)
}

/// For each node, whether it goes into a divisor or a logarithm. A weighted sum that does not is 0 in
/// a masked row, and takes no floor.
fn divides(graph: &Graph) -> Vec<bool> {
    let mut divides = vec![false; graph.nodes().len()];
    for (id, node) in graph.live().rev() {
        for (position, arg) in node.args.iter().enumerate() {
            divides[arg.index()] |= match node.op {
                Op::Map(Func::Recip | Func::Rsqrt | Func::Log | Func::Log2 | Func::Log1p) => true,
                Op::Map(Func::Div) if position == 1 => true,
                Op::Map(Func::Exp | Func::Exp2) => false,
                _ => divides[id.index()],
            };
        }
    }
    divides
}

fn is_log_of_zero(cx: Context<'_>, node: &Node) -> bool {
    matches!(node.op, Op::Map(Func::Log | Func::Log2))
        && (0.0..TINY).contains(&cx.ranges[node.args[0]].lo)
}

/// For each node, whether a `-inf` there only ever reaches exponentials, which make it 0. Only then
/// is the logarithm of zero a mask, and not a fault.
fn absorbed(cx: Context<'_>) -> Vec<bool> {
    let Context { graph, ranges, .. } = cx;
    let mut absorbed = vec![true; graph.nodes().len()];
    for output in graph.outputs() {
        absorbed[output.node.index()] = false;
    }
    for (id, node) in graph.live().rev() {
        for (position, &arg) in node.args.iter().enumerate() {
            let other_is_positive = || ranges[node.args[1 - position]].lo > 0.0;
            let stays_negative = match &node.op {
                Op::Map(Func::Add) | Op::Reduce(Fold::Max, _) => true,
                Op::Map(Func::Sub) => {
                    position == 0 || matches!(graph[arg].op, Op::Reduce(Fold::Max, _))
                }
                Op::Map(Func::Mul) => other_is_positive(),
                Op::Map(Func::Div) => position == 0 && other_is_positive(),
                op => op.is_layout(),
            };
            absorbed[arg.index()] &= matches!(node.op, Op::Map(Func::Exp | Func::Exp2))
                || (stays_negative && absorbed[id.index()]);
        }
    }
    absorbed
}

/// The mask of an input or a constant that admits one infinity.
fn source(value: Value<'_>, range: Interval) -> Option<Mask<'_>> {
    if range.lo == range.hi {
        let always = || value.builder().constant(1.into(), DType::Bool);
        return range.lo.is_infinite().then(|| Mask {
            when: always(),
            fill: range.lo,
            finite: scalar(value, 0.0),
        });
    }
    let fill = match (range.lo.is_infinite(), range.hi.is_infinite()) {
        (true, false) => range.lo,
        (false, true) => range.hi,
        _ => return None,
    };
    let stand_in = value.dtype().largest().copysign(fill);
    let value = value.cast(DType::F32);
    let when = value.map(Func::IsInf);
    Some(Mask {
        when,
        fill,
        finite: when.select(stand_in, value),
    })
}
