//! Carries a mask through elementwise ops.

use super::{Lifted, Lifter, Mask};
use crate::stabilise::repair::LARGEST;
use actlow_ir::{DType, Fold, Func, Op, Value};

impl Lifter {
    pub(super) fn select<'b>(&mut self, args: &[Lifted<'b>]) -> Option<Mask<'b>> {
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

    pub(super) fn extreme<'b>(&mut self, func: Func, args: &[Lifted<'b>]) -> Option<Mask<'b>> {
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

    pub(super) fn map<'b>(&mut self, func: Func, args: &[Lifted<'b>]) -> Option<Mask<'b>> {
        // A finite fill only matters beside an infinite one.
        args.iter()
            .filter_map(|arg| arg.mask)
            .any(|mask| !mask.fill.is_finite())
            .then_some(())?;
        let finite = || {
            args[0].whole.builder().map(
                func,
                &args.iter().map(|arg| arg.finite()).collect::<Vec<_>>(),
            )
        };
        let (when, fill) = match args.iter().map(|arg| arg.mask).collect::<Vec<_>>()[..] {
            [Some(a)] if a.fill.is_nan() => (
                a.when,
                agreed([f64::INFINITY, f64::NEG_INFINITY].map(|x| func.eval([x; 3])))?,
            ),
            [Some(a)] => (a.when, agreed([func.eval([a.fill; 3]); 2])?),
            // A row's shift may bound only the elements that are not masked.
            [Some(a), None] if func == Func::Sub && is_per_row(args[1].whole, args[0].whole) => {
                let fill = self.beside(func, args, 0, a.fill)?;
                let finite = self.at_edge(a) - args[1].whole;
                return Some(Mask { fill, finite, ..a });
            }
            [Some(a), None] => (a.when, self.beside(func, args, 0, a.fill)?),
            [None, Some(b)] => (b.when, self.beside(func, args, 1, b.fill)?),
            [Some(a), Some(b)] if func == Func::Sub && a.fill == b.fill => {
                return Some(self.difference(a, b));
            }
            [Some(a), Some(b)]
                if func == Func::Mul && a.when == b.when && (a.fill == 0.0 || b.fill == 0.0) =>
            {
                (a.when, 0.0)
            }
            [Some(a), Some(b)] if a.when == b.when => {
                (a.when, agreed([func.eval([a.fill, b.fill, 0.0]); 2])?)
            }
            [Some(a), Some(b)] if a.fill.is_finite() || b.fill.is_finite() => {
                let plain = |arg: &Lifted<'b>| Lifted {
                    mask: arg.mask.filter(|mask| !mask.fill.is_finite()),
                    ..*arg
                };
                return self.map(func, &args.iter().map(plain).collect::<Vec<_>>());
            }
            [Some(a), Some(b)] => {
                let alone = agreed([
                    self.beside(func, args, 0, a.fill)?,
                    self.beside(func, args, 1, b.fill)?,
                ])?;
                (
                    either(a.when, b.when),
                    agreed([alone, func.eval([a.fill, b.fill, 0.0])])?,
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

    /// What `func` gives with `fill` for the operand at `position`, if the other does not matter.
    fn beside(
        &mut self,
        func: Func,
        args: &[Lifted<'_>],
        position: usize,
        fill: f64,
    ) -> Option<f64> {
        let other = self.ranges.get(args[1 - position].finite());
        agreed([other.lo, other.hi].map(|end| {
            let end = end.clamp(-LARGEST, LARGEST);
            func.eval(match position {
                0 => [fill, end, 0.0],
                _ => [end, fill, 0.0],
            })
        }))
    }

    /// `a - b`, where both have the same fill.
    fn difference<'b>(&mut self, a: Mask<'b>, b: Mask<'b>) -> Mask<'b> {
        let finite = self.at_edge(a) - b.finite;
        // An exclusive running maximum is masked wherever the inclusive one is.
        let is_prefix = matches!(
            a.finite.definition(),
            Some((
                Op::Scan {
                    exclusive: true,
                    ..
                },
                _
            ))
        );
        let finite = if is_prefix {
            a.finite - b.finite
        } else {
            finite
        };
        let (when, fill) = if is_prefix || implies(b.when, a.when) {
            (a.when, a.fill)
        } else {
            (a.when | b.when, f64::NAN)
        };
        Mask { when, fill, finite }
    }
}

/// The one fill that two cases give. NaN agrees with nothing.
fn agreed([a, b]: [f64; 2]) -> Option<f64> {
    (a == b).then_some(a)
}

/// Whether `value` is computed, but once for many elements of `whole`.
fn is_per_row(value: Value<'_>, whole: Value<'_>) -> bool {
    value.as_number().is_none() && value.ty().varying() != whole.ty().varying()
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

/// `a | b`, with no new op where one implies the other.
fn either<'b>(a: Value<'b>, b: Value<'b>) -> Value<'b> {
    match (implies(a, b), implies(b, a)) {
        (true, _) => b,
        (_, true) => a,
        _ => a | b,
    }
}

/// An infinity compares alike with every finite value, so the masks alone settle those cases.
pub(super) fn compare<'b>(func: Func, args: &[Lifted<'b>]) -> Option<Value<'b>> {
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
