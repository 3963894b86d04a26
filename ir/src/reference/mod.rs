//! What a graph means: real-number mathematics on its inputs, rounded once into each output's type.
//!
//! Every element is first computed in `f64` with a running bound on its error. Those that overflow
//! or cancel are computed again in intervals of rising precision, whose exponents have no limit,
//! up to [`MAX_BITS`]. Nothing here knows of rewriting, so it can judge the rewriter.

mod accuracy;
mod activations;
mod arithmetic;
mod dyadic;
mod enclosure;
mod functions;
mod layout;
mod plain;
mod routes;
mod semantics;
#[cfg(test)]
mod tests;
mod walk;

pub use accuracy::{allowed_ulp, ulp_error};

use crate::{DType, Error, Graph, NodeId, Tensor};
use arithmetic::Arithmetic;
use enclosure::Precision;
use layout::Elements;
use plain::Plain;
use walk::Walk;

/// The precision past which an element is reported as unresolved.
pub const MAX_BITS: u64 = 1536;

/// The most elements that any one value of a graph may have.
pub const MAX_ELEMENTS: usize = 1 << 27;

/// A resolved float is within this share of an `f32` unit in the last place of the real value.
const TOLERANCE: f64 = 1.0 / 1024.0;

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
        Some(values) => vec![Settled {
            values,
            ..Settled::default()
        }],
        None => {
            let whole = graph.outputs().iter().map(|it| (it.node, Elements::All));
            resolve(&walk, &whole.collect::<Vec<_>>(), Precision::LADDER)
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
    let node = output_with(&walk, output, &[position])?;
    let wanted = [(node, Elements::sorted(vec![position]))];
    let work = walk.work::<Precision>(&wanted);
    let rungs = Precision::LADDER.into_iter();
    let settled = resolve(&walk, &wanted, rungs.filter(|it| work <= it.affordable)).remove(0);
    Ok(settled.open.is_empty().then(|| settled.values[0]))
}

/// The node of an output, provided that it has these `positions`.
fn output_with(walk: &Walk<'_>, output: usize, positions: &[usize]) -> Result<NodeId, Error> {
    let Some(node) = walk.graph().outputs().get(output).map(|output| output.node) else {
        return Err(Error::new(format!("there is no output number {output}")));
    };
    match positions.iter().find(|&&at| at >= walk.len(node)) {
        Some(outside) => Err(Error::new(format!("the output has no element {outside}"))),
        None => Ok(node),
    }
}

/// The condition number κ = Σ|xᵢ·∂y/∂xᵢ| / |y| at the given `positions` of one output.
///
/// Slopes are measured by nudging the inputs, so any spelling of a function gives the same κ.
/// Where an element depends on many of an input's elements, these are nudged in groups, in which
/// slopes may cancel. The figure is then too low, which only makes [`allowed_ulp`] stricter.
pub fn condition(
    graph: &Graph,
    inputs: &[Tensor],
    output: usize,
    positions: &[usize],
) -> Result<Vec<f64>, Error> {
    accuracy::condition(Walk::new(&*graph.meaning()?, inputs)?, output, positions)
}

/// What is known of the wanted elements of one node.
#[derive(Default)]
struct Settled {
    values: Vec<f64>,
    /// Where in `values` an `i64` lost digits, and what it is.
    large_integers: Vec<(usize, i64)>,
    /// Where in `values` the answer is still open.
    open: Vec<usize>,
}

/// Some elements of each of some nodes.
type Wanted = [(NodeId, Elements)];

/// Climbs the `ladder` until the `wanted` elements are settled.
fn resolve(
    walk: &Walk<'_>,
    wanted: &Wanted,
    ladder: impl IntoIterator<Item = Precision>,
) -> Vec<Settled> {
    let mut results: Vec<_> = wanted.iter().map(|_| Settled::default()).collect();
    attempt(walk, &Plain, wanted, &mut results);
    for precision in ladder {
        if results.iter().all(|result| result.open.is_empty()) {
            break;
        }
        let open = results.iter().zip(wanted);
        let open = open.map(|(result, (node, all))| (*node, all.subset(&result.open)));
        let open: Vec<_> = open.collect();
        attempt(walk, &precision, &open, &mut results);
    }
    results
}

/// Computes the `wanted` elements: all that are asked for at first, and then those still open.
fn attempt<A: Arithmetic>(
    walk: &Walk<'_>,
    arithmetic: &A,
    wanted: &Wanted,
    results: &mut [Settled],
) {
    let columns = walk.run(arithmetic, wanted);
    for ((node, wanted), result) in wanted.iter().zip(results) {
        let dtype = walk.graph()[*node].ty.dtype;
        let count = wanted.count(walk.len(*node));
        let retried = std::mem::take(&mut result.open);
        if result.values.is_empty() {
            result.values = vec![f64::NAN; count];
        }
        for rank in 0..count {
            let real = &columns[node.index()].get(wanted.position(rank)).real;
            let slot = retried.get(rank).copied().unwrap_or(rank);
            if let Some(value) = settle::<A>(real, dtype) {
                result.values[slot] = value;
            } else if let Some(whole) = A::whole(real).filter(|_| dtype.is_int()) {
                result.values[slot] = whole as f64;
                result.large_integers.push((slot, whole));
            } else {
                result.open.push(slot);
            }
        }
    }
}

/// The value, if it is known well enough for an output of this type.
fn settle<A: Arithmetic>(real: &A::Real, dtype: DType) -> Option<f64> {
    let bounds = A::bounds(real);
    if bounds.lo == bounds.hi || bounds.lo.is_nan() {
        return Some(bounds.lo);
    }
    if bounds.least_magnitude() == f64::MAX {
        return Some(bounds.lo + bounds.hi);
    }
    let width = bounds.hi - bounds.lo;
    let narrow = width <= TOLERANCE * DType::F32.ulp(bounds.least_magnitude());
    let middle = if bounds.contains(0.0) {
        0.0
    } else {
        bounds.lo + width / 2.0
    };
    (narrow && dtype.is_float()).then_some(middle)
}

impl Settled {
    /// The values as integers, with all their digits.
    fn wholes(&self) -> Vec<i64> {
        let mut wholes: Vec<_> = self.values.iter().map(|&value| value as i64).collect();
        for &(slot, whole) in &self.large_integers {
            wholes[slot] = whole;
        }
        wholes
    }

    fn into_evaluated(self, dtype: DType, shape: &[usize]) -> Result<Evaluated, Error> {
        let storable = |&value: &f64| {
            if value.is_nan() && !dtype.is_float() {
                0.0
            } else {
                value
            }
        };
        let mut rounded = Tensor::from_values(dtype, shape, self.values.iter().map(storable))?;
        if dtype == DType::I64 {
            let mut bytes = rounded.bytes().to_vec();
            for (slot, whole) in self.large_integers {
                bytes.as_chunks_mut().0[slot] = whole.to_le_bytes();
            }
            rounded = Tensor::from_bytes(dtype, shape, bytes)?;
        }
        Ok(Evaluated {
            rounded,
            exact: self.values,
            unresolved: self.open,
        })
    }
}
