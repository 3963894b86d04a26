//! Computes some elements of a graph's outputs, and only what those need.

use super::accuracy::Nudge;
use super::activations::Activation;
use super::arithmetic::Arithmetic;
use super::layout::{self, Access, Elements, Group, View};
use super::routes::{Route, Sources};
use super::semantics::{Element, Semantics};
use super::{MAX_ELEMENTS, Wanted};
use crate::{Axes, Combine, DType, Error, Fold, Func, Graph, NodeId, Op, Sizes, Tensor, philox};
use rustc_hash::FxHashMap;

/// The most terms in the sums of products of one node.
const MAX_TERMS: u64 = 1 << 34;

/// The computed elements of one node.
pub(super) struct Column<R> {
    elements: Elements,
    values: Vec<Element<R>>,
}

impl<R> Column<R> {
    const EMPTY: Self = Self {
        elements: Elements::NONE,
        values: Vec::new(),
    };

    #[inline]
    pub(super) fn get(&self, position: usize) -> &Element<R> {
        &self.values[self.elements.rank(position)]
    }
}

/// A graph with its data.
pub(super) struct Walk<'a> {
    graph: &'a Graph,
    inputs: &'a [Tensor],
    pub(super) sizes: Sizes,
    shapes: Vec<Vec<usize>>,
    activations: FxHashMap<NodeId, (Activation, NodeId)>,
    /// The sums of products, with their factors. A matrix product is too large to store its terms.
    factors: FxHashMap<NodeId, [NodeId; 2]>,
    pub(super) routes: FxHashMap<NodeId, Route>,
    /// While slopes are measured, `keep` does not round.
    pub(super) nudge: Option<Nudge>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(graph: &'a Graph, inputs: &'a [Tensor]) -> Result<Self, Error> {
        let sizes = graph.bind(inputs)?;
        let mut shapes = vec![Vec::new(); graph.nodes().len()];
        let factors = sums_of_products(graph);
        let mut is_stored = vec![false; shapes.len()];
        for (id, node) in graph.live().filter(|(id, _)| !factors.contains_key(id)) {
            is_stored[id.index()] |= node.op != Op::Map(Func::Mul);
            node.args
                .iter()
                .for_each(|arg| is_stored[arg.index()] = true);
        }
        let outputs = graph.outputs().iter().map(|output| output.node);
        for id in outputs.chain(factors.keys().copied()) {
            is_stored[id.index()] = true;
        }
        for (id, node) in graph.live() {
            let shape = node
                .ty
                .resolve(&sizes)
                .map_err(|error| error.at(node.origin))?;
            let most = if is_stored[id.index()] {
                MAX_ELEMENTS as u64
            } else {
                MAX_TERMS
            };
            if shape.iter().product::<usize>() as u64 > most {
                let message = format!(
                    "the shape {shape:?} is past the reference's limit of 2^{} elements",
                    most.ilog2()
                );
                return Err(Error::new(message).at(node.origin));
            }
            if let Op::Slice { axis, start, step } = &node.op {
                let (length, available) = (
                    shape[*axis] as u64,
                    shapes[node.args[0].index()][*axis] as u64,
                );
                let last = start
                    .resolve(&sizes)
                    .map(|start| start.saturating_add(step.saturating_mul(length.max(1) - 1)));
                if length > 0 && last.is_none_or(|last| last >= available) {
                    let message = format!("the slice lies outside an axis of size {available}");
                    return Err(Error::new(message).at(node.origin));
                }
            }
            shapes[id.index()] = shape;
        }
        let live = graph.needed_by(graph.outputs().iter().map(|output| output.node));
        let activations = (graph.calls().iter())
            .filter_map(|call| Some((call.result, Activation::of(graph, call)?)))
            .filter(|(_, (_, operand))| live[operand.index()])
            .collect();
        let mut walk = Self {
            graph,
            inputs,
            sizes,
            shapes,
            activations,
            factors,
            routes: FxHashMap::default(),
            nudge: None,
        };
        walk.steer()?;
        Ok(walk)
    }

    pub(super) fn graph(&self) -> &'a Graph {
        self.graph
    }

    pub(super) fn shape(&self, node: NodeId) -> &[usize] {
        &self.shapes[node.index()]
    }

    pub(super) fn len(&self, node: NodeId) -> usize {
        self.shape(node).iter().product()
    }

    /// The only output, if it is one library function of an input and all is finite. That needs no
    /// error bounds, which would take most of the time of an exhaustive sweep.
    pub(super) fn one_function(&self) -> Option<Vec<f64>> {
        let [output] = self.graph.outputs() else {
            return None;
        };
        let node = &self.graph[output.node];
        match (self.activations.get(&output.node), &node.op, &node.args[..]) {
            _ if !node.ty.dtype.is_float() => None,
            (Some(&(activation, x)), ..) => self.map_input(x, |x| activation.eval(x)),
            (None, Op::Map(func), &[x]) => self.map_input(x, |x| func.eval([x, 0.0, 0.0])),
            _ => None,
        }
    }

    fn map_input(&self, node: NodeId, function: impl Fn(f64) -> f64) -> Option<Vec<f64>> {
        let Op::Input(index) = self.graph[node].op else {
            return None;
        };
        let mut values = self.inputs[index].to_vec();
        let mut finite = true;
        for x in &mut values {
            let y = function(*x);
            finite &= x.is_finite() & y.is_finite();
            *x = y;
        }
        finite.then_some(values)
    }

    /// Returns a column for each node. Those that are `wanted` hold at least those elements.
    pub(super) fn run<A: Arithmetic>(
        &self,
        arithmetic: &A,
        wanted: &Wanted,
    ) -> Vec<Column<A::Real>> {
        let mut needed = self.needed::<A>(wanted);
        let mut last_use: Vec<_> = self.graph.nodes().map(|(id, _)| Some(id)).collect();
        for (id, _) in self.graph.live() {
            for operand in self.operands::<A>(id) {
                last_use[operand.index()] = Some(id);
            }
        }
        for (node, _) in wanted {
            last_use[node.index()] = None;
        }
        let mut columns: Vec<_> = needed.iter().map(|_| Column::EMPTY).collect();
        for (id, _) in self.graph.live() {
            let elements = std::mem::replace(&mut needed[id.index()], Elements::NONE);
            if elements.count(self.len(id)) > 0 {
                let values = self.compute(
                    &Semantics {
                        arithmetic,
                        node: id,
                    },
                    &elements,
                    &columns,
                );
                columns[id.index()] = Column { elements, values };
            }
            for operand in self.operands::<A>(id) {
                if last_use[operand.index()] == Some(id) {
                    columns[operand.index()] = Column::EMPTY;
                }
            }
        }
        columns
    }

    /// How many elements [`run`](Self::run) would compute.
    pub(super) fn work<A: Arithmetic>(&self, wanted: &Wanted) -> usize {
        let needed = self.needed::<A>(wanted);
        let count = |(id, _): (NodeId, _)| needed[id.index()].count(self.len(id));
        self.graph.live().map(count).sum()
    }

    fn activation<A: Arithmetic>(&self, id: NodeId) -> Option<&(Activation, NodeId)> {
        let direct = A::DIRECT.and(self.activations.get(&id));
        direct.filter(|(activation, _)| !activation.is_arithmetic())
    }

    fn operands<A: Arithmetic>(&self, id: NodeId) -> &[NodeId] {
        let node = &self.graph[id];
        match (self.activation::<A>(id), &node.op) {
            (Some((_, operand)), _) => std::slice::from_ref(operand),
            (_, Op::Reduce(..)) if let Some(factors) = self.factors.get(&id) => factors,
            (_, Op::Checked(_) | Op::ArgSort { .. }) => &[],
            _ => &node.args,
        }
    }

    fn access(&self, id: NodeId, operands: &[NodeId]) -> Access<'_> {
        let shape = self.shape(id);
        let first = operands
            .first()
            .map_or(shape, |&operand| self.shape(operand));
        let strides = layout::strides(first);
        let view = |offset, stride: &dyn Fn(usize) -> usize| {
            Access::Each(vec![View::new(
                offset,
                (0..shape.len()).map(|axis| (shape[axis], stride(axis))),
            )])
        };
        match &self.graph[id].op {
            Op::Reshape => Access::Each(vec![View::along(shape, Axes::all(shape.len()))]),
            Op::Transpose(perm) => view(0, &|axis| strides[perm[axis]]),
            Op::Slice { axis, start, step } => {
                let start = start.resolve(&self.sizes).unwrap_or(0) as usize;
                let step = if shape[*axis] > 1 { *step as usize } else { 0 };
                view(start * strides[*axis], &|other| {
                    strides[other] * if other == *axis { step } else { 1 }
                })
            }
            Op::Concat(axis) => {
                let run = |&operand: &NodeId| self.shape(operand)[*axis..].iter().product();
                Access::Joined(operands.iter().map(run).collect())
            }
            Op::Reduce(_, axes) => {
                let terms = self.shape(self.graph[id].args[0]);
                let group = |&operand: &NodeId| Group::new(terms, *axes, self.shape(operand));
                Access::Groups(operands.iter().map(group).collect())
            }
            op if let Some(Route::Sources(sources)) = self.routes.get(&id) => Access::Routed {
                sources,
                from: if matches!(op, Op::Scatter { .. }) {
                    2
                } else {
                    0
                },
            },
            Op::Scan { axis, .. } | Op::Recurrence(axis) => Access::Running {
                coordinate: View::coordinate(shape, *axis),
                stride: strides[*axis],
            },
            _ => Access::Each(
                operands
                    .iter()
                    .map(|&operand| View::broadcast(shape, self.shape(operand)))
                    .collect(),
            ),
        }
    }

    /// The elements of each node that the `wanted` elements of the outputs depend on.
    fn needed<A: Arithmetic>(&self, wanted: &Wanted) -> Vec<Elements> {
        let mut needed = vec![Elements::NONE; self.shapes.len()];
        for (node, wanted) in wanted {
            let of_node = &mut needed[node.index()];
            match wanted {
                Elements::All => *of_node = Elements::All,
                Elements::Only(positions) => {
                    positions.iter().for_each(|&position| of_node.add(position))
                }
            }
        }
        for (id, _) in self.graph.live().rev() {
            let operands = self.operands::<A>(id);
            let (earlier, own) = needed.split_at_mut(id.index());
            let is_sparse = matches!(self.graph[id].op, Op::Gather(_))
                && self.len(id) < self.len(operands[0]) / 2;
            if is_sparse && matches!(own[0], Elements::All) {
                // A few rows of a large table need only those rows.
                own[0] = Elements::Only((0..self.len(id)).collect());
            }
            match &mut own[0] {
                Elements::All => operands
                    .iter()
                    .for_each(|operand| earlier[operand.index()] = Elements::All),
                Elements::Only(positions) if positions.is_empty() => {}
                Elements::Only(positions) => {
                    self.access(id, operands).trace(
                        positions,
                        operands.len(),
                        |operand, position| {
                            earlier[operands[operand].index()].add(position);
                        },
                    );
                }
            }
        }
        needed
    }

    fn compute<A: Arithmetic>(
        &self,
        semantics: &Semantics<'_, A>,
        elements: &Elements,
        columns: &[Column<A::Real>],
    ) -> Vec<Element<A::Real>> {
        let id = semantics.node;
        let node = &self.graph[id];
        let operands = self.operands::<A>(id);
        let positions = (0..elements.count(self.len(id))).map(|rank| elements.position(rank));
        let read = |operand: usize, position| columns[operands[operand].index()].get(position);
        match (&node.op, self.access(id, operands)) {
            (Op::Input(index), _) => positions
                .map(|position| self.input(semantics, *index, position))
                .collect(),
            (Op::Const(number), _) => {
                vec![semantics.opaque(semantics.arithmetic.number(number), 0, &[])]
            }
            (Op::Size(dim), _) => vec![
                semantics.exact(
                    dim.resolve(&self.sizes)
                        .map_or(f64::NAN, |size| size as f64),
                ),
            ],
            (Op::Iota(axis), _) => {
                let coordinate = View::coordinate(self.shape(id), *axis);
                positions
                    .map(|position| semantics.exact(coordinate.at(position) as f64))
                    .collect()
            }
            (Op::Uniform, _) => {
                let whole = |operand| self.whole::<A>(operands[operand], read(operand, 0));
                let stream = whole(0).zip(whole(1));
                let element = |position: usize| match stream {
                    Some((seed, offset)) => {
                        let place = (position as u64).wrapping_add_signed(offset);
                        semantics.exact(philox::draw(seed, place, node.ty.dtype))
                    }
                    None => semantics.opaque(A::UNKNOWN, position as u64, &[]),
                };
                positions.map(element).collect()
            }
            (Op::Checked(_) | Op::ArgSort { .. }, _)
                if let Some(Route::Positions(all)) = self.routes.get(&id) =>
            {
                let element = |position: usize| semantics.exact(all[position].into());
                positions.map(element).collect()
            }
            (op, Access::Routed { sources, from }) => positions
                .map(|position| routed(semantics, op, sources, from, position, read))
                .collect(),
            (_, Access::Each(views)) => {
                let activation = self.activation::<A>(id).zip(A::DIRECT);
                let element = |position| {
                    let operand = |index: usize| read(index, views[index].at(position));
                    match activation {
                        Some((&(activation, _), direct)) => {
                            semantics.opaque(direct(activation, &operand(0).real), 0, &[operand(0)])
                        }
                        None => self.elementwise(semantics, operand),
                    }
                };
                positions.map(element).collect()
            }
            (_, Access::Joined(runs)) => positions
                .map(|position| layout::joined(&runs, position))
                .map(|(operand, position)| read(operand, position).clone())
                .collect(),
            (Op::Reduce(fold, _), Access::Groups(groups)) => positions
                .map(|position| {
                    let firsts = [0, groups.len() - 1].map(|it| groups[it].first.at(position));
                    let factor = |it: usize, rank| read(it, firsts[it] + groups[it].rest.at(rank));
                    let term = |rank| match groups.len() {
                        1 => factor(0, rank).clone(),
                        _ => semantics.apply(Func::Mul, factor(0, rank), factor(1, rank)),
                    };
                    match groups[0].rest.len() {
                        0 => semantics.exact(fold.identity()).reduced(),
                        count => reduce(semantics, fold.func(), 0..count, &term).reduced(),
                    }
                })
                .collect(),
            (_, Access::Groups(_)) => unreachable!("only a reduction reads a group"),
            (_, Access::Running { coordinate, stride }) => {
                let mut values = Vec::new();
                for position in positions {
                    let before = (coordinate.at(position) > 0).then(|| position - stride);
                    let state = before.map(|before| (&values[elements.rank(before)], before));
                    let next = self.step(semantics, state, position, coordinate.at(position), read);
                    values.push(next.reduced());
                }
                values
            }
        }
    }

    /// An `i64` scalar, if all its digits are known. Those of a leaf are, even in `f64`.
    fn whole<A: Arithmetic>(&self, id: NodeId, element: &Element<A::Real>) -> Option<i64> {
        match &self.graph[id].op {
            Op::Const(number) => number.to_i64(),
            Op::Input(index) => {
                let bytes = self.inputs[*index].bytes().first_chunk();
                bytes.copied().map(i64::from_le_bytes)
            }
            _ => A::whole(&element.real),
        }
    }

    #[inline]
    fn input<A: Arithmetic>(
        &self,
        semantics: &Semantics<'_, A>,
        index: usize,
        position: usize,
    ) -> Element<A::Real> {
        let tensor = &self.inputs[index];
        if tensor.dtype() == DType::I64 {
            let whole = i64::from_le_bytes(tensor.bytes().as_chunks().0[position]);
            if whole.unsigned_abs() > 1 << f64::MANTISSA_DIGITS {
                return semantics.opaque(
                    semantics.arithmetic.number(&whole.into()),
                    whole as u64,
                    &[],
                );
            }
        }
        let value = tensor.value(position);
        semantics.exact(match self.nudge {
            Some(nudge) if nudge.input == index => nudge.apply(position, value),
            _ => value,
        })
    }

    #[inline]
    fn elementwise<'c, A: Arithmetic<Real: 'c>>(
        &self,
        semantics: &Semantics<'_, A>,
        operand: impl Fn(usize) -> &'c Element<A::Real>,
    ) -> Element<A::Real> {
        let node = &self.graph[semantics.node];
        let (first, dtype) = (operand(0), node.ty.dtype);
        match node.op {
            Op::Map(Func::Select) => semantics.select(first, operand(1), operand(2)),
            Op::Map(Func::Fma) => semantics.apply(
                Func::Add,
                &semantics.apply(Func::Mul, first, operand(1)),
                operand(2),
            ),
            Op::Map(Func::Keep) if dtype.is_float() && self.nudge.is_none() => {
                semantics.stepped(first, |x| dtype.round(x))
            }
            Op::Map(func) => semantics.apply(func, first, operand(func.arity() - 1)),
            Op::Cast => semantics.cast(first, self.graph[node.args[0]].ty.dtype, dtype),
            _ => first.clone(),
        }
    }

    /// One element of a scan or a recurrence, from the element before it and where that is.
    fn step<'c, A: Arithmetic<Real: 'c>>(
        &self,
        semantics: &Semantics<'_, A>,
        before: Option<(&Element<A::Real>, usize)>,
        position: usize,
        coordinate: usize,
        read: impl Fn(usize, usize) -> &'c Element<A::Real>,
    ) -> Element<A::Real> {
        let node = &self.graph[semantics.node];
        let dtype = node.ty.dtype;
        match (&node.op, before) {
            (
                Op::Scan {
                    fold,
                    exclusive: true,
                    ..
                },
                None,
            ) => semantics.exact(fold.identity().clamp(dtype.lowest(), dtype.largest())),
            (
                Op::Scan {
                    exclusive: true, ..
                },
                Some((_, before)),
            ) if coordinate == 1 => read(0, before).clone(),
            (Op::Scan { .. }, None) => read(0, position).clone(),
            (
                Op::Scan {
                    fold, exclusive, ..
                },
                Some((state, before)),
            ) => semantics.apply(
                fold.func(),
                state,
                read(0, if *exclusive { before } else { position }),
            ),
            (_, None) => read(1, position).clone(),
            (_, Some((state, _))) => {
                let decayed = semantics.apply(Func::Mul, read(0, position), state);
                semantics.apply(Func::Add, &decayed, read(1, position))
            }
        }
    }
}

/// Each live sum whose terms are products, and the factors.
fn sums_of_products(graph: &Graph) -> FxHashMap<NodeId, [NodeId; 2]> {
    let sums = graph
        .live()
        .filter(|(_, node)| matches!(node.op, Op::Reduce(Fold::Sum, _)));
    let terms = sums.map(|(id, node)| (id, &graph[node.args[0]]));
    let products = terms.filter(|(_, terms)| terms.op == Op::Map(Func::Mul));
    products
        .map(|(id, terms)| (id, [terms.args[0], terms.args[1]]))
        .collect()
}

/// One element of a gather, a scatter or a bag, whose `sources` are in operand number `from`.
fn routed<'c, A: Arithmetic<Real: 'c>>(
    semantics: &Semantics<'_, A>,
    op: &Op,
    sources: &Sources,
    from: usize,
    position: usize,
    read: impl Fn(usize, usize) -> &'c Element<A::Real>,
) -> Element<A::Real> {
    let (combine, include_self) = match *op {
        Op::Scatter {
            combine,
            include_self,
            ..
        } => (combine, include_self),
        Op::Segments(fold, _) => (fold.into(), false),
        _ => (Combine::Last, false),
    };
    let sources = sources.of(position);
    let term = |rank: usize| read(from, sources[rank]).clone();
    match (sources.len(), combine.func()) {
        (0, _) if from == 0 => semantics.exact(0.0),
        (0, _) => read(0, position).clone(),
        (count, None) => term(count - 1),
        (count, Some(func)) if include_self => {
            let updates = reduce(semantics, func, 0..count, &term);
            semantics.apply(func, read(0, position), &updates).reduced()
        }
        (count, Some(func)) => reduce(semantics, func, 0..count, &term).reduced(),
    }
}

/// Combines at least one term by halves, so that the error grows with the logarithm of the count.
fn reduce<A: Arithmetic>(
    semantics: &Semantics<'_, A>,
    func: Func,
    ranks: std::ops::Range<usize>,
    term: &impl Fn(usize) -> Element<A::Real>,
) -> Element<A::Real> {
    if ranks.len() == 1 {
        return term(ranks.start);
    }
    let middle = ranks.start + ranks.len() / 2;
    let halves = [ranks.start..middle, middle..ranks.end];
    let [left, right] = halves.map(|half| reduce(semantics, func, half, term));
    semantics.apply(func, &left, &right)
}
