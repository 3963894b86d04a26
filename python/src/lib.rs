//! `actlow._native`: the command, as a function and as a program.
//!
//! The package in `python/actlow` gives the function its keywords and its types.

use pyo3::prelude::*;
use std::hint::black_box;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

/// The stack of a program's main thread, which the limits on nesting assume.
const STACK_BYTES: usize = 8 << 20;
/// How long Ctrl-C may go unseen.
const SIGNAL_PERIOD: Duration = Duration::from_millis(100);
/// The exit status of a Rust program that panics. Python's own would be 1, which means a finding.
const PANICKED: u8 = 101;

#[pymodule]
mod _native {
    use actlow::cli::{self, Given, Reply};
    use pyo3::exceptions::PyRuntimeError;
    use pyo3::prelude::*;
    use std::collections::BTreeMap;
    use std::ffi::OsString;
    use std::path::PathBuf;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    type Files = Vec<(PathBuf, Vec<u8>)>;

    /// Returns the report's text, its JSON and the files, and prints nothing.
    #[pyfunction]
    fn call(
        py: Python<'_>,
        words: Vec<OsString>,
        texts: BTreeMap<PathBuf, String>,
        arrays: BTreeMap<String, Vec<u8>>,
        writes: bool,
    ) -> PyResult<(String, String, Files)> {
        if super::flushes_subnormals() {
            return Err(PyRuntimeError::new_err(
                "this thread flushes subnormal numbers to zero, so no verdict or result of actlow's would hold; \
                 `torch.set_flush_denormal(True)` does that, as can a library built with -ffast-math",
            ));
        }
        let mut given = Given::default();
        (given.texts, given.arrays, given.writes) = (texts, arrays, writes);
        let Reply {
            text, json, files, ..
        } = py.detach(|| super::interruptibly(move || cli::call(&words, given)))?;
        Ok((text, json.to_string(), files))
    }

    /// Runs the command, and returns its exit status.
    #[pyfunction]
    fn main(words: Vec<OsString>) -> u8 {
        std::panic::catch_unwind(|| cli::main(&words)).unwrap_or(super::PANICKED)
    }
}

/// Does `work` on a thread of its own, and leaves it there if a signal's handler raises an exception.
fn interruptibly<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> PyResult<T> {
    let (running, finished) = mpsc::channel::<()>();
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
        let _running = running;
        work()
    })?;
    while finished.recv_timeout(SIGNAL_PERIOD) == Err(RecvTimeoutError::Timeout) {
        Python::try_attach(|py| py.check_signals()).transpose()?;
    }
    Ok(worker
        .join()
        .unwrap_or_else(|payload| panic::resume_unwind(payload)))
}

/// Whether another library has set the processor to give or to read a subnormal as zero.
fn flushes_subnormals() -> bool {
    black_box(black_box(f32::MIN_POSITIVE) / 2.0) * 2.0 != f32::MIN_POSITIVE
}
