//! A build without the `mlir` feature says how to get one with it.

use crate::Folder;

#[test]
fn reading_or_writing_mlir_says_how_to_build_the_feature() {
    let folder = Folder::with_graph("input x: f32[4]\noutput y = -x\n");
    folder.write("m.mlir", "func.func @f() { return }");
    for line in [
        "check m.mlir",
        "stabilize m.mlir -o fixed.mlir",
        "lower m.mlir -o out",
        "lower g.graph --emit mlir -o out",
    ] {
        let said = folder.actlow(line, 2).stderr;
        assert!(said.contains("built without its `mlir` feature"), "{said}");
        assert!(said.contains("--features mlir"), "{said}");
    }
    assert_eq!(folder.listing(""), ["g.graph", "m.mlir"]);
}
