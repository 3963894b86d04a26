//! Witnesses, safe ranges and warnings.

use super::*;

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
fn the_search_goes_on_past_a_witness_that_the_simulator_denies() {
    let only_large = |_: &Program, inputs: &[Tensor], _| inputs[0].values().all(|x| x > 150.0);
    let options = Options {
        simulate: Some(&only_large),
        ..Options::default()
    };
    let report = judge("input x: f32[n]; output y = tanh(x)", "metal", &options);
    let witness = report.findings[0].witness.as_ref().unwrap();
    assert!(witness.inputs[0].values[0] > 150.0);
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
        "sin has only an absolute error bound, and none outside [-3.14, 3.14], on metal"
    );
    assert_eq!(report(3).warnings, []);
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
fn a_flushed_subnormal_is_absorbed_as_a_zero_is() {
    let source = |hi| format!("input x: f32[n] in [0, {hi}]; output y = 1 / log(x)");
    expect(Verdict::Proved, &[("metal-safe", &source(0.5))]);
    let graph = parse(&source(1.0));
    let program = as_written(&graph, &Target::metal_safe()).unwrap();
    let harmed = |x| {
        let x = Tensor::from_values(DType::F32, &[1], [x]).unwrap();
        replay(&program, &[x], None).unwrap().len()
    };
    assert_eq!([0.0, 1e-40, 1.0].map(harmed), [0, 0, 1]);
}
