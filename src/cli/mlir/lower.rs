//! `actlow lower`, from MLIR and to it.

use super::{Module, joined};
use crate::cli::console::{Console, counted};
use crate::cli::emit::{Emit, Emitted};
use crate::cli::files;
use crate::cli::lower::Args;
use crate::mlir::{judge, lowering, melior};
use crate::{Diagnostic, Error, Graph, Level, Options, Target};
use actlow_import::mlir::Function;
use std::path::Path;

/// The files for each target: one module of MLIR, or else a folder for each of several functions.
pub fn lower(args: &Args, targets: &[Target], console: &Console) -> Result<Vec<Emitted>, Error> {
    let module = Module::load(&args.graph.file, &args.graph.reading, console)?;
    lowering::require_distinct(module.functions().map(|it| &*it.name))?;
    let (options, count) = (args.options(), module.functions().count());
    let mut all = Vec::new();
    for target in targets {
        let mut so_far = None;
        for function in module.functions() {
            let mut own = emit(function, args.emit, target, &options)?;
            if count > 1 && args.emit != Emit::Mlir {
                let folder = function
                    .name
                    .replace(|it: char| !it.is_ascii_alphanumeric(), "_");
                (own.files.iter_mut()).for_each(|(path, _)| *path = Path::new(&folder).join(&path));
            }
            so_far = Some(match so_far {
                Some(earlier) => appended(earlier, own, args.emit, count)?,
                None => own,
            });
        }
        for (path, _) in so_far.iter().flat_map(|emitted| &emitted.files) {
            files::spare(&args.graph.file, &args.folder(target, targets).join(path))?;
        }
        all.extend(so_far);
    }
    if args.emit != Emit::Mlir {
        module.functions().for_each(|it| note_weights(it, console));
    }
    Ok(all)
}

pub fn emit(
    function: &Function,
    emit: Emit,
    target: &Target,
    options: &Options,
) -> Result<Emitted, Error> {
    if emit == Emit::Mlir {
        let lowered = judge::lower(function, target, options)?;
        let text = lowering::text(&lowered, &function.name, Some(function))?;
        return emitted(lowered, text, options);
    }
    function.require_whole()?;
    let mut emitted = emit.emit(&function.graph, target, options)?;
    judge::qualify(&mut emitted.report, function, target);
    Ok(emitted)
}

/// Says which inputs of the code are the module's constants.
fn note_weights(function: &Function, console: &Console) {
    for input in &function.graph.inputs()[function.arguments..] {
        let note = format!("the code takes this constant as its input `{}`", input.name);
        console.say(&Diagnostic::new(Level::Note, note).at(function.graph[input.node].origin));
    }
}

fn appended(mut all: Emitted, own: Emitted, emit: Emit, count: usize) -> Result<Emitted, Error> {
    for (path, text) in own.files {
        match all.files.iter_mut().find(|(known, _)| *known == path) {
            Some((_, earlier)) if emit == Emit::Mlir => *earlier += &format!("\n{text}"),
            Some(_) => {
                let error = Error::new(format!("two functions would write `{}`", path.display()));
                return Err(error.with_help("choose one with `--function`"));
            }
            None => all.files.push((path, text)),
        }
    }
    all.rewrites.extend(own.rewrites);
    Ok(Emitted {
        report: joined(Some(all.report), own.report),
        exhausted: all.exhausted || own.exhausted,
        summary: counted(count, "function", "functions"),
        ..all
    })
}

/// `--emit mlir`, for a graph file.
pub fn emit_graph(graph: &Graph, target: &Target, options: &Options) -> Result<Emitted, Error> {
    let lowered = crate::lower_with(graph, target, options)?;
    let text = crate::mlir::write(&lowered, &options.name)?;
    emitted(lowered, text, options)
}

fn emitted(lowered: crate::Lowered, text: String, options: &Options) -> Result<Emitted, Error> {
    let verified = crate::mlir::parse(&melior::Context::new_with_threading(false), &text).map(drop);
    verified.map_err(|error| Error::new(format!("cannot write MLIR: {error}")))?;
    let name = format!("{}.mlir", options.name);
    Ok(Emitted::new(
        lowered,
        vec![(name.clone().into(), text)],
        name,
    ))
}
