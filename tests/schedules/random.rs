//! Seeded graphs of layout ops, reductions and scans.

use crate::{assert_as_reference, check, targets, whole_numbers};
use actlow_harness::{Placement, run_guarded};
use actlow_ir::{Axes, Builder, DType, Dim, Fold, Func, Graph, Program, Type, Value};
use actlow_runtime::Device;
use fastrand::Rng;

const GRAPHS: u64 = 300;

#[test]
fn random_graphs_match_the_reference() {
    for seed in 0..GRAPHS {
        let mut rng = Rng::with_seed(seed);
        let graph = random_graph(&mut rng, random_op);
        let target = rng.choice(targets()).unwrap();
        let executable = Device::sim(None)
            .load(&Program::new(graph.clone(), target).unwrap())
            .unwrap();
        check(&executable, &[("n", 8)]);
        let inputs = whole_numbers(&graph, &[("n", rng.u64(2..6))]);
        let placement = rng
            .choice([Placement::Odd, Placement::Strided, Placement::Padded])
            .unwrap();
        let outputs = run_guarded(&executable, &graph, &inputs, placement).unwrap();
        assert_as_reference(&executable, &inputs, &outputs);
    }
}

/// Makes a value from a recent one and all those so far.
type NextOp = for<'b> fn(&mut Rng, Value<'b>, &[Value<'b>]) -> Value<'b>;

pub fn random_graph(rng: &mut Rng, next_op: NextOp) -> Graph {
    let builder = Builder::new();
    let mut shape: Vec<Dim> = (0..rng.usize(1..4))
        .map(|_| rng.choice([1, 2, 3, 4, 8]).unwrap().into())
        .collect();
    if rng.bool() {
        shape.insert(rng.usize(..=shape.len()), "n".into());
    }
    let dtypes = [
        DType::F32,
        DType::F16,
        DType::Bf16,
        DType::I32,
        DType::I64,
        DType::Bool,
    ];
    let working = rng
        .choice([DType::F32, DType::F32, DType::I32, DType::I64])
        .unwrap();
    let mut values = Vec::new();
    for name in ["a", "b"] {
        let ty = Type::new(rng.choice(dtypes).unwrap(), shape.clone());
        values.push(builder.input(name, ty).cast(working));
    }
    for _ in 0..rng.usize(2..10) {
        let recent = values.len().saturating_sub(3);
        let x = values[rng.usize(recent..values.len())];
        let value = next_op(rng, x, &values);
        // Clamping keeps every value exact in every type.
        let bounded =
            [(Func::Min, 9.0), (Func::Max, -9.0)]
                .into_iter()
                .fold(value, |x, (func, bound)| {
                    builder.map(func, &[x, builder.constant((bound as i64).into(), working)])
                });
        values.push(if rng.bool() && is_move(value) {
            value
        } else {
            bounded
        });
    }
    builder.output(
        "last",
        values[values.len() - 1].cast(rng.choice(dtypes).unwrap()),
    );
    for nth in 0..rng.usize(..3) {
        builder.output(&format!("extra{nth}"), values[rng.usize(..values.len())]);
    }
    builder.finish().unwrap()
}

fn is_move(value: Value) -> bool {
    value.definition().is_some_and(|(op, _)| op.is_layout())
}

pub fn random_op<'b>(rng: &mut Rng, x: Value<'b>, values: &[Value<'b>]) -> Value<'b> {
    let (builder, mut shape) = (x.builder(), x.ty().shape);
    let axis = rng.usize(..shape.len());
    let fold = rng.choice([Fold::Sum, Fold::Max, Fold::Min]).unwrap();
    let axes: Axes = (0..shape.len())
        .filter(|&other| other == axis || rng.u8(..3) == 0)
        .collect();
    let alike: Vec<_> = values
        .iter()
        .copied()
        .filter(|other| other.ty().shape == shape)
        .collect();
    let other = alike[rng.usize(..alike.len())];
    match rng.u8(..11) {
        0 => x.reduce(fold, axes),
        1 | 2 => other - x.reduce(fold, axes),
        3 => x.scan(fold, axis, false),
        4 => x * other + builder.iota(&shape, axis, x.dtype()),
        5 => {
            let mut perm = Vec::from_iter(0..shape.len());
            rng.shuffle(&mut perm);
            x.transpose(&perm)
        }
        6 => {
            rng.shuffle(&mut shape);
            if axis > 0 {
                let merged = shape.remove(axis);
                shape[0] = &shape[0] * &merged;
            }
            x.reshape(&shape)
        }
        7 => {
            shape.insert(axis, 1.into());
            let thin = x.reshape(&shape);
            shape[axis] = rng.i64(2..5).into();
            thin.broadcast_to(&shape)
        }
        8 => builder.concat(
            &[x, other.reduce(fold, Axes::one(axis)), other][rng.usize(..2)..],
            axis,
        ),
        _ => match shape[axis].as_fixed() {
            Some(size) => {
                let (start, step) = (rng.u64(..size), rng.u64(1..3));
                let length = rng.u64(1..=(size - start).div_ceil(step));
                x.slice(axis, &(start as i64).into(), &(length as i64).into(), step)
            }
            None => x - x.slice(axis, &(&shape[axis] + &(-1).into()), &1.into(), 1),
        },
    }
}
