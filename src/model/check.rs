//! From a survey's doubts, and the faults of a run, to findings.

use super::report::{Bound, Certainty, Evidence, Finding, Report, grouped, role};
use super::survey::{Proof, Survey, Trouble, as_written, identity};
use super::{Model, execute};
use crate::compile::faults_in_simulator;
use crate::{Device, Error, Form, Graph, Input, Kind, RunError, Target, Tensor, Verdict, Witness};
use actlow_import::net::{Concern, Extract, Id, Net, Reading, Site, Step, Weights};
use actlow_passes::{check, expand};
use std::collections::{BTreeSet, HashMap, HashSet};

/// Judges `model` as written on each target, for every admitted input. Real `inputs` are run on the
/// simulator as well, and what they trigger is refuted. `progress` is told the steps done and in all.
pub fn check(
    model: &Model,
    targets: &[Target],
    inputs: Option<&[Tensor]>,
    mut progress: impl FnMut(usize, usize),
) -> Result<Vec<Report>, RunError> {
    let (net, given) = (
        model.net()?,
        inputs.map(|inputs| model.net_on(inputs)).transpose()?,
    );
    let (steps, mut weights, mut done) = (net.steps(), Weights::default(), 0);
    let mut reports = Vec::new();
    for target in targets {
        let advance = || {
            done += 1;
            progress(done, steps.len() * targets.len());
        };
        let survey = Survey::of(&net, &steps, target, &mut weights, advance)?;
        let seen = given
            .as_ref()
            .map(|net| execute::faults(net, target, Form::AsWritten, &Device::sim(None)));
        reports.push(
            Judge {
                net: &net,
                target,
                survey: &survey,
                searched: HashMap::new(),
            }
            .report(&steps, seen.transpose()?.unwrap_or_default())?,
        );
    }
    Ok(reports)
}

struct Judge<'a> {
    net: &'a Net,
    target: &'a Target,
    survey: &'a Survey,
    /// The checker's report on each kind of doubted region, which like layers share.
    searched: HashMap<String, (Graph, check::Report)>,
}

impl Judge<'_> {
    fn report(mut self, steps: &[Step], seen: Vec<Finding>) -> Result<Report, Error> {
        let (mut findings, mut echoes, mut needs_f32) = (Vec::new(), Vec::new(), BTreeSet::new());
        for &(number, ref trouble) in &self.survey.trouble {
            let (step, survey, net) = (&steps[number], self.survey, self.net);
            let is_echo = |(id, kind): (Id, Kind)| survey.is_echo(net, number, id, kind);
            match trouble {
                Trouble::Region(extract, doubts) => {
                    let doubted = doubts
                        .iter()
                        .map(|&(position, kind)| (step.nodes[position], kind));
                    echoes.extend(
                        doubted
                            .clone()
                            .filter(|&doubt| is_echo(doubt))
                            .map(|(id, _)| id),
                    );
                    if !doubted.clone().all(is_echo) {
                        let found = self.in_region(step, extract, doubts)?.into_iter();
                        findings.extend(
                            found
                                .filter(|(id, finding)| {
                                    !finding.kind.is_some_and(|kind| is_echo((*id, kind)))
                                })
                                .map(|(_, finding)| finding),
                        );
                    }
                    needs_f32.extend(self.too_narrow(step, doubts)?);
                }
                &Trouble::Op(id, Concern::Overflow(_)) if is_echo((id, Kind::Overflow)) => {
                    echoes.push(id)
                }
                &Trouble::Op(id, concern) => {
                    findings.push(self.between_regions(id, concern));
                    needs_f32.extend(
                        (matches!(concern, Concern::Overflow(_)) && self.is_narrow(id))
                            .then_some(id),
                    );
                }
            }
        }
        let triggered: HashSet<_> = seen
            .iter()
            .map(|finding| finding.nodes[0].clone())
            .collect();
        findings.retain(|finding| !triggered.contains(&finding.nodes[0]));
        findings.extend(
            self.net
                .sites
                .iter()
                .filter(|site| site.unread.is_some())
                .map(Finding::unread),
        );
        let mut findings = grouped(seen.into_iter().chain(findings));
        findings.sort_by_key(|finding| {
            let is_seen = matches!(finding.witness, Some(Evidence::Seen(_)));
            (
                finding.verdict != Verdict::Refuted,
                finding.certainty.is_none(),
                finding.certainty,
                !is_seen,
                finding.witness.is_none(),
            )
        });
        findings.extend(self.echoes(&echoes));
        let is_proved = findings.is_empty() && self.survey.trouble.is_empty();
        let sites: BTreeSet<_> = needs_f32
            .into_iter()
            .filter_map(|id| self.net.site(id))
            .collect();
        Ok(Report {
            verdict: if is_proved {
                Verdict::Proved
            } else {
                findings
                    .first()
                    .map_or(Verdict::Unproved, |worst| worst.verdict)
            },
            findings,
            needs_f32: sites
                .into_iter()
                .map(|site| self.net.sites[site].name.clone())
                .collect(),
        })
    }

    /// One finding for all the arithmetic that is unproved only because its operands have no bound.
    fn echoes(&self, ids: &[Id]) -> Option<Finding> {
        let mut nodes: Vec<_> = ids.iter().map(|&id| self.site(id).name).collect();
        nodes.dedup();
        Some(Finding {
            message: format!(
                "arithmetic after a lost bound may overflow on {}",
                self.target.name
            ),
            nodes,
            certainty: None,
            remedy: "settle the findings before it, and these may go".into(),
            ..Finding::new(
                &self.site(*ids.first()?),
                Kind::Overflow,
                Verdict::Unproved,
                self.target,
            )
        })
    }

    fn site(&self, id: Id) -> Site {
        let weight = || Site {
            name: self.net.describe(id),
            op: "a weight".into(),
            ..Site::default()
        };
        self.net
            .site(id)
            .map_or_else(weight, |site| self.net.sites[site].clone())
    }

    fn bound(&self, id: Id) -> Bound {
        Bound::new(self.net.describe(id), self.survey.ranges[id])
    }

    fn between_regions(&self, id: Id, concern: Concern) -> Finding {
        let (kind, cause) = match concern {
            Concern::Overflow(_) => (
                Kind::Overflow,
                format!("its result must fit {}", self.net.dtype(id)),
            ),
            Concern::Infinity => (Kind::NonFinite, "an infinity there can become NaN".into()),
            Concern::NotANumber => (Kind::Invalid, "it holds a NaN".into()),
            Concern::ZeroDivisor => (Kind::Invalid, "its divisor may be 0".into()),
        };
        let bounds = match concern {
            Concern::Overflow(range) => vec![Bound::new(self.net.describe(id), range)],
            _ => Vec::new(),
        };
        let remedy =
            "narrow the inputs with `--range` and `--dim`, or try real ones with `--inputs`".into();
        Finding {
            cause: Some(cause),
            bounds,
            remedy,
            ..Finding::new(&self.site(id), kind, Verdict::Unproved, self.target)
        }
    }

    fn in_region(
        &mut self,
        step: &Step,
        extract: &Extract,
        doubts: &[(usize, Kind)],
    ) -> Result<Vec<(Id, Finding)>, Error> {
        // Values within bounds are inputs of the model only where the region reads nothing else.
        let is_direct = extract.inputs.iter().all(|&id| self.net.is_input(id))
            && extract.dims.iter().all(|(_, dim)| dim.as_name().is_some())
            && step.nodes.iter().all(|&id| !self.site(id).is_conditional);
        let roles: Vec<_> = doubts
            .iter()
            .map(|&(position, kind)| (role(&self.site(step.nodes[position]).name), position, kind))
            .collect();
        let shape = if is_direct {
            identity(&extract.graph)
        } else {
            identity(&self.net.extract(step, Reading::default())?.graph)
        };
        let key = format!("{is_direct}{roles:?}{shape}");
        if !self.searched.contains_key(&key) {
            let options = check::Options {
                simulate: Some(&faults_in_simulator),
                safe_ranges: true,
                ..Default::default()
            };
            let program = expand::as_written(&extract.graph, self.target)?;
            self.searched.insert(
                key.clone(),
                (
                    extract.graph.clone(),
                    check::check(&extract.graph, &program, &options),
                ),
            );
        }
        let (searched, report) = &self.searched[&key];
        // Ranges suffice only beside those of the other inputs, which may be wider in this layer.
        let is_covered =
            |(own, searched): (&Input, &Input)| own.admitted().within(searched.admitted());
        let are_safe = extract
            .graph
            .inputs()
            .iter()
            .zip(searched.inputs())
            .all(is_covered);
        let finding = |found: &check::Finding| {
            let id = step.nodes[extract.position(found.origin)];
            let verdict = if is_direct && found.witness.is_some() {
                Verdict::Refuted
            } else {
                Verdict::Unproved
            };
            let mut finding = Finding::new(&self.site(id), found.kind, verdict, self.target);
            finding.cause = found.computed_as.clone().or(found.settled_by.clone());
            if let Some(witness) = &found.witness {
                let is_wrong =
                    witness.habits.is_none() && execute::differs(witness.got, witness.right);
                let is_known = is_wrong && found.kind != Kind::NonFinite
                    || found.kind == Kind::ResultTooLarge && witness.habits.is_none();
                finding.certainty = Some(if is_known {
                    Certainty::KnownWrong
                } else {
                    Certainty::Undefined
                });
                finding.witness = Some(Evidence::Found(self.renamed(step, extract, witness)));
            }
            finding
                .safe_ranges
                .extend(report.safe_ranges.iter().filter(|_| are_safe).cloned());
            for range in &mut finding.safe_ranges {
                range.name = self.name(step, extract, &range.name);
            }
            let varying = extract
                .inputs
                .iter()
                .filter(|&&id| !self.net.is_weight(id) && !is_direct);
            finding.bounds = varying.map(|&id| self.bound(id)).collect();
            (id, finding)
        };
        Ok(report.findings.iter().map(finding).collect())
    }

    /// The model's own name for an input, an output or a dimension of a region's graph.
    fn name(&self, step: &Step, extract: &Extract, name: &str) -> String {
        let inputs = extract
            .graph
            .inputs()
            .iter()
            .map(|input| &input.name)
            .zip(&extract.inputs);
        let outputs = extract
            .graph
            .outputs()
            .iter()
            .map(|output| &output.name)
            .zip(&step.outputs);
        let tensor = inputs
            .chain(outputs)
            .find(|(own, _)| *own == name)
            .map(|(_, &id)| self.net.describe(id));
        let dim = extract
            .dims
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, dim)| dim.to_string());
        tensor.or(dim).unwrap_or(name.into())
    }

    fn renamed(&self, step: &Step, extract: &Extract, witness: &Witness) -> Witness {
        let (name, mut witness) = (|name: &str| self.name(step, extract, name), witness.clone());
        let mut ids = extract.inputs.iter();
        witness
            .inputs
            .retain(|_| ids.next().is_some_and(|&id| !self.net.is_weight(id)));
        witness
            .inputs
            .iter_mut()
            .for_each(|sample| sample.name = name(&sample.name));
        witness.sizes = witness
            .sizes
            .iter()
            .map(|(dim, &size)| (name(dim), size))
            .collect();
        witness.output = name(&witness.output);
        witness
    }

    fn is_narrow(&self, id: Id) -> bool {
        self.net.dtype(id).is_float() && self.net.dtype(id).bytes() == 2
    }

    /// The 16-bit nodes of a region that, were it all `f32`, would be rid of a doubt, or would make
    /// or read a value past their type.
    fn too_narrow(&self, step: &Step, doubts: &[(usize, Kind)]) -> Result<Vec<Id>, Error> {
        if !step.nodes.iter().any(|&id| self.is_narrow(id)) {
            return Ok(Vec::new());
        }
        let ranges = |id| self.survey.ranges[id];
        let wide = Proof::of(
            &self.net.extract(
                step,
                Reading {
                    widened: true,
                    ..as_written(&ranges)
                },
            )?,
            self.target,
        )?;
        let is_large = |(&id, range): (&Id, &Option<crate::Interval>)| {
            let is_past =
                |bound: f64| bound.is_finite() && bound.abs() > self.net.dtype(id).largest();
            (self.is_narrow(id)
                && range.is_some_and(|range| is_past(range.lo) || is_past(range.hi)))
            .then_some(id)
        };
        let large: HashSet<_> = step
            .nodes
            .iter()
            .zip(&wide.ranges)
            .filter_map(is_large)
            .collect();
        let needs = |id: &Id| {
            large.contains(id)
                || self.is_narrow(*id)
                    && self.net.operands(*id).iter().any(|arg| large.contains(arg))
        };
        let is_cured = |position: &usize| wide.doubts.iter().all(|doubt| doubt.0 != *position);
        let cured = doubts
            .iter()
            .map(|doubt| doubt.0)
            .filter(is_cured)
            .map(|position| step.nodes[position]);
        let cured = cured.filter(|&id| self.is_narrow(id));
        Ok(step
            .nodes
            .iter()
            .copied()
            .filter(needs)
            .chain(cured)
            .collect())
    }
}
