//! What an op may give, and how far that may be from its real value.

use super::sets::{Floats, side};
use crate::check::Kind;
use actlow_ir::DType;

/// The results of an op, and the first way in which the op itself may fault.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effect {
    pub floats: Floats,
    pub fault: Option<Kind>,
}

impl<T: Into<Floats>> From<T> for Effect {
    fn from(floats: T) -> Self {
        Self {
            floats: floats.into(),
            fault: None,
        }
    }
}

impl Effect {
    /// A wrong value, which is this op's own `fault` or else an operand's.
    pub fn wrong(fault: Option<Kind>) -> Self {
        let floats = Floats {
            wrong: true,
            ..Floats::default()
        };
        Self { floats, fault }
    }

    pub fn spilled(sign: f64, magnitude: f64, fault: Option<Kind>) -> Self {
        let mut floats = Floats::default();
        floats.spilled[side(sign)] = Some(magnitude);
        Self { floats, fault }
    }

    pub fn add(&mut self, other: impl Into<Self>) {
        let other = other.into();
        self.floats = self.floats.union(other.floats);
        self.fault = self.fault.or(other.fault);
    }
}

/// How far a computed magnitude may be from the real one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Error {
    pub relative: f64,
    /// A real magnitude below this may shrink as far as zero.
    pub underflow: f64,
    /// A further error either way.
    pub absolute: f64,
}

impl Error {
    /// How much a magnitude may grow beyond its relative error. Among the subnormals, even a
    /// product with a power of two rounds, and its error is absolute.
    pub fn enlarged(self) -> f64 {
        self.absolute + self.relative.max(DType::Bf16.epsilon()) * self.underflow
    }
}

/// The relative error of two steps together.
pub fn compound(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 {
        a + b
    } else {
        a + b + a * b
    }
}
