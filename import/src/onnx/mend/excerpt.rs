//! Chooses nodes around a fault, and makes a model of them.

use super::{Body, Place};
use crate::net::{Format, Id, Net, Op, Step, Symbols, count};
use crate::onnx::proto::{self, Graph, Node, Tensor, ValueInfo};
use crate::onnx::{Input, Model, translate};
use actlow_ir::{Dim, Error, Interval};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// How many neighbouring formulas on each side to take in, in turn.
const REACHES: [usize; 4] = [0, 1, 3, 8];

/// The most nodes of an excerpt.
const MOST_NODES: usize = 96;

/// A model's net, and the way back from it to the model's nodes.
pub struct Source<'m> {
    model: &'m Model,
    /// The computation for every admitted input.
    pub net: Net,
    /// Its steps.
    pub steps: Vec<Step>,
    places: Vec<Option<Place>>,
    /// The sites that read each value. The caller, who reads the outputs, is `None`.
    readers: FxHashMap<Id, Vec<Option<usize>>>,
    /// The sites that do more than a region can, such as a product of matrices.
    heavy: FxHashSet<usize>,
}

/// Some nodes as a model of their own.
pub struct Excerpt {
    /// That model. Its promises are the ranges that it was cut out under.
    pub model: Model,
    pub(super) body: Body,
    /// What the whole model calls each tensor of it.
    pub(super) names: BTreeMap<String, String>,
}

impl<'m> Source<'m> {
    /// Reads `model`.
    pub fn of(model: &'m Model) -> Result<Self, Error> {
        let (net, places) = translate::net(model, None)?;
        let (mut readers, mut heavy) = (FxHashMap::<_, Vec<_>>::default(), FxHashSet::default());
        for id in net.live() {
            let node = &net[id];
            node.args
                .iter()
                .for_each(|&arg| readers.entry(arg).or_default().push(node.site));
            let is_light = node.op.is_core()
                || matches!(
                    node.op,
                    Op::Const(_) | Op::Sizes(_) | Op::Reshape | Op::Broadcast
                );
            heavy.extend(node.site.filter(|_| !is_light));
        }
        net.outputs
            .iter()
            .for_each(|output| readers.entry(output.id).or_default().push(None));
        Ok(Self {
            model,
            steps: net.steps(),
            net,
            places,
            readers,
            heavy,
        })
    }

    /// The sites of a region that could be replaced, in runs that each are one formula: a run ends
    /// where a single value carries all that later sites need.
    pub fn formulas(&self, step: &Step) -> Vec<Vec<usize>> {
        let mut sites: Vec<_> = step
            .nodes
            .iter()
            .filter_map(|&id| self.net.site(id))
            .filter(|site| !self.heavy.contains(site))
            .collect();
        sites.dedup();
        let values = |site: usize| {
            let place = self.places[site].iter();
            place
                .flat_map(|place| place.operands.iter().flatten().chain(&place.results))
                .filter(|&&id| !self.net.is_weight(id))
        };
        let last_seen: FxHashMap<_, _> = sites
            .iter()
            .flat_map(|&site| values(site).map(move |&id| (id, site)))
            .collect();
        let (mut formulas, mut open) = (vec![Vec::new()], FxHashSet::default());
        for &site in &sites {
            formulas
                .last_mut()
                .into_iter()
                .for_each(|formula| formula.push(site));
            open.extend(values(site).copied());
            values(site)
                .filter(|id| last_seen[id] == site)
                .for_each(|id| _ = open.remove(id));
            formulas.extend((open.len() <= 1).then(Vec::new));
        }
        formulas.retain(|formula| !formula.is_empty());
        formulas
    }

    /// Ever more sites around `site`: itself, its formula, and then the neighbouring ones.
    pub fn windows(formulas: &[Vec<usize>], site: usize) -> Vec<Vec<usize>> {
        let Some(own) = formulas.iter().position(|formula| formula.contains(&site)) else {
            return Vec::new();
        };
        let around = |reach: usize| {
            formulas[own.saturating_sub(reach)..formulas.len().min(own + reach + 1)].concat()
        };
        let mut windows = Vec::from_iter([vec![site]].into_iter().chain(REACHES.map(around)));
        windows.dedup();
        windows.retain(|window| window.len() <= MOST_NODES);
        windows
    }

    /// The model of some sites, if they lie in one list of nodes.
    pub fn excerpt(&self, sites: &[usize], ranges: &dyn Fn(Id) -> Interval) -> Option<Excerpt> {
        let places: Vec<_> = sites
            .iter()
            .map(|&site| self.places[site].as_ref())
            .collect::<Option<_>>()?;
        let body = places
            .first()
            .filter(|first| places.iter().all(|place| place.body == first.body))?
            .body
            .clone();
        let mut cut = Cut {
            net: &self.net,
            ranges,
            own: FxHashMap::default(),
            names: BTreeMap::new(),
            graph: Graph::default(),
            inputs: Vec::new(),
            dims: Vec::new(),
        };
        for place in places {
            let operands = place.node.input.iter().zip(&place.operands);
            let input = operands
                .map(|(name, id)| id.map_or(Some(String::new()), |id| cut.operand(name, id)))
                .collect::<Option<_>>()?;
            let output: Vec<_> = place
                .node
                .output
                .iter()
                .zip(&place.results)
                .map(|(name, &id)| cut.result(name, id))
                .collect();
            let is_read = |id| {
                self.readers
                    .get(id)
                    .into_iter()
                    .flatten()
                    .any(|reader| reader.is_none_or(|reader| !sites.contains(&reader)))
            };
            // A node that goes takes all its outputs with it, so each needs a new maker.
            if place.results.iter().any(is_read) {
                let named = output.iter().filter(|name| !name.is_empty());
                cut.graph.output.extend(named.map(|name| ValueInfo {
                    name: Some(name.clone()),
                    ..ValueInfo::default()
                }));
            }
            let Node {
                op_type,
                domain,
                attribute,
                ..
            } = place.node.clone();
            cut.graph.node.push(Node {
                input,
                output,
                op_type,
                domain,
                attribute,
                ..Node::default()
            });
        }
        let dims = cut.dims.iter().enumerate().map(|(number, dim)| {
            (
                format!("n{number}"),
                self.net.symbols.range(dim).clamp(Symbols::ANY),
            )
        });
        let proto = proto::Model {
            graph: Some(cut.graph),
            opset_import: self.model.opsets(),
            ..proto::Model::default()
        };
        let model = Model {
            proto,
            files: BTreeMap::new(),
            inputs: cut.inputs,
            dims: dims.collect(),
        };
        Some(Excerpt {
            model,
            body,
            names: cut.names,
        })
    }
}

/// An excerpt in the making.
struct Cut<'a> {
    net: &'a Net,
    ranges: &'a dyn Fn(Id) -> Interval,
    /// The excerpt's name for each value. A node that only renames a tensor is passed over.
    own: FxHashMap<Id, String>,
    names: BTreeMap<String, String>,
    graph: Graph,
    inputs: Vec<Input>,
    dims: Vec<Dim>,
}

impl Cut<'_> {
    fn result(&mut self, name: &str, id: Id) -> String {
        if name.is_empty() {
            return String::new();
        }
        let own = format!("t{}", self.names.len());
        self.names.insert(own.clone(), name.into());
        self.own.insert(id, own.clone());
        own
    }

    /// A number or a list of axes stays a constant, and anything else becomes an input.
    fn operand(&mut self, name: &str, id: Id) -> Option<String> {
        if let Some(own) = self.own.get(&id) {
            return Some(own.clone());
        }
        let (own, ty) = (self.result(name, id), &self.net[id].ty);
        match &self.net[id].op {
            Op::Const(array)
                if count(array.shape())
                    <= if ty.dtype.is_float() {
                        1
                    } else {
                        actlow_ir::Type::MAX_RANK
                    } =>
            {
                let tensor = Tensor::of(ty.dtype, array.shape(), &array.values()).ok()?;
                self.graph.initializer.push(Tensor {
                    name: Some(own.clone()),
                    ..tensor
                });
            }
            op => {
                let shape = Some(ty.shape.iter().map(|dim| Some(self.dim(dim))).collect());
                // A stored tensor that is only read reshaped is in no step, so no walk has its range.
                let admitted = match op {
                    Op::Const(array) => array.range().0,
                    _ => (self.ranges)(id),
                };
                self.inputs.push(Input {
                    name: own.clone(),
                    format: Format::Plain(ty.dtype),
                    shape,
                    admitted,
                    is_assumed: false,
                });
            }
        }
        Some(own)
    }

    fn dim(&mut self, dim: &Dim) -> Dim {
        if dim.as_whole().is_some() {
            return dim.clone();
        }
        let number = self
            .dims
            .iter()
            .position(|known| known == dim)
            .unwrap_or(self.dims.len());
        self.dims
            .extend((number == self.dims.len()).then(|| dim.clone()));
        Dim::named(&format!("n{number}"))
    }
}

impl Excerpt {
    /// A key that is equal for equal nodes on operands of equal types, whatever their ranges.
    pub fn identity(&self) -> String {
        let types: Vec<_> = self
            .model
            .inputs
            .iter()
            .map(|input| (input.format, &input.shape))
            .collect();
        format!("{:?}{types:?}{:?}", self.model.to_bytes(), self.model.dims)
    }
}
