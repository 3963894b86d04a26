//! Walks a model's nodes, through its local functions and branches, and builds its net.

use super::call::{Call, Operand};
use super::functions::Functions;
use super::mend::{Body, Place};
use super::proto::{self, Graph, Node, Opset, ValueInfo, domain, text};
use super::{Model, ops, order};
use crate::net::{Draft, Format, Net, Op, Port, Site, Symbols, Term};
use actlow_ir::{DType, Dim, Error, Tensor, Type};
use rustc_hash::FxHashMap;

/// The net, and the place of each of its sites that is a node.
pub(super) fn net(
    model: &Model,
    data: Option<&[Tensor]>,
) -> Result<(Net, Vec<Option<Place>>), Error> {
    let (draft, graph) = (Draft::default(), model.graph());
    if data.is_some() {
        // A run computes every value anyway.
        draft.allowance.grant(usize::MAX);
    }
    let mut walk = Walk {
        model,
        draft: &draft,
        tensors: FxHashMap::default(),
        declared: FxHashMap::default(),
        has_guessed: false,
        functions: Functions::of(&model.proto)?,
        body: Body::new(),
        places: Vec::new(),
    };
    let inputs = walk.inputs(data)?;
    let scope = Scope {
        opsets: &model.proto.opset_import,
        depth: 0,
        is_conditional: false,
    };
    let port = |(declared, result): (&ValueInfo, Operand<'_>)| Port {
        name: text(&declared.name).into(),
        format: declared
            .format()
            .filter(|format| format.dtype() == result.term.dtype())
            .unwrap_or(result.format),
        id: result.term.id,
    };
    let outputs = graph
        .output
        .iter()
        .zip(walk.graph(graph, scope)?)
        .map(port)
        .collect();
    let places = walk.places;
    let mut net = draft.net.into_inner();
    (net.inputs, net.outputs) = (inputs, outputs);
    Ok((net, places))
}

/// What surrounds a list of nodes.
#[derive(Clone, Copy)]
struct Scope<'a> {
    opsets: &'a [Opset],
    depth: usize,
    is_conditional: bool,
}

struct Walk<'d> {
    model: &'d Model,
    draft: &'d Draft,
    tensors: FxHashMap<String, Operand<'d>>,
    /// The types that the model declares, which are only needed for nodes that are not read.
    declared: FxHashMap<String, ValueInfo>,
    /// Whether some type has been guessed, after which a mismatch may not be the model's fault.
    has_guessed: bool,
    functions: Functions<'d>,
    body: Body,
    places: Vec<Option<Place>>,
}

impl<'d> Walk<'d> {
    fn inputs(&mut self, data: Option<&[Tensor]>) -> Result<Vec<Port>, Error> {
        self.model
            .dims
            .iter()
            .for_each(|(name, &sizes)| self.draft.symbols().narrow(name, sizes));
        let mut ports = Vec::new();
        for (number, input) in self.model.inputs.iter().enumerate() {
            let (name, format, tensor) =
                (&input.name, input.format, data.map(|data| &data[number]));
            let shape = match (tensor, &input.shape) {
                (Some(tensor), _) => tensor
                    .shape()
                    .iter()
                    .map(|&size| Dim::fixed(size as i64))
                    .collect(),
                (None, Some(shape)) => self.completed(name, shape),
                (None, None) => {
                    return Err(Error::new(format!("the input `{name}` declares no rank")));
                }
            };
            let term = self.draft.push(
                Op::Input(input.admitted, tensor.map(Into::into)),
                &[],
                Type::new(format.dtype(), shape),
            )?;
            self.define(name, Operand { term, format });
            ports.push(Port {
                name: name.clone(),
                format,
                id: term.id,
            });
        }
        Ok(ports)
    }

    /// A declared shape, with a name for each size that it leaves open.
    fn completed(&self, tensor: &str, shape: &[Option<Dim>]) -> Vec<Dim> {
        let open = |axis: usize| {
            self.draft
                .symbols()
                .derive(format!("axis {axis} of {tensor}"), Symbols::ANY)
        };
        shape
            .iter()
            .enumerate()
            .map(|(axis, dim)| dim.clone().unwrap_or_else(|| open(axis)))
            .collect()
    }

    fn define(&mut self, name: &str, operand: Operand<'d>) {
        if !name.is_empty() {
            operand.term.call(name);
            self.tensors.insert(name.into(), operand);
        }
    }

    fn find(&self, name: &str) -> Result<Operand<'d>, Error> {
        self.tensors
            .get(name)
            .copied()
            .ok_or_else(|| Error::new(format!("nothing makes the tensor `{name}`")))
    }

    /// Reads a graph, and returns its outputs. What it defines is forgotten after it.
    fn graph(&mut self, graph: &Graph, scope: Scope<'_>) -> Result<Vec<Operand<'d>>, Error> {
        let names = graph.defines().filter(|_| scope.depth > 0);
        let hidden: Vec<_> = names
            .map(|name| (name, self.tensors.get(name).copied()))
            .collect();
        let declared = graph.value_info.iter().chain(&graph.output);
        self.declared
            .extend(declared.map(|info| (text(&info.name).into(), info.clone())));
        graph
            .initializer
            .iter()
            .try_for_each(|tensor| self.weight(tensor))?;
        self.nodes(&graph.node, scope)?;
        let outputs = graph
            .output
            .iter()
            .map(|output| self.find(text(&output.name)))
            .collect();
        for (name, outer) in hidden {
            self.tensors.remove(name);
            self.tensors.extend(outer.map(|outer| (name.into(), outer)));
        }
        outputs
    }

    fn weight(&mut self, tensor: &proto::Tensor) -> Result<(), Error> {
        let name = text(&tensor.name);
        self.draft.site.set(None);
        let operand = match tensor.array(&self.model.files)?.zip(tensor.format()) {
            Some((array, format)) => Operand {
                term: self.draft.constant(array, format.dtype()),
                format,
            },
            None => {
                let unread = Some(format!(
                    "actlow does not read the element type {}",
                    tensor.data_type.unwrap_or(0)
                ));
                self.enter(Site {
                    name: name.into(),
                    op: "initializer".into(),
                    unread,
                    ..Site::default()
                });
                self.has_guessed = true;
                let term = self.draft.push(
                    Op::Unknown,
                    &[],
                    Type::new(DType::F32, tensor.dims.iter().copied()),
                )?;
                Operand {
                    term,
                    format: Format::Plain(DType::F32),
                }
            }
        };
        self.define(name, operand);
        Ok(())
    }

    fn nodes(&mut self, nodes: &[Node], scope: Scope<'_>) -> Result<(), Error> {
        let inner = Scope {
            depth: scope.depth + 1,
            ..scope
        };
        for position in order::sorted(nodes)? {
            let node = &nodes[position];
            match self.functions.called_by(node) {
                Some(function) => {
                    let body = self.functions.write_out(function, node, inner.depth)?;
                    let opsets = &function.opset_import;
                    self.nodes(&body, Scope { opsets, ..inner })?
                }
                None => self.node(node, inner)?,
            }
        }
        Ok(())
    }

    fn enter(&mut self, site: Site) -> usize {
        self.places.push(None);
        let sites = &mut self.draft.net.borrow_mut().sites;
        self.draft.site.set(Some(sites.len()));
        sites.push(site);
        sites.len() - 1
    }

    fn node(&mut self, node: &Node, scope: Scope<'_>) -> Result<(), Error> {
        let site = Site {
            name: node.label().into(),
            op: node.op(),
            is_conditional: scope.is_conditional,
            unread: None,
        };
        let number = self.enter(site.clone());
        let operand = |name: &String| (!name.is_empty()).then(|| self.find(name)).transpose();
        let operands = node
            .input
            .iter()
            .map(operand)
            .collect::<Result<_, _>>()
            .map_err(|error| site.blame(error))?;
        let mut opsets = scope.opsets.iter().chain(&self.model.proto.opset_import);
        let opset = opsets
            .find(|opset| domain(&opset.domain) == domain(&node.domain))
            .and_then(|opset| opset.version);
        let model = self.model;
        let call = Call::new(self.draft, node, opset.unwrap_or(0), &model.files, operands);
        let results = if site.op == "If" {
            self.branch(&call, scope)
        } else {
            ops::apply(&call)
        };
        let results = match results {
            Ok(results) => results,
            Err(error) if call.is_unsupported.get() || self.has_guessed || scope.is_conditional => {
                self.draft.site.set(Some(number));
                let cause = match self.has_guessed && !call.is_unsupported.get() {
                    true => format!(
                        "an earlier node is not read, and its types are guesses: {}",
                        error.message
                    ),
                    false => error.message,
                };
                self.draft.net.borrow_mut().sites[number].unread = Some(cause);
                self.guessed(node)?
            }
            Err(error) => return Err(site.blame(error)),
        };
        let operands = call
            .operands
            .iter()
            .map(|operand| operand.map(|operand| operand.term.id))
            .collect();
        self.places[number] = Some(Place {
            body: self.body.clone(),
            node: node.clone(),
            operands,
            results: results.iter().map(|result| result.term.id).collect(),
        });
        for (name, result) in node.output.iter().zip(results) {
            let shape = result.term.shape();
            if !scope.is_conditional {
                self.draft.symbols().fit(&shape);
            }
            self.define(name, result);
        }
        Ok(())
    }

    /// Reads the branch of an `If` that its condition picks, or else both.
    fn branch(&mut self, call: &Call<'_, 'd>, scope: Scope<'_>) -> Result<Vec<Operand<'d>>, Error> {
        let (condition, site) = (call.input(0)?, self.draft.site.get());
        let mut read = |name: &'static str, scope| {
            let body = call
                .attribute(name)
                .and_then(|attribute| attribute.g.as_ref());
            let body = body.ok_or_else(|| Error::new(format!("it lacks its `{name}`")))?;
            self.body
                .push((call.node.output.first().cloned().unwrap_or_default(), name));
            let results = self.graph(body, scope);
            self.body.pop();
            results
        };
        if let Some([Some(decided)]) = condition.elements()?.as_deref()
            && let Some(decided) = decided.as_whole()
        {
            return read(
                if decided != 0 {
                    "then_branch"
                } else {
                    "else_branch"
                },
                scope,
            );
        }
        let scope = Scope {
            is_conditional: true,
            ..scope
        };
        let (yes, no) = (read("then_branch", scope)?, read("else_branch", scope)?);
        self.draft.site.set(site);
        let either = |(number, (yes, no)): (usize, (Operand<'d>, Operand<'d>))| {
            if (yes.term.rank(), yes.format) != (no.term.rank(), no.format) {
                return Err(call.unsupported("branches whose results differ in rank or type"));
            }
            let sizes = yes
                .term
                .shape()
                .into_iter()
                .zip(no.term.shape())
                .enumerate();
            let shape = sizes.map(|(axis, (a, b))| {
                if a == b {
                    a
                } else {
                    call.open_size(number * Type::MAX_RANK + axis)
                }
            });
            let ty = Type::new(yes.term.dtype(), Vec::from_iter(shape));
            Ok(Operand {
                term: self
                    .draft
                    .append(Op::Either, &[yes.term, no.term, condition], ty),
                ..yes
            })
        };
        yes.into_iter().zip(no).enumerate().map(either).collect()
    }

    /// Any finite values for the outputs of a node that is not read. Each has the type that the
    /// model declares, or else the rank and the elements of an operand.
    fn guessed(&mut self, node: &Node) -> Result<Vec<Operand<'d>>, Error> {
        self.has_guessed = true;
        let operands: Vec<_> = node
            .reads()
            .iter()
            .filter_map(|name| self.find(name).ok())
            .collect();
        let like = operands
            .iter()
            .find(|operand| operand.term.dtype().is_float())
            .or(operands.first());
        let terms: Vec<Term<'d>> = operands.iter().map(|operand| operand.term).collect();
        let guess = |name: &String| {
            let declared = self.declared.get(name);
            let format = declared
                .and_then(ValueInfo::format)
                .or(like.map(|like| like.format))
                .unwrap_or(Format::Plain(DType::F32));
            let shape = declared
                .and_then(ValueInfo::shape)
                .unwrap_or_else(|| vec![None; terms.first().map_or(0, |term| term.rank())]);
            let term = self.draft.push(
                Op::Unknown,
                &terms,
                Type::new(format.dtype(), self.completed(name, &shape)),
            )?;
            Ok(Operand { term, format })
        };
        node.output.iter().map(guess).collect()
    }
}
