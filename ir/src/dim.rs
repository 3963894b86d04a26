//! Sizes that may depend on named dimensions.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Add, Mul, Sub};
use std::sync::Arc;

/// The size given to each named dimension at launch.
pub type Sizes = BTreeMap<String, u64>;

/// The size of an axis: a polynomial in the named dimensions, since `reshape` multiplies sizes and
/// `concat` adds them. Equal sizes have equal representations.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Dim {
    /// The terms that have names, if there are any, in order. Every node has a size for each axis,
    /// so a copy must not allocate.
    named: Option<Arc<[Term]>>,
    /// Arithmetic saturates, and the builder refuses sizes long before that.
    constant: i64,
}

/// Sorted names, repeated for powers, and their nonzero coefficient.
type Term = (Vec<Arc<str>>, i64);

impl Dim {
    /// The largest size of a named dimension.
    pub const MAX: u64 = 1 << 31;

    /// A size known now.
    pub fn fixed(size: i64) -> Self {
        Self {
            named: None,
            constant: size,
        }
    }

    /// A size set at launch.
    pub fn named(name: &str) -> Self {
        Self::from_terms([(vec![name.into()], 1)])
    }

    fn from_terms(terms: impl IntoIterator<Item = Term>) -> Self {
        let mut sum = BTreeMap::<_, i64>::new();
        for (mut names, coefficient) in terms {
            names.sort();
            let total = sum.entry(names).or_default();
            *total = total.saturating_add(coefficient);
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        let constant = sum.remove(&Vec::new()).unwrap_or(0);
        let named = (!sum.is_empty()).then(|| sum.into_iter().collect());
        Self { named, constant }
    }

    /// The product of some sizes; 1 if there are none.
    pub fn product<'a>(dims: impl IntoIterator<Item = &'a Self>) -> Self {
        dims.into_iter()
            .fold(Self::fixed(1), |product, dim| &product * dim)
    }

    /// Each term's coefficient and the names that multiply it.
    #[doc(hidden)]
    pub fn terms(&self) -> impl DoubleEndedIterator<Item = (i64, &[Arc<str>])> {
        let constant = (self.constant != 0).then_some((self.constant, &[][..]));
        let named = self.named.as_deref().unwrap_or_default().iter();
        let named = named.map(|(names, coefficient)| (*coefficient, names.as_slice()));
        constant.into_iter().chain(named)
    }

    /// The names that the size depends on, with repeats.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.terms()
            .flat_map(|(_, names)| names)
            .map(|name| &**name)
    }

    /// The size, if it depends on no name and is not negative.
    pub fn as_fixed(&self) -> Option<u64> {
        self.as_whole()?.try_into().ok()
    }

    /// The value, if it depends on no name. It may be negative, as an axis may.
    #[doc(hidden)]
    pub fn as_whole(&self) -> Option<i64> {
        self.named.is_none().then_some(self.constant)
    }

    /// The name, if the size is exactly one named dimension.
    pub fn as_name(&self) -> Option<&str> {
        match self.terms().next()? {
            (1, [name]) if self.terms().count() == 1 => Some(name),
            _ => None,
        }
    }

    /// Whether the size is fixed at 1, so that the axis broadcasts.
    #[doc(hidden)]
    pub fn is_one(&self) -> bool {
        self.as_whole() == Some(1)
    }

    /// The size at launch; `None` if a name is missing, or the result is negative or overflows.
    pub fn resolve(&self, sizes: &Sizes) -> Option<u64> {
        let mut total = 0_i128;
        for (coefficient, names) in self.terms() {
            let mut term = i128::from(coefficient);
            for name in names {
                term = term.checked_mul((*sizes.get(&**name)?).into())?;
            }
            total = total.checked_add(term)?;
        }
        total.try_into().ok()
    }

    /// The quotient, where it is exact whatever the names stand for.
    #[doc(hidden)]
    pub fn divide(&self, divisor: &Self) -> Option<Self> {
        let (factor, names) = divisor.leading_term()?;
        let (mut quotient, mut rest) = (Self::default(), self.clone());
        while let Some((coefficient, own)) = rest.leading_term() {
            let mut own = own.to_vec();
            for name in names {
                own.remove(own.iter().position(|other| other == name)?);
            }
            if coefficient.checked_rem(factor)? != 0 || rest.terms().count() > Self::MAX_TERMS {
                return None;
            }
            let term = Self::from_terms([(own, coefficient / factor)]);
            rest = &rest + &(&(&term * divisor) * &Self::fixed(-1));
            quotient = &quotient + &term;
        }
        Some(quotient)
    }

    /// The highest term, in an order that multiplication keeps.
    fn leading_term(&self) -> Option<(i64, &[Arc<str>])> {
        self.terms().max_by_key(|&(_, names)| (names.len(), names))
    }

    /// A shape as graph text writes it: `[rows, 8]`.
    #[doc(hidden)]
    pub fn list(shape: &[Self]) -> String {
        let dims: Vec<_> = shape.iter().map(Self::to_string).collect();
        format!("[{}]", dims.join(", "))
    }
}

impl Add for &Dim {
    type Output = Dim;

    fn add(self, other: Self) -> Dim {
        match (&self.named, &other.named) {
            (named, None) | (None, named) => Dim {
                named: named.clone(),
                constant: self.constant.saturating_add(other.constant),
            },
            _ => {
                let terms = self.terms().chain(other.terms());
                Dim::from_terms(terms.map(|(coefficient, names)| (names.to_vec(), coefficient)))
            }
        }
    }
}

impl Sub for &Dim {
    type Output = Dim;

    fn sub(self, other: Self) -> Dim {
        self + &(other * &Dim::fixed(-1))
    }
}

impl Mul for &Dim {
    type Output = Dim;

    fn mul(self, other: Self) -> Dim {
        match (self.as_whole(), other.as_whole()) {
            (Some(a), Some(b)) => Dim::fixed(a.saturating_mul(b)),
            (Some(1), _) => other.clone(),
            (_, Some(1)) => self.clone(),
            _ => Dim::from_terms(self.terms().flat_map(|(a, left)| {
                other
                    .terms()
                    .map(move |(b, right)| ([left, right].concat(), a.saturating_mul(b)))
            })),
        }
    }
}

impl From<i64> for Dim {
    fn from(size: i64) -> Self {
        Self::fixed(size)
    }
}

impl From<&str> for Dim {
    fn from(name: &str) -> Self {
        Self::named(name)
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.as_whole() == Some(0) {
            return f.write_str("0");
        }
        for (index, (coefficient, names)) in self.terms().rev().enumerate() {
            f.write_str(match (index, coefficient < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            })?;
            match (coefficient.unsigned_abs(), names) {
                (magnitude, []) => write!(f, "{magnitude}")?,
                (1, _) => f.write_str(&names.join(" * "))?,
                (magnitude, _) => write!(f, "{magnitude} * {}", names.join(" * "))?,
            }
        }
        Ok(())
    }
}
