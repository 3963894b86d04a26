//! Carries a mask through gathers, scatters and bags.

use super::{Lifted, Lifter, Mask};
use crate::stabilise::repair::{LARGEST, scalar};
use actlow_ir::{Combine, DType, Fold, Interval, Node, Op, Value};

impl Lifter {
    /// `mask` is that of some operand. The second operand is the index, and the rest hold data.
    pub(super) fn indexed<'b>(
        &mut self,
        node: &Node,
        args: &[Lifted<'b>],
        mask: Mask<'b>,
    ) -> Option<Mask<'b>> {
        let builder = mask.when.builder();
        let agrees = |arg: &Lifted<'b>| arg.mask.is_none_or(|own| own.fill == mask.fill);
        args.iter().all(agrees).then_some(())?;
        let apply = |op: Op, part: &dyn Fn(&Lifted<'b>) -> Value<'b>| {
            let operand = |(at, arg): (usize, &Lifted<'b>)| match at {
                1 => arg.whole,
                _ => part(arg).broadcast_to(&arg.whole.ty().shape),
            };
            let mut node = node.clone();
            node.op = op;
            builder.copy(
                &node,
                &args.iter().enumerate().map(operand).collect::<Vec<_>>(),
            )
        };
        let never = builder.constant(0.into(), DType::Bool);
        let flags = |arg: &Lifted<'b>| arg.mask.map_or(never, |own| own.when);
        let fold = match node.op {
            Op::Gather(_) => None,
            Op::Segments(fold, _) => Some(fold),
            Op::Scatter { combine, .. } => match combine {
                Combine::Sum => Some(Fold::Sum),
                Combine::Max => Some(Fold::Max),
                Combine::Min => Some(Fold::Min),
                Combine::Last => None,
                _ => return None,
            },
            _ => return None,
        };
        let Some(fold) = fold else {
            return Some(Mask {
                when: apply(node.op.clone(), &flags),
                finite: apply(node.op.clone(), &|arg| arg.finite()),
                ..mask
            });
        };
        mask.fill.is_infinite().then_some(())?;
        // The identity of a fold drops out of it. Any other infinity takes it over.
        let (of_flags, stand_in) = if mask.fill == fold.identity() {
            (Fold::Min, self.beyond(args, mask.fill))
        } else {
            (Fold::Max, 0.0)
        };
        let finite = |arg: &Lifted<'b>| match arg.mask {
            Some(own) => own.when.select(scalar(own.finite, stand_in), own.finite),
            None => arg.whole,
        };
        let counted = |arg: &Lifted<'b>| flags(arg).cast(DType::I32);
        Some(Mask {
            when: apply(folding(&node.op, of_flags), &counted).cast(DType::Bool),
            finite: apply(node.op.clone(), &finite),
            ..mask
        })
    }

    /// A finite value that is on the side of `infinity` from all the data.
    fn beyond(&mut self, args: &[Lifted<'_>], infinity: f64) -> f64 {
        let data = args
            .iter()
            .step_by(2)
            .map(|arg| self.ranges.get(arg.finite()));
        let range = data.reduce(Interval::hull).unwrap_or(Interval::ALL);
        let edge = if infinity < 0.0 { range.lo } else { range.hi };
        let outside = edge + (1e-6 * edge).copysign(infinity);
        DType::F32.round(outside.clamp(-LARGEST, LARGEST))
    }
}

/// A scatter or a bag like `op`, that combines by `fold`.
fn folding(op: &Op, fold: Fold) -> Op {
    let mut op = op.clone();
    match &mut op {
        Op::Segments(own, _) => *own = fold,
        Op::Scatter { combine, .. } => *combine = fold.into(),
        _ => {}
    }
    op
}
