//! Cuts a graph into regions of bounded size.

use super::Caution;
use crate::Ranges;
use actlow_ir::{DType, Func, Graph, Interval, Node, NodeId, Op};
use std::collections::BTreeSet;

/// A graph whose regions are all smaller than this is not cut any further.
const MAX_TERMS: usize = 96;

/// Whether rules look inside an op with operands of these types.
pub fn is_transparent(op: &Op, mut operands: impl Iterator<Item = DType>) -> bool {
    match op {
        Op::Map(Func::Keep | Func::Fence | Func::IsInf | Func::Binade) => false,
        Op::Map(Func::Select) => operands.nth(1) == Some(DType::F32),
        Op::Map(_) | Op::Reduce(..) | Op::Scan { .. } | Op::Recurrence(_) => {
            operands.all(|dtype| dtype == DType::F32)
        }
        Op::Const(_) | Op::Size(_) => true,
        _ => false,
    }
}

/// Where regions end.
pub struct Cuts {
    /// Whether rules look inside the node.
    pub is_open: Vec<bool>,
    /// Whether something outside a region needs the node's value.
    pub is_root: Vec<bool>,
    /// Whether the regions above take the node as given, to stay small.
    pub is_cut: Vec<bool>,
}

impl Cuts {
    pub fn new(graph: &Graph, caution: Caution) -> Self {
        let is_open = |node: &Node| {
            is_transparent(&node.op, node.args.iter().map(|&arg| graph[arg].ty.dtype))
                && (node.ty.dtype == DType::F32
                    || (node.ty.dtype == DType::Bool && !node.args.is_empty()))
        };
        let is_open: Vec<_> = graph.nodes().map(|(_, node)| is_open(node)).collect();
        let mut cuts = Self {
            is_root: vec![false; is_open.len()],
            is_cut: vec![false; is_open.len()],
            is_open,
        };
        cuts.cut(graph, |_, size| size > MAX_TERMS);
        if cuts.is_cut.contains(&true) || caution == Caution::Thorough {
            let ranges = Ranges::of(graph);
            cuts.cut(graph, |id, size| size > patience(ranges[id]));
        }
        let closed = graph
            .live()
            .filter(|(id, _)| !cuts.is_open[id.index()])
            .flat_map(|(_, node)| node.args.iter().copied());
        let needed: Vec<_> = closed
            .chain(graph.outputs().iter().map(|output| output.node))
            .collect();
        cuts.is_root.clone_from(&cuts.is_cut);
        for id in needed {
            cuts.is_root[id.index()] = true;
        }
        cuts
    }

    /// Cuts at each node for which `ends_region` holds, given how many terms are under it.
    fn cut(&mut self, graph: &Graph, ends_region: impl Fn(NodeId, usize) -> bool) {
        let mut cones = vec![BTreeSet::new(); self.is_open.len()];
        for (id, node) in graph
            .live()
            .filter(|(id, node)| self.is_open[id.index()] && !node.args.is_empty())
        {
            let cone: BTreeSet<_> = node
                .args
                .iter()
                .flat_map(|arg| &cones[arg.index()])
                .copied()
                .chain([id])
                .collect();
            self.is_cut[id.index()] = ends_region(id, cone.len());
            if !self.is_cut[id.index()] {
                cones[id.index()] = cone;
            }
        }
    }
}

/// How large a region of a long graph grows before it ends at a value with this range.
///
/// A value that overflows needs the terms above it. So, less surely, does one that is positive or
/// lies within ±1, since a logarithm, a quotient or a complement is likely to follow.
fn patience(range: Interval) -> usize {
    let fits = range.magnitude() <= DType::F32.largest() * (1.0 + 1e-9);
    match (fits, range.lo < 0.0 && range.magnitude() > 1.0) {
        (true, true) => MAX_TERMS / 16,
        (true, false) => MAX_TERMS / 3,
        (false, _) => MAX_TERMS / 2,
    }
}
