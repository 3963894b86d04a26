//! Repeats runs and compares their bits.
//!
//! An [`Experiment`] takes each [`Case`] to a [`Row`]: whether repeated runs agree, whether a row
//! of the data is the same in another batch, and whether it would drift if its sums were unordered.
//!
//! ```
//! use actlow::determinism::{Case, Experiment, Outcome};
//! use actlow::{Device, Target};
//!
//! let graph = actlow::text::parse("input x: f32[rows, 50]\noutput y = sum(x, axis=1)")?;
//! let experiment = Experiment::new(&Device::sim(None), &Target::metal());
//! let row = experiment.run(&Case::new("sum", graph, Vec::new()));
//! assert!(row.passes());
//! assert!(matches!(row.unordered, Some(Outcome::Drift(_))));
//! # Ok::<(), actlow::Error>(())
//! ```

mod batch;
mod case;
mod inputs;
mod outcome;
#[cfg(test)]
mod tests;

pub use case::Case;
pub use outcome::{Drift, Outcome, Row};

use crate::{Device, Executable, Form, Options, RunError, Target, Tensor};
use outcome::first_drift;
use rayon::prelude::*;

/// Where and how often to run each case.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Experiment {
    /// What runs the kernels.
    pub device: Device,
    /// What they are compiled for.
    pub target: Target,
    /// Which program stands for each graph.
    pub form: Form,
    /// The runs on each set of inputs. Fewer than two count as two.
    pub runs: u32,
    /// Chooses the inputs, and the orders in which the simulator runs groups and threads.
    pub seed: u64,
}

impl Experiment {
    /// The number of runs, unless another is chosen.
    pub const RUNS: u32 = 4;

    /// An experiment on lowered kernels, from seed 0.
    pub fn new(device: &Device, target: &Target) -> Self {
        Self {
            device: device.clone(),
            target: target.clone(),
            form: Form::Lowered,
            runs: Self::RUNS,
            seed: 0,
        }
    }

    /// Runs the cases in parallel, and calls `progress` after each. The rows keep their order.
    pub fn run_all(&self, cases: &[Case], progress: impl Fn() + Sync) -> Vec<Row> {
        let rows = cases.par_iter().map(|case| self.run(case));
        rows.inspect(|_| progress()).collect()
    }

    /// Runs one case. Whatever goes wrong is part of its row.
    pub fn run(&self, case: &Case) -> Row {
        self.try_run(case).unwrap_or_else(|error| Row {
            repeated: Outcome::Error(error),
            batch: None,
            unordered: None,
        })
    }

    fn try_run(&self, case: &Case) -> Result<Row, RunError> {
        let program = self.form.program(&case.graph, &self.target)?;
        let device = self.device.shuffling(self.seed);
        let kernels = device.load(&program)?;
        let sets = inputs::draw(case, self.seed)?;
        let (repeated, outputs) = self.repeat(&kernels, &sets)?;
        let batch = batch::compare(case, &kernels, &sets, &outputs);
        let mut options = Options::default();
        options.unordered = true;
        let unordered = match device.load_with(&program, &options) {
            Ok(loose) if loose.module().kernels == kernels.module().kernels => None,
            loose => Some(loose.and_then(|loose| Ok(self.repeat(&loose, &sets)?.0))),
        };
        Ok(Row {
            repeated: Ok(repeated).into(),
            batch: batch.map(Outcome::from),
            unordered: unordered.map(Outcome::from),
        })
    }

    /// The first drift among runs on equal inputs, and the first run's outputs for each set.
    fn repeat(
        &self,
        kernels: &Executable,
        sets: &[Vec<Tensor>],
    ) -> Result<(Option<Drift>, Vec<Vec<Tensor>>), RunError> {
        let names = kernels.program().graph().outputs();
        let (mut drift, mut firsts) = (None, Vec::new());
        for inputs in sets {
            let first = kernels.run(inputs)?.outputs;
            for _ in 1..self.runs.max(2) {
                if drift.is_none() {
                    let again = kernels.run(inputs)?.outputs;
                    drift = first_drift(names.iter().zip(first.iter().zip(&again)));
                }
            }
            firsts.push(first);
        }
        Ok((drift, firsts))
    }
}
