//! A backend for kernels that run on the processor.

use crate::Error;
use actlow_codegen::Module;
use actlow_runtime::{Backend, Job, KernelFault, Launch};
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Mutex;

/// A kernel made from its text alone.
pub trait Emulated: Sized + Send {
    fn compile(text: &str) -> Result<Self, Error>;

    /// Runs groups of `threads` on the buffers of `memory` that the launch names.
    fn launch(&self, launch: &Launch, threads: u32, memory: &mut [&mut [u8]]) -> Result<(), Error>;
}

/// Compiles each kernel of one module at its first launch.
pub struct Emulator<K>(Mutex<BTreeMap<usize, K>>);

impl<K: Emulated> Emulator<K> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    fn launch(
        &self,
        module: &Module,
        launch: &Launch,
        memory: &mut [&mut [u8]],
    ) -> Result<(), Error> {
        let mut kernels = self.0.lock().expect("no launch panics");
        let kernel = match kernels.entry(launch.kernel) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => slot.insert(K::compile(&module.sources[launch.kernel])?),
        };
        kernel.launch(
            launch,
            module.manifest.kernels[launch.kernel].threads,
            memory,
        )
    }
}

impl<K: Emulated> Backend for Emulator<K> {
    fn execute(
        &self,
        module: &Module,
        job: &mut Job,
    ) -> Result<Vec<KernelFault>, actlow_runtime::Error> {
        let mut memory: Vec<_> = job.buffers.iter_mut().map(|it| &mut it.bytes[..]).collect();
        for launch in &job.launches {
            let wrong = |cause: Error| actlow_runtime::Error::Kernel {
                kernel: module.manifest.kernels[launch.kernel].name.clone(),
                cause: cause.to_string(),
            };
            self.launch(module, launch, &mut memory).map_err(wrong)?;
        }
        Ok(Vec::new())
    }
}
