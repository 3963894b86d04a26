//! Mends a graph file for other compilers, which will run it as written.

mod doubts;
mod part;

use crate::text::{Binding, Document};
use crate::{DType, Error, Report, Rewrite, Target};
use doubts::Doubts;
pub(crate) use part::Part;

/// How many statements a fault may pass uncured before it is left for the outputs.
const PATIENCE: usize = 8;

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
}

/// Replaces the statements that are not proved as written on all `targets`, and leaves all other
/// text alone. Doing it again changes nothing.
pub fn stabilize(document: Document, targets: &[Target]) -> Result<Stabilized, Error> {
    let original = Draft::judged(document, Vec::new(), targets)?;
    let mut draft = original.clone().settled(targets)?;
    // Curing `p = sigmoid(x)` hides it from a later `log(p)`, which only the two together can cure.
    if draft.doubts.count > 0 && !draft.replacements.is_empty() {
        let outputs_first = original.swept(targets, 0)?.settled(targets)?;
        draft = std::cmp::min_by_key(draft, outputs_first, |draft| draft.doubts.count);
    }
    let Draft {
        document,
        replacements,
        ..
    } = draft;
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

/// A version of the file, and what the prover doubts in it.
#[derive(Clone)]
struct Draft {
    document: Document,
    replacements: Vec<Replacement>,
    doubts: Doubts,
}

impl Draft {
    fn judged(
        document: Document,
        replacements: Vec<Replacement>,
        targets: &[Target],
    ) -> Result<Self, Error> {
        let doubts = Doubts::of(document.graph(), targets)?;
        Ok(Self {
            document,
            replacements,
            doubts,
        })
    }

    /// Sweeps for as long as that leaves fewer doubts.
    fn settled(mut self, targets: &[Target]) -> Result<Self, Error> {
        while self.doubts.count > 0 {
            let next = self.swept(targets, PATIENCE)?;
            if next.doubts.count >= self.doubts.count {
                break;
            }
            self = next;
        }
        Ok(self)
    }

    /// Tries to mend, from the top, each doubted output and each statement soon after a doubted op.
    fn swept(&self, targets: &[Target], patience: usize) -> Result<Self, Error> {
        let graph = self.document.graph();
        let distances = self.doubts.distances(graph);
        let (mut document, mut replacements) = (self.document.clone(), self.replacements.clone());
        let mut failures = 0;
        for Binding {
            node,
            is_output,
            from_end,
            ..
        } in self.document.bindings()
        {
            let is_hopeful = |distance: usize| is_output || distance.max(failures) < patience;
            if graph[node].ty.dtype == DType::F64
                || !distances[node.index()].is_some_and(is_hopeful)
            {
                continue;
            }
            match mend(&document, from_end, targets)? {
                Mended::Needless => {}
                Mended::Not => failures += 1,
                Mended::By(better, replacement) => {
                    (document, failures) = (*better, 0);
                    replacements.push(replacement);
                }
            }
        }
        Self::judged(document, replacements, targets)
    }
}

enum Mended {
    /// An earlier replacement has cured it.
    Needless,
    Not,
    By(Box<Document>, Replacement),
}

/// Replaces one statement, if that cures it. An output need only improve.
fn mend(document: &Document, from_end: usize, targets: &[Target]) -> Result<Mended, Error> {
    // Each doubt costs the prover a search, so it is shown only what the statement needs.
    let judge = |document: &Document| {
        let binding = document
            .bindings()
            .rfind(|binding| binding.from_end == from_end);
        let binding = binding.ok_or_else(|| Error::new("a replacement lost its statement"))?;
        let doubts = Doubts::of(&Part::whole(document.graph(), binding.node)?.graph, targets)?;
        Ok::<_, Error>((binding, doubts))
    };
    let (binding, doubts) = judge(document)?;
    if doubts.count == 0 {
        return Ok(Mended::Needless);
    }
    let mut to_beat = if binding.is_output { doubts.count } else { 1 };
    let mut best = Mended::Not;
    for part in Part::growing(document.graph(), binding.node, &doubts)? {
        for target in targets {
            let lowered = actlow_passes::lower(&part.graph, target)?;
            // The expanded form is the harder to read, but it avoids the target's built-ins.
            for form in [&lowered.stable, lowered.program.graph()] {
                let candidate = document.with_definition(&binding, form, &part.operands)?;
                let left = judge(&candidate)?.1.count;
                if left < to_beat {
                    let (name, rewrites) = (binding.name.clone(), lowered.rewrites.clone());
                    (to_beat, best) = (
                        left,
                        Mended::By(candidate.into(), Replacement { name, rewrites }),
                    );
                }
                if left == 0 {
                    return Ok(best);
                }
            }
        }
    }
    Ok(best)
}
