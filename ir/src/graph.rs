//! The arena of nodes, with the inputs, outputs and promises around it.

use crate::{DType, Dim, Error, Interval, Op, Origin, Type};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::{Index, RangeInclusive};

/// A node's position in its graph. Operands always come before their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
pub struct NodeId(pub(crate) u32);

impl NodeId {
    /// The position, for indexing side tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One operation and its result's type.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// Its operands.
    #[doc(hidden)]
    pub args: SmallVec<[NodeId; 3]>,
    /// The type of its result.
    pub ty: Type,
    /// What the user wrote to make it.
    pub origin: Origin,
}

impl Node {
    /// Its operands.
    pub fn args(&self) -> &[NodeId] {
        &self.args
    }

    /// The value of a constant, rounded to its type.
    pub fn constant(&self) -> Option<f64> {
        match &self.op {
            Op::Const(number) => Some(self.ty.dtype.round(number.to_f64())),
            _ => None,
        }
    }
}

/// The values that the user promises an input keeps to. An infinite bound admits that infinity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Promise {
    /// The lowest value.
    pub lo: f64,
    /// The highest value.
    pub hi: f64,
}

/// A tensor that the caller supplies.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Input {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Its node.
    pub node: NodeId,
    /// The promise as given; without one, every finite value is admitted.
    pub promise: Option<Promise>,
}

impl Input {
    /// The admitted values, with each bound a value of the input's type. An infinite bound admits
    /// that infinity.
    pub fn admitted(&self) -> Interval {
        let dtype = self.ty.dtype;
        let Some(Promise { lo, hi }) = self.promise else {
            return Interval::new(dtype.lowest(), dtype.largest());
        };
        if dtype.is_float() {
            Interval::new(nearest_bound(dtype, lo), nearest_bound(dtype, hi))
        } else {
            Interval::new(
                lo.ceil().max(dtype.lowest()),
                hi.floor().min(dtype.largest()),
            )
        }
    }
}

/// Rounds to nearest, so that data typed like the bound is inside it, but never onto zero or an
/// infinity, which a bound such as `1e-50` or `1e50` means to keep out.
fn nearest_bound(dtype: DType, bound: f64) -> f64 {
    if bound == 0.0 || bound.is_infinite() {
        return bound;
    }
    dtype
        .round(bound.abs().clamp(dtype.ulp(0.0), dtype.largest()))
        .copysign(bound)
}

/// A tensor that the graph returns.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Output {
    /// Its name.
    pub name: String,
    /// Its node.
    pub node: NodeId,
}

/// A use of a named op. Its definition is already in the graph; this remembers how it was spelled.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// The op's name.
    pub name: &'static str,
    /// Each parameter's name and what was passed, with defaults filled in.
    pub arguments: Vec<(&'static str, Attribute<NodeId>)>,
    /// The node that holds the result.
    pub result: NodeId,
}

/// An argument of a named op, where `V` refers to a node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Attribute<V> {
    /// A tensor or a real number.
    Value(V),
    /// A size, an axis or another whole number.
    Dim(Dim),
    /// A switch.
    Bool(bool),
    /// A choice, such as `"tanh"`.
    Text(String),
    /// An element type.
    DType(DType),
    /// A shape, some axes or some tensors.
    List(Vec<Attribute<V>>),
    /// An optional argument that was left out.
    None,
}

/// A well-typed computation over core ops. A [`Builder`](crate::Builder) makes it.
///
/// No two nodes are equal, and nodes that no output needs may remain: see [`Graph::live`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) outputs: Vec<Output>,
    pub(crate) dims: BTreeMap<String, RangeInclusive<u64>>,
    pub(crate) names: BTreeMap<NodeId, String>,
    pub(crate) calls: Vec<Call>,
}

impl Graph {
    /// Every node, operands first.
    #[doc(hidden)]
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> + ExactSizeIterator {
        self.nodes
            .iter()
            .enumerate()
            .map(|(index, node)| (NodeId(index as u32), node))
    }

    /// The nodes that some output needs, operands first.
    pub fn live(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        let needed = self.needed_by(self.outputs.iter().map(|output| output.node));
        self.nodes().filter(move |(id, _)| needed[id.index()])
    }

    /// For each node, whether it is one of `roots` or one of them depends on it.
    #[doc(hidden)]
    pub fn needed_by(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        for root in roots {
            needed[root.index()] = true;
        }
        for (id, node) in self.nodes().rev() {
            if needed[id.index()] {
                node.args.iter().for_each(|arg| needed[arg.index()] = true);
            }
        }
        needed
    }

    /// The inputs, in the order declared.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The outputs, in the order declared.
    pub fn outputs(&self) -> &[Output] {
        &self.outputs
    }

    /// Each named dimension and the sizes that proofs cover.
    pub fn dims(&self) -> &BTreeMap<String, RangeInclusive<u64>> {
        &self.dims
    }

    /// The uses of named ops, inner ones first.
    #[doc(hidden)]
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// The name that the user gave a node.
    pub fn name(&self, node: NodeId) -> Option<&str> {
        self.names.get(&node).map(String::as_str)
    }

    /// Sets or replaces the promise on an input.
    pub fn promise(&mut self, input: &str, lo: f64, hi: f64) -> Result<(), Error> {
        let Some(declared) = self
            .inputs
            .iter_mut()
            .find(|declared| declared.name == input)
        else {
            return Err(Error::new(format!("there is no input `{input}`")));
        };
        let promised = Input {
            promise: Some(Promise { lo, hi }),
            ..declared.clone()
        };
        let admitted = promised.admitted();
        let holds_a_real = lo <= hi && lo < f64::INFINITY && hi > f64::NEG_INFINITY;
        if !(holds_a_real && admitted.lo <= admitted.hi) {
            return Err(Error::new(format!(
                "the range [{lo}, {hi}] of `{input}` holds no finite {}",
                declared.ty.dtype
            )));
        }
        *declared = promised;
        Ok(())
    }

    /// Sets or replaces the promise on a named dimension.
    pub fn promise_dim(&mut self, name: &str, sizes: RangeInclusive<u64>) -> Result<(), Error> {
        let Some(declared) = self.dims.get_mut(name) else {
            return Err(Error::new(format!("there is no dimension `{name}`")));
        };
        let (lo, hi) = sizes.into_inner();
        if lo > hi || hi == 0 || hi > Dim::MAX {
            return Err(Error::new(format!(
                "the sizes [{lo}, {hi}] of `{name}` are not a range within [1, 2^31]"
            )));
        }
        // A size of 0 always runs, and has no elements to prove anything about.
        *declared = lo.max(1)..=hi;
        Ok(())
    }

    /// The same formulas on vectors of one named length, if there are inputs and each element of
    /// every output depends only on the matching element of each.
    #[doc(hidden)]
    pub fn flattened(&self) -> Option<Self> {
        let mut flat = self.clone();
        let results = self.outputs.iter().map(|output| output.node);
        let live = self.needed_by(results.chain(self.gradient_operands()));
        for (id, node) in self.nodes() {
            let varies = match node.op {
                Op::Input(_) => true,
                Op::Const(_) | Op::Map(_) | Op::Cast => {
                    node.args.iter().any(|&arg| flat[arg].ty.rank() > 0)
                }
                _ if live[id.index()] => return None,
                _ => continue,
            };
            flat.nodes[id.index()].ty.shape = Vec::from_iter(varies.then(|| Dim::named("n")));
        }
        for input in &mut flat.inputs {
            input.ty.shape = vec![Dim::named("n")];
        }
        flat.dims = [("n".into(), 1..=Dim::MAX)].into();
        (!flat.inputs.is_empty()).then_some(flat)
    }

    /// The values of a size under the promises on its dimensions.
    #[doc(hidden)]
    pub fn size_range(&self, dim: &Dim) -> Interval {
        let (mut lo, mut hi) = (0.0, 0.0);
        for (coefficient, names) in dim.terms() {
            let range = |name: &str| self.dims.get(name).cloned().unwrap_or(1..=Dim::MAX);
            let least: f64 = names
                .iter()
                .map(|name| *range(name).start() as f64)
                .product();
            let most: f64 = names.iter().map(|name| *range(name).end() as f64).product();
            let (a, b) = (coefficient as f64 * least, coefficient as f64 * most);
            lo += a.min(b);
            hi += a.max(b);
        }
        Interval::new(lo, hi)
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}
