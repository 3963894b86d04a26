//! Whatever a caller names things, the kernels compile and compute the same.

use actlow_codegen::{Manifest, Options, compile};
use actlow_ir::{Builder, DType, Graph, Program, Target, Tensor, Type, text};

/// Keywords and built-ins of each language, our own names, and text that would end a comment or a
/// string, or leave a folder. Some differ only in what an identifier cannot hold.
const NAMES: [&str; 20] = [
    "kernel",
    "thread",
    "fn",
    "__reserved",
    "WARP_SZ",
    "%tid",
    "actlow_max",
    "x_in0",
    "params",
    "0",
    "",
    "σ",
    "名前",
    "a b",
    "a-b",
    "\"; #error '\\",
    "*/ x /*",
    "\n#error\r\u{2028}\0",
    "</script><script>alert(1)</script>",
    "../../up",
];

/// Each name is that of an input, of a dimension and of an output, which holds that input's sum.
fn graph(names: &[&str]) -> Graph {
    let builder = Builder::new();
    let rows = names
        .iter()
        .map(|&name| builder.input(name, Type::new(DType::F32, [name])));
    for (name, row) in names.iter().zip(Vec::from_iter(rows)) {
        builder.output(name, row.sum(0));
    }
    builder.finish().unwrap()
}

#[test]
fn kernels_compile_and_run_under_any_names() {
    for (number, names) in NAMES.chunks(4).enumerate() {
        let mut options = Options::default();
        options.name = names[number % 4].into();
        let row = |length| Tensor::from_values(DType::F32, &[length], vec![1.5; length]).unwrap();
        let inputs = [2, 3, 4, 5].map(row);
        for target in [Target::metal(), Target::wgsl(), Target::ptx(80)] {
            let program = Program::new(graph(names), target).unwrap();
            let kernels = actlow_harness::load(&program, &options).unwrap();
            let outputs = kernels.run(&inputs).unwrap().outputs;
            let sums = Vec::from_iter(outputs.iter().flat_map(Tensor::values));
            assert_eq!(sums, [3.0, 4.5, 6.0, 7.5], "{names:?}");
        }
    }
}

#[test]
fn a_manifest_keeps_each_name_and_makes_plain_file_names() {
    for name in NAMES {
        let mut options = Options::default();
        options.name = name.repeat(100);
        let program = Program::new(graph(&[name]), Target::metal()).unwrap();
        let module = compile(&program, &options).unwrap();
        let json = serde_json::to_string(&module.manifest).unwrap();
        let manifest: Manifest = serde_json::from_str(&json).unwrap();
        assert_eq!(
            [&manifest.inputs[0].name, &manifest.outputs[0].name],
            [name; 2]
        );
        for entry in &manifest.kernels {
            let stem = entry.file.strip_suffix(".metal").unwrap();
            let is_plain = stem
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'_');
            assert!(is_plain && stem.len() < 64, "{stem}");
        }
    }
}

#[test]
fn the_printed_graph_reads_back() {
    let graph = text::parse(&text::print(&graph(&NAMES))).unwrap();
    assert_eq!(
        [graph.outputs().len(), graph.dims().len()],
        [NAMES.len(); 2]
    );
}
