//! `--target` with a file, or with the name of one that actlow ships.

use crate::Folder;
use serde_json::Value as Json;

const WAVE: &str = "input x: f32[n] in [-20, 20]\noutput y = sin(x) + exp(x)\n";

impl Folder {
    /// The manifest in `out`, and all the text that it names.
    fn lowered_for(&self, target: &str) -> (Json, String) {
        self.actlow(
            &format!("lower g.graph -o out --require-proof --target {target}"),
            0,
        );
        let manifest: Json = serde_json::from_str(&self.read("out/manifest.json")).unwrap();
        let kernels = manifest["kernels"].as_array().unwrap().iter();
        let text = kernels.map(|it| self.read(&format!("out/{}", it["file"].as_str().unwrap())));
        let text = text.collect();
        (manifest, text)
    }
}

#[test]
fn a_precise_tanh_cures_gelu_in_the_checker_and_in_the_simulator() {
    let folder = Folder::with_example("gelu_new.graph");
    folder.save(&[1, 3072], &[10.5; 3072]);
    folder.write("mine.toml", "extends = 'metal'\r\nprecise = ['tanh']\r\n");
    for (target, status) in [
        ("metal", 1),
        ("metal-precise-tanh", 0),
        ("metal-precise", 0),
        ("mine.toml", 0),
    ] {
        let options = format!("gelu_new.graph --range x=-100..100 --target {target}");
        folder.actlow(&format!("check {options}"), status);
        folder.actlow(
            &format!("run {options} --as-written --inputs in.npz -o out.npz"),
            0,
        );
        assert_eq!(
            folder.load::<f32>("y").1[0] == 10.5,
            status == 0,
            "{target}"
        );
    }
    // The arithmetic is still fast, so the cube must not overflow.
    folder.actlow("check gelu_new.graph --target metal-precise", 1);
}

#[test]
fn kernels_call_and_request_what_the_proof_assumed() {
    let folder = Folder::with_graph(WAVE);
    folder.write(
        "sin.toml",
        "extends = 'metal'\nname = 'mine'\nprecise = ['sin']",
    );
    let (manifest, text) = folder.lowered_for("sin.toml");
    assert_eq!(
        [&manifest["target"], &manifest["requires"]["version"]],
        ["mine", "2.3"]
    );
    assert!(
        text.contains("precise::sin(") && text.contains("fast::exp2(") && !text.contains("#pragma")
    );

    let (_, text) = folder.lowered_for("metal-precise");
    assert!(
        text.contains("precise::exp2(") && !text.contains("fast::") && !text.contains("#pragma")
    );

    folder.write("ordered.toml", "extends = 'metal'\nregroups = false");
    let (manifest, text) = folder.lowered_for("ordered.toml");
    assert_eq!(manifest["requires"]["version"], "3.2");
    assert!(text.contains("math_mode(safe)") && text.contains("fast::exp2("));

    folder.write("hopper.toml", "extends = 'ptx'\narch = 90");
    assert!(
        folder
            .lowered_for("hopper.toml")
            .1
            .contains(".target sm_90")
    );
    let (manifest, _) = folder.lowered_for("hopper.toml --arch sm_75");
    assert_eq!(manifest["requires"]["options"]["gpu-name"], "sm_75");
}

#[test]
fn a_file_that_permits_more_loses_a_proof() {
    let folder = Folder::with_graph("input x: f32[n]\noutput y = 1 / (1 + exp(x))\n");
    folder.write("finite.toml", "extends = 'ptx'\ndefines_non_finite = false");
    let report = folder.actlow("check g.graph --target finite.toml,ptx", 1);
    assert!(
        report
            .stdout
            .ends_with("ptx:         proved as written\nptx-custom:  refuted as written\n")
    );
}

#[test]
fn files_go_beside_the_built_in_targets_and_run_on_their_devices() {
    let folder = Folder::with_graph(WAVE);
    folder.write("a.toml", "extends = 'wgsl'\nulp.exp2 = 9");
    folder.actlow(
        "lower g.graph -o out --target all --target a.toml --target ./a.toml",
        0,
    );
    assert_eq!(
        folder.listing("out"),
        [
            "manifest.json",
            "metal",
            "metal-safe",
            "ptx",
            "wgsl",
            "wgsl-custom"
        ]
    );
    folder.save(&[1], &[0.0]);
    folder.actlow(
        "run g.graph --inputs in.npz -o out.npz --device wgpu --target a.toml",
        0,
    );
    assert_eq!(folder.load::<f32>("y").1, [1.0]);

    folder.write("b.toml", "extends = 'wgsl'");
    let refused = folder.actlow("check g.graph --target a.toml,b.toml", 2);
    assert!(
        refused
            .stderr
            .contains("two targets are named `wgsl-custom`")
    );
}

#[test]
fn a_mistake_is_shown_in_the_target_file() {
    let folder = Folder::with_graph(WAVE);
    folder.write("t.toml", "extends = \"metal\"\nprecise = [\"tahn\"]\n");
    let line = "lower g.graph -o out --target t.toml";
    insta::assert_snapshot!(folder.actlow(line, 2).transcript());
    let place = &folder.actlow(&format!("{line} --json"), 2).json()["error"]["place"];
    assert_eq!(
        (place["file"].as_str(), place["line"].as_u64()),
        (Some("t.toml"), Some(2))
    );
    assert_eq!(folder.listing("."), ["g.graph", "t.toml"]);
}
