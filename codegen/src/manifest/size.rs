//! Whole numbers that a host works out at launch.

use super::Slot;
use actlow_ir::{Dim, Sizes};
use serde::{Deserialize, Serialize};
use std::ops::{Add, Div, Mul, Rem, Sub};

/// An expression of the named dimensions and the views. As a condition, it holds unless it is 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Size {
    /// A named dimension.
    Dim(String),
    /// A view's offset, in elements.
    Offset(Slot),
    /// The distance between a view's rows, in elements.
    RowStride(Slot),
    /// `a + b`
    Add(Box<[Size; 2]>),
    /// `a - b`, or 0 if that is negative.
    Sub(Box<[Size; 2]>),
    /// `a * b`
    Mul(Box<[Size; 2]>),
    /// `a / b` rounded down, or 0 if `b` is 0.
    Div(Box<[Size; 2]>),
    /// `a / b` rounded up, or 0 if `b` is 0.
    DivCeil(Box<[Size; 2]>),
    /// `a % b`, or 0 if `b` is 0.
    Rem(Box<[Size; 2]>),
    /// The smaller of the two.
    Min(Box<[Size; 2]>),
    /// The larger of the two.
    Max(Box<[Size; 2]>),
    /// 1 if `a <= b`, else 0.
    Le(Box<[Size; 2]>),
    /// 1 if every condition holds, else 0.
    All(Vec<Size>),
    /// A constant.
    #[serde(untagged)]
    Fixed(u64),
}

impl Size {
    /// The value, given those of the dimensions, offsets and strides. Arithmetic saturates.
    pub(crate) fn eval(&self, leaf: &impl Fn(&Self) -> Option<u64>) -> Option<u64> {
        let (pair, apply): (_, fn(u64, u64) -> u64) = match self {
            Self::Fixed(value) => return Some(*value),
            Self::Dim(_) | Self::Offset(_) | Self::RowStride(_) => return leaf(self),
            Self::All(all) => {
                let both = |so_far: u64, next: &Self| Some(so_far.min(next.eval(leaf)?));
                return all.iter().try_fold(1, both);
            }
            Self::Add(pair) => (pair, u64::saturating_add),
            Self::Sub(pair) => (pair, u64::saturating_sub),
            Self::Mul(pair) => (pair, u64::saturating_mul),
            Self::Div(pair) => (pair, |a, b| a.checked_div(b).unwrap_or(0)),
            Self::DivCeil(pair) => (pair, |a, b| if b == 0 { 0 } else { a.div_ceil(b) }),
            Self::Rem(pair) => (pair, |a, b| a.checked_rem(b).unwrap_or(0)),
            Self::Min(pair) => (pair, u64::min),
            Self::Max(pair) => (pair, u64::max),
            Self::Le(pair) => (pair, |a, b| (a <= b).into()),
        };
        Some(apply(pair[0].eval(leaf)?, pair[1].eval(leaf)?))
    }

    /// The value, if this is one of the dimensions in `sizes`.
    pub(super) fn dimension(&self, sizes: &Sizes) -> Option<u64> {
        match self {
            Self::Dim(name) => sizes.get(name).copied(),
            _ => None,
        }
    }

    /// The value, if it is the same at every launch.
    pub fn as_fixed(&self) -> Option<u64> {
        self.eval(&|_| None)
    }

    pub(crate) fn min(self, other: impl Into<Self>) -> Self {
        match other.into() {
            same if same == self => self,
            other => Self::Min(Box::new([self, other])).folded(),
        }
    }

    pub(crate) fn max(self, other: impl Into<Self>) -> Self {
        Self::Max(Box::new([self, other.into()])).folded()
    }

    pub(crate) fn at_most(self, other: impl Into<Self>) -> Self {
        match other.into() {
            same if same == self => Self::Fixed(1),
            other => Self::Le(Box::new([self, other])).folded(),
        }
    }

    pub(crate) fn divisible_by(self, factor: u32) -> Self {
        (self % u64::from(factor)).at_most(0)
    }

    pub(crate) fn div_ceil(self, divisor: impl Into<Self>) -> Self {
        match divisor.into() {
            Self::Fixed(1) => self,
            divisor => Self::DivCeil(Box::new([self, divisor])).folded(),
        }
    }

    /// Whether every condition holds.
    pub(crate) fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        let mut open = Vec::new();
        let conditions = conditions
            .into_iter()
            .flat_map(|condition| match condition {
                Self::All(several) => several,
                one => vec![one],
            });
        for condition in conditions {
            match condition.as_fixed() {
                Some(0) => return Self::Fixed(0),
                None if !open.contains(&condition) => open.push(condition),
                _ => {}
            }
        }
        match open.len() {
            0 => Self::Fixed(1),
            _ => Self::All(open),
        }
    }

    fn folded(self) -> Self {
        self.as_fixed().map_or(self, Self::Fixed)
    }
}

impl From<u64> for Size {
    fn from(value: u64) -> Self {
        Self::Fixed(value)
    }
}

#[doc(hidden)]
impl From<Dim> for Size {
    fn from(dim: Dim) -> Self {
        Self::from(&dim)
    }
}

#[doc(hidden)]
impl From<&Dim> for Size {
    fn from(dim: &Dim) -> Self {
        let (mut added, mut taken) = (Self::Fixed(0), Self::Fixed(0));
        for (coefficient, names) in dim.terms() {
            let names = names.iter().map(|name| Self::Dim(name.to_string()));
            let term = names.fold(Self::Fixed(coefficient.unsigned_abs()), Mul::mul);
            if coefficient < 0 {
                taken = taken + term;
            } else {
                added = added + term;
            }
        }
        added - taken
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident { $($pattern:pat => $simpler:expr,)* })*) => {$(
        #[doc(hidden)]
        impl<T: Into<Size>> $trait<T> for Size {
            type Output = Size;

            fn $method(self, other: T) -> Size {
                match (self, other.into()) {
                    $($pattern => $simpler,)*
                    (a, b) => Size::$trait(Box::new([a, b])).folded(),
                }
            }
        }
    )*};
}

operators! {
    Add add { (a, Size::Fixed(0)) | (Size::Fixed(0), a) => a, }
    Sub sub { (a, Size::Fixed(0)) => a, }
    Mul mul {
        (a, Size::Fixed(1)) | (Size::Fixed(1), a) => a,
        (_, Size::Fixed(0)) | (Size::Fixed(0), _) => Size::Fixed(0),
    }
    Div div { (a, Size::Fixed(1)) => a, }
    Rem rem { (_, Size::Fixed(1)) => Size::Fixed(0), }
}
