//! Gathers, fused with what is before and after them.

use super::{Data, as_text, on_the_simulator, validate};
use actlow_codegen::manifest::Slot;

fn embedding(dtype: &str) -> String {
    format!("input w: {dtype}[rows, d]\ninput ids: i64[n]\noutput y = embedding(ids, w)")
}

#[test]
fn whole_rows_of_every_type_and_width() {
    for dtype in ["f32", "f16", "bf16", "i64", "bool"] {
        let executables = on_the_simulator(&embedding(dtype));
        for (n, d) in [(0, 8), (3, 0), (1, 1), (7, 5), (9, 16), (70, 24)] {
            let data = Data::at(&[("rows", 11), ("n", n), ("d", d)]).drawing("ids", 0, 11);
            data.check(&executables);
        }
        let data = Data::at(&[("rows", 11), ("n", 5), ("d", 8)]).drawing("ids", 0, 11);
        data.check_views(&executables);
    }
}

#[test]
fn the_emitted_text_gathers_rows() {
    let executables = as_text(&embedding("f16"));
    for d in [5, 16] {
        let data = Data::at(&[("rows", 11), ("n", 70), ("d", d)]).drawing("ids", 0, 11);
        data.check(&executables);
    }
    validate(&executables);
}

#[test]
fn a_row_is_loaded_wide_and_checked_in_the_same_launch() {
    let source = "input w: f16[100, 64]\ninput ids: i64[n]\noutput y = embedding(ids, w * 2) + 1";
    for executable in on_the_simulator(source) {
        let manifest = &executable.module().manifest;
        assert_eq!(manifest.steps.len(), 1);
        let bindings = manifest.kernels[0].bindings.iter();
        let widths: Vec<_> = bindings
            .map(|binding| (binding.slot, binding.width))
            .collect();
        let [w, ids] = [0, 1].map(Slot::Input);
        assert_eq!(
            widths,
            [(w, 16), (ids, 8), (Slot::Output(0), 16), (Slot::Status, 4)]
        );
    }
}

#[test]
fn gathers_fuse_in_every_position() {
    let inputs =
        "input x: f32[r, n]\ninput i: i32[r, n]\ninput row: i32[r, 1]\ninput col: i32[1, n]";
    let take = |data: &str, index: &str, axis| format!("gather_or_zero({data}, {index}, {axis})");
    let centred = "x - max(x, axis=1, keepdims=true)";
    // Each with the steps that it takes.
    let cases = [
        (take("x", "i", 0), 1),
        (take("x", "col", 1), 1),
        (take("x * x + 1", "i - 1", 1), 1),
        (take("x", &take("i", "i", 0), 1), 1),
        (take(&take("x", "i", 0), "col", 1), 1),
        (take("transpose(x)", "transpose(i)", 0), 1),
        (take("iota([r, n], 1)", "i", 1), 1),
        (take(centred, "row", 1), 1),
        (format!("sum({}, axis=1)", take("x", "row", 0)), 1),
        (format!("sum({}, axis=1)", take("x", "i + row", 1)), 1),
        (format!("max({}, axis=0)", take("x", "col", 1)), 1),
        (format!("cumsum({}, axis=1)", take("x", "i", 1)), 1),
        (take("x", "max(i, axis=1, keepdims=true)", 1), 2),
        (take("cumsum(x, axis=1)", "i", 0), 2),
    ];
    for (formula, steps) in cases {
        let executables = on_the_simulator(&format!("{inputs}\noutput y = {formula}"));
        assert_eq!(
            executables[1].module().manifest.steps.len(),
            steps,
            "{formula}"
        );
        // The indices are from -4 to 4, so some are outside on both sides.
        for (r, n) in [(1, 1), (3, 3), (4, 8), (3, 70)] {
            Data::at(&[("r", r), ("n", n)]).check(&executables);
        }
    }
}

#[test]
fn a_gather_feeds_every_method_of_reduction() {
    let source = "input w: f32[5, n]\ninput ids: i32[r]\nx = embedding(ids, w)
        output y = x - max(x, axis=1, keepdims=true)";
    let executables = on_the_simulator(source);
    for n in [40, 1025, 40_000, 131_073] {
        let data = Data::at(&[("r", 1), ("n", n)]).drawing("ids", 1, 5);
        let (w, y) = (
            &data.inputs(&executables[0])[0],
            data.inputs(&executables[0])[1].value(0),
        );
        let row: Vec<_> = w
            .values()
            .skip(y as usize * n as usize)
            .take(n as usize)
            .collect();
        for executable in &executables {
            assert!(
                data.outputs(executable)[0]
                    .values()
                    .eq(row.iter().map(|x| x - 4.0))
            );
        }
    }
}

#[test]
fn a_gather_of_single_elements_fits_the_registers_of_a_row() {
    let source = "input x: f16[2, 9]\ninput i: i64[2, n]\ndim n in [1, 16384]
        v = cast(gather(x, 1, i), f32)
        output y = cast(v - max(v, axis=1, keepdims=true), f16)";
    for n in [197, 1025] {
        Data::at(&[("n", n)])
            .drawing("i", 0, 9)
            .check(&on_the_simulator(source));
    }
    validate(&as_text(source)[2..]);
}

#[test]
fn an_empty_axis_is_never_read() {
    for rows in ["rows", "0"] {
        let source = format!(
            "input x: f32[{rows}, 4]\ninput i: i32[3, 1]\noutput y = gather_or_zero(x, i, 0)"
        );
        Data::at(&[("rows", 0)]).check(&on_the_simulator(&source));
    }
}

#[test]
fn infinities_pass_on_a_target_that_has_none() {
    let source = "input x: f16[8] in [-inf, inf]\ninput i: i32[8]
        output y = gather_or_zero(x, i, 0)
        output z = scatter_or_drop(x, i, -1, 0, reduce=\"last\")";
    let x = [f64::INFINITY, 1.0, f64::NEG_INFINITY, 2.0];
    Data::at(&[])
        .with("x", |at| x[at % 4])
        .check(&on_the_simulator(source));
}

#[test]
fn a_long_chain_of_indices_is_cut() {
    let mut source = "input t: i32[5]\nat0 = t\n".to_owned();
    for link in 1..=200 {
        source += &format!("at{link} = gather_or_zero(t, at{}, 0)\n", link - 1);
    }
    let executables = on_the_simulator(&(source + "output y = at200"));
    Data::at(&[])
        .listing("t", &[3, 0, 4, 2, 1])
        .check(&executables);
}
