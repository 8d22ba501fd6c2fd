//! The innermost loops of packing, which copy one run or many evenly spaced runs. They use
//! [racing](crate::racing) accesses, so another thread or a NIC may use the bytes meanwhile.
//!
//! Invariant: no byte outside the runs is read or written, even where a wider access would be
//! faster. The gaps may be another thread's, or unmapped.

use crate::racing::{Chunk, Vector, both_ends, both_pairs, copy_long};

pub use crate::racing::copy as run;

/// Copies `count` runs of `len` bytes. They lie `stride` apart at `memory`, and back to back at
/// `packed`. It copies to `packed` if `PACK`, and otherwise from it.
///
/// # Safety
///
/// Each run must be valid for reads where it comes from, and for writes where it goes.
pub unsafe fn strided<const PACK: bool>(
    memory: *mut u8,
    stride: isize,
    packed: *mut u8,
    len: usize,
    count: usize,
) {
    let (memory, packed) = ((memory, stride), (packed, len as isize));
    // SAFETY: the caller guarantees that each run is readable at its source and writable at its
    // destination, and `PACK` decides which side is which.
    unsafe {
        if PACK { runs(memory, packed, len, count) } else { runs(packed, memory, len, count) }
    }
}

/// The address of the first run, and the distance from each run to the next.
type Spaced = (*mut u8, isize);

/// Copies `count` runs of `len` bytes, in order.
///
/// # Safety
///
/// The runs of `from` must be valid for reads, and those of `to` for writes.
#[inline(always)]
unsafe fn runs(from: Spaced, to: Spaced, len: usize, count: usize) {
    // The length is dispatched outside the loop, so that each loop contains only moves.
    // SAFETY: the caller guarantees that the runs of `from` are readable and those of `to`
    // writable. Each arm touches exactly the `len` bytes of each run.
    unsafe {
        match len {
            1 => chunks::<u8>(from, to, count),
            2 => chunks::<u16>(from, to, count),
            4 => chunks::<u32>(from, to, count),
            8 => chunks::<u64>(from, to, count),
            16 => chunks::<Vector>(from, to, count),
            3 => each(from, to, count, |from, to| both_ends::<u16>(from, to, 3)),
            5..8 => each(from, to, count, |from, to| both_ends::<u32>(from, to, len)),
            9..16 => each(from, to, count, |from, to| both_ends::<u64>(from, to, len)),
            17..=32 => each(from, to, count, |from, to| both_ends::<Vector>(from, to, len)),
            33..=64 => each(from, to, count, |from, to| both_pairs(from, to, len)),
            65..=128 => each(from, to, count, |from, to| {
                both_pairs(from, to, 64);
                both_pairs(from.add(len - 64), to.add(len - 64), 64);
            }),
            _ => each(from, to, count, |from, to| copy_long(from, to, len)),
        }
    }
}

/// Copies `count` chunks, four in each iteration, because the compiler does not unroll a loop that
/// contains assembly.
///
/// # Safety
///
/// The chunks of `from` must be valid for reads, and those of `to` for writes.
#[inline(always)]
unsafe fn chunks<C: Chunk>(from: Spaced, to: Spaced, count: usize) {
    let (from_step, to_step) = (from.1, to.1);
    let wide = |(first, step): Spaced| (first, step.wrapping_mul(4));
    let rest = |(first, step): Spaced| {
        (first.wrapping_offset(step.wrapping_mul((count & !3) as isize)), step)
    };
    // SAFETY: the two loops visit each of the `count` chunks once.
    unsafe {
        each(wide(from), wide(to), count / 4, |from, to| {
            C::load(from).store(to);
            C::load_at(from, from_step).store_at(to, to_step);
            C::load_at(from, 2 * from_step).store_at(to, 2 * to_step);
            C::load_at(from, 3 * from_step).store_at(to, 3 * to_step);
        });
        each(rest(from), rest(to), count % 4, |from, to| C::load(from).store(to));
    }
}

/// Calls `copy` with the addresses of `count` pairs of runs.
#[inline(always)]
fn each(mut from: Spaced, mut to: Spaced, count: usize, copy: impl Fn(*const u8, *mut u8)) {
    for _ in 0..count {
        copy(from.0, to.0);
        from.0 = from.0.wrapping_offset(from.1);
        to.0 = to.0.wrapping_offset(to.1);
    }
}
