//! Normalisations, and onnxruntime's fusions of them.

use super::activations::biased;
use super::reductions::{listed, mean, sum};
use super::{Call, Definition, many, one};
use crate::net::{Format, Term, formula};
use actlow_ir::{Axes, DType, Dim, Error, Func, Operand};

pub(super) const OPS: &[Definition] = &[
    many("LayerNormalization", |c| layer(c, Centre::Mean)),
    many("RMSNormalization", |c| layer(c, Centre::Zero)),
    many("SimplifiedLayerNormalization", |c| layer(c, Centre::Zero)),
    many("com.microsoft.SkipLayerNormalization", |c| {
        skip(c, Centre::Mean)
    }),
    many("com.microsoft.SkipSimplifiedLayerNormalization", |c| {
        skip(c, Centre::Zero)
    }),
    many("com.microsoft.EmbedLayerNormalization", embed),
    one("InstanceNormalization", |c| {
        let x = c.input(0)?;
        let normal = Norm::new(c, Centre::Mean, (2..x.rank()).collect(), 1e-5).of(x)?;
        affine(normal, channels(c, 1)?, Some(channels(c, 2)?))
    }),
    one("GroupNormalization", group),
    one("BatchNormalization", batch),
    one("MeanVarianceNormalization", |c| {
        let x = c.input(0)?;
        let axes = x.axes(c.ints("axes").unwrap_or(&[0, 2, 3]))?;
        let centred = x.with(Func::Sub, mean(x, axes)?)?;
        formula(
            [centred, mean(centred.with(Func::Mul, centred)?, axes)?],
            |[x, variance]| x / (variance.sqrt() + 1e-9),
        )
    }),
    one("LpNormalization", |c| {
        let (x, order) = (c.input(0)?, c.int("p").unwrap_or(2) as f64);
        let axis = x.axis(c.int("axis").unwrap_or(-1))? as i64;
        formula([x], |[x]| {
            let length = x.call(
                "norm",
                [
                    ("p", order.into_value(x.builder()).into()),
                    ("axis", axis.into()),
                    ("keepdims", true.into()),
                ],
            );
            x / length.equals(0.0).select(1.0, length)
        })
    }),
];

#[derive(Clone, Copy, PartialEq)]
enum Centre {
    Mean,
    Zero,
}

struct Norm {
    centre: Centre,
    axes: Axes,
    epsilon: f64,
    /// The type that the statistics are computed in, where the input's is narrower.
    stash: DType,
}

impl Norm {
    fn new(c: &Call<'_, '_>, centre: Centre, axes: Axes, epsilon: f32) -> Self {
        let stash = c
            .named_format("stash_type")
            .ok()
            .flatten()
            .map(Format::dtype);
        Self {
            centre,
            axes,
            epsilon: c.float("epsilon", epsilon),
            stash: stash.filter(|stash| stash.is_float()).unwrap_or(DType::F32),
        }
    }

    fn stashed<'d>(&self, x: Term<'d>) -> Result<Term<'d>, Error> {
        if x.dtype() == DType::F64 {
            Ok(x)
        } else {
            x.cast(self.stash)
        }
    }

    fn of<'d>(&self, x: Term<'d>) -> Result<Term<'d>, Error> {
        if self.axes.is_empty() {
            return Err(Error::new(format!("{} has no axes to normalise", x.ty())));
        }
        let op = if self.centre == Centre::Mean {
            "layer_norm"
        } else {
            "rms_norm"
        };
        let normal = formula([self.stashed(x)?], |[x]| {
            x.call(
                op,
                [
                    ("eps", self.epsilon.into_value(x.builder()).into()),
                    ("axis", listed(self.axes)),
                ],
            )
        });
        normal?.cast(x.dtype())
    }

    /// The mean, and the reciprocal of the deviation.
    fn statistics<'d>(&self, x: Term<'d>) -> Result<[Term<'d>; 2], Error> {
        let x = self.stashed(x)?;
        let middle = mean(x, self.axes)?;
        let centred = if self.centre == Centre::Mean {
            x.with(Func::Sub, middle)?
        } else {
            x
        };
        let variance = mean(centred.with(Func::Mul, centred)?, self.axes)?;
        Ok([
            middle,
            formula([variance], |[variance]| (variance + self.epsilon).rsqrt())?,
        ])
    }
}

fn affine<'d>(x: Term<'d>, gain: Term<'d>, bias: Option<Term<'d>>) -> Result<Term<'d>, Error> {
    biased(x.cast(gain.dtype())?.with(Func::Mul, gain)?, bias)
}

/// An operand with a value for each channel of the first.
fn channels<'d>(c: &Call<'_, 'd>, number: usize) -> Result<Term<'d>, Error> {
    let x = c.input(0)?;
    c.input(number)?.along(x.axis(1)?, x.rank())
}

fn layer<'d>(c: &Call<'_, 'd>, centre: Centre) -> Result<Vec<Term<'d>>, Error> {
    let [x, gain] = c.inputs()?;
    let norm = Norm::new(
        c,
        centre,
        (x.axis(c.int("axis").unwrap_or(-1))?..x.rank()).collect(),
        1e-5,
    );
    let mut results = vec![affine(norm.of(x)?, gain, c.optional(2))?];
    if c.node.output.len() > 1 {
        results.extend(&norm.statistics(x)?[usize::from(centre == Centre::Zero)..]);
    }
    Ok(results)
}

fn skip<'d>(c: &Call<'_, 'd>, centre: Centre) -> Result<Vec<Term<'d>>, Error> {
    let [x, skipped, gain] = c.inputs()?;
    let (shift, bias) = if centre == Centre::Mean {
        (c.optional(3), c.optional(4))
    } else {
        (None, c.optional(3))
    };
    let total = biased(x.with(Func::Add, skipped)?, bias)?;
    let norm = Norm::new(c, centre, Axes::one(total.axis(-1)?), 1e-12);
    let [middle, inverse] = norm.statistics(total)?;
    Ok(vec![
        affine(norm.of(total)?, gain, shift)?,
        middle,
        inverse,
        total,
    ])
}

fn embed<'d>(c: &Call<'_, 'd>) -> Result<Vec<Term<'d>>, Error> {
    c.ignore(&["mask_index_type"]);
    let (ids, [batch, length]) = (c.input(0)?, c.input(0)?.dims()?);
    let positions = c
        .optional(8)
        .map_or_else(|| super::shapes::iota(c, &length), Ok)?;
    let mut total = c.input(2)?.gather(c.input(2)?.axis(0)?, ids)?;
    for (table, indices) in [
        (c.optional(3), Some(positions)),
        (c.optional(4), c.optional(1)),
    ] {
        if let Some((table, indices)) = table.zip(indices) {
            total = total.with(Func::Add, table.gather(table.axis(0)?, indices)?)?;
        }
    }
    let normal = Norm::new(c, Centre::Mean, Axes::one(total.axis(-1)?), 1e-12).of(total)?;
    let lengths = match c.optional(7) {
        Some(mask) => sum(mask.cast(DType::I64)?, Axes::one(1))?
            .reshape(vec![batch])?
            .cast(DType::I32)?,
        None => c.scalar(0.0, DType::I32).broadcast(vec![batch])?,
    };
    Ok(vec![
        affine(normal, c.input(5)?, c.optional(6))?,
        lengths,
        total,
    ])
}

/// Before opset 21 the gain and the bias have a value for each group.
fn group<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let x = c.input(0)?;
    let mut shape = vec![x.dim(0)?, Dim::fixed(c.count("num_groups")?)];
    shape.push(x.remaining(&shape)?);
    let normal = Norm::new(c, Centre::Mean, Axes::one(2), 1e-5).of(x.reshape(shape)?)?;
    if c.opset < 21 {
        return affine(
            normal,
            c.input(1)?.along(1, 3)?,
            Some(c.input(2)?.along(1, 3)?),
        )?
        .reshape(x.shape());
    }
    affine(
        normal.reshape(x.shape())?,
        channels(c, 1)?,
        Some(channels(c, 2)?),
    )
}

fn batch<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    c.ignore(&["momentum"]);
    c.only("training_mode", 0)?;
    c.only("spatial", 1)?;
    let (x, epsilon) = (c.input(0)?, c.float("epsilon", 1e-5));
    let [gain, bias, middle, variance] =
        [1, 2, 3, 4].map(|number| channels(c, number)?.cast(x.dtype()));
    let normal = formula([x, middle?, variance?], |[x, middle, variance]| {
        (x - middle) / (variance + epsilon).sqrt()
    })?;
    affine(normal, gain?, Some(bias?))
}
