//! Decides what to report: each independent fault once, and none of its echoes.

use super::confirm::Judge;
use super::search::{Hit, fits};
use super::simplify::simplify;
use super::{Doubt, Finding, Kind, Proof, Simulate, describe, downstream};
use actlow_ir::target::Fault;
use actlow_ir::{NodeId, Op, Origin, Program};

/// The most findings of one report.
const MOST: usize = 20;

/// The findings, refuted ones first; whether all is proved but results that are too large; and how
/// many more ops there was no room for.
pub fn collect(
    judge: &Judge<'_>,
    proof: &Proof,
    hits: &[Hit],
    simulate: Option<Simulate<'_>>,
) -> (Vec<Finding>, bool, usize) {
    let graph = judge.program.graph();
    let mut findings: Vec<_> = hits
        .iter()
        .filter_map(|hit| refute(judge, proof, hit, simulate))
        .collect();
    findings.sort_by_key(|finding| finding.kind == Kind::ResultTooLarge);

    let nodes = |too_large: bool| {
        let all = findings.iter();
        all.filter(move |it| (it.kind == Kind::ResultTooLarge) == too_large)
            .map(|it| it.node)
    };
    let refuted = with_fused_products(judge.program, nodes(true).chain(nodes(false)));
    let [echoes, too_large] = [false, true].map(|kind| downstream(graph, nodes(kind)));
    // The last op, and the other steps of the op that was refuted, overflow along with the result.
    let goes_along = |doubt: &Doubt| {
        let origin = graph[doubt.node].origin;
        let is_last = graph
            .outputs()
            .iter()
            .any(|output| output.node == doubt.node);
        let is_step = |node: NodeId| {
            graph[node].origin == origin && origin.within.is_none() && origin != Origin::default()
        };
        doubt.kind == Kind::Overflow
            && !doubt.regrouped
            && too_large[doubt.node.index()]
            && (is_last || nodes(true).any(is_step))
    };
    let open = proof
        .doubts
        .iter()
        .filter(|doubt| !refuted[doubt.node.index()] && !goes_along(doubt));
    let rest_proved = open.clone().next().is_none() && nodes(false).next().is_none();
    let mut open: Vec<_> = open.filter(|doubt| !echoes[doubt.node.index()]).collect();
    let mut unlisted = open.split_off(open.len().min(MOST)).len();
    findings.extend(open.into_iter().map(|doubt| {
        describe::finding(judge, doubt.node, doubt.kind, None, doubt.regrouped, proof)
    }));

    // One place in the text, such as a power or a named op, is reported once for each kind of fault.
    let mut distinct = Vec::<Finding>::new();
    for finding in findings {
        let repeats = |earlier: &Finding| match finding.kind {
            Kind::ResultTooLarge => earlier.message == finding.message,
            kind => {
                earlier.kind == kind
                    && earlier.origin == finding.origin
                    && finding.origin != Origin::default()
            }
        };
        if !distinct.iter().any(repeats) {
            distinct.push(finding);
        }
    }
    unlisted += distinct.split_off(distinct.len().min(MOST)).len();
    (distinct, rest_proved, unlisted)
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
    let dtype = graph[graph.outputs()[hit.sighting.output].node].ty.dtype;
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
