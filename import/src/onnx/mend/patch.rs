//! Puts other spellings of excerpts into the model that they came from.

use super::{Body, Excerpt};
use crate::onnx::proto::{Graph, Node, text};
use crate::onnx::{Model, order};
use actlow_ir::Error;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

/// New makers for some tensors of one list of nodes.
pub struct Patch {
    body: Body,
    /// The new nodes, under the excerpt's names.
    nodes: Vec<Node>,
    names: BTreeMap<String, String>,
}

impl Excerpt {
    /// For each of its nodes, whether `form` has it too.
    pub fn keeps(&self, form: &Model) -> Vec<bool> {
        self.nodes()
            .iter()
            .map(|node| form.graph().node.contains(node))
            .collect()
    }

    /// What turns the excerpt into `form`. The nodes that they share stay as they are.
    pub fn patch(&self, form: &Model) -> Patch {
        let nodes = form
            .graph()
            .node
            .iter()
            .filter(|node| !self.nodes().contains(node));
        Patch {
            body: self.body.clone(),
            nodes: nodes.cloned().collect(),
            names: self.names.clone(),
        }
    }
}

impl Patch {
    /// The new nodes under the model's names. New names start with one that none of `taken` does.
    fn placed(&self, taken: &mut BTreeSet<String>) -> Vec<Node> {
        let remade = self
            .nodes
            .iter()
            .flat_map(|node| &node.output)
            .find_map(|name| self.names.get(name));
        let is_free = |prefix: &String| {
            taken
                .range(prefix.clone()..)
                .next()
                .is_none_or(|next| !next.starts_with(prefix))
        };
        let prefixes =
            (1..).map(|number| format!("{}/stable{number}/", remade.map_or("", String::as_str)));
        let prefix = prefixes.into_iter().find(is_free).unwrap_or_default();
        taken.insert(prefix.clone());
        let place = |(number, node): (usize, &Node)| Node {
            name: Some(format!("{prefix}{}_{number}", text(&node.op_type))),
            ..node.renamed(|name| {
                self.names
                    .get(name)
                    .cloned()
                    .unwrap_or_else(|| format!("{prefix}{name}"))
            })
        };
        self.nodes.iter().enumerate().map(place).collect()
    }
}

impl Model {
    /// The model with the patches in it, and without the nodes that only their old ones needed.
    /// A call of a local function is written out if a patch lies in it.
    #[doc(hidden)]
    pub fn patched(&self, patches: &[Patch]) -> Result<Self, Error> {
        let mut taken = BTreeSet::new();
        collect_names(self.graph(), &mut taken);
        let mut bodies = BTreeMap::<_, Vec<Vec<Node>>>::new();
        for patch in patches {
            bodies
                .entry(&patch.body)
                .or_default()
                .push(patch.placed(&mut taken));
        }
        let mut model = self.clone();
        for (body, groups) in bodies {
            let mut graph = model.proto.graph.get_or_insert_default();
            for (output, branch) in body {
                self.write_out(graph, &|name| name == output);
                let node = graph
                    .node
                    .iter_mut()
                    .find(|node| node.output.contains(output));
                let attribute = node.and_then(|node| {
                    node.attribute
                        .iter_mut()
                        .find(|attribute| text(&attribute.name) == *branch)
                });
                graph = attribute
                    .and_then(|attribute| attribute.g.as_mut())
                    .ok_or_else(|| Error::new(format!("`{output}` has lost its branch")))?;
            }
            self.splice(graph, groups)?;
        }
        model.proto.opset_import = self.opsets();
        Ok(model)
    }

    /// Each group takes the place of the last node whose output it makes anew.
    fn splice(&self, graph: &mut Graph, groups: Vec<Vec<Node>>) -> Result<(), Error> {
        let outputs = |(group, nodes): (usize, &Vec<Node>)| {
            Vec::from_iter(
                nodes
                    .iter()
                    .flat_map(|node| &node.output)
                    .map(|name| (name.clone(), group)),
            )
        };
        let remade: FxHashMap<_, _> = groups.iter().enumerate().flat_map(outputs).collect();
        let at_hand: FxHashSet<_> = graph.defines().map(String::from).collect();
        let read = groups.iter().flatten().flat_map(|node| &node.input);
        let read: FxHashSet<_> = read
            .filter(|&name| !at_hand.contains(name))
            .map(String::as_str)
            .collect();
        self.write_out(graph, &|name| {
            remade.contains_key(name) || read.contains(name)
        });
        let idle = unneeded(graph, &FxHashSet::default());
        let (mut nodes, mut groups) = (Vec::new(), groups);
        for node in std::mem::take(&mut graph.node).into_iter().rev() {
            match node.output.iter().find_map(|name| remade.get(name)) {
                Some(&group) => nodes.extend(groups[group].drain(..).rev()),
                None => nodes.push(node),
            }
        }
        nodes.reverse();
        graph.node = order::sorted(&nodes)?
            .into_iter()
            .map(|position| nodes[position].clone())
            .collect();
        let gone = unneeded(graph, &idle);
        graph
            .node
            .retain(|node| !node.output.iter().any(|name| gone.contains(name)));
        graph
            .value_info
            .retain(|info| !gone.contains(text(&info.name)));
        Ok(())
    }

    /// Writes out each call whose body makes a tensor that is `wanted`.
    fn write_out(&self, graph: &mut Graph, wanted: &dyn Fn(&str) -> bool) {
        let write = |node: Node| {
            let body = self.written_out(&node);
            if body
                .iter()
                .flat_map(|node| &node.output)
                .any(|name| wanted(name))
            {
                body
            } else {
                vec![node]
            }
        };
        graph.node = std::mem::take(&mut graph.node)
            .into_iter()
            .flat_map(write)
            .collect();
    }

    fn written_out(&self, node: &Node) -> Vec<Node> {
        match self.function(node) {
            Some(function) => function
                .inlined(node)
                .flat_map(|node| self.written_out(&node))
                .collect(),
            None => vec![node.clone()],
        }
    }
}

/// The outputs of the nodes that neither the graph's outputs nor the makers of `kept` need.
fn unneeded(graph: &Graph, kept: &FxHashSet<String>) -> FxHashSet<String> {
    let mut needed: FxHashSet<_> = graph
        .output
        .iter()
        .map(|output| text(&output.name))
        .chain(kept.iter().map(String::as_str))
        .collect();
    let mut unneeded = FxHashSet::default();
    for node in graph.node.iter().rev() {
        if node
            .output
            .iter()
            .any(|name| needed.contains(name.as_str()))
        {
            needed.extend(node.reads());
        } else {
            unneeded.extend(node.output.iter().filter(|name| !name.is_empty()).cloned());
        }
    }
    unneeded
}

fn collect_names(graph: &Graph, names: &mut BTreeSet<String>) {
    names.extend(
        graph
            .defines()
            .chain(graph.node.iter().map(Node::label))
            .map(String::from),
    );
    for attribute in graph.node.iter().flat_map(|node| &node.attribute) {
        attribute
            .g
            .iter()
            .for_each(|body| collect_names(body, names));
    }
}
