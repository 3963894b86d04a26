//! The schedules, kernel IR, manifest and MSL, WGSL and PTX writers of actlow.
//!
//! This crate is not a stable interface: any release may change it. Use the `actlow` crate.

mod assemble;
mod emit;
mod function;
mod fuse;
mod index;
pub mod kernel;
pub mod manifest;
mod schedule;
mod write;

pub use function::{Function, function};
pub use kernel::Kernel;
pub use manifest::Manifest;

use actlow_ir::{Error, Graph, Program, Sizes};
use schedule::{Context, Limits, VECTOR_BYTES};

/// Choices that the graph does not make.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// What the names of kernels and files start with; `kernel` if empty.
    pub name: String,
    /// The name of each output that overwrites an input, and of that input.
    pub in_place: Vec<(String, String)>,
    /// The least size of the device's subgroups, a power of two from 4 to 128. With it WGSL uses
    /// them, and MSL no longer assumes 32. The kernels are right for any larger size too.
    pub subgroups: Option<u32>,
    /// The bind group of WGSL kernels, below 4.
    pub bind_group: u32,
    /// The binding number of each kernel's first buffer, in MSL and WGSL. Those below stay the host's.
    pub first_binding: u32,
    /// Adds the terms of every sum of floats by atomics, so that results drift from run to run. It is
    /// slow, no proof covers it, and it exists only to show what the fixed order prevents.
    #[doc(hidden)]
    pub unordered: bool,
    /// Builds only the kernels that dense tensors of these sizes need, which is several times quicker.
    /// A launch that needs others is refused.
    #[doc(hidden)]
    pub only_for: Option<Sizes>,
}

/// The kernels of one program. The three lists of kernels are in the same order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Module {
    /// Each kernel as the simulator runs it.
    pub kernels: Vec<Kernel>,
    /// Each kernel's text, unless the module comes from [`schedule()`].
    pub sources: Vec<String>,
    /// How to launch them.
    pub manifest: Manifest,
}

/// Fuses and schedules a program, and writes its kernels.
///
/// Fails if a tensor has more than 2^31 elements, or `options` names a pair that cannot share memory.
pub fn compile(program: &Program, options: &Options) -> Result<Module, Error> {
    let mut module = schedule(program, options)?;
    let source = |kernel| write::source(kernel, program.target());
    module.sources = module
        .kernels
        .iter()
        .map(source)
        .collect::<Result<_, _>>()?;
    Ok(module)
}

/// Does what [`compile`] does, but writes no text: the simulator needs none.
pub fn schedule(program: &Program, options: &Options) -> Result<Module, Error> {
    let graph = program.graph();
    let overwrites = overwritten_inputs(graph, options)?;
    let limits = Limits::of(program.target(), options)?;
    let mut fused = fuse::fuse(graph, limits.buffers, options.unordered);
    let mut manifest = Manifest::describe(program, &overwrites, &fused)?;
    (manifest.bind_group, manifest.first_binding) = (limits.bind_group, limits.first_binding);
    for (output, input) in overwrites.into_iter().enumerate() {
        if let Some(input) = input {
            fuse::overwrite(&mut fused, graph, output, input);
        }
    }
    let mut scratch = fused.scratch;
    let context = Context::new(program, limits, options.only_for.as_ref());
    let steps = fused
        .regions
        .iter()
        .map(|region| context.variants(region, &mut scratch));
    let steps = steps.collect();
    let vector = u64::from(VECTOR_BYTES);
    manifest.scratch = scratch
        .into_iter()
        .map(|bytes| bytes.div_ceil(vector) * vector)
        .collect();
    assemble::assemble(manifest, steps, &options.name, program.target())
}

/// For each output, the position of the input that it overwrites.
fn overwritten_inputs(graph: &Graph, options: &Options) -> Result<Vec<Option<usize>>, Error> {
    let mut overwrites = vec![None; graph.outputs().len()];
    for (output, input) in &options.in_place {
        let missing = |what, name| Error::new(format!("there is no {what} `{name}`"));
        let to = graph.outputs().iter().position(|it| it.name == *output);
        let to = to.ok_or_else(|| missing("output", output))?;
        let from = graph.inputs().iter().position(|it| it.name == *input);
        let from = from.ok_or_else(|| missing("input", input))?;
        let (new, old) = (
            &graph[graph.outputs()[to].node].ty,
            &graph.inputs()[from].ty,
        );
        let obstacle = if new != old {
            format!("one is {new} and the other {old}")
        } else if overwrites[to].is_some() || overwrites.contains(&Some(from)) {
            "one of them is in another pair".into()
        } else {
            overwrites[to] = Some(from);
            continue;
        };
        return Err(Error::new(format!(
            "`{output}` cannot overwrite `{input}`: {obstacle}"
        )));
    }
    Ok(overwrites)
}
