//! Losses over rows of logits.

use super::parameter::{X, optional};
use super::positions::{along, float};
use super::reductions::{mean, sum};
use super::{Arguments, Definition, Kind, Parameter, formula};
use crate::{Axes, DType, Dim, Error, Rule, Value};

pub(super) const OPS: &[Definition] = &[formula(
    "cross_entropy",
    &[
        X,
        Parameter::new("targets", Kind::Tensor),
        optional("w"),
        Parameter::new("ignore_index", Kind::Whole).or(-100.0),
        Parameter::new("reduction", Kind::Choice(&["mean", "sum", "none"])),
        Parameter::number("label_smoothing", 0.0),
    ],
    cross_entropy,
)];

fn cross_entropy<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let rows = Rows::of(a)?;
    let (losses, shares) = if a.value("targets").dtype().is_float() {
        (rows.against_probabilities(a)?, None)
    } else {
        let (losses, shares) = rows.against_classes(a)?;
        (losses, Some(shares))
    };
    let all = Axes::all(losses.rank());
    Ok(match (a.choice("reduction"), shares) {
        ("none", _) => losses.squeeze(Axes::one(rows.axis)),
        ("sum", _) => sum(losses, all).squeeze(all),
        (_, None) => mean(losses, all).squeeze(all),
        (_, Some(shares)) => {
            // Where every target is ignored the mean is 0.
            let total = sum(shares, all);
            let total = match rows.weights {
                None => total.maximum(1.0),
                Some(_) => total.equals(0.0).select(1.0, total),
            };
            (sum(losses, all) / total).squeeze(all)
        }
    })
}

/// The logits' side of the loss.
struct Rows<'b> {
    /// As in PyTorch, the classes lie along axis 1, or along the only axis.
    axis: usize,
    classes: Dim,
    log_p: Value<'b>,
    /// One for each class, along `axis`.
    weights: Option<Value<'b>>,
    smoothing: Option<Value<'b>>,
}

impl<'b> Rows<'b> {
    fn of(a: &Arguments<'b>) -> Result<Self, Error> {
        let x = float(a, "x")?;
        let axis = usize::from(x.rank() > 1);
        let classes = x.ty().shape.get(axis).cloned();
        let classes = classes.ok_or_else(|| a.misused("needs an axis of classes in `x`"))?;
        let weights = a.optional("w");
        if let Some(wrong) = weights.filter(|w| w.ty().shape != [classes.clone()]) {
            return Err(Error::new(format!(
                "mismatched shapes: {classes} classes need a vector of as many weights, not {}",
                wrong.ty()
            )));
        }
        let smoothing = match a.value("label_smoothing").as_f64() {
            Some(0.0) => None,
            Some(0.0..=1.0) => Some(a.value("label_smoothing")),
            _ => return Err(a.misused("needs a constant from 0 to 1 as `label_smoothing`")),
        };
        Ok(Self {
            axis,
            classes,
            log_p: x.log_softmax(axis as i64),
            weights: weights.map(|w| along(w, axis, x.rank())),
            smoothing,
        })
    }

    fn against_probabilities(&self, a: &Arguments<'b>) -> Result<Value<'b>, Error> {
        check_shape(a, &self.log_p.ty().shape)?;
        let targets = self.smoothed(a.value("targets"), || a.number(1.0));
        Ok(-self.total(self.weighted(targets) * self.log_p))
    }

    /// Each row's loss, and its share in the divisor of a mean.
    fn against_classes(&self, a: &Arguments<'b>) -> Result<(Value<'b>, Value<'b>), Error> {
        let shape = self.log_p.ty().shape;
        let (before, after) = (&shape[..self.axis], shape.get(self.axis + 1..));
        let after = after.unwrap_or_default();
        check_shape(a, &[before, after].concat())?;
        let rule = a.fixed("ignore_index")?.map_or(Rule::Index, Rule::Ignoring);
        let targets = a.positions("targets", rule, &self.classes);
        let targets = targets.reshape(&[before, &[Dim::fixed(1)], after].concat());
        // A comparison keeps a row, and its gradient, in one kernel, which a gather would not.
        let chosen = a
            .builder
            .iota(&shape, self.axis, DType::I32)
            .equals(targets);
        let (mut losses, counted) = (-self.total(chosen.select(self.log_p, 0.0)), targets.ge(0.0));
        let mut shares = counted.cast(losses.dtype());
        if let Some(weights) = self.weights {
            shares = weights.gather(self.axis, targets);
            losses = losses * shares;
        }
        let losses = self.smoothed(losses, || -self.total(self.weighted(self.log_p)));
        Ok((counted.select(losses, 0.0), shares))
    }

    /// Gives the smoothing's share of `own` to what `all` the classes hold on average.
    fn smoothed(&self, own: Value<'b>, all: impl FnOnce() -> Value<'b>) -> Value<'b> {
        let classes = own.builder().size(&self.classes, self.log_p.dtype());
        (self.smoothing).map_or(own, |share| (1.0 - share) * own + share * (all() / classes))
    }

    fn weighted(&self, x: Value<'b>) -> Value<'b> {
        self.weights.map_or(x, |weights| weights * x)
    }

    fn total(&self, x: Value<'b>) -> Value<'b> {
        sum(x, Axes::one(self.axis))
    }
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
