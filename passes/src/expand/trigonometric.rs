//! Sine and cosine, for operands of any size.
//!
//! Every product in the reductions is of two short numbers and so exact, with or without a fused
//! multiply-add and however the target rounds.

use super::coefficients::{CHUNK_BITS, COS, QUARTER_TURN, SIN, TURNS_PER_RADIAN};
use super::expander::{Expander, Ranged, two_to};
use actlow_ir::target::Accuracy;
use actlow_ir::{Func, Interval, Value};
use std::f64::consts::{FRAC_2_PI, TAU};

/// Up to here, the number of quarter turns is short.
const MODERATE: f64 = 4096.0;

/// The reach of the polynomials: an eighth of a turn and a little.
const OCTANT: f64 = 0.79;

/// The power of two by which [`TURNS_PER_RADIAN`] is scaled, so that its last parts are normal.
const TURNS_SCALE: i32 = 64;

impl Expander<'_> {
    /// `Sin` or `Cos`.
    pub(super) fn wave(self, func: Func, x: Ranged<'_>) -> Value<'_> {
        let builtin = self.target.builtin(func);
        let wave = match func {
            _ if builtin
                .is_some_and(|builtin| matches!(builtin.accuracy, Accuracy::Ulp { .. })) =>
            {
                x.value.map(func)
            }
            Func::Sin => x.odd(|x| self.sine(x, 0.0)),
            _ => self.sine(x.abs(), 1.0),
        };
        wave.clamp(-1.0, 1.0)
    }

    /// The sine of `magnitude` and `lead` quarter turns.
    fn sine(self, magnitude: Ranged<'_>, lead: f64) -> Value<'_> {
        let moderate = Interval::symmetric(MODERATE);
        let x = self.regimes(
            magnitude,
            moderate,
            |x| x,
            |x| self.within_one_turn(x.at_least(MODERATE)),
        );
        let quarters = x.fma(FRAC_2_PI, 0.5).floor();
        let subtract = |rest, &part: &f32| self.sealed(quarters.fma(-f64::from(part), rest));
        let rest = QUARTER_TURN.iter().fold(x, subtract).clamp(-OCTANT, OCTANT);

        let square = self.sealed(rest * rest);
        let cosine = square.fma(self.sealed(self.fitted(&COS, square)), 1.0);
        let quarters = if lead == 0.0 {
            quarters
        } else {
            self.sealed(quarters + lead)
        };
        let in_later_half = |period: f64| self.fraction(quarters * period.recip()).ge(0.5);
        let wave = in_later_half(2.0).select(cosine, self.odd_series(&SIN, rest));
        in_later_half(4.0).select(-wave, wave)
    }

    /// Drops the whole turns from each product of a half of `x` and a part of 1/2π.
    fn within_one_turn(self, x: Ranged<'_>) -> Value<'_> {
        let unit = self.sealed(x.value.map(Func::Binade) * two_to(-CHUNK_BITS));
        let units = (x.value / unit)
            .floor()
            .minimum(two_to(CHUNK_BITS + 1) - 1.0);
        let high = self.sealed(units * unit);
        let halves = [self.sealed(x.value - high), high]
            .map(|half| self.sealed(half * two_to(-TURNS_SCALE)));

        let largest = x.range.hi.min(f32::MAX.into()) * two_to(-TURNS_SCALE);
        let parts = TURNS_PER_RADIAN.iter().map(|&part| f64::from(part));
        let mattering = parts.filter(|part| largest * part > two_to(-27));
        let fractions = mattering
            .rev()
            .flat_map(|part| halves.map(|half| self.fraction(half * part)));
        let turns = fractions
            .reduce(|sum, fraction| sum + fraction)
            .unwrap_or(x.value);
        self.fraction(turns).clamp(0.0, 1.0) * TAU
    }

    fn fraction(self, x: Value<'_>) -> Value<'_> {
        let x = self.sealed(x);
        self.sealed(x - x.floor())
    }
}
