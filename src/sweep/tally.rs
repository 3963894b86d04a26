//! What a sweep has found so far.

use super::curve::Curve;
use actlow_passes::check::number;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

/// How close one executable came to the reference.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// The results that were compared.
    pub compared: u64,
    /// Those that were not, since the real result is undefined or too large for its type, or the
    /// reference could not settle it.
    pub skipped: u64,
    /// The results that were NaN or infinite, and should not be.
    pub nonfinite: u64,
    /// The first of those.
    pub first_nonfinite: Option<Example>,
    /// The finite result with the largest error, which is its `size`, in units in the last place.
    pub worst: Option<Example>,
    /// The finite result whose error is the largest multiple of the accuracy bar, which is its
    /// `size`. The bar is 8·max(1, κ) units, and log2(n) more after a reduction over n.
    pub worst_for_bar: Option<Example>,
    #[serde(skip)]
    pub(super) curve: Curve,
}

/// One result.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Example {
    /// How wrong it is.
    #[serde(serialize_with = "number")]
    pub size: f64,
    /// The matching element of each input that has the output's shape.
    #[serde(serialize_with = "numbers")]
    pub at: BTreeMap<String, f64>,
    /// The output's name.
    pub output: String,
    /// What the device gave.
    #[serde(serialize_with = "number")]
    pub got: f64,
    /// The real value.
    pub exact: f64,
    /// The batch, the output and the element. The earliest of equals is kept, in any order of work.
    #[serde(skip)]
    pub(super) order: (u64, usize, usize),
}

fn numbers<S: Serializer>(named: &BTreeMap<String, f64>, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Number(#[serde(serialize_with = "number")] f64);
    serializer.collect_map(named.iter().map(|(name, &value)| (name, Number(value))))
}

impl Accuracy {
    /// The largest error of a finite result, in units in the last place.
    pub fn max_ulp(&self) -> f64 {
        self.worst.as_ref().map_or(0.0, |example| example.size)
    }

    /// The largest error of a finite result, as a multiple of the accuracy bar.
    pub fn bar_ratio(&self) -> f64 {
        self.worst_for_bar
            .as_ref()
            .map_or(0.0, |example| example.size)
    }

    /// Whether every result was finite and within the accuracy bar.
    pub fn meets_bar(&self) -> bool {
        self.nonfinite == 0 && self.bar_ratio() <= 1.0
    }

    /// Adds up the counts, and keeps the worse of each example.
    pub fn merge(mut self, other: Self) -> Self {
        self.compared += other.compared;
        self.skipped += other.skipped;
        self.nonfinite += other.nonfinite;
        keep_worse(&mut self.first_nonfinite, other.first_nonfinite);
        keep_worse(&mut self.worst, other.worst);
        keep_worse(&mut self.worst_for_bar, other.worst_for_bar);
        self.curve.merge(other.curve);
        self
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.max_ulp() {
            ulp if ulp < 1e4 => write!(f, "at most {ulp:.2} ULP")?,
            ulp => write!(f, "at most {ulp:.1e} ULP")?,
        }
        match self.nonfinite {
            0 => Ok(()),
            count => write!(f, ", and {count} NaN or inf"),
        }
    }
}

pub(super) fn keep_worse(kept: &mut Option<Example>, other: Option<Example>) {
    let worse = |a: &Example, b: &Example| a.size.total_cmp(&b.size).then(b.order.cmp(&a.order));
    *kept = kept.take().into_iter().chain(other).max_by(worse);
}

/// The worst ratio to the bar that any thread has seen. Only errors that could beat it are worth
/// the cost of a condition number.
#[derive(Default)]
pub(super) struct Record(AtomicU64);

impl Record {
    pub(super) fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Ordering::Relaxed))
    }

    pub(super) fn raise(&self, ratio: f64) {
        // Floats that are not negative have the order of their bits.
        self.0.fetch_max(ratio.to_bits(), Ordering::Relaxed);
    }
}
