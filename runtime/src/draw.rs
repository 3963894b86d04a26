//! Inputs for a run that the user gave no data for.

use crate::Error;
use actlow_ir::{DType, Graph, Input, Sizes, Tensor, Type, Valid};

/// The elements in the largest value of a graph whose sizes are left open: enough to fill a GPU, and
/// few enough for WebGPU's limits.
const DEFAULT_ELEMENTS: usize = 1 << 22;

/// The most bytes drawn for one input.
const MOST_BYTES: usize = 1 << 32;

/// Completes a graph's inputs, in the order declared.
///
/// Each that is not `given` is drawn from a standard normal distribution, moved and narrowed to fit
/// its promise, or by [`draw_indices`] if it is an index. Dimensions that neither `sizes` nor a given
/// input sets are left to [`choose_sizes`].
pub fn draw_inputs(
    graph: &Graph,
    mut given: Vec<Option<Tensor>>,
    sizes: &Sizes,
    seed: u64,
) -> Result<Vec<Tensor>, Error> {
    given.resize(graph.inputs().len(), None);
    let mut sizes = sizes.clone();
    for (input, tensor) in graph.inputs().iter().zip(&given) {
        let axes = tensor
            .iter()
            .flat_map(|it| input.ty.shape.iter().zip(it.shape()));
        sizes.extend(axes.filter_map(|(dim, &size)| Some((dim.as_name()?.into(), size as u64))));
    }
    let sizes = choose_sizes(graph, &sizes, DEFAULT_ELEMENTS);
    let mut rng = fastrand::Rng::with_seed(seed);
    let complete = |((input, tensor), valid): ((&Input, Option<Tensor>), _)| {
        tensor.map_or_else(|| draw(input, valid, &sizes, &mut rng), Ok)
    };
    let inputs = graph.inputs().iter().zip(given);
    inputs
        .zip(graph.valid_indices(&sizes))
        .map(complete)
        .collect()
}

/// Gives a size to each dimension that `given` lacks. They grow evenly, within their promises,
/// for as long as no value of the graph that they shape has more than `elements`.
pub fn choose_sizes(graph: &Graph, given: &Sizes, elements: usize) -> Sizes {
    let mut sizes = given.clone();
    let mut growing = Vec::new();
    for (name, promised) in graph.dims() {
        if !sizes.contains_key(name) {
            sizes.insert(name.clone(), *promised.start());
            growing.push((name, *promised.end()));
        }
    }
    let fits = |ty: &Type, sizes: &Sizes| {
        // A shape that is not valid yet, such as `[n - 2]`, needs more growth.
        let count = ty.resolve(sizes).map(|shape| shape.iter().product());
        count.unwrap_or(0_usize) <= elements
    };
    while !growing.is_empty() {
        growing.retain(|&(name, most)| {
            let mut larger = sizes.clone();
            larger.insert(name.clone(), most.min(2 * sizes[name]));
            let mut shaped = graph
                .nodes()
                .map(|(_, node)| &node.ty)
                .filter(|ty| ty.shape.iter().any(|dim| dim.names().any(|it| it == name)));
            let grows = larger != sizes && shaped.all(|ty| fits(ty, &larger));
            if grows {
                sizes = larger;
            }
            grows
        });
    }
    sizes
}

fn draw(
    input: &Input,
    valid: Option<Valid>,
    sizes: &Sizes,
    rng: &mut fastrand::Rng,
) -> Result<Tensor, Error> {
    let (dtype, admitted) = (input.ty.dtype, input.admitted());
    let shape = input.ty.resolve(sizes)?;
    let count: usize = shape.iter().product();
    if count * dtype.bytes() > MOST_BYTES {
        return Err(Error::Limit(format!(
            "`{}` takes {} bytes, past the limit of {MOST_BYTES} for a drawn input",
            input.name,
            count * dtype.bytes()
        )));
    }
    if let Some(valid) = valid {
        let indices = draw_indices(valid, count, rng.u64(..));
        return Ok(Tensor::from_values(dtype, &shape, indices)?);
    }
    let centre = 0_f64.clamp(admitted.lo, admitted.hi);
    let spread = ((admitted.hi - admitted.lo) / 2.0).min(1.0);
    let value = |_| {
        let step = spread * normal(rng);
        let reflects = !admitted.contains(centre + step);
        let x = centre + if reflects { -step } else { step };
        let x = match dtype {
            DType::Bool => f64::from(step > 0.0),
            _ if dtype.is_int() => x.round(),
            _ => x,
        };
        x.clamp(admitted.lo, admitted.hi)
    };
    Ok(Tensor::from_values(dtype, &shape, (0..count).map(value))?)
}

/// So many indices or offsets, drawn evenly from those that are `valid`. If a value is ignored, about
/// one in nine is that.
pub fn draw_indices(valid: Valid, count: usize, seed: u64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (lo, hi) = (valid.range.lo as i64, valid.range.hi as i64);
    let ignored = valid.ignored.map_or(0, |_| (hi - lo) / 8 + 1);
    let mut values: Vec<_> = (0..count)
        .map(|_| rng.i64(lo - ignored..=hi) as f64)
        .collect();
    valid.admit(&mut values);
    values
}

/// The Box–Muller transform.
fn normal(rng: &mut fastrand::Rng) -> f64 {
    let radius = (-2.0 * libm::log(1.0 - rng.f64())).sqrt();
    radius * libm::cos(std::f64::consts::TAU * rng.f64())
}
