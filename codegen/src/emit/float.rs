//! Floats of every width, in terms of `f32` and words.
//!
//! A float operand is an `F32`, or a word that holds an `f32`'s bits. It is a word where it may be
//! an infinity that the target does not define, and stays one until arithmetic reads it.

use super::code::{Code, ZERO};
use super::word::SIGN;
use crate::kernel::{Expr, Operand, Scalar};
use actlow_ir::target::Language;
use actlow_ir::{DType, Func};

/// The exponent of an `f32`, and so also the bits of its infinity.
pub(super) const EXPONENT: u32 = f32::INFINITY.to_bits();
const HALF_EXPONENT: u32 = 0x7c00;
const HIGH_HALF: u32 = 0xffff_0000;

impl Code<'_> {
    pub fn float_constant(&mut self, value: f64) -> Operand {
        self.float_from_word((value as f32).to_bits().into(), !value.is_finite())
    }

    /// The float with these bits, left as a word if the target must not see it.
    pub fn float_from_word(&mut self, word: Operand, may_be_infinite: bool) -> Operand {
        if may_be_infinite && !self.target.defines_non_finite {
            word
        } else {
            self.float(word)
        }
    }

    /// `func` of floats of type `dtype`, rounded to it.
    pub fn float_map(&mut self, func: Func, dtype: DType, args: &[Operand]) -> Operand {
        use Func::*;
        match func {
            Keep => args[0],
            Fence => self.fence(args[0]),
            IsInf => self.is_infinite(args[0]),
            Binade => {
                let bits = self.bits(args[0]);
                let exponent = self.and(bits, EXPONENT);
                self.float(exponent)
            }
            _ => {
                let args = args.iter().map(|&arg| self.float(arg)).collect();
                let result = self.eval(Expr::Float(func, args));
                if func.is_predicate() || matches!(func, Neg | Abs | Sign | Floor | Max | Min) {
                    result
                } else {
                    self.round(dtype, result)
                }
            }
        }
    }

    /// `x`, where no compiler can regroup or fuse across it.
    pub fn fence(&mut self, x: Operand) -> Operand {
        if !(self.target.regroups || self.target.fuses) || self.type_of(x) != Scalar::F32 {
            return x;
        }
        // A second exclusive or would cancel the first.
        if self.fenced.contains(&x) {
            return x;
        }
        let bits = self.bits(x);
        let hidden = self.opaque(bits);
        let fenced = self.float(hidden);
        self.fenced.insert(fenced);
        fenced
    }

    fn is_infinite(&mut self, x: Operand) -> Operand {
        let bits = self.bits(x);
        let magnitude = self.and(bits, !SIGN);
        self.eq(magnitude, EXPONENT)
    }

    /// `x` rounded to the float type `dtype`.
    pub fn round(&mut self, dtype: DType, x: Operand) -> Operand {
        if dtype == DType::F32 {
            return x;
        }
        let mut packed = self.pack(dtype, [x, Operand::F32(0)]);
        if dtype == DType::F16 && self.target.regroups {
            // Fast math would otherwise cancel the two conversions.
            packed = self.opaque(packed);
        }
        let rounded = self.unpack(dtype, packed, false, self.type_of(x) == Scalar::U32);
        self.unrounded.insert((rounded, dtype), x);
        rounded
    }

    /// The 16-bit float in one half of a word.
    pub fn unpack(
        &mut self,
        dtype: DType,
        word: Operand,
        high: bool,
        may_be_infinite: bool,
    ) -> Operand {
        if dtype == DType::F16 && (!may_be_infinite || self.target.defines_non_finite) {
            return self.eval(Expr::Unpack { word, high });
        }
        let top = if high {
            self.and(word, HIGH_HALF)
        } else {
            self.shl(word, 16)
        };
        if dtype == DType::Bf16 {
            return self.float_from_word(top, may_be_infinite);
        }
        let magnitude = self.and(top, !SIGN);
        let infinite = self.eq(magnitude, HALF_EXPONENT << 16);
        let word = self.select(infinite, ZERO, top);
        let finite = self.eval(Expr::Unpack { word, high: true });
        let infinity = self.or(top, EXPONENT);
        self.select(infinite, infinity, finite)
    }

    /// Two floats rounded to a 16-bit type, the first in the low half of a word.
    pub fn pack(&mut self, dtype: DType, pair: [Operand; 2]) -> Operand {
        let pair = pair.map(|x| self.unrounded.get(&(x, dtype)).copied().unwrap_or(x));
        let packs_bf16 = matches!(self.target.language, Language::Ptx { arch: 80.. });
        let (packed, [low, high]) = if dtype == DType::Bf16 && !packs_bf16 {
            (ZERO, pair.map(|x| self.bf16_bits(x)))
        } else {
            let [(a, low), (b, high)] = pair.map(|x| self.without_infinity(x));
            (self.eval(Expr::Pack(dtype, a, b)), [low, high])
        };
        let high = self.shl(high, 16);
        let halves = self.or(low, high);
        self.or(packed, halves)
    }

    /// Splits `x` into a float that may be converted, and the bits of an `f16` infinity or 0.
    fn without_infinity(&mut self, x: Operand) -> (Operand, Operand) {
        if self.type_of(x) == Scalar::F32 || self.target.defines_non_finite {
            return (self.float(x), ZERO);
        }
        let infinite = self.is_infinite(x);
        let finite = self.select(infinite, ZERO, x);
        let top = self.shr(x, 16);
        let infinity = self.and(top, SIGN >> 16 | HALF_EXPONENT);
        (self.float(finite), self.select(infinite, infinity, ZERO))
    }

    /// The top half of `x`, rounded to nearest even.
    fn bf16_bits(&mut self, x: Operand) -> Operand {
        let bits = self.bits(x);
        let top = self.shr(bits, 16);
        let odd = self.and(top, 1);
        let bias = self.add(odd, 0x7fff);
        let biased = self.add(bits, bias);
        let rounded = self.shr(biased, 16);
        if !self.target.defines_non_finite {
            return rounded;
        }
        // The carry could turn a NaN into an infinity or a zero.
        let magnitude = self.and(bits, !SIGN);
        let is_nan = self.lt(EXPONENT, magnitude);
        self.select(is_nan, 0x7fc0, rounded)
    }
}
