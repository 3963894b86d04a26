//! The variables of every thread.

use super::Lanes;
use actlow_codegen::Kernel;
use actlow_codegen::kernel::{Operand, Var};

/// Where an operand's bits are. Most of a kernel's steps only rename a value or give every thread
/// the same one, and this lets them take no loop.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Held {
    /// Every active thread has these.
    Same(u32),
    /// In this variable's storage.
    In(Var),
}

/// Each variable's bits in each thread. A truth value is 0 or 1.
pub(super) struct Registers {
    pub(super) lanes: usize,
    pub(super) variables: Vec<Vec<u32>>,
    held: Vec<Held>,
    /// Room to repeat each operand of one instruction that is the same in every thread.
    repeated: [Vec<u32>; 3],
}

impl Registers {
    pub(super) fn new(kernel: &Kernel) -> Self {
        let lanes = (kernel.threads * kernel.cluster) as usize;
        Self {
            lanes,
            variables: vec![Vec::new(); kernel.variables.len()],
            held: vec![Held::Same(0); kernel.variables.len()],
            repeated: std::array::from_fn(|_| vec![0; lanes]),
        }
    }

    #[inline]
    pub(super) fn locate(&self, operand: Operand) -> Held {
        match operand {
            Operand::Var(var) => self.held[var.index()],
            Operand::Bool(holds) => Held::Same(holds.into()),
            Operand::U32(bits) | Operand::F32(bits) => Held::Same(bits),
        }
    }

    /// Declares a variable that no statement changes, with bits that none changes either.
    pub(super) fn hold(&mut self, var: Var, held: Held) {
        self.held[var.index()] = held;
    }

    #[inline]
    pub(super) fn get(&self, operand: Operand, lane: usize) -> u32 {
        match self.locate(operand) {
            Held::Same(bits) => bits,
            Held::In(var) => self.variables[var.index()][lane],
        }
    }

    /// The values of up to `N` operands. The rest are empty.
    #[inline]
    pub(super) fn read<const N: usize>(
        &mut self,
        operands: &[Operand],
        lanes: &Lanes,
    ) -> [&[u32]; N] {
        for (position, &operand) in operands.iter().enumerate() {
            if let Held::Same(bits) = self.locate(operand) {
                self.repeated[position][lanes.clone()].fill(bits);
            }
        }
        std::array::from_fn(
            |position| match operands.get(position).map(|&it| self.locate(it)) {
                Some(Held::In(var)) => &self.variables[var.index()][lanes.clone()],
                Some(Held::Same(_)) => &self.repeated[position][lanes.clone()],
                None => &[][..],
            },
        )
    }

    /// A variable's storage, to write to. It is made at its first use, since most launches skip
    /// some branches.
    #[inline]
    pub(super) fn storage(&mut self, var: Var) -> &mut Vec<u32> {
        self.held[var.index()] = Held::In(var);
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
        if let Held::Same(bits) = self.locate(operand) {
            return if test(bits) { active.to_vec() } else { kept };
        }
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
