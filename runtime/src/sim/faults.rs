//! Counts faults by node and kind.

use crate::KernelFault;
use actlow_ir::NodeId;
use actlow_ir::target::Fault;
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Faults(BTreeMap<(NodeId, Fault), KernelFault>);

impl Faults {
    /// `example` gives the operands and the result, and is called only for the first of a kind.
    pub(super) fn record(
        &mut self,
        node: NodeId,
        fault: Fault,
        count: usize,
        example: impl FnOnce() -> (Vec<f64>, f64),
    ) {
        let first = || {
            let (operands, value) = example();
            KernelFault {
                node,
                fault,
                operands,
                value,
                count: 0,
            }
        };
        self.0.entry((node, fault)).or_insert_with(first).count += count as u64;
    }

    pub(super) fn into_list(self) -> Vec<KernelFault> {
        self.0.into_values().collect()
    }
}
