//! The accesses of 64-bit Arm.

use super::{Chunk, chunk_in_assembly};
use std::arch::asm;

/// 16 bytes in a register.
pub type Vector = std::arch::aarch64::uint8x16_t;

chunk_in_assembly!(u8 as u32, reg, "[{p}, {i}]", load("ldrb {v:w}, "), store("strb {v:w}, ", ""));
chunk_in_assembly!(u16 as u32, reg, "[{p}, {i}]", load("ldrh {v:w}, "), store("strh {v:w}, ", ""));
chunk_in_assembly!(u32 as u32, reg, "[{p}, {i}]", load("ldr {v:w}, "), store("str {v:w}, ", ""));
chunk_in_assembly!(u64 as u64, reg, "[{p}, {i}]", load("ldr {v}, "), store("str {v}, ", ""));
chunk_in_assembly!(
    Vector as Vector,
    vreg,
    "[{p}, {i}]",
    load("ldr {v:q}, "),
    store("str {v:q}, ", "")
);

unsafe extern "C" {
    fn memmove(to: *mut u8, from: *const u8, len: usize) -> *mut u8;
}

/// Copies `len` bytes with libc's `memmove`, which knows each processor's fastest way. It is called
/// from assembly, so that its instructions count as assembly too. The ranges may overlap.
///
/// # Safety
/// `from` must be valid for reads of `len` bytes, and `to` for writes.
#[inline(always)]
pub unsafe fn copy_long(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller vouches for both ranges, and the call follows the C convention.
    unsafe {
        asm!("blr {}", in(reg) memmove, in("x0") to, in("x1") from, in("x2") len, clobber_abi("C"));
    }
}
