//! The little that a device has to do.

use crate::Error;
use actlow_codegen::Module;
use actlow_ir::NodeId;
use actlow_ir::target::Fault;

/// Runs the kernels of one [`Module`], which every call is given, so it may keep what it compiles.
pub trait Backend: Send + Sync {
    /// The most bytes in one buffer.
    fn largest_buffer(&self) -> u64 {
        1 << 32
    }

    /// Runs the job's launches in order, and leaves what they wrote in its buffers.
    ///
    /// Returns the faults that it saw, in order. Only a simulator sees any.
    fn execute(&self, module: &Module, job: &mut Job) -> Result<Vec<KernelFault>, Error>;

    /// Measures all of the job's launches several times, in microseconds on the device's clock.
    fn time(&self, _module: &Module, _job: &Job) -> Result<Vec<f64>, Error> {
        Err(Error::NoDevice(
            "a simulated device has no clock; time kernels on `wgpu` or `cuda`".into(),
        ))
    }
}

/// All the memory and launches of one run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Job {
    /// The memory.
    pub buffers: Vec<Buffer>,
    /// The launches. Each must see all that earlier ones wrote.
    pub launches: Vec<Launch>,
}

/// A piece of device memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// Its contents, a whole number of words that may be none.
    pub bytes: Vec<u8>,
    /// Whether the contents are wanted after the run.
    pub is_result: bool,
}

/// One launch of one kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The position in the manifest's kernels, and so in the module's.
    pub kernel: usize,
    /// For each of the kernel's bindings, a position in [`Job::buffers`]. Two may be the same.
    pub buffers: Vec<usize>,
    /// The value of each parameter.
    pub params: Vec<u32>,
    /// The groups along x and y, neither 0.
    pub groups: [u32; 2],
}

/// The faults of one kind at one node of the compiled program.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelFault {
    /// The node.
    pub node: NodeId,
    /// What went wrong.
    pub fault: Fault,
    /// The operands, the first time.
    pub operands: Vec<f64>,
    /// The result, the first time.
    pub value: f64,
    /// How many times it happened.
    pub count: u64,
}
