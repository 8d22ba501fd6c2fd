//! The innermost loops of packing: copies of one run, and of evenly spaced runs.
//!
//! Invariant: no byte outside the runs is read or written, even where a wider access would be
//! faster. The gaps may be another thread's, or unmapped.

use std::ptr::copy_nonoverlapping;

/// Copies `len` bytes, without a call if they are few.
///
/// # Safety
///
/// As for [`copy_nonoverlapping`], and `len` is not 0.
#[inline(always)]
pub unsafe fn run(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller vouches for `len` bytes, and each arm's width is at most `len`.
    unsafe {
        match len {
            8..=16 => both_ends::<8>(from, to, len),
            4..8 => both_ends::<4>(from, to, len),
            17..=32 => both_ends::<16>(from, to, len),
            2..4 => both_ends::<2>(from, to, len),
            1 => copy_nonoverlapping(from, to, 1),
            _ => copy_nonoverlapping(from, to, len),
        }
    }
}

/// Copies `count` runs of `len` bytes, between memory where they are `stride` apart and packed
/// bytes: into those if `PACK`, else out of them.
///
/// # Safety
///
/// [`run`] may be called for each.
pub unsafe fn strided<const PACK: bool>(
    mut memory: *mut u8,
    stride: isize,
    mut packed: *mut u8,
    len: usize,
    count: usize,
) {
    // Choosing outside the loop leaves only moves inside it.
    macro_rules! each {
        ($copy:expr, $len:expr) => {
            for _ in 0..count {
                let (from, to) = if PACK { (memory, packed) } else { (packed, memory) };
                // SAFETY: the caller vouches for each run, and each arm's width is at most `len`.
                unsafe { $copy(from, to, $len) };
                memory = memory.wrapping_offset(stride);
                packed = packed.wrapping_add($len);
            }
        };
    }
    match len {
        1 => each!(copy_nonoverlapping, 1),
        2 => each!(copy_nonoverlapping, 2),
        3 => each!(copy_nonoverlapping, 3),
        4 => each!(copy_nonoverlapping, 4),
        8 => each!(copy_nonoverlapping, 8),
        16 => each!(copy_nonoverlapping, 16),
        5..8 => each!(both_ends::<4>, len),
        9..16 => each!(both_ends::<8>, len),
        17..=32 => each!(both_ends::<16>, len),
        33..=64 => each!(both_ends::<32>, len),
        65..=128 => each!(both_ends::<64>, len),
        _ => each!(copy_nonoverlapping, len),
    }
}

/// Copies the first and the last `WIDTH` of `len` bytes, which is all of them up to twice that.
///
/// # Safety
///
/// As for [`copy_nonoverlapping`], and `len` is at least `WIDTH`.
#[inline(always)]
unsafe fn both_ends<const WIDTH: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both copies lie within the `len` bytes.
    unsafe {
        copy_nonoverlapping(from, to, WIDTH);
        copy_nonoverlapping(from.add(len - WIDTH), to.add(len - WIDTH), WIDTH);
    }
}
