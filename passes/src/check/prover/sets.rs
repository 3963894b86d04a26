//! The sets of values that the prover computes with.

use actlow_ir::{DType, Fold, Func, Interval};

/// The signs of the two sides of zero, in the order in which sets store them.
pub const SIGNS: [f64; 2] = [-1.0, 1.0];

/// The position of `x`'s sign in [`SIGNS`].
pub fn side(x: f64) -> usize {
    usize::from(x > 0.0)
}

/// The part that two intervals share.
pub fn overlap(a: Interval, b: Interval) -> Option<Interval> {
    let both = Interval::new(a.lo.max(b.lo), a.hi.min(b.hi));
    (both.lo <= both.hi).then_some(both)
}

/// Real numbers: an interval on each side of zero, and perhaps zero itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reals {
    /// The magnitudes on each side.
    pub sides: [Option<Interval>; 2],
    pub zero: bool,
}

impl From<Interval> for Reals {
    fn from(Interval { lo, hi }: Interval) -> Self {
        // A NaN, as from `0 * ∞`, is no bound. It must not empty the set, which would prove anything.
        let (lo, hi) = (lo.max(f64::NEG_INFINITY), hi.min(f64::INFINITY));
        let beyond_zero = |near: f64, far: f64| {
            (far > 0.0 && near <= far).then(|| Interval::new(near.max(Self::LEAST).min(far), far))
        };
        Self {
            sides: [beyond_zero(-hi, -lo), beyond_zero(lo, hi)],
            zero: lo <= 0.0 && 0.0 <= hi,
        }
    }
}

impl Reals {
    /// Stands for any magnitude above zero: it is far below what a target's types can tell apart.
    const LEAST: f64 = 1e-280;

    pub const NONE: Self = Self {
        sides: [None; 2],
        zero: false,
    };
    pub const ZERO: Self = Self {
        sides: [None; 2],
        zero: true,
    };
    pub const ALL: Self = Self {
        sides: [Some(Interval::new(Self::LEAST, f64::INFINITY)); 2],
        zero: true,
    };

    /// The numbers of either sign that have these magnitudes.
    pub fn with_magnitudes(magnitudes: Interval) -> Self {
        let positive = Self::from(magnitudes);
        positive.union(-positive)
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// Intervals, each of one sign or zero alone, that make up the set.
    pub fn pieces(self) -> impl Iterator<Item = Interval> + Clone {
        let [negative, positive] = self.sides;
        let negative = negative.map(|side| Interval::new(-side.hi, -side.lo));
        [
            negative,
            self.zero.then_some(Interval::point(0.0)),
            positive,
        ]
        .into_iter()
        .flatten()
    }

    pub fn hull(self) -> Option<Interval> {
        self.pieces().reduce(Interval::hull)
    }

    /// The hull, where anything will do for an empty set.
    pub fn span(self) -> Interval {
        self.hull().unwrap_or(Interval::point(0.0))
    }

    /// The least and the greatest magnitude.
    pub fn magnitudes(self) -> Interval {
        let nonzero = self.sides.into_iter().flatten().reduce(Interval::hull);
        let nonzero = nonzero.unwrap_or(Interval::point(0.0));
        Interval::new(if self.zero { 0.0 } else { nonzero.lo }, nonzero.hi)
    }

    /// The greatest magnitude on each side, which is 0 where there is none.
    pub fn reach(self) -> [f64; 2] {
        self.sides.map(|side| side.map_or(0.0, |side| side.hi))
    }

    /// Whether some member is not zero, and yet smaller than `magnitude`.
    pub fn dips_below(self, magnitude: f64) -> bool {
        self.sides.iter().flatten().any(|side| side.lo < magnitude)
    }

    pub fn union(self, other: Self) -> Self {
        let sides = [0, 1].map(|side| match (self.sides[side], other.sides[side]) {
            (Some(a), Some(b)) => Some(a.hull(b)),
            (a, b) => a.or(b),
        });
        let zero = self.zero || other.zero;
        Self { sides, zero }
    }

    pub fn meet(self, other: Self) -> Self {
        let common = |a: Interval, b: Interval| {
            let tiny = a.lo.max(b.lo) <= Self::LEAST;
            overlap(a, b).or(tiny.then_some(Interval::point(Self::LEAST)))
        };
        Self {
            sides: [0, 1].map(|side| common(self.sides[side]?, other.sides[side]?)),
            zero: self.zero && other.zero,
        }
    }

    /// Changes the magnitudes on each side. One that falls to zero or below becomes zero.
    pub fn resize(self, change: impl Fn(Interval) -> Interval) -> Self {
        let [negative, positive] = self.sides.map(|side| {
            let changed = side.map(&change);
            changed.map_or(Self::NONE, |it| Interval::new(it.lo.max(0.0), it.hi).into())
        });
        Self {
            sides: [negative.sides[1], positive.sides[1]],
            zero: self.zero || negative.zero || positive.zero,
        }
    }

    /// The image of each piece.
    pub fn map(self, image: impl Fn(Interval) -> Interval) -> Self {
        let images = self.pieces().map(|piece| Self::from(image(piece)));
        images.fold(Self::NONE, Self::union)
    }

    /// The real results of a function of two operands that is defined on them.
    pub fn combine(self, func: Func, other: Self) -> Self {
        let with = |a| other.map(|b| Interval::apply(func, [a, b, b]));
        self.pieces().map(with).fold(Self::NONE, Self::union)
    }

    /// Adds the zero that a subnormal of `dtype` may become.
    pub fn flushed(self, dtype: DType) -> Self {
        Self {
            zero: self.zero || dtype.is_float() && self.dips_below(dtype.min_normal()),
            ..self
        }
    }
}

impl std::ops::Neg for Reals {
    type Output = Self;

    fn neg(mut self) -> Self {
        self.sides.reverse();
        self
    }
}

/// What the elements of a node may hold.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Floats {
    pub finite: Reals,
    /// An infinity on each side that is meant, as a mask is.
    pub infinite: [bool; 2],
    /// What an overflow has left on each side: the computed value and the real one differ, but both
    /// have at least this magnitude.
    pub spilled: [Option<f64>; 2],
    /// NaN, or any other value that a fault has spoiled.
    pub wrong: bool,
}

impl<T: Into<Reals>> From<T> for Floats {
    fn from(finite: T) -> Self {
        Self {
            finite: finite.into(),
            ..Self::default()
        }
    }
}

impl Floats {
    /// The values of `dtype` from `lo` to `hi`, an infinite bound included.
    pub fn admitting(dtype: DType, range: Interval) -> Self {
        let finite = overlap(range, Interval::new(dtype.lowest(), dtype.largest()));
        let finite = finite.map_or(Reals::NONE, Reals::from);
        Self {
            finite: finite.resize(|side| Interval::new(side.lo.max(dtype.ulp(0.0)), side.hi)),
            infinite: [range.lo == f64::NEG_INFINITY, range.hi == f64::INFINITY],
            ..Self::default()
        }
    }

    /// Whether a fault may have touched the value.
    pub fn is_tainted(self) -> bool {
        self.wrong || self.spilled != [None; 2]
    }

    /// Whether every value is finite and untouched by faults.
    pub fn is_plain(self) -> bool {
        !self.is_tainted() && self.infinite == [false; 2]
    }

    pub fn untainted(self) -> Self {
        Self {
            spilled: [None; 2],
            wrong: false,
            ..self
        }
    }

    /// Bounds on the values that no fault has touched.
    pub fn hull(self) -> Option<Interval> {
        let infinities = (0..2).filter(|&side| self.infinite[side]);
        let infinities = infinities.map(|side| Interval::point(SIGNS[side] * f64::INFINITY));
        (self.finite.pieces().chain(infinities)).reduce(Interval::hull)
    }

    /// The values that are at least some member, for `Max`, or at most.
    pub fn beyond(self, fold: Fold) -> Self {
        let Interval { lo, hi } = self.hull().unwrap_or(Interval::ALL);
        let range = match fold {
            Fold::Max => Interval::new(lo.min(f64::MAX), f64::INFINITY),
            _ => Interval::new(f64::NEG_INFINITY, hi.max(f64::MIN)),
        };
        Self {
            infinite: [range.lo, range.hi].map(f64::is_infinite),
            ..range.into()
        }
    }

    pub fn union(self, other: Self) -> Self {
        let least = |side: usize| self.spilled[side].into_iter().chain(other.spilled[side]);
        Self {
            finite: self.finite.union(other.finite),
            infinite: [0, 1].map(|side| self.infinite[side] || other.infinite[side]),
            spilled: [0, 1].map(|side| least(side).reduce(f64::min)),
            wrong: self.wrong || other.wrong,
        }
    }

    /// The best that can be said where each set holds all of a node's values. What one counts as
    /// spoiled the other may know to be absorbed, so only untainted sets can be intersected.
    pub fn meet(self, other: Self) -> Self {
        let harm = |set: Self| (set.wrong, set.is_tainted());
        if self.is_tainted() || other.is_tainted() {
            return if harm(other) < harm(self) {
                other
            } else {
                self
            };
        }
        Self {
            finite: self.finite.meet(other.finite),
            infinite: [0, 1].map(|side| self.infinite[side] && other.infinite[side]),
            ..self
        }
    }
}
