//! An op of your own, and the rule that makes it safe. The checker still judges the result.
//!
//!     cargo run --example own_rule --features unstable

use actlow::ops::Func;
use actlow::unstable::{Op, Rule, Term, lower_with_rules};
use actlow::{Builder, DType, Error, Graph, Options, Target, Type};

/// Like softplus, it rises from 0 to a line. Its `exp` overflows long before it does.
const RAMP: Op<1> = Op::new("ramp", |[x]| x.exp().map(Func::Asinh));

pub(crate) const ASINH_OF_EXP: Rule = Rule::new(
    "asinh-of-exponential",
    "asinh(exp(a)) = a + log1p(sqrt(1 + exp(-2a)))",
    asinh_of_exp,
);

fn asinh_of_exp(term: Term<'_>) -> Option<Term<'_>> {
    let [operand] = term.operands_of(Func::Asinh)?;
    let [a] = operand.operands_of(Func::Exp)?;
    if a.range().hi <= 0.0 {
        return None;
    }
    // A kernel computes both arms, so both read an exponential that cannot overflow.
    let small = (-a.map(Func::Abs)).map(Func::Exp);
    let root = (a.constant(1.0) + small * small).map(Func::Sqrt);
    let is_positive = a.constant(0.0).with(Func::Lt, a);
    Some(is_positive.select(a + root.map(Func::Log1p), small.map(Func::Asinh)))
}

pub(crate) fn graph() -> Result<Graph, Error> {
    let builder = Builder::new();
    let x = builder.input("x", Type::new(DType::F32, ["n"]));
    builder.output("y", RAMP.apply([x]));
    builder.finish()
}

pub(crate) fn main() -> Result<(), Error> {
    let (graph, target) = (graph()?, Target::metal());
    for finding in actlow::lower(&graph, &target)?.report.findings {
        let op = finding.origin.within.unwrap_or(finding.op);
        println!("without the rule: in `{op}`, {}", finding.message);
    }
    let lowered = lower_with_rules(&graph, &target, &Options::default(), &[ASINH_OF_EXP])?;
    println!("with it: {}", lowered.report.verdict);
    for rewrite in &lowered.rewrites {
        println!("  {rewrite}");
    }
    Ok(())
}
