//! Which axes of a graph's tensors run along with one another.

use actlow_ir::{Axes, Builder, Dim, Error, Graph, Node, NodeId, Op, Promise, Rule, Type};

/// The pairs of axes, before and after a reshape, along which positions stay the same.
pub fn kept_by_reshape(from: &Type, to: &Type) -> Vec<(usize, usize)> {
    let same = |a: usize, b: usize| {
        from.shape[a] == to.shape[b]
            && Dim::product(&from.shape[..a]) == Dim::product(&to.shape[..b])
    };
    let partner = |a| Some((a, to.varying().iter().find(|&b| same(a, b))?));
    from.varying().iter().filter_map(partner).collect()
}

/// The axes that only count rows: no op combines or numbers the positions along them. What happens
/// in one row does not depend on how many there are, so a witness can be replayed on a few.
pub struct Rows<'g> {
    graphs: [&'g Graph; 2],
    /// For each graph and node, the slot of its first axis. The graphs share their inputs' slots.
    first: [Vec<usize>; 2],
    /// For each slot, one that stands for all that run along with it. Slot 0 is for all the axes that
    /// do not only count rows.
    leaders: Vec<usize>,
}

impl<'g> Rows<'g> {
    const PINNED: usize = 0;

    /// Finds the axes that count rows in both of two graphs with the same inputs.
    pub fn of(graphs: [&'g Graph; 2]) -> Self {
        let mut slots = 1;
        let first = graphs.map(|graph| {
            let allot = |(_, node): (_, &Node)| {
                slots += node.ty.rank();
                slots - node.ty.rank()
            };
            graph.nodes().map(allot).collect()
        });
        let leaders = (0..slots).collect();
        let mut rows = Self {
            graphs,
            first,
            leaders,
        };
        for (a, b) in graphs[0].inputs().iter().zip(graphs[1].inputs()) {
            for axis in 0..a.ty.rank() {
                rows.join(rows.slot(0, a.node, axis), rows.slot(1, b.node, axis));
            }
        }
        for (which, graph) in graphs.into_iter().enumerate() {
            graph.nodes().for_each(|(id, _)| rows.connect(which, id));
        }
        for slot in 0..slots {
            rows.leaders[slot] = rows.leaders[rows.leaders[slot]];
        }
        rows
    }

    /// What an axis of a node of graph number `which` counts, if it counts rows.
    pub fn counted_by(&self, which: usize, node: NodeId, axis: usize) -> Option<usize> {
        Some(self.leaders[self.slot(which, node, axis)]).filter(|&leader| leader != Self::PINNED)
    }

    /// Graph number `which`, with at most `most` rows along each axis of a fixed size.
    pub fn fewer(&self, which: usize, most: usize) -> Result<Graph, Error> {
        let graph = self.graphs[which];
        let builder = Builder::new();
        let cut = |id: NodeId| {
            let mut node = graph[id].clone();
            for (axis, dim) in node.ty.shape.iter_mut().enumerate() {
                let is_long = dim.as_fixed().is_some_and(|size| size > most as u64);
                if is_long && self.counted_by(which, id, axis).is_some() {
                    *dim = Dim::fixed(most as i64);
                }
            }
            node
        };
        for (name, sizes) in graph.dims() {
            builder.dim(name, sizes.clone());
        }
        for input in graph.inputs() {
            builder.input(&input.name, cut(input.node).ty);
            if let Some(Promise { lo, hi }) = input.promise {
                builder.promise(&input.name, lo, hi);
            }
        }
        let mut values = Vec::new();
        for (id, node) in graph.nodes() {
            builder.at(node.origin);
            let args: Vec<_> = node.args.iter().map(|arg| values[arg.index()]).collect();
            values.push(builder.copy(&cut(id), &args));
        }
        for output in graph.outputs() {
            builder.output(&output.name, values[output.node.index()]);
        }
        builder.finish()
    }

    /// Joins the axes of a node with those of its operands.
    fn connect(&mut self, which: usize, id: NodeId) {
        let graph = self.graphs[which];
        let node = &graph[id];
        let along = match node.op {
            Op::Reduce(_, axes) => axes,
            Op::Uniform => node.ty.varying(),
            Op::Iota(axis) | Op::Recurrence(axis) | Op::Concat(axis) => Axes::one(axis),
            Op::Scan { axis, .. } | Op::Slice { axis, .. } => Axes::one(axis),
            Op::Gather(axis) | Op::Segments(_, axis) => Axes::one(axis),
            Op::Scatter { axis, .. } | Op::ArgSort { axis, .. } => Axes::one(axis),
            Op::Checked(ref check) if check.rule == Rule::Offsets => Axes::all(node.ty.rank()),
            _ => Axes::default(),
        };
        let mut pinned = along;
        for &arg in &node.args {
            let from = &graph[arg].ty;
            let pairs: Vec<_> = match &node.op {
                Op::Reshape => kept_by_reshape(from, &node.ty),
                Op::Transpose(perm) => perm.iter().copied().zip(0..).collect(),
                _ => from
                    .varying()
                    .without(along)
                    .iter()
                    .map(|axis| (axis, axis))
                    .collect(),
            };
            for &(before, after) in &pairs {
                self.join(self.slot(which, arg, before), self.slot(which, id, after));
            }
            for axis in from
                .varying()
                .without(pairs.iter().map(|pair| pair.0).collect())
                .iter()
            {
                self.join(self.slot(which, arg, axis), Self::PINNED);
            }
            if node.op == Op::Reshape {
                pinned = node
                    .ty
                    .varying()
                    .without(pairs.iter().map(|pair| pair.1).collect());
            }
        }
        for axis in pinned.iter() {
            self.join(self.slot(which, id, axis), Self::PINNED);
        }
    }

    fn slot(&self, which: usize, node: NodeId, axis: usize) -> usize {
        self.first[which][node.index()] + axis
    }

    /// A leader is the least slot of its set, so one forward pass can flatten every path.
    fn join(&mut self, a: usize, b: usize) {
        let [a, b] = [a, b].map(|mut slot| {
            while self.leaders[slot] != slot {
                self.leaders[slot] = self.leaders[self.leaders[slot]];
                slot = self.leaders[slot];
            }
            slot
        });
        self.leaders[a.max(b)] = a.min(b);
    }
}
