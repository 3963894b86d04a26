//! What a command says: its report on standard output, and its diagnostics on standard error.

use crate::cli::call::Caller;
use crate::cli::{files, mlir};
use crate::printable::escaped_but_for_colours;
use crate::{Diagnostic, Error, Level, Origin, Source, Verdict};
use anstream::adapter::strip_str;
use clap::builder::styling::AnsiColor;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value as Json, json};
use std::cell::{OnceCell, RefCell};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The exit status.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success = 0,
    Finding = 1,
    Failure = 2,
}

/// How a command ended.
pub type Outcome = Result<Status, Failure>;

/// The form of the JSON reports. Fields may be added within a version, and none changes or goes.
const JSON_VERSION: u32 = 1;

/// Why a command could not do its job.
pub struct Failure {
    diagnostic: Box<Diagnostic>,
    /// The console of the file that it points into, where that is not the command's own.
    console: Option<Box<Console>>,
}

impl<T: Into<Diagnostic>> From<T> for Failure {
    fn from(error: T) -> Self {
        Self {
            diagnostic: Box::new(error.into()),
            console: None,
        }
    }
}

impl Failure {
    pub fn status(&self) -> Status {
        match self.diagnostic.is_bad_index {
            true => Status::Finding,
            false => Status::Failure,
        }
    }

    /// Names the file, unless the diagnostic already does.
    pub fn in_file(mut self, path: &Path) -> Self {
        let (diagnostic, name) = (&mut self.diagnostic, format!("`{}`", path.display()));
        if diagnostic.origin.span.is_none() && !diagnostic.message.contains(&name) {
            diagnostic.notes.insert(0, format!("in {name}"));
        }
        self
    }
}

/// The two streams, and the file that diagnostics point into.
pub struct Console {
    shared: Rc<Shared>,
    /// The path and the text.
    file: OnceCell<(String, String)>,
    pub mlir: mlir::Opened,
}

/// What the consoles of all a command's files have in common.
#[derive(Default)]
struct Shared {
    json: bool,
    /// What has gone to standard error, for the JSON form.
    said: RefCell<Vec<Json>>,
    /// Who takes the place of the streams, and of some files.
    caller: Option<Rc<Caller>>,
}

impl Console {
    pub fn new(json: bool) -> Self {
        Self::with(Shared {
            json,
            ..Shared::default()
        })
    }

    pub fn for_caller(caller: Rc<Caller>) -> Self {
        Self::with(Shared {
            caller: Some(caller),
            ..Shared::default()
        })
    }

    fn with(shared: Shared) -> Self {
        Self {
            shared: Rc::new(shared),
            file: OnceCell::new(),
            mlir: mlir::Opened::default(),
        }
    }

    pub fn caller(&self) -> Option<&Caller> {
        self.shared.caller.as_deref()
    }

    /// A console on the same streams, which has yet to read a file.
    pub fn fork(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            file: OnceCell::new(),
            mlir: mlir::Opened::default(),
        }
    }

    /// Reads the command's graph file.
    pub fn read(&self, path: &Path) -> Result<&str, Error> {
        let given = self.caller().and_then(|it| it.given.texts.get(path));
        let text = given.map_or_else(|| files::read_graph(path), |text| Ok(text.clone()))?;
        Ok(&self
            .file
            .get_or_init(|| (path.display().to_string(), text))
            .1)
    }

    /// Writes a result that is one file.
    pub fn write(&self, path: &Path, contents: &[u8]) -> Result<(), Error> {
        match self.hand_over(&[(path.into(), contents)]) {
            true => files::write(path, contents),
            false => Ok(()),
        }
    }

    /// Writes a result that is several files.
    pub fn write_all(&self, all: &[(PathBuf, impl AsRef<[u8]>)]) -> Result<(), Error> {
        match self.hand_over(all) {
            true => files::write_all(all),
            false => Ok(()),
        }
    }

    /// Whether results go to the disk.
    pub fn has_disk(&self) -> bool {
        self.caller().is_none_or(|caller| caller.given.writes)
    }

    /// Gives any caller its copy, and says whether the disk gets one too.
    fn hand_over(&self, all: &[(PathBuf, impl AsRef<[u8]>)]) -> bool {
        self.caller().is_none_or(|Caller { given, reply }| {
            let copies = all
                .iter()
                .map(|(path, it)| (path.clone(), it.as_ref().into()));
            reply.borrow_mut().files.extend(copies);
            given.writes
        })
    }

    /// A console whose diagnostics point into another file.
    pub fn about(&self, path: &Path, text: &str) -> Self {
        Self {
            file: (path.display().to_string(), text.into()).into(),
            ..self.fork()
        }
    }

    pub fn source(&self) -> Option<Source<'_>> {
        self.file.get().map(|(path, text)| Source { path, text })
    }

    /// A diagnostic as text, followed by a blank line.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        self.located(diagnostic).render(self.source(), true) + "\n\n"
    }

    /// The diagnostic, with the location that its op has in an MLIR file.
    fn located(&self, diagnostic: &Diagnostic) -> Diagnostic {
        let (mut located, location) = (diagnostic.clone(), self.mlir.location(diagnostic.origin));
        located
            .notes
            .splice(..0, location.map(|it| format!("at {it}")));
        located
    }

    /// Shows a diagnostic that is not the report itself.
    pub fn say(&self, diagnostic: &Diagnostic) {
        self.shared.said.borrow_mut().push(self.json(diagnostic));
        if self.caller().is_none() {
            // With no standard error there is nowhere left to complain.
            let _ = anstream::stderr().write_all(self.render(diagnostic).as_bytes());
        }
    }

    pub fn note(&self, message: impl Into<String>) {
        self.say(&Diagnostic::new(Level::Note, message));
    }

    /// A diagnostic as text with no colour.
    pub fn plain(&self, diagnostic: &Diagnostic) -> String {
        self.located(diagnostic).render(self.source(), false)
    }

    fn json(&self, diagnostic: &Diagnostic) -> Json {
        let mut json = self.placed(diagnostic, diagnostic.origin);
        json["rendered"] = self.plain(diagnostic).into();
        json
    }

    /// The JSON of `item`, with the place of `origin` in place of its bytes.
    pub fn placed(&self, item: &impl serde::Serialize, origin: Origin) -> Json {
        let place = self.source().zip(origin.span).map(|(source, span)| {
            let ((line, column), (end_line, end_column)) = (source.position(span.start), source.position(span.end));
            json!({ "file": source.path, "line": line, "column": column, "end_line": end_line, "end_column": end_column })
        });
        let mut json = json!(item);
        json.as_object_mut().map(|fields| fields.remove("origin"));
        json["place"] = json!(place);
        if let Some(location) = self.mlir.location(origin) {
            json["place"]["loc"] = location.into();
        }
        json
    }

    /// `4:27`, or nothing for what has no place.
    pub fn line_and_column(&self, origin: Origin) -> String {
        let position = self
            .source()
            .zip(origin.span)
            .map(|(source, span)| source.position(span.start));
        position.map_or_else(String::new, |(line, column)| format!("{line}:{column}"))
    }

    /// Prints the report in the form that was asked for. `json` is an object.
    pub fn report(&self, text: &str, mut json: Json) -> Result<(), Error> {
        json["version"] = JSON_VERSION.into();
        json["diagnostics"] = self.shared.said.take().into();
        if let Some(caller) = self.caller() {
            let mut reply = caller.reply.borrow_mut();
            (reply.text, reply.json) = (strip_str(text).to_string(), json);
            return Ok(());
        }
        let report = if self.shared.json {
            format!("{json:#}\n")
        } else {
            escaped_but_for_colours(text, &['\n', '\t'])
        };
        let mut stdout = anstream::stdout();
        match stdout
            .write_all(report.as_bytes())
            .and_then(|()| stdout.flush())
        {
            // A reader such as `head` has all that it wants.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::new(format!("cannot write the report: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Shows a failure, and returns its JSON.
    pub fn complain(&self, failure: &Failure) -> Json {
        let console = failure.console.as_deref().unwrap_or(self);
        console.say(&failure.diagnostic);
        console.json(&failure.diagnostic)
    }

    /// Ends the command with a failure as its report.
    pub fn fail(&self, failure: &Failure) -> Status {
        let json = self.complain(failure);
        self.shared.said.borrow_mut().pop();
        let _ = self.report("", json!({ "error": json }));
        failure.status()
    }

    /// A failure that points into this console's file, whichever console shows it.
    pub fn blame(self, failure: impl Into<Failure>) -> Failure {
        let Failure {
            diagnostic,
            console,
        } = failure.into();
        Failure {
            diagnostic,
            console: console.or(Some(self.into())),
        }
    }

    /// Shows the help, the version or a wrong call, in clap's words.
    pub fn usage(&self, error: &clap::Error) -> Status {
        if self.caller().is_none() {
            let _ = error.print();
        }
        if !error.use_stderr() {
            return Status::Success;
        }
        let text = error.to_string();
        let message = text
            .split("\n\n")
            .next()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        let json = self.json(&Diagnostic::new(Level::Error, message));
        let _ = self.report("", json!({ "error": json }));
        Status::Failure
    }
}

/// A bar on standard error, if that is a terminal, which goes when it is dropped.
pub fn progress_bar(steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left");
    ProgressBar::new(steps)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}

/// Rows of cells, with the columns aligned.
pub fn table(indent: &str, rows: &[impl AsRef<[String]>]) -> String {
    let shown = |cell: &String| escaped_but_for_colours(cell, &[]);
    let width = |cell: &String| {
        strip_str(&shown(cell))
            .map(|run| run.chars().count())
            .sum::<usize>()
    };
    let mut widths = Vec::<usize>::new();
    for row in rows.iter().map(AsRef::as_ref) {
        widths.resize(widths.len().max(row.len()), 0);
        (widths.iter_mut().zip(row)).for_each(|(most, cell)| *most = width(cell).max(*most));
    }
    let line = |row: &[String]| {
        let cells = row.iter().zip(&widths);
        let cells = cells.map(|(cell, most)| shown(cell) + &" ".repeat(most - width(cell)));
        format!(
            "{indent}{}\n",
            cells.collect::<Vec<_>>().join("  ").trim_end()
        )
    };
    rows.iter().map(|row| line(row.as_ref())).collect()
}

/// A verdict in its colour, which the streams drop where it is not wanted.
pub fn painted(verdict: Verdict) -> String {
    let colour = match verdict {
        Verdict::Proved => AnsiColor::Green,
        Verdict::Unproved => AnsiColor::Yellow,
        Verdict::Refuted => AnsiColor::Red,
    };
    let style = colour.on_default().bold();
    format!("{style}{verdict}{style:#}")
}

/// `1 kernel` or `2 kernels`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// ` at rows = 8, n = 3`, or nothing if no dimension is named.
pub fn at_sizes(sizes: &crate::Sizes) -> String {
    let sizes: Vec<_> = sizes
        .iter()
        .map(|(name, size)| format!("{name} = {size}"))
        .collect();
    if sizes.is_empty() {
        String::new()
    } else {
        format!(" at {}", sizes.join(", "))
    }
}
