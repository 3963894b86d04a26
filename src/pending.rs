//! Stands in for the passes that do not exist yet.
#![allow(missing_docs)]

use actlow_ir::{Error, Graph, Origin, Program, Target};

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Rewrite {
    pub rule: &'static str,
    pub origin: Origin,
}

impl std::fmt::Display for Rewrite {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.rule)
    }
}

pub struct Lowered {
    pub program: Program,
    pub stable: Graph,
    pub rewrites: Vec<Rewrite>,
    pub exhausted: bool,
}

pub fn lower(graph: &Graph, target: &Target) -> Result<Lowered, Error> {
    Ok(Lowered {
        program: actlow_passes::expand::lowered(graph, target)?,
        stable: graph.clone(),
        rewrites: Vec::new(),
        exhausted: false,
    })
}
