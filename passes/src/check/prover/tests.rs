//! Holds the bounds on single ops, and on long sums, to what the machine computes.

use super::Prover;
use super::rules::{Call, Rules};
use super::sets::{Floats, side};
use actlow_ir::target::{Machine, Outcome};
use actlow_ir::{DType, Func, Interval, Target, text};
use fastrand::Rng;

const FLOATS: [DType; 3] = [DType::F32, DType::F16, DType::Bf16];

/// A value of `dtype`, often one at which something changes.
fn edge(rng: &mut Rng, dtype: DType) -> f64 {
    let edges = [
        0.0,
        0.5,
        1.0,
        2.0,
        3.2,
        43.7,
        88.7,
        128.0,
        256.0,
        65504.0,
        8.5e37,
        f64::INFINITY,
    ];
    let magnitude = match rng.u8(..8) {
        0 => dtype.largest(),
        1 => dtype.min_normal() * 2.0 * rng.f64(),
        2..5 => edges[rng.usize(..edges.len())],
        5 => 2_f64.powf(280.0 * rng.f64() - 150.0),
        _ => 4.0 * rng.f64(),
    };
    dtype.round(if rng.bool() { magnitude } else { -magnitude })
}

/// A set of values, and one of them.
fn operand(rng: &mut Rng, dtype: DType) -> (Floats, f64) {
    let x = edge(rng, dtype);
    let mut range = Interval::point(x);
    for _ in 0..rng.u8(..3) {
        range = range.hull(Interval::point(edge(rng, dtype)));
    }
    (Floats::admitting(dtype, range), x)
}

fn holds(floats: Floats, x: f64) -> bool {
    match x.is_infinite() {
        true => floats.infinite[side(x)],
        false => floats.finite.pieces().any(|piece| piece.contains(x)),
    }
}

#[test]
fn every_op_stays_within_its_bounds() {
    let mut rng = Rng::with_seed(1);
    let on_truths = [Func::And, Func::Or, Func::Not, Func::Select, Func::Fence];
    for target in Target::all() {
        let rules = Rules { target: &target };
        let machines: Vec<_> = (0..64)
            .map(|seed| Machine::new(&target, Some(seed)))
            .collect();
        let funcs = Func::ALL
            .iter()
            .filter(|&func| target.builtin(*func).is_some() && !on_truths.contains(func));
        for (&func, _) in funcs.flat_map(|func| (0..3000).map(move |case| (func, case))) {
            let dtype = FLOATS[rng.usize(..5).saturating_sub(2)];
            let args = [(); 3].map(|()| operand(&mut rng, dtype));
            let effect = rules.apply(Call::new(func, dtype), &args.map(|it| it.0)[..func.arity()]);
            let machine = &machines[rng.usize(..machines.len())];
            let Outcome { value, fault } = machine.apply(func, dtype, args.map(|it| it.1));
            let foreseen = match fault {
                Some(_) => effect.fault.is_some(),
                None => holds(effect.floats, value) || effect.floats.wrong,
            };
            assert!(
                foreseen,
                "{func:?} in {dtype} on {} gave {value:e} and {fault:?} for {args:?}, not {effect:?}",
                target.name
            );
        }
    }
}

#[test]
fn every_cast_stays_within_its_bounds() {
    let mut rng = Rng::with_seed(2);
    for target in Target::all() {
        for _ in 0..5000 {
            let from = FLOATS[rng.usize(..3)];
            let to = DType::DECLARABLE[rng.usize(..6)];
            let (floats, x) = operand(&mut rng, from);
            let effect = Rules { target: &target }.cast(from, to, floats);
            let Outcome { value, fault } =
                Machine::new(&target, Some(rng.u64(..))).cast(from, to, x);
            let foreseen = fault.map_or(holds(effect.floats, value), |_| effect.fault.is_some());
            assert!(
                foreseen,
                "{x:e} from {from} to {to} on {}: {effect:?}",
                target.name
            );
        }
    }
}

#[test]
fn the_deepest_sums_stay_within_their_bounds() {
    for (dtype, term, count) in [
        (DType::F32, 0.1, 1 << 16),
        (DType::F16, 0.1, 3000),
        (DType::Bf16, 1.7, 300),
    ] {
        let source = format!("input x: {dtype}[{count}] in [{term}, {term}]\noutput y = sum(x)");
        let graph = text::parse(&source).unwrap();
        for target in Target::all() {
            let ranges = Prover::new(&graph, &target).prove().ranges;
            let range = ranges[graph.outputs()[0].node.index()].unwrap();
            for seed in 0..16 {
                let machine = Machine::new(&target, Some(seed));
                let add = |a, b| machine.apply(Func::Add, dtype, [a, b, 0.0]).value;
                let sum = std::iter::repeat_n(dtype.round(term), count)
                    .reduce(add)
                    .unwrap();
                assert!(
                    range.contains(sum),
                    "{dtype} on {}: {sum} is not in {range:?}",
                    target.name
                );
            }
        }
    }
}

#[test]
fn without_a_budget_an_op_that_needs_cases_stays_in_doubt() {
    let source = "input x: f32[n] in [-9, 9]\noutput y = 1 / (x * x - 2 * x + 3)";
    let (graph, target) = (text::parse(source).unwrap(), Target::ptx(80));
    let proof = Prover::new(&graph, &target).prove();
    assert_eq!((proof.doubts.len(), proof.exhausted_at), (0, None));
    let mut starved = Prover::new(&graph, &target);
    starved.budget = 0;
    let (proof, division) = (starved.prove(), graph.outputs()[0].node);
    assert_eq!(
        (proof.doubts[0].node, proof.exhausted_at),
        (division, Some(division))
    );
}
