//! The ranges of the ops that data steers.

use super::Relations;
use actlow_ir::{Combine, Dim, Fold, Func, Interval, Node, NodeId, Op, Rule};

const ZERO: Interval = Interval::point(0.0);
const ONE: Interval = Interval::point(1.0);

impl Relations<'_> {
    pub(super) fn indexed(self, node: &Node) -> Interval {
        let arg = |index: usize| self.ranges[node.args[index]];
        let most = |size: &Dim| self.graph.size_range(size).hi;
        let count = Interval::new(1.0, most(&self.graph.terms(node)).max(1.0));
        match node.op {
            Op::Checked(ref check) => {
                let last = most(&check.limit) - f64::from(check.rule != Rule::Offsets);
                // No rewrite may drop the test that keeps a bad index from contributing.
                Interval::new(Rule::NOWHERE.into(), last.max(0.0))
            }
            Op::ArgSort { axis, .. } => {
                Interval::new(0.0, (most(&node.ty.shape[axis]) - 1.0).max(0.0))
            }
            Op::Gather(_) if self.picked(node).is_some() => arg(0),
            Op::Segments(Fold::Sum, _) => (arg(0) * count).hull(ZERO),
            Op::Scatter {
                combine,
                include_self,
                ..
            } => {
                let updates = match combine {
                    Combine::Sum => arg(2) * count,
                    Combine::Prod => product(arg(2), count.hi),
                    _ => arg(2),
                };
                arg(0).hull(match combine.func() {
                    Some(func) if include_self => Interval::apply(func, [arg(0), updates, updates]),
                    _ => updates,
                })
            }
            _ => arg(0).hull(ZERO),
        }
    }

    /// The data and the axis of a gather that never falls outside them.
    pub(super) fn picked(self, node: &Node) -> Option<(NodeId, usize)> {
        let (&Op::Gather(axis), &[data, index]) = (&node.op, &node.args[..]) else {
            return None;
        };
        let size = &self.graph[data].ty.shape[axis];
        let always = Interval::new(0.0, self.graph.size_range(size).lo - 1.0);
        (self.graph.axis_indexed_by(index) == Some(size) || self.ranges[index].within(always))
            .then_some((data, axis))
    }

    /// The range of what `node` averages, if it divides a sum by the count of the terms that are in a
    /// slot, or that a condition keeps.
    pub fn counted_mean(self, node: &Node) -> Option<Interval> {
        let (Op::Map(Func::Div), &[total, count]) = (&node.op, &node.args[..]) else {
            return None;
        };
        let (total, count) = (&self.graph[total], &self.graph[count]);
        match total.op {
            Op::Scatter { combine, .. } if combine == Combine::Sum && count.op == total.op => {
                let counts = count.args[1] == total.args[1]
                    && [0, 2].iter().all(|&at| self.ranges[count.args[at]] == ONE);
                counts.then(|| self.ranges[total.args[0]].hull(self.ranges[total.args[2]]))
            }
            Op::Segments(Fold::Sum, _) | Op::Reduce(Fold::Sum, _)
                if count.op == Op::Map(Func::Max) =>
            {
                let counts = |&count: &NodeId| self.counts_terms(&self.graph[count], total);
                (count.args.iter().any(counts)).then(|| self.ranges[total.args[0]].hull(ZERO))
            }
            _ => None,
        }
    }

    /// Whether `count` adds 1 wherever the sum `total` adds anything but 0.
    fn counts_terms(self, count: &Node, total: &Node) -> bool {
        let condition = |sum: &Node| {
            let terms = &self.graph[sum.args[0]];
            let is_kept = terms.op == Op::Map(Func::Select) && self.ranges[terms.args[2]] == ZERO;
            is_kept.then(|| (terms.args[0], self.ranges[terms.args[1]]))
        };
        count.op == total.op
            && count.args[1..] == total.args[1..]
            && self.graph.terms(count) == self.graph.terms(total)
            && condition(total).is_some_and(|(kept, _)| condition(count) == Some((kept, ONE)))
    }

    /// Whether `condition` only says that an index has passed its check.
    pub(super) fn is_passed_check(self, condition: NodeId) -> bool {
        let test = &self.graph[condition];
        test.op == Op::Map(Func::Le)
            && self.ranges[test.args[0]] == ZERO
            && (self.graph.axis_indexed_by(test.args[1])).is_some()
    }
}

/// The products of from 1 to `count` `factors`.
fn product(factors: Interval, count: f64) -> Interval {
    let power = |base: f64| Func::Pow.eval([base, count, 0.0]);
    let most = factors.magnitude().max(power(factors.magnitude()));
    let least = if factors.lo < 0.0 {
        -most
    } else {
        factors.lo.min(power(factors.lo))
    };
    Interval::new(least, most)
}
