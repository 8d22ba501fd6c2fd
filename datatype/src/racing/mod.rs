//! Copies of bytes that another thread, a peer or a NIC may be reading or writing.
//!
//! A race on a plain or volatile access is undefined behaviour, and Rust's atomics can be neither
//! unaligned nor wider than a word. So these accesses are assembly. To the language each one is a
//! relaxed atomic access of each of its bytes: a race leaves a mix of the values that were written,
//! and does nothing worse. An aligned copy of exactly 8 bytes is one access, and is never torn.
//!
//! Invariant: no byte outside the given ranges is read or written, even where a wider access would
//! be faster. The neighbours may be another thread's, or unmapped.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "portable.rs")]
mod arch;
#[cfg(test)]
mod tests;

pub use arch::{Vector, copy_long};

/// The most bytes that [`copy`] moves without a call.
pub const SHORT: usize = 64;

/// A value that one instruction can load or store at any alignment: `u8`, `u16`, `u32`, `u64` or a
/// [`Vector`].
pub trait Chunk: Copy {
    /// Loads a chunk from `from`.
    ///
    /// # Safety
    /// `from` must be valid for reads of its size.
    unsafe fn load(from: *const u8) -> Self;

    /// Stores this chunk to `to`.
    ///
    /// # Safety
    /// `to` must be valid for writes of its size.
    unsafe fn store(self, to: *mut u8);

    /// Loads a chunk from `base + offset`. The addressing mode does the addition.
    ///
    /// # Safety
    /// That address must be valid for reads of its size.
    unsafe fn load_at(base: *const u8, offset: isize) -> Self;

    /// Stores this chunk to `base + offset`. The addressing mode does the addition.
    ///
    /// # Safety
    /// That address must be valid for writes of its size.
    unsafe fn store_at(self, base: *mut u8, offset: isize);
}

/// Implements [`Chunk`] from fragments of assembly. `$load` is the text before a load's address,
/// and `$store` and `$store_end` surround a store's. In them `{v}` is the value, held as a `$held`
/// in a register of `$class`. `$sum` is the addressing mode for `{p}` plus `{i}`.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! chunk_in_assembly {
    ($chunk:ty as $held:ty, $class:ident, $sum:literal,
     load($load:literal), store($store:literal, $store_end:literal)) => {
        impl Chunk for $chunk {
            #[inline(always)]
            unsafe fn load(from: *const u8) -> Self {
                let value: $held;
                // SAFETY: the instruction reads exactly the chunk's bytes, which the caller
                // guarantees to be readable, and needs no alignment.
                unsafe {
                    asm!(concat!($load, "[{p}]"), p = in(reg) from,
                        v = lateout($class) value, options(nostack, preserves_flags, readonly));
                }
                value as $chunk
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut u8) {
                // SAFETY: the instruction writes exactly the chunk's bytes, which the caller
                // guarantees to be writable, and needs no alignment.
                unsafe {
                    asm!(concat!($store, "[{p}]", $store_end), p = in(reg) to,
                        v = in($class) self as $held, options(nostack, preserves_flags));
                }
            }

            #[inline(always)]
            unsafe fn load_at(base: *const u8, offset: isize) -> Self {
                let value: $held;
                // SAFETY: the instruction reads exactly the chunk's bytes, which the caller
                // guarantees to be readable, and needs no alignment.
                unsafe {
                    asm!(concat!($load, $sum), p = in(reg) base, i = in(reg) offset,
                        v = lateout($class) value, options(nostack, preserves_flags, readonly));
                }
                value as $chunk
            }

            #[inline(always)]
            unsafe fn store_at(self, base: *mut u8, offset: isize) {
                // SAFETY: the instruction writes exactly the chunk's bytes, which the caller
                // guarantees to be writable, and needs no alignment.
                unsafe {
                    asm!(concat!($store, $sum, $store_end), p = in(reg) base, i = in(reg) offset,
                        v = in($class) self as $held, options(nostack, preserves_flags));
                }
            }
        }
    };
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use chunk_in_assembly;

/// Copies `len` bytes, without a call if they are few. The ranges may overlap.
///
/// # Safety
/// `from` must be valid for reads of `len` bytes, and `to` for writes.
#[inline(always)]
pub unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller guarantees that `from` is readable and `to` writable for `len` bytes, and
    // `copy_long` requires nothing more.
    unsafe { copy_or(from, to, len, copy_long) }
}

/// [`copy`], with `long` in place of [`copy_long`] for more than [`SHORT`] bytes.
///
/// # Safety
/// `from` must be valid for reads of `len` bytes, and `to` for writes. That must be all that `long`
/// requires.
#[inline(always)]
pub unsafe fn copy_or(
    from: *const u8,
    to: *mut u8,
    len: usize,
    long: unsafe fn(*const u8, *mut u8, usize),
) {
    // SAFETY: the caller guarantees that `from` is readable and `to` writable for `len` bytes. Each
    // arm's condition shows that `len` is at least the size of the chunks that it moves.
    unsafe {
        if len == 8 {
            u64::load(from).store(to);
        } else if len > SHORT {
            long(from, to, len);
        } else if len > 32 {
            both_pairs(from, to, len);
        } else if len >= 16 {
            both_ends::<Vector>(from, to, len);
        } else if len > 8 {
            both_ends::<u64>(from, to, len);
        } else if len >= 4 {
            both_ends::<u32>(from, to, len);
        } else if len >= 2 {
            both_ends::<u16>(from, to, len);
        } else if len == 1 {
            u8::load(from).store(to);
        }
    }
}

/// Copies the first and the last chunk of `len` bytes. The two may overlap, so this copies
/// everything if `len` is at most two chunks.
///
/// # Safety
/// `from` must be valid for reads of `len` bytes and `to` for writes, and `len` is at least a chunk.
#[inline(always)]
pub unsafe fn both_ends<C: Chunk>(from: *const u8, to: *mut u8, len: usize) {
    let last = (len - size_of::<C>()) as isize;
    // SAFETY: both chunks lie within the `len` bytes.
    unsafe {
        let (head, tail) = (C::load(from), C::load_at(from, last));
        head.store(to);
        tail.store_at(to, last);
    }
}

/// Copies the first and the last 32 of `len` bytes. The two may overlap, so this copies everything
/// if `len` is at most 64.
///
/// # Safety
/// `from` must be valid for reads of `len` bytes and `to` for writes, and `len` is at least 32.
#[inline(always)]
pub unsafe fn both_pairs(from: *const u8, to: *mut u8, len: usize) {
    let (third, fourth) = (len as isize - 32, len as isize - 16);
    // SAFETY: all four vectors lie within the `len` bytes.
    unsafe {
        let head = (Vector::load(from), Vector::load_at(from, 16));
        let tail = (Vector::load_at(from, third), Vector::load_at(from, fourth));
        head.0.store(to);
        head.1.store_at(to, 16);
        tail.0.store_at(to, third);
        tail.1.store_at(to, fourth);
    }
}
