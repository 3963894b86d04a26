//! Graph text in, judgement out. Every graph is judged as written.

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

#[test]
fn safe_elementwise_graphs_are_proved() {
    expect(
        Verdict::Proved,
        &[
            (ALL, &format!("input x: f32[n] in [-10, 10]; {GELU}")),
            (ALL, "input x: f32[n]; output y = tanh(clamp(x, -10, 10))"),
            (ALL, "input x: f32[n]; output y = 0.5 * x + 1"),
            (
                ALL,
                "input x: f32[n]; output y = 1 / (1 + exp(-abs(clamp(x, -1e30, 1e30))))",
            ),
            (
                ALL,
                "input x: f32[n] in [-1e10, 1e10]; output y = x / (x * x - 2 * x + 3)",
            ),
            (
                ALL,
                "input x: f32[n] in [-1e10, 1e10]; output y = 1 / where(abs(x) < 1e-3, 1, x)",
            ),
            (
                ALL,
                "input x: f32[n]; output y = exp(minimum(x, 1e6) - floor(minimum(x, 1e6)))",
            ),
            (
                ALL,
                "input x: f32[n] in [-1e15, 1e15]; output y = cast(x / sqrt(1 + x * x), f16)",
            ),
            (
                "metal metal-safe ptx",
                "input x: f32[n] in [-1, 1]; output y = sqrt(1 - x * x)",
            ),
            (
                ALL,
                "input a: f32[n] in [-1e30, 1e30]; input b: f32[n] in [-1e30, 1e30]; \
               m = maximum(a, b); output y = m + log(exp(a - m) + exp(b - m))",
            ),
            (ALL, "input i: i32[n] in [0, 46340]; output y = i * i"),
            (
                ALL,
                "input x: f32[n] in [-2e9, 2e9]; output y = cast(x, i32)",
            ),
        ],
    );
}

#[test]
fn safe_rows_are_proved_at_every_length() {
    let logits = "input x: f32[r, n] in [-1e4, 1e4]";
    expect(
        Verdict::Proved,
        &[
            (ALL, &format!("{logits}; output y = softmax(x, axis=-1)")),
            (
                ALL,
                &format!("{logits}; output y = softmax(x * 0.125, axis=0)"),
            ),
            (
                ALL,
                &format!("{logits}; output y = log_softmax(x, axis=-1)"),
            ),
            (ALL, &format!("{logits}; output y = logsumexp(x, axis=-1)")),
            (ALL, &format!("{logits}; output y = logsumexp(x)")),
            (
                ALL,
                &format!("{logits}; output y = exp(x - logsumexp(x, @))"),
            ),
            (
                ALL,
                &format!("{logits}; e = exp(min(x, @) - x); output y = e / sum(e, @)"),
            ),
            (ALL, &format!("{logits}; output y = layer_norm(x)")),
            (
                ALL,
                &format!("{logits}; output y = cast(rms_norm(x, eps=1e-6), f16)"),
            ),
            (
                ALL,
                &format!("{logits}; output y = cast(x / maximum(max(abs(x), @), 1e-20), f16)"),
            ),
            (
                "metal metal-safe ptx",
                &format!("{logits}; output y = sqrt(mean(x * x, @))"),
            ),
            (ALL, &format!("{logits}; output y = cast(mean(x, @), f16)")),
            (
                ALL,
                &format!("{logits}; dim n in [2, 2147483648]; output y = var(x, axis=-1)"),
            ),
            (
                ALL,
                &format!(
                    "{logits}; input v: f32[r, n] in [-6e4, 6e4]; \
                        output y = cast(sum(softmax(x, axis=-1) * v, @), f16)"
                ),
            ),
            (
                ALL,
                "input x: f16[r, 1024] in [-100, 100]; output y = softmax(x, axis=-1)",
            ),
            (ALL, "input x: f16[2048] in [0, 1]; output y = sum(x)"),
        ],
    );
}

#[test]
fn relations_bound_rows_tightly() {
    let logits = "input x: f32[r, 768] in [-1e4, 1e4]";
    assert!(range(&format!("{logits}; output y = softmax(x, axis=-1)"), "ptx").hi < 1.001);
    let normalised = range(&format!("{logits}; output y = layer_norm(x)"), "ptx");
    assert!(
        (767_f64.sqrt()..1.01 * 768_f64.sqrt()).contains(&normalised.hi),
        "{normalised:?}"
    );
}

#[test]
fn relations_do_not_survive_a_change_of_position() {
    let square = "input x: f32[3, 3] in [-100, 100]";
    expect(
        Verdict::Proved,
        &[
            (
                ALL,
                &format!("{square}; output y = exp(x - max(x, axis=0))"),
            ),
            (
                ALL,
                &format!("{square}; output y = exp(transpose(x, perm=[1, 0]) - max(x, axis=1))"),
            ),
        ],
    );
    expect(
        Verdict::Refuted,
        &[
            (
                ALL,
                &format!("{square}; output y = exp(x - max(x, axis=1))"),
            ),
            (
                ALL,
                &format!("{square}; output y = exp(transpose(x, perm=[1, 0]) - max(x, @))"),
            ),
            (
                ALL,
                &format!("{square}; output y = exp(slice(x, 1, 0, 1) - slice(x, 1, 2, 3))"),
            ),
            (
                ALL,
                &format!("{square}; output y = log(sum(exp(x - max(x, axis=0)), @))"),
            ),
        ],
    );
}

#[test]
fn an_overflow_is_harmless_only_where_it_is_absorbed() {
    let absorbed = [
        "input x: f32[n]; output y = 1 / (1 + exp(x))",
        "input x: f32[n]; output y = where(x > 0, x, exp(x) - 1)",
        "input x: f32[n]; output y = minimum(exp(x), 5)",
        "input x: f32[r, n]; output y = softmax(x, axis=-1)",
        "input x: f32[n] in [-inf, 0]; output y = exp(x)",
    ];
    expect(Verdict::Proved, &absorbed.map(|source| (IEEE, source)));
    expect(Verdict::Refuted, &absorbed.map(|source| (FAST, source)));
    expect(
        Verdict::Proved,
        &[("ptx", "input x: f32[n]; output y = x / (1 + exp(-x))")],
    );
    expect(
        Verdict::Refuted,
        &[
            (IEEE, "input x: f32[n]; output y = rsqrt(1 + x * x)"),
            (IEEE, "input x: f16[n]; output y = 1 / (1 + exp(x))"),
            (IEEE, "input x: f32[n] in [-inf, 0]; output y = x * exp(x)"),
        ],
    );
}

#[test]
fn faults_that_need_a_habit_are_found() {
    let cases = [
        ("wgsl", "metal", "input x: f32[n]; output y = x + 1"),
        (
            "metal",
            "ptx",
            "input x: f32[n]; input z: f32[n]; output y = 0.25 * x + 0.25 * z",
        ),
        (
            "metal",
            "ptx",
            "input x: f32[n] in [1e20, 1e30]; output y = 1e-30 * x * x",
        ),
    ];
    for (loose, strict, source) in cases {
        let report = judge(source, loose, &Options::default());
        assert!(
            report.findings[0]
                .witness
                .as_ref()
                .unwrap()
                .habits
                .is_some(),
            "{source}"
        );
        expect(Verdict::Proved, &[(strict, source)]);
    }
}

#[test]
fn narrow_faults_are_found() {
    expect(
        Verdict::Refuted,
        &[
            (
                ALL,
                "input x: f32[n] in [-10, 10]; output y = 1 / (3 * x - 7.5)",
            ),
            (
                ALL,
                "input x: f32[r, n] in [-1, 1]; output y = var(x, axis=-1)",
            ),
            (ALL, "input i: i32[n] in [0, 46341]; output y = i * i"),
            (ALL, "input i: i64[n]; output y = -i"),
            (ALL, "input x: f32[n] in [-3e9, 0]; output y = cast(x, i32)"),
            (ALL, "input x: f16[n] in [0, 1]; output y = x * 1e5"),
            (
                FAST,
                "input x: f32[n] in [-1, 1]; s = x * -1.7197e14; output y = exp(s - max(s, @))",
            ),
            (
                FAST,
                "input x: f32[r, 4] in [-1e6, 1e6]; output y = rsqrt(mean(x * x, @) - mean(x, @) ** 2 + 1e-5)",
            ),
            ("wgsl", "input x: f32[n] in [0, 1]; output y = sqrt(x)"),
        ],
    );
}

#[test]
fn faults_that_no_draw_hits_are_steered_to() {
    let rows = "input x: f32[r, 8] in [-10, 50]; input z: f32[r, 8] in [-10, 10]";
    for formula in [
        "1 / (sum(x, @) - 5)",
        "1e-9 * exp(2 * slice(x, 1, 5, 6) - 2 * slice(x, 1, 3, 4) - 25)",
        "sqrt(sum(x * x, @) + sum(z * z, @) - 2 * sum(x * z, @))",
    ] {
        expect(
            Verdict::Refuted,
            &[("ptx", &format!("{rows}; output y = {formula}"))],
        );
    }
}

/// A sharper checker shows up as a change here.
#[test]
fn what_is_safe_and_not_proved() {
    let source = "input x: f32[r, 16] in [-100, 100]; output y = exp(mean(x, @) - max(x, @))";
    let report = judge(source, "ptx", &Options::default());
    assert_eq!(report.verdict, Verdict::Unproved);
    assert!(
        report
            .findings
            .iter()
            .all(|it| it.witness.is_none() && it.settled_by.is_some())
    );
}

#[test]
fn gelu_fails_first_at_tanh() {
    let source = format!("input x: f32[n]; {GELU}");
    assert_eq!(
        findings(&source, "metal"),
        [
            "tanh overflows on metal: x = 10.1 gives NaN; the right value is 10.1",
            "multiplication overflows on metal: x = 7e12 gives NaN; the right value is 7e12",
        ]
    );
    // The cube overflows past 6.98e12, and tanh's divisor passes 2^126 at 10.001.
    let safe = judge(&source, "metal", &THOROUGH).safe_ranges;
    assert_eq!(
        Vec::from_iter(safe.iter().map(SafeRange::to_string)),
        ["x in [-6.9e12, 10]"]
    );
    // Where tanh absorbs the cube's overflow, that is not held against it.
    assert!(judge(&source, "ptx", &Options::default()).findings.len() <= 1);
}

#[test]
fn each_independent_fault_is_reported_once() {
    let source = "input x: f32[r, n]; e = exp(x); output y = 2 * log(e / sum(e, @)) + 1";
    let report = judge(source, "metal", &Options::default());
    let ops: Vec<_> = report.findings.iter().map(|it| it.op).collect();
    assert_eq!(ops, ["exp", "div", "log"]);
}

#[test]
fn a_result_that_is_too_large_is_told_from_an_inner_fault() {
    for target in ALL.split(' ') {
        let report = judge(
            "input x: f32[n] in [-1e9, 1e9]; output y = exp(x)",
            target,
            &THOROUGH,
        );
        let kinds: Vec<_> = report.findings.iter().map(|it| it.kind).collect();
        assert_eq!(
            (kinds, report.rest_proved),
            (vec![Kind::ResultTooLarge], true)
        );
        assert_eq!(report.safe_ranges[0].hi, 88.0);
        // Between 88.72 and 89.42, only the exponential is too large.
        let report = judge(
            "input x: f32[n] in [0, 1e9]; output y = exp(x) * 0.5",
            target,
            &THOROUGH,
        );
        assert_eq!(
            (report.findings[0].kind, report.rest_proved),
            (Kind::Overflow, false)
        );
    }
}

#[test]
fn a_count_that_overflows_needs_a_long_row() {
    let report = judge(
        "input x: f16[n] in [0, 1e-6]; output y = mean(x)",
        "ptx",
        &THOROUGH,
    );
    let witness = report.findings[0].witness.as_ref().unwrap();
    assert_eq!(
        (witness.sizes["n"], witness.inputs[0].values.len()),
        (65536, 1)
    );
    assert_eq!(report.safe_ranges[0].to_string(), "dim n in [1, 4096]");
}

#[test]
fn a_huge_shape_is_confirmed_on_a_few_rows() {
    let elements = Cell::new(0);
    let simulate =
        |_: &Program, inputs: &[Tensor], _| elements.replace(inputs[0].values().len()) < usize::MAX;
    let options = Options {
        simulate: Some(&simulate),
        ..Options::default()
    };
    let source = "input x: f32[16384, 4096] in [0, 1e4]; e = exp(x); output y = e / sum(e, @)";
    let report = judge(source, "metal", &options);
    let witness = report.findings[0].witness.as_ref().unwrap();
    assert_eq!(
        (witness.inputs[0].shape.as_slice(), witness.right),
        (&[16384, 4096][..], 1.0 / 4096.0)
    );
    assert_eq!(elements.get(), 2 * 4096);
}

#[test]
fn a_witness_that_the_simulator_denies_refutes_nothing() {
    let options = Options {
        simulate: Some(&|_, _, _| false),
        ..Options::default()
    };
    let report = judge("input x: f32[n]; output y = tanh(x)", "metal", &options);
    assert_eq!(report.verdict, Verdict::Unproved);
}

#[test]
fn the_users_data_gives_the_witness() {
    let data =
        [Tensor::from_values(DType::F32, &[2, 3], [0.5, -3.0, 1.0, 2.0, 62.25, 4.0]).unwrap()];
    let options = Options {
        inputs: Some(&data),
        ..Options::default()
    };
    let report = judge(&format!("input x: f32[r, n]; {GELU}"), "metal", &options);
    let witness = report.findings[0].witness.as_ref().unwrap();
    assert_eq!(
        witness.to_string(),
        "x = 62.25 gives NaN; the right value is 62.25"
    );
}

#[test]
fn cancellation_is_a_warning() {
    let warnings = |source| judge(source, "metal-safe", &THOROUGH).warnings;
    let tail = warnings("input x: f32[n] in [-8, 8]; output y = 1 + tanh(x)");
    let Witness {
        inputs, right, got, ..
    } = &tail[0].witness;
    let real = 2.0 / (1.0 + (-2.0 * inputs[0].values[0]).exp());
    assert!((right / real - 1.0).abs() < 1e-6 && (got / real - 1.0).abs() > 1e-4);
    assert_eq!(tail[0].op, "add");
    // Here the problem itself is ill-conditioned, and here nothing cancels.
    assert_eq!(
        warnings("input x: f32[n] in [-8, 8]; input z: f32[n] in [-8, 8]; output y = 3 * x - z"),
        []
    );
    assert_eq!(
        warnings("input x: f32[r, n] in [-8, 8]; output y = softmax(x, axis=-1)"),
        []
    );
}

#[test]
fn a_wave_outside_its_range_is_a_warning() {
    let report = |bound| {
        judge(
            &format!("input x: f32[n] in [0, {bound}]; output y = 2 * sin(x)"),
            "metal",
            &THOROUGH,
        )
    };
    assert_eq!(report(100).verdict, Verdict::Proved);
    assert_eq!(
        report(100).warnings[0].message,
        "sin has no accuracy outside [-3.14, 3.14] on metal"
    );
    assert_eq!(report(3).warnings, []);
}

#[test]
fn long_chains_are_judged() {
    let mut source = "input v0: f32[n] in [-1, 1]".to_owned();
    for step in 1..=3400 {
        write!(source, "; v{step} = tanh(v{0} * 1.5 + v{0})", step - 1).unwrap();
    }
    expect(
        Verdict::Proved,
        &[("metal", &format!("{source}; output y = v3400"))],
    );
    expect(
        Verdict::Refuted,
        &[("metal", &format!("{source}; output y = log(v3400)"))],
    );
}

/// Each of these faults on some admitted input, though a relation nearly says otherwise.
#[test]
fn relations_end_where_their_conditions_do() {
    let cases = [
        (
            ALL,
            "input x: f32[4, 64] in [-1, 1]; output y = sqrt(2 - sum(cumsum(softmax(x, axis=1), axis=1), @))",
        ),
        (
            FAST,
            "input x: f32[8] in [-80, 80]; input z: f32[8] in [4, 1e30]; output y = exp(x) / exp(0.99 * x) / z",
        ),
        (
            IEEE,
            "input x: f32[4, 64] in [1, 1e38]; input k: f32[4, 1] in [0, 1]; output y = where(k > 2, sum(x, @), sum(x * 0.5, @))",
        ),
    ];
    for (targets, source) in cases {
        for target in targets.split(' ') {
            let verdict = judge(source, target, &Options::default()).verdict;
            assert_ne!(verdict, Verdict::Proved, "{source} on {target}");
        }
    }
}

#[test]
fn every_row_attains_its_landmarks() {
    let logits = "input x: f32[n, n] in [-1e4, 1e4]; i = iota([n, n], 0); j = iota([n, n], 1)";
    let graphs = |cases: &[(&'static str, &str)]| -> Vec<_> {
        let whole = |&(targets, rest)| (targets, format!("{logits}; {rest}"));
        cases.iter().map(whole).collect()
    };
    let attained = graphs(&[
        (
            ALL,
            "output y = log(sum(exp(x - broadcast_to(max(x, @), [n, n])), @))",
        ),
        (
            ALL,
            "output y = log(sum(exp(transpose(x - max(x, @), perm=[1, 0])), axis=0))",
        ),
        (
            ALL,
            "output y = log(sum(exp(x - max(max(x, @), axis=0, keepdims=true))))",
        ),
        (ALL, "output y = log(max(softmax(x, axis=-1), @))"),
        (ALL, "output y = 1 / sum(cast(j <= i, f32), @)"),
        (IEEE, "output y = softmax(where(j <= i, x, -inf), axis=-1)"),
        (IEEE, "output y = logsumexp(x + where(j > i, -inf, 0), @)"),
        (
            IEEE,
            "m = where(x > 0, x, -inf); output y = exp(m - maximum(max(m, @), -1e30))",
        ),
    ]);
    let missed = graphs(&[
        (
            ALL,
            "output y = log(sum(exp(transpose(x - max(x, @), perm=[1, 0])), axis=1))",
        ),
        (
            ALL,
            "output y = log(sum(exp(x - max(max(x, @), axis=0, keepdims=true)), @))",
        ),
        (ALL, "output y = log(min(softmax(x, axis=-1), @))"),
        (ALL, "output y = 1 / sum(cast(j < i, f32), @)"),
        (IEEE, "output y = softmax(where(j < i, x, -inf), axis=-1)"),
        (IEEE, "output y = softmax(where(j <= 0, x, -inf), axis=0)"),
    ]);
    for (verdict, cases) in [(Verdict::Proved, attained), (Verdict::Refuted, missed)] {
        expect(
            verdict,
            &Vec::from_iter(cases.iter().map(|(targets, it)| (*targets, &**it))),
        );
    }
}

#[test]
fn a_comparison_orders_its_operands() {
    let pair = "input a: f32[n] in [-1e4, 1e4]; input b: f32[n] in [-1e4, 1e4]";
    let [safe, swapped] =
        [">", "<"].map(|op| format!("{pair}; output y = exp(where(a {op} b, b - a, a - b))"));
    let root = format!("{pair}; output y = where(a > b, sqrt(a - b), 0)");
    expect(Verdict::Proved, &[(ALL, &safe), ("ptx", &root)]);
    expect(Verdict::Refuted, &[(ALL, &swapped), (FAST, &root)]);
}

#[test]
fn a_half_precision_layer_norm_in_f32_is_proved() {
    let source = "input x: f16[r, 768]; output y = cast(layer_norm(cast(x, f32)), f16)";
    expect(Verdict::Proved, &[(ALL, source)]);
}

#[test]
fn an_overflow_is_absorbed_across_a_layout_op() {
    let moved = "input x: f32[r, n]; e = transpose(exp(x), perm=[1, 0])";
    expect(
        Verdict::Proved,
        &[(IEEE, &format!("{moved}; output y = 1 / (1 + e)"))],
    );
    expect(
        Verdict::Refuted,
        &[(IEEE, &format!("{moved}; output y = 1 + e"))],
    );
}

/// Rounded toward zero, each product stops at the largest float, and the last is only about 3.4.
#[test]
fn an_overflow_that_saturates_is_not_absorbed() {
    let source = "input x: f32[n] in [1e30, 2e30]; output y = 1 / (x * x * x * 1e-38)";
    assert_ne!(
        judge(source, "metal-safe", &Options::default()).verdict,
        Verdict::Proved
    );
    expect(Verdict::Proved, &[("ptx", source)]);
}

#[test]
fn an_infinity_from_literals_is_a_fault() {
    let sources = [
        "output y = x + exp(1000)",
        "output y = x + log(0)",
        "output y = softplus(x, 0)",
    ];
    for source in sources.map(|it| format!("input x: f32[n] in [0, 1]; {it}")) {
        expect(Verdict::Refuted, &[(ALL, &source)]);
        let lowered = crate::lower(&parse(&source), &Target::metal()).unwrap();
        assert_ne!(lowered.proof.doubts, [], "{source}");
    }
}

/// Cases clear the division, although its tree as a whole has no error bound.
#[test]
fn a_tree_without_an_error_bound_still_has_values() {
    let tree = "input x: f32[n] in [2.4e-38, 1.3e9]; v = x * 1e20 + x * 1e20; q = v * x / v";
    assert!(range(&format!("{tree}; output y = q"), "wgsl").contains(1.0));
    expect(
        Verdict::Refuted,
        &[(FAST, &format!("{tree}; output y = exp(q)"))],
    );
}

#[test]
fn bounds_hold_a_subnormal_that_is_flushed_on_its_way_through() {
    let source = "input x: f16[n] in [1e-7, 1]; output y = where(x > 0.5, 1, x)";
    assert_eq!(range(source, "metal").lo, 0.0);
    assert!(range(source, "ptx").lo > 0.0);
}

#[test]
fn an_integer_that_wraps_needs_no_kernel_to_confirm_it() {
    let options = Options {
        simulate: Some(&|_, _, _| false),
        ..Options::default()
    };
    let report = judge("input i: i32[8]; output y = sum(i)", "ptx", &options);
    assert_eq!(
        (report.verdict, report.findings[0].kind),
        (Verdict::Refuted, Kind::ResultTooLarge)
    );
}

#[test]
fn stored_data_is_compared_with_the_exact_literal() {
    // The nearest f32 is above 0.1, and below 0.7.
    for (literal, truths) in [(0.1_f32, [0, 0, 1, 1, 0, 1]), (0.7, [1, 1, 0, 0, 0, 1])] {
        for (op, truth) in ["<", "<=", ">", ">=", "==", "!="].into_iter().zip(truths) {
            let promise = format!("input x: f32[n] in [{literal}, {literal}]");
            let graph = parse(&format!("{promise}; output y = x {op} {literal}"));
            let program = crate::expand::lowered(&graph, &Target::metal()).unwrap();
            let range = prove(&program).ranges[program.graph().outputs()[0].node.index()];
            assert_eq!(
                range,
                Some(Interval::point(truth.into())),
                "x {op} {literal}"
            );
        }
    }
}
