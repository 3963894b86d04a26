//! What the ops that data steers ask of a region.
//!
//! - A gather is no load of its own. Its operand is wanted at a position with a [picked](Atom::Picked)
//!   coordinate, so whatever computes that operand fuses too.
//! - A check reports through a write to [`Slot::Status`], in the last region that looks at all of its
//!   elements anyway, or else in one of its own.
//! - Segments, and the updates that a scatter sends to each slot, are *bags*: the rows of a space
//!   whose every row has its own stretch of the folded run.
//! - A scatter finds its bags in a [`Grouping`], which an earlier region makes by sorting the index.

use super::{Candidate, Destination, Fuser, Kind, Region, Space, ValueId, Write};
use crate::emit::intern;
use crate::index::{Atom, Index};
use crate::manifest::{Size, Slot};
use actlow_ir::{Axes, Combine, Dim, Fold, Graph, Node, NodeId, Op, Rule, Type};
use std::rc::Rc;

/// What a space is for, beyond elementwise work, reductions and scans.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Plain,
    /// Each row is an element of `node`, whose `count` bags share the folded run.
    Bags {
        node: NodeId,
        count: Dim,
        /// Whether their elements are added in whatever order threads arrive.
        unordered: bool,
    },
    /// Each row is sorted, for an argsort or for the [`Grouping`] of a scatter.
    Sort(NodeId),
}

impl Role {
    pub fn is_unordered(&self) -> bool {
        matches!(*self, Self::Bags { unordered, .. } if unordered)
    }
}

/// A coordinate that a thread reads from an index.
#[derive(Clone, Debug)]
pub(crate) struct Pick {
    pub index: ValueId,
    /// An index that is not below this gives the coordinate 0, and its gather discards the element.
    pub extent: Dim,
}

/// An index into an axis of size `extent`, with each of its rows sorted.
#[derive(Clone, Debug)]
pub(crate) struct Grouping {
    pub rows: Size,
    pub length: Size,
    extent: Size,
    /// Two words for each element, in order: where it was in its row, and its value.
    pub records: Slot,
    /// For each row and each multiple of the stride, the number of its elements below that.
    pub marks: Slot,
}

impl Grouping {
    /// The values from one mark to the next. It is 1 unless the marks would then take more memory than
    /// the records, so scratch grows with the index and not with what it points into.
    pub fn stride(&self) -> Size {
        let most = (self.length.clone() * 2).max(1);
        self.extent.clone().div_ceil(most).max(1)
    }

    pub fn marks_in_a_row(&self) -> Size {
        self.extent.clone().div_ceil(self.stride()) + 1
    }

    pub fn record_bytes(&self) -> Size {
        self.rows.clone() * self.length.clone() * 8
    }

    pub fn mark_bytes(&self) -> Size {
        self.rows.clone() * self.marks_in_a_row() * 4
    }
}

/// The index node, the axis and the extent that make a [`Grouping`], which scatters may share.
pub(super) type Sorted = (NodeId, usize, Dim);

/// The index node and position, and the extent, of each [`Pick`] of a region that is being grown.
pub(super) type Picks = Vec<(NodeId, Rc<Index>, Dim)>;

/// Whether `node` is a sum that the unordered form of a program leaves to atomics.
fn is_float_sum(node: &Node) -> bool {
    use Fold::Sum;
    let is_sum = match node.op {
        Op::Scatter { combine, .. } => combine == Combine::Sum,
        Op::Reduce(fold, _) | Op::Scan { fold, .. } | Op::Segments(fold, _) => fold == Sum,
        _ => false,
    };
    is_sum && node.ty.dtype.is_float()
}

/// The space in which the elements of `id` are bags, if they are.
pub(super) fn bags_of(graph: &Graph, id: NodeId, unordered: bool) -> Option<Space> {
    let node = &graph[id];
    let unordered = unordered && is_float_sum(node);
    let (terms, axis) = match node.op {
        Op::Scatter { axis, .. } => (node.args[2], axis),
        Op::Segments(_, axis) => (node.args[0], axis),
        Op::Scan { axis, .. } if unordered => (node.args[0], axis),
        Op::Reduce(_, axes) if unordered => {
            let space = Space::folding(&graph[node.args[0]].ty.shape, axes);
            return Some(space.for_bags(id, 1.into(), unordered));
        }
        _ => return None,
    };
    let mut shape = node.ty.shape.clone();
    shape.insert(axis + 1, graph[terms].ty.shape[axis].clone());
    let space = Space::folding(&shape, Axes::one(axis + 1));
    Some(space.for_bags(id, shape[axis].clone(), unordered))
}

impl Space {
    fn for_bags(self, node: NodeId, count: Dim, unordered: bool) -> Self {
        let role = Role::Bags {
            node,
            count,
            unordered,
        };
        Self { role, ..self }
    }

    /// The space in which `user` sorts `keys` along `axis`.
    pub(super) fn sorting(keys: &Type, axis: usize, user: NodeId) -> Self {
        Self {
            role: Role::Sort(user),
            ..Self::folding(&keys.shape, Axes::one(axis))
        }
    }

    /// The place of the current element among the terms of all bags, which lie along `axis` of `result`.
    fn term(&self, result: &[Dim], axis: usize) -> Index {
        let (run, length) = (
            self.runs.iter().take_while(|run| !run.folded),
            self.row_length(),
        );
        let along = Index::coordinate(run.count(), &length);
        self.row().moved(result, axis, along, &length)
    }
}

/// The operands of an indexed op or of a value of the [`Role`], and the position of each. The terms
/// of bags come last.
pub(super) fn operands(
    graph: &Graph,
    space: &Space,
    node: &Node,
    kind: Kind,
    position: &Index,
    picks: &mut Picks,
) -> Option<Vec<(NodeId, Index)>> {
    let (args, shape) = (&node.args, &node.ty.shape);
    let broadcast = |arg: NodeId| position.through(&Op::Broadcast, shape, &graph[arg].ty.shape);
    Some(match (&node.op, kind) {
        (_, Kind::Load) => return None,
        (Op::Checked(check), _) if check.rule == Rule::Offsets => {
            let previous = Atom::Previous(Rc::new(position.clone()));
            vec![(args[0], position.clone()), (args[0], previous.into())]
        }
        (&Op::Gather(axis), _) => {
            let (at, extent) = (broadcast(args[1]), &graph[args[0]].ty.shape[axis]);
            let source = Rc::new(at.clone());
            let nth = intern(picks, (args[1], source.clone(), extent.clone()));
            let picked = Atom::Picked(space.runs.len() + nth, source, extent.clone());
            let moved = position.moved(shape, axis, picked.into(), extent);
            vec![(args[0], moved), (args[1], at)]
        }
        (Op::Scatter { .. }, Kind::Sort) => vec![(args[1], space.element())],
        (&Op::Scatter { axis, .. }, _) => {
            vec![(args[0], space.row()), (args[2], space.term(shape, axis))]
        }
        (&Op::Segments(_, axis), _) => {
            vec![
                (args[1], broadcast(args[1])),
                (args[0], space.term(shape, axis)),
            ]
        }
        (&Op::Scan { axis, .. }, Kind::Bags) => vec![(args[0], space.term(shape, axis))],
        (_, Kind::Bags) => vec![(args[0], space.element())],
        _ => return None,
    })
}

impl Region {
    /// The index nodes that wait for a fold of this region. Addresses are needed before that.
    pub(super) fn late_indices(&self) -> impl Iterator<Item = NodeId> {
        let indices = self.picks.iter().map(|pick| &self.values[pick.index]);
        let late = indices.filter(|index| index.level > 0);
        late.map(|index| index.node)
    }

    /// The buffers that its kernels may bind beside its tensors.
    pub(super) fn workspaces(&self, graph: &Graph) -> usize {
        match self.space.role {
            Role::Bags { node, .. } if matches!(graph[node].op, Op::Scatter { .. }) => 3,
            _ => 1,
        }
    }

    /// The checks of which it computes every element, unless its space is empty.
    fn whole_checks(&self, graph: &Graph) -> Vec<ValueId> {
        let mut is_whole = vec![false; self.values.len()];
        for root in self.results().into_iter().chain(self.of_kind(Kind::Sort)) {
            is_whole[root] = true;
        }
        let mut checks = Vec::new();
        for (id, value) in self.values.iter().enumerate().rev() {
            if !is_whole[id] {
                continue;
            }
            let wholly_used = match (&graph[value.node].op, &value.args[..]) {
                (Op::Slice { .. }, _) => &[],
                (Op::Gather(_), [_, index @ ..]) => index,
                (Op::Checked(_), [_, ..]) => {
                    checks.push(id);
                    &value.args[..1]
                }
                (_, all) => all,
            };
            wholly_used.iter().for_each(|&arg| is_whole[arg] = true);
        }
        checks
    }

    /// Whether its schedule can make a write of `id`, which no output asked for.
    fn can_report(&self, id: ValueId) -> bool {
        let (position, space) = (&self.values[id].position, &self.space);
        match space.role {
            Role::Plain => !self.has(Kind::Scan),
            Role::Sort(_) => space.varies(position),
            // Bags need not cover their run, so another loop goes along it, once for all rows.
            Role::Bags { .. } => {
                !space.varies(position) || !position.depends_on(&|run| !space.runs[run].folded)
            }
        }
    }
}

impl Fuser<'_> {
    pub(super) fn require_checks(&mut self) {
        for (node, _) in self.graph.checks() {
            self.store_whole(node, Slot::Status);
        }
    }

    /// Lets `region`, which may bind one more buffer, report the checks that it computes anyway.
    pub(super) fn take_checks(&mut self, region: &mut Region) {
        let is_report = |destination: &Destination| destination.slot == Slot::Status;
        for id in region.whole_checks(self.graph) {
            let (value, space) = (&region.values[id], &region.space);
            let (node, ty) = (value.node, &self.graph[value.node].ty);
            let is_due = !self.checked_unless_empty.contains_key(&node);
            let Some(destinations) = self.pending.get_mut(&node) else {
                continue;
            };
            if !is_due || !destinations.iter().any(is_report) || !region.can_report(id) {
                continue;
            }
            let varies = space.varies(&value.position);
            let places = if varies { space.count() } else { space.rows() };
            let repeats = places.divide(&Dim::product(&ty.shape));
            if let Some(1..) = repeats.and_then(|repeats| repeats.as_fixed()) {
                destinations.retain(|destination| !is_report(destination));
                if destinations.is_empty() {
                    self.pending.remove(&node);
                }
            } else {
                self.checked_unless_empty.insert(node, places);
            }
            region.writes.push(Write {
                value: id,
                slot: Slot::Status,
                ty: ty.clone(),
                position: Index::clone(&value.position),
                varies,
            });
        }
    }

    /// A size that makes `region` needless unless it is 0, as a later region then makes its reports.
    pub(super) fn stands_in_for(&self, region: &Region) -> Option<Dim> {
        let later = region.writes.iter().map(|write| {
            let node = region.values[write.value].node;
            (self.checked_unless_empty.get(&node)).filter(|_| write.slot == Slot::Status)
        });
        let later: Vec<_> = later.collect::<Option<_>>()?;
        (!later.is_empty()).then(|| Dim::product(later))
    }

    /// Where the scatter of `region`, if it has one, will find its index sorted.
    pub(super) fn grouping_for(&mut self, region: &Region) -> Option<Grouping> {
        let (&Role::Bags { node, .. }, graph) = (&region.space.role, self.graph) else {
            return None;
        };
        let Op::Scatter { axis, .. } = graph[node].op else {
            return None;
        };
        let (index, extent) = (graph[node].args[1], &graph[node].ty.shape[axis]);
        let allocate = || {
            let space = Space::sorting(&graph[index].ty, axis, node);
            let grouping = Grouping {
                rows: space.rows().into(),
                length: space.row_length().into(),
                extent: extent.into(),
                records: Slot::Scratch(self.scratch.len()),
                marks: Slot::Scratch(self.scratch.len() + 1),
            };
            (self.scratch).extend([grouping.record_bytes(), grouping.mark_bytes()]);
            (node, grouping)
        };
        let sorted = self.groupings.entry((index, axis, extent.clone()));
        Some(sorted.or_insert_with(allocate).1.clone())
    }

    /// The region for the latest grouping, once no scatter that could share it is still to come.
    pub(super) fn next_grouping(&mut self) -> Option<Region> {
        let latest = self.pending.last_key_value().map(|(&node, _)| node);
        let entry = self.groupings.last_entry();
        let entry = entry.filter(|entry| Some(entry.key().0) >= latest)?;
        let ((index, axis, _), (scatter, grouping)) = entry.remove_entry();
        let space = Space::sorting(&self.graph[index].ty, axis, scatter);
        let (candidate, _) = self.narrow(scatter, &space);
        let region = self.commit(Candidate {
            roots: Vec::new(),
            ..candidate
        });
        Some(Region {
            grouping: Some(grouping),
            ..region
        })
    }
}
