//! The buffer through which kernels report an index that is out of range.
//!
//! Kernels change it only by atomic minima of 32 bits, which every target has and whose outcome does
//! not depend on their order. A check's first word takes the position of each bad element. The value
//! does not fit beside the position, so each of its 64 bits goes under the position in a word of its
//! own. Every word then settles on the same element, the first.

use super::{Manifest, Size};
use actlow_ir::{Error, Graph, IndexError, Rule, Sizes};
use serde::{Deserialize, Serialize};

/// What the [`Slot::Status`](super::Slot::Status) buffer holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// Its size, a multiple of 16.
    pub bytes: u64,
    /// The checks, which take [`Status::WORDS`] little-endian words each, in this order.
    pub checks: Vec<IndexCheck>,
}

/// A tensor of indices or offsets that the kernels check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IndexCheck {
    /// What an error calls the tensor.
    pub name: String,
    /// The size of each of its axes.
    pub shape: Vec<Size>,
    /// Which values are valid.
    pub rule: Rule,
    /// The size of the axis that they point into.
    pub limit: Size,
}

impl Status {
    /// What a host fills every byte with before a run. A run without an error changes none.
    pub const RESET: u8 = 0xff;

    /// The words of one check. The first is the row-major position of the first bad element, or all
    /// ones if there is none. Word `1 + i` has bit `i` of that element, as an `i64`, for its lowest bit.
    pub const WORDS: u32 = 1 + i64::BITS;

    const CHECK_BYTES: usize = 4 * Self::WORDS as usize;

    pub(super) fn of(graph: &Graph) -> Option<Self> {
        let checks = graph.checks().into_iter().map(|(id, check)| IndexCheck {
            name: check.name.clone(),
            shape: graph[id].ty.shape.iter().map(Size::from).collect(),
            rule: check.rule,
            limit: Size::from(&check.limit),
        });
        let checks: Vec<_> = checks.collect();
        let bytes = (checks.len() * Self::CHECK_BYTES).next_multiple_of(16) as u64;
        (bytes > 0).then_some(Self { bytes, checks })
    }
}

impl Manifest {
    /// The error that a run at these `sizes` left in its `status` buffer, if it left one, with the
    /// position of its check among [`Status::checks`]. The error displays as the message for the user.
    ///
    /// Fails if the buffer is too short or a size is missing.
    pub fn index_error(
        &self,
        sizes: &Sizes,
        status: &[u8],
    ) -> Result<Option<(usize, IndexError)>, Error> {
        let Some(Status { checks, bytes }) = &self.status else {
            return Ok(None);
        };
        let Some(entries) = status.get(..checks.len() * Status::CHECK_BYTES) else {
            let given = status.len();
            let message = format!("the status buffer has {given} bytes, not {bytes}");
            return Err(Error::new(message));
        };
        let mut found = entries.chunks(Status::CHECK_BYTES).map(decode).enumerate();
        let Some((nth, (position, value))) = found.find_map(|(nth, bad)| Some((nth, bad?))) else {
            return Ok(None);
        };
        Ok(Some((nth, checks[nth].error(sizes, position, value)?)))
    }
}

impl IndexCheck {
    fn error(&self, sizes: &Sizes, position: u32, value: i64) -> Result<IndexError, Error> {
        let (name, position) = (&self.name, position as usize);
        let resolve = |size: &Size| {
            let missing = || Error::new(format!("a dimension of `{name}` has no size"));
            size.eval(&|leaf| leaf.dimension(sizes)).ok_or_else(missing)
        };
        let shape = self.shape.iter().map(|size| Ok(resolve(size)? as usize));
        let shape: Vec<_> = shape.collect::<Result<_, Error>>()?;
        let (rule, limit) = (self.rule, resolve(&self.limit)?);
        Ok(IndexError::new(name, rule, limit, &shape, position, value))
    }
}

/// The position and the value in one check's words.
fn decode(entry: &[u8]) -> Option<(u32, i64)> {
    let (&position, bits) = entry.as_chunks().0.split_first()?;
    let value = (bits.iter()).rfold(0, |value, word| value << 1 | i64::from(word[0] & 1));
    (position != [Status::RESET; 4]).then(|| (u32::from_le_bytes(position), value))
}
