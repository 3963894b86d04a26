//! MLIR modules: each function as a [`Graph`], a graph as MLIR, and new definitions in place.
//!
//! MLIR parses and verifies, through melior. A module is changed by editing its text, so all that is
//! not replaced keeps its names, its comments and its layout.

mod constant;
mod edit;
mod entries;
mod names;
mod parse;
mod read;
mod text;
mod tree;
mod write;

pub use edit::Definition;
pub use melior;
pub use write::{Style, write};

use actlow_ir::{Error, Graph, NodeId, Origin, Tensor};
use melior::Context;
use melior::ir::Module;
use melior::ir::operation::{OperationLike, OperationPrintingFlags};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use text::Text;
use tree::{OpId, Tree, ValueId};

/// A verified module, and its functions.
#[derive(Clone, Debug)]
pub struct Document {
    tree: Arc<Tree>,
    /// Those that are public, or that the others do not call. There is at least one.
    pub functions: Vec<Function>,
}

/// A function, with all that it calls.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its symbol.
    pub name: String,
    /// What it computes. Its inputs are the arguments, the weights, and the results of unread ops.
    /// The operands of those ops are further outputs.
    pub graph: Graph,
    /// The constants that are too large for a graph, each after the name of its input.
    pub weights: Vec<(String, Arc<Tensor>)>,
    /// The ops that could not be read, and why.
    pub unread: Vec<Error>,
    /// How many of the graph's inputs, from the first, are arguments.
    pub arguments: usize,
    /// The number of its ops, with its calls written out.
    pub size: usize,
    tree: Arc<Tree>,
    op: OpId,
    bindings: Vec<Binding>,
}

/// An SSA value outside all bodies, and the node that it is.
#[derive(Clone, Copy, Debug)]
struct Binding {
    node: NodeId,
    value: ValueId,
    /// What makes it. For an argument that is the function.
    op: OpId,
    /// The function's own call within which it lies.
    call: Option<OpId>,
    role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    /// Its op made the node, by arithmetic.
    Computed,
    /// Its op made the node, by adding or dropping axes of size 1 or by repeating.
    Relaid,
    /// Its op made the node, and must be left as it is.
    Fixed,
    /// An earlier op computes the same.
    Repeated,
    /// It is an argument, or one of its op's operands again.
    Passed,
}

/// A value that may be given another definition, or be an operand of one.
#[derive(Clone, Copy, Debug)]
pub struct Statement {
    /// Its node.
    pub node: NodeId,
    /// Whether the graph returns it.
    pub is_output: bool,
    /// Whether it is a product of matrices, a gather or the like, which no form may spell out.
    pub is_fixed: bool,
}

impl Document {
    /// Reads a module's text.
    pub fn parse(source: impl Into<String>) -> Result<Self, Error> {
        let tree = Arc::new(parse::tree(Text::new(source.into())?)?);
        let entries = entries::entries(&tree)?;
        let functions = entries.into_iter().map(|op| read::function(&tree, op));
        let functions = functions.collect::<Result<Vec<_>, _>>()?;
        if functions.is_empty() {
            let error = Error::new("the module has no function to start from");
            return Err(error.with_help("put the ops in a public `func.func`"));
        }
        Ok(Self { tree, functions })
    }

    /// Reads a module of any context, whatever dialects that has.
    pub fn of(module: &Module<'_>) -> Result<Self, Error> {
        let flags = OperationPrintingFlags::new()
            .print_generic_operation_form()
            .enable_debug_info(true, false);
        let text = module.as_operation().to_string_with_flags(flags);
        Self::parse(text.map_err(|error| Error::new(format!("cannot print the module: {error}")))?)
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.tree.text.source
    }
}

/// Parses and verifies `text` in `context`, to which it adds MLIR's own dialects.
pub fn module<'c>(context: &'c Context, text: &str) -> Result<Module<'c>, Error> {
    parse::module(context, &Text::new(text.into())?, text)
}

impl Function {
    /// The `loc(...)` of the op that `origin` stands for, or of the op around it.
    pub fn location(&self, origin: Origin) -> Option<String> {
        let tree = &self.tree;
        let op = OpId(origin.id? as usize);
        tree.ops.get(op.0)?;
        let around = tree.ancestors(op).take_while(|&op| !tree[op].is_function());
        let mut known = around.filter_map(|op| Some(tree.text.expanded(tree.extent(op).1?)));
        known.find(|location| location != "loc(unknown)")
    }

    /// The data of the weight that is this input.
    pub fn weight(&self, input: &str) -> Option<&Tensor> {
        let found = self.weights.iter().find(|(name, _)| name == input);
        found.map(|(_, data)| &**data)
    }

    /// Its values, in order.
    pub fn statements(&self) -> Vec<Statement> {
        let statement = |&Binding { node, role, .. }: &Binding| {
            let is_output = self.graph.outputs().iter().any(|it| it.node == node);
            let is_wanted = match role {
                Role::Computed | Role::Fixed => true,
                Role::Relaid => is_output,
                Role::Repeated | Role::Passed => false,
            };
            is_wanted.then_some(Statement {
                node,
                is_output,
                is_fixed: role == Role::Fixed,
            })
        };
        self.bindings.iter().filter_map(statement).collect()
    }

    /// The name of the first value that is `node`, such as `%4`.
    pub fn name_of(&self, node: NodeId) -> Option<String> {
        let binding = self.bindings.iter().find(|it| it.node == node)?;
        self.tree.name(binding.op, binding.value)
    }

    /// The nodes of this function whose values have the names of those that some ops give in an
    /// `edited` copy of it. An op in a body stands for the one around it.
    pub fn nodes_like(&self, edited: &Self, is_wanted: impl Fn(Origin) -> bool) -> Vec<NodeId> {
        let origins = edited.graph.nodes().map(|(_, node)| node.origin);
        let ops = origins.filter(|&it| is_wanted(it)).filter_map(|it| it.id);
        let ops: FxHashSet<_> = ops
            .flat_map(|id| edited.tree.ancestors(OpId(id as usize)))
            .collect();
        let wanted = edited
            .bindings
            .iter()
            .filter(|it| it.op != edited.op && ops.contains(&it.op));
        let names: FxHashSet<_> = wanted.filter_map(|it| edited.full_name(it)).collect();
        let is_like = |it: &&Binding| self.full_name(it).is_some_and(|name| names.contains(&name));
        self.bindings
            .iter()
            .filter(is_like)
            .map(|it| it.node)
            .collect()
    }

    /// The name of a value, after those of the results of the call that it is in.
    fn full_name(&self, binding: &Binding) -> Option<String> {
        let call = binding.call.map(|call| self.tree.head(call).1.concat());
        Some(call.unwrap_or_default() + &self.tree.name(binding.op, binding.value)?)
    }

    /// Fails, with the first op that was not read, unless the graph is the whole function.
    pub fn require_whole(&self) -> Result<(), Error> {
        self.unread.first().cloned().map_or(Ok(()), |error| {
            Err(error.with_help("`check` and `stabilize` work on the rest of the function"))
        })
    }
}
