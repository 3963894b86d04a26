//! Ops and rules of your own. Any release may change this module, which is why it needs a feature.
//!
//! An [`Op`] is a textbook formula with a name, as the built-in ones are. A [`Rule`] offers the
//! search one more spelling, which is used only where it faults less, errs less or costs less. The
//! checker trusts neither, and judges the final program as it always does.

use crate::{Error, Graph, Lowered, Options, Target, Value};

pub use actlow_passes::{Rule, Term};

/// A formula of `N` operands, under a name that findings carry in [`Origin::within`](crate::Origin::within).
#[derive(Clone, Copy, Debug)]
pub struct Op<const N: usize> {
    name: &'static str,
    formula: for<'b> fn([Value<'b>; N]) -> Value<'b>,
}

impl<const N: usize> Op<N> {
    /// An op that means `formula`. It has at least one operand.
    pub const fn new(name: &'static str, formula: for<'b> fn([Value<'b>; N]) -> Value<'b>) -> Self {
        const { assert!(N > 0, "an op needs an operand") };
        Self { name, formula }
    }

    /// Builds the formula on `operands`.
    pub fn apply<'b>(&self, operands: [Value<'b>; N]) -> Value<'b> {
        let builder = operands[0].builder();
        builder.within(self.name, || (self.formula)(operands))
    }
}

/// Does what [`lower_with`](crate::lower_with) does, with `rules` beside the built-in ones.
///
/// Fails if the two sides of a rule differ at one of the search's sample points. That is a test
/// and no proof, so measure the result with [`sweep`](crate::sweep).
pub fn lower_with_rules(
    graph: &Graph,
    target: &Target,
    options: &Options,
    rules: &[Rule],
) -> Result<Lowered, Error> {
    Lowered::new(
        graph,
        actlow_passes::lower_with(graph, target, rules)?,
        options,
    )
}
