//! The report that the gradient of `std` was NaN on constant input: the fault, the cure and its cost.

use actlow::{DType, Graph, Options, Target, Tensor, Verdict, text};
use actlow_ir::Program;
use actlow_passes::expand;

const EXAMPLE: &str = include_str!("../examples/std_gradient.graph");

fn run(program: &Program, x: Tensor) -> Vec<f64> {
    let kernels = actlow_harness::load(program, &Options::default()).unwrap();
    kernels.run(&[x]).unwrap().outputs[0].to_vec()
}

fn lowered(graph: &Graph, target: &Target) -> Program {
    let lowered = actlow_passes::lower(graph, target).unwrap();
    assert_eq!(lowered.proof.doubts, [], "{}", target.name);
    lowered.program
}

/// The textbook's `(x - mean) / ((n - 1) * std)`.
fn slopes(x: &[f64]) -> Vec<f64> {
    let n = x.len() as f64;
    let mean = x.iter().sum::<f64>() / n;
    let squares: f64 = x.iter().map(|x| (x - mean).powi(2)).sum();
    let divisor = (squares * (n - 1.0)).sqrt();
    x.iter().map(|x| (x - mean) / divisor).collect()
}

fn assert_near(got: &[f64], expected: &[f64]) {
    let largest = expected
        .iter()
        .fold(0.0, |most: f64, it| most.max(it.abs()));
    for (got, expected) in got.iter().zip(expected) {
        assert!((got - expected).abs() < 1e-6 * largest, "{got} {expected}");
    }
}

#[test]
fn as_written_a_constant_row_gives_nan_and_lowered_it_gives_zeros() {
    let graph = text::parse(EXAMPLE).unwrap();
    let ramp: Vec<_> = (0..768).map(f64::from).collect();
    let rows = [vec![3.0; 768], vec![0.1; 768], ramp.clone()].concat();
    let x = Tensor::from_values(DType::F32, &[3, 768], rows).unwrap();

    let written = run(
        &expand::as_written(&graph, &Target::ptx(80)).unwrap(),
        x.clone(),
    );
    assert!(written[..768].iter().all(|dx| dx.is_nan()));
    assert_near(&written[2 * 768..], &slopes(&ramp));

    for target in Target::all() {
        let dx = run(&lowered(&graph, &target), x.clone());
        assert_eq!(dx[..2 * 768], [0.0; 2 * 768], "{}", target.name);
        assert_near(&dx[2 * 768..], &slopes(&ramp));
    }
}

#[test]
fn check_finds_the_division_by_zero_and_the_arm_not_taken() {
    for (promise, y, op) in [
        ("[-1, 1]", "std(x)", "div"),
        ("[0, 1]", "where(x > 0, sqrt(x), 0)", "div"),
        ("[-100, 100]", "where(x > 0, x, exp(x))", "exp"),
    ] {
        let source = format!("input x: f32[7] in {promise}\noutput dx = grad({y}, x)");
        let report = actlow::check(&text::parse(&source).unwrap(), &Target::ptx(80)).unwrap();
        assert_eq!(report.verdict, Verdict::Refuted, "{y}");
        let finding = &report.findings[0];
        assert!(finding.op.starts_with(op), "{y}: {finding:?}");
        let witness = finding.witness.as_ref().unwrap();
        assert!(witness.got.is_nan() && witness.right.is_finite(), "{y}");
    }
}

#[test]
fn a_row_too_short_for_its_correction_gets_a_promise_on_its_length() {
    for (y, promise) in [
        ("var(x)", "dim n in [2, "),
        ("grad(std(x), x)", "dim n in [2, "),
        ("grad(var(x, correction=2), x)", "dim n in [3, "),
    ] {
        let graph = text::parse(&format!("input x: f32[n] in [-1, 1]\noutput y = {y}")).unwrap();
        let target = Target::metal();
        let lowered = actlow::lower(&graph, &target).unwrap().report;
        for report in [actlow::check(&graph, &target).unwrap(), lowered] {
            let mut remedies = report.findings.iter().map(|finding| &finding.remedy);
            assert!(remedies.any(|it| it.contains(promise)), "{y}: {report:?}");
        }
    }
}

/// The launches, and how many times they read the input.
fn cost(shape: &str, axis: &str, target: &Target) -> (usize, f64) {
    let source = format!("input x: f32[{shape}]\noutput dx = grad(std(x, {axis}), x)");
    let explanation = actlow::explain(&text::parse(&source).unwrap(), target).unwrap();
    assert_eq!(explanation.lowered.report.verdict, Verdict::Proved);
    let moved: u64 = explanation.launches.iter().map(|it| it.bytes_moved).sum();
    let passes = 2.0 * moved as f64 / explanation.least_bytes as f64;
    (explanation.launches.len(), passes - 1.0)
}

#[test]
fn it_reads_its_input_once_where_a_row_fits_and_otherwise_twice() {
    for target in [Target::wgsl(), Target::metal(), Target::ptx(90)] {
        let longest = target.resident_elements();
        for shape in ["rows, 768".into(), format!("64, {longest}")] {
            assert_eq!(cost(&shape, "-1", &target), (1, 1.0), "{shape}");
        }
        let longer = format!("8, {}", 2 * longest);
        for (shape, axis) in [
            ("1000, 1000, 10", "None"),
            (&longer, "-1"),
            ("65536, 64", "0"),
        ] {
            let (_, reads) = cost(shape, axis, &target);
            assert!(reads < 2.05, "{shape} on {}: {reads}", target.name);
        }
    }
}

#[test]
fn blocks_of_unlike_scales_and_means_combine_to_the_same_slopes() {
    const SHAPE: [usize; 2] = [200, 100];
    let graph = text::parse("input x: f32[200, 100]\noutput dx = grad(std(x), x)").unwrap();
    let program = lowered(&graph, &Target::wgsl());
    let kernels = actlow::Device::sim(None).load(&program).unwrap();
    let run = |element: &dyn Fn(f64) -> f64| {
        let values = (0..SHAPE[0] * SHAPE[1]).map(|at| element(at as f64));
        let x = Tensor::from_values(DType::F32, &SHAPE, values).unwrap();
        (x.to_vec(), kernels.run(&[x]).unwrap().outputs[0].to_vec())
    };
    assert!(run(&|_| 0.1).1.iter().all(|&dx| dx == 0.0));
    for element in [
        (|at| 1e6 + at.sin()) as fn(f64) -> f64,
        |at| 1e34 * at * at.cos(),
        |at| 1e-30 * (at / 1e3).exp(),
    ] {
        let (x, dx) = run(&element);
        assert_near(&dx, &slopes(&x));
    }
}
