//! How much an output moves when the inputs do.

use super::enclosure::Precision;
use super::layout::Elements;
use super::settle::settle;
use super::walk::Walk;
use crate::{Error, Graph, Op, Tensor};

/// The condition number κ = Σ|xᵢ·∂y/∂xᵢ| / |y| at the given `positions` of one output.
///
/// Slopes are measured by nudging the inputs, so any spelling of a function gives the same κ.
/// Where an element depends on many of an input's elements, these are nudged in groups, in which
/// slopes may cancel. The figure is then too low, which only makes
/// [`allowed_ulp`](super::allowed_ulp) stricter.
pub fn condition(
    graph: &Graph,
    inputs: &[Tensor],
    output: usize,
    positions: &[usize],
) -> Result<Vec<f64>, Error> {
    let graph = &*graph.meaning()?;
    let mut walk = Walk::new(graph, inputs)?;
    let node = walk.output_with(output, positions)?;
    let elements = Elements::sorted(positions.to_vec());
    let wanted = [(node, elements.clone())];
    let mut values_under = |nudge| {
        walk.nudge = Some(nudge);
        walk.steer()?;
        Ok::<_, Error>(settle(&walk, &wanted, Precision::LADDER).remove(0).values)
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
