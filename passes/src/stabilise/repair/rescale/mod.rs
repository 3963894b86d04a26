//! Divides by a power of two near the largest element before squaring or summing, and multiplies it
//! back at the end, for products and sums that leave f32 on the way to a modest result.

mod plan;
mod scaled;

use super::Context;
use crate::stabilise::Law;
use actlow_ir::{Error, Func, Graph, Node, NodeId, Op, Value};
use plan::Plan;
use scaled::{Scaled, apply, expm1};

const RESCALE: Law = Law::new(
    "rescale",
    "work on values divided by a power of two near the largest",
);

#[derive(Clone)]
struct Item<'b> {
    plain: Value<'b>,
    scaled: Option<Scaled<'b>>,
    /// Whether `plain` comes from `scaled`, because the direct way may leave f32.
    at_risk: bool,
}

pub fn repair<'b>(cx: Context<'b>) -> Result<Graph, Error> {
    let plan = Plan::new(cx.graph, cx.ranges);
    let step = |id: NodeId, node: &Node, args: &[Item<'b>]| {
        let mut plain = cx
            .builder
            .copy(node, &args.iter().map(|arg| arg.plain).collect::<Vec<_>>());
        let at_risk = plan.ends.contains(&id) || args.iter().any(|arg| arg.at_risk);
        let follows = plan.inside.contains(&id)
            || plan.ends.contains(&id)
            || matches!(node.op, Op::Map(Func::Mul | Func::Div | Func::Neg));
        let positive = |index: usize| cx.ranges[node.args[index]].lo > 0.0;
        let mut scaled = Some(args)
            .filter(|args| follows && args.iter().any(|arg| arg.scaled.is_some()))
            .and_then(|args| {
                if plan.inside.contains(&id) && node.op == Op::Map(Func::Expm1) {
                    expm1(&args[0])
                } else {
                    apply(node, args, &positive, cx.goal.caution)
                }
            });
        if let Some(result) = scaled.as_ref().filter(|_| at_risk) {
            cx.note(RESCALE, node);
            plain = result.value();
        }
        scaled = scaled.filter(|scaled| {
            scaled.degree() != 0 || (plan.inside.contains(&id) && !scaled.is_whole())
        });
        if let Some(&span) = plan.seeds.get(&id) {
            return Item {
                plain,
                scaled: Some(Scaled::seed(plain, span)),
                at_risk: false,
            };
        }
        Item {
            plain,
            at_risk: at_risk && scaled.is_some(),
            scaled,
        }
    };
    cx.rewrite(step, |item| item.plain)
}
