//! Differentiation.

use super::parameter::{X, Y};
use super::{Definition, Kind, Parameter, formula};
use crate::grad::gradient;

const SEED: Parameter = Parameter::new("seed", Kind::Tensor).optional();

pub(super) const OPS: &[Definition] = &[
    formula("grad", &[Y, X, SEED], |a| {
        gradient(a.value("y"), a.x(), a.optional("seed"))
    }),
    formula("detach", &[X], |a| Ok(a.x().watch())),
];
