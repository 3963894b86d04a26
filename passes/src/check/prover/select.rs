//! The state of a `Select`, whose condition says something of the arm that it takes.

use super::Prover;
use super::power::Power;
use super::relations::{Known, Relations};
use super::sets::{Floats, Reals};
use actlow_ir::{Func, Interval, Node, NodeId, Op};

impl Prover<'_> {
    pub(super) fn select(&self, node: &Node) -> Known {
        let condition = self.value(node.args[0]).floats;
        let possible = [condition.finite.sides[1].is_some(), condition.finite.zero];
        let [yes, no] = [0, 1].map(|index| {
            let arm = node.args[1 + index];
            let value = self.value(arm);
            let floats = self.given(node.args[0], index == 0, arm, value.floats, 0);
            possible[index].then(|| value.clone().with_floats(floats))
        });
        let either = match (yes, no) {
            (Some(a), Some(b)) if a.floats.is_plain() && b.floats.is_plain() => {
                let mut either = Known::real(Func::Select, &[&a, &b]).unwrap_or_default();
                either
                    .power
                    .supplement(&self.guarded(node.args[0], [&a, &b]));
                either
            }
            (Some(a), Some(b)) => a.floats.union(b.floats).into(),
            (a, b) => a.or(b).unwrap_or_default(),
        };
        let wrong = either.floats.wrong || condition.wrong;
        let floats = Floats {
            wrong,
            ..either.floats
        };
        either.with_floats(floats)
    }

    /// Narrows the `values` of `arm` to where `condition` has the truth value `holds`.
    fn given(
        &self,
        condition: NodeId,
        holds: bool,
        arm: NodeId,
        values: Floats,
        depth: u32,
    ) -> Floats {
        let Node {
            op: Op::Map(func),
            args,
            ..
        } = &self.graph[condition]
        else {
            return values;
        };
        let arm = self.unwrapped(arm);
        match func {
            _ if depth > 3 || !self.has_one_value(arm) => values,
            Func::Not => self.given(args[0], !holds, arm, values, depth + 1),
            Func::And | Func::Or if holds == (*func == Func::And) => {
                let narrow = |values, &part| self.given(part, holds, arm, values, depth + 1);
                args.iter().fold(values, narrow)
            }
            Func::IsInf if !holds && self.unwrapped(args[0]) == arm => Floats {
                infinite: [false; 2],
                ..values
            },
            Func::Lt | Func::Le | Func::Eq | Func::Ne => (0..2).fold(values, |values, side| {
                self.compared(
                    *func,
                    holds,
                    [args[side], args[1 - side]],
                    side == 1,
                    arm,
                    values,
                )
            }),
            _ => values,
        }
    }

    /// Narrows `arm` where it, or its magnitude, is the first of the `operands` of a comparison.
    fn compared(
        &self,
        func: Func,
        holds: bool,
        [own, other]: [NodeId; 2],
        swapped: bool,
        arm: NodeId,
        values: Floats,
    ) -> Floats {
        let (compared, dtype) = (&self.graph[self.unwrapped(own)], self.graph[own].ty.dtype);
        let by_magnitude =
            compared.op == Op::Map(Func::Abs) && self.unwrapped(compared.args[0]) == arm;
        let bound = self.read(other, self.rules.target.flushes).floats;
        let applies = (by_magnitude || self.unwrapped(own) == arm) && !bound.is_tainted();
        let Some(bound) = bound.hull().filter(|_| applies) else {
            return values;
        };
        let strict = holds == (func == Func::Lt);
        let (range, excludes) = match func {
            Func::Eq | Func::Ne if holds == (func == Func::Eq) => (bound, None),
            Func::Eq | Func::Ne => (Interval::ALL, (bound.lo == bound.hi).then_some(bound.lo)),
            _ if holds != swapped => (
                Interval::new(f64::NEG_INFINITY, bound.hi),
                strict.then_some(bound.hi),
            ),
            _ => (
                Interval::new(bound.lo, f64::INFINITY),
                strict.then_some(bound.lo),
            ),
        };
        let admits = |x: f64| range.contains(x) && excludes != Some(x);
        let mut allowed = Reals {
            zero: admits(0.0),
            ..range.into()
        };
        let mut infinite = [f64::NEG_INFINITY, f64::INFINITY].map(admits);
        if by_magnitude {
            allowed.sides[0] = allowed.sides[1];
            infinite[0] = infinite[1];
        }
        if allowed.zero && dtype.is_float() && self.rules.target.flushes {
            let subnormal = dtype
                .min_normal()
                .max(self.graph[arm].ty.dtype.min_normal());
            allowed = allowed.union(Interval::symmetric(subnormal).into());
        }
        let mut finite = values.finite.meet(allowed);
        // A cast between the arm and the comparison may have flushed a value that was not zero.
        let uncast = self.value(arm).finite().meet(allowed);
        finite.zero |=
            values.finite.zero && self.rules.flushed(self.graph[arm].ty.dtype, uncast).zero;
        let infinite = [0, 1].map(|side| infinite[side] && values.infinite[side]);
        Floats {
            finite,
            infinite,
            ..values
        }
    }

    /// The lower bounds of one arm that still hold where the other is taken only for small values of
    /// something related, as in `where(s < tiny, 0, sqrt(s))`.
    fn guarded(&self, condition: NodeId, arms: [&Known; 2]) -> Relations<Power> {
        let mut found = Relations::default();
        let Node {
            op: Op::Map(Func::Lt | Func::Le),
            args,
            ..
        } = &self.graph[condition]
        else {
            return found;
        };
        for (small, bound, usual) in [(args[0], args[1], arms[1]), (args[1], args[0], arms[0])] {
            let flushed = self.graph[small].ty.dtype.min_normal();
            let (small, bound) = (self.value(small), self.value(bound).floats);
            let reach = bound.finite.reach()[1]
                .max(small.finite().reach()[0])
                .max(flushed);
            found.supplement(&usual.power.map(|anchor, form| {
                let mut guards = small.power.0.iter().filter(|_| bound.is_plain());
                guards.find_map(|&(own, guard)| {
                    Some((anchor.merge(own)?, form.guarded(guard, 1.01 * reach)?))
                })
            }));
        }
        found
    }
}
