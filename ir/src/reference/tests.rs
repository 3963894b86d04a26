use super::*;
use crate::DType;
use crate::text::parse;
use std::f64::consts::LN_2;

const INF: f64 = f64::INFINITY;
const HUGE: f64 = 3e38_f32 as f64;

/// A tensor for each input, whose named axis is as long as its values.
fn tensors(graph: &Graph, values: &[&[f64]]) -> Vec<Tensor> {
    let tensor = |(input, values): (&crate::Input, &&[f64])| {
        let shape: Vec<_> = (input.ty.shape.iter())
            .map(|dim| dim.as_fixed().map_or(values.len(), |size| size as usize))
            .collect();
        Tensor::from_values(input.ty.dtype, &shape, values.iter().copied()).unwrap()
    };
    graph.inputs().iter().zip(values).map(tensor).collect()
}

fn run(source: &str, values: &[&[f64]]) -> Evaluated {
    let graph = parse(source).unwrap();
    evaluate(&graph, &tensors(&graph, values))
        .unwrap()
        .remove(0)
}

fn of_x(formula: &str) -> String {
    format!("input x: f32[n]\noutput y = {formula}")
}

#[track_caller]
fn assert_close(result: &Evaluated, expected: &[f64], context: &str) {
    assert_eq!(result.unresolved, [], "{context}");
    assert_eq!(result.exact.len(), expected.len(), "{context}");
    for (&got, &want) in result.exact.iter().zip(expected) {
        let close = (got - want).abs() <= 2e-3 * DType::F32.ulp(want);
        let same = got == want || (got.is_nan() && want.is_nan());
        assert!(
            same || (close && want.is_finite()),
            "{context}: {got:e} is not {want:e}"
        );
    }
}

#[track_caller]
fn check(formula: &str, x: &[f64], expected: &[f64]) {
    assert_close(&run(&of_x(formula), &[x]), expected, formula);
}

/// Floats of every size and both signs.
fn spread(count: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(1);
    let any = |index: usize| match index % 2 {
        0 => f64::from(f32::from_bits(
            random.u32(..0x7f80_0000) | random.u32(..2) << 31,
        )),
        _ => f64::from(random.f32() * 60.0 - 30.0),
    };
    (0..count).map(any).chain([0.0, HUGE, -HUGE]).collect()
}

#[test]
fn textbook_formulas_agree_with_the_direct_forms_at_every_size() {
    let x = spread(400);
    for (named, formula) in [
        ("gelu(x)", "0.5 * x * (1 + erf(x / sqrt(2)))"),
        (
            "gelu(x, approximate=\"tanh\")",
            "0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3)))",
        ),
        (
            "gelu(x, approximate=\"sigmoid\")",
            "x / (1 + exp(-1.702 * x))",
        ),
        ("sigmoid(x)", "exp(x) / (1 + exp(x))"),
        ("log_sigmoid(x)", "log(1 / (1 + exp(-x)))"),
        ("silu(x)", "x / (1 + exp(-x))"),
        ("softplus(x)", "log(1 + exp(x))"),
        ("mish(x)", "x * tanh(log(1 + exp(x)))"),
        ("elu(x, alpha=2)", "where(x > 0, x, 2 * exp(x) - 2)"),
        (
            "selu(x)",
            "1.0507009873554805 * where(x > 0, x, 1.6732632423543772 * (exp(x) - 1))",
        ),
        ("relu(x)", "(x + abs(x)) / 2"),
        ("leaky_relu(x, 0.25)", "maximum(x, x / 4)"),
        ("hardswish(x)", "x * minimum(relu(x / 6 + 0.5), 1)"),
        ("softplus(x, beta=2)", "log(1 + exp(2 * x)) / 2"),
    ] {
        check(formula, &x, &run(&of_x(named), &[&x]).exact);
    }
}

/// Adding and removing a large number forces each attempt in turn, and `libm` says what it should find.
#[test]
fn every_function_agrees_with_libm_at_raised_precision() {
    let x = spread(24);
    for name in "exp exp2 expm1 log log2 log1p sqrt rsqrt abs sign floor sin cos tanh sinh cosh asinh atanh erf erfc".split(' ') {
        let func = crate::Func::ALL.iter().find(|func| func.name() == name).unwrap();
        let x: Vec<_> = x.iter().copied().filter(|&x| !(1e38..).contains(&func.eval([x; 3]).abs())).collect();
        let expected: Vec<_> = x.iter().map(|&x| func.eval([x; 3])).collect();
        for bulk in ["0", "1e30", "1e200"] {
            check(&format!("({name}(x) + {bulk}) - {bulk}"), &x, &expected);
        }
    }
}

/// The values are mpmath's.
#[test]
fn cancellation_and_overflow_are_resolved() {
    check("(exp(x) - 1 - x) / x ** 2", &[2_f64.powi(-100)], &[0.5]);
    check("(1 - cos(x)) / x ** 2", &[2_f64.powi(-60)], &[0.5]);
    check(
        "sqrt(x + 1) - sqrt(x)",
        &[2_f64.powi(120)],
        &[2_f64.powi(-61)],
    );
    check(
        "log(erfc(x))",
        &[20.0, 100.0],
        &[-403.569_343_334_104_2, -10_005.177_585_122_665],
    );
    check(
        "exp(x) / sum(exp(x))",
        &[HUGE, -HUGE, HUGE],
        &[0.5, 0.0, 0.5],
    );
    check("log(sum(exp(x)))", &[-HUGE, -HUGE], &[-HUGE]);
    check("x - log(sum(exp(x)))", &[HUGE, HUGE], &[-LN_2, -LN_2]);
    check(
        "logcumsumexp(x, axis=0)",
        &[1.0, 1000.0, 1000.0],
        &[1.0, 1000.0, 1000.0 + LN_2],
    );
    check("exp(-exp(x))", &[HUGE], &[0.0]);
    check("exp(x)", &[HUGE, -HUGE], &[INF, 0.0]);
    check(
        "pow(x, x) / pow(x, x - 1)",
        &[1000.0, -1001.0, -0.5],
        &[1000.0, -1001.0, f64::NAN],
    );
}

#[test]
fn past_the_cap_an_element_is_unresolved() {
    let result = run(&of_x("log(1 - sigmoid(x))"), &[&[100.0, 1e9]]);
    assert_eq!(result.unresolved, [1]);
    assert!((result.exact[0] + 100.0).abs() < 1e-8 && result.exact[1].is_nan());
}

#[test]
fn equal_reals_compare_equal() {
    check("floor(x * 0.1)", &[10.0, 30.0], &[1.0, 3.0]);
    check("floor(log2(x))", &[8.0, 7.0], &[3.0, 2.0]);
    check("argmax(softmax(x / 3, axis=0))", &[1.0, 5.0, 5.0], &[1.0]);
    check("var(x * 0.1)", &[7.0; 7], &[0.0]);
    check("max(erfc(x))", &[0.0, -INF], &[2.0]);
}

#[test]
fn masks_follow_the_conventions() {
    for softmax in [
        "softmax(x, axis=0)",
        "exp(x) / sum(exp(x))",
        "exp(x) * (1 / sum(exp(x)))",
        "exp(x - logsumexp(x))",
    ] {
        check(softmax, &[-INF, -INF], &[0.0, 0.0]);
        check(softmax, &[-INF, 3.0], &[0.0, 1.0]);
    }
    check("log_softmax(x, axis=0)", &[-INF, -INF], &[-INF, -INF]);
    check("logsumexp(x)", &[-INF, -INF], &[-INF]);
    check(
        "softmax(where(x > 9, x, -inf), axis=0)",
        &[1.0, 2.0],
        &[0.0, 0.0],
    );
    check(
        "-sum(softmax(x, axis=0) * log_softmax(x, axis=0))",
        &[0.0, 0.0, -INF],
        &[LN_2],
    );
    check("x * log(x)", &[0.0, 1.0], &[0.0, 0.0]);
    check("where(x > 0, log(x), 7)", &[-1.0, 0.0], &[7.0, 7.0]);
}

#[test]
fn other_indeterminate_forms_are_nan() {
    let nan = [f64::NAN];
    check("x * (1 / x)", &[0.0], &nan);
    check("x / sum(x)", &[0.0], &nan);
    check("x - 2 * x", &[-INF], &nan);
    check("max(x)", &[1.0, f64::NAN, 2.0], &nan);
    check("x * sum(x)", &[0.0, f64::NAN], &[f64::NAN; 2]);
    let source = "input t: f32[n]\ninput p: f32[n]\noutput y = t * log(p)";
    assert_close(&run(source, &[&[0.0], &[0.0]]), &nan, source);
}

#[test]
fn only_keep_and_casts_to_integers_round() {
    let x = [2049.0];
    check("cast(cast(x, f16), f32) - 2048", &x, &[1.0]);
    check("cast(keep(cast(x, f16)), f32) - 2048", &x, &[0.0]);
    check("cast(cast(x, f16), i32)", &x, &[2048.0]);
    check("cast(x - 1e-9, i32)", &x, &[2049.0]);
    check("cast(-x / 2, i64)", &x, &[-1024.0]);
    let half = run(&of_x("cast(x, f16)"), &[&x]);
    assert_eq!((half.rounded.value(0), half.exact[0]), (2048.0, 2049.0));
}

#[test]
fn integers_are_exact() {
    let graph = parse("input x: i64[2]\noutput y = sum(x) + 2").unwrap();
    let bytes = [(1_i64 << 62) + 1, 4].map(i64::to_le_bytes).concat();
    let x = Tensor::from_bytes(DType::I64, &[2], bytes).unwrap();
    let y = evaluate(&graph, &[x]).unwrap().remove(0);
    assert_eq!(y.rounded.bytes(), ((1_i64 << 62) + 7).to_le_bytes());
}

#[test]
fn empty_reductions_give_their_identity() {
    check("sum(x)", &[], &[0.0]);
    check("max(x)", &[], &[-INF]);
    check("logsumexp(x)", &[], &[-INF]);
    check("softmax(x, axis=0)", &[], &[]);
}

/// The second form of each cancels, so that single elements are traced back through the layout.
#[test]
fn layouts_and_scans_read_the_right_elements() {
    let x = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    let cases: [(&str, &[f64]); 7] = [
        ("transpose(u, perm=[1, 0])", &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]),
        ("sum(u, axis=0)", &[5.0, 7.0, 9.0]),
        (
            "u - min(u, axis=1, keepdims=true)",
            &[0.0, 1.0, 2.0, 0.0, 1.0, 2.0],
        ),
        ("cumsum(u, axis=0)", &[1.0, 2.0, 3.0, 5.0, 7.0, 9.0]),
        (
            "concat([u, slice(u, axis=1, start=0, step=2)], axis=1)",
            &[1.0, 2.0, 3.0, 1.0, 3.0, 4.0, 5.0, 6.0, 4.0, 6.0],
        ),
        (
            "sum(broadcast_to(reshape(u, [3, 1, 2]), [3, 4, 2]), axis=[0, 1])",
            &[36.0, 48.0],
        ),
        (
            "u * cast(iota([2, 3], 1), f32)",
            &[0.0, 2.0, 6.0, 0.0, 5.0, 12.0],
        ),
    ];
    for (formula, expected) in cases {
        for u in ["x", "where(x > 4, (x + 1e30) - 1e30, x)"] {
            let source = format!("input x: f32[2, 3]\nu = {u}\noutput y = {formula}");
            assert_close(&run(&source, &[&x]), expected, &source);
        }
    }
}

#[test]
fn data_that_does_not_fit_the_graph_is_refused() {
    let graph = parse("input a: f32[n]\ninput b: f32[n]\noutput y = a + b").unwrap();
    let zeros = |dtype, size| Tensor::from_values(dtype, &[size], vec![0.0; size]).unwrap();
    let refusal = |inputs: &[Tensor]| evaluate(&graph, inputs).unwrap_err().message;
    assert_eq!(refusal(&[]), "the graph takes 2 inputs, not 0");
    let a = zeros(DType::F32, 2);
    assert_eq!(
        refusal(&[a.clone(), zeros(DType::F32, 3)]),
        "`b` is declared f32[n], but its data is f32[3]"
    );
    assert_eq!(
        refusal(&[a, zeros(DType::F16, 2)]),
        "`b` is declared f32[n], but its data is f16[2]"
    );
    let vast = parse("output y = sum(iota([1000000, 1000000], 0))").unwrap();
    assert!(evaluate(&vast, &[]).unwrap_err().message.contains("limit"));
}

#[test]
fn condition_numbers_match_the_derivatives() {
    let cases: [(&str, &[f64], f64); 5] = [
        ("exp(x)", &[-20.0], 20.0),
        ("(x + 1e30) - 1e30", &[3.0], 1.0),
        ("x - 1", &[1.25], 5.0),
        ("sum(x)", &[3.0, -2.0, 1.0], 3.0),
        // Each logit has the slope y(1 - y), where y = 1/2.
        ("exp(x) / sum(exp(x))", &[1000.0, 1000.0], 1000.0),
    ];
    for (formula, x, expected) in cases {
        let graph = parse(&of_x(formula)).unwrap();
        let kappa = condition(&graph, &tensors(&graph, &[x]), 0, &[0]).unwrap()[0];
        assert!((kappa / expected - 1.0).abs() < 0.01, "{formula}: {kappa}");
    }
}

#[test]
fn ulp_error_allows_only_what_may_flush() {
    assert_eq!(
        ulp_error(DType::F32, 1.0 + 2_f64.powi(-22), 1.0, false),
        2.0
    );
    assert_eq!(ulp_error(DType::F32, 0.0, 1e-31, false), 0.0);
    assert!(ulp_error(DType::F32, 0.0, 1e-30, true) > 1e6);
    assert_eq!(ulp_error(DType::F16, 0.0, 2_f64.powi(-15), true), 0.0);
    assert_eq!(ulp_error(DType::F16, 0.0, 2_f64.powi(-15), false), 512.0);
    assert_eq!(ulp_error(DType::F16, INF, 1e5, false), 0.0);
    assert_eq!(ulp_error(DType::F32, f64::NAN, 1.0, false), INF);
}
