//! What a graph's structure says about its indices.

use super::Rule;
use crate::{Axes, Dim, Fold, Func, Graph, Interval, Node, NodeId, Op, Sizes};

/// The values of one input that the checks on it pass, for whoever must make its data up.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Valid {
    /// The positions.
    pub range: Interval,
    /// A value outside them that passes too.
    pub ignored: Option<f64>,
    /// Whether the values must also rise from the least.
    pub rises: bool,
}

impl Valid {
    /// Makes `values` valid. One below the range becomes the ignored value, if there is one.
    pub fn admit(self, values: &mut [f64]) {
        for value in &mut *values {
            let ignored = self.ignored.filter(|_| *value < self.range.lo);
            *value = ignored.unwrap_or(value.clamp(self.range.lo, self.range.hi));
        }
        if self.rises && !values.is_empty() {
            values.sort_by(f64::total_cmp);
            values[0] = self.range.lo;
        }
    }

    fn of(rule: Rule, limit: f64) -> Self {
        let last = (limit - 1.0).max(0.0);
        Self {
            range: match rule {
                Rule::Signed => Interval::new(0.0 - limit, last),
                Rule::Offsets => Interval::new(0.0, limit),
                _ => Interval::new(0.0, last),
            },
            ignored: match rule {
                Rule::Ignoring(value) => Some(value as f64),
                _ => None,
            },
            rises: rule == Rule::Offsets,
        }
    }

    fn meet(self, other: Self) -> Self {
        Self {
            range: self.range.clamp(other.range),
            ignored: self.ignored.filter(|_| self.ignored == other.ignored),
            rises: self.rises || other.rises,
        }
    }

    fn shifted(self, by: f64) -> Self {
        Self {
            range: Interval::new(self.range.lo + by, self.range.hi + by),
            ignored: self.ignored.map(|ignored| ignored + by),
            ..self
        }
    }
}

#[doc(hidden)]
impl Graph {
    /// For each input that is an index, what it may hold at these `sizes`, within its promise. An
    /// index is followed through moves and added constants, so other arithmetic may still break a check.
    pub fn valid_indices(&self, sizes: &Sizes) -> Vec<Option<Valid>> {
        let mut valid: Vec<Option<Valid>> = vec![None; self.nodes().len()];
        for (id, node) in self.live().rev() {
            let (operands, asked) = match (&node.op, valid[id.index()]) {
                (Op::Checked(check), _) => {
                    let limit = check.limit.resolve(sizes).unwrap_or(0);
                    (&node.args[..], Valid::of(check.rule, limit as f64))
                }
                (_, Some(own)) => {
                    let (operands, added) = self.passed_on(node);
                    (operands, own.shifted(-added))
                }
                _ => continue,
            };
            for operand in operands.iter().filter(|&&it| self[it].ty.dtype.is_int()) {
                let slot = &mut valid[operand.index()];
                *slot = Some(slot.map_or(asked, |earlier| earlier.meet(asked)));
            }
        }
        let promised = |input: &crate::Input| {
            let (own, admitted) = (valid[input.node.index()]?, input.admitted());
            Some(Valid {
                range: own.range.clamp(admitted),
                ignored: own.ignored.filter(|&ignored| admitted.contains(ignored)),
                ..own
            })
        };
        self.inputs().iter().map(promised).collect()
    }

    /// The operands whose elements become those of `node`, and what is added to them.
    fn passed_on<'a>(&self, node: &'a Node) -> (&'a [NodeId], f64) {
        let constant = |at: usize| self[node.args[at]].constant();
        match node.op {
            Op::Map(Func::Add) if let Some(added) = constant(0) => (&node.args[1..], added),
            Op::Map(Func::Add) if let Some(added) = constant(1) => (&node.args[..1], added),
            Op::Map(Func::Sub) if let Some(taken) = constant(1) => (&node.args[..1], -taken),
            Op::Gather(_) => (&node.args[..1], 0.0),
            Op::Cast | Op::Map(Func::Select | Func::Max | Func::Min) => (&node.args, 0.0),
            ref op if op.is_layout() => (&node.args, 0.0),
            _ => (&[], 0.0),
        }
    }

    /// The size of an axis in which every element of `index` is a position, on any run that passes
    /// its checks.
    pub fn axis_indexed_by(&self, mut index: NodeId) -> Option<&Dim> {
        while self[index].op.is_layout() && self[index].args.len() == 1 {
            index = self[index].args[0];
        }
        match &self[index].op {
            Op::Checked(check) if matches!(check.rule, Rule::Index | Rule::Signed) => {
                Some(&check.limit)
            }
            Op::ArgSort { axis, .. } => Some(&self[index].ty.shape[*axis]),
            _ => None,
        }
    }

    /// Whether `node` sums `where(iota == index, x, 0)` along that `iota`, so that at most one term
    /// is not 0.
    pub fn picks_one(&self, node: &Node) -> bool {
        let (&Op::Reduce(Fold::Sum, axes), &[terms]) = (&node.op, &node.args[..]) else {
            return false;
        };
        let (Op::Map(Func::Select), &[test, _, rest]) = (&self[terms].op, &self[terms].args[..])
        else {
            return false;
        };
        let (Op::Map(Func::Eq), &[a, b]) = (&self[test].op, &self[test].args[..]) else {
            return false;
        };
        let meet_once = |(positions, index): (&Node, &Node)| {
            matches!(positions.op, Op::Iota(axis) if axes == Axes::one(axis))
                && positions.ty.dtype.is_int()
                && positions.ty.count(axes) == self.terms(node)
                && !index.ty.varying().meets(axes)
        };
        self[rest].constant() == Some(0.0)
            && (meet_once((&self[a], &self[b])) || meet_once((&self[b], &self[a])))
    }

    /// The most elements that `node` combines into one, besides a scatter's base.
    pub fn terms(&self, node: &Node) -> Dim {
        let length = |operand: usize, axis: usize| self[node.args[operand]].ty.shape[axis].clone();
        match node.op {
            Op::Reduce(_, axes) => self[node.args[0]].ty.count(axes),
            Op::Scan { axis, .. } | Op::Recurrence(axis) | Op::Segments(_, axis) => length(0, axis),
            Op::Scatter { axis, .. } => length(2, axis),
            _ => Dim::fixed(1),
        }
    }
}
