//! Rotary position embeddings.

use super::attention::{by_head, joined};
use super::shapes::iota;
use super::{Call, Definition, one};
use crate::net::{Term, formula};
use actlow_ir::{Dim, Error, Func};

pub(super) const OPS: &[Definition] = &[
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

fn rotary<'d>(
    c: &Call<'_, 'd>,
    cos: Term<'d>,
    sin: Term<'d>,
    positions: Option<Term<'d>>,
) -> Result<Term<'d>, Error> {
    c.ignore(&["rotary_embedding_dim"]);
    let input = c.input(0)?;
    let whole_heads = input.dim(-1)?.divide(&(&cos.dim(-1)? * &Dim::fixed(2)));
    let heads = c.int("num_heads").filter(|&heads| heads > 0);
    let x = by_head(
        input,
        heads.or(whole_heads.and_then(|heads| heads.as_whole())),
    )?;
    joined(
        rotated(x, [cos, sin], positions, c.flag("interleaved"))?,
        input,
    )
}

/// Turns pairs of each head's first elements by angles that a table gives for each position.
pub(super) fn rotated<'d>(
    x: Term<'d>,
    [cos, sin]: [Term<'d>; 2],
    positions: Option<Term<'d>>,
    is_interleaved: bool,
) -> Result<Term<'d>, Error> {
    let pairs = cos.dim(-1)?;
    let turned = &pairs * &Dim::fixed(2);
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
    result.concat(&[rest], 3)
}
