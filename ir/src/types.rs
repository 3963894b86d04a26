//! Element types and tensor types.

use crate::{Axes, Dim};
use half::{bf16, f16};
use std::fmt;

/// The type of a tensor's elements.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DType {
    /// IEEE single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// The top 16 bits of an `F32`.
    Bf16,
    /// The type of literals until they meet a tensor, and of unrounded reference results.
    F64,
    /// A 32-bit signed integer.
    I32,
    /// A 64-bit signed integer.
    I64,
    /// A truth value, stored in one byte.
    Bool,
}

impl DType {
    /// The types that a graph may declare.
    #[doc(hidden)]
    pub const DECLARABLE: [Self; 6] = [
        Self::F32,
        Self::F16,
        Self::Bf16,
        Self::I32,
        Self::I64,
        Self::Bool,
    ];

    /// The name in graph text.
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F64 => "f64",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::Bool => "bool",
        }
    }

    /// Whether this is a floating-point type.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::Bf16 | Self::F64)
    }

    /// Whether this is `I32` or `I64`.
    pub fn is_int(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    /// The size of one stored element.
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 | Self::I64 => 8,
        }
    }

    /// The largest finite value.
    #[inline]
    pub fn largest(self) -> f64 {
        match self {
            Self::F32 => f32::MAX.into(),
            Self::F16 => f16::MAX.into(),
            Self::Bf16 => bf16::MAX.into(),
            Self::F64 => f64::MAX,
            Self::I32 => i32::MAX.into(),
            Self::I64 => i64::MAX as f64,
            Self::Bool => 1.0,
        }
    }

    /// The most negative finite value.
    pub fn lowest(self) -> f64 {
        match self {
            Self::Bool => 0.0,
            Self::I32 | Self::I64 => -self.largest() - 1.0,
            _ => -self.largest(),
        }
    }

    /// The smallest positive value that is never flushed to zero.
    #[inline]
    #[doc(hidden)]
    pub fn min_normal(self) -> f64 {
        match self {
            Self::F32 | Self::Bf16 => f32::MIN_POSITIVE.into(),
            Self::F16 => f16::MIN_POSITIVE.into(),
            Self::F64 => f64::MIN_POSITIVE,
            Self::I32 | Self::I64 | Self::Bool => 1.0,
        }
    }

    /// The spacing of values just above 1.
    #[inline]
    #[doc(hidden)]
    pub fn epsilon(self) -> f64 {
        match self {
            Self::F32 => f32::EPSILON.into(),
            Self::F16 => f16::EPSILON.into(),
            Self::Bf16 => bf16::EPSILON.into(),
            Self::F64 => f64::EPSILON,
            Self::I32 | Self::I64 | Self::Bool => 1.0,
        }
    }

    /// The spacing of values at the magnitude of `x`, as if the exponent had no upper limit.
    #[inline]
    pub fn ulp(self, x: f64) -> f64 {
        if !self.is_float() {
            return 1.0;
        }
        binade(x).max(self.min_normal()) * self.epsilon()
    }

    /// Converts `x` to this type: floats round to nearest even, integers truncate and saturate.
    #[inline]
    pub fn round(self, x: f64) -> f64 {
        match self {
            Self::F64 => x,
            Self::F32 => f64::from(x as f32),
            Self::F16 | Self::Bf16 if !x.is_finite() => x,
            // `half` goes through f32 on some processors, which rounds twice.
            Self::F16 | Self::Bf16 => {
                let ulp = self.ulp(x);
                let rounded = (x / ulp).round_ties_even() * ulp;
                if rounded.abs() > self.largest() {
                    f64::INFINITY.copysign(x)
                } else {
                    rounded
                }
            }
            Self::I32 => f64::from(x as i32),
            Self::I64 => x as i64 as f64,
            Self::Bool => f64::from(x != 0.0),
        }
    }
}

/// The largest power of two at or below `|x|`.
#[inline]
pub(crate) fn binade(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & f64::INFINITY.to_bits())
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// An element type and a shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// The type of each element.
    pub dtype: DType,
    /// The size of each axis, outermost first.
    pub shape: Vec<Dim>,
}

impl Type {
    /// The most axes that a tensor may have.
    #[doc(hidden)]
    pub const MAX_RANK: usize = 16;

    /// A tensor type.
    pub fn new(dtype: DType, shape: impl IntoIterator<Item = impl Into<Dim>>) -> Self {
        Self {
            dtype,
            shape: shape.into_iter().map(Into::into).collect(),
        }
    }

    /// The type with no axes.
    pub fn scalar(dtype: DType) -> Self {
        Self {
            dtype,
            shape: Vec::new(),
        }
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements that a reduction over `axes` combines.
    #[doc(hidden)]
    pub fn count(&self, axes: Axes) -> Dim {
        Dim::product(axes.iter().filter_map(|axis| self.shape.get(axis)))
    }

    /// The axes whose size is not fixed at 1. The tensor is constant along the others.
    #[doc(hidden)]
    pub fn varying(&self) -> Axes {
        (0..self.rank())
            .filter(|&axis| !self.shape[axis].is_one())
            .collect()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.dtype, Dim::list(&self.shape))
    }
}
