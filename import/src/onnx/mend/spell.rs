//! Writes a graph in ONNX's standard operators.
//!
//! A tensor may lack leading axes of size 1, which broadcasting restores, so axes count from the end.

use crate::net::Port;
use crate::onnx::proto::{Attribute, Node, Tensor};
use actlow_ir::{DType, Dim, Fold, Func, Graph, NodeId, Op};
use rustc_hash::FxHashMap;
use std::f64::consts::{LN_2, LOG2_E};

pub(super) struct Speller<'a> {
    graph: &'a Graph,
    inputs: &'a [&'a Port],
    opset: i64,
    nodes: Vec<Node>,
    names: FxHashMap<NodeId, String>,
}

impl<'a> Speller<'a> {
    /// The nodes that compute `graph` from and to these tensors, if the opset has all that it needs.
    pub fn nodes(
        graph: &'a Graph,
        inputs: &'a [&'a Port],
        outputs: &[Port],
        opset: i64,
    ) -> Option<Vec<Node>> {
        let mut speller = Self {
            graph,
            inputs,
            opset,
            nodes: Vec::new(),
            names: FxHashMap::default(),
        };
        for (id, _) in graph.live() {
            let name = speller.node(id)?;
            speller.names.insert(id, name);
        }
        for (output, port) in graph.outputs().iter().zip(outputs) {
            let (name, dtype) = (speller.names[&output.node].clone(), port.format.dtype());
            let result = speller.converted(name, graph[output.node].ty.dtype, dtype);
            speller
                .nodes
                .push(Node::new("Identity", &[&result], &port.name));
        }
        Some(without_identities(speller.nodes))
    }

    fn add(&mut self, node: impl FnOnce(&str) -> Node) -> String {
        let name = format!("s{}", self.nodes.len());
        self.nodes.push(node(&name));
        name
    }

    fn op(&mut self, op: &str, inputs: &[&str]) -> String {
        self.add(|name| Node::new(op, inputs, name))
    }

    fn constant(&mut self, dtype: DType, shape: &[usize], values: &[f64]) -> Option<String> {
        let tensor = Tensor::of(dtype, shape, values).ok()?;
        Some(self.add(|name| Node::constant(tensor, name)))
    }

    fn whole(&mut self, value: i64) -> Option<String> {
        self.constant(DType::I64, &[1], &[value as f64])
    }

    fn converted(&mut self, input: String, from: DType, to: DType) -> String {
        if from == to {
            input
        } else {
            self.add(|name| Node::cast(&input, to, name))
        }
    }

    fn node(&mut self, id: NodeId) -> Option<String> {
        let graph = self.graph;
        let (node, dtype) = (&graph[id], graph[id].ty.dtype);
        let names: Vec<_> = node
            .args
            .iter()
            .map(|arg| self.names[arg].clone())
            .collect();
        let args: Vec<_> = names.iter().map(String::as_str).collect();
        let from_end = |axis: usize| axis as i64 - node.ty.rank() as i64;
        Some(match &node.op {
            &Op::Input(index) => self.converted(
                self.inputs[index].name.clone(),
                self.inputs[index].format.dtype(),
                dtype,
            ),
            Op::Const(number) => self.constant(dtype, &[], &[number.to_f64()])?,
            Op::Size(dim) => {
                let (size, scalar) = (self.size(dim)?, self.constant(DType::I64, &[0], &[])?);
                let size = self.op("Reshape", &[&size, &scalar]);
                self.converted(size, DType::I64, dtype)
            }
            Op::Map(func) => self.map(*func, &args, dtype)?,
            Op::Cast => self.add(|name| Node::cast(args[0], dtype, name)),
            Op::Reduce(fold, axes) => {
                self.reduce(*fold, args[0], axes.iter().map(from_end).collect())?
            }
            &Op::Scan {
                fold: Fold::Sum,
                axis,
                exclusive,
            } if self.opset >= 11 => {
                let axis = self.constant(DType::I64, &[], &[from_end(axis) as f64])?;
                self.add(|name| {
                    Node::new("CumSum", &[args[0], &axis], name)
                        .with("exclusive", Attribute::int(exclusive.into()))
                })
            }
            Op::Reshape
                if node.ty.shape.ends_with(&graph[node.args[0]].ty.shape)
                    && self.only_broadcasts(id) =>
            {
                args[0].into()
            }
            Op::Reshape | Op::Broadcast => {
                let shape = self.shape(&node.ty.shape)?;
                self.op(
                    if node.op == Op::Reshape {
                        "Reshape"
                    } else {
                        "Expand"
                    },
                    &[args[0], &shape],
                )
            }
            Op::Slice {
                axis,
                start,
                step: 1,
            } if self.opset >= 11 => {
                let (end, axis) = (
                    self.size(&(start + &node.ty.shape[*axis]))?,
                    self.whole(from_end(*axis))?,
                );
                let start = self.size(start)?;
                self.op("Slice", &[args[0], &start, &end, &axis])
            }
            _ => return None,
        })
    }

    /// Whether no output depends on the node for its rank, so that its leading axes need not be made.
    fn only_broadcasts(&self, id: NodeId) -> bool {
        let mut is_short = vec![false; self.graph.nodes().len()];
        for (other, node) in self.graph.nodes() {
            let is_padded = |arg: &NodeId| is_short[arg.index()] || self.graph[*arg].ty.rank() == 0;
            let inherits = node.op != Op::Broadcast
                && node.ty.rank() > 0
                && !node.args.is_empty()
                && node.args.iter().all(is_padded);
            is_short[other.index()] = other == id
                || inherits
                || node.op == Op::Reshape
                    && node.ty.shape.ends_with(&self.graph[node.args[0]].ty.shape);
        }
        !self
            .graph
            .outputs()
            .iter()
            .any(|output| is_short[output.node.index()])
    }

    fn map(&mut self, func: Func, args: &[&str], dtype: DType) -> Option<String> {
        use Func::*;
        let (op, then) = match func {
            Keep | Fence => return Some(args[0].into()),
            Add | Sub | Mul | Div | Neg | Abs | Sign | Floor | Max | Min | Exp | Log | Sqrt
            | Pow | Sin | Cos | Tanh | Sinh | Cosh | Asinh | Atanh | Erf | And | Or | Not => {
                return Some(self.op(&format!("{func:?}"), args));
            }
            Recip => ("Reciprocal", None),
            Rsqrt => ("Sqrt", Some("Reciprocal")),
            Lt => ("Less", None),
            Le if self.opset >= 12 => ("LessOrEqual", None),
            Le => ("Greater", Some("Not")),
            Eq => ("Equal", None),
            Ne => ("Equal", Some("Not")),
            IsInf if self.opset >= 10 => ("IsInf", None),
            Select if dtype != DType::Bool && self.opset >= 9 => ("Where", None),
            // It only ever chooses a scale, and the magnitude itself is as good a one.
            Binade => ("Abs", None),
            _ => return self.compound(func, args, dtype),
        };
        let first = self.op(op, args);
        Some(then.map_or(first.clone(), |then| self.op(then, &[&first])))
    }

    fn compound(&mut self, func: Func, args: &[&str], dtype: DType) -> Option<String> {
        Some(match func {
            Func::Fma => {
                let product = self.op("Mul", &args[..2]);
                self.op("Add", &[&product, args[2]])
            }
            Func::Exp2 => {
                let factor = self.constant(dtype, &[], &[LN_2])?;
                let exponent = self.op("Mul", &[args[0], &factor]);
                self.op("Exp", &[&exponent])
            }
            Func::Log2 => {
                let (natural, factor) =
                    (self.op("Log", args), self.constant(dtype, &[], &[LOG2_E])?);
                self.op("Mul", &[&natural, &factor])
            }
            Func::Select if dtype == DType::Bool => {
                let otherwise = self.op("Not", &args[..1]);
                let arms = [
                    self.op("And", &args[..2]),
                    self.op("And", &[&otherwise, args[2]]),
                ];
                self.op("Or", &[&arms[0], &arms[1]])
            }
            _ => return None,
        })
    }

    fn reduce(&mut self, fold: Fold, input: &str, axes: Vec<i64>) -> Option<String> {
        let (op, takes_operand) = match fold {
            Fold::Sum => ("ReduceSum", 13),
            Fold::Max => ("ReduceMax", 18),
            Fold::Min => ("ReduceMin", 18),
            _ => return None,
        };
        if self.opset < takes_operand {
            return (self.opset >= 11).then(|| {
                self.add(|name| Node::new(op, &[input], name).with("axes", Attribute::ints(axes)))
            });
        }
        let axes = self.constant(
            DType::I64,
            &[axes.len()],
            &Vec::from_iter(axes.iter().map(|&axis| axis as f64)),
        )?;
        Some(self.op(op, &[input, &axes]))
    }

    fn shape(&mut self, shape: &[Dim]) -> Option<String> {
        if let Some(fixed) = shape
            .iter()
            .map(|dim| Some(dim.as_whole()? as f64))
            .collect::<Option<Vec<_>>>()
        {
            return self.constant(DType::I64, &[fixed.len()], &fixed);
        }
        let sizes: Vec<_> = shape
            .iter()
            .map(|dim| self.size(dim))
            .collect::<Option<_>>()?;
        Some(self.add(|name| {
            Node::new(
                "Concat",
                &Vec::from_iter(sizes.iter().map(String::as_str)),
                name,
            )
            .with("axis", Attribute::int(0))
        }))
    }

    /// A size as a vector of one element, from the shapes of the inputs.
    fn size(&mut self, dim: &Dim) -> Option<String> {
        let mut terms = Vec::new();
        for (coefficient, names) in dim.terms() {
            let mut factors: Vec<_> = names
                .iter()
                .map(|name| self.named(name))
                .collect::<Option<_>>()?;
            if coefficient != 1 || names.is_empty() {
                factors.push(self.whole(coefficient)?);
            }
            terms.extend(factors.into_iter().reduce(|a, b| self.op("Mul", &[&a, &b])));
        }
        terms
            .into_iter()
            .reduce(|a, b| self.op("Add", &[&a, &b]))
            .or_else(|| self.whole(0))
    }

    fn named(&mut self, name: &str) -> Option<String> {
        let axis = |input: &actlow_ir::Input| {
            input
                .ty
                .shape
                .iter()
                .position(|dim| dim.as_name() == Some(name))
        };
        let (port, axis) = self
            .inputs
            .iter()
            .zip(self.graph.inputs())
            .find_map(|(port, input)| Some((port, axis(input)?)))?;
        let (shape, axis) = (self.op("Shape", &[&port.name]), self.whole(axis as i64)?);
        Some(self.op("Gather", &[&shape, &axis]))
    }
}

/// Lets the node that makes an output's value make the output itself, where it can.
fn without_identities(mut nodes: Vec<Node>) -> Vec<Node> {
    let is_passing = |nodes: &[Node], node: &Node| {
        node.op() == "Identity"
            && node.input[0].starts_with('s')
            && nodes.iter().any(|maker| maker.output == node.input)
    };
    while let Some(position) = nodes.iter().position(|node| is_passing(&nodes, node)) {
        let Node { input, output, .. } = nodes.remove(position);
        nodes = nodes
            .iter()
            .map(|node| {
                node.renamed(|name| if name == input[0] { &output[0] } else { name }.into())
            })
            .collect();
    }
    nodes
}
