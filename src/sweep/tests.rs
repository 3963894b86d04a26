use super::*;
use actlow_ir::{Program, Target, text};
use actlow_runtime::Device;

const SAMPLED: Coverage = Coverage::Sampled {
    elements: 1 << 13,
    seed: 0,
};

/// Measures the simulator's run of `formula` against the meaning of `meant`.
fn measure(
    inputs: &str,
    meant: &str,
    formula: &str,
    target: Target,
    coverage: Coverage,
) -> Accuracy {
    let plan = |y| {
        let graph = text::parse(&format!("{inputs}\noutput y = {y}")).unwrap();
        Sweep::new(&graph, coverage).unwrap()
    };
    let program = Program::new(plan(formula).graph().clone(), target).unwrap();
    let executable = Device::sim(None).load(&program).unwrap();
    plan(meant).run(&[executable], || {}).unwrap().remove(0)
}

fn exhaust(input: &str, formula: &str, target: Target) -> Accuracy {
    measure(input, formula, formula, target, Coverage::Exhaustive)
}

#[test]
fn every_admitted_float_is_tried_once() {
    let tried = |input| exhaust(input, "-x", Target::ptx(80)).compared;
    assert_eq!(tried("input x: f16[3, 5]"), (1 << 16) - (1 << 11));
    assert_eq!(tried("input x: bf16[] in [-inf, 0]"), 255 * 128 + 1);
    assert_eq!(tried("input x: f32[n] in [1, 1.0078125]"), (1 << 16) + 1);
}

#[test]
fn a_correctly_rounded_op_is_off_by_half_a_unit() {
    // The floats from 2^24 are even, so each sum is a tie.
    let input = "input x: f32[n] in [16777216, 16800000]";
    let accuracy = exhaust(input, "x + 1", Target::ptx(80));
    assert_eq!((accuracy.max_ulp(), accuracy.bar_ratio()), (0.5, 0.5 / 8.0));
    assert_eq!(accuracy.worst.unwrap().at["x"], 16_777_216.0);
}

#[test]
fn the_failures_of_fast_tanh_are_counted() {
    let accuracy = exhaust("input x: f16[n] in [40, 50]", "tanh(x)", Target::metal());
    // f16 steps by 1/32 here, and e^2x passes 2^128 at 44.3614.
    assert_eq!(accuracy.nonfinite, 181);
    assert!(!accuracy.meets_bar());
    assert_eq!(accuracy.first_nonfinite.unwrap().at["x"], 44.375);
    assert_eq!(accuracy.worst.unwrap().got, 0.0);
}

#[test]
fn the_bar_grows_with_the_condition_number() {
    // Near 2^100, rounding the exponent costs at most 2^-18 * ln 2, or 44.4 units, and κ is 69.
    let input = "input x: f32[n] in [33.3, 33.4]";
    let accuracy = exhaust(input, "exp2(3 * x)", Target::ptx(80));
    assert!((40.0..45.0).contains(&accuracy.max_ulp()), "{accuracy}");
    assert!(
        (0.07..0.082).contains(&accuracy.bar_ratio()),
        "{accuracy:?}"
    );
}

#[test]
fn tiny_and_unrepresentable_results_are_not_held_against_a_kernel() {
    let accuracy = exhaust("input x: bf16[n]", "exp2(x)", Target::metal());
    assert!(
        accuracy.max_ulp() <= 0.51 && accuracy.nonfinite == 0,
        "{accuracy}"
    );
    // The 121 binades from 128 up, of 128 values each.
    assert_eq!(accuracy.skipped, 121 * 128);
    let subnormal = exhaust("input x: bf16[n] in [0, 1e-37]", "sqrt(x)", Target::metal());
    assert!(subnormal.meets_bar(), "{subnormal}");
}

#[test]
fn sampling_judges_rows_and_several_inputs() {
    let inputs = "input x: f32[rows, n] in [0, 1e6]\ninput w: f32[n] in [0, 1]";
    let meant = "sum(x * w, axis=1)";
    let right = measure(inputs, meant, meant, Target::wgsl(), SAMPLED);
    assert!(right.compared > 0 && right.meets_bar(), "{right:?}");
    assert_eq!(
        right,
        measure(inputs, meant, meant, Target::wgsl(), SAMPLED)
    );
    let wrong = measure(
        inputs,
        meant,
        "sum(x * w, axis=1) * 1.00001",
        Target::wgsl(),
        SAMPLED,
    );
    assert!(!wrong.meets_bar(), "{wrong}");
}

#[test]
fn a_graph_may_have_no_inputs() {
    let accuracy = measure("", "3.5", "3.75", Target::metal(), SAMPLED);
    assert_eq!(accuracy.max_ulp(), f64::from(1 << 20));
}

#[test]
fn only_one_float_input_can_be_exhausted() {
    for source in [
        "input x: f32[n]\noutput y = sum(x)",
        "input a: f32[n]\ninput b: f32[n]\noutput y = a + b",
    ] {
        assert!(Sweep::new(&text::parse(source).unwrap(), Coverage::Exhaustive).is_err());
    }
}

#[test]
fn a_plot_keeps_its_title_as_text() {
    let graph = text::parse("input x: f16[n]\noutput y = x").unwrap();
    let accuracy = &exhaust("input x: f16[n] in [40, 50]", "tanh(x)", Target::metal());
    let panel = Panel {
        title: "metal",
        as_written: accuracy,
        lowered: accuracy,
    };
    let svg = Sweep::new(&graph, SAMPLED)
        .unwrap()
        .plot("<script>&", &[panel]);
    assert!(svg.contains("&lt;script&gt;&amp;") && !svg.contains("<script"));
    assert!(svg.contains("181 NaN or inf"));
}
