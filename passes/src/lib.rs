//! The stabiliser, expander and checker of actlow.

pub mod check;
mod ranges;

pub use ranges::Ranges;
