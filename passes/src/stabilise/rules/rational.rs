//! Rational functions of one exponential, in lowest terms at `exp(u) = 1`.

use super::as_arithmetic;
use super::shift::Sides;
use crate::stabilise::algebra::{
    Fraction, Monomial, Ratio, Sum, factor, ratio, small_integer, spell, spell_product,
};
use crate::stabilise::search::{Expr, Search};
use actlow_ir::Func;
use num_traits::{One, Signed, Zero};

/// The coefficients of a polynomial in `t`, from the constant up. The first and last are not zero.
type Polynomial = Vec<Sum>;

/// `outside · exp(offset) · t^lowest · (t - 1)^zeros · numerator(t) / Π divisor(t)^power`
pub struct Rational<'s> {
    pub u: Expr<'s>,
    outside: Monomial,
    pub offset: Sum,
    lowest: i32,
    zeros: i32,
    numerator: Polynomial,
    divisors: Vec<(Polynomial, i32)>,
}

impl<'s> Rational<'s> {
    pub fn of(class: Expr<'s>) -> Option<Self> {
        let search = class.search;
        let form = as_arithmetic(class).filter(|form| !is_plain_tanh(search, form))?;
        let Fraction {
            numerator,
            denominator,
        } = Fraction::of_exponentials(search, &form)?;
        let (divisors, plain): (Vec<_>, Vec<_>) = denominator
            .into_iter()
            .partition(|(divisor, _)| divisor.exponents().len() > 1);
        let mut outside = numerator.common_factor().algebraic();
        let mut numerator = numerator.times(&outside.pow(-1));
        for (divisor, power) in plain {
            let (monomial, coefficient) = factor(search, &divisor);
            outside = &outside * &monomial.pow(-power);
            numerator = numerator.scaled(&coefficient.pow(-power));
        }

        let first = numerator.exponents().into_iter().next()?;
        let steps = numerator
            .exponents()
            .into_iter()
            .map(|exponent| &exponent - &first);
        let steps: Vec<_> = divisors
            .iter()
            .flat_map(|(divisor, _)| divisor.exponents())
            .chain(steps)
            .collect();
        let unit = common_unit(&steps)?;
        let in_line = first
            .ratio_to(&unit)
            .is_some_and(|multiple| multiple.is_integer());
        let offset = if in_line { Sum::default() } else { first };

        let (mut lowest, mut numerator) =
            polynomial(&numerator.times(&Monomial::exp(-&offset)), &unit)?;
        let mut zeros = divide_out_ones(&mut numerator);
        let mut polynomials = Vec::new();
        for (divisor, power) in divisors {
            let (own_lowest, mut divisor) = polynomial(&divisor, &unit)?;
            lowest -= own_lowest * power;
            zeros -= divide_out_ones(&mut divisor) * power;
            polynomials.push((divisor, power));
        }
        // A plain sum that does not cancel at zero has nothing to gain.
        let gains = zeros != 0 || !polynomials.is_empty();
        gains.then(|| Self {
            u: spell(search, &unit),
            outside,
            offset,
            lowest,
            zeros,
            numerator,
            divisors: polynomials,
        })
    }

    pub fn spell(&self, sides: Sides<'s>) -> Expr<'s> {
        let search = self.u.search;
        let descent = sides.descent();
        let decay = descent.map(Func::Exp);
        let degree = |polynomial: &Polynomial| polynomial.len() as i32 - 1;
        let below_degree: i32 = self
            .divisors
            .iter()
            .map(|(divisor, power)| degree(divisor) * power)
            .sum();
        // The power of `decay` that is left over, above zero and below.
        let left = [
            below_degree - degree(&self.numerator) - self.zeros - self.lowest,
            self.lowest,
        ];
        let decays = self.offset.is_zero()
            && match sides {
                Sides::Above(_) => left[0] >= 0,
                Sides::Below(_) => left[1] >= 0,
                Sides::Either(_) => left[0].min(left[1]) >= 0,
            };

        let at_decay = |coefficients: &Polynomial, reversed: bool, lowest: i32, sign: i64| {
            let mut coefficients = coefficients.clone();
            if reversed {
                coefficients.reverse();
            }
            horner(
                search,
                &coefficients,
                decay,
                if decays { lowest.max(0) } else { 0 },
                &ratio(sign, 1),
            )
        };
        let flip = if self.zeros % 2 == 0 { 1 } else { -1 };
        let mut top = sides.pick(
            at_decay(&self.numerator, true, left[0], flip),
            at_decay(&self.numerator, false, left[1], 1),
        );
        let mut bottom = Vec::new();
        for (divisor, power) in &self.divisors {
            let divisor = sides.pick(
                at_decay(divisor, true, 0, 1),
                at_decay(divisor, false, 0, 1),
            );
            bottom.extend((0..*power).map(|_| divisor));
        }
        let near_one = descent.map(Func::Expm1);
        top = (0..self.zeros).fold(top, |top, _| top * near_one);
        bottom.extend((self.zeros..0).map(|_| near_one));
        let mut quotient = bottom
            .into_iter()
            .reduce(|a, b| a * b)
            .map_or(top, |bottom| top / bottom);
        if !decays {
            let [above, below] = left.map(|power| search.whole(power.into()));
            let growth = sides.pick(above, below) * descent;
            quotient = quotient * spell(search, &(&growth.form() + &self.offset)).map(Func::Exp);
        }
        // The quotient is bounded, so it is complete before anything large multiplies it.
        if self.outside.is_one() {
            quotient
        } else {
            spell_product(search, &self.outside, &Ratio::one(), Some(quotient))
        }
    }
}

/// Whether a sum is `k * tanh(u) + c` with neither of its limits near zero, which nothing improves.
fn is_plain_tanh(search: &Search, sum: &Sum) -> bool {
    let (offset, rest) = sum.partition(Monomial::is_one);
    let is_tanh = |atom| search.class(atom).operand_of(Func::Tanh).is_some();
    rest.as_term()
        .zip(offset.as_constant())
        .is_some_and(|((monomial, k), c)| {
            monomial.as_atom().is_some_and(is_tanh)
                && (k.abs() - c.abs()).abs() >= k.abs() * ratio(1, 4)
        })
}

/// The largest exponent of which all of `steps` are whole multiples.
fn common_unit(steps: &[Sum]) -> Option<Sum> {
    let first = steps.iter().find(|step| !step.is_zero())?;
    let mut unit = Ratio::zero();
    for step in steps {
        let mut other = step.ratio_to(first)?.abs();
        while !other.is_zero() {
            (unit, other) = (other.clone(), unit % other);
        }
    }
    Some(first.scaled(&(unit * first.largest_coefficient()?.signum())))
}

/// A sum as `t^lowest * polynomial(t)`, for `t = exp(unit)`.
fn polynomial(sum: &Sum, unit: &Sum) -> Option<(i32, Polynomial)> {
    const MAX_DEGREE: i32 = 8;
    let power = |monomial: &Monomial| small_integer(&monomial.exponent.ratio_to(unit)?);
    let powers: Vec<_> = sum
        .terms()
        .map(|(monomial, _)| power(monomial))
        .collect::<Option<_>>()?;
    let (lowest, highest) = (*powers.iter().min()?, *powers.iter().max()?);
    let coefficient = |wanted: i32| {
        let terms = sum
            .terms()
            .zip(&powers)
            .filter(|&(_, &power)| power == wanted);
        terms
            .map(|((monomial, coefficient), _)| (monomial.algebraic(), coefficient.clone()))
            .collect()
    };
    (highest - lowest <= MAX_DEGREE)
        .then(|| (lowest, (lowest..=highest).map(coefficient).collect()))
}

/// Divides by `t - 1` as often as that leaves no remainder, and says how often.
fn divide_out_ones(polynomial: &mut Polynomial) -> i32 {
    let mut count = 0;
    loop {
        let mut carry = Sum::default();
        let mut quotient = polynomial.clone();
        for coefficient in quotient.iter_mut().rev() {
            carry = &carry + coefficient;
            *coefficient = carry.clone();
        }
        if !carry.is_zero() {
            return count;
        }
        *polynomial = quotient.split_off(1);
        count += 1;
    }
}

/// `sign * t^lowest * polynomial(t)`
fn horner<'s>(
    search: &'s Search,
    polynomial: &Polynomial,
    t: Expr<'s>,
    lowest: i32,
    sign: &Ratio,
) -> Expr<'s> {
    let times_t = |value: Expr<'s>| {
        if value == search.whole(1) {
            t
        } else {
            value * t
        }
    };
    let coefficients = polynomial
        .iter()
        .rev()
        .map(|coefficient| spell(search, &coefficient.scaled(sign)));
    let value = coefficients.reduce(|high, next| {
        if next == search.whole(0) {
            times_t(high)
        } else {
            next + times_t(high)
        }
    });
    (0..lowest).fold(value.unwrap_or_else(|| search.whole(0)), |value, _| {
        times_t(value)
    })
}
