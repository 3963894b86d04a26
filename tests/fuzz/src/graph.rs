//! Graph files: the parser, the formatter and the printer.

use crate::{Reader, texts, tokens};
use actlow_ir::{Graph, Node, Op, Span, text};
use std::hash::{DefaultHasher, Hash, Hasher};

pub const READER: Reader = Reader {
    name: "graph",
    seeds,
    mutate: tokens::mutate,
    read,
};

fn seeds() -> Vec<Vec<u8>> {
    let files = ["examples", "tests/graphs"].map(|folder| texts(folder, "graph"));
    let collections = ["tests/spellings", "src/determinism", "tests/fuzz/seeds"];
    let collections = collections.map(|folder| texts(folder, "graphs")).concat();
    let paragraphs = collections.iter().flat_map(|text| text.split("\n\n"));
    let uncommented = |text: &str| {
        let lines = text.split_inclusive('\n');
        String::from_iter(lines.filter(|line| !line.starts_with('#'))).into_bytes()
    };
    let files = files.iter().flatten().map(String::as_str);
    files.chain(paragraphs).map(uncommented).collect()
}

fn read(file: &[u8]) -> bool {
    let source = String::from_utf8_lossy(file);
    let graph = match text::parse(&source) {
        Ok(graph) => graph,
        Err(error) => {
            let is_inside = |Span { start, end }| source.get(start..end).is_some();
            assert!(error.origin.span.is_none_or(is_inside), "{error:?}");
            return false;
        }
    };
    let formatted = text::format(&source).expect("what parses can be formatted");
    assert_eq!(text::format(&formatted).as_ref(), Ok(&formatted));
    assert_eq!(structure(&reread(&formatted)), structure(&graph));
    let printed = reread(&text::print(&graph));
    // A gradient adds its terms in the order of the nodes, which printing may change.
    let is_reordered = graph.calls().iter().any(|call| call.name == "grad");
    if !is_reordered
        && !graph
            .live()
            .any(|(_, node)| needs_largest_size(&graph, node))
    {
        assert_eq!(structure(&printed), structure(&graph));
    }
    true
}

/// Whether a slice fits its named axis only at the largest size, as that of a `topk` may. Written as
/// a `slice`, it stops at the end of the axis instead.
fn needs_largest_size(graph: &Graph, node: &Node) -> bool {
    let Op::Slice { axis, .. } = node.op else {
        return false;
    };
    let (length, size) = (&node.ty.shape[axis], &graph[node.args[0]].ty.shape[axis]);
    length != size && graph.size_range(&(length - size)).lo >= 0.0
}

fn reread(written: &str) -> Graph {
    text::parse(written).unwrap_or_else(|error| panic!("{error:?} in\n{written}"))
}

/// For each output, a hash of all the nodes under it.
fn structure(graph: &Graph) -> Vec<u64> {
    let mut hashes = vec![0; graph.nodes().len()];
    for (id, node) in graph.live() {
        let (mut hasher, args) = (DefaultHasher::new(), node.args.iter());
        let args = Vec::from_iter(args.map(|arg| hashes[arg.index()]));
        (&node.op, &node.ty, args).hash(&mut hasher);
        hashes[id.index()] = hasher.finish();
    }
    let outputs = graph.outputs().iter();
    outputs.map(|output| hashes[output.node.index()]).collect()
}
