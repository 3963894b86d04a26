//! Sums a cotangent along the axes that repeated its operand.

use super::Careful;
use super::ratio::is_statistic;
use super::term::Term;
use crate::grad::tape::Edge;
use crate::{Axes, DType, Fold, Op, Product, Type, Value};

impl<'b> Careful<'_, 'b> {
    pub(super) fn total(&mut self, terms: Vec<Term<'b>>, edge: &Edge<'_, 'b>) -> Vec<Term<'b>> {
        let (ty, axes) = (edge.y.ty(), edge.repeated());
        // An operand that is a reciprocal bounds what it multiplies, so it is lent to the summand.
        let operand = self.open(edge.operand());
        let (loan, _) = operand.partition(|atom| operand.power_of(atom) < 0 && is_statistic(atom));
        let totals = terms.into_iter().filter_map(|term| {
            if axes.is_empty() {
                return Some(term);
            }
            let lent = term.with(term.product.clone().times(&loan, 1));
            let total = self.total_of(lent, &ty, axes)?;
            Some(total.with(total.product.clone().times(&loan, -1)))
        });
        let totals = totals.collect::<Vec<_>>().into_iter();
        if edge.operand().rank() == ty.rank() || !matches!(edge.op, Op::Map(_)) {
            return totals.collect();
        }
        let scalar = |term: Term<'b>| term.with_conditions(|it| Some(it.reshape(&[])));
        totals.filter_map(scalar).collect()
    }

    /// What is constant along `axes` stays outside the sum. `None` if the sum is 0.
    fn total_of(&mut self, term: Term<'b>, ty: &Type, axes: Axes) -> Option<Term<'b>> {
        let varies = |value: Value<'b>| value.ty().varying().meets(axes);
        let (mut inner, mut outer) = (Term::from(Product::one()), Term::from(Product::one()));
        (inner.gates, outer.gates) = term.gates.iter().partition(|it| varies(it.condition));
        (inner.supports, outer.supports) = term.supports.iter().partition(|it| varies(**it));
        if inner.gates.is_empty() && inner.supports.is_empty() {
            let (summand, rest) = term.product.partition(varies);
            if let Some(total) = self.known_total(&summand, &rest, ty, axes) {
                return Some(outer.with(rest.times(&total?, 1)));
            }
        }
        (inner.product, outer.product) = self.paired(term.product).partition(varies);
        if let Some(open) = inner.is_open() {
            let spread = open.ty().varying();
            let own = axes.iter().filter(|&axis| spread.contains(axis));
            outer.supports.push(open.reduce(Fold::Max, own.collect()));
        }
        let summand = self.spell(vec![inner]).with_rank(ty.rank());
        let constant = axes.without(summand.ty().varying());
        let total = self.carry(summand.reduce(Fold::Sum, axes));
        let total = total.times(&self.count(ty, constant), 1);
        Some(outer.with(outer.product.clone().times(&total, 1)))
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
    ) -> Option<Option<Product<'b>>> {
        match summand.powers() {
            [] => return Some(Some(self.count(ty, axes))),
            &[(atom, 1)] if atom.uncentred(axes).is_some() => return Some(None),
            _ => {}
        }
        let mut divisors = beside.powers().iter().filter(|(_, power)| *power < 0);
        divisors.find_map(|&(sum, _)| {
            let factor = self.open(sum.summand(axes)?).times(summand, -1);
            let is_fixed = factor.powers().iter().all(|(atom, _)| atom.is_uniform());
            (is_fixed && factor.coefficient != Default::default())
                .then(|| Some(Product::atom(sum).times(&factor, -1)))
        })
    }
}
