//! Racing loads and stores on x86-64, in assembly.

use super::{Chunk, chunk_in_assembly};
use std::arch::asm;

/// 16 bytes in a register.
pub type Vector = std::arch::x86_64::__m128i;

chunk_in_assembly!(
    u8 as u32,
    reg,
    "[{p} + {i}]",
    load("movzx {v:e}, byte ptr "),
    store("mov ", ", {v:l}")
);
chunk_in_assembly!(
    u16 as u32,
    reg,
    "[{p} + {i}]",
    load("movzx {v:e}, word ptr "),
    store("mov ", ", {v:x}")
);
chunk_in_assembly!(u32 as u32, reg, "[{p} + {i}]", load("mov {v:e}, "), store("mov ", ", {v:e}"));
chunk_in_assembly!(u64 as u64, reg, "[{p} + {i}]", load("mov {v}, "), store("mov ", ", {v}"));
#[cfg(not(target_feature = "avx"))]
chunk_in_assembly!(
    Vector as Vector,
    xmm_reg,
    "[{p} + {i}]",
    load("movups {v}, "),
    store("movups ", ", {v}")
);
// Mixing SSE encodings with AVX instructions is slow, so an AVX build uses `vmovups`.
#[cfg(target_feature = "avx")]
chunk_in_assembly!(
    Vector as Vector,
    xmm_reg,
    "[{p} + {i}]",
    load("vmovups {v}, "),
    store("vmovups ", ", {v}")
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
        asm!("call {}", in(reg) memmove, in("rdi") to, in("rsi") from, in("rdx") len, clobber_abi("C"));
    }
}
