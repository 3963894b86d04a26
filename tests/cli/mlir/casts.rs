//! A narrowing that is widened again is a rounding that the author wants.

use super::{context, evaluate, only_function};
use crate::Folder;
use actlow::{DType, Target, Tensor, mlir};

/// What rounding to `bf16` takes from `x`.
fn remainder(narrow: &str, widen: &str) -> String {
    format!(
        r#"func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {{
  %t = "{narrow}"(%x) : (tensor<2xf32>) -> tensor<2xbf16>
  %w = "{widen}"(%t) : (tensor<2xbf16>) -> tensor<2xf32>
  %y = arith.subf %x, %w : tensor<2xf32>
  return %y : tensor<2xf32>
}}
"#
    )
}

#[track_caller]
fn assert_rounds(text: &str) {
    // From 256 to 512, `bf16` has only the even numbers.
    let inputs = [Tensor::from_values(DType::F32, &[2], [256.5, 259.75]).unwrap()];
    let results = evaluate(only_function(text).graph().unwrap(), &inputs);
    assert!(results[0].values().eq([0.5, -0.25]), "{text}");
}

#[test]
fn the_rounding_is_part_of_the_meaning_in_each_dialect() {
    assert_rounds(&remainder("arith.truncf", "arith.extf"));
    assert_rounds(&remainder("tosa.cast", "tosa.cast"));
    assert_rounds(&remainder("stablehlo.convert", "stablehlo.convert"));
}

#[test]
fn stabilize_keeps_the_rounding() {
    let folder = Folder::new();
    folder.write("m.mlir", remainder("arith.truncf", "arith.extf"));
    folder.actlow("stabilize m.mlir --target ptx -o fixed.mlir", 0);
    assert_rounds(&folder.read("fixed.mlir"));
}

#[test]
fn lower_keeps_the_rounding() {
    let text = remainder("arith.truncf", "arith.extf");
    let text = text.replacen("f32>", "f32> {actlow.range = array<f64: -1.0e3, 1.0e3>}", 1);
    let context = context();
    let module = mlir::parse(&context, &text).unwrap();
    let lowered = mlir::lower(&context, &module, &Target::ptx(80)).unwrap();
    assert_rounds(&lowered.module.as_operation().to_string());
}
