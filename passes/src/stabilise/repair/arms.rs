//! Keeps the arm that a `where` does not take from faulting, since a kernel computes both.

use super::{Context, MAX_CONE, TINY, overflows, substitute};
use crate::Ranges;
use crate::stabilise::Law;
use crate::stabilise::estimate::is_exact;
use actlow_ir::{DType, Error, Func, Graph, Node, NodeId, Op, Value};
use rustc_hash::FxHashMap;

const GUARD_ARM: Law = Law::new("guard-arm", "feed the arm not taken a harmless operand");

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let mut ranges = Ranges::default();
    let mut masked = Masked::default();
    let step = |_, node: &Node, args: &[Value<'b>]| {
        if node.op != Op::Map(Func::Select) {
            return cx.builder.copy(node, args);
        }
        let (condition, mut args) = (args[0], args.to_vec());
        for (arm, taken) in [(1, true), (2, false)] {
            let fear = hazards(args[arm], &mut ranges);
            if fear == 0 {
                continue;
            }
            let earlier = masked
                .get(&(condition.id(), taken))
                .cloned()
                .unwrap_or_default();
            let tactics = [
                guards(condition, taken, true),
                guards(condition, taken, false),
                earlier,
            ];
            let guarded = tactics.map(|guards| {
                let guarded = guards
                    .iter()
                    .fold(args[arm], |arm, &(x, safe)| substitute(arm, x, safe));
                (hazards(guarded, &mut ranges), guarded)
            });
            if let Some(&(_, guarded)) = guarded
                .iter()
                .filter(|it| it.0 < fear)
                .min_by_key(|it| it.0)
            {
                cx.note(GUARD_ARM, node);
                args[arm] = guarded;
            }
        }
        let choice = cx.builder.copy(node, &args);
        for (arm, other, taken) in [(1, 2, true), (2, 1, false)] {
            if args[other].as_number().is_some() && args[arm].as_number().is_none() {
                let known = masked.entry((condition.id(), taken)).or_default();
                known.truncate(MAX_MASKED - 1);
                known.insert(0, (args[arm], choice));
            }
        }
        choice
    };
    cx.rewrite(step, |value| value)
}

/// For a condition and an outcome, the latest values that a `where` keeps on that outcome, each with
/// the `where`. In an arm that is taken on the same outcome, either may stand for the other.
type Masked<'b> = FxHashMap<(NodeId, bool), Vec<(Value<'b>, Value<'b>)>>;

const MAX_MASKED: usize = 4;

/// For each value that `condition` compares with a constant, one that equals it wherever the
/// condition is `outcome`, and that would give that outcome everywhere. Elsewhere it is at the
/// edge of the condition, or `calmly` a little further in.
fn guards(condition: Value<'_>, outcome: bool, calmly: bool) -> Vec<(Value<'_>, Value<'_>)> {
    match condition.definition() {
        Some((Op::Map(Func::Not), args)) => guards(args[0], !outcome, calmly),
        Some((Op::Map(func @ (Func::And | Func::Or)), args)) if outcome == (func == Func::And) => {
            args.into_iter()
                .filter_map(|arg| guard(arg, outcome, calmly))
                .collect()
        }
        _ => guard(condition, outcome, calmly).into_iter().collect(),
    }
}

fn guard(comparison: Value<'_>, outcome: bool, calmly: bool) -> Option<(Value<'_>, Value<'_>)> {
    let (Op::Map(func @ (Func::Lt | Func::Le | Func::Eq | Func::Ne)), args) =
        comparison.definition()?
    else {
        return None;
    };
    let side = args
        .iter()
        .position(|arg| arg.as_number().is_none() && arg.dtype() == DType::F32)?;
    let (x, bound) = (
        args[side],
        DType::F32.round(args[1 - side].as_number()?.to_f64()),
    );
    if matches!(func, Func::Eq | Func::Ne) {
        let apart = outcome == (func == Func::Ne) && bound == 0.0;
        return apart.then(|| {
            (
                x,
                x.abs().lt(TINY).select(x.equals(0.0).select(1.0, TINY), x),
            )
        });
    }
    let below = outcome == (side == 0);
    let strict = outcome == (func == Func::Lt);
    let inward = if below { -1.0 } else { 1.0 };
    let edge = match bound {
        _ if !strict => bound,
        0.0 => inward * TINY,
        _ => f64::from(if below {
            (bound as f32).next_down()
        } else {
            (bound as f32).next_up()
        }),
    };
    // The very edge is often where a quotient is largest.
    let calm = if calmly && edge * inward < 1.0 && edge * inward > 0.0 {
        inward
    } else {
        edge
    };
    let taken = if outcome { comparison } else { !comparison };
    Some(match x.definition()? {
        (Op::Map(Func::Abs), inner) if below => (inner[0], inner[0].clamp(-edge, edge)),
        (Op::Map(Func::Abs), inner) => (
            inner[0],
            x.lt(edge).select(taken.select(edge, calm), inner[0]),
        ),
        _ => {
            let clamped = if below {
                x.minimum(edge)
            } else {
                x.maximum(edge)
            };
            (
                x,
                if calm == edge {
                    clamped
                } else {
                    taken.select(clamped, calm)
                },
            )
        }
    })
}

/// The number of elementwise ops near the top of `arm` that may fault.
fn hazards(arm: Value<'_>, ranges: &mut Ranges) -> usize {
    let (mut seen, mut next) = (vec![arm], 0);
    let mut count = 0;
    while let Some(&value) = seen.get(next).filter(|_| next < MAX_CONE) {
        next += 1;
        let Some((Op::Map(func), args)) = value.definition() else {
            continue;
        };
        let operand = args[usize::from(func == Func::Div)];
        let range = ranges.get(operand);
        let undefined = match func {
            Func::Div | Func::Recip => range.contains(0.0) && !is_kept_from_zero(operand),
            Func::Log | Func::Log2 | Func::Rsqrt | Func::Pow => range.lo <= 0.0,
            Func::Sqrt => range.lo < 0.0,
            Func::Log1p => range.lo <= -1.0,
            Func::Atanh => range.magnitude() >= 1.0,
            _ => false,
        };
        count +=
            usize::from(undefined) + usize::from(!is_exact(func) && overflows(ranges.get(value)));
        seen.extend(
            args.into_iter()
                .filter(|arg| !seen.contains(arg))
                .collect::<Vec<_>>(),
        );
    }
    count
}

/// An interval cannot show the gap that a guard leaves around zero.
fn is_kept_from_zero(value: Value<'_>) -> bool {
    match value.definition() {
        Some((Op::Map(Func::Select), args)) => args[1..].iter().any(|arm| {
            arm.as_number().is_some_and(|x| x.to_f64() != 0.0) || is_kept_from_zero(*arm)
        }),
        Some((Op::Map(Func::Mul | Func::Abs | Func::Neg), args)) => args
            .into_iter()
            .any(|arg| matches!(arg.definition(), Some((Op::Map(Func::Select), _)))),
        _ => false,
    }
}
