//! A small file cannot ask for much time or memory.

use crate::{assert_refused, read, writer};
use actlow_import::net::Run;
use actlow_import::onnx::Model;

const HUGE: &str = "1000000000000";

#[test]
fn huge_constants_cost_nothing_to_read_and_are_refused_before_a_run() {
    for (nodes, limit) in [
        ("y = ConstantOfShape [1000000,1000000]".into(), "2^27"),
        ("y = Expand 1 [1000000,1000000]".into(), "2^27"),
        (format!("y = Range [0] [{HUGE}] [1]"), "2^27"),
        (format!("y = Tile [1] [{HUGE}]"), "2^24"),
        (format!("y = Pad [1] [0,{HUGE}] [0]"), "2^24"),
    ] {
        let model = read(&format!("{nodes}\noutput y")).unwrap();
        assert!(model.net().is_ok(), "{nodes}");
        let error = model.net_on(&[]).unwrap_err().message;
        assert!(error.starts_with("node `/y`"), "{error}");
        assert!(error.contains(&format!("limit of {limit}")), "{error}");
    }
}

#[test]
fn a_huge_constant_is_not_worked_out_for_the_sake_of_a_shape() {
    let text = "c = Expand 1 [10000,10000]\ny = NonZero c\noutput y";
    let net = read(text).unwrap().net().unwrap();
    assert_eq!(Run::new(&net).1.len(), 1, "only `Expand` is known");
}

#[test]
fn each_limit_is_named() {
    let rank = |rank| format!("[{}]", "1,".repeat(rank));
    for (lines, limit) in [
        (format!("weight y f32 {} 1", rank(17)), "limit of 16"),
        (format!("input y f32 {}", rank(17)), "limit of 16"),
        (format!("y = Reshape 1 {}", rank(17)), "limit of 16"),
        (format!("weight y f32 [0,{HUGE},1000]"), "limit of 2^48"),
        (format!("y = Expand 1 [{HUGE},{HUGE}]"), "limit of 2^48"),
        (
            format!("s = Range [0] [{HUGE}] [1]\ny = Reshape 1 s"),
            "limit of 4096",
        ),
        (
            format!("x = Expand 1 [{HUGE},1,1]\nw = Expand 1 [1,3,1]\ny = GRU x w w"),
            "limit of 2^16",
        ),
        (
            "y i = TopK [1,2,3] [4]".into(),
            "k = 4 elements from an axis of size 3",
        ),
    ] {
        assert_refused(&format!("{lines}\noutput y"), limit);
    }
}

/// Functions `F0` to `F{depth}`, each of which calls the one before so many `times`.
fn calls(depth: usize, times: usize) -> String {
    let mut text = "input x f32 [n]\nfunction F0 a -> b {\nb = Neg a\n}\n".to_owned();
    for level in 1..=depth {
        text += &format!("function F{level} v0 -> v{times} {{\n");
        for call in 0..times {
            text += &format!("v{} = local.F{} v{call}\n", call + 1, level - 1);
        }
        text += "}\n";
    }
    text + &format!("y = local.F{depth} x\noutput y")
}

#[test]
fn functions_that_multiply_are_counted_before_they_are_written_out() {
    assert_eq!(read(&calls(5, 2)).unwrap().net().unwrap().sites.len(), 32);
    assert!(read(&calls(63, 1)).unwrap().net().is_ok());
    assert_refused(&calls(40, 2), "limit of 2^20 nodes");
    assert_refused(&calls(64, 1), "limit of 64");
}

#[test]
fn empty_messages_cannot_fill_the_memory() {
    let attributes = writer::field(5, "").repeat(2 << 20);
    let file = writer::field(7, writer::field(1, attributes));
    let error = Model::read(file, |_| unreachable!()).unwrap_err();
    assert!(error.message.contains("limit of 1 GiB"), "{error}");
}

#[test]
fn a_file_of_external_data_is_loaded_once_however_it_is_spelled() {
    let text = "weight a f32 [1] @w+0\nweight y f32 [1] @././w+0\noutput y";
    let mut loads = 0;
    let load = |_: &str| {
        loads += 1;
        Ok(vec![0; 4])
    };
    Model::read(writer::model(text), load).unwrap();
    assert_eq!(loads, 1);
}

#[test]
fn a_vast_window_is_pooled_without_visiting_its_taps() {
    let window = "kernel_shape=[1000000] pads=[999999,999999]";
    let text = format!("input x f32 [1,1,1]\ny = AveragePool x {window}\noutput y");
    assert!(read(&text).unwrap().net().is_ok());
}
