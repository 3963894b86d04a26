//! `gumbel_softmax` is proved and is one kernel, and its hard form is exactly one-hot.

use crate::{emitted, lowered, parsed, sample, tiled, whole};
use actlow::manifest::Views;
use actlow::{DType, Sizes, Target, Verdict};
use actlow_ir::philox;
use std::collections::BTreeMap;

/// The soft sample of one row, in `f64`.
fn textbook(logits: &[f64], seed: i64, offset: u64, tau: f64) -> Vec<f64> {
    let weight = |(at, x): (u64, &f64)| {
        let wait = -(-philox::draw(seed, at, DType::F32)).ln_1p();
        ((x - logits[0] - wait.ln()) / tau).exp()
    };
    let weights: Vec<_> = (offset..).zip(logits).map(weight).collect();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

#[test]
fn every_form_is_proved_and_one_launch() {
    let logits = [
        "f32[rows, 96]",
        "f32[rows, 96] in [-inf, 1e4]",
        "f16[rows, 96]",
        "bf16[rows, 96]",
    ];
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

#[test]
fn a_hard_sample_has_one_1_and_a_tie_goes_to_the_lower_class() {
    const CLASSES: usize = 600;
    let draws = |seed| (0..CLASSES).map(move |at| philox::draw(seed, at as u64, DType::F32));
    let tie = |seed| {
        let mut seen = BTreeMap::new();
        let mut each = draws(seed).enumerate();
        each.find_map(|(class, u)| Some((seed, seen.insert(u.to_bits(), class)?, class)))
    };
    let (seed, lower, higher) = (0..).find_map(tie).unwrap();
    // Equal logits with equal noise, then one class that is not masked, and then none.
    let mut x = vec![f64::NEG_INFINITY; 3 * CLASSES];
    (x[lower], x[higher], x[CLASSES + 7]) = (1e30, 1e30, -1e30);
    let inputs = [tiled(DType::F32, &[3, CLASSES], &x), whole(seed)];
    let graph = parsed(&format!(
        "input x: f32[3, {CLASSES}] in [-inf, 1e30]
        input seed: i64[]
        output y = gumbel_softmax(x, seed, hard=true)"
    ));
    let mut expected = vec![0.0; x.len()];
    for chosen in [lower, CLASSES + 7] {
        expected[chosen] = 1.0;
    }
    for target in Target::all() {
        let run = emitted(&lowered(&graph, &target)).run(&inputs).unwrap();
        assert!(run.outputs[0].to_vec() == expected, "{}", target.name);
    }
}

#[test]
fn a_sample_is_the_textbook_formula_of_the_same_draws() {
    let logits = [1e4, 10_001.0, 9_998.5, 1e4];
    let x = [tiled(DType::F32, &[4], &logits)];
    for (tau, tolerance) in [(1.0, 1e-6), (2.0, 1e-3)] {
        let call = format!("gumbel_softmax(x, 8, tau={tau}, offset=5)");
        let got = sample(&format!("input x: f32[4]\noutput y = {call}"), &x);
        for (got, right) in got.iter().zip(textbook(&logits, 8, 5, tau)) {
            assert!((got / right - 1.0).abs() < tolerance, "{call}");
        }
    }
}

#[test]
fn a_hard_sample_has_the_slope_of_the_soft_one() {
    let (logits, upstream) = ([0.5, -1.0, 2.0, 0.0, 0.25], [1.0, -2.0, 0.5, 3.0, 0.0]);
    let inputs = [logits, upstream].map(|values| tiled(DType::F32, &[5], &values));
    for tau in [1.0, 0.5] {
        let soft = textbook(&logits, 3, 0, tau);
        let mean: f64 = soft.iter().zip(upstream).map(|(p, g)| p * g).sum();
        for hard in [false, true] {
            let source = format!(
                "input x: f32[5] in [-255, 255]
                input g: f32[5] in [-100, 100]
                output dx = grad(gumbel_softmax(x, 3, tau={tau}, hard={hard}), x, seed=g)"
            );
            for (got, (p, g)) in sample(&source, &inputs)
                .iter()
                .zip(soft.iter().zip(upstream))
            {
                assert!((got - p * (g - mean) / tau).abs() < 1e-5, "{source}");
            }
            let report = actlow::lower(&parsed(&source), &Target::wgsl())
                .unwrap()
                .report;
            assert_eq!(report.verdict, Verdict::Proved, "{source}");
        }
    }
}
