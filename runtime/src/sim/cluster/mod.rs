//! Takes every thread of a cluster through a kernel's statements.

mod memory;
mod registers;
mod values;

use super::Misuse;
use super::faults::Faults;
use super::shared::Shared;
use crate::{Buffer, Launch};
use actlow_codegen::Kernel;
use actlow_codegen::kernel::{Expr, Operand, Scope, Statement};
use actlow_ir::target::Machine;
use fastrand::Rng;
use registers::Registers;
use std::ops::Range;

/// Neighbouring threads that are all active, by their positions in the cluster.
type Lanes = Range<usize>;

pub(super) struct Cluster<'a> {
    machine: &'a Machine,
    kernel: &'a Kernel,
    launch: &'a Launch,
    buffers: &'a mut [Buffer],
    faults: &'a mut Faults,
    registers: Registers,
    shared: Shared,
    /// The place in the grid of its first group.
    origin: [u32; 2],
    /// What shuffles the order of clusters and of threads, if anything does.
    order: Option<Rng>,
}

impl<'a> Cluster<'a> {
    pub(super) fn new(
        machine: &'a Machine,
        kernel: &'a Kernel,
        launch: &'a Launch,
        buffers: &'a mut [Buffer],
        faults: &'a mut Faults,
    ) -> Self {
        Self {
            machine,
            kernel,
            launch,
            buffers,
            faults,
            registers: Registers::new(kernel),
            shared: Shared::new(kernel),
            origin: [0, 0],
            order: None,
        }
    }

    /// Becomes each cluster of the launch in turn.
    pub(super) fn run_grid(mut self, order: Option<Rng>) -> Result<(), Misuse> {
        let ([width, height], size) = (self.launch.groups, self.kernel.cluster);
        if !width.is_multiple_of(size) {
            return Err(format!("{width} groups do not make clusters of {size}"));
        }
        let everyone = 0..self.registers.lanes;
        let line = |y| (0..width).step_by(size as usize).map(move |x| [x, y]);
        let mut origins: Vec<_> = (0..height).flat_map(line).collect();
        self.order = order;
        if let Some(order) = &mut self.order {
            order.shuffle(&mut origins);
        }
        for origin in origins {
            self.origin = origin;
            self.block(&self.kernel.body, std::slice::from_ref(&everyone))?;
            self.shared.finish()?;
        }
        Ok(())
    }

    fn block(&mut self, body: &[Statement], active: &[Lanes]) -> Result<(), Misuse> {
        if active.is_empty() {
            return Ok(());
        }
        body.iter().try_for_each(|step| {
            let shuffled = self.shuffled(step, active);
            self.statement(step, shuffled.as_deref().unwrap_or(active))
        })
    }

    /// The active threads one by one in a new order, where orders are shuffled and this one can matter.
    fn shuffled(&mut self, statement: &Statement, active: &[Lanes]) -> Option<Vec<Lanes>> {
        use Statement::{Atomic, Store, StoreBits};
        let writes = matches!(statement, Store(..) | StoreBits { .. } | Atomic { .. });
        let order = self.order.as_mut().filter(|_| writes)?;
        let each = active.iter().cloned().flatten();
        let mut threads: Vec<_> = each.map(|lane| lane..lane + 1).collect();
        order.shuffle(&mut threads);
        Some(threads)
    }

    fn statement(&mut self, statement: &Statement, active: &[Lanes]) -> Result<(), Misuse> {
        match statement {
            Statement::Let(var, expr) => self.assign(*var, expr, active),
            Statement::Set(var, Operand::Var(source)) if var == source => Ok(()),
            Statement::Set(var, value) => self.assign(*var, &Expr::Copy(*value), active),
            Statement::Load(vars, address) => self.load(vars, address, active),
            Statement::Store(address, words) => self.store(address, words, active),
            Statement::StoreBits {
                address,
                mask,
                bits,
            } => self.store_bits(address, [*mask, *bits], active),
            &Statement::Atomic {
                op,
                ref address,
                value,
                previous,
            } => self.atomic(op, address, value, previous, active),
            Statement::Share { index, value } => {
                active.iter().cloned().flatten().try_for_each(|lane| {
                    let [index, value] = [*index, *value].map(|it| self.registers.get(it, lane));
                    self.shared.write(lane, index, value)
                })
            }
            Statement::Barrier(scope) => self.barrier(*scope, active),
            Statement::If(condition, body) => {
                let taken = self
                    .registers
                    .filter(active, *condition, |holds| holds != 0);
                self.block(body, &taken)
            }
            Statement::For {
                counter,
                count,
                body,
            } => {
                for turn in 0.. {
                    let looping = self.registers.filter(active, *count, |count| turn < count);
                    if looping.is_empty() {
                        break;
                    }
                    self.registers.storage(*counter).fill(turn);
                    self.block(body, &looping)?;
                }
                Ok(())
            }
        }
    }

    /// The groups that are active, provided that each is wholly so.
    fn arrivals(&self, active: &[Lanes], what: &str) -> Result<Vec<usize>, Misuse> {
        let threads = self.kernel.threads as usize;
        let whole = |lanes: &Lanes| {
            lanes.start.is_multiple_of(threads) && lanes.end.is_multiple_of(threads)
        };
        if !active.iter().all(whole) {
            return Err(format!("only some threads of a group reach a {what}"));
        }
        let groups = |lanes: &Lanes| lanes.start / threads..lanes.end / threads;
        Ok(active.iter().flat_map(groups).collect())
    }

    fn barrier(&mut self, scope: Scope, active: &[Lanes]) -> Result<(), Misuse> {
        let groups = self.arrivals(active, "barrier")?;
        match scope {
            Scope::Group => groups
                .into_iter()
                .for_each(|it| self.shared.meet_in_group(it)),
            Scope::Cluster if groups.len() == self.kernel.cluster as usize => {
                self.shared.meet_in_cluster()
            }
            Scope::Cluster => return Err("only some groups of a cluster reach a barrier".into()),
        }
        Ok(())
    }
}
