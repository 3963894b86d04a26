//! Runs a program once on a [`Machine`], and follows each fault to the outputs.

use super::HARMLESS;
use super::axes::kept_by_reshape;
use super::padded::{Index, Padded, count, offset, position, with};
use actlow_ir::target::{Arranged, Fault, Machine, Outcome};
use actlow_ir::{DType, Fold, Func, Graph, Node, NodeId, Op, Program, Sizes, philox};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// A complete set of inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Data {
    pub sizes: Sizes,
    pub inputs: Vec<Padded<f64>>,
}

/// One element, as the machine computes it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Element {
    pub value: f64,
    /// The same ops in `f64`: a cheap guess at the real value.
    pub guess: f64,
    /// The fault that spoiled it.
    pub cause: Option<(NodeId, Fault)>,
    /// The op at which it lost its accuracy.
    pub blurred_at: Option<NodeId>,
}

impl Element {
    fn exact(value: f64) -> Self {
        Self {
            value,
            guess: value,
            ..Self::default()
        }
    }

    /// The distance from the guess, in units in the last place.
    pub fn error(self, dtype: DType) -> f64 {
        let error = (self.value - self.guess).abs() / dtype.ulp(self.guess);
        if self.value == self.guess {
            0.0
        } else if error.is_nan() {
            f64::INFINITY
        } else {
            error
        }
    }
}

/// What one run gave.
pub struct Trial {
    pub outputs: Vec<Padded<Element>>,
    /// The ops that faulted on sound operands, on a target where no fault is harmless.
    pub fatal: BTreeMap<NodeId, Fault>,
}

/// A program as one machine's compiler leaves it.
pub struct Runner {
    pub machine: Machine,
    arranged: Arranged,
    /// The live nodes, each with the operands that nothing after it needs.
    schedule: Vec<(NodeId, SmallVec<[NodeId; 3]>)>,
}

impl Runner {
    pub fn new(program: &Program, habits: Option<u64>) -> Option<Self> {
        if program.graph().live().any(|(_, node)| node.op.is_indexed()) {
            return None;
        }
        let machine = Machine::new(program.target(), habits);
        let arranged = machine.arrange(program).ok()?;
        let graph = arranged.program.graph();
        let mut needed = vec![false; graph.nodes().len()];
        for output in graph.outputs() {
            needed[output.node.index()] = true;
        }
        let last_uses = |(id, node): (NodeId, &Node)| {
            let args = node.args.iter().copied();
            (
                id,
                args.filter(|arg| !std::mem::replace(&mut needed[arg.index()], true))
                    .collect(),
            )
        };
        let mut schedule: Vec<_> = graph.live().rev().map(last_uses).collect();
        schedule.reverse();
        Some(Self {
            machine,
            arranged,
            schedule,
        })
    }

    /// Runs on `data`, and takes the number of elements computed from `budget`. Gives up if that is
    /// more than it holds.
    pub fn run(&self, data: &Data, budget: &mut usize) -> Option<Trial> {
        let graph = self.arranged.program.graph();
        let mut run = Run {
            runner: self,
            graph,
            data,
            fatal: BTreeMap::new(),
        };
        let mut values = vec![Padded::default(); graph.nodes().len()];
        for (id, finished) in &self.schedule {
            let node = &graph[*id];
            let args: SmallVec<[_; 3]> = node.args.iter().map(|arg| &values[arg.index()]).collect();
            let sizes = node
                .ty
                .shape
                .iter()
                .map(|dim| usize::try_from(dim.resolve(&data.sizes)?).ok());
            let shape: Index = sizes.collect::<Option<_>>()?;
            let block = run.block(node, &shape, &args);
            *budget = budget
                .checked_sub(count(&block).max(1))
                .filter(|_| count(&shape) < usize::MAX)?;
            let value = run.evaluate(*id, &shape, &block, &args);
            drop(args);
            values[id.index()] = value;
            for arg in finished {
                values[arg.index()] = Padded::default();
            }
        }
        let outputs = graph
            .outputs()
            .iter()
            .map(|output| values[output.node.index()].clone());
        Some(Trial {
            outputs: outputs.collect(),
            fatal: run.fatal,
        })
    }
}

struct Run<'a> {
    runner: &'a Runner,
    graph: &'a Graph,
    data: &'a Data,
    fatal: BTreeMap<NodeId, Fault>,
}

type Args<'a> = [&'a Padded<Element>];

impl Run<'_> {
    /// An error of this many units in the last place is more than a few roundings make.
    const BLURRED: f64 = 32.0;

    /// A block outside which the node's result only repeats.
    fn block(&self, node: &Node, shape: &[usize], args: &Args<'_>) -> Index {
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
            _ => joint,
        }
    }

    fn evaluate(
        &mut self,
        id: NodeId,
        shape: &[usize],
        block: &[usize],
        args: &Args<'_>,
    ) -> Padded<Element> {
        let (graph, data) = (self.graph, self.data);
        let node = &graph[id];
        let size = |dim: &actlow_ir::Dim| dim.resolve(&data.sizes).unwrap_or(0);
        let each =
            |element: &mut dyn FnMut(&[usize]) -> Element| Padded::from_fn(shape, block, element);
        match &node.op {
            Op::Input(index) => data.inputs[*index].map(Element::exact),
            Op::Const(number) => each(&mut |_| self.number(id, number.to_f64())),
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
                let operands: SmallVec<[_; 3]> = args.iter().map(|arg| arg.get(at)).collect();
                self.apply(id, *func, &operands)
            }),
            Op::Cast => args[0].map(|element| self.cast(id, element)),
            Op::Reduce(fold, axes) => axes.iter().rev().fold(args[0].clone(), |partial, axis| {
                let identity = Element::exact(fold.identity());
                partial.reduce(axis, identity, |a, b| self.apply(id, fold.func(), &[a, b]))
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
            Op::Slice { axis, start, step } => each(&mut |at| {
                let entry = size(start) + step * at[*axis] as u64;
                args[0].get(&with(at, *axis, entry as usize))
            }),
            _ => unreachable!("no runner is made for an indexed op"),
        }
    }

    fn number(&mut self, id: NodeId, real: f64) -> Element {
        let value = self.graph[id].ty.dtype.round(real);
        let fault = (value.is_infinite() && real.is_finite()).then_some(Fault::Overflow);
        self.record(id, Outcome { value, fault }, real, &[])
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
        self.record(id, outcome, guess, &[operand])
    }

    fn apply(&mut self, id: NodeId, func: Func, operands: &[Element]) -> Element {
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
        let outcome = self.runner.machine.apply(func, dtype, each(|it| it.value));
        let mut element = self.record(id, outcome, guess, operands);
        let mut spoiled = operands.iter().filter(|operand| operand.cause.is_some());
        if element.cause.is_some()
            && outcome.fault.is_none()
            && spoiled.all(|it| it.value.is_infinite())
        {
            let real = func.eval(each(|it| {
                if it.cause.is_some() {
                    it.guess
                } else {
                    it.value
                }
            }));
            if (element.value - real).abs() <= HARMLESS {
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
        let inherited = operands.iter().find_map(|operand| operand.cause);
        let own = outcome.fault.filter(|_| inherited.is_none());
        if let Some(fault) = own.filter(|_| !self.runner.machine.target().defines_non_finite) {
            self.fatal.entry(source).or_insert(fault);
        }
        let mut element = Element {
            value: outcome.value,
            guess,
            cause: inherited.or(own.map(|fault| (source, fault))),
            blurred_at: None,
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

fn finite_identity(fold: Fold, dtype: DType) -> f64 {
    fold.identity().clamp(dtype.lowest(), dtype.largest())
}
