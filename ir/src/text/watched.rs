//! Finds the names that a file takes gradients with respect to.
//!
//! Each is bound to a variable of its own, so that a result depends on it only through that name,
//! and not through an equal expression elsewhere.

use super::syntax::{Expr, ExprKind, Name, Statement, StatementKind};
use crate::Span;
use crate::ops::Definition;
use rustc_hash::{FxHashMap, FxHashSet};

/// The places at which such names are bound.
pub(super) fn bindings(statements: &[Statement]) -> FxHashSet<Span> {
    let mut watched = FxHashSet::default();
    let mut bound = FxHashMap::<&str, Span>::default();
    for statement in statements {
        for expr in statement.expressions() {
            expr.visit(&mut |expr| {
                watched.extend(variable(expr).and_then(|it| bound.get(it).copied()))
            });
        }
        let (names, alias): (&[Name], _) = match &statement.kind {
            StatementKind::Input { name, .. } => (std::slice::from_ref(name), None),
            // A second name for a value stands for the first, as in Python.
            StatementKind::Bind { names, value, .. } => {
                (names, value.as_name().and_then(|it| bound.get(it).copied()))
            }
            StatementKind::Dim { .. } => continue,
        };
        for name in names {
            bound.insert(&name.text, alias.unwrap_or(name.span));
        }
    }
    watched
}

/// The name that `expr` gives to `grad` as its `x`.
fn variable(expr: &Expr) -> Option<&str> {
    let ExprKind::Call(op, arguments) = &expr.kind else {
        return None;
    };
    let grad = Some(&op.text).filter(|name| *name == "grad")?;
    let grad = Definition::named(grad).ok()?;
    let (_, x) = arguments.iter().enumerate().find(|(index, argument)| {
        let named = |keyword: &Name| grad.position(&keyword.text).ok();
        argument.keyword.as_ref().map_or(Some(*index), named) == grad.position("x").ok()
    })?;
    x.value.as_name()
}
