//! Any graph prints as text that reads back to the same nodes.

use crate::{assert_same, parsed};
use actlow_ir::{Axes, Builder, DType, Dim, Fold, Func, Graph, Number, Type, Value, text};
use fastrand::Rng;

#[test]
fn plain_text_prints_as_it_was_written() {
    for body in [
        "u = sqrt(2 / pi) * (x + 0.044715 * x ** 3)\noutput y = 0.5 * x * (1 + tanh(u))",
        "e = exp(x - max(x, axis=-1, keepdims=true))\noutput y = e / sum(e, axis=-1, keepdims=true)",
        "output y = layer_norm(gelu(x + w, approximate=\"tanh\"), w, eps=1e-6)",
        "output y = softmax(where(x > 0, x, -inf), axis=-1)\noutput total = sum(y)",
        "output y = max(x * 2 ** -126, axis=0) / size(n * n) + 1 / 3 - 1.5e30",
        "output y = slice(x, axis=-1, start=1, end=4, step=2) * n",
    ] {
        let source = format!(
            "input x: f32[n, 4] in [-inf, 0.1]\ninput w: f32[4]\ndim n in [1, 4096]\n{body}\n"
        );
        assert_eq!(text::print(&parsed(&source)), source);
    }
}

#[test]
fn shared_values_are_bound_once() {
    let graph = parsed("input t1: f32[n]\noutput y = (exp(t1) - 1) / (exp(t1) + 1)");
    assert_eq!(
        text::print(&graph),
        "input t1: f32[n]\nt2 = exp(t1)\noutput y = (t2 - 1) / (t2 + 1)\n"
    );
}

#[test]
fn awkward_names_do_not_clash() {
    let hiding = parsed(
        "input x: f32[x]\nold = x\ne = exp(x)\ne = e + 1\noutput z = e * size(x)\noutput x = e\noutput y = old",
    );
    assert_same(&parsed(&text::print(&hiding)), &hiding);

    let builder = Builder::new();
    let x = builder.input("layer.0/x", Type::new(DType::F32, ["batch size"]));
    let pi = builder.input("pi", Type::scalar(DType::F32));
    builder.output("1st", x * pi * builder.literal(Number::Pi));
    let expected =
        "input layer_0_x: f32[batch_size]\ninput _pi: f32[]\noutput _1st = layer_0_x * _pi * pi\n";
    assert_eq!(text::print(&builder.finish().unwrap()), expected);
}

#[test]
fn random_graphs_round_trip() {
    for seed in 0..1500 {
        let graph = random_graph(&mut Rng::with_seed(seed));
        let printed = text::print(&graph);
        assert_same(&parsed(&printed), &graph);
        assert_eq!(
            text::format(&printed).unwrap(),
            printed,
            "printed text is canonical"
        );
    }
}

/// Grows a graph by random steps, leaving out those that are ill-typed.
fn random_graph(rng: &mut Rng) -> Graph {
    let mut seeds = Vec::new();
    let mut graph = built_from(&seeds).unwrap();
    for _ in 0..rng.usize(5..30) {
        seeds.push(rng.u64(..));
        match built_from(&seeds) {
            Some(grown) => graph = grown,
            None => drop(seeds.pop()),
        }
    }
    graph
}

fn built_from(seeds: &[u64]) -> Option<Graph> {
    let builder = Builder::new();
    let shape = [Dim::named("n"), Dim::fixed(6)];
    let mut values = vec![
        builder.input("x", Type::new(DType::F32, shape.clone())),
        builder.input("w", Type::new(DType::F32, [6])),
        builder.input("h", Type::new(DType::F16, shape.clone())),
        builder.input("i", Type::new(DType::I32, shape)),
    ];
    for &seed in seeds {
        let value = random_step(&mut Rng::with_seed(seed), &values);
        if seed % 7 == 0 {
            builder.name(["x", "u", "t1"][seed as usize % 3], value);
        }
        values.push(value);
    }
    for (index, &value) in values.iter().rev().step_by(2).enumerate() {
        builder.output(&format!("y{index}"), value);
    }
    builder.finish().ok()
}

fn random_step<'b>(rng: &mut Rng, values: &[Value<'b>]) -> Value<'b> {
    let operands: [_; 3] = std::array::from_fn(|_| values[rng.usize(..values.len())]);
    let [x, other, _] = operands;
    let (builder, shape) = (x.builder(), x.ty().shape);
    let axis = rng.usize(..shape.len().max(1));
    let fold = rng.choice([Fold::Sum, Fold::Max, Fold::Min]).unwrap();
    let dtype = rng.choice(DType::DECLARABLE).unwrap();
    let number = rng
        .choice([
            0.0,
            1.0,
            2.0,
            -3.0,
            0.1,
            -1e-7,
            3e38,
            2f64.powi(-100),
            f64::NEG_INFINITY,
        ])
        .unwrap();
    let func = *rng.choice(Func::ALL).unwrap();
    match rng.u32(..24) {
        0 => builder.literal(Number::from_f64(number).unwrap()) / 3.0,
        1 => builder.literal(Number::Pi),
        2 => builder.constant(Number::from_f64(number).unwrap(), DType::F32),
        3 => builder.size(
            &Dim::product(&shape),
            if rng.bool() { DType::F32 } else { DType::F16 },
        ),
        4 => builder.iota(&shape, axis, x.concrete().dtype()),
        5 => x.cast(dtype),
        6 => x.reduce(fold, Axes::one(axis)),
        7 => x.reduce(fold, Axes::all(x.rank())).reshape(&[]),
        8 => x.reduce(fold, Axes::one(axis)).squeeze(Axes::one(axis)),
        9 => x.scan(fold, axis, rng.bool()),
        10 => x.recurrence(other, axis),
        11 => x.with_rank(x.rank() + 1),
        12 => x.call("transpose", []),
        13 => x.broadcast_to(&other.ty().shape),
        14 => builder.concat(&[x, other], axis),
        15 => {
            let keywords = [
                ("axis", axis as i64),
                ("start", rng.i64(-1..3)),
                ("step", rng.i64(1..3)),
            ];
            x.call("slice", keywords.map(|(name, whole)| (name, whole.into())))
        }
        16 => x.call(
            rng.choice(["selu", "mish", "gelu", "var", "norm", "argmax", "rms_norm"])
                .unwrap(),
            [],
        ),
        17 => builder.call(
            rng.choice(["logaddexp", "layer_norm", "elu"]).unwrap(),
            [x.into(), other.into()],
            [],
        ),
        18 => x.pow(f64::from(rng.i32(-2..6))),
        19 => x.gt(number).select(number, 1.0),
        20 => number * x - other,
        _ => builder.map(func, &operands[..func.arity()]),
    }
}
