//! Holds a value at a fixed fraction of its size while it is too large for f32, and keeps rounding
//! from carrying a value past the largest float.
//!
//! `x - max(x)` is the everyday case: it is computed as a quarter, and clamped before `exp`.

use super::{Goal, LARGEST, Log, TINY, confine, excess, is_constant, overflows, saturates, scalar};
use crate::Ranges;
use crate::rewrite::rewrite;
use crate::stabilise::Law;
use actlow_ir::target::Rounding;
use actlow_ir::{Builder, DType, Error, Fold, Func, Graph, Interval, Node, NodeId, Op, Value};

const SHRINK: Law = Law::new(
    "shrink",
    "hold a value at a fixed fraction while it is too large",
);
const EDGE: Law = Law::new(
    "clamp-rounding",
    "keep rounding from passing the largest float",
);

/// The largest fraction that leaves every result above 2^-100 its precision.
pub const MAX_SHRINK: f64 = (1 << 24) as f64;

/// An operand of `exp` needs only absolute accuracy, and may shrink much further.
pub const MAX_SHRINK_OF_EXPONENT: f64 = (1_u128 << 96) as f64;

/// Shrunk values stay below this, which leaves room for rounding and for use as a divisor.
const CEILING: f64 = (1_u128 << 126) as f64;

/// The value `held * scale`.
#[derive(Clone, Copy)]
struct Shrunk<'b> {
    held: Value<'b>,
    scale: f64,
}

impl<'b> Shrunk<'b> {
    fn whole(held: Value<'b>) -> Self {
        Self { held, scale: 1.0 }
    }

    /// The value divided by `scale`.
    fn at(self, scale: f64) -> Value<'b> {
        match self.held.as_number() {
            _ if scale == self.scale => self.held,
            Some(number) => {
                // A floor or an epsilon must not flush to zero.
                let held = number.to_f64() * self.scale / scale;
                scalar(
                    self.held,
                    if held == 0.0 {
                        held
                    } else {
                        held.abs().max(TINY).copysign(held)
                    },
                )
            }
            None => self.held * (self.scale / scale),
        }
    }
}

pub fn repair<'b>(
    graph: &Graph,
    builder: &'b Builder,
    goal: Goal<'_>,
    log: &mut Log,
) -> Result<Graph, Error> {
    let ranges = Ranges::of(graph);
    let limits = limits(graph, &ranges);
    let step = |id: NodeId, node: &Node, args: &[Shrunk<'b>]| {
        let site = Site {
            graph,
            ranges: &ranges,
            node,
            range: ranges[id],
            args,
        };
        if let Some(operand) = site.past_idle_bound() {
            return operand;
        }
        let wanted = excess(ranges[id]) <= limits[id.index()] && needs_room(node, ranges[id]);
        if (wanted || args.iter().any(|arg| arg.scale != 1.0))
            && let Some(shrunk) = site.shrink(builder, wanted)
            && shrunk.scale <= CEILING
        {
            log.note(SHRINK, node.origin);
            return site.settle(shrunk);
        }
        let args: Vec<_> = args.iter().map(|arg| arg.at(1.0)).collect();
        let guarded = site
            .guard_edge(&args, goal.target.rounding)
            .inspect(|_| log.note(EDGE, node.origin));
        Shrunk::whole(guarded.unwrap_or_else(|| builder.copy(node, &args)))
    };
    rewrite(graph, builder, step, |_, shrunk| shrunk.at(1.0))
}

/// A long sum can round a percent above its real value.
fn needs_room(node: &Node, range: Interval) -> bool {
    let is_sum = matches!(
        node.op,
        Op::Reduce(Fold::Sum, _)
            | Op::Scan {
                fold: Fold::Sum,
                ..
            }
    );
    node.ty.dtype == DType::F32
        && range.magnitude().is_finite()
        && excess(range) > if is_sum { 0.98 } else { 1.0 }
}

/// How far each value may be shrunk. That is not at all unless something above it fits again, since
/// a result that is too large stays so.
fn limits(graph: &Graph, ranges: &Ranges) -> Vec<f64> {
    let mut limits = vec![0.0_f64; graph.nodes().len()];
    for (id, node) in graph.live().rev() {
        let own = if overflows(ranges[id]) {
            limits[id.index()]
        } else {
            MAX_SHRINK
        };
        let passed = match node.op {
            Op::Map(func) if saturates(func) => MAX_SHRINK_OF_EXPONENT,
            Op::Map(Func::Mul | Func::Div) => own.min(MAX_SHRINK),
            Op::Map(Func::Keep) | Op::Cast | Op::Recurrence(_) => 0.0,
            _ => own,
        };
        node.args
            .iter()
            .for_each(|arg| limits[arg.index()] = limits[arg.index()].max(passed));
    }
    limits
}

/// The least power of two that brings `magnitude` under the ceiling.
fn fraction_for(magnitude: f64) -> f64 {
    libm::exp2((libm::log2(magnitude / CEILING) - 1e-6).ceil().max(0.0))
}

/// The f32 values inside `range`, give or take the rounding of the range itself.
fn inner_floats(range: Interval) -> Interval {
    let toward_zero = |x: f64| {
        let nearest = DType::F32.round(x);
        if nearest.abs() > x.abs() * (1.0 + 1e-12) {
            f64::from((nearest.abs() as f32).next_down()).copysign(x)
        } else {
            nearest
        }
    };
    Interval::new(
        toward_zero(range.lo.min(0.0)),
        toward_zero(range.hi.max(0.0)),
    )
}

/// The `x` and `k` of `k * x`.
fn as_multiple(value: Value<'_>) -> Option<(Value<'_>, f64)> {
    let (Op::Map(func @ (Func::Mul | Func::Div)), args) = value.definition()? else {
        return None;
    };
    match [0, 1].map(|index| args[index].as_number().map(|number| number.to_f64())) {
        [Some(factor), _] if func == Func::Mul => Some((args[1], factor)),
        [_, Some(factor)] => Some((args[0], func.eval([1.0, factor, 0.0]))),
        _ => None,
    }
}

/// A node, and what its operands have become.
struct Site<'a, 'b> {
    graph: &'a Graph,
    ranges: &'a Ranges,
    node: &'a Node,
    range: Interval,
    args: &'a [Shrunk<'b>],
}

impl<'b> Site<'_, 'b> {
    fn operand_range(&self, index: usize) -> Interval {
        self.ranges[self.node.args[index]]
    }

    fn constant(&self, index: usize) -> Option<f64> {
        is_constant(self.graph, self.node.args[index]).then(|| self.operand_range(index).lo)
    }

    /// The other operand of a clamp to a bound that is beyond f32, and so beyond that operand.
    fn past_idle_bound(&self) -> Option<Shrunk<'b>> {
        let outward = match self.node.op {
            Op::Map(Func::Min) => 1.0,
            Op::Map(Func::Max) => -1.0,
            _ => return None,
        };
        let (operand, bound) = (self.args[0], self.constant(1)?);
        (bound * outward > LARGEST * operand.scale).then_some(operand)
    }

    /// The op on shrunk operands, if it scales with them.
    fn shrink(&self, builder: &'b Builder, wanted: bool) -> Option<Shrunk<'b>> {
        use Func::*;
        let needed = if wanted {
            fraction_for(self.range.magnitude())
        } else {
            1.0
        };
        let scale = self.args.iter().map(|arg| arg.scale).fold(needed, f64::max);
        let aligned = || {
            let operand = |arg: &Shrunk<'b>| {
                if arg.held.dtype() == DType::Bool {
                    arg.held
                } else {
                    arg.at(scale)
                }
            };
            builder.copy(
                self.node,
                &self.args.iter().map(operand).collect::<Vec<_>>(),
            )
        };
        let Op::Map(func) = self.node.op else {
            return match &self.node.op {
                Op::Const(_) => Some(Shrunk {
                    held: Shrunk::whole(aligned()).at(scale),
                    scale,
                }),
                Op::Reduce(..) | Op::Scan { .. } => Some(Shrunk {
                    held: aligned(),
                    scale,
                }),
                op => op.is_layout().then(|| Shrunk {
                    held: aligned(),
                    scale,
                }),
            };
        };
        let a = self.args[0];
        Some(match func {
            Select if self.range.magnitude().is_infinite() => return None,
            // Subtracting a larger logarithm would cost more than a unit in the last place.
            Exp if a.scale == 1.0 && scale <= 16.0 => Shrunk {
                held: (a.held - scale.ln()).exp(),
                scale,
            },
            Add | Sub | Neg | Abs | Max | Min | Select | Fence => Shrunk {
                held: aligned(),
                scale,
            },
            Lt | Le | Eq | Ne | Sign => Shrunk::whole(aligned()),
            Mul | Div => self.shrink_product(func, needed),
            Sqrt => Shrunk {
                held: a.held.sqrt(),
                scale: a.scale.sqrt(),
            },
            Rsqrt => Shrunk {
                held: a.held.rsqrt(),
                scale: 1.0 / a.scale.sqrt(),
            },
            Binade => {
                let scale = fraction_for(
                    self.operand_range(0)
                        .magnitude()
                        .min(a.scale * 2.0 * CEILING),
                );
                Shrunk {
                    held: a.at(scale).map(Binade),
                    scale,
                }
            }
            Log | Log1p | Log2 if a.scale > 1.0 => {
                let edge = CEILING / a.scale;
                let large = a
                    .held
                    .maximum(edge)
                    .map(if func == Log1p { Log } else { func })
                    + if func == Log2 {
                        a.scale.log2()
                    } else {
                        a.scale.ln()
                    };
                Shrunk::whole(
                    a.held
                        .gt(edge)
                        .select(large, (a.held.minimum(edge) * a.scale).map(func)),
                )
            }
            _ if saturates(func) && a.scale != 1.0 => {
                // Past this, each of them has levelled off or overflowed, as it should.
                const LEVEL: f64 = 256.0;
                let bounds = Interval::symmetric(LEVEL / a.scale);
                let held = confine(
                    a.held,
                    self.operand_range(0) / Interval::point(a.scale),
                    bounds,
                );
                Shrunk::whole(Shrunk { held, ..a }.at(1.0).map(func))
            }
            _ => return None,
        })
    }

    fn shrink_product(&self, func: Func, needed: f64) -> Shrunk<'b> {
        let [a, b] = [self.args[0], self.args[1]];
        let by_constant = |x: Shrunk<'b>, factor: f64| Shrunk {
            held: if factor < 0.0 { -x.held } else { x.held },
            scale: x.scale * factor.abs(),
        };
        match (func, self.constant(0), self.constant(1)) {
            (Func::Mul, Some(factor), _) if factor != 0.0 => by_constant(b, factor),
            (_, _, Some(factor)) if factor != 0.0 => by_constant(
                a,
                if func == Func::Mul {
                    factor
                } else {
                    1.0 / factor
                },
            ),
            _ => {
                let scale = func.eval([a.scale, b.scale, 0.0]);
                let further = fraction_for(needed / scale * CEILING);
                let [a, b] = if func == Func::Div
                    || self.operand_range(0).magnitude() > self.operand_range(1).magnitude()
                {
                    [a.at(a.scale * further), b.held]
                } else {
                    [a.held, b.at(b.scale * further)]
                };
                Shrunk {
                    held: a.with(func, b),
                    scale: scale * further,
                }
            }
        }
    }

    /// Returns a value to its own size once that fits.
    fn settle(&self, shrunk: Shrunk<'b>) -> Shrunk<'b> {
        if overflows(self.range) || shrunk.scale == 1.0 {
            return shrunk;
        }
        if excess(self.range) < 0.98 {
            return Shrunk::whole(shrunk.at(1.0));
        }
        let bounds = inner_floats(self.range / Interval::point(2.0));
        Shrunk::whole(shrunk.at(2.0).clamp(bounds.lo, bounds.hi) * 2.0)
    }

    /// For a result that fits but only just, a form whose rounding cannot overflow.
    fn guard_edge(&self, args: &[Value<'b>], rounding: Rounding) -> Option<Value<'b>> {
        let Op::Map(func @ (Func::Add | Func::Sub | Func::Mul | Func::Div)) = self.node.op else {
            return None;
        };
        (self.node.ty.dtype == DType::F32 && (0.999..=1.0).contains(&excess(self.range)))
            .then_some(())?;
        let large = usize::from(
            func != Func::Div
                && self.operand_range(1).magnitude() > self.operand_range(0).magnitude(),
        );
        let (big, small, range) = (args[large], args[1 - large], self.operand_range(1 - large));
        let computed = !matches!(
            self.graph[self.node.args[1 - large]].op,
            Op::Const(_) | Op::Input(_) | Op::Cast
        );
        // A rounded multiple of the large operand has no room left, so the small one takes the factor.
        let (big, small, range) = match as_multiple(big).filter(|_| func == Func::Mul) {
            Some((whole, factor)) => (whole, small * factor, range * Interval::point(factor)),
            None => (big, small, range),
        };
        // Only the end of the range that is far from zero can cause an overflow.
        let capped = |value: Value<'b>, range: Interval| {
            let bounds = Interval::symmetric(inner_floats(range).magnitude());
            let near = range * Interval::point(1.01);
            confine(value, near, bounds)
        };
        match func {
            Func::Mul if computed => Some(big * capped(small, range)),
            Func::Div if computed => Some(big * capped(1.0 / small, range.map(Func::Recip))),
            // Beside so large a value the small one is lost, and only a target that rounds up sees it.
            Func::Add | Func::Sub if rounding == Rounding::EitherWay => {
                let edge = LARGEST / 4.0;
                let inside = confine(big, self.operand_range(large), Interval::symmetric(edge));
                let (sum, alone) = match (func, large) {
                    (Func::Sub, 1) => (small - inside, -big),
                    _ => (inside.with(func, small), big),
                };
                Some(big.abs().gt(edge).select(alone, sum))
            }
            _ => None,
        }
    }
}
