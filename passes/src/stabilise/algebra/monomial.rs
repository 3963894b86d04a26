//! A product of powers of atoms, and of one exponential.

use super::{Sum, ratio};
use egg::Id;
use std::collections::BTreeMap;
use std::ops::Mul;

/// `Π atom^power · exp(exponent)`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Monomial {
    /// No power is zero.
    pub powers: BTreeMap<Id, i32>,
    pub exponent: Sum,
}

impl Monomial {
    pub fn atom(atom: Id) -> Self {
        Self::power(atom, 1)
    }

    pub fn power(atom: Id, power: i32) -> Self {
        Self {
            powers: [(atom, power)].into_iter().filter(|_| power != 0).collect(),
            exponent: Sum::default(),
        }
    }

    pub fn exp(exponent: Sum) -> Self {
        Self {
            powers: BTreeMap::new(),
            exponent,
        }
    }

    pub fn is_one(&self) -> bool {
        self.powers.is_empty() && self.exponent.is_zero()
    }

    /// The atom, if the monomial is just that.
    pub fn as_atom(&self) -> Option<Id> {
        let (&atom, &power) = self.powers.first_key_value()?;
        (self.powers.len() == 1 && power == 1 && self.exponent.is_zero()).then_some(atom)
    }

    pub fn power_of(&self, atom: Id) -> i32 {
        self.powers.get(&atom).copied().unwrap_or(0)
    }

    pub fn pow(&self, power: i32) -> Self {
        let powers = self
            .powers
            .iter()
            .filter(|_| power != 0)
            .map(|(&atom, own)| (atom, own.saturating_mul(power)));
        Self {
            powers: powers.collect(),
            exponent: self.exponent.scaled(&ratio(power.into(), 1)),
        }
    }

    /// The monomial less its exponential.
    pub fn algebraic(&self) -> Self {
        Self {
            powers: self.powers.clone(),
            exponent: Sum::default(),
        }
    }

    /// Every atom in it, the exponent's included.
    pub fn atoms(&self) -> Vec<Id> {
        let inner = self
            .exponent
            .terms()
            .flat_map(|(monomial, _)| monomial.atoms());
        self.powers.keys().copied().chain(inner).collect()
    }

    /// Splits it into the factors whose every atom passes `test`, and the rest.
    pub fn partition(&self, test: impl Fn(Id) -> bool) -> (Self, Self) {
        let (passed, failed) = self.powers.iter().partition(|&(&atom, _)| test(atom));
        let (inside, outside) = self
            .exponent
            .partition(|monomial| monomial.atoms().into_iter().all(&test));
        (
            Self {
                powers: passed,
                exponent: inside,
            },
            Self {
                powers: failed,
                exponent: outside,
            },
        )
    }
}

impl Mul for &Monomial {
    type Output = Monomial;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "exponents add")]
    fn mul(self, other: Self) -> Monomial {
        let mut powers = self.powers.clone();
        for (&atom, &power) in &other.powers {
            let total = powers.entry(atom).or_default();
            *total = total.saturating_add(power);
        }
        powers.retain(|_, power| *power != 0);
        Monomial {
            powers,
            exponent: &self.exponent + &other.exponent,
        }
    }
}
