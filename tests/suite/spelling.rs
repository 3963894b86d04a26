//! Holds the stabiliser to a proof and to the accuracy bar, however a formula is spelled.

use crate::accuracy::Sample;
use crate::case::Case;
use crate::data::Data;
use actlow_harness::Error;
use actlow_ir::{Sizes, text};
use actlow_passes::{check::prove, lower};
use actlow_runtime::Device;

pub fn stabilises(case: &Case) -> Result<(), Error> {
    let dims = case.graph.dims();
    let size = |name: &str| match (name, dims.contains_key("r")) {
        ("r", _) => 12,
        (_, true) => 5,
        (_, false) => 128,
    };
    let sizes: Sizes = dims.keys().map(|name| (name.clone(), size(name))).collect();
    let given = (!case.data.is_empty()).then_some(Data::Given);
    let kinds = [Data::Ordinary, Data::Wide, Data::Extreme]
        .into_iter()
        .chain(given);
    let sample =
        |data: Data| Sample::new(case, data.draw(case, &sizes)?).map(Sample::where_defined);
    let samples: Vec<_> = kinds.map(sample).collect::<Result<_, _>>()?;
    for target in &case.targets {
        let lowered = lower(&case.graph, target)?;
        let blame =
            |cause: String| format!("{}: {cause}\n{}", target.name, text::print(&lowered.stable));
        if let Some(doubt) = prove(&lowered.program).doubts.first() {
            return Err(blame(format!("not proved: {doubt:?}")).into());
        }
        let kernels = Device::sim(None).load(&lowered.program)?;
        for sample in &samples {
            let outputs = kernels.run(&sample.inputs)?.outputs;
            sample
                .check_lowered(&outputs, target)
                .map_err(|cause| blame(cause.to_string()))?;
        }
    }
    Ok(())
}
