//! What is said about a model.

use crate::{Diagnostic, Interval, Kind, Level, SafeRange, Target, Verdict, Witness};
use actlow_import::net::Site;
use actlow_passes::check::number;
use serde::Serialize;
use std::collections::HashMap;
use std::fmt;

/// The judgement of a model, as written, on one target.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The worst verdict of any finding.
    pub verdict: Verdict,
    /// The worst first. With real inputs, the first is the first node that goes wrong on them.
    pub findings: Vec<Finding>,
    /// The 16-bit nodes that may make or read a value which only `f32` holds, large or small.
    pub needs_f32: Vec<String>,
    /// What the verdict takes for granted of every run, such as that a mask holds only 0 and 1.
    pub assumptions: Vec<String>,
}

/// One way to fault, at one node or at the like nodes of several layers.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// `Refuted` if inputs of the model are known to bring it about, and otherwise `Unproved`.
    pub verdict: Verdict,
    /// How the nodes fault. There is no kind for nodes that actlow could not read.
    #[serde(serialize_with = "kind")]
    pub kind: Option<Kind>,
    /// The headline, such as `Tanh may overflow on metal`.
    pub message: String,
    /// The nodes' operator.
    pub op: String,
    /// The nodes, in the model's order. The rest of the finding is about the first.
    pub nodes: Vec<String>,
    /// What the target does with such a fault.
    pub certainty: Option<Certainty>,
    /// Why it faults, such as `computed as (e^2u - 1) / (e^2u + 1)`.
    pub cause: Option<String>,
    /// Values at which it does.
    pub witness: Option<Evidence>,
    /// All that is known of the tensors that lead to it.
    pub bounds: Vec<Bound>,
    /// Ranges of those tensors in which it is proved not to.
    pub safe_ranges: Vec<SafeRange>,
    /// What to do about it.
    pub remedy: String,
}

/// What a fault does to the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Certainty {
    /// The target's usual behaviour gives a wrong result.
    KnownWrong,
    /// The target's specification leaves the result undefined, and the usual behaviour is harmless.
    Undefined,
}

/// Values at which a node faults.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Evidence {
    /// What the simulator saw on real inputs.
    Seen(Sighting),
    /// Values, within their bounds, of the tensors other than weights that the node's region reads.
    Found(Witness),
}

/// The first of a node's faults in a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sighting {
    /// The operation that faulted, which may be one step of the node.
    pub op: String,
    /// Its operands.
    #[serde(serialize_with = "actlow_passes::check::numbers")]
    pub operands: Vec<f64>,
    /// What it gave.
    #[serde(serialize_with = "number")]
    pub got: f64,
    /// Its real value; NaN if there is none.
    #[serde(serialize_with = "number")]
    pub right: f64,
    /// How often the node faulted.
    pub count: u64,
}

/// The range of a tensor, for every admitted input.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Bound {
    /// Its name.
    pub name: String,
    /// The lower bound.
    #[serde(serialize_with = "number")]
    pub lo: f64,
    /// The upper bound.
    #[serde(serialize_with = "number")]
    pub hi: f64,
}

fn kind<S: serde::Serializer>(kind: &Option<Kind>, serializer: S) -> Result<S::Ok, S::Error> {
    match kind {
        Some(kind) => kind.serialize(serializer),
        None => serializer.serialize_str("unknown-op"),
    }
}

impl Bound {
    pub(super) fn new(name: String, Interval { lo, hi }: Interval) -> Self {
        Self { name, lo, hi }
    }
}

impl Finding {
    /// The most nodes that a diagnostic names after the first.
    const MOST_NAMED: usize = 3;

    /// A fault of `site`, with nothing yet to show for it.
    pub(super) fn new(site: &Site, kind: Kind, verdict: Verdict, target: &Target) -> Self {
        let (does, may) = match kind {
            Kind::Invalid => ("has no finite value", "may have no finite value"),
            Kind::OutsideDomain => ("leaves its domain", "may leave its domain"),
            Kind::NonFinite => ("reads an infinity", "may read an infinity"),
            Kind::ResultTooLarge => (
                "has a result too large for its type",
                "may have a result too large for its type",
            ),
            _ => ("overflows", "may overflow"),
        };
        let is_undefined = matches!(kind, Kind::OutsideDomain | Kind::NonFinite);
        Self {
            verdict,
            kind: Some(kind),
            message: format!(
                "{} {} on {}",
                site.op,
                if verdict == Verdict::Refuted {
                    does
                } else {
                    may
                },
                target.name
            ),
            certainty: Some(if is_undefined {
                Certainty::Undefined
            } else {
                Certainty::KnownWrong
            }),
            remedy:
                "`actlow stabilize` mends most such nodes; `--range` and `--dim` narrow the inputs"
                    .into(),
            ..Self::unread(site)
        }
    }

    /// A node that actlow could not read.
    pub(super) fn unread(site: &Site) -> Self {
        Self {
            verdict: Verdict::Unproved,
            kind: None,
            message: format!("{} is not checked", site.op),
            op: site.op.clone(),
            nodes: vec![site.name.clone()],
            certainty: None,
            cause: site.unread.clone(),
            witness: None,
            bounds: Vec::new(),
            safe_ranges: Vec::new(),
            remedy: "its outputs are taken as any finite values, and the rest is checked on that"
                .into(),
        }
    }

    /// The finding as a compiler would show it.
    pub fn diagnostic(&self, level: Level) -> Diagnostic {
        let (first, others) = (&self.nodes[0], &self.nodes[1..]);
        let named: Vec<_> = others
            .iter()
            .take(Self::MOST_NAMED)
            .map(|name| format!("`{name}`"))
            .collect();
        let rest = match others.len() - named.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let bounds = self.bounds.iter().map(|Bound { name, lo, hi }| {
            format!(
                "`{name}` is only known to be in [{}, {}]",
                Rough(*lo),
                Rough(*hi)
            )
        });
        let safe: Vec<_> = self.safe_ranges.iter().map(ToString::to_string).collect();
        let notes = [
            (!others.is_empty()).then(|| format!("also at {}{rest}", named.join(", "))),
            self.cause.clone(),
            self.witness.as_ref().map(ToString::to_string),
        ];
        let later = [
            (!safe.is_empty()).then(|| format!("safe as written for {}", safe.join(", "))),
            self.certainty.map(|it| it.to_string()),
            Some(self.remedy.clone()),
        ];
        let notes = notes
            .into_iter()
            .flatten()
            .chain(bounds)
            .chain(later.into_iter().flatten());
        notes.fold(
            Diagnostic::new(level, &self.message).with_label(format!("at node `{first}`")),
            Diagnostic::with_note,
        )
    }
}

/// A node's name without the numbers that tell layers apart. Only a path says what a node is for.
pub(super) fn role(name: &str) -> String {
    let is_path = name.contains(['/', '.']);
    name.chars()
        .filter(|&letter| is_path && (letter.is_alphabetic() || letter == '/'))
        .collect()
}

/// Joins the findings that say the same of like nodes, each to the first.
pub(super) fn grouped(findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
    let (mut groups, mut positions) = (Vec::<Finding>::new(), HashMap::new());
    for finding in findings {
        let role = finding.kind.map(|_| role(&finding.nodes[0]));
        let position = *positions
            .entry((finding.message.clone(), finding.certainty, role))
            .or_insert(groups.len());
        match groups.get_mut(position) {
            Some(group) if group.nodes.last() == finding.nodes.last() => {}
            Some(group) => group.nodes.extend(finding.nodes),
            None => groups.push(finding),
        }
    }
    groups
}

impl fmt::Display for Certainty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::KnownWrong => "the target is known to give a wrong result there",
            Self::Undefined => "the target's specification only leaves the result undefined there",
        })
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Sighting {
            op,
            operands,
            got,
            right,
            count,
        } = match self {
            Self::Found(witness) => return write!(f, "for `{}`, {witness}", witness.output),
            Self::Seen(sighting) => sighting,
        };
        let operands: Vec<_> = operands
            .iter()
            .map(|&operand| format!("{:?}", operand as f32))
            .collect();
        let times = if *count == 1 {
            "once".into()
        } else {
            format!("{count} times")
        };
        write!(
            f,
            "on these inputs it faults {times}: {op}({}) gives {:?}; ",
            operands.join(", "),
            *got as f32
        )?;
        if right.is_finite() {
            write!(f, "the right value is {}", Rough(*right))
        } else {
            write!(f, "there is no finite value")
        }
    }
}

/// Prints a number to five digits.
struct Rough(f64);

impl fmt::Display for Rough {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded: f64 = format!("{:.4e}", self.0).parse().unwrap_or(self.0);
        match rounded.abs() {
            0.0 | 1e-4..1e7 => write!(f, "{rounded}"),
            _ => write!(f, "{rounded:e}"),
        }
    }
}
