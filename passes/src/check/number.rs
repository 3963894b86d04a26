//! How reports write numbers, in text and in JSON.

use actlow_ir::DType;
use serde::Serialize;
use std::fmt;

/// Prints a number with no more digits than its type needs.
pub(super) struct Short(f64);

impl Short {
    pub fn of(dtype: DType, x: f64) -> Self {
        let rounded = dtype.round(x);
        let is_held = rounded.is_finite() && (rounded == x || x.abs() >= dtype.min_normal());
        let shown = if is_held { rounded } else { x };
        let mut decimals = (0..17).filter_map(|digits| format!("{shown:.digits$e}").parse().ok());
        let short = match is_held {
            true => decimals.find(|&decimal| dtype.round(decimal) == rounded),
            false => decimals.nth(3),
        };
        Self(short.unwrap_or(x) + 0.0)
    }
}

impl fmt::Display for Short {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.abs() {
            0.0 | 1e-4..1e7 => write!(f, "{}", self.0),
            _ => write!(f, "{:e}", self.0),
        }
    }
}

/// JSON has no infinities and no NaN, so those are written as strings.
pub fn number<S: serde::Serializer>(x: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if x.is_finite() {
        serializer.serialize_f64(*x)
    } else {
        serializer.collect_str(x)
    }
}

/// Writes each of several as [`number`] does.
pub fn numbers<S: serde::Serializer>(all: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Number(#[serde(serialize_with = "number")] f64);
    serializer.collect_seq(all.iter().copied().map(Number))
}
