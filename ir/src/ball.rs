//! Numbers that carry a running bound on their error.

use crate::Func;

/// An `f64` and how far the real number that it stands for may be from it, to first order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ball {
    /// The computed value.
    pub value: f64,
    /// The bound on its absolute error. It is infinite where nothing is known.
    pub error: f64,
}

impl Ball {
    /// A value with no error.
    pub const fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }

    /// The error as a share of the value.
    pub fn relative_error(self) -> f64 {
        if self.error == 0.0 {
            0.0
        } else {
            self.error / self.value.abs()
        }
    }

    /// Applies `func` and carries the operands' errors through it, but adds none for rounding.
    #[inline]
    pub fn propagate(func: Func, args: [Self; 3]) -> Self {
        let values = args.map(|arg| arg.value);
        let value = func.eval(values);
        let [a, b, _] = args;
        if args[..func.arity()].iter().all(|arg| arg.error == 0.0) {
            return Self::exact(value);
        }
        let at = |x: f64| func.eval([x, b.value, 0.0]);
        let error = match func {
            Func::Lt | Func::Le | Func::Eq | Func::Ne => {
                f64::from((a.value - b.value).abs() <= a.error + b.error)
            }
            Func::And | Func::Or | Func::Not => 1.0,
            Func::IsInf => 0.0,
            Func::Select if a.error > 0.0 => {
                (b.value - args[2].value).abs() + b.error.max(args[2].error)
            }
            Func::Max | Func::Min if (a.value - b.value).abs() <= a.error + b.error => {
                a.error.max(b.error)
            }
            Func::Abs => a.error,
            Func::Sign | Func::Floor | Func::Binade => {
                (at(a.value + a.error) - at(a.value - a.error)).abs()
            }
            Func::Sqrt if a.error >= a.value.abs() => a.error.sqrt() * 2.0,
            Func::Div if b.error >= b.value.abs() => f64::INFINITY,
            Func::Recip | Func::Rsqrt | Func::Log | Func::Log2 if a.error >= a.value.abs() => {
                f64::INFINITY
            }
            // A slope says nothing across a wide ball, so these are measured at its ends.
            Func::Exp | Func::Exp2 | Func::Expm1 | Func::Tanh | Func::Erf | Func::Erfc
                if a.error > 0.01 =>
            {
                (at(a.value + a.error) - value)
                    .abs()
                    .max((at(a.value - a.error) - value).abs())
            }
            _ => {
                let cross = if matches!(func, Func::Mul | Func::Fma) && a.error.min(b.error) > 0.0 {
                    a.error * b.error
                } else {
                    0.0
                };
                let carried = func.slopes(values, value).into_iter().zip(args);
                carried
                    .filter(|(slope, arg)| *slope != 0.0 && arg.error != 0.0)
                    .fold(cross, |total, (slope, arg)| total + slope.abs() * arg.error)
            }
        };
        Self {
            value,
            error: if error.is_nan() { f64::INFINITY } else { error },
        }
    }
}
