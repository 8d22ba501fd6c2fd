//! The one loop that every kernel is compiled from.
//!
//! Invariant: a block of each operand is loaded whole before any of its result is stored. That
//! makes working in place right, and lets the compiler use vectors without checking for overlap
//! (a check that working in place would fail, dropping to one value at a time).
//!
//! Everything is inlined, so that it takes on the caller's instruction set.

use std::sync::atomic::{Ordering, compiler_fence};

use bytemuck::Pod;

use super::arithmetic::Combine;

/// Combines `left` and `right` into `out`, and into `copy` as well if `TWICE`.
///
/// # Safety
///
/// - `bytes` is a multiple of the size of `T`.
/// - `left` and `right` are valid for reading `bytes` initialized bytes, and `out` for writing as
///   many. During the call no other thread, peer or device writes any of them or reads `out`.
/// - `out` is either equal to an operand or apart from it.
/// - If `TWICE`, `copy` meets the requirements on `out`, and is apart from the other three.
/// - The processor has the instructions that `C` uses in [`Combine::block`].
#[inline(always)]
pub unsafe fn sweep<T: Pod, C: Combine<T>, const TWICE: bool>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    copy: *mut u8,
    bytes: usize,
) {
    let mut done = 0;
    macro_rules! block {
        ($bytes:literal) => {{
            // SAFETY: each use below has checked that this many bytes remain after `done`, and the
            // caller guarantees that the buffers are valid for `bytes`. Byte arrays need no alignment.
            // The caller also guarantees that the processor has the instructions of `C::block`.
            unsafe {
                let (left, right) = (left.add(done).cast(), right.add(done).cast());
                let result = C::block::<$bytes>(*left, *right);
                *out.add(done).cast() = result;
                if TWICE {
                    *copy.add(done).cast() = result;
                }
            }
            done += $bytes;
        }};
    }
    // The tail is one block for each bit of its length.
    macro_rules! tail {
        ($($bytes:literal),+) => {$(
            if size_of::<T>() <= $bytes && bytes & $bytes != 0 {
                block!($bytes)
            }
        )+};
    }
    if bytes >= 16 {
        for _ in 0..bytes / 64 {
            block!(64);
            // Emits no instruction. Without it LLVM vectorizes a second time, across blocks, into
            // overlap checks and hundreds of shuffles.
            compiler_fence(Ordering::SeqCst);
        }
        tail!(32, 16);
    }
    tail!(8, 4, 2, 1);
    debug_assert_eq!(done, bytes);
}

#[inline(always)]
pub fn value_by_value<T: Pod, C: Combine<T>, const BYTES: usize>(
    mut left: [u8; BYTES],
    right: [u8; BYTES],
) -> [u8; BYTES] {
    let (total, value) = (left.as_mut_ptr().cast::<T>(), right.as_ptr().cast::<T>());
    for i in 0..BYTES / size_of::<T>() {
        // SAFETY: value `i` lies within both arrays, and any bytes are a valid `T`.
        unsafe {
            let (total, value) = (total.add(i), value.add(i));
            total.write_unaligned(C::combine(total.read_unaligned(), value.read_unaligned()));
        }
    }
    left
}
