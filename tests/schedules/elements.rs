//! Every type at its edges, as words and floats.

use crate::{check_on, emitted, simulated, targets};
use actlow_ir::{DType, Target, Tensor};

fn vector(dtype: DType, values: &[f64]) -> Tensor {
    Tensor::from_values(dtype, &[values.len()], values.iter().copied()).unwrap()
}

fn longs(values: impl IntoIterator<Item = i64>) -> Tensor {
    let bytes: Vec<_> = values.into_iter().flat_map(i64::to_le_bytes).collect();
    Tensor::from_bytes(DType::I64, &[bytes.len() / 8], bytes).unwrap()
}

#[test]
fn long_integers_agree_with_rust() {
    type Case = (&'static str, fn(i64, i64) -> i64);
    let cases: [Case; 9] = [
        ("a + b", i64::wrapping_add),
        ("a - b", i64::wrapping_sub),
        ("a * b", i64::wrapping_mul),
        ("maximum(a, b)", i64::max),
        ("abs(a)", |a, _| a.wrapping_abs()),
        ("sign(a)", |a, _| a.signum()),
        ("where((a <= b) & (a != 1), a, -b)", |a, b| {
            if a <= b && a != 1 {
                a
            } else {
                b.wrapping_neg()
            }
        }),
        ("cast(cast(a, i32), i64)", |a, _| (a as i32).into()),
        ("cast(cast(a, f32), i64)", |a, _| a as f32 as i64),
    ];
    let mut rng = fastrand::Rng::with_seed(3);
    let mut values = vec![
        0,
        1,
        -1,
        i64::MAX,
        i64::MIN,
        1 << 32,
        (1 << 40) + (1 << 16) + 1,
        (1 << 57) - 1,
    ];
    values.extend((0..64).map(|shift| rng.i64(..) >> shift));
    let pairs = || {
        values
            .iter()
            .flat_map(|&a| values.iter().map(move |&b| (a, b)))
    };
    let inputs = [
        longs(pairs().map(|pair| pair.0)),
        longs(pairs().map(|pair| pair.1)),
    ];
    for (formula, expected) in cases {
        let source = format!("input a: i64[n]\ninput b: i64[n]\noutput y = {formula}");
        let run = simulated(&source, Target::wgsl()).run(&inputs).unwrap();
        assert!(
            run.outputs[0] == longs(pairs().map(|(a, b)| expected(a, b))),
            "{formula}"
        );
    }
}

#[test]
fn casts_round_as_the_reference_does() {
    let source = "input x: f32[n]
        output half = cast(x, f16)
        output brain = cast(x, bf16)
        output short = cast(x, i32)
        output long = cast(x, i64)
        output truth = cast(x, bool)
        output back = cast(short * 3, f32) + cast(truth, f32)
        output same = (truth == (x < 1)) | ~truth";
    let ties = [
        1.0 + 2_f64.powi(-11),
        1.0 + 3.0 * 2_f64.powi(-11),
        1.0 + 2_f64.powi(-8),
        1.0 + 3.0 * 2_f64.powi(-8),
    ];
    let x = [&ties[..], &[0.0, 0.75, -0.75, -1.5, 2049.0, -65_504.0, 0.1]].concat();
    for target in targets() {
        check_on(
            &simulated(source, target.clone()),
            &[vector(DType::F32, &x)],
        );
        check_on(&emitted(source, target), &[vector(DType::F32, &x)]);
    }
}

#[test]
fn infinities_move_without_a_fault_on_every_target() {
    for dtype in [DType::F32, DType::F16, DType::Bf16] {
        let source = format!(
            "input x: {dtype}[n] in [-inf, inf]
            wide = cast(x, f32)
            output masked = isinf(wide)
            output finite = where(masked, 0, wide) + 1
            output half = cast(where(finite < 0, -inf, wide), f16)
            output brain = cast(wide, bf16)"
        );
        let x = [
            f64::NEG_INFINITY,
            1.0,
            2.0,
            f64::INFINITY,
            -3.0,
            f64::NEG_INFINITY,
        ]
        .repeat(3);
        for target in targets() {
            check_on(&simulated(&source, target), &[vector(dtype, &x)]);
        }
        check_on(&emitted(&source, Target::wgsl()), &[vector(dtype, &x)]);
    }
}

#[test]
fn nan_survives_where_it_is_defined() {
    let source = "input x: f32[n]\noutput y = cast(x, bf16)\noutput m = max(x)";
    let x = [1.0_f32.to_bits(), 0x7fff_ffff, 0x7f80_0001, 0]
        .map(u32::to_le_bytes)
        .concat();
    let x = [Tensor::from_bytes(DType::F32, &[4], x).unwrap()];
    for target in [Target::metal_safe(), Target::ptx(75), Target::ptx(80)] {
        let run = simulated(source, target).run(&x).unwrap();
        let is_nan = run.outputs.iter().flat_map(Tensor::values).map(f64::is_nan);
        assert_eq!(Vec::from_iter(is_nan), [false, true, true, false, true]);
    }
}

#[test]
fn a_sixteen_bit_op_rounds_to_its_type() {
    let source = "input x: f16[n]\noutput y = (x + 1) - x";
    for target in targets() {
        let run = emitted(source, target)
            .run(&[vector(DType::F16, &[4096.0, 8.0])])
            .unwrap();
        assert_eq!(run.outputs, [vector(DType::F16, &[0.0, 1.0])]);
    }
}
