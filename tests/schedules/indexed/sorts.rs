//! The stable sort.

use super::{Data, as_text, on_the_simulator, validate};
use crate::emitted;
use actlow_ir::Target;

fn argsort(dtype: &str, shape: &str, options: &str) -> String {
    format!("input x: {dtype}[{shape}]\noutput y = sort_order(x, {options})")
}

#[test]
fn short_rows_on_both_sides_of_each_power_of_two() {
    let executables = on_the_simulator(&argsort("f32", "rows, n", "1"));
    for n in [0, 1, 2, 8, 9, 16, 17, 63, 65, 129, 257, 513, 1025, 2048] {
        let data = Data::at(&[("rows", (700 / n.max(2)).max(2)), ("n", n)]);
        data.drawing("x", -40, 40).check(&executables[..1]);
    }
    Data::at(&[("rows", 0), ("n", 5)]).check(&executables);
    Data::at(&[("rows", 3), ("n", 21)]).check_views(&executables);
}

#[test]
fn long_rows_of_every_type() {
    let cases = [
        ("f32", "n", "0, descending=true"),
        ("bf16", "2, n", "1"),
        ("f16", "n, 2", "0"),
        ("i32", "n", "0"),
    ];
    for (dtype, shape, options) in cases {
        let executables = on_the_simulator(&argsort(dtype, shape, options));
        let data = Data::at(&[("n", 2049)]);
        let data = if dtype == "i32" {
            data.drawing("x", -1 << 31, 1 << 31)
        } else {
            data.mixing("x")
        };
        // WGSL may flush a subnormal `f16`, which then ties with 0.
        data.check(&executables[usize::from(dtype == "f16")..][..1]);
    }
}

#[test]
fn both_words_of_a_long_key_count() {
    let executables = on_the_simulator(&argsort("i64", "n", "0, descending=true"));
    let key =
        |at: usize| ((at % 7) as f64 - 3.0) * 2_f64.powi(50) + (at % 5) as f64 * 2_f64.powi(30);
    for n in [1024, 1025] {
        Data::at(&[("n", n)])
            .with("x", key)
            .check(&executables[1..]);
    }
}

#[test]
fn zeros_tie_and_nan_is_above_infinity() {
    let keys = [
        f64::NAN,
        0.0,
        f64::INFINITY,
        -0.0,
        -f64::NAN,
        1e-40,
        f64::NEG_INFINITY,
        0.0,
    ];
    let rising = [6.0, 1.0, 3.0, 7.0, 5.0, 2.0, 0.0, 4.0];
    let falling = [0.0, 4.0, 2.0, 5.0, 1.0, 3.0, 7.0, 6.0];
    for (options, expected) in [("0", rising), ("0, descending=true", falling)] {
        let executable = emitted(&argsort("f32", "8", options), Target::ptx(80));
        let data = Data::at(&[]).with("x", |at| keys[at]);
        assert_eq!(data.outputs(&executable)[0].to_vec(), expected);
    }
}

#[test]
fn the_emitted_text_sorts_short_and_long_rows() {
    let source = "input x: bf16[2, n]\ndim n in [3, 9999]\nv, i = topk(x, 3)
        output values = v\noutput at = i\noutput all = sort_order(x, 1, descending=true)";
    let executables = as_text(source);
    for n in [100, 2100] {
        Data::at(&[("n", n)])
            .drawing("x", -300, 300)
            .check(&executables);
    }
    validate(&executables[1..]);
}

#[test]
fn a_row_of_many_tiles() {
    let n = 129 * 2048 + 5;
    let executable = emitted(&argsort("bf16", "n", "0"), Target::wgsl());
    let data = Data::at(&[("n", n)]).mixing("x");
    let keys = data.inputs(&executable)[0].to_vec();
    let mut expected: Vec<_> = (0..keys.len()).collect();
    expected.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
    let order = data.outputs(&executable).remove(0);
    assert!(order.values().map(|at| at as usize).eq(expected));
}
