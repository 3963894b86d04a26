//! Divides a graph into regions, one for each step of the manifest.
//!
//! Regions are made last first. Each starts from the latest node that still has to be stored, takes
//! in all that it can compute for itself, and leaves what it must load to be stored by an earlier
//! one. It then adopts other stores that fit its space and need nothing more from memory.

mod grow;
mod in_place;
mod indexed;
mod inflated;
mod region;
mod space;

pub(crate) use in_place::overwrite;
pub(crate) use indexed::{Grouping, Pick, Role};
pub(crate) use region::{Kind, Region, Value, ValueId, Write};
pub(crate) use space::{Run, Space};

use crate::index::Index;
use crate::manifest::{Size, Slot};
use actlow_ir::{Axes, Dim, Graph, NodeId, Op, Type};
use grow::{Growth, folds_nothing, narrowing_cuts};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// How many stores a region tries to adopt in vain before it gives up, which keeps time linear.
const MOST_REFUSALS: usize = 8;

pub(crate) struct Fused {
    /// In the order of execution.
    pub regions: Vec<Region>,
    /// The bytes in each [`Slot::Scratch`].
    pub scratch: Vec<Size>,
    /// Whether each node is [inflated].
    pub inflated: Vec<bool>,
}

/// Fuses `graph` into regions that each bind at most `most_buffers` tensors. If it is to be
/// `unordered`, every sum of floats becomes one of bags.
pub(crate) fn fuse(graph: &Graph, most_buffers: usize, unordered: bool) -> Fused {
    let bags = graph
        .nodes()
        .map(|(id, _)| indexed::bags_of(graph, id, unordered));
    let bags: Vec<_> = bags.collect();
    let mut fuser = Fuser {
        graph,
        most_buffers,
        anchors: anchors(graph, &bags),
        bags,
        inflated: inflated::inflated(graph),
        computed: vec![0; graph.nodes().len()],
        pending: BTreeMap::new(),
        groupings: BTreeMap::new(),
        checked_unless_empty: BTreeMap::new(),
        scratch: Vec::new(),
    };
    for (index, output) in graph.outputs().iter().enumerate() {
        fuser.store_whole(output.node, Slot::Output(index));
    }
    fuser.require_checks();
    let mut regions = Vec::new();
    loop {
        regions.extend(std::iter::from_fn(|| fuser.next_grouping()));
        let Some((&node, _)) = fuser.pending.last_key_value() else {
            break;
        };
        match graph[node].op {
            Op::Concat(axis) => fuser.store_parts(node, axis),
            _ => regions.push(fuser.region_from(node)),
        }
    }
    regions.reverse();
    Fused {
        regions,
        scratch: fuser.scratch,
        inflated: fuser.inflated,
    }
}

struct Fuser<'a> {
    graph: &'a Graph,
    most_buffers: usize,
    anchors: Vec<Option<NodeId>>,
    /// The space of each node whose elements are bags.
    bags: Vec<Option<Space>>,
    inflated: Vec<bool>,
    /// The number of finished regions that compute each node.
    computed: Vec<u8>,
    /// The stores that no region makes yet. They will all come before the region being made.
    pending: BTreeMap<NodeId, Vec<Destination>>,
    /// The same for the sorts that scatters wait for, each with one of those scatters.
    groupings: BTreeMap<indexed::Sorted, (NodeId, Grouping)>,
    /// The checks that a region reports only if this size is not 0. They stay pending.
    checked_unless_empty: BTreeMap<NodeId, Dim>,
    scratch: Vec<Size>,
}

/// Where a node is to be stored.
#[derive(Clone)]
struct Destination {
    slot: Slot,
    ty: Type,
    /// From the innermost `concat` outwards; empty if the node is the whole tensor.
    placements: Vec<Placement>,
}

impl Destination {
    /// The write by which `region` stores `value` here.
    fn write(self, region: &Region, value: ValueId) -> Write {
        let own = &region.values[value];
        let mut position = Index::clone(&own.position);
        for placement in &self.placements {
            position = placement.apply(&position);
        }
        Write {
            value,
            slot: self.slot,
            ty: self.ty,
            position,
            varies: own.kind == Kind::Scan || region.space.varies(&own.position),
        }
    }
}

/// Each `block` elements of a part go `start` elements into a `stride` of the joined tensor.
#[derive(Clone)]
struct Placement {
    block: Dim,
    stride: Dim,
    start: Dim,
}

impl Placement {
    fn apply(&self, position: &Index) -> Index {
        let (outer, inner) = position.divide(&self.block);
        outer * &self.stride + inner + self.start.clone().into()
    }
}

/// A region that may yet adopt more stores.
struct Candidate {
    region: Region,
    roots: Vec<NodeId>,
    results: Vec<ValueId>,
}

impl Fuser<'_> {
    fn store(&mut self, node: NodeId, destination: Destination) {
        if Dim::product(&self.graph[node].ty.shape) != Dim::default() {
            self.pending.entry(node).or_default().push(destination);
        }
    }

    fn store_whole(&mut self, node: NodeId, slot: Slot) {
        let destination = Destination {
            slot,
            ty: self.graph[node].ty.clone(),
            placements: Vec::new(),
        };
        self.store(node, destination);
    }

    /// A `concat` is no work of its own: each part is written straight into its place.
    fn store_parts(&mut self, joined: NodeId, axis: usize) {
        let node = &self.graph[joined];
        for whole in self.pending.remove(&joined).unwrap_or_default() {
            let mut start = Dim::default();
            for &part in &node.args {
                let block = Dim::product(&self.graph[part].ty.shape[axis..]);
                let next = &start + &block;
                let stride = Dim::product(&node.ty.shape[axis..]);
                let placement = Placement {
                    block,
                    stride,
                    start,
                };
                let mut destination = whole.clone();
                destination.placements.insert(0, placement);
                self.store(part, destination);
                start = next;
            }
        }
    }

    /// The region that stores `root`, and whichever earlier stores it can adopt.
    fn region_from(&mut self, root: NodeId) -> Region {
        let (mut candidate, cuts) = self.narrow(root, &self.space_of(root));
        let mut refusals = 0;
        for (&other, _) in self.pending.range(..root).rev() {
            match self.adopt(&candidate, other, &cuts) {
                Some(larger) => candidate = larger,
                None if refusals == MOST_REFUSALS => break,
                None => refusals += 1,
            }
        }
        self.commit(candidate)
    }

    /// The candidate for `root` alone, and the cuts with which a kernel can compute it.
    fn narrow(&self, root: NodeId, space: &Space) -> (Candidate, FxHashSet<NodeId>) {
        let mut cuts = FxHashSet::default();
        loop {
            let candidate =
                (self.grow(&[root], space.clone(), &cuts)).expect("a node fits its own space");
            let region = &candidate.region;
            // One buffer is for the root.
            let wide = narrowing_cuts(
                region,
                self.most_buffers - 1 - region.workspaces(self.graph),
            );
            let wide = (wide.into_iter()).flat_map(|cut| region.deflated(cut, &self.inflated));
            let more: Vec<_> = wide.chain(region.late_indices()).collect();
            if more.is_empty() {
                return (candidate, cuts);
            }
            cuts.extend(more);
        }
    }

    fn space_of(&self, id: NodeId) -> Space {
        let node = &self.graph[id];
        match (&node.op, self.anchors[id.index()]) {
            (_, Some(anchor)) if let Some(space) = &self.bags[anchor.index()] => space.clone(),
            (&Op::ArgSort { axis, .. }, _) => Space::sorting(&node.ty, axis, id),
            (&(Op::Scan { axis, .. } | Op::Recurrence(axis)), _) => {
                Space::folding(&node.ty.shape, Axes::one(axis))
            }
            (_, Some(anchor)) => match self.graph[anchor].op {
                Op::Reduce(_, axes) => {
                    Space::folding(&self.graph[self.graph[anchor].args[0]].ty.shape, axes)
                }
                _ => unreachable!("an anchor is a reduction"),
            },
            (_, None) => Space::flat(&node.ty.shape),
        }
    }

    fn grow(&self, roots: &[NodeId], space: Space, cuts: &FxHashSet<NodeId>) -> Option<Candidate> {
        let flat = Space::flat(&self.graph[roots[0]].ty.shape);
        let growth = Growth {
            graph: self.graph,
            space,
            computed: &self.computed,
            cuts,
            bags: &self.bags,
            inflated: &self.inflated,
        };
        let (region, results) = growth.grow(roots)?;
        let folds = [Kind::Reduce, Kind::Scan, Kind::Bags, Kind::Sort];
        if !folds.into_iter().any(|kind| region.has(kind)) && region.space != flat {
            return self.grow(roots, flat, cuts);
        }
        Some(Candidate {
            region,
            roots: roots.to_vec(),
            results,
        })
    }

    /// `candidate` with `other` as one more root, if that stores nothing that was not to be stored.
    fn adopt(
        &self,
        candidate: &Candidate,
        other: NodeId,
        cuts: &FxHashSet<NodeId>,
    ) -> Option<Candidate> {
        let before = &candidate.region;
        let space = if before.has(Kind::Reduce) || before.space.role != Role::Plain {
            before.space.clone()
        } else {
            self.space_of(other)
        };
        if let Role::Sort(_) = space.role {
            return None;
        }
        let larger = self.grow(&[&candidate.roots[..], &[other]].concat(), space, cuts)?;
        let (old, new) = (before.loaded(), larger.region.loaded());
        let is_free = |&node: &NodeId| match self.graph[node].op {
            Op::Input(_) => true,
            _ => {
                !larger.roots.contains(&node) && (old.contains(&node) || self.home(node).is_some())
            }
        };
        let writes: usize = larger
            .roots
            .iter()
            .map(|root| self.pending[root].len())
            .sum();
        let fits = new.len() + writes + larger.region.workspaces(self.graph) <= self.most_buffers
            && larger.region.late_indices().next().is_none();
        (fits && !larger.region.has(Kind::Scan) && new.iter().all(is_free)).then_some(larger)
    }

    /// Where a region made now can load `node` from.
    fn home(&self, node: NodeId) -> Option<Slot> {
        if let Op::Input(index) = self.graph[node].op {
            return Some(Slot::Input(index));
        }
        let mut destinations = self.pending.get(&node)?.iter();
        let whole = destinations.find(|it| it.placements.is_empty() && it.slot != Slot::Status);
        whole.map(|destination| destination.slot)
    }

    /// Gives the region its writes, and makes a pending store of each load that has no home yet.
    fn commit(&mut self, candidate: Candidate) -> Region {
        let mut region = candidate.region;
        let loads = region.loaded();
        let room = self.most_buffers - loads.len() - region.workspaces(self.graph);
        for (root, value) in candidate.roots.into_iter().zip(candidate.results) {
            let mut destinations = self.pending.remove(&root).unwrap_or_default();
            for surplus in destinations.split_off(room.min(destinations.len())) {
                self.store(root, surplus);
            }
            for destination in destinations {
                let write = destination.write(&region, value);
                region.writes.push(write);
            }
        }
        region.stands_in_for = self.stands_in_for(&region);
        region.grouping = self.grouping_for(&region);
        if room > region.writes.len() && region.stands_in_for.is_none() {
            self.take_checks(&mut region);
        }
        for node in loads {
            let slot = self.home(node).unwrap_or_else(|| self.spill(node));
            region.homes.insert(node, slot);
        }
        let computed = region
            .values
            .iter()
            .filter(|value| value.kind != Kind::Load);
        for node in computed.map(|value| value.node).collect::<FxHashSet<_>>() {
            self.computed[node.index()] = self.computed[node.index()].saturating_add(1);
        }
        region
    }

    fn spill(&mut self, node: NodeId) -> Slot {
        let slot = Slot::Scratch(self.scratch.len());
        self.scratch.push(bytes(&self.graph[node].ty));
        self.store_whole(node, slot);
        slot
    }
}

fn bytes(ty: &Type) -> Size {
    Size::from(Dim::product(&ty.shape)) * ty.dtype.bytes() as u64
}

/// For each node, the latest reduction behind it whose operand or result has as many elements as
/// it has. That reduction's space is the one in which they can share a kernel. Of `bags`, only the
/// result counts.
fn anchors(graph: &Graph, bags: &[Option<Space>]) -> Vec<Option<NodeId>> {
    let count = |id: NodeId| Dim::product(&graph[id].ty.shape);
    let mut anchors: Vec<Option<NodeId>> = Vec::new();
    for (id, node) in graph.nodes() {
        let matches = |&anchor: &NodeId| {
            count(anchor) == count(id)
                || bags[anchor.index()].is_none() && count(graph[anchor].args[0]) == count(id)
        };
        anchors.push(match node.op {
            _ if bags[id.index()].is_some() => Some(id),
            Op::Reduce(..) => (!folds_nothing(graph, node)).then_some(id),
            Op::Map(_) | Op::Cast | Op::Reshape | Op::Broadcast | Op::Gather(_) => {
                let inherited = node.args.iter().filter_map(|arg| anchors[arg.index()]);
                inherited.filter(matches).max()
            }
            _ => None,
        });
    }
    anchors
}
