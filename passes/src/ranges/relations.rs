//! Bounds that come from how values were made, such as `x <= max(x)`.

use super::Ranges;
use actlow_ir::{Axes, Dim, Fold, Func, Graph, Interval, Node, NodeId, Op};

/// How many operands deep a relation is looked for.
pub const REACH: u32 = 8;

/// What the structure of a graph says about its values, beyond their separate ranges.
#[derive(Clone, Copy)]
pub(crate) struct Relations<'a> {
    pub graph: &'a Graph,
    pub ranges: &'a Ranges,
}

impl<'a> Relations<'a> {
    fn parts(self, id: NodeId) -> (&'a Op, &'a [NodeId]) {
        (&self.graph[id].op, &self.graph[id].args)
    }

    /// The range of `value` where `condition` is `outcome`.
    pub fn given(self, condition: NodeId, outcome: bool, value: NodeId) -> Interval {
        let range = self.ranges[value];
        let uncast = match self.parts(value) {
            (Op::Cast, &[stored]) => stored,
            _ => value,
        };
        match self.parts(condition) {
            (Op::Map(Func::IsInf), &[tested]) if !outcome && [value, uncast].contains(&tested) => {
                range.clamp(Interval::symmetric(self.graph[uncast].ty.dtype.largest()))
            }
            (Op::Map(Func::Lt | Func::Le), &[left, right]) => match if outcome {
                (left, right)
            } else {
                (right, left)
            } {
                (low, high) if low == value => {
                    range.clamp(Interval::new(f64::NEG_INFINITY, self.ranges[high].hi))
                }
                (low, high) if high == value => {
                    range.clamp(Interval::new(self.ranges[low].lo, f64::INFINITY))
                }
                _ => range,
            },
            _ => range,
        }
    }

    /// Whether `a <= b` holds at every position.
    pub fn at_most(self, a: NodeId, b: NodeId, reach: u32) -> bool {
        let Some(reach) = reach.checked_sub(1).filter(|_| a != b) else {
            return a == b;
        };
        let from_above = match self.parts(b) {
            (Op::Map(Func::Max | Func::Abs | Func::Fence), below) => {
                below.iter().any(|&x| self.at_most(a, x, reach))
            }
            (Op::Map(Func::Add), &[x, y]) => [(x, y), (y, x)]
                .iter()
                .any(|&(x, y)| self.ranges[y].lo >= 0.0 && self.at_most(a, x, reach)),
            (Op::Map(Func::Mul), &[y, scale]) if self.ranges[scale].lo >= 0.0 => {
                matches!(self.parts(a), (Op::Map(Func::Mul), &[x, same]) if same == scale && self.at_most(x, y, reach))
            }
            (Op::Reduce(fold, axes), &[x])
                if *fold == Fold::Max || (*fold == Fold::Sum && self.ranges[x].lo >= 0.0) =>
            {
                let sliced = matches!(self.parts(a), (Op::Slice { axis, .. }, &[whole]) if whole == x && axes.contains(*axis));
                let picked = self.picked(&self.graph[a]);
                let gathered = picked.is_some_and(|(data, axis)| data == x && axes.contains(axis));
                sliced || gathered || self.at_most(a, x, reach)
            }
            (
                &Op::Scan {
                    fold: Fold::Max,
                    axis,
                    exclusive: false,
                },
                &[x],
            ) => {
                self.parts(a)
                    == (
                        &Op::Scan {
                            fold: Fold::Max,
                            axis,
                            exclusive: true,
                        },
                        &[x],
                    )
                    || self.at_most(a, x, reach)
            }
            _ => false,
        };
        from_above
            || match self.parts(a) {
                (
                    Op::Reduce(Fold::Min, _)
                    | Op::Scan {
                        fold: Fold::Min,
                        exclusive: false,
                        ..
                    },
                    &[x],
                ) => x == b,
                (Op::Map(Func::Min), above) => above.contains(&b),
                _ => false,
            }
    }

    /// A bound on `|a / b|`, where `b` is built to be about as large as `a`.
    pub fn ratio_bound(self, a: NodeId, b: NodeId, reach: u32) -> f64 {
        let Some(reach) = reach.checked_sub(1) else {
            return f64::INFINITY;
        };
        match self.parts(b) {
            _ if self.ranges[b].lo < 0.0 => f64::INFINITY,
            _ if a == b => 1.0,
            (Op::Map(Func::Abs), &[x]) if x == a => 1.0,
            (Op::Map(Func::Sub), &[top, base]) if self.ranges[a].lo >= 0.0 => match self.parts(a) {
                (Op::Map(Func::Sub), &[x, same]) if same == base && self.at_most(x, top, reach) => {
                    1.0
                }
                _ => f64::INFINITY,
            },
            (Op::Map(Func::Mul | Func::Sqrt), _) if self.is_cosine(a, b) => 1.0,
            (Op::Map(Func::Sqrt), &[squares]) => self.normalised_bound(a, squares),
            // A scale is floored at the smallest normal, which covers the binade of a subnormal.
            (Op::Map(Func::Binade), &[x]) => 2.0 * self.ratio_bound(a, x, reach),
            (Op::Map(Func::Max), &[x, y]) => self
                .ratio_bound(a, x, reach)
                .min(self.ratio_bound(a, y, reach)),
            (Op::Map(Func::Min), &[x, cap]) => self
                .ratio_bound(a, x, reach)
                .max(self.ranges[a].magnitude() / self.ranges[cap].lo),
            (Op::Reduce(Fold::Max | Fold::Sum, _), &[x]) => self.ratio_bound(a, x, reach),
            (Op::Map(Func::Add), &[x, y]) if self.ranges[x].lo.min(self.ranges[y].lo) >= 0.0 => {
                self.ratio_bound(a, x, reach)
                    .min(self.ratio_bound(a, y, reach))
            }
            _ => f64::INFINITY,
        }
    }

    /// A bound on `|x| / sqrt(squares)`, where `squares` is at least a share of `sum(x * x)`.
    pub fn normalised_bound(self, x: NodeId, squares: NodeId) -> f64 {
        let mean = self.unguarded(squares).unwrap_or(squares);
        match (
            self.as_mean(&self.graph[mean]),
            self.summed_squares(mean, REACH),
        ) {
            (Some((terms, axes)), _) if self.parts(terms) == (&Op::Map(Func::Mul), &[x, x]) => self
                .graph
                .size_range(&self.graph[terms].ty.count(axes))
                .hi
                .sqrt(),
            (_, Some((squared, _))) if squared == x => 1.0,
            _ => f64::INFINITY,
        }
    }

    /// The `x` and axes of a value that is at least `sum(x * x)`.
    fn summed_squares(self, id: NodeId, reach: u32) -> Option<(NodeId, Axes)> {
        match self.parts(id) {
            (&Op::Reduce(Fold::Sum, axes), &[square]) => match self.parts(square) {
                (Op::Map(Func::Mul), &[x, same]) if x == same => Some((x, axes)),
                _ => None,
            },
            _ => self.summed_squares(self.unguarded(id)?, reach.checked_sub(1)?),
        }
    }

    /// The `x` of `x + eps` or `max(x, eps)`.
    fn unguarded(self, id: NodeId) -> Option<NodeId> {
        let (Op::Map(Func::Add | Func::Max), &[a, b]) = self.parts(id) else {
            return None;
        };
        let is_guard =
            |id: NodeId| matches!(self.graph[id].op, Op::Const(_)) && self.ranges[id].lo >= 0.0;
        [(a, b), (b, a)]
            .into_iter()
            .find(|&(_, guard)| is_guard(guard))
            .map(|(x, _)| x)
    }

    /// Whether `dot` is a dot product and `norms` at least the product of its operands' lengths.
    fn is_cosine(self, dot: NodeId, norms: NodeId) -> bool {
        let under_root = |id: NodeId| match self.parts(self.unguarded(id).unwrap_or(id)) {
            (Op::Map(Func::Sqrt), &[squares]) => Some(squares),
            _ => None,
        };
        let factors = |id: NodeId| match self.parts(id) {
            (Op::Map(Func::Mul), &[a, b]) => Some([a, b]),
            _ => None,
        };
        let matched = || {
            let (&Op::Reduce(Fold::Sum, axes), &[product]) = self.parts(dot) else {
                return None;
            };
            let [p, q] = match factors(norms) {
                Some([p, q]) => [under_root(p)?, under_root(q)?],
                None => factors(under_root(norms)?)?,
            };
            let ([x, z], lengths) = (
                factors(product)?,
                [
                    self.summed_squares(p, REACH)?,
                    self.summed_squares(q, REACH)?,
                ],
            );
            let full = [x, z]
                .iter()
                .all(|&side| self.graph[side].ty.count(axes) == self.graph[product].ty.count(axes));
            Some(full && (lengths == [(x, axes), (z, axes)] || lengths == [(z, axes), (x, axes)]))
        };
        matched().unwrap_or(false)
    }

    /// The `x` of `(x * n - sum(x)) / n`, which is `x - mean(x)`.
    pub fn as_centred(self, node: &Node) -> Option<NodeId> {
        let (Op::Map(Func::Div), &[difference, count]) = (&node.op, &node.args[..]) else {
            return None;
        };
        let (Op::Map(Func::Sub), &[scaled, sum]) = self.parts(difference) else {
            return None;
        };
        let (&Op::Reduce(Fold::Sum, axes), &[x]) = self.parts(sum) else {
            return None;
        };
        let counts = self.graph[count].op == Op::Size(self.graph[x].ty.count(axes));
        (counts && self.parts(scaled) == (&Op::Map(Func::Mul), &[x, count])).then_some(x)
    }

    /// The operand and axes of a sum that `node` divides by its count.
    pub fn as_mean(self, node: &Node) -> Option<(NodeId, Axes)> {
        let (sum, scale) = match (&node.op, &node.args[..]) {
            (Op::Map(Func::Mul), &[scale, sum]) if matches!(self.graph[sum].op, Op::Reduce(..)) => {
                (sum, scale)
            }
            (Op::Map(Func::Div | Func::Mul), &[sum, scale]) => (sum, scale),
            _ => return None,
        };
        let (&Op::Reduce(Fold::Sum, axes), &[operand]) = self.parts(sum) else {
            return None;
        };
        let count: Dim = self.graph[operand].ty.count(axes);
        let matches = match (&node.op, &self.graph[scale].op, count.as_fixed()) {
            (Op::Map(Func::Div), Op::Size(dim), _) => *dim == count,
            (Op::Map(Func::Div), Op::Const(number), Some(count)) => number.to_f64() == count as f64,
            (Op::Map(Func::Mul), Op::Const(number), Some(count)) => {
                number.to_f64() == 1.0 / count as f64
            }
            _ => false,
        };
        matches.then_some((operand, axes))
    }

    /// For a sum of weighted exponentials of which one is `exp(0)`, the least weight.
    pub fn shifted_sum_floor(self, node: &Node) -> Option<f64> {
        let (weight, exponent) = self.weighted_exponential(*node.args.last()?)?;
        let is_shifted = match (&node.op, &node.args[..]) {
            (&Op::Reduce(Fold::Sum, axes), _) => self.touches_zero(exponent, axes),
            (&Op::Recurrence(axis), &[decay, _]) => {
                let (1.0, decay) = self.weighted_exponential(decay)? else {
                    return None;
                };
                let ((Op::Map(Func::Sub), &[before, top]), (Op::Map(Func::Sub), &[x, same])) =
                    (self.parts(decay), self.parts(exponent))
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

    /// The least `w`, which is positive, and the `a` of `w * exp(a)`.
    fn weighted_exponential(self, term: NodeId) -> Option<(f64, NodeId)> {
        let exponent = |id: NodeId| match self.parts(id) {
            (Op::Map(Func::Exp | Func::Exp2), &[exponent]) => Some(exponent),
            _ => None,
        };
        let weighted = |weight: NodeId, id| {
            Some((self.ranges[weight].lo, exponent(id)?)).filter(|&(least, _)| least > 0.0)
        };
        match self.parts(term) {
            (Op::Map(Func::Mul), &[a, b]) => weighted(a, b).or_else(|| weighted(b, a)),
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
