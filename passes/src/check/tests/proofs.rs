//! What is proved, and what must not be.

use super::*;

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
