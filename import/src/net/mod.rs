//! A whole model, as a few primitive ops whose sizes may be symbolic.
//!
//! A reader defines each of its format's operators once, over these primitives and the builder's
//! named ops. Shapes, values and ranges are then worked out for the primitives alone.

mod allowance;
mod array;
mod bounds;
mod draft;
mod evaluate;
mod extract;
mod kernels;
mod layout;
mod run;
mod steps;
mod symbolic;
mod symbols;

pub use array::{Array, Format};
pub use bounds::{Bounds, Concern, Ranges, Weights};
pub(crate) use draft::{Draft, Term, formula};
pub use extract::{Extract, Reading};
pub use run::Run;
pub use steps::Step;
pub(crate) use symbols::Symbols;

use actlow_ir::{Axes, DType, Dim, Error, Fold, Func, Interval, Type};
use rustc_hash::FxHashMap;
use std::ops::Index;

/// A value's position in its net. Operands come before their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(usize);

/// A model's computation.
#[derive(Debug, Default)]
pub struct Net {
    nodes: Vec<Node>,
    names: FxHashMap<Id, String>,
    pub(crate) symbols: Symbols,
    /// The model's own nodes, in the order read.
    pub sites: Vec<Site>,
    /// The tensors that the caller supplies.
    pub inputs: Vec<Port>,
    /// The tensors that the model returns.
    pub outputs: Vec<Port>,
}

/// An input or an output.
#[derive(Clone, Debug)]
pub struct Port {
    /// Its name.
    pub name: String,
    /// How its elements are stored.
    pub format: Format,
    /// Its value.
    pub id: Id,
}

/// One node of the model as its author knows it.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// Its name, or else that of its first output.
    pub name: String,
    /// Its operator.
    pub op: String,
    /// Whether it lies in a branch that only the data decides.
    pub is_conditional: bool,
    /// Why it could not be read, if so. Its outputs are then any finite values.
    pub unread: Option<String>,
}

/// One primitive op and its result's type.
#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) op: Op,
    pub(crate) args: Vec<Id>,
    pub(crate) ty: Type,
    /// The site that made it. Inputs and stored weights have none.
    pub(crate) site: Option<usize>,
    /// Whether its elements can be computed from what the net holds.
    pub(crate) is_known: bool,
    /// Whether it is stored data, perhaps rearranged, converted or dequantised.
    pub(crate) is_weight: bool,
}

/// The primitives. Operands of an elementwise op are scalars or have the result's rank.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    /// An input: the values that it admits, and its data if that was given.
    Input(Interval, Option<Array>),
    Const(Array),
    /// Elements that are sizes.
    Sizes(Vec<Dim>),
    /// The positions along the only axis.
    Iota,
    /// Elements that depend on a size or on the operands, and of which only a range is known.
    Within(Interval),
    /// The result of a node that could not be read, or of one that only takes a size from its
    /// operand. Its operands are judged whether or not an output needs it.
    Unknown,
    /// The first operand or the second, as the third decides. Their shapes may differ.
    Either,
    Map(Func),
    Cast,
    Reduce(Fold, Axes),
    /// A running sum.
    Scan {
        axis: usize,
        exclusive: bool,
    },
    /// An elementwise function that the core lacks.
    Library(Library),
    /// A reduction by multiplication.
    Product(Axes),
    /// A product of stacks of matrices, of one rank. The second may be stored transposed.
    MatMul {
        transposed: bool,
    },
    Reshape,
    Broadcast,
    Transpose(Vec<usize>),
    Concat(usize),
    /// The slices along an axis that the second operand lists. A negative index counts from the end.
    Gather(usize),
    /// The row-major positions that the second operand's indices name in the first.
    Locate(Indexing),
    /// The first operand, with the third combined into it at the row-major positions in the second.
    /// Without a function, an update replaces.
    Scatter(Option<Func>),
    /// The positions along an axis, in the stable order of their elements.
    Order {
        axis: usize,
        descending: bool,
    },
}

/// How indices name elements.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Indexing {
    /// Each replaces its own coordinate along this axis.
    Along(usize),
    /// The last axis holds the coordinates that follow this many shared ones.
    Tuples(usize),
}

/// Elementwise functions that are exact, or at least never overflow, on every target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Library {
    /// The quotient of integers, rounded toward zero.
    Quotient,
    /// The remainder, with the dividend's sign.
    Remainder,
    /// The remainder, with the divisor's sign.
    Modulo,
    /// The nearest whole number, with ties to even.
    Round,
    Atan,
    /// The rounded quotient, which stops at [`Library::MOST_STEPS`] and so never overflows.
    Steps,
}

impl Library {
    /// More than the span of any quantised type.
    const MOST_STEPS: f64 = (1 << 17) as f64;
}

impl Op {
    /// Whether the op only moves elements of its operands.
    fn is_layout(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Reshape | Broadcast | Transpose(_) | Concat(_) | Gather(_)
        )
    }

    /// Whether the op is arithmetic that a graph can hold.
    pub(crate) fn is_core(&self) -> bool {
        matches!(
            self,
            Self::Map(_) | Self::Cast | Self::Reduce(..) | Self::Scan { .. }
        )
    }
}

impl Net {
    /// The name of the tensor that a value is, if the model names it.
    pub fn name(&self, id: Id) -> Option<&str> {
        self.names.get(&id).map(String::as_str)
    }

    /// What to call a value in a report.
    pub fn describe(&self, id: Id) -> String {
        let inside = || {
            self[id].site.map_or("a value".into(), |site| {
                format!("a value inside {}", self.sites[site].name)
            })
        };
        let reshaped = matches!(self[id].op, Op::Reshape | Op::Broadcast).then(|| self[id].args[0]);
        self.name(id)
            .or_else(|| self.name(reshaped?))
            .map_or_else(inside, Into::into)
    }

    /// The values that a value is computed from.
    pub fn operands(&self, id: Id) -> &[Id] {
        &self[id].args
    }

    /// Whether a value is stored data, perhaps rearranged, converted or dequantised.
    pub fn is_weight(&self, id: Id) -> bool {
        self[id].is_weight
    }

    /// Every finite value of a value's type, and each infinity that `range` admits.
    pub fn admitting(&self, id: Id, range: Interval) -> Interval {
        let all = finite(self.dtype(id));
        let bound = |own: f64, finite| if own.is_infinite() { own } else { finite };
        all.hull(Interval::new(
            bound(range.lo, all.lo),
            bound(range.hi, all.hi),
        ))
    }

    /// The position in [`Net::sites`] of the node that makes a value.
    pub fn site(&self, id: Id) -> Option<usize> {
        self[id].site
    }

    /// The type of a value's elements.
    pub fn dtype(&self, id: Id) -> DType {
        self[id].ty.dtype
    }

    /// Whether a value is a sum, a product, a quotient or a cast of others.
    pub fn is_arithmetic(&self, id: Id) -> bool {
        !matches!(self[id].op, Op::Map(func) if !func.is_arithmetic())
    }

    /// Whether a value is one of the model's inputs.
    pub fn is_input(&self, id: Id) -> bool {
        matches!(self[id].op, Op::Input(..))
    }

    /// The shape of a value, if no size in it is symbolic.
    pub(crate) fn fixed_shape(&self, id: Id) -> Option<Vec<usize>> {
        fixed(&self[id].ty.shape)
    }

    /// The one number that fills a value, if it is a constant.
    pub(crate) fn splat(&self, mut id: Id) -> Option<f64> {
        while matches!(self[id].op, Op::Reshape | Op::Broadcast) {
            id = self[id].args[0];
        }
        match &self[id].op {
            Op::Const(array) if array.len() == 1 => Some(array.values()[0]),
            _ => None,
        }
    }

    /// Blames `error` on the node that makes a value.
    fn blame(&self, id: Id, error: Error) -> Error {
        match self[id].site {
            Some(site) => self.sites[site].blame(error),
            None => error,
        }
    }
}

impl Site {
    /// Says in `error` that it happened here.
    pub fn blame(&self, mut error: Error) -> Error {
        error.message = format!("node `{}` ({}): {}", self.name, self.op, error.message);
        error
    }
}

impl Index<Id> for Net {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0]
    }
}

/// The size, if it is not symbolic.
pub(crate) fn size(dim: &Dim) -> Option<usize> {
    dim.as_fixed()?.try_into().ok()
}

fn fixed(shape: &[Dim]) -> Option<Vec<usize>> {
    shape.iter().map(size).collect()
}

/// Refuses a shape past the limits, before any arithmetic on its sizes.
pub(crate) fn check_shape(shape: &[Dim]) -> Result<(), Error> {
    Dim::check_shape(shape)?;
    let largest = |dim: &Dim| dim.terms().map(|(factor, _)| factor.unsigned_abs()).max();
    let elements = shape
        .iter()
        .filter_map(largest)
        .fold(1, u64::saturating_mul);
    let cause = match shape.iter().filter_map(Dim::as_whole).min() {
        Some(..0) => "has a negative size",
        _ if elements > 1 << 48 => "has more than the limit of 2^48 elements",
        _ => return Ok(()),
    };
    let shape = Dim::list(shape);
    Err(Error::new(format!("the shape {shape} {cause}")))
}

/// The number of elements in a shape, short of overflow.
pub(crate) fn count(shape: &[usize]) -> usize {
    shape
        .iter()
        .fold(1, |total, &size| total.saturating_mul(size))
}

/// The type that a target computes `dtype` in.
fn on_target(dtype: DType) -> DType {
    if dtype == DType::F64 {
        DType::F32
    } else {
        dtype
    }
}

/// Every finite value that a target can hold of a type.
pub(crate) fn finite(dtype: DType) -> Interval {
    Interval::new(on_target(dtype).lowest(), on_target(dtype).largest())
}
