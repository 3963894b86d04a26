//! From tensors to launches and back, the same for every device.

use crate::report::{self, FaultReport};
use crate::{Backend, Buffer, Error, Job, Launch, Layout, Place, Timing};
use actlow_codegen::Module;
use actlow_codegen::manifest::{Binding, Dispatch, Plan, Slot, Status};
use actlow_ir::target::Arranged;
use actlow_ir::{Program, Sizes, Tensor};

/// What memory holds before a kernel writes it: NaN in every float type, so that an element which
/// is missed shows.
const UNWRITTEN: u8 = 0xff;

/// A compiled program, ready to run on its device.
pub struct Executable {
    program: Program,
    /// What was compiled instead of `program`, where a simulator stands in for the compiler too.
    arranged: Option<Arranged>,
    module: Module,
    backend: Box<dyn Backend>,
}

/// What a run gave.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// The outputs, in the order declared.
    pub outputs: Vec<Tensor>,
    /// The faults that the simulator saw, first cause first. A real device reports none.
    pub faults: Vec<FaultReport>,
}

impl Executable {
    /// Runs `module`, which was compiled from `program`, on a backend of the caller's own.
    #[doc(hidden)]
    pub fn new(program: &Program, module: Module, backend: impl Backend + 'static) -> Self {
        Self {
            program: program.clone(),
            arranged: None,
            module,
            backend: Box::new(backend),
        }
    }

    pub(crate) fn arranged_as(self, arranged: Arranged) -> Self {
        Self {
            arranged: Some(arranged),
            ..self
        }
    }

    /// The program that was loaded.
    #[doc(hidden)]
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The kernels and their manifest.
    #[doc(hidden)]
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// What runs them.
    #[doc(hidden)]
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// Runs on dense inputs, given in the order declared, which set the named dimensions.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Run, Error> {
        let (layout, mut arenas) = self.dense(inputs)?;
        let mut faults = self.run_in(&layout, &mut arenas)?;
        let graph = self.program.graph();
        let mut outputs = Vec::new();
        for (output, place) in graph.outputs().iter().zip(&layout.outputs) {
            let ty = &graph[output.node].ty;
            let shape = ty.resolve(&layout.sizes)?;
            let bytes = std::mem::take(&mut arenas[place.arena]);
            outputs.push(Tensor::from_bytes(ty.dtype, &shape, bytes)?);
        }
        if self.program.target().defines_non_finite && !faults.is_empty() {
            report::mark_absorbed(graph, &mut faults, &outputs);
        }
        Ok(Run { outputs, faults })
    }

    /// Runs on views into the caller's `arenas`, and changes no byte outside the outputs' views.
    ///
    /// Returns the faults that the simulator saw, each counted as reaching an output. After an error
    /// that names a bad index, the outputs are written too: such an index has read 0 and updated nothing.
    #[doc(hidden)]
    pub fn run_in(
        &self,
        layout: &Layout,
        arenas: &mut [Vec<u8>],
    ) -> Result<Vec<FaultReport>, Error> {
        let lengths: Vec<_> = arenas.iter().map(Vec::len).collect();
        let (mut job, _) = self.job(layout, arenas)?;
        let outcome = self.backend.execute(&self.module, &mut job);
        for ((arena, buffer), length) in arenas.iter_mut().zip(&mut job.buffers).zip(lengths) {
            *arena = std::mem::take(&mut buffer.bytes);
            arena.truncate(length);
        }
        let faults = outcome?;
        self.check_status(&layout.sizes, &job)?;
        let graph = self.program.graph();
        Ok(report::restate(graph, self.arranged.as_ref(), faults))
    }

    /// Fails if the finished `job` met a bad index. The status comes back with the results.
    fn check_status(&self, sizes: &Sizes, job: &Job) -> Result<(), Error> {
        let status = job.buffers.last().map_or(&[][..], |last| &last.bytes);
        let Some((nth, error)) = self.module.manifest.index_error(sizes, status)? else {
            return Ok(());
        };
        let graph = self.program.graph();
        let origin = graph.checks().get(nth).map(|&(id, _)| graph[id].origin);
        Err(actlow_ir::Error::from(error)
            .at(origin.unwrap_or_default())
            .into())
    }

    /// Times all the launches of a run on these inputs, on the device's own clock.
    pub fn bench(&self, inputs: &[Tensor]) -> Result<Timing, Error> {
        let (layout, mut arenas) = self.dense(inputs)?;
        let (job, plan) = self.job(&layout, &mut arenas)?;
        if job.launches.is_empty() {
            return Err(Error::data("the outputs are empty, so nothing is launched"));
        }
        if self.module.manifest.status.is_some() {
            // Reporting is slow, and what a bad index would have read is skipped.
            self.run(inputs)?;
        }
        Ok(Timing::new(self.backend.time(&self.module, &job)?, &plan))
    }

    /// Gives each input an arena of its own, and each output that overwrites none.
    fn dense(&self, inputs: &[Tensor]) -> Result<(Layout, Vec<Vec<u8>>), Error> {
        let graph = self.program.graph();
        let whole = |arena| Place {
            arena,
            ..Place::default()
        };
        let mut layout = Layout {
            sizes: graph.bind(inputs)?,
            inputs: (0..inputs.len()).map(whole).collect(),
            outputs: Vec::new(),
        };
        let mut arenas = Vec::new();
        for (input, tensor) in graph.inputs().iter().zip(inputs) {
            self.check_fits(&format!("`{}`", input.name), tensor.bytes().len() as u64)?;
            arenas.push(tensor.bytes().to_vec());
        }
        for (output, argument) in graph.outputs().iter().zip(&self.module.manifest.outputs) {
            let arena = argument.overwrites.unwrap_or(arenas.len());
            layout.outputs.push(whole(arena));
            if argument.overwrites.is_none() {
                let ty = &graph[output.node].ty;
                let elements: usize = ty.resolve(&layout.sizes)?.iter().product();
                let bytes = (elements * ty.dtype.bytes()) as u64;
                arenas.push(self.allocate(&format!("`{}`", output.name), bytes)?);
            }
        }
        Ok((layout, arenas))
    }

    /// Plans a run. If that succeeds, the arenas move into the job's first buffers. The scratch
    /// follows them, and the status is last.
    fn job(&self, layout: &Layout, arenas: &mut [Vec<u8>]) -> Result<(Job, Plan), Error> {
        let manifest = &self.module.manifest;
        let overwrites: Vec<_> = manifest.outputs.iter().map(|it| it.overwrites).collect();
        layout.validate(self.program.graph(), &overwrites, arenas)?;
        for (index, arena) in arenas.iter().enumerate() {
            self.check_fits(&format!("arena {index}"), arena.len() as u64)?;
        }
        let plan = manifest.plan(&layout.sizes, &layout.views())?;
        let allocate = |&bytes: &u64| self.allocate("an intermediate result", bytes);
        let scratch = plan.scratch_bytes.iter().map(allocate);
        let scratch = scratch.collect::<Result<Vec<_>, _>>()?;
        let launches = self.launches(&plan, layout, arenas.len());
        let memory = arenas.iter_mut().map(std::mem::take).chain(scratch);
        let buffers = memory.enumerate().map(|(index, mut bytes)| {
            bytes.resize(bytes.len().next_multiple_of(4), UNWRITTEN);
            let is_result = layout.outputs.iter().any(|place| place.arena == index);
            Buffer { bytes, is_result }
        });
        let status = manifest.status.iter().map(|status| Buffer {
            bytes: vec![Status::RESET; status.bytes as usize],
            is_result: true,
        });
        let buffers = buffers.chain(status).collect();
        Ok((Job { buffers, launches }, plan))
    }

    /// The launches of `plan`, in a job whose first buffers are so many `arenas`.
    fn launches(&self, plan: &Plan, layout: &Layout, arenas: usize) -> Vec<Launch> {
        let buffer = |binding: &Binding| match binding.slot {
            Slot::Input(index) => layout.inputs[index].arena,
            Slot::Output(index) => layout.outputs[index].arena,
            Slot::Scratch(index) => arenas + index,
            Slot::Status => arenas + plan.scratch_bytes.len(),
            slot => unreachable!("no kernel binds {slot:?}"),
        };
        let launch = |dispatch: &Dispatch| {
            let bindings = &self.module.manifest.kernels[dispatch.kernel].bindings;
            Launch {
                kernel: dispatch.kernel,
                buffers: bindings.iter().map(buffer).collect(),
                params: dispatch.params.clone(),
                groups: dispatch.groups,
            }
        };
        plan.dispatches.iter().map(launch).collect()
    }

    fn check_fits(&self, what: &str, bytes: u64) -> Result<(), Error> {
        let limit = self.backend.largest_buffer();
        if bytes > limit {
            return Err(Error::Limit(format!(
                "{what} takes {bytes} bytes, past this device's limit of {limit} in one buffer"
            )));
        }
        Ok(())
    }

    fn allocate(&self, what: &str, bytes: u64) -> Result<Vec<u8>, Error> {
        self.check_fits(what, bytes)?;
        let mut memory = Vec::new();
        let length = usize::try_from(bytes).unwrap_or(usize::MAX);
        memory.try_reserve_exact(length).map_err(|_| {
            Error::Limit(format!(
                "there is no memory for the {bytes} bytes of {what}"
            ))
        })?;
        memory.resize(length, UNWRITTEN);
        Ok(memory)
    }
}
