//! The reports of several targets, as one.

use crate::cli::console::Console;
use crate::{Diagnostic, Form, Level, Report, Rewrite, SafeRange, Target, Verdict};
use serde_json::{Value as Json, json};

/// A report for each target.
pub struct Verdicts<'a>(pub Vec<(&'a Target, &'a Report)>);

impl Verdicts<'_> {
    pub fn worst(&self) -> Verdict {
        self.0
            .iter()
            .map(|(_, report)| report.verdict)
            .fold(Verdict::Proved, Verdict::max)
    }

    pub fn diagnostics(&self, form: Form, level: Level) -> Vec<Diagnostic> {
        Diagnostic::merged(
            self.0
                .iter()
                .map(|&(target, report)| (target, Diagnostic::of_report(report, form, level))),
        )
    }

    /// A row of a table for each verdict on a graph as written.
    pub fn as_written(&self) -> Vec<[String; 2]> {
        let row = |(target, report): &(&Target, &Report)| {
            [
                format!("{}:", target.name),
                format!("{} as written", report.verdict),
            ]
        };
        self.0.iter().map(row).collect()
    }

    pub fn json(&self, console: &Console) -> Json {
        let (mut findings, mut warnings, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for &(target, report) in &self.0 {
            findings.extend(
                report
                    .findings
                    .iter()
                    .map(|finding| on(target, console.placed(finding, finding.origin))),
            );
            warnings.extend(
                report
                    .warnings
                    .iter()
                    .map(|warning| on(target, console.placed(warning, warning.origin))),
            );
            let Report {
                verdict,
                safe_ranges,
                rest_proved,
                ..
            } = report;
            targets.push(on(target, json!({ "verdict": verdict, "safe_ranges": safe_ranges, "rest_proved": rest_proved })));
        }
        json!({
            "verdict": self.worst(),
            "findings": findings,
            "warnings": warnings,
            "safe_ranges": self.safe_everywhere().unwrap_or_default(),
            "targets": targets,
        })
    }

    /// Promises that suffice on every target at once.
    fn safe_everywhere(&self) -> Option<Vec<SafeRange>> {
        let mut common = Vec::<SafeRange>::new();
        for (_, report) in self
            .0
            .iter()
            .filter(|(_, report)| report.verdict != Verdict::Proved)
        {
            if report.safe_ranges.is_empty() {
                return None;
            }
            for range in &report.safe_ranges {
                match common
                    .iter_mut()
                    .find(|other| (&other.name, other.is_dim) == (&range.name, range.is_dim))
                {
                    Some(other) => {
                        (other.lo, other.hi) = (other.lo.max(range.lo), other.hi.min(range.hi))
                    }
                    None => common.push(range.clone()),
                }
            }
        }
        common
            .iter()
            .all(|range| range.lo <= range.hi)
            .then_some(common)
    }
}

/// The JSON of the rewrites made for one target.
pub fn rewrites(target: &Target, rewrites: &[Rewrite], console: &Console) -> Vec<Json> {
    rewrites
        .iter()
        .map(|rewrite| on(target, console.placed(rewrite, rewrite.origin)))
        .collect()
}

fn on(target: &Target, mut json: Json) -> Json {
    json["target"] = json!(target.name);
    json
}
