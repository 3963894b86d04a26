//! What each expansion does at the ends of its domain, and beyond.

use super::*;

#[test]
fn no_habit_makes_an_expansion_fault() {
    for &(formula, lo, hi) in DOMAINS {
        let graph = graph(formula, DType::F32, lo, hi);
        let x = samples(&graph, 60);
        for target in Target::all() {
            let program = lowered(&graph, &target).unwrap();
            for seed in 0..12 {
                let fault = Runner::new(&program, Some(seed)).run(&[&x]).1;
                let fault = fault.map(|(fault, point)| (fault, x[point]));
                assert_eq!(
                    fault, None,
                    "{formula} on {} with habits {seed}",
                    target.name
                );
            }
        }
    }
}

#[test]
fn every_expansion_is_proved_on_its_domain() {
    let mut unproved = Vec::new();
    for &(formula, lo, hi) in DOMAINS {
        for target in Target::all() {
            let program = lowered(&graph(formula, DType::F32, lo, hi), &target).unwrap();
            if !prove(&program).doubts.is_empty() {
                unproved.push(format!("{formula} on {}", target.name));
            }
        }
    }
    assert_eq!(unproved, [""; 0]);
}

#[test]
fn a_clamp_bounds_both_parts_of_a_pair() {
    let inputs = "input a: f32[n] in [-1e30, 1e30]\ninput b: f32[n] in [-1e30, 1e30]";
    let graph = text::parse(&format!(
        "{inputs}\noutput y = exp(-clamp(a - b, -2 ** 60, 2 ** 60) ** 2)"
    ));
    let program = lowered(&graph.unwrap(), &Target::ptx(80)).unwrap();
    assert!(prove(&program).doubts.is_empty());
}

#[test]
fn saturated_results_are_exact() {
    let cases = [
        ("exp(x)", -MAX, 0.0),
        ("exp(x)", 0.0, 1.0),
        ("expm1(x)", -MAX, -1.0),
        ("tanh(x)", -20.0, -1.0),
        ("erf(x)", 4.0, 1.0),
        ("erfc(x)", 11.0, 0.0),
        ("erfc(x)", 0.0, 1.0),
        ("erfc(x)", -MAX, 2.0),
        ("cos(x)", 0.0, 1.0),
        ("log(x)", 1.0, 0.0),
        ("sqrt(x)", 0.0, 0.0),
    ];
    for target in Target::all() {
        for (formula, x, y) in cases {
            assert_eq!(
                at(formula, &target, x),
                (y, None),
                "{formula} at {x} on {}",
                target.name
            );
        }
    }
}

#[test]
fn no_clamp_hides_a_real_fault() {
    let cases = [
        ("exp(x)", 89.0),
        ("exp(x)", MAX),
        ("expm1(x)", 89.0),
        ("sinh(x)", -90.0),
        ("cosh(x)", 90.0),
        ("log(x)", 0.0),
        ("log2(x)", -1.0),
        ("log1p(x)", -1.0),
        ("atanh(x)", 1.0),
        ("atanh(x)", -1.5),
        ("sqrt(x)", -1.0),
        ("1 / x", 0.0),
        ("pow(x, 1.5)", -1.0),
        ("pow(x, -1.5)", 0.0),
    ];
    for target in Target::all() {
        for (formula, x) in cases {
            let (y, fault) = at(formula, &target, x);
            assert!(fault.is_some(), "{formula} at {x} on {}", target.name);
            assert!(
                !target.defines_non_finite || !y.is_finite(),
                "{formula} at {x} on {}",
                target.name
            );
        }
    }
}

#[test]
fn nan_passes_through_where_it_is_defined() {
    for target in [Target::ptx(80), Target::metal_safe()] {
        for (formula, ..) in DOMAINS {
            assert!(
                at(formula, &target, f64::NAN).0.is_nan(),
                "{formula} on {}",
                target.name
            );
        }
    }
}

#[test]
fn powers_take_negative_and_zero_bases() {
    let graph = text::parse("input x: f32[n]\ninput p: f32[n]\noutput y = pow(x, p)").unwrap();
    let x = [-2.0, -2.0, -2.0, 0.0, 0.0, 1.0, 0.5, -1.0];
    let p = [3.0, 2.0, -1.0, 0.0, 0.1_f32.into(), MAX, MAX, MAX];
    for target in Target::all() {
        let outcome = Runner::new(&lowered(&graph, &target).unwrap(), None).run(&[&x, &p]);
        let expected = [-8.0, 4.0, -0.5, 1.0, 0.0, 1.0, 0.0, 1.0];
        assert_eq!(outcome.1, None, "{}", target.name);
        for (got, want) in outcome.0.into_iter().zip(expected) {
            assert!(
                ulp_error(DType::F32, got, want, false) <= 4.0,
                "{got} for {want} on {}",
                target.name
            );
        }
    }
}
