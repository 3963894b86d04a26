//! The commands take an `.mlir` file as they take a graph.

use crate::Folder;
use serde_json::json;

const MANUAL: &str = include_str!("../../../docs/mlir.md");

const TWO: &str = r#"#origin = loc("net.py":3:9)
func.func @squash(%arg7: tensor<?xf32> loc("x")) -> tensor<?xf32> {
  %y = math.tanh %arg7 : tensor<?xf32> loc(#named)
  return %y : tensor<?xf32>
}
func.func @flip(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.negf %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
#named = loc("squash"(#origin))
"#;

fn folder_with(text: &str) -> Folder {
    let folder = Folder::new();
    folder.write("m.mlir", text);
    folder
}

#[test]
fn the_manual_shows_real_output() {
    let folder = Folder::with_example("softplus.mlir");
    assert!(MANUAL.contains(&folder.read("softplus.mlir")));
    let session = MANUAL
        .split("```console\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next();
    for step in session.unwrap().split("$ ").skip(1) {
        let (line, shown) = step.split_once('\n').unwrap();
        let printed = match line.split_once(' ').unwrap() {
            ("actlow", words) => {
                folder
                    .actlow(words, i32::from(shown.contains("refuted")))
                    .stdout
            }
            (_, words) => folder.read(words.rsplit(' ').next().unwrap()),
        };
        assert!(printed.starts_with(shown), "{line}\n{printed}");
    }
}

#[test]
fn a_finding_has_its_place_in_the_file_and_its_own_location() {
    let report = folder_with(TWO)
        .actlow("check m.mlir --target metal --json", 1)
        .json();
    let place = &report["findings"][0]["place"];
    assert_eq!([&place["line"], &place["column"]], [3, 8]);
    assert_eq!(place["loc"], r#"loc("squash"("net.py":3:9))"#);
    let verdicts = [0, 1].map(|number| &report["functions"][number]["verdict"]);
    assert_eq!(verdicts, ["refuted", "proved"]);
}

#[test]
fn promises_and_choices_go_by_name() {
    let folder = folder_with(TWO);
    folder.actlow(
        "check m.mlir --target metal --range arg0=-5..5 --dim x_0=1..8",
        0,
    );
    folder.actlow("check m.mlir --target metal --function flip", 0);
    let wrong = folder.actlow("check m.mlir --range z=0..1", 2).stderr;
    assert!(
        wrong.contains("`arg0: f32[arg0_0]`, `x: f32[x_0]`"),
        "{wrong}"
    );

    folder.save(&[2], &[1.0, -3.0]);
    let run = "run m.mlir --inputs in.npz -o out.npz --device reference";
    assert!(
        folder
            .actlow(run, 2)
            .stderr
            .contains("`--function`: `squash`, `flip`")
    );
    folder.actlow(&format!("{run} --function flip"), 0);
    assert_eq!(folder.load::<f32>("result0"), (vec![2], vec![-1.0, 3.0]));
}

#[test]
fn each_function_is_lowered() {
    let folder = folder_with(TWO);
    folder.actlow("lower m.mlir --target wgsl -o kernels --require-proof", 0);
    assert_eq!(folder.listing("kernels"), ["flip", "squash"]);
    folder.actlow(
        "lower m.mlir --target wgsl --emit mlir --range x=-1..1 -o out",
        0,
    );
    assert!(
        folder
            .read("out/m.mlir")
            .contains("// - x: f32[x_0] is in [-1.0, 1.0]")
    );
    let report = folder
        .actlow("check out/m.mlir --target wgsl --json", 0)
        .json();
    assert_eq!(report["functions"][1]["name"], "flip");

    folder.actlow("lower m.mlir --target wgsl --emit mlir -o .", 2);
    assert_eq!(folder.read("m.mlir"), TWO);
}

#[test]
fn a_large_constant_bounds_the_proof_and_feeds_a_run() {
    let weights: Vec<_> = (0..100_u8).map(|n| f32::from(n) / 100.0).collect();
    let folder = folder_with(&format!(
        "func.func @f(%x: tensor<100xf32>) -> tensor<100xf32> {{
          %w = arith.constant dense<{weights:?}> : tensor<100xf32>
          %p = arith.mulf %x, %w : tensor<100xf32>
          %y = math.tanh %p : tensor<100xf32>
          return %y : tensor<100xf32>
        }}"
    ));
    folder.actlow("check m.mlir --target metal --range x=-9..9", 0);
    let doubted = folder
        .actlow("check m.mlir --target metal --json", 1)
        .json();
    assert_eq!(doubted["verdict"], json!("unproved"));

    folder.save(&[100], &[100.0; 100]);
    folder.actlow(
        "run m.mlir --inputs in.npz -o out.npz --device reference",
        0,
    );
    let (_, results) = folder.load::<f32>("result0");
    assert!((results[1] - 1_f32.tanh()).abs() < 1e-6);
}

#[test]
fn a_private_function_is_judged_unless_only_calls_reach_it() {
    let judged = |body: &str, status| {
        let text = format!(
            "module @g {{
  func.func @f(%x: f32) -> f32 {{ {body} return %x : f32 }}
  func.func private @g(%x: f32) -> f32 {{ %y = math.exp %x : f32 return %y : f32 }}
}}"
        );
        let report = folder_with(&text)
            .actlow("check m.mlir --target ptx --json", status)
            .json();
        report["functions"].as_array().unwrap().len()
    };
    let call = "%y = func.call @g(%x) : (f32) -> f32";
    assert_eq!(judged("", 1), 2);
    assert_eq!(judged(call, 0), 1);
    assert_eq!(
        judged(&format!("{call} %p = func.constant @g : (f32) -> f32"), 1),
        2
    );
}
