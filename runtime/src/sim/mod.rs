//! Runs the kernel IR as a [`Machine`] computes.
//!
//! All the threads of a cluster take each step together, so that a step is a loop over an array.
//! That order would hide a missing barrier, so shared memory keeps its own record of who may see
//! what. Clusters run one after another, and the first fault reported is always the same.

mod cluster;
mod faults;
mod shared;
#[cfg(test)]
mod tests;

use crate::{Backend, Error, Job, KernelFault};
use actlow_codegen::{Kernel, Module};
use actlow_ir::target::Machine;
use cluster::Cluster;
use faults::Faults;

pub(crate) struct Simulator(pub(crate) Machine);

/// Why a kernel is wrong, whatever its data.
type Misuse = String;

impl Simulator {
    fn run(&self, kernels: &[Kernel], job: &mut Job) -> Result<Vec<KernelFault>, Error> {
        let mut faults = Faults::default();
        for launch in &job.launches {
            let kernel = &kernels[launch.kernel];
            Cluster::new(&self.0, kernel, launch, &mut job.buffers, &mut faults)
                .run_grid()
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
