//! Bounds that come from how values were made, such as `x <= max(x)`.

use super::Ranges;
use actlow_ir::{Axes, Fold, Func, Graph, Interval, NodeId, Op};

/// How many operands deep a relation is looked for.
pub const REACH: u32 = 8;

/// What the structure of a graph says about its values, beyond their separate ranges.
#[derive(Clone, Copy)]
pub(crate) struct Relations<'a> {
    pub graph: &'a Graph,
    pub ranges: &'a Ranges,
}

impl<'a> Relations<'a> {
    pub(super) fn parts(self, id: NodeId) -> (&'a Op, &'a [NodeId]) {
        (&self.graph[id].op, &self.graph[id].args)
    }

    /// The operand of `id` if that is a cast, and otherwise `id`.
    pub(super) fn uncast(self, id: NodeId) -> NodeId {
        match self.parts(id) {
            (Op::Cast, &[operand]) => operand,
            _ => id,
        }
    }

    /// The range of `value` where `condition` is `outcome`.
    pub(super) fn given(self, condition: NodeId, outcome: bool, value: NodeId) -> Interval {
        let range = self.ranges[value];
        let uncast = self.uncast(value);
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
    pub(super) fn at_most(self, a: NodeId, b: NodeId, reach: u32) -> bool {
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
    pub(super) fn ratio_bound(self, a: NodeId, b: NodeId, reach: u32) -> f64 {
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
            (Op::Map(Func::Mul | Func::Div), _)
                if let Some((x, factor)) = self.as_positive_multiple(b) =>
            {
                self.ratio_bound(a, x, reach) / factor
            }
            (Op::Map(Func::Sqrt), &[squares]) => self.normalised_bound(a, squares),
            // A scale is floored at the smallest normal, which covers the binade of a subnormal.
            (Op::Map(Func::Binade), &[x]) => 2.0 * self.ratio_bound(a, x, reach),
            (Op::Map(Func::Max), &[x, y]) => self
                .ratio_bound(a, x, reach)
                .min(self.ratio_bound(a, y, reach)),
            (Op::Map(Func::Min), &[x, cap]) => self
                .ratio_bound(a, x, reach)
                .max(self.ranges[a].magnitude() / self.ranges[cap].lo),
            (
                Op::Reduce(Fold::Max | Fold::Sum, _)
                | Op::Scan {
                    fold: Fold::Max,
                    exclusive: false,
                    ..
                },
                &[x],
            ) => self.ratio_bound(a, x, reach),
            (Op::Map(Func::Add), &[x, y]) if self.ranges[x].lo.min(self.ranges[y].lo) >= 0.0 => {
                self.ratio_bound(a, x, reach)
                    .min(self.ratio_bound(a, y, reach))
            }
            _ => f64::INFINITY,
        }
    }

    /// A bound on `|x| / sqrt(squares)`, where `squares` is at least a share of `sum(x * x)`.
    pub(super) fn normalised_bound(self, x: NodeId, squares: NodeId) -> f64 {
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
            // A variance divides by less than its count.
            _ => match self.parts(mean) {
                (Op::Map(Func::Div), &[sum, count]) if self.ranges[count].lo > 0.0 => {
                    let is_own = self.summed_squares(sum, REACH).is_some_and(|it| it.0 == x);
                    if is_own {
                        self.ranges[count].hi.sqrt()
                    } else {
                        f64::INFINITY
                    }
                }
                _ => f64::INFINITY,
            },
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
    pub(super) fn unguarded(self, id: NodeId) -> Option<NodeId> {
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
}
