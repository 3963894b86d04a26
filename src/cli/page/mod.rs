//! `--html`: a report as one page, which needs no script and no other file.

mod findings;
mod lowering;
#[cfg(feature = "onnx")]
mod model;
mod overview;
mod ranges;
mod source;

use crate::cli::console::Console;
use crate::cli::emit::{Emit, Emitted};
use crate::cli::subject::Subject;
use crate::cli::verdicts::{Verdicts, worst};
use crate::{Error, Graph, Options, Target, ValueRange, Verdict};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use std::path::{Path, PathBuf};

/// A page in the making, with a chapter for each file.
pub struct Page {
    targets: Vec<Target>,
    chapters: Vec<Chapter>,
}

struct Chapter {
    name: String,
    /// One for each target, or none if the file could not be checked.
    standings: Vec<Standing>,
    body: Markup,
}

/// How a file fares on one target.
struct Standing {
    as_written: Verdict,
    is_accepted: bool,
    lowered: Option<Verdict>,
}

/// A graph, or one function of a module, and what it is lowered to on each target.
struct Part<'a> {
    name: Option<&'a str>,
    graph: &'a Graph,
    lowered: Result<Vec<Emitted>, Error>,
}

/// Parses the argument of `--html`, where a shell would put the first match of `--html *.graph`.
pub fn path(word: &str) -> Result<PathBuf, &'static str> {
    let extension = Path::new(word).extension().unwrap_or_default();
    let sources = ["graph", "onnx", "mlir", "toml", "json"];
    match sources.iter().any(|it| extension.eq_ignore_ascii_case(it)) {
        true => Err("expected the page to write, such as report.html"),
        false => Ok(word.into()),
    }
}

impl Page {
    pub fn new(targets: &[Target]) -> Self {
        Self {
            targets: targets.into(),
            chapters: Vec::new(),
        }
    }

    /// Adds a file, which it lowers to what `emit` says.
    pub fn add(
        &mut self,
        name: String,
        subject: &Subject,
        written: &Verdicts,
        (emit, options): (Emit, &Options),
        console: &Console,
    ) {
        let targets = self.targets.iter();
        let parts = match subject {
            Subject::Graph(graph) => vec![Part {
                name: None,
                graph,
                lowered: targets.map(|it| emit.emit(graph, it, options)).collect(),
            }],
            #[cfg(feature = "mlir")]
            Subject::Mlir(module) => Vec::from_iter(module.functions().map(|function| {
                Part {
                    name: Some(&function.name),
                    graph: &function.graph,
                    lowered: (targets.clone())
                        .map(|it| crate::cli::mlir::emit(function, emit, it, options))
                        .collect(),
                }
            })),
            #[cfg(feature = "onnx")]
            Subject::Model(model) => {
                let lowered = targets.map(|it| crate::model::lower(model, it, &Options::default()));
                let lowered: Result<Vec<_>, _> = lowered.collect();
                return self.add_model(name, written, lowered.as_deref(), console);
            }
        };
        let (id, cards) = (self.next_id(), findings::Cards::of(written));
        let text = console.source().map_or("", |source| source.text);
        let body = html! {
            h3 { "As written" }
            (source::marked(&id, text, &cards.marks()))
            (cards.render(Some(&id), console))
            @for (position, part) in parts.iter().enumerate() {
                (part.render(&format!("{id}-part{position}"), &self.targets, console))
            }
        };
        let verdict = |target: usize| {
            let own = |part: &Part<'_>| Some(part.lowered.as_ref().ok()?[target].report.verdict);
            parts.iter().map(own).collect::<Option<Vec<_>>>().map(worst)
        };
        self.push(name, written, verdict, body);
    }

    /// Adds a file that could not be checked.
    pub fn add_failure(&mut self, name: String, rendered: &str) {
        self.chapters.push(Chapter {
            name,
            standings: Vec::new(),
            body: html! { pre.failure { (rendered) } },
        });
    }

    /// What the ids of the next chapter's elements start with.
    fn next_id(&self) -> String {
        chapter_id(self.chapters.len())
    }

    fn push(
        &mut self,
        name: String,
        written: &Verdicts,
        lowered: impl Fn(usize) -> Option<Verdict>,
        body: Markup,
    ) {
        let standing = |position: usize| Standing {
            as_written: written.targets[position].1,
            is_accepted: written.is_accepted(position),
            lowered: lowered(position),
        };
        self.chapters.push(Chapter {
            name,
            standings: (0..self.targets.len()).map(standing).collect(),
            body,
        });
    }

    pub fn render(&self) -> String {
        let title = match &self.chapters[..] {
            [only] => only.name.clone(),
            all => format!("{} files", all.len()),
        };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (title) " · actlow" }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    header { p.brand { "actlow report" } h1 { (title) } }
                    main { (self.contents()) }
                    footer { (overview::legend()) }
                }
            }
        };
        page.into_string() + "\n"
    }

    fn contents(&self) -> Markup {
        let is_alone = self.chapters.len() == 1;
        html! {
            @if !is_alone { (overview::of_all(&self.chapters, &self.targets)) }
            @for (position, chapter) in self.chapters.iter().enumerate() {
                article id=(chapter_id(position)) {
                    @if !is_alone { h2 { (chapter.name) } }
                    (overview::sentence(&chapter.standings, &self.targets))
                    @if is_alone { (overview::of_one(&chapter.standings, &self.targets)) }
                    (chapter.body)
                }
            }
        }
    }
}

impl Part<'_> {
    fn render(&self, id: &str, targets: &[Target], console: &Console) -> Markup {
        let name = self
            .name
            .map(|name| format!(": @{name}"))
            .unwrap_or_default();
        html! {
            h3 { "Ranges" (name) }
            p.aside {
                "Bounds on each value’s real meaning, over all admitted inputs. The shaded ends are "
                "what its type cannot hold. A bound may be loose, and the verdict does not rest on it."
            }
            (ranges::chart(&ValueRange::all(self.graph)))
            h3 { "Lowered" (name) }
            @match &self.lowered {
                Ok(lowered) => (lowering::tabs(id, self.graph, targets, lowered, console)),
                Err(error) => (not_lowered(error)),
            }
        }
    }
}

fn chapter_id(position: usize) -> String {
    format!("file{}", position + 1)
}

fn badge(verdict: Verdict) -> Markup {
    html! { span class={ "badge " (verdict) } { (verdict) } }
}

fn not_lowered(error: &Error) -> Markup {
    html! { p.aside { "It could not be lowered: " (prose(&error.message)) "." } }
}

/// A sentence of a diagnostic, with code where it has backticks.
fn prose(text: &str) -> Markup {
    html! {
        @for (position, part) in text.split('`').enumerate() {
            @if position % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}
