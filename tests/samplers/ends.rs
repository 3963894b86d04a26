//! No sampler reaches an end point: the checker derives it, and the kernels bear it out.

use crate::{emitted, lowered, parsed, simulated, tiled, whole};
use actlow::{DType, Device, Target, Tensor, Verdict, reference};
use actlow_ir::philox::EXTREME_SEEDS;
use actlow_passes::expand::as_written;

const FLOATS: [DType; 3] = [DType::F32, DType::F16, DType::Bf16];

#[test]
fn the_checker_derives_that_no_draw_is_an_end_point() {
    for dtype in FLOATS {
        let graph = parsed(&format!(
            "input like: f32[n]
            input seed: i64[]
            u = uniform([n], seed, dtype={dtype})
            output from_zero = log(u)
            output from_one = log(1 - u)
            output noise = log(exponential([n], seed, dtype={dtype}))"
        ));
        for target in Target::all() {
            let verdicts = [
                actlow::check(&graph, &target).unwrap().verdict,
                actlow::lower(&graph, &target).unwrap().report.verdict,
            ];
            assert_eq!(verdicts, [Verdict::Proved; 2], "{dtype}, {}", target.name);
        }
    }
}

#[test]
fn it_finds_the_seed_at_which_a_narrowed_draw_is_one() {
    for dtype in ["f16", "bf16"] {
        let graph = parsed(&format!(
            "input seed: i64[]\noutput y = log(1 - cast(uniform([2], seed), {dtype}))"
        ));
        for target in Target::all() {
            let report = actlow::check(&graph, &target).unwrap();
            assert_eq!(report.verdict, Verdict::Refuted, "{dtype}, {}", target.name);
        }
    }
}

#[test]
fn the_words_of_all_zeros_and_all_ones_stay_inside_in_every_kernel() {
    let graph = parsed(
        "input x: f32[4] in [-255, 255]
        input seed: i64[]
        output u32 = uniform([4], seed)
        output u16 = uniform([4], seed, dtype=f16)
        output ub16 = uniform([4], seed, dtype=bf16)
        output e32 = exponential([4], seed)
        output e16 = exponential([4], seed, dtype=f16)
        output eb16 = exponential([4], seed, dtype=bf16)
        output y = gumbel_softmax(x, seed)",
    );
    let two_to = |power| 2_f64.powi(power);
    let least = [-24, -11, -8, -24, -14, -24].map(two_to);
    let top = 24.0 * std::f64::consts::LN_2;
    let greatest = [
        1.0 - least[0],
        1.0 - least[1],
        1.0 - least[2],
        top,
        top,
        top,
    ];
    for target in Target::all() {
        let program = lowered(&graph, &target);
        let text = emitted(&program);
        let erratic = (0..4).map(|habits| Device::sim(Some(habits)).load(&program).unwrap());
        for kernels in [text, simulated(&program)].into_iter().chain(erratic) {
            for (seed, firsts) in EXTREME_SEEDS.into_iter().zip([least, greatest]) {
                let inputs = [tiled(DType::F32, &[4], &[0.0]), whole(seed)];
                let run = kernels.run(&inputs).unwrap();
                assert_eq!(run.faults, []);
                let got: Vec<_> = run.outputs.iter().map(|it| it.value(0)).collect();
                assert_eq!(got[..3], firsts[..3]);
                for (output, expected) in run.outputs[3..6].iter().zip(&firsts[3..]) {
                    let error = (output.value(0) / expected - 1.0).abs();
                    assert!(error <= 8.0 * output.dtype().epsilon(), "{got:?}");
                }
                let shares = run.outputs[6].to_vec();
                assert!(shares.iter().all(|&share| share > 0.0), "{shares:?}");
                assert!((shares.iter().sum::<f64>() - 1.0).abs() < 1e-5);
            }
        }
    }
}

/// No search finds a seed for each, so here the draws are an input.
#[test]
fn the_noise_is_accurate_for_each_draw_near_an_end_and_in_every_binade() {
    let graph = parsed(
        "input u: f32[n] in [5.9604645e-8, 0.99999994]
        output e = -log1p(-u)",
    );
    let parts = (0..1024).chain((10..23).flat_map(|bit| [(1 << bit) - 1, 1 << bit]));
    let low = parts.map(|part: u32| (f64::from(part) + 0.5) / f64::from(1 << 23));
    let draws: Vec<_> = low.flat_map(|u| [u, 1.0 - u]).collect();
    let inputs = [Tensor::from_values(DType::F32, &[draws.len()], draws.clone()).unwrap()];
    for target in Target::all() {
        let run = emitted(&lowered(&graph, &target)).run(&inputs).unwrap();
        for (u, got) in draws.iter().zip(run.outputs[0].values()) {
            let exact = -(-u).ln_1p();
            let error = (got - exact).abs() / DType::F32.ulp(exact);
            assert!(error <= 4.0, "{}: {error} ULP at {u}", target.name);
        }
    }
}

#[test]
fn the_example_gives_nan_as_written_and_the_cure_does_not() {
    let graph = parsed(include_str!("../../examples/gumbel_softmax.graph"));
    let x = tiled(DType::F16, &[2, 96], &[0.0, 1.5, -2.0]);
    let inputs = [x, whole(EXTREME_SEEDS[0])];
    let right = reference::evaluate(&graph, &inputs)
        .unwrap()
        .remove(1)
        .exact;
    let is_right = |output: &Tensor| {
        let mut pairs = output.values().zip(&right);
        pairs.all(|(got, right)| (got - right).abs() < 2e-3)
    };
    for target in Target::all() {
        let report = actlow::check(&graph, &target).unwrap();
        assert_eq!(report.verdict, Verdict::Refuted);
        let written = simulated(&as_written(&graph, &target).unwrap());
        let outputs = written.run(&inputs).unwrap().outputs;
        assert!(outputs[0].value(0).is_nan(), "{}", target.name);
        assert!(is_right(&outputs[1]), "{}", target.name);
        let outputs = emitted(&lowered(&graph, &target))
            .run(&inputs)
            .unwrap()
            .outputs;
        assert!(outputs.iter().all(is_right), "{}", target.name);
    }
}

#[test]
fn noise_that_may_be_zero_is_refuted() {
    let graph = parsed(
        "input x: f32[rows, 96] in [-255, 255]
        input e: f32[rows, 96] in [0, 20]
        output y = softmax(x - log(e), axis=-1)",
    );
    for target in Target::all() {
        let report = actlow::check(&graph, &target).unwrap();
        assert_eq!(report.verdict, Verdict::Refuted, "{}", target.name);
    }
}
