//! A caller's own op and rules.

#[path = "../../examples/own_rule.rs"]
mod own_rule;

use actlow::ops::Func;
use actlow::unstable::{Rule, Term, lower_with_rules};
use actlow::{DType, Device, Error, Form, Lowered, Options, Target, Tensor, Verdict};

fn lower(rule: Rule, target: &Target) -> Result<Lowered, Error> {
    lower_with_rules(&own_rule::graph()?, target, &Options::default(), &[rule])
}

#[test]
fn the_example_is_refuted_without_its_rule_and_proved_with_it() {
    own_rule::main().unwrap();
    let points = [-3e38, -50.0, -1.0, 0.0, 1e-3, 2.0, 100.0, 3e38];
    let x = Tensor::from_values(DType::F32, &[points.len()], points).unwrap();
    for target in Target::all() {
        let plain = actlow::lower(&own_rule::graph().unwrap(), &target).unwrap();
        assert_eq!(plain.report.findings[0].origin.within, Some("ramp"));

        let lowered = lower(own_rule::ASINH_OF_EXP, &target).unwrap();
        assert_eq!(lowered.report.verdict, Verdict::Proved, "{}", target.name);
        assert!(
            lowered
                .rewrites
                .iter()
                .any(|it| it.rule == "asinh-of-exponential")
        );

        let (device, inputs) = (Device::sim(None), std::slice::from_ref(&x));
        let run = actlow::run(lowered.program(), &target, Form::AsWritten, &device, inputs);
        for (got, x) in run.unwrap().outputs[0].values().zip(x.values()) {
            let right = if x > 50.0 {
                x + 2_f64.ln()
            } else {
                x.exp().asinh()
            };
            assert!((got - right).abs() <= 2e-6 * right + 1e-30, "{x}: {got}");
        }
    }
}

#[test]
fn the_checker_still_judges_what_a_rule_gives() {
    let graph = actlow::text::parse("input x: f32[n]\noutput y = asinh(exp(x)) * x").unwrap();
    let rules = [own_rule::ASINH_OF_EXP];
    let lowered = lower_with_rules(&graph, &Target::metal(), &Options::default(), &rules).unwrap();
    assert!(
        lowered
            .rewrites
            .iter()
            .any(|it| it.rule == "asinh-of-exponential")
    );
    assert_eq!(lowered.report.verdict, Verdict::Refuted);
    assert_eq!(lowered.report.findings[0].op, "mul");
}

fn exponent(term: Term<'_>) -> Option<Term<'_>> {
    let [operand] = term.operands_of(Func::Asinh)?;
    operand.operands_of(Func::Exp).map(|[a]| a)
}

#[test]
fn a_wrong_rule_is_an_error_that_names_it() {
    let error = |rule| lower(rule, &Target::metal()).unwrap_err().message;
    assert_eq!(
        error(Rule::new("rough", "", exponent)),
        "the rule `rough` is not an identity: its two sides differ at a sample point"
    );
    assert_eq!(
        error(Rule::new("short", "", |term| Some(
            exponent(term)?.map(Func::Add)
        ))),
        "the rule `short` gives `add` 1 of 2 operands"
    );
}
