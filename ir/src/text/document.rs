//! Edits a graph file one statement at a time, and leaves the rest of its text alone.

use super::names::Names;
use super::print::{self, Detail, Printer};
use super::syntax::{Statement, StatementKind};
use super::{evaluate, parser};
use crate::{Builder, Error, Graph, NodeId, Op, Output, Span, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A graph file, with the graph that it describes.
#[derive(Clone, Debug)]
pub struct Document {
    text: String,
    statements: Vec<Statement>,
    /// What each statement binds.
    values: Vec<evaluate::Bound>,
    graph: Graph,
}

/// A statement that gives a name to a tensor.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Binding {
    /// The name.
    pub name: String,
    /// The tensor.
    pub node: NodeId,
    /// Whether the statement declares an output.
    pub is_output: bool,
    /// The number of statements after it, which replacing it or an earlier one does not change.
    pub from_end: usize,
}

/// Some bytes of the text, and what takes their place.
type Edit = (Range<usize>, String);

impl Document {
    /// Reads a graph file.
    pub fn parse(text: impl Into<String>) -> Result<Self, Error> {
        let text = text.into();
        let statements = parser::statements(&text)?;
        let (graph, values) = evaluate::graph(&statements)?;
        Ok(Self {
            text,
            statements,
            values,
            graph,
        })
    }

    /// The file's text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The graph.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Each statement of the form `name = ...` that binds a tensor, in order.
    pub fn bindings(&self) -> impl DoubleEndedIterator<Item = Binding> {
        let from_end = (0..self.statements.len()).rev();
        self.statements
            .iter()
            .zip(&self.values)
            .zip(from_end)
            .filter_map(|((statement, nodes), from_end)| {
                let (StatementKind::Bind { output, names, .. }, &[Some(node)]) =
                    (&statement.kind, &nodes[..])
                else {
                    return None;
                };
                Some(Binding {
                    name: names[0].text.clone(),
                    node,
                    is_output: *output,
                    from_end,
                })
            })
    }

    /// The file with the promises of `promised`, a copy of its graph, written into it.
    pub fn with_promises_of(&self, promised: &Graph) -> Result<Self, Error> {
        let (old, new) = (
            print::declarations(&self.graph),
            print::declarations(promised),
        );
        let old: Vec<_> = old.iter().map(ToString::to_string).collect();
        let edit = |declaration: &StatementKind| {
            let same = |statement: &&Statement| match (&statement.kind, declaration) {
                (StatementKind::Input { name: a, .. }, StatementKind::Input { name: b, .. })
                | (StatementKind::Dim { name: a, .. }, StatementKind::Dim { name: b, .. }) => {
                    a.text == b.text
                }
                _ => false,
            };
            match self.statements.iter().find(same) {
                Some(Statement { span, .. }) => (span.start..span.end, declaration.to_string()),
                None => self.before(&self.statements[0], declaration),
            }
        };
        self.edited(
            new.iter()
                .filter(|declaration| !old.contains(&declaration.to_string()))
                .map(edit)
                .collect(),
        )
    }

    /// The file with `binding` defined as the first output of `form`, whose inputs stand for the
    /// `operands` of this graph. Statements that only the old definition needed are removed.
    pub fn with_definition(
        &self,
        binding: &Binding,
        form: &Graph,
        operands: &[NodeId],
    ) -> Result<Self, Error> {
        let index = self.statements.len().checked_sub(binding.from_end + 1);
        let index = index.ok_or_else(|| Error::new("the statement belongs to another file"))?;
        let (graph, node) = grafted(&self.graph, form, operands)?;
        let mut names = Names::of(&graph);
        self.statements
            .iter()
            .flat_map(Statement::bound_names)
            .for_each(|name| names.reserve(name));

        let earlier = (0..index).flat_map(|at| {
            let named = self.statements[at].bound_names().zip(&self.values[at]);
            named.map(move |(name, &value)| (at, name, value))
        });
        let earlier: Vec<_> = earlier.collect();
        let visible: FxHashMap<_, _> = earlier.iter().map(|&(at, name, _)| (name, at)).collect();
        let mut bound = FxHashMap::default();
        let mut edits = Vec::new();
        for (at, name, value) in earlier {
            let Some(value) = value else { continue };
            if visible[name] == at {
                bound.insert(value, name.to_owned());
            } else if matches!(self.statements[at].kind, StatementKind::Input { .. }) {
                // The input's name is bound again before it is needed, so it gets a second one.
                let alias = names.fresh(name);
                edits.push(self.before(&self.statements[at + 1], &format!("{alias} = {name}")));
                bound.insert(value, alias);
            }
        }

        let mut printer = Printer::new(&graph, names, Detail::Compact);
        printer.bound = bound;
        printer.define(
            &[Output {
                name: binding.name.clone(),
                node,
            }],
            binding.is_output,
        );
        let lines: Vec<_> = printer
            .statements
            .iter()
            .map(|(_, line)| line.to_string())
            .collect();
        let Span { start, end } = self.statements[index].span;
        edits.push((start..end, lines.join(self.newline())));

        let idle: Vec<_> = self
            .unneeded()
            .map(|statement| statement.kind.to_string())
            .collect();
        let replaced = self.edited(edits)?;
        let is_new = |statement: &&Statement| !idle.contains(&statement.kind.to_string());
        let last = replaced.statements.len() - 1 - binding.from_end;
        let is_earlier =
            |statement: &&Statement| statement.span.end < replaced.statements[last].span.start;
        replaced.edited(
            replaced
                .unneeded()
                .filter(is_earlier)
                .filter(is_new)
                .map(|statement| replaced.removal(statement))
                .collect(),
        )
    }

    /// The statements that nothing but another such statement names.
    fn unneeded(&self) -> impl Iterator<Item = &Statement> {
        let mut wanted = rustc_hash::FxHashSet::default();
        self.statements.iter().rev().filter(move |statement| {
            let names = statement.bound_names();
            let is_named = names.filter(|name| wanted.remove(name)).count() > 0;
            let is_needed =
                is_named || !matches!(statement.kind, StatementKind::Bind { output: false, .. });
            if is_needed {
                for expr in statement.expressions() {
                    expr.visit(&mut |expr| wanted.extend(expr.as_name()));
                }
            }
            !is_needed
        })
    }

    /// Removes a statement, and its line unless a comment shares it.
    fn removal(&self, statement: &Statement) -> Edit {
        let Span { start, end } = statement.span;
        let rest = self.text[end..].trim_start_matches([' ', '\t']);
        let rest = rest.strip_prefix(self.newline()).unwrap_or(rest);
        (start..self.text.len() - rest.len(), String::new())
    }

    fn before(&self, statement: &Statement, line: &impl std::fmt::Display) -> Edit {
        (
            statement.span.start..statement.span.start,
            format!("{line}{}", self.newline()),
        )
    }

    fn newline(&self) -> &'static str {
        if self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        }
    }

    fn edited(&self, mut edits: Vec<Edit>) -> Result<Self, Error> {
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let mut text = self.text.clone();
        edits
            .into_iter()
            .rev()
            .for_each(|(range, new)| text.replace_range(range, &new));
        Self::parse(text)
    }
}

/// `graph` with the nodes of `form` added, and the node of that form's first output.
fn grafted(graph: &Graph, form: &Graph, operands: &[NodeId]) -> Result<(Graph, NodeId), Error> {
    let builder = Builder::resuming(graph.clone());
    let mut values = FxHashMap::<NodeId, Value<'_>>::default();
    for (id, node) in form.live() {
        let value = match node.op {
            Op::Input(index) => match operands
                .get(index)
                .filter(|operand| operand.index() < graph.nodes().len())
            {
                Some(&operand) => Value::new(&builder, operand),
                None => return Err(Error::new("an input of the form has no operand")),
            },
            _ => builder.copy(
                node,
                &node.args.iter().map(|arg| values[arg]).collect::<Vec<_>>(),
            ),
        };
        values.insert(id, value);
    }
    Ok((builder.finish()?, values[&form.outputs()[0].node].id()))
}
