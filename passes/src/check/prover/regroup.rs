//! Bounds that hold for every way in which a target may regroup one tree of `+ - * /`.
//!
//! Multiplied out, a tree is a sum of *terms*, each a product of leaves and reciprocals. Whatever
//! the compiler does, each intermediate value is a sum of parts of distinct terms, and the result is
//! the sum of the terms, each with a small relative error. A [`Tree`] bounds both without ever
//! listing the terms.

use super::effect::{Error, compound};
use super::rules::Rules;
use super::sets::Reals;
use crate::check::Kind;
use actlow_ir::{DType, Fold, Func, Interval};

/// Bounds on the magnitudes in a tree.
#[derive(Clone, Copy, Debug)]
pub struct Tree {
    /// The ops that round, as written.
    pub ops: u32,
    terms: f64,
    /// The sum of the terms' magnitudes.
    total: f64,
    /// Whether terms may have opposite signs.
    cancels: bool,
    /// Any leaf or intermediate value.
    part: f64,
    /// Any intermediate value that rounding might enlarge.
    formed: f64,
    /// Any intermediate value once common factors are taken out, and at least 1.
    bare: f64,
    /// What the result reaches however much underflows.
    floor: f64,
    /// The relative error of each term.
    relative: f64,
    /// How much underflow may take from the result.
    lost: f64,
    /// A further error either way.
    absolute: f64,
    /// Any product of some of its factors, with a sum as one factor.
    factors: Interval,
    /// Anything that may be divided by.
    divisors: Option<Interval>,
}

/// A tree and its real values.
pub type Branch = (Tree, Reals);

/// The products of something in `a`, something in `b`, or one of each.
fn products(a: Interval, b: Interval) -> Interval {
    a.hull(b).hull(a * b)
}

/// The rules for trees of one type.
#[derive(Clone, Copy)]
pub struct Grouping<'t> {
    pub rules: Rules<'t>,
    pub dtype: DType,
}

impl Grouping<'_> {
    pub fn leaf(self, values: Reals) -> Tree {
        let magnitudes = values.magnitudes();
        let flushes = self.rules.target.flushes && values.dips_below(self.dtype.min_normal());
        Tree {
            ops: 0,
            terms: 1.0,
            total: magnitudes.hi,
            cancels: false,
            part: magnitudes.hi,
            formed: 0.0,
            bare: magnitudes.hi.max(1.0),
            floor: if flushes { 0.0 } else { magnitudes.lo },
            relative: 0.0,
            lost: if flushes {
                self.dtype.min_normal()
            } else {
                0.0
            },
            absolute: 0.0,
            factors: magnitudes,
            divisors: None,
        }
    }

    /// The tree of `a + b`, whose real values are `real`. `shared` is whether they have a leaf in
    /// common, which could be taken out as a factor.
    pub fn sum(self, (a, x): Branch, (b, y): Branch, real: Reals, shared: bool) -> Tree {
        let opposed = (0..2).any(|side| x.sides[side].is_some() && y.sides[1 - side].is_some());
        let cancels = a.cancels || b.cancels || opposed;
        let ops = a.ops.saturating_add(b.ops).saturating_add(1);
        let total = if cancels {
            a.total + b.total
        } else {
            real.magnitudes().hi
        };
        let bare = a.bare + b.bare;
        let factored = shared && ops > 1;
        let (new, flushed) = match (factored, cancels) {
            (true, _) => (bare, bare),
            (false, cancels) => (total, f64::from(cancels)),
        };
        let divisors = [a.divisors, b.divisors].into_iter().flatten();
        Tree {
            ops,
            terms: a.terms + b.terms,
            total,
            cancels,
            part: a.part.max(b.part).max(new),
            formed: a.formed.max(b.formed).max(new),
            bare,
            floor: if cancels { 0.0 } else { a.floor.max(b.floor) },
            relative: a.relative.max(b.relative),
            lost: a.lost + b.lost + flushed * self.dtype.min_normal(),
            absolute: a.absolute + b.absolute,
            factors: real.magnitudes(),
            divisors: divisors.reduce(Interval::hull),
        }
    }

    /// The tree of `a * b`, whose real values are `real`.
    pub fn product(self, (a, x): Branch, (b, y): Branch, real: Reals, shared: bool) -> Tree {
        let cancels = a.cancels || b.cancels;
        let terms = a.terms * b.terms;
        let total = if cancels {
            a.total * b.total
        } else {
            real.magnitudes().hi
        };
        let bare = a.bare * b.bare;
        let simple = a.is_atom() && b.is_atom();
        let new = match (simple, shared && terms > 1.0) {
            (true, _) => total,
            (_, true) => bare,
            _ => a.part * b.part,
        };
        // Rounding is monotonic, so a factor of at most 1 enlarges nothing.
        let shrinks = |it: Tree| it.formed == 0.0 && it.part <= 1.0;
        let enlarged = if shrinks(a) || shrinks(b) { 0.0 } else { new };
        let rounding = if is_power_of_two(x) && a.ops == 0 || is_power_of_two(y) && b.ops == 0 {
            0.0
        } else {
            self.rules.relative_error(Func::Mul, self.dtype)
        };
        let [a_most, b_most] = [a, b].map(|it| it.part + it.absolute);
        let underflows = match simple {
            true => f64::from(real.dips_below(2.0 * self.dtype.min_normal())),
            false => terms * a_most.max(1.0) * b_most.max(1.0),
        };
        Tree {
            ops: a.ops.saturating_add(b.ops).saturating_add(1),
            terms,
            total,
            cancels,
            part: a.part.max(b.part).max(new),
            formed: a.formed.max(b.formed).max(enlarged),
            bare,
            floor: 0.0,
            relative: compound(compound(a.relative, b.relative), rounding),
            lost: a.lost * b_most + b.lost * a_most + underflows * self.dtype.min_normal(),
            absolute: a.absolute * b_most + b.absolute * a_most,
            factors: products(a.factors, b.factors),
            divisors: match (a.divisors, b.divisors) {
                (Some(a), Some(b)) => Some(products(a, b)),
                (a, b) => a.or(b),
            },
        }
    }

    /// The tree of `a * a`. It reads one value of `a`, so no sum in `a` is multiplied out.
    pub fn square(self, (a, x): Branch, real: Reals) -> Tree {
        let error = self.error(a);
        let absolute = if a.cancels {
            error.absolute + error.underflow
        } else {
            a.absolute
        };
        let sealed = Tree {
            terms: 1.0,
            total: x.magnitudes().hi,
            cancels: false,
            relative: error.relative,
            lost: if a.cancels { 0.0 } else { a.lost },
            absolute,
            ..a
        };
        self.product((sealed, x), (sealed, x), real, false)
    }

    /// The tree of `1 / a`, or the fault that it may be.
    pub fn reciprocal(self, (a, x): Branch) -> (Tree, Option<Kind>) {
        let (real, computed) = (x.magnitudes(), self.computed((a, x)).magnitudes());
        let error = self.error(a);
        let drift = error.relative + (error.absolute + error.underflow) / real.lo;
        let excess = match a.ops {
            0 => 0.0,
            _ if drift < 0.5 => drift / (1.0 - drift),
            _ => real.hi / computed.lo + computed.hi / real.lo,
        };
        let own = [Func::Div, Func::Recip].map(|func| self.rules.relative_error(func, self.dtype));
        let factors = match a.factors == real {
            true => computed,
            false => computed.hull(a.factors * Interval::new(1.0 / (1.0 + excess), 1.0 + excess)),
        };
        let inverse = factors.map(Func::Recip);
        let underflows = inverse.lo < 2.0 * self.dtype.min_normal();
        let other_factors = if a.factors == real {
            1.0
        } else {
            inverse.hi.max(1.0)
        };
        let tree = Tree {
            ops: a.ops.saturating_add(1),
            total: 1.0 / real.lo,
            part: if a.ops == 0 {
                1.0 / real.lo
            } else {
                inverse.hi
            },
            formed: inverse.hi,
            bare: inverse.hi.max(1.0),
            floor: 0.0,
            relative: compound(excess, own[0].max(own[1])),
            lost: f64::from(underflows) * self.dtype.min_normal() * other_factors,
            factors: inverse,
            divisors: Some(a.divisors.map_or(factors, |inner| inner.hull(factors))),
            ..self.leaf(Reals::NONE)
        };
        if computed.lo > 0.0 && real.lo > 0.0 {
            (tree, None)
        } else {
            (tree, Some(Kind::Invalid))
        }
    }

    /// How some regrouping of `tree` may fault.
    pub fn fault(self, tree: Tree) -> Option<Kind> {
        let Error {
            relative, absolute, ..
        } = self.error(tree);
        let growth = 1.0 + relative.max(self.spread(tree));
        let most = tree.formed * growth + absolute;
        let overflows = |x: f64| {
            self.rules
                .round(self.dtype, Interval::point(x).into())
                .fault
        };
        if most.is_nan() || overflows(most).is_some() {
            return Some(Kind::Overflow);
        }
        let divisors = tree.divisors?;
        // One divisor is already bounded with its errors, and a product of several rounds again.
        let divisors = match tree.ops {
            ..=2 => divisors,
            _ => Interval::new(divisors.lo / growth, divisors.hi * growth),
        };
        let defined = [Func::Div, Func::Recip].into_iter();
        let defined = defined.filter_map(|func| self.rules.target.builtin(func)?.magnitudes);
        let normal = Interval::new(self.dtype.min_normal(), self.dtype.largest());
        let mut domains = defined.chain([normal]);
        domains
            .any(|domain| !divisors.within(domain))
            .then_some(Kind::OutsideDomain)
    }

    /// The relative error of each term once it has been through every addition.
    fn spread(self, tree: Tree) -> f64 {
        let additions = (tree.terms - 1.0).min(Fold::MAX_DEPTH as f64);
        let unit = self.rules.relative_error(Func::Add, self.dtype);
        let of_additions = match additions {
            0.0 | 1.0 => additions * unit,
            _ => Func::Expm1.eval([additions * unit; 3]),
        };
        compound(tree.relative, of_additions) * (1.0 + 1e-6)
    }

    /// How far any computed value may be from the real one.
    pub fn error(self, tree: Tree) -> Error {
        let spread = self.spread(tree);
        let (lost, absolute) = (tree.lost * (1.0 + spread), tree.absolute * (1.0 + spread));
        // A lone sum rounds once, however much it cancels.
        let (relative, cancelled) = match tree.cancels && tree.ops > 1 {
            true => (0.0, spread * tree.total),
            false => (spread, 0.0),
        };
        let unbounded = |x: f64| if x.is_nan() { f64::INFINITY } else { x };
        // One term underflows as a whole, but a sum may lose a term and keep the others.
        let (underflow, dropped) = if tree.terms > 1.0 {
            (0.0, lost)
        } else {
            (lost, 0.0)
        };
        Error {
            relative,
            underflow: unbounded(underflow),
            absolute: unbounded(absolute + cancelled + dropped),
        }
    }

    /// The values that any regrouping may compute.
    pub fn computed(self, (tree, real): Branch) -> Reals {
        if tree.ops == 0 {
            return self.rules.flushed(self.dtype, real);
        }
        let error = self.error(tree);
        let Error {
            relative,
            underflow,
            absolute,
        } = error;
        let floor = tree.floor * (1.0 - relative);
        let values = real.resize(|side| {
            let lo = (side.lo * (1.0 - relative) - underflow - absolute).max(floor);
            Interval::new(lo, side.hi * (1.0 + relative) + error.enlarged())
        });
        let values = if tree.cancels {
            let near_zero = real.magnitudes().lo * (1.0 - relative) <= absolute;
            values.union(if near_zero {
                Interval::symmetric(absolute).into()
            } else {
                Reals::NONE
            })
        } else if real.zero && tree.absolute > 0.0 {
            // A square whose root cancelled is off by an error of its own sign.
            let signed = if real == Reals::ZERO {
                Reals::ALL
            } else {
                real.resize(|_| Interval::NON_NEGATIVE)
            };
            values.union(signed.meet(Interval::symmetric(absolute).into()))
        } else {
            values
        };
        // No intermediate value has overflowed, so neither has the result.
        let finite = values.meet(Interval::symmetric(self.dtype.largest()).into());
        self.rules.flushed(
            self.dtype,
            self.rules.round(self.dtype, finite).floats.finite,
        )
    }
}

impl Tree {
    /// Whether the tree is a leaf or the reciprocal of one.
    fn is_atom(self) -> bool {
        self.ops == u32::from(self.divisors.is_some())
    }

    /// Whether the tree is one sum or one product of leaves, and so has one value.
    pub fn is_single(self) -> bool {
        self.ops <= 1 && self.divisors.is_none()
    }

    /// Whether the tree is at most one product of leaves.
    pub fn is_term(self) -> bool {
        self.is_single() && self.terms == 1.0
    }

    /// The tree on the runs in which it did not fault.
    pub fn survived(self, dtype: DType) -> Self {
        let fits = |x: f64| x.min(dtype.largest());
        Self {
            total: fits(self.total),
            part: fits(self.part),
            formed: fits(self.formed).min(0.5 * dtype.largest()),
            bare: fits(self.bare),
            relative: if self.relative < 1.0 {
                self.relative
            } else {
                0.0
            },
            lost: fits(self.lost),
            absolute: fits(self.absolute),
            factors: self.factors.clamp(Interval::new(0.0, dtype.largest())),
            divisors: self.divisors.map(|_| Interval::point(1.0)),
            ..self
        }
    }

    /// The tree, where its real values are known to be among `real`.
    pub fn within(mut self, real: Reals) -> Self {
        if !self.cancels {
            self.total = self.total.min(real.magnitudes().hi);
        }
        self
    }
}

pub fn is_power_of_two(values: Reals) -> bool {
    let Interval { lo, hi } = values.magnitudes();
    lo == hi && lo > 0.0 && Func::Binade.eval([lo; 3]) == lo
}
