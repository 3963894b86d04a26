//! Validates a case's kernels, and runs them against the reference.

use crate::accuracy::Sample;
use crate::case::Case;
use crate::data::Data;
use actlow_harness::{Error, Placement, run_guarded};
use actlow_ir::{Graph, Op, Program, Target, Tensor};
use actlow_passes::{expand, lower};
use actlow_runtime::{Device, Executable};

pub fn execute(case: &Case) -> Result<(), Error> {
    let samples = samples(case)?;
    let mut failures = Vec::new();
    for target in &case.targets {
        let outcome =
            lowered(case, target, &samples).and_then(|()| as_written(case, target, &samples));
        failures.extend(
            outcome
                .err()
                .map(|cause| format!("{}: {cause}", crate::label(target))),
        );
    }
    match failures.is_empty() {
        true => Ok(()),
        false => Err(failures.join("\n").into()),
    }
}

/// Each kind of data at each size, with a description.
fn samples(case: &Case) -> Result<Vec<(Data, String, Sample<'_>)>, Error> {
    let mut kinds = vec![Data::Ordinary, Data::Wide];
    // Short of a proof, the extremes are not expected to work.
    kinds.extend((case.lowered == "proved").then_some(Data::Extreme));
    kinds.extend((!truncates(&case.graph)).then_some(Data::Nan));
    kinds.extend((!case.data.is_empty()).then_some(Data::Given));
    let mut samples = Vec::new();
    for sizes in &case.runs {
        for &data in &kinds {
            let sample = Sample::new(case, data.draw(case, sizes)?)?;
            samples.push((data, format!("{data:?} data of sizes {sizes:?}"), sample));
        }
    }
    Ok(samples)
}

/// Whether a float is cast to an integer, which has no NaN.
fn truncates(graph: &Graph) -> bool {
    graph.live().any(|(_, node)| {
        node.op == Op::Cast && node.ty.dtype.is_int() && graph[node.args[0]].ty.dtype.is_float()
    })
}

fn lowered(case: &Case, target: &Target, samples: &[(Data, String, Sample)]) -> Result<(), Error> {
    let loaded = Loaded::new(case, &lower(&case.graph, target)?.program)?;
    for (data, description, sample) in samples {
        if *data != Data::Nan || target.defines_non_finite {
            let outcome = loaded.check(case, target, *data, sample);
            outcome.map_err(|cause| format!("{description}: {cause}"))?;
        }
    }
    Ok(())
}

fn as_written(
    case: &Case,
    target: &Target,
    samples: &[(Data, String, Sample)],
) -> Result<(), Error> {
    let Some(share) = case.tolerance_as_written else {
        return Ok(());
    };
    let loaded = Loaded::new(case, &expand::as_written(&case.graph, target)?)?;
    for (_, description, sample) in samples.iter().filter(|(data, ..)| *data == Data::Ordinary) {
        for (device, executable) in [("simulated", &loaded.simulated), ("text", &loaded.text)] {
            let outcome = sample.check_roughly(&executable.run(&sample.inputs)?.outputs, share);
            outcome.map_err(|cause| format!("as written, {description}: {device}: {cause}"))?;
        }
    }
    Ok(())
}

/// One program, on the simulator and as text.
struct Loaded {
    simulated: Executable,
    text: Executable,
}

impl Loaded {
    fn new(case: &Case, program: &Program) -> Result<Self, Error> {
        let text = actlow_harness::load(program, &case.options)?;
        let module = text.module();
        for (source, entry) in module.sources.iter().zip(&module.manifest.kernels) {
            let outcome = actlow_harness::validate(source, program.target());
            outcome.map_err(|cause| format!("{} ({}): {cause}", entry.name, entry.summary))?;
        }
        let simulated = Device::sim(None).load_with(program, &case.options)?;
        Ok(Self { simulated, text })
    }

    fn check(
        &self,
        case: &Case,
        target: &Target,
        data: Data,
        sample: &Sample,
    ) -> Result<(), Error> {
        let judge = |how: &str, outputs: &[Tensor]| {
            let outcome = sample.check_lowered(outputs, target);
            outcome.map_err(|cause| format!("{how}: {cause}"))
        };
        let simulated = self.simulated.run(&sample.inputs)?;
        let fault = simulated.faults.iter().find(|fault| fault.reaches_output);
        // A right result may be infinite, and then every absorbed overflow is taken to reach it.
        let is_finite = |output: &Tensor| output.values().all(f64::is_finite);
        let can_tell = !target.defines_non_finite || simulated.outputs.iter().all(is_finite);
        if let Some(fault) = fault.filter(|_| can_tell) {
            return Err(format!("the simulator saw {fault:?}").into());
        }
        judge("simulated", &simulated.outputs)?;

        let dense = self.text.run(&sample.inputs)?.outputs;
        judge("text", &dense)?;
        if !target.flushes && !same(&dense, &simulated.outputs) {
            return Err(
                "the text and the simulator differ, though the target leaves no choice".into(),
            );
        }

        let placements: &[_] = match data {
            Data::Wide => &[Placement::Odd, Placement::Strided, Placement::Padded],
            Data::Extreme => &[Placement::Odd],
            _ => &[],
        };
        for &placement in placements {
            let how = format!("text on {placement:?} views");
            let outputs = run_guarded(&self.text, &case.graph, &sample.inputs, placement);
            match outputs.map_err(|cause| format!("{how}: {cause}"))? {
                outputs if same(&outputs, &dense) => {}
                outputs if target.regroups => judge(&how, &outputs)?,
                _ => return Err(format!("{how} differs from text on dense ones").into()),
            }
        }
        Ok(())
    }
}

/// Whether all values are equal, taking any NaN for any other.
fn same(first: &[Tensor], second: &[Tensor]) -> bool {
    first.iter().zip(second).all(|(first, second)| {
        let mut pairs = first.values().zip(second.values());
        first == second
            || first.dtype().is_float() && pairs.all(|(a, b)| a == b || a.is_nan() && b.is_nan())
    })
}
