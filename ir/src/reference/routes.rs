//! Settles the positions that data decides, so that the rest of a walk only follows them.

use super::enclosure::Precision;
use super::layout::{Elements, View, strides};
use super::settle::{Settled, settle};
use super::walk::Walk;
use crate::{Axes, Check, Error, IndexError, Node, NodeId, Op, Rule};
use rustc_hash::FxHashMap;
use std::cmp::Ordering;
use std::collections::BTreeMap;

/// What the data has decided for one indexed op.
pub(super) enum Route {
    /// The elements of a check or a sort.
    Positions(Vec<i32>),
    /// What each element of a gather, a scatter or a bag reads.
    Sources(Sources),
}

/// For each element of a node, some positions in one operand.
pub(super) struct Sources {
    /// Where each element's positions start, and where the last one's end.
    starts: Vec<usize>,
    positions: Vec<usize>,
}

impl Sources {
    /// From each element's positions in turn.
    fn listed<I: IntoIterator<Item = usize>>(lists: impl Iterator<Item = I>) -> Self {
        let (mut starts, mut positions) = (vec![0], Vec::new());
        for list in lists {
            positions.extend(list);
            starts.push(positions.len());
        }
        Self { starts, positions }
    }

    /// From the element, of `count`, to which each position goes.
    fn inverted(count: usize, targets: impl Iterator<Item = Option<usize>>) -> Self {
        let pairs = targets.zip(0..).filter_map(|(to, from)| Some((to?, from)));
        let mut pairs: Vec<(usize, usize)> = pairs.collect();
        pairs.sort_unstable();
        let start = |element| pairs.partition_point(|&(to, _)| to < element);
        Self {
            starts: (0..=count).map(start).collect(),
            positions: pairs.iter().map(|&(_, from)| from).collect(),
        }
    }

    pub(super) fn of(&self, element: usize) -> &[usize] {
        &self.positions[self.starts[element]..self.starts[element + 1]]
    }
}

/// The operand whose values steer an indexed op.
fn steering(node: &Node) -> Option<NodeId> {
    let is_second = !matches!(node.op, Op::Checked(_) | Op::ArgSort { .. });
    (node.op.is_indexed()).then(|| node.args[usize::from(is_second)])
}

impl Walk<'_> {
    /// Finds the route of every indexed op. Fails if an index breaks its check.
    pub(super) fn steer(&mut self) -> Result<(), Error> {
        let graph = self.graph();
        let mut failures = FxHashMap::default();
        for round in self.rounds().into_values() {
            let wanted: Vec<_> = round.keys().map(|&id| (id, Elements::All)).collect();
            let steering = settle(self, &wanted, Precision::LADDER);
            for (users, settled) in round.into_values().zip(steering) {
                for id in users {
                    if !settled.open.is_empty() {
                        let message = "the reference cannot settle the positions that this reads";
                        return Err(Error::new(message).at(graph[id].origin));
                    }
                    let (route, failure) = self.route(id, &settled);
                    self.routes.insert(id, route);
                    failures.extend(failure.map(|failure| (id, failure)));
                }
            }
        }
        let failed = |(id, _)| Some(Error::from(failures.remove(&id)?).at(graph[id].origin));
        graph
            .checks()
            .into_iter()
            .find_map(failed)
            .map_or(Ok(()), Err)
    }

    /// The steering operands with the ops that they steer, each round needing only earlier routes.
    fn rounds(&self) -> BTreeMap<usize, BTreeMap<NodeId, Vec<NodeId>>> {
        let mut rounds = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        let mut ready = vec![0; self.graph().nodes().len()];
        for (id, node) in self.graph().live() {
            let own = steering(node).map(|operand| {
                let round = ready[operand.index()] + 1;
                let users = rounds.entry(round).or_default().entry(operand);
                users.or_default().push(id);
                round
            });
            let operands = node.args.iter().map(|arg| ready[arg.index()]);
            ready[id.index()] = operands.chain(own).max().unwrap_or(0);
        }
        rounds
    }

    fn route(&self, id: NodeId, settled: &Settled) -> (Route, Option<IndexError>) {
        let node = &self.graph()[id];
        let (shape, operand) = (self.shape(id), |at: usize| self.shape(node.args[at]));
        let index = &settled.values;
        let sources = match node.op {
            Op::Checked(ref check) => return self.checked(id, check, settled),
            Op::ArgSort { axis, descending } => {
                let positions = order(shape, axis, descending, settled);
                return (Route::Positions(positions), None);
            }
            Op::Gather(axis) => {
                Sources::listed(targets(shape, operand(0), axis, operand(1), index))
            }
            Op::Scatter { axis, .. } => {
                let slots = targets(operand(2), shape, axis, operand(1), index);
                Sources::inverted(self.len(id), slots)
            }
            Op::Segments(_, axis) => bags(shape, operand(0), axis, index),
            _ => unreachable!("only an indexed op is steered"),
        };
        (Route::Sources(sources), None)
    }

    fn checked(&self, id: NodeId, check: &Check, given: &Settled) -> (Route, Option<IndexError>) {
        let (rule, limit) = (check.rule, check.limit.resolve(&self.sizes).unwrap_or(0));
        let (given, mut failure) = (given.wholes(), None);
        let position = |(at, &value): (usize, &i64)| {
            let previous = at.checked_sub(1).map(|before| given[before]);
            rule.apply(value, previous, limit).unwrap_or_else(|| {
                let error = || IndexError::new(&check.name, rule, limit, self.shape(id), at, value);
                failure.get_or_insert_with(error);
                Rule::NOWHERE
            })
        };
        let mut positions: Vec<_> = given.iter().enumerate().map(position).collect();
        if failure.is_some() && rule == Rule::Offsets {
            // Bags that overlap could hold far more than the data does.
            positions.fill(Rule::NOWHERE);
        }
        (Route::Positions(positions), failure)
    }
}

/// Gives the position in a tensor of shape `other` at the same coordinates, but 0 along `axis`.
fn row_start(shape: &[usize], other: &[usize], axis: usize) -> View {
    let strides = strides(other);
    let stride = |at: usize| if at == axis { 0 } else { strides[at] };
    View::new(0, (0..shape.len()).map(|at| (shape[at], stride(at))))
}

/// For each element of `shape`, the position in `data` that the index names, if it is inside `axis`.
fn targets(
    shape: &[usize],
    data: &[usize],
    axis: usize,
    index_shape: &[usize],
    index: &[f64],
) -> impl Iterator<Item = Option<usize>> {
    let (start, own) = (
        row_start(shape, data, axis),
        View::broadcast(shape, index_shape),
    );
    let (inside, stride) = (0.0..data[axis] as f64, strides(data)[axis]);
    (0..shape.iter().product()).map(move |position| {
        let step = index[own.at(position)];
        (inside.contains(&step)).then(|| start.at(position) + step as usize * stride)
    })
}

fn bags(shape: &[usize], data: &[usize], axis: usize, offsets: &[f64]) -> Sources {
    let (start, number) = (row_start(shape, data, axis), View::coordinate(shape, axis));
    let (length, stride) = (data[axis] as f64, strides(data)[axis]);
    Sources::listed((0..shape.iter().product()).map(|position| {
        let (first, bag) = (start.at(position), number.at(position));
        let (from, to) = (
            offsets[bag],
            offsets.get(bag + 1).copied().unwrap_or(length),
        );
        let steps = if from >= 0.0 && to <= length {
            from as usize..to as usize
        } else {
            0..0
        };
        steps.map(move |step| first + step * stride)
    }))
}

/// The positions along `axis`, in the stable order of `keys`.
fn order(shape: &[usize], axis: usize, descending: bool, keys: &Settled) -> Vec<i32> {
    let wholes = keys.wholes();
    let compare = |a: usize, b: usize| {
        let (x, y) = (keys.values[a], keys.values[b]);
        let rising = match x.partial_cmp(&y) {
            Some(Ordering::Equal) => wholes[a].cmp(&wholes[b]),
            Some(unequal) => unequal,
            None => x.is_nan().cmp(&y.is_nan()),
        };
        if descending { rising.reverse() } else { rising }
    };
    let rows = View::along(shape, Axes::all(shape.len()).without(Axes::one(axis)));
    let stride = strides(shape)[axis];
    let mut positions = vec![0; wholes.len()];
    for first in (0..rows.len()).map(|row| rows.at(row)) {
        let mut steps: Vec<_> = (0..shape[axis]).collect();
        steps.sort_by(|a, b| compare(first + a * stride, first + b * stride));
        for (rank, step) in steps.into_iter().enumerate() {
            positions[first + rank * stride] = step as i32;
        }
    }
    positions
}
