//! `actlow check model.onnx`

use crate::cli::check::Args;
use crate::cli::console::{Console, Outcome, Status, progress_bar, table};
use crate::model::{self, Finding, Report};
use crate::{Diagnostic, Level, Target, Verdict};
use serde_json::{Value as Json, json};

/// The most nodes that the text lists as needing f32.
const MOST_LISTED: usize = 40;

pub fn run(args: &Args, console: &Console) -> Outcome {
    let model = super::load(&args.graph)?;
    let inputs = args
        .inputs
        .as_ref()
        .map(|path| super::read_inputs(path, &model, console))
        .transpose()?;
    super::note_assumptions(&model, console);
    let (targets, bar) = (args.targets.all(), progress_bar(0));
    let reports = model::check(&model, &targets, inputs.as_deref(), |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    })?;
    drop(bar);
    let reports = Reports(targets.iter().zip(&reports).collect());
    let findings: String = reports
        .diagnostics(Level::Error)
        .iter()
        .map(|diagnostic| console.render(diagnostic))
        .collect();
    console.report(&(findings + &reports.summary()), reports.json())?;
    Ok(if reports.worst() == Verdict::Proved {
        Status::Success
    } else {
        Status::Finding
    })
}

/// A report for each target.
pub struct Reports<'a>(pub Vec<(&'a Target, &'a Report)>);

impl Reports<'_> {
    fn worst(&self) -> Verdict {
        self.0
            .iter()
            .map(|(_, report)| report.verdict)
            .fold(Verdict::Proved, Verdict::max)
    }

    /// What is refuted is at `level`, and what is only unproved is a warning.
    pub fn diagnostics(&self, level: Level) -> Vec<Diagnostic> {
        let diagnostic = |finding: &Finding| {
            finding.diagnostic(if finding.verdict == Verdict::Refuted {
                level
            } else {
                Level::Warning
            })
        };
        Diagnostic::merged(
            self.0.iter().map(|&(target, report)| {
                (target, report.findings.iter().map(diagnostic).collect())
            }),
        )
    }

    fn needs_f32(&self) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        let all = self.0.iter().flat_map(|(_, report)| &report.needs_f32);
        all.map(String::as_str)
            .filter(|&node| seen.insert(node))
            .collect()
    }

    /// The nodes that need f32, and each target's verdict.
    pub fn summary(&self) -> String {
        let (nodes, mut text) = (self.needs_f32(), String::new());
        if !nodes.is_empty() {
            text += "these nodes need f32, unless their values are smaller than their bounds:\n";
            text.extend(
                nodes
                    .iter()
                    .take(MOST_LISTED)
                    .map(|node| format!("  {}\n", node.escape_debug())),
            );
            if nodes.len() > MOST_LISTED {
                text += &format!(
                    "  and {} more, which `--json` lists\n",
                    nodes.len() - MOST_LISTED
                );
            }
            text += "\n";
        }
        let row = |(target, report): &(&Target, &Report)| {
            [
                format!("{}:", target.name),
                format!("{} as written", report.verdict),
            ]
        };
        text + &table("", &self.0.iter().map(row).collect::<Vec<_>>())
    }

    pub fn json(&self) -> Json {
        let mut findings: Vec<_> = self
            .0
            .iter()
            .flat_map(|&(target, report)| {
                report.findings.iter().map(move |finding| (target, finding))
            })
            .collect();
        findings.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.verdict));
        let target = |(target, report): &(&Target, &Report)| json!({ "target": target.name, "verdict": report.verdict, "needs_f32": report.needs_f32 });
        json!({
            "verdict": self.worst(),
            "findings": findings.iter().map(|(target, finding)| finding_json(target, finding)).collect::<Vec<_>>(),
            "needs_f32": self.needs_f32(),
            "safe_ranges": findings.iter().flat_map(|(_, finding)| &finding.safe_ranges).collect::<Vec<_>>(),
            "targets": self.0.iter().map(target).collect::<Vec<_>>(),
        })
    }
}

pub fn finding_json(target: &Target, finding: &Finding) -> Json {
    let mut json = json!(finding);
    json["target"] = json!(target.name);
    json["node"] = json!(finding.nodes[0]);
    json
}
