//! The `actlow` command. Only this part of actlow touches files.
//!
//! It is in the library so that the Python package can install it too.

mod arrays;
mod bench;
mod call;
mod check;
mod completions;
mod console;
mod determinism;
mod embedding;
mod emit;
mod explain;
mod files;
mod fmt;
mod help;
mod lower;
#[cfg_attr(not(feature = "mlir"), path = "mlir/absent.rs")]
mod mlir;
#[cfg(feature = "onnx")]
mod model;
mod options;
mod page;
mod run;
mod stabilize;
mod subject;
mod sweep;
mod targets;
mod verdicts;

pub use call::{Given, Reply, call};

use clap::Parser;
use console::{Console, Outcome, Status};
use std::ffi::OsString;

/// Lowers activations, softmax and reductions to GPU kernels that are proved not to overflow.
#[derive(Parser)]
#[command(version, after_help = help::ACTLOW)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the report as JSON, and nothing else, on standard output
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Judge graphs and models as written: prove it, or show an input that fails
    #[command(after_help = help::CHECK)]
    Check(check::Args),
    /// Stabilise a graph, prove it, and write its kernels and manifest
    #[command(after_help = help::LOWER)]
    Lower(lower::Args),
    /// Compute a graph's outputs on a device
    #[command(after_help = help::RUN)]
    Run(run::Args),
    /// Write a graph or a model back with only its unproved parts replaced
    #[command(after_help = help::STABILIZE)]
    Stabilize(stabilize::Args),
    /// Show the form before and after, the rules, the ranges and the kernels' costs
    #[command(after_help = help::EXPLAIN)]
    Explain(explain::Args),
    /// Measure error against the reference, on samples or on every float
    #[command(after_help = help::SWEEP)]
    Sweep(sweep::Args),
    /// Time a graph on a real device, beside a plain copy
    #[command(after_help = help::BENCH)]
    Bench(bench::Args),
    /// Repeat runs and compare their bits, for a graph or for every operator
    #[command(after_help = help::DETERMINISM)]
    Determinism(determinism::Args),
    /// Print a graph file's canonical text
    #[command(after_help = help::FMT)]
    Fmt(fmt::Args),
    /// List the float models, and the devices found
    #[command(after_help = help::TARGETS)]
    Targets(targets::Args),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = help::COMPLETIONS)]
    Completions(completions::Args),
}

impl Command {
    fn run(self, console: &Console) -> Outcome {
        match &self {
            Self::Stabilize(args) => args.check_formats()?,
            Self::Run(args) => args.spare_sources()?,
            _ => {}
        }
        #[cfg(feature = "onnx")]
        if let Some(outcome) = model::run(&self, console) {
            return outcome;
        }
        match self {
            Self::Check(args) => check::run(&args, console),
            Self::Lower(args) => lower::run(&args, console),
            Self::Run(args) => run::run(&args, console),
            Self::Stabilize(args) => stabilize::run(&args, console),
            Self::Explain(args) => explain::run(&args, console),
            Self::Sweep(args) => sweep::run(&args, console),
            Self::Bench(args) => bench::run(&args, console),
            Self::Determinism(args) => determinism::run(&args, console),
            Self::Fmt(args) => fmt::run(&args, console),
            Self::Completions(args) => completions::run(&args, console),
            Self::Targets(args) => targets::run(&args, console),
        }
    }
}

/// Runs the command on `words`, the first of which is its own name, and returns its exit status.
pub fn main(words: &[OsString]) -> u8 {
    run(words, Console::new) as u8
}

/// `console` is told whether the words ask for JSON.
fn run(words: &[OsString], console: impl FnOnce(bool) -> Console) -> Status {
    match Cli::try_parse_from(words) {
        Ok(Cli { command, json }) => {
            let console = console(json);
            command
                .run(&console)
                .unwrap_or_else(|error| console.fail(&error))
        }
        Err(error) => {
            let json = words.iter().any(|word| word == "--json");
            console(json).usage(&error)
        }
    }
}
