//! PTX, assembled by `ptxas` and executed by an interpreter of the text.
//!
//! The interpreter knows only the instructions that actlow emits. It refuses any other, and any
//! misaligned or out-of-bounds access, unsynchronised use of shared memory, or barrier or shuffle
//! that some thread misses.

mod arithmetic;
mod inline;
mod machine;
mod memory;
mod parse;
#[cfg(test)]
mod tests;

use crate::emulator::Emulated;
use crate::{Error, tool};
use actlow_runtime::Launch;
use std::fs;
use tempfile::TempDir;

const NO_SPILLS: &str = " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads";

/// Checks that `ptxas` takes `text` for its own `.target`, with no warnings and no spills.
pub fn validate(text: &str) -> Result<(), Error> {
    let arch = text
        .lines()
        .find_map(|line| line.trim().strip_prefix(".target "));
    let folder = TempDir::new()?;
    fs::write(folder.path().join("kernel.ptx"), text)?;
    let report = tool::run(
        tool::installed("ptxas")?
            .args(["--gpu-name", arch.ok_or("the text has no .target")?])
            .args(["--verbose", "--warning-as-error"])
            .arg("kernel.ptx")
            .current_dir(&folder),
    )?;
    match report.contains(NO_SPILLS) {
        true => Ok(()),
        false => Err(format!("the kernel spills:\n{report}").into()),
    }
}

/// A kernel, ready to interpret.
pub struct Kernel(parse::Entry);

impl Emulated for Kernel {
    fn compile(text: &str) -> Result<Self, Error> {
        Ok(Self(parse::parse(text)?))
    }

    fn launch(&self, launch: &Launch, threads: u32, memory: &mut [&mut [u8]]) -> Result<(), Error> {
        Ok(machine::run(&self.0, launch, threads, memory)?)
    }
}
