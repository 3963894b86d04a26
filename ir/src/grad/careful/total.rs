//! Sums a cotangent along the axes that repeated its operand.

use super::Careful;
use super::ratio::is_statistic;
use super::term::{Term, common_factor, grouped, like_terms_added, where_any_open};
use crate::grad::tape::Edge;
use crate::{Axes, DType, Fold, Op, Product, Type, Value};
use num_traits::Zero;

impl<'b> Careful<'_, 'b> {
    pub(super) fn total(&mut self, terms: Vec<Term<'b>>, edge: &Edge<'_, 'b>) -> Vec<Term<'b>> {
        let totals = match edge.repeated() {
            axes if axes.is_empty() => terms,
            axes => self.totals(terms, edge, axes),
        };
        if edge.operand().rank() == edge.y.rank() || !matches!(edge.op, Op::Map(_)) {
            return totals;
        }
        let scalar = |term: Term<'b>| term.with_conditions(|it| Some(it.reshape(&[])));
        totals.into_iter().filter_map(scalar).collect()
    }

    fn totals(&mut self, terms: Vec<Term<'b>>, edge: &Edge<'_, 'b>, axes: Axes) -> Vec<Term<'b>> {
        let (ty, operand) = (edge.y.ty(), self.open(edge.operand()));
        let varies = |value: Value<'b>| value.ty().varying().meets(axes);
        // An operand that is a reciprocal bounds what it multiplies, so it is lent to the summand.
        let (loan, _) = operand.partition(|atom| operand.power_of(atom) < 0 && is_statistic(atom));
        let (mut totals, mut unknown) = (Vec::new(), Vec::new());
        for term in like_terms_added(terms) {
            let product = term.product.clone().times(&loan, 1);
            let (summand, rest) = product.partition(varies);
            let known = self.known_total(&summand, &rest, &ty, axes);
            match known.filter(|_| !term.where_open().is_some_and(varies)) {
                Some(total) => totals.push(term.with(rest.times(&total, 1))),
                None => {
                    let paired = self.paired(product);
                    let lent = paired
                        .contains(&loan)
                        .then(|| self.with_lone_ratio(&paired, 0));
                    unknown.push(term.with(lent.flatten().unwrap_or(paired)));
                }
            }
        }
        // Terms are summed together where they can be, since they may nearly cancel.
        let groups = grouped(unknown, |term| {
            let is_divisor = |it| !varies(it) && term.product.power_of(it) < 0 && !it.is_uniform();
            term.product.partition(is_divisor).0
        });
        totals.extend(groups.into_iter().map(|it| self.reduced(it, &ty, axes)));
        totals.retain(|total| !total.product.coefficient.is_zero());
        let repaid = |total: &Term<'b>| total.with(total.product.clone().times(&loan, -1));
        totals.iter().map(repaid).collect()
    }

    /// One reduction of `terms`. What they share that is constant along `axes` stays outside it.
    fn reduced(&mut self, mut terms: Vec<Term<'b>>, ty: &Type, axes: Axes) -> Term<'b> {
        let is_fixed = |value: Value<'b>| !value.ty().varying().meets(axes);
        let mut outer = terms[0].with(common_factor(&terms).partition(is_fixed).0);
        if let [only] = &terms[..] {
            outer.product.coefficient = only.product.coefficient.clone();
        }
        (outer.gates).retain(|it| {
            is_fixed(it.condition) && terms.iter().all(|term| term.gates.contains(it))
        });
        (outer.supports)
            .retain(|it| is_fixed(*it) && terms.iter().all(|term| term.supports.contains(it)));
        for term in &mut terms {
            term.product = term.product.clone().times(&outer.product, -1);
            term.gates.retain(|gate| !outer.gates.contains(gate));
        }
        let reached = where_any_open(&terms).map(|open| open.with_rank(ty.rank()));
        (outer.supports).extend(reached.map(|open| open.reduce(Fold::Max, axes)));
        let summand = self.spell(terms).with_rank(ty.rank());
        let repeats = self.count(ty, axes.without(summand.ty().varying()));
        let total = self.carry(summand.reduce(Fold::Sum, axes));
        outer.with(total.times(&repeats, 1).times(&outer.product, 1))
    }

    fn count(&self, ty: &Type, axes: Axes) -> Product<'b> {
        self.open(self.tape.x.builder().size(&ty.count(axes), DType::F32))
    }

    /// The sum of `summand` where no reduction is needed for it: that of a constant, that of a
    /// centred row, which is 0, and one that `beside` divides by.
    fn known_total(
        &self,
        summand: &Product<'b>,
        beside: &Product<'b>,
        ty: &Type,
        axes: Axes,
    ) -> Option<Product<'b>> {
        match summand.powers() {
            [] => return Some(self.count(ty, axes)),
            &[(atom, 1)] if atom.uncentred(axes).is_some() => {
                return Some(Product::constant(Zero::zero()));
            }
            _ => {}
        }
        let mut divisors = beside.powers().iter().filter(|(_, power)| *power < 0);
        divisors.find_map(|&(sum, _)| {
            let factor = self.open(sum.summand(axes)?).times(summand, -1);
            let is_fixed = factor.powers().iter().all(|(atom, _)| atom.is_uniform());
            (is_fixed && !factor.coefficient.is_zero())
                .then(|| Product::atom(sum).times(&factor, -1))
        })
    }
}
