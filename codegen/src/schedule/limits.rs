//! What a kernel may ask of the devices that run its language.

use crate::Options;
use crate::kernel::LANES;
use actlow_ir::target::Language;
use actlow_ir::{Error, Target};

/// The bytes in the widest load or store.
pub(crate) const VECTOR_BYTES: u32 = 16;

/// WebGPU's default of 16 KiB, which the other targets exceed.
pub(super) const SHARED_WORDS: u32 = 4096;

/// WebGPU's default limits. Every schedule can do with this many buffers.
const FEWEST_BUFFERS: u32 = 8;
const BIND_GROUPS: u32 = 4;
const BINDINGS_IN_GROUP: u32 = 1000;

/// Metal has 31 indices, and the parameters take one.
const MOST_BUFFERS: u32 = 30;

/// The registers for addresses, conditions, values of the row and temporaries.
pub(super) const OVERHEAD: u32 = 28;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// The tensors that one kernel may bind.
    pub buffers: usize,
    /// Where the first of them is bound, in a language that has such numbers.
    pub bind_group: u32,
    pub first_binding: u32,
    /// The threads in a group.
    pub threads: u32,
    /// The groups along the first axis of the grid.
    pub groups: u64,
    /// The registers of a thread, and of all the threads in a group.
    registers: [u32; 2],
    /// The words of memory that a group may share.
    pub shared_words: u32,
    /// The neighbouring threads that can shuffle among themselves; 1 where there are no shuffles.
    pub lanes: u32,
    pub clusters: bool,
    /// Whether a kernel must access each buffer at one width, of at least a word.
    pub typed_buffers: bool,
}

impl Limits {
    /// The limits of `target`, on the devices and within the bindings that `options` name.
    pub fn of(target: &Target, options: &Options) -> Result<Self, Error> {
        let mut limits = Self::with_subgroups(target, options.subgroups)?;
        let at_most = |what: &str, given: u32, most: u32| {
            if given <= most {
                return Ok(given);
            }
            let name = &target.name;
            Err(Error::new(format!(
                "the {what} on {name} is at most {most}, not {given}"
            )))
        };
        let numbers = match target.language {
            Language::Ptx { .. } => return Ok(limits),
            Language::Msl { .. } => MOST_BUFFERS,
            _ => {
                limits.bind_group = at_most("bind group", options.bind_group, BIND_GROUPS - 1)?;
                // The parameters take one.
                BINDINGS_IN_GROUP - 1
            }
        };
        limits.first_binding = at_most(
            "first binding",
            options.first_binding,
            numbers - FEWEST_BUFFERS,
        )?;
        limits.buffers = limits
            .buffers
            .min((numbers - limits.first_binding) as usize);
        Ok(limits)
    }

    fn with_subgroups(target: &Target, subgroups: Option<u32>) -> Result<Self, Error> {
        let is_possible = |size: &u32| size.is_power_of_two() && (4..=128).contains(size);
        if let Some(size) = subgroups.filter(|size| !is_possible(size)) {
            return Err(Error::new(format!(
                "a subgroup's size is a power of two from 4 to 128, not {size}"
            )));
        }
        let webgpu = Self {
            buffers: FEWEST_BUFFERS as usize,
            bind_group: 0,
            first_binding: 0,
            threads: 256,
            groups: 65_535,
            // Neither WebGPU nor Metal states a figure, so this is a guess on the low side.
            registers: [128, 3 << 14],
            shared_words: SHARED_WORDS,
            lanes: subgroups.unwrap_or(1).min(LANES),
            clusters: false,
            typed_buffers: true,
        };
        let native = Self {
            buffers: MOST_BUFFERS as usize,
            lanes: subgroups.unwrap_or(LANES).min(LANES),
            typed_buffers: false,
            ..webgpu
        };
        Ok(match target.language {
            Language::Ptx { arch } => Self {
                threads: 1024,
                groups: i32::MAX as u64,
                registers: [255, 1 << 16],
                // More would have to be asked for at launch.
                shared_words: 3 * SHARED_WORDS,
                lanes: LANES,
                clusters: arch >= 90,
                ..native
            },
            // Metal allows 1024 only to kernels that need few registers.
            Language::Msl { .. } => Self {
                threads: 512,
                shared_words: 2 * SHARED_WORDS,
                ..native
            },
            _ => webgpu,
        })
    }

    /// The threads in the largest group that leaves each of them plenty of registers.
    pub fn roomy_threads(&self) -> u32 {
        self.threads.min(512)
    }

    /// The words of data that each of a group's `threads` can keep in registers.
    pub fn room(&self, threads: u32) -> u32 {
        let [each, all] = self.registers;
        each.min(all / threads).saturating_sub(OVERHEAD)
    }
}
