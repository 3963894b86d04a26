//! Elements on the host. Weights stay in the file's own bytes until they are read.

use super::count;
use actlow_ir::{DType, Error, Interval, Tensor};
use bytes::Bytes;
use half::{bf16, f16};
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

/// How elements are stored, little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// As a [`Tensor`] of this type stores them.
    Plain(DType),
    /// Signed integers of 4, 8 or 16 bits.
    Signed(u32),
    /// Unsigned integers of 4 to 64 bits.
    Unsigned(u32),
}

impl Format {
    /// The type that holds such elements in a computation.
    pub fn dtype(self) -> DType {
        match self {
            Self::Plain(dtype) => dtype,
            Self::Unsigned(32..) => DType::I64,
            _ => DType::I32,
        }
    }

    /// The width of an element.
    pub fn bits(self) -> usize {
        match self {
            Self::Plain(dtype) => 8 * dtype.bytes(),
            Self::Signed(bits) | Self::Unsigned(bits) => bits as usize,
        }
    }

    /// The finite values that it holds.
    pub fn limits(self) -> Interval {
        let values = 2_f64.powi(self.bits() as i32);
        match self {
            Self::Plain(dtype) => super::finite(dtype),
            Self::Signed(_) => Interval::new(-values / 2.0, values / 2.0 - 1.0),
            Self::Unsigned(_) => Interval::new(0.0, (values - 1.0).min(DType::I64.largest())),
        }
    }

    fn decode(self, bytes: &[u8], range: Range<usize>) -> Vec<f64> {
        macro_rules! each {
            ($stored:ty, $widen:expr) => {
                (bytes.as_chunks().0[range].iter())
                    .map(|&word| $widen(<$stored>::from_le_bytes(word)))
                    .collect()
            };
        }
        let nibble = |at: usize| bytes[at / 2] >> (at % 2 * 4) & 0xf;
        match self {
            Self::Plain(DType::F32) => each!(f32, f64::from),
            Self::Plain(DType::F16) => each!(f16, f64::from),
            Self::Plain(DType::Bf16) => each!(bf16, f64::from),
            Self::Plain(DType::F64) => each!(f64, f64::from),
            Self::Plain(DType::I32) => each!(i32, f64::from),
            Self::Plain(DType::I64) => each!(i64, |x| x as f64),
            Self::Plain(_) => each!(u8, |x| f64::from(x != 0)),
            Self::Signed(4) => range.map(|at| f64::from(nibble(at) ^ 8) - 8.0).collect(),
            Self::Signed(8) => each!(i8, f64::from),
            Self::Signed(_) => each!(i16, f64::from),
            Self::Unsigned(4) => range.map(|at| nibble(at).into()).collect(),
            Self::Unsigned(8) => each!(u8, f64::from),
            Self::Unsigned(16) => each!(u16, f64::from),
            Self::Unsigned(32) => each!(u32, f64::from),
            Self::Unsigned(_) => each!(u64, |x| x as f64),
        }
    }
}

/// A dense row-major array that is cheap to clone. Elements are read as `f64`.
#[derive(Clone, Debug)]
pub struct Array {
    shape: Vec<usize>,
    data: Data,
}

#[derive(Clone, Debug)]
enum Data {
    Stored(Format, Bytes),
    Computed(Arc<Vec<f64>>),
}

impl Array {
    /// Wraps stored elements. Fails if there are not as many as the shape holds.
    pub(crate) fn stored(format: Format, shape: Vec<usize>, bytes: Bytes) -> Result<Self, Error> {
        let needed = count(&shape).saturating_mul(format.bits()).div_ceil(8);
        if needed != bytes.len() {
            let held = bytes.len();
            return Err(Error::new(format!(
                "it holds {held} bytes, but its shape {shape:?} needs {needed}"
            )));
        }
        Ok(Self {
            shape,
            data: Data::Stored(format, bytes),
        })
    }

    /// Wraps as many values as the shape holds.
    pub(crate) fn new(shape: Vec<usize>, values: Vec<f64>) -> Self {
        debug_assert_eq!(count(&shape), values.len());
        Self {
            shape,
            data: Data::Computed(values.into()),
        }
    }

    pub(crate) fn scalar(value: f64) -> Self {
        Self::new(Vec::new(), vec![value])
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether the elements lie in a file's own bytes.
    pub(crate) fn is_stored(&self) -> bool {
        matches!(self.data, Data::Stored(..))
    }

    pub(crate) fn len(&self) -> usize {
        count(&self.shape)
    }

    /// The same elements under a shape that holds as many.
    pub(crate) fn reshaped(&self, shape: Vec<usize>) -> Self {
        Self {
            shape,
            data: self.data.clone(),
        }
    }

    /// Stored bytes as a vector of unsigned integers of this width.
    pub(crate) fn unpacked(&self, bits: u32) -> Option<Self> {
        let Data::Stored(Format::Unsigned(8), bytes) = &self.data else {
            return None;
        };
        Self::stored(
            Format::Unsigned(bits),
            vec![bytes.len() * 8 / bits as usize],
            bytes.clone(),
        )
        .ok()
    }

    /// The elements at some row-major positions.
    pub(crate) fn slice(&self, range: Range<usize>) -> Cow<'_, [f64]> {
        match &self.data {
            Data::Stored(format, bytes) => format.decode(bytes, range).into(),
            Data::Computed(values) => values[range].into(),
        }
    }

    /// Every element, in row-major order.
    pub fn values(&self) -> Cow<'_, [f64]> {
        self.slice(0..self.len())
    }

    /// The range of the elements that are numbers, and whether any is NaN.
    pub(crate) fn range(&self) -> (Interval, bool) {
        const CHUNK: usize = 1 << 12;
        let (mut lo, mut hi, mut has_nan) = (f64::INFINITY, f64::NEG_INFINITY, false);
        for start in (0..self.len()).step_by(CHUNK) {
            for &x in self.slice(start..self.len().min(start + CHUNK)).iter() {
                if !(lo <= x && x <= hi) {
                    (lo, hi, has_nan) = (lo.min(x), hi.max(x), has_nan || x.is_nan());
                }
            }
        }
        (
            if lo <= hi {
                Interval::new(lo, hi)
            } else {
                Interval::point(0.0)
            },
            has_nan,
        )
    }

    /// The elements, rounded to a type.
    pub(crate) fn tensor(&self, dtype: DType) -> Result<Tensor, Error> {
        Tensor::from_values(dtype, &self.shape, self.values().iter().copied())
    }
}

impl From<&Tensor> for Array {
    fn from(tensor: &Tensor) -> Self {
        Self::new(tensor.shape().to_vec(), tensor.to_vec())
    }
}
