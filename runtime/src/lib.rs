//! The simulator and the wgpu and CUDA hosts of actlow.
