//! Rewrites a graph into an equal one that f32 arithmetic can evaluate.
//!
//! First a search chooses among identities ([`rules`]). Then each [`repair`] adds what no identity
//! can: regimes, masks, scales and clamps, only where the ranges ask for them. Nothing here is
//! trusted: the checker judges the result.

mod algebra;
mod cuts;
mod estimate;
mod raise;
mod region;
mod repair;
mod rules;
mod search;
#[cfg(test)]
mod testing;

pub(crate) use search::own::OwnRules;
pub use search::own::{Rule, Term};

use actlow_ir::{DType, Error, Graph, Origin, Target};
use rustc_hash::FxHashSet;
use std::cell::RefCell;
use std::fmt;

/// One use of a rule or a repair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[non_exhaustive]
pub struct Rewrite {
    /// Its name.
    pub rule: &'static str,
    /// What it does, in a line.
    pub summary: &'static str,
    /// What the user wrote where it applied.
    #[serde(skip)]
    pub origin: Origin,
}

impl fmt::Display for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.rule, self.summary)
    }
}

/// The name of a rule or a repair, and what it does.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Law {
    name: &'static str,
    summary: &'static str,
}

impl Law {
    const fn new(name: &'static str, summary: &'static str) -> Self {
        Self { name, summary }
    }
}

/// What the stabiliser has done.
#[derive(Debug, Default)]
pub(crate) struct Log {
    pub rewrites: Vec<Rewrite>,
    /// Whether a budget ended some search.
    pub exhausted: bool,
    seen: FxHashSet<Rewrite>,
}

impl Log {
    fn note(&mut self, law: Law, origin: Origin) {
        let rewrite = Rewrite {
            rule: law.name,
            summary: law.summary,
            origin,
        };
        if self.seen.insert(rewrite) {
            self.rewrites.push(rewrite);
        }
    }
}

/// How much speed to give up for a proof.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Caution {
    /// Only what the ranges ask for, so that a safe form stays as cheap as it was.
    Measured,
    /// For when the checker objects: search at every magnitude, and clamp to every known range.
    Thorough,
}

/// The stable form of `graph`: all f32 between its inputs and outputs, with exact constants.
pub(crate) fn stabilise(
    graph: &Graph,
    target: &Target,
    caution: Caution,
    own: &OwnRules,
) -> Result<(Graph, Log), Error> {
    let goal = search::Goal {
        target,
        precision: precision(graph),
        caution,
        own,
    };
    let log = RefCell::new(Log::default());
    let graph = repair::run(repair::BEFORE_RAISING, graph.clone(), goal, &log)?;
    let raised = repair::run(repair::BEFORE_SEARCH, raise::raise(&graph)?, goal, &log)?;
    let chosen = region::improve(&raised, goal, &mut log.borrow_mut())?;
    own.status()?;
    let repaired = repair::run(repair::AFTER_SEARCH, chosen, goal, &log)?;
    Ok((repaired, log.into_inner()))
}

/// The most precise type that an output has. One that is no float counts as `f32`.
fn precision(graph: &Graph) -> DType {
    let outputs = graph.outputs().iter();
    outputs
        .map(|output| graph[output.node].ty.dtype)
        .map(|dtype| if dtype.is_float() { dtype } else { DType::F32 })
        .min()
        .unwrap_or(DType::F32)
}
