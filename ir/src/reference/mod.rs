//! What a graph means: real-number mathematics on its inputs, rounded once into each output's type.
//!
//! Every element is first computed in `f64` with a running bound on its error. Those that overflow
//! or cancel are computed again in intervals of rising precision, whose exponents have no limit,
//! up to [`MAX_BITS`]. Nothing here knows of rewriting, so it can judge the rewriter.

mod accuracy;
mod activations;
mod arithmetic;
mod condition;
mod dyadic;
mod enclosure;
mod functions;
mod layout;
mod plain;
mod routes;
mod semantics;
mod settle;
#[cfg(test)]
mod tests;
mod walk;

pub use accuracy::{allowed_ulp, ulp_error};
pub use condition::condition;

use crate::{Error, Graph, Tensor};
use enclosure::Precision;
use layout::Elements;
use settle::{Settled, settle};
use walk::Walk;

/// The precision past which an element is reported as unresolved.
pub const MAX_BITS: u64 = 1536;

/// The most elements that any one value of a graph may have.
pub const MAX_ELEMENTS: usize = 1 << 27;

/// The meaning of one output.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Evaluated {
    /// The result in the output's type.
    pub rounded: Tensor,
    /// The result before that rounding, to 2^-10 of an `f32` unit in the last place.
    pub exact: Vec<f64>,
    /// The positions that [`MAX_BITS`] did not settle. They hold NaN, or 0 in an integer type.
    pub unresolved: Vec<usize>,
}

/// Computes each output of `graph`, in the order declared. An index that breaks its check is an
/// error that has an [`index`](Error::index).
pub fn evaluate(graph: &Graph, inputs: &[Tensor]) -> Result<Vec<Evaluated>, Error> {
    let graph = &*graph.meaning()?;
    let walk = Walk::new(graph, inputs)?;
    let settled = match walk.one_function() {
        Some(values) => vec![Settled::known(values)],
        None => {
            let whole = graph.outputs().iter().map(|it| (it.node, Elements::All));
            settle(&walk, &whole.collect::<Vec<_>>(), Precision::LADDER)
        }
    };
    let results = graph.outputs().iter().zip(settled);
    results
        .map(|(output, settled)| {
            settled.into_evaluated(graph[output.node].ty.dtype, walk.shape(output.node))
        })
        .collect()
}

/// The unrounded value at one `position` of one output, unless it is unresolved. Only what that
/// element reads is computed. The work is bounded: the more it reads, the less the precision rises.
#[doc(hidden)]
pub fn element(
    graph: &Graph,
    inputs: &[Tensor],
    output: usize,
    position: usize,
) -> Result<Option<f64>, Error> {
    let graph = &*graph.meaning()?;
    let walk = Walk::new(graph, inputs)?;
    let node = walk.output_with(output, &[position])?;
    let wanted = [(node, Elements::sorted(vec![position]))];
    let work = walk.work::<Precision>(&wanted);
    let rungs = Precision::LADDER.into_iter();
    let settled = settle(&walk, &wanted, rungs.filter(|it| work <= it.affordable)).remove(0);
    Ok(settled.open.is_empty().then(|| settled.values[0]))
}
