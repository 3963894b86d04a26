//! Splits text into tokens.

use crate::{Error, Number, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Name,
    Number,
    /// A string, with its quotes.
    Text,
    Symbol,
    /// The end of a line outside any brackets.
    Newline,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    pub span: Span,
}

/// Longer symbols come first. Those that we only explain are here so that the parser can place them.
const SYMBOLS: [&str; 33] = [
    "**", "<=", ">=", "==", "!=", "//", "&&", "||", "+", "-", "*", "/", "<", ">", "&", "|", "~",
    "=", ":", ",", "(", ")", "[", "]", "^", "%", "@", "!", ".", ";", "?", "{", "}",
];

/// The most bytes in a file.
const MAX_BYTES: usize = 8 << 20;

/// The most characters in a number. Exact arithmetic on longer ones is slow.
const MAX_DIGITS: usize = 1100;

/// The tokens of `source`, less its comments, ending with [`Kind::End`].
pub(super) fn tokens(source: &str) -> Result<Vec<Token<'_>>, Error> {
    if source.len() > MAX_BYTES {
        return Err(Error::new("the text is larger than the limit of 8 MiB"));
    }
    let mut tokens = Vec::new();
    let mut depth = 0_usize;
    let mut start = 0;
    while let Some(first) = source[start..].chars().next() {
        let (kind, length) = measure(first, &source[start..]).map_err(|(error, length)| {
            error.at(Span {
                start,
                end: start + length,
            })
        })?;
        let span = Span {
            start,
            end: start + length,
        };
        let text = &source[start..span.end];
        match text {
            "(" | "[" => depth += 1,
            ")" | "]" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if let Some(kind) = kind.filter(|&kind| kind != Kind::Newline || depth == 0) {
            tokens.push(Token { kind, text, span });
        }
        start = span.end;
    }
    let last = tokens.iter().rfind(|token| token.kind != Kind::Newline);
    let end = last.map_or(0, |token| token.span.end);
    tokens.push(Token {
        kind: Kind::End,
        text: "",
        span: Span { start: end, end },
    });
    Ok(tokens)
}

/// The kind and the length of what `rest` begins with. Spaces and comments have no kind.
fn measure(first: char, rest: &str) -> Result<(Option<Kind>, usize), (Error, usize)> {
    let line = || &rest[..rest.find(['\n', '\r']).unwrap_or(rest.len())];
    let starts_number = rest
        .strip_prefix('.')
        .unwrap_or(rest)
        .starts_with(|c: char| c.is_ascii_digit());
    Ok(match first {
        '\n' | '\r' => (Some(Kind::Newline), 1),
        '#' => (None, line().len()),
        '\\' if line().trim_end() == "\\" => {
            let after = &rest[line().len()..];
            let ending = if after.starts_with("\r\n") { 2 } else { 1 };
            (None, line().len() + ending.min(after.len()))
        }
        '"' | '\'' => match rest[1..]
            .find([first, '\n', '\r'])
            .filter(|&end| rest[1 + end..].starts_with(first))
        {
            Some(end) => (Some(Kind::Text), end + 2),
            None => return Err((Error::new("this string is never closed"), line().len())),
        },
        _ if first.is_whitespace() || first == '\u{feff}' => (None, first.len_utf8()),
        _ if starts_number => (Some(Kind::Number), number_length(rest)?),
        _ if starts_name(first) => (
            Some(Kind::Name),
            rest.find(|c| !continues_name(c)).unwrap_or(rest.len()),
        ),
        _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => (Some(Kind::Symbol), symbol.len()),
            None => return Err((stray(first), first.len_utf8())),
        },
    })
}

pub(super) fn starts_name(c: char) -> bool {
    c == '_' || unicode_ident::is_xid_start(c)
}

pub(super) fn continues_name(c: char) -> bool {
    unicode_ident::is_xid_continue(c)
}

/// The exact value of a number token.
pub(super) fn number(text: &str) -> Option<Number> {
    Number::parse(&text.replace('_', ""))
}

/// Whether `text` is one number, within the limits.
pub(super) fn is_number(text: &str) -> bool {
    number_length(text).is_ok_and(|length| length == text.len())
}

fn number_length(rest: &str) -> Result<usize, (Error, usize)> {
    let ends = |&(at, c): &(usize, char)| match c {
        '+' | '-' => !rest[..at].ends_with(['e', 'E']),
        _ => c != '.' && !continues_name(c),
    };
    let length = rest
        .char_indices()
        .find(ends)
        .map_or(rest.len(), |(at, _)| at);
    let text = &rest[..length];
    let error = if length > MAX_DIGITS {
        Error::new(format!(
            "this number is longer than the limit of {MAX_DIGITS} characters"
        ))
    } else if text.replace('_', "").parse::<f64>().is_err() {
        Error::new(format!("`{text}` is not a number"))
            .with_help("numbers are decimal, with no suffix, and a product needs its `*`")
    } else if number(text).is_none() {
        Error::new(format!(
            "the exponent of this number is past the limit of ±{}",
            Number::MAX_EXPONENT
        ))
    } else {
        return Ok(length);
    };
    Err((error, length))
}

fn stray(c: char) -> Error {
    let error = Error::new(format!("unexpected character {c:?}"));
    let meant = match c {
        '−' | '–' => "-",
        '×' | '·' => "*",
        '÷' => "/",
        '≤' => "<=",
        '≥' => ">=",
        '²' => "** 2",
        '³' => "** 3",
        '√' => "sqrt(x)",
        '∞' => "inf",
        '“' | '”' | '‘' | '’' => "\"",
        _ => return error,
    };
    error.with_help(format!("write `{meant}`"))
}
