//! Signed integers of one or two words, low word first. Arithmetic wraps.

use super::code::{Code, ZERO};
use super::element::Element;
use super::float::EXPONENT;
use super::word::SIGN;
use crate::kernel::{Expr, Operand};
use actlow_ir::Func;
use smallvec::smallvec;

const EXPONENT_BIAS: u32 = 127;

pub(super) fn constant(value: i64, words: usize) -> Element {
    (0..words)
        .map(|word| Operand::U32((value >> (32 * word)) as u32))
        .collect()
}

impl Code<'_> {
    pub(super) fn integer_map(&mut self, func: Func, args: &[Element]) -> Element {
        let (a, b) = (&args[0], &args[args.len() - 1]);
        let number = |value| constant(value, a.len());
        match func {
            Func::Add => self.integer_add(a, b),
            Func::Sub => self.integer_sub(a, b),
            Func::Mul => self.integer_mul(a, b),
            Func::Neg => self.integer_sub(&number(0), a),
            Func::Abs => self.magnitude(a).0,
            Func::Sign => {
                let below = self.integer_map(Func::Min, &[a.clone(), number(1)]);
                self.integer_map(Func::Max, &[below, number(-1)])
            }
            Func::Max | Func::Min => {
                let less = self.less(a, b);
                let (if_less, otherwise) = if func == Func::Max { (b, a) } else { (a, b) };
                self.choose(less, if_less, otherwise)
            }
            Func::Lt => smallvec![self.less(a, b)],
            Func::Le => {
                let greater = self.less(b, a);
                smallvec![self.not(greater)]
            }
            Func::Eq => smallvec![self.equal(a, b)],
            Func::Ne => {
                let equal = self.equal(a, b);
                smallvec![self.not(equal)]
            }
            Func::Keep | Func::Fence => a.clone(),
            _ => unreachable!("`{}` takes no integers", func.name()),
        }
    }

    fn integer_add(&mut self, a: &Element, b: &Element) -> Element {
        let low = self.add(a[0], b[0]);
        if a.len() == 1 {
            return smallvec![low];
        }
        let wrapped = self.lt(low, a[0]);
        let (high, carry) = (self.add(a[1], b[1]), self.select(wrapped, 1, 0));
        smallvec![low, self.add(high, carry)]
    }

    fn integer_sub(&mut self, a: &Element, b: &Element) -> Element {
        let low = self.sub(a[0], b[0]);
        if a.len() == 1 {
            return smallvec![low];
        }
        let wrapped = self.lt(a[0], b[0]);
        let (high, borrow) = (self.sub(a[1], b[1]), self.select(wrapped, 1, 0));
        smallvec![low, self.sub(high, borrow)]
    }

    fn integer_mul(&mut self, a: &Element, b: &Element) -> Element {
        let low = self.mul(a[0], b[0]);
        if a.len() == 1 {
            return smallvec![low];
        }
        // The high word of the low words' product, from their 16-bit halves.
        let [[a0, a1], [b0, b1]] =
            [a[0], b[0]].map(|word| [self.and(word, 0xffff), self.shr(word, 16)]);
        let lowest = self.mul(a0, b0);
        let carry = self.shr(lowest, 16);
        let first = self.mad(a1, b0, carry);
        let kept = self.and(first, 0xffff);
        let second = self.mad(a0, b1, kept);
        let carries = [first, second].map(|middle| self.shr(middle, 16));
        let mut high = self.add(carries[0], carries[1]);
        for (x, y) in [(a1, b1), (a[0], b[1]), (a[1], b[0])] {
            high = self.mad(x, y, high);
        }
        smallvec![low, high]
    }

    fn less(&mut self, a: &Element, b: &Element) -> Operand {
        let [top_a, top_b] = [a, b].map(|x| self.xor(x[x.len() - 1], SIGN));
        let top_less = self.lt(top_a, top_b);
        if a.len() == 1 {
            return top_less;
        }
        let (tied, low_less) = (self.eq(a[1], b[1]), self.lt(a[0], b[0]));
        let decided_low = self.both(tied, low_less);
        self.either(top_less, decided_low)
    }

    fn equal(&mut self, a: &Element, b: &Element) -> Operand {
        a.iter()
            .zip(b)
            .fold(Operand::Bool(true), |so_far, (&a, &b)| {
                let same = self.eq(a, b);
                self.both(so_far, same)
            })
    }

    fn is_negative(&mut self, a: &Element) -> Operand {
        self.lt(!SIGN, a[a.len() - 1])
    }

    /// The unsigned magnitude, and whether the number is negative.
    fn magnitude(&mut self, a: &Element) -> (Element, Operand) {
        let negative = self.is_negative(a);
        (self.negated_if(negative, a), negative)
    }

    fn negated_if(&mut self, condition: Operand, a: &Element) -> Element {
        let negated = self.integer_sub(&constant(0, a.len()), a);
        self.choose(condition, &negated, a)
    }

    /// The first word of `a`, with its sign extended to `words` words.
    pub(super) fn resize(&mut self, a: &Element, words: usize) -> Element {
        let negative = self.is_negative(a);
        Element::from(&[a[0], self.select(negative, u32::MAX, 0)][..words])
    }

    /// The `f32` nearest to `a`.
    pub(super) fn integer_to_float(&mut self, a: &Element) -> Operand {
        let (magnitude, negative) = self.magnitude(a);
        let bits = match magnitude[..] {
            [low, high] => self.long_to_float_bits(low, high),
            _ => self.word_to_float_bits(magnitude[0]),
        };
        let sign = self.select(negative, SIGN, 0);
        let signed = self.or(bits, sign);
        self.float(signed)
    }

    fn word_to_float_bits(&mut self, word: Operand) -> Operand {
        let float = self.eval(Expr::ToFloat(word));
        self.bits(float)
    }

    /// Shifts the number into one word, whose last bit remembers the rest, so that it rounds once.
    fn long_to_float_bits(&mut self, low: Operand, high: Operand) -> Operand {
        let top = self.word_to_float_bits(high);
        let exponent = self.shr(top, 23);
        // One less than the bits of `high`, or that many if it rounded up; at most 31.
        let excess = self.sub(exponent, EXPONENT_BIAS);
        let excess = self.min(excess, 31);
        let room = self.sub(31, excess);
        let (upper, lost) = (self.shl(high, room), self.shl(low, room));
        let halved = self.shr(low, 1);
        let lower = self.shr(halved, excess);
        let (kept, sticky) = (self.or(upper, lower), self.min(lost, 1));
        let word = self.or(kept, sticky);
        let (scaled, shift) = (self.word_to_float_bits(word), self.add(excess, 1));
        let long = self.mad(shift, 1 << 23, scaled);
        let (is_short, short) = (self.eq(high, 0), self.word_to_float_bits(low));
        self.select(is_short, short, long)
    }

    /// `x` rounded toward zero, in two words. It saturates, and NaN gives 0.
    pub(super) fn float_to_long(&mut self, x: Operand) -> Element {
        let bits = self.bits(x);
        let absolute = self.and(bits, !SIGN);
        let exponent = self.shr(absolute, 23);
        let fraction = self.shl(bits, 8);
        let significand = self.or(fraction, SIGN);
        // The leading bit belongs at bit `place` of the low word or of the high one.
        let power = self.sub(exponent, EXPONENT_BIAS);
        let place = self.and(power, 31);
        let drop = self.sub(31, place);
        let leading = self.shr(significand, drop);
        let doubled = self.shl(significand, 1);
        let trailing = self.shl(doubled, place);
        let is_short = self.lt(power, 32);
        let magnitude = self.choose(
            is_short,
            &smallvec![leading, ZERO],
            &smallvec![trailing, leading],
        );
        let negative = self.lt(!SIGN, bits);
        let signed = self.negated_if(negative, &magnitude);
        let extreme = self.choose(negative, &constant(i64::MIN, 2), &constant(i64::MAX, 2));
        let fits = self.lt(power, 63);
        let saturated = self.choose(fits, &signed, &extreme);
        let (is_fraction, is_nan) = (
            self.lt(exponent, EXPONENT_BIAS),
            self.lt(EXPONENT, absolute),
        );
        let is_zero = self.either(is_fraction, is_nan);
        self.choose(is_zero, &constant(0, 2), &saturated)
    }
}
