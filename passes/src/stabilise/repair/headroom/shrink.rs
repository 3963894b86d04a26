//! Arithmetic on values that are held at a fixed fraction of their size.

use super::{CEILING, Shrunk, Site, inner_floats};
use crate::stabilise::repair::{LARGEST, confine, excess, overflows, saturates};
use actlow_ir::{Builder, Combine, Func, Interval, Op};

impl<'b> Site<'_, 'b> {
    /// The other operand of a clamp to a bound that is beyond f32, and so beyond that operand.
    pub(super) fn past_idle_bound(&self) -> Option<Shrunk<'b>> {
        let outward = match self.node.op {
            Op::Map(Func::Min) => 1.0,
            Op::Map(Func::Max) => -1.0,
            _ => return None,
        };
        let (operand, bound) = (self.args[0], self.constant(1)?);
        (bound * outward > LARGEST * operand.scale).then_some(operand)
    }

    /// The op on shrunk operands, if it scales with them.
    pub(super) fn shrink(&self, builder: &'b Builder, wanted: bool) -> Option<Shrunk<'b>> {
        use Func::*;
        let needed = if wanted {
            fraction_for(self.range.magnitude())
        } else {
            1.0
        };
        let scale = self.args.iter().map(|arg| arg.scale).fold(needed, f64::max);
        let aligned = || {
            let operand = |arg: &Shrunk<'b>| {
                if !arg.held.dtype().is_float() {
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
                Op::ArgSort { .. } => Some(Shrunk::whole(aligned())),
                Op::Scatter {
                    combine: Combine::Prod,
                    ..
                } => None,
                op => (op.is_layout() || op.is_indexed()).then(|| Shrunk {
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
    pub(super) fn settle(&self, shrunk: Shrunk<'b>) -> Shrunk<'b> {
        if overflows(self.range) || shrunk.scale == 1.0 {
            return shrunk;
        }
        if excess(self.range) < 0.98 {
            return Shrunk::whole(shrunk.at(1.0));
        }
        let bounds = inner_floats(self.range / Interval::point(2.0));
        Shrunk::whole(shrunk.at(2.0).clamp(bounds.lo, bounds.hi) * 2.0)
    }
}

/// The least power of two that brings `magnitude` under the ceiling.
fn fraction_for(magnitude: f64) -> f64 {
    libm::exp2((libm::log2(magnitude / CEILING) - 1e-6).ceil().max(0.0))
}
