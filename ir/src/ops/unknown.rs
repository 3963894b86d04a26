//! What to say of a name that is no op.

use super::Definition;
use crate::Error;

/// What PyTorch, NumPy and SciPy call our ops.
const SYNONYMS: &[(&str, &str)] = &[
    ("absolute", "abs"),
    ("amax", "max"),
    ("amin", "min"),
    ("arcsinh", "asinh"),
    ("arctanh", "atanh"),
    ("astype", "cast"),
    ("bmm", "matmul"),
    ("cat", "concat"),
    ("clip", "clamp"),
    ("concatenate", "concat"),
    ("divide", "div"),
    ("expit", "sigmoid"),
    ("fabs", "abs"),
    ("log_expit", "log_sigmoid"),
    ("logsigmoid", "log_sigmoid"),
    ("mm", "matmul"),
    ("multiply", "mul"),
    ("negative", "neg"),
    ("permute", "transpose"),
    ("power", "pow"),
    ("scaled_dot_product_attention", "attention"),
    ("subtract", "sub"),
    ("true_divide", "div"),
    ("vector_norm", "norm"),
    ("view", "reshape"),
];

/// Names that may mean one of our ops, though not in those libraries.
const NEAR: &[(&str, &str)] = &[
    ("dot", "matmul"),
    ("ln", "log"),
    ("select", "where"),
    ("swish", "silu"),
    ("variance", "var"),
];

/// Functions that are short formulas over our ops.
const FORMULAS: &[(&str, &str)] = &[
    ("arange", "iota([n])"),
    ("ceil", "-floor(-x)"),
    ("chunk", "slice(x, axis, start, end)"),
    ("hardsigmoid", "clamp(x + 3, 0, 6) / 6"),
    ("hardtanh", "clamp(x, -1, 1)"),
    ("hypot", "sqrt(x * x + y * y)"),
    ("linear", "x @ transpose(w) + b"),
    ("log10", "log(x) / log(10)"),
    ("logit", "log(x / (1 - x))"),
    (
        "normalize",
        "x / maximum(norm(x, axis=1, keepdims=true), 1e-12)",
    ),
    ("relu6", "clamp(x, 0, 6)"),
    ("softsign", "x / (1 + abs(x))"),
    ("square", "x ** 2"),
    ("tan", "sin(x) / cos(x)"),
];

/// Our name for the function that Python's libraries call `name`.
pub(crate) fn synonym(name: &str) -> &str {
    entry(SYNONYMS, name).unwrap_or(name)
}

pub(super) fn error(name: &str) -> Error {
    let error = Error::new(format!("unknown op `{name}`"));
    match entry(FORMULAS, name) {
        Some(formula) => error.with_help(format!("write it out, as in `{formula}`")),
        None if name == "finfo" => error.with_help("write the number, or `-inf` for a mask"),
        None => error.suggesting(
            entry(NEAR, name).unwrap_or(synonym(name)),
            Definition::all().map(|op| op.name),
        ),
    }
}

fn entry(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    table.iter().find(|row| row.0 == name).map(|row| row.1)
}
