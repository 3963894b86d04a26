//! The ops that data steers: verdicts, and the prover against the machine that it speaks of.

use crate::check::draw::Draws;
use crate::check::trial::Runner;
use crate::check::{Kind, Options, Verdict, check, prove};
use crate::expand::as_written;
use crate::lower;
use actlow_ir::{Graph, Target, text};

/// Statements are separated by `;`. The indices `i` and the offsets `o` are always declared.
fn parse(source: &str) -> Graph {
    let source = format!("input i: i64[n]; input o: i32[b]; {source}");
    text::parse(&source.replace("; ", "\n")).unwrap()
}

fn as_written_on(target: &Target, source: &str) -> crate::check::Report {
    let (graph, options) = (
        parse(source),
        Options {
            safe_ranges: true,
            ..Options::default()
        },
    );
    check(&graph, &as_written(&graph, target).unwrap(), &options)
}

#[test]
fn what_only_moves_or_cannot_grow_is_proved_as_written() {
    for source in [
        "input x: f32[m] in [-inf, inf]; output y = scatter(x, 0, i, gather(x, 0, i))",
        "input x: f32[m] in [-inf, 0]; output y, at = topk(x, 3)",
        "input x: f32[m, 4] in [0.5, 2]; output y = log(embedding(i, x))",
        "input x: f32[m, 4]; output y = embedding_bag(i, x, o, mode='max', padding_idx=0)",
        "input x: f32[n] in [-1, 1]; output y = scatter_reduce(x, 0, i, x, 'prod')",
        "input x: f32[n] in [-1e20, 1e20]; output y = scatter_reduce(x, 0, i, x, 'mean', false)",
        "input x: f32[n] in [1, 2]; output y = 1 / index_add(x, 0, i, x)",
        "input x: f32[n, c]; output y = sum(where(iota([n, c], 1) == iota([n, 1], 0), x, 0), 1)",
        "input x: f32[p, q, r]; output y = index_put(x, [i, i, i], 0)",
    ] {
        for target in Target::all() {
            let report = as_written_on(&target, source);
            assert_eq!(
                report.verdict,
                Verdict::Proved,
                "{source} on {}",
                target.name
            );
        }
    }
}

#[test]
fn a_witness_has_valid_indices_that_meet() {
    #[rustfmt::skip]
    let cases = [
        ("input x: f32[n] in [0, 1e30]; output y = index_add(x, 0, i, x)", Kind::ResultTooLarge),
        ("input x: f32[3]; input v: f32[n]; output y = index_add(x, 0, i, v)", Kind::ResultTooLarge),
        ("input x: f32[p, q]; input z: f32[q, r]; output y = x @ z", Kind::ResultTooLarge),
        ("input x: f32[n, 2] in [0, 3e38]; output y = sum(where(iota([n, 2], 1) == iota([n, 2], 1), x, 0), 1)", Kind::ResultTooLarge),
        ("input x: f16[9, 2] in [0, 1]; output y = scatter_add(x, 0, reshape(i, [n, 1]), 1000)", Kind::ResultTooLarge),
        ("input x: f32[9, 2] in [0, 1e30]; output y = embedding_bag(i, x, o, mode='sum')", Kind::ResultTooLarge),
        ("input x: f32[n] in [1, 1.001]; output y = scatter_reduce(x, 0, i, x, 'prod')", Kind::ResultTooLarge),
        ("input x: f32[9, 2] in [0, 3e38]; output y = embedding_bag(i, x, o)", Kind::Overflow),
        ("input x: f32[9, 2] in [1, 2]; output y = log(embedding_bag(i, x, o, mode='max'))", Kind::Invalid),
        ("input x: f32[9] in [1, 2]; output y = log(gather_or_zero(x, checked(i, 9, ignore_index=-1), 0))", Kind::Invalid),
        ("input x: f32[9, 2] in [-inf, 0]; output y = embedding_bag(i, x, o, mode='max')", Kind::NonFinite),
        ("input x: f32[m]; v, _ = topk(x, 3); output y = 1 / (1 + exp(v))", Kind::Overflow),
    ];
    for (source, kind) in cases {
        let report = as_written_on(&Target::metal(), source);
        assert_eq!(report.verdict, Verdict::Refuted, "{source}");
        assert_eq!(report.findings[0].kind, kind, "{source}");
        let inputs = &report.findings[0].witness.as_ref().unwrap().inputs;
        assert!(
            inputs[0].values.iter().all(|id| (-1.0..9.0).contains(id)),
            "{source}"
        );
        assert!(
            report
                .safe_ranges
                .iter()
                .all(|it| it.name != "i" && it.name != "o")
        );
        assert!(
            kind != Kind::ResultTooLarge || !report.safe_ranges.is_empty(),
            "{source}"
        );
    }
}

#[test]
fn lowered_forms_are_proved_under_natural_promises() {
    let mut wrong = Vec::new();
    for source in [
        "input x: f32[n, c] in [-1e4, 1e4]; input w: f32[c] in [0.1, 10]; \
         output y = cross_entropy(x, i, w, label_smoothing=0.1)",
        "input x: f16[n, c] in [-1e3, 1e3]; output y = cross_entropy(x, i)",
        "input x: f16[l, e] in [-99, 99]; input m: bool[l, l]; output y = attention(x, x, x, m)",
        "input x: f16[9, 4]; input j: i32[p, q]; output y = embedding_bag(j, x)",
        "input x: f32[9, 4] in [-9, 9]; output y = embedding_bag(i, x, o, 'max') ** 2",
        "input x: f32[p, q] in [-1e4, 1e4]; output y = x @ transpose(x)",
        "input x: f32[2, l, 64] in [-100, 100]; output y = attention(x, x, x, causal=true)",
        "input x: bf16[l, e] in [-9, 9]; input m: bf16[l, l] in [-inf, 0]; output y = attention(x, x, x, m)",
        "input x: f32[1, c, h, w] in [-1e30, 1e30]; output y = interpolate(x, [7, 2 * w], mode='bilinear')",
        "input x: f16[1, c, 5, 9] in [-1e4, 1e4]; output y = interpolate(x, scale_factor=1.5, mode='bilinear')",
        "input x: f32[1, c, h, w]; output y = interpolate(x, [n, b])",
        "input x: f32[1, c, h, w] in [-1e4, 1e4]; input g: f32[1, p, q, 2]; output y = grid_sample(x, g)",
        "input x: f16[1, c, 8, 8] in [-1e4, 1e4]; input g: f16[1, p, q, 2]; \
         output y = grid_sample(x, g, padding_mode='reflection', align_corners=true)",
        "input x: f32[1, c, h, w]; input g: f32[1, p, q, 2]; output y = grid_sample(x, g, 'nearest', 'border')",
    ] {
        for target in [Target::wgsl(), Target::ptx(80)] {
            let program = lower(&parse(source), &target).unwrap().program;
            if let Some(doubt) = prove(&program).doubts.first() {
                wrong.push(format!("{source} on {}: {doubt:?}", target.name));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn runs_keep_to_what_is_proved_of_them() {
    const OPS: [&str; 9] = [
        "gather(v, 0, i)",
        "embedding_bag(i, reshape(v, [n, 1]), o, 'sum')",
        "embedding_bag(i, reshape(v, [n, 1]), o, 'max')",
        "scatter(x, 0, i, v)",
        "scatter_add(x, 0, i, v)",
        "scatter_reduce(x, 0, i, v, 'sum', false)",
        "scatter_reduce(x, 0, i, v, 'prod')",
        "scatter_reduce(x, 0, i, v, 'prod', false)",
        "scatter_reduce(x, 0, i, v, 'amin')",
    ];
    const BOUNDS: [f64; 11] = [
        f64::NEG_INFINITY,
        -3e38,
        -5e4,
        -1.5,
        -1e-40,
        0.0,
        1e-20,
        1.0,
        1.1,
        3e4,
        1e37,
    ];
    let mut rng = fastrand::Rng::with_seed(0);
    let (targets, mut proved_runs) = (Target::all(), 0);
    for turn in 0..400 {
        let dtype = ["f32", "f32", "f16", "bf16", "i32"][rng.usize(..5)];
        let op = OPS[turn % OPS.len()];
        if dtype == "i32" && op.starts_with("embedding") {
            continue;
        }
        let mut graph = parse(&format!(
            "input x: {dtype}[3]; input v: {dtype}[n]; output y = {op}"
        ));
        graph
            .promise_dim("n", 1..=[2, 7, 1 << 31][rng.usize(..3)])
            .unwrap();
        for name in ["x", "v"] {
            let lo = rng.usize(..BOUNDS.len() - 1);
            // A range that holds no value of the type is refused, and leaves the input unpromised.
            graph
                .promise(name, BOUNDS[lo], BOUNDS[rng.usize(lo + 1..BOUNDS.len())])
                .ok();
        }
        let program = as_written(&graph, &targets[rng.usize(..targets.len())]).unwrap();
        let (proof, mut draws) = (prove(&program), Draws::new(program.graph()));
        let bounds = proof.ranges[program.graph().outputs()[0].node.index()];
        let runner = Runner::new(&program, rng.bool().then(|| rng.u64(..))).unwrap();
        let runs = (0..30).filter_map(|_| runner.run(&draws.mixed(false), &mut 1000));
        for trial in runs.filter(|_| proof.doubts.is_empty()) {
            proved_runs += 1;
            let is_sound = trial.outputs[0].values.iter().all(|element| {
                element.cause.is_none() && bounds.is_some_and(|it| it.contains(element.value))
            });
            let source = || format!("{}on {}", text::print(&graph), program.target().name);
            assert!(is_sound && trial.fatal.is_empty(), "{}", source());
        }
    }
    assert!(proved_runs > 3000, "{proved_runs}");
}

#[test]
fn two_negative_infinities_multiply_to_a_positive_one() {
    let source = r#"input x: f32[n]; m = where(x < 0, -inf, 1.0); output y = scatter_reduce(m, 0, i, m, "prod", include_self=false)"#;
    let program = as_written(&parse(source), &Target::ptx(80)).unwrap();
    let range = prove(&program).ranges[program.graph().outputs()[0].node.index()];
    assert_eq!(range.unwrap().hi, f64::INFINITY);
}
