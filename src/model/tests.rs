//! Holds the bounds that a survey claims against runs on the simulator.

#[path = "../../import/tests/onnx/writer.rs"]
mod writer;

use super::survey::Survey;
use super::{Model, run};
use crate::{DType, Device, Error, Form, Target, Tensor};
use actlow_import::net::Weights;
use fastrand::Rng;

/// Spellings of the layers whose bounds rest on facts about whole rows, from `IN` to `OUT`. Each
/// has a matrix `W`, a gain `G` and a bias `B` of its own.
const LAYERS: [&str; 9] = [
    "OUTn = LayerNormalization IN G B epsilon=1e-3\nOUT = MatMul OUTn W",
    "OUTn = SimplifiedLayerNormalization IN G epsilon=1e-3\nOUT = Gemm OUTn W B transB=1",
    "OUTq = Mul IN IN\nOUTm = ReduceMean OUTq [-1]\nOUTe = Add OUTm eps\nOUTr = Sqrt OUTe
     OUTi = Reciprocal OUTr\nOUTn = Mul OUTi IN\nOUTg = Mul G OUTn\nOUTs = Sub OUTg B\nOUT = MatMul OUTs W",
    "OUTl = ReduceL2 IN [-1]\nOUTm = Max OUTl eps\nOUTn = Div IN OUTm\nOUTb = Add OUTn B\nOUTg = Mul OUTb G\nOUT = MatMul OUTg W",
    "OUTp = Softmax IN\nOUTg = Mul OUTp G\nOUT = MatMul OUTg W",
    "OUTa = Relu IN\nOUTs = ReduceSum OUTa [-1]\nOUTe = Add OUTs eps\nOUTp = Div OUTa OUTe\nOUT = MatMul OUTp W",
    "OUTt = Transpose IN\nOUTs = MatMul IN OUTt\nOUTp = Softmax OUTs\nOUT = MatMul OUTp IN",
    // A norm down the columns says nothing of the rows.
    "OUTl = ReduceL2 IN [0]\nOUTm = Add OUTl eps\nOUTn = Div IN OUTm\nOUT = MatMul OUTn W",
    "OUTr = Relu IN\nOUTm = MatMul OUTr W\nOUT = Add OUTm IN",
];

const ROWS: usize = 48;

/// A model of two layers of width 2, whose rows few draws take near every bound.
fn text(layers: [&str; 2], dtype: DType, random: &mut Rng) -> String {
    let mut text = format!("input t0 {dtype} [{ROWS},2]\nweight eps {dtype} [] 0.001\n");
    for (number, layer) in layers.iter().enumerate() {
        let (before, own) = (format!("t{number}"), format!("t{}", number + 1));
        let mut layer = layer
            .replace("IN", &before)
            .replace("OUT", &own)
            .replace('\n', " \n")
            + " ";
        for (name, shape, count) in [("W", "[2,2]", 4), ("G", "[2]", 2), ("B", "[2]", 2)] {
            let values: String = (0..count)
                .map(|_| format!(" {}", random.f64() * 4.0 - 2.0))
                .collect();
            text += &format!("weight {own}{name} {dtype} {shape}{values}\n");
            layer = layer.replace(&format!(" {name} "), &format!(" {own}{name} "));
        }
        text += &format!("{layer}\noutput {own}\n");
    }
    text
}

#[test]
fn no_run_of_a_proved_model_faults_or_leaves_its_bounds() {
    let (mut random, targets, mut proved) = (Rng::with_seed(6), Target::all(), 0);
    let rounds = 8 * LAYERS.len();
    for round in 0..rounds {
        let dtype = [DType::F32, DType::F16, DType::Bf16][random.usize(..3)];
        let layers = [round % LAYERS.len(), random.usize(..LAYERS.len())].map(|it| LAYERS[it]);
        let (text, target) = (
            text(layers, dtype, &mut random),
            &targets[round % targets.len()],
        );
        let mut model = Model::read(writer::model(&text), |path| Err(Error::new(path))).unwrap();
        model.promise("t0", -8.0, 8.0).unwrap();
        let net = model.net().unwrap();
        let survey =
            Survey::of(&net, &net.steps(), target, &mut Weights::default(), || {}).unwrap();
        if !survey.trouble.is_empty() {
            continue;
        }
        proved += 1;
        let draw = |_| [8.0, 8.0, 1.0, 1e-3, 0.0][random.usize(..5)] * (random.f64() * 2.0 - 1.0);
        let input = Tensor::from_values(dtype, &[ROWS, 2], (0..2 * ROWS).map(draw)).unwrap();
        let device = Device::sim(Some(round as u64));
        let result = run(&model, target, Form::AsWritten, &device, &[input]).unwrap();
        assert_eq!(result.faults, [], "{text}");
        for (output, port) in result.outputs.iter().zip(&net.outputs) {
            let range = survey.ranges[port.id];
            let stray = output.tensor.values().find(|&x| !range.contains(x));
            assert_eq!(
                stray, None,
                "{} on {} leaves {range:?}\n{text}",
                port.name, target.name
            );
        }
    }
    assert!(2 * proved > rounds, "only {proved} of {rounds} are proved");
}
