use super::*;
use crate::check::prove;
use actlow_ir::reference::{self, allowed_ulp, ulp_error};
use actlow_ir::target::{Fault, Machine};
use actlow_ir::{Tensor, text};

const MAX: f64 = f32::MAX as f64;

/// Each function, and the operands for which it is defined and its result fits.
const DOMAINS: &[(&str, f64, f64)] = &[
    ("exp(x)", -MAX, 88.7),
    ("exp2(x)", -MAX, 127.9),
    ("exp(-1.702 * x)", -52.0, MAX),
    ("expm1(x)", -MAX, 88.7),
    ("sinh(x)", -89.4, 89.4),
    ("cosh(x)", -89.4, 89.4),
    ("tanh(x)", -MAX, MAX),
    ("log(x)", 1.2e-38, MAX),
    ("log2(x)", 1.2e-38, MAX),
    ("log1p(x)", -0.9999, MAX),
    ("asinh(x)", -MAX, MAX),
    ("atanh(x)", -0.9999, 0.9999),
    ("erf(x)", -MAX, MAX),
    ("erfc(x)", -MAX, MAX),
    ("erfc(-x / sqrt(2))", -MAX, MAX),
    ("sin(x)", -MAX, MAX),
    ("cos(x)", -MAX, MAX),
    ("sqrt(x)", 0.0, MAX),
    ("1e30 / x", 1.0, MAX),
    ("x / 3", -MAX, MAX),
    ("pow(x, 2.5)", 0.0, 1e15),
    ("pow(x, 1 / 3)", 0.0, MAX),
    ("pow(x, -0.75)", 1.2e-38, MAX),
    ("pow(x, x)", 0.0, 26.0),
    ("pow(10, x)", -MAX, 38.5),
    ("x * tanh(x)", -MAX, MAX),
    ("x * erf(x)", -MAX, MAX),
    ("x * keep(0.5 * erfc(-x))", -MAX, MAX),
];

fn graph(formula: &str, dtype: DType, lo: f64, hi: f64) -> Graph {
    text::parse(&format!(
        "input x: {dtype}[n] in [{lo:e}, {hi:e}]\noutput y = {formula}"
    ))
    .unwrap()
}

/// An elementwise program as one machine's compiler leaves it.
struct Runner {
    machine: Machine,
    program: Program,
}

impl Runner {
    fn new(program: &Program, habits: Option<u64>) -> Self {
        let machine = Machine::new(program.target(), habits);
        let program = machine.arrange(program).unwrap().program;
        Self { machine, program }
    }

    /// The first output at each point of the inputs, and the first fault.
    fn run(&self, inputs: &[&[f64]]) -> (Vec<f64>, Option<(Fault, usize)>) {
        let graph = self.program.graph();
        let mut columns = vec![Vec::new(); graph.nodes().len()];
        let mut first_fault = None;
        for (id, node) in graph.live() {
            let operand_dtype = node
                .args
                .last()
                .map_or(node.ty.dtype, |&arg| graph[arg].ty.dtype);
            let constant = node.constant();
            let element = |point: usize| {
                let args = std::array::from_fn(|index| {
                    node.args
                        .get(index)
                        .map_or(0.0, |arg| columns[arg.index()][point])
                });
                let outcome = match node.op {
                    Op::Input(index) => return inputs[index][point],
                    Op::Map(func) => self.machine.apply(func, operand_dtype, args),
                    Op::Cast => self.machine.cast(operand_dtype, node.ty.dtype, args[0]),
                    _ => return constant.expect("the program is elementwise"),
                };
                first_fault = first_fault.or(outcome.fault.map(|fault| (fault, point)));
                outcome.value
            };
            columns[id.index()] = (0..inputs[0].len()).map(element).collect();
        }
        (
            columns.swap_remove(graph.outputs()[0].node.index()),
            first_fault,
        )
    }
}

/// The ends of the input's range, the places where regimes meet, and normal values of every size.
fn samples(graph: &Graph, count: usize) -> Vec<f64> {
    let input = &graph.inputs()[0];
    let (dtype, admitted) = (input.ty.dtype, input.admitted());
    let mut random = fastrand::Rng::with_seed(7);
    let drawn = (0..count).map(|index| match index % 3 {
        0 => (random.f64() * 254.0 - 126.0).exp2(),
        1 => (random.f64() * 20.0 - 6.0).exp2(),
        _ => random.f64() * 12.0,
    });
    let seams = [0.5_f32, 1.0, 2.0, 4.0, 10.0, 4096.0].into_iter();
    let seams = seams.flat_map(|seam| [seam.next_down(), seam, seam.next_up()].map(f64::from));
    let signed = drawn
        .chain(seams)
        .flat_map(|x| [x, -x])
        .chain([0.0, admitted.lo, admitted.hi]);
    let normal = |x: &f64| *x == 0.0 || x.abs() >= dtype.min_normal();
    signed
        .map(|x| dtype.round(x))
        .filter(|&x| admitted.contains(x))
        .filter(normal)
        .collect()
}

fn tensor(graph: &Graph, x: &[f64]) -> [Tensor; 1] {
    [Tensor::from_values(graph.inputs()[0].ty.dtype, &[x.len()], x.iter().copied()).unwrap()]
}

fn condition(graph: &Graph, x: &[f64]) -> Vec<f64> {
    let all: Vec<_> = (0..x.len()).collect();
    reference::condition(graph, &tensor(graph, x), 0, &all).unwrap()
}

/// The error of the expanded graph at each of `x`, in units in the last place.
fn errors(graph: &Graph, target: &Target, x: &[f64]) -> Vec<f64> {
    errors_of(&lowered(graph, target).unwrap(), graph, x)
}

fn errors_of(program: &Program, graph: &Graph, x: &[f64]) -> Vec<f64> {
    let target = program.target();
    let exact = reference::evaluate(graph, &tensor(graph, x))
        .unwrap()
        .remove(0);
    let (got, fault) = Runner::new(program, None).run(&[x]);
    assert_eq!(fault, None, "{} on {}", text::print(graph), target.name);
    let error = |(&got, &want)| ulp_error(exact.rounded.dtype(), got, want, target.flushes);
    got.iter().zip(&exact.exact).map(error).collect()
}

#[track_caller]
fn assert_within(errors: &[f64], x: &[f64], bar: impl Fn(usize) -> f64, context: &str) {
    let ratio = |&point: &usize| errors[point] / bar(point);
    let worst = (0..x.len())
        .max_by(|a, b| ratio(a).total_cmp(&ratio(b)))
        .unwrap();
    assert!(
        ratio(&worst) <= 1.0,
        "{context}: {} ULP at {:e}, against {}",
        errors[worst],
        x[worst],
        bar(worst)
    );
}

fn ops(program: &Program) -> Vec<&'static str> {
    let computing = program
        .graph()
        .live()
        .filter(|(_, node)| !node.args.is_empty());
    computing.map(|(_, node)| node.op.name()).collect()
}

fn at(formula: &str, target: &Target, x: f64) -> (f64, Option<Fault>) {
    let program = lowered(&graph(formula, DType::F32, -MAX, MAX), target).unwrap();
    let (y, fault) = Runner::new(&program, None).run(&[&[x]]);
    (y[0], fault.map(|(fault, _)| fault))
}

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

#[test]
fn whole_quotients_stay_whole_before_a_step() {
    let x: Vec<_> = (0..500).map(|whole| f64::from(whole * 41)).collect();
    let graph = graph("floor(x / 41)", DType::F32, 0.0, 1e6);
    assert_within(&errors(&graph, &Target::ptx(80), &x), &x, |_| 0.5, "floor");
}

#[test]
fn a_promise_leaves_out_clamps_and_slow_paths() {
    let on = |target: Target, formula, lo, hi| {
        ops(&lowered(&graph(formula, DType::F32, lo, hi), &target).unwrap())
    };
    assert_eq!(
        on(Target::metal(), "exp(-x / 50)", -9.0, 9.0),
        ["mul", "exp2"]
    );
    assert_eq!(on(Target::metal(), "log(x)", 3.0, MAX), ["log"]);
    assert_eq!(on(Target::wgsl(), "sqrt(x)", 1.0, MAX), ["sqrt"]);
    assert_eq!(on(Target::ptx(80), "x / 3 + 1", 1.0, 9.0), ["fma"]);
    assert_eq!(
        on(Target::ptx(80), "x / sum(x)", 1.0, 9.0),
        ["sum", "reshape", "reciprocal", "mul"]
    );
    assert!(!on(Target::ptx(80), "log1p(x)", 0.0, 1.0).contains(&"log2"));
}

#[test]
fn a_sixteen_bit_result_costs_less_unless_its_error_is_magnified() {
    let cost = |formula, dtype| {
        ops(&lowered(&graph(formula, dtype, -50.0, 50.0), &Target::ptx(80)).unwrap()).len()
    };
    assert!(3 * cost("erfc(x)", DType::F16) < 2 * cost("erfc(x)", DType::F32));
    assert!(cost("erfc(x) - 1", DType::F16) > cost("erfc(x) + 1", DType::F16) + 4);
}

#[test]
fn as_written_keeps_types_and_built_ins() {
    let written = |formula, target: Target| {
        as_written(&graph(formula, DType::F16, -9.0, 9.0), &target).unwrap()
    };
    let program = written("tanh(sqrt(2 / pi) * keep(x))", Target::metal());
    assert_eq!(ops(&program), ["fence", "mul", "tanh"]);
    assert!(
        program
            .graph()
            .live()
            .all(|(_, node)| node.ty.dtype == DType::F16)
    );
    let constants: Vec<_> = program
        .graph()
        .live()
        .filter_map(|(_, node)| node.constant())
        .collect();
    assert_eq!(constants, [0.797_851_562_5]);
    assert_eq!(
        ops(&written("exp(x)", Target::ptx(80))),
        ["cast", "maximum", "mul", "exp2", "cast"]
    );
    let invalid = Runner::new(&written("x + sqrt(-1)", Target::ptx(80)), None).run(&[&[1.0]]);
    assert_eq!(invalid.1, Some((Fault::Invalid, 0)));
}

#[test]
fn lowering_rounds_only_at_keep_and_before_an_integer() {
    let target = Target::ptx(80);
    assert_eq!(at("cast(cast(x, f16), f32)", &target, 2049.0).0, 2049.0);
    assert_eq!(
        at("cast(keep(cast(x, f16)), f32)", &target, 2049.0).0,
        2048.0
    );
    assert_eq!(at("cast(cast(x, f16), i32)", &target, 2049.0).0, 2048.0);
}

#[test]
fn every_node_of_an_expansion_points_at_its_source() {
    let graph = graph("erf(x)", DType::F16, -9.0, 9.0);
    let origin = graph[graph.outputs()[0].node].origin;
    let program = lowered(&graph, &Target::wgsl()).unwrap();
    let mut functions = program
        .graph()
        .live()
        .filter(|(_, node)| matches!(node.op, Op::Map(_)));
    assert!(origin.span.is_some() && functions.all(|(_, node)| node.origin == origin));
}
