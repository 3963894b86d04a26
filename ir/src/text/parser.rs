//! Turns tokens into statements, with Python's precedence.

use super::habits;
use super::lexer::{self, Kind, Token};
use super::syntax::{
    CallArgument, Expr, ExprKind, Link, Name, Operator, Precedence, Statement, StatementKind,
    Suffix, SuffixKind,
};
use crate::suggest::listed;
use crate::{DType, Error, Func, Span};

/// The deepest that brackets, signs and powers may nest.
const MAX_NESTING: usize = 100;

/// The statements of a file.
pub(super) fn statements(source: &str) -> Result<Vec<Statement>, Error> {
    let mut parser = Parser {
        tokens: lexer::tokens(source)?,
        next: 0,
        nesting: 0,
    };
    let mut statements = Vec::new();
    loop {
        match parser.peek().kind {
            Kind::End => return Ok(statements),
            Kind::Newline => parser.next += 1,
            _ => {
                let start = [0, 1, 2].map(|ahead| parser.ahead(ahead).text);
                let hinted = |error: Error| match habits::of_statement(start) {
                    Some(help) => error.with_help(help),
                    _ => error,
                };
                statements.push(parser.statement().map_err(hinted)?);
            }
        }
    }
}

struct Parser<'s> {
    /// Ends with [`Kind::End`], which is never passed.
    tokens: Vec<Token<'s>>,
    next: usize,
    nesting: usize,
}

impl<'s> Parser<'s> {
    fn statement(&mut self) -> Result<Statement, Error> {
        let first = self.peek();
        // A keyword is one only before a name, so `dim = 1` binds as it would in Python.
        let keyword = first.kind == Kind::Name && self.peek_second().kind == Kind::Name;
        self.next += usize::from(keyword);
        let kind = match first.text {
            _ if !keyword => self.binding(false)?,
            "input" => self.input()?,
            "dim" => StatementKind::Dim {
                name: self.name()?,
                range: self.range()?,
            },
            "output" => self.binding(true)?,
            other => {
                return Err(Error::new(format!("unknown keyword `{other}`"))
                    .at(first.span)
                    .with_help("a statement is `input x: f32[n]`, `dim n in [lo, hi]`, `a = ...` or `output y = ...`")
                    .suggesting(other, ["input", "dim", "output"]));
            }
        };
        if !matches!(self.peek().kind, Kind::Newline | Kind::End) {
            return Err(self.expected("the end of the line"));
        }
        Ok(Statement {
            kind,
            span: self.since(first.span),
        })
    }

    fn input(&mut self) -> Result<StatementKind, Error> {
        let form = |error: Error| {
            error.with_help("an input reads `input x: f32[rows, 8]`, and a scalar `input s: f32[]`")
        };
        let name = self.name()?;
        self.expect(":").map_err(form)?;
        let dtype = self.dtype()?;
        self.expect("[").map_err(form)?;
        let shape = self.items("]", Self::expression)?;
        let range = self.sees("in").then(|| self.range()).transpose()?;
        Ok(StatementKind::Input {
            name,
            dtype,
            shape,
            range,
        })
    }

    fn dtype(&mut self) -> Result<DType, Error> {
        let Name { text, span } = self.name().map_err(|_| self.expected("a type"))?;
        let found = DType::DECLARABLE
            .into_iter()
            .find(|dtype| dtype.name() == text);
        found.ok_or_else(|| {
            let names = DType::DECLARABLE.map(DType::name);
            let error = Error::new(format!("unknown type `{text}`")).at(span);
            let short = text.replace("float", "f").replace("int", "i");
            match &*short {
                "f64" | "double" => error.with_help("no target has f64; use `f32`"),
                _ => error
                    .with_help(format!("the types are {}", listed(names)))
                    .suggesting(&short, names),
            }
        })
    }

    fn range(&mut self) -> Result<Box<[Expr; 2]>, Error> {
        self.expect("in")?;
        let open = self.expect("[")?;
        let bounds = self.items("]", Self::expression)?;
        bounds.try_into().map_err(|_| {
            Error::new("a range has two bounds, as in `[lo, hi]`").at(self.since(open))
        })
    }

    fn binding(&mut self, output: bool) -> Result<StatementKind, Error> {
        let mut names = vec![self.name()?];
        while self.eat(",") {
            names.push(self.name()?);
        }
        self.expect("=").map_err(|error| match &*names[0].text {
            _ if self.sees(":") && !output => {
                error.with_help("to declare an input, begin the line with `input`")
            }
            "input" | "output" | "dim" => error.with_help("a name must follow the keyword"),
            _ if output => error.with_help("an output reads `output y = ...`"),
            _ => error,
        })?;
        Ok(StatementKind::Bind {
            output,
            names,
            value: self.expression()?,
        })
    }

    fn expression(&mut self) -> Result<Expr, Error> {
        self.binary(Precedence::Comparison)
    }

    /// An expression whose operators all bind at least as tightly as `loosest`.
    fn binary(&mut self, loosest: Precedence) -> Result<Expr, Error> {
        let start = self.peek().span;
        let mut left = self.unary()?;
        while let Some(precedence) = self
            .operator()
            .map(|operator| operator.precedence)
            .filter(|&next| next >= loosest)
        {
            let mut links = Vec::new();
            while let Some(operator) = self
                .operator()
                .filter(|operator| operator.precedence == precedence)
            {
                self.next += 1;
                let operand = self.nested(|parser| parser.binary(precedence.of_right_operand()))?;
                links.push(Link {
                    operator,
                    operand,
                    end: self.since(start).end,
                });
            }
            left = self.spanned(start, ExprKind::Chain(Box::new(left), links));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr, Error> {
        let sign = self.peek();
        if !(self.eat("-") || self.eat("~") || self.eat("+")) {
            return self.atom().and_then(|atom| self.suffixed(sign.span, atom));
        }
        let operand = self.nested(|parser| parser.binary(Precedence::Unary))?;
        Ok(match sign.text {
            "-" => self.spanned(sign.span, ExprKind::Unary(Func::Neg, Box::new(operand))),
            "~" => self.spanned(sign.span, ExprKind::Unary(Func::Not, Box::new(operand))),
            _ => operand,
        })
    }

    /// `first`, which began at `start`, and any attributes, methods and subscripts after it.
    fn suffixed(&mut self, start: Span, first: Expr) -> Result<Expr, Error> {
        let mut suffixes = Vec::new();
        while self.sees(".") || self.sees("[") {
            let kind = if self.eat(".") {
                let name = self.name()?.text;
                match self.eat("(") {
                    true => SuffixKind::Call(name, self.arguments()?),
                    false => SuffixKind::Attribute(name),
                }
            } else {
                SuffixKind::Item(self.subscript()?)
            };
            let end = self.since(start).end;
            suffixes.push(Suffix { kind, end });
        }
        Ok(match suffixes.is_empty() {
            true => first,
            false => self.spanned(start, ExprKind::Suffixed(Box::new(first), suffixes)),
        })
    }

    /// A whole number in brackets.
    fn subscript(&mut self) -> Result<i64, Error> {
        let open = self.expect("[")?;
        let sign = if self.eat("-") { -1 } else { 1 };
        match (self.peek().text.parse::<i64>(), self.peek_second().text) {
            (Ok(index), "]") => {
                self.next += 2;
                Ok(sign * index)
            }
            _ => Err(habits::subscript().at(open)),
        }
    }

    fn atom(&mut self) -> Result<Expr, Error> {
        let token = self.peek();
        let kind = match (token.kind, token.text) {
            (Kind::Name, "not") => return Err(self.expected("an expression")),
            (Kind::Name, _) if self.peek_second().text == "(" => {
                let name = self.name()?;
                self.next += 1;
                ExprKind::Call(name, self.arguments()?)
            }
            (Kind::Name, _) => ExprKind::Name(self.name()?.text),
            (Kind::Number, digits) => {
                self.next += 1;
                ExprKind::Number(digits.into())
            }
            (Kind::Text, quoted) => {
                self.next += 1;
                ExprKind::Text(quoted[1..quoted.len() - 1].into())
            }
            _ if self.eat("[") => ExprKind::List(self.items("]", Self::expression)?),
            _ if self.eat("(") => {
                let mut items = self.items(")", Self::expression)?;
                // With a comma it is a tuple, which serves as a list.
                if items.len() == 1 && self.tokens[self.next - 2].text != "," {
                    return Ok(items.remove(0));
                }
                ExprKind::List(items)
            }
            _ => return Err(self.expected("an expression")),
        };
        Ok(self.spanned(token.span, kind))
    }

    fn arguments(&mut self) -> Result<Vec<CallArgument>, Error> {
        let mut seen_keyword = false;
        self.items(")", |parser| {
            let keyword = (parser.peek_second().text == "=")
                .then(|| parser.name())
                .transpose()?;
            parser.next += usize::from(keyword.is_some());
            let value = parser.expression()?;
            if seen_keyword && keyword.is_none() {
                return Err(
                    Error::new("a positional argument follows a keyword argument").at(value.span),
                );
            }
            seen_keyword = keyword.is_some();
            Ok(CallArgument { keyword, value })
        })
    }

    /// What lies between the bracket just taken and `close`, split at commas.
    fn items<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let open = self.next - 1;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(
                self.nested(&mut item)
                    .map_err(|error| self.unclosed(open).unwrap_or(error))?,
            );
            if !self.sees(close) && !self.eat(",") {
                return Err(self
                    .unclosed(open)
                    .unwrap_or_else(|| self.expected(&format!("`,` or `{close}`"))));
            }
        }
        Ok(items)
    }

    /// Blames a bracket that nothing closes, rather than whatever the next line begins with.
    fn unclosed(&self, open: usize) -> Option<Error> {
        let mut depth = 0;
        let closed = self.tokens[open..].iter().any(|token| {
            depth += i64::from(matches!(token.text, "(" | "["))
                - i64::from(matches!(token.text, ")" | "]"));
            depth == 0
        });
        let Token { text, span, .. } = self.tokens[open];
        (!closed).then(|| Error::new(format!("this `{text}` is never closed")).at(span))
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        if self.nesting == MAX_NESTING {
            return Err(Error::new(format!(
                "this expression nests deeper than the limit of {MAX_NESTING}"
            ))
            .at(self.peek().span)
            .with_help("bind a part of it to a name"));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    fn name(&mut self) -> Result<Name, Error> {
        let Token {
            kind: Kind::Name,
            text,
            span,
        } = self.peek()
        else {
            return Err(self.expected("a name"));
        };
        self.next += 1;
        Ok(Name {
            text: text.into(),
            span,
        })
    }

    fn operator(&self) -> Option<Operator> {
        Operator::ALL
            .into_iter()
            .find(|operator| self.sees(operator.symbol))
    }

    fn peek(&self) -> Token<'s> {
        self.tokens[self.next]
    }

    fn peek_second(&self) -> Token<'s> {
        self.ahead(1)
    }

    fn ahead(&self, tokens: usize) -> Token<'s> {
        self.tokens[(self.next + tokens).min(self.tokens.len() - 1)]
    }

    fn sees(&self, text: &str) -> bool {
        self.peek().text == text
    }

    fn eat(&mut self, text: &str) -> bool {
        let seen = self.sees(text);
        self.next += usize::from(seen);
        seen
    }

    fn expect(&mut self, text: &str) -> Result<Span, Error> {
        let span = self.peek().span;
        if self.eat(text) {
            Ok(span)
        } else {
            Err(self.expected(&format!("`{text}`")))
        }
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        Span {
            end: self.tokens[self.next - 1].span.end,
            ..start
        }
    }

    fn spanned(&self, start: Span, kind: ExprKind) -> Expr {
        Expr {
            kind,
            span: self.since(start),
        }
    }

    fn expected(&self, wanted: &str) -> Error {
        let Token { kind, text, span } = self.peek();
        let (found, span) = match kind {
            Kind::Newline => (
                "the end of the line".into(),
                Span {
                    end: span.start,
                    ..span
                },
            ),
            Kind::End => ("the end of the file".into(), span),
            _ => (format!("`{text}`"), span),
        };
        let error = Error::new(format!("expected {wanted}, found {found}")).at(span);
        match habits::of_token(text) {
            Some(help) => error.with_help(help),
            None => error,
        }
    }
}
