//! Graph files: reading them, printing them and formatting them.
//!
//! ```text
//! text → lexer → parser → syntax → evaluate → Graph
//! text ←     display    ← syntax ← print, spell ←
//! ```

mod display;
mod evaluate;
mod format;
mod lexer;
mod names;
mod numeral;
mod parser;
mod print;
mod spell;
mod syntax;

use crate::{Error, Graph};

/// Reads a graph file. Each node's origin is the span of the expression that made it.
pub fn parse(source: &str) -> Result<Graph, Error> {
    evaluate::graph(&parser::statements(source)?)
}

/// Writes the nodes that the outputs need, as text that [`parse`] reads back to the same nodes.
pub fn print(graph: &Graph) -> String {
    print::statements(graph)
        .iter()
        .map(|statement| format!("{statement}\n"))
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
