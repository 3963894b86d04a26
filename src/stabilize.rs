//! Mends a graph file for other compilers, which will run it as written.

use crate::text::{Binding, Document};
use crate::{Builder, DType, Error, Graph, NodeId, Report, Rewrite, Target, Value};
use actlow_ir::Op;
use actlow_passes::check::prove;
use actlow_passes::{Ranges, expand};
use std::collections::{BTreeMap, BTreeSet};

/// How many proved statements to look through, in turn, for a cure. The first that works changes least.
const REACHES: [usize; 4] = [0, 1, 3, usize::MAX];

/// A fault that has passed through this many statements uncured is left for the outputs.
const MAX_ATTEMPTS: usize = 8;

/// A graph file after [`stabilize`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stabilized {
    /// The new file.
    pub document: Document,
    /// What changed.
    pub replacements: Vec<Replacement>,
    /// For each target, the judgement of the new file as written.
    pub reports: Vec<Report>,
}

/// A statement that was given a stable form.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Replacement {
    /// The name that it binds.
    pub name: String,
    /// The rules that led to the form.
    pub rewrites: Vec<Rewrite>,
}

/// Replaces the statements that are not proved as written on all `targets`, and leaves all other
/// text alone. Doing it again changes nothing.
pub fn stabilize(document: Document, targets: &[Target]) -> Result<Stabilized, Error> {
    let mut draft = Draft::judged(document, targets)?;
    let mut replacements = Vec::new();
    // Each replacement leaves fewer doubts, so this ends.
    loop {
        let known = replacements.len();
        for from_end in draft
            .document
            .bindings()
            .map(|binding| binding.from_end)
            .collect::<Vec<_>>()
        {
            if let Some((better, replacement)) = draft.mended(from_end, targets)? {
                draft = better;
                replacements.push(replacement);
            }
        }
        if replacements.len() == known {
            break;
        }
    }
    let reports = targets
        .iter()
        .map(|target| crate::check(draft.document.graph(), target));
    Ok(Stabilized {
        reports: reports.collect::<Result<_, _>>()?,
        document: draft.document,
        replacements,
    })
}

/// A version of the file, and what the prover doubts in it.
struct Draft {
    document: Document,
    bindings: BTreeMap<usize, Binding>,
    /// Summed over the targets and the outputs, so that curing one output of a shared fault counts.
    doubts: usize,
    /// For each node that depends on a doubted op, the most statements between them.
    taint: Vec<Option<usize>>,
}

impl Draft {
    fn judged(document: Document, targets: &[Target]) -> Result<Self, Error> {
        let graph = document.graph();
        let (mut doubts, mut places) = (0, BTreeSet::new());
        for target in targets {
            let program = expand::as_written(graph, target)?;
            let (expanded, proof) = (program.graph(), prove(&program));
            places.extend(
                proof
                    .doubts
                    .iter()
                    .map(|doubt| expanded[doubt.node].origin.span),
            );
            for output in expanded.outputs() {
                let needed = expanded.needed_by([output.node]);
                doubts += proof
                    .doubts
                    .iter()
                    .filter(|doubt| needed[doubt.node.index()])
                    .count();
            }
        }
        let mut taint: Vec<Option<usize>> = Vec::new();
        for (_, node) in graph.nodes() {
            let inherited = node.args.iter().filter_map(|&arg| {
                Some(taint[arg.index()]? + usize::from(graph.name(arg).is_some()))
            });
            taint.push(
                inherited
                    .max()
                    .or(places.contains(&node.origin.span).then_some(0)),
            );
        }
        let bindings = document
            .bindings()
            .map(|binding| (binding.from_end, binding))
            .collect();
        Ok(Self {
            document,
            bindings,
            doubts,
            taint,
        })
    }

    /// A draft with this statement replaced, if that cures it. An output need only improve.
    fn mended(
        &self,
        from_end: usize,
        targets: &[Target],
    ) -> Result<Option<(Self, Replacement)>, Error> {
        let Some(binding) = self
            .bindings
            .get(&from_end)
            .filter(|binding| self.is_worth_trying(binding))
        else {
            return Ok(None);
        };
        let mut best: Option<(Self, Replacement)> = None;
        let mut tried = Vec::new();
        for reach in REACHES {
            let (part, operands) = self.part(binding.node, reach)?;
            if tried.contains(&operands) {
                continue;
            }
            for target in targets {
                let lowered = actlow_passes::lower(&part, target)?;
                // The expanded form is the harder to read, but it avoids the target's built-ins.
                for form in [&lowered.stable, lowered.program.graph()] {
                    let draft = Self::judged(
                        self.document.with_definition(binding, form, &operands)?,
                        targets,
                    )?;
                    let is_cured = draft
                        .bindings
                        .get(&from_end)
                        .is_some_and(|new| draft.taint[new.node.index()].is_none());
                    let to_beat = best.as_ref().map_or(self.doubts, |(best, _)| best.doubts);
                    if draft.doubts < to_beat && (is_cured || binding.is_output) {
                        best = Some((
                            draft,
                            Replacement {
                                name: binding.name.clone(),
                                rewrites: lowered.rewrites.clone(),
                            },
                        ));
                        if is_cured {
                            return Ok(best);
                        }
                    }
                }
            }
            tried.push(operands);
        }
        Ok(best)
    }

    fn is_worth_trying(&self, binding: &Binding) -> bool {
        let is_literal = self.document.graph()[binding.node].ty.dtype == DType::F64;
        let taint = self.taint[binding.node.index()];
        !is_literal
            && taint.is_some_and(|statements| binding.is_output || statements < MAX_ATTEMPTS)
    }

    /// The graph of `root` alone, and the node that each of its inputs stands for. A proved
    /// statement more than `reach` such statements away becomes an input, with its range as a promise.
    fn part(&self, root: NodeId, reach: usize) -> Result<(Graph, Vec<NodeId>), Error> {
        let graph = self.document.graph();
        let (inside, cuts) = self.region(root, reach);
        let builder = Builder::new();
        builder.declare_inputs_of(graph);
        let mut operands: Vec<_> = graph.inputs().iter().map(|input| input.node).collect();
        let (ranges, may_be_infinite) = (Ranges::of(graph), infinite_sources(graph));
        let mut values = BTreeMap::<NodeId, Value<'_>>::new();
        for &id in inside.union(&cuts) {
            let node = &graph[id];
            builder.at(node.origin);
            let value = if cuts.contains(&id) {
                // No file can hold this name, so no input has it.
                let name = format!("%{}", id.index());
                let input = builder.input(&name, node.ty.clone());
                let limit = if may_be_infinite[id.index()] {
                    f64::INFINITY
                } else {
                    f64::MAX
                };
                builder.promise(&name, ranges[id].lo.max(-limit), ranges[id].hi.min(limit));
                operands.push(id);
                input
            } else {
                builder.copy(
                    node,
                    &node.args.iter().map(|arg| values[arg]).collect::<Vec<_>>(),
                )
            };
            values.insert(id, value);
        }
        builder.output("y", values[&root]);
        Ok((builder.finish()?, operands))
    }

    /// The nodes within `reach` of `root`, and the proved statements at which they stop.
    fn region(&self, root: NodeId, reach: usize) -> (BTreeSet<NodeId>, BTreeSet<NodeId>) {
        let graph = self.document.graph();
        let (mut inside, mut cuts) = (BTreeSet::new(), BTreeSet::new());
        let mut pending = BTreeMap::from([(root, reach)]);
        while let Some((id, reach)) = pending.pop_last() {
            let node = &graph[id];
            let is_computed =
                !node.args.is_empty() && node.ty.dtype.is_float() && node.ty.dtype != DType::F64;
            let is_boundary =
                is_computed && graph.name(id).is_some() && self.taint[id.index()].is_none();
            let Some(left) = reach.checked_sub(usize::from(is_boundary)) else {
                cuts.insert(id);
                continue;
            };
            inside.insert(id);
            for &arg in &node.args {
                pending
                    .entry(arg)
                    .and_modify(|other| *other = left.max(*other))
                    .or_insert(left);
            }
        }
        (inside, cuts)
    }
}

/// For each node, whether an infinite constant or an input that admits one comes before it.
fn infinite_sources(graph: &Graph) -> Vec<bool> {
    let mut infinite: Vec<bool> = Vec::new();
    for (_, node) in graph.nodes() {
        infinite.push(match &node.op {
            Op::Input(index) => graph.inputs()[*index].admitted().magnitude().is_infinite(),
            Op::Const(number) => number.to_f64().is_infinite(),
            _ => node.args.iter().any(|arg| infinite[arg.index()]),
        });
    }
    infinite
}
