//! The state of an op that its target may regroup with its neighbours.

use super::power::Power;
use super::regroup::{Grouping, Tree};
use super::relations::{Known, Relations};
use super::rules::{Call, Rules};
use super::sets::Reals;
use super::{Prover, State};
use crate::check::Kind;
use actlow_ir::{DType, Func, Interval, Node, NodeId, Op};
use smallvec::SmallVec;

/// A node of a tree. Each use may compute it differently, so only its real value is the same to all.
#[derive(Clone, Debug)]
pub struct InTree {
    /// What the tree gives on its leaves without any rounding.
    pub real: Known,
    pub bounds: Tree,
    /// What is otherwise known of every computed value.
    pub limit: Reals,
    /// The relations of every computed value, where the op can only run as it is written.
    power: Relations<Power>,
}

impl InTree {
    /// The value that an op outside the tree reads.
    pub fn computed(&self, rules: Rules<'_>, dtype: DType) -> Known {
        let grouping = Grouping { rules, dtype };
        let tree = self.bounds.within(self.real.finite());
        let values = grouping
            .computed((tree, self.real.finite()))
            .meet(self.limit);
        let mut computed = self.real.inexact(grouping.error(tree), values.into());
        if !self.power.0.is_empty() {
            let inferred = std::mem::replace(&mut computed.power, self.power.clone());
            computed.power.supplement(&inferred);
        }
        computed
    }
}

/// An operand or an intermediate result in a tree.
type Part<'a> = (Tree, &'a Known);

fn branch((tree, real): Part<'_>) -> (Tree, Reals) {
    (tree.within(real.finite()), real.finite())
}

impl Prover<'_> {
    pub(super) fn in_tree(&self, id: NodeId, func: Func) -> State {
        let node = &self.graph[id];
        let grouping = Grouping {
            rules: self.rules,
            dtype: node.ty.dtype,
        };
        let parts = node.args.iter().map(|arg| match &self.states[arg.index()] {
            State {
                tree: Some(tree), ..
            } => (tree.bounds, &tree.real),
            State { value, .. } => (grouping.leaf(value.finite()), value),
        });
        let parts: SmallVec<[Part<'_>; 3]> = parts.collect();
        let plain = parts.iter().all(|(_, known)| known.floats.is_plain());
        let non_finite = (!plain).then_some((Kind::NonFinite, false));
        let (mut bounds, mut real, pole) = combine(grouping, func, &parts, self.role(id).shared);
        real.floats.finite = real.finite().meet(self.residual(node));
        let reached = parts.iter().all(|(_, known)| !known.finite().is_empty());
        let regrouped = pole.or(grouping.fault(bounds)).filter(|_| reached);
        let fault = non_finite.or_else(|| {
            let kind = regrouped?;
            // Operands that flush move the real result by far less than this.
            let near = Reals::from(Interval::symmetric(real.finite().magnitudes().hi.max(1e3)));
            let exact_operands = parts.iter().all(|(tree, _)| tree.ops == 0);
            match self
                .as_written(node, func, if exact_operands { near } else { Reals::ALL })
                .1
            {
                Some(kind) => Some((kind, false)),
                None => (!bounds.is_single()).then_some((kind, true)),
            }
        });
        let limit = self.few_ways(id, func, &parts, real.finite());
        if fault.is_some() {
            // What follows is judged on the runs that did not fault here.
            let fits = Interval::symmetric(node.ty.dtype.largest());
            real.floats.finite = real.finite().meet(fits.into());
            if !self.role(id).cleared {
                bounds = bounds.survived(node.ty.dtype);
            }
        }
        State {
            value: Known::default(),
            tree: Some(Box::new(InTree {
                real,
                bounds,
                limit,
                power: self.as_square(node),
            })),
            fault,
        }
    }

    /// The relations of the square of a sum, which stays whole. Its error is then small beside the
    /// square wherever that of the sum is small beside the sum.
    fn as_square(&self, node: &Node) -> Relations<Power> {
        let is_sum = |id: NodeId| {
            matches!(
                self.graph[id].op,
                Op::Map(Func::Add | Func::Sub | Func::Fma)
            )
        };
        match (&node.op, &node.args[..]) {
            (Op::Map(Func::Mul), &[a, b]) if a == b && is_sum(a) => {
                self.map(node, Func::Mul).value.power
            }
            _ => Relations::default(),
        }
    }

    /// The results and the fault of the op on its operands' computed values.
    fn as_written(&self, node: &Node, func: Func, limit: Reals) -> (Reals, Option<Kind>) {
        let args: SmallVec<[_; 3]> = node
            .args
            .iter()
            .map(|&arg| self.value(arg).floats)
            .collect();
        let effect = self.rules.apply(
            Call {
                limit,
                ..self.call(node, func)
            },
            &args,
        );
        (effect.floats.finite, effect.fault)
    }

    /// Bounds a tree so small that it can only run as written or fused. Rounding is then monotonic,
    /// which error bounds forget: `1 - t * t` is never negative for `|t| <= 1`.
    fn few_ways(&self, id: NodeId, func: Func, parts: &[Part<'_>], real: Reals) -> Reals {
        let node = &self.graph[id];
        let ops: u32 = parts.iter().map(|(tree, _)| tree.ops.min(2)).sum();
        let terms = parts.iter().all(|(tree, _)| tree.is_term());
        let factors = self.role(id).shared != [false; 2];
        let written = || self.as_written(node, func, Reals::ALL).0;
        match func {
            Func::Neg => written(),
            Func::Mul | Func::Add | Func::Sub if ops == 0 => {
                let flushes = parts
                    .iter()
                    .any(|(_, it)| it.finite().dips_below(node.ty.dtype.min_normal()));
                if flushes {
                    written()
                } else {
                    self.as_written(node, func, real).0
                }
            }
            Func::Add | Func::Sub if ops == 1 && terms && !factors => {
                let [a, b] = [0, 1].map(|index| {
                    let may_be_zero = self
                        .value(node.args[index])
                        .finite()
                        .flushed(node.ty.dtype)
                        .zero;
                    Reals {
                        zero: may_be_zero,
                        ..parts[index].1.finite()
                    }
                });
                let fused = self
                    .rules
                    .round(node.ty.dtype, a.combine(func, b))
                    .floats
                    .finite;
                written().union(self.rules.flushed(node.ty.dtype, fused))
            }
            _ => Reals::ALL,
        }
    }
}

/// The bounds and the real value of `func` on `parts`, and whether a divisor may be zero.
fn combine(
    grouping: Grouping<'_>,
    func: Func,
    parts: &[Part<'_>],
    shared: [bool; 2],
) -> (Tree, Known, Option<Kind>) {
    let real = |func, args: &[&Known]| Known::real(func, args).unwrap_or_default();
    let product = |a: Part<'_>, b: Part<'_>| {
        let known = real(Func::Mul, &[a.1, b.1]);
        let tree = match std::ptr::eq(a.1, b.1) {
            true => grouping.square(branch(a), known.finite()),
            false => grouping.product(branch(a), branch(b), known.finite(), shared[0]),
        };
        (tree, known)
    };
    let sum = |a: Part<'_>, b: Part<'_>, shared| {
        let known = real(Func::Add, &[a.1, b.1]);
        (
            grouping.sum(branch(a), branch(b), known.finite(), shared),
            known,
        )
    };
    let reciprocal = |a: Part<'_>| {
        let (tree, pole) = grouping.reciprocal(branch(a));
        (tree, real(Func::Recip, &[a.1]), pole)
    };
    let (tree, known) = match func {
        Func::Neg => (parts[0].0, real(func, &[parts[0].1])),
        Func::Add => sum(parts[0], parts[1], shared[0]),
        Func::Sub => sum(
            parts[0],
            (parts[1].0, &real(Func::Neg, &[parts[1].1])),
            shared[0],
        ),
        Func::Mul => product(parts[0], parts[1]),
        Func::Recip => return reciprocal(parts[0]),
        Func::Div => {
            let (inverse, inverted, pole) = reciprocal(parts[1]);
            let (tree, known) = product(parts[0], (inverse, &inverted));
            return (tree, known, pole);
        }
        _ => {
            let (tree, known) = product(parts[0], parts[1]);
            sum((tree, &known), parts[2], shared[1])
        }
    };
    (tree, known, None)
}
