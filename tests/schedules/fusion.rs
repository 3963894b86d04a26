//! What shares a kernel, and what happens to graphs too large for one.

use crate::{check, emitted, program, simulated, targets};
use actlow_codegen::{Manifest, Options, compile};
use actlow_ir::{Builder, DType, Fold, Program, Target, Type};
use actlow_runtime::Device;
use std::fmt::Write;

const INPUTS: &str = "input x: f32[rows, 6, 8]\ninput w: f32[8]\ninput mask: bool[6, 8]\n";

#[test]
fn neighbours_share_a_kernel() {
    let cases = [
        (
            1,
            "d = where(mask, x * w, 0)\noutput y = (d - max(d, axis=2, keepdims=true)) * w",
        ),
        (
            1,
            "m = sum(x, axis=2, keepdims=true)\noutput y = sum((x - m) ** 2, axis=2) + 1",
        ),
        (
            1,
            "h = x + w\nm = sum(h, axis=2, keepdims=true)\noutput y = h * m\noutput n = m\noutput r = h",
        ),
        (
            1,
            "output y = x - max(x, axis=2, keepdims=true)\noutput z = x + w",
        ),
        (
            1,
            "output a = max(x, axis=[0, 2])\noutput b = min(x * w, axis=[0, 2])",
        ),
        (
            1,
            "g = reshape(x, [rows, 2, 24])\noutput y = reshape(g - sum(g, axis=2, keepdims=true), [rows, 6, 8]) * w",
        ),
        (
            1,
            "output y = sum(transpose(x, perm=[2, 0, 1]) * cast(iota([6], 0), f32), axis=2)",
        ),
        (1, "output y = slice(x, 2, 0, 4) * slice(x, 2, 4, 8)"),
        (1, "output y = argmax(x, axis=2)"),
        (1, "output y = x\noutput same = x"),
        (2, "output y = max(sum(x, axis=2), axis=1)"),
        (
            2,
            "output y = x - max(x, axis=1, keepdims=true) - min(x, axis=2, keepdims=true)",
        ),
        (
            1,
            "output y = concat([x + 1, sum(x, axis=2, keepdims=true)], axis=2)",
        ),
        (1, "output y = 2.5"),
    ];
    for target in targets() {
        for (steps, outputs) in cases {
            let executable = simulated(&format!("{INPUTS}{outputs}"), target.clone());
            assert_eq!(executable.module().manifest.steps.len(), steps, "{outputs}");
            check(&executable, &[("rows", 5)]);
        }
    }
}

#[test]
fn kernels_keep_to_eight_buffers_on_wgsl() {
    let mut source = String::from("total = 0\n");
    for nth in 0..30 {
        writeln!(
            source,
            "input x{nth}: f32[3, 4]\ntotal = total + x{nth}\noutput y{nth} = total"
        )
        .unwrap();
        writeln!(source, "output copy{nth} = x0").unwrap();
    }
    source += "output all = sum(total, axis=1)";
    let executable = simulated(&source, Target::wgsl());
    assert!(
        executable
            .module()
            .kernels
            .iter()
            .all(|kernel| kernel.buffers.len() <= 8)
    );
    check(&executable, &[]);
}

#[test]
fn work_grows_in_step_with_the_graph() {
    let statements = |layers: usize| {
        let layer = "x = minimum(x, max(x, axis=0)) - sign(min(x, axis=1, keepdims=true))\nx = transpose(x) - x\n";
        let source = format!("input x: f32[4, 4]\n{}output y = x", layer.repeat(layers));
        let module = compile(&program(&source, Target::wgsl()), &Options::default()).unwrap();
        module
            .kernels
            .iter()
            .map(|kernel| kernel.variables.len())
            .sum::<usize>()
    };
    assert!(statements(80) < 5 * statements(20));
}

#[test]
fn a_long_chain_of_activations_takes_few_steps() {
    let layers = (1..=300).map(|nth| format!("x = tanh(x * 1.{nth:03})\n"));
    let source = format!("input x: f32[n]\n{}output y = x", String::from_iter(layers));
    let graph = actlow_ir::text::parse(&source).unwrap();
    let program = actlow_passes::expand::lowered(&graph, &Target::wgsl()).unwrap();
    let module = actlow_codegen::schedule(&program, &Options::default()).unwrap();
    assert!(module.manifest.steps.len() <= 300 / 50);
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let source = format!(
        "input x: f32[2, 3]\n{}output y = sum(x, axis=0)",
        "x = 1 - x\n".repeat(10_001)
    );
    check(&simulated(&source, Target::metal()), &[]);
    let moves = "x = reshape(transpose(x), [2, 3])\n".repeat(500);
    check(
        &simulated(
            &format!("input x: f32[2, 3]\n{moves}output y = x"),
            Target::metal(),
        ),
        &[],
    );
}

#[test]
fn exclusive_scans_and_recurrences() {
    let builder = Builder::new();
    let x = builder.input("x", Type::new(DType::F32, ["rows", "n"]));
    for axis in 0..2 {
        builder.output(&format!("before{axis}"), x.scan(Fold::Max, axis, true));
        builder.output(&format!("sum{axis}"), x.scan(Fold::Sum, axis, true));
        let decay = builder.map(actlow_ir::Func::Sign, &[x]);
        builder.output(&format!("decayed{axis}"), decay.recurrence(x + 1.0, axis));
    }
    for target in targets() {
        let program = Program::new(builder.finish().unwrap(), target).unwrap();
        let executable = Device::sim(None).load(&program).unwrap();
        for (rows, n) in [(1, 1), (70, 3), (2, 2500)] {
            check(&executable, &[("rows", rows), ("n", n)]);
        }
    }
}

#[test]
fn names_stay_names() {
    let builder = Builder::new();
    let names = [
        "kernel",
        "*/ \n#error",
        "",
        "actlow_x",
        "1",
        "é",
        "__fn",
        "a_b",
        "A B",
    ];
    let inputs = names.map(|name| builder.input(name, Type::new(DType::F32, ["loop \n"])));
    builder.output("float", inputs.into_iter().reduce(|a, b| a + b).unwrap());
    let mut options = Options::default();
    options.name = "../9 lives".into();
    for target in Target::all() {
        let program = Program::new(builder.finish().unwrap(), target).unwrap();
        let executable = actlow_harness::load(&program, &options).unwrap();
        assert!(
            executable.module().manifest.kernels[0]
                .file
                .starts_with("kernel_9_lives_k0.")
        );
        check(&executable, &[("loop \n", 6)]);
    }
}

#[test]
fn a_manifest_survives_json() {
    let source =
        "input x: f16[rows, n] in [-inf, 4]\noutput y = sum(where(isinf(x), 0, x), axis=0)";
    let executable = emitted(source, Target::wgsl());
    let manifest = &executable.module().manifest;
    let json = serde_json::to_string(manifest).unwrap();
    assert_eq!(&serde_json::from_str::<Manifest>(&json).unwrap(), manifest);
}
