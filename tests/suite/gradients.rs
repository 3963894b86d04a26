//! The slope of every elementwise op, in each type and of each order, as spellings.

/// Functions of `x`, the range in which two derivatives fit an `f32`, and one in which they fit an `f16`.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, &str, &str)] = &[
    ("gelu(x)", "", ""), (r#"gelu(x, "tanh")"#, "", ""), (r#"gelu(x, "sigmoid")"#, "", ""),
    ("sigmoid(x)", "", ""), ("log_sigmoid(x)", "", ""), ("silu(x)", "", ""), ("mish(x)", "", ""),
    ("softplus(x)", "", ""), ("softplus(x, 2, 20)", "", ""), ("relu(x)", "", ""),
    ("leaky_relu(x)", "", ""), ("elu(x)", "", ""), ("selu(x)", "", ""), ("hardswish(x)", "", ""),
    ("logaddexp(x, 1)", "", ""), ("tanh(x)", "", ""), ("erf(x)", "", ""), ("erfc(x)", "", ""),
    ("asinh(x)", "", ""), ("sin(x)", "", ""), ("cos(x)", "", ""), ("abs(x)", "", ""),
    ("exp(x)", "-3e38, 78", "-6e4, 1"),
    ("exp2(x)", "-3e38, 110", "-6e4, 1"),
    ("expm1(x)", "-3e38, 78", "-6e4, 1"),
    // Past 17, half of the least seed flushes where the result does not: a limit in docs/rules.md.
    ("sinh(x)", "-17, 17", "-2, 2"),
    ("cosh(x)", "-78, 78", "-2, 2"),
    ("atanh(x)", "-0.99, 0.99", "-0.9, 0.9"),
    ("log(x)", "1e-18, 3e38", "0.25, 6e4"),
    ("log2(x)", "1e-18, 3e38", "0.25, 6e4"),
    ("log1p(x)", "-0.99, 3e38", "-0.75, 6e4"),
    ("sqrt(x)", "1e-24, 3e38", "0.01, 6e4"),
    ("rsqrt(x)", "1e-14, 3e38", "0.25, 6e4"),
    ("reciprocal(x)", "1e-12, 3e38", "0.5, 6e4"),
    ("x ** 0.3", "1e-20, 3e38", "0.1, 6e4"),
];

/// Each gradient, and the types that it is tried in.
const GRADIENTS: [(&str, &[&str]); 3] = [
    ("grad(y, x)", &["f32"]),
    ("grad(y, x, seed=g)", &["f32", "f16"]),
    ("grad(grad(y, x), x)", &["f32", "bf16"]),
];

/// A title and a graph for each.
pub fn slopes() -> Vec<(String, String)> {
    let mut all = Vec::new();
    for &(function, wide, half) in FUNCTIONS {
        for (gradient, dtypes) in GRADIENTS {
            for &dtype in dtypes {
                let promise = match if dtype == "f16" { half } else { wide } {
                    "" => String::new(),
                    range => format!(" in [{range}]"),
                };
                let source = format!(
                    "input x: {dtype}[n]{promise}\ninput g: {dtype}[n] in [-1e4, 1e4]\n\
                     y = {function}\noutput slope = {gradient}"
                );
                all.push((format!("{function}, {gradient}, {dtype}"), source));
            }
        }
    }
    all
}
