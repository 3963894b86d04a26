//! `actlow lower`

pub mod folder;

use crate::cli::console::{Console, Outcome, Status, counted, painted, table};
use crate::cli::embedding::Embedding;
use crate::cli::emit::{Emit, Emitted, MANIFEST, options_for, pretty};
use crate::cli::options::{GraphFile, Targets};
use crate::cli::page::{self, Page};
use crate::cli::subject::Subject;
use crate::cli::verdicts::{self, Verdicts};
use crate::{Diagnostic, Error, Form, Level, Manifest, Options, Target, Verdict};
use folder::Drift;
use serde_json::{Value as Json, json};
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
    /// Write nothing, and exit with 1 if files in the folder are stale, missing or left over
    #[arg(long)]
    check: bool,
    /// Also write the report as one page, with the faults as written, the ranges and the error
    #[arg(long, value_name = "PAGE", value_parser = page::path, conflicts_with = "check")]
    pub html: Option<PathBuf>,
    /// What to write
    #[arg(long, default_value = "kernel")]
    pub emit: Emit,
    /// Let an output overwrite an input of the same type
    #[arg(long, value_name = "OUTPUT=INPUT", value_parser = pair)]
    in_place: Vec<(String, String)>,
    /// Use WGSL's subgroups, which have at least this size; Metal is then not assumed to have 32
    #[arg(long, value_name = "SIZE", num_args = 0..=1, require_equals = true, default_missing_value = "4")]
    subgroups: Option<u32>,
    #[command(flatten)]
    pub embedding: Embedding,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (output, input) = text.split_once('=').ok_or("expected OUTPUT=INPUT")?;
    Ok((output.into(), input.into()))
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    let targets = args.targets.all(console)?;
    let emitted = args.emitted(&targets, console)?;
    let results = || targets.iter().zip(&emitted);

    let reports = results().map(|(target, it)| (target, &it.report));
    let verdicts = args.graded(Verdicts::of_graph(reports, Form::Lowered, console));
    let budgets = Diagnostic::merged(
        results().map(|(target, it)| (target, budget_note(target, it.exhausted))),
    );
    (verdicts.diagnostics().iter().chain(&budgets)).for_each(|it| console.say(it));

    let row = |(target, emitted): (&Target, &Emitted)| {
        let folder = args.folder(target, &targets);
        let written = match args.refuses(&verdicts) {
            true => "nothing written".into(),
            false => format!("{} in {}", emitted.summary, folder.display()),
        };
        let rewrites = counted(emitted.rewrites.len(), "rewrite", "rewrites");
        let verdict = painted(emitted.report.verdict);
        [
            format!("{}:", target.name),
            format!("{verdict}, {rewrites}, {written}"),
        ]
    };
    let mut json = verdicts.json(console);
    json["rewrites"] = results()
        .flat_map(|(target, it)| verdicts::rewrites(target, &it.rewrites, console))
        .collect();
    json["exhausted"] = json!(!budgets.is_empty());
    let own = emitted.iter().map(|emitted| emitted.files.clone());
    let files = args.laid_out(&targets, own)?;
    let text = table("", &results().map(row).collect::<Vec<_>>());
    let mut page = Page::new(&targets);
    if args.html.is_some() {
        let GraphFile { file, reading } = &args.graph;
        let mut subject = Subject::read(file, reading, console)?;
        subject.promise(reading)?;
        let written = subject.judge(&targets, None, console)?;
        page.add(
            args.title(),
            &subject,
            &written,
            (args.emit, &args.options()),
            console,
        );
    }
    args.deliver(files, &page, &verdicts, text, json, console)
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
    /// The files for each target.
    fn emitted(&self, targets: &[Target], console: &Console) -> Result<Vec<Emitted>, Error> {
        #[cfg(feature = "mlir")]
        if super::mlir::is_mlir(&self.graph.file) {
            return super::mlir::lower(self, targets, console);
        }
        let (graph, options) = (self.graph.load(console)?, self.options());
        let emit = |target| self.emit.emit(&graph, target, &options);
        targets.iter().map(emit).collect()
    }

    pub fn options(&self) -> Options {
        let mut options = options_for(&self.graph.file);
        options.in_place.clone_from(&self.in_place);
        options.subgroups = self.subgroups;
        self.embedding.apply(&mut options);
        options
    }

    pub fn title(&self) -> String {
        self.graph.file.display().to_string()
    }

    pub fn refuses(&self, verdicts: &Verdicts) -> bool {
        self.require_proof && verdicts.worst() != Verdict::Proved
    }

    /// Findings are errors only where a proof is required.
    pub fn graded(&self, verdicts: Verdicts) -> Verdicts {
        verdicts.warning_below(self.require_proof.then_some(Verdict::Unproved))
    }

    pub fn folder(&self, target: &Target, targets: &[Target]) -> PathBuf {
        match targets {
            [_] => self.output.clone(),
            _ => self.output.join(&target.name),
        }
    }

    /// Puts each target's files in its folder, and adds a manifest of theirs if there are several.
    pub fn laid_out(
        &self,
        targets: &[Target],
        own: impl IntoIterator<Item = Vec<(PathBuf, String)>>,
    ) -> Result<Vec<(PathBuf, String)>, Error> {
        let (mut files, mut index) = (Vec::new(), serde_json::Map::new());
        for (target, own) in targets.iter().zip(own) {
            if targets.len() > 1 && own.iter().any(|(path, _)| path == MANIFEST) {
                let name = &target.name;
                index.insert(name.clone(), json!(format!("{name}/{MANIFEST}")));
            }
            let folder = self.folder(target, targets);
            files.extend(
                own.into_iter()
                    .map(|(path, text)| (folder.join(path), text)),
            );
        }
        if !index.is_empty() {
            let index = json!({ "version": Manifest::VERSION, "targets": index });
            files.push((self.output.join(MANIFEST), pretty(&index)?));
        }
        Ok(files)
    }

    /// Brings the folder up to date, or tells whether it is, and adds that to the report.
    pub fn deliver(
        &self,
        mut files: Vec<(PathBuf, String)>,
        page: &Page,
        verdicts: &Verdicts,
        mut text: String,
        mut json: Json,
        console: &Console,
    ) -> Outcome {
        let (mut is_finding, mut removed) = (self.refuses(verdicts), Vec::new());
        if self.check {
            let drift = Drift::of(&files, &self.graph.file)?;
            is_finding |= !drift.is_empty();
            text += &drift.text(&self.output);
            json["check"] = drift.json();
        }
        if self.check || is_finding {
            files.clear();
        } else if console.has_disk() {
            removed = folder::left_over(&files, &self.graph.file);
        }
        files.extend(self.html.clone().map(|path| (path, page.render())));
        console.write_all(&files)?;
        folder::remove(&removed, &self.output)?;
        for path in &removed {
            text += &format!("removed {}, which was left over\n", path.display());
        }
        json["files"] = folder::names(&Vec::from_iter(files.into_iter().map(|(path, _)| path)));
        json["removed"] = folder::names(&removed);
        console.report(&text, json)?;
        Ok(match is_finding {
            true => Status::Finding,
            false => Status::Success,
        })
    }
}
