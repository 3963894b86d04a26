//! The steps that every fused attention takes between its two products.

use super::Call;
use super::activations::biased;
use super::shapes::iota;
use crate::net::{Term, formula, size};
use actlow_ir::{Axes, DType, Dim, Error, Fold, Func, Type};

/// Scaled products of queries and keys, on the way to a softmax. Fused kernels take that in `f32`.
#[derive(Clone, Copy)]
pub(super) struct Scores<'d> {
    values: Term<'d>,
    /// The keys that each query sees. Hiding the others takes no infinity.
    seen: Option<Term<'d>>,
}

impl<'d> Scores<'d> {
    pub fn of(c: &Call<'_, 'd>, queries: Term<'d>, keys: Term<'d>) -> Result<Self, Error> {
        let dtype = queries.dtype();
        let width = c.draft.sizes(vec![queries.dim(3)?], Type::scalar(dtype));
        let scale = match c.float("scale", 0.0) {
            0.0 => width.map(Func::Rsqrt)?,
            given => c.scalar(given, dtype),
        };
        let keys = shared(keys, queries)?.swap(2, 3)?;
        let products = queries.with(Func::Mul, scale)?.matmul(keys)?;
        let values = products.cast(if dtype == DType::F64 {
            dtype
        } else {
            DType::F32
        })?;
        Ok(Self { values, seen: None })
    }

    /// Holds the scores softly within the node's `softcap`, if it has one.
    pub fn capped(mut self, c: &Call<'_, 'd>) -> Result<Self, Error> {
        let cap = c.float("softcap", 0.0);
        if cap != 0.0 {
            self.values = formula([self.values], |[x]| cap * (x / cap).tanh())?;
        }
        Ok(self)
    }

    pub fn biased(self, bias: Option<Term<'d>>) -> Result<Self, Error> {
        let bias = bias
            .map(|bias| bias.cast(self.values.dtype()))
            .transpose()?;
        Ok(Self {
            values: biased(self.values, bias)?,
            ..self
        })
    }

    /// Hides each key where `seen` does not hold.
    pub fn masked(self, seen: Term<'d>) -> Result<Self, Error> {
        let seen = self
            .seen
            .map_or(Ok(seen), |own| own.with(Func::And, seen))?;
        Ok(Self {
            seen: Some(seen),
            ..self
        })
    }

    /// Hides the keys after each query, where `past` keys come before the first.
    pub fn causal(self, c: &Call<'_, 'd>, past: Dim) -> Result<Self, Error> {
        let queries = iota(c, &self.values.dim(2)?)?.along(0, 2)?;
        let keys = iota(c, &self.values.dim(3)?)?;
        let past = c.draft.sizes(vec![past], Type::scalar(DType::I64));
        self.masked(formula([queries, keys, past], |[query, key, past]| {
            key.le(query + past)
        })?)
    }

    /// Applies onnxruntime's mask: a length for each row, or a 1 for each key that counts.
    pub fn padded(self, c: &Call<'_, 'd>, mask: Option<Term<'d>>) -> Result<Self, Error> {
        let penalty = c.float("mask_filter_value", -10000.0);
        let Some(mask) = mask else { return Ok(self) };
        let (batch, one) = (mask.dim(0)?, Dim::fixed(1));
        let kept = match mask.rank() {
            1 if size(&batch)
                .zip(size(&self.values.dim(0)?))
                .is_none_or(|(a, b)| a == b) =>
            {
                iota(c, &self.values.dim(3)?)?
                    .with(Func::Lt, mask.cast(DType::I64)?.along(0, 4)?)?
            }
            2 => mask
                .cast(DType::Bool)?
                .regroup(0..1, &[batch, one.clone(), one])?,
            3 => mask.cast(DType::Bool)?.regroup(0..1, &[batch, one])?,
            _ => return Err(c.unsupported("this form of mask")),
        };
        let [zero, penalty] = [0.0, penalty].map(|x| c.scalar(x, self.values.dtype()));
        self.biased(Some(formula(
            [kept, zero, penalty],
            |[kept, zero, penalty]| kept.select(zero, penalty),
        )?))
    }

    /// Averages `values` by the softmax. A query that sees no key gets zeros.
    pub fn weigh(self, values: Term<'d>) -> Result<Term<'d>, Error> {
        /// Below the share that a row's largest score has of its softmax.
        const LEAST_SHARE: f64 = 0.25 / Dim::MAX as f64;
        let weights = match self.seen {
            None => formula([self.values], |[scores]| scores.softmax(-1))?,
            Some(seen) => formula([self.values, seen], |[scores, seen]| {
                let row = Axes::one(3);
                let lowered = seen.select(scores, scores.reduce(Fold::Min, row));
                let shares = seen.select(lowered.softmax(-1), 0.0);
                shares / shares.reduce(Fold::Sum, row).maximum(LEAST_SHARE)
            })?,
        };
        weights
            .cast(values.dtype())?
            .matmul(shared(values, self.values)?)
    }
}

/// Repeats each head of keys or values for the heads of `like` that share it.
fn shared<'d>(x: Term<'d>, like: Term<'d>) -> Result<Term<'d>, Error> {
    let (own, wanted) = (x.dim(1)?, like.dim(1)?);
    let group = size(&wanted)
        .zip(size(&own))
        .and_then(|(wanted, own)| wanted.checked_div(own))
        .filter(|&group| group > 0);
    if own == wanted {
        Ok(x)
    } else {
        x.take(
            1,
            &wanted,
            group.map(|group| move |head| Some(head / group)),
            None,
        )
    }
}
