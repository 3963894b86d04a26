//! Takes every thread of a cluster through a kernel's statements.

use super::Misuse;
use super::faults::Faults;
use super::shared::Shared;
use crate::{Buffer, Launch};
use actlow_codegen::Kernel;
use actlow_codegen::kernel::{Address, Expr, Operand, Scope, Statement, Var, WordOp};
use actlow_codegen::manifest::Access;
use actlow_ir::target::{Fault, Machine};
use actlow_ir::{DType, Func};
use half::{bf16, f16};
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
}

/// Each variable's bits in each thread. A truth value is 0 or 1.
struct Registers {
    lanes: usize,
    variables: Vec<Vec<u32>>,
    /// Room to repeat each constant operand of one instruction.
    constants: [Vec<u32>; 4],
}

impl Registers {
    fn get(&self, operand: Operand, lane: usize) -> u32 {
        match operand {
            Operand::Var(var) => self.variables[var.index()][lane],
            Operand::Bool(holds) => holds.into(),
            Operand::U32(bits) | Operand::F32(bits) => bits,
        }
    }

    /// The values of up to `N` operands. The rest are empty.
    fn read<const N: usize>(&mut self, operands: &[Operand], lanes: &Lanes) -> [&[u32]; N] {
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
    fn storage(&mut self, var: Var) -> &mut Vec<u32> {
        let storage = &mut self.variables[var.index()];
        storage.resize(self.lanes, 0);
        storage
    }

    /// The active threads for which `test` holds of `operand`.
    fn filter(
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

    fn map(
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

impl<'a> Cluster<'a> {
    pub(super) fn new(
        machine: &'a Machine,
        kernel: &'a Kernel,
        launch: &'a Launch,
        buffers: &'a mut [Buffer],
        faults: &'a mut Faults,
    ) -> Self {
        let lanes = (kernel.threads * kernel.cluster) as usize;
        Self {
            machine,
            kernel,
            launch,
            buffers,
            faults,
            registers: Registers {
                lanes,
                variables: vec![Vec::new(); kernel.variables.len()],
                constants: std::array::from_fn(|_| vec![0; lanes]),
            },
            shared: Shared::new(kernel),
            origin: [0, 0],
        }
    }

    /// Becomes each cluster of the launch in turn.
    pub(super) fn run_grid(mut self) -> Result<(), Misuse> {
        let ([width, height], size) = (self.launch.groups, self.kernel.cluster);
        if !width.is_multiple_of(size) {
            return Err(format!("{width} groups do not make clusters of {size}"));
        }
        let everyone = 0..self.registers.lanes;
        for y in 0..height {
            for x in (0..width).step_by(size as usize) {
                self.origin = [x, y];
                self.block(&self.kernel.body, std::slice::from_ref(&everyone))?;
                self.shared.finish()?;
            }
        }
        Ok(())
    }

    fn block(&mut self, body: &[Statement], active: &[Lanes]) -> Result<(), Misuse> {
        if active.is_empty() {
            return Ok(());
        }
        body.iter()
            .try_for_each(|step| self.statement(step, active))
    }

    fn statement(&mut self, statement: &Statement, active: &[Lanes]) -> Result<(), Misuse> {
        let mut threads = active.iter().cloned().flatten();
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
            } => threads.try_for_each(|lane| {
                let [index, mask, bits] =
                    [address.index, *mask, *bits].map(|it| self.registers.get(it, lane));
                let memory = self.memory(address, Access::Write)?;
                let place = &mut self.buffers[memory.buffer].bytes[memory.place(index)?];
                place.copy_from_slice(&(word(place) & !mask | bits).to_le_bytes());
                Ok(())
            }),
            Statement::Share { index, value } => threads.try_for_each(|lane| {
                let [index, value] = [*index, *value].map(|it| self.registers.get(it, lane));
                self.shared.write(lane, index, value)
            }),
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

    fn memory(&self, address: &Address, access: Access) -> Result<Memory<'a>, Misuse> {
        let declared = &self.kernel.buffers[address.buffer];
        if access == Access::Write && declared.access == Access::Read {
            return Err(format!(
                "it writes `{}`, which it may only read",
                declared.name
            ));
        }
        if !address.width.is_power_of_two() || address.width > declared.width {
            return Err(format!(
                "`{}` is not aligned for {} bytes",
                declared.name, address.width
            ));
        }
        let buffer = self.launch.buffers[address.buffer];
        Ok(Memory {
            name: &declared.name,
            buffer,
            length: self.buffers[buffer].bytes.len() as u64,
            width: address.width.into(),
        })
    }

    fn load(&mut self, vars: &[Var], address: &Address, active: &[Lanes]) -> Result<(), Misuse> {
        let memory = self.memory(address, Access::Read)?;
        let bytes = &self.buffers[memory.buffer].bytes;
        for (part, &var) in vars.iter().enumerate() {
            let mut storage = std::mem::take(self.registers.storage(var));
            for lanes in active {
                let [indices] = self.registers.read(&[address.index], lanes);
                for (out, &index) in storage[lanes.clone()].iter_mut().zip(indices) {
                    *out = word(&bytes[memory.place(index)?][4 * part..]);
                }
            }
            self.registers.variables[var.index()] = storage;
        }
        Ok(())
    }

    fn store(
        &mut self,
        address: &Address,
        words: &[Operand],
        active: &[Lanes],
    ) -> Result<(), Misuse> {
        let memory = self.memory(address, Access::Write)?;
        let bytes = &mut self.buffers[memory.buffer].bytes;
        for (part, &value) in words.iter().enumerate() {
            for lanes in active {
                let [indices, values] = self.registers.read(&[address.index, value], lanes);
                for (&index, value) in indices.iter().zip(values) {
                    let place = &mut bytes[memory.place(index)?][4 * part..];
                    match place.first_chunk_mut() {
                        Some(word) => *word = value.to_le_bytes(),
                        None => place.copy_from_slice(&value.to_le_bytes()[..place.len()]),
                    }
                }
            }
        }
        Ok(())
    }

    fn assign(&mut self, var: Var, expr: &Expr, active: &[Lanes]) -> Result<(), Misuse> {
        if matches!(expr, Expr::Shuffle(..)) {
            self.arrivals(active, "shuffle")?;
        }
        let mut storage = std::mem::take(self.registers.storage(var));
        for lanes in active {
            self.evaluate(var, expr, lanes, &mut storage[lanes.clone()])?;
        }
        self.registers.variables[var.index()] = storage;
        Ok(())
    }

    fn evaluate(
        &mut self,
        var: Var,
        expr: &Expr,
        lanes: &Lanes,
        out: &mut [u32],
    ) -> Result<(), Misuse> {
        let (threads, registers) = (self.kernel.threads as usize, &mut self.registers);
        match *expr {
            Expr::Copy(a) | Expr::ToBits(a) | Expr::FromBits(a) => {
                out.copy_from_slice(registers.read::<1>(&[a], lanes)[0]);
            }
            Expr::Param(position) => out.fill(self.launch.params[position]),
            Expr::Thread => each(lanes, out, |lane| Ok(lane as u32 % threads as u32))?,
            Expr::Group(0) => each(lanes, out, |lane| {
                Ok(self.origin[0] + lane as u32 / threads as u32)
            })?,
            Expr::Group(axis) => out.fill(self.origin[axis]),
            Expr::Float(func, ref args) => self.float(var, func, args, lanes, out)?,
            Expr::Word(op, a, b) => words(op, registers.read(&[a, b], lanes), out)?,
            Expr::And(a, b) => registers.map([a, b], lanes, out, |a, b| a & b),
            Expr::Or(a, b) => registers.map([a, b], lanes, out, |a, b| a | b),
            Expr::Not(a) => registers.map([a, a], lanes, out, |a, _| a ^ 1),
            Expr::Select(condition, yes, no) => {
                let [conditions, yes, no] = registers.read(&[condition, yes, no], lanes);
                for (((out, &holds), &yes), &no) in out.iter_mut().zip(conditions).zip(yes).zip(no)
                {
                    *out = if holds != 0 { yes } else { no };
                }
            }
            Expr::ToFloat(a) => each(lanes, out, |lane| {
                let word = self.registers.get(a, lane).into();
                Ok((self.convert(var, DType::I64, DType::F32, word)? as f32).to_bits())
            })?,
            Expr::ToInt(a) => each(lanes, out, |lane| {
                let x = f32::from_bits(self.registers.get(a, lane)).into();
                Ok((self.convert(var, DType::F32, DType::I32, x)? as i32).cast_unsigned())
            })?,
            Expr::Unpack { word, high } => each(lanes, out, |lane| {
                let half = self.registers.get(word, lane) >> if high { 16 } else { 0 };
                let x = f16::from_bits(half as u16).into();
                Ok((self.convert(var, DType::F16, DType::F32, x)? as f32).to_bits())
            })?,
            Expr::Pack(dtype, low, high) => {
                each(lanes, out, |lane| {
                    Ok(self.narrow(var, dtype, low, lane)?
                        | self.narrow(var, dtype, high, lane)? << 16)
                })?
            }
            Expr::Shuffle(a, mask) => {
                each(lanes, out, |lane| match (lane % threads) ^ mask as usize {
                    other if other < threads => Ok(registers.get(a, lane - lane % threads + other)),
                    other => Err(format!("it shuffles with thread {other} of {threads}")),
                })?
            }
            Expr::Shared(index) => each(lanes, out, |lane| {
                self.shared
                    .read(lane, lane / threads, registers.get(index, lane))
            })?,
            Expr::Remote { rank, index } => each(lanes, out, |lane| {
                let [rank, index] = [rank, index].map(|it| registers.get(it, lane));
                self.shared.read(lane, rank as usize, index)
            })?,
        }
        Ok(())
    }

    fn float(
        &mut self,
        var: Var,
        func: Func,
        args: &[Operand],
        lanes: &Lanes,
        out: &mut [u32],
    ) -> Result<(), Misuse> {
        let operands: [&[f32]; 3] = self.registers.read(args, lanes).map(bytemuck::cast_slice);
        let results = bytemuck::cast_slice_mut(out);
        let mut faulted = Vec::new();
        let note = |index, fault| faulted.push((index, fault));
        self.machine
            .apply_many(func, DType::F32, operands, results, note);
        for (index, fault) in faulted {
            let operands = operands.iter().filter_map(|values| values.get(index));
            let example = || (operands.map(|&x| x.into()).collect(), results[index].into());
            self.faults
                .record(blame(self.kernel, var, fault)?, fault, example);
        }
        if func.is_predicate() {
            out.iter_mut().for_each(|bits| *bits = (*bits != 0).into());
        }
        Ok(())
    }

    fn convert(&mut self, var: Var, from: DType, to: DType, x: f64) -> Result<f64, Misuse> {
        let outcome = self.machine.cast(from, to, x);
        if let Some(fault) = outcome.fault {
            let node = blame(self.kernel, var, fault)?;
            self.faults.record(node, fault, || (vec![x], outcome.value));
        }
        Ok(outcome.value)
    }

    /// The bits of a float as a 16-bit type.
    fn narrow(&mut self, var: Var, dtype: DType, x: Operand, lane: usize) -> Result<u32, Misuse> {
        let x = f32::from_bits(self.registers.get(x, lane)).into();
        let rounded = self.convert(var, DType::F32, dtype, x)? as f32;
        Ok(u32::from(match dtype {
            DType::Bf16 => bf16::from_f32(rounded).to_bits(),
            _ => f16::from_f32(rounded).to_bits(),
        }))
    }
}

/// One buffer, as accesses of one width see it.
struct Memory<'a> {
    name: &'a str,
    buffer: usize,
    length: u64,
    width: u64,
}

impl Memory<'_> {
    #[inline]
    fn place(&self, index: u32) -> Result<Range<usize>, Misuse> {
        let start = u64::from(index) * self.width;
        if start + self.width > self.length {
            return Err(self.overrun(start));
        }
        Ok(start as usize..(start + self.width) as usize)
    }

    #[cold]
    fn overrun(&self, start: u64) -> Misuse {
        let Self {
            name,
            length,
            width,
            ..
        } = self;
        format!("it touches {width} bytes from byte {start} of `{name}`, which has {length}")
    }
}

/// The first four bytes as a word, or fewer extended with zeros.
#[inline]
fn word(bytes: &[u8]) -> u32 {
    match bytes.first_chunk() {
        Some(&word) => u32::from_le_bytes(word),
        None => bytes
            .iter()
            .rfold(0, |word, &byte| word << 8 | u32::from(byte)),
    }
}

fn each(
    lanes: &Lanes,
    out: &mut [u32],
    mut value: impl FnMut(usize) -> Result<u32, Misuse>,
) -> Result<(), Misuse> {
    for (lane, out) in lanes.clone().zip(out) {
        *out = value(lane)?;
    }
    Ok(())
}

fn words(op: WordOp, [left, right]: [&[u32]; 2], out: &mut [u32]) -> Result<(), Misuse> {
    let mut defined = true;
    // A loop for each op, so that each vectorises.
    macro_rules! loops {
        ($($op:ident)*) => {
            match op {$(
                WordOp::$op => for ((out, &a), &b) in out.iter_mut().zip(left).zip(right) {
                    let result = WordOp::$op.eval(a, b);
                    defined &= result.is_some();
                    *out = result.unwrap_or(0);
                }
            )*}
        };
    }
    loops!(Add Sub Mul Div Rem Min And Or Xor Shl Shr Lt Eq);
    if !defined {
        return Err(format!(
            "a word's {op:?} has an operand for which it is undefined"
        ));
    }
    Ok(())
}

fn blame(kernel: &Kernel, var: Var, fault: Fault) -> Result<actlow_ir::NodeId, Misuse> {
    let node = kernel[var].node;
    node.ok_or_else(|| format!("an op that belongs to no node {fault}"))
}
