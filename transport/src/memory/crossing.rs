//! Fast copies between two cores of a node, through memory that both map.
//!
//! On AMD's processors, a core that reads a cache line which another has just written takes the
//! line over. Unless the reader then stores to it, the writer's next store there is slow: a ring of
//! such lines runs at a third of the speed, and between chiplets at a tenth. So a reader *claims*
//! each line that it has read, by storing a byte back unchanged. On other processors that would
//! cost an extra transfer, so it is skipped.

use crate::{Data, Raw};
use farside_datatype::racing::{self, Chunk};

const LINE: usize = 64;

/// The lengths in which rings move long data. libc copies these with `rep movsb`, after which
/// claims gain little, so they use the loop here instead.
pub(crate) const PIECES: std::ops::RangeInclusive<usize> = 2 << 10..=256 << 10;

/// The lengths that are claimed. Shorter ranges are not worth it, and longer ones have already left
/// the cache.
const CLAIMED: std::ops::RangeInclusive<usize> = 4 * LINE..=512 << 10;

/// Whether this processor benefits from claims. If so, it also has AVX.
#[inline]
fn lines_migrate() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("sse4a") && is_x86_feature_detected!("avx"); // only AMD has both
    #[cfg(not(target_arch = "x86_64"))]
    false
}

impl Raw {
    /// Claims the cache lines of bytes that this core has read, so that another core can overwrite
    /// them quickly. Their values do not change.
    ///
    /// # Safety
    /// They must be valid for reads and writes, and nobody else may write them meanwhile.
    #[inline(always)]
    pub unsafe fn claim(self) {
        if CLAIMED.contains(&self.len()) && lines_migrate() {
            // SAFETY: each offset is in the range, which nobody else writes.
            (0..self.len()).step_by(LINE).for_each(|at| unsafe { touch(self.ptr().add(at)) });
        }
    }

    /// [`Raw::copy_from`] and then [`Raw::claim`] of `source`, in one pass.
    ///
    /// # Safety
    /// This range must be valid for writes, and `source` for reads and writes. Nobody else may
    /// write `source` meanwhile.
    #[inline]
    pub unsafe fn take_from(self, source: Self) {
        // SAFETY: the caller guarantees that this range is writable, and that `source` is readable,
        // writable and written by nobody else. `slice` checks that the source fits.
        unsafe { copy::<true>(self.slice(0, source.len()).ptr(), source.ptr(), source.len()) }
    }
}

impl Data {
    /// [`Data::unpack`] and then [`Raw::claim`] of `input`.
    ///
    /// # Safety
    /// This must be valid for writes, and `input` for reads and writes. Nobody else may write
    /// `input` meanwhile.
    #[inline]
    pub(crate) unsafe fn take_from(&self, offset: usize, input: Raw) {
        // SAFETY: the caller guarantees that the data is writable, and that `input` is readable,
        // writable and written by nobody else. `skip`, `take_from` and `unpack` check the ranges.
        unsafe {
            match self.contiguous() {
                Some(bytes) => bytes.skip(offset).take_from(input),
                None => {
                    self.unpack(offset, input);
                    input.claim();
                }
            }
        }
    }
}

/// [`Raw::claim`] of a slice.
#[inline(always)]
pub(crate) fn claim(bytes: &mut [u8]) {
    // SAFETY: the slice is borrowed exclusively, so it is valid and nobody else writes it.
    unsafe { Raw::of_mut(bytes).claim() }
}

/// Loads a byte, and stores it back.
///
/// # Safety
/// It must be valid for reads and writes.
#[inline(always)]
unsafe fn touch(byte: *mut u8) {
    // SAFETY: the caller guarantees that the byte is readable and writable.
    unsafe { u8::load(byte).store(byte) }
}

/// The part of [`Raw::copy_from`] that is too long to inline.
///
/// # Safety
/// `from` must be valid for reads of `len` bytes, and `to` for writes.
#[inline(never)]
pub(super) unsafe fn copy_long(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller guarantees that `from` is readable and `to` writable for `len` bytes.
    // `CLAIMS` is false, so nothing is written through `from`.
    unsafe {
        if PIECES.contains(&len) {
            copy::<false>(to, from.cast_mut(), len);
        } else {
            racing::copy_long(from, to, len);
        }
    }
}

/// Copies as `memmove` does. If `CLAIMS`, it also claims the source where it can do so in the same
/// pass.
///
/// # Safety
/// `from` must be valid for reads of `len` bytes, and `to` for writes. If `CLAIMS`, `from` must be
/// writable too, and nobody else may write it meanwhile.
#[inline(never)]
unsafe fn copy<const CLAIMS: bool>(to: *mut u8, from: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if len >= 2 * LINE && to.addr().abs_diff(from.addr()) >= len && lines_migrate() {
        // SAFETY: the caller guarantees that both ranges are valid. The condition above shows that
        // they do not overlap, that they have at least two lines, and that the processor has AVX.
        return unsafe { copy_lines::<CLAIMS>(to, from, len) };
    }
    // SAFETY: the caller guarantees that `from` is readable and `to` writable for `len` bytes.
    unsafe { racing::copy_long(from, to, len) };
}

/// Copies one cache line at a time with AVX, and claims each line of the source if `CLAIMS`.
///
/// # Safety
/// `from` must be valid for reads of `len` bytes, and `to` for writes. The ranges must not overlap,
/// and `len` must be at least two lines. If `CLAIMS`, `from` must be writable too, and nobody else
/// may write it meanwhile.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn copy_lines<const CLAIMS: bool>(to: *mut u8, from: *mut u8, len: usize) {
    // SAFETY: every `at` below is at most `len - LINE`, so each line lies inside both ranges. The
    // accesses are assembly, so a race with a peer only mixes bytes.
    let line = |at: usize| unsafe {
        std::arch::asm!(
            "vmovups {low}, [{from} + {at}]",
            "vmovups {high}, [{from} + {at} + 32]",
            "vmovups [{to} + {at}], {low}",
            "vmovups [{to} + {at} + 32], {high}",
            from = in(reg) from, to = in(reg) to, at = in(reg) at,
            low = out(ymm_reg) _, high = out(ymm_reg) _,
            options(nostack, preserves_flags),
        );
        if CLAIMS {
            touch(from.add(at));
        }
    };
    let aligned = if CLAIMS { from } else { to };
    line(0);
    (LINE - aligned.addr() % LINE..len - LINE).step_by(LINE).for_each(line);
    line(len - LINE);
    std::arch::x86_64::_mm256_zeroupper();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_and_claims_are_right_at_every_alignment_and_overlap() {
        let mut random = fastrand::Rng::with_seed(1);
        let original = Vec::from_iter((0..8 << 10).map(|_| random.u8(..)));
        for round in 0..4000 {
            let len = [0, *PIECES.start()][round / 2 % 2] + random.usize(..300);
            let [to, from] = [(); 2].map(|()| random.usize(..=original.len() - len));
            let (mut bytes, mut expected) = (original.clone(), original.clone());
            expected.copy_within(from..from + len, to);
            let all = Raw::of_mut(&mut bytes);
            // SAFETY: both ranges lie in the vector.
            unsafe {
                [Raw::copy_from, Raw::take_from][round % 2](all.skip(to), all.slice(from, len));
                all.slice(from, len).claim();
            }
            assert!(bytes == expected, "{len} bytes from {from} to {to}");
        }
    }
}
