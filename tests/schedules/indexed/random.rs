//! Seeded graphs that mix the indexed ops with all the others.

use crate::random::{random_graph, random_op};
use crate::{assert_as_reference, targets, whole_numbers};
use actlow_harness::{Placement, run_guarded};
use actlow_ir::{Axes, Combine, DType, Fold, Program, Rule, Value, reference, text};
use actlow_runtime::Device;
use fastrand::Rng;

const GRAPHS: u64 = 200;

#[test]
fn random_graphs_match_the_reference_or_fail_as_it_does() {
    let mut refused = 0;
    for seed in 0..GRAPHS {
        let mut rng = Rng::with_seed(seed);
        let graph = random_graph(&mut rng, any_op);
        let program = Program::new(graph.clone(), rng.choice(targets()).unwrap()).unwrap();
        let executable = Device::sim(None).load(&program).unwrap();
        let inputs = whole_numbers(&graph, &[("n", rng.choice([2, 3, 8]).unwrap())]);
        let placement = rng.choice([Placement::Odd, Placement::Strided, Placement::Padded]);
        let outcome = run_guarded(&executable, &graph, &inputs, placement.unwrap());
        match (outcome, reference::evaluate(&graph, &inputs)) {
            (Ok(outputs), Ok(_)) => assert_as_reference(&executable, &inputs, &outputs),
            (got, expected) => {
                let got = got.err().map(|error| error.to_string());
                let expected = expected.err().map(|error| error.message);
                assert_eq!(got, expected, "in\n{}", text::print(&graph));
                refused += 1;
            }
        }
    }
    assert!((5..GRAPHS / 2).contains(&refused), "{refused}");
}

fn any_op<'b>(rng: &mut Rng, x: Value<'b>, values: &[Value<'b>]) -> Value<'b> {
    let shape = x.ty().shape;
    let axis = rng.usize(..shape.len());
    let alike = values.iter().filter(|other| other.ty().shape == shape);
    let alike: Vec<_> = alike.copied().collect();
    let [source, updates] = [(); 2].map(|()| alike[rng.usize(..alike.len())]);
    let shared: Axes = (0..shape.len())
        .filter(|&other| other != axis && rng.bool())
        .collect();
    let index = source.cast(DType::I32).reduce(Fold::Max, shared);
    let name = format!("index{}", values.len());
    let index = match rng.u8(..8) {
        0 => index.checked(&name, Rule::Signed, &4.into()),
        1 | 2 => index.checked(&name, Rule::Signed, &10.into()),
        _ => index,
    };
    match rng.u8(..10) {
        0 | 1 => x.gather(axis, index),
        2 | 3 => {
            let ways = [Combine::Sum, Combine::Max, Combine::Min, Combine::Last];
            x.scatter(axis, index, updates, rng.choice(ways).unwrap(), rng.bool())
        }
        4 => {
            let offsets = index.reduce(Fold::Min, Axes::all(shape.len()).without(Axes::one(axis)));
            x.segments(rng.choice([Fold::Sum, Fold::Max]).unwrap(), axis, offsets)
        }
        5 => x.gather(axis, source.argsort(axis, rng.bool())),
        _ => random_op(rng, x, values),
    }
}
