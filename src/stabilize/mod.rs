//! Mends a graph file for other compilers, which will run it as written.

mod cure;
mod doubts;
mod part;

use crate::text::{Definition, Document};
use crate::{Error, Report, Rewrite, Target};
pub(crate) use cure::{Cure, Known, Statement, cures};
pub(crate) use doubts::Doubts;

/// A graph file after [`stabilize`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stabilized {
    /// The new file.
    pub document: Document,
    /// What changed.
    pub replacements: Vec<Replacement>,
    /// For each target, the judgement of the new file as written.
    pub reports: Vec<Report>,
}

/// A statement that was given a stable form.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Replacement {
    /// The name that it binds.
    pub name: String,
    /// The rules that led to the form.
    pub rewrites: Vec<Rewrite>,
    /// Whether a budget ended the search. The form is still right, but may not be the best.
    pub exhausted: bool,
}

/// Replaces the statements that are not proved as written on all `targets`, and leaves all other
/// text alone. Doing it again changes nothing.
pub fn stabilize(mut document: Document, targets: &[Target]) -> Result<Stabilized, Error> {
    let mut doubts = Doubts::of(document.graph(), targets)?;
    let mut replacements = Vec::new();
    // A second round is for what the first judged too kindly, since it saw only parts.
    while doubts.count > 0 {
        let (mended, replaced) = mend(&document, &doubts, targets)?;
        if replaced.is_empty() {
            break;
        }
        let left = Doubts::of(mended.graph(), targets)?;
        if left.count >= doubts.count {
            break;
        }
        (document, doubts) = (mended, left);
        replacements.extend(replaced);
    }
    let reports = targets
        .iter()
        .map(|target| crate::check(document.graph(), target));
    let reports = reports.collect::<Result<_, _>>()?;
    Ok(Stabilized {
        document,
        replacements,
        reports,
    })
}

/// Applies every cure for `doubts` at once.
fn mend(
    document: &Document,
    doubts: &Doubts,
    targets: &[Target],
) -> Result<(Document, Vec<Replacement>), Error> {
    let bindings: Vec<_> = document.bindings().collect();
    let statements = bindings.iter().map(|binding| Statement {
        node: binding.node,
        is_output: binding.is_output,
        is_fixed: false,
    });
    let cures = cures(
        document.graph(),
        &statements.collect::<Vec<_>>(),
        doubts,
        targets,
        &mut Known::default(),
    )?;
    let definitions = cures.iter().map(|cure| Definition {
        binding: &bindings[cure.statement],
        form: &cure.form,
        operands: &cure.operands,
    });
    let mended = document.with_definitions(&definitions.collect::<Vec<_>>())?;
    let replacement = |cure: Cure| Replacement {
        name: bindings[cure.statement].name.clone(),
        rewrites: cure.rewrites,
        exhausted: cure.exhausted,
    };
    Ok((mended, cures.into_iter().map(replacement).collect()))
}
