//! Which ops an expansion is made of.

use super::*;

#[test]
fn whole_quotients_stay_whole_before_a_step() {
    let x: Vec<_> = (0..500).map(|whole| f64::from(whole * 41)).collect();
    let graph = graph("floor(x / 41)", DType::F32, 0.0, 1e6);
    assert_within(&errors(&graph, &Target::ptx(80), &x), &x, |_| 0.5, "floor");
}

#[test]
fn a_promise_leaves_out_clamps_and_slow_paths() {
    let on = |target: Target, formula, lo, hi| {
        ops(&lowered(&graph(formula, DType::F32, lo, hi), &target).unwrap())
    };
    assert_eq!(
        on(Target::metal(), "exp(-x / 50)", -9.0, 9.0),
        ["mul", "exp2"]
    );
    assert_eq!(on(Target::metal(), "log(x)", 3.0, MAX), ["log"]);
    assert_eq!(on(Target::wgsl(), "sqrt(x)", 1.0, MAX), ["sqrt"]);
    assert_eq!(on(Target::ptx(80), "x / 3 + 1", 1.0, 9.0), ["fma"]);
    assert_eq!(
        on(Target::ptx(80), "x / sum(x)", 1.0, 9.0),
        ["sum", "reshape", "reciprocal", "mul"]
    );
    assert!(!on(Target::ptx(80), "log1p(x)", 0.0, 1.0).contains(&"log2"));
}

#[test]
fn a_sixteen_bit_result_costs_less_unless_its_error_is_magnified() {
    let cost = |formula, dtype| {
        ops(&lowered(&graph(formula, dtype, -50.0, 50.0), &Target::ptx(80)).unwrap()).len()
    };
    assert!(3 * cost("erfc(x)", DType::F16) < 2 * cost("erfc(x)", DType::F32));
    assert!(cost("erfc(x) - 1", DType::F16) > cost("erfc(x) + 1", DType::F16) + 4);
}

#[test]
fn as_written_keeps_types_and_built_ins() {
    let written = |formula, target: Target| {
        as_written(&graph(formula, DType::F16, -9.0, 9.0), &target).unwrap()
    };
    let program = written("tanh(sqrt(2 / pi) * keep(x))", Target::metal());
    assert_eq!(ops(&program), ["fence", "mul", "tanh"]);
    assert!(
        program
            .graph()
            .live()
            .all(|(_, node)| node.ty.dtype == DType::F16)
    );
    let constants: Vec<_> = program
        .graph()
        .live()
        .filter_map(|(_, node)| node.constant())
        .collect();
    assert_eq!(constants, [0.797_851_562_5]);
    assert_eq!(
        ops(&written("exp(x)", Target::ptx(80))),
        ["cast", "maximum", "mul", "exp2", "cast"]
    );
    let invalid = Runner::new(&written("x + sqrt(-1)", Target::ptx(80)), None).run(&[&[1.0]]);
    assert_eq!(invalid.1, Some((Fault::Invalid, 0)));
}

#[test]
fn lowering_rounds_only_at_keep_and_before_an_integer() {
    let target = Target::ptx(80);
    assert_eq!(at("cast(cast(x, f16), f32)", &target, 2049.0).0, 2049.0);
    assert_eq!(
        at("cast(keep(cast(x, f16)), f32)", &target, 2049.0).0,
        2048.0
    );
    assert_eq!(at("cast(cast(x, f16), i32)", &target, 2049.0).0, 2048.0);
}

#[test]
fn every_node_of_an_expansion_points_at_its_source() {
    let graph = graph("erf(x)", DType::F16, -9.0, 9.0);
    let origin = graph[graph.outputs()[0].node].origin;
    let program = lowered(&graph, &Target::wgsl()).unwrap();
    let mut functions = program
        .graph()
        .live()
        .filter(|(_, node)| matches!(node.op, Op::Map(_)));
    assert!(origin.span.is_some() && functions.all(|(_, node)| node.origin == origin));
}
