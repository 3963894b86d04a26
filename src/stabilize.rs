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
    let original = Draft::judged(document, targets)?;
    let mut draft = original.clone().settled(targets)?;
    // Curing `p = sigmoid(x)` hides it from a later `log(p)`, which only the two together can cure.
    if draft.doubts > 0 && !draft.replacements.is_empty() {
        let outputs_first = original
            .swept(targets, |binding| binding.is_output)?
            .settled(targets)?;
        draft = std::cmp::min_by_key(draft, outputs_first, |draft| draft.doubts);
    }
    let Draft {
        document,
        replacements,
        ..
    } = draft;
    let reports = targets
        .iter()
        .map(|target| crate::check(document.graph(), target))
        .collect::<Result<_, _>>()?;
    Ok(Stabilized {
        document,
        replacements,
        reports,
    })
}

/// A version of the file, and what the prover doubts in it.
#[derive(Clone)]
struct Draft {
    document: Document,
    replacements: Vec<Replacement>,
    /// By their position from the end.
    bindings: BTreeMap<usize, Binding>,
    /// Summed over the targets and the outputs, so that curing one output of a shared fault counts.
    doubts: usize,
    /// For each node that depends on a doubted op, the most statements between them.
    taint: Vec<Option<usize>>,
}

/// Some nodes, and the proved statements at which they stop.
#[derive(PartialEq)]
struct Region {
    inside: BTreeSet<NodeId>,
    cuts: BTreeSet<NodeId>,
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
            replacements: Vec::new(),
            bindings,
            doubts,
            taint,
        })
    }

    /// Sweeps until no statement improves. Each replacement leaves fewer doubts, so this ends.
    fn settled(mut self, targets: &[Target]) -> Result<Self, Error> {
        loop {
            let before = self.doubts;
            self = self.swept(targets, |_| true)?;
            if self.doubts == before {
                return Ok(self);
            }
        }
    }

    /// Tries to mend each `wanted` statement, from the top.
    fn swept(mut self, targets: &[Target], wanted: fn(&Binding) -> bool) -> Result<Self, Error> {
        for from_end in Vec::from_iter(self.bindings.keys().rev().copied()) {
            let binding = self.bindings.get(&from_end);
            if let Some(binding) = binding.filter(|it| wanted(it) && self.is_worth_trying(it)) {
                self = self.mended(binding, targets)?.unwrap_or(self);
            }
        }
        Ok(self)
    }

    /// A draft with this statement replaced, if that cures it. An output need only improve.
    fn mended(&self, binding: &Binding, targets: &[Target]) -> Result<Option<Self>, Error> {
        let mut best: Option<Self> = None;
        for (part, operands) in self.parts(binding.node)? {
            for target in targets {
                let lowered = actlow_passes::lower(&part, target)?;
                // The expanded form is the harder to read, but it avoids the target's built-ins.
                for form in [&lowered.stable, lowered.program.graph()] {
                    let document = self.document.with_definition(binding, form, &operands)?;
                    let mut draft = Self::judged(document, targets)?;
                    let is_cured = draft.is_proved(binding);
                    if draft.doubts >= best.as_ref().unwrap_or(self).doubts
                        || !(is_cured || binding.is_output)
                    {
                        continue;
                    }
                    let (name, rewrites) = (binding.name.clone(), lowered.rewrites.clone());
                    draft.replacements =
                        [&self.replacements[..], &[Replacement { name, rewrites }]].concat();
                    if is_cured {
                        return Ok(Some(draft));
                    }
                    best = Some(draft);
                }
            }
        }
        Ok(best)
    }

    /// Whether the statement that stands in this one's place depends on no doubted op.
    fn is_proved(&self, old: &Binding) -> bool {
        let new = self.bindings.get(&old.from_end);
        new.is_some_and(|new| self.taint[new.node.index()].is_none())
    }

    /// The distinct [parts](Self::part) of `root`, smallest first.
    fn parts(&self, root: NodeId) -> Result<Vec<(Graph, Vec<NodeId>)>, Error> {
        let mut regions = Vec::from(REACHES.map(|reach| self.region(root, reach)));
        regions.dedup();
        regions
            .iter()
            .map(|region| self.part(root, region))
            .collect()
    }

    fn is_worth_trying(&self, binding: &Binding) -> bool {
        let is_literal = self.document.graph()[binding.node].ty.dtype == DType::F64;
        let taint = self.taint[binding.node.index()];
        !is_literal
            && taint.is_some_and(|statements| binding.is_output || statements < MAX_ATTEMPTS)
    }

    /// The graph of `root` alone, and the node that each of its inputs stands for. Each cut becomes
    /// an input, with its range as a promise.
    fn part(
        &self,
        root: NodeId,
        Region { inside, cuts }: &Region,
    ) -> Result<(Graph, Vec<NodeId>), Error> {
        let graph = self.document.graph();
        let builder = Builder::new();
        builder.declare_inputs_of(graph);
        let mut operands: Vec<_> = graph.inputs().iter().map(|input| input.node).collect();
        let (ranges, may_be_infinite) = (Ranges::of(graph), infinite_sources(graph));
        let mut values = BTreeMap::<NodeId, Value<'_>>::new();
        for &id in inside.union(cuts) {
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

    /// What `root` depends on, through at most `reach` proved statements.
    fn region(&self, root: NodeId, reach: usize) -> Region {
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
        Region { inside, cuts }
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
