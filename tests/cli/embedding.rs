//! `lower --emit function`, and the options that fit kernels into a host.

use crate::Folder;
use actlow::Manifest;

const MANUAL: &str = include_str!("../../docs/embedding.md");

/// What the manual's blocks in this language hold.
fn blocks(language: &str) -> Vec<&'static str> {
    let rests = MANUAL.split("```").skip(1).step_by(2);
    Vec::from_iter(rests.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')))
}

#[test]
fn the_manuals_commands_write_what_it_shows() {
    let folder = Folder::new();
    folder.write("swiglu.graph", blocks("python")[0]);
    let commands = blocks("sh").into_iter().flat_map(str::lines);
    for command in commands.filter_map(|line| line.strip_prefix("actlow ")) {
        folder.actlow(command, 0);
    }
    assert_eq!(
        folder.listing("pasted"),
        ["metal", "metal-safe", "ptx", "wgsl"]
    );
    assert_eq!(folder.listing("pasted/ptx"), ["swiglu_fn.ptx"]);
    let function = folder.read("pasted/metal/swiglu_fn.metal");
    let [shown, caller] = blocks("cpp")[..] else {
        panic!("the manual has a function and its caller");
    };
    let (start, _) = shown.split_once("    ...").unwrap();
    assert!(function.starts_with(start), "{function}");
    let file = format!("#include <metal_stdlib>\n{function}{caller}");
    actlow_harness::validate(&file, &actlow::Target::metal()).unwrap();

    let manifest = Manifest::from_json(&folder.read("kernels/manifest.json")).unwrap();
    assert_eq!((manifest.bind_group, manifest.first_binding), (1, 2));
    assert_eq!(manifest.outputs[0].overwrites, Some(0));
    assert!(
        folder
            .read("kernels/mylib_k0.wgsl")
            .contains("@group(1) @binding(2)")
    );
}

#[test]
fn a_graph_that_is_not_elementwise_writes_no_function() {
    let folder = Folder::with_example("softmax.graph");
    let ended = folder.actlow("lower softmax.graph --emit function -o out", 2);
    insta::assert_snapshot!(ended.transcript());
    assert_eq!(folder.listing("."), ["softmax.graph"]);
}

#[test]
fn a_function_takes_a_name_and_no_option_of_kernels() {
    let folder = Folder::with_graph("input x: f32[n]\noutput y = exp(x)");
    let lower = "lower g.graph --emit function --target wgsl -o out";
    for option in [
        "--in-place=y=x",
        "--subgroups",
        "--bind-group=1",
        "--first-binding=1",
    ] {
        let refusal = folder.actlow(&format!("{lower} {option}"), 2).stderr;
        assert!(
            refusal.contains("does not apply to a function"),
            "{refusal}"
        );
    }
    folder.actlow(&format!("{lower} --require-proof"), 1);
    assert_eq!(folder.listing("."), ["g.graph"]);

    folder.actlow(&format!("{lower} --name my_exp"), 0);
    assert!(folder.read("out/my_exp_fn.wgsl").contains("NOT PROVED"));
}
