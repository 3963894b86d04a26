//! Mends a model for other runtimes, which will run it as written.

use super::Model;
use super::agree::agree;
use super::survey::{Survey, Trouble, gravity, identity};
use crate::{Error, Graph, Interval, Rewrite, Target};
use actlow_import::net::{Id, Net, Weights};
use actlow_import::onnx::{Excerpt, Patch, Source};
use actlow_passes::expand;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A cure can widen the ranges after it, and so bring another fault to light.
const MOST_ROUNDS: usize = 8;

/// A model after [`stabilize`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stabilized {
    /// The new model.
    pub model: Model,
    /// What changed.
    pub replacements: Vec<Replacement>,
}

/// Some nodes that were given a stable form.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Replacement {
    /// Their names in the model before.
    pub nodes: Vec<String>,
    /// How the form was made.
    pub method: Method,
    /// The stabiliser's rules that led to it.
    pub rewrites: Vec<Rewrite>,
}

/// A way to mend some nodes, in the order tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// The same nodes compute in `f32`.
    Widened,
    /// A node is given a harmless operand where a `Where` discards its result.
    Guarded,
    /// The stabiliser chose another formula.
    Rewritten,
}

/// Replaces the fewest nodes that leave less doubt on `targets`, and leaves all else as it is.
/// Doing it again changes nothing.
pub fn stabilize(model: &Model, targets: &[Target]) -> Result<Stabilized, Error> {
    let mut stabilized = Stabilized {
        model: model.clone(),
        replacements: Vec::new(),
    };
    let mut clinic = Clinic {
        targets,
        forms: HashMap::new(),
        doubts: HashMap::new(),
    };
    for _ in 0..MOST_ROUNDS {
        let (patches, replacements): (Vec<_>, Vec<_>) = clinic
            .round(&Source::of(&stabilized.model)?)?
            .into_iter()
            .unzip();
        if patches.is_empty() {
            break;
        }
        stabilized.model = stabilized.model.patched(&patches)?;
        stabilized.replacements.extend(replacements);
    }
    Ok(stabilized)
}

/// Another spelling of an excerpt.
#[derive(Clone)]
struct Form {
    model: Model,
    method: Method,
    rewrites: Vec<Rewrite>,
}

/// A form, and the sites that it replaces.
struct Cure {
    window: Vec<usize>,
    excerpt: Excerpt,
    form: Form,
}

impl Cure {
    /// The change to the model, and what to say of it.
    fn prescribed(self, net: &Net) -> (Patch, Replacement) {
        let Form {
            model,
            method,
            rewrites,
        } = self.form;
        let sites = self.window.iter().zip(self.excerpt.keeps(&model));
        let changed = sites.filter(|&(_, is_kept)| !is_kept);
        let nodes = changed.map(|(&site, _)| net.sites[site].name.clone());
        let replacement = Replacement {
            nodes: nodes.collect(),
            method,
            rewrites,
        };
        (self.excerpt.patch(&model), replacement)
    }
}

/// The doubts about one site.
#[derive(Default)]
struct Doubted {
    gravity: usize,
    /// The positions of the targets that have them.
    targets: BTreeSet<usize>,
    /// Whether any is more than an echo of a lost bound.
    is_cause: bool,
}

impl Doubted {
    fn by_step_and_site(
        Source { net, steps, .. }: &Source<'_>,
        surveys: &[Survey],
    ) -> BTreeMap<usize, BTreeMap<usize, Self>> {
        let mut all = BTreeMap::<_, BTreeMap<_, Self>>::new();
        for (target, survey) in surveys.iter().enumerate() {
            for &(step, ref trouble) in &survey.trouble {
                let Trouble::Region(_, doubts) = trouble else {
                    continue;
                };
                for &(position, kind) in doubts {
                    let id = steps[step].nodes[position];
                    let Some(site) = net.site(id) else { continue };
                    let doubted = all.entry(step).or_default().entry(site).or_default();
                    doubted.gravity += gravity(net, id, kind);
                    doubted.targets.insert(target);
                    doubted.is_cause |= !survey.is_echo(net, step, id, kind);
                }
            }
        }
        all
    }
}

struct Clinic<'a> {
    targets: &'a [Target],
    /// The stabiliser's forms for each graph and target, which like layers share.
    forms: HashMap<String, Vec<Form>>,
    /// The doubts about each form that has been judged.
    doubts: HashMap<String, usize>,
}

impl Clinic<'_> {
    /// A cure for each doubted site that has one, short of two that overlap.
    fn round(&mut self, source: &Source<'_>) -> Result<Vec<(Patch, Replacement)>, Error> {
        let (net, steps, mut weights) = (&source.net, &source.steps, Weights::default());
        let surveys: Vec<_> = self
            .targets
            .iter()
            .map(|target| Survey::of(net, steps, target, &mut weights, || {}))
            .collect::<Result<_, _>>()?;
        let doubted = Doubted::by_step_and_site(source, &surveys);
        let ranges = |id: Id| {
            surveys
                .iter()
                .map(|survey| survey.ranges[id])
                .reduce(Interval::hull)
                .unwrap_or(Interval::ALL)
        };
        let (mut cures, mut treated) = (Vec::new(), BTreeSet::new());
        for (&step, doubts) in &doubted {
            let formulas = source.formulas(&steps[step]);
            for (&site, _) in doubts.iter().filter(|(_, doubted)| doubted.is_cause) {
                let mut windows = Source::windows(&formulas, site);
                windows.retain(|window| !window.iter().any(|site| treated.contains(site)));
                if let Some(cure) = self.best(source, site, windows, doubts, &ranges) {
                    treated.extend(cure.window.iter().copied());
                    cures.push(cure.prescribed(net));
                }
            }
        }
        Ok(cures)
    }

    /// The first form that leaves no doubt in its window, or else the one that removes the most.
    fn best(
        &mut self,
        source: &Source<'_>,
        site: usize,
        windows: Vec<Vec<usize>>,
        doubts: &BTreeMap<usize, Doubted>,
        ranges: &dyn Fn(Id) -> Interval,
    ) -> Option<Cure> {
        let (mut best, mut most) = (None, 0);
        for window in windows {
            let Some(excerpt) = source.excerpt(&window, ranges) else {
                continue;
            };
            let doubted = window.iter().filter_map(|site| doubts.get(site));
            let before: usize = doubted.clone().map(|doubted| doubted.gravity).sum();
            let mut unasked =
                BTreeSet::from_iter(doubted.flat_map(|doubted| doubted.targets.iter().copied()))
                    .into_iter();
            let position = window.iter().position(|&other| other == site).unwrap_or(0);
            let (mut forms, mut chosen) = (simple_forms(&excerpt, position).into_iter(), None);
            // The stabiliser is slow, so it is asked for one target at a time, once the forms run out.
            let mut left = usize::MAX;
            while left > 0 {
                let Some(form) = forms.next() else {
                    let Some(target) = unasked.next() else { break };
                    forms = self.rewritten(&excerpt, &self.targets[target]).into_iter();
                    continue;
                };
                left = self.doubts(&form.model);
                let gain = before.saturating_sub(left);
                if gain > most || left == 0 {
                    (chosen, most) = (Some(form), gain);
                }
            }
            best = chosen
                .map(|form| Cure {
                    window,
                    excerpt,
                    form,
                })
                .or(best);
            if left == 0 {
                break;
            }
        }
        best
    }

    /// The stabiliser's forms that ONNX can spell, and that the reference finds equal.
    fn rewritten(&mut self, excerpt: &Excerpt, target: &Target) -> Vec<Form> {
        let Some(graph) = excerpt.graph() else {
            return Vec::new();
        };
        let key = format!("{}{}{}", target.name, identity(&graph), excerpt.identity());
        let known = self.forms.entry(key).or_insert_with(|| {
            let (graphs, rewrites) = stable_forms(&graph, target).unwrap_or_default();
            let models = graphs.iter().filter_map(|graph| excerpt.spelled(graph));
            let models = models.filter(|model| agree(&excerpt.model, model));
            models
                .map(|model| Form {
                    model,
                    method: Method::Rewritten,
                    rewrites: rewrites.clone(),
                })
                .collect()
        });
        known
            .iter()
            .map(|form| Form {
                model: excerpt.adopt(&form.model),
                ..form.clone()
            })
            .collect()
    }

    /// The doubts about a small model, summed over the targets. A form that has a grave one is no
    /// cure, since mending it in turn would pile form on form.
    fn doubts(&mut self, model: &Model) -> usize {
        let count = || {
            let net = model
                .net()
                .ok()
                .filter(|net| net.sites.iter().all(|site| site.unread.is_none()))?;
            let (steps, mut weights) = (net.steps(), Weights::default());
            let on = |target| {
                Survey::of(&net, &steps, target, &mut weights, || {})
                    .ok()?
                    .slight_doubts(&net, &steps)
            };
            self.targets.iter().map(on).sum::<Option<usize>>()
        };
        *self
            .doubts
            .entry(format!("{model:?}"))
            .or_insert_with(|| count().unwrap_or(usize::MAX))
    }
}

/// The forms that keep the formula of `excerpt`, whose doubted node is at `position`.
fn simple_forms(excerpt: &Excerpt, position: usize) -> Vec<Form> {
    let models = [
        (excerpt.widened(), Method::Widened),
        (excerpt.guarded(position), Method::Guarded),
    ];
    let form = |(model, method): (Option<Model>, Method)| {
        Some(Form {
            model: model?,
            method,
            rewrites: Vec::new(),
        })
    };
    models.into_iter().filter_map(form).collect()
}

/// Forms of `graph`, each harder to read than the one before, and the rules behind them.
fn stable_forms(graph: &Graph, target: &Target) -> Result<(Vec<Graph>, Vec<Rewrite>), Error> {
    let lowered = actlow_passes::lower(graph, target)?;
    let guarded = actlow_passes::guard_builtins(&lowered.stable)?;
    // ONNX has no `log1p`, `expm1` or `erfc`, and neither has this target.
    let spelled = expand::as_written(&guarded, &Target::metal_safe())?
        .graph()
        .clone();
    let mut forms = vec![
        lowered.stable,
        guarded,
        spelled,
        lowered.program.graph().clone(),
    ];
    forms.dedup();
    Ok((forms, lowered.rewrites))
}
