//! What the cases of the training benchmark ask of a device.

use actlow::{Target, explain, text};
use std::fmt::Write;
use std::fs;
use std::path::Path;

#[test]
fn every_indexed_case_has_its_schedule_and_spills_nothing() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/training");
    let cases = [
        "embedding_bag-1048576x128",
        "index_add-50257x768-uniform",
        "index_add-1048576x1-uniform",
    ];
    let (target, mut table) = (Target::ptx(90), String::new());
    for name in cases {
        let source = fs::read_to_string(folder.join(format!("{name}.graph"))).unwrap();
        let explained = explain(&text::parse(&source).unwrap(), &target).unwrap();
        let (least, scratch) = (explained.least_bytes, explained.scratch_bytes);
        writeln!(
            table,
            "{name}: {least} bytes at the least, {scratch} of scratch"
        )
        .unwrap();
        for cost in &explained.launches {
            let (groups, threads, bytes) = (cost.groups, cost.threads, cost.bytes_moved);
            let (width, schedule) = (cost.load_width, &cost.schedule);
            let costs = format!("{groups} x {threads} threads, {bytes} bytes in loads of {width}");
            writeln!(table, "    {costs}: {schedule}").unwrap();
        }
        for text in &explained.lowered.sources {
            actlow_harness::validate(text, &target)
                .unwrap_or_else(|error| panic!("{name}: {error}"));
        }
    }
    insta::assert_snapshot!(table);
}
