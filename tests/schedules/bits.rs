//! A row's bits depend on its length alone, and its sum stays accurate however long it is.

use crate::{program, simulated, targets};
use actlow_harness::{Placement, run_guarded};
use actlow_ir::{DType, Tensor};
use actlow_runtime::Device;

fn centred(shape: &str, axis: usize) -> String {
    format!("input x: f32{shape}\noutput y = x - sum(x, axis={axis}, keepdims=true)")
}

fn tensor(shape: &[usize], values: impl IntoIterator<Item = f64>) -> Tensor {
    Tensor::from_values(DType::F32, shape, values).unwrap()
}

/// Values of many magnitudes, so that another order of addition gives other bits.
fn noise(count: usize) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(2);
    (0..count)
        .map(|_| (rng.f64() - 0.5) * f64::from(1 << rng.u8(..12)))
        .collect()
}

#[test]
fn batch_position_and_alignment_leave_a_row_alone() {
    for target in targets() {
        let named = simulated(&centred("[rows, n]", 1), target.clone());
        for n in [7, 60, 197, 768, 4100, 20_000, 50_257, 70_000, 140_000] {
            let x = noise(3 * n);
            let alone = simulated(&centred(&format!("[1, {n}]"), 1), target.clone());
            let alone = alone.run(&[tensor(&[1, n], x[2 * n..].to_vec())]).unwrap();
            let batch = [tensor(&[3, n], x)];
            for placement in [Placement::Padded, Placement::Strided] {
                let y = run_guarded(&named, named.program().graph(), &batch, placement).unwrap();
                let same = y[0].bytes()[8 * n..] == *alone.outputs[0].bytes();
                assert!(same, "{n} elements, {placement:?}, {:?}", target.language);
            }
        }
    }
}

#[test]
fn the_width_leaves_a_strided_row_alone() {
    for target in targets() {
        let executable = simulated(&centred("[n, width]", 0), target);
        for n in [50, 250, 1000, 3000, 5000] {
            let column = noise(n);
            let last_of = |width: usize| {
                let x = tensor(&[n, width], column.iter().flat_map(|&x| vec![x; width]));
                let run = executable.run(&[x]).unwrap();
                Vec::from_iter(run.outputs[0].values().skip(width - 1).step_by(width))
            };
            assert!(last_of(3) == last_of(12), "{n} elements");
        }
    }
}

#[test]
fn equal_terms_do_not_pile_up_rounding() {
    // Added one by one, these would be off by thousands of units.
    let source = "input x: f32[n]\noutput y = sum(x)\noutput z = cumsum(x, axis=0)";
    let n = 150_000;
    for target in targets() {
        let run = simulated(source, target)
            .run(&[tensor(&[n], vec![0.1; n])])
            .unwrap();
        let exact = f64::from(0.1_f32) * n as f64;
        for total in run
            .outputs
            .iter()
            .filter_map(|output| output.values().last())
        {
            assert!(
                (total - exact).abs() <= (n as f64).log2() * DType::F32.ulp(exact),
                "{total}"
            );
        }
    }
}

#[test]
fn every_thread_of_a_row_gets_the_same_sum_under_any_habit() {
    let source = "input x: f32[8, 130]
output y = broadcast_to(sum(x, axis=1, keepdims=true), [8, 130])";
    let x = [tensor(&[8, 130], noise(8 * 130))];
    for target in targets() {
        let program = program(source, target);
        for habits in 0..24 {
            let kernels = Device::sim(Some(habits)).load(&program).unwrap();
            let y = kernels.run(&x).unwrap().outputs[0].to_vec();
            let is_even = |row: &[f64]| row.iter().all(|&sum| sum == row[0]);
            assert!(y.chunks(130).all(is_even), "habits {habits}");
        }
    }
}
