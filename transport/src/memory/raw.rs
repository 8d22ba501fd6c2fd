//! Byte ranges that a peer or a NIC may be reading or writing.

use super::crossing;
use farside_datatype::racing;
use std::ptr::NonNull;

/// An address and a length. It borrows nothing and promises nothing: every access is `unsafe`.
#[derive(Clone, Copy, Debug)]
pub struct Raw {
    ptr: *mut u8,
    len: usize,
}

// SAFETY: a `Raw` is only an address and a length. Every access to the bytes is `unsafe`, and its
// caller is responsible for synchronization.
unsafe impl Send for Raw {}
// SAFETY: a shared `Raw` gives out only copies of its address and length, and no safe method
// touches the bytes.
unsafe impl Sync for Raw {}

impl Raw {
    /// No bytes, at an address that suits any alignment up to a page.
    pub const EMPTY: Self = Self { ptr: NonNull::<Page>::dangling().as_ptr().cast(), len: 0 };

    /// The `len` bytes at `ptr`.
    #[inline]
    pub const fn new(ptr: *mut u8, len: usize) -> Self {
        Self { ptr, len }
    }

    /// The bytes of a slice, for reading only.
    #[inline]
    pub const fn of(bytes: &[u8]) -> Self {
        Self::new(bytes.as_ptr().cast_mut(), bytes.len())
    }

    /// The bytes of a slice, for reading and writing.
    #[inline]
    pub const fn of_mut(bytes: &mut [u8]) -> Self {
        Self::new(bytes.as_mut_ptr(), bytes.len())
    }

    /// The first byte.
    #[inline]
    pub const fn ptr(self) -> *mut u8 {
        self.ptr
    }

    /// The address as a device wants it, with the pointer's provenance exposed.
    #[inline]
    pub fn address(self) -> u64 {
        self.ptr.expose_provenance() as u64
    }

    /// The number of bytes.
    #[inline]
    pub const fn len(self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The `len` bytes at `offset`, if they lie inside this range.
    #[inline]
    pub fn get(self, offset: usize, len: usize) -> Option<Self> {
        (offset <= self.len && len <= self.len - offset)
            .then(|| Self::new(self.ptr.wrapping_add(offset), len))
    }

    /// The `len` bytes at `offset`.
    ///
    /// # Panics
    /// If they do not lie inside this range.
    #[inline]
    #[track_caller]
    pub fn slice(self, offset: usize, len: usize) -> Self {
        self.get(offset, len).expect("a part lies inside its whole")
    }

    /// Everything after the first `count` bytes.
    #[inline]
    #[track_caller]
    pub fn skip(self, count: usize) -> Self {
        self.slice(count, self.len.saturating_sub(count))
    }

    /// The first `count` bytes, or all if there are fewer.
    #[inline]
    pub fn take(self, count: usize) -> Self {
        Self::new(self.ptr, self.len.min(count))
    }

    /// Hints that this core will soon store to the first byte.
    #[inline(always)]
    pub(crate) fn prefetch_to_write(self) {
        // SAFETY: a prefetch never faults and changes no memory, whatever its address.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) self.ptr, options(nostack, readonly, preserves_flags));
        }
    }

    /// Hints that this core will soon read the first byte.
    #[inline(always)]
    pub(crate) fn prefetch(self) {
        // SAFETY: a prefetch never faults and changes no memory, whatever its address.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::asm!("prefetcht0 [{}]", in(reg) self.ptr, options(nostack, readonly, preserves_flags));
        }
    }

    /// Copies all of `source` to the start of this range. The two may overlap.
    ///
    /// A race with another copy, here or in a peer or NIC, leaves unspecified bytes and does
    /// nothing worse: see [`racing`].
    ///
    /// # Safety
    /// `source` must be valid for reads and this range for writes.
    #[inline(always)]
    pub unsafe fn copy_from(self, source: Self) {
        assert!(source.len <= self.len, "a copy fits its destination");
        // SAFETY: the caller guarantees that `source` is readable and this range writable, and the
        // assertion shows that the source fits. `crossing::copy_long` requires nothing more.
        unsafe { racing::copy_or(source.ptr, self.ptr, source.len, crossing::copy_long) }
    }
}

#[repr(align(4096))]
struct Page;
