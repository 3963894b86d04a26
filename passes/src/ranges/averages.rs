//! An average lies among the values that it is taken of, however they are weighted.

use super::relations::{REACH, Relations};
use actlow_ir::{Axes, Dim, Fold, Func, Interval, Node, NodeId, Op};

/// A value as `factor * size^power * of`.
#[derive(Clone, Copy)]
pub(super) struct Multiple<'a> {
    pub of: NodeId,
    pub factor: f64,
    size: Option<&'a Dim>,
    power: i32,
}

impl Multiple<'_> {
    /// The factor and the power of the size, once multiplied by `count`.
    fn times(self, count: &Dim) -> Option<(f64, i32)> {
        match count.as_fixed() {
            Some(count) => Some((self.factor * count as f64, self.power)),
            None => (self.size.is_none_or(|size| size == count))
                .then_some((self.factor, self.power + 1)),
        }
    }
}

/// Whether two factors differ by no more than their rounding.
fn agree(a: (f64, i32), b: (f64, i32)) -> bool {
    a.1 == b.1 && (a.0 - b.0).abs() <= 4.0 * f64::EPSILON * a.0.abs()
}

impl<'a> Relations<'a> {
    /// Takes the constants and sizes off a value.
    pub(super) fn multiple(self, id: NodeId) -> Multiple<'a> {
        let whole = Multiple {
            of: id,
            factor: 1.0,
            size: None,
            power: 0,
        };
        self.peel(&self.graph[id], whole).unwrap_or(whole)
    }

    /// The `x` and `k` of `k * x`, for a constant `k` above zero.
    pub(super) fn as_positive_multiple(self, id: NodeId) -> Option<(NodeId, f64)> {
        let Multiple {
            of, factor, power, ..
        } = self.multiple(id);
        (of != id && power == 0 && factor > 0.0).then_some((of, factor))
    }

    /// `None` unless `node` multiplies or divides by a constant or a size.
    fn peel(self, node: &Node, outer: Multiple<'a>) -> Option<Multiple<'a>> {
        let step = |node: &Node, outer: Multiple<'a>| {
            let by = |of, scale: NodeId, power: i32| match &self.graph[scale].op {
                Op::Const(_) => Some(Multiple {
                    of,
                    factor: outer.factor * self.ranges[scale].lo.powi(power),
                    ..outer
                }),
                Op::Size(dim) if outer.size.is_none_or(|size| size == dim) => Some(Multiple {
                    of,
                    size: Some(dim),
                    power: outer.power + power,
                    ..outer
                }),
                _ => None,
            };
            match (&node.op, &node.args[..]) {
                (Op::Map(Func::Mul), &[a, b]) => by(a, b, 1).or_else(|| by(b, a, 1)),
                (Op::Map(Func::Div), &[a, b]) => by(a, b, -1),
                _ => None,
            }
        };
        std::iter::successors(step(node, outer), |&it| step(&self.graph[it.of], it))
            .take(REACH as usize)
            .last()
    }

    /// The same for a node that need not be in the graph's ranges yet.
    fn multiple_made_by(self, node: &Node) -> Option<Multiple<'a>> {
        let outer = Multiple {
            of: *node.args.first()?,
            factor: 1.0,
            size: None,
            power: 0,
        };
        self.peel(node, outer)
    }

    /// The operand and axes of the sum in `multiple`, and the factor on their mean.
    fn as_mean_times(self, multiple: Multiple<'a>) -> Option<(NodeId, Axes, (f64, i32))> {
        let (&Op::Reduce(Fold::Sum, axes), &[x]) = self.parts(multiple.of) else {
            return None;
        };
        Some((x, axes, multiple.times(&self.graph[x].ty.count(axes))?))
    }

    /// The operand and axes of a sum that `node` divides by its count.
    pub fn as_mean(self, node: &Node) -> Option<(NodeId, Axes)> {
        let (x, axes, factor) = self.as_mean_times(self.multiple_made_by(node)?)?;
        agree(factor, (1.0, 0)).then_some((x, axes))
    }

    /// The `k`, `x` and axes of `k * (x - mean(x))`, wherever its constants and sizes stand.
    fn as_centred(self, node: &Node) -> Option<(f64, NodeId, Axes)> {
        let outer = self.multiple_made_by(node);
        let difference = outer.map_or(node, |outer| &self.graph[outer.of]);
        let (Op::Map(Func::Sub), &[a, b]) = (&difference.op, &difference.args[..]) else {
            return None;
        };
        let sum = self.multiple(b);
        let (terms, axes, on_mean) = self.as_mean_times(sum)?;
        let (own, terms) = (self.multiple(a), self.multiple(terms));
        let on_mean = (on_mean.0 * terms.factor, on_mean.1 + terms.power);
        let count = self.graph[terms.of].ty.count(axes);
        let parts = [Some(own), Some(terms), Some(sum), outer]
            .into_iter()
            .flatten();
        let (factor, power) = outer.map_or((1.0, 0), |outer| (outer.factor, outer.power));
        let is_centred = own.of == terms.of
            && parts
                .filter_map(|part| part.size)
                .all(|size| *size == count)
            && agree((own.factor, own.power), on_mean)
            && power + own.power == 0;
        is_centred.then_some((factor * own.factor, own.of, axes))
    }

    /// A bound on the magnitude of a value less its mean, and the axes of that mean.
    pub fn centred_bound(self, node: &Node) -> Option<(f64, Axes)> {
        let (factor, x, axes) = self.as_centred(node)?;
        let Interval { lo, hi } = self.ranges[x];
        Some(((factor * (hi - lo)).abs().next_up(), axes))
    }

    /// The range of the mean of `terms`. A variance is at most the square of half the width.
    pub(super) fn mean_range(self, terms: NodeId, axes: Axes) -> Interval {
        let variance = match self.parts(terms) {
            (Op::Map(Func::Mul), &[a, b]) if a == b => self.centred_bound(&self.graph[a]),
            _ => None,
        };
        let most = variance
            .filter(|&(_, own)| own == axes)
            .map_or(f64::INFINITY, |(width, _)| width * width / 4.0);
        self.ranges[terms].clamp(Interval::new(f64::NEG_INFINITY, most))
    }

    /// The range of an average with weights or of a running one. Weights may add up to less than 1.
    pub(super) fn average_range(self, node: &Node) -> Option<Interval> {
        let values = match (&node.op, &node.args[..]) {
            (&Op::Reduce(Fold::Sum, axes), &[terms]) => self.weighted(terms, axes, |weights| {
                let (Op::Map(Func::Div), &[share, total]) = self.parts(self.unfenced(weights))
                else {
                    return false;
                };
                let (op, args) = self.parts(self.under_floors(total));
                *op == node.op && args == [share] && self.ranges[share].lo >= 0.0
            })?,
            (Op::Map(Func::Add), &[a, b]) => return self.blend(a, b).or_else(|| self.blend(b, a)),
            (Op::Map(Func::Div), &[sum, total]) => self.averaged(sum, self.under_floors(total))?,
            _ => return None,
        };
        Some(self.ranges[values].hull(Interval::point(0.0)))
    }

    /// The range of `t * p + (1 - t) * q` from its two terms, for a `t` between 0 and 1.
    fn blend(self, first: NodeId, second: NodeId) -> Option<Interval> {
        let orders = |id: NodeId| match self.parts(id) {
            (Op::Map(Func::Mul), &[a, b]) => Some([(a, b), (b, a)]),
            _ => None,
        };
        let (first, second) = orders(first).zip(orders(second))?;
        let mut pairs = first
            .iter()
            .flat_map(|a| second.iter().map(move |b| (a, b)));
        let (&(_, p), &(_, q)) = pairs.find(|&(&(t, _), &(rest, _))| {
            matches!(self.parts(rest), (Op::Map(Func::Sub), &[one, same])
                if same == t && self.ranges[one] == Interval::point(1.0))
                && self.ranges[t].within(Interval::new(0.0, 1.0))
        })?;
        Some(self.ranges[p].hull(self.ranges[q]))
    }

    /// The values of which `sum / total` is an average.
    fn averaged(self, sum: NodeId, total: NodeId) -> Option<NodeId> {
        let (op, args) = self.parts(sum);
        let (&terms, decay) = args.split_last()?;
        let axes = match *op {
            Op::Reduce(Fold::Sum, axes) => axes,
            Op::Scan {
                fold: Fold::Sum,
                axis,
                ..
            }
            | Op::Recurrence(axis) => Axes::one(axis),
            _ => return None,
        };
        let unit = Interval::new(0.0, 1.0);
        decay
            .iter()
            .all(|&decay| self.ranges[decay].within(unit))
            .then_some(())?;
        if !matches!(op, Op::Reduce(..)) && self.counts_prefix(total, axes) {
            return Some(terms);
        }
        let (other, operands) = self.parts(total);
        let (&weights, same_decay) = operands.split_last()?;
        (other == op && same_decay == decay && self.ranges[weights].lo >= 0.0).then_some(())?;
        self.weighted(terms, axes, |factor| factor == weights)
    }

    /// The other factor of `terms`, if one passes `is_weight` and has a value for each term.
    fn weighted(
        self,
        terms: NodeId,
        axes: Axes,
        is_weight: impl Fn(NodeId) -> bool,
    ) -> Option<NodeId> {
        let (Op::Map(Func::Mul), &[a, b]) = self.parts(terms) else {
            return None;
        };
        let spans = |id: NodeId| self.graph[id].ty.count(axes) == self.graph[terms].ty.count(axes);
        let mut orders = [(a, b), (b, a)].into_iter();
        orders
            .find(|&(weights, _)| is_weight(weights) && spans(weights))
            .map(|(_, values)| values)
    }

    /// Whether `id` is a position along `axes`, counted from 1 or more.
    fn counts_prefix(self, id: NodeId, axes: Axes) -> bool {
        let is_position = |id: NodeId| {
            let op = &self.graph[self.uncast(id)].op;
            matches!(*op, Op::Iota(axis) if Axes::one(axis) == axes)
        };
        matches!(self.parts(id), (Op::Map(Func::Add), &[a, b])
            if [(a, b), (b, a)].iter().any(|&(a, b)| is_position(a) && self.ranges[b].lo >= 1.0))
    }

    fn unfenced(self, id: NodeId) -> NodeId {
        match self.parts(id) {
            (Op::Map(Func::Fence), &[inner]) => inner,
            _ => id,
        }
    }

    /// The sum that a divisor is at least, once its epsilons and floors are taken off.
    fn under_floors(self, id: NodeId) -> NodeId {
        let layers = std::iter::successors(Some(id), |&id| self.unguarded(id));
        let is_fold =
            |&id: &NodeId| !matches!(self.graph[id].op, Op::Map(_) | Op::Cast | Op::Iota(_));
        layers.take(REACH as usize).find(is_fold).unwrap_or(id)
    }
}
