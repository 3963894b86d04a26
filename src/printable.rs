//! Keeps a user's names from acting on the terminal or the file that shows them.

/// `text` with each control character escaped, but for those `kept`.
pub(crate) fn escaped(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() && !kept.contains(&c) {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

/// The same, for text that actlow may have coloured.
#[cfg(feature = "cli")]
pub(crate) fn escaped_but_for_colours(text: &str, kept: &[char]) -> String {
    let mut pieces = text.split('\x1b');
    let mut shown = escaped(pieces.next().unwrap_or_default(), kept);
    for piece in pieces {
        let codes = piece.strip_prefix('[').unwrap_or_default();
        let is_colour =
            (codes.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')).starts_with('m');
        shown += if is_colour { "\x1b" } else { "\\u{1b}" };
        shown += &escaped(piece, kept);
    }
    shown
}
