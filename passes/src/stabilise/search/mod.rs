//! The search for a better spelling of one region, on an e-graph.
//!
//! Rules run eagerly and operands first, once for each term, as in Cranelift's acyclic e-graph.
//! They match on a normal form, so no rule has to reorder sums and products, and the e-graph stays
//! small. Both budgets count terms, so every machine finds the same result.

mod expr;
mod extract;
pub mod own;
mod samples;
mod term;

pub use expr::Expr;
pub use extract::{Goal, Step};
pub use term::{Extent, Leaf, Setting, Term};

use super::Law;
use super::algebra::{self, Fractions, Ratio, Sum};
use super::rules::{Effect, Rule};
use actlow_ir::{Axes, Dim, Number, Op};
use egg::{Id, RecExpr};
use own::OwnRules;
use samples::Points;
use std::cell::{Cell, RefCell};
use term::{Analyser, Terms};

/// No rule starts once the e-graph holds this many terms.
const TERM_BUDGET: usize = 3000;

/// How many times over a rule's result may itself be rewritten.
const GENERATIONS: u8 = 2;

/// How a term came to be.
#[derive(Clone, Copy, Default)]
struct Lineage {
    /// The rule that first built it.
    rule: Option<Law>,
    /// The term of the region that was being rewritten.
    source: usize,
    generation: u8,
    visited: bool,
}

/// An e-graph and the state of its search.
pub struct Search {
    terms: RefCell<Terms>,
    pub fractions: Fractions,
    rules: &'static [&'static [Rule]],
    own: OwnRules,
    /// Indexed by the id that each term was added under.
    lineage: RefCell<Vec<Lineage>>,
    /// What a term added now inherits.
    current: Cell<Lineage>,
    exhausted: Cell<bool>,
}

/// The outcome of a search.
#[derive(Clone, Debug)]
pub struct Found {
    /// The best spelling, operands first.
    pub steps: Vec<Step>,
    /// Whether the budget ended the search.
    pub exhausted: bool,
}

/// Finds the best spelling of `region`, whose last term is its root.
pub fn improve(region: &RecExpr<Term>, setting: &Setting, goal: Goal<'_>) -> Found {
    let mut search = Search::new(setting, super::rules::ALL);
    search.own = goal.own.clone();
    let root = search.insert(region);
    search.visit(root.id);
    Found {
        steps: extract::best(&search, root.id, goal),
        exhausted: search.exhausted.get(),
    }
}

/// What `rule` makes of the root of `region`, with no other rule and no extraction.
#[cfg(test)]
pub fn apply_alone(region: &RecExpr<Term>, setting: &Setting, rule: &Rule) -> Option<Found> {
    let search = Search::new(setting, &[]);
    let root = search.insert(region);
    let result = (rule.apply)(root).filter(|&result| result != root)?;
    let terms = search.terms.borrow().id_to_expr(result.id);
    Some(Found {
        steps: terms
            .into_iter()
            .map(|term| Step {
                term,
                rule: None,
                source: 0,
            })
            .collect(),
        exhausted: false,
    })
}

impl Search {
    fn new(setting: &Setting, rules: &'static [&'static [Rule]]) -> Self {
        let analyser = Analyser {
            points: Points::new(setting),
            setting: setting.clone(),
        };
        Self {
            terms: RefCell::new(Terms::new(analyser)),
            rules,
            own: OwnRules::default(),
            fractions: Fractions::default(),
            lineage: RefCell::default(),
            current: Cell::default(),
            exhausted: Cell::new(false),
        }
    }

    /// Adds the terms of a region, and returns its root.
    fn insert(&self, region: &RecExpr<Term>) -> Expr<'_> {
        let mut classes: Vec<Expr<'_>> = Vec::new();
        for (source, term) in region.iter().enumerate() {
            self.current.set(Lineage {
                source,
                ..Lineage::default()
            });
            let class = self.add(
                term.op.clone(),
                term.args.iter().map(|&arg| classes[usize::from(arg)]),
            );
            classes.push(class);
        }
        classes[classes.len() - 1]
    }

    pub fn class(&self, id: Id) -> Expr<'_> {
        Expr {
            search: self,
            id: self.terms.borrow()[id].data.eldest,
        }
    }

    pub fn add<'s>(&'s self, op: Op, args: impl IntoIterator<Item = Expr<'s>>) -> Expr<'s> {
        let term = Term::new(op, args.into_iter().map(|arg| arg.id));
        let mut terms = self.terms.borrow_mut();
        let id = terms.add(term);
        self.lineage
            .borrow_mut()
            .resize(terms.nodes().len(), self.current.get());
        drop(terms);
        self.class(id)
    }

    pub fn constant(&self, value: Ratio) -> Expr<'_> {
        self.add(Op::Const(value.into()), [])
    }

    pub fn whole(&self, value: i64) -> Expr<'_> {
        self.add(Op::Const(value.into()), [])
    }

    /// A constant that is given as an `f64`, which must not be NaN.
    pub fn number(&self, value: f64) -> Expr<'_> {
        self.add(Op::Const(Number::from_f64(value).unwrap_or(0.into())), [])
    }

    /// Whether the region reduces or scans any of `axes`.
    pub fn folds(&self, axes: Axes) -> bool {
        self.terms
            .borrow()
            .analysis
            .setting
            .along(axes)
            .next()
            .is_some()
    }

    /// The number of elements along `axes`, if it is the same for every reduction.
    pub fn count(&self, axes: Axes) -> Option<Expr<'_>> {
        let dims: Option<Vec<_>> = self
            .terms
            .borrow()
            .analysis
            .setting
            .along(axes)
            .map(|extent| extent.dim.clone())
            .collect();
        let count = Dim::product(&dims?);
        Some(match count.as_fixed() {
            Some(count) => self.whole(count as i64),
            None => self.add(Op::Size(count), []),
        })
    }

    /// Gives a term its normal form and applies every rule to it, after its operands.
    fn visit(&self, id: Id) {
        let class = self.class(id);
        let lineage = self.lineage.borrow()[usize::from(class.id)];
        if lineage.visited {
            return;
        }
        self.lineage.borrow_mut()[usize::from(class.id)].visited = true;
        class
            .definition()
            .1
            .iter()
            .for_each(|arg| self.visit(arg.id));

        let offspring = Lineage {
            generation: lineage.generation + 1,
            visited: false,
            ..lineage
        };
        let outer = self.current.replace(offspring);
        self.set_form(class, algebra::form(class));
        self.try_own_rules(class, offspring);
        for rule in self
            .rules
            .iter()
            .copied()
            .flatten()
            .filter(|_| lineage.generation <= GENERATIONS)
        {
            if self.lineage.borrow().len() > TERM_BUDGET {
                self.exhausted.set(true);
                break;
            }
            self.current.set(Lineage {
                rule: Some(rule.law),
                ..offspring
            });
            if let Some(result) = (rule.apply)(class) {
                let is_sound = self.equate(class, result, rule.effect);
                debug_assert!(is_sound, "`{}` is not an identity", rule.law.name);
            }
        }
        self.current.set(outer);
    }

    fn set_form(&self, class: Expr<'_>, form: Sum) {
        self.terms.borrow_mut()[class.id].data.form = Some(form);
    }

    /// Merges two classes, unless their samples differ. Returns whether they are now one.
    fn equate(&self, class: Expr<'_>, result: Expr<'_>, effect: Effect) -> bool {
        if class == result {
            return true;
        }
        let form = match effect {
            Effect::Offers => class.form(),
            Effect::Reveals => result.form(),
        };
        self.visit(result.id);
        let mut terms = self.terms.borrow_mut();
        let unsound = terms[class.id]
            .data
            .truth
            .contradicts(&terms[result.id].data.truth);
        if unsound {
            return false;
        }
        let (own, other) = (terms[class.id].data.eldest, terms[result.id].data.eldest);
        terms.union(class.id, result.id);
        terms.rebuild();
        // An older class is already part of other normal forms, and keeps its own.
        if own < other || effect == Effect::Reveals {
            terms[class.id].data.form = Some(form);
        }
        true
    }
}
