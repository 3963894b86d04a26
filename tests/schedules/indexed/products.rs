//! Products that are summed without being stored.

use super::{Data, on_the_simulator};
use crate::{program, sizes, targets};
use actlow_codegen::manifest::Views;
use actlow_codegen::{Options, compile};
use actlow_ir::Target;

const MATMUL: &str = "input a: f32[m, k]\ninput b: f32[k, n]\noutput y = matmul(a, b)";

fn scratch(source: &str, target: Target, named: &[(&str, u64)]) -> Result<u64, String> {
    let manifest = compile(&program(source, target), &Options::default())
        .unwrap()
        .manifest;
    let plan = manifest.plan(&sizes(named), &Views::new());
    plan.map(|plan| plan.scratch_bytes.iter().sum())
        .map_err(|error| error.message)
}

#[test]
fn matmul_at_small_and_empty_sizes() {
    let executables = on_the_simulator(MATMUL);
    for (m, k, n) in [
        (0, 2, 3),
        (2, 0, 3),
        (1, 1, 1),
        (3, 5, 7),
        (2, 70, 8),
        (2, 4100, 1),
    ] {
        Data::at(&[("m", m), ("k", k), ("n", n)]).check(&executables);
    }
}

#[test]
fn a_long_shared_axis_takes_less_scratch_than_a_factor() {
    for target in targets() {
        let bytes = scratch(MATMUL, target, &[("m", 1024), ("k", 16_384), ("n", 1024)]);
        assert!(bytes.unwrap() < 4 * 1024 * 16_384);
    }
    // The last team has one whole tile.
    let fixed = MATMUL
        .replace("k, n]", "4352, 4]")
        .replace("m, k]", "m, 4352]");
    Data::at(&[("m", 1)]).check(&on_the_simulator(&fixed));
}

#[test]
fn only_what_is_stored_must_keep_to_the_limit() {
    for target in targets() {
        let cube = [("m", 4096), ("k", 4096), ("n", 4096)];
        assert_eq!(scratch(MATMUL, target.clone(), &cube), Ok(0));
        let error = scratch(MATMUL, target, &[("m", 65_536), ("k", 1), ("n", 65_536)]);
        assert!(error.unwrap_err().contains("limit of 2^31 elements"));
    }
    let all = "input a: f32[m, 1]\ninput b: f32[n]\noutput y = sum(a * b)";
    let error = scratch(all, Target::wgsl(), &[("m", 65_536), ("n", 65_536)]);
    assert!(error.unwrap_err().contains("limit of 2^31 elements"));
}

#[test]
fn a_kernel_short_of_buffers_stores_a_factor_and_not_the_product() {
    let inputs: String = (0..6)
        .map(|nth| format!("input a{nth}: f32[m, k, 1]\n"))
        .collect();
    let source = format!(
        "{inputs}input b: f32[k, n]
        output y = sum(broadcast_to(a0 + a1 + a2 + a3 + a4 + a5, [m, k, n]) * b, axis=1)"
    );
    let named = [("m", 4), ("k", 8), ("n", 16)];
    assert_eq!(scratch(&source, Target::wgsl(), &named), Ok(4 * 4 * 8));
    Data::at(&named).check(&on_the_simulator(&source));
}
