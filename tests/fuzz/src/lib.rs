//! Feeds actlow's readers with damaged files. None may panic, hang or take much memory.
//!
//! `tests/seeded.rs` makes a short run from a fixed seed. `scripts/fuzz` makes a long one, in which
//! libFuzzer steers the same mutations by coverage.

mod graph;
#[cfg(feature = "mlir")]
mod mlir;
mod onnx;
mod protobuf;
mod tokens;

use fastrand::Rng;
use std::path::{Path, PathBuf};

/// Past this, an allocation fails and the process aborts.
#[global_allocator]
static MEMORY: cap::Cap<std::alloc::System> = cap::Cap::new(std::alloc::System, 2 << 30);

/// One kind of file.
pub struct Reader {
    /// What `scripts/fuzz` calls it.
    pub name: &'static str,
    /// Well-formed files.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// A file with one change, which may borrow from another and mostly keeps to the syntax.
    pub mutate: fn(file: &[u8], other: &[u8], &mut Rng) -> Vec<u8>,
    /// Reads a file, checks what must hold of the result, and says whether it was accepted.
    pub read: fn(&[u8]) -> bool,
}

/// Every reader.
pub const READERS: &[Reader] = &[
    graph::READER,
    onnx::READER,
    #[cfg(feature = "mlir")]
    mlir::READER,
];

/// Numbers at the edges of types and of limits.
const EDGES: [i64; 20] = [
    0,
    1,
    -1,
    2,
    -2,
    3,
    4,
    16,
    17,
    65,
    1_000_000,
    (1 << 20) - 1,
    1 << 31,
    -1 << 31,
    1 << 32,
    1 << 40,
    1 << 48,
    1 << 62,
    i64::MAX,
    i64::MIN,
];

/// The text of each file with this extension, at any depth in a folder of the project.
fn texts(folder: impl AsRef<Path>, extension: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let entries = std::fs::read_dir(root.join(folder)).expect("the folder exists");
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let read = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => texts(path, extension),
        Some(own) if own == extension => vec![std::fs::read_to_string(path).unwrap()],
        _ => Vec::new(),
    };
    paths.into_iter().flat_map(read).collect()
}

/// A number below `count`, or 0.
fn below(count: usize, rng: &mut Rng) -> usize {
    rng.usize(..count.max(1))
}
