//! Arithmetic on a mantissa and its scales.

use super::Item;
use super::plan::Span;
use crate::stabilise::Caution;
use crate::stabilise::estimate::NEGLIGIBLE;
use crate::stabilise::repair::{MAX_SCALE, saturates, scalar};
use actlow_ir::{Fold, Func, Node, Op, Value};

/// Scales, each with its power.
type Powers<'b> = Vec<(Value<'b>, i32)>;

/// `mantissa * Π scale^power`
#[derive(Clone)]
pub struct Scaled<'b> {
    mantissa: Value<'b>,
    powers: Powers<'b>,
}

impl<'b> Scaled<'b> {
    pub fn seed(value: Value<'b>, span: Span) -> Self {
        // A scalar lacks the axes.
        let last = span.axes.iter().chain(span.running).max();
        let value = value.with_rank(last.map_or(0, |axis| axis + 1));
        let largest = value.abs().reduce(Fold::Max, span.axes);
        let scale = span
            .running
            .map_or(largest, |axis| largest.scan(Fold::Max, axis, false))
            .map(Func::Binade)
            .clamp(1.0 / MAX_SCALE, MAX_SCALE);
        Self {
            mantissa: value / scale,
            powers: vec![(scale, 1)],
        }
    }

    fn whole(mantissa: Value<'b>) -> Self {
        Self {
            mantissa,
            powers: Vec::new(),
        }
    }

    /// The value while it is below about 2^80, and some value as large beyond.
    fn capped(&self) -> Option<Value<'b>> {
        let [(scale, power @ 1..)] = merged(&self.powers)[..] else {
            return None;
        };
        let capped = scale.minimum(libm::exp2(f64::from(80 / power)));
        Some(
            Self {
                mantissa: self.mantissa,
                powers: vec![(capped, power)],
            }
            .value(),
        )
    }

    fn logarithm(&self, func: Func) -> Option<Value<'b>> {
        let logs = self
            .powers
            .iter()
            .map(|&(scale, power)| scale.map(func) * f64::from(power));
        Some(logs.reduce(|a, b| a + b)? + self.mantissa.map(func))
    }

    /// Whether no scale is left.
    pub fn is_whole(&self) -> bool {
        self.powers.is_empty()
    }

    pub fn degree(&self) -> i32 {
        self.powers.iter().map(|(_, power)| power).sum()
    }

    /// Scales above and below the line meet first, so that only their ratio touches the mantissa.
    pub fn value(&self) -> Value<'b> {
        let (above, below): (Vec<_>, Vec<_>) =
            self.powers.iter().partition(|(_, power)| *power > 0);
        let above = if let [(_, -2)] = below[..] {
            merged(&above)
        } else {
            above
        };
        let side = |powers: Powers<'b>| {
            powers
                .into_iter()
                .flat_map(|(scale, power)| (0..power.abs()).map(move |_| scale))
        };
        let (mut above, below): (Vec<_>, Vec<_>) = (side(above).collect(), side(below).collect());
        let mut value = self.mantissa;
        // A scale and the maximum that it went into have a ratio of at most 1.
        let unpaired = |&b: &Value<'b>| match above.iter().position(|&a| is_at_least(b, a)) {
            Some(kin) => {
                value = value * (above.remove(kin) / b);
                false
            }
            None => true,
        };
        let below: Vec<_> = below.into_iter().filter(unpaired).collect();
        let (mut above, mut below) = (above.into_iter(), below.into_iter());
        loop {
            value = match (above.next(), below.next()) {
                (Some(a), Some(b)) => value * (a / b),
                (Some(a), None) => value * a,
                (None, Some(b)) => value / b,
                (None, None) => return value,
            };
        }
    }

    /// The running sum along `axis`. Where a scale rises, the sum so far shrinks to match.
    fn running_sum(self, axis: usize) -> Option<Self> {
        let mut decay: Option<Value<'b>> = None;
        for &(scale, power) in self
            .powers
            .iter()
            .filter(|(scale, _)| scale.ty().varying().contains(axis))
        {
            let before = one_step_back(scale, axis)
                .filter(|_| power > 0)?
                .minimum(scale);
            // A quotient of equal values may round, which would compound.
            let ratio = before.lt(scale).select(before / scale, 1.0).minimum(1.0);
            decay = (0..power).map(|_| ratio).chain(decay).reduce(|a, b| a * b);
        }
        let mantissa = match decay {
            Some(decay) => decay.minimum(1.0).recurrence(self.mantissa, axis),
            None => self.mantissa.scan(Fold::Sum, axis, false),
        };
        Some(Self { mantissa, ..self })
    }

    fn times(mut self, other: &Self, sign: i32) -> Self {
        for &(scale, power) in &other.powers {
            match self.powers.iter_mut().find(|(own, _)| *own == scale) {
                Some((_, own)) => *own += sign * power,
                None => self.powers.push((scale, sign * power)),
            }
        }
        self.powers.retain(|&(_, power)| power != 0);
        Self {
            mantissa: if sign > 0 {
                self.mantissa * other.mantissa
            } else {
                self.mantissa / other.mantissa
            },
            ..self
        }
    }

    /// A constant as `mantissa * scale^power`.
    fn of_constant(&self, power: i32) -> Option<Self> {
        let value = self
            .mantissa
            .as_number()
            .filter(|_| self.powers.is_empty() && power > 0)?
            .to_f64();
        let scale = Func::Binade
            .eval([libm::pow(value.abs(), 1.0 / f64::from(power)); 3])
            .clamp(1.0 / MAX_SCALE, MAX_SCALE);
        Some(Self {
            mantissa: scalar(self.mantissa, value / scale.powi(power)),
            powers: vec![(scalar(self.mantissa, scale), power)],
        })
    }

    /// The mantissas of both under the larger scale, and that scale.
    fn aligned(a: &Self, b: &Self) -> Option<([Value<'b>; 2], Powers<'b>)> {
        if a.powers.len() == b.powers.len() && a.powers.iter().all(|power| b.powers.contains(power))
        {
            return Some(([a.mantissa, b.mantissa], a.powers.clone()));
        }
        let (a, b) = (
            a.of_constant(b.degree()).unwrap_or(a.clone()),
            b.of_constant(a.degree()).unwrap_or(b.clone()),
        );
        let (&[(p, power)], &[(q, same)]) = (&merged(&a.powers)[..], &merged(&b.powers)[..]) else {
            return None;
        };
        let larger = p.maximum(q);
        let reduced = [(a.mantissa, p), (b.mantissa, q)]
            .map(|(mantissa, own)| (0..power).fold(mantissa, |value, _| value * (own / larger)));
        (power == same && power > 0).then(|| (reduced, vec![(larger, power)]))
    }
}

/// Whether `larger` is a maximum of `scale` and another value.
fn is_at_least<'b>(larger: Value<'b>, scale: Value<'b>) -> bool {
    matches!(larger.definition(), Some((Op::Map(Func::Max), args)) if args.contains(&scale))
}

/// What a running scale was at the position before. At the first, it may be anything.
fn one_step_back(scale: Value<'_>, axis: usize) -> Option<Value<'_>> {
    let (op, mut args) = scale.definition()?;
    match op {
        Op::Scan {
            fold: Fold::Max,
            axis: own,
            exclusive: false,
        } if own == axis => Some(args[0].scan(Fold::Max, axis, true).maximum(0.0)),
        Op::Map(func @ (Func::Binade | Func::Max | Func::Min))
            if args[1..].iter().all(|arg| arg.as_number().is_some()) =>
        {
            args[0] = one_step_back(args[0], axis)?;
            Some(scale.builder().map(func, &args))
        }
        _ => None,
    }
}

/// `expm1(u)` as `u * (expm1(u) / u)`, which keeps the digits of a `u` that underflows.
pub(super) fn expm1<'b>(operand: &Item<'b>) -> Option<Scaled<'b>> {
    /// Below this, the quotient rounds to 1.
    const SMALL: f64 = 1.0 / (1 << 30) as f64;
    let is_small = operand.plain.abs().lt(SMALL);
    let away = is_small.select(SMALL, operand.plain);
    let slope = Scaled::seed(away.expm1() / away, Span::default());
    Some(operand.scaled.clone()?.times(&slope, 1))
}

/// The product of two scales as the square of their geometric mean, which stays in range.
fn merged<'b>(powers: &[(Value<'b>, i32)]) -> Powers<'b> {
    match *powers {
        [(p, power), (q, same)] if power == same && power > 0 => {
            let (p, q) = if p.id() < q.id() { (p, q) } else { (q, p) };
            vec![(
                (p.sqrt() * q.sqrt()).clamp(1.0 / MAX_SCALE, MAX_SCALE),
                2 * power,
            )]
        }
        _ => powers.to_vec(),
    }
}

/// The op on scaled operands; `None` if it has to take them whole.
pub(super) fn apply<'b>(
    node: &Node,
    args: &[Item<'b>],
    is_positive: &dyn Fn(usize) -> bool,
    caution: Caution,
) -> Option<Scaled<'b>> {
    let operand = |index: usize| {
        args[index]
            .scaled
            .clone()
            .unwrap_or(Scaled::whole(args[index].plain))
    };
    // A positive divisor stays so when the part that made it positive is scaled down to nothing.
    let divisor = |index: usize| {
        // No sum of scaled squares lies between zero and this, and no quotient by it overflows.
        let floor = 2_f64.powi(match (&node.op, caution) {
            (Op::Map(Func::Sqrt), _) | (Op::Map(Func::Rsqrt), Caution::Measured) => -120,
            _ => -85,
        });
        let Scaled { mantissa, powers } = operand(index);
        Scaled {
            mantissa: if is_positive(index) && !powers.is_empty() {
                mantissa.maximum(floor)
            } else {
                mantissa
            },
            powers,
        }
    };
    let a = operand(0);
    let one = || Scaled::whole(scalar(a.mantissa, 1.0));
    let root = |x: Scaled<'b>, func: Func, sign: i32| {
        let half = |(scale, power): (Value<'b>, i32)| {
            if power % 2 == 0 {
                (scale, sign * power / 2)
            } else {
                (scale.sqrt(), sign * power)
            }
        };
        Scaled {
            mantissa: x.mantissa.map(func),
            powers: x.powers.into_iter().map(half).collect(),
        }
    };
    Some(match node.op {
        Op::Map(Func::Mul) => a.times(&operand(1), 1),
        Op::Map(Func::Div) => a.times(&divisor(1), -1),
        Op::Map(Func::Recip) => one().times(&divisor(0), -1),
        Op::Map(Func::Sqrt) => root(divisor(0), Func::Sqrt, 1),
        Op::Map(Func::Rsqrt) => root(divisor(0), Func::Rsqrt, -1),
        Op::Map(func @ (Func::Neg | Func::Abs)) => Scaled {
            mantissa: a.mantissa.map(func),
            ..a
        },
        Op::Map(func @ (Func::Add | Func::Sub | Func::Max | Func::Min)) => {
            let ([a, b], powers) = Scaled::aligned(&a, &operand(1))?;
            Scaled {
                mantissa: a.with(func, b),
                powers,
            }
        }
        Op::Map(func @ (Func::Lt | Func::Le)) => {
            let ([a, b], _) = Scaled::aligned(&a, &operand(1))?;
            Scaled::whole(a.with(func, b))
        }
        Op::Map(func @ (Func::Log | Func::Log2)) => Scaled::whole(divisor(0).logarithm(func)?),
        Op::Map(Func::Pow) => {
            let exponent = args[1].plain.as_number()?.to_f64();
            let whole = |&(scale, power): &(Value<'b>, i32)| {
                let power = f64::from(power) * exponent;
                ((power - power.round()).abs() < 1e-12 && power.abs() <= 4.0)
                    .then_some((scale, power.round() as i32))
            };
            Scaled {
                mantissa: a.mantissa.pow(args[1].plain),
                powers: a.powers.iter().map(whole).collect::<Option<_>>()?,
            }
        }
        Op::Map(Func::Log1p) => {
            // Past this, adding 1 changes nothing.
            const LARGE: f64 = (1 << 30) as f64;
            let capped = a.capped()?;
            let large = Scaled {
                mantissa: a.mantissa.maximum(NEGLIGIBLE),
                ..a
            }
            .logarithm(Func::Log)?;
            Scaled::whole(capped.gt(LARGE).select(large, capped.log1p()))
        }
        Op::Map(func) if saturates(func) => Scaled::whole(a.capped()?.map(func)),
        Op::Reduce(fold, axes)
            if a.powers
                .iter()
                .all(|(scale, _)| !scale.ty().varying().meets(axes)) =>
        {
            Scaled {
                mantissa: a.mantissa.reduce(fold, axes),
                ..a
            }
        }
        Op::Scan {
            fold: Fold::Sum,
            axis,
            exclusive: false,
        } => a.running_sum(axis)?,
        _ => return None,
    })
}
