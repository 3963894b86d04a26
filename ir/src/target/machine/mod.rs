//! One concrete behaviour that a target permits, read from the target's data alone.

mod arrange;
mod habits;
mod many;
#[cfg(test)]
mod tests;

pub use arrange::Arranged;

use super::{Accuracy, Builtin, Formula, Rounding, Target};
use crate::{DType, Func};
use habits::Dice;
use std::fmt;

/// Computes as one implementation of a [`Target`] might.
///
/// By default it rounds to nearest, flushes where the target may, follows the first of the target's
/// formulas, fails outside the target's domains, and rounds every other built-in correctly. A seed
/// of *habits* adds the permitted errors, directed rounding, kept subnormals and the other formulas.
/// Either way a result depends only on the seed, the op and the operands, so a value that is
/// computed twice has the same bits.
///
/// ```
/// use actlow_ir::target::{Fault, Machine};
/// use actlow_ir::{DType, Func, Target};
///
/// let metal = Machine::new(&Target::metal(), None);
/// let outcome = metal.apply(Func::Tanh, DType::F32, [45.0, 0.0, 0.0]);
/// assert!(outcome.value.is_nan());
/// assert_eq!(outcome.fault, Some(Fault::Overflow));
/// ```
#[derive(Clone, Debug)]
pub struct Machine {
    target: Target,
    /// Indexed by `Func`, since a map is too slow to consult for every element.
    builtins: Vec<Option<Builtin>>,
    habits: Option<u64>,
}

/// What an op gave.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    /// The result. After a fault, it is the NaN, infinity or zero that hardware gives.
    pub value: f64,
    /// The first thing that went wrong, if anything did.
    pub fault: Option<Fault>,
}

/// A way for one op to go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fault {
    /// Finite operands gave a result too large for its type.
    Overflow,
    /// Finite operands gave an exact infinity, as `1 / 0` and `log(0)` do.
    Pole,
    /// Operands other than NaN gave NaN, or a float had no integer to become.
    Invalid,
    /// An operand lay outside the magnitudes for which the target defines the op.
    OutsideDomain,
    /// An operand was infinite or NaN on a target that defines neither.
    NonFiniteOperand,
}

impl fmt::Display for Fault {
    /// The words that follow the op's name in a report.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Overflow => "overflows",
            Self::Pole => "is infinite",
            Self::Invalid => "is invalid",
            Self::OutsideDomain => "leaves its domain",
            Self::NonFiniteOperand => "reads an infinity or NaN",
        })
    }
}

impl Outcome {
    fn clean(value: f64) -> Self {
        Self { value, fault: None }
    }

    fn faulty(value: f64, fault: Fault) -> Self {
        Self {
            value,
            fault: Some(fault),
        }
    }

    /// The same value, blamed on `earlier` if there is one.
    fn after(self, earlier: Option<Fault>) -> Self {
        Self {
            fault: earlier.or(self.fault),
            ..self
        }
    }
}

impl Machine {
    /// The default behaviour of `target`, or the one that a seed of `habits` picks.
    pub fn new(target: &Target, habits: Option<u64>) -> Self {
        let builtin = |&func| target.builtin(func).copied();
        Self {
            target: target.clone(),
            builtins: Func::ALL.iter().map(builtin).collect(),
            habits,
        }
    }

    /// The rules that it keeps to.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Its seed, if it has habits.
    pub fn habits(&self) -> Option<u64> {
        self.habits
    }

    /// Applies `func` to operands that are values of `dtype`, with truth values as 0 and 1.
    ///
    /// For a comparison or a `Select`, `dtype` is the type of the numbers. Operands past the arity
    /// are ignored. A function that the target lacks, and so no program holds, is correctly rounded.
    pub fn apply(&self, func: Func, dtype: DType, mut args: [f64; 3]) -> Outcome {
        use Func::*;
        if matches!(func, Select | Fence | Keep | IsInf) || dtype == DType::Bool {
            return Outcome::clean(func.eval(args));
        }
        if dtype.is_int() {
            return integer(func, dtype, args);
        }
        args[func.arity()..].fill(0.0);
        let dice = Dice::new(self.habits, func as u64, args);
        let flushes = self.flushes(func, &dice);
        if flushes {
            args = args.map(|arg| flush(dtype, arg));
        }
        let undefined = !self.target.defines_non_finite && args.iter().any(|arg| !arg.is_finite());
        let mut outcome = self.in_f32(func, args, &dice);
        if dtype != DType::F32 {
            outcome = self.round(dtype, outcome.value, &dice).after(outcome.fault);
        }
        if flushes {
            outcome.value = flush(dtype, outcome.value);
        }
        outcome.after(undefined.then_some(Fault::NonFiniteOperand))
    }

    /// The float operands of `func` as it reads them, which for a subnormal may be as 0.
    pub fn operands(&self, func: Func, dtype: DType, args: [f64; 3]) -> [f64; 3] {
        let flushes = self.flushes(func, &Dice::new(self.habits, func as u64, args));
        args.map(|arg| if flushes { flush(dtype, arg) } else { arg })
    }

    fn flushes(&self, func: Func, dice: &Dice) -> bool {
        self.builtins[func as usize].is_some_and(|builtin| builtin.flushes)
            || self.target.flushes && dice.flushes()
    }

    /// Converts a value of type `from`. Between floats, ±∞ passes on any target.
    pub fn cast(&self, from: DType, to: DType, x: f64) -> Outcome {
        let dice = Dice::new(self.habits, u64::MAX - to as u64, [x, 0.0, 0.0]);
        let flushes = self.target.flushes && dice.flushes();
        let flushed = |dtype, x| if flushes { flush(dtype, x) } else { x };
        let x = flushed(from, x);
        if to.is_float() {
            let Outcome { value, fault } = self.round(to, x, &dice);
            return Outcome::clean(flushed(to, value)).after(fault);
        }
        let undefined = !self.target.defines_non_finite && !x.is_finite();
        let outcome = match to {
            DType::Bool => Outcome::clean(to.round(x)),
            _ if !from.is_float() => wrap(to, x as i128),
            _ if (to.lowest()..-to.lowest()).contains(&x.trunc()) => Outcome::clean(to.round(x)),
            _ => Outcome::faulty(to.round(x), Fault::Invalid),
        };
        outcome.after(undefined.then_some(Fault::NonFiniteOperand))
    }

    fn in_f32(&self, func: Func, mut args: [f64; 3], dice: &Dice) -> Outcome {
        let Some(builtin) = &self.builtins[func as usize] else {
            return self.directly(func, Accuracy::Rounded, args, dice);
        };
        if let Some(formula) = dice.formula(builtin.formulas) {
            return self.by_formula(formula, args);
        }
        let last = &mut args[func.arity() - 1];
        match builtin.magnitudes {
            // Hardware takes a reciprocal, which flushes or overflows out here.
            Some(defined) if *last != 0.0 && !defined.contains(last.abs()) && last.is_finite() => {
                let too_large = last.abs() > defined.hi;
                *last = if too_large { f64::INFINITY } else { 0.0 }.copysign(*last);
                Outcome::faulty(func.eval(args), Fault::OutsideDomain)
            }
            _ => self.directly(func, builtin.accuracy, args, dice),
        }
    }

    fn directly(&self, func: Func, accuracy: Accuracy, args: [f64; 3], dice: &Dice) -> Outcome {
        let [a, b, c] = args;
        let finite = a.is_finite() && b.is_finite() && c.is_finite();
        let real = match func {
            Func::Add if finite => sum_to_odd(a, b),
            Func::Sub if finite => sum_to_odd(a, -b),
            Func::Fma if finite => sum_to_odd(a * b, c),
            // The standard library may return either zero, and differently on each machine.
            Func::Max | Func::Min if a == b => a,
            _ => func.eval(args),
        };
        if real.is_nan() && !args.iter().any(|arg| arg.is_nan()) {
            return Outcome::faulty(real, Fault::Invalid);
        }
        if !finite {
            return Outcome::clean(real);
        }
        if real.is_infinite() {
            let at_zero = if func == Func::Div { b } else { a } == 0.0;
            let fault = if at_zero {
                Fault::Pole
            } else {
                Fault::Overflow
            };
            return Outcome::faulty(real, fault);
        }
        match accuracy {
            Accuracy::Exact => Outcome::clean(real),
            Accuracy::Rounded => self.round(DType::F32, real, dice),
            // A relative bound leaves no room around `0 / y` or `sqrt(0)`.
            Accuracy::Ulp { .. } if a == 0.0 && real == 0.0 => Outcome::clean(real),
            _ => {
                let strayed = dice.stray(real, || accuracy.bound(a, real));
                // IEEE 754 fixes the sign of a quotient, whatever its accuracy.
                let flipped = matches!(func, Func::Div | Func::Recip) && strayed * real < 0.0;
                let zero = 0_f64.copysign(real);
                overflowing(real, if flipped { zero } else { strayed })
            }
        }
    }

    fn by_formula(&self, formula: Formula, [a, b, c]: [f64; 3]) -> Outcome {
        use Func::*;
        let first_fault = std::cell::Cell::new(None);
        let op = |func, a, b| {
            let outcome = self.apply(func, DType::F32, [a, b, 0.0]);
            first_fault.set(first_fault.get().or(outcome.fault));
            outcome.value
        };
        let value = match formula {
            Formula::TanhFromExp => {
                let t = op(Exp, op(Mul, 2.0, a), 0.0);
                op(Div, op(Sub, t, 1.0), op(Add, t, 1.0))
            }
            Formula::TanhFromSinhCosh => {
                let (up, down) = (op(Exp, a, 0.0), op(Exp, -a, 0.0));
                let half = |func| op(Mul, op(func, up, down), 0.5);
                op(Div, half(Sub), half(Add))
            }
            Formula::PowFromLog => op(Exp2, op(Mul, b, op(Log2, a, 0.0)), 0.0),
            Formula::SqrtFromRsqrt => op(Div, 1.0, op(Rsqrt, a, 0.0)),
            Formula::UnfusedFma => op(Add, op(Mul, a, b), c),
        };
        Outcome::clean(value).after(first_fault.get())
    }

    /// Rounds `real` in one of the ways that the target allows.
    fn round(&self, dtype: DType, real: f64, dice: &Dice) -> Outcome {
        let nearest = dtype.round(real);
        let directed = self.habits.is_some() && self.target.rounding != Rounding::Nearest;
        if !directed || nearest == real || !nearest.is_finite() {
            return overflowing(real, nearest);
        }
        overflowing(real, dice.round(self.target.rounding, dtype, real))
    }
}

fn overflowing(real: f64, value: f64) -> Outcome {
    let overflows = value.is_infinite() && real.is_finite();
    Outcome::clean(value).after(overflows.then_some(Fault::Overflow))
}

fn flush(dtype: DType, x: f64) -> f64 {
    if x.abs() < dtype.min_normal() {
        0_f64.copysign(x)
    } else {
        x
    }
}

/// `a + b`, with an odd last bit if it is inexact, so that rounding it again to a narrower type, in
/// any direction, is the same as rounding the real sum.
fn sum_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let b_share = sum - a;
    let lost = (a - (sum - b_share)) + (b - b_share);
    if lost == 0.0 || sum.to_bits() & 1 == 1 {
        sum
    } else if lost > 0.0 {
        sum.next_up()
    } else {
        sum.next_down()
    }
}

fn integer(func: Func, dtype: DType, args: [f64; 3]) -> Outcome {
    let [a, b, _] = args.map(|arg| i128::from(arg as i64));
    let exact = match func {
        Func::Add => a + b,
        Func::Sub => a - b,
        Func::Mul => a * b,
        Func::Neg => -a,
        Func::Abs => a.abs(),
        _ => return Outcome::clean(func.eval(args)),
    };
    wrap(dtype, exact)
}

fn wrap(dtype: DType, exact: i128) -> Outcome {
    let wrapped = match dtype {
        DType::I32 => i128::from(exact as i32),
        _ => i128::from(exact as i64),
    };
    Outcome::clean(wrapped as f64).after((wrapped != exact).then_some(Fault::Overflow))
}
