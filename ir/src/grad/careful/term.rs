//! The terms of a cotangent, and how they are kept few.

use super::Careful;
use crate::grad::slope::Gate;
use crate::{Product, Value};
use num_traits::Zero;

/// A cotangent that outgrows one of these is multiplied out, which keeps the walk linear.
const MAX_TERMS: usize = 8;
const MAX_ATOMS: usize = 12;
const MAX_POWER: i32 = 64;
const MAX_COEFFICIENT_BITS: u64 = 512;
const MAX_GATES: usize = 4;
const MAX_CASES: usize = 3;

/// A product, where all its gates are open.
#[derive(Clone)]
pub struct Term<'b> {
    pub product: Product<'b>,
    pub gates: Vec<Gate<'b>>,
    /// Conditions outside which some factor is 0 already, such as being inside a slice. They are
    /// needed only beside a factor that may have no value there.
    pub supports: Vec<Value<'b>>,
}

impl<'b> From<Product<'b>> for Term<'b> {
    fn from(product: Product<'b>) -> Self {
        Self {
            product,
            gates: Vec::new(),
            supports: Vec::new(),
        }
    }
}

impl<'b> Term<'b> {
    /// Another product under the same conditions.
    pub fn with(&self, product: Product<'b>) -> Self {
        Self {
            product,
            gates: self.gates.clone(),
            supports: self.supports.clone(),
        }
    }

    /// The term inside more gates; `None` if two of them are never open together.
    pub fn gated(mut self, gates: &[Gate<'b>]) -> Option<Self> {
        for &gate in gates {
            match (self.gates.iter()).find(|own| own.condition == gate.condition) {
                Some(own) if *own == gate => {}
                Some(_) => return None,
                None => self.gates.push(gate),
            }
        }
        if self.gates.len() > MAX_GATES {
            let all = all(self.gates.drain(..).map(Gate::where_open))?;
            self.gates.push(Gate::when(all, true));
        }
        self.gates.sort_by_key(|gate| gate.condition.id());
        Some(self)
    }

    /// Replaces each condition.
    pub fn with_conditions(
        mut self,
        change: impl Fn(Value<'b>) -> Option<Value<'b>>,
    ) -> Option<Self> {
        let gates = self.gates.iter_mut().map(|gate| &mut gate.condition);
        for condition in gates.chain(&mut self.supports) {
            *condition = change(*condition)?;
        }
        Some(self)
    }

    /// Where the term may be other than 0; `None` if that is everywhere.
    pub fn where_open(&self) -> Option<Value<'b>> {
        let gates = self.gates.iter().map(|gate| gate.where_open());
        all(gates.chain(self.supports.iter().copied()))
    }

    fn is_unwieldy(&self) -> bool {
        let (powers, coefficient) = (self.product.powers(), &self.product.coefficient);
        powers.len() > MAX_ATOMS
            || self.supports.len() > MAX_GATES
            || powers.iter().any(|(_, power)| power.abs() > MAX_POWER)
            || coefficient.numer().bits() + coefficient.denom().bits() > MAX_COEFFICIENT_BITS
    }
}

fn all<'b>(conditions: impl Iterator<Item = Value<'b>>) -> Option<Value<'b>> {
    conditions.reduce(|all, next| all & next)
}

/// Where some term may be other than 0; `None` if that is everywhere.
pub fn where_any_open<'b>(terms: &[Term<'b>]) -> Option<Value<'b>> {
    let open: Vec<_> = terms.iter().map(Term::where_open).collect::<Option<_>>()?;
    open.into_iter().reduce(|any, next| any | next)
}

/// Sorts `items` into groups of equal keys, in the order in which the keys first appear.
pub fn grouped<T, K: PartialEq>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let own = key(&item);
        match groups.iter_mut().find(|(other, _)| *other == own) {
            Some((_, group)) => group.push(item),
            None => groups.push((own, vec![item])),
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

/// The largest product of atoms that is a factor of every term.
pub fn common_factor<'b>(terms: &[Term<'b>]) -> Product<'b> {
    let first = terms
        .first()
        .map_or(Product::one(), |it| it.product.clone());
    (terms.iter()).fold(first, |common, term| common.common(&term.product))
}

/// Adds up the terms that differ only in their coefficients.
pub fn like_terms_added(terms: Vec<Term<'_>>) -> Vec<Term<'_>> {
    let groups = grouped(terms, |term| {
        let conditions = (term.gates.clone(), term.supports.clone());
        (term.product.powers().to_vec(), conditions)
    });
    let sums = groups.into_iter().filter_map(|group| {
        group.into_iter().reduce(|mut sum, term| {
            sum.product.coefficient += term.product.coefficient;
            sum
        })
    });
    sums.filter(|sum| !sum.product.coefficient.is_zero())
        .collect()
}

impl<'b> Careful<'_, 'b> {
    /// The cotangent of `node` in few terms. Those that differ only in functions of the elements at
    /// hand become one, so that the slope of an activation is one factor beside the seed.
    pub(super) fn collect(&mut self, node: Value<'b>, terms: Vec<Term<'b>>) -> Vec<Term<'b>> {
        let mut collected = Vec::new();
        for batch in terms.chunks(2 * MAX_TERMS) {
            collected.extend_from_slice(batch);
            collected = self.collect_few(node, collected);
        }
        collected
    }

    fn collect_few(&mut self, node: Value<'b>, terms: Vec<Term<'b>>) -> Vec<Term<'b>> {
        let axes = node.ty().varying();
        let groups = grouped(like_terms_added(terms), |term| {
            let (distant, _) = term.product.partition(|atom| {
                !atom.is_uniform() && (self.is_carried(atom) || atom.ty().varying() != axes)
            });
            (distant, term.gates.clone(), term.supports.clone())
        });
        let terms: Vec<_> = groups.into_iter().map(|it| self.factored(it)).collect();
        let cases = grouped(terms.iter().collect(), |term| term.gates.clone()).len();
        if terms.len() <= MAX_TERMS && cases <= MAX_CASES && !terms.iter().any(Term::is_unwieldy) {
            return terms;
        }
        let supports = where_any_open(&terms).into_iter().collect();
        let whole = self.spell(terms);
        vec![Term {
            supports,
            ..self.carry(whole).into()
        }]
    }

    /// Terms under the same conditions, as their common factor times one atom.
    fn factored(&mut self, mut terms: Vec<Term<'b>>) -> Term<'b> {
        if terms.len() == 1 {
            return terms.remove(0);
        }
        let common = common_factor(&terms);
        let rest = |term: &Term<'b>| term.product.clone().times(&common, -1).into();
        let sum = self.spell(terms.iter().map(rest).collect());
        terms[0].with(common.times(&Product::atom(sum), 1))
    }
}
