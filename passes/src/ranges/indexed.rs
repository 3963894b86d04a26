//! The ranges of the ops that data steers.

use super::Relations;
use actlow_ir::{Combine, Dim, Fold, Func, Interval, Node, NodeId, Op, Rule};

const ZERO: Interval = Interval::point(0.0);

impl Relations<'_> {
    pub(super) fn indexed(self, node: &Node) -> Interval {
        let arg = |index: usize| self.ranges[node.args[index]];
        let most = |size: &Dim| self.graph.size_range(size).hi;
        let count = Interval::new(1.0, most(&self.graph.terms(node)).max(1.0));
        match node.op {
            Op::Checked(ref check) => {
                let ignores = matches!(check.rule, Rule::Ignoring(_));
                let last = most(&check.limit) - f64::from(check.rule != Rule::Offsets);
                Interval::new(if ignores { -1.0 } else { 0.0 }, last.max(0.0))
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
    pub fn picked(self, node: &Node) -> Option<(NodeId, usize)> {
        let (&Op::Gather(axis), &[data, index]) = (&node.op, &node.args[..]) else {
            return None;
        };
        let size = &self.graph[data].ty.shape[axis];
        let always = Interval::new(0.0, self.graph.size_range(size).lo - 1.0);
        (self.graph.is_inside(index, size) || self.ranges[index].within(always))
            .then_some((data, axis))
    }

    /// The range of what `node` averages, if it divides the sum of each bag or slot by its count.
    pub fn bag_mean(self, node: &Node) -> Option<Interval> {
        let (Op::Map(Func::Div), &[total, count]) = (&node.op, &node.args[..]) else {
            return None;
        };
        let is_one = |id: NodeId| self.ranges[id] == Interval::point(1.0);
        let total = &self.graph[total];
        match (&total.op, &total.args[..], &self.graph[count]) {
            (Op::Segments(Fold::Sum, _), &[terms, offsets], guarded)
                if guarded.op == Op::Map(Func::Max) =>
            {
                let counts = |&id: &NodeId| match &self.graph[id] {
                    count if count.op == total.op && count.args[1] == offsets => {
                        is_one(count.args[0]) || self.counts_picks(count.args[0], terms)
                    }
                    _ => false,
                };
                (guarded.args.iter().any(counts)).then(|| self.ranges[terms].hull(ZERO))
            }
            (&Op::Scatter { combine, .. }, &[base, index, terms], count)
                if combine == Combine::Sum && count.op == total.op =>
            {
                let counts =
                    count.args[1] == index && is_one(count.args[0]) && is_one(count.args[2]);
                counts.then(|| self.ranges[base].hull(self.ranges[terms]))
            }
            _ => None,
        }
    }

    /// Whether `ones` is 1 wherever the gather `terms` has an index that is not negative.
    fn counts_picks(self, ones: NodeId, terms: NodeId) -> bool {
        let (terms, ones) = (&self.graph[terms], &self.graph[ones]);
        let (Op::Gather(_), Op::Map(Func::Select)) = (&terms.op, &ones.op) else {
            return false;
        };
        let test = &self.graph[ones.args[0]];
        test.op == Op::Map(Func::Le)
            && self.ranges[test.args[0]] == ZERO
            && test.args[1] == terms.args[1]
            && self.ranges[ones.args[1]] == Interval::point(1.0)
            && self.ranges[ones.args[2]] == ZERO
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
