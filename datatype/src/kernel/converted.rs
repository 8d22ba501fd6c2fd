//! Sums and products of `f16` that widen and narrow with the processor's own instructions: those of
//! F16C on x86-64, and those of NEON on 64-bit Arm.

use std::marker::PhantomData;

use half::f16;

use super::Isa;
use super::arithmetic::Combine;
use super::sweep::value_by_value;

/// Whether a set has the instructions.
pub fn is_in(isa: Isa) -> bool {
    cfg!(target_arch = "aarch64") || isa != Isa::Portable
}

/// The operation `C`. Its loops may run only on a processor that has the instructions.
pub struct Converted<C>(PhantomData<C>);

impl<C: Combine<f16> + Combine<f32>> Combine<f16> for Converted<C> {
    #[inline(always)]
    fn combine(a: f16, b: f16) -> f16 {
        C::combine(a, b)
    }

    #[inline(always)]
    unsafe fn block<const BYTES: usize>(mut left: [u8; BYTES], right: [u8; BYTES]) -> [u8; BYTES] {
        if BYTES < 16 {
            return value_by_value::<f16, C, BYTES>(left, right);
        }
        for (a, b) in left.as_chunks_mut::<16>().0.iter_mut().zip(right.as_chunks::<16>().0) {
            // SAFETY: the caller vouches for the processor.
            *a = unsafe {
                eight::narrow(value_by_value::<f32, C, 32>(eight::widen(*a), eight::widen(*b)))
            };
        }
        left
    }
}

/// Conversions of eight values. Narrowing rounds to nearest, ties to even.
///
/// # Safety
/// Both need a processor that has F16C.
#[cfg(target_arch = "x86_64")]
mod eight {
    use bytemuck::cast;
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

    #[inline(always)]
    pub unsafe fn widen(short: [u8; 16]) -> [u8; 32] {
        // SAFETY: the caller vouches for the processor.
        cast(unsafe { _mm256_cvtph_ps(cast(short)) })
    }

    #[inline(always)]
    pub unsafe fn narrow(wide: [u8; 32]) -> [u8; 16] {
        // SAFETY: the caller vouches for the processor.
        cast(unsafe { _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(wide)) })
    }
}

/// Conversions of eight values. They follow the thread's mode, which a kernel makes the default. The
/// intrinsics for them came after Rust 1.89.
#[cfg(target_arch = "aarch64")]
mod eight {
    use bytemuck::cast;
    use std::arch::aarch64::uint8x16_t as Vector;
    use std::arch::asm;

    #[inline(always)]
    pub unsafe fn widen(short: [u8; 16]) -> [u8; 32] {
        let (low, high): (Vector, Vector);
        // SAFETY: every such processor has these instructions, and they touch only registers.
        unsafe {
            asm!(
                "fcvtl {low:v}.4s, {short:v}.4h", "fcvtl2 {high:v}.4s, {short:v}.8h",
                short = in(vreg) cast::<_, Vector>(short), low = out(vreg) low, high = lateout(vreg) high,
                options(pure, nomem, nostack),
            );
        }
        cast([low, high])
    }

    #[inline(always)]
    pub unsafe fn narrow(wide: [u8; 32]) -> [u8; 16] {
        let [low, high]: [Vector; 2] = cast(wide);
        let short: Vector;
        // SAFETY: every such processor has these instructions, and they touch only registers.
        unsafe {
            asm!(
                "fcvtn {short:v}.4h, {low:v}.4s", "fcvtn2 {short:v}.8h, {high:v}.4s",
                low = in(vreg) low, high = in(vreg) high, short = out(vreg) short,
                options(pure, nomem, nostack),
            );
        }
        cast(short)
    }
}
