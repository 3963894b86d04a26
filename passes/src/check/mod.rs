//! Proves that a program cannot fault on its target, or finds an input at which it does.

mod axes;
#[expect(dead_code)]
mod prover;
mod report;
mod witness;

pub use report::{Finding, Kind, Report, SafeRange, Verdict, Warning, number};
pub use witness::{Sample, Witness};

use actlow_ir::{Graph, Interval, NodeId, Program, Tensor};
use prover::Prover;

/// An overflow is absorbed by an op that lands within this, 2^-100, of its real value.
const HARMLESS: f64 = 1.0 / (1_u128 << 100) as f64;

/// Runs a program's kernels in the simulator, on inputs and under habits, and says whether any op
/// faulted.
pub type Simulate<'a> = &'a dyn Fn(&Program, &[Tensor], Option<u64>) -> bool;

/// What [`check`] may use, and how much it looks for.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Real data to try, one tensor for each input.
    pub inputs: Option<&'a [Tensor]>,
    /// Confirms each witness on scheduled kernels. It may be given the program with fewer rows.
    pub simulate: Option<Simulate<'a>>,
    /// Whether to look for cancellation.
    pub warnings: bool,
    /// Whether to look for promises that suffice.
    pub safe_ranges: bool,
}

/// What the prover alone establishes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Proof {
    /// The ops that could not be proved, in the graph's order. There are none if all is proved.
    pub doubts: Vec<Doubt>,
    /// For each node, bounds on its value wherever nothing before it has faulted.
    pub ranges: Vec<Option<Interval>>,
}

/// An op that could not be proved.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Doubt {
    /// Its node.
    pub node: NodeId,
    /// How it might fault.
    pub kind: Kind,
    /// Whether it might only do so once its tree is regrouped, which fences would prevent.
    pub regrouped: bool,
}

/// Tries to prove `program`, and searches for no witness.
pub fn prove(program: &Program) -> Proof {
    Prover::new(program.graph(), program.target()).prove()
}

/// Judges `program`, whose real meaning is that of `source`.
pub fn check(_source: &Graph, program: &Program, _options: &Options<'_>) -> Report {
    Report {
        verdict: Verdict::Unproved,
        findings: Vec::new(),
        warnings: Vec::new(),
        safe_ranges: Vec::new(),
        rest_proved: false,
        ranges: prove(program).ranges,
    }
}
