//! Runs a file's statements on a builder.

use super::lexer;
use super::syntax::{
    self, CallArgument, Expr, ExprKind, Link, Name, Operator, Precedence, Statement, StatementKind,
};
use crate::ops::{Definition, Kind};
use crate::{Argument, Builder, DType, Dim, Error, Func, Graph, NodeId, Number, Span, Type, Value};
use rustc_hash::FxHashSet;
use std::collections::{BTreeMap, BTreeSet};

/// The most items in a list. Each use of a name that is bound to one copies it.
const MAX_ITEMS: usize = 1024;

/// For each name that a statement binds, its node if it is a tensor.
pub(super) type Bound = Vec<Option<NodeId>>;

/// The graph that `statements` describe, and what each of them binds.
pub(super) fn graph(statements: &[Statement]) -> Result<(Graph, Vec<Bound>), Error> {
    let builder = Builder::new();
    let mut scope = Scope {
        builder: &builder,
        names: BTreeMap::new(),
        dims: BTreeSet::new(),
        watched: super::watched::bindings(statements),
    };
    let mut values = Vec::new();
    for statement in statements {
        scope.statement(statement)?;
        builder.status()?;
        let node = |name| match &scope.names[name] {
            Argument::Value(value) => Some(value.id()),
            _ => None,
        };
        values.push(statement.bound_names().map(node).collect());
    }
    scope.check_promised_dims(statements)?;
    builder.inspect(check_input_dims)?;
    Ok((builder.finish()?, values))
}

pub(super) struct Scope<'b, 's> {
    pub builder: &'b Builder,
    names: BTreeMap<&'s str, Argument<'b>>,
    /// The dimensions of the inputs so far.
    dims: BTreeSet<String>,
    /// Where the names that `grad` varies are bound.
    watched: FxHashSet<Span>,
}

/// What a name that is no constant stands for. `n = norm(x)` does not hide the dimension `n` from a shape.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    /// What was bound to it, or else a dimension.
    Value,
    /// A dimension, or else what was bound to it.
    Size,
    /// The size bound to it, or else a dimension, which may be new.
    Declaration,
}

impl<'b, 's> Scope<'b, 's> {
    fn statement(&mut self, statement: &'s Statement) -> Result<(), Error> {
        match &statement.kind {
            StatementKind::Input {
                name,
                dtype,
                shape,
                range,
            } => {
                let size = |size| self.size(size, Context::Declaration);
                let shape: Vec<_> = shape.iter().map(size).collect::<Result<_, _>>()?;
                self.dims
                    .extend(shape.iter().flat_map(Dim::names).map(String::from));
                self.builder.at(name.span);
                let input = self.builder.input(&name.text, Type::new(*dtype, shape));
                if let Some([lo, hi]) = range.as_deref() {
                    let bounds = (self.bound(lo)?, self.bound(hi)?);
                    self.builder.at(Span {
                        end: hi.span.end,
                        ..lo.span
                    });
                    self.builder.promise(&name.text, bounds.0, bounds.1);
                }
                self.bind(name, input.into())
            }
            StatementKind::Dim { name, range } => {
                let [lo, hi] = &**range;
                let sizes = self.fixed_size(lo)?..=self.fixed_size(hi)?;
                self.builder.at(Span {
                    end: hi.span.end,
                    ..lo.span
                });
                self.builder.dim(&name.text, sizes);
                Ok(())
            }
            StatementKind::Bind {
                output,
                names,
                value,
            } => {
                let result = match &value.kind {
                    ExprKind::Suffixed(first, suffixes) if names.len() > 1 => {
                        self.suffixed(first, suffixes, value.span, true)
                    }
                    _ => self.value(value),
                };
                let results = unpacked(result?, names.len());
                for (name, result) in names.iter().zip(results.map_err(|it| it.at(value.span))?) {
                    let result = self.watched(name, result);
                    if *output {
                        let tensor = self.as_tensor(result.clone(), value.span)?.concrete();
                        self.builder.at(name.span);
                        self.builder.output(&name.text, tensor);
                    } else if let Argument::Value(tensor) = result {
                        self.builder.name(&name.text, tensor);
                    }
                    self.bind(name, result)?;
                }
                Ok(())
            }
        }
    }

    /// `value`, as a variable of its own if some `grad` is with respect to this binding.
    fn watched(&self, name: &Name, value: Argument<'b>) -> Argument<'b> {
        match value {
            Argument::Value(tensor) if self.watched.contains(&name.span) => tensor.watch().into(),
            other => other,
        }
    }

    fn bind(&mut self, name: &'s Name, value: Argument<'b>) -> Result<(), Error> {
        if syntax::is_reserved(&name.text) {
            return Err(
                Error::new(format!("`{}` is built in, and cannot be bound", name.text))
                    .at(name.span),
            );
        }
        self.names.insert(&name.text, value);
        Ok(())
    }

    /// A promise on a dimension that no input has is a misspelling, and would silently promise nothing.
    fn check_promised_dims(&self, statements: &[Statement]) -> Result<(), Error> {
        let mut promised = BTreeSet::new();
        for statement in statements {
            let StatementKind::Dim {
                name: Name { text, span },
                ..
            } = &statement.kind
            else {
                continue;
            };
            if !self.dims.contains(text) {
                let error = Error::new(format!("no input has a dimension `{text}`")).at(*span);
                return Err(error.suggesting(text, self.dims.iter().map(String::as_str)));
            }
            if !promised.insert(text) {
                return Err(
                    Error::new(format!("the dimension `{text}` already has a range")).at(*span),
                );
            }
        }
        Ok(())
    }

    pub fn is_bound(&self, name: &str) -> bool {
        self.names.contains_key(name)
    }

    pub fn value(&self, expr: &Expr) -> Result<Argument<'b>, Error> {
        self.expression(expr, Context::Value)
    }

    fn expression(&self, expr: &Expr, context: Context) -> Result<Argument<'b>, Error> {
        self.builder.at(expr.span);
        let result = match &expr.kind {
            ExprKind::Number(digits) => {
                let number = lexer::number(digits)
                    .ok_or_else(|| Error::new("this is not a number").at(expr.span))?;
                self.builder.literal(number).into()
            }
            ExprKind::Name(name) => self
                .lookup(name, context)
                .ok_or_else(|| self.unknown(name).at(expr.span))?,
            ExprKind::Text(text) => text.as_str().into(),
            ExprKind::List(items) if items.len() > MAX_ITEMS => {
                let message = format!("this list is longer than the limit of {MAX_ITEMS} items");
                return Err(Error::new(message).at(expr.span));
            }
            ExprKind::List(items) => items
                .iter()
                .map(|item| self.item(item, context))
                .collect::<Result<_, _>>()?,
            ExprKind::Call(name, arguments) if name.text == "float" => {
                self.float(arguments, expr.span)?
            }
            ExprKind::Call(name, arguments) => self.call(name, arguments, expr.span)?,
            ExprKind::Suffixed(first, suffixes) => {
                self.suffixed(first, suffixes, expr.span, false)?
            }
            ExprKind::Unary(func, operand) => {
                let operand = self.tensor(operand, context)?;
                self.builder.at(expr.span);
                operand.map(*func).into()
            }
            ExprKind::Chain(..) => self.chains(expr, context)?.into(),
        };
        self.builder.status()?;
        Ok(result)
    }

    fn item(&self, expr: &Expr, context: Context) -> Result<Argument<'b>, Error> {
        match self.expression(expr, context)? {
            Argument::List(_) => Err(Error::new("a list cannot hold a list").at(expr.span)),
            item => Ok(item),
        }
    }

    /// A chain whose first operand may be a chain too. No bracket limits that nesting, so it loops.
    fn chains(&self, mut first: &Expr, context: Context) -> Result<Value<'b>, Error> {
        let mut chains = Vec::new();
        while let ExprKind::Chain(inner, links) = &first.kind {
            chains.push((&**inner, links, first.span));
            first = inner;
        }
        let mut result = self.tensor(first, context);
        for (first, links, span) in chains.into_iter().rev() {
            result = result
                .map_err(|error| regrouped(error, first, links))
                .and_then(|left| self.chain(left, links, span, context));
        }
        result
    }

    fn chain(
        &self,
        mut left: Value<'b>,
        links: &[Link],
        span: Span,
        context: Context,
    ) -> Result<Value<'b>, Error> {
        let compares = links[0].operator.precedence == Precedence::Comparison;
        let mut all_hold = None;
        for link in links {
            let right = (self.tensor(&link.operand, context))
                .map_err(|error| regrouped(error, &link.operand, links))?;
            self.builder.at(Span {
                end: link.end,
                ..span
            });
            let operands = if link.operator.is_reversed() {
                [right, left]
            } else {
                [left, right]
            };
            left = match link.operator {
                Operator::MATMUL => left.matmul(right),
                operator => self.builder.map(operator.func, &operands),
            };
            if compares {
                // `a < b < c` is `(a < b) & (b < c)`.
                all_hold = Some(all_hold.map_or(left, |earlier| earlier & left));
                left = right;
            }
        }
        self.builder.status()?;
        Ok(all_hold.unwrap_or(left))
    }

    fn call(
        &self,
        name: &Name,
        arguments: &[CallArgument],
        span: Span,
    ) -> Result<Argument<'b>, Error> {
        let definition = Definition::named(&name.text).map_err(|error| error.at(name.span))?;
        let (mut positional, mut keywords) = (Vec::new(), Vec::new());
        for (index, CallArgument { keyword, value }) in arguments.iter().enumerate() {
            let position = match keyword {
                Some(keyword) => definition
                    .position(&keyword.text)
                    .map_err(|error| error.at(keyword.span))?,
                None => index,
            };
            let context = match definition
                .parameters
                .get(position)
                .map(|parameter| parameter.kind)
            {
                Some(Kind::Whole | Kind::Wholes) => Context::Size,
                _ => Context::Value,
            };
            let argument = self.expression(value, context)?;
            match keyword {
                Some(keyword) => keywords.push((keyword.text.as_str(), argument)),
                None => positional.push(argument),
            }
        }
        self.builder.at(span);
        let results = self.builder.call_for_all(&name.text, positional, keywords);
        Ok(match results[..] {
            [result] => result.into(),
            _ => results.into_iter().collect(),
        })
    }

    fn lookup(&self, name: &str, context: Context) -> Option<Argument<'b>> {
        let dim = || Dim::named(name).into();
        let declared = || self.dims.contains(name).then(dim);
        let bound = || self.names.get(name).cloned();
        let builtin = match name {
            "pi" => Some(self.builder.literal(Number::Pi).into()),
            "inf" => Some(self.builder.literal(Number::Infinity).into()),
            "true" | "True" => Some(true.into()),
            "false" | "False" => Some(false.into()),
            "None" => Some(Argument::None),
            _ => DType::DECLARABLE
                .into_iter()
                .find(|dtype| dtype.name() == name)
                .map(Into::into),
        };
        builtin.or_else(|| match context {
            Context::Value => bound().or_else(declared),
            Context::Size => declared().or_else(bound),
            Context::Declaration => {
                let size = declared().or_else(|| Kind::Whole.accept(self.builder, bound()?));
                Some(size.unwrap_or_else(dim))
            }
        })
    }

    fn unknown(&self, name: &str) -> Error {
        let error = Error::new(format!("unknown name `{name}`"));
        let error = match (name, Definition::named(name)) {
            (_, Ok(op)) => error.with_help(format!(
                "call the op as `{}`, or put a string in quotes",
                op.signature()
            )),
            ("e", _) => error.with_help("for Euler's number, write `exp(1)`"),
            ("f64", _) => return error.with_help("no target has f64; use `f32`"),
            ("π", _) => error.with_help("write `pi`"),
            _ => error,
        };
        let known = self
            .names
            .keys()
            .copied()
            .chain(self.dims.iter().map(String::as_str));
        error.suggesting(
            name,
            known
                .chain(syntax::CONSTANTS)
                .chain(DType::DECLARABLE.map(DType::name)),
        )
    }

    fn tensor(&self, expr: &Expr, context: Context) -> Result<Value<'b>, Error> {
        self.as_tensor(self.expression(expr, context)?, expr.span)
    }

    fn as_tensor(&self, argument: Argument<'b>, span: Span) -> Result<Value<'b>, Error> {
        self.builder.at(span);
        let is_pair = matches!(&argument, Argument::List(items)
            if matches!(items[..], [Argument::Value(first), _] if first.rank() > 0));
        let error = || Error::new(format!("expected {}", Kind::Tensor)).at(span);
        match Kind::Tensor.accept(self.builder, argument) {
            Some(Argument::Value(value)) => Ok(value),
            _ if is_pair => Err(error().with_help("bind both results, as in `v, i = topk(x, 2)`")),
            _ => Err(error()),
        }
    }

    fn size(&self, expr: &Expr, context: Context) -> Result<Dim, Error> {
        match Kind::Whole.accept(self.builder, self.expression(expr, context)?) {
            Some(Argument::Dim(dim)) => Ok(dim),
            _ => Err(Error::new(
                "a size is made of whole numbers and dimensions, with `+`, `-` and `*`",
            )
            .at(expr.span)),
        }
    }

    fn fixed_size(&self, expr: &Expr) -> Result<u64, Error> {
        let size = self
            .tensor(expr, Context::Value)?
            .as_dim()
            .and_then(|size| size.as_fixed());
        size.ok_or_else(|| {
            Error::new("a bound on a dimension is a whole number from 0 to 2 ** 31").at(expr.span)
        })
    }

    fn bound(&self, expr: &Expr) -> Result<f64, Error> {
        let value = self.tensor(expr, Context::Value)?;
        let bound = value.as_f64().filter(|bound| !bound.is_nan());
        let bound =
            bound.ok_or_else(|| Error::new("a bound must be a constant number").at(expr.span))?;
        // `1e400` is large, and admits no infinity.
        let finite = matches!(value.as_number(), Some(Number::Ratio(_)));
        Ok(if finite {
            bound.clamp(f64::MIN, f64::MAX)
        } else {
            bound
        })
    }
}

/// What each of so many `names` is bound to. Several take the items of a list.
fn unpacked(result: Argument<'_>, names: usize) -> Result<Vec<Argument<'_>>, Error> {
    let given = match result {
        _ if names == 1 => return Ok(vec![result]),
        Argument::List(items) if items.len() == names => return Ok(items),
        Argument::List(items) if items.len() != 1 => format!("{} results", items.len()),
        _ => "one result".into(),
    };
    Err(Error::new(format!("this gives {given}, not {names}")))
}

/// The data must be able to set each name, so it has to be an axis of some input by itself.
fn check_input_dims(graph: &Graph) -> Result<(), Error> {
    let sizes = graph.inputs().iter().flat_map(|input| &input.ty.shape);
    let alone: BTreeSet<_> = sizes.filter_map(Dim::as_name).collect();
    for input in graph.inputs() {
        let mut names = input.ty.shape.iter().flat_map(Dim::names);
        if let Some(name) = names.find(|name| !alone.contains(name)) {
            return Err(Error::new(format!("no input gives the size of `{name}`"))
                .at(graph[input.node].origin)
                .with_help(format!("`{name}` must be an axis of some input by itself")));
        }
    }
    Ok(())
}

/// Adds a hint if `error` is that of an `&` or `|` which took the operands of the comparisons beside it.
fn regrouped(error: Error, operand: &Expr, around: &[Link]) -> Error {
    let ExprKind::Chain(_, links) = &operand.kind else {
        return error;
    };
    let Link { operator, end, .. } = links[0];
    let is_misgrouped = around[0].operator.precedence == Precedence::Comparison
        && matches!(operator.func, Func::And | Func::Or)
        && error.origin.span
            == Some(Span {
                end,
                ..operand.span
            });
    match is_misgrouped {
        true => error.with_help(
            "`&` and `|` bind tighter than a comparison, as in Python: write `(a < b) & (c < d)`",
        ),
        false => error,
    }
}
