//! The fault that actlow was written for, reproduced from emitted text, so the harness is known to
//! be able to fail.

use actlow::{DType, Options, Target, Tensor, text};
use actlow_ir::Program;
use actlow_passes::{expand, lower};

/// Below, inside and above the range in which Metal's fast tanh gives 0.
const X: [f64; 3] = [9.0, 10.03125, 10.5];

fn run(program: &Program) -> Vec<f64> {
    let kernels = actlow_harness::load(program, &Options::default()).unwrap();
    let x = Tensor::from_values(DType::F32, &[4, 256], X.into_iter().cycle().take(1024));
    let outputs = kernels.run(&[x.unwrap()]).unwrap().outputs;
    outputs[0].values().take(X.len()).collect()
}

fn is_close(got: f64, expected: f64) -> bool {
    (got - expected).abs() < 1e-5
}

#[test]
fn as_written_it_gives_half_of_x_and_then_nan_on_metal() {
    let gelu = text::parse(include_str!("graphs/activations/gelu_new.graph")).unwrap();
    let y = run(&expand::as_written(&gelu, &Target::metal()).unwrap());
    assert!(is_close(y[0], X[0]), "{y:?}");
    assert!(is_close(y[1], X[1] / 2.0), "{y:?}");
    assert!(y[2].is_nan(), "{y:?}");

    for cured in [
        lower(&gelu, &Target::metal()).unwrap().program,
        expand::as_written(&gelu, &Target::metal_safe()).unwrap(),
    ] {
        let y = run(&cured);
        assert!(y.iter().zip(X).all(|(&y, x)| is_close(y, x)), "{y:?}");
    }
}
