//! Error against input, at the resolution of a plot.

use super::errors::Errors;

/// A bin is a sixteenth of a binade.
const DROPPED_BITS: u32 = f32::MANTISSA_DIGITS - 1 - 4;

/// The largest error in each bin of the plotted value: infinite after a NaN or an infinity, and
/// negative where nothing was measured.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Curve(Vec<f64>);

/// The bins of a batch's plotted values.
pub(super) enum Places {
    /// Neighbouring floats share one.
    Together(u32),
    Apart(Vec<u32>),
}

impl Places {
    pub(super) fn of(plotted: &[f64]) -> Self {
        let bin = |&x: &f64| (x as f32).to_bits() >> DROPPED_BITS;
        let first = plotted.first().map_or(0, bin);
        match plotted.iter().fold(0, |spread, x| spread | bin(x) ^ first) {
            0 => Self::Together(first),
            _ => Self::Apart(plotted.iter().map(bin).collect()),
        }
    }
}

impl Curve {
    pub(super) fn add(&mut self, places: &Places, errors: &Errors) {
        let mut raise = |bin: u32, ulp: f64| {
            let kept = &mut self.0[bin as usize];
            // This passes over an error of NaN.
            *kept = kept.max(ulp);
        };
        match places {
            Places::Together(bin) => raise(*bin, errors.worst().unwrap_or(f64::NAN)),
            Places::Apart(bins) => {
                (bins.iter().zip(&errors.each)).for_each(|(&bin, &ulp)| raise(bin, ulp));
            }
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            *ours = ours.max(theirs);
        }
    }

    /// The end nearer zero of each bin that was measured, and its error.
    pub(super) fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        let start = |bin: u32| f64::from(f32::from_bits(bin << DROPPED_BITS));
        let points = (0..).zip(&self.0).map(move |(bin, &ulp)| (start(bin), ulp));
        points.filter(|&(x, ulp)| x.is_finite() && ulp >= 0.0)
    }
}

impl Default for Curve {
    fn default() -> Self {
        Self(vec![-1.0; 1 << (u32::BITS - DROPPED_BITS)])
    }
}
