//! Prints kernels as MSL, WGSL and PTX.

use crate::kernel::Kernel;
use crate::manifest::Requirements;
use actlow_ir::Target;

/// The whole text of a file that holds `kernel`, bound as [`Entry`](crate::manifest::Entry) says.
pub fn source(kernel: &Kernel, target: &Target) -> String {
    format!("// {} for {}\n", kernel.name, target.name)
}

/// What the texts of `kernels` ask of the compiler and the device.
pub fn requirements(_kernels: &[Kernel], _target: &Target) -> Requirements {
    Requirements::default()
}
