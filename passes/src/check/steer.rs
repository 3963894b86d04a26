//! Steers inputs towards a fault at one op, for those that no draw hits by chance: a divisor that
//! crosses zero, a difference that rounds below it, or many values that must all lean one way.

use super::axes::Rows;
use super::draw::{Draws, admit};
use super::padded::Padded;
use super::trial::{Aim, Data, Runner};
use super::{Doubt, Kind};
use actlow_ir::{Func, Graph, Input, Op};
use fastrand::Rng;

/// How many positions along an axis may differ.
const WIDTH: usize = 8;

/// The most values of one input that may differ.
const MOST_VALUES: usize = 64;

const STEPS: usize = 800;

/// Climbs from random data towards the fault that `doubt` fears, and gives data at which the op faults.
pub fn steer(
    graph: &Graph,
    rows: &Rows<'_>,
    runner: &Runner,
    doubt: &Doubt,
    seed: u64,
    budget: &mut usize,
) -> Option<Data> {
    let mut rng = Rng::with_seed(seed);
    let draws = Draws::new(graph);
    let aim = aim(graph, doubt);
    let needed = graph.needed_by([doubt.node]);
    let is_movable = |input: &Input| input.ty.dtype.is_float() && needed[input.node.index()];
    let movable = (0..graph.inputs().len()).filter(|&at| is_movable(&graph.inputs()[at]));
    let movable = Some(Vec::from_iter(movable)).filter(|all| !all.is_empty())?;
    let mut best = start(graph, rows, &draws, &mut rng);
    let mut nearest = f64::NEG_INFINITY;
    for _ in 0..STEPS {
        let mut data = best.clone();
        nudge(graph, &movable, &mut data, &mut rng);
        let trial = runner.watch(&data, budget, Some((doubt.node, aim)))?;
        if trial.is_spoiled() {
            return Some(data);
        }
        // Moves that change nothing are kept too, since rounding makes many plateaus.
        if trial.nearness >= nearest {
            (best, nearest) = (data, trial.nearness);
        }
    }
    None
}

fn aim(graph: &Graph, doubt: &Doubt) -> Aim {
    match graph[doubt.node].op {
        Op::Map(Func::Div | Func::Recip) => Aim::SmallDivisor,
        Op::Map(Func::Exp | Func::Exp2) => Aim::HighOperand,
        Op::Map(_) if doubt.kind == Kind::Invalid => Aim::LowOperand,
        _ => Aim::LargeResult,
    }
}

/// One row of ordinary values.
fn start(graph: &Graph, rows: &Rows<'_>, draws: &Draws<'_>, rng: &mut Rng) -> Data {
    let mut data = draws.data(draws.sizes(WIDTH as u64), 1, |_, _| 1.0);
    let inputs = graph.inputs().iter().zip(&mut data.inputs);
    for (input, tensor) in inputs.filter(|(input, _)| input.ty.dtype.is_float()) {
        let mut block = tensor.block.clone();
        let mut room = MOST_VALUES;
        for axis in (0..block.len())
            .rev()
            .filter(|&axis| rows.counted_by(0, input.node, axis).is_none())
        {
            block[axis] = tensor.shape[axis].clamp(1, room.min(WIDTH));
            room /= block[axis];
        }
        *tensor = Padded::from_fn(&tensor.shape, &block, |_| {
            admit(input, 4.0 * rng.f64() - 1.0)
        });
    }
    data
}

/// Changes one value, or makes one input a near copy of another.
fn nudge(graph: &Graph, movable: &[usize], data: &mut Data, rng: &mut Rng) {
    let [own, other] = [(); 2].map(|()| movable[rng.usize(..movable.len())]);
    let (input, source) = (&graph.inputs()[own], data.inputs[other].values.clone());
    let values = &mut data.inputs[own].values;
    if values.is_empty() || source.is_empty() {
        return;
    }
    let (at, sign) = (
        rng.usize(..values.len()),
        if rng.bool() { 1.0 } else { -1.0 },
    );
    let step = sign * rng.f64() * 0.5_f64.powi(rng.i32(-2..24));
    let x = values[at];
    let moved = match rng.u8(..12) {
        0..3 => sign * f64::MAX,
        3 => sign * source[rng.usize(..source.len())],
        4 => x.round(),
        5 => {
            let copies = values.iter_mut().zip(source.iter().cycle());
            return copies
                .for_each(|(x, copied)| *x = admit(input, copied * (1.0 + step * rng.f64())));
        }
        6..9 => x + step,
        _ => x * (1.0 + step),
    };
    values[at] = admit(input, moved);
}
