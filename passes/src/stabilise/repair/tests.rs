//! Each repair on its own, against the reference evaluator.

use super::{AFTER_SEARCH, BEFORE_RAISING, BEFORE_SEARCH, Context, Repair};
use crate::Ranges;
use crate::stabilise::raise::raise;
use crate::stabilise::search::Goal;
use crate::stabilise::testing::{Case, assert_agree, assert_in_manual, graph};
use crate::stabilise::{Caution, Log};
use actlow_ir::{Builder, DType, Graph, Target};
use std::cell::RefCell;

const ANY: &str = "-3.4028234e38, 3.4028234e38";

/// A repair, the range of `x`, and a formula that it must change, as [`graph`] reads them.
const APPLIES: &[Case] = &[
    (
        "leave-one-out",
        "-50, 50",
        "z - softmax(x, axis=1) * sum(z, ROW)",
    ),
    (
        "leave-one-out",
        "-50, 50",
        "(x - sum(x * softmax(z, axis=1), ROW)) * softmax(z, axis=1)",
    ),
    (
        "leave-one-out",
        ANY,
        "(x - sum(x * softmax(z, axis=1), ROW)) * softmax(z, axis=1)",
    ),
    (
        "leave-one-out",
        "-50, 50",
        "z - mean(z, ROW) - layer_norm(x) * mean(z * layer_norm(x), ROW)",
    ),
    (
        "direction",
        "-1e30, 1e30",
        "where(norm(x, ROW) == 0, 0, x / norm(x, ROW))",
    ),
    (
        "direction",
        "-1e30, 1e30",
        "where(sqrt(x * x + 4 * (z * z)) > 0, z / sqrt(x * x + 4 * (z * z)), 0)",
    ),
    ("bound-quotient", "-9, 9", "fence(x / (abs(x) + 1))"),
    ("centre-twice", "-9, 9", "x - mean(x, ROW)"),
    ("series", "-200, 200", "x - tanh(x)"),
    ("series", "-9, 9", "(exp(x) - 1 - x) / (x * x)"),
    ("series", "0, 0.01", "log(1 + x) - x"),
    ("guard-arm", "-200, 200", "where(x > 20, x, log1p(exp(x)))"),
    ("guard-arm", "-9, 9", "where(x > 0, log(x), 0)"),
    ("guard-arm", "-9, 9", "where(x == 0, 1, 1 / x)"),
    (
        "guard-arm",
        "-200, 200",
        "where(z > 1, exp(x - max(where(z > 1, x, -200), ROW)), 0)",
    ),
    ("vanishing-factor", "0, 1", "x * log(x)"),
    ("vanishing-factor", "0, 1", "x * log(x / (x + z))"),
    ("vanishing-factor", "-1e38, 0", "exp(x) * x"),
    ("split-mask", "-inf, 200", "softmax(x + z, axis=1)"),
    (
        "split-mask",
        "-inf, 9",
        "where(x < z, exp(2 * x), maximum(x, t))",
    ),
    ("split-mask", "0, 9", "exp(log(x) / t)"),
    ("saturate", ANY, "x * (1 + tanh(x + x ** 3 / 20)) / 2"),
    ("saturate", ANY, "(x * x + x + 1) * exp(-abs(x))"),
    ("saturate", "-1e30, 1e30", "x / sqrt(1 + x * x)"),
    ("saturate", "-1e30, 1e30", "x * tanh(exp(x))"),
    (
        "saturate",
        "-1e30, 1e30",
        "x / sqrt(1 + x * x) + (x > 1e25)",
    ),
    ("weigh-first", "-1e30, 1e30", "sum(x * z * x, ROW)"),
    (
        "weigh-first",
        "-1e30, 1e30",
        "sum(where(z > 1, x * x, 0), ROW)",
    ),
    (
        "rescale",
        "-1e37, 1e37",
        "x * rsqrt(mean(x * x, ROW) + 1e-6)",
    ),
    ("rescale", "-1e37, 1e37", "log(sum(x * x, ROW) + 1)"),
    ("rescale", "-1e37, 1e37", "sqrt(cumsum(x * x, axis=1))"),
    ("rescale", "-9, 9", "x * z / (expm1(x * z) * expm1(z * z))"),
    ("split-mean", ANY, "scatter_reduce(x, 1, k, long, \"mean\")"),
    ("damp-last", "-1e30, 1e30", "x * (exp(-30 * z) / (1 + z))"),
    ("pin-range", "-9, 9", "x / (abs(x) + 0.01)"),
    ("pin-range", ANY, "x / (abs(x) + 1e-9)"),
    ("shrink", ANY, "exp(x - max(x, ROW))"),
    ("shrink", "-3.4028235e38, 1", "exp(x - max(x, ROW))"),
    ("shrink", ANY, "mean(x, ROW)"),
    ("shrink", "0, 3e38", "log(x * z + 1)"),
    ("shrink", "-89.4, 89.4", "(exp(x) + exp(-x)) / 2"),
    ("shrink", ANY, "sum(z / (sum(z, ROW) + 1) * x, ROW)"),
    ("clamp-rounding", ANY, "x + z"),
    ("clamp-rounding", ANY, "x * tanh(z)"),
];

/// Formulas just short of needing a repair, or that it would get wrong.
const DECLINES: &[Case] = &[
    ("leave-one-out", "-50, 50", "z - exp(x) * sum(z, ROW)"),
    (
        "direction",
        "-1e30, 1e30",
        "where(norm(z, ROW) == 0, 0, x / norm(z, ROW))",
    ),
    ("bound-quotient", "-1e30, 1e30", "fence(x / t)"),
    ("centre-twice", "-9, 9", "x - sum(x, ROW) / 3"),
    ("series", "0.2, 9", "x - tanh(x)"),
    ("series", "-9, 9", "abs(x) - tanh(x)"),
    ("guard-arm", "-80, 80", "where(x > 20, x, log1p(exp(x)))"),
    ("vanishing-factor", "0, 1", "z * log(x)"),
    ("split-mask", "0, 9", "log(x) / t"),
    ("split-mask", "0, 9", "exp(-log(x) / t)"),
    ("saturate", "-1e30, 1e30", "x / sqrt(1e34 + x * x)"),
    ("weigh-first", "-1e30, 1e30", "sum(x * (z - 1) * x, ROW)"),
    (
        "rescale",
        "-1e18, 1e18",
        "x * rsqrt(mean(x * x, ROW) + 1e-6)",
    ),
    (
        "split-mean",
        "-1e30, 1e30",
        "scatter_reduce(x, 1, k, long, \"mean\")",
    ),
    ("damp-last", "-6e7, 6e7", "x * exp(-30 * z)"),
    ("pin-range", "-9, 9", "x / (z + 0.01)"),
    ("shrink", ANY, "x * (z + 1)"),
    ("clamp-rounding", "-3.4028234e38, 0", "x - floor(x)"),
];

fn all() -> impl Iterator<Item = Repair> {
    // The first after the search also runs before it.
    [BEFORE_RAISING, BEFORE_SEARCH, &AFTER_SEARCH[1..]]
        .concat()
        .into_iter()
}

/// The graph after `repair` alone, if that applies `law`.
fn repaired(graph: &Graph, repair: Repair, law: &str) -> Option<Graph> {
    let (graph, log) = (&raise(graph).unwrap(), RefCell::new(Log::default()));
    let after = repair(Context {
        graph,
        ranges: &Ranges::of(graph),
        builder: &Builder::new(),
        goal: Goal {
            target: &Target::wgsl(),
            precision: DType::F32,
            caution: Caution::Thorough,
            own: &Default::default(),
        },
        log: &log,
    });
    let applied = log
        .borrow()
        .rewrites
        .iter()
        .any(|rewrite| rewrite.rule == law);
    Some(after.unwrap()).filter(|_| applied)
}

#[test]
fn repairs_keep_every_defined_value_to_the_rounding_of_f32() {
    let mut tested = vec![false; all().count()];
    for (law, range, formula) in APPLIES {
        let before = graph(range, formula);
        let mut results = all().enumerate();
        let (index, after) = results
            .find_map(|(index, repair)| Some((index, repaired(&before, repair, law)?)))
            .unwrap_or_else(|| panic!("{law} leaves {formula} alone"));
        assert_agree(
            &before,
            &after,
            DType::F32.epsilon(),
            &format!("{law} on {formula}"),
        );
        assert_in_manual(law);
        tested[index] = true;
    }
    assert!(!tested.contains(&false), "a repair has no case: {tested:?}");
}

#[test]
fn repairs_leave_alone_what_they_should() {
    let is_changed = |(law, range, formula): &&Case| {
        let before = graph(range, formula);
        all().any(|repair| repaired(&before, repair, law).is_some())
    };
    let changed: Vec<_> = DECLINES.iter().filter(is_changed).collect();
    assert!(changed.is_empty(), "{changed:#?}");
    for (law, ..) in APPLIES {
        assert!(DECLINES.iter().any(|(other, ..)| other == law), "{law}");
    }
}
