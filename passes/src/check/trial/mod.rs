//! Runs a program once on a [`Machine`], and follows each fault to the outputs.

mod indexed;
mod ops;

use super::padded::{Index, Padded, count};
use actlow_ir::target::{Arranged, Fault, Machine};
use actlow_ir::{DType, Dim, NodeId, Op, Program, Sizes};
use ops::Run;
use rustc_hash::FxHashMap;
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
    /// Where there is a cause, what the ops from there on give in `f64`, which an op that absorbs the
    /// fault must come close to.
    pub unrounded: f64,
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

    /// Its value, or what it would be had nothing overflowed.
    fn meant(&self) -> f64 {
        self.cause.map_or(self.value, |_| self.unrounded)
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
    /// How near the watched op came to its aim. Only the order of these means anything.
    pub nearness: f64,
}

impl Trial {
    /// Whether a fault did harm.
    pub fn is_spoiled(&self) -> bool {
        let mut elements = self.outputs.iter().flat_map(|output| &output.values);
        !self.fatal.is_empty() || elements.any(|element| element.cause.is_some())
    }
}

/// What would bring an op nearer to a fault.
#[derive(Clone, Copy)]
pub enum Aim {
    LargeResult,
    SmallDivisor,
    LowOperand,
    HighOperand,
}

impl Aim {
    fn nearness(self, operands: &[Element], result: f64) -> f64 {
        match (self, operands) {
            (Self::SmallDivisor, [.., divisor]) => -divisor.value.abs(),
            (Self::LowOperand, [first, ..]) => -first.value,
            (Self::HighOperand, [first, ..]) => first.value,
            _ => result.abs(),
        }
    }
}

/// A program as one machine's compiler leaves it.
pub struct Runner {
    pub machine: Machine,
    arranged: Arranged,
    steps: Vec<Step>,
    /// The distinct shapes of the nodes.
    shapes: Vec<Vec<Dim>>,
    /// For each node that is a constant, its real value.
    constants: Vec<f64>,
}

/// A live node.
struct Step {
    node: NodeId,
    /// Its place among the distinct shapes.
    shape: usize,
    /// The operands that nothing after it needs.
    finished: SmallVec<[NodeId; 3]>,
}

impl Runner {
    pub fn new(program: &Program, habits: Option<u64>) -> Option<Self> {
        let machine = Machine::new(program.target(), habits);
        let arranged = machine.arrange(program).ok()?;
        let graph = arranged.program.graph();
        let mut needed = vec![false; graph.nodes().len()];
        for output in graph.outputs() {
            needed[output.node.index()] = true;
        }
        let (mut steps, mut shapes, mut places) = (Vec::new(), Vec::new(), FxHashMap::default());
        let mut constants = vec![0.0; needed.len()];
        for (id, node) in graph.live().rev() {
            if let Op::Const(number) = &node.op {
                constants[id.index()] = number.to_f64();
            }
            let shape = *places.entry(&node.ty.shape).or_insert_with(|| {
                shapes.push(node.ty.shape.clone());
                shapes.len() - 1
            });
            let is_last_use = |arg: &NodeId| !std::mem::replace(&mut needed[arg.index()], true);
            let finished = node.args.iter().copied().filter(is_last_use).collect();
            steps.push(Step {
                node: id,
                shape,
                finished,
            });
        }
        steps.reverse();
        Some(Self {
            machine,
            arranged,
            steps,
            shapes,
            constants,
        })
    }

    /// Runs on `data`, and takes the number of elements computed from `budget`. Gives up if that is
    /// more than it holds, or if a launch would refuse the data.
    pub fn run(&self, data: &Data, budget: &mut usize) -> Option<Trial> {
        self.watch(data, budget, None)
    }

    /// Runs as [`Runner::run`] does, and measures how near an op of the program comes to an aim.
    pub fn watch(
        &self,
        data: &Data,
        budget: &mut usize,
        watched: Option<(NodeId, Aim)>,
    ) -> Option<Trial> {
        let graph = self.arranged.program.graph();
        let mut run = Run {
            runner: self,
            graph,
            data,
            fatal: BTreeMap::new(),
            watched,
            nearness: f64::NEG_INFINITY,
        };
        let resolve = |shape: &Vec<Dim>| {
            let size = |dim: &Dim| usize::try_from(dim.resolve(&data.sizes)?).ok();
            let shape: Index = shape.iter().map(size).collect::<Option<_>>()?;
            (count(&shape) < usize::MAX).then_some(shape)
        };
        let shapes: Vec<_> = self.shapes.iter().map(resolve).collect::<Option<_>>()?;
        let mut values = Vec::new();
        values.resize_with(graph.nodes().len(), Padded::default);
        for step in &self.steps {
            let (node, shape) = (&graph[step.node], &shapes[step.shape]);
            let args: SmallVec<[_; 3]> = node.args.iter().map(|arg| &values[arg.index()]).collect();
            let block = run.block(node, shape, &args);
            *budget = budget.checked_sub(count(&block).max(1))?;
            let value = run.evaluate(step.node, shape, &block, &args)?;
            drop(args);
            values[step.node.index()] = value;
            for arg in &step.finished {
                values[arg.index()].values = Vec::new();
            }
        }
        let outputs = graph.outputs().iter();
        let outputs = outputs.map(|output| values[output.node.index()].clone());
        Some(Trial {
            outputs: outputs.collect(),
            fatal: run.fatal,
            nearness: run.nearness,
        })
    }
}
