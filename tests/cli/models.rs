//! The commands on ONNX models.

#[path = "../../import/tests/onnx/writer.rs"]
pub mod writer;

mod findings;

use crate::Folder;
use serde_json::{Value as Json, json};
use std::fs;

/// GPT-2's activation of `x`, as PyTorch exports it, into `y`.
fn gelu(x: &str, y: &str) -> String {
    format!(
        "{y}/half = Mul {x} 0.5
         {y}/cube = Pow {x} 3
         {y}/term = Mul {y}/cube 0.044715
         {y}/sum = Add {x} {y}/term
         {y}/u = Mul {y}/sum 0.7978846
         {y}/tanh = Tanh {y}/u
         {y}/gate = Add {y}/tanh 1
         {y} = Mul {y}/half {y}/gate
        "
    )
}

/// Layers of a norm, a product with rows `[3, 4] * weight` and a GELU, on an input within ±100.
/// A normalised row of two is at most √2 long, so a GELU sees at most `5 * √2 * weight`.
fn layers(count: usize, weight: f64) -> String {
    let mut text = format!(
        "input x f32 [n,2]\nweight w f32 [2,2] {0} {0} {1} {1}\nl0 = Clip x -100 100\n",
        3.0 * weight,
        4.0 * weight
    );
    for layer in 1..=count {
        let (before, own) = (format!("l{}", layer - 1), format!("l{layer}"));
        text += &format!(
            "{own}/squares = Pow {before} 2
             {own}/mean = ReduceMean {own}/squares [-1]
             {own}/safe = Add {own}/mean 1e-6
             {own}/root = Sqrt {own}/safe
             {own}/normal = Div {before} {own}/root
             {own}/x = MatMul {own}/normal w
             {}",
            gelu(&format!("{own}/x"), &own)
        );
    }
    text + &format!("y = Identity l{count}\noutput y")
}

impl Folder {
    /// A folder that holds `m.onnx`.
    pub fn with_model(text: &str) -> Self {
        let folder = Self::new();
        folder.write("m.onnx", writer::model(text));
        folder
    }

    #[track_caller]
    fn check(&self, words: &str, status: i32) -> Json {
        self.actlow(&format!("check {words} --json"), status).json()
    }

    /// The output `y` for `in.npz`.
    fn result(&self, words: &str) -> Vec<f32> {
        self.actlow(&format!("run {words} --inputs in.npz -o out.npz"), 0);
        self.load("y").1
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Mends `m.onnx` into `f.onnx`, which must be proved and stay as it is when mended again.
    #[track_caller]
    fn mend(&self, options: &str) -> Json {
        let before = self.bytes("m.onnx");
        let report = self
            .actlow(&format!("stabilize m.onnx -o f.onnx {options} --json"), 0)
            .json();
        assert_eq!(
            self.check(&format!("f.onnx {options}"), 0)["verdict"],
            "proved"
        );
        self.actlow(&format!("stabilize f.onnx -o again.onnx {options}"), 0);
        assert_eq!(self.bytes("again.onnx"), self.bytes("f.onnx"));
        assert_eq!(self.bytes("m.onnx"), before);
        report
    }
}

#[track_caller]
fn assert_close(got: &[f32], right: &[f32]) {
    let is_close = |(got, right): (&f32, &f32)| (got - right).abs() <= 1e-4 * right.abs().max(1.0);
    assert!(
        got.len() == right.len() && got.iter().zip(right).all(is_close),
        "{got:?} is not {right:?}"
    );
}

#[test]
fn the_weights_settle_whether_a_gelu_can_overflow() {
    // Metal's tanh fails once the GELU passes 10.001, and 5√2 times these is 9.9 and 10.11.
    assert_eq!(
        Folder::with_model(&layers(2, 1.4)).check("m.onnx", 0)["verdict"],
        "proved"
    );
    let folder = Folder::with_model(&layers(2, 1.43));
    let finding = &folder.check("m.onnx --target metal", 1)["findings"][0];
    assert_eq!(
        (&finding["verdict"], &finding["nodes"]),
        (&json!("unproved"), &json!(["/l1/tanh", "/l2/tanh"]))
    );
    let bound = finding["bounds"][0]["hi"].as_f64().unwrap();
    assert!((10.111..10.12).contains(&bound), "{bound}");

    // A row along the weights' column attains the bound.
    folder.save(&[1, 2], &[30.0, 40.0]);
    let words = "check m.onnx --target metal --target ptx";
    let reports = [
        folder.actlow(words, 1),
        folder.actlow(&format!("{words} --inputs in.npz"), 1),
    ];
    insta::assert_snapshot!(reports.map(|report| report.transcript()).concat());
}

#[test]
fn a_mended_model_runs_on_metal_where_the_original_gives_nan() {
    let folder = Folder::with_model(&layers(2, 2.0));
    folder.save(&[1, 2], &[3.0, 4.0]);
    // The second norm gives [1, 1], and the GELU of 6 + 8 is 14.
    let right = [14.0, 14.0];
    let on_metal = "--device sim --target metal";
    assert_close(&folder.result("m.onnx --device reference"), &right);
    assert_close(&folder.result(&format!("m.onnx {on_metal}")), &right);
    assert!(folder.result(&format!("m.onnx {on_metal} --as-written"))[0].is_nan());
    assert_eq!(folder.mend("")["replaced"], json!(["/l1/tanh", "/l2/tanh"]));
    assert_close(
        &folder.result(&format!("f.onnx {on_metal} --as-written")),
        &right,
    );
}

#[test]
fn softmax_weights_average_what_they_multiply() {
    let model = |most: f64| {
        format!(
            "input x f32 [n,64]\nwhole = Clip x -30 30\np = Softmax whole
             flat = Clip x -1 {most}\nvalues = Transpose flat\nmixed = MatMul p values\ny = Exp mixed\noutput y"
        )
    };
    assert_eq!(
        Folder::with_model(&model(88.0)).check("m.onnx --target metal", 0)["verdict"],
        "proved"
    );
    assert_eq!(
        Folder::with_model(&model(89.0)).check("m.onnx --target metal", 1)["findings"][0]["node"],
        "/y"
    );
}

#[test]
fn a_fault_on_the_models_own_input_is_refuted_without_data() {
    let folder =
        Folder::with_model("input x f32 [n]\ne = Exp x\nsum = Add e 1\ny = Log sum\noutput y");
    assert_eq!(folder.check("m.onnx", 1)["verdict"], "refuted");
    assert_eq!(
        folder.check("m.onnx --range x=-50..50", 0)["verdict"],
        "proved"
    );
    folder.mend("--target ptx");
    folder.save(&[3], &[-3.0, 0.0, 500.0]);
    assert_close(
        &folder.result("f.onnx --target ptx --as-written"),
        &[0.048_587_35, std::f32::consts::LN_2, 500.0],
    );
}

#[test]
fn a_fault_in_an_unused_arm_is_only_undefined_and_is_guarded() {
    let folder = Folder::with_model(
        "input x f32 [n]\nsmall = Less x 1\nlog = Log x\ny = Where small x log\noutput y",
    );
    folder.save(&[2], &[0.0, 1.0]);
    let finding = &folder.check("m.onnx --target metal --inputs in.npz", 1)["findings"][0];
    assert_eq!(
        (&finding["node"], &finding["certainty"]),
        (&json!("/log"), &json!("undefined"))
    );
    folder.check("m.onnx --target ptx --inputs in.npz", 0);
    assert_eq!(folder.mend("--target metal")["replaced"], json!(["/log"]));
    folder.save(&[2], &[-2.0, 100.0]);
    assert_close(
        &folder.result("f.onnx --target metal --as-written"),
        &[-2.0, 4.605_17],
    );
}

#[test]
fn an_f16_norm_is_told_to_use_f32_and_is_given_it() {
    let folder = Folder::with_model(
        "opset 13\ninput x f16 [n,4]\nweight eps f16 [] 0.001\nsquares = Mul x x\nmean = ReduceMean squares axes=[-1]
         safe = Add mean eps\nroot = Sqrt safe\nnormal = Div x root\ny = Cast normal to=1\noutput y",
    );
    let options = "--target ptx --range x=-1000..1000";
    assert_eq!(
        folder.check(&format!("m.onnx {options}"), 1)["needs_f32"],
        json!(["/squares", "/mean", "/safe", "/root"])
    );
    assert_eq!(folder.mend(options)["replacements"][0]["method"], "widened");
    folder.save(&[1, 4], &[600.0, 0.0, 0.0, 0.0]);
    assert_eq!(folder.result("m.onnx --target ptx --as-written")[0], 0.0);
    assert_eq!(folder.result("f.onnx --target ptx --as-written")[0], 2.0);
}

#[test]
fn an_unknown_operator_is_named_and_kept_and_the_rest_is_checked() {
    let folder = Folder::with_model(
        "input x f32 [n]\nm = local.Mystery x secret=hidden\nt = Tanh m\nbig = Mul m m\ny = Add t big\noutput y",
    );
    insta::assert_snapshot!(folder.actlow("check m.onnx --target metal", 1).transcript());
    folder.actlow("stabilize m.onnx -o f.onnx --target metal", 0);
    let findings = &folder.check("f.onnx --target metal", 1)["findings"];
    assert_eq!(
        (&findings[0]["kind"], &findings[0]["node"]),
        (&json!("unknown-op"), &json!("/m"))
    );
    assert!(
        folder
            .bytes("f.onnx")
            .windows(6)
            .any(|word| word == b"hidden")
    );
    folder.save(&[1], &[0.0]);
    assert!(
        folder
            .actlow("run m.onnx --inputs in.npz -o out.npz", 2)
            .stderr
            .contains("`/m` (local.Mystery)")
    );
}

#[test]
fn faults_in_functions_and_branches_are_found_and_mended() {
    let folder = Folder::with_model(&format!(
        "function Gelu a -> b {{\n{}}}\ninput x f32 [n]
         graph yes {{\nt = Tanh x\noutput t f32 [n]\n}}\ngraph no {{\ng = local.Gelu x\noutput g f32 [n]\n}}
         total = ReduceSum x\npositive = Greater total 0\ny = If positive then_branch=yes else_branch=no\noutput y",
        gelu("a", "b")
    ));
    let options = "--target metal --range x=-90..90";
    assert_eq!(
        folder.check(&format!("m.onnx {options}"), 1)["verdict"],
        "unproved"
    );
    assert_eq!(
        folder.mend(options)["replaced"],
        json!(["/t", "/g//b/tanh"])
    );
    for (x, y) in [([60.0, 0.0], [1.0, 0.0]), ([60.0, -80.0], [60.0, 0.0])] {
        folder.save(&[2], &x);
        assert_close(&folder.result("f.onnx --target metal --as-written"), &y);
    }
}

#[test]
fn lower_writes_each_distinct_region_once_and_maps_it_to_its_nodes() {
    let folder = Folder::with_model(&layers(3, 2.0));
    folder.actlow(
        "lower m.onnx --target wgsl -o kernels --require-proof --name mine",
        0,
    );
    assert!(
        folder
            .listing("kernels/tanh_2")
            .contains(&"mine_tanh_2_k0.wgsl".into())
    );
    let manifest: Json = serde_json::from_str(&folder.read("kernels/manifest.json")).unwrap();
    let regions = manifest["regions"].as_array().unwrap();
    let counts: Vec<_> = regions
        .iter()
        .map(|region| region["uses"].as_array().unwrap().len())
        .collect();
    // Each GELU but the last runs on into the next norm.
    assert_eq!(counts, [1, 2, 1]);
    assert_eq!(regions[2]["uses"][0]["inputs"], json!({ "x0": "l3/x" }));
    assert_eq!(regions[2]["uses"][0]["nodes"][5], "/l3/tanh");
    assert!(
        folder
            .read(&format!(
                "kernels/{}",
                regions[2]["manifest"].as_str().unwrap()
            ))
            .contains(".wgsl")
    );
}

#[test]
fn external_data_is_needed_and_follows_a_mended_model() {
    let folder =
        Folder::with_model("input x f32 [1]\nweight w f32 [1] @w.bin+0\ny = Mul x w\noutput y");
    assert!(
        folder
            .actlow("check m.onnx", 2)
            .stderr
            .contains("its external data `w.bin` cannot be read")
    );
    folder.write("w.bin", 0.5_f32.to_le_bytes());
    folder.actlow("stabilize m.onnx -o w.bin", 2);
    folder.actlow("stabilize m.onnx -o other/f.onnx", 0);
    folder.save(&[1], &[3.0]);
    assert_eq!(folder.result("other/f.onnx --device reference"), [1.5]);
    #[cfg(unix)]
    {
        fs::remove_file(folder.path("other/w.bin")).unwrap();
        std::os::unix::fs::symlink("../w.bin", folder.path("other/w.bin")).unwrap();
        assert!(
            folder
                .actlow("check other/f.onnx", 2)
                .stderr
                .contains("outside the model's folder")
        );
    }
}

#[test]
fn an_infinite_mask_is_mended_even_where_the_scores_have_no_bound() {
    let folder = Folder::with_model(
        "input x f32 [n,2]\nweight w f32 [2,2] 2 0 0 1\nweight mask f32 [2] 0 -inf\nscores = MatMul x w
         masked = Add scores mask\ny = Softmax masked\noutput y",
    );
    folder.save(&[1, 2], &[1.0, 50.0]);
    assert_eq!(
        folder.check("m.onnx --target metal --inputs in.npz", 1)["verdict"],
        "refuted"
    );
    folder.actlow("stabilize m.onnx -o f.onnx --target metal", 0);
    assert_eq!(
        folder.check("f.onnx --target metal --inputs in.npz", 1)["verdict"],
        "unproved"
    );
    assert_close(
        &folder.result("f.onnx --target metal --as-written"),
        &[1.0, 0.0],
    );
}

#[test]
fn a_branch_on_an_empty_result_is_judged_and_a_narrowed_index_is_no_fault() {
    let folder = Folder::with_model(
        "input x f32 [n]\ngraph none {\nl = Log x\noutput l f32 [n]\n}\ngraph some {\na = Abs x\noutput a f32 [n]\n}
         found = NonZero x\ncount = Size found\nempty = Equal count [0]\ny = If empty then_branch=none else_branch=some\noutput y",
    );
    assert_eq!(
        folder.check("m.onnx --target metal", 1)["findings"][0]["node"],
        "/l"
    );
    let lookup = "input ids i64 [n]\nweight w f32 [2] 1 2\nshort = Cast ids to=6\ny = Gather w short\noutput y";
    Folder::with_model(lookup).check("m.onnx", 0);
}

#[test]
fn a_model_is_checked_among_graphs_and_accepted_node_by_node() {
    let folder = Folder::with_model(&layers(2, 2.0));
    folder.write("g.graph", "input x: f32[n]\noutput y = abs(x)\n");
    let line = "check g.graph m.onnx --target metal --baseline b.json";
    folder.actlow(&format!("{line} --update-baseline"), 0);
    folder.actlow(line, 0);
    folder.write("m.onnx", writer::model(&layers(3, 2.0)));
    let report = folder.actlow(line, 1).stdout;
    assert!(
        report.contains("in `m.onnx`, assuming that") && report.contains("l3/tanh"),
        "{report}"
    );
}

#[test]
fn the_regions_that_a_model_has_lost_are_left_over() {
    let folder = Folder::with_model(&layers(1, 1.0));
    let line = "lower m.onnx -o out --target ptx";
    folder.actlow(line, 0);
    folder.write(
        "m.onnx",
        writer::model("input x f32 [n]\ny = Tanh x\noutput y"),
    );
    folder.drift(line);
    assert_eq!(folder.listing("out"), ["manifest.json", "tanh_0"]);
}
