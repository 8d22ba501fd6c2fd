//! The lane's own registered buffers.
//!
//! A pool stays registered for the life of the device, and so must be dropped after it.

use super::device::{Buffer, Device, Keys};
use crate::Result;
use crate::lane::network::Rights;
use crate::memory::mapping::Mapping;

/// Equal buffers, one after another from the start of a page, and the numbers of the free ones.
pub(super) struct Pool {
    memory: Mapping,
    stride: usize,
    keys: Keys,
    free: Vec<u32>,
}

impl Pool {
    /// Rights for buffers that no peer can reach.
    pub const PRIVATE: Rights =
        Rights { local_write: true, remote_read: false, remote_write: false, remote_atomic: false };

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
        let memory = Mapping::private(count as usize * stride, "buffers")?;
        // SAFETY: the mapping outlasts the device's use of it, by the contract.
        let keys = unsafe { device.register(memory.bytes(), rights) }?;
        Ok(Self { memory, stride, keys, free: (0..count).rev().collect() })
    }

    /// The whole of buffer `index`.
    #[inline]
    pub fn buffer(&self, index: u32) -> Buffer {
        self.part(index, self.stride)
    }

    /// The first `len` bytes of buffer `index`.
    #[inline]
    pub fn part(&self, index: u32, len: usize) -> Buffer {
        let bytes = self.memory.bytes().slice(index as usize * self.stride, len.min(self.stride));
        Buffer { bytes, key: Some(self.keys.local) }
    }

    /// The `len` bytes that arrived in buffer `index`.
    ///
    /// # Safety
    /// The buffer's receive must have completed, and not be posted again while the bytes are in use.
    #[inline]
    pub unsafe fn received(&self, index: u32, len: u32) -> &[u8] {
        let bytes = self.part(index, len as usize).bytes;
        // SAFETY: they lie in the mapping, which is initialised, and the device has let go of them.
        unsafe { std::slice::from_raw_parts(bytes.ptr(), bytes.len()) }
    }

    pub fn remote_key(&self) -> u32 {
        self.keys.remote
    }

    /// Takes the buffer that was freed last, which is the likeliest to be in the cache.
    #[inline]
    pub fn take(&mut self) -> Option<u32> {
        self.free.pop()
    }

    #[inline]
    pub fn give_back(&mut self, index: u32) {
        self.free.push(index);
    }

    pub fn is_exhausted(&self) -> bool {
        self.free.is_empty()
    }
}
