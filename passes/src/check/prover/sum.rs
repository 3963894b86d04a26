//! Bounds on a sum, under any tree of bounded depth.

use super::Prover;
use super::effect::Effect;
use super::fold::Row;
use super::power::Power;
use super::relations::{Alignment, Anchor, Form, Known, Relations};
use super::sets::{Floats, Reals, SIGNS};
use crate::check::Kind;
use actlow_ir::target::Rounding;
use actlow_ir::{Axes, DType, Fold, Func, Interval, NodeId};

impl Prover<'_> {
    /// Bounds on the factor by which rounding may change a sum of `count` terms of one sign.
    fn drift(&self, dtype: DType, count: f64) -> Interval {
        let additions = (count - 1.0).max(0.0);
        let depth = additions.min(Fold::MAX_DEPTH as f64);
        let unit = self.rules.relative_error(Func::Add, dtype);
        let unit = if dtype.is_float() { unit } else { 0.0 };
        let compounded = |unit: f64| Func::Pow.eval([1.0 + unit, depth, 0.0]);
        let most = match self.rules.target.rounding {
            Rounding::EitherWay => compounded(unit),
            // Jeannerod and Rump's bound for rounding to nearest holds for any number of terms.
            _ => compounded(unit).min(1.0 + additions * 0.5 * dtype.epsilon()),
        };
        let margin = if depth * unit == 0.0 { 0.0 } else { 1e-9 };
        Interval::new(compounded(-unit) * (1.0 - margin), most * (1.0 + margin))
    }

    /// The total of a row, whose faults are added to `effect`.
    pub(super) fn sum(&self, row: &Row, effect: &mut Effect) -> Known {
        let (dtype, terms) = (row.dtype, row.terms.finite());
        let count = row.count.finite().span().hi;
        let drift = self.drift(dtype, count);
        let reach = terms.reach();
        // How far the terms that are of the rarer sign may pull the sum back.
        let usual = usize::from(reach[1] >= reach[0]);
        let opposed = reach[1 - usual] * count * drift.hi;

        // A sum is the count times the mean, and the mean is bounded as every term is.
        let same_in_row = |anchor: &Anchor| !anchor.alignment.axes().meets(row.axes);
        let mean = Known {
            floats: terms.hull().map_or(Reals::NONE, Reals::from).into(),
            affine: Relations::default(),
            power: row.terms.power.map(|anchor, form| {
                let form = if opposed > 0.0 { form.above() } else { form };
                same_in_row(&anchor).then_some((anchor, form))
            }),
        };
        let mut total = Known::real(Func::Mul, &[&mean, &row.count]).unwrap_or_default();
        total.power = total
            .power
            .map(|anchor, form| Some((anchor, form.scaled(drift))));
        let mut real = total
            .finite()
            .resize(|side| side * drift)
            .meet(exactly_summed(dtype, reach, count));

        let mut at_least_each = Relations::default();
        for &(anchor, form) in &row.terms.power.0 {
            if row.axes.without(anchor.summed).is_empty() {
                let form = form.summed(count).scaled(drift);
                real = real.meet(form.limit(&anchor));
                // The bound on the terms' total is spent. The prefixes of a scan do not share it.
                let summed = Axes::default();
                at_least_each.0.push((Anchor { summed, ..anchor }, form));
            } else if !same_in_row(&anchor) && opposed < 1.0 {
                let kept = if opposed > 0.0 { drift.lo } else { 1.0 };
                let form = form
                    .below()
                    .scaled(Interval::point(kept))
                    .less(2.0 * opposed);
                at_least_each.0.push((anchor, form));
            }
        }
        at_least_each.supplement(&total.power);
        real = real.meet(beyond_one_term(row, usual, opposed, drift));

        let rounded = self.rules.round(dtype, real);
        let mut floats = Floats::from(self.rules.flushed(dtype, rounded.floats.finite));
        floats.infinite = row.terms.floats.infinite;
        if floats.infinite == [true; 2] {
            effect.add(Effect::wrong(Some(Kind::Invalid)));
        }
        if rounded.fault.is_some() {
            effect.add(Effect::wrong(rounded.fault));
        }
        let flushed = if self.rules.target.flushes {
            dtype.min_normal()
        } else {
            0.0
        };
        let power = at_least_each.map(|anchor, form| Some((anchor, form.except_below(flushed))));
        Known {
            floats,
            affine: Relations::default(),
            power,
        }
    }

    /// The sum of any 1 to `most` of some `terms`, of which nothing else is known.
    pub(super) fn sum_of_any(&self, dtype: DType, terms: Floats, most: f64) -> Effect {
        let row = Row {
            dtype,
            terms: terms.into(),
            count: Interval::new(1.0, most).into(),
            axes: Axes::default(),
            attained: terms.finite,
        };
        let mut effect = Effect::default();
        let total = self.sum(&row, &mut effect);
        effect.add(total.floats);
        effect
    }

    /// Turns a recurrence into a sum of decayed terms.
    pub(super) fn decay(&self, row: &mut Row, decay: NodeId) -> Effect {
        let decay = self
            .read(decay, self.rules.target.flushes)
            .floats
            .untainted();
        let count = row.count.finite().span().hi;
        // Rounding is monotonic, so no product of decays of at most 1 exceeds 1.
        let most = match decay.finite.magnitudes().hi {
            ..=1.0 => 1.0,
            most => Func::Pow.eval([most * (1.0 + 2.0 * row.dtype.epsilon()), count, 0.0]),
        };
        let least = if decay.finite.sides[0].is_some() {
            -most
        } else {
            0.0
        };
        let weights = Reals::from(Interval::new(least, most));
        let mut effect = Effect::default();
        if !decay.is_plain() || !row.terms.floats.is_plain() {
            effect.add(Effect::wrong(Some(Kind::NonFinite)));
            if self.rules.target.defines_non_finite {
                effect.add(Floats::admitting(row.dtype, Interval::ALL));
            }
        } else if self.rules.round(row.dtype, weights).fault.is_some() {
            effect.add(Effect::wrong(Some(Kind::Overflow)));
        }
        row.terms = row.terms.finite().combine(Func::Mul, weights).into();
        effect
    }

    /// Tells the terms of the sum `id` that together they are about that sum, so that their
    /// quotients by it are known to be weights.
    pub(super) fn share_out(&mut self, id: NodeId, row: &Row, sum: Floats) {
        let (node, least) = (&self.graph[id], sum.finite.magnitudes().lo);
        let count = row.count.finite().span().hi;
        let drift = self.drift(row.dtype, count);
        let [negative, positive] = row.terms.finite().reach();
        let overlooked = count * (2.0 * negative.min(positive) * drift.hi + row.dtype.min_normal());
        let operand = &mut self.states[node.args[0].index()];
        let plain = sum.is_plain() && operand.value.floats.is_plain() && row.dtype.is_float();
        if plain && overlooked < least && drift.lo > 0.5 && operand.tree.is_none() {
            let anchor = Anchor {
                summed: row.axes,
                ..Anchor::new(id, Alignment::identity(node.ty.varying()), sum.finite)
            };
            let share = Interval::new(0.0, (1.0 + overlooked / least) / drift.lo);
            operand
                .value
                .power
                .0
                .push((anchor, Power::IDENTITY.scaled(share)));
            operand.value.power.prune();
        }
    }
}

/// Bounds a sum so short that every multiple of a power of two on the way is exact.
fn exactly_summed(dtype: DType, reach: [f64; 2], count: f64) -> Reals {
    if !dtype.is_float() || count * dtype.epsilon() > 2.0 {
        return Reals::ALL;
    }
    let [lo, hi] = reach.map(|most| {
        let power = Func::Binade.eval([most; 3]).max(dtype.min_normal());
        count * if power >= most { power } else { 2.0 * power }
    });
    Interval::new(-lo, hi).into()
}

/// Bounds a sum by the one term that is known to be there, and how far others may pull it back.
fn beyond_one_term(row: &Row, usual: usize, opposed: f64, drift: Interval) -> Reals {
    let along = |values: Reals| if usual == 1 { values } else { -values };
    let attained = along(row.attained).span().lo;
    if row.count.finite().zero || attained <= opposed {
        let mut values = Reals::ALL;
        // Terms of one sign add up to zero, or to at least the least of them.
        if let (0.0, Some(side)) = (opposed, row.terms.finite().sides[usual]) {
            values.sides[usual] = Some(Interval::new(side.lo, f64::INFINITY));
        }
        return values;
    }
    let least = if opposed > 0.0 {
        attained * drift.lo - opposed
    } else {
        attained
    };
    Reals::from(Interval::point(SIGNS[usual]) * Interval::new(least, f64::INFINITY))
}
