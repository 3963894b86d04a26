//! Positions in a tensor, as functions of a kernel's coordinates.
//!
//! A position is a row-major count, so a reshape leaves it alone. Other layout ops take it apart
//! by division, which mostly cancels against the multiplications that built it.

use actlow_ir::{Dim, Op};
use std::collections::BTreeMap;
use std::ops::{Add, Mul};
use std::rc::Rc;

/// A constant plus multiples of atoms. No part of it is negative.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Index {
    pub terms: BTreeMap<Atom, Dim>,
    pub constant: Dim,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Atom {
    /// The coordinate along a run of the space, and that run's extent.
    Coordinate(usize, Dim),
    Quotient(Rc<Index>, Dim),
    Remainder(Rc<Index>, Dim),
    /// A coordinate that a thread reads from an index tensor: its number, counting on from the runs,
    /// where it is read, and the extent that it is kept below.
    Picked(usize, Rc<Index>, Dim),
    /// One less than a position, or 0.
    Previous(Rc<Index>),
}

impl Atom {
    /// The position that it follows from, unless it is a coordinate of the space.
    fn source(&self) -> Option<&Index> {
        match self {
            Self::Coordinate(..) => None,
            Self::Quotient(index, _)
            | Self::Remainder(index, _)
            | Self::Picked(_, index, _)
            | Self::Previous(index) => Some(index),
        }
    }

    /// A number that the atom stays below.
    fn limit(&self) -> Option<Dim> {
        match self {
            Self::Coordinate(_, limit) | Self::Remainder(_, limit) | Self::Picked(_, _, limit) => {
                Some(limit.clone())
            }
            Self::Previous(index) => index.limit(),
            Self::Quotient(index, divisor) => {
                let limit = index.limit()?;
                limit.divide(divisor).or_else(|| {
                    let rounded_up = limit.as_fixed()?.div_ceil(divisor.as_fixed()?.max(1));
                    Some(Dim::fixed(rounded_up.try_into().ok()?))
                })
            }
        }
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Self {
        Self {
            terms: [(atom, Dim::fixed(1))].into(),
            constant: Dim::default(),
        }
    }
}

impl From<Dim> for Index {
    fn from(constant: Dim) -> Self {
        Self {
            terms: BTreeMap::new(),
            constant,
        }
    }
}

impl Index {
    pub fn coordinate(run: usize, extent: &Dim) -> Self {
        if extent.is_one() {
            return Self::default();
        }
        Atom::Coordinate(run, extent.clone()).into()
    }

    /// The quotient and the remainder.
    pub fn divide(&self, divisor: &Dim) -> (Self, Self) {
        let (mut quotient, mut rest) = (Self::default(), Self::default());
        for (atom, factor) in &self.terms {
            match factor.divide(divisor) {
                Some(times) => quotient.terms.insert(atom.clone(), times),
                None => rest.terms.insert(atom.clone(), factor.clone()),
            };
        }
        match self.constant.divide(divisor) {
            Some(times) => quotient.constant = times,
            None => rest.constant = self.constant.clone(),
        }
        let fits = |limit: Dim| is_natural(&(divisor - &limit));
        if rest == Self::default() || rest.limit().is_some_and(fits) {
            return (quotient, rest);
        }
        let rest = Rc::new(rest);
        (
            quotient + Atom::Quotient(rest.clone(), divisor.clone()).into(),
            Atom::Remainder(rest, divisor.clone()).into(),
        )
    }

    /// The coordinate along `axis` of this position in a tensor of `shape`.
    pub fn along(&self, shape: &[Dim], axis: usize) -> Self {
        let (outer, _) = self.divide(&Dim::product(&shape[axis + 1..]));
        outer.divide(&shape[axis]).1
    }

    /// This position in a tensor of `shape`, moved to the coordinate `own` along `axis`, in a tensor
    /// that has `extent` there instead.
    pub fn moved(&self, shape: &[Dim], axis: usize, own: Self, extent: &Dim) -> Self {
        let stride = Dim::product(&shape[axis + 1..]);
        let (outer, inner) = self.divide(&stride);
        (outer.divide(&shape[axis]).0 * extent + own) * &stride + inner
    }

    /// Where the element at this position in a result of shape `result` comes from, in an operand
    /// of `op` of shape `operand`.
    pub fn through(&self, op: &Op, result: &[Dim], operand: &[Dim]) -> Self {
        let stride = |axis: usize| Dim::product(&operand[axis + 1..]);
        match op {
            Op::Reshape => self.clone(),
            Op::Transpose(perm) => (0..perm.len())
                .map(|axis| self.along(result, axis) * &stride(perm[axis]))
                .fold(Self::default(), Add::add),
            Op::Slice { axis, start, step } => {
                let own = self.along(result, *axis) * &Dim::fixed(*step as i64);
                self.moved(result, *axis, own + start.clone().into(), &operand[*axis])
            }
            _ => self.unbroadcast(result, operand),
        }
    }

    /// Drops the coordinates along which `operand` is repeated, a run of neighbours at a time.
    fn unbroadcast(&self, result: &[Dim], operand: &[Dim]) -> Self {
        let axes = result.iter().zip(operand).filter(|(own, _)| !own.is_one());
        let axes: Vec<_> = axes.map(|(own, from)| (own, from.is_one())).collect();
        let (mut outer, mut kept, mut stride) = (self.clone(), Self::default(), Dim::fixed(1));
        for run in axes.chunk_by(|a, b| a.1 == b.1).rev() {
            let extent = Dim::product(run.iter().map(|&(own, _)| own));
            let (rest, coordinate) = outer.divide(&extent);
            if !run[0].1 {
                kept = kept + coordinate * &stride;
                stride = &stride * &extent;
            }
            outer = rest;
        }
        kept
    }

    /// The atom that moves the position by one.
    pub fn finest(&self) -> Option<&Atom> {
        let (atom, _) = self.terms.iter().find(|(_, factor)| factor.is_one())?;
        Some(atom)
    }

    /// How far the coordinate of a flat space goes for the position to move by one.
    pub fn period(&self) -> Option<Dim> {
        match self.finest()? {
            Atom::Remainder(index, _) => index.period(),
            Atom::Quotient(index, divisor) => Some(&index.period()? * divisor),
            atom => matches!(atom, Atom::Coordinate(..)).then(|| Dim::fixed(1)),
        }
    }

    /// This position in a flat space, with `flat` for that space's coordinate.
    pub fn with_coordinate(&self, flat: &Self) -> Option<Self> {
        let mut terms = self.terms.iter();
        terms.try_fold(self.constant.clone().into(), |sum: Self, (atom, factor)| {
            let own = match atom {
                Atom::Quotient(index, divisor) => index.with_coordinate(flat)?.divide(divisor).0,
                Atom::Remainder(index, divisor) => index.with_coordinate(flat)?.divide(divisor).1,
                atom => matches!(atom, Atom::Coordinate(..)).then(|| flat.clone())?,
            };
            Some(sum + own * factor)
        })
    }

    /// Whether the position depends on the coordinate along any run that `chosen` accepts.
    pub fn depends_on(&self, chosen: &impl Fn(usize) -> bool) -> bool {
        self.terms.keys().any(|atom| match atom {
            Atom::Coordinate(run, _) => chosen(*run),
            _ => atom.source().is_some_and(|index| index.depends_on(chosen)),
        })
    }

    /// What is left without the coordinate along `run`, if the position steps by one along it.
    pub fn without_run(&self, run: usize) -> Option<Self> {
        let mut rest = self.clone();
        let is_own = |atom: &&Atom| matches!(atom, Atom::Coordinate(own, _) if *own == run);
        let factor = rest.terms.remove(self.terms.keys().find(is_own)?)?;
        (factor.is_one() && !rest.depends_on(&|other| other == run)).then_some(rest)
    }

    /// The number of divisions that working it out may take.
    pub fn divisions(&self) -> usize {
        let sources = self.terms.keys().filter_map(Atom::source);
        sources.map(|index| 1 + index.divisions()).sum()
    }

    /// The positions that are worked out on the way to this one.
    pub fn sources(&self) -> Vec<&Self> {
        let direct = self.terms.keys().filter_map(Atom::source);
        let with_own = |index| [vec![index], Self::sources(index)].concat();
        direct.flat_map(with_own).collect()
    }

    /// The numbers of the [picked](Atom::Picked) coordinates on the way to it.
    pub fn picked(&self) -> impl Iterator<Item = usize> {
        let all = self.sources().into_iter().chain([self]);
        let atoms = all.flat_map(|index| index.terms.keys());
        atoms.filter_map(|atom| match atom {
            Atom::Picked(number, ..) => Some(*number),
            _ => None,
        })
    }

    /// A number that it stays below.
    pub fn limit(&self) -> Option<Dim> {
        let past_constant = &self.constant + &Dim::fixed(1);
        (self.terms.iter()).try_fold(past_constant, |limit, (atom, factor)| {
            let past = &atom.limit()? * factor;
            Some(&limit + &(&past - factor))
        })
    }

    /// Replaces `(i / d) * d + i % d` by `i`.
    fn rejoined(mut self) -> Self {
        let whole = self.terms.iter().find_map(|(atom, factor)| {
            let Atom::Remainder(index, divisor) = atom else {
                return None;
            };
            let quotient = Atom::Quotient(index.clone(), divisor.clone());
            (self.terms.get(&quotient)? == &(factor * divisor))
                .then(|| (quotient, atom.clone(), Self::clone(index) * factor))
        });
        let Some((quotient, remainder, whole)) = whole else {
            return self;
        };
        self.terms.remove(&quotient);
        self.terms.remove(&remainder);
        self + whole
    }
}

impl Add for Index {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        for (atom, factor) in other.terms {
            let total = self.terms.entry(atom).or_default();
            *total = &*total + &factor;
        }
        self.constant = &self.constant + &other.constant;
        self.rejoined()
    }
}

impl Mul<&Dim> for Index {
    type Output = Self;

    fn mul(mut self, factor: &Dim) -> Self {
        for own in self.terms.values_mut().chain([&mut self.constant]) {
            *own = &*own * factor;
        }
        self
    }
}

/// Whether `dim` is at least 0 whatever its names stand for.
fn is_natural(dim: &Dim) -> bool {
    dim.terms().all(|(coefficient, _)| coefficient > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(names: &[&str]) -> Vec<Dim> {
        names.iter().map(|&name| name.into()).collect()
    }

    #[test]
    fn broadcasting_a_row_value_leaves_the_row() {
        let (rows, n) = (Dim::named("rows"), &Dim::named("n") + &Dim::named("m"));
        let row = Index::coordinate(0, &rows);
        let position = row.clone() * &n + Index::coordinate(1, &n);
        let source = position.through(&Op::Broadcast, &[rows.clone(), n], &[rows, 1.into()]);
        assert_eq!(source, row);
    }

    #[test]
    fn transposing_twice_cancels() {
        let (wide, tall) = (shape(&["a", "b"]), shape(&["b", "a"]));
        let swap = Op::Transpose(vec![1, 0]);
        let flat = Index::coordinate(0, &Dim::product(&wide));
        let once = flat.through(&swap, &wide, &tall);
        assert_eq!(once.divisions(), 2);
        assert_eq!(once.through(&swap, &tall, &wide), flat);
    }
}
