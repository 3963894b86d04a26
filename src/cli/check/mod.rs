//! `actlow check`

mod baseline;
mod summary;

use crate::cli::console::{Console, Failure, Outcome, Status};
use crate::cli::emit::{Emit, options_for};
use crate::cli::options::{Reading, Targets};
use crate::cli::page::{self, Page};
use crate::cli::subject::Subject;
use crate::cli::verdicts::Verdicts;
use crate::{Diagnostic, Error, Level, Target, Verdict};
use baseline::Baseline;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// Graphs and models, in any mixture
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    targets: Targets,
    /// Real data to try as well: an .npz, .npy or .safetensors with an array for each input
    #[arg(long, value_name = "ARRAYS")]
    inputs: Option<PathBuf>,
    /// The least grave verdict that exits with 1
    #[arg(long, value_name = "VERDICT", default_value = "unproved")]
    fail_on: Gravity,
    /// A file of accepted findings, which do not fail the check
    #[arg(long, value_name = "JSON")]
    baseline: Option<PathBuf>,
    /// Accept all that is found, by writing it to the baseline
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    /// Also write the report as one page, with the ranges, the cure, its error and its kernels
    #[arg(long, value_name = "PAGE", value_parser = page::path)]
    html: Option<PathBuf>,
}

/// A verdict short of a proof.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Gravity {
    Unproved,
    Refuted,
}

impl From<Gravity> for Verdict {
    fn from(gravity: Gravity) -> Self {
        match gravity {
            Gravity::Unproved => Self::Unproved,
            Gravity::Refuted => Self::Refuted,
        }
    }
}

/// What became of one file.
struct Checked {
    /// What the reports call it.
    name: String,
    console: Console,
    /// The verdicts, or the JSON of the error.
    result: Result<Verdicts, Json>,
}

/// A run over all the files.
struct Check<'a> {
    args: &'a Args,
    targets: Vec<Target>,
    baseline: Option<Baseline>,
    page: Option<Page>,
    /// The promises that no file so far has had a name for.
    unused: Reading,
    /// The worst that a file which could not be checked has led to.
    trouble: Status,
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    let open = |path| Baseline::open(path, args.update_baseline, console);
    let targets = args.targets.all(console)?;
    let mut check = Check {
        args,
        page: args.html.is_some().then(|| Page::new(&targets)),
        targets,
        baseline: args.baseline.as_deref().map(open).transpose()?,
        unused: args.reading.clone(),
        trouble: Status::Success,
    };
    let (mut seen, mut all) = (HashSet::new(), Vec::new());
    let is_new = |path: &&PathBuf| seen.insert(baseline::located(path));
    for path in args.files.iter().filter(is_new) {
        all.push(check.file(path, console.fork())?);
    }
    check.finish(&all, console)
}

impl Check<'_> {
    /// With several files, one that cannot be checked is reported and does not end the command.
    fn file(&mut self, path: &Path, console: Console) -> Result<Checked, Failure> {
        let result = match self.judge(path, &console) {
            Ok(verdicts) => Ok(verdicts),
            Err(failure) if self.is_alone() => return Err(console.blame(failure)),
            Err(failure) => {
                self.trouble = self.trouble.max(failure.status());
                Err(console.complain(&failure.in_file(path)))
            }
        };
        let name = path.display().to_string();
        if let (Some(page), Err(error)) = (&mut self.page, &result) {
            page.add_failure(name.clone(), error["rendered"].as_str().unwrap_or_default());
        }
        Ok(Checked {
            name,
            console,
            result,
        })
    }

    fn is_alone(&self) -> bool {
        self.args.files.len() == 1
    }

    fn judge(&mut self, path: &Path, console: &Console) -> Result<Verdicts, Failure> {
        let args = self.args;
        let mut subject = Subject::read(path, &args.reading, console)?;
        let mut promises = args.reading.clone();
        if !self.is_alone() {
            promises.ranges.retain(|it| subject.has_input(&it.name));
            promises.dims.retain(|it| subject.has_dim(&it.name));
        }
        (self.unused.ranges).retain(|it| !subject.has_input(&it.name));
        self.unused.dims.retain(|it| !subject.has_dim(&it.name));
        subject.promise(&promises)?;

        let verdicts = subject.judge(&self.targets, args.inputs.as_deref(), console)?;
        let mut verdicts = verdicts.warning_below(Some(args.fail_on.into()));
        if let Some(baseline) = &mut self.baseline {
            baseline.accept(path, &mut verdicts);
        }
        if let Some(page) = &mut self.page {
            let (name, options) = (path.display().to_string(), options_for(path));
            page.add(name, &subject, &verdicts, (Emit::Kernel, &options), console);
        }
        Ok(verdicts)
    }

    fn finish(mut self, all: &[Checked], console: &Console) -> Outcome {
        if self.trouble == Status::Success {
            self.check_promises_were_used()?;
        }
        let (mut text, mut json) = (summary::text(all, &self.targets), summary::json(all));
        if let Some((path, page)) = self.args.html.as_ref().zip(self.page) {
            console.write_all(&[(path.clone(), page.render())])?;
        }
        if let Some(baseline) = &self.baseline {
            if self.args.update_baseline && self.trouble != Status::Success {
                let message = "the baseline stays as it was, since a file was not checked";
                console.say(&Diagnostic::new(Level::Error, message));
            } else {
                let (line, summary) = baseline.finish(console)?;
                text += &line;
                json["baseline"] = summary;
            }
        }
        let judged = all.iter().flat_map(|checked| &checked.result);
        let mut findings = judged.flat_map(|verdicts| &verdicts.findings);
        if findings.any(|it| !it.is_accepted && it.verdict >= self.args.fail_on.into()) {
            self.trouble = self.trouble.max(Status::Finding);
        }
        console.report(&text, json)?;
        Ok(self.trouble)
    }

    fn check_promises_were_used(&self) -> Result<(), Error> {
        let inputs = self.unused.ranges.iter().map(|it| ("an input", &it.name));
        let dims = self.unused.dims.iter().map(|it| ("a dimension", &it.name));
        match inputs.chain(dims).next() {
            Some((noun, name)) => Err(Error::new(format!("no file has {noun} `{name}`"))),
            None => Ok(()),
        }
    }
}
