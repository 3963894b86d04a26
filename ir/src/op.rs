//! The core operations. Every named op is defined over these.

use crate::{Dim, Func, Number};

/// What a node computes. The node's type gives the shape of the result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Op {
    /// The graph's input of this index.
    Input(usize),
    /// A scalar. Its meaning is exact; a program rounds it to the node's type.
    Const(Number),
    /// A size, as a float scalar.
    Size(Dim),
    /// Each element's position along an axis.
    Iota(usize),
    /// An elementwise function. Operands are scalars or have the result's rank, and axes of size 1
    /// broadcast. They share one element type, but for the condition of a `Select`.
    Map(Func),
    /// A change of element type. Between floats it leaves the meaning alone, and passes ±∞ on any
    /// target. To an integer it truncates.
    Cast,
    /// Combines the elements along some axes, which stay in the shape with size 1.
    Reduce(Fold, Axes),
    /// Combines each prefix along an axis.
    Scan {
        /// How elements combine.
        fold: Fold,
        /// The axis.
        axis: usize,
        /// Whether each prefix stops short of its own element. The first is then the fold's
        /// identity, which for `Max` and `Min` is here the lowest or largest finite value.
        exclusive: bool,
    },
    /// `s[i] = decay[i] * s[i - 1] + term[i]` along an axis, from `s[-1] = 0`, for operands
    /// `decay` and `term` of the result's shape. A running sum under a moving scale is this.
    Recurrence(usize),
    /// The same elements, in row-major order, under another shape.
    Reshape,
    /// Axis `i` of the result is axis `perm[i]` of the operand.
    Transpose(Vec<usize>),
    /// Repeats an operand of the result's rank along its axes of size 1.
    Broadcast,
    /// Joins the operands along an axis.
    Concat(usize),
    /// Every `step`-th element along `axis`, from `start`.
    Slice {
        /// The axis.
        axis: usize,
        /// The first position taken.
        start: Dim,
        /// The distance between positions, at least 1.
        step: u64,
    },
}

impl Op {
    /// Whether the op only moves elements.
    pub fn is_layout(&self) -> bool {
        matches!(
            self,
            Self::Reshape
                | Self::Transpose(_)
                | Self::Broadcast
                | Self::Concat(_)
                | Self::Slice { .. }
        )
    }

    /// The name in reports.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Input(_) => "input",
            Self::Const(_) => "constant",
            Self::Size(_) => "size",
            Self::Iota(_) => "iota",
            Self::Map(func) => func.name(),
            Self::Cast => "cast",
            Self::Reduce(Fold::Sum, _) => "sum",
            Self::Reduce(Fold::Max, _) => "max",
            Self::Reduce(Fold::Min, _) => "min",
            Self::Scan {
                fold: Fold::Sum, ..
            } => "cumsum",
            Self::Scan {
                fold: Fold::Max, ..
            } => "cummax",
            Self::Scan {
                fold: Fold::Min, ..
            } => "cummin",
            Self::Recurrence(_) => "recurrence",
            Self::Reshape => "reshape",
            Self::Transpose(_) => "transpose",
            Self::Broadcast => "broadcast_to",
            Self::Concat(_) => "concat",
            Self::Slice { .. } => "slice",
        }
    }
}

/// How a reduction or a scan combines elements. A schedule may choose any tree of at most
/// [`Fold::MAX_DEPTH`] levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Fold {
    /// Addition.
    Sum,
    /// The largest element; NaN if any is.
    Max,
    /// The smallest element; NaN if any is.
    Min,
}

impl Fold {
    /// The most combining steps between an element and the result, which bounds the rounding.
    pub const MAX_DEPTH: u64 = 1 << 16;

    /// The function that combines two partial results.
    pub fn func(self) -> Func {
        match self {
            Self::Sum => Func::Add,
            Self::Max => Func::Max,
            Self::Min => Func::Min,
        }
    }

    /// The result for no elements.
    pub fn identity(self) -> f64 {
        match self {
            Self::Sum => 0.0,
            Self::Max => f64::NEG_INFINITY,
            Self::Min => f64::INFINITY,
        }
    }
}

/// A set of axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Axes(u32);

impl Axes {
    /// The set of one axis. An axis past any tensor's rank stays past it.
    pub fn one(axis: usize) -> Self {
        Self(1 << axis.min(31))
    }

    /// Every axis of a tensor of this rank.
    pub fn all(rank: usize) -> Self {
        (0..rank).collect()
    }

    /// Whether `axis` is in the set.
    pub fn contains(self, axis: usize) -> bool {
        self.meets(Self::one(axis))
    }

    /// Whether the sets share an axis.
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether the set is empty.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The axes in either set.
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The axes that are not in `other`.
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The axes, in rising order.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..32).filter(move |&axis| self.contains(axis))
    }
}

impl FromIterator<usize> for Axes {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> Self {
        axes.into_iter()
            .map(Self::one)
            .fold(Self::default(), Self::union)
    }
}
