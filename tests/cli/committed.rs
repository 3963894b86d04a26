//! `lower --check`, and what `lower` does to a folder that it wrote before.

use crate::Folder;
use serde_json::{Value as Json, json};
use std::fs;

const ONE_STEP: &str = "input x: f32[8, 8] in [-1, 1]\noutput y = exp(x)\n";
const LOWER: &str = "lower g.graph -o out --target wgsl";

impl Folder {
    /// What `--check` finds, after which the same `line` alone must mend it.
    #[track_caller]
    pub fn drift(&self, line: &str) -> Json {
        let check = format!("{line} --check");
        let text = self.actlow(&check, 1).stdout;
        // A second failure shows that the first wrote nothing.
        let found = self.actlow(&format!("{check} --json"), 1).json()["check"].take();
        for paths in found.as_object().unwrap().values() {
            let mut paths = paths.as_array().unwrap().iter();
            assert!(
                paths.all(|path| text.contains(path.as_str().unwrap())),
                "{text}"
            );
        }
        self.actlow(line, 0);
        self.actlow(&check, 0);
        found
    }
}

fn lowered() -> Folder {
    let folder = Folder::with_graph(ONE_STEP);
    folder.actlow(LOWER, 0);
    folder
}

#[test]
fn stale_and_missing_files_are_named() {
    let folder = Folder::with_graph(ONE_STEP);
    folder.actlow(&format!("{LOWER} --check"), 1);
    assert_eq!(folder.listing("."), ["g.graph"]);
    folder.actlow(LOWER, 0);

    folder.write("out/g_k0.wgsl", folder.read("out/g_k0.wgsl") + "// Mine.\n");
    fs::remove_file(folder.path("out/manifest.json")).unwrap();
    let expected =
        json!({ "stale": ["out/g_k0.wgsl"], "missing": ["out/manifest.json"], "left_over": [] });
    assert_eq!(folder.drift(LOWER), expected);

    folder.write("g.graph", ONE_STEP.replace("exp", "exp2"));
    assert_eq!(folder.drift(LOWER)["stale"][0], "out/g_k0.wgsl");
}

#[test]
fn other_line_ends_and_comments_in_the_graph_are_not_stale() {
    let folder = lowered();
    for name in folder.listing("out") {
        let name = format!("out/{name}");
        folder.write(&name, folder.read(&name).replace('\n', "\r\n"));
    }
    folder.write("g.graph", format!("# A comment.\n{ONE_STEP}"));
    folder.actlow(&format!("{LOWER} --check"), 0);
}

#[test]
fn what_an_earlier_run_left_goes_and_all_else_stays() {
    let folder = Folder::with_graph(ONE_STEP);
    folder.actlow("lower g.graph -o out --target metal,ptx", 0);
    let kernel = folder.read("out/ptx/g_k0.ptx");
    folder.write("out/ptx/copy.ptx", &kernel);
    folder.write("out/g_k98.wgsl", "// Mine, whatever its name.\nfn f() {}\n");
    folder.write("out/g_k99.wgsl", &kernel);
    let left = folder.drift(LOWER)["left_over"].take();
    for path in [
        "out/g_k99.wgsl",
        "out/metal/manifest.json",
        "out/ptx/g_k0.ptx",
    ] {
        assert!(left.as_array().unwrap().contains(&json!(path)), "{left}");
    }
    assert_eq!(folder.listing("out/ptx"), ["copy.ptx"]);
    assert!(folder.path("out/g_k98.wgsl").exists() && !folder.path("out/metal").exists());

    fs::rename(folder.path("g.graph"), folder.path("h.graph")).unwrap();
    let left = folder.drift("lower h.graph -o out --target wgsl");
    assert_eq!(left["left_over"][0], "out/g_k0.wgsl");
}

#[test]
fn a_manifest_cannot_lead_to_a_file_that_is_not_a_kernel_in_its_folder() {
    let folder = lowered();
    fs::create_dir(folder.path("other")).unwrap();
    for name in folder.listing("out") {
        folder.write(
            &format!("other/{name}"),
            folder.read(&format!("out/{name}")),
        );
    }
    folder.write(
        "out/notes.txt",
        "These notes are long enough to have a heading.",
    );
    let kernels = json!([{ "file": "notes.txt" }, { "file": "../other/g_k0.wgsl" }]);
    let manifest = json!({ "version": 1, "kernels": kernels, "targets": { "../other": "" } });
    folder.write("out/manifest.json", manifest.to_string());
    assert_eq!(folder.drift(LOWER)["left_over"], json!([]));
}
