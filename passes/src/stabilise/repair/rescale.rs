//! Divides by a power of two near the largest element before squaring or summing, and multiplies it
//! back at the end, for products and sums that leave f32 on the way to a modest result.

use super::headroom::{MAX_SHRINK, MAX_SHRINK_OF_EXPONENT};
use super::{Goal, Log, MAX_CONE, excess, saturates, scalar};
use crate::Ranges;
use crate::rewrite::rewrite;
use crate::stabilise::Law;
use crate::stabilise::estimate::NEGLIGIBLE;
use actlow_ir::{Axes, Builder, DType, Error, Fold, Func, Graph, Node, NodeId, Op, Value};
use std::collections::{BTreeMap, BTreeSet};

const RESCALE: Law = Law::new(
    "rescale",
    "work on values divided by a power of two near the largest",
);

/// Every target can take the reciprocal of a scale up to this, and of its reciprocal.
const MAX_SCALE: f64 = (1_u128 << 125) as f64;

pub fn repair<'b>(
    graph: &Graph,
    builder: &'b Builder,
    _: Goal<'_>,
    log: &mut Log,
) -> Result<Graph, Error> {
    let ranges = Ranges::of(graph);
    let plan = Plan::new(graph, &ranges);
    let step = |id: NodeId, node: &Node, args: &[Item<'b>]| {
        let mut plain = builder.copy(node, &args.iter().map(|arg| arg.plain).collect::<Vec<_>>());
        let at_risk = plan.ends.contains(&id) || args.iter().any(|arg| arg.at_risk);
        let follows = plan.inside.contains(&id)
            || plan.ends.contains(&id)
            || matches!(node.op, Op::Map(Func::Mul | Func::Div | Func::Neg));
        let positive = |index: usize| ranges[node.args[index]].lo > 0.0;
        let mut scaled = Some(args)
            .filter(|args| follows && args.iter().any(|arg| arg.scaled.is_some()))
            .and_then(|args| apply(node, args, &positive));
        if let Some(result) = scaled.as_ref().filter(|_| at_risk) {
            log.note(RESCALE, node.origin);
            plain = result.value();
        }
        scaled = scaled.filter(|scaled| {
            scaled.degree() != 0 || (plan.inside.contains(&id) && !scaled.powers.is_empty())
        });
        if let Some(&axes) = plan.seeds.get(&id).filter(|_| scaled.is_none()) {
            return Item {
                plain,
                scaled: Some(Scaled::seed(plain, axes)),
                at_risk: false,
            };
        }
        Item {
            plain,
            at_risk: at_risk && scaled.is_some(),
            scaled,
        }
    };
    rewrite(graph, builder, step, |_, item| item.plain)
}

/// Where scaling starts and ends.
#[derive(Default)]
struct Plan {
    /// The values to scale, and the axes along which each shares one scale.
    seeds: BTreeMap<NodeId, Axes>,
    /// The nodes between the seeds and the ends.
    inside: BTreeSet<NodeId>,
    /// The roots, quotients and logarithms that bring a value back into range.
    ends: BTreeSet<NodeId>,
}

impl Plan {
    fn new(graph: &Graph, ranges: &Ranges) -> Self {
        let mut plan = Self::default();
        for (id, node) in graph.live() {
            let (limit, fears_underflow) = match node.op {
                Op::Map(Func::Sqrt | Func::Rsqrt | Func::Log | Func::Log2 | Func::Recip) => {
                    (MAX_SHRINK, true)
                }
                Op::Map(Func::Div) => (MAX_SHRINK, !is_uniform(graph, node.args[1])),
                Op::Map(Func::Mul) if node.args.iter().any(|arg| plan.ends.contains(arg)) => {
                    (MAX_SHRINK, false)
                }
                Op::Map(Func::Mul | Func::Log1p | Func::Lt | Func::Le)
                    if excess(ranges[id]) <= 1.0 =>
                {
                    (MAX_SHRINK, false)
                }
                Op::Map(func) if saturates(func) => (MAX_SHRINK_OF_EXPONENT, false),
                _ => continue,
            };
            let mut cone = Cone {
                graph,
                ranges,
                inside: BTreeSet::new(),
                seeds: BTreeMap::new(),
            };
            let last = node.args[node.args.len() - 1];
            let vanishes = fears_underflow && cone.may_vanish(last, MAX_CONE / 6);
            node.args
                .iter()
                .for_each(|&arg| cone.descend(arg, Axes::default(), false));
            let explodes = cone.inside.iter().any(|&inner| {
                excess(ranges[inner]) > limit && ranges[inner].magnitude().is_finite()
            });
            let follows_an_end = cone.inside.iter().any(|inner| plan.ends.contains(inner));
            if (vanishes || explodes || follows_an_end)
                && !cone.seeds.is_empty()
                && cone.inside.len() < MAX_CONE
            {
                plan.ends.insert(id);
                plan.inside.extend(cone.inside);
                for (seed, axes) in cone.seeds {
                    plan.seeds
                        .entry(seed)
                        .and_modify(|known| *known = known.union(axes))
                        .or_insert(axes);
                }
            }
        }
        plan
    }
}

/// Whether a value is made only of constants and sizes.
fn is_uniform(graph: &Graph, id: NodeId) -> bool {
    let is_leaf = |id: NodeId| matches!(graph[id].op, Op::Const(_) | Op::Size(_));
    is_leaf(id)
        || (matches!(graph[id].op, Op::Map(_)) && graph[id].args.iter().all(|&arg| is_leaf(arg)))
}

/// The ops under one end that scale with their operands.
struct Cone<'g> {
    graph: &'g Graph,
    ranges: &'g Ranges,
    inside: BTreeSet<NodeId>,
    seeds: BTreeMap<NodeId, Axes>,
}

impl Cone<'_> {
    fn is_product(&self, id: NodeId) -> bool {
        self.graph[id].op == Op::Map(Func::Mul)
            && !self.graph[id]
                .args
                .iter()
                .any(|&arg| is_uniform(self.graph, arg))
    }

    /// The operands that an op is proportional to; `None` for any other op.
    fn scaling_operands(&self, id: NodeId) -> Option<Vec<NodeId>> {
        use Func::*;
        let node = &self.graph[id];
        let scales = match node.op {
            Op::Map(Add | Sub | Neg | Abs | Max | Min | Mul | Sqrt) | Op::Reduce(..) => true,
            Op::Map(Div) => is_uniform(self.graph, node.args[1]),
            _ => false,
        };
        scales.then(|| {
            node.args
                .iter()
                .copied()
                .filter(|&arg| !is_uniform(self.graph, arg))
                .collect()
        })
    }

    /// The ops that scale under `id`, and the values that they start from.
    fn below(&self, id: NodeId) -> (BTreeSet<NodeId>, BTreeSet<NodeId>) {
        let (mut ops, mut sources, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![id]);
        while let Some(id) = pending.pop() {
            match self
                .scaling_operands(id)
                .filter(|_| ops.len() < MAX_CONE / 2)
            {
                Some(operands) if ops.insert(id) => pending.extend(operands),
                Some(_) => {}
                None => drop(sources.insert(id)),
            }
        }
        (ops, sources)
    }

    /// Seeds go just under the first product, so that differences are taken exactly. A value that is
    /// only centred is scaled before that, which also keeps its mean in range.
    fn descend(&mut self, id: NodeId, axes: Axes, multiplied: bool) {
        if is_uniform(self.graph, id) || self.inside.len() >= MAX_CONE {
            return;
        }
        let (ops, sources) = self.below(id);
        let reduces = ops
            .iter()
            .any(|&op| matches!(self.graph[op].op, Op::Reduce(Fold::Sum, _)));
        let has_product = ops.iter().any(|&op| self.is_product(op));
        let is_sign = matches!(self.graph[id].op, Op::Map(Func::Abs | Func::Neg));
        let range = self.ranges[id];
        match self.scaling_operands(id) {
            Some(operands)
                if has_product || is_sign || (reduces && (sources.len() == 1 || !multiplied)) =>
            {
                let own = if let Op::Reduce(_, own) = self.graph[id].op {
                    own
                } else {
                    Axes::default()
                };
                let first_visit = self.inside.insert(id);
                for operand in operands.into_iter().filter(|_| first_visit) {
                    self.descend(operand, axes.union(own), multiplied || self.is_product(id));
                }
            }
            _ if range.magnitude() > MAX_SHRINK || (multiplied && self.may_be_tiny(id)) => {
                self.seeds
                    .entry(id)
                    .and_modify(|known| *known = known.union(axes))
                    .or_insert(axes);
            }
            _ => {}
        }
    }

    fn may_be_tiny(&self, id: NodeId) -> bool {
        let is_half = |source: &NodeId| {
            self.graph[*source].op == Op::Cast
                && self.graph[self.graph[*source].args[0]].ty.dtype != DType::Bf16
        };
        let is_raw =
            |source: &NodeId| !matches!(self.graph[*source].op, Op::Map(Func::Exp | Func::Select));
        let sources = self.below(id).1;
        self.ranges[id].least_magnitude() < NEGLIGIBLE.sqrt()
            && sources
                .iter()
                .any(|source| !is_half(source) && is_raw(source))
    }

    /// Whether `id` may underflow in a product, with no constant added to make that harmless.
    fn may_vanish(&self, id: NodeId, depth: usize) -> bool {
        let Some(operands) = self
            .scaling_operands(id)
            .filter(|_| depth > 0 && self.ranges[id].least_magnitude() < NEGLIGIBLE)
        else {
            return false;
        };
        let is_offset = |&arg: &NodeId| {
            is_uniform(self.graph, arg) && self.ranges[arg].least_magnitude() >= NEGLIGIBLE
        };
        if matches!(self.graph[id].op, Op::Map(Func::Add | Func::Sub))
            && self.graph[id].args.iter().any(is_offset)
        {
            return false;
        }
        (self.is_product(id) && operands.iter().all(|&operand| self.may_be_tiny(operand)))
            || operands
                .iter()
                .any(|&operand| self.may_vanish(operand, depth - 1))
    }
}

#[derive(Clone)]
struct Item<'b> {
    plain: Value<'b>,
    scaled: Option<Scaled<'b>>,
    /// Whether `plain` comes from `scaled`, because the direct way may leave f32.
    at_risk: bool,
}

/// Scales, each with its power.
type Powers<'b> = Vec<(Value<'b>, i32)>;

/// `mantissa * Π scale^power`
#[derive(Clone)]
struct Scaled<'b> {
    mantissa: Value<'b>,
    powers: Powers<'b>,
}

impl<'b> Scaled<'b> {
    fn seed(value: Value<'b>, axes: Axes) -> Self {
        let scale = value
            .abs()
            .reduce(Fold::Max, axes)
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

    fn degree(&self) -> i32 {
        self.powers.iter().map(|(_, power)| power).sum()
    }

    /// Scales above and below the line meet first, so that only their ratio touches the mantissa.
    fn value(&self) -> Value<'b> {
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
        let (mut above, mut below) = (side(above), side(below));
        let mut value = self.mantissa;
        loop {
            value = match (above.next(), below.next()) {
                (Some(a), Some(b)) => value * (a / b),
                (Some(a), None) => value * a,
                (None, Some(b)) => value / b,
                (None, None) => return value,
            };
        }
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
fn apply<'b>(
    node: &Node,
    args: &[Item<'b>],
    is_positive: &dyn Fn(usize) -> bool,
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
        let floor = 2_f64.powi(if matches!(node.op, Op::Map(Func::Sqrt | Func::Rsqrt)) {
            -120
        } else {
            -85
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
        _ => return None,
    })
}
