//! What a function's text says, and which graphs have none.

use actlow::{Builder, DType, Error, Function, Target, Type, text};

fn function(source: &str, name: &str, target: &Target) -> Result<Function, Error> {
    actlow::lower(&text::parse(source)?, target)?.function(name)
}

#[test]
fn the_comment_has_all_that_the_proof_assumes() {
    let source = "input x: bf16[rows, n] in [-inf, 0]
        input floor: f32[n] in [0.1, 2]
        output y = maximum(exp(cast(x, f32)), floor)";
    let text = |target: Target| function(source, "floored", &target).unwrap().source;
    let texts = [
        Target::metal(),
        Target::metal_safe(),
        Target::wgsl(),
        Target::ptx(80),
    ]
    .map(text);
    insta::assert_snapshot!(texts.join("\n"));
}

#[test]
fn a_function_without_a_proof_says_so_first() {
    let function = function("input x: f32[n]\noutput y = exp(x)", "exp", &Target::wgsl()).unwrap();
    assert_eq!(
        (&*function.name, &*function.file),
        ("exp_fn", "exp_fn.wgsl")
    );
    let lines: Vec<_> = function
        .source
        .lines()
        .take_while(|it| !it.contains("assumes"))
        .collect();
    assert!(lines[2].contains("NOT PROVED"));
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn an_error_points_at_the_op_that_is_not_elementwise() {
    for (formula, place, complaint) in [
        (
            "2 * softmax(x, axis=1)",
            "softmax(x, axis=1)",
            "`softmax` is not elementwise",
        ),
        (
            "exp(x) / sum(exp(x))",
            "sum(exp(x))",
            "`sum` is not elementwise",
        ),
        (
            "x + transpose(x)",
            "transpose(x)",
            "`transpose` is not elementwise",
        ),
        (
            "reshape(x, [n * n])",
            "reshape(x, [n * n])",
            "`reshape` is not elementwise",
        ),
        (
            "1 + reshape(v, [n, 1]) * v",
            "reshape(v, [n, 1]) * v",
            "`mul` reads two elements of `v`",
        ),
        (
            "x * uniform([n, n], 7)",
            "uniform([n, n], 7)",
            "`uniform` is not elementwise",
        ),
        ("x / n", "n", "a function does not know the size `n`"),
    ] {
        let source = format!("input x: f32[n, n]\ninput v: f32[n]\noutput y = {formula}");
        let error = function(&source, "f", &Target::ptx(80)).unwrap_err();
        assert!(error.message.starts_with(complaint), "{formula}: {error}");
        let span = error.origin.span.unwrap();
        assert_eq!(&source[span.start..span.end], place);
    }
}

#[test]
fn slopes_constants_and_unused_inputs_make_valid_functions() {
    let source = "input x: f32[rows, n]
        input seed: f32[rows, n] in [-1, 1]
        input unused: i64[]
        output slope = grad(silu(x), x, seed=seed)
        output same = where(x > 0, seed, seed)
        output wide = broadcast_to(seed * 3, [2, rows, n]) + 1
        output half = cast(0.5, f16)";
    for target in [Target::all(), Target::shipped()].concat() {
        assert_valid(&function(source, "", &target).unwrap(), &target);
    }
}

#[test]
fn no_name_escapes_a_comment_or_hides_a_builtin() {
    let builder = Builder::new();
    let x = builder.input("zero\nµ\u{2028}*/ ??/\\", Type::new(DType::F32, ["n"]));
    builder.output("return", x.exp());
    let graph = builder.finish().unwrap();
    for mut target in [Target::all(), Target::shipped()].concat() {
        target.summary = "two\nlines\\".into();
        for (given, name) in [("exp2", "exp2_fn"), ("../2 é", "formula_2_fn")] {
            let function = actlow::lower(&graph, &target)
                .unwrap()
                .function(given)
                .unwrap();
            assert_eq!(function.name, name);
            assert!(function.source.is_ascii() && !function.source.contains(['\\']));
            assert_valid(&function, &target);
        }
    }
}

#[test]
fn a_function_has_no_more_arguments_than_wgsl_allows() {
    let builder = Builder::new();
    let input = |nth| builder.input(&format!("x{nth}"), Type::scalar(DType::F32));
    builder.output("y", Vec::from_iter((0..255).map(input))[0]);
    let lowered = actlow::lower(&builder.finish().unwrap(), &Target::wgsl()).unwrap();
    let error = lowered.function("f").unwrap_err();
    assert_eq!(error.message, "a function may have 254 inputs, not 255");
}

fn assert_valid(function: &Function, target: &Target) {
    let head = match function.file.rsplit('.').next() {
        Some("metal") => "#include <metal_stdlib>\n",
        Some("ptx") => ".version 7.0\n.target sm_80\n.visible .entry idle() { ret; }\n",
        _ => "",
    };
    let outcome = actlow_harness::validate(&(head.to_owned() + &function.source), target);
    outcome.unwrap_or_else(|cause| panic!("{}\n{cause}", function.source));
}
