//! Keeps what a reader works out in proportion to the data that the model holds.
//!
//! A few bytes can ask for a constant of any size. Past the allowance a value counts as unknown,
//! which loses some precision and no soundness.

use std::cell::Cell;

/// Counts elements.
#[derive(Default)]
pub(crate) struct Allowance {
    granted: Cell<usize>,
    spent: Cell<usize>,
}

impl Allowance {
    /// What every model may spend.
    const BASE: usize = 1 << 20;

    /// Work this small is not counted, so that arithmetic on shapes always goes through.
    const SLIGHT: usize = 1 << 8;

    pub fn grant(&self, elements: usize) {
        self.granted.update(|sum| sum.saturating_add(elements));
    }

    /// Whether a tensor of this size is in proportion.
    pub fn covers(&self, elements: usize) -> bool {
        elements <= self.granted.get().saturating_add(Self::BASE)
    }

    /// Takes `elements`, if so many are left.
    pub fn spend(&self, elements: usize) -> bool {
        let total = self.spent.get().saturating_add(elements);
        match elements {
            ..=Self::SLIGHT => return true,
            _ if self.covers(total) => self.spent.set(total),
            _ => return false,
        }
        true
    }
}
