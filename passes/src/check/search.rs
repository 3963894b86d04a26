//! Looks for inputs at which a program faults.

use super::Doubt;
use super::axes::Rows;
use super::draw::{self, Draws, Tried, decimals};
use super::prover::Prover;
use super::sighting::{Hit, sightings};
use super::steer::steer;
use super::trial::{Data, Runner};
use actlow_ir::{Graph, Op, Program, Type};
use std::rc::Rc;

/// A search for faults in one program. Its budget counts elements, so its course is repeatable.
pub struct Search<'a> {
    program: &'a Program,
    doubts: &'a [Doubt],
    budget: usize,
    /// What the present runner has been given.
    tried: Tried,
    /// The best hit at each op, in the order found.
    hits: Vec<Hit>,
    /// What a hit must pass to count, and how many more it may be asked about.
    confirms: Option<Confirms<'a>>,
    confirmations: usize,
}

pub type Confirms<'a> = &'a dyn Fn(&Hit) -> bool;

impl<'a> Search<'a> {
    /// The most ops whose faults are followed up.
    const MOST_HITS: usize = 12;
    /// The most doubts that each get data of their own.
    const MOST_PURSUED: usize = 4;
    const MIXTURES: usize = 400;
    const CONFIRMATIONS: usize = 12;
    const HABITS: u64 = 24;

    pub fn new(program: &'a Program, doubts: &'a [Doubt], confirms: Option<Confirms<'a>>) -> Self {
        Self {
            program,
            doubts,
            budget: 0,
            tried: Tried::default(),
            hits: Vec::new(),
            confirms,
            confirmations: Self::CONFIRMATIONS,
        }
    }

    /// Tries `given` and then its own draws. Habits are tried only if the default machine never
    /// faults, and steering only if no machine does.
    pub fn run(
        mut self,
        prover: &mut Prover<'_>,
        rows: &Rows<'_>,
        given: Option<&[actlow_ir::Tensor]>,
    ) -> Vec<Hit> {
        let graph = self.program.graph();
        let Some(default) = Runner::new(self.program, None).map(Rc::new) else {
            return Vec::new();
        };
        if let Some(data) = given.and_then(|tensors| draw::given(graph, tensors)) {
            self.budget = usize::MAX;
            self.attempt(&default, &data);
            self.hits.iter_mut().for_each(|hit| hit.is_given = true);
        }
        self.budget = budget(graph);
        let mut draws = Draws::new(graph);
        let mut likely = self.attempt_all(&default, draws.plain(1));
        if !self.is_settled(Hit::is_plain) {
            let suspects = self.suspects(prover, &draws).into_iter();
            likely.extend(self.attempt_all(&default, suspects.chain(draws.plain(u64::MAX))));
            self.attempt_mixtures(&default, &mut draws, Self::MIXTURES);
        }
        self.budget = budget(graph);
        for seed in 0..Self::HABITS {
            let cost = 8 * graph.nodes().len();
            if !self.hits.is_empty() || self.budget < cost {
                break;
            }
            self.budget -= cost;
            if let Some(runner) = Runner::new(self.program, Some(seed)).map(Rc::new) {
                self.tried = Tried::default();
                self.attempt_all(&runner, likely.iter().cloned());
                self.attempt_mixtures(&runner, &mut draws, Self::MIXTURES / 10);
            }
        }
        self.attempt_steering(&default, rows);
        self.hits
    }

    fn attempt_steering(&mut self, runner: &Rc<Runner>, rows: &Rows<'_>) {
        let graph = self.program.graph();
        let mut left = budget(graph) / 2;
        self.confirmations = Self::CONFIRMATIONS;
        for doubt in self.doubts.iter().take(Self::MOST_PURSUED) {
            for seed in 0..Self::CONFIRMATIONS as u64 {
                if !self.hits.is_empty() {
                    return;
                }
                let Some(data) = steer(graph, rows, runner, doubt, seed, &mut left) else {
                    break;
                };
                self.budget = budget(graph);
                self.attempt(runner, &data);
            }
        }
    }

    /// Whether every doubt has a hit that is `good`, or follows from one.
    fn is_settled(&self, good: fn(&Hit) -> bool) -> bool {
        let good = self.hits.iter().filter(|hit| good(hit));
        let spoiled = super::downstream(self.program.graph(), good.clone().map(|hit| hit.node));
        good.count() >= Self::MOST_HITS
            || self.doubts.iter().all(|doubt| spoiled[doubt.node.index()])
    }

    /// Whether every doubt has a hit of its own that no other could better.
    fn is_done(&self) -> bool {
        let shows = |hit: &Hit, doubt: &Doubt| hit.node == doubt.node && hit.is_plain();
        (self.doubts.iter()).all(|doubt| self.hits.iter().any(|hit| shows(hit, doubt)))
    }

    /// Data at the edges of the cases that the prover could not settle.
    fn suspects(&self, prover: &mut Prover<'_>, draws: &Draws<'_>) -> Vec<Data> {
        let inputs = self.program.graph().inputs();
        let mut all = Vec::new();
        for doubt in self.doubts.iter().take(Self::MOST_PURSUED) {
            let mut tries = vec![Vec::new(); inputs.len()];
            for (input, range) in prover.suspects(doubt.node) {
                let (x, ulp) = (range.hi, inputs[input].ty.dtype.ulp(range.hi));
                let neighbours = [1.0, 2.0, 8.0]
                    .into_iter()
                    .flat_map(|steps| [x + steps * ulp, x - steps * ulp]);
                tries[input] = [x]
                    .into_iter()
                    .chain(neighbours)
                    .chain(decimals(x, 5))
                    .collect();
            }
            all.extend(
                (0..tries.iter().map(Vec::len).max().unwrap_or(0)).map(|attempt| {
                    let value =
                        |own: &[f64]| own.get(attempt).or(own.first()).copied().unwrap_or(1.0);
                    draws.data(draws.sizes(1), 1, |input, _| value(&tries[input]))
                }),
            );
        }
        all
    }

    /// Tries each of `all` that is new, until all is done, and returns those.
    fn attempt_all(&mut self, runner: &Rc<Runner>, all: impl Iterator<Item = Data>) -> Vec<Data> {
        let mut new = Vec::new();
        for data in all {
            if self.is_done() || self.budget == 0 {
                break;
            }
            if self.tried.insert(&data) {
                self.attempt(runner, &data);
                new.push(data);
            }
        }
        new
    }

    /// Tries up to `count` mixtures. Most are spent only while they could change the findings' kinds.
    fn attempt_mixtures(&mut self, runner: &Rc<Runner>, draws: &mut Draws<'_>, count: usize) {
        const ROUND: usize = 32;
        for start in (0..count).step_by(ROUND) {
            let good = if start < 2 * ROUND {
                Hit::is_plain
            } else {
                Hit::is_decisive
            };
            if self.is_settled(good) {
                break;
            }
            let round = start..count.min(start + ROUND);
            self.attempt_all(runner, round.map(|attempt| draws.mixed(attempt % 2 == 0)));
        }
    }

    fn counts(&mut self, hit: &Hit) -> bool {
        let Some(confirms) = self.confirms else {
            return true;
        };
        let may_ask = self.confirmations > 0;
        self.confirmations -= usize::from(may_ask);
        may_ask && confirms(hit)
    }

    fn attempt(&mut self, runner: &Rc<Runner>, data: &Data) {
        let Some(trial) = runner.run(data, &mut self.budget) else {
            return;
        };
        for (node, sighting) in sightings(self.program.graph(), &trial) {
            let known = self.hits.iter().position(|hit| hit.node == node);
            let is_wanted = match known {
                Some(at) => sighting.showing < self.hits[at].sighting.showing,
                None => self.hits.len() < Self::MOST_HITS,
            };
            let hit = is_wanted.then(|| Hit {
                node,
                sighting,
                data: data.clone(),
                runner: runner.clone(),
                is_given: false,
            });
            match (hit.filter(|hit| self.counts(hit)), known) {
                (Some(hit), Some(at)) => self.hits[at] = hit,
                (hit, _) => self.hits.extend(hit),
            }
        }
    }
}

/// The elements that one stage of a search may compute: enough for a few runs of any graph, and for
/// one with a dense mask of a million positions.
pub fn budget(graph: &Graph) -> usize {
    let counted = graph
        .live()
        .filter(|(_, node)| matches!(node.op, Op::Iota(_) | Op::Uniform));
    let least = |ty: &Type| {
        ty.shape
            .iter()
            .map(|dim| graph.size_range(dim).lo)
            .product::<f64>()
    };
    let dense = counted.map(|(_, node)| least(&node.ty)).fold(0.0, f64::max);
    // A mask is often made of a row and a column, and is as large as their product.
    let masks = (64.0 * dense * dense).min(8e6);
    300_000 + masks as usize + 100 * graph.nodes().len()
}
