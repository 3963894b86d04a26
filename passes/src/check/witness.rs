//! Concrete inputs, and what a program makes of them.

use super::number::{Short, number, numbers};
use super::padded::{Padded, count};
use actlow_ir::{DType, Error, Sizes, Tensor};
use serde::Serialize;
use std::fmt;

/// A complete set of inputs, and one output element that they make go wrong.
///
/// It displays as `x = 10.5 gives NaN; the right value is 10.5`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Witness {
    /// The size of each named dimension.
    pub sizes: Sizes,
    /// Every input, in the order declared.
    pub inputs: Vec<Sample>,
    /// The simulator's seed, if the fault needs more than its default habits.
    pub habits: Option<u64>,
    /// The name of the output.
    pub output: String,
    /// The position of the element in it.
    pub index: Vec<usize>,
    /// What the program gives there.
    #[serde(serialize_with = "number")]
    pub got: f64,
    /// The real value there; NaN if there is none, or if it could not be resolved.
    #[serde(serialize_with = "number")]
    pub right: f64,
}

/// The data of one input: a small block whose last position along each axis repeats to fill the
/// shape, as NumPy's `pad` does in `edge` mode.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sample {
    /// The input's name.
    pub name: String,
    /// The type of its elements.
    pub dtype: DType,
    /// Its whole shape.
    pub shape: Vec<usize>,
    /// The shape of the block.
    pub block: Vec<usize>,
    /// The block's elements, in row-major order.
    #[serde(serialize_with = "numbers")]
    pub values: Vec<f64>,
}

impl Witness {
    /// The most inputs that its text lists.
    const MOST_SHOWN: usize = 6;

    /// The inputs as dense tensors. Fails if one has more than 2^31 elements.
    pub fn tensors(&self) -> Result<Vec<Tensor>, Error> {
        self.inputs.iter().map(Sample::tensor).collect()
    }
}

impl Sample {
    /// The most values that its text lists.
    const MOST_SHOWN: usize = 8;

    fn padded(&self) -> Padded<f64> {
        Padded {
            shape: self.shape[..].into(),
            block: self.block[..].into(),
            values: self.values.clone(),
        }
    }

    fn tensor(&self) -> Result<Tensor, Error> {
        if count(&self.shape) > 1 << 31 {
            return Err(Error::new(format!(
                "`{}` is too large to spell out",
                self.name
            )));
        }
        let padded = self.padded();
        let dense = Padded::from_fn(&self.shape, &self.shape, |at| padded.get(at));
        Tensor::from_values(self.dtype, &self.shape, dense.values)
    }

    /// Lists `values`, which make up the block from `axis` on. Axes along which nothing changes are
    /// left to broadcast.
    fn list(&self, axis: usize, values: &[f64]) -> String {
        match self.block.get(axis) {
            None => Short::of(self.dtype, values[0]).to_string(),
            Some(1) if count(&self.block[..axis]) == 1 => self.list(axis + 1, values),
            Some(&size) => {
                let parts = values.chunks(values.len() / size);
                let mut parts: Vec<_> = parts.map(|part| self.list(axis + 1, part)).collect();
                parts.extend((self.shape[axis] > size).then(|| "...".to_owned()));
                format!("[{}]", parts.join(", "))
            }
        }
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.values.len() {
            1..=Self::MOST_SHOWN => write!(f, "{} = {}", self.name, self.list(0, &self.values)),
            length => write!(f, "{} = ({length} values)", self.name),
        }
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts: Vec<_> = self
            .inputs
            .iter()
            .take(Self::MOST_SHOWN)
            .map(Sample::to_string)
            .collect();
        parts.extend((self.inputs.len() > Self::MOST_SHOWN).then(|| "...".to_owned()));
        let is_plain = |size: u64| {
            size == 1
                || self
                    .inputs
                    .iter()
                    .any(|it| it.block.contains(&(size as usize)))
        };
        let sizes = self.sizes.iter().filter(|&(_, &size)| !is_plain(size));
        parts.extend(sizes.map(|(name, size)| format!("{name} = {size}")));
        let inputs = if parts.is_empty() {
            "every run".to_owned()
        } else {
            parts.join(", ")
        };
        let [got, right] = [self.got, self.right].map(|x| Short::of(DType::F32, x).to_string());
        write!(f, "{inputs} gives {got}")?;
        if let Some(seed) = self.habits {
            write!(f, " under habits {seed}")?;
        }
        match self.right {
            _ if self.right.is_nan() => write!(f, "; there is no right value"),
            _ if got == right => write!(f, ", but the target does not promise that after a fault"),
            _ => write!(f, "; the right value is {right}"),
        }
    }
}
