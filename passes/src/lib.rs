//! The stabiliser, expander and checker of actlow.

pub mod check;
pub mod expand;
mod fence;
mod lower;
mod ranges;
mod rewrite;
mod stabilise;

pub use lower::{Lowered, lower};
pub use ranges::Ranges;
pub use stabilise::Rewrite;
