//! Admitted inputs that seek out the edges of the promises and of the number line.

use actlow_ir::{Graph, Input, Interval, Sizes, Tensor};
use fastrand::Rng;

/// Many short rows, or sometimes a few that are long enough for a sum to drift.
pub fn sizes(graph: &Graph, rng: &mut Rng) -> Sizes {
    let length: u64 = [1, 1, 2, 2, 3, 3, 4, 4, 9, 9, 70][rng.usize(..11)];
    let size = |(name, range): (&String, &std::ops::RangeInclusive<u64>)| {
        let wanted = match name.as_str() {
            "r" if length > 9 => 4,
            "r" => 16,
            _ => length,
        };
        (name.clone(), wanted.clamp(*range.start(), *range.end()))
    };
    graph.dims().iter().map(size).collect()
}

/// Values at the edges, in rows that often repeat or mirror one of them.
pub fn extreme(graph: &Graph, sizes: &Sizes, rng: &mut Rng) -> Vec<Tensor> {
    let constants: Vec<_> = graph
        .nodes()
        .filter_map(|(_, node)| node.constant())
        .collect();
    fill(graph, sizes, rng, |input, rng| {
        let (dtype, Interval { lo, hi }) = (input.ty.dtype, input.admitted());
        let sign = if rng.bool() { 1.0 } else { -1.0 };
        let x = match rng.u8(..10) {
            0 | 1 => lo,
            2 | 3 => hi,
            4 => sign * dtype.min_normal() * [0.0, 0.0, 1e-3, 0.99, 1.0, 1.5][rng.usize(..6)],
            5 if !constants.is_empty() => sign * constants[rng.usize(..constants.len())],
            6 => sign * 2_f64.powf(rng.f64() * 270.0 - 142.0),
            7 => sign * 2_f64.powf(rng.f64() * 16.0 - 8.0),
            _ => between(input, rng),
        };
        let nudge = [0.0, 0.0, 0.0, 1.0, -1.0][rng.usize(..5)];
        if x.is_finite() {
            x + nudge * dtype.ulp(x)
        } else {
            x
        }
    })
}

/// Values within a few octaves below `scale`, where the promises allow.
pub fn around(scale: f64, graph: &Graph, sizes: &Sizes, rng: &mut Rng) -> Vec<Tensor> {
    fill(graph, sizes, rng, |input, rng| {
        let x = (rng.f64() * 2.0 - 1.0) * scale * 2_f64.powf(-8.0 * rng.f64() * rng.f64());
        if input.admitted().contains(x) {
            x
        } else {
            between(input, rng)
        }
    })
}

fn between(input: &Input, rng: &mut Rng) -> f64 {
    let range = input
        .admitted()
        .clamp(Interval::symmetric(input.ty.dtype.largest()));
    range.lo + rng.f64() * (range.hi - range.lo)
}

fn fill(
    graph: &Graph,
    sizes: &Sizes,
    rng: &mut Rng,
    value: impl Fn(&Input, &mut Rng) -> f64,
) -> Vec<Tensor> {
    let tensor = |input: &Input| {
        let shape = input.ty.resolve(sizes).unwrap();
        let (dtype, Interval { lo, hi }) = (input.ty.dtype, input.admitted());
        let mut values = Vec::new();
        for _ in 0..shape[0] {
            let (first, variety) = (value(input, rng), rng.u8(1..=6));
            values.extend((0..shape[1]).map(|_| match rng.u8(..variety) {
                0 => first,
                1 => -first,
                _ => value(input, rng),
            }));
        }
        let admitted = values.into_iter().map(|x| dtype.round(x).clamp(lo, hi));
        Tensor::from_values(dtype, &shape, admitted).unwrap()
    };
    graph.inputs().iter().map(tensor).collect()
}
