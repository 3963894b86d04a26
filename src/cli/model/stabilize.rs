//! `actlow stabilize model.onnx`

use super::folder;
use crate::Error;
use crate::cli::console::{Console, Outcome, Status, counted};
use crate::cli::files::cannot;
use crate::cli::stabilize::Args;
use crate::model::{self, Model, Replacement, Stabilized};
use serde_json::json;
use std::fs;
use std::path::Path;

pub fn run(args: &Args, console: &Console) -> Outcome {
    let (original, targets) = (super::load(&args.graph)?, args.targets.all(console)?);
    let Stabilized {
        model,
        replacements,
        ..
    } = model::stabilize(&original, &targets)?;
    let verdicts = super::check::judge(&model, &targets, None, console)?.warning_below(None);
    write(&model, &args.output, console)?;

    verdicts
        .diagnostics()
        .iter()
        .for_each(|diagnostic| console.say(diagnostic));
    let nodes: Vec<_> = replacements
        .iter()
        .flat_map(|replacement| &replacement.nodes)
        .collect();
    let rewrites = |Replacement {
                        nodes, rewrites, ..
                    }: &Replacement| {
        Vec::from_iter(
            rewrites
                .iter()
                .map(|rewrite| json!({ "rule": rewrite.rule, "node": nodes[0] })),
        )
    };
    let mut json = verdicts.json(console);
    json["replaced"] = json!(nodes);
    json["replacements"] = json!(replacements);
    json["rewrites"] = replacements.iter().flat_map(rewrites).collect();
    let replaced = format!(
        "replaced {} in {}",
        counted(nodes.len(), "node", "nodes"),
        counted(replacements.len(), "place", "places")
    );
    console.report(&format!("{replaced}\n{}", verdicts.as_written()), json)?;
    Ok(Status::Success)
}

/// Writes the model, and beside it each file of external data that is not there yet.
fn write(model: &Model, path: &Path, console: &Console) -> Result<(), Error> {
    let mut all = Vec::new();
    for (location, contents) in model.external_data() {
        let copy = folder(path).join(location);
        match fs::read(&copy) {
            _ if copy
                .canonicalize()
                .is_ok_and(|copy| path.canonicalize().is_ok_and(|path| path == copy)) =>
            {
                return Err(cannot("write", path, "it holds the model's external data"));
            }
            Ok(existing) if existing == contents => {}
            Ok(_) => {
                return Err(cannot(
                    "write",
                    &copy,
                    "the model needs its external data there, and another file has that name",
                ));
            }
            Err(_) => all.push((copy, contents)),
        }
    }
    let bytes = model.to_bytes();
    if all.is_empty() {
        return console.write(path, &bytes);
    }
    all.push((path.into(), &bytes));
    console.write_all(&all)
}
