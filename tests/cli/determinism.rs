//! `actlow determinism`

use crate::Folder;
use serde_json::{Value as Json, json};

fn rows(report: &Json) -> &[Json] {
    report["rows"].as_array().unwrap()
}

#[test]
fn an_operator_is_identical_on_wgpu() {
    let line = "determinism --device wgpu --only index_add --runs 3 --seed 7 --json";
    let report = Folder::new().actlow(line, 0).json();
    let dtypes: Vec<_> = rows(&report).iter().map(|row| &row["dtype"]).collect();
    assert_eq!(dtypes, ["f32", "f16", "bf16"]);
    for row in rows(&report) {
        assert_eq!([&row["result"], &row["batch"]], ["identical"; 2]);
    }
}

#[test]
fn a_file_is_one_row() {
    let folder = Folder::with_graph("input x: f32[rows, 70]\noutput y = sum(x, axis=1)\n");
    let line = "determinism g.graph --dim rows=1..9 --target ptx --json";
    let report = folder.actlow(line, 0).json();
    let [row] = rows(&report) else {
        panic!("{report}")
    };
    let cells = ["operator", "result", "batch", "unordered"].map(|key| &row[key]);
    assert_eq!(cells, ["g.graph", "identical", "identical", "drift"]);
    assert_eq!(report["identical"], json!(true));
}

#[test]
fn a_batch_of_one_promised_size_is_still_cut() {
    let folder = Folder::with_graph("input x: f32[rows, 70]\noutput y = sum(x, axis=1)\n");
    let report = folder.actlow("determinism g.graph --dim rows=3 --json", 0);
    assert_eq!(rows(&report.json())[0]["batch"], "identical");
}

#[test]
fn updates_drift_by_atomics_and_not_in_their_fixed_order() {
    let folder = Folder::with_example("ordered_updates.graph");
    let report = folder.actlow("determinism ordered_updates.graph --json", 0);
    let report = report.json();
    let cells = ["result", "unordered"].map(|key| &rows(&report)[0][key]);
    assert_eq!(cells, ["identical", "drift"]);
}

#[test]
fn an_error_is_spelled_out_and_exits_with_1() {
    let folder =
        Folder::with_graph("input x: i64[3]\ninput w: f32[5, 2]\noutput y = embedding(x, w)\n");
    folder.save(&[3], &[0.0, 5.0, 1.0]);
    let report = folder.actlow("determinism g.graph --inputs in.npz", 1);
    assert!(report.stdout.contains("result: x[1] = 5 is outside 0..5"));
    assert!(report.stdout.ends_with("0 of 1 row identical\n"));
}

#[test]
fn a_wrong_call_exits_with_2() {
    let mistakes = [
        ("--runs 1", "--runs"),
        ("--device reference", "runs no kernels"),
        ("--only nothing", "no operator has `nothing`"),
        ("--dim n=4", "FILE"),
        ("missing.graph", "missing.graph"),
    ];
    for (words, cause) in mistakes {
        let stderr = Folder::new()
            .actlow(&format!("determinism {words}"), 2)
            .stderr;
        assert!(stderr.contains(cause), "{stderr}");
    }
}
