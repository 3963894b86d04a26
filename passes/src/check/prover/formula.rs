//! Built-ins that a target may compute from others, and whose faults they inherit.

use super::effect::Effect;
use super::rules::{Call, Rules};
use super::sets::{Floats, Reals};
use actlow_ir::target::Formula;
use actlow_ir::{DType, Func, Interval};
use smallvec::SmallVec;

impl Rules<'_> {
    pub fn by_formula(self, formula: Formula, args: [Interval; 3]) -> Effect {
        use Func::*;
        let fault = std::cell::Cell::new(None);
        let limited = |func, args: &[Reals], limit| {
            let args: SmallVec<[Floats; 2]> = args.iter().map(|&arg| arg.into()).collect();
            let call = Call {
                limit,
                ..Call::new(func, DType::F32)
            };
            let effect = self.apply(call, &args);
            fault.set(fault.get().or(effect.fault));
            effect.floats.finite
        };
        let op = |func, args: &[Reals]| limited(func, args, Reals::ALL);
        let constant = |x| Reals::from(Interval::point(x));
        let tanh = |up: Reals, down: Reals, scale: f64| {
            let [top, bottom] =
                [Sub, Add].map(|func| op(Mul, &[op(func, &[up, down]), constant(scale)]));
            let ends = up.hull().zip(down.hull());
            let real = ends.map_or(Reals::NONE, |(up, down)| self.contrast(up, down).into());
            limited(Div, &[top, bottom], real)
        };
        let [a, b, c] = args.map(Reals::from);
        let finite = match formula {
            Formula::TanhFromExp => {
                tanh(op(Exp, &[op(Mul, &[a, constant(2.0)])]), constant(1.0), 1.0)
            }
            Formula::TanhFromSinhCosh => tanh(op(Exp, &[a]), op(Exp, &[-a]), 0.5),
            Formula::PowFromLog => op(Exp2, &[op(Mul, &[b, op(Log2, &[a])])]),
            Formula::SqrtFromRsqrt => op(Div, &[constant(1.0), op(Rsqrt, &[a])]),
            Formula::UnfusedFma => op(Add, &[op(Mul, &[a, b]), c]),
        };
        let mut effect = Effect::from(finite);
        if fault.get().is_some() {
            effect.add(Effect::wrong(fault.get()));
        }
        effect
    }

    /// Bounds `(up - down) / (up + down)` with both parts rounded. A ratio of linear functions has
    /// its extremes at the corners.
    fn contrast(self, up: Interval, down: Interval) -> Interval {
        if up.lo + down.lo <= 0.0 {
            return Interval::ALL;
        }
        let corners = [up.lo, up.hi].into_iter().flat_map(|up| {
            let at = move |down: f64| Interval::point((up - down) / (up + down));
            [at(down.lo), at(down.hi)]
        });
        let rounding = Interval::symmetric(4.0 * self.unit(DType::F32));
        corners.reduce(Interval::hull).unwrap_or(Interval::ALL) * (Interval::point(1.0) + rounding)
    }
}
