//! The meaning of each function on one element, in any [`Arithmetic`]: comparisons, infinities,
//! the edges of domains, and the conventions for masks.

use super::arithmetic::{Arithmetic, Class};
use crate::hash::scramble;
use crate::{DType, Func, Interval, NodeId};
use std::cmp::Ordering;

/// A number and where it came from.
#[derive(Clone)]
pub(super) struct Element<R> {
    pub(super) real: R,
    lineage: Lineage,
}

#[derive(Clone, Copy, PartialEq)]
enum Lineage {
    /// A hash of the computation. No precision shows that two inexact numbers are equal, as a row's
    /// maximum is to one of its elements, but this does.
    Computed(u64),
    /// A zero that arose at this node, or its logarithm.
    Zero(NodeId),
    /// −∞ as given, or what follows from it, such as its exponential.
    Mask,
    /// A reduction of masked elements.
    MaskedRow,
}

impl Lineage {
    fn is_masked(self) -> bool {
        matches!(self, Self::Mask | Self::MaskedRow)
    }

    fn hash<'a, R: 'a>(seed: u64, operands: impl IntoIterator<Item = &'a Element<R>>) -> Self {
        let absorb = |hash: u64, operand: &Element<R>| match operand.lineage {
            Self::Computed(name) => scramble(hash.wrapping_add(name)),
            _ => scramble(hash),
        };
        Self::Computed(operands.into_iter().fold(scramble(!seed), absorb))
    }
}

impl<R> Element<R> {
    /// Marks the result of a reduction.
    pub(super) fn reduced(mut self) -> Self {
        if self.lineage == Lineage::Mask {
            self.lineage = Lineage::MaskedRow;
        }
        self
    }
}

/// Computes the elements of one node.
pub(super) struct Semantics<'a, A> {
    pub(super) arithmetic: &'a A,
    pub(super) node: NodeId,
}

type Of<A> = Element<<A as Arithmetic>::Real>;

impl<A: Arithmetic> Semantics<'_, A> {
    #[inline]
    pub(super) fn exact(&self, x: f64) -> Of<A> {
        let lineage = match x {
            0.0 => Lineage::Zero(self.node),
            f64::NEG_INFINITY => Lineage::Mask,
            _ => Lineage::Computed(x.to_bits()),
        };
        Element {
            real: A::exact(x),
            lineage,
        }
    }

    /// A number that only its node, a `key` and some operands determine.
    #[inline]
    pub(super) fn opaque(&self, real: A::Real, key: u64, operands: &[&Of<A>]) -> Of<A> {
        match A::class(&real) {
            Class::Ordinary | Class::Unknown => {
                let seed = key.rotate_left(32) ^ (self.node.index() as u64 + 1) << 8;
                Element {
                    real,
                    lineage: Lineage::hash(seed, operands.iter().copied()),
                }
            }
            _ => self.exact(A::bounds(&real).lo),
        }
    }

    /// Applies a function of one or two operands; the first is repeated if there is no second.
    #[inline]
    pub(super) fn apply(&self, func: Func, a: &Of<A>, b: &Of<A>) -> Of<A> {
        use Func::*;
        let classes = [A::class(&a.real), A::class(&b.real)];
        let real = match func {
            _ if classes.contains(&Class::Unknown) => A::UNKNOWN,
            Keep | Fence => return a.clone(),
            Max | Min | And | Or if !classes.contains(&Class::Nan) => match self.order(a, b) {
                Some(order) if order.is_ge() == matches!(func, Max | Or) => return a.clone(),
                Some(_) => return b.clone(),
                None => A::either(&a.real, &b.real),
            },
            _ if !classes.iter().all(|class| class.is_finite()) => {
                return self.singular(func, a, b);
            }
            Lt | Le | Eq | Ne => match self.order(a, b) {
                Some(order) => A::exact(func.eval([f64::from(order as i8), 0.0, 0.0])),
                None => A::either(&A::exact(0.0), &A::exact(1.0)),
            },
            Sign => match A::compare(&a.real, &A::exact(0.0)) {
                Some(order) => A::exact(f64::from(order as i8)),
                None => A::either(&A::exact(-1.0), &A::exact(1.0)),
            },
            IsInf => A::exact(0.0),
            Not => return self.apply(Sub, &self.exact(1.0), a),
            Binade => return self.stepped(&self.apply(Abs, a, a), |x| func.eval([x; 3])),
            Add | Sub if classes == [Class::Ordinary, Class::Zero] => return a.clone(),
            Sub if Self::same(a, b) => A::exact(0.0),
            _ if classes.contains(&Class::Zero) && !matches!(func, Add | Sub) => {
                return self.at_zero(func, a, b);
            }
            _ => match Self::inside_domain(func, &a.real) {
                Some(true) => self.arithmetic.apply(func, [&a.real, &b.real]),
                Some(false) => return self.singular(func, a, b),
                None => A::UNKNOWN,
            },
        };
        self.derived(func, real, a, b)
    }

    pub(super) fn select(&self, condition: &Of<A>, yes: &Of<A>, no: &Of<A>) -> Of<A> {
        let finite = [condition, yes, no]
            .iter()
            .all(|x| A::class(&x.real).is_finite());
        let real = match A::compare(&condition.real, &A::exact(0.0)) {
            _ if A::class(&condition.real) == Class::Unknown => A::UNKNOWN,
            Some(Ordering::Equal) => return no.clone(),
            Some(_) => return yes.clone(),
            None if finite => A::either(&yes.real, &no.real),
            None => A::UNKNOWN,
        };
        self.opaque(real, 0, &[condition, yes, no])
    }

    pub(super) fn cast(&self, x: &Of<A>, from: DType, to: DType) -> Of<A> {
        match to {
            DType::Bool => self.apply(Func::Ne, x, &self.exact(0.0)),
            _ if to.is_int() && from.is_float() => self.stepped(x, |x| to.round(from.round(x))),
            DType::I32 => self.stepped(x, |x| to.round(x)),
            _ => x.clone(),
        }
    }

    /// Applies a rising function that is constant between its steps, such as a rounding.
    pub(super) fn stepped(&self, x: &Of<A>, step: impl Fn(f64) -> f64) -> Of<A> {
        let bounds = A::bounds(&x.real);
        let (lo, hi) = (step(bounds.lo), step(bounds.hi));
        let real = match A::class(&x.real) {
            Class::Unknown => A::UNKNOWN,
            _ if lo == bounds.lo && hi == bounds.hi && lo == hi => return x.clone(),
            _ if lo == hi || lo.is_nan() => return self.exact(lo),
            _ if lo.is_finite() && hi.is_finite() => A::either(&A::exact(lo), &A::exact(hi)),
            _ => A::UNKNOWN,
        };
        self.opaque(real, 1, &[x])
    }

    fn same(a: &Of<A>, b: &Of<A>) -> bool {
        matches!(a.lineage, Lineage::Computed(_)) && a.lineage == b.lineage
    }

    /// The order of two numbers that are finite or infinite.
    #[inline]
    fn order(&self, a: &Of<A>, b: &Of<A>) -> Option<Ordering> {
        let infinity = |x: &Of<A>| match A::class(&x.real) {
            Class::Infinite => A::bounds(&x.real).lo,
            _ => 0.0,
        };
        match (infinity(a), infinity(b)) {
            (0.0, 0.0) if Self::same(a, b) => Some(Ordering::Equal),
            (0.0, 0.0) => A::compare(&a.real, &b.real),
            (a, b) => a.partial_cmp(&b),
        }
    }

    /// Whether `x` is strictly inside the domain of `func`, if that is certain.
    #[inline]
    fn inside_domain(func: Func, x: &A::Real) -> Option<bool> {
        let side = |edge: f64| A::compare(x, &A::exact(edge));
        Some(match func {
            Func::Log | Func::Log2 | Func::Rsqrt => side(0.0)?.is_gt(),
            Func::Sqrt => side(0.0).is_none_or(Ordering::is_gt),
            Func::Log1p => side(-1.0)?.is_gt(),
            Func::Atanh => side(-1.0)?.is_gt() && side(1.0)?.is_lt(),
            _ => true,
        })
    }

    /// Applies `func` where an operand is zero, which makes the result exact.
    fn at_zero(&self, func: Func, a: &Of<A>, b: &Of<A>) -> Of<A> {
        if func == Func::Mul {
            let zero = if A::class(&a.real) == Class::Zero {
                a
            } else {
                b
            };
            return zero.clone();
        }
        self.singular(func, a, b)
    }

    /// Applies `func` where only the signs and rough sizes of the operands matter.
    fn singular(&self, func: Func, a: &Of<A>, b: &Of<A>) -> Of<A> {
        let [first, second] = [a, b].map(|x| Self::stand_ins(&x.real));
        let value = func.eval([first[0], second[0], 0.0]);
        let agrees = |other: f64| other == value || (other.is_nan() && value.is_nan());
        let certain = first
            .iter()
            .all(|&x| second.iter().all(|&y| agrees(func.eval([x, y, 0.0]))));
        match (certain, Self::convention(func, a, b)) {
            (false, _) => self.derived(func, A::UNKNOWN, a, b),
            (true, Some(result)) if value.is_nan() => result,
            (true, _) if Class::of_exact(value) == Class::Ordinary => self.exact(value),
            (true, _) => self.derived(func, A::exact(value), a, b),
        }
    }

    /// Two `f64`s between which `x` behaves alike, and one of its class and sign.
    fn stand_ins(x: &A::Real) -> [f64; 2] {
        let Interval { lo, hi } = A::bounds(x);
        if A::class(x) != Class::Ordinary {
            return [lo, hi];
        }
        let range = match A::compare(x, &A::exact(0.0)) {
            Some(Ordering::Greater) => f64::MIN_POSITIVE..f64::MAX,
            Some(Ordering::Less) => f64::MIN..-f64::MIN_POSITIVE,
            _ => f64::MIN..f64::MAX,
        };
        [lo, hi].map(|end| end.clamp(range.start, range.end))
    }

    /// What an indeterminate form means: a probability of zero times its own logarithm is zero,
    /// and a masked element stays masked when a row that is all masked normalises it.
    fn convention(func: Func, a: &Of<A>, b: &Of<A>) -> Option<Of<A>> {
        let is_zero = |x: &Of<A>| A::class(&x.real) == Class::Zero;
        let masked = a.lineage.is_masked() && b.lineage.is_masked();
        let by_row = masked && b.lineage == Lineage::MaskedRow;
        match func {
            Func::Mul if masked || a.lineage == b.lineage => {
                [a, b].into_iter().find(|x| is_zero(x)).cloned()
            }
            Func::Div if by_row && is_zero(a) => Some(a.clone()),
            Func::Add | Func::Sub if by_row && A::bounds(&a.real).lo < 0.0 => Some(a.clone()),
            _ => None,
        }
    }

    /// Gives the result of `func` its lineage.
    #[inline]
    fn derived(&self, func: Func, real: A::Real, a: &Of<A>, b: &Of<A>) -> Of<A> {
        let class = A::class(&real);
        let computed = || Lineage::hash(func as u64, [a, b]);
        if matches!(class, Class::Ordinary | Class::Unknown) {
            return Element {
                real,
                lineage: computed(),
            };
        }
        let of_class = |class| [a, b].into_iter().find(|x| A::class(&x.real) == class);
        let cause = [class, Class::Infinite, Class::Zero]
            .into_iter()
            .find_map(of_class);
        let pole = matches!(func, Func::Div | Func::Recip | Func::Rsqrt | Func::Pow);
        let is_unmasked_infinity_or_nan =
            |x: &Of<A>| !x.lineage.is_masked() && !A::class(&x.real).is_finite();
        let lineage = match (class, cause.map(|x| x.lineage)) {
            (Class::Nan, _) if [a, b].into_iter().any(is_unmasked_infinity_or_nan) => computed(),
            (_, Some(lineage)) if lineage.is_masked() => lineage,
            (Class::Zero, Some(lineage @ Lineage::Zero(_))) => lineage,
            (Class::Zero, _) => Lineage::Zero(self.node),
            (Class::Infinite, Some(lineage)) if !pole => lineage,
            _ => computed(),
        };
        Element { real, lineage }
    }
}
