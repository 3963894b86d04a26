//! The schedules, kernel IR, manifest and MSL, WGSL and PTX writers of actlow.

pub mod kernel;
pub mod manifest;
pub mod write;

pub use kernel::Kernel;
pub use manifest::Manifest;

use actlow_ir::{Error, Program};

/// Choices that the graph does not make.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// What the names of kernels and files start with; `kernel` if empty.
    pub name: String,
    /// The name of each output that overwrites an input, and of that input.
    pub in_place: Vec<(String, String)>,
}

/// The kernels of one program. The three lists of kernels are in the same order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Module {
    /// Each kernel as the simulator runs it.
    pub kernels: Vec<Kernel>,
    /// Each kernel's text.
    pub sources: Vec<String>,
    /// How to launch them.
    pub manifest: Manifest,
}

/// Fuses and schedules a program, and writes its kernels.
pub fn compile(_program: &Program, _options: &Options) -> Result<Module, Error> {
    Err(Error::new("there are no schedules yet"))
}
