//! What a kernel may ask of the devices that run its language.

use actlow_ir::Target;
use actlow_ir::target::Language;

/// The bytes in the widest load or store.
pub(crate) const VECTOR_BYTES: u32 = 16;

/// WebGPU's default of 16 KiB, which the other targets exceed.
pub(super) const SHARED_WORDS: u32 = 4096;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// The tensors that one kernel may bind.
    pub buffers: usize,
    /// The threads in a group.
    pub threads: u32,
    /// The groups along the first axis of the grid.
    pub groups: u64,
    /// The registers of a thread, and of all the threads in a group.
    registers: [u32; 2],
    pub shuffles: bool,
    pub clusters: bool,
    /// Whether a kernel must access each buffer at one width, of at least a word.
    pub typed_buffers: bool,
}

impl Limits {
    pub fn of(target: &Target) -> Self {
        let webgpu = Self {
            buffers: 8,
            threads: 256,
            groups: 65_535,
            // Neither WebGPU nor Metal states a figure, so this is a guess on the low side.
            registers: [128, 3 << 14],
            shuffles: false,
            clusters: false,
            typed_buffers: true,
        };
        let native = Self {
            // Metal has 31 indices, and the parameters take one.
            buffers: 30,
            shuffles: true,
            typed_buffers: false,
            ..webgpu
        };
        match target.language {
            Language::Ptx { arch } => Self {
                threads: 1024,
                groups: i32::MAX as u64,
                registers: [255, 1 << 16],
                clusters: arch >= 90,
                ..native
            },
            // Metal allows 1024 only to kernels that need few registers.
            Language::Msl { .. } => Self {
                threads: 512,
                ..native
            },
            _ => webgpu,
        }
    }

    /// The threads in the largest group that leaves each of them plenty of registers.
    pub fn roomy_threads(&self) -> u32 {
        self.threads.min(512)
    }

    /// Whether each of a group's `threads` can keep `words` of data in registers.
    pub fn holds(&self, threads: u32, words: u32) -> bool {
        /// Addresses, conditions, values of the row and temporaries.
        const OVERHEAD: u32 = 32;
        let [each, all] = self.registers;
        threads <= self.threads && words + OVERHEAD <= each.min(all / threads)
    }
}
