//! Inputs worth trying: first the plainest, then mixtures that seek out boundaries.

use super::padded::{Index, Padded};
use super::trial::Data;
use actlow_ir::{Func, Graph, Input, Interval, Op, Sizes, Tensor, philox};
use fastrand::Rng;
use rustc_hash::FxHashSet;

/// Magnitudes that people know, the most ordinary first.
const LADDER: [f64; 30] = [
    1.0,
    0.0,
    2.0,
    0.3,
    5.0,
    12.0,
    0.1,
    20.0,
    50.0,
    100.0,
    1e-3,
    200.0,
    1e3,
    1e-5,
    1e4,
    6e4,
    1e-8,
    1e6,
    1e10,
    1e-12,
    1e15,
    1e-20,
    1e20,
    1e-25,
    1e30,
    1e-38,
    2e38,
    1e-42,
    f64::MAX,
    f64::INFINITY,
];

/// How many of the ladder's first magnitudes are too ordinary to overflow a square.
const TAME: usize = 19;

/// The admitted value of `input` that is nearest to `x`. Only an infinity becomes one.
pub fn admit(input: &Input, x: f64) -> f64 {
    let (dtype, Interval { lo, hi }) = (input.ty.dtype, input.admitted());
    let finite = match x {
        _ if x.is_nan() => 0.0,
        _ if x.is_infinite() => x,
        _ => dtype.round(x.clamp(dtype.lowest(), dtype.largest())),
    };
    finite.clamp(lo, hi)
}

/// The data that has been tried. Promises bring many draws to the same values.
#[derive(Default)]
pub struct Tried(FxHashSet<Vec<u64>>);

impl Tried {
    /// Notes `data`, and says whether it is new.
    pub fn insert(&mut self, data: &Data) -> bool {
        let mut key: Vec<_> = data.sizes.values().copied().collect();
        for input in &data.inputs {
            let is_uniform = input.values.iter().all(|&x| x == input.values[0]);
            let distinct = input
                .values
                .iter()
                .take(if is_uniform { 1 } else { usize::MAX });
            key.push(distinct.len() as u64);
            key.extend(distinct.map(|x| x.to_bits()));
        }
        self.0.insert(key)
    }
}

/// A source of admitted inputs for one graph. It is seeded, so every search is repeatable.
pub struct Draws<'g> {
    graph: &'g Graph,
    /// The ladder with both signs, and then any seeds worth trying and the graph's own constants.
    pool: Vec<f64>,
    rng: Rng,
    has_checks: bool,
    /// The sizes that a `topk` needs, beyond their promises.
    least: Sizes,
}

impl<'g> Draws<'g> {
    const MOST_CONSTANTS: usize = 8;

    pub fn new(graph: &'g Graph) -> Self {
        let constants = graph.live().filter_map(|(_, node)| node.constant());
        let constants = constants.filter(|x| !LADDER.contains(&x.abs()));
        let draws = graph.live().any(|(_, node)| node.op == Op::Uniform);
        let seeds = philox::EXTREME_SEEDS.into_iter().filter(|_| draws);
        let magnitudes = LADDER
            .into_iter()
            .chain(seeds.map(|seed| seed as f64))
            .chain(constants.take(Self::MOST_CONSTANTS));
        Self {
            graph,
            pool: magnitudes.flat_map(|x| [x, 0.0 - x]).collect(),
            rng: Rng::with_seed(0),
            has_checks: !graph.checks().is_empty(),
            least: least_sizes(graph),
        }
    }

    /// The sizes that are nearest to `wanted` within the promises.
    pub fn sizes(&self, wanted: u64) -> Sizes {
        let dims = self.graph.dims().iter();
        let wanted = |name| {
            self.least
                .get(name)
                .map_or(wanted, |&least| wanted.max(least))
        };
        dims.map(|(name, range)| {
            (
                name.clone(),
                wanted(name).clamp(*range.start(), *range.end()),
            )
        })
        .collect()
    }

    /// Data with blocks of at most `block` along each axis, whose values are the nearest admitted to
    /// `value` of the input's number and the position.
    pub fn data(
        &self,
        sizes: Sizes,
        block: usize,
        mut value: impl FnMut(usize, &[usize]) -> f64,
    ) -> Data {
        let indices = self.has_checks.then(|| self.graph.valid_indices(&sizes));
        let fill = |(number, input): (usize, &Input)| {
            let shape = shape_of(input, &sizes);
            let block = Index::from_elem(block, shape.len());
            let mut data = Padded::from_fn(&shape, &block, |at| admit(input, value(number, at)));
            if let Some(valid) = indices.as_ref().and_then(|indices| indices[number]) {
                // Few slots keep a scatter's block small, and make updates meet.
                data.values.iter_mut().for_each(|x| *x = x.clamp(-1.0, 2.0));
                valid.admit(&mut data.values);
            }
            data
        };
        let inputs = self.graph.inputs().iter().enumerate().map(fill).collect();
        Data { sizes, inputs }
    }

    /// Each value of the pool everywhere, then beside zeros, and then beside its opposite, at sizes
    /// near `size`.
    pub fn plain(&self, size: u64) -> impl Iterator<Item = Data> {
        let everywhere = self
            .pool
            .iter()
            .map(move |&x| self.data(self.sizes(size), 1, |_, _| x));
        let beside = move |x: f64, others: f64| {
            self.data(self.sizes(size.max(2)), 2, |number, at| {
                if number == 0 && at.iter().all(|&entry| entry == 0) {
                    x
                } else {
                    others
                }
            })
        };
        let alone = self.pool.iter().map(move |&x| beside(x, 0.0));
        let opposed = self
            .pool
            .iter()
            .filter(|x| x.abs() >= 1.0)
            .map(move |&x| beside(x, -x));
        everywhere.chain(alone).chain(opposed)
    }

    /// A mixture around one value: its copies, near copies and opposites, among others. A `tame`
    /// one keeps to ordinary magnitudes and short rows.
    pub fn mixed(&mut self, tame: bool) -> Data {
        let mut rng = self.rng.fork();
        let pool = &self.pool[..if tame { 2 * TAME } else { self.pool.len() }];
        let fresh = |rng: &mut Rng| {
            let x = pool[rng.usize(..pool.len())];
            if rng.bool() {
                x
            } else {
                x * (0.25 + 0.75 * rng.f64())
            }
        };
        let mut sizes = self.sizes(2);
        for (name, size) in &mut sizes {
            let wanted = [1, 2, 2, 2, 3, 4, 7, u64::MAX][rng.usize(..if tame { 7 } else { 8 })];
            *size = self.sizes(wanted)[name];
        }
        let centres: Vec<_> = self
            .graph
            .inputs()
            .iter()
            .map(|input| admit(input, fresh(&mut rng)))
            .collect();
        let (shared, variety) = (rng.bool(), rng.usize(1..=6));
        self.data(sizes, 1 + rng.usize(..3).min(1), |number, _| {
            let centre = centres[if shared { 0 } else { number }];
            match rng.usize(..variety) {
                0 | 1 => centre * (1.0 - rng.f64() * 0.1_f64.powi(rng.i32(2..8))),
                2 => centre,
                3 => -centre,
                _ => fresh(&mut rng),
            }
        })
    }
}

/// The user's own data, with anything outside a promise brought inside it.
pub fn given(graph: &Graph, tensors: &[Tensor]) -> Option<Data> {
    let sizes = graph.bind(tensors).ok()?;
    let promised =
        |(name, size): (&String, &u64)| graph.dims().get(name).is_some_and(|it| it.contains(size));
    let dense = |(input, tensor): (&Input, &Tensor)| Padded {
        shape: tensor.shape().into(),
        block: tensor.shape().into(),
        values: tensor.values().map(|x| admit(input, x)).collect(),
    };
    let inputs = graph.inputs().iter().zip(tensors).map(dense).collect();
    sizes.iter().all(promised).then_some(Data { sizes, inputs })
}

/// The longest fixed slice of each named axis.
fn least_sizes(graph: &Graph) -> Sizes {
    let mut sizes = Sizes::new();
    for (_, node) in graph.live() {
        if let Op::Slice { axis, .. } = node.op
            && let Some(name) = graph[node.args[0]].ty.shape[axis].as_name()
            && let Some(length) = node.ty.shape[axis].as_fixed()
        {
            let least = sizes.entry(name.into()).or_default();
            *least = length.max(*least);
        }
    }
    sizes
}

/// The decimals on either side of `x`, with one digit and then more, up to `digits`.
pub fn decimals(x: f64, digits: i32) -> impl Iterator<Item = f64> {
    let exponent = (Func::Log.eval([x.abs(); 3]) / std::f64::consts::LN_10).floor() as i32;
    (0..digits)
        .filter(move |_| x.is_normal())
        .flat_map(move |digit| {
            let unit = 10_f64.powi(exponent - digit);
            [(x / unit).floor() * unit, (x / unit).ceil() * unit]
        })
}

pub fn shape_of(input: &Input, sizes: &Sizes) -> Index {
    let sizes = input
        .ty
        .shape
        .iter()
        .map(|dim| dim.resolve(sizes).unwrap_or(0));
    sizes.map(|size| size as usize).collect()
}
