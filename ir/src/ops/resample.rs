//! Ops that read an image between its pixels. They are gathers, so their gradients are ordered scatters.

use super::parameter::X;
use super::positions::{along, flattened, float, integer_for, largest, widened};
use super::{Arguments, Definition, Kind, Parameter, formula};
use crate::{Axes, DType, Dim, Error, Fold, Func, Rule, Value};
use num_rational::Ratio;

const ALIGN_CORNERS: Parameter = Parameter::new("align_corners", Kind::Flag);

/// The batch and the channels come before the axes that are resampled.
const LEADING: usize = 2;

pub(super) const OPS: &[Definition] = &[
    formula(
        "interpolate",
        &[
            X,
            Parameter::new("size", Kind::Wholes).optional(),
            Parameter::new("scale_factor", Kind::Tensors).optional(),
            Parameter::new(
                "mode",
                Kind::Choice(&[
                    "nearest",
                    "nearest-exact",
                    "linear",
                    "bilinear",
                    "trilinear",
                ]),
            ),
            ALIGN_CORNERS,
        ],
        interpolate,
    ),
    formula(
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
    ),
];

fn interpolate<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let (mode, aligned, ty) = (a.choice("mode"), a.flag("align_corners"), a.x().ty());
    let linear = ["linear", "bilinear", "trilinear"];
    let linear = linear.iter().position(|&name| name == mode);
    let axes = linear.map_or(ty.rank().saturating_sub(LEADING).max(1), |at| at + 1);
    if ty.rank() != LEADING + axes {
        return Err(a.misused(format!(
            "with `mode=\"{mode}\"` needs {} axes, the batch and the channels first, not {ty}",
            LEADING + axes
        )));
    }
    let mut x = match linear {
        Some(_) => widened(float(a, "x")?),
        None if aligned => return Err(a.misused("takes `align_corners` only in a linear mode")),
        None => a.x(),
    };
    for (axis, stretch) in (LEADING..).zip(stretches(a, &ty.shape[LEADING..])?) {
        if stretch.from == stretch.to {
            continue;
        }
        let source = match mode {
            "nearest" => stretch.of_starts(x),
            "nearest-exact" => stretch.of_centres(x, false),
            _ if aligned => stretch.between_corners().of_starts(x),
            _ => stretch.of_centres(x, true),
        };
        let pick =
            |pixel: Value<'b>| x.gather(axis, along(pixel.cast(DType::I32), axis, ty.rank()));
        let below = source.floor();
        x = if linear.is_some() {
            let [low, high] = source.weights(below).map(|it| along(it, axis, ty.rank()));
            low * pick(below) + high * pick((below + 1.0).minimum(source.last))
        } else {
            pick(below)
        };
    }
    Ok(x.cast(ty.dtype))
}

/// How one axis is resized.
struct Stretch {
    from: Dim,
    to: Dim,
    /// The distance in the input between neighbours in the output, as a fraction.
    step: [Dim; 2],
}

/// One for each of the input's `sizes`, from `size` or `scale_factor`.
fn stretches(a: &Arguments<'_>, sizes: &[Dim]) -> Result<Vec<Stretch>, Error> {
    let (wanted, factors) = (a.dims("size"), a.list("scale_factor"));
    let given = wanted.len() + factors.len();
    if wanted.is_empty() == factors.is_empty() {
        return Err(a.misused("needs either `size` or `scale_factor`"));
    }
    if given != 1 && given != sizes.len() {
        let axes = sizes.len();
        return Err(a.misused(format!("is given {given} sizes for {axes} axes")));
    }
    let stretch = |(axis, from): (usize, &Dim)| match wanted.get(axis % given) {
        Some(to) => Ok(Stretch::new(from, to, [from.clone(), to.clone()])),
        None => Stretch::by(a, from, factors[axis % given]),
    };
    sizes.iter().enumerate().map(stretch).collect()
}

impl Stretch {
    fn new(from: &Dim, to: &Dim, [over, under]: [Dim; 2]) -> Self {
        let step = match (over.divide(&under), under.divide(&over)) {
            (Some(whole), _) => [whole, Dim::fixed(1)],
            (_, Some(whole)) => [Dim::fixed(1), whole],
            _ => [over, under],
        };
        Self {
            from: from.clone(),
            to: to.clone(),
            step,
        }
    }

    /// As in PyTorch, the factor itself sets the step, and the size is rounded down.
    fn by(a: &Arguments<'_>, from: &Dim, factor: Value<'_>) -> Result<Self, Error> {
        let factor = factor.as_f64().and_then(|factor| {
            let ratio = Ratio::<i32>::approximate_float(factor)?;
            (*ratio.numer() > 0).then_some((factor, ratio))
        });
        let (factor, ratio) =
            factor.ok_or_else(|| a.misused("needs positive constants as `scale_factor`"))?;
        let [over, under] = [ratio.numer(), ratio.denom()].map(|&it| Dim::fixed(it.into()));
        let to = match from.as_whole() {
            Some(size) => Dim::fixed((size as f64 * factor) as i64),
            None => (from * &over).divide(&under).ok_or_else(|| {
                Error::new(format!("{factor} times {from} is not whole at every size"))
                    .with_help("give `size`, or fix the size of that axis")
            })?,
        };
        Ok(Self::new(from, &to, [under, over]))
    }

    /// The step that takes the first and the last pixel to the first and the last.
    fn between_corners(&self) -> Self {
        let gaps = [&self.from, &self.to].map(|size| size - &Dim::fixed(1));
        Self::new(&self.from, &self.to, gaps)
    }

    /// `i * step`
    fn of_starts<'b>(&self, beside: Value<'b>) -> Source<'b> {
        self.source(beside, |i, [over, under]| (i * over, under))
    }

    /// `(i + 1/2) * step`, less 1/2 if it is to be measured from the first pixel's `centre`.
    fn of_centres<'b>(&self, beside: Value<'b>, centre: bool) -> Source<'b> {
        self.source(beside, |i, [over, under]| {
            let twice = (2.0 * i + 1.0) * over;
            let twice = if centre {
                (twice - under).maximum(0.0)
            } else {
                twice
            };
            (twice, 2.0 * under)
        })
    }

    fn source<'b>(
        &self,
        beside: Value<'b>,
        fraction: impl FnOnce(Value<'b>, [Value<'b>; 2]) -> (Value<'b>, Value<'b>),
    ) -> Source<'b> {
        let (builder, [over, under]) = (beside.builder(), &self.step);
        let most = |size: &Dim| largest(beside, size).max(1.0);
        let dtype =
            integer_for(4.0 * (most(&self.to) * most(over)).max(most(&self.from) * most(under)));
        let whole = |size: &Dim| builder.size(size, dtype);
        let positions = builder.iota(std::slice::from_ref(&self.to), 0, dtype);
        let (over, under) = fraction(positions, [whole(over), whole(under).maximum(1.0)]);
        Source {
            over,
            under,
            last: (whole(&self.from) - 1.0).minimum(DType::I32.largest() - 1.0),
            is_long: most(&self.from) > Source::SHORT,
        }
    }
}

/// Where each output pixel lies in the input, as a fraction of integers. A float would put one that
/// is on a boundary into either pixel, depending on the target.
struct Source<'b> {
    over: Value<'b>,
    under: Value<'b>,
    /// The input's last pixel.
    last: Value<'b>,
    is_long: bool,
}

impl<'b> Source<'b> {
    /// Up to here, a quotient in `f32` is within 1 of the real one.
    const SHORT: f64 = (1 << 19) as f64;

    /// The core has no integer division, so a float quotient is corrected by its exact remainder.
    fn floor(&self) -> Value<'b> {
        let dtype = self.over.dtype();
        let quotient = |x: Value<'b>| {
            let reach = f64::from(i32::MAX / 2 + 1) * if dtype == DType::I64 { 2.0 } else { 0.5 };
            self.share(x).floor().clamp(-reach, reach).cast(dtype)
        };
        let inside = |pixel: Value<'b>| pixel.clamp(0.0, self.last);
        let mut pixel = inside(quotient(self.over));
        if self.is_long {
            pixel = inside(pixel + quotient(self.rest(pixel)));
        }
        let rest = self.rest(pixel);
        inside(pixel + rest.ge(self.under) - rest.lt(0.0))
    }

    /// The weights of the pixel `below` and of the next.
    fn weights(&self, below: Value<'b>) -> [Value<'b>; 2] {
        let rest = self.rest(below).clamp(0.0, self.under);
        [self.under - rest, rest].map(|part| self.share(part).clamp(0.0, 1.0))
    }

    fn rest(&self, pixel: Value<'b>) -> Value<'b> {
        self.over - pixel * self.under
    }

    fn share(&self, x: Value<'b>) -> Value<'b> {
        x.cast(DType::F32) / self.under.cast(DType::F32)
    }
}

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
        let place = pixel_place(a, widened(normalised.reshape(&per_point)), size);
        let dtype = integer_for(4.0 * largest(x, size) + 4.0);
        let pixel = if is_linear {
            let side = along(
                a.builder.iota(&[Dim::fixed(2)], 0, dtype),
                LEADING + axis,
                per_point.len(),
            );
            let fraction = place - place.floor();
            weights.push(side.equals(0.0).select(1.0 - fraction, fraction));
            place.floor().cast(dtype) + side
        } else {
            nearest(place).cast(dtype)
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

/// Where a `normalised` coordinate, from -1 to 1 across the image, lies among `size` pixels.
fn pixel_place<'b>(a: &Arguments<'b>, normalised: Value<'b>, size: &Dim) -> Value<'b> {
    /// From here on, every `f32` is a whole number of periods of a reflection.
    const PERIODIC: f64 = (1 << 25) as f64;
    /// From here on, every neighbour of a point is outside the image.
    const OUTSIDE: f64 = 3.0;

    let mode = a.choice("padding_mode");
    let mut at = normalised;
    if mode == "reflection" {
        at = at.clamp(-PERIODIC, PERIODIC);
        at = at - 4.0 * ((at + 1.0) / 4.0).floor();
        at = at.gt(1.0).select(2.0 - at, at);
    }
    let from_edge = at.clamp(-OUTSIDE, OUTSIDE) + 1.0;
    let size = a.builder.size(size, DType::F32);
    let last = size - 1.0;
    let place = if a.flag("align_corners") {
        from_edge / 2.0 * last
    } else {
        (from_edge * size - 1.0) / 2.0
    };
    if mode == "zeros" {
        return place;
    }
    // Unlike a clamp, this has no slope on the border itself, as in PyTorch.
    place
        .le(0.0)
        .select(0.0, place.ge(last).select(last, place))
}

/// The nearest whole number, and the even one of two.
fn nearest(x: Value<'_>) -> Value<'_> {
    let below = x.floor();
    let is_odd = (2.0 * (below / 2.0).floor()).with(Func::Ne, below);
    let middle = below + 0.5;
    below + (x.gt(middle) | (x.equals(middle) & is_odd))
}
