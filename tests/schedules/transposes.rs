//! Tensors that are read across their rows.

use crate::views::check_in_every_placement;
use crate::{check, emitted, simulated, sizes, targets};
use actlow_codegen::manifest::Views;
use actlow_runtime::Executable;

/// The schedule of the first launch at these sizes.
fn schedule<'a>(executable: &'a Executable, named: &[(&str, u64)]) -> &'a str {
    let manifest = &executable.module().manifest;
    let plan = manifest.plan(&sizes(named), &Views::new()).unwrap();
    &manifest.kernels[plan.dispatches[0].kernel].summary
}

#[test]
fn a_transposed_operand_goes_through_a_tile() {
    let source = "input x: f16[b, m, n]
        input mask: bool[b, m, n]
        input r: f16[b, n, m]
        output y = where(transpose(mask, perm=[0, 2, 1]), transpose(x, perm=[0, 2, 1]), 1) + r";
    for target in targets() {
        let executable = emitted(source, target);
        for (m, n, is_tiled) in [
            (15, 40, false),
            (16, 8, true),
            (64, 32, true),
            (65, 33, true),
        ] {
            let named = [("b", 2), ("m", m), ("n", n)];
            assert_eq!(schedule(&executable, &named).contains("tiles"), is_tiled);
            check(&executable, &named);
        }
        check_in_every_placement(&executable, &[("b", 1), ("m", 72), ("n", 35)]);
    }
}

#[test]
fn only_loads_that_cross_rows_take_tiles() {
    let cases = [
        ("transpose(x, perm=[2, 1, 0])", true),
        ("x + transpose(x, perm=[2, 1, 0])", true),
        (
            "transpose(x, perm=[0, 2, 1]) + transpose(x, perm=[2, 0, 1])",
            true,
        ),
        ("transpose(x, perm=[1, 0, 2])", false),
        ("x + column", false),
    ];
    for target in targets() {
        for (result, is_tiled) in cases {
            let source =
                format!("input x: f32[20, 20, 20]\ninput column: f32[20, 1]\noutput y = {result}");
            let executable = simulated(&source, target.clone());
            assert_eq!(
                schedule(&executable, &[]).contains("tiles"),
                is_tiled,
                "{result}"
            );
            check(&executable, &[]);
        }
    }
}

#[test]
fn a_reduction_follows_memory_through_a_transpose() {
    for target in targets() {
        for (axis, is_strided) in [(0, false), (1, true)] {
            let source = format!("input x: f32[m, n]\noutput y = sum(transpose(x), axis={axis})");
            let executable = simulated(&source, target.clone());
            let named = [("m", 70), ("n", 36)];
            assert_eq!(
                schedule(&executable, &named).starts_with("strided"),
                is_strided
            );
            check(&executable, &named);
            check(&executable, &[("m", 4100), ("n", 3)]);
        }
    }
}
