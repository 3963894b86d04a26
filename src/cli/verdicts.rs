//! What several targets say of one graph or model, as one report.

use crate::cli::console::{Console, painted, table};
use crate::{Diagnostic, Form, Level, Origin, Report, Rewrite, SafeRange, Target, Verdict};
use serde_json::{Value as Json, json};

/// The judgement of one file.
#[derive(Default)]
pub struct Verdicts {
    pub targets: Vec<(Target, Verdict)>,
    pub findings: Vec<Remark>,
    /// Losses of accuracy.
    pub warnings: Vec<Remark>,
    /// The fields of the JSON other than `verdict`, `findings` and `warnings`.
    pub details: Json,
    /// The nodes of a model that need f32.
    pub needs_f32: Vec<String>,
    /// What the verdicts on a model take for granted.
    pub assumptions: Vec<String>,
}

/// A finding or a warning, on one target.
pub struct Remark {
    /// A position in [`Verdicts::targets`].
    pub target: usize,
    pub verdict: Verdict,
    pub diagnostic: Diagnostic,
    /// Null for the remark that stands for unlisted findings.
    pub json: Json,
    pub kind: String,
    pub op: String,
    /// The code, or the name of the node, at each place that it stands for.
    pub places: Vec<String>,
    /// Whether a baseline lists it.
    pub is_accepted: bool,
}

/// The most nodes that the text lists as needing f32.
const MOST_LISTED: usize = 40;

impl Verdicts {
    pub fn of_graph<'a>(
        reports: impl IntoIterator<Item = (&'a Target, &'a Report)>,
        form: Form,
        console: &Console,
    ) -> Self {
        let reports: Vec<_> = reports.into_iter().collect();
        let summary = |&(target, report): &(&Target, &Report)| {
            json!({
                "target": target.name,
                "verdict": report.verdict,
                "safe_ranges": report.safe_ranges,
                "rest_proved": report.rest_proved,
                "unlisted": report.unlisted,
            })
        };
        let mut verdicts = Self {
            details: json!({
                "safe_ranges": safe_everywhere(&reports).unwrap_or_default(),
                "targets": reports.iter().map(summary).collect::<Json>(),
            }),
            ..Self::default()
        };
        for (target, report) in reports {
            verdicts.add(target, report, form, console);
        }
        verdicts
    }

    fn add(&mut self, target: &Target, report: &Report, form: Form, console: &Console) {
        let position = self.targets.len();
        self.targets.push((target.clone(), report.verdict));
        let mut diagnostics = Diagnostic::of_report(report, form, Level::Error).into_iter();
        let remark = |verdict, mut json: Json, diagnostic: Diagnostic| {
            json["target"] = json!(target.name);
            let code = code_at(diagnostic.origin, console);
            Remark::new(position, verdict, diagnostic, json, vec![code])
        };
        let mut least = report.verdict;
        for (finding, diagnostic) in report.findings.iter().zip(&mut diagnostics) {
            least = match finding.witness {
                Some(_) => Verdict::Refuted,
                None => Verdict::Unproved,
            };
            let mut json = console.placed(finding, finding.origin);
            json["verdict"] = json!(least);
            self.findings.push(remark(least, json, diagnostic));
        }
        for (warning, diagnostic) in report.warnings.iter().zip(diagnostics) {
            let json = console.placed(warning, warning.origin);
            self.warnings
                .push(remark(Verdict::Proved, json, diagnostic));
        }
        self.add_unlisted(least, report.unlisted);
    }

    /// Accounts for the ops that the last target's findings leave out, which are at worst `verdict`.
    /// A verdict short of a proof then always has a finding, for a baseline to accept or not.
    pub fn add_unlisted(&mut self, verdict: Verdict, count: usize) {
        let position = self.targets.len() - 1;
        let is_explained = self.findings.iter().any(|it| it.target == position);
        let count = count.max(usize::from(!is_explained && verdict != Verdict::Proved));
        if count > 0 {
            let name = &self.targets[position].0.name;
            let headline = Diagnostic::new(Level::Error, format!("more is not proved on {name}"));
            let diagnostic = headline.with_note(format!("ops not listed: {count}"));
            let places = vec![String::new(); count];
            self.findings.push(Remark {
                kind: "unlisted".into(),
                ..Remark::new(position, verdict, diagnostic, Json::Null, places)
            });
        }
    }

    pub fn worst(&self) -> Verdict {
        worst(self.targets.iter().map(|&(_, verdict)| verdict))
    }

    /// Makes warnings of the findings that are less grave than `verdict`, or of all of them.
    pub fn warning_below(mut self, verdict: Option<Verdict>) -> Self {
        for finding in &mut self.findings {
            if verdict.is_none_or(|verdict| finding.verdict < verdict) {
                finding.diagnostic.level = Level::Warning;
            }
        }
        self
    }

    /// The findings that are not accepted, and the warnings. What targets share is said once.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.merged(|remark| !remark.is_accepted)
    }

    pub fn merged(&self, is_wanted: impl Fn(&Remark) -> bool) -> Vec<Diagnostic> {
        let own = |position| {
            let all = self.findings.iter().chain(&self.warnings);
            let own = all.filter(|remark| remark.target == position && is_wanted(remark));
            own.map(|remark| remark.diagnostic.clone()).collect()
        };
        let targets = self.targets.iter().enumerate();
        Diagnostic::merged(targets.map(|(position, (target, _))| (target, own(position))))
    }

    /// Whether a target has findings, and a baseline accepts them all.
    pub fn is_accepted(&self, target: usize) -> bool {
        let mut own = self.findings.iter().filter(|it| it.target == target);
        own.clone().next().is_some() && own.all(|finding| finding.is_accepted)
    }

    /// A line for each target's verdict on the file as written.
    pub fn as_written(&self) -> String {
        let row = |(position, (target, verdict)): (usize, &(Target, Verdict))| {
            let excuse = match self.is_accepted(position) {
                true => ", which the baseline accepts",
                false => "",
            };
            let verdict = format!("{} as written{excuse}", painted(*verdict));
            [format!("{}:", target.name), verdict]
        };
        let rows: Vec<_> = self.targets.iter().enumerate().map(row).collect();
        self.provisos() + &table("", &rows)
    }

    /// A paragraph on a model's narrow nodes, and one on what is assumed of it.
    pub fn provisos(&self) -> String {
        self.needing_f32() + &self.assuming()
    }

    fn assuming(&self) -> String {
        let line = |it: &String| format!("  {}\n", it.escape_debug());
        match self.assumptions.iter().map(line).collect::<String>() {
            lines if lines.is_empty() => lines,
            lines => format!("assuming that:\n{lines}\n"),
        }
    }

    fn needing_f32(&self) -> String {
        if self.needs_f32.is_empty() {
            return String::new();
        }
        let listed = self.needs_f32.iter().take(MOST_LISTED);
        let mut lines: String = listed
            .map(|it| format!("  {}\n", it.escape_debug()))
            .collect();
        if let more @ 1.. = self.needs_f32.len().saturating_sub(MOST_LISTED) {
            lines += &format!("  and {more} more, which `--json` lists\n");
        }
        format!(
            "these nodes need f32, unless their values are smaller than their bounds:\n{lines}\n"
        )
    }

    pub fn json(&self, console: &Console) -> Json {
        let all = |remarks: &[Remark]| {
            let listed = remarks.iter().filter(|remark| !remark.json.is_null());
            let each = listed.map(|remark| {
                let mut json = remark.json.clone();
                json["rendered"] = console.plain(&remark.diagnostic).into();
                json
            });
            each.collect()
        };
        let mut json = self.details.clone();
        json["verdict"] = json!(self.worst());
        json["findings"] = all(&self.findings);
        json["warnings"] = all(&self.warnings);
        json
    }
}

impl Remark {
    pub fn new(
        target: usize,
        verdict: Verdict,
        diagnostic: Diagnostic,
        json: Json,
        places: Vec<String>,
    ) -> Self {
        let [kind, op] = ["kind", "op"].map(|key| json[key].as_str().unwrap_or_default().into());
        Self {
            target,
            verdict,
            diagnostic,
            json,
            kind,
            op,
            places,
            is_accepted: false,
        }
    }
}

pub fn worst(verdicts: impl IntoIterator<Item = Verdict>) -> Verdict {
    verdicts.into_iter().fold(Verdict::Proved, Verdict::max)
}

/// The text at `origin`, on one line and without comments.
pub fn code_at(origin: Origin, console: &Console) -> String {
    let place = console.source().zip(origin.span);
    let code = place.and_then(|(source, span)| source.text.get(span.start..span.end));
    let lines = code.unwrap_or_default().lines();
    let bare = lines.map(|line| line.split_once('#').map_or(line, |(code, _)| code));
    Vec::from_iter(bare.flat_map(str::split_whitespace)).join(" ")
}

/// Promises that suffice on every target at once.
fn safe_everywhere(reports: &[(&Target, &Report)]) -> Option<Vec<SafeRange>> {
    let mut common = Vec::<SafeRange>::new();
    for (_, report) in reports {
        if report.verdict != Verdict::Proved && report.safe_ranges.is_empty() {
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

/// The JSON of the rewrites made for one target.
pub fn rewrites(target: &Target, rewrites: &[Rewrite], console: &Console) -> Vec<Json> {
    let json = |rewrite: &Rewrite| {
        let mut json = console.placed(rewrite, rewrite.origin);
        json["target"] = json!(target.name);
        json
    };
    rewrites.iter().map(json).collect()
}
