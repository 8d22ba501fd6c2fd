//! Racing loads and stores on 64-bit Arm, in assembly.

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

/// Copies `len` bytes with libc's `memmove`, which is tuned for each processor. It is called from
/// inline assembly, so that the compiler cannot treat it as a plain copy that must not race. The
/// ranges may overlap.
///
/// # Safety
/// `from` must be valid for reads of `len` bytes, and `to` for writes.
#[inline(always)]
pub unsafe fn copy_long(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: `memmove` reads `len` bytes at `from` and writes `len` at `to`, which the caller
    // guarantees to be valid. Its arguments are in the registers of the C ABI, whose clobbers are
    // declared.
    unsafe {
        asm!("blr {}", in(reg) memmove, in("x0") to, in("x1") from, in("x2") len, clobber_abi("C"));
    }
}
