//! The words of findings.

use super::accuracy::unbounded_outside;
use super::confirm::Judge;
use super::number::Short;
use super::{Finding, Kind, Proof, Witness};
use actlow_ir::target::Formula;
use actlow_ir::{Combine, DType, Func, Interval, Node, NodeId, Op, Origin};

/// A finding at `id`. Without a witness it says what would settle the doubt, given the `proof`.
pub fn finding(
    judge: &Judge<'_>,
    id: NodeId,
    kind: Kind,
    witness: Option<Witness>,
    regrouped: bool,
    proof: &Proof,
) -> Finding {
    let (node, target) = (&judge.program.graph()[id], &judge.program.target().name);
    let (subject, dtype) = (subject(judge, node), node.ty.dtype);
    let message = match (kind, &witness) {
        (Kind::ResultTooLarge, witness) => {
            let name = witness.as_ref().map_or("", |witness| &witness.output);
            let output = judge
                .source
                .outputs()
                .iter()
                .find(|output| output.name == name);
            let dtype = output.map_or(dtype, |output| judge.source[output.node].ty.dtype);
            format!("the real value of `{name}` does not fit {dtype}")
        }
        (Kind::Overflow, Some(_)) => format!("{subject} overflows on {target}"),
        (Kind::Overflow, None) => format!("{subject} may overflow on {target}"),
        (Kind::Invalid, Some(_)) => format!("{subject} has no finite value on {target}"),
        (Kind::Invalid, None) => format!("{subject} may have no finite value on {target}"),
        (Kind::OutsideDomain, Some(_)) => format!("{subject} leaves its domain on {target}"),
        (Kind::OutsideDomain, None) => format!("{subject} may leave its domain on {target}"),
        (Kind::NonFinite, Some(_)) => format!("{subject} reads an infinity on {target}"),
        (Kind::NonFinite, None) => format!("{subject} may read an infinity on {target}"),
        (Kind::UnknownOp, _) => format!("{subject} is not known"),
    };
    let has_no_value = witness
        .as_ref()
        .is_some_and(|witness| !witness.right.is_finite());
    let too_short = (has_no_value || (witness.is_none() && kind == Kind::Invalid))
        .then(|| super::correction::remedy(judge.source, witness.as_ref()));
    let remedy = match kind {
        Kind::ResultTooLarge => "promise a narrower range; no rewrite makes the result fit",
        Kind::Invalid if has_no_value => "promise a range in which the formula has a value",
        _ if regrouped => {
            "wrap a part in `keep(...)` to fix the grouping, or promise a narrower range"
        }
        _ => "use a stable form, or promise a narrower range",
    };
    let excuse = match proof.exhausted_at {
        Some(first) if first <= id => "; the prover's budget for cases had run out",
        _ => "",
    };
    Finding {
        node: id,
        origin: node.origin,
        op: node.op.name(),
        kind,
        message,
        computed_as: computed_as(judge, node, kind, regrouped),
        settled_by: witness
            .is_none()
            .then(|| settled_by(judge, node, kind, regrouped, &proof.ranges) + excuse),
        witness,
        remedy: too_short.flatten().unwrap_or_else(|| remedy.into()),
    }
}

pub fn warning(judge: &Judge<'_>, id: NodeId) -> String {
    let (subject, target) = (
        subject(judge, &judge.program.graph()[id]),
        &judge.program.target().name,
    );
    match unbounded_outside(judge.program, id) {
        Some(Interval { lo, hi }) => {
            let bounds =
                format!("only an absolute error bound, and none outside [{lo:.2}, {hi:.2}]");
            format!("{subject} has {bounds}, on {target}")
        }
        None => format!("{subject} loses digits to cancellation on {target}"),
    }
}

/// The one op that the user wrote at the place of `node`, if there is just one.
fn written<'a>(judge: &Judge<'a>, node: &Node) -> Option<&'a Op> {
    let computes = |op: &Op| !op.is_layout() && !matches!(op, Op::Const(_) | Op::Cast);
    let nodes = judge.source.nodes().map(|(_, own)| own);
    let mut here = nodes.filter(|own| own.origin == node.origin && computes(&own.op));
    let first = here
        .next()
        .filter(|_| node.origin != Origin::default() && computes(&node.op))?;
    here.next().is_none().then_some(&first.op)
}

fn noun(op: &Op) -> &'static str {
    match op {
        Op::Map(Func::Add) => "addition",
        Op::Map(Func::Sub) => "subtraction",
        Op::Map(Func::Mul) => "multiplication",
        Op::Map(Func::Div) => "division",
        Op::Map(Func::Fma) => "multiply-add",
        Op::Segments(fold, _) => Combine::from(*fold).name(),
        Op::Scatter { combine, .. } => combine.name(),
        op => op.name(),
    }
}

fn subject(judge: &Judge<'_>, node: &Node) -> String {
    let noun = noun(written(judge, node).unwrap_or(&node.op));
    match node.origin.within {
        Some(call) if call != noun => format!("{noun} in {call}"),
        _ => noun.into(),
    }
}

fn computed_as(judge: &Judge<'_>, node: &Node, kind: Kind, regrouped: bool) -> Option<String> {
    let builtin = match node.op {
        Op::Map(func) => judge.program.target().builtin(func),
        _ => None,
    };
    let formula = builtin.and_then(|builtin| builtin.formulas.first());
    let magnitudes = builtin.and_then(|builtin| builtin.magnitudes);
    Some(match (kind, formula, magnitudes) {
        (Kind::ResultTooLarge, ..) => return None,
        (Kind::NonFinite, ..) => "this target assumes that every operand is finite".into(),
        _ if regrouped => "this target may regroup the arithmetic around it".into(),
        (_, Some(Formula::TanhFromExp), _) => "computed as (e^2u - 1) / (e^2u + 1)".into(),
        (_, Some(Formula::TanhFromSinhCosh), _) => "computed as sinh(u) / cosh(u)".into(),
        (_, Some(Formula::PowFromLog), _) => "computed as exp2(y * log2(x))".into(),
        (_, Some(Formula::SqrtFromRsqrt), _) => "computed as 1 / rsqrt(x)".into(),
        (Kind::OutsideDomain, _, Some(Interval { lo, hi })) => {
            format!(
                "defined only for divisors from 2^{} to 2^{}",
                lo.log2(),
                hi.log2()
            )
        }
        _ if written(judge, node).is_some_and(|op| *op != node.op) => {
            format!("in the {} that helps to compute it", noun(&node.op))
        }
        (Kind::Overflow, ..) => {
            let dtype = node.ty.dtype;
            format!(
                "computed in {dtype}, which ends at {}",
                Short::of(DType::F32, dtype.largest())
            )
        }
        _ => return None,
    })
}

fn settled_by(
    judge: &Judge<'_>,
    node: &Node,
    kind: Kind,
    regrouped: bool,
    ranges: &[Option<Interval>],
) -> String {
    let show = |Interval { lo, hi }| {
        format!(
            "[{}, {}]",
            Short::of(DType::F32, lo),
            Short::of(DType::F32, hi)
        )
    };
    let largest = node.ty.dtype.largest();
    let below = |x: f64| format!("an operand below {:.2}", x - 0.01);
    let needed = match (kind, &node.op) {
        (Kind::NonFinite, _) => "finite operands".into(),
        (_, Op::Map(Func::Exp)) => below(largest.ln()),
        (_, Op::Map(Func::Exp2)) => below(largest.log2()),
        (_, Op::Map(Func::Log | Func::Log2 | Func::Rsqrt | Func::Sqrt)) => {
            "a positive operand".into()
        }
        (Kind::Invalid, Op::Map(Func::Pow)) => "a positive base".into(),
        (Kind::Invalid | Kind::OutsideDomain, Op::Map(Func::Div | Func::Recip)) => {
            let least = node.ty.dtype.min_normal();
            format!(
                "a divisor of magnitude in {}",
                show(Interval::new(least, least.recip()))
            )
        }
        _ if regrouped => format!(
            "every partial sum and product in {}",
            show(Interval::symmetric(largest))
        ),
        _ => format!("a result in {}", show(Interval::symmetric(largest))),
    };
    let graph = judge.program.graph();
    let variable = node
        .args
        .iter()
        .filter(|&&arg| !node.op.is_indexed() || graph[arg].ty.dtype == node.ty.dtype)
        .filter(|&&arg| graph[arg].constant().is_none());
    let known: Vec<_> = variable
        .filter_map(|arg| ranges[arg.index()].map(show))
        .collect();
    match known.len() {
        0 => format!("a proof needs {needed}"),
        1 => format!(
            "a proof needs {needed}; the operand is only known to be in {}",
            known[0]
        ),
        _ => format!(
            "a proof needs {needed}; the operands are only known to be in {}",
            known.join(" and ")
        ),
    }
}
