//! A sum of monomials with exact coefficients.

use super::{Monomial, Ratio};
use egg::Id;
use num_traits::{One, Signed, Zero};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, Mul, Neg, Sub};
use std::rc::Rc;

/// `Σ coefficient · monomial`, with no coefficient zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sum(Option<Rc<BTreeMap<Monomial, Ratio>>>);

impl Sum {
    pub fn term(monomial: Monomial, coefficient: Ratio) -> Self {
        [(monomial, coefficient)].into_iter().collect()
    }

    pub fn atom(atom: Id) -> Self {
        Monomial::atom(atom).into()
    }

    pub fn constant(value: Ratio) -> Self {
        Self::term(Monomial::default(), value)
    }

    pub fn one() -> Self {
        Monomial::default().into()
    }

    pub fn terms(&self) -> impl Iterator<Item = (&Monomial, &Ratio)> + Clone {
        self.0.iter().flat_map(|terms| terms.iter())
    }

    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |terms| terms.len())
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_none()
    }

    pub fn coefficient(&self, monomial: &Monomial) -> Option<&Ratio> {
        self.0.as_ref()?.get(monomial)
    }

    /// The only term.
    pub fn as_term(&self) -> Option<(&Monomial, &Ratio)> {
        self.terms().next().filter(|_| self.len() == 1)
    }

    pub fn as_constant(&self) -> Option<Ratio> {
        match self.as_term() {
            Some((monomial, value)) if monomial.is_one() => Some(value.clone()),
            _ => self.is_zero().then(Ratio::zero),
        }
    }

    /// The `k` for which `self` is `k * other`.
    pub fn ratio_to(&self, other: &Self) -> Option<Ratio> {
        let Some(((_, own), (_, theirs))) = self.terms().zip(other.terms()).next() else {
            return self.is_zero().then(Ratio::zero);
        };
        let factor = own / theirs;
        (self.len() == other.len() && *self == other.scaled(&factor)).then_some(factor)
    }

    /// Whether every term of `part` is in `self`, with the same coefficient.
    pub fn contains(&self, part: &Self) -> bool {
        part.terms()
            .all(|(monomial, coefficient)| self.coefficient(monomial) == Some(coefficient))
    }

    pub fn scaled(&self, factor: &Ratio) -> Self {
        if factor.is_one() {
            return self.clone();
        }
        self.terms()
            .map(|(monomial, coefficient)| (monomial.clone(), coefficient * factor))
            .collect()
    }

    pub fn times(&self, factor: &Monomial) -> Self {
        if factor.is_one() {
            return self.clone();
        }
        self.terms()
            .map(|(monomial, coefficient)| (monomial * factor, coefficient.clone()))
            .collect()
    }

    /// Puts `replacement` for `atom` wherever that has a small positive power, and multiplies out.
    pub fn substitute(&self, atom: Id, replacement: &Self) -> Self {
        self.terms()
            .fold(Self::default(), |total, (monomial, coefficient)| {
                let power = Some(monomial.power_of(atom))
                    .filter(|power| (1..=2).contains(power))
                    .unwrap_or(0);
                let rest = Self::term(
                    monomial * &Monomial::power(atom, -power),
                    coefficient.clone(),
                );
                &total + &(0..power).fold(rest, |product, _| &product * replacement)
            })
    }

    /// The distinct atoms of its terms, outside their exponents.
    pub fn factors(&self) -> BTreeSet<Id> {
        self.terms()
            .flat_map(|(monomial, _)| monomial.powers.keys().copied())
            .collect()
    }

    /// Splits it into the terms that pass `test`, and the rest.
    pub fn partition(&self, test: impl Fn(&Monomial) -> bool) -> (Self, Self) {
        let (passed, failed): (Vec<_>, Vec<_>) =
            self.owned_terms().partition(|(monomial, _)| test(monomial));
        (passed.into_iter().collect(), failed.into_iter().collect())
    }

    /// The distinct exponents of its terms, with zero for a term that has none.
    pub fn exponents(&self) -> Vec<Self> {
        let exponents: BTreeSet<_> = self
            .terms()
            .map(|(monomial, _)| monomial.exponent.clone())
            .collect();
        exponents.into_iter().collect()
    }

    /// What multiplies `exp(exponent)`.
    pub fn weight_of(&self, exponent: &Self) -> Self {
        let terms = self.partition(|monomial| monomial.exponent == *exponent).0;
        terms.times(&Monomial::exp(-exponent))
    }

    /// The largest monomial that divides every term.
    pub fn common_factor(&self) -> Monomial {
        let monomials = self.terms().map(|(monomial, _)| monomial.clone());
        let common = monomials.reduce(|common, next| {
            let shared = |(&atom, &power): (&Id, &i32)| {
                let other = next.power_of(atom);
                (power.signum() == other.signum())
                    .then(|| (atom, power.signum() * power.abs().min(other.abs())))
            };
            let alike = |monomial: &Monomial| {
                common.exponent.coefficient(monomial) == next.exponent.coefficient(monomial)
            };
            Monomial {
                powers: common.powers.iter().filter_map(shared).collect(),
                exponent: common.exponent.partition(alike).0,
            }
        });
        common.unwrap_or_default()
    }

    /// The coefficient of largest magnitude; the first, among equals.
    pub fn largest_coefficient(&self) -> Option<&Ratio> {
        let coefficients = self.terms().map(|(_, coefficient)| coefficient);
        coefficients.reduce(|best, next| if next.abs() > best.abs() { next } else { best })
    }

    fn owned_terms(&self) -> impl Iterator<Item = (Monomial, Ratio)> {
        self.terms()
            .map(|(monomial, coefficient)| (monomial.clone(), coefficient.clone()))
    }
}

impl From<Monomial> for Sum {
    fn from(monomial: Monomial) -> Self {
        Self::term(monomial, Ratio::one())
    }
}

impl FromIterator<(Monomial, Ratio)> for Sum {
    fn from_iter<I: IntoIterator<Item = (Monomial, Ratio)>>(terms: I) -> Self {
        let mut sum = BTreeMap::<Monomial, Ratio>::new();
        for (monomial, coefficient) in terms {
            sum.entry(monomial)
                .and_modify(|total| *total += &coefficient)
                .or_insert(coefficient);
        }
        sum.retain(|_, coefficient| !coefficient.is_zero());
        Self((!sum.is_empty()).then(|| Rc::new(sum)))
    }
}

impl Add for &Sum {
    type Output = Sum;

    fn add(self, other: Self) -> Sum {
        match (self.is_zero(), other.is_zero()) {
            (true, _) => other.clone(),
            (_, true) => self.clone(),
            _ => self.owned_terms().chain(other.owned_terms()).collect(),
        }
    }
}

impl Neg for &Sum {
    type Output = Sum;

    fn neg(self) -> Sum {
        self.owned_terms()
            .map(|(monomial, coefficient)| (monomial, -coefficient))
            .collect()
    }
}

impl Sub for &Sum {
    type Output = Sum;

    fn sub(self, other: Self) -> Sum {
        self + &-other
    }
}

/// Multiplies out.
impl Mul for &Sum {
    type Output = Sum;

    fn mul(self, other: Self) -> Sum {
        self.terms()
            .flat_map(|(a, p)| other.terms().map(move |(b, q)| (a * b, p * q)))
            .collect()
    }
}
