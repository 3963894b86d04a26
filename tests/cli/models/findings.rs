//! What a report on a model says, and what it must not.

use super::assert_close;
use crate::Folder;
use serde_json::{Value as Json, json};

/// The first node of each finding.
fn nodes(report: &Json) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.map(|it| it["node"].as_str().unwrap()).collect()
}

#[test]
fn a_constant_is_judged_as_its_type_rounds_it() {
    let check = |constant: &str, status| {
        let folder = Folder::with_model(&format!(
            "input x f32 [n]\nnarrow = Cast {constant} to=10\nwide = Cast narrow to=1
             twice = Add wide wide\nsum = Add x wide\nroot = Sqrt sum\nq = Div x root\ny = Div q twice\noutput y"
        ));
        folder.check("m.onnx --target ptx --range x=0..1", status)
    };
    check("0.1", 0);
    // In f16 these are 0 and infinity, and onnxruntime gives NaN.
    assert!(nodes(&check("1e-12", 1)).contains(&"/y"));
    assert!(nodes(&check("1e6", 1)).contains(&"/narrow"));
}

#[test]
fn a_report_states_what_it_assumes() {
    let folder = Folder::with_model(
        "input ids i64 [s]\ninput pad_mask i64 [s]\nweight table f32 [3] 1 2 3\nweight zero i64 [] 0\nweight one i64 [] 1
         size = Size ids\nplaces = Range zero size one\nplaced = Gather table places\nwords = Gather table ids
         seen = Cast pad_mask to=1\nhidden = Sub 1 seen\npenalty = Mul hidden -3e38\ny = Sum placed words penalty\noutput y",
    );
    let mask = "`pad_mask` holds only 0 and 1";
    assert_eq!(
        folder.check("m.onnx", 0)["assumptions"],
        json!([
            mask,
            "`s` is from 1 to 3",
            "no tensor is empty, or has more than 2^36 elements",
            "every index is in range"
        ])
    );
    assert!(folder.actlow("check m.onnx", 0).stdout.contains(mask));
    let wider = folder.check("m.onnx --range pad_mask=0..3", 1);
    assert_eq!(wider["assumptions"][0], "`s` is from 1 to 3");
}

#[test]
fn one_fault_does_not_make_findings_of_the_nodes_after_it() {
    // The epsilon is subnormal, and may flush. Mended, the row is 2 long and the product at most 40.
    let norm = Folder::with_model(
        "input x f16 [n,4]\nweight eps f16 [] 1e-7\nweight w f16 [4,4] 10\nsquares = Mul x x\nmean = ReduceMean squares [-1]
         safe = Add mean eps\nroot = Sqrt safe\nnormal = Div x root\nz = MatMul normal w\ny = Mul z z\noutput y",
    );
    let report = norm.check("m.onnx --target metal --range x=-9..9", 1);
    assert_eq!(nodes(&report), ["/normal"]);
    let attention = Folder::with_model(
        "input x f32 [n,n]\ninput bias f32 [n,n]\nmasked = Add x bias\np = Softmax masked\nlost = IsNaN p
         weights = Where lost 0 p\nz = MatMul weights x\ny = Exp z\noutput y",
    );
    let options = "--target metal --range x=-33..33 --range bias=-inf..0";
    assert_eq!(
        nodes(&attention.check(&format!("m.onnx {options}"), 1)),
        ["/masked"]
    );
}

#[test]
fn an_input_without_a_range_is_named_as_the_cause() {
    let folder = Folder::with_model(
        "input past.0 f32 [n,2]\ninput past.1 f32 [n,2]\nweight w f32 [2,2] 1\nboth = Concat past.0 past.1 axis=0
         z = MatMul both w\ny = Tanh z\noutput y",
    );
    let report = folder.check("m.onnx --target metal", 1);
    assert_eq!(nodes(&report), ["/z", "/y"]);
    let remedy = report["findings"][0]["remedy"].as_str().unwrap();
    assert!(remedy.contains("--range 'past.*=LO..HI'"), "{remedy}");
    folder.check("m.onnx --target metal --range past.*=-20..20", 0);
    folder.check("m.onnx --target metal --range past.0=-20..20", 1);
    folder.actlow("check m.onnx --range future.*=0..1", 2);
}

#[test]
fn a_stored_operand_keeps_its_sign_when_it_is_read_reshaped() {
    let folder = Folder::with_model(
        "input x f32 [n,2]\nweight w f32 [2] 1 2\ne = Exp x\nsum = Add e w\ny = Log sum\noutput y",
    );
    folder.mend("--target ptx");
    folder.save(&[2, 2], &[0.0, 0.0, 500.0, -500.0]);
    let right = [2.0_f32.ln(), 3.0_f32.ln(), 500.0, 2.0_f32.ln()];
    assert_close(&folder.result("f.onnx --target ptx --as-written"), &right);
}

#[test]
fn quantising_saturates_and_only_a_scale_of_zero_is_a_fault() {
    let model = |scale| {
        format!(
            "input x f32 [n]\nq = QuantizeLinear x {scale}\ny = DequantizeLinear q {scale}\noutput y"
        )
    };
    let folder = Folder::with_model(&model(0.5));
    folder.check("m.onnx", 0);
    folder.save(&[3], &[3e38, -3e38, 1.3]);
    assert_eq!(
        folder.result("m.onnx --target metal --as-written"),
        [127.5, 0.0, 1.5]
    );
    assert_eq!(
        nodes(&Folder::with_model(&model(0.0)).check("m.onnx --target ptx", 1)),
        ["/q"]
    );
    let dynamic = "input x f32 [n]\nq scale zero = DynamicQuantizeLinear x\ny = DequantizeLinear q scale zero\noutput y";
    Folder::with_model(dynamic).check("m.onnx --range x=-1e6..1e6", 0);
}

#[test]
fn a_fused_attention_hides_keys_without_an_infinity() {
    let folder = Folder::with_model(
        "opset 23\ninput x f16 [b,2,s,4]\ninput seen bool [s,s]\ny = Attention x x x seen is_causal=1\noutput y",
    );
    folder.check("m.onnx --range x=-20..20", 0);
    // Four products of 200 and 100 pass 65504.
    folder.check("m.onnx --range x=-200..200", 1);
}

#[test]
fn the_cell_of_a_recurrent_layer_grows_with_the_sequence() {
    // Every gate is open and the news is 1, so the cell counts the steps. Metal's tanh fails past 43.
    let folder = Folder::with_model(
        "input x f32 [s,1,1]\nweight w f32 [1,4,1] 20\nweight r f32 [1,4,1] 0\nall y = LSTM x w r hidden_size=1\noutput y",
    );
    let options = "m.onnx --target metal --range x=-1..1";
    folder.check(&format!("{options} --dim s=1..40"), 0);
    assert_eq!(
        nodes(&folder.check(&format!("{options} --dim s=1..50"), 1)),
        ["/all"]
    );
    folder.save(&[50, 1, 1], &[1.0; 50]);
    assert_close(&folder.result("m.onnx --device reference"), &[1.0]);
    assert!(folder.result("m.onnx --target metal --as-written")[0].is_nan());
}

#[test]
fn a_mask_whose_size_has_another_name_is_mended() {
    let folder = Folder::with_model(
        "input x f32 [n,keys]\nweight masks f32 [1,4] 0 -inf 0 0\nsize = Shape x start=1\nmask = Slice masks [0] size [1]
         masked = Add x mask\ny = Softmax masked\noutput y",
    );
    folder.mend("--target metal --range x=-30..30");
    folder.save(&[1, 3], &[2.0, 9.0, 2.0]);
    assert_close(
        &folder.result("f.onnx --target metal --as-written"),
        &[0.5, 0.0, 0.5],
    );
}

#[test]
fn arithmetic_that_only_decides_a_size_is_judged() {
    for sized in ["Range zero count one", "Slice x [0] count"] {
        let folder = Folder::with_model(&format!(
            "input x f32 [1]\nweight zero i64 [] 0\nweight one i64 [] 1\nlength = Exp x\ncount = Cast length to=7
             y = {sized}\noutput y"
        ));
        folder.check("m.onnx --range x=0..5", 0);
        assert!(nodes(&folder.check("m.onnx --target metal", 1)).contains(&"/length"));
    }
}
