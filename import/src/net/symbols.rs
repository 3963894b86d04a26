//! Named sizes, and arithmetic on them that a polynomial cannot express.

use actlow_ir::{Dim, Func, Interval};
use std::collections::{BTreeMap, BTreeSet};

/// The range of each named size. What is not a polynomial in those gets a name of its own, which
/// is the same each time that it is derived in the same way.
#[derive(Debug, Default)]
pub(crate) struct Symbols {
    ranges: BTreeMap<String, Interval>,
    derived: BTreeMap<String, Dim>,
    /// The sizes that each size made by broadcasting stands for.
    joined: BTreeMap<Dim, BTreeSet<Dim>>,
    /// The size of which each of these is the least with a constant above 1.
    clipped: BTreeMap<Dim, Dim>,
    /// Bounds on sizes beyond those that their names give.
    ceilings: BTreeMap<Dim, f64>,
}

impl Symbols {
    /// The sizes that proofs cover where nothing narrows them.
    pub const ANY: Interval = Interval::new(1.0, Dim::MAX as f64);

    /// What a size that depends on the data can be.
    pub const OPEN: Interval = Interval::new(0.0, Self::ANY.hi);

    /// Limits a named size to `range` as well.
    pub fn narrow(&mut self, name: &str, range: Interval) {
        let known = self.ranges.entry(name.into()).or_insert(Self::ANY);
        *known = range.clamp(*known);
    }

    /// Takes it that `dim` is at most `most`.
    pub fn limit(&mut self, dim: &Dim, most: f64) {
        match dim.as_name() {
            Some(name) => self.narrow(name, Interval::new(f64::NEG_INFINITY, most)),
            None if dim.as_whole().is_some() => {}
            None => {
                let known = self.ceilings.entry(dim.clone()).or_insert(most);
                *known = known.min(most);
            }
        }
    }

    /// Takes it that a tensor of this shape exists, and so fits in memory.
    pub fn fit(&mut self, shape: &[Dim]) {
        const MOST_ELEMENTS: f64 = (1_u64 << 36) as f64;
        let fixed: f64 = shape
            .iter()
            .filter_map(Dim::as_fixed)
            .map(|size| size.max(1) as f64)
            .product();
        for dim in shape.iter().filter(|dim| dim.as_whole().is_none()) {
            let repeats = shape.iter().filter(|&other| other == dim).count() as f64;
            self.limit(
                dim,
                libm::pow(MOST_ELEMENTS / fixed, repeats.recip()).ceil(),
            );
        }
    }

    pub fn range(&self, dim: &Dim) -> Interval {
        let term = |(coefficient, names): (i64, &[std::sync::Arc<str>])| {
            let ranges = names
                .iter()
                .map(|name| *self.ranges.get(&**name).unwrap_or(&Self::ANY));
            ranges.fold(Interval::point(coefficient as f64), |all, one| all * one)
        };
        let range = dim
            .terms()
            .map(term)
            .fold(Interval::point(0.0), |all, one| all + one);
        self.ceilings
            .get(dim)
            .map_or(range, |&most| Interval::new(range.lo, most).clamp(range))
    }

    /// A whole number in `range`, of which `recipe` says how it came about.
    pub fn derive(&mut self, recipe: String, range: Interval) -> Dim {
        if range.lo == range.hi {
            return Dim::fixed(range.lo as i64);
        }
        let name = format!("#{}", self.derived.len());
        let fresh = || {
            self.ranges.insert(name.clone(), range);
            Dim::named(&name)
        };
        self.derived.entry(recipe).or_insert_with(fresh).clone()
    }

    /// Whether `a <= b`, if that is the same at every size.
    pub fn at_most(&self, a: &Dim, b: &Dim) -> Option<bool> {
        if let (Some(a), Some(b)) = (a.as_whole(), b.as_whole()) {
            return Some(a <= b);
        }
        let gap = self.range(&(b - a));
        (gap.lo >= 0.0 || gap.hi < 0.0).then_some(gap.lo >= 0.0)
    }

    pub fn min(&mut self, a: &Dim, b: &Dim) -> Dim {
        let least = self.pick(Func::Min, a, b);
        for (size, constant) in [(a, b), (b, a)] {
            if constant.as_whole().is_some_and(|constant| constant > 1)
                && least != *size
                && least != *constant
            {
                self.clipped.insert(least.clone(), size.clone());
            }
        }
        least
    }

    pub fn max(&mut self, a: &Dim, b: &Dim) -> Dim {
        self.pick(Func::Max, a, b)
    }

    fn pick(&mut self, func: Func, a: &Dim, b: &Dim) -> Dim {
        for (low, high) in [(a, b), (b, a)] {
            if self.at_most(low, high) == Some(true) {
                return if func == Func::Min { low } else { high }.clone();
            }
        }
        let range = Interval::apply(func, [a, b, b].map(|dim| self.range(dim)));
        self.derive(format!("{}({a}, {b})", func.name()), range)
    }

    /// `a / b`, rounded toward zero. There is none if `b` may be 0.
    pub fn quotient(&mut self, a: &Dim, b: &Dim) -> Option<Dim> {
        if let (Some(a), Some(b)) = (a.as_whole(), b.as_whole()) {
            return a.checked_div(b).map(Dim::fixed);
        }
        if let Some(exact) = a.divide(b) {
            return Some(exact);
        }
        let Interval { lo, hi } = self.range(a) / self.range(b);
        let range = Interval::new(lo.trunc(), hi.trunc());
        (range.magnitude().is_finite()).then(|| self.derive(format!("({a}) / ({b})"), range))
    }

    /// The number of steps of `step`, which is positive, that start within `span`.
    pub fn steps(&mut self, span: &Dim, step: i64) -> Dim {
        let span = self.max(span, &Dim::fixed(0));
        let padded = &span + &Dim::fixed(step - 1);
        let exact = span.divide(&Dim::fixed(step));
        exact
            .or_else(|| self.quotient(&padded, &Dim::fixed(step)))
            .unwrap_or(span)
    }

    /// The size that `a` and `b` broadcast to, unless they cannot.
    pub fn join(&mut self, a: &Dim, b: &Dim) -> Option<Dim> {
        if a == b || b.is_one() {
            return Some(a.clone());
        }
        match (a.as_whole(), b.as_whole()) {
            (Some(1), _) => return Some(b.clone()),
            (None, Some(_)) => return Some(b.clone()),
            (Some(_), None) => return Some(a.clone()),
            (Some(_), Some(_)) => return None,
            (None, None) => {}
        }
        let members = |dim: &Dim| {
            self.joined
                .get(dim)
                .cloned()
                .unwrap_or([dim.clone()].into())
        };
        let all = &members(a) | &members(b);
        // A size broadcasts with a clipped copy of itself only where the clip does nothing.
        let covers = |clipped: &&Dim| {
            all.iter()
                .all(|dim| dim == *clipped || self.clipped.get(clipped) == Some(dim))
        };
        if let Some(clipped) = [a, b].into_iter().find(covers) {
            return Some(clipped.clone());
        }
        let range = self.range(a).hull(self.range(b));
        let joint = self.derive(
            format!("broadcast{}", Dim::list(&Vec::from_iter(all.clone()))),
            range,
        );
        self.joined.insert(joint.clone(), all);
        Some(joint)
    }
}
