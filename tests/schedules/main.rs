//! Fusion and schedules, against the reference evaluator.
//!
//! The graphs here are run op for op, without rewriting. Most are given small whole numbers, on
//! which every order of arithmetic is exact, so that results must match to the bit.

mod benchmark;
mod bits;
mod elements;
mod fusion;
mod indexed;
mod names;
mod random;
mod sizes;
mod subgroups;
mod transposes;
mod views;

use actlow_codegen::Options;
use actlow_ir::{DType, Graph, Program, Sizes, Target, Tensor, reference, text};
use actlow_runtime::{Device, Executable};

/// One target for each set of schedules.
fn targets() -> [Target; 4] {
    [
        Target::metal(),
        Target::wgsl(),
        Target::ptx(80),
        Target::ptx(90),
    ]
}

fn program(source: &str, target: Target) -> Program {
    let graph = text::parse(source).unwrap_or_else(|error| panic!("{error} in\n{source}"));
    Program::new(graph, target).unwrap()
}

fn simulated(source: &str, target: Target) -> Executable {
    Device::sim(None).load(&program(source, target)).unwrap()
}

/// Runs the emitted text.
fn emitted(source: &str, target: Target) -> Executable {
    actlow_harness::load(&program(source, target), &Options::default()).unwrap()
}

fn sizes(named: &[(&str, u64)]) -> Sizes {
    named
        .iter()
        .map(|&(name, size)| (name.into(), size))
        .collect()
}

/// Inputs of whole numbers from -4 to 4.
fn whole_numbers(graph: &Graph, named: &[(&str, u64)]) -> Vec<Tensor> {
    let mut rng = fastrand::Rng::with_seed(1);
    let tensors = graph.inputs().iter().map(|input| {
        let shape = input.ty.resolve(&sizes(named)).unwrap();
        let range = if input.ty.dtype == DType::Bool {
            0..=1
        } else {
            -4..=4
        };
        let values = (0..shape.iter().product()).map(|_: usize| f64::from(rng.i8(range.clone())));
        Tensor::from_values(input.ty.dtype, &shape, values).unwrap()
    });
    tensors.collect()
}

#[track_caller]
fn assert_as_reference(executable: &Executable, inputs: &[Tensor], outputs: &[Tensor]) {
    let (graph, target) = (executable.program().graph(), executable.program().target());
    let expected = reference::evaluate(graph, inputs).unwrap();
    for ((output, got), want) in graph.outputs().iter().zip(outputs).zip(expected) {
        assert_eq!(got.shape(), want.rounded.shape());
        let mut pairs = got.values().zip(want.rounded.values()).enumerate();
        if let Some((at, (got, want))) =
            pairs.find(|(_, (a, b))| a != b && !(a.is_nan() && b.is_nan()))
        {
            let shapes: Vec<_> = inputs.iter().map(Tensor::shape).collect();
            panic!(
                "{}[{at}] is {got}, not {want}, on {:?} with inputs of {shapes:?} to\n{}",
                output.name,
                target.language,
                text::print(graph)
            );
        }
    }
}

#[track_caller]
fn check_on(executable: &Executable, inputs: &[Tensor]) {
    let graph = executable.program().graph();
    let run = executable
        .run(inputs)
        .unwrap_or_else(|error| panic!("{error} in\n{}", text::print(graph)));
    assert_as_reference(executable, inputs, &run.outputs);
    assert_eq!(run.faults, []);
}

#[track_caller]
fn check(executable: &Executable, named: &[(&str, u64)]) {
    check_on(
        executable,
        &whole_numbers(executable.program().graph(), named),
    );
}
