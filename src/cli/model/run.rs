//! `actlow run model.onnx`

use super::check::finding_json;
use crate::cli::console::{Console, Outcome};
use crate::cli::npz;
use crate::cli::run::{Args, report};
use crate::model::{self, Format, Output};
use crate::{Error, Level};
use serde_json::json;

pub fn run(args: &Args, console: &Console) -> Outcome {
    let model = super::load(&args.graph)?;
    let device = args.subgroups.on(args.device.open(args.habits)?)?;
    let inputs = match (&args.inputs, model.inputs().first()) {
        (Some(path), _) => super::read_inputs(path, &model, console)?,
        (None, None) => Vec::new(),
        (None, Some(input)) => {
            let error = Error::new(format!("there is no data for `{}`", input.name));
            return Err(error.with_help("give an .npz file with `--inputs`").into());
        }
    };
    let (outputs, json) = match &device {
        None => (
            model::evaluate(&model, &inputs)?,
            json!({ "device": "the reference" }),
        ),
        Some(device) => {
            let target = args.targets.for_device(device, console)?;
            let run = model::run(&model, &target, args.form.form(), device, &inputs)?;
            run.faults
                .iter()
                .for_each(|fault| console.say(&fault.diagnostic(Level::Warning)));
            let faults: Vec<_> = run
                .faults
                .iter()
                .map(|fault| finding_json(&target, fault))
                .collect();
            (
                run.outputs,
                json!({ "device": device.name(), "target": target.name, "faults": faults }),
            )
        }
    };
    npz::write_named(
        &args.output,
        outputs
            .iter()
            .map(|output| (output.name.as_str(), encode(output))),
    )?;
    report(
        outputs
            .iter()
            .map(|output| (output.name.as_str(), &output.tensor)),
        json,
        console,
    )
}

/// Narrow integers go back to their own width.
fn encode(Output { format, tensor, .. }: &Output) -> std::io::Result<Vec<u8>> {
    let (kind, width) = match format {
        Format::Plain(_) => return npz::encode(tensor),
        Format::Signed(_) => ("<i", format.bits().div_ceil(8)),
        Format::Unsigned(_) => ("<u", format.bits().div_ceil(8)),
    };
    let bytes = tensor
        .bytes()
        .chunks(tensor.dtype().bytes())
        .flat_map(|word| &word[..width]);
    npz::npy(
        &format!("{kind}{width}"),
        tensor.shape(),
        &Vec::from_iter(bytes.copied()),
    )
}
