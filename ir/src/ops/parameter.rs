//! What an op takes, and what stands in when it is left out.

use crate::suggest::listed;
use crate::{Argument, Attribute, Builder, DType, Dim, Graph, NodeId, Operand};
use std::fmt;

/// One parameter of an op.
#[derive(Clone, Copy)]
pub(crate) struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    fallback: Fallback,
}

/// The arguments that a parameter accepts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A tensor or a number.
    Tensor,
    /// One tensor or a list of them.
    Tensors,
    /// An axis, a position or a size.
    Whole,
    /// One `Whole` or a list of them.
    Wholes,
    /// A switch, which is off unless its default is 1.
    Flag,
    /// One of some strings, the first unless it is required.
    Choice(&'static [&'static str]),
    /// Any string.
    Text,
    /// An element type.
    DType,
}

#[derive(Clone, Copy, PartialEq)]
enum Fallback {
    Required,
    Absent,
    Number(f64),
}

pub(super) const X: Parameter = Parameter::new("x", Kind::Tensor);
pub(super) const Y: Parameter = Parameter::new("y", Kind::Tensor);
pub(super) const AXIS: Parameter = Parameter::new("axis", Kind::Whole);

/// A tensor or a number that may be left out.
pub(super) const fn optional(name: &'static str) -> Parameter {
    Parameter::new(name, Kind::Tensor).optional()
}

/// PyTorch's and NumPy's other words for our parameters.
const ALIASES: &[(&str, &str)] = &[
    ("attn_mask", "mask"),
    ("is_causal", "causal"),
    ("query", "q"),
    ("key", "k"),
    ("value", "v"),
    ("base", "x"),
    ("input", "ids"),
    ("ids", "index"),
    ("source", "src"),
    ("value", "src"),
    ("v", "src"),
    ("target", "targets"),
    ("input", "x"),
    ("logits", "x"),
    ("other", "y"),
    ("exponent", "y"),
    ("weight", "w"),
    ("bias", "b"),
    ("dim", "axis"),
    ("axes", "axis"),
    ("keepdim", "keepdims"),
    ("ord", "p"),
    ("ddof", "correction"),
    ("stop", "end"),
    ("dims", "perm"),
    ("dim0", "perm"),
    ("size", "shape"),
];

impl Parameter {
    /// A parameter that must be given, unless its kind has a default.
    pub const fn new(name: &'static str, kind: Kind) -> Self {
        Self {
            name,
            kind,
            fallback: match kind {
                Kind::Flag | Kind::Choice(_) => Fallback::Number(0.0),
                _ => Fallback::Required,
            },
        }
    }

    /// A tensor or a number, with a default.
    pub const fn number(name: &'static str, default: f64) -> Self {
        Self::new(name, Kind::Tensor).or(default)
    }

    pub const fn or(self, default: f64) -> Self {
        Self {
            fallback: Fallback::Number(default),
            ..self
        }
    }

    pub const fn optional(self) -> Self {
        Self {
            fallback: Fallback::Absent,
            ..self
        }
    }

    pub const fn required(self) -> Self {
        Self {
            fallback: Fallback::Required,
            ..self
        }
    }

    pub fn answers_to(&self, keyword: &str) -> bool {
        keyword == self.name || ALIASES.contains(&(keyword, self.name))
    }

    /// What stands in for a missing argument; `None` if it is required.
    pub fn default<'b>(&self, builder: &'b Builder) -> Option<Argument<'b>> {
        Some(match (self.kind, self.fallback) {
            (_, Fallback::Required) => return None,
            (Kind::Flag, on) => (on == Fallback::Number(1.0)).into(),
            (Kind::Choice(choices), _) => choices[0].into(),
            (_, Fallback::Absent) => Argument::None,
            (Kind::Tensor, Fallback::Number(number)) => number.into_value(builder).into(),
            (_, Fallback::Number(whole)) => (whole as i64).into(),
        })
    }

    /// Whether leaving `attribute` out of a call would change nothing.
    pub fn defaults_to(&self, attribute: &Attribute<NodeId>, graph: &Graph) -> bool {
        match (attribute, self.kind, self.fallback) {
            (_, _, Fallback::Required) => false,
            (Attribute::None, ..) => true,
            (&Attribute::Bool(flag), _, on) => on == Fallback::Number(f64::from(flag)),
            (Attribute::Text(text), Kind::Choice(choices), _) => text == choices[0],
            (Attribute::Dim(dim), _, Fallback::Number(whole)) => *dim == Dim::fixed(whole as i64),
            (&Attribute::Value(id), _, Fallback::Number(number)) => {
                let literal = crate::Number::from_f64(number).map(crate::Op::Const);
                graph[id].ty.dtype == DType::F64 && Some(&graph[id].op) == literal.as_ref()
            }
            _ => false,
        }
    }
}

impl Kind {
    /// Converts an argument to this kind, if it is of it.
    pub fn accept<'b>(self, builder: &'b Builder, argument: Argument<'b>) -> Option<Argument<'b>> {
        let each = |kind: Self, items: Vec<_>| {
            items
                .into_iter()
                .map(|item| kind.accept(builder, item))
                .collect()
        };
        match (self, argument) {
            (Self::Tensor, Argument::Value(value)) => Some(value.into_value(builder).into()),
            (Self::Tensor, Argument::Bool(truth)) => Some(
                builder
                    .constant(i64::from(truth).into(), DType::Bool)
                    .into(),
            ),
            (Self::Tensor, Argument::Dim(dim)) => Some(match dim.as_whole() {
                Some(whole) => builder.literal(whole.into()).into(),
                None => builder.size(&dim, DType::F32).weak(true).into(),
            }),
            (Self::Tensors, Argument::List(items)) => each(Self::Tensor, items),
            (Self::Tensors, single) => each(Self::Tensor, vec![single]),
            (Self::Wholes, Argument::List(items)) => each(Self::Whole, items),
            (Self::Whole | Self::Wholes, Argument::Value(value)) => value.as_dim().map(Into::into),
            (Self::Choice(choices), Argument::Text(text)) => {
                choices.contains(&&*text).then_some(Argument::Text(text))
            }
            (Self::Whole | Self::Wholes, given @ Argument::Dim(_))
            | (Self::Flag, given @ Argument::Bool(_))
            | (Self::Text, given @ Argument::Text(_))
            | (Self::DType, given @ Argument::DType(_)) => Some(given),
            _ => None,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor => f.write_str("a tensor or a number"),
            Self::Tensors => f.write_str("a list of tensors"),
            Self::Whole => f.write_str("a whole number"),
            Self::Wholes => f.write_str("a whole number or a list of them"),
            Self::Text => f.write_str("a string"),
            Self::Flag => f.write_str("`true` or `false`"),
            Self::Choice(choices) => write!(f, "one of the strings {choices:?}"),
            Self::DType => write!(
                f,
                "one of the types {}",
                listed(DType::DECLARABLE.map(DType::name))
            ),
        }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        match (self.kind, self.fallback) {
            (_, Fallback::Required) => Ok(()),
            (Kind::Flag, on) => write!(f, "={}", on == Fallback::Number(1.0)),
            (Kind::Choice(choices), _) => write!(f, "={:?}", choices[0]),
            (_, Fallback::Absent) => f.write_str("=None"),
            (_, Fallback::Number(number)) if number.fract() == 0.0 => write!(f, "={number}"),
            (_, Fallback::Number(number)) => write!(f, "={number:?}"),
        }
    }
}
