//! Arithmetic on truncated power series in a small positive `h`.

use actlow_ir::Func;
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2};

/// The coefficients of `1, h, h², ...`, as far as they are known.
#[derive(Clone, Debug, PartialEq)]
pub struct Series(pub Vec<f64>);

const TERMS: usize = 28;

/// A sum this much smaller than its parts is taken to be rounding, and so zero.
const CANCELLED: f64 = 1e-12;

fn total(parts: impl Iterator<Item = f64>) -> f64 {
    let (sum, size) = parts.fold((0.0, 0.0), |(sum, size), part: f64| {
        (sum + part, size + part.abs())
    });
    if sum.abs() < CANCELLED * size {
        0.0
    } else {
        sum
    }
}

/// `series / h^pole`, since a function may pass through a pole on its way to a removable point.
#[derive(Clone, Debug)]
pub struct Laurent {
    series: Series,
    pole: usize,
}

impl Laurent {
    /// `value + slope * h`
    pub fn line(value: f64, slope: f64) -> Self {
        Self {
            series: Series::line(value, slope),
            pole: 0,
        }
    }

    /// The power series, if no pole is left.
    pub fn regular(&self) -> Option<Series> {
        let (singular, regular) = self.series.0.split_at_checked(self.pole)?;
        singular
            .iter()
            .all(|&coefficient| coefficient == 0.0)
            .then(|| Series(regular.to_vec()))
    }

    fn over_pole(&self, pole: usize) -> Series {
        Series(
            std::iter::repeat_n(0.0, pole - self.pole)
                .chain(self.series.0.iter().copied())
                .take(TERMS)
                .collect(),
        )
    }

    /// `None` where the function has no such series, as at a branch point.
    pub fn apply(func: Func, [a, b, c]: [&Self; 3]) -> Option<Self> {
        let (series, pole) = match func {
            Func::Add | Func::Sub | Func::Neg => {
                let pole = [a, b][..func.arity()]
                    .iter()
                    .map(|operand| operand.pole)
                    .max()?;
                let [a, b] = [a, b].map(|operand| operand.over_pole(pole.max(operand.pole)));
                (Series::apply(func, [&a, &b, &b])?, pole)
            }
            Func::Mul => (a.series.times(&b.series), a.pole + b.pole),
            Func::Div => {
                let order = b.series.order()?;
                let quotient = a.series.over(&Series(b.series.0[order..].to_vec()))?;
                (
                    Self {
                        series: quotient,
                        pole: 0,
                    }
                    .over_pole(b.pole),
                    a.pole + order,
                )
            }
            Func::Recip => return Self::apply(Func::Div, [&Self::line(1.0, 0.0), a, a]),
            Func::Select => return Some(if a.series.order().is_some() { b } else { c }.clone()),
            _ => (
                Series::apply(func, [&a.regular()?, &b.regular()?, &c.regular()?])?,
                0,
            ),
        };
        (pole < TERMS / 2).then_some(Self { series, pole })
    }
}

impl Series {
    fn line(value: f64, slope: f64) -> Self {
        Self(
            [value, slope]
                .into_iter()
                .chain(std::iter::repeat(0.0))
                .take(TERMS)
                .collect(),
        )
    }

    /// The power of the first term that is not zero.
    pub fn order(&self) -> Option<usize> {
        self.0.iter().position(|&coefficient| coefficient != 0.0)
    }

    fn apply(func: Func, [a, b, c]: [&Self; 3]) -> Option<Self> {
        let constant = |value: f64| Self::line(value, 0.0);
        let one = constant(1.0);
        let sign = |x: &Self| x.order().map_or(0.0, |order| x.0[order].signum());
        let difference = || sign(&a.plus(&b.scaled(-1.0)));
        let value = func.eval([*a.0.first()?, *b.0.first()?, 0.0]);
        let result = match func {
            Func::Add => a.plus(b),
            Func::Sub => a.plus(&b.scaled(-1.0)),
            Func::Neg => a.scaled(-1.0),
            Func::Fma => a.times(b).plus(c),
            Func::Abs => a.scaled(sign(a)),
            Func::Sign => constant(sign(a)),
            Func::Max | Func::Min => (if (difference() > 0.0) == (func == Func::Max) {
                a
            } else {
                b
            })
            .clone(),
            Func::Lt | Func::Le | Func::Eq | Func::Ne => {
                constant(func.eval([difference(), 0.0, 0.0]))
            }
            Func::And | Func::Or | Func::Not => constant(value),
            Func::Exp => a.exp(),
            Func::Exp2 => a.scaled(LN_2).exp(),
            Func::Expm1 => a.chain(value, &a.exp()),
            Func::Log => a.chain(value, &one.over(a)?),
            Func::Log2 => a.chain(value, &constant(1.0 / LN_2).over(a)?),
            Func::Log1p => a.chain(value, &one.over(&one.plus(a))?),
            Func::Sqrt => a.power(&constant(0.5))?,
            Func::Rsqrt => a.power(&constant(-0.5))?,
            Func::Pow => a.power(b)?,
            Func::Sin => a.waves(-1.0, [value, libm::cos(a.0[0])]).0,
            Func::Cos => a.waves(-1.0, [libm::sin(a.0[0]), value]).1,
            Func::Sinh | Func::Cosh | Func::Tanh => {
                match (func, a.waves(1.0, [libm::sinh(a.0[0]), libm::cosh(a.0[0])])) {
                    (Func::Sinh, (sinh, _)) => sinh,
                    (Func::Cosh, (_, cosh)) => cosh,
                    (_, (sinh, cosh)) => sinh.over(&cosh)?,
                }
            }
            Func::Asinh => a.chain(value, &one.plus(&a.times(a)).power(&constant(-0.5))?),
            Func::Atanh => a.chain(value, &one.over(&one.plus(&a.times(a).scaled(-1.0)))?),
            Func::Erf => a.chain(value, &a.times(a).scaled(-1.0).exp().scaled(FRAC_2_SQRT_PI)),
            Func::Erfc => a.chain(
                value,
                &a.times(a).scaled(-1.0).exp().scaled(-FRAC_2_SQRT_PI),
            ),
            _ => return None,
        };
        result
            .0
            .iter()
            .all(|coefficient| coefficient.is_finite())
            .then_some(result)
    }

    fn scaled(&self, factor: f64) -> Self {
        Self(
            self.0
                .iter()
                .map(|coefficient| coefficient * factor)
                .collect(),
        )
    }

    fn plus(&self, other: &Self) -> Self {
        Self(
            self.0
                .iter()
                .zip(&other.0)
                .map(|(&a, &b)| total([a, b].into_iter()))
                .collect(),
        )
    }

    fn times(&self, other: &Self) -> Self {
        let known = self.0.len().min(other.0.len());
        Self(
            (0..known)
                .map(|n| total((0..=n).map(|k| self.0[k] * other.0[n - k])))
                .collect(),
        )
    }

    fn over(&self, divisor: &Self) -> Option<Self> {
        let order = divisor
            .order()
            .filter(|&order| self.order().is_none_or(|own| own >= order))?;
        let (above, below) = (self.0.get(order..)?, &divisor.0[order..]);
        let mut quotient: Vec<f64> = Vec::new();
        for n in 0..above.len().min(below.len()) {
            quotient.push(
                total(
                    (0..n)
                        .map(|k| -quotient[k] * below[n - k])
                        .chain([above[n]]),
                ) / below[0],
            );
        }
        Some(Self(quotient))
    }

    /// The coefficient of `h^n` in `∫ slope · d(self)`.
    fn integrated(&self, slope: &[f64], n: usize) -> f64 {
        total((1..=n).map(|k| k as f64 * self.0[k] * slope[n - k])) / n as f64
    }

    /// The function of `self` that starts at `value` and has this `slope`.
    fn chain(&self, value: f64, slope: &Self) -> Self {
        let known = self.0.len().min(slope.0.len());
        Self(
            [value]
                .into_iter()
                .chain((1..known).map(|n| self.integrated(&slope.0, n)))
                .collect(),
        )
    }

    fn exp(&self) -> Self {
        let mut result = vec![libm::exp(self.0[0])];
        for n in 1..self.0.len() {
            result.push(self.integrated(&result, n));
        }
        Self(result)
    }

    fn power(&self, exponent: &Self) -> Option<Self> {
        let logarithm = self.chain(libm::log(self.0[0]), &Self::line(1.0, 0.0).over(self)?);
        Some(logarithm.times(exponent).exp())
    }

    /// The sine and cosine for a `sign` of −1, and their hyperbolic kin for 1.
    fn waves(&self, sign: f64, [sine, cosine]: [f64; 2]) -> (Self, Self) {
        let (mut sine, mut cosine) = (vec![sine], vec![cosine]);
        for n in 1..self.0.len() {
            sine.push(self.integrated(&cosine, n));
            cosine.push(sign * self.integrated(&sine, n));
        }
        (Self(sine), Self(cosine))
    }
}
