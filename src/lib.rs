//! Lowers graphs to GPU kernels.

pub mod sweep;
