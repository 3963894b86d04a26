//! `actlow bench`

use crate::cli::arrays;
use crate::cli::console::{Console, Outcome, Status, at_sizes, counted, table};
use crate::cli::options::{DeviceName, FormChoice, GraphFile, Subgroups, Targets};
use crate::{Error, Timing};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    graph: GraphFile,
    /// What to time it on: wgpu or cuda
    #[arg(long, hide_possible_values = true)]
    device: DeviceName,
    /// An .npz, .npy or .safetensors with arrays for some inputs; the others are drawn from a normal distribution
    #[arg(long, value_name = "ARRAYS")]
    inputs: Option<PathBuf>,
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    form: FormChoice,
    #[command(flatten)]
    subgroups: Subgroups,
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    let graph = args.graph.load(console)?;
    let real = args
        .subgroups
        .on(args.device.open(None)?)?
        .filter(|device| device.target().is_some());
    let device = real.ok_or_else(|| {
        Error::new("only a real device has a clock")
            .with_help("use `--device wgpu` or `--device cuda`")
    })?;
    let target = args.targets.for_device(&device, console)?;
    let given = args
        .inputs
        .as_ref()
        .map(|path| arrays::read_some(path, &graph, console))
        .transpose()?;
    let given = given.unwrap_or_default();
    for (input, _) in graph
        .inputs()
        .iter()
        .zip(&given)
        .filter(|(_, tensor)| tensor.is_none())
    {
        console.note(format!(
            "the file has no array `{}`, so it is drawn",
            input.name
        ));
    }
    let bench = crate::bench(&graph, &target, args.form.form(), &device, given)?;

    let ratio = bench.timing.median_us / bench.copy.median_us;
    let rows = table(
        "  ",
        &[row("graph", &bench.timing), row("copy", &bench.copy)],
    );
    let heading = format!(
        "{} on {}{}",
        target.name,
        device.name(),
        at_sizes(&bench.sizes)
    );
    let mut json = json!(bench);
    json["device"] = json!(device.name());
    json["target"] = json!(target.name);
    json["ratio_to_copy"] = json!(ratio);
    console.report(
        &format!("{heading}\n{rows}the graph takes {ratio:.2} times as long as the copy\n"),
        json,
    )?;
    Ok(Status::Success)
}

fn row(what: &str, timing: &Timing) -> [String; 6] {
    [
        what.into(),
        format!("{:.1} µs", timing.median_us),
        format!("({:.1} to {:.1})", timing.min_us, timing.max_us),
        format!(
            "{:.1} GB/s",
            timing.bytes_moved as f64 / timing.median_us / 1e3
        ),
        format!("{} bytes", timing.bytes_moved),
        counted(timing.launches, "launch", "launches"),
    ]
}
