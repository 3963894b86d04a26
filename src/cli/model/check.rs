//! The verdicts on a model.

use crate::cli::console::{Console, Failure, progress_bar};
use crate::cli::verdicts::{Remark, Verdicts};
use crate::model::{self, Finding, Model, Report};
use crate::{Level, Target, Verdict};
use serde_json::{Value as Json, json};
use std::collections::HashSet;
use std::path::Path;

/// Judges `model` as written, and on any real `inputs`.
pub fn judge(
    model: &Model,
    targets: &[Target],
    inputs: Option<&Path>,
    console: &Console,
) -> Result<Verdicts, Failure> {
    let inputs = inputs.map(|path| super::read_inputs(path, model, console));
    let (inputs, bar) = (inputs.transpose()?, progress_bar(0));
    let reports = model::check(model, targets, inputs.as_deref(), |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    })?;
    Ok(verdicts(targets, &reports))
}

fn verdicts(targets: &[Target], reports: &[Report]) -> Verdicts {
    let mut verdicts = Verdicts::default();
    for (position, (target, report)) in targets.iter().zip(reports).enumerate() {
        verdicts.targets.push((target.clone(), report.verdict));
        let remark = |finding: &Finding| {
            // Most doubts about a model come of loose bounds.
            let diagnostic = finding.diagnostic(match finding.verdict {
                Verdict::Refuted => Level::Error,
                _ => Level::Warning,
            });
            let (json, nodes) = (finding_json(target, finding), finding.nodes.clone());
            Remark::new(position, finding.verdict, diagnostic, json, nodes)
        };
        verdicts.findings.extend(report.findings.iter().map(remark));
        verdicts.add_unlisted(report.verdict, 0);
    }
    (verdicts.findings).sort_by_key(|finding| std::cmp::Reverse(finding.verdict));

    let mut seen = HashSet::new();
    let narrow = reports.iter().flat_map(|report| &report.needs_f32);
    verdicts.needs_f32 = narrow.filter(|&node| seen.insert(node)).cloned().collect();
    let assumptions = reports.iter().take(1).flat_map(|it| &it.assumptions);
    verdicts.assumptions = assumptions.cloned().collect();
    let summary = |(target, report): (&Target, &Report)| json!({ "target": target.name, "verdict": report.verdict, "needs_f32": report.needs_f32 });
    let findings = reports.iter().flat_map(|report| &report.findings);
    verdicts.details = json!({
        "assumptions": verdicts.assumptions,
        "needs_f32": verdicts.needs_f32,
        "safe_ranges": findings.flat_map(|finding| &finding.safe_ranges).collect::<Vec<_>>(),
        "targets": targets.iter().zip(reports).map(summary).collect::<Json>(),
    });
    verdicts
}

pub fn finding_json(target: &Target, finding: &Finding) -> Json {
    let mut json = json!(finding);
    json["target"] = json!(target.name);
    json["node"] = json!(finding.nodes[0]);
    json
}
