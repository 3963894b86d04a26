//! Graph files: reading them, printing them and formatting them.
//!
//! ```text
//! text → lexer → parser → syntax → evaluate → Graph
//! ```

mod evaluate;
mod lexer;
mod parser;
mod syntax;

use crate::{Error, Graph};

/// Reads a graph file. Each node's origin is the span of the expression that made it.
pub fn parse(source: &str) -> Result<Graph, Error> {
    evaluate::graph(&parser::statements(source)?)
}
