//! The value of each expression, in a run of threads at a time.

use super::registers::Held;
use super::{Cluster, Lanes, Misuse};
use actlow_codegen::Kernel;
use actlow_codegen::kernel::{Expr, Operand, Var, WordOp};
use actlow_ir::target::Fault;
use actlow_ir::{DType, Func, NodeId};
use half::{bf16, f16};

impl Cluster<'_> {
    pub(super) fn assign(&mut self, var: Var, expr: &Expr, active: &[Lanes]) -> Result<(), Misuse> {
        if matches!(expr, Expr::Shuffle(..)) {
            self.arrivals(active, "shuffle")?;
        }
        let is_final = !self.kernel[var].mutable;
        if is_final && let Some(held) = self.without_a_loop(var, expr, active)? {
            self.registers.hold(var, held);
            return Ok(());
        }
        let mut storage = std::mem::take(self.registers.storage(var));
        for lanes in active {
            self.evaluate(var, expr, lanes, &mut storage[lanes.clone()])?;
        }
        // Threads come to agree wherever an input is clamped or absorbed.
        if is_final
            && let [lanes] = active
            && let values @ [first, .., last] = &storage[lanes.clone()]
            && first == last
            && values[1..] == values[..values.len() - 1]
        {
            self.registers.hold(var, Held::Same(*first));
        }
        self.registers.variables[var.index()] = storage;
        Ok(())
    }

    /// The value of an expression that repeats an operand, or is the same in every thread.
    fn without_a_loop(
        &mut self,
        var: Var,
        expr: &Expr,
        active: &[Lanes],
    ) -> Result<Option<Held>, Misuse> {
        let same = |operand: Operand| match self.registers.locate(operand) {
            Held::Same(bits) => Some(bits),
            Held::In(_) => None,
        };
        let repeat = |operand| match self.registers.locate(operand) {
            Held::In(source) if self.kernel[source].mutable => None,
            held => Some(held),
        };
        let both = |a, b| same(a).zip(same(b));
        Ok(match *expr {
            Expr::Copy(a) | Expr::ToBits(a) | Expr::FromBits(a) => repeat(a),
            Expr::Word(WordOp::Xor, a, b) if same(b) == Some(0) => repeat(a),
            Expr::Select(condition, yes, no) => {
                same(condition).and_then(|holds| repeat(if holds != 0 { yes } else { no }))
            }
            Expr::Param(position) => Some(Held::Same(self.launch.params[position])),
            Expr::Word(op, a, b) => both(a, b).and_then(|(a, b)| op.eval(a, b).map(Held::Same)),
            Expr::Float(func, ref args) if args.iter().all(|&arg| same(arg).is_some()) => {
                let (mut out, threads) = ([0], active.iter().map(Lanes::len).sum());
                self.float(var, func, args, &(0..1), &mut out, threads)?;
                Some(Held::Same(out[0]))
            }
            _ => None,
        })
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
            Expr::Thread if lanes.end <= threads => each(lanes, out, |lane| Ok(lane as u32))?,
            Expr::Thread => each(lanes, out, |lane| Ok(lane as u32 % threads as u32))?,
            Expr::Group(0) if lanes.end <= threads => out.fill(self.origin[0]),
            Expr::Group(0) => each(lanes, out, |lane| {
                Ok(self.origin[0] + lane as u32 / threads as u32)
            })?,
            Expr::Group(axis) => out.fill(self.origin[axis]),
            Expr::Float(func, ref args) => self.float(var, func, args, lanes, out, 1)?,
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

    /// Each of `lanes` stands for `threads` threads, where faults are counted.
    fn float(
        &mut self,
        var: Var,
        func: Func,
        args: &[Operand],
        lanes: &Lanes,
        out: &mut [u32],
        threads: usize,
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
                .record(blame(self.kernel, var, fault)?, fault, threads, example);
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
            self.faults
                .record(node, fault, 1, || (vec![x], outcome.value));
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
    loops!(Add Sub Mul MulHigh Div Rem Min And Or Xor Shl Shr Lt Eq);
    if !defined {
        return Err(format!(
            "a word's {op:?} has an operand for which it is undefined"
        ));
    }
    Ok(())
}

fn blame(kernel: &Kernel, var: Var, fault: Fault) -> Result<NodeId, Misuse> {
    let node = kernel[var].node;
    node.ok_or_else(|| format!("an op that belongs to no node {fault}"))
}
