//! A handle on an e-class, so that rules read as formulas.

use super::Search;
use super::samples::COUNT;
use super::term::{Facts, Term};
use crate::stabilise::algebra::{Ratio, Sum};
use actlow_ir::{Axes, Fold, Func, Interval, Op};
use egg::Id;

/// An e-class. Operators on it add terms to the e-graph.
#[derive(Clone, Copy)]
pub struct Expr<'s> {
    pub search: &'s Search,
    pub(super) id: Id,
}

impl<'s> Expr<'s> {
    fn facts<T>(self, read: impl FnOnce(&Facts) -> T) -> T {
        read(&self.search.terms.borrow()[self.id].data)
    }

    pub fn range(self) -> Interval {
        self.facts(|facts| facts.range)
    }

    /// The mean, over the sample points, of its binary exponent where that is above zero.
    pub fn typical_size(self) -> f64 {
        let exponent = |value: f64| {
            if value.is_finite() {
                f64::from(libm::ilogb(value).max(0))
            } else {
                0.0
            }
        };
        self.facts(|facts| {
            facts
                .truth
                .iter()
                .map(|ball| exponent(ball.value))
                .sum::<f64>()
                / COUNT as f64
        })
    }

    /// The axes along which it may vary.
    pub fn varying(self) -> Axes {
        self.facts(|facts| facts.varying)
    }

    /// A name for the class that later merges leave alone.
    pub fn key(self) -> Id {
        self.facts(|facts| facts.eldest)
    }

    /// Its normal form. This applies the rules to it first, if that is still to do.
    pub fn form(self) -> Sum {
        self.search.visit(self.id);
        self.facts(|facts| facts.form.clone())
            .unwrap_or_else(|| Sum::atom(self.key()))
    }

    /// The op and operands of the term that the handle was made for, which is usually the eldest.
    pub fn definition(self) -> (Op, Vec<Self>) {
        let Term { op, args } = self.search.terms.borrow().id_to_node(self.id).clone();
        (
            op,
            args.into_iter().map(|id| self.search.class(id)).collect(),
        )
    }

    /// The operand, if the class was first made by this function of one operand.
    pub fn operand_of(self, func: Func) -> Option<Self> {
        let (op, args) = self.definition();
        (op == Op::Map(func)).then(|| args[0])
    }

    /// The condition and arms of a `where` in the class, whichever term came first.
    pub fn as_choice(self) -> Option<[Self; 3]> {
        let terms = self.search.terms.borrow();
        let choice = terms[self.id]
            .iter()
            .find(|term| term.op == Op::Map(Func::Select))?;
        Some([0, 1, 2].map(|index| self.search.class(choice.args[index])))
    }

    /// Whether it is a value that the region takes as given.
    pub fn is_leaf(self) -> bool {
        matches!(self.definition().0, Op::Input(_))
    }

    pub fn map(self, func: Func) -> Self {
        self.search.add(Op::Map(func), [self])
    }

    pub fn with(self, func: Func, other: Self) -> Self {
        self.search.add(Op::Map(func), [self, other])
    }

    pub fn select(self, yes: Self, no: Self) -> Self {
        if yes == no {
            yes
        } else {
            self.search.add(Op::Map(Func::Select), [self, yes, no])
        }
    }

    pub fn is_positive(self) -> Self {
        self.search.whole(0).with(Func::Lt, self)
    }

    pub fn reduce(self, fold: Fold, axes: Axes) -> Self {
        self.search.add(Op::Reduce(fold, axes), [self])
    }

    /// `self` times a constant, with no term for a factor of 1.
    pub fn scaled(self, factor: &Ratio) -> Self {
        match (factor.is_integer(), i8::try_from(factor.numer())) {
            (true, Ok(1)) => self,
            (true, Ok(-1)) => -self,
            _ => self.search.constant(factor.clone()) * self,
        }
    }
}

impl PartialEq for Expr<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

/// Gives `+ - * /` and negation to a handle that has the methods `with` and `map`.
macro_rules! operators {
    ($handle:ident) => {
        operators!($handle: Add add, Sub sub, Mul mul, Div div);

        impl std::ops::Neg for $handle<'_> {
            type Output = Self;

            fn neg(self) -> Self {
                self.map(Func::Neg)
            }
        }
    };
    ($handle:ident: $($name:ident $method:ident),*) => {$(
        impl std::ops::$name for $handle<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.with(Func::$name, other)
            }
        }
    )*};
}

pub(super) use operators;

operators!(Expr);
