//! Operators that make a tensor from attributes or sizes.

use super::{Call, Definition, one};
use crate::net::{Array, Format, Op, Term, formula};
use actlow_ir::{DType, Dim, Error, Func, Type};

pub(super) const OPS: &[Definition] = &[
    one("Constant", constant),
    one("ConstantOfShape", |c| {
        let value = c
            .tensor("value")?
            .unwrap_or_else(|| c.scalar(0.0, DType::F32));
        value.reshape(Vec::new())?.broadcast(c.sizes(0, "shape")?)
    }),
    one("Shape", |c| {
        let shape = c.input(0)?.shape();
        let rank = shape.len() as i64;
        let place = |axis: i64| {
            (if axis < 0 {
                axis.saturating_add(rank)
            } else {
                axis
            })
            .clamp(0, rank) as usize
        };
        let sizes = shape
            .get(place(c.int("start").unwrap_or(0))..place(c.int("end").unwrap_or(rank)))
            .unwrap_or_default();
        c.format.set(Some(Format::Plain(DType::I64)));
        Ok(c.draft
            .sizes(sizes.to_vec(), Type::new(DType::I64, [sizes.len() as i64])))
    }),
    one("Size", |c| {
        Ok(c.draft.sizes(
            vec![Dim::product(&c.input(0)?.shape())],
            Type::scalar(DType::I64),
        ))
    }),
    one("Range", range),
    one("Trilu", triangle),
];

fn constant<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let vector = |values: Vec<f64>, dtype| {
        c.draft
            .constant(Array::new(vec![values.len()], values), dtype)
    };
    let given = [
        c.tensor("value")?,
        c.int("value_int")
            .map(|int| c.scalar(int as f64, DType::I64)),
        c.attribute("value_float")
            .map(|_| c.scalar(c.float("value_float", 0.0), DType::F32)),
        c.ints("value_ints")
            .map(|ints| vector(ints.iter().map(|&int| int as f64).collect(), DType::I64)),
        c.attribute("value_floats").map(|it| {
            vector(
                it.floats.iter().map(|&float| float.into()).collect(),
                DType::F32,
            )
        }),
    ];
    given
        .into_iter()
        .flatten()
        .next()
        .ok_or_else(|| c.unsupported("sparse tensors and strings"))
}

/// The positions from 0 up to `length`.
pub(super) fn iota<'d>(c: &Call<'_, 'd>, length: &Dim) -> Result<Term<'d>, Error> {
    c.draft
        .push(Op::Iota, &[], Type::new(DType::I64, [length.clone()]))
}

fn range<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    c.ignore(&["stash_type"]);
    let [start, limit, delta] = c.inputs()?.map(|operand| operand.reshape(Vec::new()));
    let [start, limit, delta] = [start?, limit?, delta?];
    c.heed(limit);
    let length = range_length([start, limit, delta])?.unwrap_or_else(|| c.open_size(0));
    let mut values = iota(c, &length)?.cast(start.dtype())?;
    for (func, operand, identity) in [(Func::Mul, delta, 1.0), (Func::Add, start, 0.0)] {
        if operand.splat() != Some(identity) {
            values = values.with(func, operand)?;
        }
    }
    Ok(values)
}

fn range_length(operands: [Term<'_>; 3]) -> Result<Option<Dim>, Error> {
    let [start, limit, delta] =
        operands.map(|operand| Ok::<_, Error>(operand.value()?.map(|array| array.values()[0])));
    match (start?, limit?, delta?) {
        (_, _, Some(0.0)) => Err(Error::new("its step is 0")),
        (Some(start), Some(limit), Some(delta)) => Ok(Some(Dim::fixed(
            ((limit - start) / delta).ceil().max(0.0) as i64,
        ))),
        (_, _, Some(delta)) if operands[0].dtype().is_int() && delta.abs() < Dim::MAX as f64 => {
            let [start, limit] = [0, 1].map(|number| {
                Ok::<_, Error>(operands[number].elements()?.and_then(|mut one| one.pop()?))
            });
            let span = start?
                .zip(limit?)
                .map(|(start, limit)| &(&limit - &start) * &Dim::fixed(delta.signum() as i64));
            Ok(span.map(|span| operands[0].draft.symbols().steps(&span, delta.abs() as i64)))
        }
        _ => Ok(None),
    }
}

fn triangle<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let (x, upper) = (c.input(0)?, c.int("upper") != Some(0));
    let (rows, columns) = (iota(c, &x.dim(-2)?)?.along(0, 2)?, iota(c, &x.dim(-1)?)?);
    let diagonal = c.optional(1).unwrap_or_else(|| c.scalar(0.0, DType::I64));
    formula(
        [rows, columns, diagonal, x, c.scalar(0.0, x.dtype())],
        |[row, column, diagonal, x, zero]| {
            let kept = if upper {
                (column - row).ge(diagonal)
            } else {
                (column - row).le(diagonal)
            };
            kept.select(x, zero)
        },
    )
}
