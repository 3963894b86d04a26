//! Checks, orders and searches for positions.

use super::code::{Code, ZERO};
use super::element::Element;
use super::float::EXPONENT;
use super::word::SIGN;
use crate::kernel::{AtomicOp, Expr, Operand, Statement};
use crate::manifest::{Size, Slot, Status};
use actlow_ir::{Check, DType, Dim, Func, Rule};
use smallvec::smallvec;

/// What a [`Check`] makes of one element.
pub(crate) struct Checked {
    /// The element, as an `i64`.
    pub value: Element,
    /// What it stands for, or [`Rule::NOWHERE`].
    pub position: Operand,
    pub is_bad: Operand,
}

impl Code<'_> {
    /// [`Rule::apply`] to the first of `elements`. Offsets also need the element before, or the same
    /// one again if it `is_first`.
    pub fn check(&mut self, check: &Check, elements: &[Element], is_first: Operand) -> Checked {
        let mut long = |element: &Element| match element.len() {
            1 => self.resize(element, 2),
            _ => element.clone(),
        };
        let (value, previous) = (long(&elements[0]), long(&elements[elements.len() - 1]));
        let (mut position, limit) = (value.clone(), Size::from(&check.limit));
        let mut end = self.size(limit.clone().min(Dim::MAX));
        let (mut is_ignored, mut is_rising) = (Operand::Bool(false), Operand::Bool(true));
        match check.rule {
            Rule::Index => {}
            Rule::Ignoring(ignored) => {
                let ignored = self.number(DType::I64, &ignored.into());
                is_ignored = self.integer_map(Func::Eq, &[value.clone(), ignored])[0];
            }
            Rule::Signed => {
                let is_negative = self.lt(!SIGN, value[1]);
                let shift = smallvec![self.select(is_negative, end, 0), ZERO];
                position = self.integer_map(Func::Add, &[position, shift]);
            }
            Rule::Offsets => {
                let past = self.size((limit + 1).min(Dim::MAX));
                end = self.select(is_first, 1, past);
                is_rising = self.integer_map(Func::Le, &[previous, value.clone()])[0];
            }
            rule => unreachable!("no kernel checks {rule:?}"),
        }
        let (is_short, is_below) = (self.eq(position[1], 0), self.lt(position[0], end));
        let is_inside = self.both(is_short, is_below);
        let (is_valid, counts) = (self.both(is_inside, is_rising), self.not(is_ignored));
        let (is_used, is_invalid) = (self.both(is_valid, counts), self.not(is_valid));
        Checked {
            value,
            position: self.select(is_used, position[0], Rule::NOWHERE.cast_unsigned()),
            is_bad: self.both(is_invalid, counts),
        }
    }

    /// Enters the element at `place` in the words of the `nth` check of the [`Status`], if it is bad.
    pub fn report(&mut self, nth: u32, place: Operand, checked: &Checked) {
        self.when(checked.is_bad, |code| {
            let first = nth * Status::WORDS;
            let earliest = code.lower_status(first.into(), place, true);
            // So that a tensor full of errors costs one atomic for most of them, and not 65.
            let leads = code.lt(place, earliest);
            let bits = code.select(leads, i64::BITS, 0);
            code.repeat(bits, |code, bit| {
                let (is_low, shift) = (code.lt(bit, u32::BITS), code.rem(bit, u32::BITS));
                let word = code.select(is_low, checked.value[0], checked.value[1]);
                let shifted = code.shr(word, shift);
                let own = code.and(shifted, 1);
                let (index, entry) = (code.add(bit, first + 1), code.mad(place, 2, own));
                code.lower_status(index, entry, false);
            });
        });
    }

    /// Returns the word as it was if that is `wanted`, and else 0.
    fn lower_status(&mut self, index: Operand, value: Operand, wanted: bool) -> Operand {
        let previous = wanted.then(|| self.word_variable());
        let address = self.address(Slot::Status, 4, index);
        self.push(Statement::Atomic {
            op: AtomicOp::Min,
            address,
            value,
            previous,
        });
        previous.map_or(ZERO, Operand::Var)
    }

    /// Unsigned words, lowest first, that are in the order of the elements. A float's low bits that
    /// are 0 stay so, unless it is NaN, whose key is alone in its top 16.
    pub fn sort_key(&mut self, dtype: DType, x: &Element, descending: bool) -> Element {
        let mut key = x.clone();
        let top = key.len() - 1;
        key[top] = if dtype.is_float() {
            let bits = self.bits(x[0]);
            let magnitude = self.and(bits, !SIGN);
            let (below, above) = (self.sub(SIGN, magnitude), self.add(SIGN, magnitude));
            let (is_negative, is_nan) = (self.lt(!SIGN, bits), self.lt(EXPONENT, magnitude));
            let ordered = self.select(is_negative, below, above);
            self.select(is_nan, u32::MAX, ordered)
        } else {
            self.xor(key[top], SIGN)
        };
        let flip = if descending { u32::MAX } else { 0 };
        key.into_iter().map(|word| self.xor(word, flip)).collect()
    }

    /// How many of the numbers below `count` satisfy `holds`, given that those come first.
    pub fn partition_point(
        &mut self,
        count: Operand,
        holds: impl FnOnce(&mut Self, Operand) -> Operand,
    ) -> Operand {
        let (found, steps) = (self.cell(ZERO), self.bits_for(count));
        self.repeat(steps, |code, step| {
            let (last, so_far) = (code.sub(steps, 1), code.get(found));
            let power = code.sub(last, step);
            let stride = code.shl(1, power);
            let next = code.add(so_far, stride);
            let probe = code.sub(next, 1);
            let exists = code.lt(probe, count);
            let passes = code.or_else(exists, &[Operand::Bool(false)], |code| {
                vec![holds(code, probe)]
            });
            let further = code.select(passes[0], next, so_far);
            code.set(found, further);
        });
        self.get(found)
    }

    /// The binary digits of `count`, which is at most 2^31, or one more.
    fn bits_for(&mut self, count: Operand) -> Operand {
        if let Operand::U32(count) = count {
            return (u32::BITS - count.leading_zeros()).into();
        }
        let positive = self.or(count, 1);
        let float = self.eval(Expr::ToFloat(positive));
        let bits = self.bits(float);
        let exponent = self.shr(bits, f32::MANTISSA_DIGITS - 1);
        self.sub(exponent, f32::MAX_EXP.cast_unsigned() - 2)
    }
}
