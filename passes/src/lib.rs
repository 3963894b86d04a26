//! The stabiliser, expander and checker of actlow.

pub mod check;
pub mod expand;
mod ranges;

pub use ranges::Ranges;
