//! The attributes that hold whole numbers and affine maps.

use super::{Read, malformed, unread};
use crate::mlir::tree::Operation;
use actlow_ir::Type;

impl Operation {
    /// The integers of `1 : i64`, `array<i64: 1, 2>`, `[[0], [1]]` or `dense<1> : tensor<2xi64>`.
    pub(super) fn integers(&self, name: &str) -> Read<Vec<i64>> {
        let Some(text) = self.attribute(name) else {
            return unread(format!("has no attribute `{name}`"));
        };
        let (before, after) = text.split_once(':').unwrap_or((text, ""));
        let listed = integers(if text.starts_with("array") {
            after
        } else {
            before
        });
        Ok(match (&listed[..], &integers(after)[..]) {
            (&[only], &[count, _]) if text.starts_with("dense") => {
                vec![only; (count as usize).min(Type::MAX_RANK + 1)]
            }
            _ => listed,
        })
    }

    /// Distinct axes of a tensor of this rank.
    pub(super) fn axes(&self, name: &str, rank: usize) -> Read<Vec<usize>> {
        axes(&self.integers(name)?, rank)
    }

    pub(super) fn axis(&self, name: &str, rank: usize) -> Read<usize> {
        match self.axes(name, rank)?[..] {
            [axis] => Ok(axis),
            _ => malformed(),
        }
    }
}

/// Each run of digits, with its sign.
pub(super) fn integers(text: &str) -> Vec<i64> {
    let words = text.split(|it: char| !it.is_ascii_digit() && it != '-');
    words.filter_map(|word| word.parse().ok()).collect()
}

pub(super) fn axes(listed: &[i64], rank: usize) -> Read<Vec<usize>> {
    let mut axes = Vec::new();
    for &axis in listed {
        match usize::try_from(axis) {
            Ok(axis) if axis < rank && !axes.contains(&axis) => axes.push(axis),
            _ => return unread(format!("cannot take the axes {listed:?} of {rank}")),
        }
    }
    Ok(axes)
}

/// An affine map with no division.
pub(super) struct Map {
    /// The number of dimensions.
    pub rank: usize,
    pub results: Vec<Linear>,
}

/// A sum of multiples of a map's dimensions, and of its symbols, which are numbered after those.
#[derive(Default)]
pub(super) struct Linear {
    pub terms: Vec<(usize, i64)>,
    pub constant: i64,
}

impl Map {
    /// The map that picks these dimensions.
    pub fn of(rank: usize, picked: impl IntoIterator<Item = usize>) -> Self {
        let result = |dimension| Linear {
            terms: vec![(dimension, 1)],
            constant: 0,
        };
        let results = picked.into_iter().map(result).collect();
        Self { rank, results }
    }

    /// Each `affine_map<(d0, d1) -> (d0 * 2 + d1, 0)>` in `text`.
    pub fn all(text: &str) -> Read<Vec<Self>> {
        let maps = text.split("affine_map<").skip(1).map(Self::parse);
        let maps: Option<_> = maps.collect();
        maps.map_or_else(|| unread("has an affine map that divides"), Ok)
    }

    fn parse(text: &str) -> Option<Self> {
        let (variables, rest) = text.split_once(" -> (")?;
        let rank = variables.matches('d').count();
        let results = rest.split_once(")>")?.0.split_terminator(", ");
        let results = results.map(|result| Linear::parse(result, rank));
        let results = results.collect::<Option<_>>()?;
        Some(Self { rank, results })
    }
}

impl Linear {
    fn parse(text: &str, rank: usize) -> Option<Self> {
        let mut sum = Self::default();
        for term in text.replace(" - ", " + -").split(" + ") {
            let (atom, factor) = term.split_once(" * ").unwrap_or((term, "1"));
            let (atom, sign) = atom.strip_prefix('-').map_or((atom, 1), |rest| (rest, -1));
            let factor = factor.parse::<i64>().ok()?.checked_mul(sign)?;
            match atom.split_at_checked(1)? {
                ("d", number) => sum.terms.push((number.parse().ok()?, factor)),
                ("s", number) => sum
                    .terms
                    .push((rank + number.parse::<usize>().ok()?, factor)),
                _ => {
                    sum.constant = sum
                        .constant
                        .checked_add(factor.checked_mul(atom.parse().ok()?)?)?
                }
            }
        }
        Some(sum)
    }

    /// The dimension, if it is just one.
    pub fn dimension(&self) -> Option<usize> {
        match (&self.terms[..], self.constant) {
            (&[(dimension, 1)], 0) => Some(dimension),
            _ => None,
        }
    }
}
