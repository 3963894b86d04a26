//! Recognises shares of a whole: `e / sum(e)`, or `x * x / (sum(x * x) + eps)`.

use crate::Ranges;
use crate::stabilise::repair::open;
use actlow_ir::{Axes, DType, Fold, Func, Op, Product, Value};
use num_traits::Signed;

/// No rounding lets two weights of one row pass this.
const MOST: f64 = 0.5625;

/// `value` without the fences and reshapes around it.
fn bare(value: Value<'_>) -> Value<'_> {
    match value.definition() {
        Some((Op::Reshape | Op::Map(Func::Fence), args)) => match args[0].definition() {
            Some((Op::Map(Func::Fence), inner)) => inner[0],
            _ => args[0],
        },
        _ => value,
    }
}

/// The sum that `value` is, with its operand and its axes, if it lines up with that operand.
pub fn sum_in(value: Value<'_>) -> Option<(Value<'_>, Value<'_>, Axes)> {
    let sum = bare(value);
    let (Op::Reduce(Fold::Sum, axes), args) = sum.definition()? else {
        return None;
    };
    (value.rank() == 0 || value.ty().shape == sum.ty().shape).then(|| (sum, args[0], axes))
}

/// Values that are not negative, and that add up to 1 with any spare weight, as of an epsilon.
#[derive(Clone, Copy)]
pub struct Weights<'b> {
    pub each: Value<'b>,
    pub spare: Option<Value<'b>>,
    pub axes: Axes,
    /// Where an element has more than half of its row's weight.
    pub is_dominant: Value<'b>,
    /// The value of which each weight is a multiple of the square.
    pub root: Option<Value<'b>>,
}

impl<'b> Weights<'b> {
    /// If `share` is `w / (sum(w) + c)` along `axes`, where the divisor may be a root squared.
    pub fn of(share: &Product<'b>, axes: Axes, ranges: &mut Ranges) -> Option<Self> {
        let mut divisors = share.powers().iter().filter(|(_, power)| *power < 0);
        divisors.find_map(|&divisor| Self::over(share, divisor, axes, ranges))
    }

    /// The same, where the whole is this power of this divisor.
    fn over(
        share: &Product<'b>,
        (divisor, power): (Value<'b>, i32),
        axes: Axes,
        ranges: &mut Ranges,
    ) -> Option<Self> {
        let (whole, degree) = bare(divisor).as_root().unwrap_or((bare(divisor), 1));
        let (multiple, constant) = less_constant(whole);
        let (sum, factor) = open(multiple).partition(|atom| !atom.is_uniform());
        let (&[(sum, 1)], true) = (sum.powers(), power == -degree) else {
            return None;
        };
        let count = |it: Value<'b>| it.ty().count(Axes::all(it.rank()));
        (count(sum) == count(divisor)).then_some(())?;
        let (_, summand, own) = sum_in(sum.reshape(&divisor.ty().shape))?;
        let term = open(summand).times(&factor, 1);
        let (base, scale) = term.partition(|atom| !atom.is_uniform());
        let is_share = own == axes && term.times(&Product::atom(divisor), power) == *share;
        let is_positive = is_share && factor.coefficient.is_positive();
        (is_positive && ranges.get(summand).lo >= 0.0).then_some(())?;

        let (builder, divisor) = (divisor.builder(), divisor.cast(DType::F32));
        let root = base.root(degree)?;
        let each = match degree {
            1 => factor.times(&Product::atom(summand.cast(DType::F32) / divisor), 1),
            _ => scale.times(
                &Product::atom((root.value(builder) / divisor).fence()),
                degree,
            ),
        };
        let (each, inverse) = (each.value(builder).fence(), (1.0 / divisor).fence());
        let spare =
            |it: Value<'b>| (0..degree).fold(it.cast(DType::F32), |it, _| (it * inverse).fence());
        Some(Self {
            each,
            spare: constant.map(spare),
            axes,
            is_dominant: each.gt(MOST),
            root: match root.powers() {
                &[(atom, 1)] if degree == 2 => Some(atom),
                _ => None,
            },
        })
    }

    /// The sum of `x` over the elements that are not dominant.
    pub fn others(self, x: Value<'b>) -> Value<'b> {
        self.is_dominant.select(0.0, x).reduce(Fold::Sum, self.axes)
    }

    /// `1 - w` for the dominant element.
    pub fn complement(self) -> Value<'b> {
        self.with_spare(self.others(self.each))
    }

    /// A share of the whole, with the spare weight added.
    pub fn with_spare(self, share: Value<'b>) -> Value<'b> {
        let whole = self.spare.map_or(share, |spare| share + spare);
        whole.minimum(1.0).fence()
    }
}

/// `value` as a part that varies and any positive constant that is added to it.
fn less_constant(value: Value<'_>) -> (Value<'_>, Option<Value<'_>>) {
    let is_constant = |it: &Value<'_>| it.as_number().is_some_and(|it| !it.is_negative());
    match value.definition() {
        Some((Op::Map(Func::Add), args)) if let Some(at) = args.iter().position(is_constant) => {
            (args[1 - at], Some(args[at]))
        }
        _ => (value, None),
    }
}
