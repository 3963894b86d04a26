//! Whole ONNX models: judging them from their weights, mending them, running them, and lowering their
//! regions.
//!
//! ```no_run
//! use actlow::model::{self, Model};
//! use actlow::{Error, Target};
//!
//! let bytes = std::fs::read("model.onnx").expect("the file is there");
//! let model = Model::read(bytes, |path| Err(Error::new(format!("{path} is not at hand"))))?;
//! let reports = model::check(&model, &[Target::metal()], None, |_done, _total| {})?;
//! for finding in &reports[0].findings {
//!     println!("{} at {:?}", finding.message, finding.nodes);
//! }
//! # Ok::<(), actlow::RunError>(())
//! ```

mod agree;
mod check;
mod execute;
mod lower;
mod narrow;
mod report;
mod stabilize;
mod survey;
#[cfg(test)]
mod tests;
mod usage;

pub use actlow_import::net::Format;
pub use actlow_import::onnx::{Input, Model};
pub use check::check;
pub use execute::{Output, Run, evaluate, run};
pub use lower::{Region, lower};
pub use report::{Bound, Certainty, Evidence, Finding, Report, Sighting};
pub use stabilize::{Method, Replacement, Stabilized, stabilize};
pub use usage::Use;
