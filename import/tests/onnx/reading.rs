//! What is kept, and what is refused.

use crate::{assert_refused, read, writer};
use actlow_import::net::Run;
use actlow_import::onnx::Model;
use actlow_ir::{DType, Tensor};

const SMALL: &str = "input x f32 [n]\nweight w f32 [1] 2\ny = Mul x w\noutput y";

#[test]
fn unknown_fields_survive_a_rewrite() {
    let extra = writer::field(900, "from a later version");
    let bytes = [writer::model(SMALL), extra.clone()].concat();
    let rewritten = Model::read(bytes.clone(), |_| unreachable!())
        .unwrap()
        .to_bytes();
    assert!(rewritten.ends_with(&extra));
    assert_eq!(rewritten.len(), bytes.len());
}

#[test]
fn every_truncation_of_the_graph_is_refused() {
    let bytes = writer::model(SMALL);
    let graph_ends = bytes.iter().rposition(|&byte| byte == b'y').unwrap();
    for length in 0..graph_ends + 3 {
        let error = Model::read(bytes[..length].to_vec(), |_| unreachable!()).unwrap_err();
        assert!(error.message.contains("truncated"), "{length}: {error}");
    }
}

#[test]
fn malformed_graphs_are_refused_by_name() {
    let with = |nodes: &str| format!("input x f32 [2,3]\n{nodes}\noutput y");
    assert_refused(
        &with("y = Neg a\na = Add x b\nb = Neg a"),
        "has a cycle: node `/",
    );
    assert_refused(&with("y = Add x y"), "node `/y` depends on its own output");
    assert_refused(&with("y = Neg z"), "nothing makes the tensor `z`");
    assert_refused(
        &with("y = Neg x\ny = Abs x"),
        "two nodes make the tensor `y`",
    );
    assert_refused(
        &with("y = MatMul x x"),
        "node `/y` (MatMul): f32[2, 3] and f32[2, 3] do not fit",
    );
    assert_refused(
        &with("r = Expand 1 [1,1,1,2]\ny = RotaryEmbedding r x 1 [0]"),
        "has no axis 0",
    );
    assert_refused(&with("y = Softmax x axis=2"), "has no axis 2");
    assert_refused(&with("y = Reshape x [4,2]"), "cannot take the shape [4, 2]");
    assert_refused(
        &with("weight y f32 [2] 1 2 3"),
        "`y` is malformed: it holds 12 bytes, but its shape [2] needs 8",
    );
    assert_refused(&with("weight y f32 [1000000,1000000]"), "it holds 0 bytes");
    assert_refused(
        &with("function F a -> b {\nb = local.F a\n}\ny = local.F x"),
        "call themselves",
    );
}

#[test]
fn external_data_stays_in_the_folder_and_in_its_file() {
    let with = |data: &str| format!("weight y f32 [2] {data}\noutput y");
    for location in ["../w.bin", "/etc/w.bin", "a/../../w.bin"] {
        assert_refused(
            &with(&format!("@{location}+0")),
            "outside the model's folder",
        );
    }
    assert_refused(&with("@w.bin+0"), "no file w.bin");
    let file = |_: &str| Ok([9.0_f32, 1.5, -2.0].map(f32::to_le_bytes).concat());
    let model = Model::read(writer::model(&with("@w.bin+4")), file).unwrap();
    assert_eq!(
        Run::reference(&model.net().unwrap()).unwrap()[0].to_vec(),
        [1.5, -2.0]
    );
    assert!(Model::read(writer::model(&with("@w.bin+8")), file).is_err());
}

#[test]
fn what_is_not_understood_is_named_and_never_passed_over() {
    for (node, reason) in [
        ("y = local.Mystery x", "this operator"),
        ("y = Relu x leak=0.5", "its attribute `leak`"),
        ("y = Relu x x", "its operand `x`"),
        ("y z = Relu x", "its output `z`"),
        ("weight y f8 [1] 0", "the element type 17"),
    ] {
        let net = read(&format!("input x f32 [n]\n{node}\noutput y"))
            .unwrap()
            .net()
            .unwrap();
        assert_eq!(
            net.sites[0].unread,
            Some(format!("actlow does not read {reason}"))
        );
    }
}

#[test]
fn the_reference_gets_past_an_overflow_of_f64_and_names_a_bad_index() {
    let run = |text: &str, dtype, values: &[f64]| {
        let data = Tensor::from_values(dtype, &[values.len()], values.iter().copied())?;
        Ok::<_, actlow_ir::Error>(Run::reference(&read(text)?.net_on(&[data])?)?[0].to_vec())
    };
    assert_eq!(
        run(
            "input x f32 [n]\ny = Softplus x\noutput y",
            DType::F32,
            &[1000.0]
        ),
        Ok(vec![1000.0])
    );
    let lookup = "input i i64 [n]\nweight w f32 [3] 1 2 3\ny = Gather w i\noutput y";
    assert_eq!(run(lookup, DType::I64, &[-1.0, 0.0]), Ok(vec![3.0, 1.0]));
    let error = run(lookup, DType::I64, &[3.0]).unwrap_err();
    assert_eq!(
        error.message,
        "node `/y` (Gather): i[0] = 3 is outside -3..3"
    );
}
