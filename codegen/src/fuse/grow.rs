//! Grows a region backwards from the nodes that it must write.

use super::indexed::{self, Picks};
use super::{Kind, Pick, Region, Role, Space, Value, ValueId};
use crate::index::Index;
use actlow_ir::{Dim, Graph, Node, NodeId, Op};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// Past these sizes a kernel is bound by arithmetic, so a cut costs little and saves compile time.
const MOST_VALUES: usize = 2048;
const MOST_VALUES_ALONG_ROWS: usize = 512;
/// Each reduction may take another pass over a long row, which repeats the work before it.
const MOST_REDUCTIONS: usize = 12;
/// How often a node may be computed, across kernels and within one, before it is stored instead.
const MOST_REGIONS: u8 = 3;
const MOST_POSITIONS: usize = 4;
const MOST_DIVISIONS: usize = 32;
const MOST_PICKS: usize = 32;

pub(super) struct Growth<'a> {
    pub graph: &'a Graph,
    pub space: Space,
    /// The number of finished regions that compute each node.
    pub computed: &'a [u8],
    /// Nodes to load although they could be computed.
    pub cuts: &'a FxHashSet<NodeId>,
    /// The space of each node whose elements are bags.
    pub bags: &'a [Option<Space>],
    pub inflated: &'a [bool],
}

/// A node, and one of the positions at which it is wanted.
type Demand = (NodeId, usize);

impl Growth<'_> {
    /// The region that computes `roots`, with no homes or writes yet, and each root's value.
    /// Fails if a root does not fit the space.
    pub fn grow(self, roots: &[NodeId]) -> Option<(Region, Vec<ValueId>)> {
        let mut wanted = Wanted::default();
        let mut demanded = Vec::new();
        for &root in roots {
            let position = self.space.covering(&self.graph[root].ty.shape)?;
            demanded.push(wanted.demand(root, Rc::new(position)));
        }
        let (mut found, mut picks) = (Vec::new(), Picks::new());
        let mut reductions_left = MOST_REDUCTIONS;
        while let Some((id, positions)) = wanted.0.pop_last() {
            let node = &self.graph[id];
            let costly = positions.len() > MOST_POSITIONS
                || self.is_costly(id, found.len())
                || matches!(node.op, Op::Gather(_)) && picks.len() >= MOST_PICKS;
            for (nth, position) in positions.into_iter().enumerate() {
                let is_root = demanded.contains(&(id, nth));
                let kind = match self.natural_kind(id, &position, is_root) {
                    Kind::Load if is_root && !matches!(node.op, Op::Input(_)) => return None,
                    kind if is_root || node.args.is_empty() => kind,
                    Kind::Reduce if reductions_left == 0 => Kind::Load,
                    _ if self.cuts.contains(&id) => Kind::Load,
                    _ if position.divisions() > MOST_DIVISIONS => Kind::Load,
                    _ if costly && !node.op.is_layout() => Kind::Load,
                    kind => kind,
                };
                match kind {
                    Kind::Reduce => reductions_left = reductions_left.saturating_sub(1),
                    // A scan's kernel goes over its row only once.
                    Kind::Scan => reductions_left = 0,
                    Kind::Load | Kind::Local | Kind::Bags | Kind::Sort => {}
                }
                let steered =
                    indexed::operands(self.graph, &self.space, node, kind, &position, &mut picks);
                let args = match steered {
                    Some(operands) => (operands.into_iter())
                        .map(|(arg, position)| wanted.demand(arg, Rc::new(position)))
                        .collect(),
                    None => self.demand_args(node, kind, &position, &mut wanted),
                };
                found.push(Found {
                    demand: (id, nth),
                    position,
                    kind,
                    args,
                });
            }
        }
        Some(self.in_order(found, &demanded, picks))
    }

    fn is_costly(&self, id: NodeId, values: usize) -> bool {
        let folds = self.space.runs.iter().any(|run| run.folded);
        let most = if folds {
            MOST_VALUES_ALONG_ROWS
        } else {
            MOST_VALUES
        };
        let node = &self.graph[id];
        // Widening an input again is cheaper than reading a wide copy of it.
        let widens = node.op == Op::Cast && self.graph[node.args[0]].args.is_empty();
        // What an inflated node is made from takes less memory, and is cut first.
        let patience = 1 + u8::from(self.inflated[id.index()]);
        let is_repeated = self.computed[id.index()] >= MOST_REGIONS * patience;
        !widens && (values >= most * usize::from(patience) || is_repeated)
    }

    /// How the region can have `node` at `position`, cost aside.
    fn natural_kind(&self, id: NodeId, position: &Index, is_root: bool) -> Kind {
        let node = &self.graph[id];
        match node.op {
            _ if self.space.role == Role::Sort(id) => Kind::Sort,
            _ if let Some(own) = &self.bags[id.index()] => {
                match *own == self.space && *position == own.row() {
                    true => Kind::Bags,
                    false => Kind::Load,
                }
            }
            Op::Input(_) | Op::Concat(_) | Op::ArgSort { .. } => Kind::Load,
            Op::Scan { .. } | Op::Recurrence(_) if is_root => Kind::Scan,
            Op::Scan { .. } | Op::Recurrence(_) => Kind::Load,
            Op::Reduce(..) if folds_nothing(self.graph, node) => Kind::Local,
            Op::Reduce(_, axes) => {
                let own = Space::folding(&self.graph[node.args[0]].ty.shape, axes);
                if own == self.space && *position == own.row() {
                    Kind::Reduce
                } else {
                    Kind::Load
                }
            }
            _ => Kind::Local,
        }
    }

    fn demand_args(
        &self,
        node: &Node,
        kind: Kind,
        position: &Rc<Index>,
        wanted: &mut Wanted,
    ) -> SmallVec<[Demand; 3]> {
        if kind == Kind::Load || folds_nothing(self.graph, node) {
            return SmallVec::new();
        }
        let demand = |&arg: &NodeId| {
            let (result, operand) = (&node.ty.shape, &self.graph[arg].ty.shape);
            let position = match kind {
                Kind::Reduce => Rc::new(self.space.element()),
                _ if result == operand && !node.op.is_layout() => position.clone(),
                _ => Rc::new(position.through(&node.op, result, operand)),
            };
            wanted.demand(arg, position)
        };
        node.args.iter().map(demand).collect()
    }

    /// Numbers what was `found`, operands first.
    fn in_order(self, found: Vec<Found>, roots: &[Demand], picks: Picks) -> (Region, Vec<ValueId>) {
        let mut ids = FxHashMap::default();
        let mut values: Vec<Value> = Vec::new();
        for Found {
            demand,
            position,
            kind,
            args,
        } in found.into_iter().rev()
        {
            let args: SmallVec<[ValueId; 3]> = args.iter().map(|arg| ids[arg]).collect();
            let operands = || args.iter().map(|&arg| &values[arg]);
            let varies = match kind {
                Kind::Reduce | Kind::Bags => false,
                Kind::Scan | Kind::Sort => true,
                _ if args.is_empty() || self.graph[demand.0].op == Op::Uniform => {
                    self.space.varies(&position)
                }
                _ => operands().any(|operand| operand.varies),
            };
            let level = operands().map(|operand| operand.level).max().unwrap_or(0);
            ids.insert(demand, values.len());
            values.push(Value {
                node: demand.0,
                position,
                kind,
                args,
                varies,
                level: level + usize::from(matches!(kind, Kind::Reduce | Kind::Bags)),
            });
        }
        let pick = |(node, position, extent)| Pick {
            index: (values.iter())
                .position(|value| value.node == node && value.position == position)
                .expect("a gather wants its index"),
            extent,
        };
        let picks = picks.into_iter().map(pick).collect();
        let region = Region::new(self.space, values, picks);
        (region, roots.iter().map(|root| ids[root]).collect())
    }
}

/// A value whose operands have no numbers yet.
struct Found {
    demand: Demand,
    position: Rc<Index>,
    kind: Kind,
    args: SmallVec<[Demand; 3]>,
}

/// The nodes still to visit. The last has no unvisited user, so all its positions are known.
#[derive(Default)]
struct Wanted(BTreeMap<NodeId, Vec<Rc<Index>>>);

impl Wanted {
    fn demand(&mut self, node: NodeId, position: Rc<Index>) -> Demand {
        let positions = self.0.entry(node).or_default();
        let nth = positions.iter().position(|known| *known == position);
        let nth = nth.unwrap_or_else(|| {
            positions.push(position);
            positions.len() - 1
        });
        (node, nth)
    }
}

/// Whether `node` reduces an axis whose size is fixed at 0, which makes it a constant.
pub(super) fn folds_nothing(graph: &Graph, node: &Node) -> bool {
    matches!(node.op, Op::Reduce(_, axes) if graph[node.args[0]].ty.count(axes) == Dim::default())
}

/// Nodes to cut so that no value of `region` depends on more than `most` loaded tensors.
pub(super) fn narrowing_cuts(region: &Region, most: usize) -> Vec<NodeId> {
    let mut sources: Vec<BTreeSet<NodeId>> = Vec::new();
    let mut cuts = Vec::new();
    for value in &region.values {
        let own = loop {
            let args = value.args.iter().flat_map(|&arg| &sources[arg]).copied();
            let own: BTreeSet<_> = args
                .chain((value.kind == Kind::Load).then_some(value.node))
                .collect();
            match value.args.iter().max_by_key(|&&arg| sources[arg].len()) {
                Some(&widest) if own.len() > most => {
                    cuts.push(region.values[widest].node);
                    sources[widest] = [region.values[widest].node].into();
                }
                _ => break own,
            }
        };
        sources.push(own);
    }
    cuts
}
