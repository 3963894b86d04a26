//! The ordered scatter, and the unordered sums that it is compared with.

use super::{Data, as_text, languages, on_the_simulator, validate};
use crate::{emitted, program, simulated, sizes};
use actlow_codegen::Options;
use actlow_codegen::manifest::Views;
use actlow_ir::Target;
use actlow_runtime::Device;

/// One index for each row of updates.
fn by_rows(dtype: &str, options: &str) -> String {
    format!(
        "input x: {dtype}[slots, d]\ninput i: i32[n, 1]\ninput v: {dtype}[n, d]
        output y = scatter_or_drop(x, i, v, 0, {options})"
    )
}

const SUM: &str = "reduce=\"sum\", include_self=true";

#[test]
fn every_way_to_combine() {
    let cases = [
        ("f32", SUM),
        ("f16", "reduce=\"sum\""),
        ("i64", SUM),
        ("f32", "reduce=\"prod\", include_self=true"),
        ("i32", "reduce=\"prod\""),
        ("bf16", "reduce=\"max\", include_self=true"),
        ("f32", "reduce=\"min\""),
        ("f16", "reduce=\"last\""),
        ("bool", "reduce=\"last\""),
    ];
    for (dtype, options) in cases {
        let executables = on_the_simulator(&by_rows(dtype, options));
        for (slots, n, d) in [(0, 3, 2), (4, 0, 8), (1, 1, 1), (3, 30, 3), (9, 30, 8)] {
            Data::at(&[("slots", slots), ("n", n), ("d", d)]).check(&executables);
        }
    }
    let executables = on_the_simulator(&by_rows("f16", SUM));
    Data::at(&[("slots", 5), ("n", 9), ("d", 8)]).check_views(&executables);
}

#[test]
fn few_updates_find_their_slots_among_many() {
    let executables = on_the_simulator(&by_rows("f32", SUM));
    for (slots, n) in [(18, 9), (19, 9), (100, 1), (700, 140)] {
        let data = Data::at(&[("slots", slots), ("n", n), ("d", 1)]);
        // Some lie on each side of the last slot, and the rest crowd one.
        let slot = |at: usize| if at < 6 { slots + 2 - at as u64 } else { 7 } as f64;
        data.with("i", slot).check(&executables);
    }
}

#[test]
fn an_index_may_vary_along_any_axes() {
    for index in ["2, 7, 4", "1, 7, 4", "2, 7, 1", "1, 7, 1"] {
        let source = format!(
            "input x: f32[2, 3, 4]\ninput i: i32[{index}]\ninput v: f32[2, 7, 4]
            output y = 2 * scatter_or_drop(x + 1, i, v * v, 1, {SUM})"
        );
        Data::at(&[]).check(&on_the_simulator(&source));
    }
}

#[test]
fn crowded_slots_around_the_length_of_a_chunk() {
    let source = format!(
        "input x: f32[2, 4, 4]\ninput i: i32[2, n, 1]\ninput v: f32[2, n, 4]
        output y = scatter_or_drop(x, i, v, 1, {SUM})"
    );
    let executables = on_the_simulator(&source);
    for n in [127, 128, 129] {
        Data::at(&[("n", n)]).with("i", |_| 2.0).check(&executables);
    }
    Data::at(&[("n", 900)])
        .drawing("i", -1, 5)
        .check(&executables);
}

#[test]
fn the_emitted_text_scatters_few_and_many_updates() {
    let executables = as_text(
        &by_rows("f32", SUM)
            .replace("slots", "300")
            .replace(", d]", ", 4]"),
    );
    Data::at(&[("n", 40)])
        .drawing("i", -9, 310)
        .check(&executables);
    let skewed = |at: usize| {
        if at.is_multiple_of(11) {
            (at % 307) as f64
        } else {
            257.0
        }
    };
    Data::at(&[("n", 4600)])
        .with("i", skewed)
        .check(&executables);
    validate(&executables[1..]);
}

#[test]
fn no_thread_is_left_with_most_of_the_updates() {
    let (slots, n) = (70_000, 300_000);
    let executable = emitted(&by_rows("i32", SUM).replace(", d]", ", 1]"), Target::wgsl());
    let slot = |at: usize| {
        if at.is_multiple_of(9) {
            at % slots
        } else {
            66_000
        }
    };
    let data = Data::at(&[("slots", slots as u64), ("n", n)]).with("i", |at| slot(at) as f64);
    let launches = data.launches(&executable);
    assert!(
        launches
            .iter()
            .any(|launch| launch.contains("chunks of 131072")),
        "{launches:?}"
    );
    let inputs = data.inputs(&executable);
    let mut expected = inputs[0].to_vec();
    for (at, update) in inputs[2].values().enumerate() {
        expected[slot(at)] += update;
    }
    assert_eq!(
        executable.run(&inputs).unwrap().outputs[0].to_vec(),
        expected
    );
}

#[test]
fn a_slot_has_the_same_bits_whatever_goes_elsewhere() {
    let executable = simulated(&by_rows("f32", SUM), Target::ptx(80));
    let sum = |spacing: usize| {
        let data = Data::at(&[("slots", 2), ("n", 300 * spacing as u64), ("d", 1)]);
        let data = data.with("i", |at| at.is_multiple_of(spacing).into());
        let data = data.with("v", |at| 1.0 / (1 + at / spacing) as f64);
        data.outputs(&executable)[0].value(1)
    };
    assert_eq!([sum(3), sum(8)], [sum(1); 2]);
}

#[test]
fn scratch_grows_with_the_updates_and_not_with_the_slots() {
    let manifest = simulated(&by_rows("f32", SUM), Target::ptx(80))
        .module()
        .manifest
        .clone();
    for (slots, n, d) in [
        (1 << 20, 1 << 24, 1),
        (50_257, 65_536, 768),
        (1 << 30, 9, 1),
    ] {
        let sizes = sizes(&[("slots", slots), ("n", n), ("d", d)]);
        let plan = manifest.plan(&sizes, &Views::new()).unwrap();
        let scratch: u64 = plan.scratch_bytes.iter().sum();
        assert!(scratch <= 25 * n + n * d / 30 + 32, "{scratch}");
    }
}

#[test]
fn scatters_by_one_index_share_its_sort() {
    let source = "input x: f32[5]\ninput i: i64[20]\ninput v: f32[20]
        output y = scatter_add(x, 0, i, v)\noutput z = scatter(x, 0, i, v)";
    let (executables, data) = (on_the_simulator(source), Data::at(&[]).drawing("i", 0, 5));
    data.check(&executables);
    let launches = data.launches(&executables[0]);
    assert_eq!(
        launches
            .iter()
            .filter(|launch| launch.contains("sort"))
            .count(),
        1
    );
}

#[test]
fn a_scatter_in_place_needs_no_copy() {
    let mut options = Options::default();
    options.in_place.push(("y".into(), "x".into()));
    // Updates that are read from the base must not see the new values.
    for (updates, steps) in [("v", 2), ("gather_or_zero(x, 2 - i, 0)", 3)] {
        let source = by_rows("f16", SUM).replace("i, v,", &format!("i, {updates},"));
        let program = program(&source, Target::wgsl());
        let executable = Device::sim(None).load_with(&program, &options).unwrap();
        assert_eq!(executable.module().manifest.steps.len(), steps);
        Data::at(&[("slots", 3), ("n", 12), ("d", 8)]).check_views(&[executable]);
    }
}

#[test]
fn the_unordered_form_adds_the_same_terms_by_atomics() {
    let source =
        "input x: f32[3, 2]\ninput i: i32[70, 1]\ninput v: f32[70, 2]\ninput offsets: i32[3]
        output a = scatter_or_drop(x, i, v, 0, reduce=\"sum\", include_self=true)
        output b = segments(v, offsets, 0, reduce=\"sum\")
        output c = v - sum(v, axis=0)
        output d = cumsum(v, axis=0)";
    let mut options = Options::default();
    options.unordered = true;
    let data = Data::at(&[]).listing("offsets", &[0, 50, 50]);
    for target in languages() {
        let program = program(source, target);
        let executables = [
            Device::sim(None).load_with(&program, &options).unwrap(),
            actlow_harness::load(&program, &options).unwrap(),
        ];
        data.check(&executables);
        let launches = data.launches(&executables[0]);
        assert_eq!(
            launches
                .iter()
                .filter(|it| it.ends_with("float atomics"))
                .count(),
            4
        );
        validate(&executables[1..]);
    }
}
