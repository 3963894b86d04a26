//! The measure of error, and the bar that lowered kernels are held to.

use crate::DType;

/// Results below this magnitude may flush to zero.
const FLUSHABLE: f64 = 1.0 / (1_u128 << 100) as f64;

/// How far `got` is from the unrounded `exact`, in units in the last place of `dtype`.
///
/// A result below 2^-100 may be anything from 0 to 2^-100 at no cost, and an `f16` subnormal may
/// be 0 on a target that `flushes`. A wrong infinity or NaN is infinitely far.
#[inline]
pub fn ulp_error(dtype: DType, got: f64, exact: f64, flushes: bool) -> f64 {
    if !got.is_finite() || !exact.is_finite() {
        let right = got == dtype.round(exact) || (got.is_nan() && exact.is_nan());
        return if right { 0.0 } else { f64::INFINITY };
    }
    let flushed = flushes && got == 0.0 && dtype.is_float() && exact.abs() < dtype.min_normal();
    if flushed || (exact.abs() < FLUSHABLE && got.abs() <= FLUSHABLE) {
        return 0.0;
    }
    (got - exact).abs() / dtype.ulp(exact)
}

/// The bar for [`ulp_error`] at condition number `kappa`, after reductions over `terms` elements.
pub fn allowed_ulp(kappa: f64, terms: usize) -> f64 {
    8.0 * kappa.max(1.0) + libm::log2(terms.max(1) as f64)
}
