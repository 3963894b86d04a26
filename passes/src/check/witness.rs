//! Concrete inputs, and what a program makes of them.

use super::report::{Short, number};
use actlow_ir::{DType, Sizes};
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
    pub values: Vec<f64>,
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gives {}", Short(self.got))
    }
}
