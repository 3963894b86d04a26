//! Values as products of powers, in which equal factors cancel whatever their order.

mod patterns;

use crate::{Builder, DType, Func, Number, Op, Value};
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

/// How many operands deep a product or a pattern is looked into.
const REACH: u32 = 8;

/// `coefficient * Π atom^power`. The atoms are floats of any type that broadcast together.
#[derive(Clone, Debug, PartialEq)]
pub struct Product<'b> {
    /// The exact constant.
    pub coefficient: BigRational,
    /// In the order of their nodes. No power is zero.
    powers: Vec<(Value<'b>, i32)>,
}

impl<'b> Product<'b> {
    /// The product with no atoms.
    pub fn constant(coefficient: BigRational) -> Self {
        Self {
            coefficient,
            powers: Vec::new(),
        }
    }

    /// The empty product.
    pub fn one() -> Self {
        Self::constant(BigRational::one())
    }

    /// One value, not looked into. A single element is always held as a scalar.
    pub fn atom(value: Value<'b>) -> Self {
        let is_single = value.ty().varying().is_empty();
        Self {
            coefficient: BigRational::one(),
            powers: vec![(if is_single { value.reshape(&[]) } else { value }, 1)],
        }
    }

    /// The factors of `value`, as far down as the values that are `closed`.
    pub fn of(value: Value<'b>, closed: &dyn Fn(Value<'b>) -> bool) -> Self {
        Self::opened(value, closed, REACH).unwrap_or_else(|| Self::atom(value))
    }

    /// The exact value of a product or quotient of constants.
    pub(crate) fn constant_of(value: Value<'b>) -> Option<BigRational> {
        let product = Self::of(value, &|value| value.rank() > 0);
        product.powers.is_empty().then_some(product.coefficient)
    }

    fn opened(value: Value<'b>, closed: &dyn Fn(Value<'b>) -> bool, reach: u32) -> Option<Self> {
        let (op, args) = value.definition()?;
        if let Op::Const(Number::Ratio(ratio)) = op {
            return Some(Self::constant((*ratio).clone()));
        }
        let reach = reach.checked_sub(1).filter(|_| !closed(value))?;
        let open = |value| Self::opened(value, closed, reach).unwrap_or_else(|| Self::atom(value));
        let inverse = |divisor: Self| {
            (!divisor.coefficient.is_zero()).then(|| Self::one().times(&divisor, -1))
        };
        Some(match (op, &args[..]) {
            (Op::Map(Func::Mul), &[a, b]) => open(a).times(&open(b), 1),
            (Op::Map(Func::Div), &[a, b]) => open(a).times(&inverse(open(b))?, 1),
            (Op::Map(Func::Recip), &[a]) => inverse(open(a))?,
            (Op::Map(Func::Neg), &[a]) => open(a).negated(),
            (Op::Map(Func::Rsqrt), &[a]) => inverse(open(a.sqrt()))?,
            (Op::Map(Func::Sqrt), &[a]) => open(a).root_of_scaled_squares()?,
            (Op::Map(Func::Pow), &[a, exponent]) => {
                let halves = Some(2.0 * exponent.as_f64()?);
                let halves = halves.filter(|it| it.abs() % 2.0 == 1.0 && it.abs() < 10.0)?;
                Self::one().times(&open(a.sqrt()), halves as i32)
            }
            (Op::Size(dim), []) => Self::atom(value.builder().size(&dim, DType::F32)),
            (Op::Map(Func::Fence) | Op::Broadcast, &[a]) => open(a),
            (Op::Cast, &[a]) if a.dtype().is_float() && a.dtype() != value.dtype() => open(a),
            (Op::Reshape, &[a]) => {
                let (from, to) = (a.ty().shape, value.ty().shape);
                open(a).try_map(|atom| Some(Self::atom(atom.reshape_within(&from, &to)?)))?
            }
            _ => return None,
        })
    }

    /// `sqrt(k * s) = sqrt(k) * sqrt(s)`, which makes a standard deviation a multiple of a length.
    fn root_of_scaled_squares(&self) -> Option<Self> {
        let (varying, scale) = self.partition(|atom| !atom.is_uniform());
        let [(squares, 1)] = varying.powers[..] else {
            return None;
        };
        let applies = scale != Self::one() && scale.coefficient.is_positive();
        (applies && squares.order() >= 2.0).then(|| {
            let scale = scale.value(squares.builder());
            Self::atom(squares.sqrt()).times(&Self::atom(scale.sqrt()), 1)
        })
    }

    /// Each atom and its power.
    pub fn powers(&self) -> &[(Value<'b>, i32)] {
        &self.powers
    }

    /// The power of `atom`, which is 0 if it is no factor.
    pub fn power_of(&self, atom: Value<'b>) -> i32 {
        let found = self.powers.iter().find(|(own, _)| *own == atom);
        found.map_or(0, |&(_, power)| power)
    }

    /// `self * other^power`. A divisor's coefficient is not 0.
    pub fn times(mut self, other: &Self, power: i32) -> Self {
        self.coefficient *= other.coefficient.pow(power);
        for &(atom, own) in &other.powers {
            match (self.powers).binary_search_by_key(&atom.id(), |(atom, _)| atom.id()) {
                Ok(at) => self.powers[at].1 += own * power,
                Err(at) => self.powers.insert(at, (atom, own * power)),
            }
        }
        self.powers.retain(|&(_, power)| power != 0);
        self
    }

    /// `-self`
    pub(crate) fn negated(mut self) -> Self {
        self.coefficient = -self.coefficient;
        self
    }

    /// The atoms that pass `test`, and the rest with the coefficient.
    pub fn partition(&self, test: impl Fn(Value<'b>) -> bool) -> (Self, Self) {
        let (passed, failed) = self.powers.iter().partition(|(atom, _)| test(*atom));
        let with = |coefficient, powers| Self {
            coefficient,
            powers,
        };
        (
            with(BigRational::one(), passed),
            with(self.coefficient.clone(), failed),
        )
    }

    /// The largest product of atoms that is a factor of both.
    pub(crate) fn common(&self, other: &Self) -> Self {
        let shared = |&(atom, power): &(Value<'b>, i32)| {
            let least = other.power_of(atom).clamp(power.min(0), power.max(0));
            (least != 0).then_some((atom, least))
        };
        Self {
            coefficient: BigRational::one(),
            powers: self.powers.iter().filter_map(shared).collect(),
        }
    }

    /// Whether `part` has atoms, and all are factors here.
    pub fn contains(&self, part: &Self) -> bool {
        !part.powers.is_empty() && self.common(part).powers == part.powers
    }

    /// The atoms with their powers divided by `degree`, if those are all whole. The coefficient is 1.
    pub fn root(&self, degree: i32) -> Option<Self> {
        let root =
            |&(atom, power): &(_, i32)| (power % degree == 0).then(|| (atom, power / degree));
        Some(Self {
            coefficient: BigRational::one(),
            powers: self.powers.iter().map(root).collect::<Option<_>>()?,
        })
    }

    /// Replaces each atom.
    pub(crate) fn try_map(
        &self,
        mut change: impl FnMut(Value<'b>) -> Option<Self>,
    ) -> Option<Self> {
        let start = Self::constant(self.coefficient.clone());
        (self.powers.iter()).try_fold(start, |product, &(atom, power)| {
            Some(product.times(&change(atom)?, power))
        })
    }

    /// The product as one `f32` quotient.
    pub fn value(&self, builder: &'b Builder) -> Value<'b> {
        let side = |sign: i32| {
            let own = self.powers.iter().filter(|(_, power)| power * sign > 0);
            own.map(|&(atom, power)| atom.cast(DType::F32).pow(f64::from(power.abs())))
                .reduce(|product, factor| product * factor)
        };
        let constant = builder.constant(self.coefficient.clone().into(), DType::F32);
        let dividend = match side(1) {
            Some(product) if self.coefficient.is_one() => product,
            Some(product) if self.coefficient.abs().is_one() => -product,
            Some(product) => constant * product,
            None => constant,
        };
        side(-1).map_or(dividend, |divisor| dividend / divisor)
    }
}
