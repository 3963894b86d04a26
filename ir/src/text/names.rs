//! Makes the names in printed text legal and unique.

use super::{lexer, syntax};
use crate::Graph;
use rustc_hash::{FxHashMap, FxHashSet};

/// The names in use.
#[derive(Clone)]
pub(super) struct Names {
    /// Those that a file binds to a value, and that so hide a dimension of the same name.
    bound: FxHashSet<String>,
    taken: FxHashSet<String>,
    /// The last suffix tried on each stem.
    suffixes: FxHashMap<String, usize>,
    /// Stand-ins for the names that a builder accepts and text cannot hold.
    renamed: FxHashMap<String, String>,
}

impl Names {
    /// Sets aside the names of a graph's inputs, outputs and dimensions.
    pub fn of(graph: &Graph) -> Self {
        let inputs = graph.inputs().iter().map(|input| &input.name);
        let outputs = graph.outputs().iter().map(|output| &output.name);
        let tensors = inputs.chain(outputs);
        let (legal, illegal): (Vec<_>, Vec<_>) = tensors
            .clone()
            .chain(graph.dims().keys())
            .partition(|name| legalised(name) == **name);
        let mut names = Self {
            bound: tensors.cloned().collect(),
            taken: legal.into_iter().cloned().collect(),
            suffixes: FxHashMap::default(),
            renamed: FxHashMap::default(),
        };
        for name in illegal {
            let fresh = names.fresh(name);
            names.renamed.entry(name.clone()).or_insert(fresh);
        }
        names
    }

    /// Sets aside a name that the surrounding file binds.
    pub fn reserve(&mut self, name: &str) {
        self.taken.insert(name.into());
        self.bound.insert(name.into());
    }

    pub fn is_bound(&self, name: &str) -> bool {
        self.bound.contains(name)
    }

    /// The spelling of an input, an output or a dimension.
    pub fn declared<'a>(&'a self, name: &'a str) -> &'a str {
        self.renamed.get(name).map_or(name, String::as_str)
    }

    /// An unused name, as near to `wish` as may be.
    pub fn fresh(&mut self, wish: &str) -> String {
        let name = legalised(wish);
        if self.taken.insert(name.clone()) {
            name
        } else {
            self.numbered(name + "_")
        }
    }

    /// An unused name for a value that has none.
    pub fn temporary(&mut self, stem: &str) -> String {
        self.numbered(stem.into())
    }

    fn numbered(&mut self, stem: String) -> String {
        let suffix = self.suffixes.entry(stem.clone()).or_default();
        loop {
            *suffix += 1;
            let name = format!("{stem}{suffix}");
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

fn legalised(name: &str) -> String {
    let name = name.replace(|c| !lexer::continues_name(c), "_");
    if name.starts_with(lexer::starts_name) && !syntax::is_reserved(&name) {
        name
    } else {
        format!("_{name}")
    }
}
