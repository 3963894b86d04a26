//! Quotients, roots and powers.

use super::demand::Demand;
use super::expander::{Expander, Ranged, TINY, two_to};
use super::pair::Scaled;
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
        let pays = is_one || is_shared || cost(Func::Recip) + cost(Func::Mul) < cost(Func::Div);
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
        let allowed =
            self.demand < Demand::Rounded || divisor.abs() == Func::Binade.eval([divisor; 3]);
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

    /// `2^(y·log2 x)`, with zero and negative bases treated apart.
    pub(super) fn pow<'b>(self, x: Ranged<'b>, y: Ranged<'b>) -> Value<'b> {
        if y.is(0.5) {
            return self.sqrt(x);
        }
        if y.is(-0.5) {
            return x.value.rsqrt();
        }
        let [x, y] = [x, y].map(|operand| Ranged::new(self.sealed(operand.value), operand.range));
        if x.range.lo >= 0.0 || y.range.lo.ceil() > y.range.hi {
            return self.power_of_magnitude(x, y);
        }
        let is_whole = |value: Value<'b>| value.floor().equals(value);
        let whole = is_whole(y.value);
        let base = whole.select(x.value.abs(), x.value);
        let magnitude = self.power_of_magnitude(Ranged::new(base, x.range.hull(-x.range)), y);
        let odd = whole & !is_whole(self.sealed(y.value * 0.5));
        (odd & x.value.lt(0.0)).select(-magnitude, magnitude)
    }

    fn power_of_magnitude<'b>(self, x: Ranged<'b>, y: Ranged<'b>) -> Value<'b> {
        let may_vanish = x.range.lo < TINY;
        // A negative power of zero is left to fault.
        let base = if may_vanish {
            y.by_sign(x.value, off_zero(x))
        } else {
            x.value
        };
        let logarithm = self.sealed(self.logarithm(Func::Log2, Ranged::new(base, x.range)));
        // Any base but 1 has saturated long before this.
        let y = y.within(Interval::symmetric(two_to(64)));
        let exponent = Ranged::new(y.value * logarithm, y.range * x.range.map(Func::Log2));
        let power = self.exp2(Scaled::new(1.0, exponent));
        if may_vanish {
            (x.value.abs().lt(TINY) & y.value.gt(0.0)).select(0.0, power)
        } else {
            power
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
fn off_zero(x: Ranged<'_>) -> Value<'_> {
    x.value
        .maximum(x.by_sign(x.value, TINY.into_value(x.value.builder())))
}
