//! Views at any alignment in one arena, and outputs that overwrite inputs.

use crate::{assert_as_reference, emitted, program, sizes, targets, whole_numbers};
use actlow_codegen::manifest::{Slot, View, Views};
use actlow_codegen::{Options, compile};
use actlow_harness::{Placement, run_guarded};
use actlow_ir::Target;
use actlow_runtime::{Device, Executable};

pub fn check_in_every_placement(executable: &Executable, named: &[(&str, u64)]) {
    let graph = executable.program().graph();
    let inputs = whole_numbers(graph, named);
    for placement in [Placement::Odd, Placement::Strided, Placement::Padded] {
        let outputs = run_guarded(executable, graph, &inputs, placement).unwrap();
        assert_as_reference(executable, &inputs, &outputs);
    }
}

fn y_over_x() -> Options {
    let mut options = Options::default();
    options.in_place.push(("y".into(), "x".into()));
    options
}

#[test]
fn no_byte_outside_a_view_changes() {
    let results = [
        "x + b",
        "x < b",
        "x - max(x + b, axis=1, keepdims=true) - slice(x, 1, 0, 1)",
        "min(x, axis=0)",
        "concat([x, -x, x], axis=1)",
        "transpose(x)",
    ];
    for target in [Target::metal(), Target::wgsl()] {
        for dtype in ["f32", "f16", "i64"] {
            for result in results {
                let source =
                    format!("input x: {dtype}[rows, n]\ninput b: {dtype}[n]\noutput y = {result}");
                let executable = Device::sim(None)
                    .load(&program(&source, target.clone()))
                    .unwrap();
                for n in [1, 5, 16, 72] {
                    check_in_every_placement(&executable, &[("rows", 3), ("n", n)]);
                }
            }
        }
    }
}

#[test]
fn odd_rows_move_in_whole_vectors_from_every_alignment() {
    for target in targets() {
        for (dtype, n) in [("f16", 17), ("bf16", 197), ("f32", 1023), ("f16", 8191)] {
            // Successive rows of an odd length start at different offsets within a vector.
            let source = format!(
                "input x: {dtype}[rows, {n}]
                input r: {dtype}[rows, {n}]
                input w: {dtype}[{n}]
                output y = (x - max(x, axis=1, keepdims=true)) * w + r"
            );
            let executable = emitted(&source, target.clone());
            let kernel = &executable.module().kernels[0];
            let widths = Vec::from_iter(kernel.buffers.iter().map(|buffer| buffer.width));
            let narrow = if dtype == "f32" { 4 } else { 2 };
            match target == Target::wgsl() {
                true => assert_eq!(kernel.summary.ends_with("realigned"), narrow == 2),
                false => assert_eq!(widths, [16, 16, narrow, 16]),
            }
            check_in_every_placement(&executable, &[("rows", if n < 999 { 17 } else { 4 })]);
        }
    }
}

#[test]
fn an_output_may_overwrite_an_input() {
    // Each with the steps that it takes: those that read others' elements need a copy.
    let cases = [
        ("output y = x * 2", 1),
        ("output y = x", 1),
        ("output y = x - max(x, axis=1, keepdims=true)", 1),
        ("output y = x * 2\noutput z = x + 1", 1),
        ("output y = transpose(x)", 2),
        ("output y = x - slice(x, 0, 0, 1)", 2),
        (
            "output y = x * 2\noutput z = transpose(y) + transpose(x)",
            2,
        ),
        (
            "output y = concat([slice(x, 1, 1, 40), slice(x, 1, 0, 1)], axis=1)",
            3,
        ),
    ];
    for target in targets() {
        for (outputs, expected_steps) in cases {
            let program = program(&format!("input x: f16[40, 40]\n{outputs}"), target.clone());
            let executable = Device::sim(None).load_with(&program, &y_over_x()).unwrap();
            check_in_every_placement(&executable, &[]);
            let steps = executable.module().manifest.steps.len();
            assert_eq!(steps, expected_steps, "{outputs}");
        }
    }
}

#[test]
fn only_an_input_of_the_same_type_can_be_overwritten() {
    let program = program("input x: f32[n]\noutput y = sum(x)", Target::wgsl());
    let error = compile(&program, &y_over_x()).unwrap_err();
    assert_eq!(
        error.message,
        "`y` cannot overwrite `x`: one is f32[] and the other f32[n]"
    );
}

#[test]
fn what_cannot_be_indexed_is_refused() {
    let compiled = |source| compile(&program(source, Target::ptx(80)), &Options::default());
    let error = compiled("input x: f32[65536, 32769]\noutput y = x").unwrap_err();
    assert!(error.message.contains("limit of 2^31 elements"), "{error}");

    let source = "input x: f32[rows, n]\ndim n in [4, 65536]\noutput y = slice(x, 1, 0, 4)";
    let manifest = compiled(source).unwrap().manifest;
    let refusal = |rows, n, offset, row_stride| {
        let views = Views::from([(Slot::Input(0), View { offset, row_stride })]);
        let plan = manifest.plan(&sizes(&[("rows", rows), ("n", n)]), &views);
        plan.err().map(|error| error.message).unwrap_or_default()
    };
    assert_eq!(refusal(32_768, 65_536, 0, None), "");
    assert!(refusal(32_769, 65_536, 0, None).contains("limit of 2^31 elements"));
    assert!(refusal(2, 8, u32::MAX.into(), None).contains("ends past the limit"));
    assert!(refusal(2, 8, 0, Some(7)).contains("row stride"));
    assert!(refusal(2, 3, 0, None).contains("outside its axis"));
}
