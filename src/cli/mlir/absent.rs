//! What the command knows of MLIR in a build that cannot read it.

use crate::cli::emit::Emitted;
use crate::{Error, Graph, Options, Origin, Target, Tensor};

pub const ABSENT: &str = "actlow was built without its `mlir` feature";

pub const INSTALL: &str = "install MLIR 22, and run `cargo install actlow --features mlir` with \
    MLIR_SYS_220_PREFIX and TABLEGEN_220_PREFIX set to its folder; docs/mlir.md has the commands";

#[derive(Default)]
pub struct Opened {}

impl Opened {
    pub fn location(&self, _: Origin) -> Option<String> {
        None
    }

    pub fn weight(&self, _: &str) -> Option<&Tensor> {
        None
    }
}

pub fn emit_graph(_: &Graph, _: &Target, _: &Options) -> Result<Emitted, Error> {
    Err(Error::new(format!("cannot write MLIR: {ABSENT}")).with_help(INSTALL))
}
