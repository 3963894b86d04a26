//! Runs the kernel IR as a [`Machine`] computes.
//!
//! All the threads of a cluster take each step together, so that a step is a loop over an array.
//! That order would hide a missing barrier, so shared memory keeps its own record of who may see
//! what. Clusters run one after another, and the first fault reported is always the same.
//! On request, the order of clusters is shuffled, and so is that of the threads that write memory.

mod cluster;
mod faults;
mod shared;
#[cfg(test)]
mod tests;

use crate::{Backend, Error, Job, KernelFault};
use actlow_codegen::{Kernel, Module};
use actlow_ir::target::Machine;
use cluster::Cluster;
use fastrand::Rng;
use faults::Faults;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) struct Simulator {
    machine: Machine,
    /// The seed of the next launch's order, if orders are shuffled.
    shuffle: Option<AtomicU64>,
}

/// Why a kernel is wrong, whatever its data.
type Misuse = String;

impl Simulator {
    pub(crate) fn new(machine: Machine, shuffle: Option<u64>) -> Self {
        let shuffle = shuffle.map(|seed| Rng::with_seed(seed).u64(..).into());
        Self { machine, shuffle }
    }

    fn run(&self, kernels: &[Kernel], job: &mut Job) -> Result<Vec<KernelFault>, Error> {
        let mut faults = Faults::default();
        for launch in &job.launches {
            let kernel = &kernels[launch.kernel];
            let seed = self
                .shuffle
                .as_ref()
                .map(|next| next.fetch_add(1, Ordering::Relaxed));
            Cluster::new(&self.machine, kernel, launch, &mut job.buffers, &mut faults)
                .run_grid(seed.map(Rng::with_seed))
                .map_err(|cause| Error::Kernel {
                    kernel: kernel.name.clone(),
                    cause,
                })?;
        }
        Ok(faults.into_list())
    }
}

impl Backend for Simulator {
    fn execute(&self, module: &Module, job: &mut Job) -> Result<Vec<KernelFault>, Error> {
        self.run(&module.kernels, job)
    }
}
