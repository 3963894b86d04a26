//! One walk over a model, in which the prover bounds each region under the ranges before it.

use crate::{Error, Graph, Interval, Kind, Target};
use actlow_import::net::{Bounds, Concern, Extract, Id, Net, Ranges, Reading, Step, Weights};
use actlow_passes::{check, expand};
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

/// What is not proved of a model on one target.
pub(super) struct Survey {
    pub ranges: Ranges,
    /// In the order of the steps.
    pub trouble: Vec<(usize, Trouble)>,
    /// The steps that read a value whose bound an earlier doubt, or an unread node, has lost.
    adrift: HashSet<usize>,
    /// The values that a doubted or unread node leads to.
    downstream: HashSet<Id>,
    /// For each value that has no useful bound, the first that had none on the way to it.
    losses: HashMap<Id, Id>,
}

pub(super) enum Trouble {
    /// A region as written, and the position in it of each op that may fault.
    Region(Box<Extract>, Vec<(usize, Kind)>),
    Op(Id, Concern),
}

/// What the prover says of a region, by the positions of its nodes.
pub(super) struct Proof {
    pub doubts: Vec<(usize, Kind)>,
    pub ranges: Vec<Option<Interval>>,
}

impl Survey {
    /// The model as written. Calls `advance` after each step.
    pub fn of(
        net: &Net,
        steps: &[Step],
        target: &Target,
        weights: &mut Weights,
        advance: impl FnMut(),
    ) -> Result<Self, Error> {
        Self::walk(net, steps, target, false, weights, advance)
    }

    /// The model with its regions in `f32` and with accurate functions, as lowered kernels have them.
    pub fn as_lowered(net: &Net, steps: &[Step]) -> Result<Self, Error> {
        Self::walk(
            net,
            steps,
            &Target::metal_safe(),
            true,
            &mut Weights::default(),
            || {},
        )
    }

    fn walk(
        net: &Net,
        steps: &[Step],
        target: &Target,
        widened: bool,
        weights: &mut Weights,
        mut advance: impl FnMut(),
    ) -> Result<Self, Error> {
        let (mut bounds, mut trouble) = (Bounds::new(net, weights), Vec::new());
        let mut proofs = HashMap::new();
        for (number, step) in steps.iter().enumerate() {
            if step.is_region {
                let ranges = |id| bounds.range(id);
                let reading = Reading {
                    widened,
                    ..as_written(&ranges)
                };
                let extract = net.extract(step, reading)?;
                let proof = match proofs.entry(identity(&extract.graph)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(Proof::of(&extract, target)?),
                };
                if proof.doubts.is_empty() {
                    bounds.adopt(step, &proof.ranges)?;
                } else {
                    bounds.adopt_mended(step, &proof.ranges)?;
                    let doubts = proof.doubts.clone();
                    trouble.push((number, Trouble::Region(extract.into(), doubts)));
                }
            } else if let Some(concern) = bounds.visit(step.nodes[0])? {
                trouble.push((number, Trouble::Op(step.nodes[0], concern)));
            }
            advance();
        }
        let ranges = bounds.finish();
        let mut survey = Self {
            ranges,
            trouble,
            adrift: HashSet::new(),
            downstream: HashSet::new(),
            losses: HashMap::new(),
        };
        survey.trace(net, steps);
        Ok(survey)
    }

    /// The number of doubts, if none of them has more than the least [`gravity`].
    pub fn slight_doubts(&self, net: &Net, steps: &[Step]) -> Option<usize> {
        let count = |(step, trouble): &(usize, Trouble)| {
            let Trouble::Region(_, doubts) = trouble else {
                return None;
            };
            let is_slight = |&(position, kind): &(usize, Kind)| {
                gravity(net, steps[*step].nodes[position], kind) < GRAVE
            };
            doubts.iter().all(is_slight).then_some(doubts.len())
        };
        self.trouble.iter().map(count).sum()
    }

    /// Whether a doubt about a node of a step says only that the bounds were lost before it.
    pub fn is_echo(&self, net: &Net, step: usize, id: Id, kind: Kind) -> bool {
        self.adrift.contains(&step) && gravity(net, id, kind) < GRAVE
    }

    /// Whether the range of a value holds only if some doubted op before it does not fault.
    pub fn follows_doubt(&self, id: Id) -> bool {
        self.downstream.contains(&id)
    }

    /// The input, or the doubted or unread node, from which an operand of `step` has no useful bound.
    pub fn loss(&self, net: &Net, step: &Step) -> Option<Id> {
        let mut operands = step.nodes.iter().flat_map(|&id| net.operands(id));
        operands.find_map(|id| self.losses.get(id)).copied()
    }

    /// Follows each doubt, each unread node and each input without a range forward.
    fn trace(&mut self, net: &Net, steps: &[Step]) {
        /// A bound whose square overflows `f32` says nothing.
        const LOST: f64 = u64::MAX as f64;
        let troubled: HashSet<_> = self.trouble.iter().map(|&(step, _)| step).collect();
        for (number, step) in steps.iter().enumerate() {
            let operands = step.nodes.iter().flat_map(|&id| net.operands(id));
            let after: Vec<_> = operands.filter(|&&id| self.follows_doubt(id)).collect();
            if after.iter().any(|&&id| self.ranges[id].hi > LOST) {
                self.adrift.insert(number);
            }
            let is_unread = net
                .site(step.nodes[0])
                .is_some_and(|site| net.sites[site].unread.is_some());
            let is_doubted = is_unread || troubled.contains(&number);
            if !after.is_empty() || is_doubted {
                self.downstream.extend(&step.outputs);
            }
            let inherited = self.loss(net, step).filter(|_| !is_unread);
            for &id in &step.outputs {
                let dtype = net.dtype(id);
                let is_lost = dtype.is_float() && self.ranges[id].hi >= LOST.min(dtype.largest());
                let loss = inherited.or((is_doubted || net.is_input(id)).then_some(id));
                self.losses
                    .extend(loss.filter(|_| is_lost).map(|loss| (id, loss)));
            }
        }
    }
}

/// The [`gravity`] of any doubt that loose bounds alone do not explain.
const GRAVE: usize = 4;

/// How much a doubt counts. Plain arithmetic that may only grow too large counts least, as loose
/// bounds are enough to cause that.
pub(super) fn gravity(net: &Net, id: Id, kind: Kind) -> usize {
    let is_too_large = matches!(
        kind,
        Kind::Overflow | Kind::ResultTooLarge | Kind::OutsideDomain
    );
    if is_too_large && net.is_arithmetic(id) {
        1
    } else {
        GRAVE
    }
}

impl Proof {
    pub fn of(extract: &Extract, target: &Target) -> Result<Self, Error> {
        let program = expand::as_written(&extract.graph, target)?;
        let (graph, proof) = (program.graph(), check::prove(&program));
        // Names are what survives the expansion.
        let ranges: HashMap<_, _> = graph
            .live()
            .filter_map(|(id, _)| Some((graph.name(id)?, proof.ranges[id.index()]?)))
            .collect();
        let range = |&node| ranges.get(extract.graph.name(node)?).copied();
        let doubt = |doubt: &check::Doubt| (extract.position(graph[doubt.node].origin), doubt.kind);
        Ok(Self {
            doubts: proof.doubts.iter().map(doubt).collect(),
            ranges: extract.nodes.iter().map(range).collect(),
        })
    }
}

/// A region as a runtime runs it: node by node, in the model's own types.
pub(super) fn as_written(ranges: &dyn Fn(Id) -> Interval) -> Reading<'_> {
    Reading {
        ranges: Some(ranges),
        stored: true,
        widened: false,
    }
}

/// A key that is equal for equal graphs, promises and origins included.
pub(super) fn identity(graph: &Graph) -> String {
    format!("{graph:?}")
}
