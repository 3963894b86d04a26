//! Computes some elements of a graph's outputs, and only what those need.

mod compute;
mod shapes;

use super::activations::Activation;
use super::arithmetic::Arithmetic;
use super::condition::Nudge;
use super::layout::{self, Access, Elements, Group, View};
use super::routes::Route;
use super::semantics::{Element, Semantics};
use super::settle::Wanted;
use crate::{Axes, Error, Graph, NodeId, Op, Sizes, Tensor};
use rustc_hash::FxHashMap;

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
    factors: shapes::Factors,
    pub(super) routes: FxHashMap<NodeId, Route>,
    /// While slopes are measured, `keep` does not round.
    pub(super) nudge: Option<Nudge>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(graph: &'a Graph, inputs: &'a [Tensor]) -> Result<Self, Error> {
        let sizes = graph.bind(inputs)?;
        let factors = shapes::sums_of_products(graph);
        let shapes = shapes::resolve(graph, &sizes, &factors)?;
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

    /// The node of an output, provided that it has these `positions`.
    pub(super) fn output_with(&self, output: usize, positions: &[usize]) -> Result<NodeId, Error> {
        let Some(node) = self.graph.outputs().get(output).map(|output| output.node) else {
            return Err(Error::new(format!("there is no output number {output}")));
        };
        match positions.iter().find(|&&at| at >= self.len(node)) {
            Some(outside) => Err(Error::new(format!("the output has no element {outside}"))),
            None => Ok(node),
        }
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
                let semantics = Semantics {
                    arithmetic,
                    node: id,
                };
                let values = self.compute(&semantics, &elements, &columns);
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
                    let access = self.access(id, operands);
                    access.trace(positions, operands.len(), |operand, position| {
                        earlier[operands[operand].index()].add(position);
                    });
                }
            }
        }
        needed
    }
}
