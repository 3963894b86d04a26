//! Changes to a module's text, which are made all at once.

use crate::mlir::tree::{OpId, Tree, ValueId};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub(super) struct Patch<'t> {
    tree: &'t Tree,
    /// Bytes, and what takes their place.
    edits: Vec<(Range<usize>, String)>,
    /// For a name, the token from which it has another, and that name.
    renames: FxHashMap<String, (usize, String)>,
}

impl<'t> Patch<'t> {
    pub fn new(tree: &'t Tree) -> Self {
        Self {
            tree,
            edits: Vec::new(),
            renames: FxHashMap::default(),
        }
    }

    /// What a result of `op`, or an argument, is now called.
    pub fn name(&self, op: OpId, value: ValueId) -> Option<String> {
        Some(self.current(&self.tree.name(op, value)?).into())
    }

    /// What a value of the function's own block is now called.
    pub fn current<'a>(&'a self, name: &'a str) -> &'a str {
        let renamed = self.renames.get(plain(name));
        renamed.map_or(name, |(_, new)| new)
    }

    /// Has the uses of a result of `op` read `new`.
    pub fn rename(&mut self, op: OpId, value: ValueId, new: &str) {
        let from = self.tree.extent(op).0.end;
        let old = self.tree.name(op, value);
        self.renames
            .extend(old.map(|old| (old, (from, new.into()))));
    }

    fn bytes(&self, op: OpId) -> Range<usize> {
        self.tree.text.bytes(&self.tree.extent(op).0)
    }

    /// The blanks before an op on its line.
    pub fn indent(&self, op: OpId) -> &'t str {
        let before = &self.tree.text.source[..self.bytes(op).start];
        &before[before.trim_end_matches([' ', '\t']).len()..]
    }

    /// Puts `lines`, which are indented as `op` is, in its place.
    pub fn replace(&mut self, op: OpId, lines: &str) {
        match lines.trim() {
            "" => self.remove(op),
            lines => self.edits.push((self.bytes(op), lines.into())),
        }
    }

    pub fn insert_after(&mut self, op: OpId, lines: &str) {
        let end = self.bytes(op).end;
        self.edits
            .push((end..end, format!("\n{}", lines.trim_end())));
    }

    /// Removes an op, and its line if that holds no more.
    pub fn remove(&mut self, op: OpId) {
        let (source, mut bytes) = (&self.tree.text.source, self.bytes(op));
        let before = &source[..bytes.start - self.indent(op).len()];
        let ends_line = source[bytes.end..].starts_with(['\r', '\n']);
        if let Some(before) = before.strip_suffix('\n').filter(|_| ends_line) {
            bytes.start = before.trim_end_matches('\r').len();
        }
        self.edits.push((bytes, String::new()));
    }

    /// The new text, with the renames made throughout `function`.
    pub fn applied_in(mut self, function: OpId) -> String {
        let text = &self.tree.text;
        for index in self.tree.extent(function).0 {
            let renamed = self.renames.get(plain(text.word(index)));
            if let Some((_, new)) = renamed.filter(|(from, _)| index >= *from) {
                self.edits
                    .push((text.bytes(&(index..index + 1)), new.clone()));
            }
        }
        self.applied()
    }

    pub fn applied(mut self) -> String {
        let (source, mut text, mut done) = (&self.tree.text.source, String::new(), 0);
        self.edits
            .sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
        for (bytes, new) in &self.edits {
            // A name within an op that has gone is not renamed.
            if bytes.start >= done {
                text += &source[done..bytes.start];
                text += new;
                done = bytes.end;
            }
        }
        text + &source[done..]
    }
}

/// `%a#0` is `%a`.
pub(super) fn plain(name: &str) -> &str {
    name.strip_suffix("#0").unwrap_or(name)
}
