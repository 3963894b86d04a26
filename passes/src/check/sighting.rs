//! The faults that one trial shows, and how well it shows them.

use super::padded::{Index, position};
use super::trial::{Data, Element, Runner, Trial};
use super::{HARMLESS, output_dtype};
use actlow_ir::target::Fault;
use actlow_ir::{Combine, DType, Fold, Func, Graph, NodeId, Op};
use std::collections::BTreeMap;
use std::rc::Rc;

/// How well a fault shows at an output. The best comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Showing {
    /// The result fits its type, and what the program gives is not it.
    Wrong,
    /// The result fits, and the fault has left no mark on it.
    Unseen,
    /// No form would give a result here.
    NoResult,
    /// The op is the output's own sum, which fits only because huge terms cancel. No form is safe
    /// from such terms, so a result that is too large says more.
    Cancelled,
}

/// One op's fault in one trial.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub fault: Fault,
    pub showing: Showing,
    /// The output, by number, and the position at which it shows.
    pub output: usize,
    pub index: Index,
    pub element: Element,
}

/// A fault, and how to bring it about.
#[derive(Clone)]
pub struct Hit {
    pub node: NodeId,
    pub sighting: Sighting,
    pub data: Data,
    pub runner: Rc<Runner>,
    /// Whether the data is the user's.
    pub is_given: bool,
}

impl Hit {
    /// Whether the fault spoils a result that fits, so that no hit could show it better.
    pub fn is_plain(&self) -> bool {
        self.sighting.showing == Showing::Wrong
    }

    /// Whether a better hit would make the same kind of finding. One whose result is too large would not.
    pub fn is_decisive(&self) -> bool {
        let Sighting {
            showing,
            element,
            fault,
            ..
        } = self.sighting;
        let has_no_value = !element.guess.is_finite() && fault != Fault::Overflow;
        showing < Showing::NoResult || has_no_value
    }
}

/// The best sighting of each op that faulted in `trial`.
pub fn sightings(graph: &Graph, trial: &Trial) -> BTreeMap<NodeId, Sighting> {
    let mut found = BTreeMap::<NodeId, Sighting>::new();
    for (output, tensor) in trial.outputs.iter().enumerate() {
        let dtype = output_dtype(graph, output);
        for (at, &element) in tensor.values.iter().enumerate() {
            let mut see = |node, fault, showing| {
                if found.get(&node).is_none_or(|best| showing < best.showing) {
                    let index = position(&tensor.block, at);
                    found.insert(
                        node,
                        Sighting {
                            fault,
                            showing,
                            output,
                            index,
                            element,
                        },
                    );
                }
            };
            if let Some((node, fault)) = element.cause {
                see(
                    node,
                    fault,
                    ranked(graph, output, node, showing(element, dtype)),
                );
            }
        }
    }
    let first = trial
        .outputs
        .iter()
        .position(|tensor| !tensor.values.is_empty());
    for (&node, &fault) in &trial.fatal {
        let Some(output) = first else { break };
        let (tensor, dtype) = (&trial.outputs[output], output_dtype(graph, output));
        let element = tensor.values[0];
        let showing = ranked(
            graph,
            output,
            node,
            showing(element, dtype).max(Showing::Unseen),
        );
        let index = position(&tensor.block, 0);
        found.entry(node).or_insert(Sighting {
            fault,
            showing,
            output,
            index,
            element,
        });
    }
    found
}

/// How a fault at `node` counts, if that is part of the bags, slots or matrix product that are the output.
fn ranked(graph: &Graph, output: usize, node: NodeId, showing: Showing) -> Showing {
    let mut last = graph.outputs()[output].node;
    while graph[last].op.is_layout() || graph[last].op == Op::Cast {
        last = graph[last].args[0];
    }
    let is_part = match (&graph[last].op, &graph[last].args[..]) {
        (
            Op::Segments(Fold::Sum, _)
            | Op::Scatter {
                combine: Combine::Sum,
                ..
            },
            _,
        ) => node == last,
        (Op::Reduce(Fold::Sum, _), &[terms]) if graph[terms].op == Op::Map(Func::Mul) => {
            let broadcasts = |&factor: &NodeId| graph[factor].ty.shape != graph[terms].ty.shape;
            [last, terms].contains(&node) && graph[terms].args.iter().all(broadcasts)
        }
        _ => false,
    };
    if is_part && showing < Showing::NoResult {
        Showing::Cancelled
    } else {
        showing
    }
}

/// Whether `dtype` can hold `real`, once that is rounded or truncated.
pub fn fits(dtype: DType, real: f64) -> bool {
    if dtype.is_float() {
        dtype.round(real).is_finite()
    } else {
        (dtype.lowest()..dtype.largest() + 1.0).contains(&real)
    }
}

fn showing(element: Element, dtype: DType) -> Showing {
    let off_by = element.error(dtype) * dtype.epsilon();
    let is_negligible = (element.value - element.guess).abs() <= HARMLESS;
    match fits(dtype, element.guess) {
        true if off_by > 0.01 && !is_negligible => Showing::Wrong,
        true => Showing::Unseen,
        false => Showing::NoResult,
    }
}
