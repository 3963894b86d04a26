//! The variables of every thread.

use super::Lanes;
use actlow_codegen::Kernel;
use actlow_codegen::kernel::{Operand, Var};

/// Each variable's bits in each thread. A truth value is 0 or 1.
pub(super) struct Registers {
    pub(super) lanes: usize,
    pub(super) variables: Vec<Vec<u32>>,
    /// Room to repeat each constant operand of one instruction.
    constants: [Vec<u32>; 3],
}

impl Registers {
    pub(super) fn new(kernel: &Kernel) -> Self {
        let lanes = (kernel.threads * kernel.cluster) as usize;
        Self {
            lanes,
            variables: vec![Vec::new(); kernel.variables.len()],
            constants: std::array::from_fn(|_| vec![0; lanes]),
        }
    }

    pub(super) fn get(&self, operand: Operand, lane: usize) -> u32 {
        match operand {
            Operand::Var(var) => self.variables[var.index()][lane],
            Operand::Bool(holds) => holds.into(),
            Operand::U32(bits) | Operand::F32(bits) => bits,
        }
    }

    /// The values of up to `N` operands. The rest are empty.
    pub(super) fn read<const N: usize>(
        &mut self,
        operands: &[Operand],
        lanes: &Lanes,
    ) -> [&[u32]; N] {
        for (position, &operand) in operands.iter().enumerate() {
            if !matches!(operand, Operand::Var(_)) {
                let bits = self.get(operand, 0);
                self.constants[position][lanes.clone()].fill(bits);
            }
        }
        std::array::from_fn(|position| match operands.get(position) {
            Some(Operand::Var(var)) => &self.variables[var.index()][lanes.clone()],
            Some(_) => &self.constants[position][lanes.clone()],
            None => &[][..],
        })
    }

    /// A variable's storage, made at its first use, since most launches skip some branches.
    pub(super) fn storage(&mut self, var: Var) -> &mut Vec<u32> {
        let storage = &mut self.variables[var.index()];
        storage.resize(self.lanes, 0);
        storage
    }

    /// The active threads for which `test` holds of `operand`.
    pub(super) fn filter(
        &mut self,
        active: &[Lanes],
        operand: Operand,
        test: impl Fn(u32) -> bool,
    ) -> Vec<Lanes> {
        let mut kept = Vec::new();
        for lanes in active {
            let [values] = self.read(&[operand], lanes);
            let mut start = lanes.start;
            for alike in values.chunk_by(|&a, &b| test(a) == test(b)) {
                if test(alike[0]) {
                    kept.push(start..start + alike.len());
                }
                start += alike.len();
            }
        }
        kept
    }

    pub(super) fn map(
        &mut self,
        operands: [Operand; 2],
        lanes: &Lanes,
        out: &mut [u32],
        op: impl Fn(u32, u32) -> u32,
    ) {
        let [left, right] = self.read(&operands, lanes);
        for ((out, &a), &b) in out.iter_mut().zip(left).zip(right) {
            *out = op(a, b);
        }
    }
}
