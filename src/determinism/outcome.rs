//! What an experiment finds.

use crate::execute::index_of;
use crate::{Output, RunError, Tensor};
use std::fmt;

/// What became of one case.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// Runs on equal inputs.
    pub repeated: Outcome,
    /// The same rows in other batches; `None` if no dimension is a batch.
    pub batch: Option<Outcome>,
    /// Runs of kernels that add in whatever order threads arrive; `None` if nothing is added up.
    /// Drift here is what the fixed order prevents, and its absence shows nothing.
    pub unordered: Option<Outcome>,
}

impl Row {
    /// Whether the kernels ran and never drifted. The unordered ones have no say.
    pub fn passes(&self) -> bool {
        let mut outcomes = self.batch.iter().chain([&self.repeated]);
        outcomes.all(|outcome| *outcome == Outcome::Identical)
    }
}

/// How results that should be equal compare.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    /// Every bit is the same.
    Identical,
    /// Some bit is not.
    Drift(Drift),
    /// There are no results to compare.
    Error(RunError),
}

impl From<Result<Option<Drift>, RunError>> for Outcome {
    fn from(result: Result<Option<Drift>, RunError>) -> Self {
        result.map_or_else(Self::Error, |drift| {
            drift.map_or(Self::Identical, Self::Drift)
        })
    }
}

/// The first element whose bits differ between two runs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Drift {
    /// The output that holds it.
    pub output: String,
    /// Its coordinate along each axis.
    pub index: Vec<usize>,
    /// Its value in each run.
    pub values: [f64; 2],
    /// How many of the output's elements differ.
    pub count: usize,
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            output,
            index,
            values: [first, other],
            count,
        } = self;
        write!(f, "{output}{index:?} is {first:?} and then {other:?}")?;
        match count - 1 {
            0 => Ok(()),
            more => write!(f, ", with {more} more like it"),
        }
    }
}

/// Compares two tensors of one type for each output.
pub(super) fn first_drift<'a>(
    pairs: impl IntoIterator<Item = (&'a Output, (&'a Tensor, &'a Tensor))>,
) -> Option<Drift> {
    pairs.into_iter().find_map(|(output, (first, other))| {
        let [ours, theirs] = [first, other].map(|it| it.bytes().chunks(it.dtype().bytes()));
        let mut differing = ours.zip(theirs).enumerate().filter(|(_, (a, b))| a != b);
        let (position, _) = differing.next()?;
        Some(Drift {
            output: output.name.clone(),
            index: index_of(position, first.shape()),
            values: [first, other].map(|it| it.value(position)),
            count: 1 + differing.count(),
        })
    })
}
