//! Indices that are out of range, and the status buffer that reports them.

use super::{Data, as_text, on_the_simulator};
use crate::{program, simulated, sizes};
use actlow_codegen::Manifest;
use actlow_codegen::manifest::Status;
use actlow_ir::{DType, Target, Tensor, reference};
use actlow_runtime::{Device, Error, Executable, Layout, Place};

const BAG: &str = "input w: f32[100, d]\ninput ids: i64[n]\ninput offsets: i32[bags]
    output y = embedding_bag(ids, w, offsets, mode=\"sum\")";

#[track_caller]
fn refusal(executable: &Executable, inputs: &[Tensor]) -> String {
    let Err(Error::Data(error)) = executable.run(inputs) else {
        panic!("the kernels report nothing");
    };
    let expected = reference::evaluate(executable.program().graph(), inputs).unwrap_err();
    assert_eq!(
        (&error.index, error.origin),
        (&expected.index, expected.origin)
    );
    error.message
}

#[track_caller]
fn assert_refused(executables: &[Executable], data: &Data, message: &str) {
    for executable in executables {
        assert_eq!(refusal(executable, &data.inputs(executable)), message);
    }
}

#[test]
fn all_64_bits_are_checked_and_reported_by_the_emitted_text() {
    for executable in as_text(BAG) {
        for bad in [
            100,
            -1,
            1 << 31,
            (1 << 32) + 1,
            i64::MIN,
            i64::MAX,
            0x0123_4567_89ab_cdef,
        ] {
            let data = Data::at(&[("d", 4), ("n", 4), ("bags", 1)]).listing("offsets", &[0]);
            let mut inputs = data.inputs(&executable);
            let ids = [0, 99, bad, !bad].map(i64::to_le_bytes).concat();
            inputs[1] = Tensor::from_bytes(DType::I64, &[4], ids).unwrap();
            let message = format!("ids[2] = {bad} is outside 0..100");
            assert_eq!(refusal(&executable, &inputs), message);
        }
    }
}

#[test]
fn the_first_of_many_is_named_whichever_kernel_meets_it() {
    let inputs = "input w: f32[9, 8]\ninput ids: i32[n]\nrows = embedding(ids, w)";
    let formulas = [
        "rows",
        "sum(rows, axis=1)",
        "sum(rows, axis=0)",
        "cumsum(rows, axis=0)",
        "slice(rows, 0, 0, 1)",
        "index_add(w, 0, ids, broadcast_to(1, [n, 8]))",
    ];
    for formula in formulas {
        let executables = on_the_simulator(&format!("{inputs}\noutput y = {formula}"));
        for (n, first) in [(5, 4), (600, 301), (2100, 1030)] {
            let id = |at: usize| {
                if at < first {
                    8.0
                } else {
                    (9 + 7 * (at - first)) as f64
                }
            };
            let data = Data::at(&[("n", n)]).with("ids", id);
            assert_refused(
                &executables,
                &data,
                &format!("ids[{first}] = 9 is outside 0..9"),
            );
        }
    }
}

#[test]
fn the_order_of_threads_does_not_change_the_error() {
    let source = "input w: f32[9, 1]\ninput ids: i64[900]\noutput y = embedding(ids, w)";
    let program = program(source, Target::ptx(80));
    let shuffled = |seed| Device::sim(None).shuffling(seed).load(&program).unwrap();
    let data = Data::at(&[]).with("ids", |at| if at < 41 { 0.0 } else { -(at as f64) });
    assert_refused(
        &[1, 2, 3].map(shuffled),
        &data,
        "ids[41] = -41 is outside 0..9",
    );
}

#[test]
fn each_rule_has_its_range() {
    let graph = |options| {
        on_the_simulator(&format!(
            "input i: i64[2, 2]\noutput y = checked(i, 5, {options})"
        ))
    };
    let (signed, ignoring) = (graph("rule=\"signed\""), graph("ignore_index=-100"));
    let data = |elements| Data::at(&[]).listing("i", elements);
    data(&[-5, -1, 0, 4]).check(&signed);
    data(&[-100, 4, 0, -100]).check(&ignoring);
    assert_refused(
        &signed,
        &data(&[0, 0, -6, 5]),
        "i[1, 0] = -6 is outside -5..5",
    );
    assert_refused(
        &signed,
        &data(&[0, 5, -6, 0]),
        "i[0, 1] = 5 is outside -5..5",
    );
    assert_refused(
        &ignoring,
        &data(&[-100, 0, 0, -99]),
        "i[1, 1] = -99 is outside 0..5",
    );
}

#[test]
fn offsets_start_at_zero_and_rise_within_the_ids() {
    let executables = on_the_simulator(BAG);
    let data = |offsets| Data::at(&[("d", 4), ("n", 6), ("bags", 3)]).listing("offsets", offsets);
    let cases: [(&[i64], _); 4] = [
        (
            &[1, 2, 3],
            "offsets[0] = 1 is not 0, where the first bag starts",
        ),
        (&[0, 4, 3], "offsets[2] = 3 is below the offset before it"),
        (&[0, 7, 7], "offsets[1] = 7 is outside 0..=6"),
        (&[0, 0, -2], "offsets[2] = -2 is outside 0..=6"),
    ];
    for (offsets, message) in cases {
        assert_refused(&executables, &data(offsets).drawing("ids", 0, 100), message);
    }
    // No bag holds the first id.
    let both = data(&[1, 2, 3]).listing("ids", &[-1, 0, 0, 0, 0, 0]);
    assert_refused(&executables, &both, "ids[0] = -1 is outside 0..100");
}

#[test]
fn an_index_is_checked_even_if_the_result_is_empty() {
    let executables = on_the_simulator(BAG);
    for (d, bags) in [(0, 1), (4, 0)] {
        let data = Data::at(&[("d", d), ("n", 2), ("bags", bags)]).listing("offsets", &[0]);
        let data = data.listing("ids", &[0, 100]);
        assert_refused(&executables, &data, "ids[1] = 100 is outside 0..100");
    }
}

#[test]
fn a_bad_id_is_left_out_of_its_bag() {
    for (mode, expected) in [("sum", -6_f32), ("mean", -3.0), ("max", -2.0)] {
        let source = format!(
            "input w: f32[2, 1] in [-9, 9]\ninput ids: i32[3]\ninput offsets: i32[1]
            output y = embedding_bag(ids, w, offsets, mode=\"{mode}\")"
        );
        let executable = simulated(&source, Target::wgsl());
        let data = Data::at(&[])
            .listing("w", &[-2, -4])
            .listing("offsets", &[0]);
        let inputs = data.listing("ids", &[0, 2, 1]).inputs(&executable);
        let mut arenas: Vec<_> = inputs.iter().map(|input| input.bytes().to_vec()).collect();
        arenas.push(vec![0; 4]);
        let whole = |arena| Place {
            arena,
            ..Place::default()
        };
        let layout = Layout {
            sizes: sizes(&[]),
            inputs: (0..3).map(whole).collect(),
            outputs: vec![whole(3)],
        };
        executable.run_in(&layout, &mut arenas).unwrap_err();
        assert_eq!(arenas[3], expected.to_le_bytes(), "{mode}");
    }
}

#[test]
fn a_bad_index_contributes_nothing() {
    let source = "input x: f32[3]\ninput ids: i32[4]\ninput v: f32[4]
        output y = index_add(x, 0, ids, v)
        output z = gather(x, 0, ids)";
    let executable = simulated(source, Target::wgsl());
    let data = Data::at(&[])
        .listing("x", &[10, 20, 30])
        .listing("v", &[1, 2, 4, 8]);
    let inputs = data.listing("ids", &[2, 3, -1, 2]).inputs(&executable);
    let mut arenas: Vec<_> = inputs.iter().map(|input| input.bytes().to_vec()).collect();
    arenas.extend([vec![0; 12], vec![0; 16]]);
    let whole = |arena| Place {
        arena,
        ..Place::default()
    };
    let layout = Layout {
        sizes: sizes(&[]),
        inputs: (0..3).map(whole).collect(),
        outputs: (3..5).map(whole).collect(),
    };
    let error = executable.run_in(&layout, &mut arenas).unwrap_err();
    assert_eq!(error.to_string(), "ids[1] = 3 is outside 0..3");
    assert_eq!(
        arenas[3],
        [10_f32, 20.0, 39.0].map(f32::to_le_bytes).concat()
    );
    assert_eq!(
        arenas[4],
        [30_f32, 0.0, 0.0, 30.0].map(f32::to_le_bytes).concat()
    );
}

#[test]
fn another_host_can_read_the_status_as_documented() {
    let json = serde_json::to_string(&simulated(BAG, Target::wgsl()).module().manifest).unwrap();
    let manifest: Manifest = serde_json::from_str(&json).unwrap();
    let mut status = vec![Status::RESET; manifest.status.as_ref().unwrap().bytes as usize];
    let sizes = sizes(&[("d", 4), ("n", 6), ("bags", 3)]);
    assert_eq!(manifest.index_error(&sizes, &status), Ok(None));

    // The second check, with 9 at position 2.
    let words = [2]
        .into_iter()
        .chain((0..64).map(|bit| 4 + u32::from(bit == 0 || bit == 3)));
    status.splice(260..520, words.flat_map(u32::to_le_bytes));
    let (check, error) = manifest.index_error(&sizes, &status).unwrap().unwrap();
    assert_eq!(
        (check, &*error.to_string()),
        (1, "offsets[2] = 9 is outside 0..=6")
    );

    let error = manifest.index_error(&sizes, &status[..4]).unwrap_err();
    assert_eq!(error.message, "the status buffer has 4 bytes, not 528");
}
