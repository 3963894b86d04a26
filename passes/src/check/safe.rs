//! Finds promises under which a program is proved.
//!
//! It starts from some narrow ranges that can be proved, and widens them by bisection over round
//! numbers, first all together and then one bound at a time. Every answer is itself proved.

use super::SafeRange;
use super::prover::Prover;
use actlow_ir::{Graph, Interval, Program, Sizes, Target, Valid};
use std::ops::RangeInclusive;

/// Ranges in which most formulas are at ease.
const STARTS: [(f64, f64); 7] = [
    (-1e-3, 1e-3),
    (0.99, 1.0),
    (0.49, 0.5),
    (2.0, 2.1),
    (-0.5, -0.49),
    (10.0, 11.0),
    (-1e-20, 1e-20),
];

/// Ranges of sizes to fall back on.
const SIZES: [RangeInclusive<u64>; 5] = [1..=u64::MAX, 2..=u64::MAX, 1..=4096, 2..=4096, 2..=2];

/// The most inputs whose bounds are widened one at a time.
const MOST_ALONE: usize = 4;

/// The nodes that all the proofs together may visit, beyond a few proofs of any graph.
const BUDGET: usize = 40_000;

pub fn safe_ranges(program: &Program) -> Vec<SafeRange> {
    let original = program.graph();
    let mut search = Widening {
        graph: original.clone(),
        target: program.target(),
        admitted: original
            .inputs()
            .iter()
            .map(|input| input.admitted())
            .collect(),
        indices: original.valid_indices(&Sizes::new()),
        ranges: Vec::new(),
        proofs_left: 16 + BUDGET / original.nodes().len(),
    };
    if !SIZES.iter().any(|sizes| search.start(original, sizes)) {
        return Vec::new();
    }
    let start = search.ranges.clone();
    search.widen(
        |ranges, radius| {
            for (range, start) in ranges.iter_mut().zip(&start) {
                *range = start.hull(Interval::symmetric(radius));
            }
        },
        0.0,
        f64::INFINITY,
    );
    for input in 0..start.len().min(MOST_ALONE) {
        let (Interval { lo, hi }, admitted) = (search.ranges[input], search.admitted[input]);
        search.widen(|ranges, bound| ranges[input].hi = bound, hi, admitted.hi);
        search.widen(
            |ranges, bound| ranges[input].lo = 0.0 - bound,
            -lo,
            -admitted.lo,
        );
    }
    let inputs = original.inputs().iter().zip(&search.ranges);
    let inputs = inputs.filter(|(input, range)| !input.admitted().within(**range));
    let inputs = inputs.map(|(input, range)| SafeRange {
        name: input.name.clone(),
        is_dim: false,
        lo: range.lo,
        hi: range.hi,
    });
    let mut found: Vec<_> = inputs.collect();
    found.extend(search.widen_sizes(original));
    found
}

struct Widening<'t> {
    graph: Graph,
    target: &'t Target,
    admitted: Vec<Interval>,
    /// The inputs that are checked on the device, and so need no promise.
    indices: Vec<Option<Valid>>,
    /// The widest ranges that are proved so far.
    ranges: Vec<Interval>,
    proofs_left: usize,
}

impl Widening<'_> {
    /// Looks for some ranges that can be proved at these sizes.
    fn start(&mut self, original: &Graph, sizes: &RangeInclusive<u64>) -> bool {
        if original.dims().is_empty() && sizes != &SIZES[0] {
            return false;
        }
        for (name, own) in original.dims() {
            let [lo, hi] =
                [sizes.start(), sizes.end()].map(|size| *size.clamp(own.start(), own.end()));
            self.graph.promise_dim(name, lo..=hi).ok();
        }
        let admitted = self.admitted.clone();
        let everywhere = |(lo, hi)| {
            admitted
                .iter()
                .map(|&own| near(Interval::new(lo, hi), own))
                .collect()
        };
        let unchanged = (sizes != &SIZES[0]).then(|| admitted.clone());
        unchanged
            .into_iter()
            .chain(STARTS.map(everywhere))
            .any(|ranges| self.adopt(ranges))
    }

    /// Takes `ranges`, within the promises that stand, if the program is proved for them.
    fn adopt(&mut self, mut ranges: Vec<Interval>) -> bool {
        let Some(left) = self.proofs_left.checked_sub(1) else {
            return false;
        };
        self.proofs_left = left;
        for (number, range) in ranges.iter_mut().enumerate() {
            let input = &self.graph.inputs()[number];
            let (name, dtype) = (input.name.clone(), input.ty.dtype);
            *range = match dtype {
                actlow_ir::DType::Bool => self.admitted[number],
                _ if self.indices[number].is_some() => self.admitted[number],
                _ if dtype.is_float() => range.clamp(self.admitted[number]),
                _ => Interval::new(range.lo.trunc(), range.hi.trunc()).clamp(self.admitted[number]),
            };
            if self.graph.promise(&name, range.lo, range.hi).is_err() {
                return false;
            }
        }
        let proved = Prover::new(&self.graph, self.target).proves();
        if proved {
            self.ranges = ranges;
        }
        proved
    }

    /// Raises a number from `from`, which is proved, towards `limit`. `set` puts it into the ranges.
    fn widen(&mut self, set: impl Fn(&mut [Interval], f64), from: f64, limit: f64) {
        let mut attempt = |bound: f64| {
            let mut ranges = self.ranges.clone();
            set(&mut ranges, bound);
            self.adopt(ranges)
        };
        let finite = limit.min(f32::MAX.into());
        if from >= limit || attempt(limit) || finite < limit && attempt(finite) {
            return;
        }
        let (mut proved, mut failed) = (-STEPS - 1, STEPS + 1);
        while failed - proved > 1 {
            let middle = proved.midpoint(failed);
            let bound = round_number(middle);
            if bound <= from || bound < limit && attempt(bound) {
                proved = middle;
            } else {
                failed = middle;
            }
        }
    }

    /// Gives back as much of each dimension's range as the inputs' ranges allow.
    fn widen_sizes(&mut self, original: &Graph) -> Vec<SafeRange> {
        let mut narrowed = Vec::new();
        for (name, own) in original.dims() {
            let mut best = self.graph.dims()[name].clone();
            let wider = [
                own.clone(),
                *best.start()..=*own.end(),
                *own.start()..=*best.end(),
            ];
            let current = best.clone();
            for sizes in wider.into_iter().take_while(|_| current != *own) {
                self.graph.promise_dim(name, sizes.clone()).ok();
                if self.adopt(self.ranges.clone()) {
                    best = sizes;
                    break;
                }
            }
            self.graph.promise_dim(name, best.clone()).ok();
            if best != *own {
                let (lo, hi) = (*best.start() as f64, *best.end() as f64);
                narrowed.push(SafeRange {
                    name: name.clone(),
                    is_dim: true,
                    lo,
                    hi,
                });
            }
        }
        narrowed
    }
}

/// The part of `start` that is admitted, or else a sliver at the nearest end. A single value would
/// be a promise of no use.
fn near(start: Interval, admitted: Interval) -> Interval {
    let inside = start.clamp(admitted);
    let sliver = if inside.lo == 0.0 {
        1e-3
    } else {
        0.01 * inside.magnitude()
    };
    let width = if inside.lo == inside.hi { sliver } else { 0.0 };
    Interval::new(inside.lo - width, inside.hi + width).clamp(admitted)
}

/// The numbers of two digits from 1e-38 to 9.9e38.
const STEPS: i32 = 90 * 77;

/// The round number at `step` from zero, either way.
fn round_number(step: i32) -> f64 {
    let (decade, digits) = ((step.abs() - 1) / 90, (step.abs() - 1) % 90 + 10);
    let magnitude = format!("{digits}e{}", decade - 39).parse().unwrap_or(0.0);
    f64::from(step.signum()) * magnitude
}
