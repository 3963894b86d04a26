//! What is known of a value in terms of an earlier one, which intervals alone forget.
//!
//! A relation ties each element to some elements of its *anchor*, and survives reductions, so
//! `max(x) >= x` and `sum(x * x) >= x * x` are both relations. It comes in two forms: [`Affine`]
//! for differences and [`Power`] for quotients. Only values that are finite and untouched by any
//! fault have relations.

use super::affine::Affine;
use super::effect::Error;
use super::power::Power;
use super::sets::{Floats, Reals};
use actlow_ir::{Axes, Func, Interval, NodeId, Type};

/// The most relations of each form that one value keeps, which keeps the proof's time linear.
const MOST: usize = 5;

/// For each axis of an anchor, the axis of the related value that runs along with it. Along the
/// anchor's other axes, the relation holds for every position.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Alignment([Option<u8>; Type::MAX_RANK]);

impl Alignment {
    /// Relates each element of a tensor to itself.
    pub fn identity(varying: Axes) -> Self {
        Self(std::array::from_fn(|axis| {
            varying.contains(axis).then_some(axis as u8)
        }))
    }

    /// The axes of the related value along which the anchor changes.
    pub fn axes(self) -> Axes {
        self.0.into_iter().flatten().map(usize::from).collect()
    }

    /// Follows the related value's axes to where `moved` puts them, if anywhere.
    fn follow(self, moved: impl Fn(usize) -> Option<usize>) -> Self {
        Self(
            self.0
                .map(|axis| moved(axis?.into()).map(|axis| axis as u8)),
        )
    }

    /// The alignment under which both hold, unless they pair different elements.
    fn merge(self, other: Self) -> Option<Self> {
        if self == other {
            return Some(self);
        }
        let taken = self.axes();
        let mut merged = self;
        for (own, theirs) in merged.0.iter_mut().zip(other.0) {
            match (*own, theirs) {
                (None, Some(axis)) if !taken.contains(axis.into()) => *own = theirs,
                (_, None) => {}
                _ if *own == theirs => {}
                _ => return None,
            }
        }
        Some(merged)
    }
}

/// The value that a relation speaks of.
#[derive(Clone, Copy, Debug)]
pub struct Anchor {
    pub node: NodeId,
    /// Whether it is a size, which no later anchor displaces.
    pub is_size: bool,
    pub alignment: Alignment,
    /// The axes along which an upper bound holds even for the sum of the value's magnitudes, as it
    /// does for weights.
    pub summed: Axes,
    /// Bounds on the related elements.
    pub range: Interval,
    pub magnitudes: Interval,
}

impl Anchor {
    pub fn new(node: NodeId, alignment: Alignment, values: Reals) -> Self {
        Self {
            node,
            is_size: false,
            alignment,
            summed: Axes::default(),
            range: values.span(),
            magnitudes: values.magnitudes(),
        }
    }

    pub fn merge(self, other: Self) -> Option<Self> {
        (self.node == other.node).then_some(())?;
        Some(Self {
            alignment: self.alignment.merge(other.alignment)?,
            summed: self.summed.max(other.summed),
            range: self.range.clamp(other.range),
            magnitudes: self.magnitudes.clamp(other.magnitudes),
            ..self
        })
    }

    /// The anchor as `func`'s result sees it. Only scaling keeps a bound on a sum.
    fn through(mut self, func: Func) -> Self {
        if !matches!(func, Func::Mul | Func::Neg | Func::Abs) {
            self.summed = Axes::default();
        }
        self
    }
}

/// An operand as one anchor sees it: its relation, if it has one, and its values.
#[derive(Clone, Copy)]
pub struct Operand<F> {
    pub form: Option<F>,
    pub values: Reals,
}

/// A kind of relation.
pub trait Form: Copy {
    /// How an anchor relates to itself.
    const IDENTITY: Self;

    /// The relation of `func`'s real result, if it has one.
    fn unary(self, func: Func, anchor: &Anchor, values: Reals) -> Option<Self>;

    /// The same for `Add`, `Mul`, `Max`, `Min`, or `Select` between the two.
    fn binary(func: Func, anchor: &Anchor, a: Operand<Self>, b: Operand<Self>) -> Option<Self>;

    /// The relation of what is computed, where this is that of the `real` value.
    fn inexact(self, error: Error, real: Reals) -> Self;

    /// What the relation says of the value alone.
    fn limit(self, anchor: &Anchor) -> Reals;

    /// Whether it can ever say more than the value's own bounds.
    fn is_useful(self, anchor: &Anchor) -> bool;
}

/// The relations of one form that a value has.
#[derive(Clone, Debug)]
pub struct Relations<F>(pub Vec<(Anchor, F)>);

impl<F> Default for Relations<F> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<F: Form> Relations<F> {
    pub fn map(&self, change: impl Fn(Anchor, F) -> Option<(Anchor, F)>) -> Self {
        let changed = self
            .0
            .iter()
            .filter_map(|&(anchor, form)| change(anchor, form));
        Self(changed.collect())
    }

    /// The relations of `func`'s real result. Where both operands have one anchor, narrows `limit`.
    fn binary(func: Func, a: (&Self, Reals), b: (&Self, Reals), limit: &mut Reals) -> Self {
        let mut found = Self::default();
        let mut relate = |anchor: Anchor, first: Option<F>, second: Option<F>| {
            let [a, b] =
                [(first, a.1), (second, b.1)].map(|(form, values)| Operand { form, values });
            if let Some(form) = F::binary(func, &anchor, a, b) {
                if first.is_some() && second.is_some() {
                    *limit = limit.meet(form.limit(&anchor));
                }
                found.0.push((anchor.through(func), form));
            }
        };
        let partner = |anchor: Anchor, among: &Self| {
            let mut all = among.0.iter();
            all.find_map(|&(other, form)| Some((anchor.merge(other)?, form)))
        };
        for &(anchor, form) in &a.0.0 {
            match partner(anchor, b.0) {
                Some((merged, other)) => relate(merged, Some(form), Some(other)),
                None => relate(anchor, Some(form), None),
            }
        }
        for &(anchor, form) in &b.0.0 {
            if partner(anchor, a.0).is_none() {
                relate(anchor, None, Some(form));
            }
        }
        found.prune();
        found
    }

    /// Adds those of `other`'s relations whose anchors are new.
    pub fn supplement(&mut self, other: &Self) {
        let is_new = |node| self.0.iter().all(|(own, _)| own.node != node);
        let new = other.map(|anchor, form| is_new(anchor.node).then_some((anchor, form)));
        self.0.extend(new.0);
        self.prune();
    }

    /// Keeps the useful relations with the latest anchors.
    pub fn prune(&mut self) {
        self.0.retain(|(anchor, form)| form.is_useful(anchor));
        (self.0).sort_by_key(|(anchor, _)| std::cmp::Reverse((anchor.is_size, anchor.node)));
        self.0.truncate(MOST);
    }

    fn anchor(&mut self, anchor: Anchor) {
        self.0.retain(|(other, _)| other.node != anchor.node);
        self.0.push((anchor, F::IDENTITY));
        self.prune();
    }
}

/// All that is known of a value.
#[derive(Clone, Debug, Default)]
pub struct Known {
    pub floats: Floats,
    pub affine: Relations<Affine>,
    pub power: Relations<Power>,
}

impl<T: Into<Floats>> From<T> for Known {
    fn from(floats: T) -> Self {
        Self {
            floats: floats.into(),
            ..Self::default()
        }
    }
}

impl Known {
    pub fn finite(&self) -> Reals {
        self.floats.finite
    }

    /// The same relations, on other values. One that is not plain has none.
    pub fn with_floats(self, floats: Floats) -> Self {
        if floats.is_plain() {
            Self { floats, ..self }
        } else {
            floats.into()
        }
    }

    /// Makes the value an anchor for those that are computed from it.
    pub fn anchor(&mut self, node: NodeId, alignment: Alignment) {
        if self.floats.is_plain() {
            let anchor = Anchor::new(node, alignment, self.finite());
            self.affine.anchor(anchor);
            self.power.anchor(anchor);
        }
    }

    /// The real result of a function of one operand, which has the values `real`.
    pub fn unary(&self, func: Func, real: Reals) -> Self {
        let values = self.finite();
        Self {
            floats: real.into(),
            affine: (self.affine)
                .map(|at, form| Some((at.through(func), form.unary(func, &at, values)?))),
            power: (self.power)
                .map(|at, form| Some((at.through(func), form.unary(func, &at, values)?))),
        }
    }

    /// The real result of `Add`, `Mul`, `Max`, `Min`, or `Select` between the two.
    fn binary(&self, func: Func, other: &Self) -> Self {
        let (a, b) = (self.finite(), other.finite());
        let mut real = match func {
            Func::Select => a.union(b),
            Func::Mul if std::ptr::eq(self, other) => a.map(Interval::square),
            _ => a.combine(func, b),
        };
        let affine = Relations::binary(func, (&self.affine, a), (&other.affine, b), &mut real);
        let power = Relations::binary(func, (&self.power, a), (&other.power, b), &mut real);
        Self {
            floats: real.into(),
            affine,
            power,
        }
    }

    /// The real result of `func` on plain operands, for the functions that keep relations.
    /// `Select` takes only its two arms. An operand that is used twice is passed as one reference.
    pub fn real(func: Func, args: &[&Self]) -> Option<Self> {
        use Func::*;
        let of = |func, a: &Self| {
            let values = match func {
                Neg => -a.finite(),
                Recip | Rsqrt => Reals {
                    zero: false,
                    ..a.finite()
                }
                .map(|it| it.map(func)),
                _ => a.finite().map(|it| it.map(func)),
            };
            a.unary(func, values)
        };
        Some(match (func, args) {
            (Neg | Abs | Recip | Sqrt | Rsqrt | Floor | Binade, [a]) => of(func, a),
            (Add | Mul | Max | Min | Select, [a, b]) => a.binary(func, b),
            (Sub, [a, b]) => a.binary(Add, &of(Neg, b)),
            (Div, [a, b]) => a.binary(Mul, &of(Recip, b)),
            (Fma, [a, b, c]) => a.binary(Mul, b).binary(Add, c),
            _ => return None,
        })
    }

    /// What is computed as `floats`, within `error` of this real value.
    pub fn inexact(&self, error: Error, floats: Floats) -> Self {
        if !floats.is_plain() || !error.relative.is_finite() {
            return floats.into();
        }
        let real = self.finite();
        Self {
            floats,
            affine: (self.affine).map(|at, form| Some((at, form.inexact(error, real)))),
            power: (self.power).map(|at, form| Some((at, form.inexact(error, real)))),
        }
    }

    /// The same value after a layout op. A relation along an axis that `moved` loses is dropped.
    pub fn moved(&self, moved: impl Fn(usize) -> Option<usize>) -> Self {
        let follow = |anchor: Anchor| {
            let kept = anchor
                .alignment
                .axes()
                .iter()
                .all(|axis| moved(axis).is_some());
            kept.then(|| Anchor {
                alignment: anchor.alignment.follow(&moved),
                summed: anchor.summed.iter().filter_map(&moved).collect(),
                ..anchor
            })
        };
        Self {
            floats: self.floats,
            affine: self.affine.map(|at, form| Some((follow(at)?, form))),
            power: self.power.map(|at, form| Some((follow(at)?, form))),
        }
    }

    /// Makes the relations hold for every position along `axes`, which a reduction has removed.
    pub fn release(&mut self, axes: Axes) {
        let anchors = self.affine.0.iter_mut().map(|(anchor, _)| anchor);
        for anchor in anchors.chain(self.power.0.iter_mut().map(|(anchor, _)| anchor)) {
            let kept = |axis| (!axes.contains(axis)).then_some(axis);
            anchor.alignment = anchor.alignment.follow(kept);
            anchor.summed = Axes::default();
        }
    }
}
