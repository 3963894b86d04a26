//! Reductions, running sums and orders.

use super::elementwise::divide;
use super::{Call, Definition, many, one};
use crate::net::{Indexing, Term, formula};
use actlow_ir::{Argument, Axes, DType, Dim, Error, Fold, Func, Type};

pub(super) const OPS: &[Definition] = &[
    one("ReduceSum", |c| reduced(c, sum)),
    one("ReduceMean", |c| reduced(c, mean)),
    one("ReduceMax", |c| {
        reduced(c, |x, axes| fold(x, Fold::Max, axes))
    }),
    one("ReduceMin", |c| {
        reduced(c, |x, axes| fold(x, Fold::Min, axes))
    }),
    one("ReduceProd", |c| reduced(c, Term::product)),
    one("ReduceL1", |c| {
        reduced(c, |x, axes| sum(x.map(Func::Abs)?, axes))
    }),
    one("ReduceSumSquare", |c| {
        reduced(c, |x, axes| sum(x.with(Func::Mul, x)?, axes))
    }),
    one("ReduceL2", |c| {
        reduced(c, |x, axes| {
            sum(x.with(Func::Mul, x)?, axes)?.map(Func::Sqrt)
        })
    }),
    one("ReduceLogSum", |c| {
        reduced(c, |x, axes| sum(x, axes)?.map(Func::Log))
    }),
    one("ReduceLogSumExp", |c| {
        reduced(c, |x, axes| match axes.is_empty() {
            true => Ok(x),
            false => formula([x], |[x]| {
                x.call(
                    "logsumexp",
                    [("axis", listed(axes)), ("keepdims", true.into())],
                )
            }),
        })
    }),
    one("ArgMax", |c| position(c, true)),
    one("ArgMin", |c| position(c, false)),
    one("CumSum", running_sum),
    many("TopK", top),
];

pub(super) fn listed<'b>(axes: Axes) -> Argument<'b> {
    axes.iter().map(|axis| axis as i64).collect()
}

pub(super) fn fold(x: Term<'_>, fold: Fold, axes: Axes) -> Result<Term<'_>, Error> {
    formula([x], |[x]| match (x.dtype(), fold) {
        // Counting gives the right truth value for no elements too.
        (DType::Bool, Fold::Max) => x.reduce(Fold::Sum, axes).gt(0.0),
        (DType::Bool, Fold::Min) => (!x).reduce(Fold::Sum, axes).equals(0.0),
        _ => x.reduce(fold, axes),
    })
}

pub(super) fn sum(x: Term<'_>, axes: Axes) -> Result<Term<'_>, Error> {
    fold(x, Fold::Sum, axes)
}

pub(super) fn mean(x: Term<'_>, axes: Axes) -> Result<Term<'_>, Error> {
    divide(
        sum(x, axes)?,
        x.draft
            .sizes(vec![x.ty().count(axes)], Type::scalar(x.dtype())),
    )
}

fn reduced<'d>(
    c: &Call<'_, 'd>,
    reduce: impl FnOnce(Term<'d>, Axes) -> Result<Term<'d>, Error>,
) -> Result<Term<'d>, Error> {
    let (x, empty_is_none) = (c.input(0)?, c.flag("noop_with_empty_axes"));
    let axes = x.axes(&c.wholes(1, "axes")?.unwrap_or_default())?;
    let axes = if axes.is_empty() && !empty_is_none {
        Axes::all(x.rank())
    } else {
        axes
    };
    kept(c, reduce(x, axes)?, axes)
}

fn kept<'d>(c: &Call<'_, 'd>, x: Term<'d>, axes: Axes) -> Result<Term<'d>, Error> {
    if c.int("keepdims") == Some(0) {
        x.squeeze(axes)
    } else {
        Ok(x)
    }
}

/// The first of equal elements leads a stable order, and the last of them ends the opposite one.
fn position<'d>(c: &Call<'_, 'd>, of_largest: bool) -> Result<Term<'d>, Error> {
    let (x, last, one) = (c.input(0)?, c.flag("select_last_index"), Dim::fixed(1));
    let axis = x.axis(c.int("axis").unwrap_or(0))?;
    let start = if last {
        &x.dim(axis as i64)? - &one
    } else {
        Dim::fixed(0)
    };
    kept(
        c,
        x.order(axis, of_largest != last)?
            .slice(axis, &start, &one, 1)?,
        Axes::one(axis),
    )
}

fn running_sum<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let (x, reverse) = (c.input(0)?, c.flag("reverse"));
    let Some(&[axis]) = c.wholes(1, "axes")?.as_deref() else {
        return Err(Error::new("it needs one axis"));
    };
    let axis = x.axis(axis)?;
    let turned = |x: Term<'d>| if reverse { x.flip(axis) } else { Ok(x) };
    turned(formula([turned(x)?], |[x]| {
        x.scan(Fold::Sum, axis, c.flag("exclusive"))
    })?)
}

fn top<'d>(c: &Call<'_, 'd>) -> Result<Vec<Term<'d>>, Error> {
    c.ignore(&["sorted"]);
    let x = c.input(0)?;
    let axis = x.axis(c.int("axis").unwrap_or(-1))?;
    let count = match c.int("k") {
        Some(count) => Dim::fixed(count),
        None => c
            .sizes(1, "count")?
            .pop()
            .ok_or_else(|| Error::new("it lacks its count"))?,
    };
    let size = x.dim(axis as i64)?;
    if c.draft.symbols().at_most(&count, &size) == Some(false) {
        return Err(Error::new(format!(
            "it cannot take k = {count} elements from an axis of size {size}"
        )));
    }
    let positions =
        x.order(axis, c.int("largest") != Some(0))?
            .slice(axis, &Dim::fixed(0), &count, 1)?;
    Ok(vec![x.pick(Indexing::Along(axis), positions)?, positions])
}
