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
        let floor = if flushes { f32::MIN_POSITIVE } else { 0.0 };
        let each = Each { args, out, floor };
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
            (Fma, Some(Formula::UnfusedFma)) => each.run(|[a, b, c]| flush(a * b, floor) + c),
            (_, Some(_)) | (Select | Fence | Keep | IsInf, _) => return None,
            (Add, _) => each.run(|[a, b]| a + b),
            (Sub, _) => each.run(|[a, b]| a - b),
            (Mul, _) => each.run(|[a, b]| a * b),
            (Fma, _) => each.run(|[a, b, c]| a.mul_add(b, c)),
            (Neg, _) => each.run(|[a]| -a),
            (Abs, _) => each.run(|[a]| a.abs()),
            (Max, _) => each.run(|[a, b]| if a < b { b } else { a }),
            (Min, _) => each.run(|[a, b]| if b < a { b } else { a }),
            (Lt, _) => each.run(|[a, b]| truth(a < b)),
            (Le, _) => each.run(|[a, b]| truth(a <= b)),
            (Eq, _) => each.run(|[a, b]| truth(a == b)),
            (Ne, _) => each.run(|[a, b]| truth(a != b)),
            (Sqrt, _) => each.run(|[a]| a.sqrt()),
            _ if func.arity() == 1 => each.run(|[a]| func.eval([a.into(), 0.0, 0.0]) as f32),
            _ => return None,
        })
    }
}

/// A loop over elements that flushes magnitudes below `floor`.
struct Each<'a> {
    args: [&'a [f32]; 3],
    out: &'a mut [f32],
    floor: f32,
}

impl Each<'_> {
    /// Returns whether every result is finite. None is where an operand is not.
    #[inline]
    fn run<const N: usize>(self, op: impl Fn([f32; N]) -> f32) -> bool {
        let args: [&[f32]; N] = std::array::from_fn(|arg| &self.args[arg][..self.out.len()]);
        let mut settled = true;
        for (index, out) in self.out.iter_mut().enumerate() {
            let (mut operands, mut finite) = ([0.0; N], true);
            for arg in 0..N {
                operands[arg] = flush(args[arg][index], self.floor);
                finite &= operands[arg].abs() <= f32::MAX;
            }
            let result = flush(op(operands), self.floor);
            *out = if finite { result } else { UNSETTLED };
            settled &= finite & (result.abs() <= f32::MAX);
        }
        settled
    }
}

#[inline]
fn flush(x: f32, floor: f32) -> f32 {
    if x.abs() < floor {
        0_f32.copysign(x)
    } else {
        x
    }
}
