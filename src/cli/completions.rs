//! `actlow completions`

use crate::cli::Cli;
use crate::cli::console::{Console, Outcome, Status};
use clap::CommandFactory;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "actlow", &mut script);
    let script = String::from_utf8_lossy(&script);
    console.report(&script, json!({ "text": script }))?;
    Ok(Status::Success)
}
