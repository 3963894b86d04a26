//! From a graph to a program that the checker can prove.

use crate::check::{Proof, prove};
use crate::expand;
use crate::fence::{Fencing, fence};
use crate::stabilise::{Caution, Log, OwnRules, Rewrite, Rule, stabilise};
use actlow_ir::{Error, Graph, Program, Target};

/// A graph, stabilised and expanded for one target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lowered {
    /// What the kernels compute.
    pub program: Program,
    /// The stable form, before its functions are expanded.
    pub stable: Graph,
    /// The rules and repairs that shaped it.
    pub rewrites: Vec<Rewrite>,
    /// Whether a budget ended a search. The result is right all the same.
    pub exhausted: bool,
    /// What the prover made of the program.
    pub proof: Proof,
}

/// Stabilises and expands `graph`. Where the checker objects to the result, more cautious
/// candidates are tried, and the one with the fewest doubts is returned.
pub fn lower(graph: &Graph, target: &Target) -> Result<Lowered, Error> {
    lower_with(graph, target, &[])
}

/// Does what [`lower`] does, with the caller's `rules` beside the built-in ones.
pub fn lower_with(graph: &Graph, target: &Target, rules: &[Rule]) -> Result<Lowered, Error> {
    let (graph, own) = (&*graph.meaning()?, &OwnRules::new(rules));
    let mut best = Candidate::new(graph, target, Caution::Measured, own)?;
    if !best.proof.doubts.is_empty() {
        let second = Candidate::new(graph, target, Caution::Thorough, own)?;
        best = std::cmp::min_by_key(best, second, |candidate| candidate.proof.doubts.len());
    }
    Ok(Lowered {
        stable: fenced(best.stable, target, best.fencing)?,
        program: best.program,
        rewrites: best.log.rewrites,
        exhausted: best.log.exhausted,
        proof: best.proof,
    })
}

/// One way to lower a graph.
struct Candidate {
    /// Not yet fenced.
    stable: Graph,
    log: Log,
    fencing: Fencing,
    program: Program,
    proof: Proof,
}

impl Candidate {
    fn new(
        graph: &Graph,
        target: &Target,
        caution: Caution,
        own: &OwnRules,
    ) -> Result<Self, Error> {
        let (stable, log) = stabilise(graph, target, caution, own)?;
        let expanded = expand::lowered(&stable, target)?;
        let attempt = |fencing| {
            let program = Program::new(
                fenced(expanded.graph().clone(), target, fencing)?,
                target.clone(),
            )?;
            Ok::<_, Error>((prove(&program), program, fencing))
        };
        let mut best = attempt(Fencing::Sensitive)?;
        if best.0.doubts.iter().any(|doubt| doubt.regrouped) {
            best = attempt(Fencing::All)?;
        }
        let (proof, program, fencing) = best;
        Ok(Self {
            stable,
            log,
            fencing,
            program,
            proof,
        })
    }
}

/// `graph` with the fences that `target` needs.
fn fenced(graph: Graph, target: &Target, fencing: Fencing) -> Result<Graph, Error> {
    if target.regroups || target.fuses {
        fence(&graph, fencing)
    } else {
        Ok(graph)
    }
}
