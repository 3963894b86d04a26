//! The core operations. Every named op is defined over these.

use crate::{Check, Dim, Func, Number};
use std::sync::Arc;

/// What a node computes. The node's type gives the shape of the result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Op {
    /// The graph's input of this index.
    Input(usize),
    /// A scalar. Its meaning is exact; a program rounds it to the node's type.
    Const(Number),
    /// A size, as a scalar.
    Size(Dim),
    /// Each element's position along an axis.
    Iota(usize),
    /// Floats strictly inside (0, 1), for the `i64` scalars `seed` and `offset`. The element at
    /// row-major position `i` is the [draw](crate::philox::draw) at `offset + i`, modulo 2^64. It
    /// is exact, and so the same on every target.
    Uniform,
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
    /// Turns `i32` or `i64` elements into `i32` positions by [`Rule::apply`](crate::Rule::apply).
    /// One that breaks the rule gives −1 and makes the run an [`IndexError`](crate::IndexError),
    /// which names its place in this node's shape. No other op reports.
    Checked(Arc<Check>),
    /// `data[.., index[.., j, ..], ..]` along an axis, for operands `data` and `index`. The `i32`
    /// index has the data's rank, and along every other axis the data's size or 1. A position
    /// outside the axis gives 0. It moves bits, so an infinity may pass on any target.
    Gather(usize),
    /// The operand `base`, with each element of `updates` combined into the slot from which a
    /// [`Gather`](Self::Gather) by `index` would read it. The operands are `base`, `index` and
    /// `updates`, which has that gather's shape. An update outside the axis is dropped, and a slot
    /// that none reaches keeps its bits. A slot's updates combine in a tree that depends only on
    /// the index, of at most [`Fold::MAX_DEPTH`] levels, and its own value joins them in one last step.
    Scatter {
        /// The axis.
        axis: usize,
        /// How a slot's values combine.
        combine: Combine,
        /// Whether a slot that has updates combines its own value too. Never so for `Last`.
        include_self: bool,
    },
    /// Combines each bag along an axis, for operands `values` and `offsets`. The `i32` offsets have
    /// size 1 along every other axis. Bag `b` runs from `offsets[b]` up to the next offset, or to
    /// the end. Whatever the fold, a bag gives 0 if it is empty or does not lie within the axis.
    Segments(Fold, usize),
    /// The `i32` positions along an axis, in the order of their elements. Equal elements keep their
    /// order. It compares bits, on any target: −0 equals 0, and all NaNs are equal and above ∞.
    ArgSort {
        /// The axis.
        axis: usize,
        /// Whether the largest comes first.
        descending: bool,
    },
}

impl Op {
    /// Whether the op only moves elements.
    #[doc(hidden)]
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

    /// Whether the op checks, follows or makes positions that depend on the data.
    #[doc(hidden)]
    pub fn is_indexed(&self) -> bool {
        matches!(
            self,
            Self::Checked(_)
                | Self::Gather(_)
                | Self::Scatter { .. }
                | Self::Segments(..)
                | Self::ArgSort { .. }
        )
    }

    /// The name in reports.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Input(_) => "input",
            Self::Const(_) => "constant",
            Self::Size(_) => "size",
            Self::Iota(_) => "iota",
            Self::Uniform => "uniform",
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
            Self::Checked(_) => "checked",
            Self::Gather(_) => "gather_or_zero",
            Self::Scatter { .. } => "scatter_or_drop",
            Self::Segments(..) => "segments",
            Self::ArgSort { .. } => "sort_order",
        }
    }
}

/// How a scatter combines the values that meet in one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Combine {
    /// Addition.
    Sum,
    /// Multiplication.
    Prod,
    /// The largest; NaN if any is.
    Max,
    /// The smallest; NaN if any is.
    Min,
    /// The update that comes last along the axis. It moves bits.
    Last,
}

impl Combine {
    /// Every way to combine.
    #[doc(hidden)]
    pub const ALL: [Self; 5] = [Self::Sum, Self::Prod, Self::Max, Self::Min, Self::Last];

    /// The name in graph text.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Prod => "prod",
            Self::Max => "max",
            Self::Min => "min",
            Self::Last => "last",
        }
    }

    /// The function that combines two partial results; `None` for `Last`, which computes nothing.
    pub fn func(self) -> Option<Func> {
        match self {
            Self::Sum => Some(Func::Add),
            Self::Prod => Some(Func::Mul),
            Self::Max => Some(Func::Max),
            Self::Min => Some(Func::Min),
            Self::Last => None,
        }
    }
}

impl From<Fold> for Combine {
    fn from(fold: Fold) -> Self {
        match fold {
            Fold::Sum => Self::Sum,
            Fold::Max => Self::Max,
            Fold::Min => Self::Min,
        }
    }
}

/// How a reduction or a scan combines elements. A schedule may choose any tree of at most
/// [`Fold::MAX_DEPTH`] levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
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
    #[doc(hidden)]
    pub fn one(axis: usize) -> Self {
        Self(1 << axis.min(31))
    }

    /// Every axis of a tensor of this rank.
    #[doc(hidden)]
    pub fn all(rank: usize) -> Self {
        (0..rank).collect()
    }

    /// Whether `axis` is in the set.
    pub fn contains(self, axis: usize) -> bool {
        self.meets(Self::one(axis))
    }

    /// Whether the sets share an axis.
    #[doc(hidden)]
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether the set is empty.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The axes in either set.
    #[doc(hidden)]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The axes that are not in `other`.
    #[doc(hidden)]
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
