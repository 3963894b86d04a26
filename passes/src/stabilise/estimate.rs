//! A first-order model of f32 arithmetic, for telling a stable form from an unstable one.

use actlow_ir::{Ball, DType, Func};

/// Results below 2^-100 may flush to zero.
pub const NEGLIGIBLE: f64 = 1.0 / (1_u128 << 100) as f64;

const FAULT: Ball = Ball {
    value: f64::NAN,
    error: f64::INFINITY,
};

/// Whether a value is finite and good to well past f32's precision.
pub fn is_known(ball: Ball) -> bool {
    ball.value.is_finite() && ball.error <= (1e-8 * ball.value.abs()).max(1e-290)
}

/// Whether `func` only picks, tests or flips bits.
pub fn is_exact(func: Func) -> bool {
    use Func::*;
    func.is_predicate()
        || matches!(
            func,
            Neg | Abs | Sign | Floor | Max | Min | Select | Binade | Keep | Fence
        )
}

/// A constant under the model of rounding `round`. One that f32 holds is exact.
pub fn constant(value: f64, round: impl Fn(Option<Func>, [Ball; 3], Ball) -> Ball) -> Ball {
    let exact = Ball::exact(value);
    if f64::from(value as f32) == value {
        exact
    } else {
        round(None, [exact; 3], exact)
    }
}

/// Adds the error that `f64` has made in the `exact` result of `func`, or in a constant.
pub fn round_to_f64(func: Option<Func>, args: [Ball; 3], exact: Ball) -> Ball {
    // A comparison or a saturating function would turn such an operand into a certain result.
    let is_lost = |arg: &Ball| arg.value.is_nan() || (arg.value.is_infinite() && arg.error != 0.0);
    if func.is_some_and(|func| func != Func::Select && args[..func.arity()].iter().any(is_lost)) {
        return Ball {
            error: f64::INFINITY,
            ..exact
        };
    }
    let underflow = match func {
        Some(func) if is_exact(func) => return exact,
        None | Some(Func::Add | Func::Sub) => 0.0,
        Some(_) => 1e-300,
    };
    Ball {
        error: exact.error + exact.value.abs() * f64::EPSILON + underflow,
        ..exact
    }
}

/// Adds the error that f32 would to the `exact` result of `func`, or of rounding a constant.
///
/// Constants and exponentials also get f32's range. Sums and products do not, since rescaling repairs those
/// afterwards whichever form is chosen.
pub fn round_to_f32(func: Option<Func>, args: [Ball; 3], exact: Ball) -> Ball {
    use Func::*;
    let is_power_of_two =
        |ball: Ball| ball.error == 0.0 && ball.value.abs() == Binade.eval([ball.value; 3]);
    let units = match func {
        Some(func) if is_exact(func) => 0.0,
        Some(Mul) if is_power_of_two(args[0]) => 0.0,
        Some(Mul | Div) if is_power_of_two(args[1]) => 0.0,
        Some(Add | Sub) if args[0].value == 0.0 || args[1].value == 0.0 => 0.0,
        Some(Exp | Exp2) if args[0] == Ball::exact(0.0) => 0.0,
        None | Some(Add | Sub | Mul | Fma) => 0.5,
        Some(_) => 1.5,
    };
    let magnitude = exact.value.abs();
    match func {
        None | Some(Exp | Exp2 | Expm1 | Sinh | Cosh | Pow) if magnitude > DType::F32.largest() => {
            FAULT
        }
        None | Some(Exp | Exp2 | Erfc | Pow) if magnitude < DType::F32.min_normal() => {
            flushed(exact)
        }
        _ if units == 0.0 => exact,
        _ => Ball {
            error: exact.error + units * DType::F32.epsilon() * magnitude,
            ..exact
        },
    }
}

/// The same, but a quotient has f32's range too, in case no repair can keep it there.
pub fn round_warily(func: Option<Func>, args: [Ball; 3], exact: Ball) -> Ball {
    match (func, exact.value.abs()) {
        (Some(Func::Div), size) if size > DType::F32.largest() => FAULT,
        (Some(Func::Div), size) if size < DType::F32.min_normal() => flushed(exact),
        _ => round_to_f32(func, args, exact),
    }
}

fn flushed(exact: Ball) -> Ball {
    Ball {
        value: 0.0,
        error: exact.error + exact.value.abs(),
    }
}
