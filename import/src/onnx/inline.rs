//! Writes out a call of a local function.

use super::proto::{Attribute, Function, Graph, Node, domain, text};

impl Function {
    pub fn is_called_by(&self, node: &Node) -> bool {
        (domain(&self.domain), &self.name, text(&self.overload))
            == (domain(&node.domain), &node.op_type, text(&node.overload))
    }

    /// The body, on the operands and attributes of `call`, with its other names made unique.
    pub fn inlined<'a>(&'a self, call: &'a Node) -> impl Iterator<Item = Node> {
        let inliner = Inliner {
            function: self,
            call,
        };
        self.node.iter().map(move |node| inliner.node(node))
    }
}

struct Inliner<'a> {
    function: &'a Function,
    call: &'a Node,
}

impl Inliner<'_> {
    fn tensor(&self, name: &str) -> String {
        let position = |formals: &[String]| formals.iter().position(|formal| formal == name);
        if let Some(input) = position(&self.function.input) {
            return self.call.input.get(input).cloned().unwrap_or_default();
        }
        let output =
            position(&self.function.output).and_then(|output| self.call.output.get(output));
        // A node's name may repeat, but the name of its output may not. A function's last call has
        // that same output, so the function is named too.
        let function = [text(&self.function.name), text(&self.function.overload)].concat();
        let unique = self.call.output.iter().find(|name| !name.is_empty());
        match (output.filter(|output| !output.is_empty()), unique) {
            (Some(output), _) => output.clone(),
            (None, Some(unique)) if !name.is_empty() => format!("{unique}/{function}/{name}"),
            _ => name.into(),
        }
    }

    fn node(&self, node: &Node) -> Node {
        let renamed = |names: &[String]| names.iter().map(|name| self.tensor(name)).collect();
        Node {
            name: Some(format!("{}/{}", self.call.label(), node.label())),
            input: renamed(&node.input),
            output: renamed(&node.output),
            attribute: node
                .attribute
                .iter()
                .filter_map(|attribute| self.attribute(attribute))
                .collect(),
            ..node.clone()
        }
    }

    fn attribute(&self, attribute: &Attribute) -> Option<Attribute> {
        let reference = text(&attribute.ref_attr_name);
        if reference.is_empty() {
            return Some(Attribute {
                g: attribute.g.as_ref().map(|body| self.body(body)),
                ..attribute.clone()
            });
        }
        let mut given = self
            .call
            .attribute
            .iter()
            .chain(&self.function.attribute_proto);
        let given = given.find(|given| text(&given.name) == reference)?;
        Some(Attribute {
            name: attribute.name.clone(),
            ..given.clone()
        })
    }

    fn body(&self, body: &Graph) -> Graph {
        let mut body = body.clone();
        body.node = body.node.iter().map(|node| self.node(node)).collect();
        let values = body
            .input
            .iter_mut()
            .chain(&mut body.output)
            .chain(&mut body.value_info);
        for name in values
            .map(|value| &mut value.name)
            .chain(body.initializer.iter_mut().map(|tensor| &mut tensor.name))
        {
            *name = Some(self.tensor(text(name)));
        }
        body
    }
}
