//! Findings and warnings, as numbered cards.

use super::prose;
use super::source::Mark;
use crate::cli::console::Console;
use crate::cli::verdicts::{Remark, Verdicts};
use crate::{Diagnostic, Verdict};
use maud::{Markup, html};

/// Each diagnostic after the word for its kind, the gravest first.
pub struct Cards(Vec<(&'static str, Diagnostic)>);

impl Cards {
    pub fn of(verdicts: &Verdicts) -> Self {
        let kind_of = |remark: &Remark| match remark.verdict {
            _ if remark.is_accepted => "accepted",
            Verdict::Refuted => "refuted",
            Verdict::Unproved => "unproved",
            Verdict::Proved => "accuracy",
        };
        let cards = ["refuted", "unproved", "accepted", "accuracy"].map(|kind| {
            let own = verdicts.merged(|remark| kind_of(remark) == kind);
            own.into_iter().map(move |diagnostic| (kind, diagnostic))
        });
        Self(cards.into_iter().flatten().collect())
    }

    pub fn marks(&self) -> Vec<Mark<'_>> {
        let marks = (1..).zip(&self.0).filter_map(|(number, (kind, it))| {
            Some(Mark {
                number,
                kind,
                span: it.origin.span?,
                title: &it.message,
            })
        });
        marks.collect()
    }

    /// With the `id` of a source that has their marks, the cards are numbered to match.
    pub fn render(&self, id: Option<&str>, console: &Console) -> Markup {
        html! {
            @for (number, (kind, diagnostic)) in (1..).zip(&self.0) {
                section class={ "card " (kind) } id=[id.map(|id| format!("{id}-finding{number}"))] {
                    h5 {
                        @if id.is_some() { span.number { (number) } }
                        span.message { (prose(&diagnostic.message)) }
                        span.kind { (kind) }
                    }
                    (cause(diagnostic, console))
                    ul { @for note in &diagnostic.notes { li { (prose(note)) } } }
                }
            }
        }
    }
}

fn cause(diagnostic: &Diagnostic, console: &Console) -> Markup {
    html! {
        p.cause {
            (super::source::place(diagnostic.origin, console))
            @if let Some(label) = &diagnostic.label { " " (prose(label)) }
        }
    }
}
