//! Carries a mask through folds and layout ops.

use super::elementwise::compare;
use super::{Lifted, Mask};
use crate::Ranges;
use crate::stabilise::repair::{LARGEST, scalar};
use actlow_ir::{DType, Fold, Func, Node, Op, Value};

/// Applies ops to masked values.
#[derive(Default)]
pub struct Lifter {
    /// Of the graph under construction.
    pub ranges: Ranges,
}

impl Lifter {
    /// `None` where the op is left to meet the infinity itself, and the checker to judge that.
    pub(super) fn lift<'b>(&mut self, node: &Node, args: &[Lifted<'b>]) -> Option<Mask<'b>> {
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
            ref op if op.is_indexed() => self.indexed(node, args, mask),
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
    pub(super) fn at_edge<'b>(&mut self, mask: Mask<'b>) -> Value<'b> {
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
}
