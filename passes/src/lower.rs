//! From a graph to a program that the checker can prove.

use crate::check::{Proof, prove};
use crate::expand;
use crate::fence::{Fencing, fence};
use crate::stabilise::{Caution, Rewrite, stabilise};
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
    let graph = &*graph.meaning()?;
    let first = candidate(graph, target, Caution::Measured)?;
    if first.0 == 0 {
        return Ok(first.1);
    }
    let second = candidate(graph, target, Caution::Thorough)?;
    Ok(if second.0 < first.0 {
        second.1
    } else {
        first.1
    })
}

/// One way to lower `graph`, and the number of ops in it that are not proved.
fn candidate(graph: &Graph, target: &Target, caution: Caution) -> Result<(usize, Lowered), Error> {
    let (stable, log) = stabilise(graph, target, caution)?;
    let expanded = expand::lowered(&stable, target)?;
    let fenced = |graph: &Graph, fencing| {
        if target.regroups || target.fuses {
            fence(graph, fencing)
        } else {
            Ok(graph.clone())
        }
    };
    let attempt = |fencing| {
        let program = Program::new(fenced(expanded.graph(), fencing)?, target.clone())?;
        Ok::<_, Error>((prove(&program), program, fencing))
    };
    let mut best = attempt(Fencing::Sensitive)?;
    if best.0.doubts.iter().any(|doubt| doubt.regrouped) {
        best = attempt(Fencing::All)?;
    }
    let (proof, program, fencing) = best;
    Ok((
        proof.doubts.len(),
        Lowered {
            program,
            stable: fenced(&stable, fencing)?,
            rewrites: log.rewrites,
            exhausted: log.exhausted,
            proof,
        },
    ))
}
