//! Other spellings of an excerpt, with the same inputs and outputs.

use super::Excerpt;
use super::spell::Speller;
use crate::net::{Id, Net, Op, Reading, Step};
use crate::onnx::Model;
use crate::onnx::proto::{Attribute, Node, Tensor, domain, text};
use actlow_ir::{DType, Graph, Interval};
use rustc_hash::FxHashMap;

impl Excerpt {
    pub(super) fn nodes(&self) -> &[Node] {
        &self.model.graph().node
    }

    fn with_nodes(&self, nodes: Vec<Node>) -> Model {
        let mut model = self.model.clone();
        model.proto.graph.get_or_insert_default().node = nodes;
        model
    }

    /// `form`, which spells an equal excerpt, under this one's promises.
    pub fn adopt(&self, form: &Model) -> Model {
        self.with_nodes(form.graph().node.clone())
    }

    /// The same nodes in `f32`, between casts, if any tensor has 16 bits.
    pub fn widened(&self) -> Option<Model> {
        let net = self.model.net().ok()?;
        let is_narrow = |dtype: DType| matches!(dtype, DType::F16 | DType::Bf16);
        let stored = self
            .model
            .graph()
            .initializer
            .iter()
            .filter_map(|tensor| Some((text(&tensor.name), tensor.format()?.dtype())));
        let given = net
            .inputs
            .iter()
            .map(|input| (input.name.as_str(), input.format.dtype()))
            .chain(stored);
        let made = net
            .outputs
            .iter()
            .map(|output| (output.name.as_str(), output.format.dtype()));
        let wide = |name: &str| format!("{name}_f32");
        let (mut nodes, mut kept) = (Vec::new(), Vec::new());
        for (name, dtype) in given {
            if is_narrow(dtype) {
                nodes.push(Node::cast(name, DType::F32, &wide(name)))
            } else {
                kept.push(name)
            }
        }
        kept.extend(
            made.clone()
                .filter(|&(_, dtype)| !is_narrow(dtype))
                .map(|(name, _)| name),
        );
        for node in self.nodes() {
            let mut node = node.renamed(|name| {
                if kept.contains(&name) {
                    name.into()
                } else {
                    wide(name)
                }
            });
            let narrows = |attribute: &&mut Attribute| {
                text(&attribute.name) == "to"
                    && [DType::F16, DType::Bf16]
                        .map(|to| Attribute::element_type(to).i)
                        .contains(&attribute.i)
            };
            node.attribute
                .iter_mut()
                .filter(narrows)
                .for_each(|to| to.i = Attribute::element_type(DType::F32).i);
            nodes.push(node);
        }
        nodes.extend(
            made.filter(|&(_, dtype)| is_narrow(dtype))
                .map(|(name, dtype)| Node::cast(&wide(name), dtype, name)),
        );
        net.live()
            .into_iter()
            .any(|id| is_narrow(net.dtype(id)))
            .then(|| self.with_nodes(nodes))
    }

    /// The nodes with 1 as the last operand of the one at `position` wherever its result goes unused:
    /// if all that it feeds ends in one arm of a `Where`.
    pub fn guarded(&self, position: usize) -> Option<Model> {
        let (nodes, (net, places)) = (
            self.nodes(),
            crate::onnx::translate::net(&self.model, None).ok()?,
        );
        let mut fed: Vec<&String> = nodes[position].output.iter().collect();
        let mut choices = Vec::new();
        for (number, node) in nodes.iter().enumerate().skip(position + 1) {
            let reads: Vec<_> = node.input.iter().map(|name| fed.contains(&name)).collect();
            let moves = |id: Id| {
                net.site(id) == Some(number)
                    && matches!(net[id].op, Op::Reduce(..) | Op::Scan { .. } | Op::Reshape)
            };
            match reads[..] {
                [false, yes, no] if node.op() == "Where" && yes != no && choices.is_empty() => {
                    choices.push((number, yes))
                }
                _ if !reads.contains(&true) => {}
                _ if net.live().into_iter().any(moves) => return None,
                _ => fed.extend(&node.output),
            }
        }
        let &(choice, is_first_arm) = choices
            .first()
            .filter(|_| !net.outputs.iter().any(|output| fed.contains(&&output.name)))?;
        let (operand, condition) = (
            (*places[position].as_ref()?.operands.last()?)?,
            places[choice].as_ref()?.operands[0]?,
        );
        let is_elementwise = net.live().into_iter().all(|id| {
            net.site(id) != Some(position) || matches!(net[id].op, Op::Map(_) | Op::Const(_))
        });
        if !is_elementwise || net[operand].ty.shape != net[condition].ty.shape {
            return None;
        }
        let mut nodes = nodes.to_vec();
        let original = std::mem::replace(nodes[position].input.last_mut()?, "guarded".into());
        let [yes, no] = if is_first_arm {
            [&original, "one"]
        } else {
            ["one", &original]
        };
        let guard = Node::new("Where", &[&nodes[choice].input[0], yes, no], "guarded");
        nodes.extend([
            Node::constant(Tensor::of(net.dtype(operand), &[], &[1.0]).ok()?, "one"),
            guard,
        ]);
        Some(self.with_nodes(nodes))
    }

    /// The excerpt as one graph, if it is one. An input keeps its sign and its infinities, and no
    /// other promise, so a form of the graph serves every layer and does not lean on the weights.
    pub fn graph(&self) -> Option<Graph> {
        Some(self.extract(&self.unified()?)?.graph)
    }

    /// The net, with one name for sizes that are broadcast together. Exporters often spell one size
    /// in two ways, and a graph broadcasts only from 1.
    fn unified(&self) -> Option<Net> {
        let mut model = self.model.clone();
        loop {
            let net = model.net().ok()?;
            let broadcasts = net
                .live()
                .into_iter()
                .filter(|&id| matches!(net[id].op, Op::Broadcast));
            let pairs = broadcasts
                .flat_map(|id| net[net[id].args[0]].ty.shape.iter().zip(&net[id].ty.shape));
            let pairs = Vec::from_iter(pairs.filter(|(from, to)| !from.is_one() && from != to));
            let Some(&(own, joint)) = pairs.first() else {
                return Some(net);
            };
            let partner = pairs.iter().find(|&&(from, to)| to == joint && from != own);
            let partner = joint
                .as_whole()
                .map_or(partner.map(|pair| pair.0), |_| Some(joint))?;
            let shapes = model.inputs.iter_mut().flat_map(|input| &mut input.shape);
            let mut uses = shapes
                .flatten()
                .flatten()
                .filter(|dim| *dim == own)
                .peekable();
            uses.peek()?;
            uses.for_each(|dim| *dim = partner.clone());
        }
    }

    fn extract(&self, net: &Net) -> Option<crate::net::Extract> {
        let mut nodes = net.live();
        nodes.retain(|&id| !net[id].args.is_empty());
        let step = Step {
            nodes,
            outputs: net.outputs.iter().map(|output| output.id).collect(),
            is_region: true,
        };
        let promise = |id: Id| match net[id].op {
            Op::Input(range, _) => {
                let all = net.admitting(id, range);
                Interval::new(
                    if range.lo >= 0.0 { 0.0 } else { all.lo },
                    if range.hi <= 0.0 { 0.0 } else { all.hi },
                )
            }
            _ => Interval::ALL,
        };
        let extract = net
            .extract(
                &step,
                Reading {
                    ranges: Some(&promise),
                    ..Reading::default()
                },
            )
            .ok()?;
        extract
            .inputs
            .iter()
            .all(|&id| net.is_input(id))
            .then_some(extract)
    }

    /// Standard operators for `form`, which has the inputs and outputs of [`Excerpt::graph`].
    pub fn spelled(&self, form: &Graph) -> Option<Model> {
        let net = self.unified()?;
        let ports: FxHashMap<_, _> = net.inputs.iter().map(|input| (input.id, input)).collect();
        let inputs: Vec<_> = self
            .extract(&net)?
            .inputs
            .iter()
            .map(|id| ports[id])
            .collect();
        let standard = self
            .model
            .proto
            .opset_import
            .iter()
            .find(|opset| domain(&opset.domain).is_empty())?;
        Some(self.with_nodes(Speller::nodes(
            form,
            &inputs,
            &net.outputs,
            standard.version?,
        )?))
    }
}
