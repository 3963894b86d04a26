//! A file that is a graph or a model, for a command that takes both.

use crate::cli::arrays;
use crate::cli::console::{Console, Failure};
use crate::cli::files::cannot;
#[cfg(feature = "mlir")]
use crate::cli::mlir;
#[cfg(feature = "onnx")]
use crate::cli::model;
use crate::cli::options::Reading;
use crate::cli::verdicts::Verdicts;
use crate::{Error, Form, Graph, Target};
use std::path::Path;

pub enum Subject {
    Graph(Box<Graph>),
    #[cfg(feature = "mlir")]
    Mlir(mlir::Module),
    #[cfg(feature = "onnx")]
    Model(Box<crate::model::Model>),
}

impl Subject {
    /// Reads a file as it stands, without the command line's promises.
    pub fn read(path: &Path, reading: &Reading, console: &Console) -> Result<Self, Error> {
        if path.is_dir() {
            let help = format!(
                "name the files in it, as in `{}`",
                path.join("*.graph").display()
            );
            return Err(cannot("read", path, "it is a folder").with_help(help));
        }
        if !path.exists() && path.to_string_lossy().contains('(') && console.caller().is_none() {
            let help = "a formula goes in a file, such as the one that `actlow --help` shows";
            return Err(cannot("read", path, "there is no such file").with_help(help));
        }
        #[cfg(feature = "onnx")]
        if model::is_model(path) {
            return Ok(Self::Model(model::read(path)?.into()));
        }
        #[cfg(feature = "mlir")]
        if mlir::is_mlir(path) {
            return Ok(Self::Mlir(mlir::Module::read(path, reading, console)?));
        }
        Ok(Self::Graph(reading.parse(path, console)?.into()))
    }

    pub fn has_input(&self, name: &str) -> bool {
        match self {
            Self::Graph(graph) => graph.inputs().iter().any(|input| input.name == name),
            #[cfg(feature = "mlir")]
            Self::Mlir(module) => module.has_input(name),
            #[cfg(feature = "onnx")]
            Self::Model(model) => model.inputs().iter().any(|input| input.answers_to(name)),
        }
    }

    pub fn has_dim(&self, name: &str) -> bool {
        match self {
            Self::Graph(graph) => graph.dims().contains_key(name),
            #[cfg(feature = "mlir")]
            Self::Mlir(module) => module.has_dim(name),
            #[cfg(feature = "onnx")]
            Self::Model(model) => {
                let shapes = model.inputs().iter().flat_map(|input| &input.shape);
                (shapes.flatten().flatten()).any(|dim| dim.as_name() == Some(name))
            }
        }
    }

    pub fn promise(&mut self, reading: &Reading) -> Result<(), Error> {
        match self {
            Self::Graph(graph) => reading.promise(graph),
            #[cfg(feature = "mlir")]
            Self::Mlir(module) => module.promise(reading),
            #[cfg(feature = "onnx")]
            Self::Model(model) => model::promise(model, reading),
        }
    }

    /// Judges it as written, and on any real `inputs`.
    pub fn judge(
        &self,
        targets: &[Target],
        inputs: Option<&Path>,
        console: &Console,
    ) -> Result<Verdicts, Failure> {
        match self {
            Self::Graph(graph) => Ok(judge(graph, targets, inputs, console)?),
            #[cfg(feature = "mlir")]
            Self::Mlir(module) => Ok(module.judge(targets, inputs, console)?),
            #[cfg(feature = "onnx")]
            Self::Model(model) => model::check::judge(model, targets, inputs, console),
        }
    }
}

fn judge(
    graph: &Graph,
    targets: &[Target],
    inputs: Option<&Path>,
    console: &Console,
) -> Result<Verdicts, Error> {
    let inputs = inputs.map(|path| arrays::read_all(path, graph, console));
    let inputs = inputs.transpose()?;
    if let Some(inputs) = &inputs {
        crate::broken_promises(graph, inputs)?
            .iter()
            .for_each(|warning| console.say(warning));
    }
    let check = |target: &Target| match &inputs {
        Some(inputs) => crate::check_on(graph, target, inputs),
        None => crate::check(graph, target),
    };
    let reports = targets.iter().map(check).collect::<Result<Vec<_>, _>>()?;
    let reports = targets.iter().zip(&reports);
    Ok(Verdicts::of_graph(reports, Form::AsWritten, console))
}
