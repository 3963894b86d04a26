//! Follows the arithmetic on shapes that exporters emit, with named sizes as its values.

use super::{Array, Library, Op, Symbols, kernels};
use actlow_ir::{Dim, Fold, Func};

/// The most elements of a tensor that is followed.
pub(super) const MOST: usize = 64;

/// A small tensor of integers. An element that depends on the data is `None`.
pub(super) struct Wholes {
    pub shape: Vec<usize>,
    pub elements: Vec<Option<Dim>>,
}

/// The elements of the result, of this `shape`, of an op on integers.
pub(super) fn apply(
    op: &Op,
    args: &[Wholes],
    shape: &[usize],
    symbols: &mut Symbols,
) -> Option<Vec<Option<Dim>>> {
    let mut reduced = |func: Func, start: i64| {
        let fold = |all: Option<Dim>, one: &Option<Dim>| map(func, &[all?, one.clone()?], symbols);
        let total = args[0].elements.iter().fold(Some(Dim::fixed(start)), fold);
        (super::count(shape) == 1).then(|| vec![total])
    };
    match op {
        Op::Reduce(Fold::Sum, _) => reduced(Func::Add, 0),
        Op::Product(_) => reduced(Func::Mul, 1),
        Op::Map(func) => each(args, shape, |args| map(*func, args, symbols)),
        Op::Library(Library::Quotient) => {
            each(args, shape, |args| symbols.quotient(&args[0], &args[1]))
        }
        Op::Gather(_) => {
            let whole = |index: &Option<Dim>| Some(index.as_ref()?.as_whole()? as f64);
            let indices = args[1].elements.iter().map(whole).collect::<Option<_>>()?;
            moved(
                op,
                &args[..1],
                Some(Array::new(args[1].shape.clone(), indices)),
                shape,
            )
        }
        _ if op.is_layout() => moved(op, args, None, shape),
        _ => None,
    }
}

/// Runs a layout op on the elements' numbers, and looks those up.
fn moved(
    op: &Op,
    args: &[Wholes],
    indices: Option<Array>,
    shape: &[usize],
) -> Option<Vec<Option<Dim>>> {
    let (mut all, mut operands) = (Vec::new(), Vec::new());
    for arg in args {
        let numbers = (all.len()..all.len() + arg.elements.len()).map(|number| number as f64);
        operands.push(Array::new(arg.shape.clone(), numbers.collect()));
        all.extend(&arg.elements);
    }
    operands.extend(indices);
    let numbers = kernels::moved(op, &operands, shape).ok()?;
    Some(
        numbers
            .iter()
            .map(|&number| all[number as usize].clone())
            .collect(),
    )
}

fn each(
    args: &[Wholes],
    shape: &[usize],
    mut apply: impl FnMut(&[Dim]) -> Option<Dim>,
) -> Option<Vec<Option<Dim>>> {
    let spread = |arg| moved(&Op::Broadcast, std::slice::from_ref(arg), None, shape);
    let args: Vec<_> = args.iter().map(spread).collect::<Option<_>>()?;
    let element = |at: usize| {
        apply(
            &args
                .iter()
                .map(|arg| arg[at].clone())
                .collect::<Option<Vec<_>>>()?,
        )
    };
    Some((0..super::count(shape)).map(element).collect())
}

fn map(func: Func, args: &[Dim], symbols: &mut Symbols) -> Option<Dim> {
    /// Bounds the terms and the degree of a size, so that repeated products cannot explode.
    const MOST_NAMES: usize = 16;
    let truth = |holds: bool| Dim::fixed(holds.into());
    let result = match (func, args) {
        (Func::Add, [a, b]) => a + b,
        (Func::Sub, [a, b]) => a - b,
        (Func::Mul | Func::And, [a, b]) => a * b,
        (Func::Neg, [a]) => &Dim::fixed(0) - a,
        (Func::Not, [a]) => &Dim::fixed(1) - a,
        (Func::Min, [a, b]) => symbols.min(a, b),
        (Func::Max | Func::Or, [a, b]) => symbols.max(a, b),
        (Func::Le, [a, b]) => truth(symbols.at_most(a, b)?),
        (Func::Lt, [a, b]) => truth(!symbols.at_most(b, a)?),
        (Func::Eq | Func::Ne, [a, b]) => {
            let differ = [(a, b), (b, a)]
                .iter()
                .any(|(a, b)| symbols.at_most(a, b) == Some(false));
            (differ || a == b).then(|| truth(differ == (func == Func::Ne)))?
        }
        (Func::Select, [condition, yes, no]) => {
            if condition.as_whole()? != 0 { yes } else { no }.clone()
        }
        _ => return None,
    };
    (result.names().count() <= MOST_NAMES).then_some(result)
}
