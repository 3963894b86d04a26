//! The stabiliser, expander and checker of actlow.
//!
//! This crate is not a stable interface: any release may change it. Use the `actlow` crate.

pub mod check;
pub mod expand;
mod fence;
mod guard;
mod lower;
mod ranges;
mod rewrite;
mod stabilise;

pub use guard::guard_builtins;
pub use lower::{Lowered, lower, lower_with};
pub use ranges::Ranges;
pub use stabilise::{Rewrite, Rule, Term};
