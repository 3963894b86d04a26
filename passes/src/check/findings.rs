//! Decides what to report: each independent fault once, and none of its echoes.

use super::confirm::Judge;
use super::sighting::{Hit, fits};
use super::simplify::simplify;
use super::{Doubt, Finding, Kind, Proof, Simulate, describe, downstream, output_dtype};
use actlow_ir::target::Fault;
use actlow_ir::{NodeId, Op, Origin, Program};

/// The most findings of one report.
const MOST: usize = 20;

/// What is reported of a proof's doubts.
pub struct Findings {
    /// Those with a witness come first.
    pub listed: Vec<Finding>,
    /// How many more ops there was no room for.
    pub unlisted: usize,
    /// Whether all is proved but results that are too large.
    pub rest_proved: bool,
}

impl Findings {
    /// For a proof without doubts.
    pub const NONE: Self = Self {
        listed: Vec::new(),
        unlisted: 0,
        rest_proved: true,
    };

    pub fn of(
        judge: &Judge<'_>,
        proof: &Proof,
        hits: &[Hit],
        simulate: Option<Simulate<'_>>,
    ) -> Self {
        let (too_large, faults): (Vec<_>, Vec<_>) = hits
            .iter()
            .filter_map(|hit| refute(judge, proof, hit, simulate))
            .partition(|finding| finding.kind == Kind::ResultTooLarge);
        let mut open = still_open(judge.program, proof, &faults, &too_large);
        let rest_proved = open.is_empty() && faults.is_empty();

        let echoes = downstream(judge.program.graph(), faults.iter().map(|it| it.node));
        open.retain(|doubt| !echoes[doubt.node.index()]);
        let unproved = open.iter().take(MOST).map(|doubt| {
            describe::finding(judge, doubt.node, doubt.kind, None, doubt.regrouped, proof)
        });
        let mut listed = distinct(faults.into_iter().chain(too_large).chain(unproved));
        let unlisted = open.len().saturating_sub(MOST) + listed.len().saturating_sub(MOST);
        listed.truncate(MOST);
        Self {
            listed,
            unlisted,
            rest_proved,
        }
    }
}

/// The doubts that no witness accounts for, of a fault or of a result that is too large.
fn still_open(
    program: &Program,
    proof: &Proof,
    faults: &[Finding],
    too_large: &[Finding],
) -> Vec<Doubt> {
    let graph = program.graph();
    let refuted = with_fused_products(program, faults.iter().chain(too_large).map(|it| it.node));
    let after_too_large = downstream(graph, too_large.iter().map(|it| it.node));
    // The last op, and the other steps of the op that was refuted, overflow along with the result.
    let goes_along = |doubt: &Doubt| {
        let origin = graph[doubt.node].origin;
        let is_last = graph.outputs().iter().any(|it| it.node == doubt.node);
        let is_step = origin.within.is_none()
            && origin != Origin::default()
            && too_large.iter().any(|it| graph[it.node].origin == origin);
        doubt.kind == Kind::Overflow
            && !doubt.regrouped
            && after_too_large[doubt.node.index()]
            && (is_last || is_step)
    };
    let is_open = |doubt: &Doubt| !refuted[doubt.node.index()] && !goes_along(doubt);
    proof.doubts.iter().copied().filter(is_open).collect()
}

/// Keeps one finding of each kind for one place in the text, such as a power or a named op.
fn distinct(findings: impl Iterator<Item = Finding>) -> Vec<Finding> {
    let mut kept = Vec::<Finding>::new();
    for finding in findings {
        let repeats = |earlier: &Finding| match finding.kind {
            Kind::ResultTooLarge => earlier.message == finding.message,
            kind => {
                earlier.kind == kind
                    && earlier.origin == finding.origin
                    && finding.origin != Origin::default()
            }
        };
        if !kept.iter().any(repeats) {
            kept.push(finding);
        }
    }
    kept
}

/// The finding for `hit`, on the simplest data at which the simulator confirms it.
fn refute(
    judge: &Judge<'_>,
    proof: &Proof,
    hit: &Hit,
    simulate: Option<Simulate<'_>>,
) -> Option<Finding> {
    let graph = judge.program.graph();
    let simplest = simplify(graph, &judge.rows, hit);
    let confirmed = |hit: &&Hit| simulate.is_none_or(|simulate| judge.confirms(hit, simulate));
    let hit = [&simplest, hit].into_iter().find(confirmed)?;
    let witness = judge.witness_of(hit);
    let dtype = output_dtype(graph, hit.sighting.output);
    let is_by_formula = matches!(graph[hit.node].op, Op::Map(func)
        if judge.program.target().builtin(func).is_some_and(|it| !it.formulas.is_empty()));
    let kind = match hit.sighting.fault {
        _ if witness.right.is_finite() && !fits(dtype, witness.right) => Kind::ResultTooLarge,
        Fault::Overflow if witness.right.is_infinite() => Kind::ResultTooLarge,
        Fault::Overflow => Kind::Overflow,
        // To the user, a quotient inside a built-in that grows past its domain is an overflow.
        Fault::OutsideDomain if is_by_formula => Kind::Overflow,
        Fault::OutsideDomain => Kind::OutsideDomain,
        Fault::NonFiniteOperand => Kind::NonFinite,
        _ => Kind::Invalid,
    };
    let doubt = proof.doubts.iter().find(|doubt| doubt.node == hit.node);
    let regrouped = witness.habits.is_some() && doubt.is_some_and(|doubt| doubt.regrouped);
    Some(describe::finding(
        judge,
        hit.node,
        kind,
        Some(witness),
        regrouped,
        proof,
    ))
}

/// Marks `nodes`, and the products that fault as part of one of them once fused.
fn with_fused_products(program: &Program, nodes: impl Iterator<Item = NodeId>) -> Vec<bool> {
    use actlow_ir::Func::{Add, Mul, Sub};
    let (graph, fuses) = (program.graph(), program.target().fuses);
    let mut marked = vec![false; graph.nodes().len()];
    for id in nodes {
        marked[id.index()] = true;
        for &arg in &graph[id].args {
            marked[arg.index()] |= fuses
                && matches!(
                    (&graph[id].op, &graph[arg].op),
                    (Op::Map(Add | Sub), Op::Map(Mul))
                );
        }
    }
    marked
}
