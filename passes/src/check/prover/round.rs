//! Rounding a set of real results to a type.

use super::effect::Effect;
use super::sets::{Reals, SIGNS, overlap};
use crate::check::Kind;
use actlow_ir::target::Rounding;
use actlow_ir::{DType, Interval};

/// What `real` may round to, and whether it may overflow.
pub fn round(dtype: DType, rounding: Rounding, real: Reals) -> Effect {
    if !dtype.is_float() {
        return to_whole(dtype, real);
    }
    let on_grid = |x: f64, to_whole: fn(f64) -> f64| match dtype.round(x) {
        nearest if nearest.is_infinite() => nearest,
        _ => dtype.round(to_whole(x / dtype.ulp(x)) * dtype.ulp(x)),
    };
    let ends = |side: Interval| match rounding {
        Rounding::Nearest => (dtype.round(side.lo), dtype.round(side.hi)),
        Rounding::NearestOrTowardZero => (on_grid(side.lo, f64::floor), dtype.round(side.hi)),
        Rounding::EitherWay => (on_grid(side.lo, f64::floor), on_grid(side.hi, f64::ceil)),
    };
    let mut effect = Effect::default();
    let mut finite = Reals {
        zero: real.zero,
        ..Reals::NONE
    };
    for (side, magnitudes) in real.sides.into_iter().enumerate() {
        let Some(magnitudes) = magnitudes else {
            continue;
        };
        let (lo, hi) = ends(magnitudes);
        finite.zero |= lo == 0.0;
        let representable = Interval::new(dtype.ulp(0.0), dtype.largest());
        finite.sides[side] = overlap(Interval::new(lo, hi), representable);
        if hi.is_infinite() {
            // Rounding toward zero leaves the largest finite value in place of an infinity.
            let least = match rounding {
                Rounding::Nearest => (0.99 * magnitudes.lo).max(0.99 * dtype.largest()),
                _ => dtype.largest(),
            };
            effect.add(Effect::spilled(
                SIGNS[side],
                least.min(f64::MAX),
                Some(Kind::Overflow),
            ));
        }
    }
    effect.add(finite);
    effect
}

fn to_whole(dtype: DType, real: Reals) -> Effect {
    let whole = real.resize(|side| Interval::new(side.lo.ceil(), side.hi.floor()));
    let fitting = whole.meet(Interval::new(dtype.lowest(), dtype.largest()).into());
    let mut effect = Effect::from(fitting);
    // The largest `i64` has no `f64` of its own, so that bound is itself too large.
    if fitting != whole || whole.reach()[1] >= DType::I64.largest() {
        effect.add(Effect::wrong(Some(Kind::Overflow)));
    }
    effect
}
