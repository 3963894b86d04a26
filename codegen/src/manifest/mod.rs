//! All that a host needs, beside the text, to launch the kernels.
//!
//! A host runs the [steps](Manifest::steps) in order. For each it takes the first variant whose
//! condition holds, and launches that variant's kernels in order. [`Manifest::plan`] does the
//! arithmetic for a host written in Rust.

mod describe;
mod json;
mod plan;
mod size;
mod status;

pub use plan::{Dispatch, Plan, View, Views};
pub use size::Size;
pub use status::{IndexCheck, Status};

use actlow_ir::DType;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The contents of `manifest.json`. [`Manifest::from_json`] reads one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Manifest {
    /// The version of this format: [`Manifest::VERSION`].
    pub version: u32,
    /// The target whose float rules the kernels assume.
    pub target: String,
    /// What the text asks of the compiler and the device.
    pub requires: Requirements,
    /// Each named dimension, with the least and the greatest size that a proof covers.
    pub dims: BTreeMap<String, [u64; 2]>,
    /// The inputs, in the order declared.
    pub inputs: Vec<Argument>,
    /// The outputs, in the order declared.
    pub outputs: Vec<Argument>,
    /// The fast path wants each view's offset and row stride to be a multiple of this many bytes.
    /// Any other view gives the same bits.
    pub alignment: u32,
    /// The bind group of every buffer, on WGSL. It is 0 elsewhere.
    pub bind_group: u32,
    /// The number at which each kernel binds its first buffer, on MSL and WGSL. It is 0 on PTX.
    pub first_binding: u32,
    /// The bytes in each buffer that the host lends for intermediate results, uninitialised.
    pub scratch: Vec<Size>,
    /// The buffer in which kernels report a bad index, if they check any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// What must hold before anything is launched.
    pub checks: Vec<Check>,
    /// Every kernel of every variant. Only those launched need compiling.
    pub kernels: Vec<Entry>,
    /// The work, in order.
    pub steps: Vec<Step>,
}

impl Manifest {
    /// The version that this release writes. It reads every earlier one too.
    pub const VERSION: u32 = 1;
}

/// What the text asks of the compiler and the device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Requirements {
    /// `metal`, `wgsl` or `ptx`, which is also the extension of the files.
    pub language: String,
    /// The least version of the language.
    pub version: String,
    /// The compiler's settings that the proof relies on, by their names in its interface.
    pub options: BTreeMap<String, String>,
    /// The least width of a SIMD group, if any kernel shuffles.
    pub lanes: Option<u32>,
    /// The optional features that the device must have: `subgroups`, for WGSL that shuffles.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<String>,
}

/// An input or an output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Argument {
    /// Its name in the graph.
    pub name: String,
    /// The type of its elements.
    pub dtype: DType,
    /// The size of each axis.
    pub shape: Vec<Size>,
    /// For an input, the values that a proof covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promise: Option<Admitted>,
    /// For an output, the position of the input that it overwrites. Both have the same view.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overwrites: Option<usize>,
}

/// The values that an input may hold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Admitted {
    /// The lowest finite value.
    pub lo: f64,
    /// The highest finite value.
    pub hi: f64,
    /// Whether it may also hold −∞.
    pub minus_infinity: bool,
    /// Whether it may also hold +∞.
    pub plus_infinity: bool,
}

/// A condition without which the kernels must not run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The condition.
    pub holds: Size,
    /// What to tell the user if it fails.
    pub otherwise: String,
}

/// A tensor that a kernel can bind, by its position in the manifest's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Slot {
    /// One of [`Manifest::inputs`].
    Input(usize),
    /// One of [`Manifest::outputs`].
    Output(usize),
    /// One of [`Manifest::scratch`].
    Scratch(usize),
    /// The one that [`Manifest::status`] describes.
    Status,
}

/// What a kernel does to a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Access {
    /// It only reads.
    Read,
    /// It writes, and may read.
    Write,
}

/// One kernel, alone in its file.
///
/// Buffer `i` has the number [`first_binding`](Manifest::first_binding)` + i` in MSL and WGSL, and is
/// the `i`th `.u64` parameter in PTX. The parameters follow as consecutive `u32`: one constant or
/// uniform buffer at the next number, padded to a multiple of 16 bytes, or one `.u32` parameter each
/// in PTX.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// The entry point.
    pub name: String,
    /// The file that holds the text.
    pub file: String,
    /// The schedule, in words.
    pub summary: String,
    /// The threads in a group, all along x.
    pub threads: u32,
    /// The groups in a cluster. The text declares it, so a launch need not.
    pub cluster: u32,
    /// The memory that a group shares. The text declares it too.
    pub shared_bytes: u32,
    /// The buffers. Each is bound from an address aligned to 16, which view offsets count from,
    /// and up to a multiple of 4 bytes.
    pub bindings: Vec<Binding>,
    /// The parameters.
    pub params: Vec<Param>,
    /// The groups along x and y. If either is 0 the launch is left out.
    pub groups: [Size; 2],
    /// The bytes that a launch reads and writes, counting a tensor once for each pass over it.
    pub bytes_moved: Size,
}

/// One buffer of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Binding {
    /// The tensor.
    pub slot: Slot,
    /// Whether the kernel writes it.
    pub access: Access,
    /// The bytes in the widest load or store.
    pub width: u32,
}

/// One `u32` parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Param {
    /// Its name in the text.
    pub name: String,
    /// Its value.
    pub value: Size,
}

/// One fused part of the graph.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The ways to run it, best first. The last one's condition always holds.
    pub variants: Vec<Variant>,
}

/// The kernels for one class of sizes and alignments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Variant {
    /// The condition.
    pub when: Size,
    /// Positions in [`Manifest::kernels`], in the order of launch.
    pub kernels: Vec<usize>,
}
