//! Each rule on its own, against the reference evaluator.

use super::ALL;
use crate::stabilise::region::apply_alone;
use crate::stabilise::testing::{Case, assert_agree, assert_in_manual, graph};

/// A rule, the range of `x`, and a formula that the rule must rewrite, as [`graph`] reads them.
const APPLIES: &[Case] = &[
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
    ("add-to-extreme", "-9, 9", "x - maximum(x, z)"),
    ("add-to-extreme", "-9, 9", "x - minimum(0, x)"),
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
    ("add-to-extreme", "-9, 9", "z + t - 2 * maximum(0, z - x)"),
    (
        "collect-terms",
        "1e-9, 1e9",
        "(x + 1) ** (1 / t) * exp(-0.5 * log(x))",
    ),
    ("cancel-exponentials", "-50, 50", "cosh(x) - sinh(x)"),
    ("shift-quotient", "-200, 200", "tanh(x + 1) - tanh(x - 1)"),
    ("shift-maximum", "-200, 200", "maximum(t * exp(x), 1e-9)"),
    ("shift-maximum", "0, 200", "maximum(3 * exp(z), exp(x) + 1)"),
    ("form-expm1", "-9, 9", "t * exp(x) + z - t"),
    ("form-expm1", "-9, 9", "1 + x - z * z - exp(x)"),
    (
        "mask-exponent",
        "-9, 9",
        "where(z > 1, exp(x - max(x, ROW)), 0)",
    ),
    ("mask-by-weight", "-200, 200", "z * exp(x - max(x, ROW))"),
    (
        "log-of-choice",
        "-200, 200",
        "log(where(z > 1, sigmoid(x), t))",
    ),
    (
        "add-to-choice",
        "-9, 9",
        "2 * where(x > 0, x, expm1(x)) + 2",
    ),
    ("log1p-near-one", "0, 50", "log1p(-exp(-x))"),
    ("log-of-small", "-82, 9", "log(log1p(3 * exp(x)))"),
    ("log-of-small", "-200, 3", "log(expm1(exp(x)))"),
    (
        "log-of-mixture",
        "-200, 200",
        "log((z * exp(x) + 8 - z) / (1 + exp(x)))",
    ),
    ("erf-of-tails", "-9, 9", "2 * erf(x + t) - 2 * erf(x)"),
    ("shift-sum", "-200, 200", "sum(t / (1 + exp(x)), ROW)"),
    (
        "centre-moments",
        "-9, 9",
        "sum(z * x * x, ROW) - sum(z * x, ROW) ** 2 / sum(z, ROW)",
    ),
    (
        "complete-square",
        "-9, 9",
        "t * sum(x * x, ROW) - 4 * t * sum(x * z, ROW) + 4 * t * sum(z * z, ROW)",
    ),
];

/// Formulas just outside a rule's guard.
const DECLINES: &[Case] = &[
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
    ("collect-terms", "0, 9", "x ** t"),
    ("common-denominator", "-9, 9", "1 / (1 + exp(x)) + 1 / z"),
    ("add-to-extreme", "-9, 9", "x + maximum(x, z)"),
    ("cancel-exponentials", "-9, 9", "exp(x) + 2"),
    ("reflect-exponentials", "-9, 9", "1 / (1 + exp(x) + exp(z))"),
    ("shift-quotient", "-9, 0", "z / (1 + exp(x) + exp(-z))"),
    ("shift-maximum", "-200, 200", "maximum(exp(x), z - 1)"),
    ("form-expm1", "-9, 9", "exp(x) + z - 1.5"),
    (
        "mask-by-weight",
        "-200, 200",
        "x * exp(100 * z - max(z, ROW))",
    ),
    ("log-of-choice", "-9, 9", "log(where(z > 1, z, t))"),
    ("add-to-choice", "-9, 9", "where(x > 0, x, expm1(x)) + 1.5"),
    ("log-of-exponential", "-9, 9", "log(z + t)"),
    ("form-log1p", "0, 9", "log(x + z)"),
    ("log1p-near-one", "-0.5, 9", "log(1 + x)"),
    ("log-of-small", "-200, 9", "log(log(2 + exp(x)))"),
    ("log-of-mixture", "-200, 200", "log(z * exp(x) + z * t)"),
    ("merge-logs", "0, 9", "log(x + 1) - 2 * log(x)"),
    ("root-of-exponential", "-9, 0", "sqrt(1 + exp(x))"),
    ("erf-of-tails", "-9, 9", "erf(x) - 2 * erf(z)"),
    ("half-angle", "-9, 9", "1.5 - cos(x)"),
    ("shift-sum", "-9, 9", "sum(x * exp(t), ROW)"),
    ("shift-running-sum", "-9, 9", "cumsum(x * exp(t), axis=1)"),
    (
        "centre-moments",
        "-9, 9",
        "sum(z * x * x, ROW) * sum(z, ROW) - sum(z * x, ROW) ** 2",
    ),
    (
        "complete-square",
        "-9, 9",
        "sum(x * x, ROW) - 3 * sum(x * z, ROW) + sum(z * z, ROW)",
    ),
];

fn rule(name: &str) -> &'static super::Rule {
    ALL.iter()
        .copied()
        .flatten()
        .find(|rule| rule.law.name == name)
        .unwrap()
}

#[test]
fn every_rule_has_cases_on_both_sides_of_its_guard_and_is_in_the_manual() {
    for rule in ALL.iter().copied().flatten() {
        for cases in [APPLIES, DECLINES] {
            assert!(
                cases.iter().any(|(name, ..)| *name == rule.law.name),
                "{}",
                rule.law.name
            );
        }
        assert_in_manual(rule.law.name);
    }
}

#[test]
fn rules_keep_every_defined_value() {
    let mut ignored = Vec::new();
    for case @ (name, range, formula) in APPLIES {
        let before = graph(range, formula);
        match apply_alone(&before, rule(name)) {
            Some(after) => assert_agree(&before, &after, 1e-8, &format!("{name} on {formula}")),
            None => ignored.push(case),
        }
    }
    assert!(ignored.is_empty(), "{ignored:#?}");
}

#[test]
fn rules_heed_their_guards() {
    let is_rewritten =
        |(name, range, formula): &&Case| apply_alone(&graph(range, formula), rule(name)).is_some();
    let rewritten: Vec<_> = DECLINES.iter().filter(is_rewritten).collect();
    assert!(rewritten.is_empty(), "{rewritten:#?}");
}
