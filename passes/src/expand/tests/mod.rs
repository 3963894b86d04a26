//! Runs expansions op by op on a target's machine.

mod accuracy;
mod faults;
mod forms;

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
