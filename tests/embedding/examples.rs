//! The programs in `examples/`. That with a rule of its own is in `rules`.

#[expect(dead_code, reason = "its `main` only prints")]
#[path = "../../examples/toy_compiler.rs"]
mod toy_compiler;

#[expect(dead_code, reason = "its `main` only prints")]
#[path = "../../examples/wgpu_host.rs"]
mod wgpu_host;

use std::process::Command;

#[test]
fn the_toy_compiler_blames_its_own_node_and_writes_c_that_is_right() {
    let code = toy_compiler::compile().unwrap();
    assert!(
        code.starts_with("// As written, node 1 has an overflow: x = "),
        "{code}"
    );

    let points = [-3e38_f32, -80.0, -20.0, -1e-3, 0.0, 0.5, 20.0, 100.0, 3e38];
    let prints = points.map(|x| format!("printf(\"%.9e\\n\", softplus({x:e}f));"));
    let program = format!(
        "{code}#include <stdio.h>\nint main() {{ {} }}",
        prints.concat()
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("toy.c"), program).unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-ffp-contract=off", "toy.c", "-lm", "-o", "toy"]);
    assert!(compiler.current_dir(&folder).status().unwrap().success());

    let output = Command::new(folder.path().join("toy")).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(printed.lines().count(), points.len());
    for (line, x) in printed.lines().zip(points.map(f64::from)) {
        let right = x.max(0.0) + (-x.abs()).exp().ln_1p();
        assert!(
            (line.parse::<f64>().unwrap() - right).abs() <= 1e-6 * right,
            "{x}: {line}"
        );
    }
}

#[test]
fn the_wgpu_host_runs_in_place_and_names_a_bad_index() {
    let host = wgpu_host::Host::new().unwrap();
    for (kernel, source) in host.manifest.kernels.iter().zip(&host.sources) {
        assert!(kernel.name.starts_with("mylib_"));
        assert!(source.contains("@group(1) @binding(2)") && !source.contains("@group(0)"));
    }

    let arena = [9., 9., 9., 9., 0., 1., 2., 500., 0., 1., 2., -500., 7.];
    let after = host.run(&arena, &[1, 2]).unwrap();
    assert_eq!((&after[..4], after[12]), (&arena[..4], arena[12]));
    for (&got, x) in after[4..]
        .iter()
        .zip([1., 2., 3., 501., -2., -1., 0., -502_f64])
    {
        let right = x / (1.0 + (-x).exp());
        assert!(
            (f64::from(got) - right).abs() <= 1e-6 * right.abs() + 1e-30,
            "{x}: {got}"
        );
    }

    let error = host.run(&arena, &[1, 3]).unwrap_err();
    let error: &actlow::IndexError = error.downcast_ref().unwrap();
    assert_eq!(
        (&*error.name, &error.position[..], error.value),
        ("ids", &[1][..], 3)
    );
}
