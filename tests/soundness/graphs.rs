//! Random graph texts: arithmetic, functions, reductions and layout ops under random promises.

use fastrand::Rng;

/// Formulas in which `A`, `B` and `C` are earlier values, `K` is a constant and `P` a positive one.
const ELEMENTWISE: &[&str] = &[
    "A + B",
    "A - B",
    "A * B",
    "A / B",
    "A + K",
    "K - A",
    "A * K",
    "A / K",
    "K / A",
    "-A",
    "A * A",
    "A * B + C",
    "A * K + B * K",
    "(A + B) * C",
    "(A - B) ** 2",
    "A / B / C",
    "A * B / C",
    "A ** 3",
    "1 - A * A",
    "A / (abs(A) + P)",
    "A / sqrt(A * A + P)",
    "A - floor(A)",
    "A * rsqrt(abs(A) + P)",
    "abs(A)",
    "sign(A)",
    "floor(A)",
    "keep(A)",
    "maximum(A, B)",
    "minimum(A, K)",
    "maximum(A, K)",
    "clamp(A, -P, P)",
    "A - maximum(A, B)",
    "exp(A)",
    "exp(-abs(A))",
    "exp2(A)",
    "expm1(A)",
    "log(A)",
    "log(abs(A) + P)",
    "log2(1 + A * A)",
    "log1p(abs(A))",
    "sqrt(A)",
    "sqrt(abs(A))",
    "rsqrt(A)",
    "pow(abs(A) + P, B)",
    "sin(A)",
    "cos(A)",
    "tanh(A)",
    "sinh(A)",
    "asinh(A)",
    "erf(A)",
    "erfc(A)",
    "sigmoid(A)",
    "silu(A)",
    "softplus(A)",
    "gelu(A, approximate=\"tanh\")",
    "elu(A)",
    "hardswish(A)",
    "logaddexp(A, B)",
    "1 / (1 + exp(A))",
    "where(A < K, B, C)",
    "where(A > K, A, B)",
    "where(abs(A) < P, 1, A)",
    "where(A == 0, K, A)",
    "where(A < P, 0, sqrt(maximum(A, P)))",
    "where((A <= B) & (A > K), A, K)",
    "where(A > 0, A, -inf)",
    "cast(cast(A, f32) * K, T)",
    "cast(cast(A, f16), T)",
    "cast(cast(A, i32) * 3, T)",
];

/// The same, where `@` is the arguments that keep one axis, and `#` is that axis.
const ROWS: &[&str] = &[
    "sum(A, @)",
    "mean(A, @)",
    "max(A, @)",
    "min(A, @)",
    "var(A, @)",
    "norm(A, @)",
    "logsumexp(A, @)",
    "A - max(A, @)",
    "A - min(A, @)",
    "A * K - max(A, @) * K",
    "A - mean(A, @)",
    "A / sum(A, @)",
    "A / max(abs(A), @)",
    "A / maximum(max(abs(A), @), P)",
    "A * rsqrt(mean(A * A, @) + P)",
    "A / (sqrt(sum(A * A, @)) + P)",
    "abs(A) / (sum(abs(A), @) + P)",
    "sum(exp(A - max(A, @)), @)",
    "sum(softmax(A, axis=#) * B, @)",
    "softmax(A, axis=#)",
    "log_softmax(A, axis=#)",
    "A - max(A)",
    "cumsum(A, axis=#)",
    "logcumsumexp(A, axis=#)",
    "layer_norm(A)",
    "rms_norm(A)",
    "sum(A / N, @)",
    "cast(iota([R, N], #), T)",
    "sum(reshape(A, [R * N]))",
    "max(transpose(A, perm=[1, 0]), axis=0)",
];

/// Formulas for square tensors, on which a mix-up of axes still has a valid shape.
const SQUARE: &[&str] = &[
    "transpose(A, perm=[1, 0])",
    "A - max(A, axis=1)",
    "A - max(transpose(A, perm=[1, 0]), @)",
    "A / (sum(abs(A), axis=1) + P)",
    "transpose(A, perm=[1, 0]) - max(A, @)",
    "slice(concat([A, B], axis=1), 1, 1, 4)",
    "slice(A, 1, 0, 1) - slice(A, 1, 2, 3)",
    "A - reshape(max(A, axis=0), [3, 1])",
    "reshape(reshape(A, [9]) * K, [3, 3]) - A",
];

const CONSTANTS: &[&str] = &[
    "1", "2", "0.5", "0.1", "3", "1e-3", "1e-6", "7.5", "100", "1e4", "1e-20", "1e20", "0.125",
];

const BOUNDS: &[f64] = &[
    1.0, 1.0, 2.0, 0.5, 8.0, 8.0, 11.0, 43.0, 88.0, 250.0, 1e-3, 1e4, 6e4, 1e9, 1e19, 1e30, 3e38,
    1e-19, 1e-37,
];

fn pick<T: Copy>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())]
}

fn promise(rng: &mut Rng) -> String {
    let [a, b] = [(); 2].map(|()| pick(rng, BOUNDS));
    let (least, most) = (a.min(b), a.max(b));
    match rng.u8(..16) {
        0 => String::new(),
        1 => format!(" in [-inf, {a:e}]"),
        2..5 => format!(" in [{least:e}, {most:e}]"),
        5 => format!(" in [{:e}, {:e}]", -most, -least),
        6..8 => format!(" in [0, {a:e}]"),
        8..11 => format!(" in [{:e}, {b:e}]", -a),
        _ => format!(" in [{:e}, {least:e}]", -least),
    }
}

/// The text of a graph. Every value in it has the shape of the inputs.
pub fn random(rng: &mut Rng) -> String {
    let dtype = pick(rng, &["f32", "f32", "f32", "f32", "f16", "bf16"]);
    let is_square = rng.u8(..4) == 0;
    let (rows, columns) = if is_square {
        ("3", "3")
    } else {
        ("r", pick(rng, &["n", "n", "2", "5"]))
    };
    let mut names = vec!["x".to_owned(), "z".to_owned()];
    names.truncate(rng.usize(1..=2));
    let declare = |name| format!("input {name}: {dtype}[{rows}, {columns}]{}", promise(rng));
    let mut lines: Vec<_> = names.iter().map(declare).collect();
    if columns == "n" {
        lines.push(format!(
            "dim n in [{}, {}]",
            rng.u8(1..=2),
            pick(rng, &[4, 64, 4096, 1_u32 << 31])
        ));
    }
    for step in 0..rng.usize(1..=4) {
        let template = match rng.u8(..8) {
            0 if is_square => pick(rng, SQUARE),
            1 | 2 => pick(rng, &ROWS[..ROWS.len() - usize::from(!is_square)]),
            _ => pick(rng, ELEMENTWISE),
        };
        let axis = if rng.u8(..4) == 0 { "0" } else { "1" };
        let latest = names[names.len() - 1].clone();
        let [b, c] = [(); 2].map(|()| names[rng.usize(..names.len())].clone());
        let [p, k] = [(); 2].map(|()| pick(rng, CONSTANTS));
        let k = format!("({}{k})", if rng.u8(..4) == 0 { "-" } else { "" });
        let kept = format!("axis={axis}, keepdims=true");
        let parts = [
            ("A", &*latest),
            ("B", &b),
            ("C", &c),
            ("K", &k),
            ("P", p),
            ("T", dtype),
            ("R", rows),
            ("N", columns),
            ("@", &kept),
            ("#", axis),
        ];
        let formula = parts.iter().fold(template.to_owned(), |text, (from, to)| {
            text.replace(from, to)
        });
        lines.push(format!(
            "v{step} = broadcast_to({formula}, [{rows}, {columns}])"
        ));
        names.push(format!("v{step}"));
    }
    lines.push(format!("output y = {}\n", names[names.len() - 1]));
    lines.join("\n")
}
