//! Makes well-typed graphs, and never panics on a malformed one.

mod call;
mod constant;
mod elementwise;
mod indexed;
mod layout;
mod limits;
mod random;
mod reduce;
mod value;
mod watch;

pub use call::Argument;
pub(crate) use elementwise::broadcast_shape;
pub use value::{Operand, Value};

use crate::{
    DType, Dim, Error, Graph, Input, Node, NodeId, Number, Op, Origin, Output, Promise, Type,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;

/// Builds a [`Graph`] from [`Value`]s, which combine with Rust's operators.
///
/// The first mistake is remembered and [`Builder::finish`] returns it, so a formula needs no `?`.
#[derive(Debug, Default)]
pub struct Builder {
    graph: RefCell<Graph>,
    known: RefCell<FxHashMap<Key, NodeId>>,
    origin: Cell<Origin>,
    error: RefCell<Option<Error>>,
    /// The nodes that its gradients span.
    differentiated: Cell<usize>,
}

type Key = (Op, SmallVec<[NodeId; 3]>, Type);

impl Builder {
    /// Stands for every value built after a mistake.
    const POISON: NodeId = NodeId(u32::MAX);

    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// A builder that adds to `graph`.
    pub(crate) fn resuming(graph: Graph) -> Self {
        let key = |node: &Node| (node.op.clone(), node.args.clone(), node.ty.clone());
        let known = graph.nodes().map(|(id, node)| (key(node), id)).collect();
        Self {
            known: RefCell::new(known),
            graph: graph.into(),
            ..Self::default()
        }
    }

    /// The graph, or the first mistake made in building it.
    pub fn finish(&self) -> Result<Graph, Error> {
        self.status()?;
        let graph = self.graph.borrow().clone();
        if graph.outputs.is_empty() {
            return Err(Error::new("the graph has no output")
                .with_help("mark a result with `output y = ...`"));
        }
        Ok(graph)
    }

    /// The first mistake so far.
    #[doc(hidden)]
    pub fn status(&self) -> Result<(), Error> {
        self.error.borrow().clone().map_or(Ok(()), Err)
    }

    /// Looks at the graph built so far. `look` must not build.
    #[doc(hidden)]
    pub fn inspect<T>(&self, look: impl FnOnce(&Graph) -> T) -> T {
        look(&self.graph.borrow())
    }

    /// Sets the origin of the nodes built from now on, and returns the one before.
    pub fn at(&self, origin: impl Into<Origin>) -> Origin {
        self.origin.replace(origin.into())
    }

    /// Declares an input that admits every finite value.
    pub fn input(&self, name: &str, ty: Type) -> Value<'_> {
        self.attempt(|| {
            if self
                .graph
                .borrow()
                .inputs
                .iter()
                .any(|input| input.name == name)
            {
                return Err(Error::new(format!("there is already an input `{name}`")));
            }
            if ty.dtype == DType::F64 {
                return Err(Error::new("no target has f64").with_help("declare the input as f32"));
            }
            let index = self.graph.borrow().inputs.len();
            Self::check_ports(index, "inputs")?;
            let value = self.push(Op::Input(index), &[], ty.clone())?;
            let mut graph = self.graph.borrow_mut();
            for dim in ty.shape.iter().flat_map(Dim::names) {
                graph.dims.entry(dim.into()).or_insert(1..=Dim::MAX);
            }
            graph.names.insert(value.id(), name.into());
            graph.inputs.push(Input {
                name: name.into(),
                ty,
                node: value.id(),
                promise: None,
            });
            Ok(value)
        })
    }

    /// Promises that an input keeps to `lo..=hi`. An infinite bound admits that infinity.
    pub fn promise(&self, input: &str, lo: f64, hi: f64) {
        let outcome = self.graph.borrow_mut().promise(input, lo, hi);
        outcome.unwrap_or_else(|error| self.record(error));
    }

    /// Promises that a named dimension keeps to `sizes`.
    pub fn dim(&self, name: &str, sizes: RangeInclusive<u64>) {
        let mut graph = self.graph.borrow_mut();
        graph.dims.entry(name.into()).or_insert(1..=Dim::MAX);
        graph
            .promise_dim(name, sizes)
            .unwrap_or_else(|error| self.record(error));
    }

    /// Declares an output. A literal becomes an `f32`.
    pub fn output<'b>(&'b self, name: &str, value: impl Operand<'b>) {
        let value = value.into_value(self).concrete();
        self.name(name, value);
        let mut graph = self.graph.borrow_mut();
        if let Err(error) = Self::check_ports(graph.outputs.len(), "outputs") {
            return self.record(error);
        }
        if graph.outputs.iter().any(|output| output.name == name) {
            self.record(Error::new(format!("there is already an output `{name}`")));
        }
        graph.outputs.push(Output {
            name: name.into(),
            node: value.id(),
        });
    }

    /// Names a value for reports, unless it has a name.
    pub fn name<'b>(&'b self, name: &str, value: Value<'b>) {
        let id = value.into_value(self).id();
        self.graph
            .borrow_mut()
            .names
            .entry(id)
            .or_insert_with(|| name.into());
    }

    /// A literal, which takes the type of the first tensor that it meets.
    #[doc(hidden)]
    pub fn literal(&self, number: Number) -> Value<'_> {
        self.constant(number, DType::F64)
    }

    /// A scalar of a given type.
    pub fn constant(&self, number: Number, dtype: DType) -> Value<'_> {
        self.attempt(|| self.push(Op::Const(number), &[], Type::scalar(dtype)))
    }

    /// A size as a number.
    pub fn size(&self, dim: &Dim, dtype: DType) -> Value<'_> {
        match dim.as_fixed().and_then(|size| i64::try_from(size).ok()) {
            Some(size) => self.constant(size.into(), dtype),
            None if dtype != DType::Bool => {
                self.attempt(|| self.push(Op::Size(dim.clone()), &[], Type::scalar(dtype)))
            }
            None => self.fail(Error::new(format!(
                "the size `{dim}` can be used as a number, not as {dtype}"
            ))),
        }
    }

    /// Starts a rewritten copy of `graph`, with the same inputs and promises. Returns the inputs.
    #[doc(hidden)]
    pub fn declare_inputs_of(&self, graph: &Graph) -> Vec<Value<'_>> {
        self.graph.borrow_mut().dims.clone_from(&graph.dims);
        let declare = |input: &Input| {
            self.at(graph[input.node].origin);
            let value = self.input(&input.name, input.ty.clone());
            if let Some(Promise { lo, hi }) = input.promise {
                self.promise(&input.name, lo, hi);
            }
            value
        };
        graph.inputs.iter().map(declare).collect()
    }

    /// Does what `node`, of any graph, does, to new operands. The shape of a `Reshape`, `Broadcast`
    /// or `Iota`, the length of a `Slice`, and the type of a leaf or `Cast` are taken from `node`.
    #[doc(hidden)]
    pub fn copy<'b>(&'b self, node: &Node, args: &[Value<'b>]) -> Value<'b> {
        let Type { dtype, shape } = &node.ty;
        match (&node.op, args) {
            (Op::Input(index), []) => match self.graph.borrow().inputs.get(*index) {
                Some(input) => Value::new(self, input.node),
                None => self.fail(Error::new(format!("there is no input number {index}"))),
            },
            (Op::Const(number), []) => self.constant(number.clone(), *dtype),
            (Op::Size(dim), []) => self.size(dim, *dtype),
            (Op::Iota(axis), []) => self.iota(shape, *axis, *dtype),
            (Op::Uniform, &[seed, offset]) => self.uniform(shape, seed, offset, *dtype),
            (Op::Map(func), _) => self.map(*func, args),
            (Op::Cast, [x]) => x.cast(*dtype),
            (Op::Reduce(fold, axes), [x]) => x.reduce(*fold, *axes),
            (
                Op::Scan {
                    fold,
                    axis,
                    exclusive,
                },
                [x],
            ) => x.scan(*fold, *axis, *exclusive),
            (Op::Recurrence(axis), [decay, term]) => decay.recurrence(*term, *axis),
            (Op::Reshape, [x]) => x.reshape(shape),
            (Op::Transpose(perm), [x]) => x.transpose(perm),
            (Op::Broadcast, [x]) => x.broadcast_to(shape),
            (Op::Concat(axis), _) => self.concat(args, *axis),
            (Op::Slice { axis, start, step }, [x]) => x.slice(*axis, start, &shape[*axis], *step),
            (Op::Checked(check), [x]) => x.checked(&check.name, check.rule, &check.limit),
            (Op::Gather(axis), [data, index]) => data.gather(*axis, *index),
            (
                &Op::Scatter {
                    axis,
                    combine,
                    include_self,
                },
                &[base, index, updates],
            ) => base.scatter(axis, index, updates, combine, include_self),
            (Op::Segments(fold, axis), [values, offsets]) => {
                values.segments(*fold, *axis, *offsets)
            }
            (Op::ArgSort { axis, descending }, [x]) => x.argsort(*axis, *descending),
            (op, _) => self.fail(Error::new(format!(
                "`{}` cannot take {} operands",
                op.name(),
                args.len()
            ))),
        }
    }

    /// Records a mistake, and returns a value to carry on with.
    #[doc(hidden)]
    pub fn fail(&self, error: Error) -> Value<'_> {
        self.record(error);
        Value::new(self, Self::POISON)
    }

    fn record(&self, error: Error) {
        let placed = if error.origin == Origin::default() {
            error.at(self.origin.get())
        } else {
            error
        };
        self.error.borrow_mut().get_or_insert(placed);
    }

    /// Runs one building step, unless an earlier one failed.
    fn attempt<'b>(&'b self, step: impl FnOnce() -> Result<Value<'b>, Error>) -> Value<'b> {
        if self.error.borrow().is_some() {
            return Value::new(self, Self::POISON);
        }
        step().unwrap_or_else(|error| self.fail(error))
    }

    fn push<'b>(&'b self, op: Op, args: &[Value<'b>], ty: Type) -> Result<Value<'b>, Error> {
        let args: SmallVec<_> = args.iter().map(|arg| arg.into_value(self).id()).collect();
        self.status()?;
        let key = (op, args, ty);
        if let Some(&id) = self.known.borrow().get(&key) {
            return Ok(Value::new(self, id));
        }
        let (op, args, ty) = key.clone();
        self.check_node(&ty)?;
        let mut graph = self.graph.borrow_mut();
        let id = NodeId(graph.nodes.len() as u32);
        graph.nodes.push(Node {
            op,
            args,
            ty,
            origin: self.origin.get(),
        });
        self.known.borrow_mut().insert(key, id);
        Ok(Value::new(self, id))
    }
}
