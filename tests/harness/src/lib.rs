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
use actlow_ir::{Program, Target, text};
use actlow_runtime::{Buffer, Device, Executable, Job, Launch};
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

/// Runs `groups` of one thread of a kernel that was written by hand, and returns its second buffer.
///
/// The kernel is called `caller`. It binds `input`, as many bytes of zeros, and one parameter that is 0.
pub fn run_by_hand(
    source: &str,
    target: &Target,
    input: &[u8],
    groups: u32,
) -> Result<Vec<u8>, Error> {
    // The text takes the place of a kernel that has the same bindings.
    let copy = text::parse("input x: i32[]\noutput y = x")?;
    let loaded = load(&Program::new(copy, target.clone())?, &Options::default())?;
    let mut module = loaded.module().clone();
    module.sources[0] = source.into();
    module.manifest.kernels[0].name = "caller".into();
    module.manifest.kernels[0].threads = 1;
    let buffer = |bytes| Buffer {
        bytes,
        is_result: true,
    };
    let mut job = Job {
        buffers: [input.to_vec(), vec![0; input.len()]].map(buffer).into(),
        launches: vec![Launch {
            kernel: 0,
            buffers: vec![0, 1],
            params: vec![0],
            groups: [groups, 1],
        }],
    };
    loaded.backend().execute(&module, &mut job)?;
    Ok(job.buffers.swap_remove(1).bytes)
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
