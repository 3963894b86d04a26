//! Bad MLIR gets an error that names the cause.

use crate::Folder;

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    let folder = Folder::new();
    folder.write("m.mlir", text);
    let said = folder.actlow("stabilize m.mlir -o out.mlir", 2).stderr;
    assert!(said.contains(cause), "{said}");
    assert_eq!(folder.listing(""), ["m.mlir"]);
}

fn function(body: &str) -> String {
    format!("func.func @f(%x: f32) -> f32 {{\n{body}\n}}\n")
}

#[test]
fn custom_stablehlo_is_told_how_to_print_the_generic_form() {
    let text = function("%y = stablehlo.tanh %x : f32\nreturn %y : f32");
    assert_refused(&text, "`stablehlo.tanh` is in the custom syntax");
    assert_refused(&text, "stablehlo-opt --mlir-print-op-generic");
    assert_refused(&text, "get_asm(print_generic_op_form=True)");
}

#[test]
fn what_mlir_rejects_is_shown_where_it_is() {
    assert_refused(&function("return %nothing : f32"), "m.mlir:2:8");
    assert_refused(
        &function("return"),
        "not valid MLIR: 'func.return' op has 0 operands",
    );
    assert_refused("func.func @f(%x: f32) -> f32 { \"\\FF", "not valid MLIR");
    assert_refused("module {\0}", "no NUL");
    assert_refused("#a = array<index: 1>", "write `array<i64: ...>`");
    let turned = "func.func @f(%x: tensor<2x2xf32>) {
      linalg.transpose ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) permutation = [1 0]";
    assert_refused(turned, "needs a list of integers");
    assert_refused("// nothing", "no function");
    let promised = "func.func @f(%x: f32 {actlow.range = 3}) -> f32 { return %x : f32 }";
    assert_refused(promised, "is not two numbers");
}

#[test]
fn what_would_exhaust_the_stack_or_the_memory_is_refused() {
    assert_refused(
        &"module {\n".repeat(100_000),
        "nested deeper than the limit",
    );
    let sum = "d0 + ".repeat(100_000);
    assert_refused(
        &format!("#m = affine_map<(d0) -> ({sum} 1)>"),
        "more operators",
    );
    let aliases = |define: fn(usize) -> String| -> String {
        let later = (0..600).map(|n| format!("#a{} = {}\n", n + 1, define(n)));
        ["#a0 = 1\n".into()].into_iter().chain(later).collect()
    };
    assert_refused(&aliases(|n| format!("[#a{n}]")), "nested deeper");
    assert_refused(&aliases(|n| format!("[#a{n}, #a{n}]")), "more tokens");

    let call = |callee: &str| format!("%y = call @{callee}(%x) : (f32) -> f32\n");
    assert_refused(&function(&(call("f") + "return %y : f32")), "is recursive");
    let doubling = (0..40).map(|n| {
        let next = call(&format!("g{}", n + 1));
        let body = format!("{next}{}return %z : f32", next.replace("%y", "%z"));
        function(&body).replace(
            "@f",
            &format!("{} @g{n}", if n == 0 { "" } else { "private" }),
        )
    });
    let last = function("return %x : f32").replace("@f", "private @g40");
    assert_refused(&(doubling.collect::<String>() + &last), "past the limit");
    let huge = "func.func @f(%x: tensor<4294967296x4294967296xf32>) { return }";
    assert_refused(huge, "more than the limit of 2^48 elements");
}

#[test]
fn no_code_is_passed_over() {
    let sound = function("return %x : f32");
    let recursive = function("%y = call @f(%x) : (f32) -> f32\nreturn %y : f32");
    let recursive = recursive
        .replace("@f", "@g")
        .replacen("@g", "private @g", 1);
    assert_refused(&format!("{sound}{recursive}"), "is recursive");
    let kernel = "gpu.module @k { gpu.func @g(%x: f32) -> f32 { gpu.return %x : f32 } }";
    assert_refused(&format!("{sound}{kernel}"), "`gpu.func` is code outside");
    let loose = "%c = arith.constant 1.0 : f32";
    assert_refused(
        &format!("{sound}{loose}"),
        "`arith.constant` is code outside",
    );
}

#[test]
fn two_functions_of_one_name_are_not_lowered() {
    let sound = function("return %x : f32");
    let folder = Folder::new();
    folder.write(
        "m.mlir",
        format!("module @a {{ {sound} }}\nmodule @b {{ {sound} }}"),
    );
    let said = folder
        .actlow("lower m.mlir --target ptx --emit mlir -o out", 2)
        .stderr;
    assert!(
        said.contains("two nested modules each define `@f`"),
        "{said}"
    );
    assert_eq!(folder.listing(""), ["m.mlir"]);
}
