//! Differentiation.

use super::parameter::{X, Y, optional};
use super::{Definition, formula};
use crate::grad::gradient;

pub(super) const OPS: &[Definition] = &[
    formula("grad", &[Y, X, optional("seed")], |a| {
        gradient(a.value("y"), a.x(), a.optional("seed"))
    }),
    formula("detach", &[X], |a| Ok(a.x().watch())),
];
