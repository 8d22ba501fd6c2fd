//! The lane's own registered buffers.
//!
//! A pool stays registered for the life of the device, and so must be dropped after it.

use super::device::{Buffer, Device};
use crate::lane::network::Rights;
use crate::memory::mapping::Mapping;
use crate::{Raw, Result};

/// Equal buffers, one after another from the start of a page, and the numbers of the free ones.
pub(super) struct Pool {
    memory: Vec<Mapping>,
    /// Each with its local key.
    buffers: Vec<(Raw, u32)>,
    /// That of the buffers which it began with.
    remote_key: u32,
    free: Vec<u32>,
}

impl Pool {
    /// Maps and registers `count` zeroed buffers of `stride` bytes.
    ///
    /// # Safety
    /// `device` must be dropped before the pool, or never be given any work on it.
    pub unsafe fn new(
        device: &mut dyn Device,
        count: u32,
        stride: usize,
        rights: Rights,
    ) -> Result<Self> {
        let mut pool =
            Self { memory: Vec::new(), buffers: Vec::new(), remote_key: 0, free: Vec::new() };
        // SAFETY: the caller keeps the pool for longer than the device uses it.
        pool.remote_key = unsafe { pool.grow(device, count, stride, rights) }?;
        Ok(pool)
    }

    /// Adds buffers, and returns their remote key.
    ///
    /// # Safety
    /// `device` must be dropped before the pool, or never be given any work on it.
    pub unsafe fn grow(
        &mut self,
        device: &mut dyn Device,
        count: u32,
        stride: usize,
        rights: Rights,
    ) -> Result<u32> {
        let memory = Mapping::private(count as usize * stride, "buffers")?;
        // SAFETY: the pool keeps the mapping, and the caller keeps the pool.
        let keys = unsafe { device.register(memory.bytes(), rights) }?;
        let first = self.buffers.len() as u32;
        let buffer = |index| (memory.bytes().slice(index * stride, stride), keys.local);
        self.buffers.extend((0..count as usize).map(buffer));
        self.free.reserve(self.buffers.len());
        self.free.extend((first..first + count).rev());
        self.memory.push(memory);
        Ok(keys.remote)
    }

    /// The whole of buffer `index`.
    #[inline(always)]
    pub fn buffer(&self, index: u32) -> Buffer {
        self.part(index, usize::MAX)
    }

    /// The first `len` bytes of buffer `index`.
    #[inline(always)]
    pub fn part(&self, index: u32, len: usize) -> Buffer {
        let (bytes, key) = self.buffers[index as usize];
        Buffer { bytes: bytes.take(len), key: Some(key) }
    }

    /// The `len` bytes that arrived in buffer `index`.
    ///
    /// # Safety
    /// The buffer's receive must have completed. While the bytes are in use, it must not be posted
    /// again, nor the pool dropped.
    #[inline]
    pub unsafe fn received<'a>(&self, index: u32, len: u32) -> &'a [u8] {
        let bytes = self.part(index, len as usize).bytes;
        // SAFETY: they lie in a mapping, which is initialised, and the device has let go of them.
        unsafe { std::slice::from_raw_parts(bytes.ptr(), bytes.len()) }
    }

    pub fn remote_key(&self) -> u32 {
        self.remote_key
    }

    /// Takes the buffer that was freed last, which is the likeliest to be in the cache.
    #[inline(always)]
    pub fn take(&mut self) -> Option<u32> {
        self.free.pop()
    }

    #[inline(always)]
    pub fn give_back(&mut self, index: u32) {
        self.free.push(index);
    }

    /// How many are free.
    #[inline(always)]
    pub fn free(&self) -> usize {
        self.free.len()
    }

    pub fn is_exhausted(&self) -> bool {
        self.free.is_empty()
    }
}
