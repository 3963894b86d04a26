//! Measures the error of compiled kernels against the reference.
//!
//! A [`Sweep`] chooses inputs in batches, evaluates the reference once for each, and compares every
//! executable with it. Batches run in parallel, and the result does not depend on their order.
//!
//! ```
//! use actlow::sweep::{Coverage, Sweep};
//! use actlow::{Device, Form, Target};
//!
//! let graph = actlow::text::parse("input x: f16[n]\noutput y = tanh(x)")?;
//! let sweep = Sweep::new(&graph, Coverage::Exhaustive)?;
//! let load = |form| sweep.load(&Device::sim(None), &Target::metal(), form);
//! let measured = sweep.run(&[load(Form::AsWritten)?, load(Form::Lowered)?], || {})?;
//! assert!(measured[0].nonfinite > 0 && measured[1].meets_bar());
//! # Ok::<(), actlow::RunError>(())
//! ```

mod curve;
mod errors;
mod inputs;
mod judge;
mod plot;
mod tally;
#[cfg(test)]
mod tests;

pub use plot::Panel;
pub use tally::{Accuracy, Example};

use crate::Form;
use actlow_ir::{Graph, Target};
use actlow_runtime::{Device, Error, Executable};
use inputs::Inputs;
use judge::Batch;
use rayon::prelude::*;
use tally::Record;

/// The largest below 2^64, so that multiplying by it permutes the numbers below any lesser count.
const LARGE_PRIME: u128 = (1 << 64) - 59;

/// Which inputs a sweep tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coverage {
    /// About `elements` values of the largest input, from all over the promised ranges.
    Sampled {
        /// How many.
        elements: u64,
        /// Which.
        seed: u64,
    },
    /// Every admitted value of an elementwise graph's only input.
    Exhaustive,
}

/// The inputs on which to measure one graph.
#[derive(Clone, Debug)]
pub struct Sweep {
    graph: Graph,
    inputs: Inputs,
}

impl Sweep {
    /// Plans a sweep. One that would sample as many values as there are tries them all instead.
    pub fn new(graph: &Graph, coverage: Coverage) -> Result<Self, actlow_ir::Error> {
        let flat = graph.flattened();
        let is_elementwise = flat.is_some();
        let graph = flat.unwrap_or_else(|| graph.clone());
        let inputs = Inputs::new(&graph, is_elementwise, coverage)?;
        Ok(Self { graph, inputs })
    }

    /// The graph to compile. An elementwise one has been reshaped to take vectors of any length.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Compiles one form of [`Sweep::graph`].
    pub fn load(&self, device: &Device, target: &Target, form: Form) -> Result<Executable, Error> {
        device.load(&form.program(&self.graph, target)?)
    }

    /// Whether it tries every admitted input.
    pub fn is_exhaustive(&self) -> bool {
        matches!(self.inputs, Inputs::Every(_))
    }

    /// The number of batches.
    pub fn batches(&self) -> u64 {
        self.inputs.batches()
    }

    /// Measures each of `executables`, which were compiled from [`Sweep::graph`], and calls
    /// `progress` after each batch.
    pub fn run(
        &self,
        executables: &[Executable],
        progress: impl Fn() + Sync,
    ) -> Result<Vec<Accuracy>, Error> {
        let records: Vec<_> = executables.iter().map(|_| Record::default()).collect();
        let blank = || vec![Accuracy::default(); executables.len()];
        let measure = |mut tallies: Vec<Accuracy>, index| {
            let mut batch = Batch::new(&self.graph, index, self.inputs.batch(&self.graph, index)?)?;
            for ((executable, record), tally) in executables.iter().zip(&records).zip(&mut tallies)
            {
                batch.judge(executable, record, tally)?;
            }
            progress();
            Ok(tallies)
        };
        let merge = |ours: Vec<Accuracy>, theirs: Vec<Accuracy>| {
            Ok(ours
                .into_iter()
                .zip(theirs)
                .map(|(a, b)| a.merge(b))
                .collect())
        };
        // In a scattered order the records are set early, and the batches left take alike times.
        let count = self.batches();
        let scatter = |turn| (u128::from(turn) * LARGE_PRIME % u128::from(count)) as u64;
        let batches = (0..count).into_par_iter().map(scatter);
        batches.try_fold(blank, measure).try_reduce(blank, merge)
    }

    /// An SVG picture of error against input, with one panel under another.
    pub fn plot(&self, title: &str, panels: &[Panel<'_>]) -> String {
        let against = judge::plotted_input(&self.graph).map(|input| &input.name);
        plot::draw(
            title,
            against.map_or("the exact result", |name| name),
            panels,
        )
    }
}
