//! Values as products of powers, in which equal factors cancel whatever their order.

use crate::{Axes, Builder, DType, Dim, Fold, Func, Number, Op, Value};
use num_rational::BigRational;
use num_traits::{One, Signed, ToPrimitive, Zero};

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
    pub fn constant_of(value: Value<'b>) -> Option<BigRational> {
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
    pub fn negated(mut self) -> Self {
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
    pub fn common(&self, other: &Self) -> Self {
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

    /// The product of the atoms whose powers, divided by `degree`, are all whole.
    pub fn root(&self, degree: i32) -> Option<Self> {
        let root =
            |&(atom, power): &(_, i32)| (power % degree == 0).then(|| (atom, power / degree));
        Some(Self {
            coefficient: BigRational::one(),
            powers: self.powers.iter().map(root).collect::<Option<_>>()?,
        })
    }

    /// Replaces each atom.
    pub fn try_map(&self, mut change: impl FnMut(Value<'b>) -> Option<Self>) -> Option<Self> {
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

#[doc(hidden)]
impl<'b> Value<'b> {
    /// Whether it is made only of constants and sizes.
    pub fn is_uniform(self) -> bool {
        fn within(value: Value<'_>, reach: u32) -> bool {
            match value.definition().filter(|_| reach > 0) {
                Some((Op::Const(_) | Op::Size(_), _)) => true,
                Some((Op::Map(_) | Op::Cast, args)) => {
                    args.into_iter().all(|arg| within(arg, reach - 1))
                }
                _ => false,
            }
        }
        self.rank() == 0 && within(self, REACH)
    }

    /// Reshapes a value that broadcasts to `from`, so that it broadcasts alike to `to`, if that
    /// needs no copy of it.
    pub fn reshape_within(self, from: &[Dim], to: &[Dim]) -> Option<Self> {
        let own = self.ty().shape;
        if own.is_empty() || own == from {
            return Some(if own.is_empty() {
                self
            } else {
                self.reshape(to)
            });
        }
        let mut long = from.iter().zip(own).filter(|(dim, _)| !dim.is_one());
        let size = |dim: &Dim| {
            if dim.is_one() {
                return Some(dim.clone());
            }
            long.next().filter(|(old, _)| *old == dim).map(|it| it.1)
        };
        let shape: Vec<_> = to.iter().map(size).collect::<Option<_>>()?;
        Some(self.reshape(&shape))
    }

    /// The `x` of a sum along `axes`, which may have become a scalar.
    pub fn summand(self, axes: Axes) -> Option<Self> {
        match self.definition()? {
            (Op::Reshape, args) if self.rank() == 0 => args[0].summand(axes),
            (op, args) => (op == Op::Reduce(Fold::Sum, axes)).then(|| args[0]),
        }
    }

    /// The `x` of `x - mean(x)` along `axes`.
    pub fn uncentred(self, axes: Axes) -> Option<Self> {
        let (Op::Map(Func::Sub), args) = self.definition()? else {
            return None;
        };
        let open = |value| Product::of(value, &|_| false);
        let count = self.builder().size(&self.ty().count(axes), DType::F32);
        let (sum, rest) = open(args[1]).partition(|atom| !atom.is_uniform());
        let is_sum = matches!(sum.powers[..], [(sum, 1)] if sum.summand(axes) == Some(args[0]));
        (is_sum && rest.times(&open(count), 1) == Product::one()).then_some(args[0])
    }

    /// The `s` and the whole `p` of `s ** (1 / p)`.
    pub fn as_root(self) -> Option<(Self, i32)> {
        match self.definition()? {
            (Op::Map(Func::Sqrt), args) => Some((args[0], 2)),
            (Op::Map(Func::Pow), args) => {
                let exponent = Product::constant_of(args[1]).filter(|it| it.numer().is_one())?;
                Some((args[0], exponent.denom().to_i8()?.into()))
            }
            _ => None,
        }
    }

    /// The highest `p` for which it is a sum of multiples of `p`-th powers; 0 beside a constant.
    pub fn order(self) -> f64 {
        self.order_within(REACH)
    }

    fn order_within(self, reach: u32) -> f64 {
        let Some((op, args)) = self.definition().filter(|_| reach > 0) else {
            return 1.0;
        };
        let of = |value: Self| value.order_within(reach - 1);
        match (op, &args[..]) {
            _ if self.is_uniform() => 0.0,
            (Op::Map(Func::Add), &[a, b]) => of(a).min(of(b)),
            (Op::Map(Func::Mul), &[a, b]) if a == b => 2.0 * of(a).max(1.0),
            (Op::Map(Func::Mul), &[a, b]) => {
                let repeats = match a.definition() {
                    Some((Op::Map(Func::Mul), inner)) => inner.contains(&b),
                    _ => false,
                };
                if repeats {
                    of(a) + 1.0
                } else {
                    of(a).max(of(b))
                }
            }
            (Op::Map(Func::Pow), &[_, exponent]) => exponent.as_f64().unwrap_or(1.0),
            (Op::Map(Func::Select), &[_, a, b]) => {
                let arms = [a, b].into_iter();
                let arms = arms.filter(|arm| arm.as_f64() != Some(0.0));
                arms.map(of).reduce(f64::min).unwrap_or(0.0)
            }
            (Op::Map(Func::Div) | Op::Reduce(Fold::Sum, _) | Op::Reshape | Op::Cast, &[a, ..]) => {
                of(a)
            }
            (
                Op::Scan {
                    fold: Fold::Sum, ..
                }
                | Op::Segments(Fold::Sum, _),
                &[a, ..],
            ) => of(a),
            _ => 1.0,
        }
    }
}
