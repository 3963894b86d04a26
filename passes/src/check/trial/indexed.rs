//! The elements of the ops that data steers. Each stays as small as the indices allow.

use super::Element;
use super::ops::{Args, Run};
use crate::check::padded::{Index, Padded, count, offset, position, with};
use actlow_ir::{Check, Combine, Func, NodeId, Op, Rule};
use std::cmp::Ordering;

/// A block outside which the result of an indexed op only repeats. `joint` holds its operands' blocks.
pub fn block(op: &Op, shape: &[usize], joint: Index, args: &Args<'_>) -> Index {
    match *op {
        Op::Checked(ref check) if check.rule == Rule::Offsets && shape.len() > 1 => shape.into(),
        Op::Gather(axis) => with(&joint, axis, args[1].block[axis]),
        Op::Scatter { axis, .. } => {
            let slots = args[1]
                .values
                .iter()
                .filter_map(|it| inside(it, shape[axis]));
            let untouched = slots.max().map_or(1, |slot| shape[axis].min(slot + 2));
            with(&joint, axis, untouched.max(args[0].block[axis]))
        }
        Op::Segments(_, axis) | Op::ArgSort { axis, .. } => with(&joint, axis, shape[axis]),
        _ => joint,
    }
}

impl Run<'_> {
    /// `None` if an index breaks its check, which leaves the run with no result to judge.
    pub fn indexed(
        &mut self,
        id: NodeId,
        shape: &[usize],
        block: &[usize],
        args: &Args<'_>,
    ) -> Option<Padded<Element>> {
        Some(match self.graph[id].op {
            Op::Checked(ref check) => return self.checked(check, block, args[0]),
            Op::Gather(axis) => Padded::from_fn(shape, block, |at| {
                let index = args[1].get(at);
                let picked = inside(&index, args[0].shape[axis])
                    .map_or(Element::exact(0.0), |step| {
                        args[0].get(&with(at, axis, step))
                    });
                spoiled_by(picked, index)
            }),
            Op::Scatter {
                axis,
                combine,
                include_self,
            } => self.scatter(id, axis, (combine, include_self), block, args),
            Op::Segments(fold, axis) => Padded::from_fn(shape, block, |at| {
                let (values, length) = (args[0], args[0].shape[axis]);
                let start = |bag| inside(&args[1].get(&with(at, axis, bag)), length + 1);
                let is_last = at[axis] + 1 == shape[axis];
                let end = if is_last {
                    Some(length)
                } else {
                    start(at[axis] + 1)
                };
                let (from, to) = start(at[axis]).zip(end).unwrap_or_default();
                let stored = from..to.min(values.block[axis].max(from + 1));
                let terms: Vec<_> = stored
                    .map(|step| values.get(&with(at, axis, step)))
                    .collect();
                self.combine(id, fold.func(), terms, to.saturating_sub(from))
            }),
            Op::ArgSort { axis, descending } => order(args[0], axis, descending, block),
            _ => unreachable!("only an indexed op is steered"),
        })
    }

    fn checked(
        &self,
        check: &Check,
        block: &[usize],
        index: &Padded<Element>,
    ) -> Option<Padded<Element>> {
        let limit = check.limit.resolve(&self.data.sizes)?;
        let mut positions = Padded::from_fn(&index.shape, block, |at| index.get(at));
        let mut previous = None;
        for element in &mut positions.values {
            let value = element.value as i64;
            let position = check.rule.apply(value, previous.replace(value), limit)?;
            *element = spoiled_by(Element::exact(position.into()), *element);
        }
        Some(positions)
    }

    fn scatter(
        &mut self,
        id: NodeId,
        axis: usize,
        (combine, include_self): (Combine, bool),
        block: &[usize],
        args: &Args<'_>,
    ) -> Padded<Element> {
        let (base, index, updates) = (args[0], args[1], args[2]);
        let mut result = Padded::from_fn(&base.shape, block, |at| base.get(at));
        let stored = index.block[axis].max(updates.block[axis]);
        let sources = with(&result.block, axis, stored);
        // Each slot's updates, and how many they stand for.
        let mut slots = vec![(Vec::new(), 0); result.values.len()];
        for at in (0..count(&sources)).map(|at| position(&sources, at)) {
            let Some(step) = inside(&index.get(&at), base.shape[axis]) else {
                continue;
            };
            let (terms, total) = &mut slots[offset(&result.block, &with(&at, axis, step))];
            terms.push(spoiled_by(updates.get(&at), index.get(&at)));
            *total += 1 + if at[axis] + 1 == stored {
                updates.shape[axis] - stored
            } else {
                0
            };
        }
        for (slot, (terms, total)) in result.values.iter_mut().zip(slots) {
            *slot = match (terms.last(), combine.func()) {
                (None, _) => *slot,
                (Some(&last), None) => last,
                (_, Some(func)) if include_self => {
                    let updates = self.combine(id, func, terms, total);
                    self.apply(id, func, &[*slot, updates])
                }
                (_, Some(func)) => self.combine(id, func, terms, total),
            };
        }
        result
    }

    /// Combines `total` terms, of which the last of `values` repeats to the end. None give 0.
    fn combine(&mut self, id: NodeId, func: Func, values: Vec<Element>, total: usize) -> Element {
        let row = Padded {
            shape: Index::from_elem(total, 1),
            block: Index::from_elem(values.len(), 1),
            values,
        };
        row.reduce(0, Element::exact(0.0), usize::MAX, |a, b| {
            self.apply(id, func, &[a, b])
        })
        .values[0]
    }
}

/// The position that `index` names in an axis of this `size`.
fn inside(index: &Element, size: usize) -> Option<usize> {
    (0.0..size as f64)
        .contains(&index.value)
        .then_some(index.value as usize)
}

/// An element that a spoiled index chose is spoiled too.
fn spoiled_by(element: Element, index: Element) -> Element {
    Element {
        cause: element.cause.or(index.cause),
        ..element
    }
}

fn order(
    keys: &Padded<Element>,
    axis: usize,
    descending: bool,
    block: &[usize],
) -> Padded<Element> {
    let compare = |a: &Element, b: &Element| -> Ordering {
        let (a, b) = if descending {
            (b.value, a.value)
        } else {
            (a.value, b.value)
        };
        a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
    };
    let mut result = Padded::from_fn(&keys.shape, block, |_| Element::default());
    let rows = with(&result.block, axis, 1);
    for first in (0..count(&rows)).map(|row| position(&rows, row)) {
        let key = |step| (step, keys.get(&with(&first, axis, step)));
        let mut row: Vec<_> = (0..keys.shape[axis]).map(key).collect();
        row.sort_by(|a, b| compare(&a.1, &b.1));
        for (rank, (step, key)) in row.into_iter().enumerate() {
            let at = offset(&result.block, &with(&first, axis, rank));
            result.values[at] = spoiled_by(Element::exact(step as f64), key);
        }
    }
    result
}
