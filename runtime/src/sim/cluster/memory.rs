//! Loads and stores, each checked against its buffer.

use super::{Cluster, Lanes, Misuse};
use actlow_codegen::kernel::{Address, AtomicOp, Operand, Var};
use actlow_codegen::manifest::Access;
use std::ops::Range;

impl<'a> Cluster<'a> {
    pub(super) fn load(
        &mut self,
        vars: &[Var],
        address: &Address,
        active: &[Lanes],
    ) -> Result<(), Misuse> {
        let memory = self.memory(address, Access::Read)?;
        let bytes = &self.buffers[memory.buffer].bytes;
        for (part, &var) in vars.iter().enumerate() {
            let mut storage = std::mem::take(self.registers.storage(var));
            for lanes in active {
                let [indices] = self.registers.read(&[address.index], lanes);
                let storage = &mut storage[lanes.clone()];
                if let Some(run) = memory.run_of_vectors(indices) {
                    for (out, vector) in storage.iter_mut().zip(bytes[run].as_chunks::<16>().0) {
                        *out = u32::from_le_bytes(vector.as_chunks().0[part]);
                    }
                    continue;
                }
                for (out, &index) in storage.iter_mut().zip(indices) {
                    *out = word(&bytes[memory.place(index)?][4 * part..]);
                }
            }
            self.registers.variables[var.index()] = storage;
        }
        Ok(())
    }

    pub(super) fn store(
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
                if let Some(run) = memory.run_of_vectors(indices) {
                    for (vector, value) in bytes[run].as_chunks_mut::<16>().0.iter_mut().zip(values)
                    {
                        vector.as_chunks_mut().0[part] = value.to_le_bytes();
                    }
                    continue;
                }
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

    pub(super) fn store_bits(
        &mut self,
        address: &Address,
        [mask, bits]: [Operand; 2],
        active: &[Lanes],
    ) -> Result<(), Misuse> {
        let memory = self.memory(address, Access::Write)?;
        for lane in active.iter().cloned().flatten() {
            let [index, mask, bits] =
                [address.index, mask, bits].map(|it| self.registers.get(it, lane));
            let place = &mut self.buffers[memory.buffer].bytes[memory.place(index)?];
            place.copy_from_slice(&(word(place) & !mask | bits).to_le_bytes());
        }
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        address: &Address,
        value: Operand,
        previous: Option<Var>,
        active: &[Lanes],
    ) -> Result<(), Misuse> {
        let memory = self.memory(address, Access::Write)?;
        for lane in active.iter().cloned().flatten() {
            let [index, value] = [address.index, value].map(|it| self.registers.get(it, lane));
            let place = &mut self.buffers[memory.buffer].bytes[memory.place(index)?];
            let old = word(place);
            let new = match op {
                AtomicOp::Min => old.min(value),
                AtomicOp::AddFloat => (f32::from_bits(old) + f32::from_bits(value)).to_bits(),
            };
            place.copy_from_slice(&new.to_le_bytes());
            if let Some(var) = previous {
                self.registers.storage(var)[lane] = old;
            }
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
            ahead: address.ahead.into(),
        })
    }
}

/// One buffer, as accesses of one width see it.
struct Memory<'a> {
    name: &'a str,
    buffer: usize,
    length: u64,
    width: u64,
    ahead: u64,
}

impl Memory<'_> {
    #[inline]
    fn place(&self, index: u32) -> Result<Range<usize>, Misuse> {
        let start = (u64::from(index) + self.ahead) * self.width;
        if start + self.width > self.length {
            return Err(self.overrun(start));
        }
        Ok(start as usize..(start + self.width) as usize)
    }

    /// The bytes of neighbouring 16-byte vectors inside the buffer, which need only one check.
    fn run_of_vectors(&self, indices: &[u32]) -> Option<Range<usize>> {
        let (&first, &last) = (indices.first()?, indices.last()?);
        let gaps = (indices.iter().zip(0..)).fold(0, |gaps, (&index, rank)| {
            gaps | index ^ first.wrapping_add(rank)
        });
        let is_run = self.width == 16 && gaps == 0 && first <= last;
        if !is_run {
            return None;
        }
        Some(self.place(first).ok()?.start..self.place(last).ok()?.end)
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
