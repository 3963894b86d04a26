//! The elementwise functions of the core, with their real values and slopes.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2};

macro_rules! functions {
    ($($(#[$doc:meta])* $variant:ident $name:literal $arity:literal,)*) => {
        /// A function applied to each element on its own.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Func {
            $($(#[$doc])* $variant,)*
        }

        impl Func {
            /// Every function.
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name in graph text and reports.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The number of operands.
            pub fn arity(self) -> usize {
                match self {
                    $(Self::$variant => $arity,)*
                }
            }
        }
    };
}

functions! {
    /** `a + b` */ Add "add" 2,
    /** `a - b` */ Sub "sub" 2,
    /** `a * b` */ Mul "mul" 2,
    /** `a / b` */ Div "div" 2,
    /** `-a` */ Neg "neg" 1,
    /** `1 / a` */ Recip "reciprocal" 1,
    /** `a * b + c`, rounded once or twice as the target says. */ Fma "fma" 3,
    /** `|a|` */ Abs "abs" 1,
    /** −1, 0 or 1. */ Sign "sign" 1,
    /** The largest whole number at or below `a`. */ Floor "floor" 1,
    /** The larger operand; NaN if either is. */ Max "maximum" 2,
    /** The smaller operand; NaN if either is. */ Min "minimum" 2,
    /** `e^a` */ Exp "exp" 1,
    /** `2^a` */ Exp2 "exp2" 1,
    /** `e^a - 1` */ Expm1 "expm1" 1,
    /** The natural logarithm. */ Log "log" 1,
    /** The logarithm to base 2. */ Log2 "log2" 1,
    /** `log(1 + a)` */ Log1p "log1p" 1,
    /** `√a` */ Sqrt "sqrt" 1,
    /** `1 / √a` */ Rsqrt "rsqrt" 1,
    /** `a^b`. The builder writes a constant whole power as a product instead. */ Pow "pow" 2,
    /** The sine. */ Sin "sin" 1,
    /** The cosine. */ Cos "cos" 1,
    /** The hyperbolic tangent. */ Tanh "tanh" 1,
    /** The hyperbolic sine. */ Sinh "sinh" 1,
    /** The hyperbolic cosine. */ Cosh "cosh" 1,
    /** The inverse of `Sinh`. */ Asinh "asinh" 1,
    /** The inverse of `Tanh`. */ Atanh "atanh" 1,
    /** The error function. */ Erf "erf" 1,
    /** `1 - erf(a)` */ Erfc "erfc" 1,
    /** `a < b` */ Lt "lt" 2,
    /** `a <= b` */ Le "le" 2,
    /** `a == b` */ Eq "eq" 2,
    /** `a != b` */ Ne "ne" 2,
    /** `a & b` on truth values. */ And "logical_and" 2,
    /** `a | b` on truth values. */ Or "logical_or" 2,
    /** `~a` on a truth value. */ Not "logical_not" 1,
    /** `b` where `a` holds, else `c`. It moves bits, so an infinity may pass on any target. */
    Select "where" 3,
    /** Whether `a` is ±∞, told from its bits, so on any target. */ IsInf "isinf" 1,
    /** The largest power of two at or below `|a|`: its exponent bits, so 0 for an f32 subnormal. */
    Binade "binade" 1,
    /** `a` rounded to its type. No rewrite looks through it. */ Keep "keep" 1,
    /** `a`, hidden from the target's compiler so that nothing regroups or fuses across it. */
    Fence "fence" 1,
}

impl Func {
    /// Whether the result is a truth value.
    #[doc(hidden)]
    pub fn is_predicate(self) -> bool {
        use Func::*;
        matches!(self, Lt | Le | Eq | Ne | And | Or | Not | IsInf)
    }

    /// Whether the function also takes integers.
    #[doc(hidden)]
    pub fn takes_integers(self) -> bool {
        use Func::*;
        matches!(
            self,
            Add | Sub | Mul | Neg | Abs | Sign | Max | Min | Lt | Le | Eq | Ne | Select | Keep
        )
    }

    /// Whether a target that regroups may merge this with its neighbours into one tree.
    #[doc(hidden)]
    pub fn is_arithmetic(self) -> bool {
        use Func::*;
        matches!(self, Add | Sub | Mul | Div | Neg | Recip | Fma)
    }

    /// The value in `f64`, with truth values as 0 and 1. Operands past the arity are ignored.
    ///
    /// `libm` gives the same bits on every machine, which the standard library does not promise.
    #[inline]
    #[doc(hidden)]
    pub fn eval(self, [a, b, c]: [f64; 3]) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Neg => -a,
            Self::Recip => 1.0 / a,
            Self::Fma => a.mul_add(b, c),
            Self::Abs => a.abs(),
            Self::Sign if a == 0.0 => 0.0,
            Self::Sign => a.signum(),
            Self::Floor => a.floor(),
            Self::Max | Self::Min if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Max => a.max(b),
            Self::Min => a.min(b),
            Self::Exp => libm::exp(a),
            Self::Exp2 => libm::exp2(a),
            Self::Expm1 => libm::expm1(a),
            Self::Log => libm::log(a),
            Self::Log2 => libm::log2(a),
            Self::Log1p => libm::log1p(a),
            Self::Sqrt => a.sqrt(),
            Self::Rsqrt => 1.0 / a.sqrt(),
            Self::Pow => libm::pow(a, b),
            Self::Sin => libm::sin(a),
            Self::Cos => libm::cos(a),
            Self::Tanh => libm::tanh(a),
            Self::Sinh => libm::sinh(a),
            Self::Cosh => libm::cosh(a),
            Self::Asinh => libm::asinh(a),
            Self::Atanh => libm::atanh(a),
            Self::Erf => libm::erf(a),
            Self::Erfc => libm::erfc(a),
            Self::Lt => f64::from(a < b),
            Self::Le => f64::from(a <= b),
            Self::Eq => f64::from(a == b),
            Self::Ne => f64::from(a != b),
            Self::And => f64::from(a != 0.0 && b != 0.0),
            Self::Or => f64::from(a != 0.0 || b != 0.0),
            Self::Not => f64::from(a == 0.0),
            Self::Select if a != 0.0 => b,
            Self::Select => c,
            Self::IsInf => f64::from(a.is_infinite()),
            Self::Binade if a.abs() < f32::MIN_POSITIVE.into() => 0.0,
            Self::Binade => crate::types::binade(a),
            Self::Keep | Self::Fence => a,
        }
    }

    /// The partial derivative by each operand, where the function has the given `value`.
    #[inline]
    #[doc(hidden)]
    pub fn slopes(self, [a, b, _]: [f64; 3], value: f64) -> [f64; 3] {
        let share = |first: bool| match (a == b, first) {
            (true, _) => [0.5, 0.5, 0.0],
            (_, true) => [1.0, 0.0, 0.0],
            (_, false) => [0.0, 1.0, 0.0],
        };
        let only = match self {
            Self::Add => return [1.0, 1.0, 0.0],
            Self::Sub => return [1.0, -1.0, 0.0],
            Self::Mul => return [b, a, 0.0],
            Self::Div => return [1.0 / b, -value / b, 0.0],
            Self::Fma => return [b, a, 1.0],
            Self::Max => return share(a > b),
            Self::Min => return share(a < b),
            Self::Pow if value == 0.0 => return [b * libm::pow(a, b - 1.0), 0.0, 0.0],
            Self::Pow => return [b * value / a, value * libm::log(a.abs()), 0.0],
            Self::Select => return [0.0, f64::from(a != 0.0), f64::from(a == 0.0)],
            Self::Neg => -1.0,
            Self::Recip => -value * value,
            Self::Abs => Self::Sign.eval([a, 0.0, 0.0]),
            Self::Exp => value,
            Self::Exp2 => value * LN_2,
            Self::Expm1 => libm::exp(a),
            Self::Log => 1.0 / a,
            Self::Log2 => 1.0 / (a * LN_2),
            Self::Log1p => 1.0 / (1.0 + a),
            Self::Sqrt => 0.5 / value,
            Self::Rsqrt => -0.5 * value / a,
            Self::Sin => libm::cos(a),
            Self::Cos => -libm::sin(a),
            Self::Tanh => libm::cosh(a).powi(-2),
            Self::Sinh => libm::cosh(a),
            Self::Cosh => libm::sinh(a),
            Self::Asinh => 1.0 / libm::hypot(1.0, a),
            Self::Atanh => 1.0 / ((1.0 - a) * (1.0 + a)),
            Self::Erf => FRAC_2_SQRT_PI * libm::exp(-a * a),
            Self::Erfc => -FRAC_2_SQRT_PI * libm::exp(-a * a),
            Self::Keep | Self::Fence => 1.0,
            Self::Sign | Self::Floor | Self::Binade | Self::IsInf => 0.0,
            Self::Lt | Self::Le | Self::Eq | Self::Ne | Self::And | Self::Or | Self::Not => 0.0,
        };
        [only, 0.0, 0.0]
    }
}
