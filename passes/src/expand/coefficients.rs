//! Written by `scripts/coefficients.py`. Each list starts with the constant term.

use super::expander::Fit;

/// expm1(x) = x + x²·P(x), for |x| <= 1. Relative error 2^-25.5 or 2^-17.1.
pub(super) const EXPM1: Fit = Fit {
    single: &[5e-01, 1.6666667e-01, 4.1666783e-02, 8.333283e-03, 1.388447e-03, 1.9847692e-04, 2.5412168e-05, 2.7570604e-06],
    half: &[4.9998963e-01, 1.66583e-01, 4.1703098e-02, 8.609543e-03, 1.3839059e-03],
};

/// log((1 + s) / (1 - s)) = 2s + s³·P(s²), for |s| <= 1/3. Relative error 2^-27.6 or 2^-16.8.
pub(super) const LOG: Fit = Fit {
    single: &[6.666641e-01, 4.0021697e-01, 2.7999157e-01, 2.8024384e-01],
    half: &[6.649109e-01, 4.4911203e-01],
};

/// tanh(x) = x + x³·P(x²), for |x| <= 1. Relative error 2^-26.7 or 2^-16.9.
pub(super) const TANH: Fit = Fit {
    single: &[-3.3333296e-01, 1.3332345e-01, -5.387981e-02, 2.1486672e-02, -7.946129e-03, 2.3013824e-03, -3.5845736e-04],
    half: &[-3.330773e-01, 1.3072181e-01, -4.5292646e-02, 9.248407e-03],
};

/// sinh(x) = x + x³·P(x²), for |x| <= 1. Relative error 2^-27.5 or 2^-17.1.
pub(super) const SINH: Fit = Fit {
    single: &[1.6666667e-01, 8.33335e-03, 1.983616e-04, 2.8169507e-06],
    half: &[1.6658214e-01, 8.610605e-03],
};

/// sin(x) = x + x³·P(x²), for |x| <= 0.79. Relative error 2^-27.2 or 2^-19.0.
pub(super) const SIN: Fit = Fit {
    single: &[-1.6666654e-01, 8.332133e-03, -1.9511454e-04],
    half: &[-1.6663313e-01, 8.161288e-03],
};

/// cos(x) = 1 + x²·P(x²), for |x| <= 0.79. Relative error 2^-28.7 or 2^-16.0.
pub(super) const COS: Fit = Fit {
    single: &[-5e-01, 4.166662e-02, -1.3886628e-03, 2.4378602e-05],
    half: &[-4.9975473e-01, 4.0444035e-02],
};

/// erf(x) = x + x·P(x²), for |x| <= 1. Relative error 2^-27.7 or 2^-15.1.
pub(super) const ERF: Fit = Fit {
    single: &[1.2837917e-01, -3.7612626e-01, 1.12835854e-01, -2.6853811e-02, 5.1883277e-03, -8.010194e-04, 7.8538644e-05],
    half: &[1.2834741e-01, -3.7513655e-01, 1.0783371e-01, -1.8367507e-02],
};

/// erf(x) = 1 - 2^P(x), for x from 1 to 4. Relative error 2^-26.1 or 2^-14.2.
pub(super) const ERF_TAIL: Fit = Fit {
    single: &[-1.8593154e-03, -1.6205565e+00, -9.2961884e-01, -1.411347e-01, 2.7969113e-02, -3.4032832e-03, 1.8668776e-04],
    half: &[-1.5726668e-01, -1.2311454e+00, -1.2804147e+00],
};

/// erfc(x) = e^(-x²) / (√π·x + 1 + q·P(q)) with q = x / (x + 2), for x from 0 to 10.6. Relative error 2^-26.0.
pub(super) const ERFC_DIVISOR: &[f32] = &[-1.2881514e+00, -1.9507414e-01, 3.529963e-01, 3.697103e-01, -4.5081437e-02, 7.719622e-02, -4.942359e-01, -2.6838034e-01, 8.5121584e-01, -3.6064887e-01];

/// erfc(x) = 2^(x·P(x)), for x from 0 to 10.6. Relative error 2^-15.3.
pub(super) const ERFC_EXPONENT: &[f32] = &[-1.6279582e+00, -9.170609e-01, -1.5315907e-01, 3.4972247e-02, -5.8731176e-03, 6.878827e-04, -5.2605596e-05, 2.3448792e-06, -4.6009202e-08];

/// The width of the short parts below.
pub(super) const CHUNK_BITS: i32 = 11;

/// π/2 as three short parts and the rest.
pub(super) const QUARTER_TURN: &[f32] = &[1.5703125e+00, 4.8351288e-04, 3.138557e-07, 6.0771006e-11];

/// 2^64 / 2π in short parts.
pub(super) const TURNS_PER_RADIAN: &[f32] = &[2.9340952e+18, 1.794403e+15, 9.427453e+11, 3.282043e+08, 6.6816e+04, 7.44375e+01, 5.871582e-02, 2.7999282e-05, 1.2216333e-08, 4.8210325e-12, 7.684825e-16, 8.783732e-19, 6.026011e-22, 1.2076514e-25];
