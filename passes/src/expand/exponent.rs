//! Prepares the operand of an exponential, where a rounding error costs the most.

use super::Built;
use super::demand::Demand;
use super::expander::{Ranged, two_to};
use super::exponential::SATURATED;
use super::lowering::Lowering;
use super::pair::{Pair, Scaled};
use actlow_ir::target::Rounding;
use actlow_ir::{Func, NodeId, Op};

/// How many operands deep constants are gathered, and an exponent is carried in pairs.
const REACH: u32 = 8;

/// Gathered factors keep within two to this power either way, so that their squares fit.
const LARGEST_FACTOR: i32 = 60;

/// Pairs keep below two to this power, so that no step of their arithmetic overflows.
const LARGEST_PAIR: i32 = 122;

impl<'b> Lowering<'_, 'b> {
    /// `factor` times a node, with its constant factors gathered into one.
    pub(super) fn scaled(
        &self,
        mut factor: f64,
        mut id: NodeId,
        demand: Demand,
        built: &Built<'b>,
    ) -> Scaled<'b> {
        let mut magnitude = false;
        for _ in 0..REACH {
            let node = &self.graph[id];
            id = match self.constant_factor(id) {
                Some((more, rest))
                    if libm::log2((factor * more).abs()).abs() < LARGEST_FACTOR.into() =>
                {
                    factor *= if magnitude { more.abs() } else { more };
                    rest
                }
                _ if node.op == Op::Map(Func::Abs) => {
                    magnitude = true;
                    node.args[0]
                }
                _ if let Some(rest) = self.under_saturating_clamp(factor, id) => rest,
                _ => break,
            };
        }

        let exact_residuals = !self.target.regroups && self.target.rounding == Rounding::Nearest;
        let paired = exact_residuals && demand >= Demand::Full && !self.reduced[id.index()];
        let mut range = self.ranges[id];
        let has_room = (range.magnitude() * factor).abs() <= two_to(LARGEST_PAIR);
        let mut pair = self.pair(id, if paired && has_room { REACH } else { 0 }, built);
        if magnitude {
            (pair, range) = (pair.abs(), range.map(Func::Abs));
        }
        Scaled {
            factor,
            x: Ranged::new(pair.high, range),
            low: pair.low,
            paired,
        }
    }

    /// The operand of a clamp so far out that it changes nothing. The expansion brings its own.
    fn under_saturating_clamp(&self, factor: f64, id: NodeId) -> Option<NodeId> {
        let (func, x, bound) = self.clamp(id)?;
        let outwards = if func == Func::Max { -bound } else { bound };
        (outwards * factor.abs() >= SATURATED).then_some(x)
    }

    /// `Max` or `Min`, its operand, and its constant bound.
    fn clamp(&self, id: NodeId) -> Option<(Func, NodeId, f64)> {
        let Op::Map(func @ (Func::Max | Func::Min)) = self.graph[id].op else {
            return None;
        };
        let (bound, x) = self.constant_and_other(id)?;
        Some((func, x, bound))
    }

    fn constant_and_other(&self, id: NodeId) -> Option<(f64, NodeId)> {
        let args = &self.graph[id].args;
        (0..2).find_map(|side| Some((self.constants.get(args[side])?, args[1 - side])))
    }

    fn constant_factor(&self, id: NodeId) -> Option<(f64, NodeId)> {
        let node = &self.graph[id];
        match (&node.op, &node.args[..]) {
            (Op::Map(Func::Neg), &[x]) => Some((-1.0, x)),
            (Op::Map(Func::Mul), _) => self.constant_and_other(id),
            (Op::Map(Func::Div), &[a, b]) => Some((self.constants.get(b)?.recip(), a)),
            (Op::Cast, &[x]) if self.graph[x].ty.dtype.is_float() => Some((1.0, x)),
            _ => None,
        }
    }

    /// A node with its rounding error, as far as it is a polynomial within `reach`.
    fn pair(&self, id: NodeId, reach: u32, built: &Built<'b>) -> Pair<'b> {
        let node = &self.graph[id];
        let rounded = built.get(id);
        let is_moderate = |id: NodeId| self.ranges[id].magnitude() <= two_to(LARGEST_PAIR);
        if reach == 0 || !is_moderate(id) {
            return Pair::exact(rounded);
        }
        if let Some(constant) = self.constants.get(id) {
            return Pair::constant(rounded, constant);
        }
        let pair = |id| self.pair(id, reach - 1, built);
        match (&node.op, &node.args[..]) {
            (Op::Map(Func::Neg), &[x]) => pair(x).neg(),
            (Op::Map(Func::Abs), &[x]) => pair(x).abs(),
            _ if let Some((func, x, bound)) = self.clamp(id) => {
                let limited = pair(x).limit(func, bound);
                // To an interval, the low part is as large as the operand was before its clamp.
                let reach = self.ranges[id].magnitude();
                let narrows = 2.0 * reach < self.ranges[x].magnitude();
                let low = limited.low.map(|low| {
                    if narrows {
                        low.clamp(-reach, reach)
                    } else {
                        low
                    }
                });
                Pair { low, ..limited }
            }
            _ if let Some((factor, x)) = self.constant_factor(id)
                && factor.abs() < two_to(LARGEST_FACTOR) =>
            {
                pair(x).scale(factor)
            }
            (_, args) if !args.iter().all(|&arg| is_moderate(arg)) => Pair::exact(rounded),
            (Op::Map(Func::Add), &[a, b]) => pair(a).add(pair(b)),
            (Op::Map(Func::Sub), &[a, b]) => pair(a).add(pair(b).neg()),
            (Op::Map(Func::Mul), &[a, b]) => pair(a).mul(pair(b)),
            (Op::Map(Func::Fma), &[a, b, c]) => pair(a).mul(pair(b)).add(pair(c)),
            _ => Pair::exact(rounded),
        }
    }
}
