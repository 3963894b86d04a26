//! What the benchmark's cases ask of a device, which stands in for their time where there is none.

use crate::targets;
use actlow::{KernelCost, Target, Verdict, explain, lower, text};
use std::fmt::Write;
use std::fs;
use std::path::Path;

/// The name and the text of each case.
fn cases() -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/cases");
    let case = |path: &Path| {
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        (name, fs::read_to_string(path).unwrap())
    };
    let files = fs::read_dir(folder).unwrap();
    let mut cases: Vec<_> = files.map(|file| case(&file.unwrap().path())).collect();
    cases.sort();
    cases
}

#[test]
fn every_case_is_proved_and_has_its_schedule() {
    let mut unproved = Vec::new();
    for (target, label) in targets().iter().zip(["metal", "wgsl", "sm_80", "sm_90"]) {
        let mut table = String::new();
        for (name, source) in cases() {
            let explained = explain(&text::parse(&source).unwrap(), target).unwrap();
            if explained.lowered.report.verdict != Verdict::Proved {
                unproved.push(format!("{name} on {label}"));
            }
            let moved: u64 = explained.launches.iter().map(|cost| cost.bytes_moved).sum();
            let ratio = moved as f64 / explained.least_bytes as f64;
            writeln!(table, "{name}: {ratio:.2} times the least bytes").unwrap();
            for cost in &explained.launches {
                writeln!(
                    table,
                    "    {} x {} threads, loads of {}, {} shared: {}",
                    cost.groups, cost.threads, cost.load_width, cost.shared_bytes, cost.schedule
                )
                .unwrap();
            }
        }
        insta::assert_snapshot!(label, table);
    }
    assert!(unproved.is_empty(), "not proved: {unproved:?}");
}

/// The instructions in a case's first kernel for `sm_90`. Moves are free, and the sequence for a
/// rounded division has about ten.
fn instructions(source: &str) -> (u64, KernelCost) {
    let explained = explain(&text::parse(source).unwrap(), &Target::ptx(90)).unwrap();
    let lines = explained.lowered.sources[0].lines();
    let weights = lines
        .filter_map(|line| line.strip_prefix("    "))
        .map(|line| match line.split('.').next() {
            Some("" | "mov" | "neg" | "abs") => 0,
            _ if line.starts_with("div.rn") => 10,
            _ => 1,
        });
    (weights.sum(), explained.launches[0].clone())
}

#[test]
fn arithmetic_leaves_every_case_bound_by_memory() {
    // An H100 issues about ten instructions in the time that it moves a byte.
    for (name, source) in cases() {
        let (count, cost) = instructions(&source);
        let issued = count * cost.groups * u64::from(cost.threads);
        assert!(issued <= 8 * cost.bytes_moved, "{name}: {count}");
    }
}

#[test]
fn a_named_batch_adds_only_a_bound_check() {
    for (name, source) in cases() {
        if !name.contains("axis0") && !name.contains("sum_all") {
            let batch = name.rsplit('-').next().unwrap().split('x').next().unwrap();
            let named = source.replace(&format!("[{batch}, "), "[rows, ");
            assert_ne!(named, source);
            let (fixed, named) = (instructions(&source).0, instructions(&named).0);
            // A single row has no stride to multiply by, either.
            let extra = if batch == "1" { 12 } else { 6 };
            assert!(named <= fixed + extra, "{name}: {named}, not {fixed}");
        }
    }
}

#[test]
fn no_case_spills_registers() {
    for arch in [80, 90] {
        let target = &Target::ptx(arch);
        for (name, source) in cases() {
            let lowered = lower(&text::parse(&source).unwrap(), target).unwrap();
            for step in &lowered.manifest.steps {
                for &kernel in &step.variants[0].kernels {
                    let outcome = actlow_harness::validate(&lowered.sources[kernel], target);
                    outcome.unwrap_or_else(|error| panic!("{name} on sm_{arch}: {error}"));
                }
            }
        }
    }
}

#[test]
fn no_class_of_a_named_length_spills_registers() {
    let inputs = "input x: f16[rows, n] in [-99, 99]\ninput w: f16[n] in [-9, 9]\n";
    for (arch, op) in [(80, "softmax(x, axis=1)"), (90, "layer_norm(x, w, -w * w)")] {
        let (source, target) = (format!("{inputs}output y = {op}"), Target::ptx(arch));
        for text in lower(&text::parse(&source).unwrap(), &target)
            .unwrap()
            .sources
        {
            let outcome = actlow_harness::validate(&text, &target);
            outcome.unwrap_or_else(|error| panic!("{}: {error}", text.lines().next().unwrap()));
        }
    }
}
