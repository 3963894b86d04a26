use super::*;
use crate::{Builder, Op, Program, Type, Value};
use DType::{Bf16, F16, F32, I32};
use Func::*;
use std::collections::BTreeSet;

const INF: f64 = f64::INFINITY;
const MAX: f64 = f32::MAX as f64;
const SEEDS: std::ops::Range<u64> = 0..200;

fn two(exponent: i32) -> f64 {
    2_f64.powi(exponent)
}

fn padded(args: &[f64]) -> [f64; 3] {
    std::array::from_fn(|index| F32.round(args.get(index).copied().unwrap_or(0.0)))
}

#[track_caller]
fn check(target: &Target, func: Func, args: &[f64], value: f64, fault: Option<Fault>) {
    let got = Machine::new(target, None).apply(func, F32, padded(args));
    assert_eq!(
        format!("{got:?}"),
        format!("{:?}", Outcome { value, fault })
    );
}

/// Every result that some seed gives, in rising order.
fn results(target: &Target, func: Func, args: &[f64]) -> Vec<f64> {
    let under = |seed| Machine::new(target, Some(seed)).apply(func, F32, padded(args));
    let mut values: Vec<_> = SEEDS.map(|seed| under(seed).value).collect();
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}

#[test]
fn fast_tanh_fails_where_it_was_reported_to() {
    for target in [Target::metal(), Target::wgsl()] {
        check(&target, Tanh, &[43.66], 1.0, None);
        check(&target, Tanh, &[43.68], 0.0, Some(Fault::OutsideDomain));
        check(&target, Tanh, &[44.36], 0.0, Some(Fault::OutsideDomain));
        check(&target, Tanh, &[44.37], f64::NAN, Some(Fault::Overflow));
        check(&target, Tanh, &[-1e30], -1.0, None);
    }
    check(&Target::metal_safe(), Tanh, &[1e30], 1.0, None);
    check(&Target::ptx(80), Tanh, &[INF], 1.0, None);
}

#[test]
fn domains_are_the_targets_own() {
    let (metal, ptx) = (Target::metal(), Target::ptx(80));
    let outside = Some(Fault::OutsideDomain);
    check(&metal, Div, &[two(127), two(126)], 2.0, None);
    check(&metal, Div, &[two(127), -two(127)], -0.0, outside);
    check(&ptx, Div, &[two(127), -two(127)], -1.0, None);
    check(&metal, Pow, &[-2.0, 2.0], f64::NAN, Some(Fault::Invalid));
    check(&Target::metal_safe(), Pow, &[-2.0, 2.0], 4.0, None);
    check(&Target::wgsl(), Sqrt, &[0.0], 0.0, Some(Fault::Pole));
    check(&metal, Sqrt, &[0.0], 0.0, None);
    check(&ptx, Log2, &[0.0], -INF, Some(Fault::Pole));
    check(&ptx, Exp2, &[2000.0], INF, Some(Fault::Overflow));
    check(&ptx, Div, &[0.0, 0.0], f64::NAN, Some(Fault::Invalid));
}

#[test]
fn infinities_are_read_only_where_defined() {
    let (metal, ptx) = (Target::metal(), Target::ptx(80));
    let undefined = Some(Fault::NonFiniteOperand);
    check(&metal, Max, &[-INF, 1.0], 1.0, undefined);
    check(&ptx, Max, &[-INF, 1.0], 1.0, None);
    check(&ptx, Max, &[1.0, f64::NAN], f64::NAN, None);
    check(&ptx, Sub, &[INF, INF], f64::NAN, Some(Fault::Invalid));
    check(&metal, Select, &[1.0, -INF, 0.0], -INF, None);
    check(&metal, IsInf, &[-INF], 1.0, None);
    let cast = Machine::new(&metal, None).cast(F32, F16, -INF);
    assert_eq!(cast, Outcome::clean(-INF));
}

#[test]
fn subnormals_flush_where_they_may() {
    let (metal, ptx) = (Target::metal(), Target::ptx(80));
    check(&metal, Mul, &[two(-126), -0.5], -0.0, None);
    check(&metal, Mul, &[two(-130), two(100)], 0.0, None);
    check(&ptx, Mul, &[two(-126), 0.5], two(-127), None);
    check(&ptx, Exp2, &[-127.0], 0.0, None);
    assert_eq!(results(&metal, Mul, &[two(-126), 0.5]), [0.0, two(-127)]);
    assert_eq!(results(&ptx, Mul, &[two(-126), 0.5]), [two(-127)]);
}

#[test]
fn narrow_types_round_and_overflow() {
    let ptx = Machine::new(&Target::ptx(80), None);
    assert_eq!(ptx.apply(Add, F16, [2048.0, 1.0, 0.0]).value, 2048.0);
    assert_eq!(ptx.apply(Add, Bf16, [256.0, 3.0, 0.0]).value, 260.0);
    let overflow = Outcome::faulty(INF, Fault::Overflow);
    assert_eq!(ptx.apply(Mul, F16, [256.0, 256.0, 0.0]), overflow);
    assert_eq!(ptx.cast(F32, F16, 65519.0), Outcome::clean(65504.0));
    assert_eq!(ptx.cast(F32, F16, 65520.0), overflow);
}

#[test]
fn integers_wrap_and_say_so() {
    let ptx = Machine::new(&Target::ptx(80), None);
    let wrapped = Outcome::faulty(-two(31), Fault::Overflow);
    assert_eq!(ptx.apply(Add, I32, [two(31) - 1.0, 1.0, 0.0]), wrapped);
    assert_eq!(ptx.cast(DType::I64, I32, two(31)), wrapped);
    assert_eq!(ptx.cast(F32, I32, -2.75), Outcome::clean(-2.0));
    assert_eq!(ptx.cast(F32, I32, -two(31)).fault, None);
    assert_eq!(ptx.cast(F32, I32, two(31)).fault, Some(Fault::Invalid));
}

#[test]
fn fma_rounds_once_or_twice() {
    let near_one = [1.0 + two(-23), 1.0 - two(-23), -1.0];
    check(&Target::ptx(80), Fma, &near_one, -two(-46), None);
    check(&Target::wgsl(), Fma, &near_one, 0.0, None);
    assert!(results(&Target::wgsl(), Fma, &near_one).contains(&-two(-46)));
    // The product is halfway between two floats, and the addend is too small for an f64 to keep.
    let past_halfway = [4097.0, 4097.0, two(-80)];
    check(&Target::ptx(80), Fma, &past_halfway, 16_785_410.0, None);
}

#[test]
fn habits_round_in_exactly_the_allowed_directions() {
    let (below, above) = (1.0 - two(-24), 1.0 + two(-23));
    let sums = |target: &Target| [-1e-30, 1e-30].map(|tiny| results(target, Add, &[1.0, tiny]));
    assert_eq!(sums(&Target::ptx(80)), [[1.0], [1.0]]);
    assert_eq!(sums(&Target::metal()), [vec![below, 1.0], vec![1.0]]);
    assert_eq!(sums(&Target::wgsl()), [[below, 1.0], [1.0, above]]);
    assert_eq!(results(&Target::wgsl(), Add, &[MAX, 1.0]), [MAX, INF]);
    assert_eq!(results(&Target::wgsl(), Add, &[1.0, 2.0]), [3.0]);
}

#[test]
fn habits_reach_the_bounds_in_the_specifications() {
    let extremes = |target: Target, func, args: &[f64]| {
        let values = results(&target, func, args);
        (values[0], values[values.len() - 1])
    };
    let around = |value: f64, error: f64| (value - error, value + error);
    // 3 + 2|x| units of 2^-19.
    let exp2 = extremes(Target::wgsl(), Exp2, &[4.0]);
    assert_eq!(exp2, around(16.0, 11.0 * two(-19)));
    let log = extremes(Target::metal(), Log, &[1.0]);
    assert_eq!(log, around(0.0, two(-21)));
    let quotient = extremes(Target::metal(), Div, &[3.0, 2.0]);
    assert_eq!(quotient, around(1.5, 2.0 * two(-23)));
    let cosine = extremes(Target::wgsl(), Cos, &[0.0]);
    assert_eq!(cosine, around(1.0, two(-11)));
    let power = extremes(Target::metal_safe(), Pow, &[3.0, 2.0]);
    assert_eq!(power, around(9.0, 16.0 * two(-20)));
}

#[test]
fn habits_stay_within_every_bound_and_come_close_to_it() {
    let mut rng = fastrand::Rng::with_seed(1);
    for target in Target::all() {
        for &func in Func::ALL {
            let Some(builtin) = target.builtin(func).filter(|it| it.formulas.is_empty()) else {
                continue;
            };
            let args = padded(&[0.1 + 3.0 * rng.f64(), 0.1 + rng.f64(), rng.f64()]);
            let real = func.eval(args);
            let ulp = F32.ulp(real);
            let bound = match builtin.accuracy {
                Accuracy::Rounded if target.rounding != Rounding::Nearest => ulp,
                accuracy => accuracy.bound(args[0], real),
            };
            let errors = results(&target, func, &args).into_iter();
            let worst = errors.fold(0.0, |worst, value| (value - real).abs().max(worst));
            assert!(
                bound - ulp <= worst && worst <= bound,
                "{func:?}{args:?} on {} is off by {worst}, and may be by {bound}",
                target.name
            );
        }
    }
}

#[test]
fn many_elements_get_what_each_would_alone() {
    let mut rng = fastrand::Rng::with_seed(2);
    let edges = [0.0, 1.0, 0.5, 4097.0, 1e-24, 1e-38, 1e-45, 1e38, MAX, INF];
    let mut operand = || {
        let magnitude = match rng.u8(..3) {
            0 => edges[rng.usize(..edges.len())] as f32,
            1 => f32::from_bits(rng.u32(..)),
            _ => rng.f32() * 50.0,
        };
        if rng.bool() { magnitude } else { -magnitude }
    };
    let args: [Vec<f32>; 3] = [(); 3].map(|()| (0..20_000).map(|_| operand()).collect());
    let bits = |x: f32| if x.is_nan() { None } else { Some(x.to_bits()) };
    for target in Target::all() {
        let machine = Machine::new(&target, None);
        for &func in Func::ALL {
            let (mut out, mut faults) = (args[0].clone(), vec![None; args[0].len()]);
            let note = |index: usize, fault| faults[index] = Some(fault);
            machine.apply_many(func, F32, [&args[0], &args[1], &args[2]], &mut out, note);
            for (index, (&got, fault)) in out.iter().zip(faults).enumerate() {
                let operands = [0, 1, 2].map(|arg| f64::from(args[arg][index]));
                let alone = machine.apply(func, F32, operands);
                assert_eq!(
                    (bits(got), fault),
                    (bits(alone.value as f32), alone.fault),
                    "{func:?}{operands:?} on {}",
                    target.name
                );
            }
        }
    }
}

type Formula3 = for<'b> fn([Value<'b>; 3]) -> Value<'b>;

fn program(target: &Target, formula: Formula3) -> Program {
    let builder = Builder::new();
    let inputs = ["a", "b", "c"].map(|name| builder.input(name, Type::scalar(F32)));
    builder.output("y", formula(inputs));
    Program::new(builder.finish().unwrap(), target.clone()).unwrap()
}

/// The output's formula after `arrange`, with the operands of `+` and `*` sorted.
fn arranged(program: &Program, habits: Option<u64>) -> String {
    let machine = Machine::new(program.target(), habits);
    let arranged = machine.arrange(program).unwrap();
    let graph = arranged.program.graph();
    let mut texts = Vec::<String>::new();
    for (_, node) in graph.nodes() {
        let mut args: Vec<_> = node.args.iter().map(|arg| &*texts[arg.index()]).collect();
        if matches!(node.op, Op::Map(Add | Mul)) {
            args.sort();
        }
        texts.push(match node.op {
            Op::Input(index) => graph.inputs()[index].name.clone(),
            _ => format!("{}({})", node.op.name(), args.join(", ")),
        });
    }
    texts.swap_remove(graph.outputs()[0].node.index())
}

fn forms(target: &Target, formula: Formula3) -> BTreeSet<String> {
    let program = program(target, formula);
    SEEDS.map(|seed| arranged(&program, Some(seed))).collect()
}

#[test]
fn products_fuse_by_default_where_they_may() {
    let on = |target, formula| arranged(&program(&target, formula), None);
    let fused = on(Target::metal(), |[a, b, c]| c - a * b);
    assert_eq!(fused, "fma(neg(a), b, c)");
    let shared = on(Target::metal(), |[a, b, c]| a * b - (a * b).maximum(c));
    assert_eq!(shared, "fma(a, b, neg(maximum(mul(a, b), c)))");
    let explicit = on(Target::ptx(80), |[a, b, c]| c - a * b);
    assert_eq!(explicit, "sub(c, mul(a, b))");
}

#[test]
fn habits_find_each_regrouping() {
    let cases: [(Formula3, &str); 7] = [
        (|[a, b, c]| a + b + c, "add(a, add(b, c))"),
        (|[a, b, _]| a + b - a, "add(b, sub(a, a))"),
        (|[a, b, c]| a * b / c, "mul(b, div(a, c))"),
        (|[a, b, c]| a / b / c, "div(a, mul(b, c))"),
        (|[a, b, _]| a / b, "mul(a, reciprocal(b))"),
        (|[a, b, c]| (a - b) * c, "sub(mul(a, c), mul(b, c))"),
        (|[a, b, c]| a / c + b / c, "div(add(a, b), c)"),
    ];
    for (formula, expected) in cases {
        let found = forms(&Target::metal(), formula);
        assert!(found.contains(expected), "{expected} is not in {found:?}");
        assert_eq!(forms(&Target::metal_safe(), formula).len(), 1);
    }
}

#[test]
fn a_square_and_a_divisor_stay_whole() {
    let squares = forms(&Target::metal(), |[a, b, _]| (a - b) * (a - b));
    assert_eq!(Vec::from_iter(squares), ["mul(sub(a, b), sub(a, b))"]);
    for form in forms(&Target::metal(), |[a, b, c]| c / (a * b + a * c)) {
        assert!(!form.contains("add(b, c)"), "{form}");
    }
}

#[test]
fn nothing_crosses_a_fence() {
    let found = forms(&Target::wgsl(), |[a, b, c]| (a * b).fence() - c);
    assert_eq!(Vec::from_iter(found), ["sub(fence(mul(a, b)), c)"]);
}

#[test]
fn regrouping_keeps_the_real_value_and_names_its_source() {
    let program = program(&Target::metal(), |[a, b, c]| {
        let mixed = (a - b / c) * (c - (a - b)) / (a * b) - (b * c - a * c);
        mixed.fma(a, -b) / (a / c - b / c) - a * (b / (c / a))
    });
    for seed in SEEDS {
        let machine = Machine::new(program.target(), Some(seed));
        let arranged = machine.arrange(&program).unwrap();
        let graph = arranged.program.graph();
        let mut values = Vec::new();
        for (_, node) in graph.nodes() {
            let arg = |index| {
                node.args
                    .get(index)
                    .map_or(0.0, |arg: &crate::NodeId| values[arg.index()])
            };
            values.push(match node.op {
                Op::Input(index) => [2.0, 3.0, 5.0][index],
                Op::Map(func) => func.eval([0, 1, 2].map(arg)),
                _ => unreachable!("the formula has no other ops"),
            });
        }
        // mixed = 1.4 * 6 / 6 - 5, and then (-7.2 - 3) / -0.2 - 2.4.
        let output = graph.outputs()[0].node;
        assert!((values[output.index()] - 48.6).abs() < 1e-11, "seed {seed}");
        assert_eq!(arranged.source(output), program.graph().outputs()[0].node);
    }
}
