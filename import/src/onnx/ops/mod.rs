//! ONNX's operators, each defined once, in its family's table, over a net's primitives.
//!
//! An activation, a softmax or a norm is the builder's named op, so the checker and the stabiliser
//! see what they see in a graph file.

mod activations;
mod attention;
mod elementwise;
mod indexing;
mod layout;
mod linear;
mod losses;
mod norms;
mod quantised;
mod recurrent;
mod reductions;
mod resize;
mod rotary;
mod scores;
mod shapes;
mod windows;

use super::call::{Call, Operand};
use crate::net::{Format, Term};
use actlow_ir::Error;

/// The first opset with NumPy's broadcasting.
const OLDEST_OPSET: i64 = 7;

type One = for<'d> fn(&Call<'_, 'd>) -> Result<Term<'d>, Error>;
type Many = for<'d> fn(&Call<'_, 'd>) -> Result<Vec<Term<'d>>, Error>;

/// An operator's name, and how its results are built.
type Definition = (&'static str, Body);

enum Body {
    One(One),
    Many(Many),
}

const fn one(name: &'static str, build: One) -> Definition {
    (name, Body::One(build))
}

const fn many(name: &'static str, build: Many) -> Definition {
    (name, Body::Many(build))
}

const TABLES: &[&[Definition]] = &[
    activations::OPS,
    attention::OPS,
    elementwise::OPS,
    indexing::OPS,
    layout::OPS,
    linear::OPS,
    losses::OPS,
    norms::OPS,
    quantised::OPS,
    recurrent::OPS,
    reductions::OPS,
    resize::OPS,
    rotary::OPS,
    shapes::OPS,
    windows::OPS,
];

/// Builds the results of a node.
pub(super) fn apply<'d>(call: &Call<'_, 'd>) -> Result<Vec<Operand<'d>>, Error> {
    let name = call.node.op();
    let terms = match TABLES
        .iter()
        .copied()
        .flatten()
        .find(|definition| definition.0 == name)
    {
        None => return Err(call.unsupported("this operator")),
        Some(_) if call.opset < OLDEST_OPSET && !name.contains('.') => {
            return Err(call.unsupported(format!("opset {}", call.opset)));
        }
        Some((_, Body::One(build))) => vec![build(call)?],
        Some((_, Body::Many(build))) => build(call)?,
    };
    call.finish(terms.len())?;
    let inherited = call
        .operands
        .first()
        .copied()
        .flatten()
        .map(|operand| operand.format);
    let operand = |term: Term<'d>| {
        let format = call
            .format
            .get()
            .or(inherited)
            .filter(|format| format.dtype() == term.dtype());
        Operand {
            term,
            format: format.unwrap_or(Format::Plain(term.dtype())),
        }
    };
    Ok(terms.into_iter().map(operand).collect())
}

#[test]
fn every_operator_is_documented() {
    let page = include_str!("../../../../docs/models.md");
    for (name, _) in TABLES.iter().copied().flatten() {
        let short = name.trim_start_matches("com.microsoft.");
        assert!(page.contains(&format!("`{short}`")), "{name}");
    }
}
