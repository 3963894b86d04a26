//! Operators that only move elements.

use super::{Call, Definition, many, one};
use crate::net::{Term, size};
use actlow_ir::{Axes, Dim, Error};

pub(super) const OPS: &[Definition] = &[
    one("Reshape", reshape),
    one("Flatten", |c| {
        let (x, axis) = (c.input(0)?, c.int("axis").unwrap_or(1));
        let (shape, axis) = (
            x.shape(),
            if axis == x.rank() as i64 {
                x.rank()
            } else {
                x.axis(axis)?
            },
        );
        x.reshape(vec![
            Dim::product(&shape[..axis]),
            Dim::product(&shape[axis..]),
        ])
    }),
    one("Squeeze", squeeze),
    one("Unsqueeze", unsqueeze),
    one("Transpose", |c| {
        let x = c.input(0)?;
        let given = c.ints("perm").map(|perm| {
            perm.iter()
                .map(|&axis| x.axis(axis))
                .collect::<Result<Vec<_>, _>>()
        });
        x.transpose(&given.unwrap_or_else(|| Ok((0..x.rank()).rev().collect()))?)
    }),
    one("Expand", |c| {
        let x = c.input(0)?;
        x.broadcast(x.joint(&c.sizes(1, "shape")?)?)
    }),
    one("Concat", |c| {
        let (first, rest) = c.variadic()?;
        first.concat(
            &rest,
            first.axis(
                c.int("axis")
                    .ok_or_else(|| Error::new("it lacks its axis"))?,
            )?,
        )
    }),
    many("Split", split),
    one("Slice", slice),
    one("Tile", tile),
    one("Pad", pad),
    one("DepthToSpace", depth_to_space),
    one("SpaceToDepth", space_to_depth),
];

fn reshape<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let (x, mut shape, zero_is_zero) = (c.input(0)?, c.sizes(1, "shape")?, c.flag("allowzero"));
    for (axis, dim) in shape.iter_mut().enumerate() {
        if dim.as_whole() == Some(0) && !zero_is_zero {
            *dim = x.dim(axis as i64)?;
        }
    }
    if let Some(open) = shape.iter().position(|dim| dim.as_whole() == Some(-1)) {
        shape[open] = Dim::fixed(1);
        shape[open] = x.remaining(&shape)?;
    }
    x.reshape(shape)
}

fn squeeze<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let x = c.input(0)?;
    match c.wholes(1, "axes")? {
        Some(axes) => x.squeeze(x.axes(&axes)?),
        None if x.shape().iter().all(|dim| size(dim).is_some()) => {
            x.squeeze(Axes::all(x.rank()).without(x.ty().varying()))
        }
        None => Err(c.unsupported("a rank that depends on the sizes")),
    }
}

fn unsqueeze<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let (x, axes) = (c.input(0)?, c.wholes(1, "axes")?.unwrap_or_default());
    let rank = x.rank() + axes.len();
    let (added, mut sizes) = (x.with_rank(rank)?.axes(&axes)?, x.shape().into_iter());
    let dim = |axis| {
        if added.contains(axis) {
            Some(Dim::fixed(1))
        } else {
            sizes.next()
        }
    };
    x.reshape(
        (0..rank)
            .map(dim)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::new("it names an axis twice"))?,
    )
}

fn split<'d>(c: &Call<'_, 'd>) -> Result<Vec<Term<'d>>, Error> {
    c.ignore(&["num_outputs"]);
    let (x, parts) = (c.input(0)?, c.node.output.len().max(1));
    let axis = x.axis(c.int("axis").unwrap_or(0))?;
    let total = x.dim(axis as i64)?;
    let lengths = if c.elements(1, "split")?.is_some() {
        c.sizes(1, "split")?
    } else {
        let each = c.draft.symbols().steps(&total, parts as i64);
        let last = &total - &(&each * &Dim::fixed(parts as i64 - 1));
        [vec![each; parts - 1], vec![last]].concat()
    };
    let mut start = Dim::fixed(0);
    let part = |length: &Dim| {
        let part = x.slice(axis, &start, length, 1);
        start = &start + length;
        part
    };
    lengths.iter().map(part).collect()
}

fn slice<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let mut x = c.input(0)?;
    let (starts, ends) = (
        c.elements(1, "starts")?.unwrap_or_default(),
        c.elements(2, "ends")?.unwrap_or_default(),
    );
    let axes = c
        .wholes(3, "axes")?
        .unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = c
        .wholes(4, "steps")?
        .unwrap_or_else(|| vec![1; starts.len()]);
    if [ends.len(), axes.len(), steps.len()] != [starts.len(); 3] || steps.contains(&0) {
        return Err(Error::new(
            "it needs a start, an end and a step other than 0 for each axis",
        ));
    }
    for (number, (&axis, &step)) in axes.iter().zip(&steps).enumerate() {
        let (step, total) = (step.clamp(-1 << 40, 1 << 40), x.dim(axis)?);
        let (start, length) = span(c, &total, [&starts[number], &ends[number]], step)
            .unwrap_or_else(|| {
                let open = c.open_size(number);
                (open.clone(), c.draft.symbols().min(&open, &total))
            });
        x = x.slice(x.axis(axis)?, &start, &length, step)?;
    }
    Ok(x)
}

/// The first position and the length of a slice, if the signs of its bounds are known.
fn span(
    c: &Call<'_, '_>,
    total: &Dim,
    [start, end]: [&Option<Dim>; 2],
    step: i64,
) -> Option<(Dim, Dim)> {
    let (zero, mut symbols) = (Dim::fixed(0), c.draft.symbols());
    let back = Dim::fixed((step < 0).into());
    let mut place = |bound: &Dim, least: &Dim| {
        let from_start = if symbols.at_most(&zero, bound)? {
            bound.clone()
        } else {
            bound + total
        };
        let below_end = symbols.min(&from_start, &(total - &back));
        Some(symbols.max(&below_end, least))
    };
    let (start, end) = (
        place(start.as_ref()?, &zero)?,
        place(end.as_ref()?, &(&zero - &back))?,
    );
    let length = symbols.steps(&(&(&end - &start) * &Dim::fixed(step.signum())), step.abs());
    Some((start, if *total == zero { zero } else { length }))
}

fn tile<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let mut x = c.input(0)?;
    for (axis, repeats) in c
        .sizes(1, "repeats")?
        .iter()
        .enumerate()
        .filter(|(_, repeats)| !repeats.is_one())
    {
        let own = x.dim(axis as i64)?;
        x = x.take(
            axis,
            &(&own * repeats),
            size(&own).map(|own| move |at| Some(at % own)),
            None,
        )?;
    }
    Ok(x)
}

fn pad<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let (mut x, pads) = (c.input(0)?, c.elements(1, "pads")?.unwrap_or_default());
    let fill = c
        .optional(2)
        .unwrap_or(c.scalar(c.float("value", 0.0), x.dtype()))
        .reshape(Vec::new())?;
    let axes = c
        .wholes(3, "axes")?
        .unwrap_or_else(|| (0..x.rank() as i64).collect());
    if pads.len() != 2 * axes.len() {
        return Err(Error::new("it needs two pads for each axis"));
    }
    let mode = c.text("mode", "constant");
    let source: fn(i64, i64) -> Option<i64> = match mode.as_str() {
        "constant" => |at, size| (0..size).contains(&at).then_some(at),
        "edge" => |at, size| Some(at.min(size - 1).max(0)),
        "wrap" => |at, size| at.checked_rem_euclid(size),
        "reflect" => {
            |at, size| Some(size - 1 - (at.rem_euclid((2 * size - 2).max(1)) - (size - 1)).abs())
        }
        other => return Err(c.unsupported(format!("the mode `{other}`"))),
    };
    for (number, &axis) in axes.iter().enumerate() {
        let (own, before, after) = (x.dim(axis)?, &pads[number], &pads[number + axes.len()]);
        let length = before.as_ref().zip(after.as_ref()).map_or_else(
            || c.open_size(number),
            |(before, after)| &(&own + before) + after,
        );
        let [before, after] = [before, after].map(|pad| pad.as_ref().and_then(Dim::as_whole));
        if (before, after) != (Some(0), Some(0)) {
            // A negative pad crops, and only what is left is repeated.
            let source = before
                .zip(after)
                .zip(own.as_whole())
                .map(|((before, after), own)| {
                    let (start, kept) = (
                        -before.clamp(-own, 0),
                        own + before.clamp(-own, 0) + after.clamp(-own, 0),
                    );
                    move |at| {
                        source(at as i64 - before.max(0), kept).map(|from| (start + from) as usize)
                    }
                });
            x = x.take(
                x.axis(axis)?,
                &length,
                source,
                (mode == "constant").then_some(fill),
            )?;
        }
    }
    Ok(x)
}

fn depth_to_space<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let (x, block) = (c.input(0)?, Dim::fixed(c.count("blocksize")?));
    let [batch, _, height, width] = x.dims()?;
    let depth = x.remaining(&[
        batch.clone(),
        height.clone(),
        width.clone(),
        &block * &block,
    ])?;
    let blocks = match c.text("mode", "DCR").as_str() {
        "DCR" => x
            .regroup(1..2, &[block.clone(), block.clone(), depth.clone()])?
            .transpose(&[0, 3, 4, 1, 5, 2])?,
        _ => x
            .regroup(1..2, &[depth.clone(), block.clone(), block.clone()])?
            .transpose(&[0, 1, 4, 2, 5, 3])?,
    };
    blocks.reshape(vec![batch, depth, &height * &block, &width * &block])
}

fn space_to_depth<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let (x, side) = (c.input(0)?, c.count("blocksize")?);
    let ([batch, depth, height, width], block) = (x.dims()?, Dim::fixed(side));
    let [height, width] = [height, width].map(|size| c.draft.symbols().steps(&size, side));
    let blocks = x.regroup(
        2..4,
        &[height.clone(), block.clone(), width.clone(), block.clone()],
    )?;
    blocks.transpose(&[0, 3, 5, 1, 2, 4])?.reshape(vec![
        batch,
        &depth * &(&block * &block),
        height,
        width,
    ])
}
