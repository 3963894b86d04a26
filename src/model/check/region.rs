//! Has the checker search a doubted region for witnesses, and reports them in the model's terms.

use super::Judge;
use crate::compile::faults_in_simulator;
use crate::model::Use;
use crate::model::execute::differs;
use crate::model::report::{Certainty, Evidence, Finding, role};
use crate::model::survey::identity;
use crate::{Error, Graph, Kind, Target, Verdict, Witness};
use actlow_import::net::{Extract, Id, Reading, Step};
use actlow_passes::{check, expand};

/// The checker's report on one region, which stands for the like regions of other layers too.
pub(super) struct Search {
    graph: Graph,
    report: check::Report,
}

impl Search {
    fn of(graph: &Graph, target: &Target) -> Result<Self, Error> {
        let options = check::Options {
            simulate: Some(&faults_in_simulator),
            safe_ranges: true,
            ..Default::default()
        };
        let program = expand::as_written(graph, target)?;
        Ok(Self {
            graph: graph.clone(),
            report: check::check(graph, &program, &options),
        })
    }

    /// Whether its safe ranges hold of `graph`. They suffice only beside the ranges of the other
    /// inputs, which may be wider in another layer.
    fn covers(&self, graph: &Graph) -> bool {
        let mut inputs = graph.inputs().iter().zip(self.graph.inputs());
        inputs.all(|(own, searched)| own.admitted().within(searched.admitted()))
    }
}

impl Judge<'_> {
    /// The findings of a region, each with the value that it is about.
    pub(super) fn in_region(
        &mut self,
        step: &Step,
        extract: &Extract,
        doubts: &[(usize, Kind)],
    ) -> Result<Vec<(Id, Finding)>, Error> {
        let is_direct = self.is_direct(step, extract);
        let key = self.search_key(step, extract, doubts, is_direct)?;
        if !self.searches.contains_key(&key) {
            let search = Search::of(&extract.graph, self.target)?;
            self.searches.insert(key.clone(), search);
        }
        let (search, names) = (&self.searches[&key], Use::of(self.net, step, extract));
        let mut safe_ranges = search.report.safe_ranges.clone();
        if !search.covers(&extract.graph) {
            safe_ranges.clear();
        }
        for range in &mut safe_ranges {
            range.name = names.translate(&range.name);
        }
        let varying = (extract.inputs.iter()).filter(|&&id| !self.net.is_weight(id) && !is_direct);
        let bounds: Vec<_> = varying.map(|&id| self.bound(id)).collect();

        let finding = |found: &check::Finding| {
            let id = step.nodes[extract.position(found.origin)];
            let verdict = match is_direct && found.witness.is_some() {
                true => Verdict::Refuted,
                false => Verdict::Unproved,
            };
            let mut finding = Finding {
                cause: found.computed_as.clone().or(found.settled_by.clone()),
                bounds: bounds.clone(),
                safe_ranges: safe_ranges.clone(),
                ..Finding::new(&self.site(id), found.kind, verdict, self.target)
            };
            if let Some(witness) = &found.witness {
                finding.certainty = Some(certainty(found.kind, witness));
                finding.witness = Some(Evidence::Found(self.renamed(witness, extract, &names)));
            }
            (id, finding)
        };
        Ok(search.report.findings.iter().map(finding).collect())
    }

    /// Whether the region always runs and reads nothing but the model's inputs, so that a witness
    /// for it is one for the model.
    fn is_direct(&self, step: &Step, extract: &Extract) -> bool {
        extract.inputs.iter().all(|&id| self.net.is_input(id))
            && extract.dims.iter().all(|(_, dim)| dim.as_name().is_some())
            && step.nodes.iter().all(|&id| !self.site(id).is_conditional)
    }

    /// What regions that share a search have in common. Only direct ones need equal ranges.
    fn search_key(
        &self,
        step: &Step,
        extract: &Extract,
        doubts: &[(usize, Kind)],
        is_direct: bool,
    ) -> Result<String, Error> {
        let role_at = |position: usize| role(&self.site(step.nodes[position]).name);
        let roles = doubts.iter().map(|&(at, kind)| (role_at(at), at, kind));
        let roles: Vec<_> = roles.collect();
        let graph = match is_direct {
            true => identity(&extract.graph),
            false => identity(&self.net.extract(step, Reading::default())?.graph),
        };
        Ok(format!("{is_direct}{roles:?}{graph}"))
    }

    /// `witness` under the model's `names`, and without the weights.
    fn renamed(&self, witness: &Witness, extract: &Extract, names: &Use) -> Witness {
        let (mut witness, mut ids) = (witness.clone(), extract.inputs.iter());
        (witness.inputs).retain(|_| ids.next().is_some_and(|&id| !self.net.is_weight(id)));
        for sample in &mut witness.inputs {
            sample.name = names.translate(&sample.name);
        }
        let sizes = (witness.sizes.iter()).map(|(dim, &size)| (names.translate(dim), size));
        witness.sizes = sizes.collect();
        witness.output = names.translate(&witness.output);
        witness
    }
}

/// A result is known to be wrong only if the witness needs no unusual habits of the target.
fn certainty(kind: Kind, witness: &Witness) -> Certainty {
    let is_wrong = match kind {
        Kind::ResultTooLarge => true,
        Kind::NonFinite => false,
        _ => differs(witness.got, witness.right),
    };
    match is_wrong && witness.habits.is_none() {
        true => Certainty::KnownWrong,
        false => Certainty::Undefined,
    }
}
