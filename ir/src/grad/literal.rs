//! The chain rule as a framework runs it: op by op, in each op's own type, with nothing cancelled.
//!
//! So the zero cotangent of an arm that was not taken still meets that arm's slope.

use super::adjoint::adjoint;
use super::slope::{Crossing, crossing};
use super::tape::{Cotangents, Edge, Tape};
use crate::{Fold, Value};

pub fn gradient<'b>(tape: &Tape<'b>, seed: Option<Value<'b>>) -> Value<'b> {
    let (builder, y) = (tape.y.builder(), tape.y);
    let seed = seed.unwrap_or_else(|| builder.literal(1.into()));
    tape.result(tape.unwind(&mut Literal, seed.cast(y.dtype())))
}

/// A cotangent is a value that broadcasts to its node.
struct Literal;

impl<'b> Cotangents<'b> for Literal {
    type Part = Value<'b>;

    fn join(&mut self, _: Value<'b>, parts: Vec<Value<'b>>) -> Option<Value<'b>> {
        parts.into_iter().reduce(|total, part| total + part)
    }

    fn pull(&mut self, edge: &Edge<'_, 'b>, &g: &Value<'b>) -> Option<Value<'b>> {
        let slope = match crossing(edge) {
            Crossing::Scaled(slope) => slope,
            Crossing::Moved => return adjoint(edge, g),
            Crossing::Stopped => return None,
        };
        let gated = slope.gate.map_or(g, |gate| gate.pass(g));
        let scaled = slope.factors.into_iter().fold(gated, times);
        let (operand, axes) = (edge.operand(), edge.repeated());
        let total = if axes.is_empty() && operand.rank() == edge.y.rank() {
            scaled
        } else {
            let whole = scaled.broadcast_to(&edge.y.ty().shape);
            whole.reduce(Fold::Sum, axes).reshape(&operand.ty().shape)
        };
        Some(total.cast(operand.dtype()))
    }
}

fn times<'b>(g: Value<'b>, (factor, power): (Value<'b>, i32)) -> Value<'b> {
    let is = |value: Value<'b>, whole: i64| value.as_number() == Some(whole.into());
    let factor = factor.cast(g.dtype()).pow(f64::from(power.abs()));
    match power {
        ..0 => g / factor,
        _ if is(factor, -1) => -g,
        _ if is(g, 1) => factor,
        _ => g * factor,
    }
}
