//! `stabilize` cures the faults, and changes nothing else.

use super::{assert_close, cases, only_function, reference_of};
use crate::Folder;

#[test]
fn each_case_is_proved_once_mended_and_means_the_same() {
    for case in cases(include_str!("mending.mlir")) {
        let folder = Folder::new();
        folder.write("m.mlir", case);
        let report = folder.actlow("stabilize m.mlir --target metal -o fixed.mlir --json", 0);
        let (report, fixed) = (report.json(), folder.read("fixed.mlir"));
        assert_ne!(report["replaced"][0], serde_json::Value::Null, "{case}");
        folder.actlow("check fixed.mlir --target metal", 0);
        folder.actlow("stabilize fixed.mlir --target metal -o again.mlir", 0);
        assert_eq!(folder.read("again.mlir"), fixed);

        let stays = |line: &&str| line.ends_with("// stays") || line.starts_with("//");
        for line in case.lines().filter(stays) {
            assert!(fixed.contains(line), "{line} is not in\n{fixed}");
        }
        for dialect in ["linalg.", "tosa.", "stablehlo.", "loc("] {
            assert_eq!(fixed.contains(dialect), case.contains(dialect), "{fixed}");
        }
        for reach in [3.0, 80.0, 1e20] {
            let [before, after] =
                [case, &fixed].map(|it| reference_of(&only_function(it), reach).1);
            assert_close(&after, &before, &fixed);
        }
    }
}

#[test]
fn the_rest_of_a_module_is_mended_around_an_unknown_op() {
    let sound =
        "func.func @sound(%x: f32) -> f32 {\n  %y = math.absf %x : f32\n  return %y : f32\n}\n";
    let faulty = r#"func.func @faulty(%x: f32) -> f32 {
  %a = "acme.mystery"(%x) {kept = "as it is"} : (f32) -> f32
  %b = math.tanh %a : f32
  return %b : f32
}
"#;
    let folder = Folder::new();
    folder.write("m.mlir", [sound, faulty].concat());
    let report = folder
        .actlow("stabilize m.mlir --target metal -o m.mlir --json", 0)
        .json();
    assert_eq!(report["replaced"], serde_json::json!(["%b of @faulty"]));
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
    assert_eq!(report["findings"][0]["kind"], "unknown-op");
    let untouched = [sound, faulty.split("  %b").next().unwrap()].concat();
    assert!(folder.read("m.mlir").starts_with(&untouched));
}

#[test]
fn a_fault_that_stays_is_reported_and_lowering_cures_it() {
    let shifted = r#"func.func @f(%x: tensor<5xf32>) -> tensor<4xf32> {
  %o = tensor.empty() : tensor<4xf32>
  %y = linalg.generic {
    indexing_maps = [affine_map<(i) -> (i + 1)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]
  } ins(%x : tensor<5xf32>) outs(%o : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %t = math.tanh %a : f32
    linalg.yield %t : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}"#;
    let chained = r#"#same = affine_map<(i) -> (i)>
func.func @f(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %o = tensor.empty() : tensor<4xf32>
  %y:2 = linalg.generic {indexing_maps = [#same, #same, #same], iterator_types = ["parallel"]}
    ins(%x : tensor<4xf32>) outs(%o, %o : tensor<4xf32>, tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %t = math.tanh %a : f32
    %square = arith.mulf %t, %t : f32
    linalg.yield %t, %square : f32, f32
  } -> (tensor<4xf32>, tensor<4xf32>)
  return %y#0, %y#1 : tensor<4xf32>, tensor<4xf32>
}"#;
    for case in [shifted, chained] {
        let folder = Folder::new();
        folder.write("m.mlir", case);
        let report = folder.actlow("stabilize m.mlir --target metal -o fixed.mlir --json", 0);
        assert_eq!(report.json()["functions"][0]["verdict"], "refuted");
        folder.actlow("lower m.mlir --target metal --emit mlir -o out", 0);
    }
}
