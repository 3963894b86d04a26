//! What `lower` writes computes the reference, in MLIR's own JIT.

use super::{assert_close, cases, context, data, evaluate, jit, only_function, reference_of};
use actlow::mlir::melior::ir::operation::{OperationLike, WalkOrder, WalkResult};
use actlow::{Target, Verdict, mlir, text};

/// Each with the reach of data on which its textbook form fails, or else a modest one.
const GRAPHS: &[(&str, f64)] = &[
    ("input x: f32[n]\noutput y = gelu(x, approximate=\"tanh\")", 30.0),
    ("input x: f32[r, n]\ne = exp(x)\noutput y = e / sum(e, axis=0, keepdims=true)", 200.0),
    ("input x: f32[2, n]\noutput y = x / sqrt(sum(x * x, axis=1, keepdims=true) + 1e-5)", 1e30),
    ("input x: f16[r, 5] in [-1000, 1000]\noutput y = logsumexp(x)", 1e3),
    ("input x: f32[2, 5] in [-9, 9]\ninput t: i64[2] in [0, 4]\noutput y = cross_entropy(x, t)", 9.0),
    (
        "input x: f32[n, 6] in [-2, 2]
        a = concat([transpose(x, perm=[1, 0]), slice(reshape(x, [6, n]), axis=0, start=1, end=6, step=2)], axis=0)
        output y = mean(sign(a) * cast(iota([9, n], axis=0), f32), axis=1)
        output z = where(x > 0, true, ~(x > -1))",
        2.0,
    ),
];

#[test]
fn a_lowered_graph_computes_the_reference() {
    for &(source, reach) in GRAPHS {
        let graph = text::parse(source).unwrap();
        for target in [Target::metal(), Target::ptx(80)] {
            let lowered = actlow::lower(&graph, &target).unwrap();
            assert_eq!(lowered.report.verdict, Verdict::Proved, "{source}");
            let module = mlir::write(&lowered, "f").unwrap();
            let inputs = data(&graph, graph.inputs(), reach);
            let expected = evaluate(&graph, &inputs);
            assert_close(
                &jit::run(&module, &graph, &inputs, &expected),
                &expected,
                &module,
            );
        }
    }
}

#[test]
fn a_lowered_module_is_linalg_that_computes_the_reference_and_is_proved_as_written() {
    let (context, metal) = (context(), Target::metal());
    let faulty = cases(include_str!("mending.mlir"));
    let constants = cases(include_str!("reading.mlir"));
    let constants = constants
        .iter()
        .filter(|case| case.contains("dense_resource"));
    for case in faulty
        .iter()
        .filter(|case| !case.contains("%x: f64"))
        .chain(constants)
    {
        let lowered = mlir::lower(&context, &mlir::parse(&context, case).unwrap(), &metal).unwrap();
        let text = lowered.module.as_operation().to_string();
        lowered
            .module
            .as_operation()
            .walk(WalkOrder::PreOrder, |op| {
                let name = op.name().as_string_ref().as_str().unwrap().to_owned();
                let dialects = ["builtin.", "func.", "linalg.", "arith.", "math.", "tensor."];
                assert!(dialects.iter().any(|it| name.starts_with(it)), "{name}");
                WalkResult::Advance
            });
        let (function, report) = &lowered.reports[0];
        let (arguments, expected) = reference_of(&only_function(case), 50.0);
        let got = jit::run(&text, function.graph().unwrap(), &arguments, &expected);
        assert_close(&got, &expected, &text);
        if faulty.contains(case) {
            let (_, again) = &mlir::check(&lowered.module, &metal).unwrap()[0];
            assert_eq!(
                [report.verdict, again.verdict],
                [Verdict::Proved; 2],
                "{text}"
            );
        }
    }
}
