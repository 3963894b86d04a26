//! What each target promises about floats, as data.
//!
//! The checker, the simulator and the cost model read these models, and none of them asks for a
//! target by name.

mod file;
mod machine;
mod models;

pub use machine::{Arranged, Fault, Machine, Outcome};

use crate::{Func, Interval};
use std::collections::BTreeMap;

/// A language and the float rules that its code runs under.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Target {
    /// The name on the command line.
    pub name: String,
    /// What the model assumes, in a line.
    pub summary: String,
    /// The language of its kernels.
    pub language: Language,
    /// Whether infinities and NaN behave as IEEE 754 says. If not, any op that makes or reads one
    /// is a fault, even in an arm that is not taken.
    pub defines_non_finite: bool,
    /// Whether the compiler may reassociate, distribute, factor and use reciprocals inside one tree
    /// of `+ - * /`.
    pub regroups: bool,
    /// Whether the compiler may fuse a product into the sum that uses it.
    pub fuses: bool,
    /// Whether any operand or result that is subnormal may become zero.
    pub flushes: bool,
    /// How a correctly rounded op may round.
    #[doc(hidden)]
    pub rounding: Rounding,
    builtins: BTreeMap<Func, Builtin>,
}

impl Target {
    /// The built-in targets.
    pub fn all() -> Vec<Self> {
        vec![
            Self::metal(),
            Self::metal_safe(),
            Self::wgsl(),
            Self::ptx(Self::DEFAULT_ARCH),
        ]
    }

    /// How the target computes `func`, if it has it.
    #[doc(hidden)]
    pub fn builtin(&self, func: Func) -> Option<&Builtin> {
        self.builtins.get(&func)
    }

    /// The longest row that its kernels keep in registers, and so read once.
    #[doc(hidden)]
    pub fn resident_elements(&self) -> u64 {
        match self.language {
            Language::Ptx { arch: 90.. } => 1 << 17,
            Language::Ptx { .. } | Language::Msl { .. } => 1 << 15,
            _ => 1 << 14,
        }
    }
}

/// A kernel language.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// The Metal Shading Language.
    Msl {
        /// Whether kernels ask for precise arithmetic, by the safe-math pragma. Each [`Builtin`] says
        /// which version of it they call.
        precise: bool,
    },
    /// The WebGPU Shading Language.
    Wgsl,
    /// NVIDIA's virtual instruction set.
    Ptx {
        /// The architecture: 80 for `sm_80`.
        arch: u32,
    },
}

/// The directions in which an inexact result may be rounded. Each permits all that those before it do.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Rounding {
    /// To nearest, ties to even.
    Nearest,
    /// To nearest or toward zero.
    NearestOrTowardZero,
    /// To either neighbour. Above the largest finite value, one of them is infinity.
    EitherWay,
}

/// A function that a target has. The figures are for f32; a 16-bit op runs through it and is then
/// rounded to its type.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Builtin {
    /// How far the result may be from the real value.
    pub accuracy: Accuracy,
    /// The magnitudes of the last operand for which the result is defined, where the target
    /// narrows the function's own domain.
    pub magnitudes: Option<Interval>,
    /// The formulas by which it may be computed, whose errors and faults it inherits in addition.
    /// The simulator follows the first.
    pub formulas: &'static [Formula],
    /// Whether this function flushes subnormals even on a target that keeps them.
    pub flushes: bool,
    /// Whether MSL calls it in `precise::`, and not in `fast::`.
    pub precise: bool,
    /// Its time, where an addition takes 1.
    pub cost: u32,
}

/// A bound on a function's error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accuracy {
    /// No error.
    Exact,
    /// Correctly rounded, under the target's [`Rounding`].
    Rounded,
    /// Within `base + per_unit * |x|` units in the last place.
    Ulp {
        /// The bound at zero.
        base: f64,
        /// Its growth with the operand.
        per_unit: f64,
    },
    /// Within `bound` of the real value for operands in `range`.
    Absolute {
        /// The absolute error.
        bound: f64,
        /// Where it holds.
        range: Interval,
        /// The bound elsewhere, in units in the last place. Without one, the result is only finite.
        ulp_elsewhere: Option<f64>,
    },
}

impl Accuracy {
    /// The largest absolute error of an f32 result near `value`, where the first operand is `x`.
    /// Correct rounding counts as half a unit, which is its error when rounding to nearest.
    pub fn bound(self, x: f64, value: f64) -> f64 {
        let ulp = crate::DType::F32.ulp(value);
        match self {
            Self::Exact => 0.0,
            Self::Rounded => 0.5 * ulp,
            Self::Ulp {
                base,
                per_unit: 0.0,
            } => base * ulp,
            Self::Ulp { base, per_unit } => (base + per_unit * x.abs()) * ulp,
            Self::Absolute { bound, range, .. } if range.contains(x) => bound,
            Self::Absolute { ulp_elsewhere, .. } => {
                ulp_elsewhere.map_or(f64::INFINITY, |units| units * ulp)
            }
        }
    }
}

/// A way to compute one function from others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    /// `tanh(x)` as `(t - 1) / (t + 1)` with `t = exp(2x)`.
    TanhFromExp,
    /// `tanh(x)` as `sinh(x) / cosh(x)`, both from `exp(x)` and `exp(-x)`.
    TanhFromSinhCosh,
    /// `pow(x, y)` as `exp2(y * log2(x))`.
    PowFromLog,
    /// `sqrt(x)` as `1 / rsqrt(x)`, which passes through infinity at zero.
    SqrtFromRsqrt,
    /// `fma(a, b, c)` as `a * b + c`, rounded twice.
    UnfusedFma,
}
