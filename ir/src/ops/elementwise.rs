//! Ops on each element that are not activations.

use super::parameter::{X, Y, optional};
use super::{Body, Definition, Kind, Parameter, core};
use crate::Func;

pub(super) const OPS: &[Definition] = &[
    core("cast", &[X, Parameter::new("dtype", Kind::DType)], |a| {
        Ok(a.x().cast(a.dtype().unwrap_or(a.x().dtype())))
    }),
    core("clamp", &[X, optional("min"), optional("max")], |a| match (
        a.optional("min"),
        a.optional("max"),
    ) {
        (Some(min), Some(max)) => Ok(a.x().clamp(min, max)),
        (Some(min), None) => Ok(a.x().maximum(min)),
        (None, Some(max)) => Ok(a.x().minimum(max)),
        (None, None) => Err(a.misused("needs `min` or `max`")),
    }),
];

/// A function of the core, under its own name.
pub(super) fn function(func: Func) -> Definition {
    const OPERANDS: &[Parameter] = &[X, Y, Parameter::new("z", Kind::Tensor)];
    const SELECTION: &[Parameter] = &[Parameter::new("condition", Kind::Tensor), X, Y];
    let parameters = if func == Func::Select {
        SELECTION
    } else {
        &OPERANDS[..func.arity()]
    };
    Definition {
        name: func.name(),
        parameters,
        body: Body::Func(func),
    }
}
