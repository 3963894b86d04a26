//! Mends a module for other compilers, which will run it as written.

use crate::stabilize::{Cure, Doubts, Known, Statement, cures};
use crate::{Error, NodeId, Replacement, Target};
use actlow_import::mlir::{Definition, Document, Function, Style};
use std::collections::BTreeSet;

/// The most times that cures are sought for one state of a function.
const MAX_ATTEMPTS: usize = 4;

/// Replaces what is not proved on all `targets`, in the functions that are wanted.
pub(crate) fn mend(
    mut document: Document,
    is_wanted: impl Fn(&Function) -> bool,
    targets: &[Target],
) -> Result<(Document, Vec<Replacement>), Error> {
    let mut order: Vec<_> = (0..document.functions.len()).collect();
    order.retain(|&which| is_wanted(&document.functions[which]));
    // A public callee comes before its callers, which may then need nothing.
    order.sort_by_key(|&which| document.functions[which].size);
    let (mut replacements, mut known) = (Vec::new(), Known::default());
    for which in order {
        while let Some(mended) = improved(&document, which, targets, &mut known)? {
            document = mended.document;
            replacements.extend(mended.replacements);
        }
    }
    Ok((document, replacements))
}

/// A module with some cures, as it is read back.
struct Mended {
    document: Document,
    doubts: Doubts,
    replacements: Vec<Replacement>,
}

/// The module with cures for one function, if they leave it fewer doubts.
///
/// One fault can hide the next. That is then cured in the original too, and not on top of the first
/// cure: a clamp that changes nothing as written would be taken for the meaning.
fn improved(
    document: &Document,
    which: usize,
    targets: &[Target],
    known: &mut Known,
) -> Result<Option<Mended>, Error> {
    let graph = &document.functions[which].graph;
    let mut doubts = Doubts::of(graph, targets)?;
    let suspects = graph.nodes().filter(|(_, node)| doubts.holds(node.origin));
    let mut suspects: BTreeSet<NodeId> = suspects.map(|(id, _)| id).collect();
    let (mut base, mut best, mut to_beat) = (document.clone(), None, doubts.count);
    for _ in 0..MAX_ATTEMPTS {
        let graph = &base.functions[which].graph;
        doubts.origins = suspects.iter().map(|&id| graph[id].origin).collect();
        let Some(mended) = attempt(&mut base, which, &doubts, targets, known)? else {
            break;
        };
        let (before, edited) = (suspects.len(), &mended.document.functions[which]);
        suspects.extend(base.functions[which].nodes_like(edited, |it| mended.doubts.holds(it)));
        if mended.doubts.count < to_beat {
            to_beat = mended.doubts.count;
            best = Some(mended);
        }
        if suspects.len() == before {
            break;
        }
    }
    Ok(best)
}

/// Applies every cure for `doubts` at once. The calls that they reach into are written out in `base`.
fn attempt(
    base: &mut Document,
    which: usize,
    doubts: &Doubts,
    targets: &[Target],
    known: &mut Known,
) -> Result<Option<Mended>, Error> {
    let function = &base.functions[which];
    let statements = function.statements().into_iter().map(|it| Statement {
        node: it.node,
        is_output: it.is_output,
        is_fixed: it.is_fixed,
    });
    let statements: Vec<_> = statements.collect();
    let cures = cures(&function.graph, &statements, doubts, targets, known)?;
    if cures.is_empty() {
        return Ok(None);
    }
    let definitions = cures.iter().map(|cure| Definition {
        node: statements[cure.statement].node,
        form: &cure.form,
        operands: &cure.operands,
    });
    let definitions: Vec<_> = definitions.collect();
    let replacement = |cure: &Cure| {
        let name = function.name_of(statements[cure.statement].node);
        Replacement {
            name: format!("{} of @{}", name.unwrap_or_default(), function.name),
            rewrites: cure.rewrites.clone(),
            exhausted: cure.exhausted,
        }
    };
    let replacements = cures.iter().map(replacement).collect();
    *base = base.opened_for(which, &definitions)?;
    let written = |style| {
        let document = base.with_definitions(which, &definitions, style)?;
        Ok::<_, Error>((
            Doubts::of(&document.functions[which].graph, targets)?,
            document,
        ))
    };
    let mut best = written(Style::Native)?;
    if best.0.count > 0 {
        // TOSA cannot divide, and its reciprocal may fault where a quotient would not.
        best = std::cmp::min_by_key(best, written(Style::Linalg)?, |it| it.0.count);
    }
    Ok(Some(Mended {
        document: best.1,
        doubts: best.0,
        replacements,
    }))
}
