//! Rules that a caller brings. They see an e-class only through [`Term`], which hides egg.

use super::expr::operators;
use super::{Expr, GENERATIONS, Lineage, Search, TERM_BUDGET};
use crate::stabilise::Law;
use crate::stabilise::rules::Effect;
use actlow_ir::{Error, Func, Interval, Op};
use std::cell::OnceCell;
use std::rc::Rc;

/// An identity of real numbers.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    law: Law,
    apply: for<'s> fn(Term<'s>) -> Option<Term<'s>>,
}

impl Rule {
    /// A rule that reports cite by `name` and `summary`. `apply` is tried on every term, and gives
    /// an equal one or `None`. Its result must be defined wherever the term is, in both arms of any
    /// [`select`](Term::select), since a kernel computes both.
    pub const fn new(
        name: &'static str,
        summary: &'static str,
        apply: for<'s> fn(Term<'s>) -> Option<Term<'s>>,
    ) -> Self {
        let law = Law::new(name, summary);
        Self { law, apply }
    }
}

/// A value in the search. Its operators and methods make more of them.
#[derive(Clone, Copy)]
pub struct Term<'s>(Expr<'s>);

impl Term<'_> {
    /// The operands, if this was first spelled as `func` of `N` of them.
    pub fn operands_of<const N: usize>(self, func: Func) -> Option<[Self; N]> {
        let (op, args) = self.0.definition();
        let args: [_; N] = args.try_into().ok()?;
        (op == Op::Map(func)).then(|| args.map(Self))
    }

    /// Bounds on its real value, over the admitted inputs.
    pub fn range(self) -> Interval {
        self.0.range()
    }

    /// A constant in the same search.
    pub fn constant(self, value: f64) -> Self {
        Self(self.0.search.number(value))
    }

    /// Applies a function of one operand.
    pub fn map(self, func: Func) -> Self {
        self.apply(func, &[self])
    }

    /// Applies a function of two operands.
    pub fn with(self, func: Func, other: Self) -> Self {
        self.apply(func, &[self, other])
    }

    /// `yes` where `self` holds, and `no` elsewhere.
    pub fn select(self, yes: Self, no: Self) -> Self {
        Self(self.0.select(yes.0, no.0))
    }

    fn apply(self, func: Func, args: &[Self]) -> Self {
        let search = self.0.search;
        if func.arity() != args.len() {
            let (name, count) = (func.name(), args.len());
            search.blame_rule(&format!(
                "gives `{name}` {count} of {} operands",
                func.arity()
            ));
            return self;
        }
        Self(search.add(Op::Map(func), args.iter().map(|arg| arg.0)))
    }
}

impl PartialEq for Term<'_> {
    /// Whether the search knows the two to be equal.
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

operators!(Term);

/// A caller's rules, and the first mistake that any search has found in them.
#[derive(Clone, Debug, Default)]
pub struct OwnRules {
    rules: Rc<[Rule]>,
    mistake: Rc<OnceCell<Error>>,
}

impl OwnRules {
    pub fn new(rules: &[Rule]) -> Self {
        Self {
            rules: rules.into(),
            mistake: Rc::default(),
        }
    }

    /// Fails with the first mistake.
    pub fn status(&self) -> Result<(), Error> {
        self.mistake.get().cloned().map_or(Ok(()), Err)
    }
}

impl Search {
    /// Tries the caller's rules on `class`. What they build has the lineage `offspring`.
    pub(super) fn try_own_rules(&self, class: Expr<'_>, offspring: Lineage) {
        if offspring.generation > GENERATIONS + 1 || self.lineage.borrow().len() > TERM_BUDGET {
            return;
        }
        for rule in self.own.rules.iter() {
            self.current.set(Lineage {
                rule: Some(rule.law),
                ..offspring
            });
            if let Some(Term(result)) = (rule.apply)(Term(class))
                && !self.equate(class, result, Effect::Offers)
            {
                self.blame_rule("is not an identity: its two sides differ at a sample point");
            }
        }
    }

    /// Records a mistake of the rule that is being applied.
    fn blame_rule(&self, complaint: &str) {
        let name = self.current.get().rule.map_or("", |law| law.name);
        let mistake = || Error::new(format!("the rule `{name}` {complaint}"));
        self.own.mistake.get_or_init(mistake);
    }
}
