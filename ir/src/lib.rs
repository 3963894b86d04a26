//! The graph, text format, float models and reference evaluator of actlow.
//!
//! Every other crate depends on this one, and this one knows nothing of rewriting, kernels or
//! devices.
//!
//! This crate is not a stable interface: any release may change it. Use the `actlow` crate.

mod ball;
mod bind;
mod builder;
mod dim;
mod error;
mod func;
mod grad;
mod graph;
mod hash;
mod index;
mod interval;
mod number;
mod op;
mod ops;
pub mod philox;
mod product;
mod program;
pub mod reference;
mod suggest;
pub mod target;
mod tensor;
pub mod text;
mod types;

pub use ball::Ball;
pub use builder::{Argument, Builder, Operand, Value};
pub use dim::{Dim, Sizes};
pub use error::{Error, Origin, Span};
pub use func::Func;
pub use graph::{Attribute, Call, Graph, Input, Node, NodeId, Output, Promise};
pub use index::{Check, IndexError, Rule, Valid};
pub use interval::Interval;
pub use number::Number;
pub use op::{Axes, Combine, Fold, Op};
pub use product::Product;
pub use program::Program;
pub use suggest::nearest;
pub use target::Target;
pub use tensor::Tensor;
pub use types::{DType, Type};
