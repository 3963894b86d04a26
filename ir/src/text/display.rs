//! The canonical text of a syntax tree: one line a statement, and no needless parentheses.

use super::syntax::{CallArgument, Expr, ExprKind, Precedence, StatementKind, SuffixKind};
use crate::Func;
use std::fmt::{self, Display, Formatter};

impl Display for StatementKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input {
                name,
                dtype,
                shape,
                range,
            } => {
                write!(f, "input {}: {dtype}[{}]", name.text, Commas(shape))?;
                range
                    .iter()
                    .try_for_each(|range| write!(f, " in [{}]", Commas(&range[..])))
            }
            Self::Dim { name, range } => write!(f, "dim {} in [{}]", name.text, Commas(&range[..])),
            Self::Bind {
                output,
                names,
                value,
            } => {
                let names: Vec<_> = names.iter().map(|name| &name.text).collect();
                write!(
                    f,
                    "{}{} = {value}",
                    if *output { "output " } else { "" },
                    Commas(&names)
                )
            }
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.kind {
            ExprKind::Number(digits) => f.write_str(&tidy(digits)),
            ExprKind::Name(name) if name == "True" || name == "False" => {
                f.write_str(&name.to_lowercase())
            }
            ExprKind::Name(name) => f.write_str(name),
            ExprKind::Text(text) if text.contains('"') => write!(f, "'{text}'"),
            ExprKind::Text(text) => write!(f, "\"{text}\""),
            ExprKind::List(items) => write!(f, "[{}]", Commas(items)),
            ExprKind::Call(name, arguments) => write!(f, "{}({})", name.text, Commas(arguments)),
            ExprKind::Unary(func, operand) => {
                f.write_str(if *func == Func::Not { "~" } else { "-" })?;
                operand.write_operand(f, |inner| inner < Precedence::Unary)
            }
            ExprKind::Chain(first, links) => {
                let own = links[0].operator.precedence;
                first.write_operand(f, |inner| {
                    inner < own || (inner == own && !own.groups_from_the_left())
                })?;
                links.iter().try_for_each(|link| {
                    write!(f, " {} ", link.operator.symbol)?;
                    link.operand
                        .write_operand(f, |inner| inner < own.of_right_operand())
                })
            }
            ExprKind::Suffixed(first, suffixes) => {
                match first.kind {
                    ExprKind::Number(_) => write!(f, "({first})")?,
                    _ => first.write_operand(f, |_| true)?,
                }
                suffixes.iter().try_for_each(|suffix| match &suffix.kind {
                    SuffixKind::Attribute(name) => write!(f, ".{name}"),
                    SuffixKind::Call(name, arguments) => {
                        write!(f, ".{name}({})", Commas(arguments))
                    }
                    SuffixKind::Item(index) => write!(f, "[{index}]"),
                })
            }
        }
    }
}

impl Expr {
    fn write_operand(
        &self,
        f: &mut Formatter<'_>,
        too_loose: impl Fn(Precedence) -> bool,
    ) -> fmt::Result {
        if self.precedence().is_some_and(too_loose) {
            write!(f, "({self})")
        } else {
            self.fmt(f)
        }
    }
}

impl Display for CallArgument {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.keyword {
            Some(keyword) => write!(f, "{}={}", keyword.text, self.value),
            None => self.value.fmt(f),
        }
    }
}

/// Keeps the author's digits, with one on each side of the point and a small `e`.
fn tidy(number: &str) -> String {
    let (digits, exponent) = number.split_at(number.find(['e', 'E']).unwrap_or(number.len()));
    let zero_if = |bare: bool| if bare { "0" } else { "" };
    let (before, after) = (
        zero_if(digits.starts_with('.')),
        zero_if(digits.ends_with('.')),
    );
    format!("{before}{digits}{after}{}", exponent.to_lowercase())
}

struct Commas<'a, T>(&'a [T]);

impl<T: Display> Display for Commas<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, item) in self.0.iter().enumerate() {
            write!(f, "{}{item}", if index > 0 { ", " } else { "" })?;
        }
        Ok(())
    }
}
