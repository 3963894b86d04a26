//! Puts a trial's data before the reference and the kernel simulator, and makes a witness of it.

use super::Simulate;
use super::axes::Rows;
use super::draw::shape_of;
use super::padded::{Padded, count, offset};
use super::sighting::Hit;
use super::trial::{Data, Element};
use super::{Sample, Witness};
use actlow_ir::target::Fault;
use actlow_ir::{Graph, Program, Tensor, reference};

/// The most elements of any one tensor in a run on dense data.
const MOST_ELEMENTS: usize = 1 << 18;

/// A program, its meaning, and the axes that count rows in both.
pub struct Judge<'a> {
    pub source: &'a Graph,
    pub program: &'a Program,
    pub rows: Rows<'a>,
}

/// A graph with few rows, and dense inputs for it.
pub struct Excerpt {
    pub graph: Graph,
    pub inputs: Vec<Tensor>,
}

impl Excerpt {
    /// The real value of an output at `index`, and the element's place in that output.
    pub fn real(&self, output: usize, index: &[usize]) -> Option<(f64, usize)> {
        let Self { graph, inputs } = self;
        let ty = &graph[graph.outputs()[output].node].ty;
        let at = offset(&ty.resolve(&graph.bind(inputs).ok()?).ok()?, index);
        Some((reference::element(graph, inputs, output, at).ok()??, at))
    }
}

impl<'a> Judge<'a> {
    const PROGRAM: usize = 0;
    const SOURCE: usize = 1;

    pub fn new(source: &'a Graph, program: &'a Program) -> Self {
        let rows = Rows::of([program.graph(), source]);
        Self {
            source,
            program,
            rows,
        }
    }

    /// Whether scheduled kernels fault as `hit` did. Rows too long to simulate are taken on the word
    /// of the trial, which ran the same machine. So are the faults that leave no trace in a kernel: a
    /// constant that does not fit its type, and an integer that wraps.
    pub fn confirms(&self, hit: &Hit, simulate: Simulate<'_>) -> bool {
        let node = &self.program.graph()[hit.node];
        let wraps = node.ty.dtype.is_int() && hit.sighting.fault == Fault::Overflow;
        let runs = node.constant().is_none() && !wraps;
        let excerpt = runs.then(|| self.excerpt(Self::PROGRAM, &hit.data));
        excerpt.flatten().is_none_or(|Excerpt { graph, inputs }| {
            let program = Program::new(graph, self.program.target().clone());
            program.is_ok_and(|program| simulate(&program, &inputs, hit.runner.machine.habits()))
        })
    }

    /// The source graph on `data`, unless even a few rows of it are too large.
    pub fn meaning(&self, data: &Data) -> Option<Excerpt> {
        self.excerpt(Self::SOURCE, data)
    }

    pub fn witness_of(&self, hit: &Hit) -> Witness {
        let (output, index) = (hit.sighting.output, &hit.sighting.index);
        let excerpt = self.meaning(&hit.data);
        let real = excerpt.and_then(|excerpt| excerpt.real(output, index));
        let right = real.map_or(hit.sighting.element.guess, |(real, _)| real);
        let element = Element {
            guess: right,
            ..hit.sighting.element
        };
        Witness {
            habits: hit.runner.machine.habits(),
            ..self.witness(&hit.data, output, index, element)
        }
    }

    /// A witness under the default habits, where `element` has the right value as its guess.
    pub fn witness(
        &self,
        data: &Data,
        output: usize,
        index: &[usize],
        element: Element,
    ) -> Witness {
        let sample = |(input, tensor): (&actlow_ir::Input, &Padded<f64>)| Sample {
            name: input.name.clone(),
            dtype: input.ty.dtype,
            shape: tensor.shape.to_vec(),
            block: tensor.block.to_vec(),
            values: tensor.values.clone(),
        };
        Witness {
            sizes: data.sizes.clone(),
            inputs: self
                .source
                .inputs()
                .iter()
                .zip(&data.inputs)
                .map(sample)
                .collect(),
            habits: None,
            output: self.source.outputs()[output].name.clone(),
            index: index.to_vec(),
            got: element.value,
            right: element.guess,
        }
    }

    fn excerpt(&self, which: usize, data: &Data) -> Option<Excerpt> {
        let mut most = 2;
        for (input, tensor) in self.program.graph().inputs().iter().zip(&data.inputs) {
            let counts_rows = |&axis: &usize| {
                self.rows
                    .counted_by(Self::PROGRAM, input.node, axis)
                    .is_some()
            };
            most = (0..input.ty.rank())
                .filter(counts_rows)
                .fold(most, |most, axis| most.max(tensor.block[axis]));
        }
        let graph = self.rows.fewer(which, most).ok()?;
        let is_small = |ty: &actlow_ir::Type| {
            ty.resolve(&data.sizes)
                .is_ok_and(|shape| count(&shape) <= MOST_ELEMENTS)
        };
        if !graph.nodes().all(|(_, node)| is_small(&node.ty)) {
            return None;
        }
        let dense = |(input, tensor): (&actlow_ir::Input, &Padded<f64>)| {
            let shape = shape_of(input, &data.sizes);
            let values = Padded::from_fn(&shape, &shape, |at| tensor.get(at)).values;
            Tensor::from_values(input.ty.dtype, &shape, values).ok()
        };
        let inputs = graph
            .inputs()
            .iter()
            .zip(&data.inputs)
            .map(dense)
            .collect::<Option<_>>()?;
        Some(Excerpt { graph, inputs })
    }
}
