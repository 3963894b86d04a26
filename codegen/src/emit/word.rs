//! Operations on words and truth values, which fold where an operand is constant.

use super::code::{Code, TRUE, ZERO};
use crate::kernel::{Expr, Operand, Scalar, WordOp};

/// The sign of an `f32` or of an integer's top word.
pub(super) const SIGN: u32 = 1 << 31;

impl From<u32> for Operand {
    fn from(word: u32) -> Self {
        Self::U32(word)
    }
}

macro_rules! word_ops {
    ($($method:ident $op:ident,)*) => {$(
        pub fn $method(&mut self, a: impl Into<Operand>, b: impl Into<Operand>) -> Operand {
            self.word_op(WordOp::$op, a.into(), b.into())
        }
    )*};
}

impl Code<'_> {
    word_ops! {
        add Add, sub Sub, mul Mul, mul_high MulHigh, div Div, rem Rem, min Min,
        and And, or Or, xor Xor, shl Shl, shr Shr, lt Lt, eq Eq,
    }

    /// `a * b + c`
    pub fn mad(&mut self, a: Operand, b: impl Into<Operand>, c: impl Into<Operand>) -> Operand {
        let product = self.mul(a, b);
        self.add(product, c)
    }

    /// `a - b`, or 0 if that is negative.
    pub fn saturating_sub(&mut self, a: Operand, b: impl Into<Operand>) -> Operand {
        match b.into() {
            ZERO => a,
            b => {
                let taken = self.min(a, b);
                self.sub(a, taken)
            }
        }
    }

    /// `index + step`, for an index that does not wrap. Accesses at both then share an address.
    pub fn ahead(&mut self, index: Operand, step: u32) -> Operand {
        /// Sixteen times as many bytes still fit the signed offset of a PTX address.
        const FARTHEST: u32 = 1 << 26;
        let (base, before) = self.displacement(index);
        let step = before.wrapping_add(step);
        let sum = self.add(base, step);
        if matches!(base, Operand::Var(_)) && (1..FARTHEST).contains(&step) {
            self.displaced.insert(sum, (base, step));
        }
        sum
    }

    /// `index` as a word and a constant.
    pub(super) fn displacement(&self, index: Operand) -> (Operand, u32) {
        self.displaced.get(&index).copied().unwrap_or((index, 0))
    }

    fn word_op(&mut self, op: WordOp, a: Operand, b: Operand) -> Operand {
        use {Operand::U32, WordOp::*};
        match (op, a, b) {
            (_, U32(a), U32(b)) => match op.eval(a, b) {
                Some(truth) if op.is_predicate() => Operand::Bool(truth != 0),
                word => U32(word.expect("divisors and shifts are in range")),
            },
            (Add | Sub | Or | Xor | Shl | Shr, x, U32(0))
            | (Add | Or | Xor, U32(0), x)
            | (Mul | Div, x, U32(1))
            | (Mul, U32(1), x) => x,
            (Mul | And, _, U32(0)) | (Mul | And | Div | Rem, U32(0), _) => ZERO,
            (Div | Rem, x, U32(divisor))
                if let Some(&(base, step)) = self.displaced.get(&x)
                    && step.is_multiple_of(divisor) =>
            {
                let of_base = self.word_op(op, base, b);
                self.ahead(of_base, if op == Div { step / divisor } else { 0 })
            }
            (Div, x, U32(power)) if power.is_power_of_two() => self.shr(x, power.ilog2()),
            (Rem, x, U32(power)) if power.is_power_of_two() => self.and(x, power - 1),
            _ => self.eval(Expr::Word(op, a, b)),
        }
    }

    pub fn both(&mut self, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (TRUE, x) | (x, TRUE) => x,
            (Operand::Bool(false), _) | (_, Operand::Bool(false)) => Operand::Bool(false),
            _ => self.eval(Expr::And(a, b)),
        }
    }

    pub fn either(&mut self, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Operand::Bool(false), x) | (x, Operand::Bool(false)) => x,
            (TRUE, _) | (_, TRUE) => TRUE,
            _ => self.eval(Expr::Or(a, b)),
        }
    }

    pub fn not(&mut self, a: Operand) -> Operand {
        match a {
            Operand::Bool(truth) => Operand::Bool(!truth),
            _ => self.eval(Expr::Not(a)),
        }
    }

    /// `a` if `condition` holds, else `b`. Between a float and a word it chooses among words.
    pub fn select(
        &mut self,
        condition: Operand,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> Operand {
        let (a, b) = (a.into(), b.into());
        match (condition, self.type_of(a), self.type_of(b)) {
            (Operand::Bool(truth), ..) => {
                if truth {
                    a
                } else {
                    b
                }
            }
            _ if a == b => a,
            (_, Scalar::Bool, _) => {
                let otherwise = self.not(condition);
                let (a, b) = (self.both(condition, a), self.both(otherwise, b));
                self.either(a, b)
            }
            (_, Scalar::F32, Scalar::F32) => self.eval(Expr::Select(condition, a, b)),
            _ => {
                let (a, b) = (self.bits(a), self.bits(b));
                self.eval(Expr::Select(condition, a, b))
            }
        }
    }
}
