//! Fused attention, and rotary position embeddings.

use super::activations::biased;
use super::shapes::iota;
use super::{Call, Definition, many, one};
use crate::net::{Term, formula, size};
use actlow_ir::{DType, Dim, Error, Func, Type};

pub(super) const OPS: &[Definition] = &[
    many("Attention", standard),
    one("com.microsoft.Attention", packed),
    many("com.microsoft.MultiHeadAttention", separate),
    one("RotaryEmbedding", |c| {
        rotary(c, c.input(1)?, c.input(2)?, c.optional(3))
    }),
    one("com.microsoft.RotaryEmbedding", |c| {
        c.only("is_packed_batching", 0)?;
        let (x, positions) = (c.input(0)?, c.input(1)?);
        // A single number is the position of the first token.
        let positions = if positions.rank() < 2 {
            iota(c, &x.dim(-2)?)?
                .with_rank(2)?
                .with(Func::Add, positions)?
        } else {
            positions
        };
        if c.float("scale", 1.0) != 1.0 {
            return Err(c.unsupported("its scale"));
        }
        rotary(c, c.input(2)?, c.input(3)?, Some(positions))
    }),
];

/// From `[batch, sequence, heads * size]` to `[batch, heads, sequence, size]`, unless it is that.
fn by_head<'d>(x: Term<'d>, heads: Option<i64>) -> Result<Term<'d>, Error> {
    if x.rank() == 4 {
        return Ok(x);
    }
    let [batch, length, _] = x.dims()?;
    let heads = Dim::fixed(
        heads
            .filter(|&heads| heads > 0)
            .ok_or_else(|| Error::new("it needs its number of heads"))?,
    );
    x.regroup(
        2..3,
        &[heads.clone(), x.remaining(&[batch, length, heads])?],
    )?
    .swap(1, 2)
}

/// The inverse of [`by_head`], where `like` has three axes.
fn joined<'d>(x: Term<'d>, like: Term<'d>) -> Result<Term<'d>, Error> {
    if like.rank() == 4 {
        Ok(x)
    } else {
        x.swap(1, 2)?.regroup(2..4, &[&x.dim(1)? * &x.dim(3)?])
    }
}

/// Scaled products of queries and keys, on the way to a softmax.
struct Scores<'d>(Term<'d>);

impl<'d> Scores<'d> {
    fn of(c: &Call<'_, 'd>, queries: Term<'d>, keys: Term<'d>) -> Result<Self, Error> {
        let width = c
            .draft
            .sizes(vec![queries.dim(3)?], Type::scalar(queries.dtype()));
        let scale = match c.float("scale", 0.0) {
            0.0 => width.map(Func::Rsqrt)?,
            given => c.scalar(given, queries.dtype()),
        };
        Ok(Self(
            queries
                .matmul(shared(keys, queries)?.swap(2, 3)?)?
                .with(Func::Mul, scale)?,
        ))
    }

    /// Adds `penalty` where `kept` does not hold.
    fn masked(self, kept: Term<'d>, penalty: f64) -> Result<Self, Error> {
        let [zero, penalty] = [0.0, penalty].map(|x| kept.draft.scalar(x, self.0.dtype()));
        formula(
            [self.0, kept, zero, penalty],
            |[scores, kept, zero, penalty]| scores + kept.select(zero, penalty),
        )
        .map(Self)
    }

    /// Hides the keys after each query, where `past` keys come before the first.
    fn causal(self, c: &Call<'_, 'd>, past: Dim) -> Result<Self, Error> {
        let (queries, keys) = (
            iota(c, &self.0.dim(2)?)?.along(0, 2)?,
            iota(c, &self.0.dim(3)?)?,
        );
        let lowest = c.scalar(crate::net::finite(self.0.dtype()).lo, self.0.dtype());
        let past = c.draft.sizes(vec![past], Type::scalar(DType::I64));
        formula(
            [self.0, queries, keys, past, lowest],
            |[scores, query, key, past, lowest]| key.le(query + past).select(scores, lowest),
        )
        .map(Self)
    }

    /// Applies onnxruntime's mask: a length for each row, or a 1 for each key that counts.
    fn padded(self, c: &Call<'_, 'd>, mask: Option<Term<'d>>) -> Result<Self, Error> {
        let penalty = c.float("mask_filter_value", -10000.0);
        let Some(mask) = mask else { return Ok(self) };
        let (batch, one) = (mask.dim(0)?, Dim::fixed(1));
        let kept = match mask.rank() {
            1 if size(&batch)
                .zip(size(&self.0.dim(0)?))
                .is_none_or(|(a, b)| a == b) =>
            {
                iota(c, &self.0.dim(3)?)?.with(Func::Lt, mask.cast(DType::I64)?.along(0, 4)?)?
            }
            2 => mask
                .cast(DType::Bool)?
                .regroup(0..1, &[batch, one.clone(), one])?,
            3 => mask.cast(DType::Bool)?.regroup(0..1, &[batch, one])?,
            _ => return Err(c.unsupported("this form of mask")),
        };
        self.masked(kept, penalty)
    }

    fn weigh(self, values: Term<'d>) -> Result<Term<'d>, Error> {
        formula([self.0], |[scores]| scores.softmax(-1))?.matmul(shared(values, self.0)?)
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

/// Keys or values after those of earlier steps.
fn after<'d>(past: Option<Term<'d>>, x: Term<'d>) -> Result<Term<'d>, Error> {
    past.map_or(Ok(x), |past| past.concat(&[x], x.axis(2)?))
}

fn past_length(past: Option<Term<'_>>) -> Result<Dim, Error> {
    past.map_or(Ok(Dim::fixed(0)), |past| past.dim(2))
}

fn standard<'d>(c: &Call<'_, 'd>) -> Result<Vec<Term<'d>>, Error> {
    c.ignore(&["qk_matmul_output_mode"]);
    let ([q, k, v], heads) = (c.inputs()?, c.int("kv_num_heads"));
    let (keys, values) = (
        after(c.optional(4), by_head(k, heads)?)?,
        after(c.optional(5), by_head(v, heads)?)?,
    );
    let mut scores = Scores::of(c, by_head(q, c.int("q_num_heads"))?, keys)?;
    let cap = c.float("softcap", 0.0);
    if cap != 0.0 {
        scores = Scores(formula([scores.0], |[x]| cap * (x / cap).tanh())?);
    }
    let length = size(&keys.dim(2)?);
    scores = match c.optional(3) {
        Some(mask)
            if size(&mask.dim(-1)?)
                .zip(length)
                .is_some_and(|(own, all)| own < all) =>
        {
            return Err(c.unsupported("a mask shorter than the keys"));
        }
        Some(mask) if mask.dtype() == DType::Bool => scores.masked(mask, f64::NEG_INFINITY)?,
        mask => Scores(biased(scores.0, mask)?),
    };
    if c.flag("is_causal") {
        scores = scores.causal(c, past_length(c.optional(4))?)?;
    }
    Ok(vec![joined(scores.weigh(values)?, q)?, keys, values])
}

/// One product makes the queries, the keys and the values.
fn packed<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let x = c.input(0)?;
    let all = biased(x.matmul(c.input(1)?)?, c.optional(2))?;
    let [q, k, v] = thirds(c, all)?.map(|part| by_head(part, c.int("num_heads")));
    attend(
        c,
        [q?, k?, v?],
        [c.optional(3), c.optional(5)],
        Dim::fixed(0),
    )
    .and_then(|result| joined(result, x))
}

fn thirds<'d>(c: &Call<'_, 'd>, all: Term<'d>) -> Result<[Term<'d>; 3], Error> {
    if c.ints("qkv_hidden_sizes")
        .is_some_and(|sizes| sizes.iter().any(|&size| size != sizes[0]))
    {
        return Err(c.unsupported("values of another size than the keys"));
    }
    let (axis, total) = (all.axis(-1)?, all.dim(-1)?);
    let third = c.draft.symbols().steps(&total, 3);
    let [q, k, v] = [0, 1, 2].map(|part| all.slice(axis, &(&third * &Dim::fixed(part)), &third, 1));
    Ok([q?, k?, v?])
}

fn separate<'d>(c: &Call<'_, 'd>) -> Result<Vec<Term<'d>>, Error> {
    if c.optional(2).is_none() {
        return Err(c.unsupported("packed operands"));
    }
    let biases = c.optional(3).map(|bias| thirds(c, bias)).transpose()?;
    let part = |number: usize| {
        let x = c.input(number)?;
        by_head(
            biased(
                x,
                biases
                    .filter(|_| x.rank() == 3)
                    .map(|biases| biases[number]),
            )?,
            c.int("num_heads"),
        )
    };
    let (keys, values) = (
        after(c.optional(6), part(1)?)?,
        after(c.optional(7), part(2)?)?,
    );
    let result = attend(
        c,
        [part(0)?, keys, values],
        [c.optional(4), c.optional(5)],
        past_length(c.optional(6))?,
    )?;
    Ok(vec![joined(result, c.input(0)?)?, keys, values])
}

fn attend<'d>(
    c: &Call<'_, 'd>,
    [q, k, v]: [Term<'d>; 3],
    [mask, bias]: [Option<Term<'d>>; 2],
    past: Dim,
) -> Result<Term<'d>, Error> {
    let scores = Scores(biased(Scores::of(c, q, k)?.0, bias)?).padded(c, mask)?;
    if c.flag("unidirectional") {
        scores.causal(c, past)?
    } else {
        scores
    }
    .weigh(v)
}

/// Turns pairs of each head's first elements by angles that a table gives for each position.
fn rotary<'d>(
    c: &Call<'_, 'd>,
    cos: Term<'d>,
    sin: Term<'d>,
    positions: Option<Term<'d>>,
) -> Result<Term<'d>, Error> {
    c.ignore(&["rotary_embedding_dim"]);
    let (input, pairs, is_interleaved) = (c.input(0)?, cos.dim(-1)?, c.flag("interleaved"));
    let turned = &pairs * &Dim::fixed(2);
    let heads = c.int("num_heads").filter(|&heads| heads > 0).or(input
        .dim(-1)?
        .divide(&turned)
        .and_then(|heads| heads.as_whole()));
    let x = by_head(input, heads)?;
    let [cos, sin] = [cos, sin].map(|table| {
        let rows = positions.map_or(Ok(table), |positions| table.gather(0, positions))?;
        rows.regroup(0..1, &[rows.dim(0)?, Dim::fixed(1)])
    });
    let (cos, sin, zero) = (cos?, sin?, Dim::fixed(0));
    let (second, step) = if is_interleaved {
        (Dim::fixed(1), 2)
    } else {
        (pairs.clone(), 1)
    };
    let operands = [
        x.slice(3, &zero, &pairs, step)?,
        x.slice(3, &second, &pairs, step)?,
        cos,
        sin,
    ];
    let real = formula(operands, |[a, b, cos, sin]| a * cos - b * sin)?;
    let imaginary = formula(operands, |[a, b, cos, sin]| a * sin + b * cos)?;
    let mut result = real.concat(&[imaginary], 3)?;
    if is_interleaved {
        result = result
            .regroup(3..4, &[Dim::fixed(2), pairs])?
            .swap(3, 4)?
            .regroup(3..5, std::slice::from_ref(&turned))?;
    }
    let rest = x.slice(3, &turned, &(&x.dim(3)? - &turned), 1)?;
    joined(result.concat(&[rest], 3)?, input)
}
