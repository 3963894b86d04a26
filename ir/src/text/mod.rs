//! Graph files: reading them, printing them and formatting them.
//!
//! ```text
//! text → lexer → parser → syntax → evaluate → Graph
//! text ←     display    ← syntax ← print, spell ←
//! ```

mod display;
mod document;
mod evaluate;
mod format;
mod habits;
mod lexer;
mod names;
mod numeral;
mod parser;
mod print;
mod python;
mod spell;
mod syntax;
mod watched;

pub use document::{Binding, Definition, Document};

use crate::{Error, Graph, NodeId};
use print::Detail;

/// Reads a graph file. Each node's origin is the span of the expression that made it.
pub fn parse(source: &str) -> Result<Graph, Error> {
    Ok(evaluate::graph(&parser::statements(source)?)?.0)
}

/// Writes the nodes that the outputs need, as text that [`parse`] reads back to the same nodes.
pub fn print(graph: &Graph) -> String {
    print::statements(graph, Detail::Compact)
        .iter()
        .map(|(_, statement)| format!("{statement}\n"))
        .collect()
}

/// Writes each value that the outputs need, other than constants, as a statement of its own.
#[doc(hidden)]
pub fn values(graph: &Graph) -> Vec<(NodeId, String)> {
    let statements = print::statements(graph, Detail::EveryValue).into_iter();
    statements
        .filter_map(|(node, statement)| Some((node?, statement.to_string())))
        .collect()
}

/// The canonical text of a well-formed graph file, with its comments and its paragraphs.
pub fn format(source: &str) -> Result<String, Error> {
    let statements = parser::statements(source)?;
    evaluate::graph(&statements)?;
    Ok(format::file(source, &statements))
}

/// The form of every op that a file may call, such as `elu(x, alpha=1)`.
pub fn signatures() -> impl Iterator<Item = String> {
    crate::ops::Definition::all().map(|op| op.signature())
}
