//! Loads and stores, each checked against its buffer.

use super::{Cluster, Lanes, Misuse};
use actlow_codegen::kernel::{Address, Operand, Var};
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
                for (out, &index) in storage[lanes.clone()].iter_mut().zip(indices) {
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
