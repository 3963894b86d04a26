//! Graph text in, judgement out. Every graph is judged as written.

mod findings;
mod indexed;
mod proofs;

use super::*;
use crate::expand::as_written;
use actlow_ir::{DType, Target, text};
use std::cell::Cell;
use std::fmt::Write;

const GELU: &str = "output y = 0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3)))";
const ALL: &str = "metal metal-safe wgsl ptx";
const FAST: &str = "metal wgsl";
const IEEE: &str = "metal-safe ptx";

const THOROUGH: Options<'_> = Options {
    inputs: None,
    simulate: None,
    warnings: true,
    safe_ranges: true,
    proof: None,
};

/// Statements are separated by `;`, and `@` reduces the last axis and keeps it.
fn parse(source: &str) -> Graph {
    text::parse(
        &source
            .replace("; ", "\n")
            .replace('@', "axis=-1, keepdims=true"),
    )
    .unwrap()
}

fn judge(source: &str, target: &str, options: &Options<'_>) -> Report {
    let graph = parse(source);
    check(
        &graph,
        &as_written(&graph, &Target::named(target).unwrap()).unwrap(),
        options,
    )
}

#[track_caller]
fn expect(verdict: Verdict, cases: &[(&str, &str)]) {
    let mut wrong = String::new();
    for (targets, source) in cases {
        for target in targets.split(' ') {
            let report = judge(source, target, &Options::default());
            if report.verdict != verdict {
                let why = report.findings.first().map(|it| {
                    (
                        &it.message,
                        it.witness.as_ref().map(Witness::to_string),
                        &it.settled_by,
                    )
                });
                writeln!(
                    wrong,
                    "{source}\n  is {} on {target}: {why:?}",
                    report.verdict
                )
                .unwrap();
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

/// The headline and the witness of each finding.
fn findings(source: &str, target: &str) -> Vec<String> {
    let line = |it: &Finding| format!("{}: {}", it.message, it.witness.as_ref().unwrap());
    judge(source, target, &Options::default())
        .findings
        .iter()
        .map(line)
        .collect()
}

fn range(source: &str, target: &str) -> Interval {
    let program = as_written(&parse(source), &Target::named(target).unwrap()).unwrap();
    prove(&program).ranges[program.graph().outputs()[0].node.index()].unwrap()
}
