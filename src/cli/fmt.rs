//! `actlow fmt`

use crate::cli::console::{Console, Outcome, Status};
use crate::cli::files;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The .graph file
    file: PathBuf,
    /// Write the text to a file, which may be the same one, instead of printing it
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    let source = console.read(&args.file)?;
    let text = crate::text::format(source)?;
    if let Some(path) = &args.output {
        files::write(path, text.as_bytes())?;
    }
    let printed = if args.output.is_some() { "" } else { &text };
    console.report(printed, json!({ "text": text, "changed": text != source }))?;
    Ok(Status::Success)
}
