//! Floors under sums of exponentials that have been shifted by their largest exponent.

use super::relations::{REACH, Relations};
use actlow_ir::{Axes, DType, Fold, Func, Interval, Node, NodeId, Op};

impl Relations<'_> {
    /// For a sum of weighted exponentials of which one is `exp(0)`, the least weight.
    pub fn shifted_sum_floor(self, node: &Node) -> Option<f64> {
        let (weight, exponent) = self.weighted_exponential(*node.args.last()?)?;
        let is_shifted = match (&node.op, &node.args[..]) {
            (&Op::Reduce(Fold::Sum, axes), _) => self.touches_zero(exponent, axes),
            (&Op::Recurrence(axis), &[decay, _]) => {
                let (1.0, decay) = self.weighted_exponential(decay)? else {
                    return None;
                };
                let [decay, exponent] = [decay, exponent].map(|id| self.multiple(id));
                (decay.factor == exponent.factor && decay.factor > 0.0).then_some(())?;
                let ((Op::Map(Func::Sub), &[before, top]), (Op::Map(Func::Sub), &[x, same])) =
                    (self.parts(decay.of), self.parts(exponent.of))
                else {
                    return None;
                };
                let running = |id, exclusive| {
                    self.parts(id)
                        == (
                            &Op::Scan {
                                fold: Fold::Max,
                                axis,
                                exclusive,
                            },
                            &[x],
                        )
                };
                top == same && running(top, false) && running(before, true)
            }
            _ => false,
        };
        is_shifted.then_some(weight)
    }

    /// The least `w`, which is a positive f32, and the `a` of `w * exp(a)`.
    fn weighted_exponential(self, term: NodeId) -> Option<(f64, NodeId)> {
        let exponent = |id: NodeId| match self.parts(id) {
            (Op::Map(Func::Exp | Func::Exp2), &[exponent]) => Some(exponent),
            _ => None,
        };
        let weighted = |weight: Interval, id| {
            Some((weight.lo, exponent(id)?)).filter(|&(least, _)| least >= DType::F32.min_normal())
        };
        match self.parts(term) {
            (Op::Map(Func::Mul), &[a, b]) => {
                weighted(self.ranges[a], b).or_else(|| weighted(self.ranges[b], a))
            }
            // A quotient by a sum is a softmax, which adds up to 0 in a masked row.
            (Op::Map(Func::Div), &[a, b]) if self.graph[b].ty == self.graph[term].ty => {
                weighted(self.ranges[b].map(Func::Recip), a)
            }
            _ => Some((1.0, exponent(term)?)),
        }
    }

    /// For a sum of terms `w * exp(a - m)`, where `m` is the largest `a`, the least `w`.
    pub fn least_shifted_weight(self, sum: &Node) -> Option<f64> {
        let leaves = |func: Func, roots: &[NodeId]| {
            let (mut leaves, mut pending) = (Vec::new(), roots.to_vec());
            while let Some(id) = pending.pop() {
                match self.parts(id) {
                    (op, args)
                        if *op == Op::Map(func)
                            && leaves.len() + pending.len() < REACH as usize =>
                    {
                        pending.extend(args)
                    }
                    _ => leaves.push(id),
                }
            }
            leaves
        };
        // A term's weight, its `a` unless that is zero, and its `m`.
        let shifted = |term: NodeId| {
            let (weight, exponent) = self.weighted_exponential(term)?;
            match self.parts(exponent) {
                (Op::Map(Func::Sub), &[a, m]) => Some((weight, Some(a), m)),
                (Op::Map(Func::Neg), &[m]) => Some((weight, None, m)),
                _ => None,
            }
        };
        let terms: Vec<_> = leaves(Func::Add, &sum.args)
            .into_iter()
            .map(shifted)
            .collect::<Option<_>>()?;
        let top = terms.first()?.2;
        let has_term = |a: NodeId| {
            let a = Some(a).filter(|&a| self.ranges[a] != Interval::point(0.0));
            terms.iter().any(|term| (term.1, term.2) == (a, top))
        };
        let least = terms.iter().map(|term| term.0).fold(f64::MAX, f64::min);
        leaves(Func::Max, &[top])
            .into_iter()
            .all(has_term)
            .then_some(least)
    }

    /// Whether some element of `id` along `axes` is 0, in every row.
    fn touches_zero(self, id: NodeId, axes: Axes) -> bool {
        let extreme = |of: NodeId, x: NodeId| matches!(self.parts(of), (Op::Reduce(Fold::Max | Fold::Min, own), &[y]) if y == x && own.without(axes).is_empty());
        let difference = |id| matches!(self.parts(id), (Op::Map(Func::Sub), &[a, b]) if extreme(b, a) || extreme(a, b));
        let mut pending = vec![id];
        for _ in 0..REACH {
            let Some(id) = pending.pop() else { break };
            match self.parts(id) {
                _ if difference(id) => return true,
                (Op::Map(Func::Mul | Func::Neg), factors) => pending.extend(factors),
                (Op::Map(Func::Div), &[dividend, _]) => pending.push(dividend),
                _ => {}
            }
        }
        false
    }
}
