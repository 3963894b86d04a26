//! Convolution and pooling: each gathers its windows, and then multiplies or reduces them.

use super::activations::{biased, fused};
use super::reductions::{fold, mean, sum};
use super::{Call, Definition, one};
use crate::net::{Term, size};
use actlow_ir::{Axes, Dim, Error, Fold, Func, Interval};
use std::ops::Range;

pub(super) const OPS: &[Definition] = &[
    one("Conv", |c| {
        with_bias(c, convolve(c, c.input(0)?, c.input(1)?)?)
    }),
    one("com.microsoft.FusedConv", |c| {
        let convolved = with_bias(c, convolve(c, c.input(0)?, c.input(1)?)?)?;
        fused(c, biased(convolved, c.optional(3))?)
    }),
    one("ConvTranspose", |c| with_bias(c, spread(c)?)),
    one("MaxPool", largest),
    one("AveragePool", average),
    one("GlobalMaxPool", |c| {
        fold(c.input(0)?, Fold::Max, (2..c.input(0)?.rank()).collect())
    }),
    one("GlobalAveragePool", |c| {
        mean(c.input(0)?, (2..c.input(0)?.rank()).collect())
    }),
];

/// How a window moves along one axis.
struct Window {
    taps: i64,
    stride: i64,
    dilation: i64,
    /// The number of places at which it stops.
    stops: Dim,
    /// The size of the axis and the padding at each end, unless those are symbolic.
    extent: Option<(i64, [i64; 2])>,
    is_padded: bool,
    is_transposed: bool,
}

impl Window {
    /// A window for each axis of `x` after the channels.
    fn all(
        c: &Call<'_, '_>,
        x: Term<'_>,
        kernel: &[i64],
        is_transposed: bool,
    ) -> Result<Vec<Self>, Error> {
        let rank = kernel.len();
        let list = |name, length: usize, least: i64| {
            let list = c.ints(name).map_or(vec![least; length], <[i64]>::to_vec);
            let is_valid =
                list.len() == length && list.iter().all(|number| (least..1 << 20).contains(number));
            is_valid.then_some(list).ok_or_else(|| {
                Error::new(format!("its {name} do not suit a window of {rank} axes"))
            })
        };
        if x.rank() != rank + 2 || kernel.iter().any(|taps| !(1..1 << 20).contains(taps)) {
            return Err(Error::new(format!(
                "a window of {kernel:?} does not fit {}",
                x.ty()
            )));
        }
        let (strides, dilations, pads) = (
            list("strides", rank, 1)?,
            list("dilations", rank, 1)?,
            list("pads", 2 * rank, 0)?,
        );
        let extras = if is_transposed {
            list("output_padding", rank, 0)?
        } else {
            vec![0; rank]
        };
        let (mode, rounds_up) = (c.text("auto_pad", "NOTSET"), c.flag("ceil_mode"));
        let is_same = mode.starts_with("SAME");
        if is_same && is_transposed {
            return Err(c.unsupported(format!("`auto_pad` = {mode}")));
        }
        let window = |(axis, own): (usize, &Dim)| {
            let (taps, stride, dilation) = (kernel[axis], strides[axis], dilations[axis]);
            let (reach, mut pads, mut symbols) = (
                (taps - 1) * dilation,
                [pads[axis], pads[axis + rank]],
                c.draft.symbols(),
            );
            let stops = match () {
                _ if is_transposed => {
                    &(own * &Dim::fixed(stride))
                        + &Dim::fixed(reach + 1 + extras[axis] - stride - pads[0] - pads[1])
                }
                _ if is_same => symbols.steps(own, stride),
                // A last window may overhang, but must start before the padding at the end.
                _ if rounds_up => symbols.steps(
                    &(own + &Dim::fixed(pads[0] + (pads[1] - reach + stride - 1).min(0))),
                    stride,
                ),
                _ => symbols.steps(&(own + &Dim::fixed(pads[0] + pads[1] - reach)), stride),
            };
            if let (true, Some(own), Some(stops)) = (is_same, own.as_whole(), stops.as_whole()) {
                let total = ((stops - 1) * stride + reach + 1 - own).max(0);
                let before = (total + i64::from(mode == "SAME_LOWER")) / 2;
                pads = [before, total - before];
            }
            let is_padded = pads != [0, 0] || is_same || is_transposed || rounds_up;
            Self {
                taps,
                stride,
                dilation,
                stops,
                extent: own.as_whole().map(|own| (own, pads)),
                is_padded,
                is_transposed,
            }
        };
        Ok(x.shape()[2..].iter().enumerate().map(window).collect())
    }

    /// The position that a tap reads at a stop, which may lie in the padding.
    fn position(&self, stop: i64, tap: i64) -> Option<i64> {
        let (_, [before, _]) = self.extent?;
        let spaced = stop + before - tap * self.dilation;
        match self.is_transposed {
            true => (spaced % self.stride == 0).then(|| spaced / self.stride),
            false => Some(stop * self.stride + tap * self.dilation - before),
        }
    }

    fn source(&self, stop: i64, tap: i64) -> Option<usize> {
        let (size, _) = self.extent?;
        self.position(stop, tap)
            .filter(|at| (0..size).contains(at))
            .map(|at| at as usize)
    }

    /// The taps of a pool's stop that read the tensor, or its padding too.
    fn inside(&self, stop: i64, with_padding: bool) -> Range<i64> {
        let (size, pads) = self.extent.unwrap_or_default();
        let [before, after] = if with_padding { pads } else { [0, 0] };
        let first = stop * self.stride - pads[0];
        let reaching = |position: i64| {
            let taps = (position - first + self.dilation - 1).div_euclid(self.dilation);
            taps.clamp(0, self.taps)
        };
        reaching(-before)..reaching(size + after)
    }
}

/// Gives each axis after the channels an axis of stops and an axis of taps. A tap in the padding
/// reads `fill`, or else repeats another of its window.
fn unfold<'d>(
    mut x: Term<'d>,
    windows: &[Window],
    fill: Option<Term<'d>>,
) -> Result<Term<'d>, Error> {
    for (number, window) in windows.iter().enumerate().rev() {
        let source = |at: usize| {
            let (stop, tap) = (at as i64 / window.taps, at as i64 % window.taps);
            let other = || window.inside(stop, false).next().filter(|_| fill.is_none());
            window
                .source(stop, tap)
                .or_else(|| window.source(stop, other()?))
        };
        let (axis, sizes) = (2 + number, [window.stops.clone(), Dim::fixed(window.taps)]);
        let taken = x.take(
            axis,
            &Dim::product(&sizes),
            window.extent.map(|_| source),
            fill.filter(|_| window.is_padded),
        )?;
        x = taken.regroup(axis..axis + 1, &sizes)?;
    }
    Ok(x)
}

fn taps(windows: &[Window]) -> Axes {
    (0..windows.len()).map(|number| 3 + 2 * number).collect()
}

/// The number of groups, and the sizes of a kernel.
fn kernel(c: &Call<'_, '_>, weights: Term<'_>) -> Result<(Dim, Vec<i64>), Error> {
    c.ignore(&["kernel_shape"]);
    weights.axis(2)?;
    let sizes: Option<_> = weights.shape()[2..].iter().map(Dim::as_whole).collect();
    let groups = if c.int("group").is_some() {
        c.count("group")?
    } else {
        1
    };
    Ok((
        Dim::fixed(groups),
        sizes.ok_or_else(|| c.unsupported("a kernel of no fixed size"))?,
    ))
}

pub(super) fn convolve<'d>(
    c: &Call<'_, 'd>,
    x: Term<'d>,
    weights: Term<'d>,
) -> Result<Term<'d>, Error> {
    let (groups, kernel) = kernel(c, weights)?;
    multiply(
        x,
        grouped(weights, &groups)?,
        &Window::all(c, x, &kernel, false)?,
    )
}

fn spread<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let [x, weights] = c.inputs()?;
    let (groups, kernel) = kernel(c, weights)?;
    multiply(
        x,
        grouped(weights, &groups)?.swap(1, 2)?,
        &Window::all(c, x, &kernel, true)?,
    )
}

fn grouped<'d>(weights: Term<'d>, groups: &Dim) -> Result<Term<'d>, Error> {
    let each =
        weights.remaining(&[std::slice::from_ref(groups), &weights.shape()[1..]].concat())?;
    weights.regroup(0..1, &[groups.clone(), each])
}

/// Multiplies each window by `weights`, whose axes are groups, outputs, inputs and taps.
fn multiply<'d>(x: Term<'d>, weights: Term<'d>, windows: &[Window]) -> Result<Term<'d>, Error> {
    let (shape, rank) = (weights.shape(), windows.len());
    let (groups, outputs, depth) = (&shape[0], &shape[1], Dim::product(&shape[2..]));
    let stops: Vec<_> = windows.iter().map(|window| window.stops.clone()).collect();
    let patches = unfold(x, windows, Some(x.draft.scalar(0.0, x.dtype())))?
        .regroup(1..2, &[groups.clone(), shape[2].clone()])?;
    let every_other = |first: usize| (0..rank).map(move |number| first + 2 * number);
    let perm = Vec::from_iter(
        [0, 1]
            .into_iter()
            .chain(every_other(3))
            .chain([2])
            .chain(every_other(4)),
    );
    let rows = patches
        .transpose(&perm)?
        .regroup(2..perm.len(), &[Dim::product(&stops), depth.clone()])?;
    let product = rows.matmul(weights.regroup(2..shape.len(), &[depth])?.swap(1, 2)?)?;
    product
        .swap(2, 3)?
        .regroup(1..4, &[vec![groups * outputs], stops].concat())
}

fn with_bias<'d>(c: &Call<'_, 'd>, x: Term<'d>) -> Result<Term<'d>, Error> {
    biased(
        x,
        c.optional(2)
            .map(|bias| bias.along(1, x.rank()))
            .transpose()?,
    )
}

fn pooling(c: &Call<'_, '_>) -> Result<Vec<Window>, Error> {
    Window::all(
        c,
        c.input(0)?,
        c.ints("kernel_shape").unwrap_or_default(),
        false,
    )
}

fn largest<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    c.ignore(&["storage_order"]);
    let windows = pooling(c)?;
    fold(
        unfold(c.input(0)?, &windows, None)?,
        Fold::Max,
        taps(&windows),
    )?
    .squeeze(taps(&windows))
}

fn average<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let (x, windows, with_padding) = (c.input(0)?, pooling(c)?, c.flag("count_include_pad"));
    if with_padding && c.flag("ceil_mode") && windows.iter().any(|window| window.dilation > 1) {
        return Err(c.unsupported("dilated windows that overhang and count it"));
    }
    let mut total = sum(
        unfold(x, &windows, Some(c.scalar(0.0, x.dtype())))?,
        taps(&windows),
    )?
    .squeeze(taps(&windows))?;
    for (number, window) in windows.iter().enumerate() {
        let count = size(&window.stops)
            .and(window.extent)
            .map(|_| |stop| window.inside(stop as i64, with_padding).count() as f64);
        let counts = match window.is_padded {
            true => c
                .draft
                .table(
                    &window.stops,
                    x.dtype(),
                    Interval::new(1.0, window.taps as f64),
                    count,
                )
                .along(2 + number, x.rank())?,
            false => c.scalar(window.taps as f64, x.dtype()),
        };
        total = total.with(Func::Div, counts)?;
    }
    Ok(total)
}
