//! A function's graph means what the function does.

use super::{assert_close, cases, context, evaluate, jit, only_function, reference_of};
use actlow::{Kind, Target, Verdict, mlir, text};

#[test]
fn each_case_means_what_mlir_computes() {
    for case in cases(include_str!("reading.mlir")) {
        let function = only_function(case);
        let (arguments, read) = reference_of(&function, 2.0);
        let formula = case.lines().filter_map(|line| line.strip_prefix("//: "));
        let expected = match &*formula.collect::<Vec<_>>().join("\n") {
            "" => jit::run(case, function.graph().unwrap(), &arguments, &read),
            formula => evaluate(&text::parse(formula).unwrap(), &arguments),
        };
        assert_close(&read, &expected, case);
    }
}

/// Each body makes `%y` of `%x`, and nothing in it could fault.
#[test]
fn what_is_not_read_is_named_and_never_proved() {
    let reduce = |op| {
        format!(
            "%0 = linalg.reduce {{ {op} }} ins(%x : T) outs(%s : tensor<f32>) dimensions = [0]
            %y = linalg.broadcast ins(%0 : tensor<f32>) outs(%x : T) dimensions = [0]"
        )
    };
    for (body, blamed) in [
        (
            r#"%y = "acme.tanh"(%x) : (T) -> T"#,
            "`acme.tanh` is not an op",
        ),
        (
            r#""acme.log"(%x) : (T) -> () %y = math.absf %x : T"#,
            "`acme.log` is not an op",
        ),
        (
            "%y = linalg.map { math.atan } ins(%x : T) outs(%x : T)",
            "`math.atan` is not an op",
        ),
        (&reduce("arith.mulf"), "`linalg.reduce` reduces by other"),
        (&reduce("arith.divf"), "`linalg.reduce` reduces by other"),
        (
            "%y = tensor.empty() : T",
            "`tensor.empty` is read before it is written",
        ),
        (
            "%y = arith.constant dense_resource<__elided__> : T",
            "names a resource",
        ),
        (
            r#"%y = "stablehlo.add"(%x) : (T) -> T"#,
            "`stablehlo.add` has operands",
        ),
        (
            r#"%y = "stablehlo.abs"(%s) : (tensor<f32>) -> T"#,
            "with a result of type",
        ),
        (
            r#"%y = "stablehlo.transpose"(%x) <{permutation = array<i64: 3>}> : (T) -> T"#,
            "axes [3]",
        ),
        (
            "%i = arith.bitcast %x : T to tensor<4xi32> %y = arith.sitofp %i : tensor<4xi32> to T",
            "bits of a float",
        ),
        (
            "%i = arith.fptosi %x : T to tensor<4xi8> %y = math.absf %x : T",
            "computes in i8",
        ),
        (
            "cf.br ^next ^next: %y = math.absf %x : T",
            "`cf.br` branches",
        ),
    ] {
        let text = format!("func.func @f(%x: T, %s: tensor<f32>) -> T {{ {body} return %y : T }}");
        let context = context();
        let module = mlir::parse(&context, &text.replace('T', "tensor<4xf32>")).unwrap();
        let (function, report) = &mlir::check(&module, &Target::ptx(80)).unwrap()[0];
        assert_eq!(report.verdict, Verdict::Unproved, "{body}");
        let finding = &report.findings[0];
        assert_eq!(finding.kind, Kind::UnknownOp);
        assert!(finding.message.contains(blamed), "{}", finding.message);
        assert!(function.graph().is_err());
    }
}

#[test]
fn a_fault_before_an_unknown_op_is_refuted_and_one_after_it_is_not() {
    let text = r#"func.func @f(%x: f32) -> f32 {
        %a = math.tanh %x : f32 loc("before")
        %b = "acme.tame"(%a) : (f32) -> f32 loc("unknown")
        %c = math.tanh %b : f32 loc("after")
        return %c : f32
    }"#;
    let context = context();
    let module = mlir::parse(&context, text).unwrap();
    let (function, report) = &mlir::check(&module, &Target::metal()).unwrap()[0];
    let found = report.findings.iter();
    let found = found.map(|it| (function.location(it.origin).unwrap(), it.witness.is_some()));
    let expected = [("before", true), ("after", false), ("unknown", false)];
    let expected = expected.map(|(name, is_refuted)| (format!("loc({name:?})"), is_refuted));
    assert_eq!(found.collect::<Vec<_>>(), expected);
}
