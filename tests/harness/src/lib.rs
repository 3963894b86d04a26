//! Validates and executes actlow's MSL, WGSL and PTX without a GPU, for its tests.
//!
//! | Language | Accepted by | Executed by |
//! |---|---|---|
//! | MSL | clang as C++, and `xcrun metal` where it exists | the same build, with fibres for threads |
//! | WGSL | naga, which also translates it to MSL | wgpu, on Mesa's lavapipe if on nothing better |
//! | PTX | NVIDIA's `ptxas`, with no spills | an interpreter of the text |

mod emulator;
mod guarded;
mod msl;
mod ptx;
mod tool;
mod wgsl;

pub use guarded::{Placement, run_guarded};

use actlow_codegen::{Options, compile};
use actlow_ir::target::Language;
use actlow_ir::{Program, Target};
use actlow_runtime::{Device, Executable};
use emulator::{Emulated, Emulator};
use std::sync::LazyLock;

/// Why a text was refused or a run went wrong.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

static WGPU: LazyLock<Result<Device, String>> = LazyLock::new(|| {
    Device::wgpu().map_err(|cause| format!("{cause}: run scripts/test, which installs one"))
});

/// Compiles `program`, so that each run executes the emitted text.
pub fn load(program: &Program, options: &Options) -> Result<Executable, Error> {
    let module = || compile(program, options);
    Ok(match program.target().language {
        Language::Msl { .. } => Executable::new(program, module()?, Emulator::<msl::Kernel>::new()),
        Language::Ptx { .. } => Executable::new(program, module()?, Emulator::<ptx::Kernel>::new()),
        _ => WGPU.clone()?.load_with(program, options)?,
    })
}

/// Checks one kernel's text with the compiler of its language.
pub fn validate(text: &str, target: &Target) -> Result<(), Error> {
    match target.language {
        Language::Msl { .. } => msl::validate(text),
        // NVIDIA makes no `ptxas` for macOS, so there the interpreter's parser has to do.
        Language::Ptx { .. } if cfg!(target_os = "macos") => ptx::Kernel::compile(text).map(drop),
        Language::Ptx { .. } => ptx::validate(text),
        _ => wgsl::validate(text),
    }
}
