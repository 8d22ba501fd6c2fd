//! Racing loads and stores on other processors. They are relaxed atomics: on words if the copy is
//! aligned, and on bytes otherwise.

use super::Chunk;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

/// 16 bytes.
pub type Vector = u128;

impl<T: bytemuck::Pod> Chunk for T {
    unsafe fn load(from: *const u8) -> Self {
        let mut value = T::zeroed();
        // SAFETY: the caller guarantees that `from` is readable for the size of `T`. `value` is a
        // local of that size, and any bytes are a valid `T`.
        unsafe { copy_long(from, (&raw mut value).cast(), size_of::<T>()) };
        value
    }

    unsafe fn store(self, to: *mut u8) {
        let mut value = self;
        // SAFETY: the caller guarantees that `to` is writable for the size of `T`, and `value` is a
        // local of that size.
        unsafe { copy_long((&raw mut value).cast(), to, size_of::<T>()) }
    }

    unsafe fn load_at(base: *const u8, offset: isize) -> Self {
        // SAFETY: the caller guarantees that `base + offset` is readable for the size of `T`.
        unsafe { Self::load(base.wrapping_offset(offset)) }
    }

    unsafe fn store_at(self, base: *mut u8, offset: isize) {
        // SAFETY: the caller guarantees that `base + offset` is writable for the size of `T`.
        unsafe { self.store(base.wrapping_offset(offset)) }
    }
}

/// Copies `len` bytes. The ranges may overlap.
///
/// # Safety
/// `from` must be valid for reads of `len` bytes, and `to` for writes.
pub unsafe fn copy_long(from: *const u8, to: *mut u8, len: usize) {
    let width = if (from.addr() | to.addr() | len).is_multiple_of(8) { 8 } else { 1 };
    // SAFETY: each offset lies within both ranges, and is aligned to the width.
    let step = |at: usize| unsafe {
        let (from, to) = (from.add(at).cast_mut(), to.add(at));
        if width == 8 {
            let word = AtomicU64::from_ptr(from.cast()).load(Relaxed);
            AtomicU64::from_ptr(to.cast()).store(word, Relaxed);
        } else {
            AtomicU8::from_ptr(to).store(AtomicU8::from_ptr(from).load(Relaxed), Relaxed);
        }
    };
    let offsets = (0..len).step_by(width);
    if to.addr() <= from.addr() { offsets.for_each(step) } else { offsets.rev().for_each(step) }
}
