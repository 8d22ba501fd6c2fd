//! The lane's own registered buffers.
//!
//! A pool is a mapping of its own, so it shares no page with the program's memory, even across a
//! fork. It stays registered for the life of the device, and so must be dropped after it.

use super::device::{Buffer, Device, Keys};
use crate::lane::network::Rights;
use crate::limits::exhausted;
use crate::{Raw, Result};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

/// Equal buffers, one after another from the start of a page, and the numbers of the free ones.
pub(super) struct Pool {
    memory: Raw,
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
        let len = count as usize * stride;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so the mapping replaces nothing.
        let start = unsafe { mmap_anonymous(std::ptr::null_mut(), len, access, MapFlags::PRIVATE) }
            .map_err(|cause| exhausted(format_args!("map {len} bytes for buffers"), cause))?;
        let mut pool = Self {
            memory: Raw::new(start.cast(), len),
            stride,
            keys: Keys { local: 0, remote: 0 },
            free: (0..count).rev().collect(),
        };
        // SAFETY: the mapping outlasts the device's use of it, by the contract.
        pool.keys = unsafe { device.register(pool.memory, rights) }?;
        Ok(pool)
    }

    /// The whole of buffer `index`.
    #[inline]
    pub fn buffer(&self, index: u32) -> Buffer {
        self.part(index, self.stride)
    }

    /// The first `len` bytes of buffer `index`.
    #[inline]
    pub fn part(&self, index: u32, len: usize) -> Buffer {
        let bytes = self.memory.slice(index as usize * self.stride, len.min(self.stride));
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

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: `new` made this mapping, and by its contract the device no longer reaches it.
        let unmapped = unsafe { munmap(self.memory.ptr().cast(), self.memory.len()) };
        debug_assert!(unmapped.is_ok());
    }
}
