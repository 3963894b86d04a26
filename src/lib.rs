//! Lowers graphs to GPU kernels.
