//! The tokens of a file. MLIR parses it; these only find places in it, and keep from MLIR what would
//! exhaust its stack.

use actlow_ir::{Error, Span};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The deepest nesting of brackets, counted through aliases.
const MAX_DEPTH: usize = 512;

/// The most tokens that the aliases in one alias may stand for.
const MAX_EXPANSION: usize = 1 << 20;

/// The most operators in one affine expression, which MLIR parses by recursion.
const MAX_OPERATORS: usize = 512;

/// How much of a location is shown, in bytes.
const MAX_SHOWN: usize = 240;

#[derive(Debug)]
pub(super) struct Text {
    pub source: String,
    tokens: Vec<Span>,
    aliases: FxHashMap<String, Alias>,
}

/// What `#name` or `!name` stands for.
#[derive(Debug, Default)]
struct Alias {
    tokens: Range<usize>,
    depth: usize,
    expansion: usize,
}

impl Text {
    pub fn new(source: String) -> Result<Self, Error> {
        if let Some(start) = source.find('\0') {
            let end = start + 1;
            return Err(Error::new("MLIR's text holds no NUL").at(Span { start, end }));
        }
        let mut text = Self {
            tokens: tokens(&source),
            source,
            aliases: FxHashMap::default(),
        };
        text.aliases = text.measure()?;
        Ok(text)
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// A token, or nothing past either end.
    pub fn word(&self, index: usize) -> &str {
        let span = self.tokens.get(index);
        span.map_or("", |span| &self.source[span.start..span.end])
    }

    /// The token `back` before this one.
    pub fn before(&self, index: usize, back: usize) -> &str {
        self.word(index.wrapping_sub(back))
    }

    /// The bytes of a token, or of the last one.
    pub fn span(&self, index: usize) -> Span {
        let token = self.tokens.get(index).or(self.tokens.last());
        token.copied().unwrap_or(Span { start: 0, end: 0 })
    }

    /// The bytes of some tokens.
    pub fn bytes(&self, tokens: &Range<usize>) -> Range<usize> {
        let start = self.span(tokens.start).start;
        start..self.span(tokens.end.saturating_sub(1)).end.max(start)
    }

    /// The token that holds a byte, or else the next.
    pub fn token_at(&self, byte: usize) -> usize {
        self.tokens.partition_point(|token| token.end <= byte)
    }

    pub fn defines_alias(&self, index: usize) -> bool {
        self.word(index).starts_with(['#', '!']) && self.word(index + 1) == "="
    }

    /// The token after the group that opens at `index`.
    pub fn after_group(&self, index: usize) -> usize {
        let mut depth = 0_usize;
        let closes = |&index: &usize| {
            match self.word(index) {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth == 0
        };
        let last = (index..self.len()).find(closes);
        last.map_or(self.len(), |last| last + 1)
    }

    /// Whether this keyword follows a `linalg` op's operands, and lacks its `= [0, 1]`.
    fn has_bad_axes(&self, index: usize) -> bool {
        if self.before(index, 1) != ")" || self.word(index + 1) != "=" {
            return false;
        }
        let list = &self.source[self.bytes(&(index + 2..self.after_group(index + 2)))];
        let axes = list.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        let is_whole = |axis: &str| axis.trim().parse::<i64>().is_ok();
        !axes.is_some_and(|axes| axes.trim().is_empty() || axes.split(',').all(is_whole))
    }

    /// Whether this token starts the `loc(...)` that follows an op or an argument.
    pub fn starts_location(&self, index: usize) -> bool {
        self.word(index) == "loc"
            && self.word(index + 1) == "("
            && !matches!(self.before(index, 1), "=" | "," | "[" | "(" | "<")
    }

    /// The source with blanks for those, so that MLIR gives each op its place in this file.
    pub fn without_locations(&self) -> String {
        let (mut blanked, mut index) = (String::with_capacity(self.source.len()), 0);
        while index < self.len() {
            if !self.starts_location(index) {
                index += 1;
                continue;
            }
            let location = index..self.after_group(index + 1);
            let bytes = self.bytes(&location);
            blanked += &self.source[blanked.len()..bytes.start];
            let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
            blanked.extend(self.source[bytes].bytes().map(blank));
            index = location.end;
        }
        let rest = &self.source[blanked.len()..];
        blanked + rest
    }

    /// A location on one line, with its aliases written out.
    pub fn expanded(&self, location: Range<usize>) -> String {
        let (mut shown, mut pending) = (String::new(), vec![location]);
        while let Some(tokens) = pending.last_mut() {
            let Some(index) = tokens.next() else {
                pending.pop();
                continue;
            };
            let word = self.word(index);
            let bytes = self.span(index.wrapping_sub(1)).end..self.span(index).start;
            if bytes.start < bytes.end && !shown.is_empty() {
                shown.push(' ');
            }
            match self.aliases.get(word).map(|alias| &alias.tokens) {
                _ if shown.len() > MAX_SHOWN || pending.len() > MAX_DEPTH => return shown + "...",
                Some(inner) if self.word(inner.start) == "loc" => {
                    pending.push(inner.start + 2..inner.end - 1);
                }
                _ => shown += word,
            }
        }
        shown
    }

    /// The hexadecimal string of each resource, by its name.
    pub fn resources(&self) -> FxHashMap<&str, &str> {
        let section = (0..self.len()).skip_while(|&index| self.word(index) != "{-#");
        let blobs = section.filter(|&index| self.word(index).starts_with("\"0x"));
        let entry = |index| (self.before(index, 2).trim_matches('"'), self.word(index));
        blobs.map(entry).collect()
    }

    /// Finds the aliases, and refuses what is past a limit.
    fn measure(&self) -> Result<FxHashMap<String, Alias>, Error> {
        let mut aliases = FxHashMap::<String, Alias>::default();
        let mut defining: Option<(&str, Alias)> = None;
        let (mut open, mut operators) = (Vec::new(), 0);
        for index in 0..=self.len() {
            let word = self.word(index);
            if open.is_empty() && self.starts_item(index) {
                aliases.extend(defining.take().map(|(name, mut alias)| {
                    alias.tokens.end = index;
                    (name.into(), alias)
                }));
                if self.defines_alias(index) {
                    let mut alias = Alias::default();
                    alias.tokens.start = index + 2;
                    defining = Some((word, alias));
                    continue;
                }
            }
            match word {
                // MLIR 22 crashes on these slips.
                "permutation" | "dimensions" if self.has_bad_axes(index) => {
                    let error = Error::new(format!("`{word}` needs a list of integers"));
                    return Err(error.at(self.span(index)));
                }
                "array" if [1, 2].map(|next| self.word(index + next)) == ["<", "index"] => {
                    let error = Error::new("an `array` holds integers or floats, not `index`");
                    return Err(error
                        .at(self.span(index + 2))
                        .with_help("write `array<i64: ...>`"));
                }
                "(" | "[" | "{" | "<" => open.push(word),
                ">" => drop(open.pop_if(|bracket| *bracket == "<")),
                ")" | "]" | "}" => while open.pop() == Some("<") {},
                "+" | "-" | "*" | "mod" | "floordiv" | "ceildiv" => operators += 1,
                "," | "=" => operators = 0,
                _ => {}
            }
            let named = aliases.get(word);
            let depth = open.len() + named.map_or(0, |alias| alias.depth);
            let expansion = defining.as_mut().map_or(0, |(_, alias)| {
                alias.depth = alias.depth.max(depth);
                alias.expansion += named.map_or(0, |it| it.tokens.len() + it.expansion);
                alias.expansion
            });
            let (what, limit) = match () {
                () if depth > MAX_DEPTH => ("this is nested deeper", MAX_DEPTH),
                () if operators > MAX_OPERATORS => ("this has more operators", MAX_OPERATORS),
                () if expansion > MAX_EXPANSION => ("this alias has more tokens", MAX_EXPANSION),
                () => continue,
            };
            let error = Error::new(format!("{what} than the limit of {limit}"));
            return Err(error.at(self.span(index)));
        }
        Ok(aliases)
    }

    /// Whether a token outside all brackets starts an alias, an op or the resources, or is the end.
    fn starts_item(&self, index: usize) -> bool {
        let word = self.word(index);
        self.defines_alias(index)
            || matches!(word, "" | "module" | "builtin.module" | "func.func" | "{-#")
            || (word.starts_with('"') && self.word(index + 1) == "(")
    }
}

fn tokens(source: &str) -> Vec<Span> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    while let Some(first) = source[start..].chars().next() {
        let rest = &source[start..];
        let word = |also: &str| {
            let ends = |it: char| !it.is_ascii_alphanumeric() && !also.contains(it);
            rest[1..].find(ends).map_or(rest.len(), |end| end + 1)
        };
        let is_comment = rest.starts_with("//");
        let length = match first {
            _ if is_comment => rest.find(['\n', '\r']).unwrap_or(rest.len()),
            _ if rest.starts_with("{-#") || rest.starts_with("#-}") => 3,
            _ if rest.starts_with("->") => 2,
            _ if rest.starts_with("@\"") => 1 + string(&rest[1..]),
            '"' => string(rest),
            '%' => word("_$.-#"),
            '#' | '!' | '^' => word("_$.-"),
            '@' | '_' | 'a'..='z' | 'A'..='Z' | '0'..='9' => word("_$."),
            _ => first.len_utf8(),
        };
        let end = start + length;
        if !is_comment && !first.is_whitespace() {
            tokens.push(Span { start, end });
        }
        start = end;
    }
    tokens
}

/// The length of the string with which `text` starts.
fn string(text: &str) -> usize {
    let mut is_escaped = true;
    let ends = |byte: u8| {
        let ends = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    };
    text.bytes().position(ends).map_or(text.len(), |at| at + 1)
}
