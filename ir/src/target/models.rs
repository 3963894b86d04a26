//! The four built-in models.
//!
//! Sources: the Metal Shading Language Specification 4.1, tables 8.1 and 8.2; the WGSL
//! specification, "Floating Point Accuracy"; the PTX ISA 9.1, section 9.7.

use super::{Accuracy, Builtin, Formula, Language, Rounding, Target};
use crate::Func::{self, *};
use crate::Interval;
use std::collections::BTreeMap;
use std::f64::consts::PI;

const EXACT: Builtin = Builtin {
    accuracy: Accuracy::Exact,
    magnitudes: None,
    formulas: &[],
    flushes: false,
    precise: false,
    cost: 1,
};
const ROUNDED: Builtin = Builtin {
    accuracy: Accuracy::Rounded,
    ..EXACT
};

/// A special-function unit runs at a quarter of the rate of the adders, or less.
const SPECIAL: u32 = 4;

fn ulp(base: f64) -> Builtin {
    growing(base, 0.0)
}

fn growing(base: f64, per_unit: f64) -> Builtin {
    Builtin {
        accuracy: Accuracy::Ulp { base, per_unit },
        cost: SPECIAL,
        ..EXACT
    }
}

/// A logarithm has an absolute bound near 1, and a relative one elsewhere.
fn logarithm(bound_exponent: i32, ulp_elsewhere: f64) -> Builtin {
    absolute(
        2_f64.powi(bound_exponent),
        Interval::new(0.5, 2.0),
        Some(ulp_elsewhere),
    )
}

fn wave(bound_exponent: i32) -> Builtin {
    absolute(2_f64.powi(bound_exponent), Interval::symmetric(PI), None)
}

fn absolute(bound: f64, range: Interval, ulp_elsewhere: Option<f64>) -> Builtin {
    Builtin {
        accuracy: Accuracy::Absolute {
            bound,
            range,
            ulp_elsewhere,
        },
        cost: SPECIAL,
        ..EXACT
    }
}

impl Builtin {
    fn costing(self, cost: u32) -> Self {
        Self { cost, ..self }
    }

    fn by(self, formulas: &'static [Formula]) -> Self {
        Self { formulas, ..self }
    }

    fn precisely(self, cost: u32) -> Self {
        Self {
            precise: true,
            cost,
            ..self
        }
    }

    fn flushing(self) -> Self {
        Self {
            flushes: true,
            ..self
        }
    }

    /// Defined only for divisors whose reciprocal is normal too.
    fn for_moderate_divisors(self) -> Self {
        Self {
            magnitudes: Some(Interval::new(2_f64.powi(-126), 2_f64.powi(126))),
            ..self
        }
    }
}

/// What every target has, and then its `own`.
fn builtins<const N: usize>(own: [(Func, Builtin); N]) -> BTreeMap<Func, Builtin> {
    let exact = [
        Neg, Abs, Sign, Floor, Max, Min, Lt, Le, Eq, Ne, And, Or, Not, Select, IsInf, Binade, Fence,
    ];
    let exact = exact.map(|func| (func, EXACT));
    let rounded = [Add, Sub, Mul, Fma].map(|func| (func, ROUNDED));
    exact.into_iter().chain(rounded).chain(own).collect()
}

impl Target {
    /// The PTX architecture used when none is given: `sm_80`.
    pub const DEFAULT_ARCH: u32 = 80;

    /// Metal with its default fast math.
    pub fn metal() -> Self {
        Self {
            name: "metal".into(),
            summary: "Metal's default fast math".into(),
            language: Language::Msl { precise: false },
            defines_non_finite: false,
            regroups: true,
            fuses: true,
            flushes: true,
            rounding: Rounding::NearestOrTowardZero,
            builtins: builtins([
                (Div, ulp(2.5).for_moderate_divisors().costing(SPECIAL + 1)),
                (Recip, ulp(1.0).for_moderate_divisors()),
                (Exp, growing(3.0, 2.0).costing(SPECIAL + 1)),
                (Exp2, growing(3.0, 2.0)),
                (Log, logarithm(-21, 3.0).costing(SPECIAL + 1)),
                (Log2, logarithm(-22, 2.0)),
                // `x * rsqrt(x)` with the special cases handled: 2 units of rsqrt are up to 4 of
                // the product, which then rounds.
                (Sqrt, ulp(5.0).costing(SPECIAL + 1)),
                (Rsqrt, ulp(2.0)),
                (
                    Tanh,
                    ROUNDED.by(&[Formula::TanhFromExp]).costing(3 * SPECIAL),
                ),
                (
                    Pow,
                    ROUNDED.by(&[Formula::PowFromLog]).costing(2 * SPECIAL + 1),
                ),
                (Sin, wave(-13)),
                (Cos, wave(-13)),
            ]),
        }
    }

    /// Metal under the safe-math pragma, with contraction off and `precise::` functions.
    pub fn metal_safe() -> Self {
        let library = 4 * SPECIAL;
        Self {
            name: "metal-safe".into(),
            summary: "Metal's safe math and precise functions, which the kernel requests".into(),
            language: Language::Msl { precise: true },
            defines_non_finite: true,
            regroups: false,
            fuses: false,
            flushes: true,
            rounding: Rounding::NearestOrTowardZero,
            builtins: builtins([
                (Div, ROUNDED.costing(2 * SPECIAL)),
                (Recip, ROUNDED.costing(2 * SPECIAL)),
                (Exp, ulp(4.0).precisely(library)),
                (Exp2, ulp(4.0).precisely(library)),
                (Log, ulp(4.0).precisely(library)),
                (Log2, ulp(4.0).precisely(library)),
                (Sqrt, ROUNDED.precisely(2 * SPECIAL)),
                (Rsqrt, ROUNDED.precisely(2 * SPECIAL)),
                (Tanh, ulp(5.0).precisely(2 * library)),
                (Pow, ulp(16.0).precisely(3 * library)),
                (Sin, ulp(4.0).precisely(2 * library)),
                (Cos, ulp(4.0).precisely(2 * library)),
            ]),
        }
    }

    /// WGSL, including all that Metal's fast math permits, since wgpu runs it there.
    pub fn wgsl() -> Self {
        let tanh = absolute(1e-5, Interval::ALL, None)
            .by(&[Formula::TanhFromExp, Formula::TanhFromSinhCosh]);
        Self {
            name: "wgsl".into(),
            summary: "the WGSL specification, and all that Metal's fast math permits".into(),
            language: Language::Wgsl,
            rounding: Rounding::EitherWay,
            builtins: builtins([
                (Fma, ROUNDED.by(&[Formula::UnfusedFma])),
                (Div, ulp(2.5).for_moderate_divisors().costing(SPECIAL + 1)),
                (Recip, ulp(2.5).for_moderate_divisors()),
                (Exp, growing(3.0, 2.0).costing(SPECIAL + 1)),
                (Exp2, growing(3.0, 2.0)),
                (Log, logarithm(-21, 3.0).costing(SPECIAL + 1)),
                (Log2, logarithm(-21, 3.0)),
                (
                    Sqrt,
                    ulp(5.0).by(&[Formula::SqrtFromRsqrt]).costing(SPECIAL + 1),
                ),
                (Rsqrt, ulp(2.0)),
                (Tanh, tanh.costing(3 * SPECIAL)),
                (
                    Pow,
                    ROUNDED.by(&[Formula::PowFromLog]).costing(2 * SPECIAL + 1),
                ),
                (Sin, wave(-11)),
                (Cos, wave(-11)),
            ]),
            ..Self::metal()
        }
    }

    /// PTX for `sm_<arch>`, with every rounding mode explicit so that nothing fuses unasked.
    pub fn ptx(arch: u32) -> Self {
        let target = Self {
            name: "ptx".into(),
            summary: "the PTX instruction set, with explicit rounding".into(),
            language: Language::Ptx { arch },
            defines_non_finite: true,
            regroups: false,
            fuses: false,
            flushes: false,
            rounding: Rounding::Nearest,
            builtins: builtins([
                (Div, ROUNDED.costing(3 * SPECIAL)),  // div.rn
                (Recip, ulp(1.0).flushing()),         // rcp.approx.ftz
                (Exp2, ulp(2.5).flushing()),          // ex2.approx.ftz: 2 from the rounded result
                (Log2, logarithm(-22, 4.0)),          // lg2.approx: relative 2^-22
                (Sqrt, ROUNDED.costing(3 * SPECIAL)), // sqrt.rn
                (Rsqrt, ulp(2.2)),                    // rsqrt.approx: relative 2^-22.9
            ]),
        };
        target.with_arch(arch)
    }

    /// The same model for `sm_<arch>`, if its language is PTX. Any other stays as it is.
    pub fn with_arch(mut self, arch: u32) -> Self {
        if let Language::Ptx { arch: own } = &mut self.language {
            *own = arch;
            match arch {
                ..75 => self.builtins.remove(&Tanh),
                _ => self.builtins.insert(Tanh, ulp(8192.0)), // tanh.approx: relative 2^-11
            };
        }
        self
    }
}
