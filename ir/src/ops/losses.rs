//! Losses over rows of logits.

use super::parameter::X;
use super::reductions::{mean, sum};
use super::{Arguments, Definition, Kind, Parameter, formula};
use crate::{Axes, Dim, Error, Func, Value};

const TARGETS: Parameter = Parameter::new("targets", Kind::Tensor);
const IGNORE_INDEX: Parameter = Parameter::new("ignore_index", Kind::Whole).or(-100.0);
const REDUCTION: Parameter = Parameter::new("reduction", Kind::Choice(&["mean", "sum", "none"]));

pub(super) const OPS: &[Definition] = &[formula(
    "cross_entropy",
    &[X, TARGETS, IGNORE_INDEX, REDUCTION],
    cross_entropy,
)];

/// As in PyTorch, the classes lie along axis 1, or along the only axis.
fn cross_entropy<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let (x, targets) = (a.x(), a.value("targets"));
    let axis = usize::from(x.rank() > 1);
    let (classes, all) = (Axes::one(axis), Axes::all(x.rank()));
    let log_p = x.log_softmax(axis as i64);
    let (losses, counted) = if targets.dtype().is_float() {
        check_shape(a, &x.ty().shape)?;
        (-sum(targets * log_p, classes), None)
    } else {
        let mut row = x.ty().shape;
        row.iter_mut()
            .skip(axis)
            .take(1)
            .for_each(|dim| *dim = Dim::fixed(1));
        check_shape(
            a,
            &[&row[..axis], row.get(axis + 1..).unwrap_or_default()].concat(),
        )?;
        let ignored = a.dims("ignore_index").pop().and_then(|dim| dim.as_whole());
        let ignored = ignored.filter(|_| targets.dtype().is_int());
        let ignored = ignored.ok_or_else(|| {
            a.misused("needs integer or float `targets`, and a fixed `ignore_index`")
        })?;
        let targets = targets.reshape(&row);
        let counted = targets.with(Func::Ne, a.builder.literal(ignored.into()));
        // A comparison reads nothing, so a class out of range can do no harm.
        let chosen = a
            .builder
            .iota(&x.ty().shape, axis, targets.dtype())
            .equals(targets)
            & counted;
        (-sum(chosen.select(log_p, 0.0), classes), Some(counted))
    };
    Ok(match (a.choice("reduction"), counted) {
        ("none", _) => losses.squeeze(classes),
        ("sum", _) => sum(losses, all).squeeze(all),
        (_, None) => mean(losses, all).squeeze(all),
        (_, Some(counted)) => {
            (sum(losses, all) / sum(counted.cast(losses.dtype()), all).maximum(1.0)).squeeze(all)
        }
    })
}

fn check_shape(a: &Arguments<'_>, expected: &[Dim]) -> Result<(), Error> {
    let (x, targets) = (a.x().ty(), a.value("targets").ty());
    if targets.shape == expected {
        return Ok(());
    }
    let expected = Dim::list(expected);
    Err(Error::new(format!(
        "mismatched shapes: logits {x} need targets of shape {expected}, not {targets}"
    ))
    .with_help(
        "the classes lie along axis 1; integer targets lack that axis, and probabilities have it",
    ))
}
