//! What the prover needs to know of a graph's shape, whatever its values.

use actlow_ir::{Dim, Fold, Func, Graph, Node, NodeId, Op, Target};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// How one node is used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Role {
    /// How many operands it is. Values are correlated only through a node that is several.
    pub uses: u32,
    /// Whether it is an output, or an operand of an op that combines or selects positions. Nothing
    /// can absorb a fault that gets this far.
    pub is_sink: bool,
    /// Whether it is an operand of a layout op, which passes an overflow on and no other fault.
    pub is_moved: bool,
    /// Whether it is computed, position by position, from a count of positions or a row's extreme.
    pub has_landmarks: bool,
    /// Whether it is part of a tree that the target may regroup.
    pub in_tree: bool,
    /// Whether it is known not to fault, whatever one evaluation says. No finding then covers the
    /// rest of its tree, so that must still be judged on all its regroupings.
    pub cleared: bool,
    /// Whether its first two operands have a leaf in common, and whether the third has one with them.
    pub shared: [bool; 2],
    /// For a scan, an earlier one that differs only in whether it is exclusive.
    pub sibling: Option<NodeId>,
}

/// The role of each node.
pub struct Structure {
    pub roles: Vec<Role>,
    /// A node that stands for each size, less its constant part, that the graph computes with.
    pub sizes: FxHashMap<Dim, NodeId>,
}

impl Structure {
    pub fn of(graph: &Graph, target: &Target) -> Self {
        let mut roles = vec![Role::default(); graph.nodes().len()];
        let (mut sizes, mut scans) = (FxHashMap::default(), FxHashMap::default());
        let mut leaves = vec![Leaves(None); roles.len()];
        let regroups = |node: &Node| (target.regroups || target.fuses) && is_arithmetic(node);
        for (id, node) in graph.live() {
            let keeps_elements = is_elementwise(node) || node.op.is_layout();
            roles[id.index()].has_landmarks = match node.op {
                Op::Iota(_) | Op::Reduce(Fold::Max | Fold::Min, _) => true,
                _ => keeps_elements && node.args.iter().any(|arg| roles[arg.index()].has_landmarks),
            };
            for &arg in &node.args {
                roles[arg.index()].uses += 1;
                roles[arg.index()].is_sink |= !keeps_elements;
                roles[arg.index()].is_moved |= node.op.is_layout();
                if regroups(node) && regroups(&graph[arg]) {
                    roles[arg.index()].in_tree = true;
                    roles[id.index()].in_tree = true;
                }
            }
            if let Op::Size(dim) = &node.op {
                sizes.entry(split_constant(dim).0).or_insert(id);
            }
            if let Op::Scan { fold, axis, .. } = node.op {
                roles[id.index()].sibling = scans.insert((fold, axis, node.args[0]), id);
            }
            if regroups(node) {
                let role = &mut roles[id.index()];
                role.in_tree |= matches!(node.op, Op::Map(Func::Div | Func::Fma));
                (leaves[id.index()], role.shared) = Leaves::under(graph, node, &leaves);
            } else {
                leaves[id.index()] = Leaves(Some(smallvec![Leaf::of(graph, id)]));
            }
        }
        for output in graph.outputs() {
            roles[output.node.index()].is_sink = true;
        }
        Self { roles, sizes }
    }
}

pub fn is_elementwise(node: &Node) -> bool {
    matches!(node.op, Op::Map(_) | Op::Cast)
}

fn is_arithmetic(node: &Node) -> bool {
    node.ty.dtype.is_float() && matches!(node.op, Op::Map(func) if func.is_arithmetic())
}

/// A size as the part that depends on names, and the rest.
pub fn split_constant(dim: &Dim) -> (Dim, i64) {
    let constant = dim.terms().find(|(_, names)| names.is_empty());
    let constant = constant.map_or(0, |(coefficient, _)| coefficient);
    (dim + &Dim::fixed(-constant), constant)
}

#[derive(Clone, Copy, PartialEq)]
enum Leaf {
    Node(NodeId),
    Constant(f64),
    /// Any constant factor, since folding may make two of them equal.
    Coefficient,
}

impl Leaf {
    /// A value and its copies under another shape or type are one to a kernel's compiler.
    fn of(graph: &Graph, id: NodeId) -> Self {
        const MOST_COPIES: usize = 8;
        let original = |&id: &NodeId| match graph[id].op {
            Op::Broadcast | Op::Reshape | Op::Cast => Some(graph[id].args[0]),
            _ => None,
        };
        let copies = std::iter::successors(Some(id), original).take(MOST_COPIES);
        let id = copies.last().unwrap_or(id);
        let constant = graph[id].constant();
        constant.map_or(Self::Node(id), |value| Self::Constant(value.abs()))
    }
}

/// The leaves of a tree; `None` if there are too many to tell apart.
#[derive(Clone)]
struct Leaves(Option<SmallVec<[Leaf; 2]>>);

impl Leaves {
    const MOST: usize = 24;

    fn under(graph: &Graph, node: &Node, known: &[Self]) -> (Self, [bool; 2]) {
        let mut all = known[node.args[0].index()].clone();
        let mut shared = [false; 2];
        for (index, arg) in node.args[1..].iter().enumerate() {
            shared[index] = all.include(&known[arg.index()]);
            let multiplies = matches!(node.op, Op::Map(Func::Mul | Func::Div | Func::Fma));
            let mut factors = node.args[..2].iter();
            let is_constant = |&arg: &NodeId| matches!(Leaf::of(graph, arg), Leaf::Constant(_));
            if index == 0 && multiplies && factors.any(is_constant) {
                all.include(&Self(Some(smallvec![Leaf::Coefficient])));
            }
        }
        (all, shared)
    }

    /// Adds `other`'s leaves, and says whether any of them may have been here already.
    fn include(&mut self, other: &Self) -> bool {
        let (Some(own), Some(other)) = (&mut self.0, &other.0) else {
            self.0 = None;
            return true;
        };
        let new: SmallVec<[Leaf; 2]> = other
            .iter()
            .filter(|it| !own.contains(it))
            .copied()
            .collect();
        let shared = new.len() < other.len();
        own.extend(new);
        if own.len() > Self::MOST {
            self.0 = None;
        }
        shared
    }
}
