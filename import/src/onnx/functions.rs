//! A model's local functions, and the limits on what they come to once written out.

use super::proto::{Function, Model, Node, domain, text};
use actlow_ir::Error;
use prost::Message;
use rustc_hash::FxHashMap;

/// The most nodes of a model whose functions are written out.
const MAX_NODES: usize = 1 << 20;

/// The most bytes in the nodes that are written out.
const MAX_BYTES: usize = 1 << 30;

/// The deepest that functions and branches nest.
const MAX_DEPTH: usize = 64;

/// A domain, a name and an overload.
type Key<'a> = [&'a str; 3];

pub(super) struct Functions<'m> {
    defined: FxHashMap<Key<'m>, &'m Function>,
    /// The nodes and the bytes so far.
    written: (usize, usize),
}

impl<'m> Functions<'m> {
    /// Fails at once if the calls multiply past the limit, or never end.
    pub fn of(model: &'m Model) -> Result<Self, Error> {
        let key = |it: &'m Function| [domain(&it.domain), text(&it.name), text(&it.overload)];
        let defined = model.functions.iter().rev().map(|it| (key(it), it));
        let functions = Self {
            defined: defined.collect(),
            written: (0, 0),
        };
        let nodes = model.graph.as_ref().map_or(&[][..], |graph| &graph.node);
        functions.count(nodes, 0, &mut FxHashMap::default())?;
        Ok(functions)
    }

    /// The function that `node` calls.
    pub fn called_by(&self, node: &Node) -> Option<&'m Function> {
        self.defined.get(&key(node)).copied()
    }

    /// The body of `function` as `call` has it, which lies `depth` deep.
    pub fn write_out(
        &mut self,
        function: &Function,
        call: &Node,
        depth: usize,
    ) -> Result<Vec<Node>, Error> {
        // A branch that is passed as an attribute escapes the count beforehand.
        let admit = |node: Node| {
            let (nodes, bytes) = &mut self.written;
            (*nodes, *bytes) = (*nodes + size(&node, depth)?, *bytes + node.encoded_len());
            check(*nodes, depth)?;
            match *bytes <= MAX_BYTES {
                true => Ok(node),
                false => Err(Error::new(
                    "written out, the model's functions take more than the limit of 1 GiB",
                )),
            }
        };
        function.inlined(call).map(admit).collect()
    }

    /// The nodes that `nodes` come to, given the counts `known` for some functions.
    fn count(
        &self,
        nodes: &'m [Node],
        depth: usize,
        known: &mut FxHashMap<Key<'m>, usize>,
    ) -> Result<usize, Error> {
        let mut total = nodes.len();
        check(total, depth)?;
        for node in nodes {
            for body in node.attribute.iter().filter_map(|it| it.g.as_ref()) {
                total += self.count(&body.node, depth + 1, known)?;
            }
            if let Some(function) = self.called_by(node) {
                if !known.contains_key(&key(node)) {
                    let inside = self.count(&function.node, depth + 1, known)?;
                    known.insert(key(node), inside);
                }
                total += known[&key(node)];
            }
            check(total, depth)?;
        }
        Ok(total)
    }
}

fn key(call: &Node) -> Key<'_> {
    [
        domain(&call.domain),
        text(&call.op_type),
        text(&call.overload),
    ]
}

/// A node that lies `depth` deep, and those in its bodies.
fn size(node: &Node, depth: usize) -> Result<usize, Error> {
    check(0, depth)?;
    let bodies = node.attribute.iter().filter_map(|it| it.g.as_ref());
    let mut inside = bodies.flat_map(|body| &body.node);
    inside.try_fold(1, |total, node| Ok(total + size(node, depth + 1)?))
}

fn check(nodes: usize, depth: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        return Err(Error::new(format!(
            "the model's functions call themselves, or nest deeper than the limit of {MAX_DEPTH}"
        )));
    }
    if nodes > MAX_NODES {
        return Err(Error::new(
            "with its functions written out, the model has more than the limit of 2^20 nodes",
        ));
    }
    Ok(())
}
