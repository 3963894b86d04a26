//! Runs a kernel: cluster by cluster, and each thread until it must wait for others.

use super::memory::{self, BLOCK_SPACING, BUFFER_SPACING, Moment, Shared};
use super::parse::{Access, Action, Entry, Operand, Space};
use actlow_runtime::Launch;

const WARP: usize = 32;

/// What a register holds before it is written: a NaN, and an address outside every buffer.
const GARBAGE: u64 = 0x7ff8_dead_7fc0_dead;

pub fn run(
    entry: &Entry,
    launch: &Launch,
    threads: u32,
    global: &mut [&mut [u8]],
) -> Result<(), String> {
    let [width, height] = launch.groups;
    let blocks = entry.cluster.unwrap_or(1) as usize;
    if entry.threads != Some(threads) || !(width as usize).is_multiple_of(blocks) || height > 65535
    {
        return Err(format!(
            "the kernel refuses {width} × {height} blocks of {threads}"
        ));
    }
    let pointers = launch
        .buffers
        .iter()
        .map(|&at| (8, at as u64 * BUFFER_SPACING));
    let words = launch.params.iter().map(|&word| (4, u64::from(word)));
    let (sizes, mut registers): (Vec<_>, Vec<_>) = pointers.chain(words).unzip();
    if sizes != entry.parameters {
        return Err("the kernel takes other parameters".into());
    }
    registers.resize(entry.registers.len(), GARBAGE);
    let block = vec![Thread { registers, at: 0 }; threads as usize];
    for y in 0..height {
        for x in (0..width).step_by(blocks) {
            let mut cluster = Cluster {
                entry,
                first_block: [x, y],
                global,
                shared: vec![Shared::new(entry.shared_bytes); blocks],
                block_barriers: vec![0; blocks],
                cluster_barriers: 0,
                has_remote_access: false,
            };
            cluster.run(vec![block.clone(); blocks])?;
        }
    }
    Ok(())
}

#[derive(Clone)]
struct Thread {
    registers: Vec<u64>,
    /// The next instruction.
    at: usize,
}

struct Cluster<'a, 'memory> {
    entry: &'a Entry,
    first_block: [u32; 2],
    global: &'a mut [&'memory mut [u8]],
    shared: Vec<Shared>,
    block_barriers: Vec<u32>,
    cluster_barriers: u32,
    /// Whether a block has used another's memory since the last cluster barrier.
    has_remote_access: bool,
}

impl<'a> Cluster<'a, '_> {
    fn run(&mut self, mut blocks: Vec<Vec<Thread>>) -> Result<(), String> {
        loop {
            for (block, threads) in blocks.iter_mut().enumerate() {
                self.run_block(block, threads)?;
            }
            match self.meeting(blocks.iter().flatten())? {
                Action::ClusterWait => self.cluster_barriers += 1,
                _ if self.has_remote_access => {
                    return Err("unsynchronised exit: another block may still be reading".into());
                }
                _ => return Ok(()),
            }
            self.has_remote_access = false;
            blocks.iter_mut().flatten().for_each(|one| one.at += 1);
        }
    }

    /// Runs a block to its end or to a cluster barrier.
    fn run_block(&mut self, block: usize, threads: &mut [Thread]) -> Result<(), String> {
        loop {
            for (index, warp) in threads.chunks_mut(WARP).enumerate() {
                self.run_warp(block, index * WARP, warp)?;
            }
            if !matches!(self.meeting(threads.iter())?, Action::Barrier) {
                return Ok(());
            }
            self.block_barriers[block] += 1;
            threads.iter_mut().for_each(|thread| thread.at += 1);
        }
    }

    /// Runs a warp to its end or to a barrier.
    fn run_warp(&mut self, block: usize, first: usize, warp: &mut [Thread]) -> Result<(), String> {
        let start = Moment {
            block,
            thread: first,
            block_barriers: self.block_barriers[block],
            cluster_barriers: self.cluster_barriers,
        };
        let moment = |lane| Moment {
            thread: first + lane,
            ..start
        };
        loop {
            for (lane, thread) in warp.iter_mut().enumerate() {
                self.run_thread(thread, moment(lane)).map_err(|fault| {
                    let text = &self.entry.body[thread.at].text;
                    format!("{fault}, by thread {} in `{text}`", first + lane)
                })?;
            }
            let &Action::Shuffle {
                result,
                value,
                mask,
            } = self.meeting(warp.iter())?
            else {
                return Ok(());
            };
            if warp.len() < WARP {
                return Err("a shuffle in a partial warp".into());
            }
            let values: [u64; WARP] =
                std::array::from_fn(|lane| self.operand(value, &warp[lane ^ mask], start));
            for (thread, value) in warp.iter_mut().zip(values) {
                thread.registers[result] = value;
                thread.at += 1;
            }
        }
    }

    /// The instruction at which all of `threads` wait.
    fn meeting<'t>(
        &self,
        mut threads: impl Iterator<Item = &'t Thread>,
    ) -> Result<&'a Action, String> {
        let first = threads.next().ok_or("a block with no threads")?;
        let instruction = &self.entry.body[first.at];
        match threads.find(|thread| thread.at != first.at) {
            None => Ok(&instruction.action),
            Some(other) => Err(format!(
                "threads diverge: one waits at `{}` and one at `{}`",
                instruction.text, self.entry.body[other.at].text
            )),
        }
    }

    /// Runs a thread up to an instruction that involves others.
    fn run_thread(&mut self, thread: &mut Thread, now: Moment) -> Result<(), String> {
        let entry = self.entry;
        loop {
            let instruction = &entry.body[thread.at];
            let skipped = (instruction.guard)
                .is_some_and(|(predicate, runs)| (thread.registers[predicate] != 0) != runs);
            match &instruction.action {
                _ if skipped => {}
                Action::Compute {
                    operation,
                    result,
                    operands,
                } => {
                    let mut values = [0; 3];
                    for (value, &operand) in values.iter_mut().zip(operands) {
                        *value = self.operand(operand, thread, now);
                    }
                    thread.registers[*result] = operation(values);
                }
                &Action::Split([low, high], word, bits) => {
                    let word = self.operand(word, thread, now);
                    thread.registers[low] = word & ((1 << bits) - 1);
                    thread.registers[high] = word >> bits;
                }
                Action::Load(access, results) => self.load(access, results, thread, now)?,
                Action::Store(access, values) => self.store(access, values, thread, now)?,
                &Action::Atomic {
                    operation,
                    address,
                    value,
                    result,
                } => {
                    let value = self.operand(value, thread, now);
                    let change = |old| operation([old, value, 0]);
                    let old =
                        memory::update(self.global, address.given(&thread.registers), change)?;
                    if let Some(result) = result {
                        thread.registers[result] = old;
                    }
                }
                Action::Branch(label) => {
                    thread.at = entry.targets[label];
                    continue;
                }
                Action::ClusterArrive => {}
                _ => return Ok(()),
            }
            thread.at += 1;
        }
    }

    fn operand(&self, operand: Operand, thread: &Thread, now: Moment) -> u64 {
        match operand {
            Operand::Register(register) => thread.registers[register],
            Operand::Immediate(value) => value,
            Operand::Thread => now.thread as u64,
            Operand::Block(0) => u64::from(self.first_block[0]) + now.block as u64,
            Operand::Block(axis) => self.first_block[axis].into(),
        }
    }

    fn load(
        &mut self,
        access: &Access,
        results: &[usize],
        thread: &mut Thread,
        now: Moment,
    ) -> Result<(), String> {
        let address = access.address.given(&thread.registers);
        let bytes = &mut [0; 32][..access.width * results.len()];
        if access.space == Space::Global {
            bytes.copy_from_slice(memory::global(self.global, address, bytes.len())?);
        } else {
            let (shared, address) = self.window(access.space, address, now)?;
            shared.read(address, bytes, now)?;
        }
        for (&result, element) in results.iter().zip(bytes.chunks(access.width)) {
            let mut word = [0; 8];
            word[..access.width].copy_from_slice(element);
            thread.registers[result] = u64::from_le_bytes(word);
        }
        Ok(())
    }

    fn store(
        &mut self,
        access: &Access,
        values: &[Operand],
        thread: &Thread,
        now: Moment,
    ) -> Result<(), String> {
        let address = access.address.given(&thread.registers);
        let bytes = &mut [0; 32][..access.width * values.len()];
        for (&value, element) in values.iter().zip(bytes.chunks_mut(access.width)) {
            let word = self.operand(value, thread, now).to_le_bytes();
            element.copy_from_slice(&word[..access.width]);
        }
        if access.space == Space::Global {
            memory::global(self.global, address, bytes.len())?.copy_from_slice(bytes);
            return Ok(());
        }
        let (shared, address) = self.window(access.space, address, now)?;
        shared.write(address, bytes, now)
    }

    /// The shared memory that holds `address`, and the address within it.
    fn window(
        &mut self,
        space: Space,
        address: u64,
        now: Moment,
    ) -> Result<(&mut Shared, u64), String> {
        let (block, address) = match (space, (address / BLOCK_SPACING).checked_sub(1)) {
            (Space::Cluster, Some(rank)) => (rank as usize, address % BLOCK_SPACING),
            _ => (now.block, address),
        };
        self.has_remote_access |= block != now.block;
        let shared = self.shared.get_mut(block);
        Ok((shared.ok_or("out-of-bounds rank in the cluster")?, address))
    }
}
