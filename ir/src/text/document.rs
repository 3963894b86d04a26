//! Edits a graph file one statement at a time, and leaves the rest of its text alone.

use super::names::Names;
use super::print::{self, Detail, Printer};
use super::syntax::{Statement, StatementKind};
use super::{evaluate, parser};
use crate::{Builder, Error, Graph, NodeId, Op, Span, Value};
use rustc_hash::{FxHashMap, FxHashSet};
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
#[doc(hidden)]
pub struct Binding {
    /// The name.
    pub name: String,
    /// The tensor.
    pub node: NodeId,
    /// Whether the statement declares an output.
    pub is_output: bool,
    /// The number of statements after it.
    pub from_end: usize,
}

/// A new definition for a statement.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Definition<'a> {
    /// The statement.
    pub binding: &'a Binding,
    /// A graph whose first output is the new value.
    pub form: &'a Graph,
    /// The node of the file's graph that each input of `form` stands for.
    pub operands: &'a [NodeId],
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
    #[doc(hidden)]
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

    /// The file with some statements defined anew. Statements that only the old definitions needed
    /// are removed.
    #[doc(hidden)]
    pub fn with_definitions(&self, definitions: &[Definition<'_>]) -> Result<Self, Error> {
        let builder = Builder::resuming(self.graph.clone());
        let mut results = FxHashMap::default();
        for definition in definitions {
            let node = definition.graft(&builder, &self.graph)?;
            results.insert(definition.binding.from_end, (definition.binding, node));
        }
        let graph = builder.finish()?;
        let mut names = Names::of(&graph);
        self.statements
            .iter()
            .flat_map(Statement::bound_names)
            .for_each(|name| names.reserve(name));

        let mut printer = Printer::new(&graph, names, Detail::Compact);
        let mut holders = FxHashMap::default();
        let mut edits = Vec::new();
        let statements = self.statements.iter().zip(&self.values);
        for ((statement, values), from_end) in statements.zip((0..self.values.len()).rev()) {
            if let Some((binding, node)) = results.remove(&from_end) {
                let lines = printer.lines_for(&binding.name, node, binding.is_output);
                let Span { start, end } = statement.span;
                edits.push((start..end, lines.join(self.newline())));
            }
            for (name, &value) in statement.bound_names().zip(values) {
                // A later form may need the value whose name is bound again, so it gets a second one.
                let hidden = holders.insert(name, value).flatten();
                if let Some(alias) = hidden.and_then(|hidden| printer.rename(hidden, name)) {
                    edits.push(self.before(statement, &format!("{alias} = {name}")));
                }
                printer.bound.extend(value.zip(Some(name.to_owned())));
            }
        }
        if !results.is_empty() {
            return Err(Error::new("the statement belongs to another file"));
        }
        self.edited(edits)?.without_leftovers_of(self)
    }

    /// Removes the statements that nothing needs, unless nothing needed them in `original` either.
    fn without_leftovers_of(&self, original: &Self) -> Result<Self, Error> {
        let spelling = |statement: &Statement| statement.kind.to_string();
        let idle: FxHashSet<_> = original.unneeded().map(spelling).collect();
        let leftovers = self.unneeded().filter(|it| !idle.contains(&spelling(it)));
        self.edited(leftovers.map(|it| self.removal(it)).collect())
    }

    /// The statements that nothing but another such statement names.
    fn unneeded(&self) -> impl Iterator<Item = &Statement> {
        let mut wanted = FxHashSet::default();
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
        let (mut text, mut copied) = (String::new(), 0);
        for (range, new) in edits {
            text += &self.text[copied..range.start];
            text += &new;
            copied = range.end;
        }
        text += &self.text[copied..];
        Self::parse(text)
    }
}

impl Definition<'_> {
    /// Adds the nodes of the form to a builder that resumes `graph`, and returns the result's.
    fn graft(&self, builder: &Builder, graph: &Graph) -> Result<NodeId, Error> {
        let mut values = FxHashMap::<NodeId, Value<'_>>::default();
        for (id, node) in self.form.live() {
            let value = match node.op {
                Op::Input(index) => match self.operands.get(index) {
                    Some(&operand) if operand.index() < graph.nodes().len() => {
                        Value::new(builder, operand)
                    }
                    _ => return Err(Error::new("an input of the form has no operand")),
                },
                _ => {
                    let args: Vec<_> = node.args.iter().map(|arg| values[arg]).collect();
                    builder.copy(node, &args)
                }
            };
            values.insert(id, value);
        }
        Ok(values[&self.form.outputs()[0].node].id())
    }
}
