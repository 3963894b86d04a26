//! How near each expansion comes to the reference.

use super::*;

/// Half, so that a composition of two still meets it.
#[test]
fn every_function_is_within_half_of_the_accuracy_bar() {
    for &(formula, lo, hi) in DOMAINS {
        let graph = graph(formula, DType::F32, lo, hi);
        let x = samples(&graph, 3000);
        let kappa = condition(&graph, &x);
        for target in Target::all() {
            let bar = |point: usize| allowed_ulp(kappa[point], 1) / 2.0;
            assert_within(
                &errors(&graph, &target, &x),
                &x,
                bar,
                &format!("{formula} on {}", target.name),
            );
        }
    }
}

#[test]
fn sixteen_bit_results_are_within_one_unit() {
    for (dtype, formulas) in [
        (DType::F16, "tanh erf erfc asinh sin cos"),
        (DType::Bf16, "tanh erf erfc asinh"),
    ] {
        for formula in formulas.split(' ') {
            let graph = graph(&format!("{formula}(x)"), dtype, -1000.0, 1000.0);
            let x = samples(&graph, 3000);
            for target in Target::all() {
                assert!(
                    prove(&lowered(&graph, &target).unwrap()).doubts.is_empty(),
                    "{formula}"
                );
                assert_within(
                    &errors(&graph, &target, &x),
                    &x,
                    |_| 1.0,
                    &format!("{dtype} {formula} on {}", target.name),
                );
            }
        }
    }
}

#[test]
fn logarithms_keep_their_digits_beside_one() {
    let x: Vec<_> = (-500..500)
        .map(|step| 1.0 + f64::from(step) * DType::F32.epsilon())
        .collect();
    let graph = graph("log(x)", DType::F32, 1e-3, 1e3);
    let exact: Vec<_> = x.iter().map(|x| x.ln()).collect();
    for (target, seed) in Target::all()
        .iter()
        .flat_map(|target| (0..8).map(move |seed| (target, seed)))
    {
        let (got, _) = Runner::new(&lowered(&graph, target).unwrap(), Some(seed)).run(&[&x]);
        let errors: Vec<_> = got
            .iter()
            .zip(&exact)
            .map(|(&got, &want)| ulp_error(DType::F32, got, want, false))
            .collect();
        assert_within(&errors, &x, |_| 4.0, &target.name);
    }
}

#[test]
fn waves_are_right_for_operands_of_any_size() {
    for func in [Func::Sin, Func::Cos] {
        let graph = graph(&format!("{}(x)", func.name()), DType::F32, -MAX, MAX);
        let x = samples(&graph, 3000);
        for target in Target::all() {
            let (got, _) = Runner::new(&lowered(&graph, &target).unwrap(), None).run(&[&x]);
            let errors: Vec<_> = got
                .iter()
                .zip(&x)
                .map(|(got, &x)| (got - func.eval([x; 3])).abs())
                .collect();
            assert_within(
                &errors,
                &x,
                |point| if x[point].abs() <= 4096.0 { 2e-7 } else { 1e-5 },
                &target.name,
            );
        }
    }
}

#[test]
fn pairs_make_exponentials_accurate_whatever_their_condition() {
    for formula in [
        "exp(x)",
        "exp(-abs(1.6 * (x + 0.044715 * x ** 3)))",
        "exp(clamp(x * x - 3 * x, -9, 60))",
        "erfc(x / sqrt(2))",
    ] {
        let graph = graph(formula, DType::F32, -70.0, 70.0);
        let x = samples(&graph, 3000);
        assert_within(&errors(&graph, &Target::ptx(80), &x), &x, |_| 4.0, formula);
    }
}

#[test]
fn every_named_activation_meets_its_bar_once_stabilised() {
    let gelus = ["none", "tanh", "sigmoid"].map(|form| format!("gelu(x, approximate={form:?})"));
    let others = "sigmoid log_sigmoid silu mish softplus relu leaky_relu elu selu hardswish";
    for formula in others
        .split(' ')
        .map(|name| format!("{name}(x)"))
        .chain(gelus)
    {
        // The largest results of `selu` do not fit.
        let top = if formula == "selu(x)" { 0.9 } else { 1.0 };
        for dtype in [DType::F32, DType::F16, DType::Bf16] {
            let graph = graph(&formula, dtype, dtype.lowest(), top * dtype.largest());
            let x = samples(&graph, 1500);
            let kappa = condition(&graph, &x);
            for target in Target::all() {
                let bar = |point: usize| match dtype {
                    DType::F32 if target.name == "ptx" => 8.0,
                    DType::F32 => allowed_ulp(kappa[point], 1),
                    _ => 1.0,
                };
                let program = crate::lower(&graph, &target).unwrap().program;
                let context = format!("{dtype} {formula} on {}", target.name);
                assert_within(&errors_of(&program, &graph, &x), &x, bar, &context);
            }
        }
    }
}
