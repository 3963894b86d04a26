//! What the checker says about a program.

use super::Witness;
use super::number::{Short, number};
use actlow_ir::{DType, Interval, NodeId, Origin};
use serde::Serialize;
use std::fmt;

/// How far a program is known to be free of faults. A worse verdict compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// No admitted input faults, under any behaviour that the target permits.
    Proved,
    /// There is neither a proof nor an input that faults.
    Unproved,
    /// A concrete input faults.
    Refuted,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Proved => "proved",
            Self::Unproved => "unproved",
            Self::Refuted => "refuted",
        })
    }
}

/// The ways in which an op can fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// A value on the way to a result leaves its type.
    Overflow,
    /// The op has no finite value there, as in `1 / 0`, `0 / 0` or `sqrt(-1)`.
    Invalid,
    /// The op has a value there, but the target does not promise it.
    OutsideDomain,
    /// The op reads an infinity, which the target does not define.
    NonFinite,
    /// The real result does not fit the output's type, so no rewrite can help.
    ResultTooLarge,
    /// The op is one of a module's that actlow does not read, so nothing is known of it.
    UnknownOp,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Overflow => "overflow",
            Self::Invalid => "invalid",
            Self::OutsideDomain => "outside-domain",
            Self::NonFinite => "non-finite",
            Self::ResultTooLarge => "result-too-large",
            Self::UnknownOp => "unknown-op",
        })
    }
}

/// The judgement of one program on one target.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The verdict.
    pub verdict: Verdict,
    /// Each independent fault, those with the plainest witnesses first, then those with none.
    pub findings: Vec<Finding>,
    /// How many more ops are not proved, beyond the twenty findings that a report lists at most.
    pub unlisted: usize,
    /// Places where accuracy is lost. They do not affect the verdict.
    pub warnings: Vec<Warning>,
    /// Promises under which, taken together, the program is proved. Empty if it is proved as it
    /// stands, or if none were found.
    pub safe_ranges: Vec<SafeRange>,
    /// Whether every op is proved except those whose finding is [`Kind::ResultTooLarge`].
    pub rest_proved: bool,
    /// For each node of the program, bounds on its value at the inputs where no op up to it can fault.
    #[serde(skip)]
    pub ranges: Vec<Option<Interval>>,
}

/// An op that faults, or that could not be proved not to.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The node of the program.
    pub node: NodeId,
    /// What the user wrote to make it.
    pub origin: Origin,
    /// The op's name.
    pub op: &'static str,
    /// How it faults.
    pub kind: Kind,
    /// The headline, such as `tanh overflows on metal`.
    pub message: String,
    /// What the target does to make it so, such as `computed as (e^2u - 1) / (e^2u + 1)`.
    pub computed_as: Option<String>,
    /// Inputs at which it faults. Without them the op is only unproved.
    pub witness: Option<Witness>,
    /// For an unproved op, the range that would settle it, as a sentence.
    pub settled_by: Option<String>,
    /// What to do about it.
    pub remedy: String,
}

impl Finding {
    /// A finding for a reader of modules, on an op that it left out of the graph.
    #[doc(hidden)]
    pub fn unknown_op(node: NodeId, origin: Origin, message: &str) -> Self {
        Self {
            node,
            origin,
            op: "unknown",
            kind: Kind::UnknownOp,
            message: message.into(),
            computed_as: None,
            witness: None,
            settled_by: Some("its results are taken to be any finite values".into()),
            remedy: "lower it to ops that actlow reads, or check it by other means".into(),
        }
    }
}

/// An op, such as a subtraction that cancels, at which an output loses most of its digits.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// The node of the program.
    pub node: NodeId,
    /// What the user wrote to make it.
    pub origin: Origin,
    /// The op's name.
    pub op: &'static str,
    /// The headline.
    pub message: String,
    /// Inputs at which it shows.
    pub witness: Witness,
    /// The error of the output there, in units in the last place.
    pub ulp: f64,
}

/// A promise on an input or on a named dimension.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SafeRange {
    /// The name of the input or the dimension.
    pub name: String,
    /// Whether it names a dimension.
    pub is_dim: bool,
    /// The lowest value.
    #[serde(serialize_with = "number")]
    pub lo: f64,
    /// The highest value.
    #[serde(serialize_with = "number")]
    pub hi: f64,
}

impl fmt::Display for SafeRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, lo, hi, .. } = self;
        if self.is_dim {
            write!(f, "dim {name} in [{lo}, {hi}]")
        } else {
            let [lo, hi] = [lo, hi].map(|&bound| Short::of(DType::F32, bound));
            write!(f, "{name} in [{lo}, {hi}]")
        }
    }
}
