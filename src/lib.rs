//! Lowers activations, softmax and reductions to GPU kernels that are proved not to overflow.
//!
//! Build a graph as the textbook spells it. [`check`] judges it as written, and [`lower`] chooses a
//! stable form, proves it under the target's float rules, and writes the kernels.
//!
//! ```
//! use actlow::{Builder, DType, Target, Type, Verdict};
//!
//! let builder = Builder::new();
//! let x = builder.input("x", Type::new(DType::F32, ["n"]));
//! let u = 0.7978845608 * (x + 0.044715 * x.pow(3.0));
//! builder.output("y", 0.5 * x * (1.0 + u.tanh()));
//! let gelu = builder.finish()?;
//!
//! assert_eq!(actlow::check(&gelu, &Target::metal())?.verdict, Verdict::Refuted);
//! let lowered = actlow::lower(&gelu, &Target::metal())?;
//! assert_eq!(lowered.report.verdict, Verdict::Proved);
//! assert!(lowered.sources[0].contains("kernel void"));
//! # Ok::<(), actlow::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | make a graph | [`Builder`], [`text::parse`] |
//! | judge it, or compile it | [`check`], [`lower`], [`explain`] |
//! | put the result in a kernel, a host or a compiler of your own | [`Lowered::function`], [`Manifest`], [`Lowered::program`] |
//! | mend a graph file in place | [`stabilize`] |
//! | do the same to a whole ONNX model | the `model` module |
//! | or to an MLIR module | the `mlir` module, with the feature of that name |
//! | measure its error | [`sweep`] |
//! | see whether its bits repeat | [`determinism`] |
//! | compute it | [`reference::evaluate`], [`run`], [`bench()`] |
//! | show a finding as a compiler would | [`Diagnostic`] |
//!
//! The default features build the command (`cli`), the reader of models (`onnx`) and the hosts for
//! real devices (`wgpu`, `cuda`). A compiler that only lowers needs none of them. `unstable` adds
//! ops and rules of your own.
//!
//! Later releases keep all that is documented here working, apart from the `unstable` module. They
//! may choose other forms, and word their messages otherwise.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod compile;
pub mod determinism;
mod diagnostic;
mod execute;
mod explain;
mod function;
#[cfg(feature = "mlir")]
pub mod mlir;
#[cfg(feature = "onnx")]
pub mod model;
mod printable;
mod stabilize;
pub mod sweep;
#[cfg(feature = "unstable")]
pub mod unstable;

/// The core ops that every graph is made of, for reading [a proved program](Lowered::program).
pub mod ops {
    pub use actlow_ir::{Axes, Check, Combine, Fold, Func, Node, Number, Op, Rule};
}

pub use actlow_codegen::{Function, Manifest, Options, manifest};
pub use actlow_ir::target::{Fault, Language};
pub use actlow_ir::{
    Argument, Attribute, Builder, DType, Dim, Error, Graph, IndexError, Input, Interval, NodeId,
    Operand, Origin, Output, Promise, Sizes, Span, Target, Tensor, Type, Value, reference, text,
};
pub use actlow_passes::Rewrite;
pub use actlow_passes::check::{
    Finding, Kind, Report, SafeRange, Sample, Verdict, Warning, Witness,
};
pub use actlow_runtime::{Device, Error as RunError, Executable, FaultReport, Run, Timing};
pub use compile::{Form, Lowered, check, check_on, lower, lower_with};
pub use diagnostic::{Diagnostic, Level, Source};
pub use execute::{Bench, bench, broken_promises, run};
pub use explain::{Explanation, KernelCost, ValueRange, explain};
pub use stabilize::{Replacement, Stabilized, stabilize};
