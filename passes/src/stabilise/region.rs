//! Hands each region of a graph to the search, and builds what that finds. Equal regions are
//! searched once.

use super::cuts::Cuts;
use super::search::{self, Extent, Found, Goal, Leaf, Setting, Term};
use super::{Caution, Log};
use crate::Ranges;
use crate::rewrite::rewrite;
use actlow_ir::{Axes, Builder, DType, Error, Graph, Interval, Node, NodeId, Number, Op, Value};
use egg::{Id, RecExpr};
use rustc_hash::FxHashMap;

/// Replaces each region by the best spelling that the search finds.
pub fn improve(graph: &Graph, goal: Goal<'_>, log: &mut Log) -> Result<Graph, Error> {
    let cuts = Cuts::new(graph, goal.caution);
    let builder = &Builder::new();
    let mut ranges = Ranges::default();
    let mut values = FxHashMap::<NodeId, Value<'_>>::default();
    let mut searched = FxHashMap::<RecExpr<Term>, Vec<(Setting, Found)>>::default();
    let step = |id: NodeId, node: &Node, args: &[_]| {
        let mut value = builder.copy(node, args);
        if cuts.is_root[id.index()] && cuts.is_open[id.index()] && !node.args.is_empty() {
            let region = Region::new(graph, &cuts, id);
            let leaves: Vec<_> = region.leaves.iter().map(|leaf| values[leaf]).collect();
            let setting = region.setting(graph, &leaves, &mut ranges, goal.caution);
            let alike = searched.entry(region.terms.clone()).or_default();
            let index = alike
                .iter()
                .position(|(other, _)| *other == setting)
                .unwrap_or_else(|| {
                    alike.push((
                        setting.clone(),
                        search::improve(&region.terms, &setting, goal),
                    ));
                    alike.len() - 1
                });
            let spelling = region.emit(graph, &alike[index], &leaves, builder, log);
            value = spelling.map_or(value, |spelling| spelling.broadcast_to(&node.ty.shape));
        }
        values.insert(id, value);
        value
    };
    rewrite(graph, builder, step, |_, value| value)
}

/// The graph whose only output is `rule`, and no other, applied to the root of `graph`'s first.
#[cfg(test)]
pub fn apply_alone(graph: &Graph, rule: &super::rules::Rule) -> Option<Graph> {
    let builder = &Builder::new();
    let inputs = builder.declare_inputs_of(graph);
    let region = Region::new(
        graph,
        &Cuts::new(graph, Caution::Measured),
        graph.outputs()[0].node,
    );
    let input = |&leaf: &NodeId| {
        inputs[graph
            .inputs()
            .iter()
            .position(|input| input.node == leaf)
            .expect("a leaf that is an input")]
    };
    let leaves: Vec<_> = region.leaves.iter().map(input).collect();
    let setting = region.setting(graph, &leaves, &mut Ranges::default(), Caution::Measured);
    let found = search::apply_alone(&region.terms, &setting, rule)?;
    builder.output(
        "y",
        region.emit(
            graph,
            &(setting, found),
            &leaves,
            builder,
            &mut Log::default(),
        )?,
    );
    builder.finish().ok()
}

/// Exact arithmetic on a folded root or logarithm leaves digits that mean nothing.
fn readable(number: &Number) -> Number {
    match number {
        Number::Ratio(ratio) if ratio.numer().bits() > 48 => {
            Number::from_f64(number.to_f64()).unwrap_or_else(|| number.clone())
        }
        _ => number.clone(),
    }
}

/// The open nodes under one root.
struct Region {
    terms: RecExpr<Term>,
    /// The node of each term.
    nodes: Vec<NodeId>,
    leaves: Vec<NodeId>,
}

impl Region {
    fn new(graph: &Graph, cuts: &Cuts, root: NodeId) -> Self {
        let mut region = Self {
            terms: RecExpr::default(),
            nodes: Vec::new(),
            leaves: Vec::new(),
        };
        let is_inside =
            |id: NodeId| cuts.is_open[id.index()] && (id == root || !cuts.is_cut[id.index()]);
        region.add(graph, root, &is_inside);
        region
    }

    fn add(&mut self, graph: &Graph, id: NodeId, is_inside: &impl Fn(NodeId) -> bool) -> Id {
        if let Some(position) = self.nodes.iter().position(|&known| known == id) {
            return position.into();
        }
        let term = if is_inside(id) {
            Term::new(
                graph[id].op.clone(),
                graph[id]
                    .args
                    .iter()
                    .map(|&arg| self.add(graph, arg, is_inside)),
            )
        } else {
            self.leaves.push(id);
            Term::new(Op::Input(self.leaves.len() - 1), [])
        };
        self.nodes.push(id);
        self.terms.add(term)
    }

    fn setting(
        &self,
        graph: &Graph,
        leaves: &[Value<'_>],
        ranges: &mut Ranges,
        caution: Caution,
    ) -> Setting {
        let finite = Interval::symmetric(DType::F32.largest());
        let leaf = |&value: &Value<'_>| {
            let range = ranges.get(value).clamp(finite);
            let sampled = match caution {
                Caution::Measured => range,
                Caution::Thorough => Interval::new(
                    if range.lo < 0.0 { finite.lo } else { range.lo },
                    if range.hi > 1.0 { finite.hi } else { range.hi },
                ),
            };
            Leaf {
                range: sampled,
                varying: value.ty().varying(),
                boolean: value.dtype() == DType::Bool,
            }
        };
        let mut setting = Setting {
            leaves: leaves.iter().map(leaf).collect(),
            ..Setting::default()
        };
        for (term, &id) in self.terms.iter().zip(&self.nodes) {
            let axes = match term.op {
                Op::Reduce(_, axes) => axes,
                Op::Scan { axis, .. } | Op::Recurrence(axis) => Axes::one(axis),
                Op::Size(ref dim) => {
                    setting.sizes.push((dim.clone(), graph.size_range(dim)));
                    continue;
                }
                _ => continue,
            };
            for axis in axes.iter() {
                let dim = graph[graph[id].args[0]].ty.shape[axis].clone();
                let (sizes, dim) = (graph.size_range(&dim), Some(dim));
                match setting
                    .extents
                    .iter_mut()
                    .find(|extent| extent.axis == axis)
                {
                    Some(extent) if extent.dim != dim => {
                        *extent = Extent {
                            axis,
                            dim: None,
                            sizes: sizes.hull(extent.sizes),
                        }
                    }
                    Some(_) => {}
                    None => setting.extents.push(Extent { axis, dim, sizes }),
                }
            }
        }
        setting
    }

    /// Builds what the search found; `None` if that has lost the length of an axis.
    fn emit<'b>(
        &self,
        graph: &Graph,
        (setting, found): &(Setting, Found),
        leaves: &[Value<'b>],
        builder: &'b Builder,
        log: &mut Log,
    ) -> Option<Value<'b>> {
        let rank = graph[*self.nodes.last()?].ty.rank();
        log.exhausted |= found.exhausted;
        let mut values: Vec<Value<'b>> = Vec::new();
        for step in &found.steps {
            let origin = graph[self.nodes[step.source]].origin;
            builder.at(origin);
            let does_work = !step.term.args.is_empty() || found.steps.len() == 1;
            if let Some(rule) = step.rule.filter(|_| does_work) {
                log.note(rule, origin);
            }
            let args: Vec<_> = step
                .term
                .args
                .iter()
                .map(|&arg| values[usize::from(arg)])
                .collect();
            // A rule may have cancelled whatever made a summand vary, but it still has its count.
            let spread = |axes: Axes| {
                let mut shape = args[0].with_rank(rank).ty().shape;
                for extent in setting.along(axes) {
                    if shape[extent.axis].is_one() {
                        shape[extent.axis] = extent.dim.clone()?;
                    }
                }
                Some(args[0].broadcast_to(&shape))
            };
            values.push(match step.term.op {
                Op::Input(index) => leaves[index],
                Op::Const(ref number) => builder.constant(readable(number), DType::F32),
                Op::Size(ref dim) => builder.size(dim, DType::F32),
                Op::Reduce(fold, axes) => spread(axes)?.reduce(fold, axes),
                Op::Scan {
                    fold,
                    axis,
                    exclusive,
                } => spread(Axes::one(axis))?.scan(fold, axis, exclusive),
                Op::Recurrence(axis) => spread(Axes::one(axis))?.recurrence(args[1], axis),
                Op::Map(func) => builder.map(func, &args),
                _ => return None,
            });
        }
        values.pop()
    }
}
