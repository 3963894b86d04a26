//! The elements that a kernel ranges over.

use super::Role;
use crate::index::Index;
use actlow_ir::{Axes, Dim};

/// A shape in which neighbouring axes that are all kept, or all folded, have become one run.
///
/// A *row* is the set of elements that fold into one result, whether or not they are adjacent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Space {
    pub runs: Vec<Run>,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub extent: Dim,
    /// Whether a reduction or a scan goes along it.
    pub folded: bool,
}

impl Space {
    /// The space of elementwise work, in which each element is a row.
    pub fn flat(shape: &[Dim]) -> Self {
        let runs = vec![Run {
            extent: Dim::product(shape),
            folded: false,
        }];
        Self {
            runs,
            role: Role::Plain,
        }
    }

    /// The space of a fold along `axes`, of which there is at least one.
    pub fn folding(shape: &[Dim], axes: Axes) -> Self {
        let mut runs: Vec<Run> = Vec::new();
        for (axis, extent) in shape.iter().cloned().enumerate() {
            let folded = axes.contains(axis);
            match runs.last_mut() {
                _ if extent.is_one() && !folded => {}
                Some(last) if last.folded == folded => last.extent = &last.extent * &extent,
                _ => runs.push(Run { extent, folded }),
            }
        }
        Self {
            runs,
            role: Role::Plain,
        }
    }

    /// The run along which memory is contiguous.
    pub fn innermost(&self) -> &Run {
        &self.runs[self.runs.len() - 1]
    }

    pub fn rows(&self) -> Dim {
        self.extent(false)
    }

    pub fn row_length(&self) -> Dim {
        self.extent(true)
    }

    pub fn count(&self) -> Dim {
        &self.rows() * &self.row_length()
    }

    /// The current element's position in a tensor of the space's own shape.
    pub fn element(&self) -> Index {
        self.position(|_| true)
    }

    /// The current row's position in a tensor with an element for each row.
    pub fn row(&self) -> Index {
        self.position(|run| !run.folded)
    }

    /// The position that visits each element of a tensor of `shape` once, if there is one.
    pub fn covering(&self, shape: &[Dim]) -> Option<Index> {
        let count = Dim::product(shape);
        match self.role {
            Role::Sort(_) => Some(self.element()),
            Role::Plain if count == self.count() => Some(self.element()),
            _ => (count == self.rows()).then(|| self.row()),
        }
    }

    /// Whether `position` changes along a row.
    pub fn varies(&self, position: &Index) -> bool {
        position.depends_on(&|run| self.runs[run].folded)
    }

    fn extent(&self, folded: bool) -> Dim {
        let runs = self.runs.iter().filter(|run| run.folded == folded);
        Dim::product(runs.map(|run| &run.extent))
    }

    fn position(&self, counted: impl Fn(&Run) -> bool) -> Index {
        let runs = self.runs.iter().enumerate().filter(|(_, run)| counted(run));
        runs.fold(Index::default(), |outer, (index, run)| {
            outer * &run.extent + Index::coordinate(index, &run.extent)
        })
    }
}
