//! Looks for inputs at which an output loses most of its digits: to cancellation, or to a built-in
//! that promises no accuracy there.

use super::confirm::Judge;
use super::describe;
use super::draw::{Draws, Tried};
use super::padded::position;
use super::search::budget;
use super::trial::{Data, Element, Runner};
use super::{Warning, output_dtype};
use actlow_ir::target::Accuracy;
use actlow_ir::{DType, Func, Interval, NodeId, Op, Program, reference};

const MIXTURES: usize = 100;

/// The most elements that are put before the reference.
const MOST_VERIFIED: usize = 12;

/// Values at which tails and small corrections start to drown, besides those of [`Draws`].
const TAILS: [f64; 6] = [-4.0, 4.0, -3.0, 3.0, 1e-4, -1e-4];

/// One warning for each op that is seen to lose digits, at the plainest input that shows it.
pub fn warnings(judge: &Judge<'_>) -> Vec<Warning> {
    let mut warnings = under(judge, None);
    // By default the machine rounds every built-in correctly.
    if judge
        .program
        .graph()
        .live()
        .any(|(id, _)| unbounded_outside(judge.program, id).is_some())
    {
        warnings.extend(under(judge, Some(0)));
    }
    warnings
}

/// The operands outside which the op `id` has no error bound, if there are such.
pub fn unbounded_outside(program: &Program, id: NodeId) -> Option<Interval> {
    let Op::Map(func) = program.graph()[id].op else {
        return None;
    };
    match program.target().builtin(func)?.accuracy {
        Accuracy::Absolute {
            range,
            ulp_elsewhere: None,
            ..
        } if range != Interval::ALL => Some(range),
        _ => None,
    }
}

/// The warnings on a machine with these `habits`.
fn under(judge: &Judge<'_>, habits: Option<u64>) -> Vec<Warning> {
    let graph = judge.program.graph();
    let Some(runner) = Runner::new(judge.program, habits) else {
        return Vec::new();
    };
    let mut draws = Draws::new(graph);
    let mut all: Vec<_> = TAILS
        .iter()
        .map(|&x| draws.data(draws.sizes(1), 1, |_, _| x))
        .collect();
    all.extend(draws.plain(1));
    all.extend((0..MIXTURES).map(|_| draws.mixed(true)));
    let mut tried = Tried::default();
    all.retain(|data| tried.insert(data));
    let (mut budget, mut verified) = (budget(graph) / 4, 0);
    let mut warnings = Vec::<Warning>::new();
    for data in all {
        let Some(trial) = runner
            .run(&data, &mut budget)
            .filter(|it| it.fatal.is_empty())
        else {
            continue;
        };
        for (output, tensor) in trial.outputs.iter().enumerate() {
            let dtype = output_dtype(graph, output);
            let suspect = tensor.values.iter().enumerate().find_map(|(at, &element)| {
                let node = culprit(judge, element, dtype, habits)?;
                warnings
                    .iter()
                    .all(|known| known.node != node)
                    .then_some((at, node))
            });
            if let Some((at, node)) = suspect.filter(|_| verified < MOST_VERIFIED) {
                verified += 1;
                let index = position(&tensor.block, at);
                warnings.extend(verify(
                    judge,
                    &data,
                    node,
                    (output, &index),
                    tensor.values[at],
                ));
            }
        }
    }
    for warning in &mut warnings {
        warning.witness.habits = habits;
    }
    warnings
}

/// The error, in units in the last place, at which about half of a type's digits are gone.
fn half_the_digits(dtype: DType) -> f64 {
    dtype.epsilon().sqrt().recip().max(64.0)
}

/// The op to blame, if `element` has lost half its digits in a way that is warned of.
fn culprit(
    judge: &Judge<'_>,
    element: Element,
    dtype: DType,
    habits: Option<u64>,
) -> Option<NodeId> {
    let graph = judge.program.graph();
    let node = element
        .blurred_at
        .filter(|_| element.cause.is_none() && dtype.is_float())?;
    let is_blamed = match graph[node].op {
        _ if habits.is_some() => {
            unbounded_outside(judge.program, node).is_some()
                && (element.value - element.guess).abs() > 0.01
        }
        Op::Map(Func::Add | Func::Sub | Func::Fma) => true,
        // A logarithm near 1 cancels too, but that of a reduced sum is only held to an absolute error.
        Op::Map(Func::Log | Func::Log2) => {
            let needed = graph.needed_by([node]);
            !graph
                .nodes()
                .any(|(id, node)| needed[id.index()] && matches!(node.op, Op::Reduce(..)))
        }
        _ => false,
    };
    let is_normal = element.guess.abs() >= dtype.min_normal().max(super::HARMLESS);
    (is_blamed && is_normal && element.error(dtype) > half_the_digits(dtype)).then_some(node)
}

/// The warning, if the reference agrees and the problem's own conditioning does not excuse the error.
fn verify(
    judge: &Judge<'_>,
    data: &Data,
    node: NodeId,
    (output, index): (usize, &[usize]),
    element: Element,
) -> Option<Warning> {
    let excerpt = judge.meaning(data)?;
    let (right, at) = excerpt.real(output, index)?;
    let element = Element {
        guess: right,
        ..element
    };
    let graph = judge.program.graph();
    let dtype = output_dtype(graph, output);
    let ulp = element.error(dtype);
    let condition = reference::condition(&excerpt.graph, &excerpt.inputs, output, &[at]).ok()?[0];
    let is_lost = ulp > half_the_digits(dtype) && ulp > reference::allowed_ulp(condition, 1);
    (is_lost && right != 0.0 && ulp.is_finite()).then(|| Warning {
        node,
        origin: graph[node].origin,
        op: graph[node].op.name(),
        message: describe::warning(judge, node),
        witness: judge.witness(data, output, index, element),
        ulp,
    })
}
