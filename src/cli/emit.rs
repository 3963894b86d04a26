//! What `lower` writes for one graph and one target.

use crate::cli::console::counted;
use crate::{Error, Graph, Lowered, Options, Report, Rewrite, Target};
use std::path::{Path, PathBuf};

pub const MANIFEST: &str = "manifest.json";

/// The choices of `--emit`.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Emit {
    /// Kernels, and a manifest that says how to launch them
    Kernel,
    /// An elementwise graph as a function of one element, to paste into a kernel of your own
    Function,
    /// An MLIR module in linalg and arith, which needs the `mlir` feature
    Mlir,
}

/// The files for one target, and what is known of the code in them.
pub struct Emitted {
    pub report: Report,
    pub stable: Graph,
    pub rewrites: Vec<Rewrite>,
    pub exhausted: bool,
    /// By their paths inside the target's folder. A manifest comes after the files that it names.
    pub files: Vec<(PathBuf, String)>,
    /// What the files hold, such as `3 kernels`.
    pub summary: String,
}

impl Emit {
    pub fn emit(self, graph: &Graph, target: &Target, options: &Options) -> Result<Emitted, Error> {
        match self {
            Self::Kernel => Emitted::kernels(crate::lower_with(graph, target, options)?),
            Self::Function => super::embedding::function(graph, target, options),
            Self::Mlir => super::mlir::emit_graph(graph, target, options),
        }
    }
}

impl Emitted {
    pub fn new(lowered: Lowered, files: Vec<(PathBuf, String)>, summary: String) -> Self {
        Self {
            report: lowered.report,
            stable: lowered.stable,
            rewrites: lowered.rewrites,
            exhausted: lowered.exhausted,
            files,
            summary,
        }
    }

    pub fn kernels(lowered: Lowered) -> Result<Self, Error> {
        let kernels = lowered.manifest.kernels.iter().zip(&lowered.sources);
        let kernels = kernels.map(|(entry, text)| (PathBuf::from(&entry.file), text.clone()));
        let manifest = (MANIFEST.into(), lowered.manifest.to_json());
        let files = kernels.chain([manifest]).collect();
        let summary = counted(lowered.sources.len(), "kernel", "kernels");
        Ok(Self::new(lowered, files, summary))
    }
}

/// The options that name kernels after their file. Names keep only ASCII, so any other letter goes
/// by its number, and two files stay apart.
pub fn options_for(path: &Path) -> Options {
    let spell = |c: char| match c.is_alphanumeric() && !c.is_ascii() {
        true => format!("u{:x}", u32::from(c)),
        false => c.into(),
    };
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut options = Options::default();
    options.name = stem.chars().map(spell).collect();
    options
}

pub fn pretty(json: &impl serde::Serialize) -> Result<String, Error> {
    let text = serde_json::to_string_pretty(json).map_err(|error| Error::new(error.to_string()))?;
    Ok(text + "\n")
}
