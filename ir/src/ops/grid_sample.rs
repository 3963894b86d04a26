//! Reads an image at given points. It is one gather, so its gradient is an ordered scatter.

use super::interpolate::{ALIGN_CORNERS, LEADING};
use super::parameter::X;
use super::positions::{along, flattened, float, integer_for, largest, widened};
use super::{Arguments, Definition, Kind, Parameter, formula};
use crate::{Axes, DType, Dim, Error, Fold, Func, Rule, Value};

pub(super) const OPS: &[Definition] = &[formula(
    "grid_sample",
    &[
        X,
        Parameter::new("grid", Kind::Tensor),
        Parameter::new("mode", Kind::Choice(&["bilinear", "nearest"])),
        Parameter::new(
            "padding_mode",
            Kind::Choice(&["zeros", "border", "reflection"]),
        ),
        ALIGN_CORNERS,
    ],
    grid_sample,
)];

fn grid_sample<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let (x, grid) = (float(a, "x")?, float(a, "grid")?);
    let (shape, places) = sampled_shapes(a)?;
    let (leading, sizes) = shape.split_at(LEADING);
    let (one, points) = (Dim::fixed(1), Dim::product(&places));
    let is_linear = a.choice("mode") == "bilinear";
    // Between the channels and the points, each resampled axis has one for a point's neighbours.
    let per_point = [&shape[..1], &vec![one.clone(); 1 + sizes.len()], &[points]].concat();
    let (mut coordinates, mut weights) = (Vec::new(), Vec::new());
    for (axis, size) in sizes.iter().enumerate() {
        let component = Dim::fixed((sizes.len() - 1 - axis) as i64);
        let normalised = grid.slice(grid.rank() - 1, &component, &one, 1);
        let place = Place::of(a, widened(normalised.reshape(&per_point)), size);
        let dtype = integer_for(4.0 * largest(x, size) + 4.0);
        let pixel = if is_linear {
            let side = a.builder.iota(&[Dim::fixed(2)], 0, dtype);
            let side = along(side, LEADING + axis, per_point.len());
            let [low, high] = place.weights();
            weights.push(side.equals(0.0).select(low, high));
            place.below().cast(dtype) + side
        } else {
            place.nearest().cast(dtype)
        };
        let inside = pixel.ge(0.0) & pixel.lt(a.builder.size(size, dtype));
        coordinates.push(inside.select(pixel, f64::from(Rule::NOWHERE)));
    }
    let index = flattened(&coordinates, sizes);
    let around = index.ty().shape.split_off(LEADING.min(index.rank()));
    let index = index.reshape(&[shape[0].clone(), one, Dim::product(&around)]);
    let pixels = x.reshape(&[leading, &[Dim::product(sizes)]].concat());
    let mut sampled = pixels
        .gather(LEADING, index)
        .reshape(&[leading, &around].concat());
    if let Some(weight) = weights.into_iter().reduce(|a, b| a * b) {
        let neighbours: Axes = (LEADING..shape.len()).collect();
        sampled = (weight * widened(sampled)).reduce(Fold::Sum, neighbours);
    }
    Ok(sampled
        .reshape(&[leading, &places].concat())
        .cast(x.dtype()))
}

/// The shape of `x`, and the sizes of the result's resampled axes.
fn sampled_shapes(a: &Arguments<'_>) -> Result<(Vec<Dim>, Vec<Dim>), Error> {
    let (x, grid) = (a.x().ty(), a.value("grid").ty());
    match &grid.shape[..] {
        [batch, places @ .., components]
            if (4..=5).contains(&x.rank())
                && grid.rank() == x.rank()
                && *batch == x.shape[0]
                && *components == Dim::fixed(places.len() as i64) =>
        {
            Ok((x.shape, places.to_vec()))
        }
        _ => Err(Error::new(format!(
            "mismatched shapes: the grid {grid} cannot sample {x}"
        ))
        .with_help("an image [n, c, h, w] takes a grid [n, rows, columns, 2], with x before y")),
    }
}

/// Where a point lies along one axis, in pixels. It is measured from the middle, as the grid is,
/// since adding half the size would round a small coordinate away.
struct Place<'b> {
    /// The pixel at or before the middle.
    origin: Value<'b>,
    offset: Value<'b>,
}

impl<'b> Place<'b> {
    /// From here on, every `f32` is a whole number of periods of a reflection.
    const PERIODIC: f64 = (1 << 25) as f64;
    /// From here on, every neighbour of a point is outside the image.
    const OUTSIDE: f64 = 4.0;

    /// For a `normalised` coordinate, which runs from -1 to 1 across `size` pixels.
    fn of(a: &Arguments<'b>, mut normalised: Value<'b>, size: &Dim) -> Self {
        let mode = a.choice("padding_mode");
        if mode == "reflection" {
            let near = normalised.clamp(-Self::PERIODIC, Self::PERIODIC);
            let phase = near - 4.0 * ((near + 1.0) / 4.0).floor();
            normalised = phase.gt(1.0).select(2.0 - phase, phase);
        }
        let size = a.builder.size(size, DType::F32);
        let middle = (size - 1.0) / 2.0;
        let radius = if a.flag("align_corners") {
            middle
        } else {
            size / 2.0
        };
        let mut away = normalised.clamp(-Self::OUTSIDE, Self::OUTSIDE) * radius;
        if mode != "zeros" {
            // Unlike a clamp, this has no slope on the border itself, as in PyTorch.
            away = (away.le(-middle)).select(-middle, away.ge(middle).select(middle, away));
        }
        Self {
            origin: middle.floor(),
            offset: away + (middle - middle.floor()),
        }
    }

    fn below(&self) -> Value<'b> {
        self.origin + self.offset.floor()
    }

    /// The weights of the pixel [`Place::below`] and of the next.
    fn weights(&self) -> [Value<'b>; 2] {
        let below = self.offset.floor();
        [(below + 1.0) - self.offset, self.offset - below]
    }

    /// The nearest pixel, and the even one of two.
    fn nearest(&self) -> Value<'b> {
        let (below, halfway) = (self.below(), self.offset.floor() + 0.5);
        let is_odd = (2.0 * (below / 2.0).floor()).with(Func::Ne, below);
        below + (self.offset.gt(halfway) | (self.offset.equals(halfway) & is_odd))
    }
}
