//! Keeps rounding from carrying a result that only just fits past the largest float.

use super::{Site, inner_floats};
use crate::stabilise::repair::{LARGEST, confine, excess};
use actlow_ir::target::Rounding;
use actlow_ir::{DType, Func, Interval, Op, Value};

/// About a unit in the last place of a quarter of the largest float.
const LOST: f64 = (1_u128 << 103) as f64;

impl<'b> Site<'_, 'b> {
    /// Whether a sum of two large operands can land a hair past the largest float, as
    /// `x - max(x)` does for `x` up to 1. Only a target that rounds up overflows there.
    pub(super) fn is_nudged_over(&self, rounding: Rounding) -> bool {
        let (a, b) = match self.node.op {
            Op::Map(Func::Add) => (self.operand_range(0), self.operand_range(1)),
            Op::Map(Func::Sub) => (self.operand_range(0), -self.operand_range(1)),
            _ => return false,
        };
        let passes = |a: f64, b: f64| a > 0.0 && b > 0.0 && a + b >= LARGEST;
        rounding == Rounding::EitherWay
            && self.node.ty.dtype == DType::F32
            && a.magnitude().min(b.magnitude()) > LOST
            && (0.999..=1.0).contains(&excess(self.range))
            && (passes(a.hi, b.hi) || passes(-a.lo, -b.lo))
    }

    /// For a result that fits but only just, a form whose rounding cannot overflow.
    pub(super) fn guard_edge(&self, args: &[Value<'b>], rounding: Rounding) -> Option<Value<'b>> {
        let Op::Map(func @ (Func::Add | Func::Sub | Func::Mul | Func::Div)) = self.node.op else {
            return None;
        };
        (self.node.ty.dtype == DType::F32 && (0.999..=1.0).contains(&excess(self.range)))
            .then_some(())?;
        let large = usize::from(
            func != Func::Div
                && self.operand_range(1).magnitude() > self.operand_range(0).magnitude(),
        );
        let (big, small, range) = (args[large], args[1 - large], self.operand_range(1 - large));
        let computed = !matches!(
            self.graph[self.node.args[1 - large]].op,
            Op::Const(_) | Op::Input(_) | Op::Cast
        );
        // A rounded multiple of the large operand has no room left, so the small one takes the factor.
        let (big, small, range) = match as_multiple(big).filter(|_| func == Func::Mul) {
            Some((whole, factor)) => (whole, small * factor, range * Interval::point(factor)),
            None => (big, small, range),
        };
        // Only the end of the range that is far from zero can cause an overflow.
        let capped = |value: Value<'b>, range: Interval| {
            let bounds = Interval::symmetric(inner_floats(range).magnitude());
            let near = range * Interval::point(1.01);
            confine(value, near, bounds)
        };
        match func {
            Func::Mul if computed => Some(big * capped(small, range)),
            Func::Div if computed => Some(big * capped(1.0 / small, range.map(Func::Recip))),
            // Beside so large a value the small one is lost, and only a target that rounds up sees it.
            Func::Add | Func::Sub
                if rounding == Rounding::EitherWay && range.magnitude() <= LOST =>
            {
                let edge = LARGEST / 4.0;
                let inside = confine(big, self.operand_range(large), Interval::symmetric(edge));
                let (sum, alone) = match (func, large) {
                    (Func::Sub, 1) => (small - inside, -big),
                    _ => (inside.with(func, small), big),
                };
                Some(big.abs().gt(edge).select(alone, sum))
            }
            _ => None,
        }
    }
}

/// The `x` and `k` of `k * x`.
fn as_multiple(value: Value<'_>) -> Option<(Value<'_>, f64)> {
    let (Op::Map(func @ (Func::Mul | Func::Div)), args) = value.definition()? else {
        return None;
    };
    match [0, 1].map(|index| args[index].as_number().map(|number| number.to_f64())) {
        [Some(factor), _] if func == Func::Mul => Some((args[1], factor)),
        [_, Some(factor)] => Some((args[0], func.eval([1.0, factor, 0.0]))),
        _ => None,
    }
}
