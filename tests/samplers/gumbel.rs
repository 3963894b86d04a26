//! `gumbel_softmax` is proved and is one kernel, and its hard form is exactly one-hot.

use crate::{emitted, lowered, parsed, tiled, whole};
use actlow::manifest::Views;
use actlow::{DType, Sizes, Target, Verdict};

#[test]
fn every_form_is_proved_and_one_launch() {
    let logits = ["f32[rows, 96] in [-255, 255]", "f16[rows, 96]"];
    let sizes = Sizes::from([("rows".into(), 8)]);
    let mut failures = Vec::new();
    for logits in logits {
        for options in ["tau=1", "tau=0.1", "tau=tau", "hard=true"] {
            let graph = parsed(&format!(
                "input x: {logits}
                input seed: i64[]
                input tau: f32[] in [0.01, 10]
                output y = gumbel_softmax(x, seed, {options})"
            ));
            for target in Target::all() {
                let kernels = actlow::lower(&graph, &target).unwrap();
                let plan = kernels.manifest.plan(&sizes, &Views::new()).unwrap();
                if (kernels.report.verdict, plan.dispatches.len()) != (Verdict::Proved, 1) {
                    failures.push(format!("{logits}, {options}, {}", target.name));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

/// Logits this large absorb their noise, which makes ties.
#[test]
fn a_hard_sample_has_one_1_and_a_tie_goes_to_the_lower_class() {
    let graph = parsed(
        "input x: f32[3, 4] in [-inf, 1e30]
        input seed: i64[]
        output y = gumbel_softmax(x, seed, hard=true)",
    );
    let masked = f64::NEG_INFINITY;
    let rows = [
        [0.0, 1e30, 0.0, 1e30],
        [masked, masked, -1e30, masked],
        [-50.0, -50.0, masked, 50.0],
    ];
    let inputs = [tiled(DType::F32, &[3, 4], rows.as_flattened()), whole(9)];
    for target in Target::all() {
        let run = emitted(&lowered(&graph, &target)).run(&inputs).unwrap();
        let expected = [1, 2, 3].map(|chosen| [0, 1, 2, 3].map(|class| f64::from(class == chosen)));
        assert_eq!(run.outputs[0].to_vec(), expected.as_flattened());
    }
}
