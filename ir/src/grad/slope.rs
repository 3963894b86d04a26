//! The ops that pull a cotangent back by multiplying each element, and every subgradient that they take.

use super::tape::Edge;
use crate::{Axes, DType, Fold, Func, Number, Op, Operand, Product, Value};
use num_rational::BigRational;
use num_traits::One;

/// A condition outside which a cotangent is exactly 0, whatever would multiply it.
#[derive(Clone, Copy, PartialEq)]
pub struct Gate<'b> {
    pub condition: Value<'b>,
    /// The value of the condition at which the gate is open.
    pub holds: bool,
}

impl<'b> Gate<'b> {
    pub fn when(condition: Value<'b>, holds: bool) -> Self {
        match condition.definition() {
            Some((Op::Map(Func::Not), args)) => Self {
                condition: args[0],
                holds: !holds,
            },
            _ => Self { condition, holds },
        }
    }

    /// `value` where the gate is open, and 0 elsewhere.
    pub fn pass(self, value: Value<'b>) -> Value<'b> {
        if self.holds {
            self.condition.select(value, 0.0)
        } else {
            self.condition.select(0.0, value)
        }
    }

    /// The truth value that holds where the gate is open.
    pub fn where_open(self) -> Value<'b> {
        if self.holds {
            self.condition
        } else {
            !self.condition
        }
    }
}

/// `Π factor^power`, inside a gate.
#[derive(Default)]
pub struct Slope<'b> {
    pub gate: Option<Gate<'b>>,
    pub factors: Vec<(Value<'b>, i32)>,
}

impl<'b> Slope<'b> {
    fn of(factors: impl Into<Vec<(Value<'b>, i32)>>) -> Self {
        Self {
            gate: None,
            factors: factors.into(),
        }
    }

    fn when(self, condition: Value<'b>, holds: bool) -> Self {
        Self {
            gate: Some(Gate::when(condition, holds)),
            ..self
        }
    }
}

/// How a cotangent crosses an edge.
pub enum Crossing<'b> {
    /// It is multiplied by a slope, and summed along the [`Edge::repeated`] axes.
    Scaled(Slope<'b>),
    /// Its elements change places or combine: see [`super::adjoint`].
    Moved,
    /// The op is a step function.
    Stopped,
}

pub fn crossing<'b>(edge: &Edge<'_, 'b>) -> Crossing<'b> {
    let operand = edge.operand();
    Crossing::Scaled(match *edge.op {
        Op::Map(func) => match of_function(func, edge) {
            Some(slope) => slope,
            None => return Crossing::Stopped,
        },
        Op::Cast | Op::Broadcast | Op::Reduce(Fold::Sum, _) => Slope::default(),
        Op::Reduce(fold, axes) => of_extreme(operand, fold, axes),
        // One element of each row needs no scatter, and so fuses with the rest of the row's work.
        Op::Gather(axis) if edge.y.ty().shape[axis].is_one() => {
            let (builder, shape) = (operand.builder(), operand.ty().shape);
            let position = builder.iota(&shape, axis, DType::I32);
            Slope::default().when(position.equals(edge.args[1]), true)
        }
        _ => return Crossing::Moved,
    })
}

fn of_function<'b>(func: Func, edge: &Edge<'_, 'b>) -> Option<Slope<'b>> {
    use Func::*;
    let (a, y, builder) = (edge.args[0], edge.y, edge.y.builder());
    let number = |x: f64| (x.into_value(builder), 1);
    let ln_2 = || number(2.0).0.log();
    let bell = || (-(a * a)).exp();
    let root_pi = || builder.literal(Number::Pi).sqrt();
    Some(match (func, edge.index) {
        (Add | Keep | Fence, _) | (Sub, 0) | (Fma, 2) => Slope::default(),
        (Sub | Neg, _) => Slope::of([number(-1.0)]),
        (Mul | Fma, index) => Slope::of([(edge.args[1 - index], 1)]),
        (Div, 0) => Slope::of([(edge.args[1], -1)]),
        (Div, _) => Slope::of([number(-1.0), (y, 1), (edge.args[1], -1)]),
        (Recip, _) => Slope::of([number(-1.0), (y, 2)]),
        (Abs, _) => Slope::of([(a.map(Sign), 1)]),
        (Max | Min, index) => {
            let first = if func == Max { index } else { 1 - index };
            let (high, low) = (edge.args[first], edge.args[1 - first]);
            let share = low.lt(high).select(1.0, 0.5);
            Slope::of([(share, 1)]).when(high.lt(low), false)
        }
        (Select, index) => Slope::default().when(a, index == 1),
        (Exp, _) => Slope::of([(y, 1)]),
        (Exp2, _) => Slope::of([(y, 1), (ln_2(), 1)]),
        (Expm1, _) => Slope::of([(a.exp(), 1)]),
        (Log, _) => Slope::of([(a, -1)]),
        (Log2, _) => Slope::of([(a, -1), (ln_2(), -1)]),
        (Log1p, _) => Slope::of([(1.0 + a, -1)]),
        (Sqrt, _) => Slope::of([number(0.5), (y, -1)]),
        (Rsqrt, _) => Slope::of([number(-0.5), (y, 3)]),
        (Pow, _) => of_power(a, edge.args[1], edge),
        (Sin, _) => Slope::of([(a.map(Cos), 1)]),
        (Cos, _) => Slope::of([number(-1.0), (a.map(Sin), 1)]),
        (Tanh, _) => Slope::of([(1.0 - y * y, 1)]),
        (Sinh, _) => Slope::of([(a.map(Cosh), 1)]),
        (Cosh, _) => Slope::of([(a.map(Sinh), 1)]),
        (Asinh, _) => Slope::of([((1.0 + a * a).rsqrt(), 1)]),
        (Atanh, _) => Slope::of([(1.0 - a, -1), (1.0 + a, -1)]),
        (Erf, _) => Slope::of([(bell(), 1), number(2.0), (root_pi(), -1)]),
        (Erfc, _) => Slope::of([(bell(), 1), number(-2.0), (root_pi(), -1)]),
        (Sign | Floor | Binade | Lt | Le | Eq | Ne | And | Or | Not | IsInf, _) => return None,
    })
}

/// At a base of 0, the slope along the exponent is 0, and so is that of `0 ** 0` along the base.
fn of_power<'b>(base: Value<'b>, exponent: Value<'b>, edge: &Edge<'_, 'b>) -> Slope<'b> {
    let vanishes = base.equals(0.0);
    if edge.index == 1 {
        let slope = Slope::of([(edge.y, 1), (base.log(), 1)]);
        return match Product::constant_of(base) {
            Some(fixed) if fixed != BigRational::default() => slope,
            _ => slope.when(vanishes, false),
        };
    }
    match Product::constant_of(exponent) {
        Some(fixed) => {
            let less = base.builder().literal((fixed - BigRational::one()).into());
            Slope::of([(exponent, 1), (base.pow(less), 1)])
        }
        None => Slope::of([(exponent, 1), (base.pow(exponent - 1.0), 1)])
            .when(vanishes & exponent.equals(0.0), false),
    }
}

/// The elements that attain an extreme share its cotangent evenly.
fn of_extreme(x: Value<'_>, fold: Fold, axes: Axes) -> Slope<'_> {
    let x = settled(x);
    let extreme = x.reduce(fold, axes);
    let misses = if fold == Fold::Max {
        x.lt(extreme)
    } else {
        extreme.lt(x)
    };
    let ties = misses.select(0.0, 1.0).reduce(Fold::Sum, axes);
    Slope::of([(share(ties), 1)]).when(misses, false)
}

/// Each one's part among `ties`, which is an `f32` count that may be 0.
pub fn share(ties: Value<'_>) -> Value<'_> {
    1.0 / ties.maximum(1.0)
}

/// `x` with one set of bits wherever it is used, so that it can be compared with its own extreme.
pub fn settled(x: Value<'_>) -> Value<'_> {
    match x.definition() {
        Some((Op::Input(_), _)) => x,
        _ => x.fence(),
    }
}
