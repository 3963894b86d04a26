//! MLIR, through the library and the command. These share one program, as MLIR is large to link.

mod casts;
mod commands;
mod jit;
mod lowering;
mod mending;
mod reading;
mod refusals;

use actlow::mlir::melior::Context;
use actlow::mlir::{self, Function};
use actlow::{Graph, Input, Interval, Tensor, reference};

/// The modules of a file of several.
fn cases(file: &str) -> Vec<&str> {
    file.split("// -----\n").collect()
}

fn context() -> Context {
    let context = Context::new_with_threading(false);
    context.set_allow_unregistered_dialects(true);
    context
}

#[track_caller]
fn only_function(text: &str) -> Function {
    let context = context();
    let module = mlir::parse(&context, text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let [only] = mlir::functions(&module).unwrap().try_into().unwrap();
    only
}

/// Seeded data for `inputs`, within `reach` and their promises. Each named size is another.
fn data(graph: &Graph, inputs: &[Input], reach: f64) -> Vec<Tensor> {
    let sizes = graph.dims().keys().cloned().zip(3..).collect();
    let mut random = fastrand::Rng::with_seed(7);
    let tensor = |input: &Input| {
        let shape = input.ty.resolve(&sizes).unwrap();
        let reach = if input.ty.dtype.is_float() {
            reach
        } else {
            100.0
        };
        let Interval { lo, hi } = input.admitted();
        let (lo, hi) = (lo.max(-reach), hi.min(reach));
        let values = (0..shape.iter().product()).map(|_| lo + (hi - lo) * random.f64());
        Tensor::from_values(input.ty.dtype, &shape, values).unwrap()
    };
    inputs.iter().map(tensor).collect()
}

/// Data for a function's arguments, and its reference on them.
fn reference_of(function: &Function, reach: f64) -> (Vec<Tensor>, Vec<Tensor>) {
    let graph = function.graph().unwrap_or_else(|error| panic!("{error}"));
    let constants = graph
        .inputs()
        .iter()
        .filter_map(|it| function.constant(&it.name));
    let constants: Vec<_> = constants.cloned().collect();
    let arguments = &graph.inputs()[..graph.inputs().len() - constants.len()];
    let arguments = data(graph, arguments, reach);
    let results = evaluate(graph, &[&arguments[..], &constants].concat());
    (arguments, results)
}

fn evaluate(graph: &Graph, inputs: &[Tensor]) -> Vec<Tensor> {
    let results = reference::evaluate(graph, inputs).unwrap();
    results.into_iter().map(|result| result.rounded).collect()
}

/// Integers must be equal, and floats within a few roundings of the larger of themselves and 1.
#[track_caller]
fn assert_close(got: &[Tensor], expected: &[Tensor], case: &str) {
    assert_eq!(got.len(), expected.len(), "{case}");
    for (number, (got, expected)) in got.iter().zip(expected).enumerate() {
        let dtype = expected.dtype();
        assert_eq!(
            (got.dtype(), got.shape()),
            (dtype, expected.shape()),
            "{case}"
        );
        let roundings = if dtype.bytes() == 2 { 1.0 } else { 32.0 };
        let tolerance = if dtype.is_float() {
            roundings * dtype.epsilon()
        } else {
            0.0
        };
        for (got, expected) in got.values().zip(expected.values()) {
            let is_close = (got - expected).abs() <= tolerance * expected.abs().max(1.0);
            assert!(
                is_close,
                "result {number} has {got} for {expected} in\n{case}"
            );
        }
    }
}
