//! Finds a stable form for each statement that needs one, whatever the file's format.

use super::doubts::Doubts;
use super::part::{Cutter, Part, Role};
use crate::{DType, Error, Graph, NodeId, Rewrite, Target, text};
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

/// How many statements a fault may pass uncured before it is left for the outputs.
const PATIENCE: usize = 8;

/// A named value that may be given another definition.
#[derive(Clone, Copy)]
pub(crate) struct Statement {
    pub node: NodeId,
    pub is_output: bool,
    /// Whether it must stay as it is, and no form may look through it.
    pub is_fixed: bool,
}

/// A stable definition for one statement.
pub(crate) struct Cure {
    /// The statement's position among those given.
    pub statement: usize,
    /// Its output is the new value.
    pub form: Graph,
    /// The inputs and statements for which the inputs of `form` stand.
    pub operands: Vec<NodeId>,
    pub rewrites: Vec<Rewrite>,
    /// Whether a budget ended the search for the form.
    pub exhausted: bool,
}

/// The cures for the `doubts` in `graph`, operands first. Each part is judged alone, so the caller
/// judges the whole again.
pub(crate) fn cures(
    graph: &Graph,
    statements: &[Statement],
    doubts: &Doubts,
    targets: &[Target],
    known: &mut Known,
) -> Result<Vec<Cure>, Error> {
    let positions = statements.iter().enumerate().rev();
    let positions: BTreeMap<_, _> = positions.map(|(at, it)| (it.node, at)).collect();
    let nodes: Vec<_> = statements.iter().map(|it| it.node).collect();
    let ((meaning, meant), is_pinned) = (graph.meaning_of(&nodes)?, graph.differentiated());
    let mut clinic = Clinic {
        cutter: Cutter::new(&meaning),
        targets,
        known: &mut known.0,
        cures: Vec::new(),
        failures: 0,
    };
    let (mut histories, mut roles) = (Vec::<History>::new(), Vec::new());
    for (id, node) in graph.nodes() {
        let inherited = node.args.iter().map(|arg| histories[arg.index()]);
        let mut history = inherited.fold(History::at(doubts.holds(node.origin)), History::join);
        roles.push(Role::Inner);
        let is_computed = !node.args.is_empty() && node.ty.dtype != DType::F64;
        let statement = positions.get(&id).filter(|_| is_computed);
        if statement.is_some_and(|&it| statements[it].is_fixed) {
            (roles[id.index()], history) = (Role::Fixed, History::at(false));
        } else if let Some(&statement) = statement {
            if !is_pinned[id.index()] {
                let patient = Patient {
                    statement,
                    root: meant[statement],
                    is_output: statements[statement].is_output,
                    is_respelled: meant[statement] != id,
                };
                clinic.attend(&patient, &mut history, &roles)?;
            }
            history.distance = history.distance.map(|distance| distance + 1);
            if node.ty.dtype.is_float() {
                roles[id.index()] = history.distance.map_or(Role::Sound, |_| Role::Doubted);
            }
        }
        histories.push(history);
    }
    Ok(clinic.cures)
}

/// What has happened on the way to a value.
#[derive(Clone, Copy)]
struct History {
    /// The fewest statements since a doubted op that nothing has cured.
    distance: Option<usize>,
    follows_cure: bool,
}

impl History {
    fn at(doubt: bool) -> Self {
        Self {
            distance: doubt.then_some(0),
            follows_cure: false,
        }
    }

    fn join(self, other: Self) -> Self {
        Self {
            distance: self.distance.into_iter().chain(other.distance).min(),
            follows_cure: self.follows_cure || other.follows_cure,
        }
    }
}

/// A statement that may need a cure.
struct Patient {
    /// Its position among those given.
    statement: usize,
    /// The node that holds its meaning.
    root: NodeId,
    is_output: bool,
    /// Whether it is not written as it is meant, as for a gradient, so that its parts show no doubts.
    is_respelled: bool,
}

enum Treated {
    /// An earlier cure has done it.
    Needless,
    Not,
    By(Box<Form>, Vec<NodeId>),
}

/// Another spelling of a part.
#[derive(Clone)]
struct Form {
    graph: Graph,
    rewrites: Vec<Rewrite>,
    exhausted: bool,
    doubts: usize,
}

/// What is known of one part.
struct Diagnosis {
    doubts: usize,
    /// The form with the fewest doubts, if any has fewer.
    best: Option<Box<Form>>,
}

/// The diagnoses so far on some targets, by each part's text, so that equal layers cost one.
#[derive(Default)]
pub(crate) struct Known(HashMap<(String, bool), Diagnosis>);

struct Clinic<'a> {
    cutter: Cutter<'a>,
    targets: &'a [Target],
    known: &'a mut HashMap<(String, bool), Diagnosis>,
    cures: Vec<Cure>,
    /// The statements treated in vain since the last full cure.
    failures: usize,
}

impl Clinic<'_> {
    /// Treats a statement that a doubt reaches, if there is hope, and brings its `history` up to date.
    fn attend(
        &mut self,
        patient: &Patient,
        history: &mut History,
        roles: &[Role],
    ) -> Result<(), Error> {
        let is_hopeful =
            |distance: usize| patient.is_output || distance.max(self.failures) < PATIENCE;
        if !history.distance.is_some_and(is_hopeful) {
            return Ok(());
        }
        match self.treat(patient, history.follows_cure, roles)? {
            Treated::Needless => history.distance = None,
            Treated::Not => self.failures += 1,
            Treated::By(form, operands) => {
                if form.doubts == 0 {
                    (history.distance, self.failures) = (None, 0);
                }
                history.follows_cure = true;
                self.cures.push(Cure {
                    statement: patient.statement,
                    form: form.graph,
                    operands,
                    rewrites: form.rewrites,
                    exhausted: form.exhausted,
                });
            }
        }
        Ok(())
    }

    /// Finds the smallest part that can be cured. An output need only improve.
    fn treat(
        &mut self,
        patient: &Patient,
        follows_cure: bool,
        roles: &[Role],
    ) -> Result<Treated, Error> {
        let mut treated = Treated::Not;
        for (turn, part) in self.cutter.growing(patient.root, roles).enumerate() {
            let Part { graph, operands } = part?;
            let key = (text::print(&graph), patient.is_respelled);
            let diagnosis = match self.known.entry(key) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let doubts = Doubts::of(&graph, self.targets)?.count;
                    let doubts = doubts + usize::from(patient.is_respelled);
                    new.insert(Diagnosis::of(&graph, doubts, self.targets)?)
                }
            };
            match &diagnosis.best {
                None if diagnosis.doubts == 0 && turn == 0 && follows_cure => {
                    return Ok(Treated::Needless);
                }
                Some(form) if form.doubts == 0 => return Ok(Treated::By(form.clone(), operands)),
                Some(form) if patient.is_output => treated = Treated::By(form.clone(), operands),
                _ => {}
            }
        }
        Ok(treated)
    }
}

impl Diagnosis {
    fn of(part: &Graph, doubts: usize, targets: &[Target]) -> Result<Self, Error> {
        let mut best: Option<Box<Form>> = None;
        let to_beat = |best: &Option<Box<Form>>| best.as_ref().map_or(doubts, |form| form.doubts);
        for target in targets {
            if to_beat(&best) == 0 {
                break;
            }
            let lowered = actlow_passes::lower(part, target)?;
            let guarded = actlow_passes::guard_builtins(&lowered.stable)?;
            // Each is harder to read than the one before. The last avoids the target's built-ins.
            for graph in [&lowered.stable, &guarded, lowered.program.graph()] {
                if to_beat(&best) == 0 {
                    break;
                }
                let doubts = Doubts::of(graph, targets)?.count;
                if doubts < to_beat(&best) {
                    best = Some(Box::new(Form {
                        graph: graph.clone(),
                        rewrites: lowered.rewrites.clone(),
                        exhausted: lowered.exhausted,
                        doubts,
                    }));
                }
            }
        }
        Ok(Self { doubts, best })
    }
}
