//! Runs actlow's kernels: on a simulator, through wgpu, or through the CUDA driver.
//!
//! A [`Device`] loads a program as an [`Executable`], which turns tensors into a [`Job`] by reading
//! the manifest and hands that to a [`Backend`]. The real backends are ordinary hosts, and use
//! nothing but the emitted text and the manifest. The simulator runs the kernel IR instead.
//!
//! This crate is not a stable interface: any release may change it. Use the `actlow` crate.

mod backend;
#[cfg(any(feature = "wgpu", feature = "cuda"))]
mod compiled;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod draw;
mod executable;
mod layout;
mod report;
mod sim;
mod timing;
#[cfg(feature = "wgpu")]
mod webgpu;

pub use backend::{Backend, Buffer, Job, KernelFault, Launch};
pub use device::Device;
pub use draw::{choose_sizes, draw_indices, draw_inputs};
pub use executable::{Executable, Run};
pub use layout::{Layout, Place};
pub use report::FaultReport;
pub use timing::Timing;

/// Why something could not be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program could not be compiled, or the tensors do not fit it. If the kernels met an index
    /// out of range, that is the error's [`index`](actlow_ir::Error::index).
    #[error(transparent)]
    Data(#[from] actlow_ir::Error),
    /// The device is missing, or cannot do what was asked.
    #[error("{0}")]
    NoDevice(String),
    /// A tensor is past the device's limits.
    #[error("{0}")]
    Limit(String),
    /// The device or its driver failed.
    #[error("{device} failed: {cause}")]
    Device {
        /// The kind of device.
        device: &'static str,
        /// What it reported.
        cause: String,
    },
    /// A kernel did what its language forbids, which is a bug in actlow.
    #[error("the kernel `{kernel}` is wrong: {cause}")]
    Kernel {
        /// Its entry point.
        kernel: String,
        /// What it did.
        cause: String,
    },
}

impl Error {
    fn data(message: impl Into<String>) -> Self {
        actlow_ir::Error::new(message).into()
    }
}
