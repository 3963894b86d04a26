//! Resizes an image. It is made of gathers, so its gradient is an ordered scatter.

use super::parameter::X;
use super::positions::{along, float, largest, widened};
use super::{Arguments, Definition, Kind, Parameter, formula};
use crate::{DType, Dim, Error, Value};
use num_rational::Ratio;

pub(super) const ALIGN_CORNERS: Parameter = Parameter::new("align_corners", Kind::Flag);

/// The batch and the channels come before the axes that are resampled.
pub(super) const LEADING: usize = 2;

pub(super) const OPS: &[Definition] = &[formula(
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
)];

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
        if stretch.from.as_whole() == Some(0) {
            return Err(a.misused(format!("cannot fill axis {axis} from an empty one")));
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
            low * pick(below) + high * pick(source.inside(below + 1.0))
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
        let reach = 2.0 * (most(&self.to) * most(over)).max(most(&self.from) * most(under));
        let is_short = reach <= Source::SHORT;
        let dtype = if is_short { DType::I32 } else { DType::I64 };
        // `n - 1` is no size where an axis is empty at launch, so it is computed from one.
        let whole = |size: &Dim| match size.terms().next() {
            Some((constant @ ..0, [])) if size.as_whole().is_none() => {
                builder.size(&(size - &Dim::fixed(constant)), dtype) + constant as f64
            }
            _ => builder.size(size, dtype),
        };
        let under = match under.as_whole() {
            Some(fixed) => whole(&Dim::fixed(fixed.max(1))),
            None => whole(under).maximum(1.0),
        };
        let positions = builder.iota(std::slice::from_ref(&self.to), 0, dtype);
        let (over, under) = fraction(positions, [whole(over), under]);
        let last = whole(&(&self.from - &Dim::fixed(1)));
        Source {
            over,
            under,
            last,
            is_short,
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
    is_short: bool,
}

impl<'b> Source<'b> {
    /// Up to this numerator, no rounding of an `f32` quotient is worth half a unit of it.
    const SHORT: f64 = (1 << 19) as f64;

    /// The core has no integer division, so a long quotient is corrected by its exact remainder.
    fn floor(&self) -> Value<'b> {
        if self.is_short {
            let inside = self.over.cast(DType::F32) + 0.5;
            return self.share(inside).floor().cast(DType::I32);
        }
        let reach = Dim::MAX as f64;
        let quotient = |x: Value<'b>| self.share(x).floor().clamp(-reach, reach).cast(DType::I64);
        let rough = self.inside(quotient(self.over));
        let near = self.inside(rough + quotient(self.rest(rough)));
        let rest = self.rest(near);
        self.inside(near + rest.ge(self.under) - rest.lt(0.0))
    }

    /// The nearest pixel that exists. No axis is launched with more than an `i32` can count.
    fn inside(&self, pixel: Value<'b>) -> Value<'b> {
        if self.is_short {
            pixel.minimum(self.last)
        } else {
            pixel.clamp(0.0, self.last.minimum(DType::I32.largest()))
        }
    }

    /// The weights of the pixel `below` and of the next.
    fn weights(&self, below: Value<'b>) -> [Value<'b>; 2] {
        let rest = self.rest(below).clamp(0.0, self.under);
        // The clamps change nothing, but bound the weights for a proof.
        [self.under - rest, rest].map(|part| self.share(part).clamp(0.0, 1.0))
    }

    fn rest(&self, pixel: Value<'b>) -> Value<'b> {
        self.over - pixel * self.under
    }

    fn share(&self, x: Value<'b>) -> Value<'b> {
        x.cast(DType::F32) / self.under.cast(DType::F32)
    }
}
