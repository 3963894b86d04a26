//! Computes elements at rising precision, until each is known well enough.

use super::Evaluated;
use super::arithmetic::Arithmetic;
use super::enclosure::Precision;
use super::layout::Elements;
use super::plain::Plain;
use super::walk::Walk;
use crate::{DType, Error, NodeId, Tensor};

/// A resolved float is within this share of an `f32` unit in the last place of the real value.
const TOLERANCE: f64 = 1.0 / 1024.0;

/// What is known of the wanted elements of one node.
#[derive(Default)]
pub(super) struct Settled {
    pub(super) values: Vec<f64>,
    /// Where in `values` an `i64` lost digits, and what it is.
    large_integers: Vec<(usize, i64)>,
    /// Where in `values` the answer is still open.
    pub(super) open: Vec<usize>,
}

/// Some elements of each of some nodes.
pub(super) type Wanted = [(NodeId, Elements)];

/// Climbs the `ladder` until the `wanted` elements are settled.
pub(super) fn settle(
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
            if let Some(value) = value_of::<A>(real, dtype) {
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
fn value_of<A: Arithmetic>(real: &A::Real, dtype: DType) -> Option<f64> {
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
    /// Values that need no further attempt.
    pub(super) fn known(values: Vec<f64>) -> Self {
        Self {
            values,
            ..Self::default()
        }
    }

    /// The values as integers, with all their digits.
    pub(super) fn wholes(&self) -> Vec<i64> {
        let mut wholes: Vec<_> = self.values.iter().map(|&value| value as i64).collect();
        for &(slot, whole) in &self.large_integers {
            wholes[slot] = whole;
        }
        wholes
    }

    pub(super) fn into_evaluated(self, dtype: DType, shape: &[usize]) -> Result<Evaluated, Error> {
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
