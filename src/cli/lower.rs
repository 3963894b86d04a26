//! `actlow lower`

use crate::cli::console::{Console, Outcome, Status, counted, table};
use crate::cli::emit::{Emit, Emitted, MANIFEST, pretty};
use crate::cli::options::{GraphFile, Targets};
use crate::cli::verdicts::{self, Verdicts};
use crate::{Diagnostic, Error, Form, Level, Manifest, Options, Target, Verdict};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub graph: GraphFile,
    /// The folder for the kernels and manifest.json; with several targets, each gets a folder in it
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    #[command(flatten)]
    pub targets: Targets,
    /// Write nothing, and exit with 1, unless every target is proved
    #[arg(long)]
    pub require_proof: bool,
    /// What to write
    #[arg(long, default_value = "kernel")]
    pub emit: Emit,
    /// Let an output overwrite an input of the same type
    #[arg(long, value_name = "OUTPUT=INPUT", value_parser = pair)]
    in_place: Vec<(String, String)>,
    /// Use WGSL's subgroups, which have at least this size; Metal is then not assumed to have 32
    #[arg(long, value_name = "SIZE", num_args = 0..=1, require_equals = true, default_missing_value = "4")]
    subgroups: Option<u32>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (output, input) = text.split_once('=').ok_or("expected OUTPUT=INPUT")?;
    Ok((output.into(), input.into()))
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    let graph = args.graph.load(console)?;
    let options = args.options();
    let targets = args.targets.all();
    let lower = |target| Ok((target, args.emit.emit(&graph, target, &options)?));
    let results = targets
        .iter()
        .map(lower)
        .collect::<Result<Vec<_>, Error>>()?;

    let verdicts = Verdicts(
        results
            .iter()
            .map(|(target, lowered)| (*target, &lowered.report))
            .collect(),
    );
    let refused = args.require_proof && verdicts.worst() != Verdict::Proved;
    let level = if refused {
        Level::Error
    } else {
        Level::Warning
    };
    let budgets = Diagnostic::merged(
        results
            .iter()
            .map(|(target, lowered)| (*target, budget_note(target, lowered.exhausted))),
    );
    verdicts
        .diagnostics(Form::Lowered, level)
        .iter()
        .chain(&budgets)
        .for_each(|diagnostic| console.say(diagnostic));

    let files = if refused {
        Vec::new()
    } else {
        args.files(&results)?
    };
    console.write_all(&files)?;

    let row = |(target, lowered): &(&Target, Emitted)| {
        let written = format!(
            "{} in {}",
            lowered.summary,
            args.folder(target, results.len()).display()
        );
        let rewrites = counted(lowered.rewrites.len(), "rewrite", "rewrites");
        let written = if refused { "nothing written" } else { &written };
        [
            format!("{}:", target.name),
            format!("{}, {rewrites}, {written}", lowered.report.verdict),
        ]
    };
    let mut json = verdicts.json(console);
    json["rewrites"] = results
        .iter()
        .flat_map(|(target, lowered)| verdicts::rewrites(target, &lowered.rewrites, console))
        .collect();
    json["exhausted"] = json!(!budgets.is_empty());
    json["files"] = files
        .iter()
        .map(|(path, _)| path.display().to_string())
        .collect();
    console.report(
        &table("", &results.iter().map(row).collect::<Vec<_>>()),
        json,
    )?;
    Ok(if refused {
        Status::Finding
    } else {
        Status::Success
    })
}

/// Says so if a budget ended the search.
pub fn budget_note(target: &Target, exhausted: bool) -> Vec<Diagnostic> {
    let note = Diagnostic::new(
        Level::Note,
        format!(
            "a budget ended the search for a stable form on {}",
            target.name
        ),
    );
    Vec::from_iter(
        exhausted.then(|| note.with_note("the form found is right, but a better one may exist")),
    )
}

impl Args {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.name = self
            .graph
            .file
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into();
        options.in_place.clone_from(&self.in_place);
        options.subgroups = self.subgroups;
        options
    }

    pub fn folder(&self, target: &Target, targets: usize) -> PathBuf {
        if targets == 1 {
            self.output.clone()
        } else {
            self.output.join(&target.name)
        }
    }

    /// Each manifest comes after the files that it names.
    fn files(&self, results: &[(&Target, Emitted)]) -> Result<Vec<(PathBuf, String)>, Error> {
        let mut files = Vec::new();
        for (target, lowered) in results {
            let folder = self.folder(target, results.len());
            let inside = |(path, text): &(PathBuf, String)| (folder.join(path), text.clone());
            files.extend(lowered.files.iter().map(inside));
        }
        if files.iter().any(|(path, _)| path.ends_with(MANIFEST)) {
            files.extend(self.index(&self.targets.all())?);
        }
        Ok(files)
    }

    /// The manifest that lists the targets' own, if there are several.
    pub fn index(&self, targets: &[Target]) -> Result<Option<(PathBuf, String)>, Error> {
        let entry =
            |Target { name, .. }: &Target| (name.clone(), json!(format!("{name}/{MANIFEST}")));
        let entries: serde_json::Map<_, _> = targets.iter().map(entry).collect();
        let index = pretty(&json!({ "version": Manifest::VERSION, "targets": entries }))?;
        Ok((targets.len() > 1).then(|| (self.output.join(MANIFEST), index)))
    }
}
