//! Each schedule on both sides of its limits.

use crate::{check, check_on, emitted, simulated, targets, whole_numbers};
use actlow_ir::{DType, Target, Tensor};

/// Two dependent reductions, with results of both shapes. A padding lane would divide by zero.
pub fn two_stages(dtype: &str, shape: &str, axis: i32) -> String {
    format!(
        "input x: {dtype}{shape}
        v = cast(x, f32)
        m = max(v, axis={axis}, keepdims=true)
        d = v - m
        s = sum(where(d < -2, -1, 1) * sign(reciprocal(abs(v) + 1)), axis={axis}, keepdims=true)
        output y = cast(minimum(abs(s), 100) + d, {dtype})
        output z = s + m"
    )
}

const ROW_LIMITS: [u64; 8] = [16, 256, 1024, 8192, 16_384, 32_768, 65_536, 131_072];
const STRIDED_LIMITS: [u64; 9] = [4, 8, 32, 64, 128, 256, 512, 1024, 4096];

#[test]
fn rows_of_a_named_length() {
    for (target, dtype) in targets().into_iter().zip(["f32", "f16", "bf16", "f32"]) {
        let executable = simulated(&two_stages(dtype, "[rows, n]", 1), target);
        for limit in ROW_LIMITS {
            for n in [limit, limit + 1, limit + 8] {
                check(&executable, &[("rows", (300 / n).max(2)), ("n", n)]);
            }
        }
    }
}

#[test]
fn rows_of_a_fixed_length() {
    for target in targets() {
        for n in [2, 3, 8, 12, 17, 64, 197, 768, 1025, 4096, 5000, 20_000] {
            let source = two_stages("f32", &format!("[rows, {n}]"), 1);
            check(
                &simulated(&source, target.clone()),
                &[("rows", (600 / n).max(2))],
            );
        }
    }
}

#[test]
fn rows_that_fill_the_registers() {
    // The longest that each target holds: as `f32`, and packed.
    let longest = [34_816, 25_600, 51_200];
    for (target, longest) in targets().into_iter().zip(longest) {
        for (dtype, n) in [("f32", longest), ("bf16", 2 * longest)] {
            for (n, is_held) in [(n, true), (n + 8, false)] {
                let source = format!(
                    "input x: {dtype}[1, {n}]
                    v = cast(x, f32)
                    d = v - max(v, axis=1, keepdims=true)
                    output y = cast(minimum(abs(sum(d + 8, axis=1, keepdims=true)), 9) + d, {dtype})"
                );
                let executable = simulated(&source, target.clone());
                let summary = &executable.module().kernels[0].summary;
                assert_eq!(!summary.contains("streamed"), is_held, "{n}: {summary}");
                check(&executable, &[]);
            }
        }
    }
}

#[test]
fn a_named_length_has_few_kernels() {
    for target in targets() {
        let executable = simulated(
            "input x: f32[rows, n]\noutput y = x - sum(x, axis=1, keepdims=true)",
            target,
        );
        // Five or six classes with two alignments each, and three launches for a split row.
        let kernels = executable.module().kernels.len();
        assert!(kernels <= 2 * 6 + 3, "{kernels}");
    }
}

#[test]
fn strided_rows() {
    for (target, dtype) in targets().into_iter().zip(["f16", "f32", "f32", "bf16"]) {
        let executable = simulated(&two_stages(dtype, "[2, n, width]", 1), target);
        for limit in STRIDED_LIMITS {
            for (n, width) in [(limit, 8), (limit + 1, 8), (limit, 3), (limit + 1, 3)] {
                check(&executable, &[("n", n), ("width", width)]);
            }
        }
        check(&executable, &[("n", 5), ("width", 1200)]);
    }
}

#[test]
fn the_emitted_text_of_every_method_is_right() {
    for target in targets() {
        let executable = emitted(&two_stages("f16", "[rows, n]", 1), target.clone());
        for n in [197, 1024, 20_000, 70_000, 131_073] {
            check(&executable, &[("rows", 2), ("n", n)]);
        }
        let executable = emitted(&two_stages("f32", "[n, width]", 0), target);
        for n in [250, 2000, 4100] {
            check(&executable, &[("n", n), ("width", 12)]);
        }
    }
}

#[test]
fn elementwise_tails() {
    for target in targets() {
        let source =
            "input x: f16[n]\ninput m: bool[n]\noutput y = where(m, x, -x)\noutput z = x < 0";
        let executable = simulated(source, target);
        for n in (0..18).chain([2047, 2048, 2049, 2057]) {
            check(&executable, &[("n", n)]);
        }
    }
}

#[test]
fn scans() {
    let source = "input x: f32[rows, n]
        input k: i64[rows, n]
        output a = cumsum(x * 2, axis=1)
        output b = cumsum(k, axis=0)";
    for target in targets() {
        let executable = simulated(source, target.clone());
        for (rows, n) in [
            (9, 1),
            (3, 128),
            (3, 129),
            (2, 512),
            (2, 513),
            (65, 33),
            (2100, 2),
        ] {
            check(&executable, &[("rows", rows), ("n", n)]);
        }
        // More tiles than one loop takes.
        let long = simulated("input x: i32[n]\noutput y = cumsum(x, axis=0)", target);
        check(&long, &[("n", 70_000)]);
    }
}

#[test]
fn empty_axes_give_identities() {
    let source = "input x: f16[rows, n]
        v = cast(x, f32)
        output total = sum(v, axis=1)
        output most = cast(max(v, axis=1), f16)
        output least = min(v, axis=0)
        output centred = v - max(v, axis=1, keepdims=true)
        output running = cumsum(v, axis=1)";
    for target in targets() {
        for (rows, n) in [(0, 5), (3, 0), (0, 0)] {
            let named = [("rows", rows), ("n", n)];
            check(&simulated(source, target.clone()), &named);
            let fixed = source.replacen("rows, n", &format!("{rows}, {n}"), 1);
            check(&simulated(&fixed, target.clone()), &[]);
        }
    }
}

#[test]
fn an_empty_row_is_not_asked_for_its_first_element() {
    let source = "input x: f32[rows, n]\noutput y = sum(x - slice(x, 1, 0, 1), axis=1)";
    for target in targets() {
        let x = Tensor::from_values(DType::F32, &[2, 0], []).unwrap();
        let run = simulated(source, target).run(&[x]).unwrap();
        assert_eq!(Vec::from_iter(run.outputs[0].values()), [0.0, 0.0]);
    }
}

#[test]
fn rows_may_outnumber_a_grid_axis() {
    // Two rows to a group, and so more than 65,535 groups, from little memory.
    let source = "input x: f32[rows, 1]\ninput w: f32[257]\noutput y = sum(x + w, axis=1)";
    let executable = emitted(source, Target::wgsl());
    let inputs = whole_numbers(executable.program().graph(), &[("rows", 131_075)]);
    let weights: f64 = inputs[1].values().sum();
    let run = executable.run(&inputs).unwrap();
    assert!(
        run.outputs[0]
            .values()
            .eq(inputs[0].values().map(|x| 257.0 * x + weights))
    );
}

#[test]
fn a_row_longer_than_promised_still_runs() {
    let source = format!("dim n in [1, 64]\n{}", two_stages("f32", "[2, n]", 1));
    for target in targets() {
        let executable = simulated(&source, target);
        assert_eq!(executable.module().kernels.len(), 5);
        check_on(
            &executable,
            &whole_numbers(executable.program().graph(), &[("n", 10_000)]),
        );
    }
}
