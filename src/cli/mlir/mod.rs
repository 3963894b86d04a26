//! `.mlir` files. Each function is a graph, whose places are in the file.

mod lower;

pub use lower::{emit, emit_graph, lower};

use crate::cli::arrays;
use crate::cli::console::{Console, Outcome};
use crate::cli::options::Reading;
use crate::cli::stabilize;
use crate::cli::verdicts::Verdicts;
use crate::mlir::{judge, mend};
use crate::{Error, Form, Origin, Report, Target, Tensor, Verdict};
use actlow_import::mlir::{Document, Function};
use serde_json::json;
use std::cell::OnceCell;
use std::path::Path;

pub fn is_mlir(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "mlir")
}

/// A function of the module that a console's diagnostics point into.
#[derive(Default)]
pub struct Opened(OnceCell<Function>);

impl Opened {
    /// The `loc(...)` of the op at `origin`.
    pub fn location(&self, origin: Origin) -> Option<String> {
        self.0.get()?.location(origin)
    }

    /// The data that the file itself has for an input.
    pub fn weight(&self, name: &str) -> Option<&Tensor> {
        self.0.get()?.weight(name)
    }
}

/// A module, and which of its functions the command is for.
pub struct Module {
    document: Document,
    only: Option<String>,
}

impl Module {
    /// Reads a file as it stands, without the command line's promises.
    pub fn read(path: &Path, reading: &Reading, console: &Console) -> Result<Self, Error> {
        let document = Document::parse(console.read(path)?)?;
        let only = reading
            .function
            .as_deref()
            .map(|it| it.trim_start_matches('@').into());
        Self { document, only }.shown_on(console)
    }

    pub fn load(path: &Path, reading: &Reading, console: &Console) -> Result<Self, Error> {
        let mut module = Self::read(path, reading, console)?;
        module.promise(reading)?;
        Ok(module)
    }

    fn shown_on(self, console: &Console) -> Result<Self, Error> {
        let Some(first) = self.functions().next() else {
            let name = self.only.as_deref().unwrap_or_default();
            return Err(self.choose(format!(
                "the module has no function `@{name}` to start from"
            )));
        };
        console.mlir.0.get_or_init(|| first.clone());
        Ok(self)
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        (self.document.functions.iter()).filter(|it| is_chosen(&self.only, it))
    }

    fn choose(&self, message: String) -> Error {
        let names: Vec<_> = self.document.functions.iter().map(|it| &*it.name).collect();
        Error::new(message).with_help(format!(
            "choose with `--function`: `{}`",
            names.join("`, `")
        ))
    }

    /// The function, for a command that runs one.
    pub fn only_function(&self) -> Result<&Function, Error> {
        match self.functions().collect::<Vec<_>>()[..] {
            [only] => only.require_whole().map(|()| only),
            ref all => Err(self.choose(format!(
                "this takes one function, and the module has {}",
                all.len()
            ))),
        }
    }

    pub fn has_input(&self, name: &str) -> bool {
        self.functions().any(|it| has_argument(it, name))
    }

    pub fn has_dim(&self, name: &str) -> bool {
        self.functions()
            .any(|it| it.graph.dims().contains_key(name))
    }

    /// Each promise holds for every function that has its name.
    pub fn promise(&mut self, reading: &Reading) -> Result<(), Error> {
        let ranges = reading
            .ranges
            .iter()
            .map(|it| &it.name)
            .filter(|it| !self.has_input(it));
        let dims = reading
            .dims
            .iter()
            .map(|it| &it.name)
            .filter(|it| !self.has_dim(it));
        if let Some(name) = ranges.chain(dims).next() {
            let inputs = self
                .functions()
                .flat_map(|it| &it.graph.inputs()[..it.arguments]);
            let inputs: Vec<_> = inputs
                .map(|it| format!("`{}: {}`", it.name, it.ty))
                .collect();
            let error = Error::new(format!("there is no argument or size `{name}`"));
            return Err(error.with_help(format!("the arguments are {}", inputs.join(", "))));
        }
        for function in (self.document.functions.iter_mut()).filter(|it| is_chosen(&self.only, it))
        {
            let mut own = reading.clone();
            own.ranges.retain(|it| has_argument(function, &it.name));
            own.dims
                .retain(|it| function.graph.dims().contains_key(&it.name));
            own.promise(&mut function.graph)?;
        }
        Ok(())
    }

    /// Judges each function as written, and on any real `inputs`.
    pub fn judge(
        &self,
        targets: &[Target],
        inputs: Option<&Path>,
        console: &Console,
    ) -> Result<Verdicts, Error> {
        let data = |path| arrays::read_all(path, &self.only_function()?.graph, console);
        let inputs = inputs.map(data).transpose()?;
        if let Some(inputs) = &inputs {
            let broken = crate::broken_promises(&self.only_function()?.graph, inputs)?;
            broken.iter().for_each(|warning| console.say(warning));
        }
        let (mut reports, mut listed) = (Vec::new(), Vec::new());
        for target in targets {
            let mut all = None;
            for function in self.functions() {
                let report = judge::check(function, target, inputs.as_deref())?;
                listed.push(json!({ "name": function.name, "target": target.name, "verdict": report.verdict }));
                all = Some(joined(all, report));
            }
            reports.extend(all);
        }
        let mut verdicts =
            Verdicts::of_graph(targets.iter().zip(&reports), Form::AsWritten, console);
        verdicts.details["functions"] = listed.into();
        Ok(verdicts)
    }
}

fn is_chosen(only: &Option<String>, function: &Function) -> bool {
    only.as_ref().is_none_or(|name| *name == function.name)
}

fn has_argument(function: &Function, name: &str) -> bool {
    let arguments = &function.graph.inputs()[..function.arguments];
    arguments.iter().any(|input| input.name == name)
}

/// One report on the functions so far, and on one more.
fn joined(earlier: Option<Report>, mut report: Report) -> Report {
    let Some(mut all) = earlier else {
        return report;
    };
    // The names in a promise would not say whose they are.
    all.safe_ranges = match (all.verdict, report.verdict) {
        (Verdict::Proved, _) => report.safe_ranges,
        (_, Verdict::Proved) => all.safe_ranges,
        _ => Vec::new(),
    };
    all.verdict = all.verdict.max(report.verdict);
    all.rest_proved &= report.rest_proved;
    all.unlisted += report.unlisted;
    all.findings.append(&mut report.findings);
    all.findings.sort_by_key(|it| it.witness.is_none());
    all.warnings.append(&mut report.warnings);
    all
}

/// `actlow stabilize`
pub fn stabilize(args: &stabilize::Args, console: &Console) -> Outcome {
    let reading = &args.graph.reading;
    let Module { document, only } = Module::load(&args.graph.file, reading, console)?;
    let targets = args.targets.all(console)?;
    let (document, replacements) = mend::mend(document, |it| is_chosen(&only, it), &targets)?;
    if !replacements.is_empty() && (!reading.ranges.is_empty() || !reading.dims.is_empty()) {
        console.note("the new ops may rely on `--range` and `--dim`, which the file does not hold");
    }
    let console = console.about(&args.output, document.text());
    let mended = Module { document, only }.shown_on(&console)?;
    let verdicts = mended.judge(&targets, None, &console)?;
    console.write(&args.output, mended.document.text().as_bytes())?;
    stabilize::report(verdicts, &replacements, &console)
}
