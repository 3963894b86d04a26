//! Errors, findings and faults, shown as a compiler shows them.

use crate::{
    Error, FaultReport, Finding, Form, Kind, Origin, Report, RunError, Span, Target, Warning,
};
use annotate_snippets::{AnnotationKind, Group, Renderer, Snippet};

/// How serious a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The job failed.
    Error,
    /// The job was done, and its result may be wrong.
    Warning,
    /// Something was done that was not asked for.
    Note,
}

/// The text that a graph was parsed from.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// What to call it.
    pub path: &'a str,
    /// What it holds.
    pub text: &'a str,
}

impl Source<'_> {
    /// The line and the column of a byte, each counted from 1.
    pub fn position(&self, byte: usize) -> (usize, usize) {
        let before = self.text.get(..byte).unwrap_or(self.text);
        let line = before.rsplit('\n').next().unwrap_or(before);
        (1 + before.matches('\n').count(), 1 + line.chars().count())
    }
}

/// A message about a place in a graph.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How serious it is.
    pub level: Level,
    /// The headline.
    pub message: String,
    /// The place.
    #[serde(skip)]
    pub origin: Origin,
    /// What to say beside the place.
    pub label: Option<String>,
    /// What to say below it.
    pub notes: Vec<String>,
}

impl Diagnostic {
    /// A headline with no place.
    pub fn new(level: Level, message: impl Into<String>) -> Self {
        Self {
            level,
            message: message.into(),
            origin: Origin::default(),
            label: None,
            notes: Vec::new(),
        }
    }

    /// Gives it a place.
    pub fn at(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// Sets what to say beside the place.
    pub fn with_label(self, label: impl Into<String>) -> Self {
        Self {
            label: Some(label.into()),
            ..self
        }
    }

    /// Adds a line below the place.
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// The findings of a report on one `form` of a graph, at `level`, and then its warnings.
    pub fn of_report(report: &Report, form: Form, level: Level) -> Vec<Self> {
        let findings = report
            .findings
            .iter()
            .map(|finding| Self::of_finding(finding, report, form, level));
        findings
            .chain(report.warnings.iter().map(Self::of_warning))
            .collect()
    }

    fn of_finding(finding: &Finding, report: &Report, form: Form, level: Level) -> Self {
        let safe: Vec<_> = report.safe_ranges.iter().map(ToString::to_string).collect();
        let safe_form = if form == Form::AsWritten {
            "safe as written"
        } else {
            "proved"
        };
        let notes = [
            finding.witness.as_ref().map(ToString::to_string),
            finding.settled_by.clone(),
            (finding.kind == Kind::ResultTooLarge && report.rest_proved)
                .then(|| "all else is proved".into()),
            (!safe.is_empty()).then(|| format!("{safe_form} for {}", in_words(&safe))),
            Some(finding.remedy.clone()),
        ];
        Self {
            label: finding
                .computed_as
                .clone()
                .or_else(|| inside(finding.origin)),
            notes: notes.into_iter().flatten().collect(),
            ..Self::new(level, &finding.message).at(finding.origin)
        }
    }

    fn of_warning(warning: &Warning) -> Self {
        let headline = Self::new(Level::Warning, &warning.message).at(warning.origin);
        Self {
            label: inside(warning.origin),
            ..headline
        }
        .with_note(warning.witness.to_string())
        .with_note(format!("that is an error of {:.0} ULP", warning.ulp))
    }

    /// A fault that the simulator saw while running `target`.
    pub fn of_fault(fault: &FaultReport, target: &Target) -> Self {
        let FaultReport {
            op,
            operands,
            value,
            count,
            origin,
            ..
        } = fault;
        let operands: Vec<_> = operands
            .iter()
            .map(|&operand| format!("{:?}", operand as f32))
            .collect();
        let level = if fault.reaches_output {
            Level::Warning
        } else {
            Level::Note
        };
        let headline =
            Self::new(level, format!("{op} {} on {}", fault.fault, target.name)).at(*origin);
        let times = if *count == 1 {
            "once".into()
        } else {
            format!("{count} times")
        };
        let first = format!(
            "it faulted {times}, first where {} gave {:?}",
            in_words(&operands),
            *value as f32
        );
        let seen = Self {
            label: inside(*origin),
            ..headline
        }
        .with_note(first);
        if fault.reaches_output {
            seen
        } else {
            seen.with_note(
                "the outputs are finite, and `actlow check` tells whether they are right",
            )
        }
    }

    /// The text, with an excerpt of `source` if there is one, and with ANSI colours on request.
    pub fn render(&self, source: Option<Source<'_>>, coloured: bool) -> String {
        let level = match self.level {
            Level::Error => annotate_snippets::Level::ERROR,
            Level::Warning => annotate_snippets::Level::WARNING,
            Level::Note => annotate_snippets::Level::NOTE,
        };
        let mut group = Group::with_title(level.primary_title(&self.message));
        let mut notes = self.notes.clone();
        match source
            .zip(self.origin.span)
            .filter(|(source, span)| source.text.get(span.start..span.end).is_some())
        {
            Some((Source { path, text }, Span { start, end })) => {
                let mark = AnnotationKind::Primary
                    .span(start..end)
                    .label(self.label.as_deref());
                group = group.element(Snippet::source(text).path(path).annotation(mark));
            }
            None => {
                let node = self.origin.id.map(|id| format!("at node {id}"));
                notes.splice(..0, node.into_iter().chain(self.label.clone()));
            }
        }
        let notes = notes
            .into_iter()
            .map(|note| annotate_snippets::Level::NOTE.no_name().message(note));
        let renderer = if coloured {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        renderer.render(&[group.elements(notes)])
    }

    /// Says once, for all of them, what several targets each say.
    pub fn merged<'t>(by_target: impl IntoIterator<Item = (&'t Target, Vec<Self>)>) -> Vec<Self> {
        let mut groups = Vec::<(Self, Vec<String>)>::new();
        let mut positions = std::collections::HashMap::new();
        for (target, diagnostics) in by_target {
            for mut diagnostic in diagnostics {
                let on_target = format!(" on {}", target.name);
                let names_target = diagnostic.message.ends_with(&on_target);
                diagnostic
                    .message
                    .truncate(diagnostic.message.trim_end_matches(&on_target).len());
                let position = *positions.entry(diagnostic.clone()).or_insert(groups.len());
                if position == groups.len() {
                    groups.push((diagnostic, Vec::new()));
                }
                let names = &mut groups[position].1;
                names.extend(
                    (names_target && !names.contains(&target.name)).then(|| target.name.clone()),
                );
            }
        }
        let headed = |(mut diagnostic, names): (Self, Vec<String>)| {
            if !names.is_empty() {
                diagnostic.message += &format!(" on {}", in_words(&names));
            }
            diagnostic
        };
        groups.into_iter().map(headed).collect()
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        let notes = error
            .help
            .map(|help| format!("help: {help}"))
            .into_iter()
            .collect();
        Self {
            label: inside(error.origin),
            notes,
            ..Self::new(Level::Error, error.message).at(error.origin)
        }
    }
}

impl From<RunError> for Diagnostic {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Data(error) => error.into(),
            other => Self::new(Level::Error, other.to_string()),
        }
    }
}

fn inside(origin: Origin) -> Option<String> {
    origin.within.map(|op| format!("inside `{op}`"))
}

/// `a, b and c`
fn in_words(items: &[String]) -> String {
    match items {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
