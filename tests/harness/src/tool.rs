//! Runs other programs.

use crate::Error;
use std::path::Path;
use std::process::Command;

/// A program that `scripts/install-tools` provides.
pub fn installed(name: &str) -> Result<Command, Error> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools/bin");
    match folder.join(name) {
        path if path.exists() => Ok(Command::new(path)),
        _ => Err(format!("{name} is missing: run scripts/test, which installs it").into()),
    }
}

/// Runs a command to its end, and returns what it wrote to its standard error.
pub fn run(command: &mut Command) -> Result<String, Error> {
    let output = command.output()?;
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    if !output.status.success() {
        let program = command.get_program().display();
        return Err(format!("{program} ended with {}:\n{messages}", output.status).into());
    }
    Ok(messages)
}
