//! Quotients and roots.

use super::demand::Demand;
use super::expander::{Expander, Ranged, TINY, is_power_of_two, two_to};
use actlow_ir::target::Formula;
use actlow_ir::{Func, Interval, Operand, Value};

impl Expander<'_> {
    /// `a / b`, whose real values lie in `quotient`.
    pub(super) fn divide<'b>(self, a: Ranged<'b>, b: Ranged<'b>, quotient: Interval) -> Value<'b> {
        let cost = |func| {
            self.target
                .builtin(func)
                .map_or(u32::MAX, |builtin| builtin.cost)
        };
        let is_one = a.is(1.0);
        let is_shared = !a
            .value
            .ty()
            .varying()
            .without(b.value.ty().varying())
            .is_empty();
        let is_cheaper = cost(Func::Recip) + cost(Func::Mul) < cost(Func::Div);
        let pays = is_one || is_shared || (is_cheaper && self.demand < Demand::Full);
        // Only a correctly rounded quotient can be proved to stay within the largest float.
        let at_the_top = (two_to(127)..two_to(128)).contains(&quotient.magnitude());
        if pays && !at_the_top && self.demand < Demand::Rounded && has_normal_reciprocal(b.range) {
            let reciprocal = b.value.recip();
            return if is_one {
                reciprocal
            } else {
                a.value * reciprocal
            };
        }
        let defined = self
            .target
            .builtin(Func::Div)
            .and_then(|div| div.magnitudes);
        match defined {
            Some(defined) if b.range.magnitude() > defined.hi => {
                let divisor = self.sealed(b.value);
                let scale = divisor.abs().le(defined.hi).select(1.0, 0.25);
                let scaled = self.sealed(divisor * scale).clamp(-defined.hi, defined.hi);
                self.sealed(self.sealed(a.value) * scale) / scaled
            }
            _ => a.value / b.value,
        }
    }

    /// The factor that may stand in for division by a constant.
    pub(super) fn reciprocal_of(self, divisor: f64) -> Option<f64> {
        let allowed = self.demand < Demand::Rounded || is_power_of_two(divisor);
        (allowed && has_normal_reciprocal(Interval::point(divisor))).then(|| divisor.recip())
    }

    pub(super) fn sqrt(self, x: Ranged<'_>) -> Value<'_> {
        let sqrt = self.target.builtin(Func::Sqrt);
        let fails_at_zero =
            sqrt.is_some_and(|sqrt| sqrt.formulas.contains(&Formula::SqrtFromRsqrt));
        if x.range.lo > two_to(-100) {
            x.value.sqrt()
        } else if fails_at_zero {
            let x = Ranged::new(self.sealed(x.value), x.range);
            x.value.lt(TINY).select(0.0, off_zero(x).sqrt())
        } else if x.range.lo >= 0.0 {
            // Rounding may take a real zero just below it.
            x.value.maximum(0.0).sqrt()
        } else {
            x.value.sqrt()
        }
    }
}

/// Whether the reciprocal is safe from overflow and from flushing, with room for its error.
fn has_normal_reciprocal(divisor: Interval) -> bool {
    divisor
        .map(Func::Abs)
        .within(Interval::new(two_to(-125), two_to(125)))
}

/// Lifts zero and the subnormals to the smallest normal. A negative number stays, to fault.
pub(super) fn off_zero(x: Ranged<'_>) -> Value<'_> {
    x.value
        .maximum(x.by_sign(x.value, TINY.into_value(x.value.builder())))
}
