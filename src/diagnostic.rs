//! Errors, findings and faults, shown as a compiler shows them.

use crate::printable::escaped;
use crate::{
    Error, Fault, FaultReport, Finding, Form, Kind, Origin, Report, RunError, Span, Target, Warning,
};
use annotate_snippets::{AnnotationKind, Renderer, Snippet};
use std::collections::HashMap;

/// How serious a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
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
    /// Whether the cause is an index in the data, rather than the graph, the call or the device.
    #[serde(skip)]
    #[doc(hidden)]
    pub is_bad_index: bool,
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
            is_bad_index: false,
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

    /// The faults that the simulator saw while running `target`. Of the ops that only read a NaN or
    /// an infinity, which are mostly effects, just a first cause is kept.
    pub fn of_faults(faults: &[FaultReport], target: &Target) -> Vec<Self> {
        let causes = faults
            .iter()
            .enumerate()
            .filter(|&(index, report)| index == 0 || report.fault != Fault::NonFiniteOperand);
        causes
            .map(|(_, fault)| Self::of_fault(fault, target))
            .collect()
    }

    fn of_fault(fault: &FaultReport, target: &Target) -> Self {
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
        let lines = |text: &str| escaped(text, &['\n']);
        let mut group =
            annotate_snippets::Group::with_title(level.primary_title(lines(&self.message)));
        let mut notes = self.notes.clone();
        match source
            .zip(self.origin.span)
            .filter(|(source, span)| source.text.get(span.start..span.end).is_some())
        {
            Some((Source { path, text }, Span { start, end })) => {
                let mark = AnnotationKind::Primary
                    .span(start..end)
                    .label(self.label.as_deref().map(lines));
                group = group.element(
                    Snippet::source(text)
                        .path(escaped(path, &[]))
                        .annotation(mark),
                );
            }
            None => {
                let node = self.origin.id.map(|id| format!("at node {id}"));
                notes.splice(..0, node.into_iter().chain(self.label.clone()));
            }
        }
        let notes = notes.into_iter().map(|note| {
            annotate_snippets::Level::NOTE
                .no_name()
                .message(lines(&note))
        });
        let renderer = if coloured {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        renderer.render(&[group.elements(notes)])
    }

    /// Says once what several targets each say of one place, errors first. A note that they do not
    /// all share names those that it is for.
    pub fn merged<'t>(by_target: impl IntoIterator<Item = (&'t Target, Vec<Self>)>) -> Vec<Self> {
        let mut groups = Vec::<Group>::new();
        let mut positions = HashMap::new();
        for (target, diagnostics) in by_target {
            for mut heading in diagnostics {
                let notes = std::mem::take(&mut heading.notes);
                let bare = heading
                    .message
                    .strip_suffix(&format!(" on {}", target.name))
                    .map(str::len);
                heading
                    .message
                    .truncate(bare.unwrap_or(heading.message.len()));
                let position = *positions.entry(heading.clone()).or_insert(groups.len());
                if position == groups.len() {
                    groups.push(Group {
                        heading,
                        names_targets: bare.is_some(),
                        notes: Vec::new(),
                    });
                }
                groups[position].add(&target.name, notes);
            }
        }
        groups.sort_by_key(|group| group.heading.level);
        groups.into_iter().map(Group::into_diagnostic).collect()
    }
}

/// One headline and place, and each target's notes on it.
struct Group {
    heading: Diagnostic,
    names_targets: bool,
    notes: Vec<(String, Vec<String>)>,
}

impl Group {
    /// A target that says the same twice, of two ops in one formula, is heard once.
    fn add(&mut self, target: &str, notes: Vec<String>) {
        if self.notes.iter().all(|(other, _)| other != target) {
            self.notes.push((target.into(), notes));
        }
    }

    fn into_diagnostic(self) -> Diagnostic {
        let Self {
            mut heading,
            names_targets,
            notes,
        } = self;
        let targets_where = |says: &dyn Fn(&[String]) -> bool| {
            let saying = notes.iter().filter(|(_, own)| says(own));
            Vec::from_iter(saying.map(|(target, _)| target.clone()))
        };
        if names_targets {
            heading.message += &format!(" on {}", in_words(&targets_where(&|_| true)));
        }
        // Every target's first note, then every second one, so that like notes stay together.
        let longest = notes.iter().map(|(_, own)| own.len()).max().unwrap_or(0);
        for note in
            (0..longest).flat_map(|line| notes.iter().filter_map(move |(_, own)| own.get(line)))
        {
            let targets = targets_where(&|own| own.contains(note));
            let line = if targets.len() == notes.len() {
                note.clone()
            } else {
                format!("{}: {note}", in_words(&targets))
            };
            if !heading.notes.contains(&line) {
                heading.notes.push(line);
            }
        }
        heading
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
            is_bad_index: error.index.is_some(),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, DType, Type};

    #[test]
    fn a_built_graph_is_placed_by_the_callers_ids() {
        let builder = Builder::new();
        let x = builder.input("x", Type::new(DType::F32, ["n"]));
        builder.at(41);
        let y = x.tanh();
        builder.at(42);
        builder.output("y", y + 1.0);
        let report = crate::check(&builder.finish().unwrap(), &Target::metal()).unwrap();
        assert_eq!(report.findings[0].origin.id, Some(41));
        let text =
            Diagnostic::of_report(&report, Form::AsWritten, Level::Error)[0].render(None, false);
        assert!(
            text.starts_with("error: tanh overflows on metal") && text.contains("= at node 41")
        );
    }

    #[test]
    fn targets_share_a_headline_and_keep_their_own_notes() {
        let targets = Target::all();
        let finding = |target: &Target, own: &str| {
            let headline =
                Diagnostic::new(Level::Error, format!("exp overflows on {}", target.name));
            vec![headline.with_note(own).with_note("shared")]
        };
        let merged = Diagnostic::merged(
            targets
                .iter()
                .zip(["a", "b", "a"])
                .map(|(target, own)| (target, finding(target, own))),
        );
        let expected = Diagnostic::new(Level::Error, "exp overflows on metal, metal-safe and wgsl");
        assert_eq!(
            merged,
            [expected
                .with_note("metal and wgsl: a")
                .with_note("metal-safe: b")
                .with_note("shared")]
        );
    }
}
