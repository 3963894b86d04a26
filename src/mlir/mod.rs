//! MLIR modules, for use inside another compiler's pipeline: judging, mending and lowering each
//! function.
//!
//! ```
//! use actlow::mlir::melior::{Context, ir::operation::OperationLike};
//! use actlow::{Target, Verdict, mlir};
//!
//! let context = Context::new();
//! let module = mlir::parse(&context, r#"
//!     func.func @squash(%x: tensor<?xf32>) -> tensor<?xf32> {
//!       %y = math.tanh %x : tensor<?xf32> loc("model.py":7:11)
//!       return %y : tensor<?xf32>
//!     }"#)?;
//!
//! let (function, report) = &mlir::check(&module, &Target::metal())?[0];
//! assert_eq!(report.verdict, Verdict::Refuted);
//! assert_eq!(function.location(report.findings[0].origin).unwrap(), r#"loc("model.py":7:11)"#);
//!
//! let mended = mlir::stabilize(&context, &module, &[Target::metal()])?.module;
//! assert_eq!(mlir::check(&mended, &Target::metal())?[0].1.verdict, Verdict::Proved);
//!
//! let lowered = mlir::lower(&context, &module, &Target::metal())?;
//! assert!(lowered.module.as_operation().verify());
//! # Ok::<(), actlow::Error>(())
//! ```
//!
//! The module's context may hold dialects of its own, such as StableHLO. An argument's attribute
//! `actlow.range = array<f64: lo, hi>` is a promise.

pub(crate) mod judge;
pub(crate) mod lowering;
pub(crate) mod mend;

/// The bindings whose modules these calls take.
pub use actlow_import::mlir::melior;

use crate::{Error, Graph, Origin, Replacement, Report, Target, Tensor};
use actlow_import::mlir::{self as import, Document};
use melior::Context;
use melior::ir::Module;

/// A function that is public, or that nothing calls, with all that it calls.
#[derive(Clone, Debug)]
pub struct Function(import::Function);

impl Function {
    /// Its symbol.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What it computes, for the rest of the library. The inputs are its arguments and then its
    /// [large constants](Self::constant). Fails if it has an op that actlow does not read.
    pub fn graph(&self) -> Result<&Graph, Error> {
        self.0.require_whole().map(|()| &self.0.graph)
    }

    /// The data of the constant for which an input of its graph stands.
    pub fn constant(&self, input: &str) -> Option<&Tensor> {
        self.0.weight(input)
    }

    /// The location of the op from which a finding or a node comes, as MLIR prints it.
    pub fn location(&self, origin: Origin) -> Option<String> {
        self.0.location(origin)
    }
}

/// A module after [`stabilize`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Stabilized<'c> {
    /// The new module, which MLIR has verified.
    pub module: Module<'c>,
    /// What changed.
    pub replacements: Vec<Replacement>,
}

/// A module after [`lower`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Lowered<'c> {
    /// Each function, under its own name and signature, in `linalg`, `arith`, `math` and `tensor`.
    pub module: Module<'c>,
    /// Each original function, and the verdict on the new one.
    pub reports: Vec<(Function, Report)>,
}

/// Parses and verifies a module, and adds MLIR's own dialects to `context`. Unlike melior's parser,
/// it gives the cause of a failure, and refuses nesting that would exhaust the stack.
pub fn parse<'c>(context: &'c Context, text: &str) -> Result<Module<'c>, Error> {
    import::module(context, text)
}

/// Reads each function.
pub fn functions(module: &Module<'_>) -> Result<Vec<Function>, Error> {
    let functions = Document::of(module)?.functions;
    Ok(functions.into_iter().map(Function).collect())
}

/// Judges each function as written. One with an op that actlow does not read is never proved.
pub fn check(module: &Module<'_>, target: &Target) -> Result<Vec<(Function, Report)>, Error> {
    let judged = |function: Function| {
        let report = judge::check(&function.0, target, None)?;
        Ok((function, report))
    };
    functions(module)?.into_iter().map(judged).collect()
}

/// A copy of `module`, in which the ops that are not proved as written on all `targets` are replaced,
/// in their own dialect. Doing it again changes nothing.
pub fn stabilize<'c>(
    context: &'c Context,
    module: &Module<'_>,
    targets: &[Target],
) -> Result<Stabilized<'c>, Error> {
    let (document, replacements) = mend::mend(Document::of(module)?, |_| true, targets)?;
    let module = parse(context, document.text())?;
    Ok(Stabilized {
        module,
        replacements,
    })
}

/// Stabilises each function, tries to prove it, and writes it in `linalg`.
pub fn lower<'c>(
    context: &'c Context,
    module: &Module<'_>,
    target: &Target,
) -> Result<Lowered<'c>, Error> {
    let (mut text, mut reports) = (String::new(), Vec::new());
    let functions = functions(module)?;
    lowering::require_distinct(functions.iter().map(Function::name))?;
    for function in functions {
        let lowered = judge::lower(&function.0, target, &Default::default())?;
        text += &lowering::text(&lowered, function.name(), Some(&function.0))?;
        reports.push((function, lowered.report));
    }
    let module = parse(context, &text)?;
    Ok(Lowered { module, reports })
}

/// The text of a module whose one function, `name`, computes what was `lowered`. A comment
/// before it gives the verdict and what that assumes.
pub fn write(lowered: &crate::Lowered, name: &str) -> Result<String, Error> {
    lowering::text(lowered, name, None)
}
