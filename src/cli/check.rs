//! `actlow check`

use crate::cli::arrays;
use crate::cli::console::{Console, Outcome, Status, table};
use crate::cli::options::{GraphFile, Targets};
use crate::cli::verdicts::Verdicts;
use crate::{Form, Level, Target, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub graph: GraphFile,
    #[command(flatten)]
    pub targets: Targets,
    /// Real data to try as well: an .npz, .npy or .safetensors with an array for each input
    #[arg(long, value_name = "ARRAYS")]
    pub inputs: Option<PathBuf>,
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    let graph = args.graph.load(console)?;
    let inputs = args
        .inputs
        .as_ref()
        .map(|path| arrays::read_all(path, &graph, console))
        .transpose()?;
    if let Some(inputs) = &inputs {
        crate::broken_promises(&graph, inputs)?
            .iter()
            .for_each(|warning| console.say(warning));
    }
    let check = |target: &Target| match &inputs {
        Some(inputs) => crate::check_on(&graph, target, inputs),
        None => crate::check(&graph, target),
    };
    let targets = args.targets.all();
    let reports = targets.iter().map(check).collect::<Result<Vec<_>, _>>()?;
    let verdicts = Verdicts(targets.iter().zip(&reports).collect());

    let diagnostics = verdicts.diagnostics(Form::AsWritten, Level::Error);
    let findings: String = diagnostics
        .iter()
        .map(|diagnostic| console.render(diagnostic))
        .collect();
    console.report(
        &(findings + &table("", &verdicts.as_written())),
        verdicts.json(console),
    )?;
    Ok(if verdicts.worst() == Verdict::Proved {
        Status::Success
    } else {
        Status::Finding
    })
}
