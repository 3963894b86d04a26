//! ONNX models: reading them, bounding them, cutting them up, running them and writing them back.

#[path = "../../../import/tests/onnx/writer.rs"]
mod writer;

use crate::{Reader, protobuf, texts};
use actlow_import::net::{Bounds, Net, Reading, Run, Weights};
use actlow_import::onnx::{Input, Model, Source};
use actlow_ir::{Dim, Error, Tensor};

pub const READER: Reader = Reader {
    name: "onnx",
    seeds,
    mutate: protobuf::mutate,
    read,
};

/// The most elements in an input, and in a run. A larger one is only slow.
const SMALL: usize = 1 << 16;

fn seeds() -> Vec<Vec<u8>> {
    let collections = [
        texts("import/tests/onnx", "txt"),
        texts("tests/fuzz/seeds", "models"),
    ];
    let collections = collections.concat();
    let paragraphs = collections.iter().flat_map(|text| text.split("\n\n"));
    paragraphs.map(writer::model).collect()
}

fn read(file: &[u8]) -> bool {
    let external = |_: &str| Ok(vec![0x3c; 16]);
    let Ok(model) = Model::read(file.to_vec(), external) else {
        return false;
    };
    let written = model.to_bytes();
    let again = Model::read(written.clone(), external).expect("what is written can be read");
    assert!(again.to_bytes() == written);
    let is_accepted = survey(&model).is_ok();
    let inputs: Option<Vec<_>> = model.inputs().iter().map(ones).collect();
    let net = inputs.and_then(|inputs| model.net_on(&inputs).ok());
    if let Some(net) = net.filter(|net| net.work() <= SMALL) {
        let _ = Run::reference(&net);
    }
    is_accepted
}

/// All that `check` and `stabilize` ask of the importer, with no proof of any region.
fn survey(model: &Model) -> Result<(), Error> {
    let (source, mut weights) = (Source::of(model)?, Weights::default());
    let net: &Net = &source.net;
    let mut bounds = Bounds::new(net, &mut weights);
    for step in &source.steps {
        if !step.is_region {
            bounds.visit(step.nodes[0])?;
            continue;
        }
        let ranges = |id| bounds.range(id);
        let reading = Reading {
            ranges: Some(&ranges),
            stored: true,
            widened: false,
        };
        net.extract(step, reading)?;
        for sites in source.formulas(step) {
            source.excerpt(&sites, &ranges);
        }
        bounds.adopt(step, &vec![None; step.nodes.len()])?;
    }
    Ok(())
}

/// Data for an input, with 2 for each open size.
fn ones(input: &Input) -> Option<Tensor> {
    let size = |dim: &Option<Dim>| dim.as_ref().and_then(Dim::as_fixed).unwrap_or(2) as usize;
    let shape = Vec::from_iter(input.shape.iter().flatten().map(size));
    let count = shape
        .iter()
        .try_fold(1_usize, |all, &size| all.checked_mul(size));
    let values = std::iter::repeat_n(1.0, count.filter(|&count| count <= SMALL)?);
    Tensor::from_values(input.format.dtype(), &shape, values).ok()
}
