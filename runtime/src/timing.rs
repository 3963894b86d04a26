//! How kernels are timed, on any device.

use actlow_codegen::manifest::Plan;

/// The time that one run of all of a graph's launches takes.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Timing {
    /// The median of the samples, in microseconds.
    pub median_us: f64,
    /// The quickest sample.
    pub min_us: f64,
    /// The slowest sample.
    pub max_us: f64,
    /// The number of samples. Each is the mean of a run on every copy of the buffers.
    pub samples: usize,
    /// The launches in a run.
    pub launches: usize,
    /// The bytes that a run reads and writes.
    pub bytes_moved: u64,
}

impl Timing {
    pub(crate) fn new(mut samples: Vec<f64>, plan: &Plan) -> Self {
        samples.sort_by(f64::total_cmp);
        let at = |index: usize| samples.get(index).copied().unwrap_or(f64::NAN);
        let last = samples.len().saturating_sub(1);
        Self {
            median_us: at(last / 2).midpoint(at(last.div_ceil(2))),
            min_us: at(0),
            max_us: at(last),
            samples: samples.len(),
            launches: plan.dispatches.len(),
            bytes_moved: plan.dispatches.iter().map(|it| it.bytes_moved).sum(),
        }
    }
}

/// The method, for the backends that have a clock.
#[cfg(any(feature = "wgpu", feature = "cuda"))]
pub(crate) mod method {
    use crate::{Error, Job};

    /// Bounds the set-up for tiny tensors, whose time is all launch latency.
    const MOST_COPIES: u64 = 256;
    /// Back-to-back runs in a sample, which spread the cost of starting and stopping the clock.
    const LEAST_RUNS: usize = 4;
    const SAMPLES: std::ops::RangeInclusive<usize> = 3..=50;
    const ENOUGH_US: f64 = 1e6;

    /// The copies of a job's buffers that it takes to push one out of a cache before its next turn.
    pub(crate) fn copies(job: &Job, cache_bytes: u64) -> usize {
        let bytes: usize = job.buffers.iter().map(|buffer| buffer.bytes.len()).sum();
        let copies = (3 * cache_bytes).div_ceil(bytes.max(1) as u64);
        copies.clamp(1, MOST_COPIES) as usize
    }

    /// The runs in one sample: whole rounds of the copies.
    pub(crate) fn runs(copies: usize) -> usize {
        LEAST_RUNS.next_multiple_of(copies)
    }

    /// Calls `measure`, which gives the microseconds for `runs` runs, once to warm up and then for
    /// about a second. Returns the time of one run in each sample.
    pub(crate) fn sample(
        runs: usize,
        mut measure: impl FnMut() -> Result<f64, Error>,
    ) -> Result<Vec<f64>, Error> {
        let count = (ENOUGH_US / measure()?) as usize;
        (0..count.clamp(*SAMPLES.start(), *SAMPLES.end()))
            .map(|_| Ok(measure()? / runs as f64))
            .collect()
    }
}
