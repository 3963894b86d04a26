//! Each rule on its own, against the reference evaluator.

use super::ALL;
use crate::stabilise::region::apply_alone;
use actlow_ir::{DType, Graph, Interval, Tensor, reference, text};

/// A rule, the range of `x`, and a formula that the rule must rewrite. `z` is a second input in
/// [0, 8], `t` is in [0.5, 4] and constant along a row, and `ROW` reduces over a row of 4.
const APPLIES: &[(&str, &str, &str)] = &[
    (
        "collect-terms",
        "-50, 50",
        "exp(x) * 3 * exp(z - x) + x - z - x",
    ),
    (
        "collect-terms",
        "0, 50",
        "exp(2 * log(x)) / 4 + pow(3 * exp(x), 0.3) * 2 ** z",
    ),
    (
        "common-denominator",
        "-9, 9",
        "1 / (x + 1) - 2 / x + 1 / (x - 1)",
    ),
    (
        "common-denominator",
        "0, 9",
        "(sqrt(x) + z) * (sqrt(x) - z)",
    ),
    ("gap-to-extreme", "-9, 9", "x - maximum(x, z)"),
    ("gap-to-extreme", "-9, 9", "x - minimum(0, x)"),
    ("mask-exponent", "-9, 9", "where(z > 1, 3 * exp(x), 0)"),
    ("mask-exponent", "-9, 9", "where(z > 1, 0, exp(x))"),
    ("cancel-exponentials", "-50, 50", "exp(x) - 2 + exp(-x)"),
    ("cancel-exponentials", "-50, 50", "exp(x) - exp(z)"),
    (
        "reflect-exponentials",
        "-200, 200",
        "0.5 * x * (1 + tanh(x + x ** 3 / 20))",
    ),
    (
        "reflect-exponentials",
        "-200, 200",
        "(exp(3 * x) - z) / (2 + z * exp(-x / 2)) ** 2",
    ),
    (
        "reflect-exponentials",
        "-200, 200",
        "x * tanh(log1p(exp(x)))",
    ),
    (
        "reflect-exponentials",
        "-200, 200",
        "(sinh(x) / cosh(x) - expm1(x)) * exp(z)",
    ),
    ("reflect-exponentials", "0, 200", "exp(x) / (1 + exp(x))"),
    ("reflect-exponentials", "-200, 0", "1 - 1 / (1 + exp(x))"),
    (
        "shift-quotient",
        "-200, 200",
        "exp(x) / (1 + exp(x) + 2 * exp(z))",
    ),
    ("shift-quotient", "-200, 200", "exp(z) / (t - t * exp(x))"),
    (
        "log-of-exponential",
        "-200, 200",
        "log(2 * exp(x) + t * exp(z))",
    ),
    (
        "log-of-exponential",
        "-200, 200",
        "log(1 - 1 / (1 + exp(-x)))",
    ),
    ("log-of-exponential", "0, 200", "log(exp(x) - 1)"),
    ("log-of-exponential", "-200, 200", "log(cosh(x))"),
    ("log-of-product", "-9, 9", "log(3 * x * x / t)"),
    ("log-of-product", "0, 9", "log(x * z)"),
    ("form-log1p", "-1, 9", "log(x + 1)"),
    ("form-log1p", "-1, 1", "log((1 - x) / (1 + x))"),
    ("log1p-near-one", "-50, 0", "log(1 - exp(x))"),
    ("merge-logs", "0, 1e9", "z * log(x + 1) - z * log(x) + t"),
    ("root-of-exponential", "-200, 200", "sqrt(1 + exp(x))"),
    ("conjugate", "0, 1e9", "sqrt(x + z) - sqrt(x)"),
    ("conjugate", "-1e9, 1e9", "x + sqrt(x * x + z)"),
    ("conjugate", "-9, 9", "x * sqrt(z) - t"),
    ("complement-erf", "-9, 9", "x / 2 + x * erf(x) / 2"),
    ("complement-erf", "-9, 9", "1 - erf(x)"),
    ("complement-erf", "-9, 9", "2 - erfc(x)"),
    ("half-angle", "-9, 9", "z - z * cos(x)"),
    ("half-angle", "-9, 9", "1 + cos(3 * x)"),
    ("hoist-from-extreme", "-9, 9", "max(x / t + 3 * t, ROW)"),
    ("hoist-from-extreme", "-9, 9", "max(-2 * x + 2 * z, ROW)"),
    ("hoist-from-extreme", "-9, 9", "max(2 * x * (t - 1), ROW)"),
    ("hoist-from-extreme", "-9, 9", "max(t * exp(x), ROW)"),
    ("shift-sum", "-200, 200", "sum(z * exp(2 * x - t), ROW)"),
    ("shift-sum", "-200, 200", "sum(exp(x) + exp(z), ROW)"),
    ("hoist-from-sum", "-9, 9", "sum(x / t * 3, ROW)"),
    ("hoist-from-sum", "-9, 9", "sum(x - x + t, ROW)"),
    (
        "shift-running-sum",
        "-200, 200",
        "cumsum(z * exp(t - x / 3), axis=1)",
    ),
    (
        "centre-moments",
        "-9, 9",
        "sum(x * x, ROW) / 4 + t - (sum(x, ROW) / 4) ** 2",
    ),
    (
        "centre-moments",
        "-9, 9",
        "sum(x * z, ROW) - sum(x, ROW) * sum(z, ROW) / 4",
    ),
];

/// Formulas just outside a rule's guard.
const DECLINES: &[(&str, &str, &str)] = &[
    ("log-of-product", "-9, 9", "log(x * (x - z))"),
    ("hoist-from-extreme", "-9, 9", "max(x * z, ROW)"),
    ("hoist-from-extreme", "-9, 9", "max(x + 1e9 * z - 1e9, ROW)"),
    ("hoist-from-sum", "-9, 9", "sum(x * z, ROW)"),
    (
        "centre-moments",
        "-9, 9",
        "sum(x * x, ROW) / 4 - (sum(x, ROW) / 3) ** 2",
    ),
    ("conjugate", "0, 9", "sqrt(x) + z"),
    ("complement-erf", "-9, 9", "1.5 - erf(x)"),
    ("mask-exponent", "-9, 9", "where(z > 1, exp(x), 1)"),
];

const ROWS: usize = 48;

fn graph(range: &str, formula: &str) -> Graph {
    let formula = formula.replace("ROW", "axis=1, keepdims=true");
    let inputs = format!(
        "input x: f32[{ROWS}, 4] in [{range}]\ninput z: f32[{ROWS}, 4] in [0, 8]\ninput t: f32[{ROWS}, 1] in [0.5, 4]"
    );
    text::parse(&format!("{inputs}\noutput y = {formula}")).unwrap()
}

/// The ends of the range, the points where signs change, and ordinary values of every size.
fn draw(range: Interval, rng: &mut fastrand::Rng) -> f64 {
    let value = match rng.u8(..8) {
        0 => range.lo,
        1 => range.hi,
        2 => [0.0, 1.0, -1.0][rng.usize(..3)],
        3 | 4 => (rng.f64() - 0.5) * 10_f64.powi(rng.i32(-6..2)),
        _ => range.lo + (range.hi - range.lo) * rng.f64(),
    };
    value.clamp(range.lo, range.hi)
}

fn rule(name: &str) -> &'static super::Rule {
    ALL.iter()
        .copied()
        .flatten()
        .find(|rule| rule.law.name == name)
        .unwrap()
}

#[test]
fn every_rule_has_a_case() {
    for rule in ALL.iter().copied().flatten() {
        assert!(
            APPLIES.iter().any(|(name, ..)| *name == rule.law.name),
            "{}",
            rule.law.name
        );
    }
}

#[test]
fn rules_keep_every_defined_value() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (name, range, formula) in APPLIES {
        let before = graph(range, formula);
        let after = apply_alone(&before, rule(name))
            .unwrap_or_else(|| panic!("{name} leaves {formula} alone"));
        let tensor = |input: &actlow_ir::Input| {
            let shape = [ROWS, input.ty.shape[1].as_fixed().unwrap() as usize];
            Tensor::from_values(
                DType::F32,
                &shape,
                (0..shape[0] * shape[1]).map(|_| draw(input.admitted(), &mut rng)),
            )
            .unwrap()
        };
        let inputs: Vec<_> = before.inputs().iter().map(tensor).collect();
        let [want, got] = [&before, &after]
            .map(|graph| reference::evaluate(graph, &inputs).unwrap().remove(0).exact);
        let defined: Vec<_> = want
            .iter()
            .zip(&got)
            .filter(|(want, _)| want.is_finite())
            .collect();
        assert!(
            4 * defined.len() > want.len(),
            "{formula} is mostly undefined"
        );
        for (want, got) in defined {
            assert!(
                (want - got).abs() <= 1e-8 * want.abs() + 1e-30,
                "{name} on {formula}: {got} for {want}\n{}",
                text::print(&after)
            );
        }
    }
}

#[test]
fn rules_heed_their_guards() {
    for (name, range, formula) in DECLINES {
        let after = apply_alone(&graph(range, formula), rule(name));
        assert!(
            after.is_none(),
            "{name} rewrites {formula} to\n{}",
            text::print(&after.unwrap())
        );
    }
}

#[test]
fn the_manual_lists_every_rule() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/rules.md")).unwrap();
    for rule in ALL.iter().copied().flatten() {
        assert!(
            manual.contains(&format!("| `{}` |", rule.law.name)),
            "{}",
            rule.law.name
        );
    }
}
