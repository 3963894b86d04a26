//! The elements of each op's result, and the faults that spoil them.

use super::{Aim, Data, Element, Runner};
use crate::check::axes::kept_by_reshape;
use crate::check::harmless_near;
use crate::check::padded::{Index, Padded, count, offset, position, with};
use actlow_ir::target::{Fault, Outcome};
use actlow_ir::{DType, Fold, Func, Graph, Node, NodeId, Op, philox};
use std::collections::BTreeMap;

/// One run in progress.
pub struct Run<'a> {
    pub runner: &'a Runner,
    pub graph: &'a Graph,
    pub data: &'a Data,
    pub fatal: BTreeMap<NodeId, Fault>,
    pub watched: Option<(NodeId, Aim)>,
    pub nearness: f64,
}

pub type Args<'a> = [&'a Padded<Element>];

impl Run<'_> {
    /// An error of this many units in the last place is more than a few roundings make.
    const BLURRED: f64 = 32.0;

    /// A block outside which the node's result only repeats.
    pub fn block(&self, node: &Node, shape: &[usize], args: &Args<'_>) -> Index {
        let widest = |axis| {
            args.iter()
                .filter_map(|arg| arg.block.get(axis).copied())
                .max()
        };
        let joint: Index = (0..shape.len())
            .map(|axis| widest(axis).unwrap_or(1))
            .collect();
        match node.op {
            Op::Input(index) => self.data.inputs[index].block.clone(),
            Op::Iota(axis) | Op::Scan { axis, .. } | Op::Recurrence(axis) => {
                with(&joint, axis, shape[axis])
            }
            Op::Uniform => shape.into(),
            Op::Concat(axis) => {
                let last = args[args.len() - 1];
                with(
                    &joint,
                    axis,
                    shape[axis] - last.shape[axis] + last.block[axis],
                )
            }
            Op::Transpose(ref perm) => perm.iter().map(|&from| args[0].block[from]).collect(),
            Op::Reshape => {
                let kept = kept_by_reshape(&self.graph[node.args[0]].ty, &node.ty);
                let stored: Index = kept.iter().map(|&(from, _)| args[0].block[from]).collect();
                let is_uniform = count(&stored) == args[0].values.len();
                let mut block: Index = shape
                    .iter()
                    .map(|&size| if is_uniform { 1 } else { size })
                    .collect();
                kept.iter()
                    .zip(stored)
                    .for_each(|(&(_, to), size)| block[to] = size);
                block
            }
            ref op => super::indexed::block(op, shape, joint, args),
        }
    }

    pub fn evaluate(
        &mut self,
        id: NodeId,
        shape: &[usize],
        block: &[usize],
        args: &Args<'_>,
    ) -> Option<Padded<Element>> {
        let (graph, data) = (self.graph, self.data);
        let node = &graph[id];
        let size = |dim: &actlow_ir::Dim| dim.resolve(&data.sizes).unwrap_or(0);
        let each =
            |element: &mut dyn FnMut(&[usize]) -> Element| Padded::from_fn(shape, block, element);
        Some(match &node.op {
            Op::Input(index) => data.inputs[*index].map(Element::exact),
            Op::Const(_) => each(&mut |_| self.number(id, self.runner.constants[id.index()])),
            Op::Size(dim) => each(&mut |_| self.number(id, size(dim) as f64)),
            Op::Iota(axis) => each(&mut |at| self.number(id, at[*axis] as f64)),
            Op::Uniform => {
                let [seed, start] = [0, 1].map(|arg| match &graph[node.args[arg]].op {
                    Op::Const(number) => number.to_i64().unwrap_or(0),
                    _ => args[arg].get(&[]).value as i64,
                });
                each(&mut |at| {
                    let place = (offset(shape, at) as u64).wrapping_add_signed(start);
                    Element::exact(philox::draw(seed, place, node.ty.dtype))
                })
            }
            Op::Map(func) => each(&mut |at| {
                let mut operands = [Element::default(); 3];
                for (operand, arg) in operands.iter_mut().zip(args) {
                    *operand = arg.get(at);
                }
                self.apply(id, *func, &operands[..args.len()])
            }),
            Op::Cast => args[0].map(|element| self.cast(id, element)),
            Op::Reduce(fold, axes) => axes.iter().rev().fold(args[0].clone(), |partial, axis| {
                let identity = Element::exact(fold.identity());
                // More copies change no extreme.
                let most = if *fold == Fold::Sum { usize::MAX } else { 2 };
                partial.reduce(axis, identity, most, |a, b| {
                    self.apply(id, fold.func(), &[a, b])
                })
            }),
            &Op::Scan {
                fold,
                axis,
                exclusive,
            } => {
                let mut prefixes = each(&mut |at| match at[axis].checked_sub(exclusive.into()) {
                    Some(own) => args[0].get(&with(at, axis, own)),
                    None => Element::exact(finite_identity(fold, node.ty.dtype)),
                });
                prefixes.accumulate(axis, |a, b| self.apply(id, fold.func(), &[a, b]));
                prefixes
            }
            Op::Recurrence(axis) => {
                let mut pairs =
                    Padded::from_fn(shape, block, |at| [args[0].get(at), args[1].get(at)]);
                pairs.accumulate(*axis, |[_, sum], [decay, term]| {
                    let decayed = self.apply(id, Func::Mul, &[decay, sum]);
                    [decay, self.apply(id, Func::Add, &[decayed, term])]
                });
                pairs.map(|[_, sum]| sum)
            }
            Op::Reshape => {
                each(&mut |at| args[0].get(&position(&args[0].shape, offset(shape, at))))
            }
            Op::Transpose(perm) => each(&mut |at| {
                let mut from: Index = at.into();
                perm.iter()
                    .zip(at)
                    .for_each(|(&axis, &entry)| from[axis] = entry);
                args[0].get(&from)
            }),
            Op::Broadcast => each(&mut |at| args[0].get(at)),
            Op::Concat(axis) => each(&mut |at| {
                let (mut part, mut entry) = (0, at[*axis]);
                while entry >= args[part].shape[*axis] {
                    entry -= args[part].shape[*axis];
                    part += 1;
                }
                args[part].get(&with(at, *axis, entry))
            }),
            Op::Slice { axis, .. } if shape[*axis] > args[0].shape[*axis] => return None,
            Op::Slice { axis, start, step } => each(&mut |at| {
                let entry = size(start) + step * at[*axis] as u64;
                args[0].get(&with(at, *axis, entry as usize))
            }),
            _ => return self.indexed(id, shape, block, args),
        })
    }

    fn number(&mut self, id: NodeId, real: f64) -> Element {
        let value = self.graph[id].ty.dtype.round(real);
        let fault = (value.is_infinite() && real.is_finite()).then_some(Fault::Overflow);
        Element {
            unrounded: real,
            ..self.record(id, Outcome { value, fault }, real, &[])
        }
    }

    fn cast(&mut self, id: NodeId, operand: Element) -> Element {
        let node = &self.graph[id];
        let (from, to) = (self.graph[node.args[0]].ty.dtype, node.ty.dtype);
        let outcome = self.runner.machine.cast(from, to, operand.value);
        let guess = match to {
            DType::Bool => to.round(operand.guess),
            _ if to.is_float() => operand.guess,
            _ => from.round(operand.guess).trunc(),
        };
        Element {
            unrounded: operand.meant(),
            ..self.record(id, outcome, guess, &[operand])
        }
    }

    pub fn apply(&mut self, id: NodeId, func: Func, operands: &[Element]) -> Element {
        let each =
            |part: fn(&Element) -> f64| [0, 1, 2].map(|arg| operands.get(arg).map_or(0.0, part));
        let guess = func.eval(each(|it| it.guess));
        if func == Func::Select {
            let arm = operands[if operands[0].value != 0.0 { 1 } else { 2 }];
            return Element {
                guess,
                cause: operands[0].cause.or(arm.cause),
                ..arm
            };
        }
        let dtype = self.graph[self.graph[id].args[0]].ty.dtype;
        let (machine, values) = (&self.runner.machine, each(|it| it.value));
        let outcome = machine.apply(func, dtype, values);
        let mut element = self.record(id, outcome, guess, operands);
        if element.cause.is_some() {
            let is_first = operands.iter().all(|operand| operand.cause.is_none());
            element.unrounded = func.eval(match is_first {
                true => machine.operands(func, dtype, values),
                false => each(Element::meant),
            });
            if outcome.fault.is_none() && absorbs(func, operands, element) {
                element.cause = None;
            }
        }
        element
    }

    fn record(
        &mut self,
        id: NodeId,
        outcome: Outcome,
        guess: f64,
        operands: &[Element],
    ) -> Element {
        let source = self.runner.arranged.source(id);
        if let Some((_, aim)) = self.watched.filter(|&(node, _)| node == source) {
            self.nearness = self.nearness.max(aim.nearness(operands, outcome.value));
        }
        let inherited = operands.iter().find_map(|operand| operand.cause);
        let own = outcome.fault.filter(|_| inherited.is_none());
        if let Some(fault) = own.filter(|_| !self.runner.machine.target().defines_non_finite) {
            self.fatal.entry(source).or_insert(fault);
        }
        let mut element = Element {
            value: outcome.value,
            guess,
            cause: inherited.or(own.map(|fault| (source, fault))),
            ..Element::default()
        };
        if element.error(self.graph[id].ty.dtype) > Self::BLURRED {
            element.blurred_at = operands
                .iter()
                .find_map(|it| it.blurred_at)
                .or(Some(source));
        }
        element
    }
}

/// Whether `result` is as good as if none of the `operands` had overflowed.
fn absorbs(func: Func, operands: &[Element], result: Element) -> bool {
    let mut spoiled = operands.iter().filter(|operand| operand.cause.is_some());
    let real = result.unrounded;
    let is_sound = |operand: &Element| operand.cause.is_none() && operand.value == real;
    let passes_over = matches!(func, Func::Max | Func::Min) && operands.iter().any(is_sound);
    let is_close = real.is_finite() && (result.value - real).abs() <= harmless_near(real);
    spoiled.all(|operand| operand.value.is_infinite()) && (passes_over || is_close)
}

fn finite_identity(fold: Fold, dtype: DType) -> f64 {
    fold.identity().clamp(dtype.lowest(), dtype.largest())
}
