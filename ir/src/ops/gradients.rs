//! Differentiation.

use super::parameter::X;
use super::{Definition, formula};

pub(super) const OPS: &[Definition] = &[formula("detach", &[X], |a| Ok(a.x().watch()))];
