//! Proves that a program cannot fault on its target, or finds an input at which it does.
//!
//! The checker trusts no rewrite and knows no target by name: it judges a [`Program`], op for op,
//! under its [`Target`](actlow_ir::Target)'s data. The prover alone earns [`Verdict::Proved`]. Where
//! it is left in doubt, a search runs the program on concrete inputs, and one that faults earns
//! [`Verdict::Refuted`]. `docs/proofs.md` says what a proof assumes and leaves out.

mod accuracy;
mod axes;
mod batches;
mod confirm;
mod correction;
mod describe;
mod draw;
mod findings;
mod number;
mod padded;
mod prover;
mod report;
mod safe;
mod search;
mod sighting;
mod simplify;
mod steer;
#[cfg(test)]
mod tests;
mod trial;
mod witness;

pub use batches::batch_dimensions;
pub use number::{number, numbers};
pub use report::{Finding, Kind, Report, SafeRange, Verdict, Warning};
pub use witness::{Sample, Witness};

use actlow_ir::{DType, Graph, Interval, NodeId, Program, Tensor};
use confirm::Judge;
use findings::Findings;
use prover::Prover;
use search::Search;
use sighting::{Hit, sightings};

/// An overflow is absorbed by an op that lands within this, 2^-100, of its real value.
const HARMLESS: f64 = 1.0 / (1_u128 << 100) as f64;

/// How far from its `real` value an op may land, and still absorb an overflow. The second term is
/// the error of `real` itself.
fn harmless_near(real: f64) -> f64 {
    HARMLESS + 32.0 * f64::EPSILON * real.abs()
}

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
    /// Whether to look for lost accuracy.
    pub warnings: bool,
    /// Whether to look for promises that suffice.
    pub safe_ranges: bool,
    /// What [`prove`] gave for this program. One without doubts is not sought again.
    pub proof: Option<&'a Proof>,
}

/// What the prover alone establishes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Proof {
    /// The ops that could not be proved, in the graph's order. There are none if all is proved.
    pub doubts: Vec<Doubt>,
    /// For each node, bounds on its value at the inputs where no op up to it can fault.
    pub ranges: Vec<Option<Interval>>,
    /// The op at which the budget for taking cases ran out, if it did.
    pub exhausted_at: Option<NodeId>,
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

/// Judges `program`, whose real meaning is that of `source`. They have the same inputs and outputs.
pub fn check(source: &Graph, program: &Program, options: &Options<'_>) -> Report {
    let mut prover = Prover::new(program.graph(), program.target());
    let known = options.proof.filter(|proof| proof.doubts.is_empty());
    let proof = known.cloned().unwrap_or_else(|| prover.prove());
    let meaning = source.meaning();
    let source = meaning.as_deref().unwrap_or(source);
    let judge = std::cell::LazyCell::new(|| Judge::new(source, program));
    let is_proved = proof.doubts.is_empty();
    let found = if is_proved {
        Findings::NONE
    } else {
        investigate(&judge, &mut prover, &proof, options)
    };
    let verdict = match found.listed.first() {
        _ if is_proved => Verdict::Proved,
        Some(first) if first.witness.is_some() => Verdict::Refuted,
        _ => Verdict::Unproved,
    };
    let safe_ranges = (options.safe_ranges && !is_proved).then(|| safe::safe_ranges(program));
    let warnings = options.warnings.then(|| accuracy::warnings(&judge));
    Report {
        verdict,
        findings: found.listed,
        unlisted: found.unlisted,
        warnings: warnings.unwrap_or_default(),
        safe_ranges: safe_ranges.unwrap_or_default(),
        rest_proved: found.rest_proved,
        ranges: proof.ranges,
    }
}

/// Searches for a witness of each doubt in `proof`.
fn investigate(
    judge: &Judge<'_>,
    prover: &mut Prover<'_>,
    proof: &Proof,
    options: &Options<'_>,
) -> Findings {
    let mut search = |confirms| {
        let search = Search::new(judge.program, &proof.doubts, confirms);
        search.run(prover, &judge.rows, options.inputs)
    };
    let hits = search(None);
    let found = Findings::of(judge, proof, &hits, options.simulate);
    if hits.is_empty() || found.listed.iter().any(|it| it.witness.is_some()) {
        return found;
    }
    // Kernels add in another order than the search does, so a fault that hangs on rounding may not
    // repeat. Then each candidate goes before them.
    let confirms = |hit: &Hit| options.simulate.is_some_and(|it| judge.confirms(hit, it));
    Findings::of(judge, proof, &search(Some(&confirms)), options.simulate)
}

/// Runs `program` op by op on `inputs`, as a machine with these `habits` does, and gives the ops whose
/// faults do harm. Unlike a kernel, this sees integers wrap, and whether an overflow is absorbed.
///
/// Gives `None` if the inputs do not fit the program.
pub fn replay(program: &Program, inputs: &[Tensor], habits: Option<u64>) -> Option<Vec<NodeId>> {
    let data = draw::given(program.graph(), inputs)?;
    let mut unlimited = usize::MAX;
    let trial = trial::Runner::new(program, habits)?.run(&data, &mut unlimited)?;
    Some(sightings(program.graph(), &trial).into_keys().collect())
}

/// The type of the elements of output number `output`.
fn output_dtype(graph: &Graph, output: usize) -> DType {
    graph[graph.outputs()[output].node].ty.dtype
}

/// For each node, whether it is one of `roots` or depends on one.
fn downstream(graph: &Graph, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
    let mut reached = vec![false; graph.nodes().len()];
    for root in roots {
        reached[root.index()] = true;
    }
    for (id, node) in graph.nodes() {
        reached[id.index()] |= node.args.iter().any(|arg| reached[arg.index()]);
    }
    reached
}
