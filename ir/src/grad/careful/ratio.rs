//! Keeps an element together with the sum or the length that bounds it.
//!
//! `e / sum(e)` and `x / norm(x)` are at most 1 however large their parts are, and they are where
//! the conventions live: a masked row has probabilities of 0, and a vector of zeros has the
//! direction 0.

use super::{Careful, unmoved};
use crate::grad::slope::Gate;
use crate::grad::tape::Edge;
use crate::{DType, Fold, Func, Op, Product, Value};
use num_rational::BigRational;
use num_traits::Zero;

/// How many operands deep a sum is looked for under a divisor.
const REACH: u32 = 8;

/// For a norm whose degree is not whole, the gate that gives it the subgradient 0 at 0.
pub fn root_gate<'b>(edge: &Edge<'_, 'b>) -> Option<Gate<'b>> {
    let is_power = *edge.op == Op::Map(Func::Pow) && edge.index == 0;
    let exponent = edge.args.get(1).filter(|_| is_power)?.as_f64()?;
    let is_norm = exponent < 1.0 && exponent * edge.args[0].order() > 1.0 - 1e-12;
    (is_norm && edge.y.as_root().is_none()).then(|| Gate::when(edge.args[0].equals(0.0), false))
}

/// The operands of which `value` is about the largest, or a fixed multiple.
fn major_operands(value: Value<'_>) -> Vec<Value<'_>> {
    let Some((op, mut args)) = value.definition() else {
        return Vec::new();
    };
    let count = args.len();
    args.retain(|arg| !arg.is_uniform());
    match op {
        Op::Map(Func::Add | Func::Max) | Op::Reshape | Op::Broadcast | Op::Cast => args,
        Op::Map(Func::Mul | Func::Div) if args.len() < count => args,
        _ => Vec::new(),
    }
}

/// Whether `value` is a reduction, up to roots, multiples and floors.
pub fn is_statistic(value: Value<'_>) -> bool {
    fn within(value: Value<'_>, reach: u32) -> bool {
        let inner = match (value.as_root(), value.definition()) {
            (Some((sum, _)), _) => vec![sum],
            (_, Some((Op::Map(Func::Sub), args))) if args[1].order() >= 2.0 => vec![args[0]],
            _ => major_operands(value),
        };
        matches!(value.definition(), Some((Op::Reduce(..), _)))
            || (reach > 0 && inner.into_iter().any(|it| within(it, reach - 1)))
    }
    within(value, REACH)
}

fn reciprocal_of(atom: Value<'_>) -> Product<'_> {
    Product::one().times(&Product::atom(atom), -1)
}

/// Whether `value` is made only of squares, sizes and positive constants.
fn has_root(value: Value<'_>, reach: u32) -> bool {
    match value.definition().filter(|_| reach > 0) {
        Some((Op::Const(number), _)) => !number.is_negative(),
        Some((Op::Map(Func::Mul), args)) if args[0] == args[1] => true,
        Some((
            Op::Map(Func::Add | Func::Mul | Func::Div) | Op::Reduce(..) | Op::Reshape | Op::Size(_),
            args,
        )) => args.into_iter().all(|arg| has_root(arg, reach - 1)),
        _ => false,
    }
}

impl<'b> Careful<'_, 'b> {
    /// The slope of a norm by its sum of powers, `1 / (p * norm ** (p - 1))`, which is 0 at 0.
    pub(super) fn slope_of_root(&mut self, edge: &Edge<'_, 'b>) -> Option<Product<'b>> {
        let (sum, degree) = edge.y.as_root().filter(|_| edge.index == 0)?;
        let is_norm = sum.order() >= f64::from(degree);
        if !is_norm {
            return None;
        }
        let inverse = self.open(edge.y).try_map(|root| {
            if root.is_uniform() {
                return Some(reciprocal_of(root));
            }
            let reciprocal = root.equals(0.0).select(0.0, 1.0 / root);
            self.guarded.insert(reciprocal.id(), root);
            Some(Product::atom(reciprocal))
        })?;
        let share = Product::constant(BigRational::new(1.into(), degree.into()));
        Some(share.times(&inverse, degree - 1))
    }

    /// The root of which `atom` is the guarded reciprocal.
    fn guarded_root(&self, atom: Value<'b>) -> Option<Value<'b>> {
        let inner = match atom.definition()? {
            (Op::Reshape, args) => args[0],
            _ => atom,
        };
        Some(self.guarded.get(&inner.id())?.reshape(&atom.ty().shape))
    }

    /// `product`, with each element that has its own bound among the divisors made one atom with it.
    pub(super) fn paired(&mut self, mut product: Product<'b>) -> Product<'b> {
        product = self.with_fixed_roots_cancelled(product);
        for (atom, _) in product.powers().to_vec() {
            let Some(root) = self.guarded_root(atom) else {
                continue;
            };
            let reciprocal = Product::atom(atom);
            // Beside the root itself no guard is needed, and beside its true reciprocal none helps.
            while product.power_of(atom) > 0 && product.power_of(root) != 0 {
                product = (product.times(&reciprocal, -1)).times(&Product::atom(root), -1);
            }
            product = self.pair(product, &reciprocal, root, true);
        }
        for (atom, power) in product.powers().to_vec() {
            if power < 0 && is_statistic(atom) {
                product = self.pair(product, &reciprocal_of(atom), atom, false);
                product = self.paired_with_root(product, atom);
            }
        }
        product
    }

    /// `k / sqrt(k) = sqrt(k)`, for a `k` made of sizes.
    fn with_fixed_roots_cancelled(&self, mut product: Product<'b>) -> Product<'b> {
        for (root, power) in product.powers().to_vec() {
            if let Some((square, 2)) = root.as_root().filter(|_| power < 0 && root.is_uniform()) {
                let square = self.open(square);
                if product.contains(&square) && !square.coefficient.is_zero() {
                    product = product.times(&square, -1).times(&Product::atom(root), 2);
                }
            }
        }
        product
    }

    /// `x / squares` as `(x / sqrt(squares)) / sqrt(squares)`, if that pairs anything.
    fn paired_with_root(&mut self, product: Product<'b>, squares: Value<'b>) -> Product<'b> {
        let power = product.power_of(squares);
        if power >= 0 || !has_root(squares, REACH) {
            return product;
        }
        let root = squares.sqrt();
        let rooted = product.clone().times(&Product::atom(squares), -power);
        let rooted = rooted.times(&Product::atom(root), 2 * power);
        let paired = self.pair(rooted.clone(), &reciprocal_of(root), root, false);
        if paired == rooted { product } else { paired }
    }

    /// Replaces `element * reciprocal` by one atom, for each element that `bound` is a bound of.
    fn pair(
        &mut self,
        mut product: Product<'b>,
        reciprocal: &Product<'b>,
        bound: Value<'b>,
        is_guarded: bool,
    ) -> Product<'b> {
        for element in self.bounded_by(bound, REACH) {
            let parts = element.clone().times(reciprocal, 1);
            if element == Product::one() || parts == Product::one() || !product.contains(&parts) {
                continue;
            }
            let mut ratio = element.value(bound.builder()) / bound.cast(DType::F32);
            if is_guarded {
                ratio = bound.equals(0.0).select(0.0, ratio);
            }
            // Exponentials stay in sight, so that a logarithm beside them can cancel.
            let is_exponential = |&(atom, _): &(Value<'b>, _)| {
                matches!(
                    atom.definition(),
                    Some((Op::Map(Func::Exp | Func::Exp2), _))
                )
            };
            if !element.powers().iter().any(is_exponential) {
                ratio = ratio.fence();
            }
            self.finished.insert(ratio.id());
            if parts.powers().iter().all(|&(it, _)| self.is_carried(it)) {
                self.carried.insert(ratio.id());
            }
            while product.contains(&parts) {
                product = product.times(&parts, -1).times(&Product::atom(ratio), 1);
            }
        }
        product
    }

    /// Products whose magnitudes are at most a fixed multiple of `bound`, if its terms have one sign.
    fn bounded_by(&self, bound: Value<'b>, reach: u32) -> Vec<Product<'b>> {
        let Some(reach) = reach.checked_sub(1) else {
            return Vec::new();
        };
        if let Some((sum, degree)) = bound.as_root() {
            let powers = self.bounded_by(sum, reach).into_iter();
            return powers.filter_map(|power| power.root(degree)).collect();
        }
        let (itself, inner) = match bound.definition() {
            Some((Op::Reduce(Fold::Sum | Fold::Max, _), args)) => (None, args),
            _ => (Some(bound), major_operands(bound)),
        };
        let itself = itself.map(|it| self.open_square(it));
        let itself = itself.map(|it| it.partition(|atom| !atom.is_uniform()).0);
        let inner = inner.into_iter().flat_map(|it| self.bounded_by(it, reach));
        itself.into_iter().chain(inner).collect()
    }

    /// The factors of `value`, with a square opened even if it does not vary with `x`.
    fn open_square(&self, value: Value<'b>) -> Product<'b> {
        match value.definition() {
            Some((Op::Map(Func::Mul), args)) if args[0] == args[1] => {
                Product::one().times(&self.open(args[0]), 2)
            }
            _ => self.open(value),
        }
    }

    /// Remembers `node` if it is a quotient of statistics, such as a cosine or a weighted mean.
    pub(super) fn note_quotient(&mut self, node: Value<'b>) {
        if !matches!(node.definition(), Some((Op::Map(Func::Mul | Func::Div), _))) {
            return;
        }
        let (statistics, rest) = self.open(node).partition(is_statistic);
        let is_pure = rest.powers().iter().all(|(atom, _)| atom.is_uniform());
        if is_pure && statistics.powers().iter().any(|&(_, power)| power > 0) {
            let divisors = statistics.powers().iter().filter(|(_, power)| *power < 0);
            (self.quotients).extend(divisors.map(|(divisor, _)| (divisor.id(), node)));
        }
    }

    /// `product`, with each remembered quotient in it made one atom again.
    pub(super) fn with_quotients(&mut self, mut product: Product<'b>) -> Product<'b> {
        for (atom, _) in product.powers().to_vec() {
            let Some(&quotient) = self.quotients.get(&atom.id()) else {
                continue;
            };
            let parts = self.open(quotient);
            if product.contains(&parts) && !parts.coefficient.is_zero() {
                let whole = quotient.fence();
                self.finished.insert(unmoved(whole).id());
                product = product.times(&parts, -1).times(&Product::atom(whole), 1);
            }
        }
        product
    }
}
