//! The part of a graph that one kernel computes.

use super::{Grouping, Pick, Space};
use crate::index::Index;
use crate::manifest::Slot;
use actlow_ir::{Dim, NodeId, Type};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// Values over one space. It holds reductions along the space's rows, or one scan, sort or fold of
/// bags, or none of those.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub space: Space,
    /// Operands first.
    pub values: Vec<Value>,
    /// Where each loaded node is stored.
    pub homes: BTreeMap<NodeId, Slot>,
    pub writes: Vec<Write>,
    pub picks: Vec<Pick>,
    /// The sorted index that it makes, or that its scatter follows.
    pub grouping: Option<Grouping>,
    /// If it only stands in for the checks of later regions, a size that is 0 where those do not run.
    pub stands_in_for: Option<Dim>,
}

/// A position in [`Region::values`].
pub(crate) type ValueId = usize;

/// One element of a node. A node that is needed at several positions has a value for each.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub node: NodeId,
    pub position: Rc<Index>,
    pub kind: Kind,
    pub args: SmallVec<[ValueId; 3]>,
    /// Whether it changes along a row. One that does not is computed once for the row.
    pub varies: bool,
    /// The longest chain of reductions that ends at or before it.
    pub level: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Load,
    /// Computed by one thread from its arguments.
    Local,
    Reduce,
    Scan,
    /// Combines the terms of each row's bag.
    Bags,
    Sort,
}

#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub value: ValueId,
    pub slot: Slot,
    /// The type of the tensor in the slot, of which the value may fill only a part.
    pub ty: Type,
    pub position: Index,
    /// Whether there is an element to write for each of a row's, rather than one for the row.
    pub varies: bool,
}

impl Region {
    /// A region with no homes or writes yet.
    pub(super) fn new(space: Space, values: Vec<Value>, picks: Vec<Pick>) -> Self {
        Self {
            space,
            values,
            homes: BTreeMap::new(),
            writes: Vec::new(),
            picks,
            grouping: None,
            stands_in_for: None,
        }
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = ValueId> {
        (0..self.values.len()).filter(move |&id| self.values[id].kind == kind)
    }

    pub fn loads(&self) -> impl Iterator<Item = &Value> {
        self.values.iter().filter(|value| value.kind == Kind::Load)
    }

    /// The nodes that it loads.
    pub(super) fn loaded(&self) -> BTreeSet<NodeId> {
        self.loads().map(|load| load.node).collect()
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.of_kind(kind).next().is_some()
    }

    /// The reductions, in stages that each depend only on those before.
    pub fn stages(&self) -> Vec<Vec<ValueId>> {
        let mut stages = BTreeMap::<_, Vec<_>>::new();
        for id in self.of_kind(Kind::Reduce) {
            stages.entry(self.values[id].level).or_default().push(id);
        }
        stages.into_values().collect()
    }

    /// The arguments of some values.
    pub fn operands(&self, ids: &[ValueId]) -> Vec<ValueId> {
        let args = ids.iter().flat_map(|&id| &self.values[id].args);
        args.copied().collect()
    }

    /// The values that are written.
    pub fn results(&self) -> Vec<ValueId> {
        self.writes.iter().map(|write| write.value).collect()
    }

    /// What each pass over a row is for: the operands of each stage, and then the results.
    pub fn passes(&self) -> Vec<Vec<ValueId>> {
        let stages = self.stages().into_iter().map(|stage| self.operands(&stage));
        stages.chain([self.results()]).collect()
    }

    /// The writes that do, or do not, vary along a row.
    pub fn writes_that(&self, vary: bool) -> Vec<&Write> {
        let chosen = self.writes.iter().filter(|write| write.varies == vary);
        chosen.collect()
    }

    /// What a thread must load and compute to have `targets` once the folds are known, in order.
    pub fn needed(&self, targets: impl IntoIterator<Item = ValueId>) -> Vec<ValueId> {
        let mut wanted = vec![false; self.values.len()];
        targets.into_iter().for_each(|id| wanted[id] = true);
        let mut needed = Vec::new();
        for (id, value) in self.values.iter().enumerate().rev() {
            if wanted[id] && matches!(value.kind, Kind::Load | Kind::Local) {
                value.args.iter().for_each(|&arg| wanted[arg] = true);
                needed.push(id);
            }
        }
        needed.reverse();
        needed
    }
}
