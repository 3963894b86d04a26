//! What makes an index valid, and the error that names one that is not.

mod facts;

pub use facts::Valid;

use crate::{Dim, Graph, NodeId, Op};
use std::fmt;

/// What an [`Op::Checked`] asks of each element.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Check {
    /// What the error calls the tensor.
    pub name: String,
    /// Which values are valid.
    pub rule: Rule,
    /// The size of the axis that the elements point into.
    pub limit: Dim,
}

/// Which values are valid as positions in an axis of size `limit`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Rule {
    /// `0..limit`.
    Index,
    /// `0..limit`, and this value, which gives [`Rule::NOWHERE`] even if it is in that range.
    Ignoring(i64),
    /// `-limit..limit`. A negative value counts from the end.
    Signed,
    /// Where each bag starts: 0 at first, and then from the element before up to `limit` itself.
    Offsets,
}

impl Rule {
    /// What a bad or an ignored element becomes. It is outside every axis.
    pub const NOWHERE: i32 = -1;

    /// The position that `value` stands for; `None` if it is an error. `previous` is the element
    /// before it in row-major order, as given, which only [`Rule::Offsets`] reads.
    pub fn apply(self, value: i64, previous: Option<i64>, limit: u64) -> Option<i32> {
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let (position, last) = match self {
            Self::Ignoring(ignored) if value == ignored => return Some(Self::NOWHERE),
            Self::Signed if value < 0 => (value + limit, limit - 1),
            Self::Offsets => match previous {
                None => (value, 0),
                Some(previous) if value < previous => return None,
                Some(_) => (value, limit),
            },
            _ => (value, limit - 1),
        };
        i32::try_from(position)
            .ok()
            .filter(|_| (0..=last).contains(&position))
    }
}

/// The first element that broke a [`Check`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexError {
    /// What the tensor is called.
    pub name: String,
    /// The element's coordinate along each axis.
    pub position: Vec<usize>,
    /// The element.
    pub value: i64,
    /// The rule that it broke.
    pub rule: Rule,
    /// The size of the axis that it points into.
    pub limit: u64,
}

impl IndexError {
    /// The error for the element at a row-major `position` in a tensor of this `shape`.
    #[doc(hidden)]
    pub fn new(
        name: &str,
        rule: Rule,
        limit: u64,
        shape: &[usize],
        mut position: usize,
        value: i64,
    ) -> Self {
        let mut coordinates = vec![0; shape.len()];
        for (coordinate, &size) in coordinates.iter_mut().zip(shape).rev() {
            *coordinate = position % size.max(1);
            position /= size.max(1);
        }
        Self {
            name: name.into(),
            position: coordinates,
            value,
            rule,
            limit,
        }
    }
}

impl fmt::Display for IndexError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { value, limit, .. } = *self;
        f.write_str(&self.name)?;
        if !self.position.is_empty() {
            write!(f, "{:?}", self.position)?;
        }
        write!(f, " = {value} is ")?;
        match self.rule {
            Rule::Index | Rule::Ignoring(_) => write!(f, "outside 0..{limit}"),
            Rule::Signed => write!(f, "outside {}..{limit}", -i128::from(limit)),
            Rule::Offsets if !u64::try_from(value).is_ok_and(|value| value <= limit) => {
                write!(f, "outside 0..={limit}")
            }
            Rule::Offsets if self.position.iter().all(|&coordinate| coordinate == 0) => {
                f.write_str("not 0, where the first bag starts")
            }
            Rule::Offsets => f.write_str("below the offset before it"),
        }
    }
}

impl std::error::Error for IndexError {}

#[doc(hidden)]
impl Graph {
    /// The live [`Op::Checked`] nodes. Where several fail, the error comes from the first of these.
    /// Each follows those that it depends on, whose failure makes up its operand. Otherwise they are
    /// in order of name, which no pass changes.
    pub fn checks(&self) -> Vec<(NodeId, &Check)> {
        let (mut checks, mut depths) = (Vec::new(), vec![0; self.nodes().len()]);
        for (id, node) in self.live() {
            let operands = node.args.iter().map(|arg| depths[arg.index()]);
            depths[id.index()] = operands.max().unwrap_or(0);
            if let Op::Checked(check) = &node.op {
                depths[id.index()] += 1;
                checks.push((id, &**check));
            }
        }
        checks.sort_by_key(|&(id, check)| (depths[id.index()], check));
        checks
    }
}
