//! Powers whose exponent is not a whole constant.

use super::arithmetic::off_zero;
use super::demand::Demand;
use super::expander::{Expander, Ranged, TINY, two_to};
use super::pair::Scaled;
use actlow_ir::{Func, Interval, Value};

impl Expander<'_> {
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
        let base = Ranged::new(base, x.range);
        let exponents = y.range * x.range.map(Func::Log2);
        let is_constant = y.is(y.range.lo) && y.range.magnitude() < two_to(16);
        let power = if is_constant && exponents.magnitude() > 4.0 && self.demand > Demand::Half {
            self.constant_power(base.value, y.range.lo)
        } else {
            // Any base but 1 has saturated long before this.
            let y = y.within(Interval::symmetric(two_to(64)));
            let exponent = y.value * self.sealed(self.logarithm(Func::Log2, base));
            self.exp2(Scaled::new(1.0, Ranged::new(exponent, exponents)))
        };
        if may_vanish {
            (x.value.abs().lt(TINY) & y.value.ge(TINY)).select(0.0, power)
        } else {
            power
        }
    }

    /// A constant power is well conditioned however large its logarithm is, so that must not be
    /// rounded. With `x = 2^e·m`, the large part `y·e` is exact, and its whole part is a scale.
    fn constant_power(self, x: Value<'_>, y: f64) -> Value<'_> {
        let binade = x.map(Func::Binade).clamp(TINY, two_to(125));
        let e = (binade.log2() + 0.5).floor();
        let log_m = (x / binade).log2();
        let whole = (x.log2() * y).floor().clamp(-126.0, 127.0);
        // Eight bits of `e` leave sixteen for `y`.
        let unit = Func::Binade.eval([y; 3]).max(TINY) * two_to(-15);
        let y_high = (y / unit).round() * unit;
        let fraction = self.sealed(e.fma(y_high, -whole));
        let rest = log_m.fma(y, self.sealed(e.fma(y - y_high, fraction)));
        // It passes 1 only for a result that is too large, and 2 is enough for that to overflow.
        let rest = rest.clamp(-two_to(8), 2.0);
        rest.exp2() * (whole.exp2() * 1.5).map(Func::Binade)
    }
}
