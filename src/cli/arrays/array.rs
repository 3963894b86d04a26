//! An array as a file stores it, and its conversion to the type of an input.

use crate::{DType, Error, Tensor, Type};
use std::fmt;
use std::io::{self, Read};

/// The most bytes in one array, as it is stored and as it is converted.
const MAX_BYTES: u64 = 1 << 32;

/// The type of a stored element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// A float or a truth value, as a tensor holds it.
    Plain(DType),
    /// A signed integer of this many bits.
    Signed(u32),
    /// An unsigned integer of this many bits.
    Unsigned(u32),
}

/// Elements in row-major order, little-endian.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub element: Element,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Element {
    /// The size of one element. A file gives a whole byte to a narrower one.
    pub fn bytes(self) -> usize {
        match self {
            Self::Plain(dtype) => dtype.bytes(),
            Self::Signed(bits) | Self::Unsigned(bits) => bits.div_ceil(8) as usize,
        }
    }

    /// The type of a tensor that holds such elements.
    fn dtype(self) -> DType {
        match self {
            Self::Plain(dtype) => dtype,
            Self::Signed(..=32) | Self::Unsigned(..32) => DType::I32,
            _ => DType::I64,
        }
    }

    /// Whether `value` keeps its meaning as such an element, but for the rounding of a float.
    fn holds(self, value: Scalar) -> bool {
        let wholes = match self {
            Self::Plain(DType::Bool) => 0..2,
            Self::Plain(float) => {
                return float.round(value.real()).is_finite() == value.real().is_finite();
            }
            Self::Signed(bits) => -1 << (bits - 1)..1 << (bits - 1),
            // No tensor holds the upper half of a u64.
            Self::Unsigned(bits) => 0..1 << bits.min(63),
        };
        value.whole().is_some_and(|whole| wholes.contains(&whole))
    }

    /// The bytes that a shape of such elements takes, if that is within the limits.
    fn size_of(self, shape: &[usize]) -> io::Result<u64> {
        if shape.len() > Type::MAX_RANK {
            let (rank, most) = (shape.len(), Type::MAX_RANK);
            let message = format!("its {rank} axes are more than the limit of {most}");
            return Err(io::Error::other(message));
        }
        // An empty array is held to the limit too, so that no product of its sizes overflows.
        let sizes = shape.iter().map(|&size| size.max(1) as u64);
        match sizes.fold(self.bytes() as u64, u64::saturating_mul) {
            bytes @ ..=MAX_BYTES => Ok(if shape.contains(&0) { 0 } else { bytes }),
            _ => Err(io::Error::other(format!(
                "{self}{shape:?} takes more than the limit of 4 GiB for an array"
            ))),
        }
    }
}

impl Array {
    /// Reads the elements that a header has announced. Memory grows only as they arrive.
    pub(super) fn read(element: Element, shape: Vec<usize>, data: impl Read) -> io::Result<Self> {
        let (needed, mut bytes) = (element.size_of(&shape)?, Vec::new());
        let found = data.take(needed).read_to_end(&mut bytes)?;
        if found as u64 != needed {
            return Err(io::Error::other(format!(
                "it ends after {found} of the {needed} bytes that {element}{shape:?} takes"
            )));
        }
        Ok(Self {
            element,
            shape,
            bytes,
        })
    }

    /// The elements of `tensor`, which are of this type, though it may hold them in a wider one.
    pub fn narrowed(tensor: &Tensor, element: Element) -> Self {
        let words = tensor.bytes().chunks(tensor.dtype().bytes());
        let bytes = words.flat_map(|word| &word[..element.bytes()]);
        Self {
            element: match element {
                Element::Signed(..8) => Element::Signed(8),
                Element::Unsigned(..8) => Element::Unsigned(8),
                other => other,
            },
            shape: tensor.shape().to_vec(),
            bytes: bytes.copied().collect(),
        }
    }

    /// The tensor for an input of this name and type, and a note if that took a conversion.
    pub(super) fn into_input(
        self,
        name: &str,
        declared: Element,
    ) -> Result<(Tensor, Option<String>), Error> {
        let (stored, dtype) = (self.element, declared.dtype());
        if stored == declared && stored == dtype.into() && dtype != DType::Bool {
            return Ok((Tensor::from_bytes(dtype, &self.shape, self.bytes)?, None));
        }
        let mismatch = format!("`{name}` is declared {declared}, but its data is {stored}");
        if let Err(error) = Element::from(dtype).size_of(&self.shape) {
            return Err(Error::new(format!("{mismatch}, and {error}")));
        }
        if let Some(value) = self.values().find(|&value| !declared.holds(value)) {
            let message = format!("{mismatch} and holds {value}, which does not fit");
            return Err(Error::new(message));
        }
        let tensor = self.converted(dtype)?;
        let rounds = |value: &Scalar| dtype.is_float() && !value.is_exactly(dtype);
        let note = match self.values().filter(rounds).count() {
            0 if stored == declared => None,
            // NumPy has no bf16, so that travels as f32.
            0 if (stored, dtype) == (DType::F32.into(), DType::Bf16) => None,
            0 => Some(format!("{mismatch}; it converts exactly")),
            rounded => Some(format!(
                "{mismatch}; converting rounds {rounded} of {} elements",
                tensor.values().len()
            )),
        };
        Ok((tensor, note))
    }

    /// The elements as a tensor of a type that holds them all.
    pub(super) fn converted(&self, dtype: DType) -> Result<Tensor, Error> {
        if dtype != DType::I64 {
            return Tensor::from_values(dtype, &self.shape, self.values().map(Scalar::real));
        }
        let wholes = self.values().filter_map(Scalar::whole);
        let bytes = wholes.flat_map(|whole| (whole as i64).to_le_bytes());
        Tensor::from_bytes(dtype, &self.shape, bytes.collect())
    }

    fn values(&self) -> impl Iterator<Item = Scalar> {
        self.bytes.chunks(self.element.bytes()).map(|stored| {
            let mut word = [0; 8];
            word[..stored.len()].copy_from_slice(stored);
            let (bits, unused) = (u64::from_le_bytes(word), 64 - 8 * stored.len());
            Scalar::Real(match self.element {
                Element::Plain(DType::F64) => f64::from_bits(bits),
                Element::Plain(DType::F32) => f32::from_bits(bits as u32).into(),
                Element::Plain(DType::F16) => half::f16::from_bits(bits as u16).into(),
                Element::Plain(DType::Bf16) => half::bf16::from_bits(bits as u16).into(),
                Element::Plain(_) => return Scalar::Whole((bits != 0).into()),
                Element::Signed(_) => {
                    return Scalar::Whole(((bits << unused) as i64 >> unused).into());
                }
                Element::Unsigned(_) => return Scalar::Whole(bits.into()),
            })
        })
    }
}

/// One element's exact value.
#[derive(Clone, Copy)]
enum Scalar {
    Real(f64),
    Whole(i128),
}

impl Scalar {
    fn real(self) -> f64 {
        match self {
            Self::Real(real) => real,
            Self::Whole(whole) => whole as f64,
        }
    }

    fn whole(self) -> Option<i128> {
        match self {
            Self::Real(real) => (real.fract() == 0.0).then_some(real as i128),
            Self::Whole(whole) => Some(whole),
        }
    }

    fn is_exactly(self, float: DType) -> bool {
        let rounded = float.round(self.real());
        match self {
            Self::Real(real) => rounded == real || real.is_nan(),
            Self::Whole(whole) => rounded as i128 == whole,
        }
    }
}

impl From<DType> for Element {
    fn from(dtype: DType) -> Self {
        match dtype.is_int() {
            true => Self::Signed(8 * dtype.bytes() as u32),
            false => Self::Plain(dtype),
        }
    }
}

impl From<&Tensor> for Array {
    fn from(tensor: &Tensor) -> Self {
        Self {
            element: tensor.dtype().into(),
            shape: tensor.shape().to_vec(),
            bytes: tensor.bytes().to_vec(),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(dtype) => dtype.fmt(f),
            Self::Signed(bits) => write!(f, "i{bits}"),
            Self::Unsigned(bits) => write!(f, "u{bits}"),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Real(real) if real.abs() >= 1e15 => write!(f, "{real:.3e}"),
            Self::Real(real) => real.fmt(f),
            Self::Whole(whole) => whole.fmt(f),
        }
    }
}
