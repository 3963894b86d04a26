//! Which elements of its operands each element of a node reads.

use super::routes::Sources;
use crate::Axes;
use std::collections::BTreeSet;

/// Maps row-major positions in one shape to positions in another tensor.
#[derive(Clone, Debug)]
pub(super) struct View {
    offset: usize,
    /// The size and stride of each axis, innermost first, with contiguous axes merged.
    axes: Vec<(usize, usize)>,
}

impl View {
    /// Takes a size and a stride for each axis, outermost first.
    pub(super) fn new(
        offset: usize,
        outermost_first: impl DoubleEndedIterator<Item = (usize, usize)>,
    ) -> Self {
        let mut axes: Vec<(usize, usize)> = Vec::new();
        for (size, stride) in outermost_first.rev().filter(|&(size, _)| size != 1) {
            match axes.last_mut() {
                Some((inner, step)) if *inner * *step == stride => *inner *= size,
                _ => axes.push((size, stride)),
            }
        }
        Self { offset, axes }
    }

    /// Reads `operand` at the same coordinates, with 0 along its axes of size 1.
    pub(super) fn broadcast(shape: &[usize], operand: &[usize]) -> Self {
        Self::new(0, (0..shape.len()).map(broadcast_axis(shape, operand)))
    }

    /// Runs over the given `axes` of a tensor, at 0 along the others.
    pub(super) fn along(shape: &[usize], axes: Axes) -> Self {
        let strides = strides(shape);
        Self::new(0, axes.iter().map(|axis| (shape[axis], strides[axis])))
    }

    /// Gives each element's coordinate along `axis`.
    pub(super) fn coordinate(shape: &[usize], axis: usize) -> Self {
        Self::new(
            0,
            (0..shape.len()).map(|other| (shape[other], usize::from(other == axis))),
        )
    }

    pub(super) fn len(&self) -> usize {
        self.axes.iter().map(|&(size, _)| size).product()
    }

    #[inline]
    pub(super) fn at(&self, mut position: usize) -> usize {
        let Some((&(_, outer_stride), inner)) = self.axes.split_last() else {
            return self.offset;
        };
        let mut target = self.offset;
        for &(size, stride) in inner {
            target += position % size * stride;
            position /= size;
        }
        target + position * outer_stride
    }
}

/// The distance between neighbours along each axis of a row-major tensor.
pub(super) fn strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len())
        .map(|axis| shape[axis + 1..].iter().product())
        .collect()
}

/// Gives the size of an axis of `shape`, and the stride along it of an `operand` that broadcasts.
fn broadcast_axis(shape: &[usize], operand: &[usize]) -> impl Fn(usize) -> (usize, usize) {
    let strides = strides(operand);
    move |axis| match operand.get(axis) {
        None | Some(1) => (shape[axis], 0),
        Some(_) => (shape[axis], strides[axis]),
    }
}

/// The elements of one operand that each element of a reduction reads.
pub(super) struct Group {
    /// From the result's position to the first of them.
    pub(super) first: View,
    /// From a term's rank to its distance from the first.
    pub(super) rest: View,
}

impl Group {
    /// For an `operand` that broadcasts to the shape of the `terms`.
    pub(super) fn new(terms: &[usize], axes: Axes, operand: &[usize]) -> Self {
        let step = &broadcast_axis(terms, operand);
        Self {
            first: View::new(0, Axes::all(terms.len()).without(axes).iter().map(step)),
            rest: View::new(0, axes.iter().map(step)),
        }
    }
}

/// How a node reads its operands.
pub(super) enum Access<'a> {
    /// One element of each operand.
    Each(Vec<View>),
    /// One element of one operand. Each operand gives a run of this length in turn.
    Joined(Vec<usize>),
    /// A group of elements of each operand.
    Groups(Vec<Group>),
    /// The elements that data has chosen in operand number `from`. Where that is not the first, also
    /// the same position in the first.
    Routed { sources: &'a Sources, from: usize },
    /// The same position in each operand, and the node's own element `stride` before.
    Running { coordinate: View, stride: usize },
}

/// The operand and the position in it that [`Access::Joined`] reads.
pub(super) fn joined(runs: &[usize], position: usize) -> (usize, usize) {
    let total: usize = runs.iter().sum();
    let (lap, mut rest) = (position / total, position % total);
    let mut operand = 0;
    while rest >= runs[operand] {
        rest -= runs[operand];
        operand += 1;
    }
    (operand, lap * runs[operand] + rest)
}

impl Access<'_> {
    /// Sorts `positions`, adds the node's own that they need, and calls `read` with each operand
    /// and position in it that they read.
    pub(super) fn trace(
        &self,
        positions: &mut Vec<usize>,
        operands: usize,
        mut read: impl FnMut(usize, usize),
    ) {
        positions.sort_unstable();
        positions.dedup();
        if let Self::Running { coordinate, stride } = self {
            let mut prefixes = BTreeSet::new();
            for mut position in positions.iter().copied() {
                while prefixes.insert(position) && coordinate.at(position) > 0 {
                    position -= stride;
                }
            }
            *positions = prefixes.into_iter().collect();
        }
        for &position in &*positions {
            match self {
                Self::Each(views) => {
                    (0..operands).for_each(|operand| read(operand, views[operand].at(position)))
                }
                Self::Joined(runs) => {
                    let (operand, position) = joined(runs, position);
                    read(operand, position);
                }
                Self::Groups(groups) => {
                    for (operand, Group { first, rest }) in groups.iter().enumerate() {
                        let first = first.at(position);
                        (0..rest.len()).for_each(|rank| read(operand, first + rest.at(rank)));
                    }
                }
                Self::Routed { sources, from } => {
                    (sources.of(position).iter()).for_each(|&source| read(*from, source));
                    if *from > 0 {
                        read(0, position);
                    }
                }
                Self::Running { .. } => (0..operands).for_each(|operand| read(operand, position)),
            }
        }
    }
}

/// Some positions in a tensor, in rising order.
#[derive(Clone)]
pub(super) enum Elements {
    All,
    Only(Vec<usize>),
}

impl Elements {
    pub(super) const NONE: Self = Self::Only(Vec::new());

    pub(super) fn sorted(mut positions: Vec<usize>) -> Self {
        positions.sort_unstable();
        positions.dedup();
        Self::Only(positions)
    }

    /// How many there are, in a tensor of `len` elements.
    pub(super) fn count(&self, len: usize) -> usize {
        match self {
            Self::All => len,
            Self::Only(positions) => positions.len(),
        }
    }

    /// The position that has `rank` others before it.
    #[inline]
    pub(super) fn position(&self, rank: usize) -> usize {
        match self {
            Self::All => rank,
            Self::Only(positions) => positions[rank],
        }
    }

    /// The inverse of [`Elements::position`].
    #[inline]
    pub(super) fn rank(&self, position: usize) -> usize {
        match self {
            Self::All => position,
            Self::Only(positions) => positions.partition_point(|&other| other < position),
        }
    }

    pub(super) fn subset(&self, ranks: &[usize]) -> Self {
        Self::Only(ranks.iter().map(|&rank| self.position(rank)).collect())
    }

    pub(super) fn add(&mut self, position: usize) {
        if let Self::Only(positions) = self {
            // A matrix product asks for each element many times over.
            if positions.len() == positions.capacity() {
                positions.sort_unstable();
                positions.dedup();
                positions.reserve(positions.len());
            }
            positions.push(position);
        }
    }
}
