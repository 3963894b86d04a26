//! The language of the e-graph, and what is known about each e-class.

use super::samples::{Points, Samples};
use crate::stabilise::algebra::{Ratio, Sum};
use crate::stabilise::estimate::round_to_f64;
use actlow_ir::{Axes, Dim, Fold, Func, Interval, Number, Op};
use egg::{Analysis, DidMerge, EGraph, Id, Language};
use smallvec::SmallVec;

/// A core op on e-classes. `Op::Input` numbers the leaves of the region.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term {
    pub op: Op,
    pub args: SmallVec<[Id; 3]>,
}

impl Language for Term {
    type Discriminant = std::mem::Discriminant<Op>;

    fn discriminant(&self) -> Self::Discriminant {
        std::mem::discriminant(&self.op)
    }

    fn matches(&self, other: &Self) -> bool {
        self.op == other.op
    }

    fn children(&self) -> &[Id] {
        &self.args
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args
    }
}

/// A value that a region takes as given.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    pub range: Interval,
    pub varying: Axes,
    /// Whether it is a truth value.
    pub boolean: bool,
}

/// An axis that a region reduces or scans.
#[derive(Clone, Debug, PartialEq)]
pub struct Extent {
    pub axis: usize,
    /// Its size, unless the region reduces tensors of different sizes along it.
    pub dim: Option<Dim>,
    pub sizes: Interval,
}

/// All that a search knows of the graph around its region.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setting {
    pub leaves: Vec<Leaf>,
    pub extents: Vec<Extent>,
    /// The range of each size that is used as a number.
    pub sizes: Vec<(Dim, Interval)>,
}

impl Setting {
    /// The extents among `axes`.
    pub fn along(&self, axes: Axes) -> impl Iterator<Item = &Extent> {
        self.extents
            .iter()
            .filter(move |extent| axes.contains(extent.axis))
    }

    fn count(&self, axes: Axes) -> Interval {
        self.along(axes)
            .fold(Interval::point(1.0), |count, extent| count * extent.sizes)
    }

    fn size(&self, dim: &Dim) -> Interval {
        let known = self.sizes.iter().map(|(dim, range)| (dim, range));
        let mut known = known.chain(
            self.extents
                .iter()
                .filter_map(|extent| Some((extent.dim.as_ref()?, &extent.sizes))),
        );
        known
            .find(|(other, _)| *other == dim)
            .map_or(Interval::NON_NEGATIVE, |(_, range)| *range)
    }
}

/// What holds for every term of an e-class.
#[derive(Clone, Debug)]
pub struct Facts {
    /// Discharges the guards of rules.
    pub range: Interval,
    /// The class is constant along every other axis.
    pub varying: Axes,
    /// Its real value at each sample point, from whichever term knows it best.
    pub truth: Samples,
    /// The first id that the class had. Unlike the canonical id, it survives later merges.
    pub eldest: Id,
    /// Its normal form, once the search has visited it.
    pub form: Option<Sum>,
}

/// The e-class analysis.
#[derive(Debug)]
pub struct Analyser {
    pub setting: Setting,
    pub points: Points,
}

pub type Terms = EGraph<Term, Analyser>;

impl Analysis<Term> for Analyser {
    type Data = Facts;

    fn make(terms: &mut Terms, term: &Term, id: Id) -> Facts {
        let Analyser { setting, points } = &terms.analysis;
        let args: SmallVec<[&Facts; 3]> = term.args.iter().map(|&arg| &terms[arg].data).collect();
        let spread = args
            .iter()
            .fold(Axes::default(), |axes, arg| axes.union(arg.varying));
        let varying = match term.op {
            Op::Input(index) => setting.leaves[index].varying,
            Op::Reduce(_, axes) => spread.without(axes),
            Op::Scan { axis, .. } | Op::Recurrence(axis) => spread.union(Axes::one(axis)),
            _ => spread,
        };
        let truths: SmallVec<[&Samples; 3]> = args.iter().map(|arg| &arg.truth).collect();
        Facts {
            range: range(terms, term),
            varying,
            truth: points.evaluate(&term.op, &truths, round_to_f64),
            eldest: id,
            form: None,
        }
    }

    /// Only the range is worth refreshing when an operand's class learns more.
    fn remake(terms: &mut Terms, term: &Term, id: Id) -> Facts {
        Facts {
            range: range(terms, term),
            ..terms[id].data.clone()
        }
    }

    fn merge(&mut self, kept: &mut Facts, other: Facts) -> DidMerge {
        let range = kept.range.clamp(other.range);
        // Rounding lets a cycle tighten a range forever, so only real news is passed up.
        let news = |before: Interval| {
            let moved = |a: f64, b: f64| a != b && (a - b).abs() >= 0.25 * a.abs().max(b.abs());
            moved(before.lo, range.lo) || moved(before.hi, range.hi)
        };
        let outcome = DidMerge(news(kept.range), news(other.range));
        kept.range = range;
        kept.varying = kept.varying.without(kept.varying.without(other.varying));
        kept.truth = kept.truth.sharpened_by(&other.truth);
        if other.eldest < kept.eldest {
            kept.eldest = other.eldest;
            kept.form = other.form.or(kept.form.take());
        } else if kept.form.is_none() {
            kept.form = other.form;
        }
        outcome
    }
}

fn range(terms: &Terms, term: &Term) -> Interval {
    let setting = &terms.analysis.setting;
    let arg = |index: usize| terms[term.args[index.min(term.args.len() - 1)]].data.range;
    let prefix = |axis: usize| Interval::new(0.0, setting.count(Axes::one(axis)).hi);
    let is_maximum_of = |top: Id, x: Id| {
        terms[top].iter().any(|term| {
            matches!(term.op, Op::Reduce(Fold::Max, _)) && terms.find(term.args[0]) == terms.find(x)
        })
    };
    match term.op {
        Op::Input(index) => setting.leaves[index].range,
        Op::Const(ref number) => Interval::point(number.to_f64()),
        Op::Size(ref dim) => setting.size(dim),
        Op::Map(Func::Mul) if terms.find(term.args[0]) == terms.find(term.args[1]) => {
            arg(0).square()
        }
        Op::Map(Func::Sub) if is_maximum_of(term.args[1], term.args[0]) => {
            (arg(0) - arg(1)).clamp(-Interval::NON_NEGATIVE)
        }
        Op::Map(func) => Interval::apply(func, [arg(0), arg(1), arg(2)]),
        Op::Reduce(Fold::Sum, axes) => arg(0) * setting.count(axes),
        Op::Scan {
            fold: Fold::Sum,
            axis,
            ..
        } => arg(0) * prefix(axis),
        Op::Reduce(..)
        | Op::Scan {
            exclusive: false, ..
        } => arg(0),
        Op::Recurrence(_) if arg(0).lo >= 0.0 && arg(1).lo >= 0.0 => Interval::NON_NEGATIVE,
        _ => Interval::ALL,
    }
}

impl Term {
    pub fn new(op: Op, args: impl IntoIterator<Item = Id>) -> Self {
        Self {
            op,
            args: args.into_iter().collect(),
        }
    }

    /// The value of a finite constant. π is rounded to `f64`, far below what a target can show.
    pub fn ratio(&self) -> Option<Ratio> {
        match &self.op {
            Op::Const(Number::Ratio(ratio)) => Some(Ratio::clone(ratio)),
            Op::Const(other) => Ratio::from_float(other.to_f64()),
            _ => None,
        }
    }
}
