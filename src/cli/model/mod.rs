//! The commands on an `.onnx` file.

pub mod check;
mod lower;
mod run;
mod stabilize;

use crate::cli::Command;
use crate::cli::arrays;
use crate::cli::console::{Console, Outcome};
use crate::cli::files::{self, cannot};
use crate::cli::options::{Bounds, GraphFile, Reading};
use crate::model::Model;
use crate::{Diagnostic, Error, Level, Origin, Tensor};
use std::path::Path;

/// The most bytes in a model's file, which is protobuf's own limit, and in one of external data.
const MAX_MODEL: u64 = 2 << 30;
const MAX_EXTERNAL_DATA: u64 = 64 << 30;

/// Runs `command` if it is one that takes a model, and its file is one.
pub fn run(command: &Command, console: &Console) -> Option<Outcome> {
    let is_model = |file: &GraphFile| is_model(&file.file);
    Some(match command {
        Command::Lower(args) if is_model(&args.graph) => lower::run(args, console),
        Command::Run(args) if is_model(&args.graph) => run::run(args, console),
        Command::Stabilize(args) if is_model(&args.graph) => stabilize::run(args, console),
        _ => return None,
    })
}

pub fn is_model(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

/// Reads the model, and adds the command line's promises.
fn load(file: &GraphFile) -> Result<Model, Error> {
    let mut model = read(&file.file)?;
    promise(&mut model, &file.reading)?;
    Ok(model)
}

pub fn read(path: &Path) -> Result<Model, Error> {
    let bytes = files::read(path, MAX_MODEL).map_err(|error| cannot("read", path, error))?;
    Model::read(bytes, |location| external_data(folder(path), location))
        .map_err(|error| cannot("read", path, error))
}

pub fn promise(model: &mut Model, reading: &Reading) -> Result<(), Error> {
    for Bounds { name, lo, hi } in &reading.ranges {
        model.promise(name, *lo, *hi)?;
    }
    for Bounds { name, lo, hi } in &reading.dims {
        model.promise_dim(name, *lo..=*hi)?;
    }
    Ok(())
}

fn folder(file: &Path) -> &Path {
    file.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Reads a plain file that, once links are followed, lies in the model's folder.
fn external_data(folder: &Path, location: &str) -> Result<Vec<u8>, Error> {
    let failed = |cause: &dyn std::fmt::Display| {
        Error::new(format!("its external data `{location}` {cause}"))
    };
    let unreadable = |error: std::io::Error| failed(&format!("cannot be read: {error}"));
    let path = folder.join(location).canonicalize().map_err(unreadable)?;
    if !path.starts_with(folder.canonicalize().map_err(unreadable)?) {
        return Err(failed(&"is a link that leads outside the model's folder"));
    }
    if !path.is_file() {
        return Err(failed(&"is not a file"));
    }
    files::read(&path, MAX_EXTERNAL_DATA).map_err(unreadable)
}

/// The data for every input of `model`, in the order declared.
fn read_inputs(path: &Path, model: &Model, console: &Console) -> Result<Vec<Tensor>, Error> {
    let wanted = model.inputs().iter().map(|input| arrays::Wanted {
        name: &input.name,
        element: run::element(input.format),
        origin: Origin::default(),
    });
    let tensors = arrays::read_named(path, &Vec::from_iter(wanted), console)?;
    for (input, tensor) in model.inputs().iter().zip(&tensors) {
        if let Some(value) = tensor
            .values()
            .find(|&value| !input.admitted.contains(value))
        {
            let warning = Diagnostic::new(
                Level::Warning,
                format!("`{}` holds {value}, which is outside its range", input.name),
            );
            console.say(&warning.with_note("no proof covers this run"));
        }
    }
    Ok(tensors)
}

/// Says which ranges are guesses.
pub fn note_assumptions(model: &Model, console: &Console) {
    for input in model.inputs().iter().filter(|input| input.is_assumed) {
        console.note(format!(
            "`{}` is taken to hold 0 or 1; `--range` says otherwise",
            input.name
        ));
    }
}
