//! Respells what a dialect has no op for.

use super::Dialect::{self, Linalg, StableHlo, Tosa};
use actlow_ir::{Builder, Check, DType, Dim, Error, Func, Graph, Node, Op, Rule, Value};
use std::f64::consts::{LN_2, LOG2_E};

/// The same graph, in which every gather is within its axis.
pub(super) fn legalised(graph: &Graph, dialect: Dialect) -> Result<Graph, Error> {
    let builder = Builder::new();
    builder.declare_inputs_of(graph);
    let mut values = vec![None; graph.nodes().len()];
    for (id, node) in graph.live() {
        builder.at(node.origin);
        let args: Vec<_> = node
            .args
            .iter()
            .filter_map(|arg| values[arg.index()])
            .collect();
        let respelled = respelled(node, &args, dialect);
        values[id.index()] = Some(respelled.unwrap_or_else(|| builder.copy(node, &args)));
    }
    for output in graph.outputs() {
        if let Some(value) = values[output.node.index()] {
            builder.output(&output.name, value);
        }
    }
    builder.finish()
}

fn respelled<'b>(node: &Node, args: &[Value<'b>], dialect: Dialect) -> Option<Value<'b>> {
    match (&node.op, args) {
        (&Op::Map(func), _) => function(func, args, dialect),
        (Op::Checked(check), &[index]) => checked(check, index),
        (&Op::Gather(axis), &[data, index]) => {
            let size = &data.ty().shape[axis];
            let last = data.builder().size(&(size - &Dim::fixed(1)), DType::I32);
            let inside = index.clamp(0.0, last);
            let zero = data.builder().constant(0.into(), data.dtype());
            Some(inside.equals(index).select(data.gather(axis, inside), zero))
        }
        _ => None,
    }
}

fn function<'b>(func: Func, args: &[Value<'b>], dialect: Dialect) -> Option<Value<'b>> {
    let (x, dtype) = (args[0], args[0].dtype());
    let like = |whole: i64| x.builder().constant(whole.into(), dtype);
    Some(match (func, dialect) {
        // No dialect has a fence. This is `x`, and LLVM does not see that, even with fast math.
        (Func::Fence | Func::Keep, _) if dtype.is_float() => x.maximum(x.minimum(0.0)),
        (Func::Fence | Func::Keep, _) => x,
        (Func::IsInf, Tosa) => x.abs().gt(dtype.largest()),
        (Func::Binade | Func::IsInf, _) if dtype != DType::F32 => {
            let result = x.cast(DType::F32).map(func);
            result.cast(if func == Func::Binade {
                dtype
            } else {
                DType::Bool
            })
        }
        (Func::Sign, Linalg | Tosa) => x.gt(0.0).select(like(1), x.lt(0.0).select(like(-1), x)),
        (Func::Recip, Linalg | StableHlo) => like(1) / x,
        (Func::Neg, Linalg) if dtype.is_int() => like(0) - x,
        (Func::Not, Linalg) => x.equals(like(0)),
        (Func::Ne, Tosa) if dtype != DType::Bool => !x.equals(args[1]),
        (Func::Div, Tosa) => x * args[1].recip(),
        (Func::Fma, Tosa | StableHlo) => x * args[1] + args[2],
        (Func::Exp2, Tosa | StableHlo) => (x * LN_2).exp(),
        (Func::Log2, Tosa | StableHlo) => x.log() * LOG2_E,
        _ => return None,
    })
}

/// A position, or -1 for an index that is bad or ignored. Nothing can report it.
fn checked<'b>(check: &Check, index: Value<'b>) -> Option<Value<'b>> {
    let (builder, index) = (index.builder(), index.cast(DType::I64));
    let whole = |x: i64| builder.constant(x.into(), DType::I64);
    let (limit, nowhere) = (
        builder.size(&check.limit, DType::I64),
        whole(Rule::NOWHERE.into()),
    );
    let position = match check.rule {
        Rule::Index => index,
        Rule::Ignoring(ignored) => index.equals(whole(ignored)).select(nowhere, index),
        Rule::Signed => index.lt(0.0).select(index + limit, index),
        _ => return None,
    };
    let is_inside = position.ge(0.0) & position.lt(limit);
    Some(is_inside.select(position, nowhere).cast(DType::I32))
}
