//! MLIR modules: all that actlow does with one, before and after MLIR's own parser.

use crate::{Reader, graph, texts, tokens};
use actlow_import::mlir::{self, Definition, Document, Function, Style};
use actlow_ir::{Builder, text};

pub const READER: Reader = Reader {
    name: "mlir",
    seeds,
    mutate: tokens::mutate,
    read,
};

/// The tests' modules, and as many that actlow writes for short graphs.
fn seeds() -> Vec<Vec<u8>> {
    let modules = texts("tests", "mlir");
    let modules = Vec::from_iter(modules.iter().flat_map(|it| it.split("// -----\n")));
    let written = |source: Vec<u8>| {
        let graph = text::parse(str::from_utf8(&source).ok()?).ok()?;
        let module = mlir::write(&graph, "main", &[], None).ok();
        module.filter(|module| module.len() < 4000)
    };
    let written = (graph::READER.seeds)()
        .into_iter()
        .step_by(3)
        .filter_map(written);
    let own = modules.iter().map(|&module| module.to_owned());
    own.chain(written.take(modules.len().max(12)))
        .map(String::into_bytes)
        .collect()
}

fn read(file: &[u8]) -> bool {
    let Ok(document) = Document::parse(String::from_utf8_lossy(file)) else {
        return false;
    };
    for (which, function) in document.functions.iter().enumerate() {
        for (id, node) in function.graph.nodes() {
            function.location(node.origin);
            function.name_of(id);
        }
        let _ = mlir::write(&function.graph, &function.name, &[], Some(function));
        redefine(&document, which, function);
    }
    true
}

/// Gives the last value that can take it the definition `-abs(operand)`, as `stabilize` might.
fn redefine(document: &Document, which: usize, function: &Function) -> Option<Document> {
    let graph = &function.graph;
    let statements = function.statements().into_iter().filter(|it| !it.is_fixed);
    let mut nodes = statements.rev().map(|it| it.node);
    let node = nodes.next()?;
    let mut earlier = nodes.chain(graph.inputs().iter().map(|input| input.node));
    let operand = earlier.find(|&id| id < node && graph[id].ty == graph[node].ty)?;
    let builder = Builder::new();
    builder.output("y", -builder.input("x", graph[node].ty.clone()).abs());
    let definitions = [Definition {
        node,
        form: &builder.finish().ok()?,
        operands: &[operand],
    }];
    let opened = document.opened_for(which, &definitions).ok()?;
    (opened.with_definitions(which, &definitions, Style::Native)).ok()
}
