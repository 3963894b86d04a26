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
mod padded;
mod prover;
mod report;
mod safe;
mod search;
mod simplify;
mod steer;
#[cfg(test)]
mod tests;
mod trial;
mod witness;

pub use batches::batch_dimensions;
pub use report::{Finding, Kind, Report, SafeRange, Verdict, Warning, number, numbers};
pub use witness::{Sample, Witness};

use actlow_ir::{Graph, Interval, NodeId, Program, Tensor};
use confirm::Judge;
use prover::Prover;
use search::{Hit, Search};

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
    let (mut findings, mut rest_proved, mut safe_ranges) = (Vec::new(), true, Vec::new());
    let mut unlisted = 0;
    if !proof.doubts.is_empty() {
        let mut search = |confirms| {
            let search = Search::new(program, &proof.doubts, confirms);
            search.run(&mut prover, &judge.rows, options.inputs)
        };
        let hits = search(None);
        (findings, rest_proved, unlisted) =
            findings::collect(&judge, &proof, &hits, options.simulate);
        // Kernels add in another order than the search does, so a fault that hangs on rounding may
        // not repeat. Then each candidate goes before them.
        let is_denied = !hits.is_empty() && findings.iter().all(|it| it.witness.is_none());
        let confirms = |hit: &Hit| options.simulate.is_some_and(|it| judge.confirms(hit, it));
        if is_denied {
            let hits = search(Some(&confirms));
            (findings, rest_proved, unlisted) =
                findings::collect(&judge, &proof, &hits, options.simulate);
        }
        if options.safe_ranges {
            safe_ranges = safe::safe_ranges(program);
        }
    }
    let verdict = match findings.first() {
        _ if proof.doubts.is_empty() => Verdict::Proved,
        Some(Finding {
            witness: Some(_), ..
        }) => Verdict::Refuted,
        _ => Verdict::Unproved,
    };
    Report {
        verdict,
        findings,
        unlisted,
        warnings: if options.warnings {
            accuracy::warnings(&judge)
        } else {
            Vec::new()
        },
        safe_ranges,
        rest_proved,
        ranges: proof.ranges,
    }
}

/// Runs `program` op by op on `inputs`, as a machine with these `habits` does, and gives the ops whose
/// faults do harm. Unlike a kernel, this sees integers wrap, and whether an overflow is absorbed.
///
/// Gives `None` if the inputs do not fit the program.
pub fn replay(program: &Program, inputs: &[Tensor], habits: Option<u64>) -> Option<Vec<NodeId>> {
    let data = draw::given(program.graph(), inputs)?;
    let mut unlimited = usize::MAX;
    let trial = trial::Runner::new(program, habits)?.run(&data, &mut unlimited)?;
    Some(
        search::sightings(program.graph(), &trial)
            .into_keys()
            .collect(),
    )
}

/// For each node, whether it is one of `roots` or depends on one.
fn downstream(graph: &Graph, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
    let mut reached = vec![false; graph.nodes().len()];
    roots
        .into_iter()
        .for_each(|root| reached[root.index()] = true);
    for (id, node) in graph.nodes() {
        reached[id.index()] |= node.args.iter().any(|arg| reached[arg.index()]);
    }
    reached
}
