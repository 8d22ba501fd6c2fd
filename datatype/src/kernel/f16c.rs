//! Sums and products of `f16` that widen and narrow with the F16C instructions.

use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};
use std::marker::PhantomData;

use bytemuck::cast;
use half::f16;

use super::arithmetic::Combine;
use super::sweep::value_by_value;

/// The operation `C`. Its loops may run only on a processor that has F16C.
pub struct F16c<C>(PhantomData<C>);

impl<C: Combine<f16> + Combine<f32>> Combine<f16> for F16c<C> {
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
            unsafe {
                let (x, y) = (_mm256_cvtph_ps(cast(*a)), _mm256_cvtph_ps(cast(*b)));
                let wide = value_by_value::<f32, C, 32>(cast(x), cast(y));
                *a = cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(wide)));
            }
        }
        left
    }
}
