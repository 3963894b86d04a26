//! Fused attention.

use super::activations::biased;
use super::rotary::rotated;
use super::scores::Scores;
use super::shapes::iota;
use super::{Call, Definition, many, one};
use crate::net::{Indexing, Term, formula, size};
use actlow_ir::{DType, Dim, Error, Func, Type};

pub(super) const OPS: &[Definition] = &[
    many("Attention", standard),
    one("com.microsoft.Attention", packed),
    many("com.microsoft.MultiHeadAttention", separate),
    many("com.microsoft.GroupQueryAttention", grouped),
];

/// From `[batch, sequence, heads * size]` to `[batch, heads, sequence, size]`, unless it is that.
pub(super) fn by_head<'d>(x: Term<'d>, heads: Option<i64>) -> Result<Term<'d>, Error> {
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
pub(super) fn joined<'d>(x: Term<'d>, like: Term<'d>) -> Result<Term<'d>, Error> {
    if like.rank() == 4 {
        Ok(x)
    } else {
        x.swap(1, 2)?.regroup(2..4, &[&x.dim(1)? * &x.dim(3)?])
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
    let mut scores = Scores::of(c, by_head(q, c.int("q_num_heads"))?, keys)?.capped(c)?;
    let length = size(&keys.dim(2)?);
    scores = match c.optional(3) {
        Some(mask)
            if size(&mask.dim(-1)?)
                .zip(length)
                .is_some_and(|(own, all)| own < all) =>
        {
            return Err(c.unsupported("a mask shorter than the keys"));
        }
        Some(mask) if mask.dtype() == DType::Bool => scores.masked(mask)?,
        mask => scores.biased(mask)?,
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
    let scores = Scores::of(c, q, k)?.biased(bias)?.padded(c, mask)?;
    if c.flag("unidirectional") {
        scores.causal(c, past)?
    } else {
        scores
    }
    .weigh(v)
}

/// Causal attention over a cache, of which each row of the batch has filled its own length.
fn grouped<'d>(c: &Call<'_, 'd>) -> Result<Vec<Term<'d>>, Error> {
    // Converters write -1 for a flag that is off.
    if c.int("smooth_softmax") == Some(1) {
        return Err(c.unsupported("a smooth softmax"));
    }
    let [mut q, mut k, v] = grouped_heads(c)?;
    let (length, total) = (q.dim(2)?, c.sizes(6, "length")?.pop());
    let total = total.ok_or_else(|| Error::new("it lacks its total length"))?;
    let past = past_length(c.optional(3))?;
    let room = c.draft.symbols().max(&total, &past);
    let last = c.input(5)?.cast(DType::I64)?.along(0, 4)?;
    let new = c
        .draft
        .sizes(vec![length.clone()], Type::scalar(DType::I64));
    let filled = formula([last, new], |[last, new]| (last + 1.0 - new).maximum(0.0))?;
    let places = iota(c, &length)?.along(2, 4)?.with(Func::Add, filled)?;
    let is_interleaved = c.int("rotary_interleaved") == Some(1);
    let (tables, positions) = (c.optional(7).zip(c.optional(8)), c.optional(9));
    if c.int("do_rotary") == Some(1) {
        let tables = tables.ok_or_else(|| Error::new("it lacks its tables of angles"))?;
        let positions = positions.map_or(places.reshape(vec![places.dim(0)?, length]), Ok)?;
        let turn = |x| rotated(x, tables.into(), Some(positions), is_interleaved);
        (q, k) = (turn(q)?, turn(k)?);
    }
    let slots = iota(c, &room)?;
    let keys = cached(c.optional(3), k, slots, filled)?;
    let values = cached(c.optional(4), v, slots, filled)?;
    let window = c.int("local_window_size").filter(|&window| window > 0);
    let seen = formula([slots, places, last], |[slot, place, last]| {
        let before = slot.le(place.minimum(last));
        window.map_or(before, |window| before & slot.gt(place - window as f64))
    })?;
    let scores = Scores::of(c, q, keys)?.capped(c)?.biased(c.optional(10))?;
    let result = scores.masked(seen)?.weigh(values)?;
    Ok(vec![joined(result, c.input(0)?)?, keys, values])
}

/// The queries, the keys and the values, which may all be packed in the first operand.
fn grouped_heads<'d>(c: &Call<'_, 'd>) -> Result<[Term<'d>; 3], Error> {
    let (own, shared) = (c.count("num_heads")?, c.count("kv_num_heads")?);
    let parts = [(0, 0, own), (1, own, shared), (2, own + shared, shared)];
    let [q, k, v] = match c.optional(1) {
        Some(_) => parts.map(|(number, _, heads)| by_head(c.input(number)?, Some(heads))),
        None => {
            let all = by_head(c.input(0)?, Some(own + 2 * shared))?;
            parts.map(|(_, first, heads)| all.slice(1, &Dim::fixed(first), &Dim::fixed(heads), 1))
        }
    };
    Ok([q?, k?, v?])
}

/// A cache with these `slots`: what each row had `filled` of the `past`, then `x`, and then zeros.
fn cached<'d>(
    past: Option<Term<'d>>,
    x: Term<'d>,
    slots: Term<'d>,
    filled: Term<'d>,
) -> Result<Term<'d>, Error> {
    let (draft, slots) = (x.draft, slots.along(2, 4)?);
    let mut shape = x.shape();
    shape[2] = Dim::fixed(1);
    let zeros = draft.scalar(0.0, x.dtype()).broadcast(shape.clone())?;
    let [old, new] = [past_length(past)?, x.dim(2)?]
        .map(|size| draft.sizes(vec![size], Type::scalar(DType::I64)));
    let sources = formula([slots, filled, old, new], |[slot, filled, old, new]| {
        slot.lt(filled)
            .select(slot, old + (slot - filled).minimum(new))
    })?;
    shape[2] = slots.dim(2)?;
    let all = after(past, x)?.concat(&[zeros], 2)?;
    all.pick(Indexing::Along(2), sources.broadcast(shape)?)
}
