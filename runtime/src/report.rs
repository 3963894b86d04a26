//! Tells the faults that kernels met in terms of the program that was loaded.

use crate::KernelFault;
use actlow_ir::target::{Arranged, Fault};
use actlow_ir::{Graph, NodeId, Origin, Tensor};

/// The faults of one kind at one node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FaultReport {
    /// The node of the program that was loaded.
    pub node: NodeId,
    /// What the user wrote to make it.
    pub origin: Origin,
    /// The name of its op.
    pub op: &'static str,
    /// What went wrong.
    pub fault: Fault,
    /// The operands of the instruction that faulted, the first time.
    pub operands: Vec<f64>,
    /// Its result, the first time.
    pub value: f64,
    /// How many times it happened, counting each time that a schedule recomputes an element.
    pub count: u64,
    /// False for an infinity that the target defines and that later ops absorbed, leaving finite all
    /// the outputs that depend on it. They are right after `1 / (1 + inf)`, but not after
    /// `rsqrt(inf)`; the checker tells the two apart.
    pub reaches_output: bool,
}

/// One report for each node of `graph` and kind of fault, first cause first. The `faults` are at the
/// nodes of the `arranged` program, if there is one.
pub(crate) fn restate(
    graph: &Graph,
    arranged: Option<&Arranged>,
    faults: Vec<KernelFault>,
) -> Vec<FaultReport> {
    let report = |seen: KernelFault| {
        let node = arranged.map_or(seen.node, |arranged| arranged.source(seen.node));
        FaultReport {
            node,
            origin: graph[node].origin,
            op: graph[node].op.name(),
            fault: seen.fault,
            operands: seen.operands,
            value: seen.value,
            count: seen.count,
            reaches_output: true,
        }
    };
    let mut reports: Vec<_> = faults.into_iter().map(report).collect();
    reports.sort_by_key(|report| (report.node, report.fault));
    reports.dedup_by(|later, first| {
        let same = (later.node, later.fault) == (first.node, first.fault);
        first.count += if same { later.count } else { 0 };
        same
    });
    reports
}

/// Sets [`FaultReport::reaches_output`], for a target that defines infinities.
pub(crate) fn mark_absorbed(graph: &Graph, reports: &mut [FaultReport], outputs: &[Tensor]) {
    let spoiled = (graph.outputs().iter().zip(outputs))
        .filter(|(_, tensor)| tensor.values().any(|value| !value.is_finite()));
    let suspects = graph.needed_by(spoiled.map(|(output, _)| output.node));
    for report in reports {
        let absorbable = matches!(report.fault, Fault::Overflow | Fault::Pole);
        report.reaches_output = !absorbable || suspects[report.node.index()];
    }
}
