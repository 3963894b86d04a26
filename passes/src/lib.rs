//! The stabiliser, expander and checker of actlow.

pub mod check;
