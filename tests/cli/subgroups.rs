//! `--subgroups`

use crate::Folder;
use serde_json::{Value, json};

const SUMS: &str = "input x: f32[2, 512] in [0, 1024]\noutput y = sum(x, axis=1)\n";

#[test]
fn lower_states_the_size_that_it_was_given() {
    let folder = Folder::with_graph(SUMS);
    for (flag, lanes) in [("--subgroups", 4), ("--subgroups=32", 32)] {
        folder.actlow(&format!("lower {flag} g.graph --target wgsl -o out"), 0);
        let manifest: Value = serde_json::from_str(&folder.read("out/manifest.json")).unwrap();
        assert_eq!(manifest["requires"]["lanes"], lanes);
        assert_eq!(manifest["requires"]["features"], json!(["subgroups"]));
    }
    let refused = folder.actlow("lower --subgroups=3 g.graph -o other", 2);
    assert!(refused.stderr.contains("a power of two from 4 to 128"));
}

#[test]
fn only_wgpu_runs_with_them() {
    let folder = Folder::with_graph(SUMS);
    folder.save(&[2, 512], &Vec::from_iter((0..1024_u16).map(f32::from)));
    let run = "run g.graph --inputs in.npz -o out.npz --subgroups --device";
    folder.actlow(&format!("{run} wgpu"), 0);
    assert_eq!(folder.load::<f32>("y").1, [130_816.0, 392_960.0]);
    let refused = folder.actlow(&format!("{run} sim"), 2);
    assert!(refused.stderr.contains("only a wgpu device"));
}
