//! Interval arithmetic over the real numbers.

use crate::Func;
use std::f64::consts::{FRAC_PI_2, PI, TAU};

/// The real numbers from `lo` to `hi`. An infinite end means that there is no bound on that side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The lower bound.
    pub lo: f64,
    /// The upper bound.
    pub hi: f64,
}

impl Interval {
    /// Every real number.
    #[doc(hidden)]
    pub const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    /// Zero and above.
    #[doc(hidden)]
    pub const NON_NEGATIVE: Self = Self::new(0.0, f64::INFINITY);

    /// The interval between two bounds.
    pub const fn new(lo: f64, hi: f64) -> Self {
        Self { lo, hi }
    }

    /// One number.
    #[doc(hidden)]
    pub const fn point(x: f64) -> Self {
        Self::new(x, x)
    }

    /// The numbers within `radius` of zero.
    #[doc(hidden)]
    pub const fn symmetric(radius: f64) -> Self {
        Self::new(-radius, radius)
    }

    /// Whether `x` is inside.
    pub fn contains(self, x: f64) -> bool {
        self.lo <= x && x <= self.hi
    }

    /// Whether every number inside is also in `other`.
    #[doc(hidden)]
    pub fn within(self, other: Self) -> bool {
        other.lo <= self.lo && self.hi <= other.hi
    }

    /// The largest magnitude inside.
    #[doc(hidden)]
    pub fn magnitude(self) -> f64 {
        self.lo.abs().max(self.hi.abs())
    }

    /// The smallest magnitude inside.
    #[doc(hidden)]
    pub fn least_magnitude(self) -> f64 {
        self.lo.max(-self.hi).max(0.0)
    }

    /// The smallest interval that holds both.
    #[doc(hidden)]
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.lo.min(other.lo), self.hi.max(other.hi))
    }

    /// The part inside `other`, or the nearest end of `other` if there is none.
    #[doc(hidden)]
    pub fn clamp(self, other: Self) -> Self {
        Self::new(
            self.lo.max(other.lo).min(other.hi),
            self.hi.min(other.hi).max(other.lo),
        )
    }

    /// Holds every value that `func` takes where it is defined on `args`. Truth values are 0 and 1.
    #[doc(hidden)]
    pub fn apply(func: Func, args: [Self; 3]) -> Self {
        let [a, b, c] = args;
        let truth = |always: bool, never: bool| Self::new(f64::from(always), f64::from(!never));
        match func {
            Func::Add => Self::new(sum(a.lo, b.lo).lo, sum(a.hi, b.hi).hi),
            Func::Sub => a + -b,
            Func::Mul => [(a.lo, b.lo), (a.lo, b.hi), (a.hi, b.lo)]
                .iter()
                .fold(product(a.hi, b.hi), |all, &(x, y)| all.hull(product(x, y))),
            Func::Div => a * b.reciprocal(),
            Func::Recip => a.reciprocal(),
            Func::Fma => a * b + c,
            Func::Neg => Self::new(-a.hi, -a.lo),
            Func::Abs => Self::new(a.least_magnitude(), a.magnitude()),
            Func::Max => Self::new(a.lo.max(b.lo), a.hi.max(b.hi)),
            Func::Min => Self::new(a.lo.min(b.lo), a.hi.min(b.hi)),
            Func::Sign | Func::Floor => Self::new(func.eval([a.lo; 3]), func.eval([a.hi; 3])),
            Func::Binade => Self::new(
                func.eval([a.least_magnitude(); 3]),
                func.eval([a.magnitude(); 3]),
            ),
            Func::Exp | Func::Exp2 => a.monotone(func).clamp(Self::NON_NEGATIVE),
            Func::Expm1 => a.monotone(func).clamp(Self::new(-1.0, f64::INFINITY)),
            Func::Sinh | Func::Asinh => a.monotone(func),
            Func::Log | Func::Log2 => a.clamp(Self::NON_NEGATIVE).monotone(func),
            Func::Log1p => a.clamp(Self::new(-1.0, f64::INFINITY)).monotone(func),
            Func::Sqrt | Func::Rsqrt => a
                .clamp(Self::NON_NEGATIVE)
                .map(Func::Abs)
                .monotone(func)
                .clamp(Self::NON_NEGATIVE),
            Func::Atanh => a.clamp(Self::symmetric(1.0)).monotone(func),
            Func::Tanh | Func::Erf => a.monotone(func).clamp(Self::symmetric(1.0)),
            Func::Erfc => a.monotone(func).clamp(Self::new(0.0, 2.0)),
            Func::Cosh => a
                .map(Func::Abs)
                .monotone(func)
                .clamp(Self::new(1.0, f64::INFINITY)),
            Func::Sin => a.wave(func, FRAC_PI_2),
            Func::Cos => a.wave(func, 0.0),
            Func::Pow => {
                let magnitude = (b * a.map(Func::Abs).map(Func::Log)).map(Func::Exp);
                let whole_power = b.lo.ceil() <= b.hi;
                if a.lo < 0.0 && whole_power {
                    Self::symmetric(magnitude.hi)
                } else {
                    magnitude
                }
            }
            Func::Lt => truth(a.hi < b.lo, a.lo >= b.hi),
            Func::Le => truth(a.hi <= b.lo, a.lo > b.hi),
            Func::Eq => truth(a.lo == a.hi && a == b, a.hi < b.lo || b.hi < a.lo),
            Func::Ne => Self::apply(Func::Eq, args).map(Func::Not),
            Func::And => Self::apply(Func::Min, args),
            Func::Or => Self::apply(Func::Max, args),
            Func::Not => Self::new(1.0 - a.hi, 1.0 - a.lo),
            Func::Select if a.lo > 0.0 => b,
            Func::Select if a.hi < 1.0 => c,
            Func::Select => b.hull(c),
            Func::IsInf => truth(false, a.magnitude().is_finite()),
            Func::Keep | Func::Fence => a,
        }
    }

    /// The image under a function of one operand.
    #[doc(hidden)]
    pub fn map(self, func: Func) -> Self {
        Self::apply(func, [self; 3])
    }

    /// The image under squaring, which a product of independent factors would overstate.
    #[doc(hidden)]
    pub fn square(self) -> Self {
        self.map(Func::Abs) * self.map(Func::Abs)
    }

    fn reciprocal(self) -> Self {
        let inverse = |x: f64| {
            around(
                1.0 / x,
                x == 0.0 || x.is_infinite() || (1.0 / x).mul_add(x, -1.0) == 0.0,
            )
        };
        if self.lo >= 0.0 {
            Self::new(
                inverse(self.hi.abs()).lo.min(f64::MAX),
                inverse(self.lo.abs()).hi,
            )
        } else if self.hi <= 0.0 {
            -(-self).reciprocal()
        } else {
            Self::ALL
        }
    }

    fn monotone(self, func: Func) -> Self {
        let image = |x: f64| {
            let y = func.eval([x; 3]);
            let exact_one = y == 1.0 && (x == 0.0 || x == 1.0);
            let exact_zero = y == 0.0 && (x == 0.0 || x == 1.0);
            if exact_one || exact_zero {
                Self::point(y)
            } else if y.is_infinite() {
                around(y, false)
            } else {
                // `libm` is within a few units in the last place.
                let slack = (y.abs() * 8.0 * f64::EPSILON).max(f64::MIN_POSITIVE);
                Self::new(y - slack, y + slack)
            }
        };
        image(self.lo).hull(image(self.hi))
    }

    /// The image under a sine or cosine, which has a crest at `crest`.
    fn wave(self, func: Func, crest: f64) -> Self {
        if self.magnitude() > 1e6 {
            return Self::symmetric(1.0);
        }
        let reaches =
            |phase: f64| ((self.lo - phase) / TAU - 1e-9).ceil() <= (self.hi - phase) / TAU + 1e-9;
        let ends = self.monotone(func).clamp(Self::symmetric(1.0));
        Self::new(
            if reaches(crest + PI) { -1.0 } else { ends.lo },
            if reaches(crest) { 1.0 } else { ends.hi },
        )
    }
}

/// Holds the real number that rounded to `x`.
fn around(x: f64, exact: bool) -> Interval {
    match x {
        _ if x.is_nan() => Interval::ALL,
        _ if exact => Interval::point(x),
        // A result that underflowed keeps its sign.
        0.0 if x.is_sign_positive() => Interval::new(0.0, x.next_up()),
        0.0 => Interval::new(x.next_down(), 0.0),
        _ => Interval::new(x.next_down(), x.next_up()),
    }
}

/// Holds `rounded + error`, where only the sign of `error` is known.
fn towards(rounded: f64, error: f64) -> Interval {
    let both = around(rounded, error == 0.0);
    Interval::new(
        if error > 0.0 { rounded } else { both.lo },
        if error < 0.0 { rounded } else { both.hi },
    )
}

fn sum(a: f64, b: f64) -> Interval {
    let total = a + b;
    let from_b = total - a;
    let error = (a - (total - from_b)) + (b - from_b);
    if total.is_finite() {
        towards(total, error)
    } else {
        around(total, false)
    }
}

fn product(a: f64, b: f64) -> Interval {
    let rounded = a * b;
    if a == 0.0 || b == 0.0 {
        Interval::point(0.0)
    } else if rounded.is_finite() && rounded.abs() > 1e-290 {
        towards(rounded, a.mul_add(b, -rounded))
    } else {
        around(rounded, false)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl std::ops::$name for Interval {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::apply(Func::$name, [self, other, other])
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl std::ops::Neg for Interval {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Func::Neg)
    }
}
