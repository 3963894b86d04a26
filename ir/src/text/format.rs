//! Lays out a file's statements with the comments and blank lines between them.

use super::syntax::Statement;

/// `source` in canonical form, given its statements.
pub(super) fn file(source: &str, statements: &[Statement]) -> String {
    let mut text = String::new();
    let mut position = 0;
    for Statement { kind, span } in statements {
        push_gap(&mut text, &source[position..span.start]);
        let written = &source[span.start..span.end];
        // A comment inside brackets belongs to its line, so that statement keeps its lines.
        if written.contains('#') && written.contains(['\n', '\r']) {
            text += &lines(written)
                .map(str::trim_end)
                .collect::<Vec<_>>()
                .join("\n");
        } else {
            text += &kind.to_string();
        }
        position = span.end;
    }
    push_gap(&mut text, &source[position..]);
    text.truncate(text.trim_end().len());
    text + "\n"
}

/// Adds what lies between two statements: the comment that ends the first one's line, then whole
/// lines of comment, with one blank line for each run of them.
fn push_gap(text: &mut String, gap: &str) {
    let mut comments = lines(gap).map(|line| line.find('#').map(|at| line[at..].trim_end()));
    if !text.is_empty() {
        if let Some(Some(trailing)) = comments.next() {
            *text += "  ";
            *text += trailing;
        }
        text.push('\n');
    }
    let mut comments = comments.peekable();
    while let Some(comment) = comments.next() {
        let is_indentation = comments.peek().is_none();
        match comment {
            Some(comment) => *text += comment,
            None if is_indentation || text.is_empty() || text.ends_with("\n\n") => continue,
            None => {}
        }
        text.push('\n');
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split("\r\n").flat_map(|part| part.split(['\n', '\r']))
}
