//! A sum multiplied out over a common denominator, which is where its terms cancel.

use super::{Monomial, Sum, factor, log_operand, product, ratio};
use crate::stabilise::search::{Expr, Search};
use actlow_ir::{Func, Op};
use num_traits::Zero;
use std::cell::RefCell;
use std::collections::BTreeMap;

/// A longer numerator, or a deeper nest of sums, is not worth multiplying out.
const MAX_TERMS: usize = 16;
const MAX_DEPTH: u32 = 6;

/// A numerator over a product of sums. No atom in them is itself a sum, or has a negative power.
#[derive(Clone, Debug)]
pub struct Fraction {
    pub numerator: Sum,
    /// Each distinct factor, with its power.
    pub denominator: BTreeMap<Sum, i32>,
}

/// The sums that have been multiplied out, with and without unfolding their hyperbolic functions.
#[derive(Default)]
pub struct Fractions(RefCell<BTreeMap<(Sum, bool), Option<Fraction>>>);

impl From<Sum> for Fraction {
    fn from(numerator: Sum) -> Self {
        Self {
            numerator,
            denominator: BTreeMap::new(),
        }
    }
}

impl Fraction {
    /// Multiplies out a sum, and squares its square roots.
    pub fn of(search: &Search, sum: &Sum) -> Option<Self> {
        Expansion {
            search,
            hyperbolic: false,
        }
        .sum(sum, MAX_DEPTH)
    }

    /// The same, with `tanh`, `sinh`, `cosh` and `expm1` written as exponentials.
    pub fn of_exponentials(search: &Search, sum: &Sum) -> Option<Self> {
        Expansion {
            search,
            hyperbolic: true,
        }
        .sum(sum, MAX_DEPTH)
    }

    /// The fraction as a normal form, with its numerator and each factor below it an atom.
    pub fn factored(&self, search: &Search) -> Sum {
        self.denominator
            .iter()
            .fold(self.numerator.clone(), |result, (divisor, &power)| {
                let (monomial, coefficient) = factor(search, divisor);
                product(
                    search,
                    &result,
                    &Sum::term(monomial.pow(-power), coefficient.pow(-power)),
                )
            })
    }

    fn times(mut self, other: &Self) -> Option<Self> {
        self.numerator = multiply(&self.numerator, &other.numerator)?;
        for (divisor, power) in &other.denominator {
            *self.denominator.entry(divisor.clone()).or_default() += power;
        }
        Some(self)
    }

    fn plus(&self, other: &Self) -> Option<Self> {
        let mut denominator = self.denominator.clone();
        for (divisor, &power) in &other.denominator {
            denominator
                .entry(divisor.clone())
                .and_modify(|own| *own = power.max(*own))
                .or_insert(power);
        }
        Some(Self {
            numerator: &self.over(&denominator)? + &other.over(&denominator)?,
            denominator,
        })
    }

    /// The numerator that gives the same value over a multiple of the denominator.
    fn over(&self, denominator: &BTreeMap<Sum, i32>) -> Option<Sum> {
        let missing = denominator.iter().flat_map(|(divisor, &power)| {
            (self.denominator.get(divisor).copied().unwrap_or(0)..power).map(move |_| divisor)
        });
        missing
            .into_iter()
            .try_fold(self.numerator.clone(), |numerator, divisor| {
                multiply(&numerator, divisor)
            })
    }

    fn reciprocal(&self) -> Option<Self> {
        // Scaling by the first term makes `1 + e^x` and `1 + e^-x` one factor or the other, so the
        // smaller of the two spellings stands for both.
        let spelled_from = |(first, scale): (&Monomial, &super::Ratio)| {
            let shift = Monomial::exp(-&first.exponent);
            (
                self.numerator.times(&shift).scaled(&scale.recip()),
                Sum::term(shift, scale.recip()),
            )
        };
        let (divisor, unit) = self.numerator.terms().map(spelled_from).min()?;
        let common = divisor.common_factor().algebraic();
        let atoms = common
            .powers
            .iter()
            .map(|(&atom, &power)| (Sum::atom(atom), power));
        let rest =
            Some((divisor.times(&common.pow(-1)), 1)).filter(|(rest, _)| *rest != Sum::one());
        Some(Self {
            numerator: Self::from(unit).over(&self.denominator)?,
            denominator: atoms.chain(rest).collect(),
        })
    }
}

fn multiply(a: &Sum, b: &Sum) -> Option<Sum> {
    (a.len() * b.len() <= 2 * MAX_TERMS)
        .then(|| a * b)
        .filter(|product| product.len() <= MAX_TERMS)
}

#[derive(Clone, Copy)]
struct Expansion<'s> {
    search: &'s Search,
    hyperbolic: bool,
}

impl Expansion<'_> {
    fn sum(self, sum: &Sum, depth: u32) -> Option<Fraction> {
        let key = (sum.clone(), self.hyperbolic);
        if let Some(known) = self.search.fractions.0.borrow().get(&key) {
            return known.clone();
        }
        let fraction = self.expand(sum, depth);
        self.search
            .fractions
            .0
            .borrow_mut()
            .insert(key, fraction.clone());
        fraction
    }

    fn expand(self, sum: &Sum, depth: u32) -> Option<Fraction> {
        let mut total = Fraction::from(Sum::default());
        for (monomial, coefficient) in sum.terms() {
            let mut term = Fraction::from(Sum::term(
                Monomial::exp(monomial.exponent.clone()),
                coefficient.clone(),
            ));
            for (&atom, &power) in &monomial.powers {
                term = term.times(&self.power(
                    self.search.class(atom),
                    power,
                    depth.checked_sub(1)?,
                )?)?;
            }
            total = total.plus(&term)?;
        }
        // Products of sums may have made new squares of roots.
        let squared = |(&atom, &power): (_, &i32)| {
            power > 1 && self.search.class(atom).operand_of(Func::Sqrt).is_some()
        };
        if total
            .numerator
            .terms()
            .any(|(monomial, _)| monomial.powers.iter().any(squared))
        {
            let numerator = self.sum(&total.numerator, depth.checked_sub(1)?)?;
            return Fraction {
                numerator: Sum::one(),
                ..total
            }
            .times(&numerator);
        }
        Some(total)
    }

    fn power(self, atom: Expr<'_>, power: i32, depth: u32) -> Option<Fraction> {
        let raise = |base: Fraction, power: i32| {
            let base = if power < 0 { base.reciprocal()? } else { base };
            (0..power.abs()).try_fold(Fraction::from(Sum::one()), |product, _| {
                product.times(&base)
            })
        };
        match atom.operand_of(Func::Sqrt).filter(|_| power.abs() > 1) {
            Some(square) => raise(self.sum(&square.form(), depth)?, power / 2)?
                .times(&raise(self.atom(atom, depth)?, power % 2)?),
            None => raise(self.atom(atom, depth)?, power),
        }
    }

    fn atom(self, atom: Expr<'_>, depth: u32) -> Option<Fraction> {
        let form = atom.form();
        if form != Sum::atom(atom.key()) {
            return self.sum(&form, depth);
        }
        let (Op::Map(func @ (Func::Tanh | Func::Sinh | Func::Cosh | Func::Expm1)), args) =
            atom.definition()
        else {
            return Some(form.into());
        };
        if !self.hyperbolic
            || args[0]
                .form()
                .as_constant()
                .is_some_and(|value| value.is_zero())
        {
            return Some(form.into());
        }
        let operand = args[0].form();
        let rising = match log_operand(args[0]) {
            Some(base) => self.sum(&base, depth)?,
            None => Sum::from(Monomial::exp(operand)).into(),
        };
        let constant =
            |numerator, denominator| Fraction::from(Sum::constant(ratio(numerator, denominator)));
        let square_plus = |addend| rising.clone().times(&rising)?.plus(&constant(addend, 1));
        let halved = |top: Fraction| top.times(&rising.reciprocal()?)?.times(&constant(1, 2));
        match func {
            Func::Tanh => square_plus(-1)?.times(&square_plus(1)?.reciprocal()?),
            Func::Sinh => halved(square_plus(-1)?),
            Func::Cosh => halved(square_plus(1)?),
            _ => rising.plus(&constant(-1, 1)),
        }
    }
}
