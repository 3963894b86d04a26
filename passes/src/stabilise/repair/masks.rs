//! Splits each value that may be infinite into a truth value and a finite one, so that no
//! arithmetic meets an infinity.
//!
//! This is also where the conventions for masks live: what is masked stays masked when a maximum is
//! subtracted, `0 * log(0)` is 0, and a fully masked row's shifted sum counts as 1.

use super::{Goal, LARGEST, Log, scalar};
use crate::Ranges;
use crate::ranges::Relations;
use crate::rewrite::rewrite;
use crate::stabilise::Law;
use actlow_ir::{Builder, DType, Error, Fold, Func, Graph, Interval, Node, NodeId, Op, Value};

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

pub fn repair<'b>(
    graph: &Graph,
    builder: &'b Builder,
    _: Goal<'_>,
    log: &mut Log,
) -> Result<Graph, Error> {
    let before = Ranges::of(graph);
    let mut lifter = Lifter {
        ranges: Ranges::default(),
    };
    let step = |id: NodeId, node: &Node, args: &[Lifted<'b>]| {
        let mut whole = builder.copy(node, &args.iter().map(|arg| arg.whole).collect::<Vec<_>>());
        if let Some(floor) = (Relations {
            graph,
            ranges: &before,
        })
        .shifted_sum_floor(node)
        {
            whole = whole.maximum(floor);
        }
        let is_source = matches!(node.op, Op::Input(_) | Op::Const(_)) && node.ty.dtype.is_float();
        let mask = if is_source {
            source(whole, before[id])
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
            log.note(SPLIT_MASK, node.origin);
            if !mask.fill.is_nan() && node.op != Op::Cast {
                whole = mask
                    .when
                    .select(scalar(whole, mask.fill), mask.finite)
                    .broadcast_to(&node.ty.shape);
            }
        }
        Lifted { whole, mask }
    };
    rewrite(graph, builder, step, |_, lifted| lifted.whole)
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

fn is_always(truth: Value<'_>) -> bool {
    truth.as_number() == Some(1.into())
}

/// Whether `b` holds wherever `a` does, because `a` says that `b` holds throughout a row or a prefix.
fn implies(a: Value<'_>, b: Value<'_>) -> bool {
    let mut inner = Some(a);
    while let Some(value) = inner.filter(|&value| value != b) {
        inner = match value.definition() {
            Some((
                Op::Cast
                | Op::Broadcast
                | Op::Reduce(Fold::Min, _)
                | Op::Scan {
                    fold: Fold::Min,
                    exclusive: false,
                    ..
                },
                args,
            )) => Some(args[0]),
            Some((Op::Map(Func::And), args)) if args.contains(&b) => Some(b),
            _ => None,
        };
    }
    inner.is_some()
}

fn either<'b>(a: Value<'b>, b: Value<'b>) -> Value<'b> {
    match (implies(a, b), implies(b, a)) {
        (true, _) => b,
        (_, true) => a,
        _ => a | b,
    }
}

/// An infinity compares alike with every finite value, so the masks alone settle those cases.
fn compare<'b>(func: Func, args: &[Lifted<'b>]) -> Option<Value<'b>> {
    let [a, b] = [0, 1].map(|side| args[side].mask.filter(|mask| mask.fill.is_infinite()));
    let builder = a.or(b)?.when.builder();
    let settled =
        |a: f64, b: f64| builder.constant((func.eval([a, b, 0.0]) as i64).into(), DType::Bool);
    let [left, right] =
        [(a, args[0]), (b, args[1])].map(|(mask, arg)| mask.map_or(arg.whole, |mask| mask.finite));
    let against_b =
        |a: f64, otherwise| b.map_or(otherwise, |b| b.when.select(settled(a, b.fill), otherwise));
    let a_is_finite = against_b(0.0, left.with(func, right));
    Some(a.map_or(a_is_finite, |a| {
        a.when
            .select(against_b(a.fill, settled(a.fill, 0.0)), a_is_finite)
    }))
}

struct Lifter {
    ranges: Ranges,
}

impl Lifter {
    /// `None` where the op is left to meet the infinity itself, and the checker to judge that.
    fn lift<'b>(&mut self, node: &Node, args: &[Lifted<'b>]) -> Option<Mask<'b>> {
        let mask = args.iter().find_map(|arg| arg.mask)?;
        let builder = mask.when.builder();
        let spread = |value: Value<'b>| value.broadcast_to(&args[0].whole.ty().shape);
        let infinite = mask.fill.is_infinite();
        match node.op {
            Op::Map(Func::Select) => self.select(args),
            Op::Map(func @ (Func::Lt | Func::Le | Func::Eq | Func::Ne)) => {
                compare(func, args).map(Mask::nowhere)
            }
            Op::Map(func @ (Func::Max | Func::Min)) if infinite => self.extreme(func, args),
            Op::Map(func) if node.ty.dtype == DType::F32 && func != Func::Keep => {
                self.map(func, args)
            }
            Op::Cast if node.ty.dtype == DType::F32 => Some(mask),
            Op::Reduce(fold, _) | Op::Scan { fold, .. } if infinite => {
                // The identity of a fold drops out of it. Any other infinity takes it over.
                let drops_out = mask.fill == fold.identity();
                let combine = if drops_out { Fold::Min } else { Fold::Max };
                let flags = spread(mask.when).cast(DType::I32);
                let flags = match node.op {
                    Op::Scan {
                        axis, exclusive, ..
                    } if drops_out || !exclusive => {
                        flags.scan(combine, axis, exclusive).cast(DType::Bool)
                    }
                    Op::Reduce(_, axes) => flags.reduce(combine, axes).cast(DType::Bool),
                    _ => return None,
                };
                let operand = if drops_out {
                    self.at_edge(mask)
                } else {
                    mask.when.select(0.0, mask.finite)
                };
                Some(Mask {
                    when: flags,
                    finite: builder.copy(node, &[spread(operand)]),
                    ..mask
                })
            }
            Op::Concat(_)
                if args
                    .iter()
                    .all(|arg| arg.mask.is_none_or(|own| own.fill == mask.fill)) =>
            {
                let never = builder.constant(0.into(), DType::Bool);
                let laid = |part: &dyn Fn(&Lifted<'b>) -> Value<'b>| {
                    builder.copy(
                        node,
                        &args
                            .iter()
                            .map(|arg| part(arg).broadcast_to(&arg.whole.ty().shape))
                            .collect::<Vec<_>>(),
                    )
                };
                Some(Mask {
                    when: laid(&|arg| arg.mask.map_or(never, |own| own.when)),
                    finite: laid(&|arg| arg.finite()),
                    ..mask
                })
            }
            ref op if op.is_layout() && args.len() == 1 => {
                let [when, finite] =
                    [mask.when, mask.finite].map(|part| builder.copy(node, &[spread(part)]));
                Some(Mask {
                    when,
                    finite,
                    ..mask
                })
            }
            _ => None,
        }
    }

    /// The finite value, with the end of its range that is nearest the infinity in its place.
    fn at_edge<'b>(&mut self, mask: Mask<'b>) -> Value<'b> {
        let range = self.ranges.get(mask.finite);
        let edge = if mask.fill < 0.0 { range.lo } else { range.hi };
        let edge = if edge.abs() <= LARGEST {
            DType::F32
                .round(edge * (1.0 + 1e-7 * edge.signum() * mask.fill.signum()))
                .clamp(-LARGEST, LARGEST)
        } else {
            edge.clamp(-1e60, 1e60)
        };
        match mask.finite.definition() {
            Some((Op::Map(Func::Select), args))
                if args[0] == mask.when
                    && args[1]
                        .as_number()
                        .is_some_and(|x| (x.to_f64() - edge).abs() < 1e-6 * edge.abs()) =>
            {
                mask.finite
            }
            _ => mask.when.select(scalar(mask.finite, edge), mask.finite),
        }
    }

    fn select<'b>(&mut self, args: &[Lifted<'b>]) -> Option<Mask<'b>> {
        let condition = args[0].whole;
        let masks =
            [args[1].mask, args[2].mask].map(|mask| mask.filter(|mask| mask.fill.is_infinite()));
        let fill = masks.iter().flatten().next()?.fill;
        masks
            .iter()
            .flatten()
            .all(|mask| mask.fill == fill)
            .then_some(())?;
        let when = [condition, !condition]
            .into_iter()
            .zip(masks)
            .filter_map(|(taken, mask)| {
                mask.map(|mask| {
                    if is_always(mask.when) {
                        taken
                    } else {
                        taken & mask.when
                    }
                })
            });
        let [yes, no] =
            [0, 1].map(|arm| masks[arm].map_or(args[arm + 1].whole, |mask| mask.finite));
        let finite = match masks.map(|mask| mask.is_some_and(|mask| is_always(mask.when))) {
            [true, _] => no,
            [_, true] => yes,
            _ => condition.select(yes, no),
        };
        Some(Mask {
            when: when.reduce(|a, b| a | b)?,
            fill,
            finite,
        })
    }

    fn extreme<'b>(&mut self, func: Func, args: &[Lifted<'b>]) -> Option<Mask<'b>> {
        let identity = if func == Func::Max {
            f64::NEG_INFINITY
        } else {
            f64::INFINITY
        };
        let masks =
            [args[0].mask, args[1].mask].map(|mask| mask.filter(|mask| mask.fill.is_infinite()));
        if masks.iter().flatten().all(|mask| mask.fill != identity) {
            return self.map(func, args);
        }
        masks
            .iter()
            .flatten()
            .all(|mask| mask.fill == identity)
            .then_some(())?;
        let [a, b] = [0, 1].map(|side| masks[side].map_or(args[side].whole, |mask| mask.finite));
        let [a, b] = [(masks[0], a, b), (masks[1], b, a)]
            .map(|(mask, own, other)| mask.map_or(own, |mask| mask.when.select(other, own)));
        Some(match masks {
            [Some(first), Some(second)] => Mask {
                when: first.when & second.when,
                fill: identity,
                finite: a.with(func, b),
            },
            _ => Mask::nowhere(a.with(func, b)),
        })
    }

    fn map<'b>(&mut self, func: Func, args: &[Lifted<'b>]) -> Option<Mask<'b>> {
        // A finite fill only matters beside an infinite one.
        args.iter()
            .filter_map(|arg| arg.mask)
            .any(|mask| !mask.fill.is_finite())
            .then_some(())?;
        let same_fill = |fills: [f64; 2]| Some(fills[0]).filter(|&fill| fill == fills[1]);
        let beside = |this: &mut Self, position: usize, fill: f64| {
            let other = this.ranges.get(args[1 - position].finite());
            same_fill(
                [other.lo, other.hi]
                    .map(|end| end.clamp(-LARGEST, LARGEST))
                    .map(|end| {
                        func.eval(if position == 0 {
                            [fill, end, 0.0]
                        } else {
                            [end, fill, 0.0]
                        })
                    }),
            )
        };
        let finite = || {
            args[0].whole.builder().map(
                func,
                &args.iter().map(|arg| arg.finite()).collect::<Vec<_>>(),
            )
        };
        let (when, fill) = match args.iter().map(|arg| arg.mask).collect::<Vec<_>>()[..] {
            [Some(a)] if a.fill.is_nan() => (
                a.when,
                same_fill([f64::INFINITY, f64::NEG_INFINITY].map(|x| func.eval([x; 3])))?,
            ),
            [Some(a)] => (a.when, same_fill([func.eval([a.fill; 3]); 2])?),
            [Some(a), None] => (a.when, beside(self, 0, a.fill)?),
            [None, Some(b)] => (b.when, beside(self, 1, b.fill)?),
            [Some(a), Some(b)] if func == Func::Sub && a.fill == b.fill => {
                let finite = self.at_edge(a) - b.finite;
                // An exclusive running maximum is masked wherever the inclusive one is.
                let prefix = matches!(
                    a.finite.definition(),
                    Some((
                        Op::Scan {
                            exclusive: true,
                            ..
                        },
                        _
                    ))
                );
                let finite = if prefix { a.finite - b.finite } else { finite };
                let (when, fill) = if prefix || implies(b.when, a.when) {
                    (a.when, a.fill)
                } else {
                    (a.when | b.when, f64::NAN)
                };
                return Some(Mask { when, fill, finite });
            }
            [Some(a), Some(b)]
                if func == Func::Mul && a.when == b.when && (a.fill == 0.0 || b.fill == 0.0) =>
            {
                (a.when, 0.0)
            }
            [Some(a), Some(b)] if a.when == b.when => {
                (a.when, same_fill([func.eval([a.fill, b.fill, 0.0]); 2])?)
            }
            [Some(a), Some(b)] if a.fill.is_finite() || b.fill.is_finite() => {
                let plain = |arg: &Lifted<'b>| Lifted {
                    mask: arg.mask.filter(|mask| !mask.fill.is_finite()),
                    ..*arg
                };
                return self.map(func, &args.iter().map(plain).collect::<Vec<_>>());
            }
            [Some(a), Some(b)] => {
                let alone = same_fill([beside(self, 0, a.fill)?, beside(self, 1, b.fill)?])?;
                (
                    either(a.when, b.when),
                    same_fill([alone, func.eval([a.fill, b.fill, 0.0])])?,
                )
            }
            _ => return None,
        };
        Some(Mask {
            when,
            fill,
            finite: finite(),
        })
    }
}
