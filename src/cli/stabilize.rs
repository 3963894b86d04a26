//! `actlow stabilize`

use crate::cli::console::{Console, Outcome, Status};
use crate::cli::files::cannot;
use crate::cli::options::{GraphFile, Targets};
use crate::cli::verdicts::Verdicts;
use crate::text::Document;
use crate::{Error, Form, Replacement, Stabilized};
use serde_json::json;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub graph: GraphFile,
    /// The file to write, in the same format; it may be the same one
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub targets: Targets,
}

impl Args {
    /// Refuses an output whose name says that it is of another format than the file.
    pub fn check_formats(&self) -> Result<(), Error> {
        let format = |path: &Path| {
            let extension = path.extension()?;
            let mut formats = ["graph", "onnx", "mlir"].into_iter();
            formats.find(|format| extension.eq_ignore_ascii_case(format))
        };
        match (
            format(&self.graph.file).unwrap_or("graph"),
            format(&self.output),
        ) {
            (read, Some(named)) if named != read => {
                let cause =
                    format!("`stabilize` writes the format that it reads, which is .{read}");
                Err(cannot("write", &self.output, cause))
            }
            _ => Ok(()),
        }
    }
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    #[cfg(feature = "mlir")]
    if super::mlir::is_mlir(&args.graph.file) {
        return super::mlir::stabilize(args, console);
    }
    let document = Document::parse(console.read(&args.graph.file)?)?;
    // The new forms rely on the command line's promises, so those go into the file.
    let mut promised = document.graph().clone();
    args.graph.reading.promise(&mut promised)?;
    let targets = args.targets.all(console)?;
    let Stabilized {
        document,
        replacements,
        reports,
        ..
    } = crate::stabilize(document.with_promises_of(&promised)?, &targets)?;
    console.write(&args.output, document.text().as_bytes())?;

    let console = console.about(&args.output, document.text());
    let verdicts = Verdicts::of_graph(targets.iter().zip(&reports), Form::AsWritten, &console);
    report(verdicts, &replacements, &console)
}

/// Says what was replaced, and how the new file is judged.
pub fn report(verdicts: Verdicts, replacements: &[Replacement], console: &Console) -> Outcome {
    let verdicts = verdicts.warning_below(None);
    verdicts
        .diagnostics()
        .iter()
        .for_each(|diagnostic| console.say(diagnostic));
    let names: Vec<_> = replacements
        .iter()
        .map(|replacement| replacement.name.as_str())
        .collect();
    let replaced = match names.len() {
        1..=8 => format!("`{}`", names.join("`, `")),
        count => format!("{count} statements"),
    };
    let rewrites = |Replacement { name, rewrites, .. }: &Replacement| -> Vec<_> {
        rewrites
            .iter()
            .map(|rewrite| json!({ "rule": rewrite.rule, "statement": name }))
            .collect()
    };
    let mut json = verdicts.json(console);
    json["replaced"] = json!(names);
    json["exhausted"] = json!(replacements.iter().any(|it| it.exhausted));
    json["rewrites"] = replacements.iter().flat_map(rewrites).collect();
    console.report(
        &format!("replaced {replaced}\n{}", verdicts.as_written()),
        json,
    )?;
    Ok(Status::Success)
}
