//! Expressions read as they do in Python.

use crate::{assert_same, parsed};
use actlow_ir::{DType, Func, Op, Promise, Span};

const INPUTS: &str = "input x: f32[n]\ninput y: f32[n]\ninput h: f16[n]\ninput i: i64[n]\n";

fn with_output(expression: &str) -> actlow_ir::Graph {
    parsed(&format!("{INPUTS}output out = {expression}"))
}

#[test]
fn spellings_of_one_expression_give_one_graph() {
    for (spelling, plain) in [
        ("-x ** 2", "-(x * x)"),
        ("x ** y ** x", "pow(x, pow(y, x))"),
        ("2 ** -x * y", "pow(2, -x) * y"),
        ("x ** -2", "1 / (x * x)"),
        ("x ** (1 + 2)", "x * x * x"),
        ("pow(x, 3.0)", "x * x * x"),
        ("x - y - x", "(x - y) - x"),
        ("x / y * x + y", "((x / y) * x) + y"),
        ("+x - -y", "x - (-y)"),
        ("x > y", "y < x"),
        ("0 < x <= y", "(0 < x) & (x <= y)"),
        (
            "~(x < 0) | (y < 0) & (y < x)",
            "(~(x < 0)) | ((y < 0) & (y < x))",
        ),
        ("x * 1E-5 + .5 + 1. + 1_000", "x * 0.00001 + 0.5 + 1 + 1000"),
        ("x * (1 / 4)", "x * 0.25"),
        ("sum(x, dim=-1, keepdim=True,)", "sum(x, 0, true)"),
        (
            "gelu(x, approximate='tanh')",
            "0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3)))",
        ),
        ("reshape(x, (1, -1))", "reshape(x, [1, n])"),
        ("concat(x, y, axis=0)", "concat([x, y])"),
        ("(x +  # first\n\ty)", "x + y"),
        ("x + \\\n y", "x + y"),
    ] {
        assert_same(&with_output(spelling), &with_output(plain));
    }
}

#[test]
fn values_without_a_type_take_their_neighbours() {
    for (expression, dtype) in [
        ("h + where(x > 0, 0, -inf)", DType::F16),
        ("h * (1 - (x > 0))", DType::F16),
        ("h / sqrt(n)", DType::F16),
        ("h * iota([n])", DType::F16),
        ("h + broadcast_to(2, [3, n])", DType::F16),
        ("logaddexp(where(x > 0, 0, 1), h)", DType::F16),
        ("concat([broadcast_to(0, [1]), h])", DType::F16),
        ("i + iota([n])", DType::I64),
        ("i + 1", DType::I64),
        ("i * 0.5", DType::F32),
        ("exp(iota([n]))", DType::F32),
        ("where(n > 2, 1, 0)", DType::F32),
        ("sqrt(2)", DType::F32),
    ] {
        let graph = with_output(expression);
        assert_eq!(
            graph[graph.outputs()[0].node].ty.dtype,
            dtype,
            "{expression}"
        );
        for (_, node) in graph.live().filter(|(_, node)| node.ty.dtype == DType::F64) {
            let constant = node
                .args
                .iter()
                .all(|&arg| graph[arg].ty.dtype == DType::F64);
            assert!(
                constant && matches!(node.op, Op::Const(_) | Op::Map(_)),
                "{expression}"
            );
        }
    }
}

#[test]
fn files_from_any_editor_are_read() {
    let plain = parsed("input x: f32[n]\noutput y = exp(x)\n");
    for source in [
        "\u{feff}input x: f32[n]\r\n\r\noutput y = exp(x)\r\n",
        "input x: f32[n]\routput y = exp(x)",
        "input x: f32[n]\ra = \\\rexp(x)\routput y = a\n",
        "input x: f32[n] \t\r\noutput y = \\ \r\n\texp(x)  ",
        "input\u{a0}x: f32[n]\n\u{c}\noutput y = exp(x)  # 指数",
        "\t input\tx :f32 [ n ] # é\n  output y=exp( x )#",
        "input σ: f32[n]\noutput ŷ = exp(σ)",
        "input input: f32[n]\ndim = exp(input)\noutput output = dim",
        "input x: f32[n]\nx = exp(x)\noutput x = x",
    ] {
        assert_same(&parsed(source), &plain);
    }
}

#[test]
fn names_hold_sizes_and_shapes_too() {
    let named = "d = 4 * 3\ninput x: f32[n, d]\nshape = [-1, d / 2]\nn = reshape(x, shape)\noutput y = reshape(n, [n, d]) + 1";
    assert_same(
        &parsed(named),
        &parsed("input x: f32[n, 12]\noutput y = x + 1"),
    );
}

#[test]
fn bounds_are_constant_expressions() {
    let graph = parsed(
        "dim n in [2, 2 ** 12]\ninput x: f32[n] in [-inf, -pi]\ninput y: f32[] in [sqrt(4), 1e400]\noutput z = x",
    );
    let promises: Vec<_> = graph
        .inputs()
        .iter()
        .filter_map(|input| input.promise)
        .collect();
    let expected = [(f64::NEG_INFINITY, -std::f64::consts::PI), (2.0, f64::MAX)];
    assert_eq!(promises, expected.map(|(lo, hi)| Promise { lo, hi }));
    assert_eq!(graph.dims()["n"], 2..=4096);
}

#[test]
fn each_node_knows_the_text_that_made_it() {
    let source = "input x: f32[n]\noutput y = (x + 1) * 2 - silu(x ** 0.5)";
    let graph = parsed(source);
    let place = |func| {
        let (_, node) = graph
            .live()
            .find(|(_, node)| node.op == Op::Map(func))
            .unwrap();
        let Span { start, end } = node.origin.span.unwrap();
        (&source[start..end], node.origin.within)
    };
    assert_eq!(place(Func::Add), ("x + 1", None));
    assert_eq!(place(Func::Mul), ("(x + 1) * 2", None));
    assert_eq!(place(Func::Pow), ("x ** 0.5", None));
    assert_eq!(place(Func::Exp), ("silu(x ** 0.5)", Some("silu")));
    assert_eq!(place(Func::Sub), ("(x + 1) * 2 - silu(x ** 0.5)", None));
    assert!(graph.nodes().all(|(_, node)| node.origin.span.is_some()));
    assert_eq!(
        graph
            .calls()
            .iter()
            .map(|call| call.name)
            .collect::<Vec<_>>(),
        ["sigmoid", "silu"]
    );
}
