//! A file's text, with its faults marked.

use crate::cli::console::Console;
use crate::cli::verdicts::code_at;
use crate::{Origin, Span};
use maud::{Markup, html};

/// The most lines that are all shown. A longer file shows its start, and the lines around marks.
const MOST_LINES: usize = 120;
const CONTEXT: usize = 3;

/// The most characters of code that stand for a place.
const LONGEST_EXCERPT: usize = 48;

/// The place of one card.
pub struct Mark<'a> {
    pub number: usize,
    pub kind: &'a str,
    pub span: Span,
    pub title: &'a str,
}

/// A line without its end, and its first byte's position in the file.
type Line<'a> = (usize, &'a str);

pub fn marked(id: &str, text: &str, marks: &[Mark<'_>]) -> Markup {
    let lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len(), line.trim_end_matches(['\r', '\n'])))
    });
    let lines: Vec<Line<'_>> = lines.collect();
    let mut is_shown = vec![lines.len() <= MOST_LINES; lines.len()];
    let line_of = |byte: usize| lines.partition_point(|line| line.0 <= byte).max(1) - 1;
    let marked = marks
        .iter()
        .map(|it| (line_of(it.span.start), line_of(it.span.end)));
    for (first, last) in marked.chain([(0, 4 * CONTEXT)]) {
        is_shown[first.saturating_sub(CONTEXT)..lines.len().min(last + CONTEXT + 1)].fill(true);
    }
    html! {
        div.source {
            @for (position, &line) in lines.iter().enumerate() {
                @if is_shown[position] {
                    div data-line=(position + 1) { (marked_line(id, line, marks)) }
                } @else if position > 0 && is_shown[position - 1] {
                    div data-line="⋮" {}
                }
            }
        }
    }
}

/// Marks nest, so the line is cut at all their ends, and each piece goes to the narrowest over it.
fn marked_line(id: &str, (start, text): Line<'_>, marks: &[Mark<'_>]) -> Markup {
    let end = start + text.len();
    let marks = Vec::from_iter(
        marks
            .iter()
            .filter(|it| it.span.start < end && it.span.end > start),
    );
    let ends = marks.iter().flat_map(|it| [it.span.start, it.span.end]);
    let mut cuts: Vec<_> = ends
        .chain([start, end])
        .map(|it| it.clamp(start, end))
        .collect();
    cuts.sort_unstable();
    cuts.dedup();
    let over = |from| {
        let over = marks
            .iter()
            .filter(|it| (it.span.start..it.span.end).contains(&from));
        over.min_by_key(|it| it.span.end - it.span.start)
    };
    html! {
        code.comment[text.trim_start().starts_with('#')] {
            @for (&from, &to) in cuts.iter().zip(&cuts[1..]) {
                @let piece = text.get(from - start..to - start).unwrap_or_default();
                @match over(from) {
                    Some(mark) => { mark class=(mark.kind) title=(mark.title) { (piece) } }
                    None => (piece),
                }
                @for mark in marks.iter().filter(|it| it.span.end == to) {
                    a class={ "number " (mark.kind) } href={ "#" (id) "-finding" (mark.number) } title=(mark.title) { (mark.number) }
                }
            }
        }
    }
}

/// `4:27 tanh(u)`, or nothing for what has no place.
pub fn place(origin: Origin, console: &Console) -> Markup {
    let code = code_at(origin, console);
    let excerpt = match code.char_indices().nth(LONGEST_EXCERPT) {
        Some((end, _)) => format!("{}…", &code[..end]),
        None => code,
    };
    html! {
        @if !excerpt.is_empty() {
            span.position { (console.line_and_column(origin)) } " " code { (excerpt) }
        }
    }
}
