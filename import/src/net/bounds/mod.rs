//! Carries ranges from the weights through a net, as one target computes it.
//!
//! The caller has the checker bound each region. This module bounds the ops between regions, and
//! keeps the facts about whole rows that make a product of matrices tight. Every bound holds up to
//! the first doubt. After one, bounds are those of a model in which it has been mended.

mod mended;
mod product;
mod rows;

use super::{Array, Id, Library, Net, Op, Step, finite, on_target};
use actlow_ir::{Axes, DType, Dim, Error, Fold, Func, Interval};
use product::Columns;
use rows::Row;
use rustc_hash::FxHashMap;

/// What has been read off the weights, which is the same for every target.
#[derive(Default)]
pub struct Weights {
    ranges: FxHashMap<Id, (Interval, bool)>,
    /// By product, and by whether its rows are known to be normalised.
    columns: FxHashMap<(Id, bool), Columns>,
}

/// How an op between regions may fault.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Concern {
    /// Its result is only known to lie in this range, which its type does not hold.
    Overflow(Interval),
    /// It does arithmetic on what may be an infinity.
    Infinity,
    /// It holds a NaN.
    NotANumber,
    /// It divides by what may be 0.
    ZeroDivisor,
}

/// The range of each value. An infinite bound admits that infinity.
pub struct Ranges(Vec<Interval>);

impl std::ops::Index<Id> for Ranges {
    type Output = Interval;

    fn index(&self, id: Id) -> &Interval {
        &self.0[id.0]
    }
}

/// The range of each value so far.
pub struct Bounds<'a> {
    net: &'a Net,
    weights: &'a mut Weights,
    ranges: Vec<Interval>,
    rows: FxHashMap<Id, Row>,
    /// Whether the region at hand is bounded by what it means, since it may fault as written.
    is_mended: bool,
}

impl<'a> Bounds<'a> {
    /// Readies a walk over the steps of `net`.
    pub fn new(net: &'a Net, weights: &'a mut Weights) -> Self {
        let ranges = net.nodes.iter().map(|node| finite(node.ty.dtype)).collect();
        Self {
            net,
            weights,
            ranges,
            rows: FxHashMap::default(),
            is_mended: false,
        }
    }

    /// The range of a value. An infinite bound admits that infinity.
    pub fn range(&self, id: Id) -> Interval {
        self.ranges[id.0]
    }

    /// Ends the walk.
    pub fn finish(self) -> Ranges {
        Ranges(self.ranges)
    }

    /// Takes the checker's range, where it has one, for each node of a region that it has proved.
    pub fn adopt(&mut self, step: &Step, ranges: &[Option<Interval>]) -> Result<(), Error> {
        for (&id, range) in step.nodes.iter().zip(ranges) {
            // An infinity that no operand brought in is a fault, and has been reported as one.
            let admitted = if self.reads_infinity(id) {
                Interval::ALL
            } else {
                finite(self.net.dtype(id))
            };
            self.ranges[id.0] = range.unwrap_or(admitted).clamp(admitted);
            self.follow_rows(id)?;
        }
        Ok(())
    }

    /// Bounds an op that is in no region, and says how it may fault.
    pub fn visit(&mut self, id: Id) -> Result<Option<Concern>, Error> {
        let node = &self.net[id];
        let limits = finite(node.ty.dtype);
        let (range, concern) = match node.op {
            Op::Const(_) | Op::Cast | Op::Map(_) if node.is_weight => self.weight(id)?,
            _ if let Some(range) = self.moved(id) => (range, None),
            _ if self.reads_infinity(id) => (limits, Some(Concern::Infinity)),
            _ => match self.computed(id)? {
                Ok(range) if range.within(limits) => (range.clamp(limits), None),
                Ok(range) => (range.clamp(limits), Some(Concern::Overflow(range))),
                Err(concern) => (limits, Some(concern)),
            },
        };
        self.ranges[id.0] = range;
        self.follow_rows(id)?;
        Ok(concern)
    }

    fn reads_infinity(&self, id: Id) -> bool {
        self.net[id]
            .args
            .iter()
            .any(|&arg| self.range(arg).magnitude().is_infinite())
    }

    fn stored(&self, id: Id) -> Result<Array, Error> {
        self.net.value(id, &FxHashMap::default())
    }

    fn weight(&mut self, id: Id) -> Result<(Interval, Option<Concern>), Error> {
        let (range, has_nan) = match self.weights.ranges.get(&id) {
            Some(&known) => known,
            None => self.stored(id)?.range(),
        };
        self.weights.ranges.insert(id, (range, has_nan));
        let dtype = on_target(self.net.dtype(id));
        let limits = finite(dtype);
        let is_stored = matches!(self.net[id].op, Op::Const(_));
        let held = |x: f64| if dtype.is_float() { dtype.round(x) } else { x };
        let overflows = |bound: f64| bound.is_finite() && !limits.contains(held(bound));
        let concern = if has_nan && is_stored {
            Some(Concern::NotANumber)
        } else {
            (overflows(range.lo) || overflows(range.hi)).then_some(Concern::Overflow(range))
        };
        let is_exact = is_stored && [range.lo, range.hi].iter().all(|&x| dtype.round(x) == x);
        let rounded = if is_exact {
            range
        } else {
            rounded(range, dtype, 4.0).clamp(limits.hull(range))
        };
        Ok((rounded, concern))
    }

    /// The range of a value that takes no arithmetic.
    fn moved(&self, id: Id) -> Option<Interval> {
        let node = &self.net[id];
        let hull = |args: &[Id]| {
            args.iter()
                .map(|&arg| self.range(arg))
                .reduce(Interval::hull)
        };
        let positions = |count: &Dim| Interval::new(0.0, (self.size(count) - 1.0).max(0.0));
        Some(match &node.op {
            Op::Input(range, _) | Op::Within(range) => *range,
            Op::Cast if self.range(node.args[0]).within(finite(node.ty.dtype)) => {
                self.range(node.args[0])
            }
            Op::Unknown | Op::Cast => finite(node.ty.dtype),
            Op::Iota => positions(&node.ty.shape[0]),
            Op::Order { axis, .. } => positions(&node.ty.shape[*axis]),
            Op::Locate(_) => positions(&Dim::product(&self.net[node.args[0]].ty.shape)),
            Op::Sizes(sizes) if node.ty.dtype.is_int() => {
                self.sizes(sizes)?.clamp(finite(node.ty.dtype))
            }
            Op::Either => hull(&node.args[..2])?,
            Op::Concat(_) => hull(&node.args)?,
            Op::Scatter(None | Some(Func::Max | Func::Min)) => hull(&[node.args[0], node.args[2]])?,
            op if op.is_layout() => self.range(node.args[0]),
            _ => return None,
        })
    }

    /// The range of arithmetic on finite operands, which may pass its type.
    fn computed(&mut self, id: Id) -> Result<Result<Interval, Concern>, Error> {
        let node = &self.net[id];
        let dtype = on_target(node.ty.dtype);
        let arg = |number: usize| self.range(node.args[number]);
        let elements =
            |number: usize, axes: Axes| self.size(&self.net[node.args[number]].ty.count(axes));
        let all = Axes::all(actlow_ir::Type::MAX_RANK);
        Ok(Ok(match &node.op {
            Op::MatMul { transposed } => self.product(id, *transposed)?,
            Op::Sizes(sizes) => rounded(self.sizes(sizes).unwrap_or(Interval::ALL), dtype, 1.0),
            Op::Product(axes) => power(arg(0), elements(0, *axes), dtype),
            Op::Scatter(Some(Func::Mul)) => {
                power(arg(0).hull(arg(2)), 1.0 + elements(2, all), dtype)
            }
            Op::Scatter(_) => {
                let updates = Interval::new(0.0, elements(2, all));
                let magnitude = arg(0).magnitude() + updates.hi * arg(2).magnitude();
                widened(
                    arg(0) + updates * arg(2),
                    drift(dtype, updates.hi) * magnitude,
                )
            }
            Op::Library(Library::Round) => Interval::new(arg(0).lo.floor(), arg(0).hi.ceil()),
            Op::Library(Library::Atan) => Interval::symmetric(1.6),
            Op::Library(_) if arg(1).least_magnitude() < dtype.min_normal() => {
                return Ok(Err(Concern::ZeroDivisor));
            }
            Op::Library(Library::Steps) => {
                let Interval { lo, hi } =
                    rounded(arg(0) / arg(1), dtype, 4.0).hull(Interval::point(0.0));
                Interval::new(lo.floor(), hi.ceil()).clamp(Interval::symmetric(Library::MOST_STEPS))
            }
            Op::Library(Library::Quotient) => {
                let Interval { lo, hi } = arg(0) / arg(1);
                Interval::new(lo.trunc(), hi.trunc())
            }
            Op::Library(function) => {
                let signs = arg(usize::from(*function == Library::Modulo));
                let most = arg(1).magnitude() - f64::from(dtype.is_int());
                with_signs_of(signs, most)
            }
            _ => Interval::ALL,
        }))
    }

    fn sizes(&self, sizes: &[Dim]) -> Option<Interval> {
        sizes
            .iter()
            .map(|dim| self.net.symbols.range(dim))
            .reduce(Interval::hull)
    }

    /// The most that a count of elements can be.
    fn size(&self, count: &Dim) -> f64 {
        let most = self.net.symbols.range(count).hi;
        if count.as_whole().is_some() {
            most
        } else {
            most.min(Dim::MAX as f64)
        }
    }
}

/// From 0 to `most` on each side of 0 that `range` reaches.
fn with_signs_of(range: Interval, most: f64) -> Interval {
    Interval::new(
        if range.lo < 0.0 { -most } else { 0.0 },
        if range.hi > 0.0 { most } else { 0.0 },
    )
}

fn widened(range: Interval, by: f64) -> Interval {
    range + Interval::symmetric(by)
}

/// Holds what some roundings to `dtype`, in any direction, and a flush make of `range`.
fn rounded(range: Interval, dtype: DType, roundings: f64) -> Interval {
    if !dtype.is_float() {
        return range;
    }
    let error = roundings * dtype.epsilon();
    let scaled = range * Interval::new(1.0 - error, 1.0 + error);
    let outward = |bound: f64, sign: f64| match bound * sign {
        size if size.abs() >= dtype.min_normal() => bound,
        size if size > 0.0 => sign * dtype.min_normal(),
        _ => 0.0,
    };
    Interval::new(outward(scaled.lo, -1.0), outward(scaled.hi, 1.0))
}

/// The error of a sum of this many products in any order, as a share of the sum of their magnitudes.
fn drift(dtype: DType, terms: f64) -> f64 {
    let depth = terms.min(Fold::MAX_DEPTH as f64) + 2.0;
    if dtype.is_float() {
        libm::expm1(depth * dtype.epsilon())
    } else {
        0.0
    }
}

/// Holds every product of up to `factors` numbers in `range`.
fn power(range: Interval, factors: f64, dtype: DType) -> Interval {
    let most = libm::pow(rounded(range, dtype, 2.0).magnitude().max(1.0), factors);
    Interval::new(if range.lo < 0.0 { -most } else { 0.0 }, most)
}
