//! Resampling, one axis at a time, as a weighted sum of a few gathers.

use super::{Call, Definition, one};
use crate::net::{Term, size};
use actlow_ir::{Dim, Error, Func, Interval};

pub(super) const OPS: &[Definition] = &[one("Resize", resize)];

/// The size of an axis before and after, and the scale that the model gave.
#[derive(Clone, Copy)]
struct Stretch {
    from: f64,
    to: f64,
    scale: f64,
}

/// Where in the input an output position lies.
type Mapping = fn(f64, Stretch) -> f64;

enum Filter {
    Nearest(fn(f64) -> f64),
    Linear,
    /// Keys's cubic, with this coefficient.
    Cubic(f64),
}

fn resize<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    c.ignore(&["extrapolation_value"]);
    c.only("antialias", 0)?;
    c.only("exclude_outside", 0)?;
    if c.opset < 11 || c.text("keep_aspect_ratio_policy", "stretch") != "stretch" {
        return Err(c.unsupported("this form of it"));
    }
    let (mut x, _region, mapping, filter) = (c.input(0)?, c.optional(1), mapping(c)?, filter(c)?);
    let axes = c
        .ints("axes")
        .map_or_else(|| (0..x.rank() as i64).collect(), <[i64]>::to_vec);
    let scales = c.optional(2).inspect(|&scales| c.heed(scales));
    let scales = scales.map(Term::value).transpose()?.flatten();
    let scales = scales
        .map(|scales| scales.values().into_owned())
        .unwrap_or_default();
    let sizes = if c.optional(3).is_some() {
        c.sizes(3, "sizes")?
    } else {
        Vec::new()
    };
    for (number, &axis) in axes.iter().enumerate() {
        let (own, scale) = (
            x.dim(axis)?,
            scales.get(number).map(|&scale| f64::from(scale as f32)),
        );
        let length = match (sizes.get(number), scale, size(&own)) {
            (Some(given), ..) => given.clone(),
            (_, Some(scale), Some(own)) => Dim::fixed((own as f32 * scale as f32) as i64),
            (_, Some(scale), None) if scale.fract() == 0.0 => &own * &Dim::fixed(scale as i64),
            _ => c.open_size(number),
        };
        if length != own || scale.is_some_and(|scale| scale != 1.0) {
            let sizes = size(&own)
                .zip(size(&length))
                .map(|(from, to)| (from as f64, to as f64));
            let stretch = sizes.map(|(from, to)| Stretch {
                from,
                to,
                scale: scale.unwrap_or(to / from),
            });
            x = resample(x, x.axis(axis)?, &length, stretch, mapping, &filter)?;
        }
    }
    Ok(x)
}

fn resample<'d>(
    x: Term<'d>,
    axis: usize,
    length: &Dim,
    stretch: Option<Stretch>,
    mapping: Mapping,
    filter: &Filter,
) -> Result<Term<'d>, Error> {
    let tap = |round: &dyn Fn(f64) -> f64| {
        let source = stretch
            .map(|it| move |at| Some(round(mapping(at as f64, it)).min(it.from - 1.0) as usize));
        x.take(axis, length, source, None)
    };
    let (offsets, range) = match filter {
        Filter::Nearest(round) => return tap(round),
        Filter::Linear => (0..2, Interval::new(0.0, 1.0)),
        Filter::Cubic(a) => (-1..3, Interval::symmetric(1.0 + a.abs())),
    };
    let mut total: Option<Term<'d>> = None;
    for offset in offsets.map(f64::from) {
        let weight = stretch.map(|it| {
            move |at| filter.weight((mapping(at as f64, it).rem_euclid(1.0) - offset).abs())
        });
        let weights = x
            .draft
            .table(length, x.dtype(), range, weight)
            .along(axis, x.rank())?;
        total = Some(super::activations::biased(
            tap(&|at| at.floor() + offset)?.with(Func::Mul, weights)?,
            total,
        )?);
    }
    Ok(total.unwrap_or(x))
}

impl Filter {
    fn weight(&self, distance: f64) -> f64 {
        match *self {
            Self::Cubic(a) if distance <= 1.0 => {
                ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0
            }
            Self::Cubic(a) => a * (((distance - 5.0) * distance + 8.0) * distance - 4.0),
            _ => 1.0 - distance,
        }
    }
}

fn mapping(c: &Call<'_, '_>) -> Result<Mapping, Error> {
    Ok(
        match c
            .text("coordinate_transformation_mode", "half_pixel")
            .as_str()
        {
            "half_pixel" => |at, it| (at + 0.5) / it.scale - 0.5,
            "pytorch_half_pixel" => |at, it| {
                if it.to > 1.0 {
                    (at + 0.5) / it.scale - 0.5
                } else {
                    0.0
                }
            },
            "align_corners" => |at, it| {
                if it.to > 1.0 {
                    at * (it.from - 1.0) / (it.to - 1.0)
                } else {
                    0.0
                }
            },
            "asymmetric" => |at, it| at / it.scale,
            other => return Err(c.unsupported(format!("the coordinates `{other}`"))),
        },
    )
}

fn filter(c: &Call<'_, '_>) -> Result<Filter, Error> {
    let (rounding, coefficient) = (
        c.text("nearest_mode", "round_prefer_floor"),
        c.float("cubic_coeff_a", -0.75),
    );
    Ok(
        match (c.text("mode", "nearest").as_str(), rounding.as_str()) {
            ("linear", _) => Filter::Linear,
            ("cubic", _) => Filter::Cubic(coefficient),
            ("nearest", "floor") => Filter::Nearest(f64::floor),
            ("nearest", "ceil") => Filter::Nearest(f64::ceil),
            ("nearest", "round_prefer_floor") => Filter::Nearest(|at| (at - 0.5).ceil()),
            ("nearest", "round_prefer_ceil") => Filter::Nearest(|at| (at + 0.5).floor()),
            (mode, _) => return Err(c.unsupported(format!("the mode `{mode}`"))),
        },
    )
}
