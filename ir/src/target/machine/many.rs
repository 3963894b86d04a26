//! One op on many elements at once, in loops that vectorise.

use super::{Fault, Machine};
use crate::target::{Builtin, Formula};
use crate::{DType, Func};

/// What a quick loop gives for an element that it cannot settle.
const UNSETTLED: f32 = f32::NAN;

impl Machine {
    /// Gives each element of `out` what [`Machine::apply`] gives for the operands at its index, and
    /// passes each fault to `report` with that index. Operands past the arity may be empty.
    ///
    /// # Panics
    ///
    /// If an operand is shorter than `out`.
    pub fn apply_many(
        &self,
        func: Func,
        dtype: DType,
        args: [&[f32]; 3],
        out: &mut [f32],
        mut report: impl FnMut(usize, Fault),
    ) {
        let plain = self.habits.is_none() && dtype == DType::F32;
        let builtin = self.builtins[func as usize].as_ref().filter(|_| plain);
        match builtin.and_then(|builtin| self.quickly(func, builtin, args, out)) {
            Some(true) => return,
            Some(false) => {}
            None => out.fill(UNSETTLED),
        }
        for (index, result) in out.iter_mut().enumerate() {
            if result.is_finite() {
                continue;
            }
            let operand = |arg: &[f32]| arg.get(index).map_or(0.0, |&x| f64::from(x));
            let outcome = self.apply(func, dtype, args.map(operand));
            *result = outcome.value as f32;
            if let Some(fault) = outcome.fault {
                report(index, fault);
            }
        }
    }

    /// The default behaviour in the host's own arithmetic, which is right wherever it leaves a
    /// finite result. Returns whether that is everywhere, or `None` if it has no loop for `func`.
    fn quickly(
        &self,
        func: Func,
        builtin: &Builtin,
        args: [&[f32]; 3],
        out: &mut [f32],
    ) -> Option<bool> {
        use Func::*;
        let flushes = self.target.flushes || builtin.flushes;
        let each = Each { args, out, flushes };
        let (least, most) = builtin.magnitudes.map_or((0.0, f32::MAX), |defined| {
            (defined.lo as f32, defined.hi as f32)
        });
        let divide = |a: f32, b: f32| {
            let defined = (least <= b.abs()) & (b.abs() <= most);
            if defined { a / b } else { UNSETTLED }
        };
        let truth = |holds: bool| if holds { 1.0 } else { 0.0 };
        Some(match (func, builtin.formulas.first()) {
            (Div, None) => each.run(|[a, b]| divide(a, b)),
            (Recip, None) => each.run(|[a]| divide(1.0, a)),
            _ if builtin.magnitudes.is_some() => return None,
            (Fma, Some(Formula::UnfusedFma)) if flushes => {
                each.spreading(|[a, b, c]| flush(a * b) + c)
            }
            (_, Some(_)) | (Select | Fence | Keep | IsInf, _) => return None,
            (Add, _) => each.spreading(|[a, b]| a + b),
            (Sub, _) => each.spreading(|[a, b]| a - b),
            (Mul, _) => each.spreading(|[a, b]| a * b),
            (Fma, _) => each.spreading(|[a, b, c]| a.mul_add(b, c)),
            (Neg, _) => each.spreading(|[a]| -a),
            (Abs, _) => each.spreading(|[a]| a.abs()),
            (Max, _) => each.run(|[a, b]| if a < b { b } else { a }),
            (Min, _) => each.run(|[a, b]| if b < a { b } else { a }),
            (Lt, _) => each.run(|[a, b]| truth(a < b)),
            (Le, _) => each.run(|[a, b]| truth(a <= b)),
            (Eq, _) => each.run(|[a, b]| truth(a == b)),
            (Ne, _) => each.run(|[a, b]| truth(a != b)),
            (Exp2, _) => each.run(|[a]| exp2(a)),
            (Sqrt, _) => each.run(|[a]| a.sqrt()),
            _ if func.arity() == 1 => each.run(|[a]| func.eval([a.into(), 0.0, 0.0]) as f32),
            _ => return None,
        })
    }
}

/// A loop over elements, which may flush subnormal operands and results.
struct Each<'a> {
    args: [&'a [f32]; 3],
    out: &'a mut [f32],
    flushes: bool,
}

impl Each<'_> {
    /// Leaves an element unsettled where an operand is not finite. Returns whether every result is.
    #[inline]
    fn run<const N: usize>(self, op: impl Fn([f32; N]) -> f32) -> bool {
        self.spreading(|operands: [f32; N]| {
            let finite = (operands.iter()).fold(true, |finite, x| finite & (x.abs() <= f32::MAX));
            let result = op(operands);
            if finite { result } else { UNSETTLED }
        })
    }

    /// The same, for an op that is never finite where an operand is not.
    #[inline]
    fn spreading<const N: usize>(self, op: impl Fn([f32; N]) -> f32) -> bool {
        if self.flushes {
            self.keeping(flush, op)
        } else {
            self.keeping(|x| x, op)
        }
    }

    /// The loop itself, where `kept` is what is left of each operand and result.
    #[inline]
    fn keeping<const N: usize>(
        self,
        kept: impl Fn(f32) -> f32,
        op: impl Fn([f32; N]) -> f32,
    ) -> bool {
        let args: [&[f32]; N] = std::array::from_fn(|arg| &self.args[arg][..self.out.len()]);
        let mut largest = 0;
        for (index, out) in self.out.iter_mut().enumerate() {
            let mut operands = [0.0; N];
            for arg in 0..N {
                operands[arg] = kept(args[arg][index]);
            }
            *out = kept(op(operands));
            largest = largest.max(out.abs().to_bits().cast_signed());
        }
        largest < f32::INFINITY.to_bits().cast_signed()
    }
}

#[inline]
fn flush(x: f32) -> f32 {
    let is_subnormal = x.to_bits() & f32::INFINITY.to_bits() == 0;
    let lost = u32::from(is_subnormal).wrapping_neg() >> 1;
    f32::from_bits(x.to_bits() & !lost)
}

/// 2^x, correctly rounded, unless it is too near a tie to tell. Every activation needs it, and a
/// library call does not vectorise.
#[inline]
fn exp2(x: f32) -> f32 {
    /// Adding this leaves the nearest whole number in the low bits.
    const SHIFT: f64 = (3_u64 << 51) as f64;
    /// Well above what the series leaves out, and its roundings.
    const DOUBT: f64 = 1.0 / (1_u64 << 43) as f64;
    const SERIES: [f64; 12] = {
        let (mut terms, mut power) = ([1.0; 12], 1);
        while power < terms.len() {
            terms[power] = terms[power - 1] * std::f64::consts::LN_2 / power as f64;
            power += 1;
        }
        terms
    };
    let x = f64::from(x.clamp(-200.0, 200.0));
    let shifted = x + SHIFT;
    let fraction = x - (shifted - SHIFT);
    let series = SERIES.iter().rfold(0.0, |sum, term| sum * fraction + term);
    let power = f64::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 52));
    let (below, above) = (power * (1.0 - DOUBT), power * (1.0 + DOUBT));
    if below as f32 == above as f32 {
        below as f32
    } else {
        UNSETTLED
    }
}
