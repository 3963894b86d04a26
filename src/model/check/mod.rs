//! From a survey's doubts, and the faults of a run, to findings.

mod region;

use super::narrow::{is_narrow, too_narrow};
use super::report::{Bound, Evidence, Finding, Report, grouped};
use super::survey::{Survey, Trouble};
use super::{Model, execute};
use crate::{Device, Error, Form, Kind, RunError, Target, Tensor, Verdict};
use actlow_import::net::{Concern, Id, Net, Site, Step, Weights};
use region::Search;
use std::collections::{BTreeSet, HashMap, HashSet};

/// Judges `model` as written on each target, for every admitted input. Real `inputs` are run on the
/// simulator as well, and what they trigger is refuted. `progress` is told the steps done and in all.
pub fn check(
    model: &Model,
    targets: &[Target],
    inputs: Option<&[Tensor]>,
    mut progress: impl FnMut(usize, usize),
) -> Result<Vec<Report>, RunError> {
    let net = model.net()?;
    let given = inputs.map(|inputs| model.net_on(inputs)).transpose()?;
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
        let judge = Judge {
            model,
            net: &net,
            target,
            survey: &survey,
            searches: HashMap::new(),
        };
        reports.push(judge.report(&steps, seen.transpose()?.unwrap_or_default())?);
    }
    Ok(reports)
}

struct Judge<'a> {
    model: &'a Model,
    net: &'a Net,
    target: &'a Target,
    survey: &'a Survey,
    /// One for each kind of doubted region.
    searches: HashMap<String, Search>,
}

/// What the doubts of a survey come to.
#[derive(Default)]
struct Doubted {
    findings: Vec<Finding>,
    /// The nodes whose findings follow from a bound that an earlier finding lost.
    consequences: HashSet<String>,
    /// Plain arithmetic of that kind, which has no finding of its own.
    echoes: Vec<Id>,
    /// The values that need `f32`.
    narrow: Vec<Id>,
}

impl Judge<'_> {
    fn report(mut self, steps: &[Step], seen: Vec<Finding>) -> Result<Report, Error> {
        let (net, survey) = (self.net, self.survey);
        let mut doubted = Doubted::default();
        for (number, trouble) in &survey.trouble {
            self.examine(*number, &steps[*number], trouble, &mut doubted)?;
        }
        let triggered: HashSet<_> = seen.iter().map(|it| it.nodes[0].clone()).collect();
        let untriggered = |finding: &Finding| !triggered.contains(&finding.nodes[0]);
        let unread = net.sites.iter().filter(|site| site.unread.is_some());
        let others = doubted
            .findings
            .into_iter()
            .filter(untriggered)
            .chain(unread.map(Finding::unread));
        let mut findings = grouped(seen.into_iter().chain(others));
        findings.sort_by_key(|finding| rank(finding, &doubted.consequences));
        findings.extend(self.echoes(&doubted.echoes));
        let sites: BTreeSet<_> = doubted
            .narrow
            .iter()
            .filter_map(|&id| net.site(id))
            .collect();
        Ok(Report {
            verdict: match findings.first() {
                Some(worst) => worst.verdict,
                None if survey.trouble.is_empty() => Verdict::Proved,
                None => Verdict::Unproved,
            },
            findings,
            needs_f32: sites
                .iter()
                .map(|&site| net.sites[site].name.clone())
                .collect(),
            assumptions: self.model.assumptions(net),
        })
    }

    /// Adds what is to be said of one step that is not proved.
    fn examine(
        &mut self,
        number: usize,
        step: &Step,
        trouble: &Trouble,
        doubted: &mut Doubted,
    ) -> Result<(), Error> {
        let (net, survey) = (self.net, self.survey);
        let is_echo = |&(id, kind): &(Id, Kind)| survey.is_echo(net, number, id, kind);
        let mut found = Vec::new();
        match *trouble {
            Trouble::Region(ref extract, ref doubts) => {
                let nodes = doubts.iter().map(|&(at, kind)| (step.nodes[at], kind));
                doubted
                    .echoes
                    .extend(nodes.clone().filter(is_echo).map(|(id, _)| id));
                doubted
                    .narrow
                    .extend(too_narrow(net, survey, self.target, step, doubts)?);
                if !nodes.clone().all(|doubt| is_echo(&doubt)) {
                    found = self.in_region(step, extract, doubts)?;
                    found.retain(|(id, it)| !it.kind.is_some_and(|kind| is_echo(&(*id, kind))));
                }
            }
            Trouble::Op(id, Concern::Overflow(_)) if is_echo(&(id, Kind::Overflow)) => {
                doubted.echoes.push(id)
            }
            Trouble::Op(id, concern) => {
                found.push((id, self.between_regions(id, concern)));
                if matches!(concern, Concern::Overflow(_)) && is_narrow(net, id) {
                    doubted.narrow.push(id);
                }
            }
        }
        let loss = survey.loss(net, step);
        let mut operands = step.nodes.iter().flat_map(|&id| net.operands(id));
        let is_consequence = loss.is_some() && operands.any(|&id| survey.follows_doubt(id));
        for (_, mut finding) in found {
            if let Some(loss) = loss.filter(|_| finding.verdict != Verdict::Refuted) {
                finding.remedy = self.restoring(loss);
            }
            if is_consequence {
                doubted.consequences.insert(finding.nodes[0].clone());
            }
            doubted.findings.push(finding);
        }
        Ok(())
    }

    /// What would give a bound to a value that has none.
    fn restoring(&self, lost: Id) -> String {
        if !self.net.is_input(lost) {
            return format!(
                "its bounds were lost at `{}`: settle that first",
                self.site(lost).name
            );
        }
        // A cache is an input or two for each layer, and one pattern covers them all.
        let name = self.net.describe(lost);
        let start = name
            .split(|letter: char| letter.is_ascii_digit())
            .next()
            .unwrap_or_default();
        let alike = self
            .net
            .inputs
            .iter()
            .filter(|it| it.name.starts_with(start));
        let pattern = match alike.count() > 1 && !start.is_empty() && start != name {
            true => format!("{start}*"),
            false => name.clone(),
        };
        format!(
            "`{name}` may be any finite value: give its range with `--range '{pattern}=LO..HI'`"
        )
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
}

/// Puts what is refuted first, then causes before `consequences`, and then the better evidence.
fn rank(finding: &Finding, consequences: &HashSet<String>) -> impl Ord + use<> {
    let is_refuted = finding.verdict == Verdict::Refuted;
    let is_seen = matches!(finding.witness, Some(Evidence::Seen(_)));
    (
        !is_refuted,
        !is_refuted && consequences.contains(&finding.nodes[0]),
        finding.certainty.is_none(),
        finding.certainty,
        !is_seen,
        finding.witness.is_none(),
    )
}
