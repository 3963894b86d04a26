//! A malformed file is refused with the place, the cause and, where there is one, the cure.

use actlow_ir::{Builder, DType, Span, Type, text};
use std::fmt::Write;

/// Each follows the declarations of `x: f32[n, 4]`, `h: f16[4]` and `i: i32[4]`.
const MISTAKES: &[&str] = &[
    "",
    "output y = x +",
    "output y = exp(x\noutput z = x",
    "output y = exp(x))",
    "output y = exp(x]",
    "output y = x ^ 2",
    "output y = x − 1",
    "output y = (x ^ 2) + 1",
    "output y = x.var(-1)",
    "output y = x.max(-1)[0]",
    "output y = x[..., None]",
    "output y = x.shape[2]",
    "output y = x.data",
    "output y = x.double()",
    "output y = np.var(x, 0, None)",
    "output y = np.sort(x, axis=None)",
    "output y = np.sum(x, axis=())",
    "output y = np.linalg.norm(x, 2)",
    "output y = torch.linalg.norm(x, ord=1, dim=(0, 1))",
    "output y = np.dot(x, h)",
    "output y = np.nan",
    "output y = torch.select(x, 0, 1)",
    "output y = torch.finfo(x.dtype).min",
    "output y = torch.grad(x, x)",
    "output y = F.relu(x, inplace=True)",
    "output y = F.relu6(x)",
    "output y = F.layer_norm(x, (5,))",
    "output y = F.gumbel_softmax(x, 0.5)",
    "output y = F.cross_entropy(x, i, None, None, 3)",
    "output y = jax.nn.gelu(x)",
    "output y = x * self.scale",
    "output y = float(\"nan\")",
    "import numpy as np",
    "def gelu(x):",
    "return 0.5 * x",
    "x += 1",
    "output y = x[0]",
    "output y = 2x",
    "output y = 0.5f * x",
    "output y = 1e99999 * x",
    "output y = x > 0 and x < 1",
    "output y = x > 0 & x < 1",
    "output y = gelu(x, approximate=\"tanh)",
    "output y = gelu(x, approximate=tanh)",
    "output y = gelu(x, approximate=\"fast\")",
    "output y = gelu(x, aproximate=\"tanh\")",
    "output y = sofmax(x, -1)",
    "output y = LayerNorm(x)",
    "output y = clip(x, 0, 1)",
    "output y = frobnicate(x)",
    "output y = topk(x, 2)",
    "a, b, c = sort(x)",
    "a, b = topk(reshape(iota([3]), [1, 3]), 4)",
    "output y = x @ iota([5], 0, f32)",
    "output y = gather(x, 0, x)",
    "output y = gather(iota([2, 2]), 0, iota([2, 3]))",
    "output y = index_add(iota([3]), 0, iota([2]), iota([3]))",
    "output y = scatter_add(iota([3], 0, f16), 0, iota([2]), iota([2], 0, f32))",
    "output y = scatter_reduce(x, 0, iota([2]), x)",
    "output y = index_put(iota([3]), [0, 0], 1)",
    "output y = embedding(iota([2]), iota([3, 3], 0, f32), padding_idx=3)",
    "output y = embedding_bag(iota([2]), iota([3, 3], 0, f32))",
    "output y = attention(x, x, iota([3], 0, f32))",
    "output y = interpolate(iota([1, 1, n]), scale_factor=1.5)",
    "output y = interpolate(iota([1, 1, 2], 0, f32), 4, mode='bilinear')",
    "output y = interpolate(iota([1, 1, 0], 0, f32), 4, mode='linear')",
    "output y = grid_sample(x, x)",
    "output y = cast(x, f64)",
    "input z: f32[2 * k]",
    "a, b = exp(x)",
    "scale = 2\noutput y = x * scael",
    "output y = softmax(x)",
    "output y = softmax(x, axis=2)",
    "output y = sum(x, axis=0, dim=1)",
    "output y = sum(x, axis=[1, -1])",
    "output y = sum(x, axis=0.5)",
    "output y = sum(axis=0, x)",
    "output y = max(x, x)",
    "output y = exp(x, x)",
    "output y = clamp(x)",
    "output y = cross_entropy(x, i)",
    "output y = x + h",
    "output y = exp(i)",
    "output y = where(x, 0, 1)",
    "output y = x + transpose(x)",
    "output y = reshape(x, [3, -1])",
    "output y = reshape(x, [-1, -1])",
    "output y = reshape(x, [-2, -2, n])",
    "output y = transpose(x, perm=[0, 0])",
    "output y = broadcast_to(h, [5])",
    "output y = concat([x, transpose(x)])",
    "output y = slice(x, 0, 0, 8)",
    "output y = slice(x, 0, step=2)",
    "output y = slice(x, 1, step=-1)",
    "output y = iota([2 ** 40, 2 ** 40])",
    "output y = \"x\"",
    "output x",
    "output y = x\noutput y = h",
    "ouput y = x",
    "pi = 3",
    "z: f32[n]",
    "input x: f32[n]",
    "input z: f32",
    "input z: float32[n]",
    "input z: f64[n]",
    "input z: f32[1.5]",
    "input z: f32[-1]",
    "input z: f32[n] in [1, 0]",
    "input z: f32[n] in [0, x]",
    "input z: f32[n] in [0]",
    "dim n in [1, 2 ** 32]",
    "input z: f32[rows]\ndim row in [1, 8]",
    "dim n in [1, 8]\ndim n in [1, 9]",
];

#[test]
fn mistakes_are_placed_and_explained() {
    let mut report = String::new();
    for mistake in MISTAKES {
        let source = format!("input x: f32[n, 4]\ninput h: f16[4]\ninput i: i32[4]\n{mistake}\n");
        let error = text::parse(&source).expect_err(mistake);
        let marked = match error.origin.span {
            Some(Span { start, end }) => format!(
                "{}«{}»{}",
                &source[..start],
                &source[start..end],
                &source[end..]
            ),
            None => source,
        };
        marked
            .lines()
            .skip(3)
            .for_each(|line| writeln!(report, "{line}").unwrap());
        writeln!(report, "  {error}").unwrap();
        error
            .help
            .iter()
            .for_each(|help| writeln!(report, "  help: {help}").unwrap());
    }
    insta::assert_snapshot!(report);
}

#[test]
fn no_arrangement_of_tokens_panics() {
    let tokens: Vec<_> = "x|x|n|(|(|)|)|[|]|,|,|-1|0|2|1e999|9223372036854775807|inf|**|*|-|/|<|&|=|axis=|step=|None|true|f16|\n|é|\"".split('|').collect();
    let signatures: Vec<_> = text::signatures().collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..40_000 {
        let (op, _) = rng.choice(&signatures).unwrap().split_once('(').unwrap();
        let rest: Vec<_> = (0..rng.usize(..7))
            .map(|_| tokens[rng.usize(..tokens.len())])
            .collect();
        let source = format!("input x: f32[n, 2]\noutput y = {op}(x, {})", rest.join(" "));
        match text::parse(&source) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(
                error
                    .origin
                    .span
                    .is_some_and(|span| source.get(span.start..span.end).is_some()),
                "{source}"
            ),
        }
    }
    assert!(accepted > 1000);
}

#[test]
fn a_builder_keeps_its_first_mistake_and_carries_on() {
    let (builder, other) = (Builder::new(), Builder::new());
    let foreign = other.input("x", Type::new(DType::F32, [2, 3]));
    builder.at(7);
    let mut y = builder.call("argmax", [foreign.into()], []);
    for signature in text::signatures() {
        y = y.call(signature.split('(').next().unwrap(), []).softmax(9) + f64::NAN;
    }
    builder.output("y", y);
    let error = builder.finish().unwrap_err();
    assert_eq!(
        (&*error.message, error.origin.id),
        ("the value belongs to another builder", Some(7))
    );
}
