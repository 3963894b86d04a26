//! Replaces some of a model's nodes with others of its own opset.
//!
//! An [`Excerpt`] is a few nodes as a model of their own, under names that like layers share. Any
//! other spelling of it is a model too, so it is judged exactly as it will be read back.

mod excerpt;
mod forms;
mod patch;
mod spell;

pub use excerpt::{Excerpt, Source};
pub use patch::Patch;

use super::proto::{Attribute, Node};
use crate::net::Id;

/// The way to a list of nodes: each `If` around it, by its first output, and the branch taken.
pub(super) type Body = Vec<(String, &'static str)>;

/// Where a site is in the model, and what it reads and makes.
pub(super) struct Place {
    pub body: Body,
    pub node: Node,
    pub operands: Vec<Option<Id>>,
    pub results: Vec<Id>,
}

impl Node {
    fn new(op: &str, inputs: &[&str], output: &str) -> Self {
        Self {
            op_type: Some(op.into()),
            input: inputs.iter().map(|&name| name.into()).collect(),
            output: vec![output.into()],
            ..Self::default()
        }
    }

    fn with(mut self, name: &str, attribute: Attribute) -> Self {
        self.attribute.push(Attribute {
            name: Some(name.into()),
            ..attribute
        });
        self
    }

    fn cast(input: &str, to: actlow_ir::DType, output: &str) -> Self {
        Self::new("Cast", &[input], output).with("to", Attribute::element_type(to))
    }

    fn constant(tensor: super::proto::Tensor, output: &str) -> Self {
        Self::new("Constant", &[], output).with(
            "value",
            Attribute {
                t: Some(tensor),
                kind: Some(4),
                ..Attribute::default()
            },
        )
    }

    /// The same node on other tensors. An operand that is left out stays so.
    fn renamed(&self, rename: impl Fn(&str) -> String) -> Self {
        let all = |names: &[String]| {
            names
                .iter()
                .map(|name| {
                    if name.is_empty() {
                        String::new()
                    } else {
                        rename(name)
                    }
                })
                .collect()
        };
        Self {
            input: all(&self.input),
            output: all(&self.output),
            ..self.clone()
        }
    }
}

/// The numbers in `kind` are those of ONNX's `AttributeType`.
impl Attribute {
    fn int(value: i64) -> Self {
        Self {
            i: Some(value),
            kind: Some(2),
            ..Self::default()
        }
    }

    fn ints(values: Vec<i64>) -> Self {
        Self {
            ints: values,
            kind: Some(7),
            ..Self::default()
        }
    }

    fn element_type(dtype: actlow_ir::DType) -> Self {
        Self::int(super::tensor::number(crate::net::Format::Plain(dtype)).into())
    }
}
