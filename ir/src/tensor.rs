//! Data on the host.

use crate::{DType, Error};
use half::{bf16, f16};

/// A dense row-major array, stored as a device stores it: little-endian, with a byte to a `bool`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

impl Tensor {
    /// Wraps stored elements. Fails if there are not as many as the shape holds.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: Vec<u8>) -> Result<Self, Error> {
        let expected = shape
            .iter()
            .try_fold(dtype.bytes(), |total, &size| total.checked_mul(size));
        if expected != Some(bytes.len()) {
            let given = bytes.len() / dtype.bytes();
            return Err(Error::new(format!(
                "{given} elements do not fill the shape {shape:?}"
            )));
        }
        Ok(Self {
            dtype,
            shape: shape.to_vec(),
            bytes,
        })
    }

    /// Rounds each value to `dtype`. Fails if there are not as many as the shape holds.
    pub fn from_values(
        dtype: DType,
        shape: &[usize],
        values: impl IntoIterator<Item = f64>,
    ) -> Result<Self, Error> {
        fn stored<const N: usize>(
            values: impl Iterator<Item = f64>,
            bytes: impl Fn(f64) -> [u8; N],
        ) -> Vec<u8> {
            Vec::from_iter(values.map(bytes)).into_flattened()
        }
        let values = values.into_iter();
        let bytes = match dtype {
            DType::F32 => stored(values, |x| (x as f32).to_le_bytes()),
            DType::F16 => stored(values, |x| f16::from_f64(dtype.round(x)).to_le_bytes()),
            DType::Bf16 => stored(values, |x| bf16::from_f64(dtype.round(x)).to_le_bytes()),
            DType::F64 => stored(values, f64::to_le_bytes),
            DType::I32 => stored(values, |x| (x as i32).to_le_bytes()),
            DType::I64 => stored(values, |x| (x as i64).to_le_bytes()),
            DType::Bool => stored(values, |x| [u8::from(x != 0.0)]),
        };
        Self::from_bytes(dtype, shape, bytes)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The stored elements.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The elements in row-major order. An `i64` past 2^53 is rounded.
    pub fn values(&self) -> impl ExactSizeIterator<Item = f64> + Clone + '_ {
        (0..self.bytes.len() / self.dtype.bytes()).map(|position| self.value(position))
    }

    /// All of [`Tensor::values`] at once, which is quicker.
    pub fn to_vec(&self) -> Vec<f64> {
        let widen = |&bytes| f64::from(f32::from_le_bytes(bytes));
        match self.dtype {
            DType::F32 => self.bytes.as_chunks().0.iter().map(widen).collect(),
            _ => self.values().collect(),
        }
    }

    /// The element at a row-major position, which must be inside the tensor.
    #[inline]
    pub fn value(&self, position: usize) -> f64 {
        fn word<const N: usize>(bytes: &[u8], position: usize) -> [u8; N] {
            bytes.as_chunks().0[position]
        }
        let bytes = &self.bytes;
        match self.dtype {
            DType::F32 => f32::from_le_bytes(word(bytes, position)).into(),
            DType::F16 => f16::from_le_bytes(word(bytes, position)).into(),
            DType::Bf16 => bf16::from_le_bytes(word(bytes, position)).into(),
            DType::F64 => f64::from_le_bytes(word(bytes, position)),
            DType::I32 => i32::from_le_bytes(word(bytes, position)).into(),
            DType::I64 => i64::from_le_bytes(word(bytes, position)) as f64,
            DType::Bool => f64::from(bytes[position] != 0),
        }
    }
}
