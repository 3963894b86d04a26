//! `check` in a user's CI: many files, `--fail-on` and baselines.

use crate::Folder;
use serde_json::json;
use std::fs;

const PROVED: &str = "input x: f32[n] in [-1, 1]\noutput y = exp(x)\n";
const REFUTED: &str = "input x: f32[n]\noutput y = tanh(x)\n";
/// The errors of `sin` and `cos` could make the divisor 0, though no search finds where.
pub const UNPROVED: &str =
    "input x: f32[n] in [1, 2]\noutput y = 1 / (sin(x) ** 2 + cos(x) ** 2 - 0.999999)\n";

const CHECK: &str = "check g.graph --target metal --baseline b.json";

fn accepting(graph: &str) -> Folder {
    let folder = Folder::with_graph(graph);
    folder.actlow(&format!("{CHECK} --update-baseline"), 0);
    folder
}

#[test]
fn a_file_that_cannot_be_read_hides_no_other() {
    let folder = Folder::with_graph(REFUTED);
    folder.write("good.graph", PROVED);
    folder.write("typo.graph", "output y = x\n");
    let line = "check absent.graph g.graph typo.graph good.graph ./g.graph --target metal,ptx";
    insta::assert_snapshot!(folder.actlow(line, 2).transcript());

    let report = folder.actlow(&format!("{line} --json"), 2).json();
    let files = report["files"].as_array().unwrap();
    let verdicts = Vec::from_iter(files.iter().map(|it| it["verdict"].as_str()));
    assert_eq!(verdicts, [None, Some("refuted"), None, Some("proved")]);
    assert_eq!(files[2]["error"]["place"]["file"], "typo.graph");
    assert_eq!(report["findings"][0]["file"], "g.graph");
    let report = folder.actlow("check absent.graph good.graph --json", 2);
    assert_eq!(report.json()["verdict"], "unproved");
}

#[test]
fn a_promise_goes_to_the_files_that_have_its_name() {
    let folder = Folder::with_graph(REFUTED);
    folder.write("h.graph", "input z: f32[m]\noutput y = abs(z)\n");
    folder.actlow("check g.graph h.graph --range x=-1..1 --dim m=4", 0);
    let refused = folder.actlow("check g.graph h.graph --range w=-1..1", 2);
    assert!(refused.stderr.contains("no file has an input `w`"));
}

#[test]
fn fail_on_chooses_the_verdict_that_fails() {
    for (graph, verdict, statuses) in [
        (PROVED, "proved", [0, 0]),
        (UNPROVED, "unproved", [1, 0]),
        (REFUTED, "refuted", [1, 1]),
    ] {
        for (least, status) in ["unproved", "refuted"].into_iter().zip(statuses) {
            let line = format!("check g.graph --target metal --fail-on {least}");
            let report = Folder::with_graph(graph).actlow(&line, status).stdout;
            assert!(
                report.ends_with(&format!(" {verdict} as written\n")),
                "{report}"
            );
            assert_eq!(report.contains("error:"), status == 1);
        }
    }
}

#[test]
fn a_baseline_survives_moved_lines_and_another_folder() {
    let folder = accepting(REFUTED);
    let report = folder.actlow(CHECK, 0);
    insta::assert_snapshot!(folder.read("b.json") + &report.transcript());

    folder.write(
        "g.graph",
        "# Moved.\r\n\r\ninput x: f32[n]\r\noutput y = tanh( # why\r\n  x)",
    );
    fs::create_dir(folder.path("elsewhere")).unwrap();
    let mut command = folder.command("check ../g.graph --target metal --baseline ../b.json");
    let output = command
        .current_dir(folder.path("elsewhere"))
        .output()
        .unwrap();
    assert!(output.status.success() && output.stderr.is_empty());

    folder.actlow(
        "check g.graph --target metal --baseline elsewhere/b.json --update-baseline",
        0,
    );
    assert!(folder.read("elsewhere/b.json").contains("\"../g.graph\""));
}

#[test]
fn a_new_finding_fails_and_is_the_only_one_shown() {
    let folder = accepting(REFUTED);
    folder.actlow(&format!("{CHECK} --target wgsl"), 1);
    folder.write("h.graph", REFUTED);
    folder.actlow(&format!("{CHECK} h.graph"), 1);

    folder.write("g.graph", format!("{REFUTED}output z = log(x)\n"));
    let report = folder.actlow(CHECK, 1).stdout;
    assert!(
        report.contains("error: log") && !report.contains("error: tanh"),
        "{report}"
    );
    let report = folder.actlow(&format!("{CHECK} --json"), 1).json();
    for finding in report["findings"].as_array().unwrap() {
        assert_eq!(finding["accepted"], finding["op"] == "tanh");
    }
}

#[test]
fn a_finding_may_get_better_but_not_worse() {
    let folder = accepting(REFUTED);
    folder.write(
        "b.json",
        folder.read("b.json").replace("refuted", "unproved"),
    );
    folder.actlow(CHECK, 1);

    let folder = accepting(UNPROVED);
    folder.actlow(CHECK, 0);
    folder.write(
        "b.json",
        folder.read("b.json").replace("unproved", "refuted"),
    );
    folder.actlow(CHECK, 0);
}

#[test]
fn a_finding_that_the_report_has_no_room_for_still_fails() {
    let graph = |count: usize| {
        let pair = |it| format!("input x{it}: f32[1]\noutput y{it} = sqrt(x{it})\n");
        String::from_iter((0..count).map(pair))
    };
    let folder = accepting(&graph(22));
    folder.actlow(CHECK, 0);
    folder.write("g.graph", graph(23));
    assert!(folder.actlow(CHECK, 1).stdout.contains("ops not listed: 3"));
}

#[test]
fn stale_entries_are_mentioned_and_an_update_keeps_those_it_did_not_check() {
    let folder = accepting(REFUTED);
    folder.write("h.graph", REFUTED);
    let other = "check h.graph --target metal --baseline b.json";
    folder.actlow(&format!("{other} --update-baseline"), 0);
    assert_eq!(folder.actlow(CHECK, 0).stderr, "");

    folder.write("g.graph", PROVED);
    let warning = folder.actlow(CHECK, 0).stderr;
    assert!(
        warning.contains("g.graph: overflow at `tanh(x)` on metal") && !warning.contains("h.graph")
    );
    fs::remove_file(folder.path("h.graph")).unwrap();
    assert!(folder.actlow(CHECK, 0).stderr.contains("2 stale entries"));
    folder.actlow(&format!("{CHECK} --update-baseline"), 0);
    let report = folder.actlow(&format!("{CHECK} --json"), 0).json();
    assert_eq!(report["baseline"], json!({ "accepted": 0, "stale": [] }));
}

#[test]
fn a_baseline_is_not_written_over_another_file_or_from_half_a_check() {
    let folder = Folder::with_graph(REFUTED);
    assert!(
        folder
            .actlow(CHECK, 2)
            .stderr
            .contains("`--update-baseline`")
    );
    folder.actlow(&format!("{CHECK} absent.graph --update-baseline"), 2);
    folder.actlow("check g.graph --baseline g.graph --update-baseline", 2);
    assert_eq!(
        (folder.listing("."), folder.read("g.graph")),
        (vec!["g.graph".into()], REFUTED.into())
    );
}
