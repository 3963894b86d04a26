//! `actlow run`

use crate::cli::console::{Console, Failure, Outcome, Status, table};
use crate::cli::options::{DeviceName, FormChoice, GraphFile, Subgroups, Targets};
use crate::cli::{arrays, files};
use crate::{Device, Diagnostic, Error, Form, Graph, Level, Tensor, reference};
use serde_json::{Value as Json, json};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub graph: GraphFile,
    /// An .npz, .npy or .safetensors with an array for each input
    #[arg(long, value_name = "ARRAYS")]
    pub inputs: Option<PathBuf>,
    /// The .npz, .npy or .safetensors to write, with an array for each output
    #[arg(short, long, value_name = "ARRAYS")]
    pub output: PathBuf,
    /// What computes it
    #[arg(long, default_value = "sim")]
    pub device: DeviceName,
    #[command(flatten)]
    pub targets: Targets,
    #[command(flatten)]
    pub form: FormChoice,
    #[command(flatten)]
    pub subgroups: Subgroups,
    /// Have the simulator err, round and regroup as the target permits, in a way that the seed fixes
    #[arg(long, value_name = "SEED")]
    pub habits: Option<u64>,
}

impl Args {
    /// Fails if the results would replace a file that the run reads.
    pub fn spare_sources(&self) -> Result<(), Error> {
        let mut sources = self.inputs.iter().chain([&self.graph.file]);
        sources.try_for_each(|source| files::spare(source, &self.output))
    }
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    let graph = args.graph.load(console)?;
    let device = args.subgroups.on(args.device.open(args.habits)?)?;
    let inputs = match (&args.inputs, graph.inputs().first()) {
        (Some(path), _) => arrays::read_all(path, &graph, console)?,
        (None, None) => Vec::new(),
        (None, Some(input)) => {
            let error = Error::new(format!("there is no data for `{}`", input.name))
                .at(graph[input.node].origin);
            return Err(error
                .with_help("give an .npz, .npy or .safetensors file with `--inputs`")
                .into());
        }
    };
    crate::broken_promises(&graph, &inputs)?
        .iter()
        .for_each(|warning| console.say(warning));
    let (outputs, json) = match &device {
        Some(device) => on_device(args, device, &graph, &inputs, console)?,
        None => on_reference(args, &graph, &inputs, console)?,
    };
    arrays::write(&args.output, &graph, &outputs, console)?;
    let names = graph.outputs().iter().map(|output| output.name.as_str());
    report(names.zip(&outputs), json, console)
}

/// Describes each output, beside what `json` says of the run.
pub fn report<'a>(
    outputs: impl Iterator<Item = (&'a str, &'a Tensor)>,
    mut json: Json,
    console: &Console,
) -> Outcome {
    let (mut rows, mut described) = (Vec::new(), Vec::new());
    for (name, tensor) in outputs {
        let (dtype, shape) = (tensor.dtype(), tensor.shape());
        let nonfinite = tensor.values().filter(|value| !value.is_finite()).count();
        let remark = if nonfinite == 0 {
            String::new()
        } else {
            format!("{nonfinite} not finite")
        };
        rows.push([format!("{name}:"), format!("{dtype}{shape:?}"), remark]);
        described
            .push(json!({ "name": name, "dtype": dtype, "shape": shape, "nonfinite": nonfinite }));
    }
    json["outputs"] = described.into();
    console.report(&table("", &rows), json)?;
    Ok(Status::Success)
}

fn on_device(
    args: &Args,
    device: &Device,
    graph: &Graph,
    inputs: &[Tensor],
    console: &Console,
) -> Result<(Vec<Tensor>, Json), Failure> {
    let (target, form) = (args.targets.for_device(device, console)?, args.form.form());
    let mut run = crate::run(graph, &target, form, device, inputs)?;
    // A stable form may overflow on purpose, where the checker has shown that it is absorbed.
    run.faults
        .retain(|fault| fault.reaches_output || form == Form::AsWritten);
    Diagnostic::of_faults(&run.faults, &target)
        .iter()
        .for_each(|warning| console.say(warning));
    let mut faults = Vec::new();
    for fault in &run.faults {
        let json = json!({ "op": fault.op, "kind": fault.fault, "count": fault.count, "reaches_output": fault.reaches_output });
        faults.push(console.placed(&json, fault.origin));
    }
    Ok((
        run.outputs,
        json!({ "device": device.name(), "target": target.name, "faults": faults }),
    ))
}

fn on_reference(
    args: &Args,
    graph: &Graph,
    inputs: &[Tensor],
    console: &Console,
) -> Result<(Vec<Tensor>, Json), Failure> {
    if args.form.form() == Form::AsWritten {
        console.note("`--as-written` changes nothing on the reference, which never rewrites");
    }
    let results = reference::evaluate(graph, inputs)?;
    for (output, result) in graph.outputs().iter().zip(&results) {
        if let [first, ..] = result.unresolved[..] {
            let (count, total) = (result.unresolved.len(), result.exact.len());
            let message = format!(
                "`{}` is unresolved at {count} of {total} elements",
                output.name
            );
            let note = format!(
                "{} bits do not settle them, so they hold NaN; the first is element {first}",
                reference::MAX_BITS
            );
            console.say(
                &Diagnostic::new(Level::Warning, message)
                    .at(graph[output.node].origin)
                    .with_note(note),
            );
        }
    }
    let unresolved: usize = results.iter().map(|result| result.unresolved.len()).sum();
    let outputs = results.into_iter().map(|result| result.rounded).collect();
    Ok((
        outputs,
        json!({ "device": "the reference", "unresolved": unresolved }),
    ))
}
