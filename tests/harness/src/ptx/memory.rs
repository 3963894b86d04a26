//! Global and shared memory, which refuse any access that a GPU might get wrong.

/// The distance between the addresses of buffers.
pub const BUFFER_SPACING: u64 = 1 << 40;

/// The distance between the blocks' windows in a cluster's shared memory.
pub const BLOCK_SPACING: u64 = 1 << 24;

/// The bytes at a global address.
pub fn global<'a>(
    buffers: &'a mut [&mut [u8]],
    address: u64,
    bytes: usize,
) -> Result<&'a mut [u8], String> {
    let buffer = buffers.get_mut((address / BUFFER_SPACING) as usize);
    let buffer = buffer.ok_or("out-of-bounds access, in no buffer")?;
    locate(buffer, address % BUFFER_SPACING, bytes)
}

/// Changes the word at a global address, and returns what it was.
pub fn update(
    buffers: &mut [&mut [u8]],
    address: u64,
    change: impl FnOnce(u64) -> u64,
) -> Result<u64, String> {
    let word = &mut global(buffers, address, 4)?.as_chunks_mut().0[0];
    let old = u32::from_le_bytes(*word).into();
    *word = (change(old) as u32).to_le_bytes();
    Ok(old)
}

fn locate<T>(array: &mut [T], address: u64, bytes: usize) -> Result<&mut [T], String> {
    if !address.is_multiple_of(bytes as u64) {
        return Err(format!(
            "misaligned access of {bytes} bytes at {address:#x}"
        ));
    }
    array
        .get_mut(address as usize..address as usize + bytes)
        .ok_or_else(|| format!("out-of-bounds access of {bytes} bytes at {address:#x}"))
}

/// Who made an access, and after how many barriers.
#[derive(Clone, Copy)]
pub struct Moment {
    pub block: usize,
    pub thread: usize,
    pub block_barriers: u32,
    pub cluster_barriers: u32,
}

impl Moment {
    fn precedes(self, later: Self) -> bool {
        self.cluster_barriers < later.cluster_barriers
            || self.block == later.block
                && (self.thread == later.thread || self.block_barriers < later.block_barriers)
    }
}

/// One block's shared memory.
#[derive(Clone)]
pub struct Shared {
    bytes: Vec<Byte>,
}

#[derive(Clone, Default)]
struct Byte {
    value: u8,
    written: Option<Moment>,
    /// The reads since then.
    read: Vec<Moment>,
}

impl Shared {
    pub fn new(bytes: usize) -> Self {
        Self {
            bytes: vec![Byte::default(); bytes],
        }
    }

    pub fn read(&mut self, address: u64, into: &mut [u8], now: Moment) -> Result<(), String> {
        let bytes = locate(&mut self.bytes, address, into.len())?;
        for (byte, value) in bytes.iter_mut().zip(into) {
            if !byte.written.is_some_and(|write| write.precedes(now)) {
                return Err("unsynchronised read: no barrier puts a write before it".into());
            }
            byte.read.push(now);
            *value = byte.value;
        }
        Ok(())
    }

    pub fn write(&mut self, address: u64, values: &[u8], now: Moment) -> Result<(), String> {
        let bytes = locate(&mut self.bytes, address, values.len())?;
        for (byte, &value) in bytes.iter_mut().zip(values) {
            let mut earlier = byte.written.into_iter().chain(byte.read.drain(..));
            if !earlier.all(|access| access.precedes(now)) {
                return Err("unsynchronised write: another thread may still use the value".into());
            }
            byte.written = Some(now);
            byte.value = value;
        }
        Ok(())
    }
}
