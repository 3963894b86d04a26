//! Arranges a graph as statements: which values get a line of their own, and under what name.

use super::names::Names;
use super::numeral;
use super::spell::Speller;
use super::syntax::{Expr, StatementKind};
use crate::{DType, Dim, Graph, Input, NodeId, Number, Op, Output, Promise};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// An expression longer than this gets a line of its own, which also bounds the nesting.
const MAX_INLINE: usize = 60;

/// Which values get a line of their own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// Those that are named, shared or long.
    Compact,
    /// All but constants.
    EveryValue,
}

/// The whole graph, with the node that each statement defines.
pub(super) fn statements(graph: &Graph, detail: Detail) -> Vec<(Option<NodeId>, StatementKind)> {
    let mut printer = Printer::new(graph, Names::of(graph), detail);
    printer.declare();
    printer.alias_hidden_inputs();
    printer.define(graph.outputs(), true);
    printer.statements
}

/// The `input` and `dim` statements alone.
pub(super) fn declarations(graph: &Graph) -> Vec<StatementKind> {
    let mut printer = Printer::new(graph, Names::of(graph), Detail::Compact);
    printer.declare();
    printer
        .statements
        .into_iter()
        .map(|(_, statement)| statement)
        .collect()
}

pub(super) struct Printer<'g> {
    graph: &'g Graph,
    speller: Speller<'g>,
    names: Names,
    /// The name of each node that has one so far.
    pub bound: FxHashMap<NodeId, String>,
    statements: Vec<(Option<NodeId>, StatementKind)>,
    detail: Detail,
}

/// Where a node appears in the text.
#[derive(Clone, Copy)]
struct Usage {
    count: usize,
    /// The first result that needs it.
    first: usize,
}

impl<'g> Printer<'g> {
    pub fn new(graph: &'g Graph, names: Names, detail: Detail) -> Self {
        Self {
            detail,
            graph,
            speller: Speller::new(graph, names.clone()),
            names,
            bound: FxHashMap::default(),
            statements: Vec::new(),
        }
    }

    fn declare(&mut self) {
        let graph = self.graph;
        let bound =
            |bound: f64| numeral::exact(&Number::from_f64(bound).unwrap_or(Number::Infinity));
        for Input {
            name,
            ty,
            node,
            promise,
        } in graph.inputs()
        {
            let name = self.names.declared(name);
            self.bound.insert(*node, name.into());
            self.statements.push((
                Some(*node),
                StatementKind::Input {
                    name: name.into(),
                    dtype: ty.dtype,
                    shape: ty.shape.iter().map(|dim| self.speller.dim(dim)).collect(),
                    range: promise.map(|Promise { lo, hi }| Box::new([lo, hi].map(bound))),
                },
            ));
        }
        let used: FxHashSet<_> = graph
            .inputs()
            .iter()
            .flat_map(|input| &input.ty.shape)
            .flat_map(Dim::names)
            .collect();
        for (name, sizes) in graph.dims() {
            if *sizes != (1..=Dim::MAX) && used.contains(name.as_str()) {
                let range = Box::new(
                    [sizes.start(), sizes.end()].map(|size| Expr::number(size.to_string())),
                );
                self.statements.push((
                    None,
                    StatementKind::Dim {
                        name: self.names.declared(name).into(),
                        range,
                    },
                ));
            }
        }
    }

    /// An output that takes an input's name would hide it from the lines after.
    fn alias_hidden_inputs(&mut self) {
        let graph = self.graph;
        let inputs: FxHashMap<_, _> = graph
            .inputs()
            .iter()
            .map(|input| (&input.name, input.node))
            .collect();
        for output in graph.outputs().iter().rev().skip(1) {
            if let Some(&input) = inputs
                .get(&output.name)
                .filter(|&&input| input != output.node)
            {
                let alias = self.names.fresh(&output.name);
                self.bind(false, input, alias, Expr::name(&self.bound[&input]));
            }
        }
    }

    /// The lines that bind `name` to `node`. A later line may use all else that they bind.
    pub fn lines_for(&mut self, name: &str, node: NodeId, output: bool) -> Vec<String> {
        let (name, known_as) = (name.into(), self.bound.get(&node).cloned());
        self.speller.joins_clamps = true;
        self.define(&[Output { name, node }], output);
        self.bound.remove(&node);
        self.bound.extend(Some(node).zip(known_as));
        let lines = self.statements.drain(..);
        lines.map(|(_, line)| line.to_string()).collect()
    }

    /// Gives `node` a fresh name, if it goes by `name`.
    pub fn rename(&mut self, node: NodeId, name: &str) -> Option<&str> {
        let own = self.bound.get_mut(&node).filter(|own| *own == name)?;
        *own = self.names.fresh(name);
        Some(own)
    }

    /// Binds each of `results` in order, after all that it needs and that has no name yet.
    fn define(&mut self, results: &[Output], output: bool) {
        let uses = self.uses(results);
        let mut order: Vec<_> = uses.iter().map(|(&id, usage)| (usage.first, id)).collect();
        order.sort();
        let mut order = order.into_iter().peekable();
        let mut inline = FxHashMap::default();
        for (index, result) in results.iter().enumerate() {
            while let Some((_, id)) = order.next_if(|&(first, _)| first == index) {
                if self.bound.contains_key(&id) {
                    continue;
                }
                let expr = self.speller.spell(id, &mut |arg| self.refer(arg, &inline));
                match (id != result.node)
                    .then(|| self.name_for(id, &expr, uses[&id].count))
                    .flatten()
                {
                    Some(name) => self.bind(false, id, name, expr),
                    None => drop(inline.insert(id, expr)),
                }
            }
            let value = self.refer(result.node, &inline);
            self.bind(
                output,
                result.node,
                self.names.declared(&result.name).into(),
                value,
            );
        }
    }

    /// A name, if the node deserves a line of its own.
    fn name_for(&mut self, id: NodeId, expr: &Expr, uses: usize) -> Option<String> {
        let is_short = matches!(self.graph[id].op, Op::Const(_) | Op::Size(_));
        let is_shown = self.detail == Detail::EveryValue && self.graph[id].ty.dtype != DType::F64;
        let is_apart = !is_short && (uses > 1 || is_shown);
        // The two listings of one graph are shown together, and number their lines differently.
        let stem = if is_shown { "v" } else { "t" };
        match self.graph.name(id) {
            Some(wish) => Some(self.names.fresh(wish)),
            None => (is_apart || expr.to_string().len() > MAX_INLINE)
                .then(|| self.names.temporary(stem)),
        }
    }

    fn uses(&self, results: &[Output]) -> FxHashMap<NodeId, Usage> {
        let mut uses = FxHashMap::default();
        let note = |uses: &mut FxHashMap<NodeId, Usage>, id, first: usize| {
            let usage = uses.entry(id).or_insert(Usage { count: 0, first });
            *usage = Usage {
                count: usage.count + 1,
                first: first.min(usage.first),
            };
        };
        for (index, result) in results.iter().enumerate() {
            note(&mut uses, result.node, index);
        }
        let mut pending: BTreeSet<_> = uses.keys().copied().collect();
        while let Some(id) = pending.pop_last() {
            if !self.bound.contains_key(&id) {
                let first = uses[&id].first;
                self.speller.spell(id, &mut |arg| {
                    note(&mut uses, arg, first);
                    pending.insert(arg);
                    Expr::name("")
                });
            }
        }
        uses
    }

    fn refer(&self, id: NodeId, inline: &FxHashMap<NodeId, Expr>) -> Expr {
        self.bound
            .get(&id)
            .map_or_else(|| inline[&id].clone(), |name| Expr::name(name))
    }

    fn bind(&mut self, output: bool, id: NodeId, name: String, value: Expr) {
        self.statements.push((
            Some(id),
            StatementKind::Bind {
                output,
                names: vec![name.as_str().into()],
                value,
            },
        ));
        self.bound.insert(id, name);
    }
}
