//! Multiplies a cotangent out.
//!
//! What the terms share is taken out, and the slope at each element is finished, behind a fence,
//! before a seed multiplies it. The stabiliser then meets that slope as a formula of its own.

use super::ratio::is_statistic;
use super::term::{Term, common_factor, grouped, like_terms_added};
use super::{Careful, unmoved};
use crate::grad::slope::Gate;
use crate::{DType, Func, Op, Product, Value};
use num_traits::Signed;

/// The most elementwise ops that are looked through under some atoms.
const MAX_CONE: usize = 48;

impl<'b> Careful<'_, 'b> {
    /// The sum of `terms`, as an `f32`.
    pub(super) fn spell(&mut self, terms: Vec<Term<'b>>) -> Value<'b> {
        let ready = terms.into_iter().filter_map(|term| {
            let mut term = term.with(self.paired(term.product.clone()));
            let supports = std::mem::take(&mut term.supports);
            let needed = !supports.is_empty() && self.may_have_no_value(&term.product);
            let supports = supports.into_iter().filter(|_| needed);
            term.gated(&supports.map(|it| Gate::when(it, true)).collect::<Vec<_>>())
        });
        let terms = like_terms_added(ready.collect());
        self.sum(terms)
    }

    fn sum(&mut self, mut terms: Vec<Term<'b>>) -> Value<'b> {
        let Some(first) = terms.first() else {
            return self.tape.x.builder().constant(0.into(), DType::F32);
        };
        let is_shared = |gate: &Gate<'b>| terms.iter().all(|term| term.gates.contains(gate));
        if let Some(gate) = first.gates.iter().copied().find(is_shared) {
            (terms.iter_mut()).for_each(|term| term.gates.retain(|own| *own != gate));
            return gate.pass(self.sum(terms));
        }
        if let [term] = &terms[..] {
            return self.product(&term.product);
        }
        let common = oriented(self.safe_common_factor(&terms), &terms);
        for term in &mut terms {
            term.product = term.product.clone().times(&common, -1);
        }
        let is_carried = terms.iter().any(|term| self.has_carried(&term.product));
        let sum = self.sum_without_common_factor(terms);
        let sum = if is_carried {
            self.carry(sum)
        } else {
            Product::atom(sum)
        };
        self.product(&common.times(&sum, 1))
    }

    /// What can be taken out of all terms without leaving a part that has no value, or that only
    /// the part taken out kept in range.
    fn safe_common_factor(&self, terms: &[Term<'b>]) -> Product<'b> {
        let common = common_factor(terms);
        let (carried, local) = common.partition(|atom| self.is_carried(atom));
        if terms.iter().any(|term| !term.gates.is_empty()) {
            return carried;
        }
        let rests = (terms.iter()).map(|term| term.product.clone().times(&common, -1));
        let rests: Vec<_> = rests.collect();
        let is_tame = |rest: &Product<'b>| rest.powers().iter().all(|it| self.is_tame(it.0));
        if rests.iter().all(is_tame) || !rests.iter().any(|rest| self.has_carried(rest)) {
            carried.times(&local, 1)
        } else {
            carried
        }
    }

    fn sum_without_common_factor(&mut self, terms: Vec<Term<'b>>) -> Value<'b> {
        let gates: Vec<_> = terms.iter().flat_map(|it| it.gates.clone()).collect();
        let closing = |gate: Gate<'b>| Gate {
            holds: !gate.holds,
            ..gate
        };
        let fork = (gates.iter()).find(|gate| gate.holds && gates.contains(&closing(**gate)));
        if let Some(&gate) = fork {
            let mut sides = [Vec::new(), Vec::new(), Vec::new()];
            for mut term in terms {
                let side = [gate, closing(gate)].map(|side| term.gates.contains(&side));
                term.gates.retain(|own| own.condition != gate.condition);
                sides[side.iter().position(|&it| it).unwrap_or(2)].push(term);
            }
            let [yes, no, both] = sides;
            let chosen = gate.condition.select(self.sum(yes), self.sum(no));
            return if both.is_empty() {
                chosen
            } else {
                chosen + self.sum(both)
            };
        }
        let mut groups = grouped(terms, |term| {
            let carried = |atom: Value<'b>| self.is_carried(atom) && !atom.is_uniform();
            (term.gates.clone(), term.product.partition(carried).0)
        });
        if groups.len() == 1 {
            groups = groups.remove(0).into_iter().map(|it| vec![it]).collect();
        }
        self.signed_sum(groups)
    }

    /// Adds up groups of terms, and subtracts those that are all negative.
    fn signed_sum(&mut self, mut groups: Vec<Vec<Term<'b>>>) -> Value<'b> {
        let is_negative =
            |group: &[Term<'b>]| (group.iter()).all(|term| term.product.coefficient.is_negative());
        // The simplest go first, so that a mean is subtracted before a projection is.
        let atoms = |term: &Term<'b>| {
            let powers = term.product.powers().iter();
            powers.filter(|(atom, _)| !atom.is_uniform()).count()
        };
        groups.sort_by_key(|group| (is_negative(group), atoms(&group[0])));
        let first = self.sum(groups.remove(0));
        groups.into_iter().fold(first, |total, group| {
            if is_negative(&group) {
                let negated = |term: &Term<'b>| term.with(term.product.clone().negated());
                total - self.sum(group.iter().map(negated).collect())
            } else {
                total + self.sum(group)
            }
        })
    }

    fn product(&mut self, product: &Product<'b>) -> Value<'b> {
        let builder = self.tape.x.builder();
        if let Some(product) = self.with_lone_ratio(product, 1) {
            return self.product(&product);
        }
        if let Some((divisor, rest)) = self.lone_divisor(product) {
            return self.product(&rest) * divisor.value(builder).fence();
        }
        let (_, near) = product.partition(|atom| self.is_carried(atom));
        // A weight that is also inside the slope, as `a` is in `a / (a + b)`, keeps it in range.
        let inside = cone(&near, |value| self.is_carried(value));
        let (carried, local) = product.partition(|atom| {
            self.is_carried(atom) && !atom.is_uniform() && !inside.contains(&atom)
        });
        if carried == Product::one() || local == Product::one() {
            return product.value(builder);
        }
        let (curve, _) = local.partition(|atom| !atom.is_uniform());
        let is_plain = match curve.powers() {
            [] => true,
            [(atom, 1)] => !matches!(
                atom.definition(),
                Some((Op::Map(Func::Add | Func::Sub | Func::Select), _))
            ),
            _ => false,
        };
        let slope = local.value(builder);
        carried.value(builder) * if is_plain { slope } else { slope.fence() }
    }

    /// Where a statistic divides more than `spared` times, gives one of those to the only atom that
    /// can grow with it.
    pub(super) fn with_lone_ratio(
        &mut self,
        product: &Product<'b>,
        spared: i32,
    ) -> Option<Product<'b>> {
        let (wild, _) = product.partition(|atom| !self.is_tame(atom));
        let (divisor, element) = wild.partition(is_statistic);
        let (&[(divisor, power)], &[(element, 1)]) = (divisor.powers(), element.powers()) else {
            return None;
        };
        if power >= -spared {
            return None;
        }
        let parts = Product::atom(element).times(&Product::atom(divisor), -1);
        let ratio = parts.value(element.builder()).fence();
        self.finished.insert(ratio.id());
        Some((product.clone().times(&parts, -1)).times(&Product::atom(ratio), 1))
    }

    /// The reciprocal of a row's statistic, and the rest, if nothing there grows along with it.
    fn lone_divisor(&self, product: &Product<'b>) -> Option<(Product<'b>, Product<'b>)> {
        let (divisor, rest) = product.partition(|it| product.power_of(it) < 0 && is_statistic(it));
        let mut atoms = rest.powers().iter();
        let is_lone = atoms.all(|&(atom, _)| self.is_tame(atom)) && rest != Product::one();
        (is_lone && divisor.powers().len() == 1).then_some((divisor, rest))
    }

    /// Whether an atom needs no other factor to keep it in range.
    fn is_tame(&self, atom: Value<'b>) -> bool {
        let is_choice = matches!(unmoved(atom).definition(),
            Some((Op::Map(Func::Select), args)) if args[1].is_uniform() && args[2].is_uniform());
        is_choice || atom.is_uniform() || self.is_carried(atom) || self.is_finished(atom)
    }

    fn has_carried(&self, product: &Product<'b>) -> bool {
        let mut atoms = product.powers().iter();
        atoms.any(|&(atom, _)| self.is_carried(atom) && !atom.is_uniform())
    }

    /// Whether some factor may be infinite or NaN although all that it is made of is finite.
    fn may_have_no_value(&self, product: &Product<'b>) -> bool {
        use Func::*;
        let is_settled = |value: Value<'b>| {
            value.is_uniform() || self.is_finished(value) || self.is_carried(value)
        };
        let is_partial = |value: &Value<'b>| match value.definition() {
            _ if is_settled(*value) => false,
            Some((Op::Map(Div), args)) => !args[1].is_uniform(),
            Some((Op::Map(func), _)) => {
                matches!(
                    func,
                    Recip | Sqrt | Rsqrt | Pow | Log | Log2 | Log1p | Atanh
                )
            }
            _ => false,
        };
        let divides = |&(atom, power): &(Value<'b>, i32)| power < 0 && !atom.is_uniform();
        let cone = cone(product, is_settled);
        product.powers().iter().any(divides) || cone.len() > MAX_CONE || cone.iter().any(is_partial)
    }
}

/// `common`, with the sign that leaves an element less a statistic, as in `x - mean(x)`, so that
/// the difference is the one that the forward pass has.
fn oriented<'b>(common: Product<'b>, terms: &[Term<'b>]) -> Product<'b> {
    let is_reversed = |plus: &Term<'b>, minus: &Term<'b>| {
        let [plus, minus] = [plus, minus].map(|it| it.product.clone().times(&common, -1));
        let (own, _) = plus.partition(|atom| !atom.is_uniform());
        let is_mean = matches!(own.powers(), &[(atom, 1)] if is_statistic(atom));
        is_mean && plus.coefficient.is_positive() && minus.coefficient.is_negative()
    };
    match terms {
        [a, b] if is_reversed(a, b) || is_reversed(b, a) => common.negated(),
        _ => common,
    }
}

/// The atoms of `product` and the nearest values that they are elementwise functions of.
fn cone<'b>(product: &Product<'b>, is_end: impl Fn(Value<'b>) -> bool) -> Vec<Value<'b>> {
    let mut cone: Vec<_> = product.powers().iter().map(|&(atom, _)| atom).collect();
    for next in 0..MAX_CONE {
        let value = cone.get(next).filter(|value| !is_end(**value));
        if let Some((Op::Map(_) | Op::Cast | Op::Reshape | Op::Transpose(_), args)) =
            value.and_then(|value| value.definition())
        {
            for arg in args {
                if !cone.contains(&arg) {
                    cone.push(arg);
                }
            }
        }
    }
    cone
}
