//! Gradients agree with differences taken at high precision, and keep their conventions.

use crate::{assert_same, parsed};
use actlow_ir::{Builder, DType, Graph, Tensor, Type, reference, text};

const INF: f64 = f64::INFINITY;

fn floats(shape: &[usize], values: &[f64]) -> Tensor {
    Tensor::from_values(DType::F32, shape, values.iter().copied()).unwrap()
}

fn evaluated(graph: &Graph, inputs: &[Tensor]) -> Vec<Vec<f64>> {
    let results = reference::evaluate(graph, inputs).unwrap();
    results.into_iter().map(|result| result.exact).collect()
}

/// The graph's own nodes, without the record of its calls, and so with the literal chain rule.
fn as_written(graph: &Graph) -> Graph {
    let builder = Builder::new();
    builder.declare_inputs_of(graph);
    let mut values = Vec::new();
    for (_, node) in graph.nodes() {
        let args: Vec<_> = node.args.iter().map(|arg| values[arg.index()]).collect();
        values.push(builder.copy(node, &args));
    }
    for output in graph.outputs() {
        builder.output(&output.name, values[output.node.index()]);
    }
    builder.finish().unwrap()
}

fn is_close(got: f64, expected: f64) -> bool {
    got == expected || (got - expected).abs() <= 1e-8 * expected.abs() + 1e-20
}

/// Compares the first and second derivatives of `sum(sin(y))` along `v`, where `binding` defines `y`.
fn differs(binding: &str) -> Option<String> {
    let declarations = "input x: f32[r, 4]\ninput v: f32[r, 4]\ninput w: f32[4]\n\
                        input ids: i64[r, 4]\ninput at: i64[r]\ndim r in [2, 8]";
    let integers = |shape, values: &[u8]| {
        Tensor::from_values(DType::I64, shape, values.iter().map(|&it| it.into())).unwrap()
    };
    let inputs = [
        floats(&[2, 4], &[0.7, -1.3, 2.1, 0.2, -0.6, 1.7, -2.4, 1.1]),
        floats(&[2, 4], &[0.3, 1.9, -0.7, 1.2, -1.6, 0.5, 2.3, -1.1]),
        floats(&[4], &[1.5, -0.4, 0.9, 2.9]),
        integers(&[2, 4], &[2, 0, 2, 3, 1, 1, 1, 0]),
        integers(&[2], &[1, 3]),
    ];
    let differences = parsed(&format!(
        "{declarations}\n{binding}\nhere = sum(sin(y))\n\
         x = x + 1e-12 * v\n{binding}\nup = sum(sin(y))\n\
         x = x - 2e-12 * v\n{binding}\ndown = sum(sin(y))\n\
         output first = (up - down) / 2e-12\n\
         output second = (up + down - 2 * here) / 1e-24"
    ));
    let gradients = parsed(&format!(
        "{declarations}\n{binding}\n\
         output first = sum(grad(sin(y), x) * v)\n\
         output seeded = sum(grad(y, x, seed=cos(y)) * v)\n\
         output second = sum(grad(grad(sin(y), x), x, seed=v) * v)"
    ));
    let expected = evaluated(&differences, &inputs).concat();
    let expected = [expected[0], expected[0], expected[1]];
    let literal = as_written(&gradients);
    let readings = [("meant", &gradients), ("written", &literal)];
    readings.into_iter().find_map(|(reading, graph)| {
        let got = evaluated(graph, &inputs).concat();
        let agrees = got.iter().zip(expected).all(|(&a, b)| is_close(a, b));
        (!agrees).then(|| format!("{binding}, as {reading}: {got:?} is not {expected:?}"))
    })
}

#[test]
fn both_readings_of_every_op_agree_with_differences() {
    let lines = include_str!("slopes.txt").lines();
    let formulas = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let pairs = ["y, i = sort(x * w)\ny = y * w", "y, i = topk(x, 2)"];
    let bindings = (formulas.map(|it| format!("y = {it}"))).chain(pairs.map(String::from));
    let wrong: Vec<_> = bindings.filter_map(|it| differs(&it)).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// A function of the vector `x`, an `x`, and the gradient there.
#[rustfmt::skip]
const CONVENTIONS: &[(&str, &[f64], &[f64])] = &[
    ("std(x)", &[0.1, 0.1, 0.1], &[0.0, 0.0, 0.0]),
    ("std(x, correction=0)", &[7.0], &[0.0]),
    ("norm(x)", &[0.0, 0.0], &[0.0, 0.0]),
    ("norm(x, 1)", &[0.0, -2.0], &[0.0, -1.0]),
    ("norm(x, 3) + norm(x, 1.5)", &[0.0, 0.0], &[0.0, 0.0]),
    ("norm(x, inf)", &[2.0, -2.0, 1.0], &[0.5, -0.5, 0.0]),
    ("sqrt(mean(x ** 2))", &[0.0, 0.0], &[0.0, 0.0]),
    ("sqrt(x * x + 4 * x * x)", &[0.0], &[0.0]),
    ("sqrt(x)", &[0.0], &[INF]),
    ("grad(norm(x) ** 2, x)", &[0.0, 0.0], &[2.0, 2.0]),
    ("abs(x)", &[0.0], &[0.0]),
    ("maximum(x, 1) + 3 * minimum(x, 2)", &[1.0, 2.0], &[3.5, 2.5]),
    ("clamp(x, 0, 1)", &[0.0, 1.0], &[0.5, 0.5]),
    ("relu(x)", &[0.0], &[0.0]),
    ("leaky_relu(x, 0.25) + elu(x, 2)", &[0.0], &[2.25]),
    ("hardswish(x)", &[-3.0, 3.0], &[-0.25, 1.25]),
    ("max(x)", &[3.0, 1.0, 3.0], &[0.5, 0.0, 0.5]),
    ("cummax(x, 0)", &[3.0, 1.0, 3.0, 4.0], &[2.5, 0.0, 0.5, 1.0]),
    ("maximum(x, 0) + log1p(exp(-abs(x)))", &[0.0], &[0.5]),
    ("grad(maximum(x, 0) + log1p(exp(-abs(x))), x)", &[0.0], &[0.25]),
    ("where(x > 0, sqrt(x), 0)", &[-1.0, 0.0, 4.0], &[0.0, 0.0, 0.25]),
    ("where(x > 1, log(x), 0) + where(x > 2, log(x), 0)", &[0.0, 4.0], &[0.0, 0.5]),
    ("sqrt(relu(x))", &[-1.0, 0.0], &[0.0, 0.0]),
    ("slice(sqrt(x), 0, n - 1)", &[0.0, 4.0], &[0.0, 0.25]),
    ("max(sqrt(x))", &[0.0, 4.0], &[0.0, 0.25]),
    ("gather(sqrt(x), 0, iota([2]) * 0 + 1)", &[0.0, 4.0], &[0.0, 0.5]),
    ("where(x > 0, x / sum(x), 0)", &[0.0, 0.0], &[0.0, 0.0]),
    ("softmax(x, 0) * iota([n])", &[-INF, 0.0, 0.0], &[0.0, -0.25, 0.25]),
    ("softmax(x, 0) * iota([n])", &[-INF, -INF], &[0.0, 0.0]),
    ("logsumexp(x)", &[-INF, 5.0], &[0.0, 1.0]),
    ("logsumexp(x)", &[-INF, -INF], &[0.0, 0.0]),
    ("0 ** x + x ** (0 * x)", &[0.0, 2.0], &[0.0, 0.0]),
    ("scatter(x, 0, iota([n]) * 0, 3 * x)", &[1.0, 2.0], &[0.0, 4.0]),
    (r#"scatter_reduce(x, 0, iota([n]) * 0, x, "prod", false)"#, &[0.0, 2.0, 3.0], &[6.0, 1.0, 1.0]),
    (r#"grad(scatter_reduce(detach(x), 0, iota([n]) * 0, x, "prod", false), x)"#, &[0.0, 2.0, 3.0], &[5.0, 3.0, 2.0]),
    (r#"grad(scatter_reduce(detach(x), 0, iota([n]) * 0, x, "prod", false), x)"#, &[0.0, 0.0, 3.0], &[3.0, 3.0, 0.0]),
    (r#"scatter_reduce(x, 0, iota([n]) * 0, x, "amax", false)"#, &[2.0, 2.0], &[0.5, 1.5]),
    ("keep(x) + floor(x) + cast(x, i32) * 0.5", &[1.5], &[1.0]),
    ("x * detach(x)", &[3.0], &[3.0]),
    ("grad(x * x * detach(x), x)", &[3.0], &[6.0]),
    ("grad(3 * x, x)", &[3.0], &[0.0]),
];

fn gradient_at(statements: &str, x: &[f64]) -> Vec<f64> {
    let source = format!("input x: f32[n] in [-inf, inf]\n{statements}");
    evaluated(&parsed(&source), &[floats(&[x.len()], x)]).remove(0)
}

#[test]
fn where_there_is_no_slope_the_documented_one_is_taken() {
    let wrong = CONVENTIONS.iter().filter_map(|&(y, x, expected)| {
        let got = gradient_at(&format!("output g = grad({y}, x)"), x);
        let agrees = got.iter().zip(expected).all(|(&a, &b)| is_close(a, b));
        (!agrees).then(|| format!("{y} at {x:?}: {got:?}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_hard_sample_has_the_slope_of_the_soft_one() {
    let [soft, hard] = [false, true].map(|hard| {
        let sample = format!("gumbel_softmax(x, 7, hard={hard})");
        gradient_at(
            &format!("output g = grad({sample}, x, seed=x)"),
            &[1.0, 2.0],
        )
    });
    assert!(soft[0] < 0.0 && is_close(hard[0], soft[0]), "{hard:?}");
}

#[test]
fn a_result_depends_on_a_name_only_through_that_name() {
    for (statements, expected) in [
        ("u = 2 * x\ny = u + 2 * x", 1.0),
        ("u = 2 * x\nalias = u\ny = alias * u", 12.0),
        ("first = 2 * x\nu = first\ny = first", 1.0),
        ("u = cast(x, f32)\ny = u * x", 3.0),
        ("u = reshape(x, [1, n])\ny = 5 * reshape(u, [n])", 5.0),
        ("u = max(x, 0, true)\ny = logsumexp(x)", 0.0),
        ("u = exp(x)\ny = u\nu = exp(x)", 0.0),
        ("u = 0.5\ny = u * x", 3.0),
        ("u, i = sort(x)\ny = u * u", 6.0),
    ] {
        let got = gradient_at(&format!("{statements}\noutput g = grad(y, u)"), &[3.0]);
        assert_eq!(got, [expected], "{statements}");
    }
}

#[test]
fn a_gradient_prints_as_its_call() {
    let source = "input x: f16[n]\ninput s: f16[n]\nu = 2 * x\ny = tanh(u) + 2 * x\n\
                  g = grad(y, u, s)\noutput h = grad(g * detach(x), x)\n";
    let graph = parsed(source);
    let printed = text::print(&graph);
    assert!(printed.contains("g = grad(y, u, s)"), "{printed}");
    assert_same(&graph, &parsed(&printed));
    assert_eq!(text::format(source).unwrap(), source);
}

#[test]
fn mistakes_are_explained() {
    for (call, cause) in [
        ("grad(x, 2 * x)", "needs an input or a named value as `x`"),
        ("grad(x, i)", "needs floats as `x`, not i32"),
        ("grad(x > 0, x)", "needs floats as `y`, not bool"),
        ("grad(sum(x), x, seed=x)", "f32[n] does not broadcast"),
    ] {
        let source = format!("input x: f32[n]\ninput i: i32[n]\noutput g = {call}");
        let error = text::parse(&source).unwrap_err();
        assert!(error.message.contains(cause), "{call}: {error}");
    }
}

#[test]
fn a_gradient_that_outgrows_a_limit_is_refused() {
    let sixteen_axes = format!("{}8", "1, ".repeat(15));
    for (shape, limit) in [(sixteen_axes.as_str(), "16"), ("281474976710656", "2^48")] {
        let source =
            format!("input x: f32[{shape}]\noutput g = grad(slice(x, axis=-1, step=3), x)");
        let error = text::parse(&source).unwrap_err();
        assert!(
            error.message.contains(&format!("limit of {limit}")),
            "{error}"
        );
    }
}

#[test]
fn a_long_chain_has_a_gradient_of_like_length() {
    const LAYERS: usize = 400;
    let builder = Builder::new();
    let x = builder.input("x", Type::new(DType::F32, [1]));
    let y = (0..LAYERS).fold(x, |h, _| h + 0.001 * h.relu().tanh());
    builder.output("g", y.grad(x));
    let graph = builder.finish().unwrap();
    assert!(graph.meaning().unwrap().nodes().len() < 60 * LAYERS);

    let step = |(h, slope): (f64, f64), _| {
        let bend = 1.0 + 0.001 / h.cosh().powi(2);
        (h + 0.001 * h.tanh(), slope * bend)
    };
    let got = evaluated(&graph, &[floats(&[1], &[0.5])]).concat();
    assert!(is_close(got[0], (0..LAYERS).fold((0.5, 1.0), step).1));
}
