//! The error of each result of a batch, in loops that vectorise.

use actlow_ir::reference::{allowed_ulp, ulp_error};
use actlow_ir::{DType, Tensor};

pub(super) struct Errors {
    /// In units in the last place: infinite for a wrong NaN or infinity, and NaN where the result
    /// has no finite meaning.
    pub(super) each: Vec<f64>,
    /// The largest that is finite.
    pub(super) largest: f64,
    /// How many are NaN.
    pub(super) skipped: usize,
    /// How many are infinite.
    pub(super) nonfinite: usize,
}

impl Errors {
    pub(super) fn of(got: &Tensor, exact: &[f64], flushes: bool) -> Self {
        let mut each = got.to_vec();
        match got.dtype() {
            // Naming the type gives it a loop of its own. Its subnormals are negligible anyway.
            DType::F32 => measure(DType::F32, &mut each, exact, false),
            dtype => measure(dtype, &mut each, exact, flushes),
        }
        Self::new(each)
    }

    /// The lesser of each error and the one against another meaning that the target may take.
    pub(super) fn or_excused_by(mut self, other: &Self) -> Self {
        for (error, &other) in self.each.iter_mut().zip(&other.each) {
            if other < *error || other.is_nan() && *error > allowed_ulp(1.0, 1) {
                *error = other;
            }
        }
        Self::new(self.each)
    }

    /// The largest error, finite or not, if any result was compared.
    pub(super) fn worst(&self) -> Option<f64> {
        let worst = match self.nonfinite {
            0 => self.largest,
            _ => f64::INFINITY,
        };
        (self.skipped < self.each.len()).then_some(worst)
    }

    fn new(each: Vec<f64>) -> Self {
        let top = largest_bits(&each, |_| true);
        let (largest, skipped, nonfinite) = match top.is_finite() {
            true => (top, 0, 0),
            false => (
                largest_bits(&each, f64::is_finite),
                each.iter().filter(|error| error.is_nan()).count(),
                each.iter().filter(|error| error.is_infinite()).count(),
            ),
        };
        Self {
            each,
            largest,
            skipped,
            nonfinite,
        }
    }
}

/// Replaces each value by its error.
#[inline(always)]
fn measure(dtype: DType, values: &mut [f64], exact: &[f64], flushes: bool) {
    for (value, &exact) in values.iter_mut().zip(exact) {
        let meaningful = exact.is_finite() & dtype.round(exact).is_finite();
        let error = ulp_error(dtype, *value, exact, flushes);
        *value = if meaningful { error } else { f64::NAN };
    }
}

/// Errors are never negative, so their bits have their order, and integers compare in parallel.
fn largest_bits(errors: &[f64], counts: impl Fn(f64) -> bool) -> f64 {
    let bits = |&error: &f64| match counts(error) {
        true => error.to_bits().cast_signed(),
        false => 0,
    };
    f64::from_bits(errors.iter().map(bits).fold(0, i64::max).cast_unsigned())
}
