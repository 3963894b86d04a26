//! `uniform`, `exponential` and `gumbel_softmax`: their bits, their end points and their laws.

mod bits;
mod ends;
mod gumbel;
mod laws;

use actlow::{DType, Device, Executable, Graph, Options, Target, Tensor, text};
use actlow_ir::Program;

fn parsed(source: &str) -> Graph {
    text::parse(source).unwrap_or_else(|error| panic!("{error} in\n{source}"))
}

fn lowered(graph: &Graph, target: &Target) -> Program {
    actlow_passes::lower(graph, target).unwrap().program
}

fn simulated(program: &Program) -> Executable {
    Device::sim(None).load(program).unwrap()
}

/// Runs the emitted text.
fn emitted(program: &Program) -> Executable {
    actlow_harness::load(program, &Options::default()).unwrap()
}

/// The first output of a lowered graph on the simulator, where nothing may fault.
fn sample(source: &str, inputs: &[Tensor]) -> Vec<f64> {
    let program = lowered(&parsed(source), &Target::metal());
    let run = simulated(&program).run(inputs).unwrap();
    assert_eq!(run.faults, []);
    run.outputs[0].to_vec()
}

fn whole(value: i64) -> Tensor {
    Tensor::from_bytes(DType::I64, &[], value.to_le_bytes().into()).unwrap()
}

/// A tensor filled by repeating `values`.
fn tiled(dtype: DType, shape: &[usize], values: &[f64]) -> Tensor {
    let count = shape.iter().product();
    Tensor::from_values(dtype, shape, values.iter().copied().cycle().take(count)).unwrap()
}
