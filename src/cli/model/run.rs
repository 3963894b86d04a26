//! `actlow run model.onnx`

use super::check::finding_json;
use crate::cli::arrays::{self, Array, Element};
use crate::cli::console::{Console, Outcome};
use crate::cli::run::{Args, report};
use crate::model::{self, Format};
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
            return Err(error
                .with_help("give an .npz, .npy or .safetensors file with `--inputs`")
                .into());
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
    let stored = outputs.iter().map(|output| {
        let array = Array::narrowed(&output.tensor, element(output.format));
        (output.name.as_str(), array)
    });
    arrays::write_named(&args.output, stored.collect(), console)?;
    report(
        outputs
            .iter()
            .map(|output| (output.name.as_str(), &output.tensor)),
        json,
        console,
    )
}

pub fn element(format: Format) -> Element {
    match format {
        Format::Signed(bits) => Element::Signed(bits),
        Format::Unsigned(bits) => Element::Unsigned(bits),
        plain => plain.dtype().into(),
    }
}
