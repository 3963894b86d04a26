//! Uses a power series near zero, where a function of one value cancels or is 0/0.

use super::curve::{Curve, Fitted, Pivots};
use super::taylor::Laurent;
use super::{Context, scalar, substitute};
use crate::Ranges;
use crate::stabilise::Law;
use crate::stabilise::estimate::{round_to_f32, round_to_f64};
use actlow_ir::{DType, Error, Func, Graph, Interval, Op, Value};

const SERIES: Law = Law::new("series", "a power series near the removable point at 0");

const MAX_DEGREE: usize = 16;

/// The share of the value that the dropped terms may be.
const TOLERANCE: f64 = f32::EPSILON as f64 / 8.0;

/// A polynomial that stands for a curve where its variable is within `radius` of zero.
struct Regime {
    /// The range of the variable.
    range: Interval,
    radius: f64,
    coefficients: Vec<f64>,
}

pub fn repair(cx: Context<'_>) -> Result<Graph, Error> {
    find_regimes(cx.graph, cx.ranges).rewrite(cx, SERIES, Regime::apply)
}

/// Outermost first, since the series of a quotient makes that of its dividend needless.
fn find_regimes(graph: &Graph, ranges: &Ranges) -> Fitted<Regime> {
    let pivots = Pivots::of(graph);
    pivots.outermost(graph, |id| {
        matches!(
            graph[id].op,
            Op::Map(Func::Add | Func::Sub | Func::Mul | Func::Div | Func::Log | Func::Select)
        )
        .then_some(())?;
        pivots.below(id).take(4).find_map(|variable| {
            let curve = Curve::new(graph, id, variable)?;
            Regime::fit(&curve, ranges[variable]).map(|regime| (curve, regime))
        })
    })
}

/// Whether the curve cancels on one of these `sides` of zero, or has no value at zero.
fn fails_near_zero(curve: &Curve, range: Interval, sides: &[f64]) -> bool {
    let probe = range.least_magnitude().max(1e-3_f64.min(range.magnitude()));
    let cancels = |side: &f64| {
        curve.at(side * probe, round_to_f32).relative_error() > 32.0 * DType::F32.epsilon()
    };
    let undefined = range.least_magnitude() < 1e-6 && curve.at(0.0, round_to_f32).value.is_nan();
    probe <= 0.1 && (undefined || sides.iter().any(cancels))
}

impl Regime {
    fn fit(curve: &Curve, range: Interval) -> Option<Self> {
        let sides: Vec<f64> = [1.0, -1.0]
            .into_iter()
            .filter(|side| (range * Interval::point(*side)).hi > 0.0)
            .collect();
        if !fails_near_zero(curve, range, &sides) {
            return None;
        }
        let series = curve.fold(
            Laurent::line(0.0, *sides.first()?),
            |x| Laurent::line(x, 0.0),
            |func, args, _| Laurent::apply(func, args),
        )?;
        let series = series.regular()?;
        let order = series.order()?;
        let signed = series
            .0
            .iter()
            .zip(0..)
            .map(|(coefficient, power)| coefficient * sides[0].powi(power));
        let all: Vec<f64> = signed.collect();
        (0..10)
            .map(|halvings| 0.5_f64.powi(halvings))
            .find_map(|radius| {
                let sizes: Vec<_> = all
                    .iter()
                    .zip(0..)
                    .map(|(coefficient, power)| coefficient.abs() * radius.powi(power))
                    .collect();
                let enough = |&degree: &usize| {
                    sizes[degree + 1..].iter().sum::<f64>() < TOLERANCE * sizes[order]
                };
                let degree = (order..MAX_DEGREE.min(all.len().saturating_sub(4))).find(enough)?;
                let regime = Self {
                    range,
                    radius,
                    coefficients: all[..=degree].to_vec(),
                };
                let led_by_first_term = sizes.iter().sum::<f64>() < 1.75 * sizes[order];
                (led_by_first_term && sides.iter().all(|&side| regime.matches(curve, side)))
                    .then_some(regime)
            })
    }

    /// A kink or a branch within the radius does not show in the series, so it is compared too.
    fn matches(&self, curve: &Curve, side: f64) -> bool {
        let is_defined_at_zero = !curve.at(0.0, round_to_f64).value.is_nan();
        let eighths = i32::from(!is_defined_at_zero)..=8;
        eighths
            .map(|eighths| side * self.radius * f64::from(eighths) / 8.0)
            .all(|x| {
                let polynomial = self
                    .coefficients
                    .iter()
                    .rev()
                    .fold(0.0, |high, coefficient| high * x + coefficient);
                let exact = curve.at(x, round_to_f64);
                (polynomial - exact.value).abs()
                    <= 4.0 * TOLERANCE * exact.value.abs()
                        + exact.error.min(1e-3 * exact.value.abs())
            })
    }

    fn apply<'b>(&self, far: Value<'b>, x: Value<'b>) -> Value<'b> {
        let range = self.range;
        let bounds = Interval::symmetric(self.radius);
        let near = self.polynomial(super::confine(x, range, bounds));
        if range.within(bounds) {
            return near.broadcast_to(&far.ty().shape);
        }
        let is_near = x.abs().lt(self.radius);
        let away = is_near.select(
            if range.hi > self.radius {
                self.radius
            } else {
                -self.radius
            },
            x,
        );
        is_near.select(near, substitute(far, x, away))
    }

    /// Horner's rule, in `x²` where every other coefficient is zero.
    fn polynomial<'b>(&self, x: Value<'b>) -> Value<'b> {
        let order = self
            .coefficients
            .iter()
            .position(|&coefficient| coefficient != 0.0)
            .unwrap_or(0);
        let coefficients = &self.coefficients[order..];
        let even = coefficients
            .iter()
            .skip(1)
            .step_by(2)
            .all(|&coefficient| coefficient == 0.0);
        let (stride, unit) = if even { (2, x * x) } else { (1, x) };
        let terms = coefficients
            .iter()
            .step_by(stride)
            .rev()
            .map(|&coefficient| scalar(x, coefficient));
        let bracket = terms.reduce(|high, next| high * unit + next).unwrap_or(x);
        (0..order).fold(bracket, |value, _| value * x)
    }
}
