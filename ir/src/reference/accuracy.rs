//! The measure of error, and the bar that lowered kernels are held to.

use super::enclosure::Precision;
use super::layout::Elements;
use super::resolve;
use super::walk::Walk;
use crate::{DType, Error, Graph, Op};

/// Results below this magnitude may flush to zero.
const FLUSHABLE: f64 = 1.0 / (1_u128 << 100) as f64;

/// How far `got` is from the unrounded `exact`, in units in the last place of `dtype`.
///
/// A result below 2^-100 may be anything from 0 to 2^-100 at no cost, and an `f16` subnormal may
/// be 0 on a target that `flushes`. A wrong infinity or NaN is infinitely far.
#[inline]
pub fn ulp_error(dtype: DType, got: f64, exact: f64, flushes: bool) -> f64 {
    if !got.is_finite() || !exact.is_finite() {
        let right = got == dtype.round(exact) || (got.is_nan() && exact.is_nan());
        return if right { 0.0 } else { f64::INFINITY };
    }
    let flushed = flushes && got == 0.0 && dtype.is_float() && exact.abs() < dtype.min_normal();
    if flushed || (exact.abs() < FLUSHABLE && got.abs() <= FLUSHABLE) {
        return 0.0;
    }
    (got - exact).abs() / dtype.ulp(exact)
}

/// The bar for [`ulp_error`] at condition number `kappa`, after reductions over `terms` elements.
pub fn allowed_ulp(kappa: f64, terms: usize) -> f64 {
    8.0 * kappa.max(1.0) + libm::log2(terms.max(1) as f64)
}

pub(super) fn condition(
    mut walk: Walk<'_>,
    output: usize,
    positions: &[usize],
) -> Result<Vec<f64>, Error> {
    let graph = walk.graph();
    let node = super::output_with(&walk, output, positions)?;
    let elements = Elements::sorted(positions.to_vec());
    let wanted = [(node, elements.clone())];
    let mut values_under = |nudge| {
        walk.nudge = Some(nudge);
        walk.steer()?;
        Ok::<_, Error>(resolve(&walk, &wanted, Precision::LADDER).remove(0).values)
    };

    let base = values_under(Nudge::NOTHING)?;
    let mut change = vec![0.0; base.len()];
    for nudge in nudges(graph) {
        for ((total, nudged), base) in change.iter_mut().zip(values_under(nudge)?).zip(&base) {
            let step = (nudged - base).abs();
            *total += if step.is_finite() { step } else { 0.0 };
        }
    }
    let kappa = |&position: &usize| match elements.rank(position) {
        rank if change[rank] == 0.0 => 0.0,
        rank => change[rank] / (Nudge::SIZE * base[rank].abs()),
    };
    Ok(positions.iter().map(kappa).collect())
}

/// Shrinks one group of an input's elements a little, to measure slopes. Groups go by position and
/// by sign, since neighbours of one sign tend to pull the same way.
#[derive(Clone, Copy)]
pub(super) struct Nudge {
    pub(super) input: usize,
    group: usize,
    groups: usize,
}

impl Nudge {
    /// The relative change, which is exact in `f64`.
    const SIZE: f64 = 1.0 / (1 << 26) as f64;
    const NOTHING: Self = Self {
        input: usize::MAX,
        group: 0,
        groups: 1,
    };

    pub(super) fn apply(self, position: usize, x: f64) -> f64 {
        let group = (2 * position + usize::from(x < 0.0)) % self.groups;
        if group == self.group {
            x * (1.0 - Self::SIZE)
        } else {
            x
        }
    }
}

/// Splits the elements of the float inputs into groups.
fn nudges(graph: &Graph) -> Vec<Nudge> {
    /// A prime, so that the strides of ordinary shapes do not put a whole row into one group.
    const RESIDUES: usize = 17;
    let mixes = graph.live().any(|(_, node)| {
        matches!(
            node.op,
            Op::Reduce(..)
                | Op::Scan { .. }
                | Op::Recurrence(_)
                | Op::Slice { .. }
                | Op::Transpose(_)
        ) || node.op.is_indexed()
    });
    let groups = if mixes { 2 * RESIDUES } else { 1 };
    let floats = graph
        .inputs()
        .iter()
        .enumerate()
        .filter(|(_, input)| input.ty.dtype.is_float());
    floats
        .flat_map(|(input, _)| {
            (0..groups).map(move |group| Nudge {
                input,
                group,
                groups,
            })
        })
        .collect()
}
