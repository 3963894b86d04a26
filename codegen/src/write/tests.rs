//! What the graph files in `tests/`, which run the text, are unlikely to meet.

use super::{requirements, source};
use crate::kernel::{Expr, Kernel, Operand, Scalar, Scope, Statement, Var, Variable, WordOp};
use actlow_ir::Target;

const V: [Operand; 3] = [
    Operand::Var(Var(0)),
    Operand::Var(Var(1)),
    Operand::Var(Var(2)),
];

/// A kernel with four variables of one type, of which the first is mutable.
fn kernel(ty: Scalar, body: Vec<Statement>) -> Kernel {
    let variable = |index| Variable {
        ty,
        mutable: index == 0,
        node: None,
    };
    Kernel {
        name: "test".into(),
        summary: "a test".into(),
        threads: 32,
        cluster: 1,
        shared_words: 1,
        registers: None,
        bind_group: 0,
        first_binding: 0,
        buffers: Vec::new(),
        params: vec!["n".into()],
        variables: (0..4).map(variable).collect(),
        body,
    }
}

#[test]
fn a_value_is_not_nested_past_a_change_of_its_operand() {
    let body = vec![
        Statement::Let(Var(0), Expr::Param(0)),
        Statement::Let(Var(1), Expr::Word(WordOp::Add, V[0], Operand::U32(1))),
        Statement::Let(Var(2), Expr::Word(WordOp::Mul, V[0], V[0])),
        Statement::Set(Var(0), V[2]),
        Statement::Share {
            index: V[0],
            value: V[1],
        },
    ];
    let text = source(&kernel(Scalar::U32, body), &Target::wgsl()).unwrap();
    let expected = "
    var v0 = params.n;
    let v1 = v0 + 1u;
    v0 = v0 * v0;
    shared_words[v0] = v1;
";
    assert!(text.contains(expected), "{text}");
}

#[test]
fn a_float_has_more_digits_only_where_a_double_would_misread_it() {
    for (value, expected) in [
        (0.1, "0.1f"),
        (-1e-30, "-1e-30f"),
        (f32::MAX, "3.4028234663852886e38f"),
        // Its shortest digits, 7.038531e-26, round to a double halfway between two floats.
        (f32::from_bits(0x15ae_43fd), "7.038530691851209e-26f"),
        (f32::NEG_INFINITY, "as_type<float>(0xff800000u)"),
    ] {
        let constant = Expr::Copy(Operand::F32(value.to_bits()));
        let kernel = kernel(Scalar::F32, vec![Statement::Let(Var(0), constant)]);
        let text = source(&kernel, &Target::metal_safe()).unwrap();
        assert!(text.contains(&format!("float v0 = {expected};")), "{text}");
    }
}

#[test]
fn ptx_targets_the_newest_known_architecture_that_the_device_runs() {
    for (arch, gpu, version) in [
        (61, "sm_60", "7.0"),
        (89, "sm_89", "7.8"),
        (103, "sm_100", "8.6"),
    ] {
        let requires = requirements(&[], &Target::ptx(arch)).unwrap();
        assert_eq!(
            (&*requires.options["gpu-name"], &*requires.version),
            (gpu, version)
        );
    }
    let error = requirements(&[], &Target::ptx(35)).unwrap_err();
    assert_eq!(error.message, "sm_35 is too old: PTX kernels need sm_50");
}

#[test]
fn what_a_language_lacks_is_an_error() {
    let kernel = kernel(Scalar::U32, vec![Statement::Barrier(Scope::Cluster)]);
    let error = source(&kernel, &Target::metal()).unwrap_err();
    assert_eq!(error.message, "MSL cannot express Barrier(Cluster)");
}
